//! Values that an iteration only hands on to the next, as `previous = x[i]` does.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, Function, Op, Stmt, Var, visit};

use super::stages::LEAST_BUFFERED_TICKS;
use crate::cost::typical_ticks;
use crate::rewrite::{Live, exposed, has_loop, has_requirement, remove_dead_code, rename, substitute_in};
use crate::symbolic::Poly;
use crate::version::Nest;

/// Has each iteration work out one such value for itself. Whether the memory that it comes from is still the same is
/// then a question of dependences like any other.
pub fn recompute(function: &mut Function, nest: &mut Nest) -> Option<()> {
    let assigned = visit::assigned(&nest.root.body);
    let carried = &assigned & &exposed(&nest.root.body);
    let (var, mut earlier) = carried.iter().find_map(|var| Some((*var, slice(&nest.root.body, *var, &carried)?)))?;
    let own = &visit::assigned(&earlier) - &BTreeSet::from([var]);
    rename(function, &mut earlier, &own);
    substitute_in(&mut earlier, nest.root.counter, &(Poly::from(nest.root.counter) - 1).expr());

    let first = function.var_like(var, var.ty);
    nest.guard.stmts.push(Stmt::Assign(first, var.into()));
    let is_later = nest.root.start.with(Op::Lt, &Expr::from(nest.root.counter));
    nest.root.body.insert(0, Stmt::If(is_later, earlier, vec![Stmt::Assign(var, first.into())]));
    Some(())
}

/// The statements that give a variable its last value, if they are cheap and need nothing from an earlier iteration.
fn slice(body: &[Stmt], var: Var, carried: &BTreeSet<Var>) -> Option<Vec<Stmt>> {
    let mut slice = body.to_vec();
    visit::expand(&mut slice, &mut |stmt| match stmt {
        Stmt::Store(..) | Stmt::Assume(_) => Vec::new(),
        _ => vec![stmt],
    });
    let live = Live::of([var]);
    remove_dead_code(&mut slice, &live);
    let has_local = visit::any_statement(&slice, &mut |stmt| matches!(stmt, Stmt::Local(..)));
    let is_cheap = !has_loop(&slice) && typical_ticks(&slice) < LEAST_BUFFERED_TICKS;
    (is_cheap && !has_local && !has_requirement(&slice) && live.before(&slice).is_disjoint(carried)).then_some(slice)
}
