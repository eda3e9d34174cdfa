//! Stretching: each group does the work of several, in turn, so that a kernel of any size keeps to so many groups.
//!
//! Each turn is just what the original group would do. So barriers, trees and tiles need no care, and no bit changes.

use loopcast_analysis::rewrite::exposed;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use super::builder::{Builder, LARGEST_VALUE, Stage};
use super::slices::Mark;

/// Makes a kernel elastic, and gives the parameters that this takes.
pub fn in_turns(builder: &mut Builder, stage: &mut Stage) -> Vec<(Var, Mark)> {
    let mut body = std::mem::take(&mut stage.body);
    let (mut before, mut each) = (Vec::new(), Vec::new());
    // A turn may change a parameter, such as the best value so far.
    for var in &exposed(&body) & &visit::assigned(&body) {
        let given = builder.cx.function.var_like(var, var.ty);
        before.push(Stmt::Assign(given, var.into()));
        each.push(Stmt::Assign(var, given.into()));
    }

    let [first, turn, number] = ["first_group", "turn", "number"].map(|name| from(builder, name, 0));
    let [count, width, turns] = ["groups", "width", "turns"].map(|name| from(builder, name, 1));
    let own = builder.group[0];
    before.push(Stmt::Assign(turns, (Poly::from(count) - own + width - 1).expr().with(Op::Div, &width.into())));
    each.push(Stmt::Assign(number, (Poly::from(width) * turn + first + own).expr()));
    let mut rest = Expr::from(number);
    for (axis, id) in builder.group.into_iter().enumerate() {
        let group = builder.cx.function.var_like(id, Scalar::Index);
        visit::replace(&mut body, &mut |node| (node.as_var() == Some(id)).then(|| group.into()));
        if stage.groups[axis + 1..].iter().all(|groups| *groups == 1.into()) {
            each.push(Stmt::Assign(group, std::mem::replace(&mut rest, Expr::index(0))));
            continue;
        }
        let side = from(builder, "side", 1);
        builder.host.values.push((side, stage.groups[axis].with(Op::Max, &1.into()).expr()));
        each.push(Stmt::Assign(group, rest.with(Op::Rem, &side.into())));
        rest = rest.with(Op::Div, &side.into());
    }

    // The next turn uses the same local memory.
    let has_barrier = visit::any_statement(&body, &mut |stmt| matches!(stmt, Stmt::Barrier { .. }));
    each.extend(body.into_iter().chain(has_barrier.then_some(Stmt::Barrier { is_global: false })));
    before.push(Stmt::For(For::new(turn, Expr::index(0), turns.into(), each)));
    stage.body = before;
    vec![(first, Mark::First(0)), (count, Mark::Count), (width, Mark::Width)]
}

/// A new variable that counts groups, and is at least so much.
fn from(builder: &mut Builder, name: &str, least: i64) -> Var {
    let var = builder.cx.function.var(name, Scalar::Index);
    builder.cx.function[var].range = Some((least, LARGEST_VALUE));
    var
}
