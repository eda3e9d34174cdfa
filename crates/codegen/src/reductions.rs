//! What lanes and threads both need to know of reductions.

use loopcast_analysis::Beats;
use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

/// The value that leaves any other as it is.
pub fn identity(op: Op, ty: Scalar) -> Expr {
    match op {
        Op::Add if ty.is_float() => Expr::float(ty, -0.0),
        Op::Math(_) => Expr::float(ty, f64::NAN),
        Op::Mul => Expr::int(ty, 1),
        Op::And => Expr::bits(ty, u64::MAX),
        Op::Min => Expr::bits(ty, ty.limits().1 as u64),
        Op::Max => Expr::bits(ty, ty.limits().0 as u64),
        _ => Expr::bits(ty, 0),
    }
}

/// The condition that `rival` takes the place of `key`.
pub fn wins(beats: Beats, rival: &Expr, key: &Expr) -> Expr {
    let op = if beats.on_tie { Op::Le } else { Op::Lt };
    if beats.greater { key.with(op, rival) } else { rival.with(op, key) }
}

/// Has `companion` run whenever a choice's leading variable takes a new value.
pub fn accompany(body: &mut Vec<Stmt>, leader: Var, companion: Stmt) {
    visit::expand(body, &mut |stmt| {
        let Stmt::Assign(var, value) = &stmt else { return vec![stmt] };
        match value.as_op() {
            _ if *var != leader => vec![stmt],
            Some((op @ (Op::Min | Op::Max), [rival, old])) if old.as_var() == Some(leader) => {
                let test = wins(Beats { greater: op == Op::Max, on_tie: false }, rival, old);
                vec![Stmt::If(test, vec![Stmt::Assign(leader, rival.clone()), companion.clone()], Vec::new())]
            }
            _ => vec![stmt, companion.clone()],
        }
    });
}
