//! Rewrites that keep a program's meaning and need no guard.

mod branches;
mod fields;
mod forward;
mod liveness;
mod simplify;

use std::collections::{BTreeMap, BTreeSet};

pub use branches::{always_jumps, jumps_out, jumps_to};
pub use fields::split_locals;
pub use liveness::{Live, exposed, remove_dead_code};
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};
pub use simplify::{simplify, simplify_node};

use crate::symbolic::Poly;

/// The number of nodes in an expression.
pub fn size(expr: &Expr) -> usize {
    1 + expr.operands().map(size).sum::<usize>()
}

/// Replaces a variable, and simplifies.
pub fn substitute(expr: &Expr, var: Var, value: &Expr) -> Expr {
    simplify(&expr.replace(&mut |node| (node.as_var() == Some(var)).then(|| value.clone())))
}

/// Replaces a variable wherever `body` reads it, and simplifies.
pub fn substitute_in(body: &mut [Stmt], var: Var, value: &Expr) {
    visit::replace(body, &mut |expr| Some(if expr.reads(var) { substitute(expr, var, value) } else { expr.clone() }));
}

/// Whether an expression has an integer division that could trap if it were evaluated somewhere else.
pub fn may_trap(expr: &Expr) -> bool {
    expr.any(&mut |node| match node.as_op() {
        Some((Op::Div | Op::Rem | Op::FloorDiv, [_, divisor])) if node.scalar().is_int() => {
            crate::symbolic::range_of(divisor, &|_| None).0 < 1
        }
        _ => false,
    })
}

/// Runs `body` only if a condition holds.
pub fn when(condition: Expr, body: Vec<Stmt>) -> Stmt {
    Stmt::If(condition, body, Vec::new())
}

/// Whether one index is less than another.
pub fn is_less(a: impl Into<Poly>, b: impl Into<Poly>) -> Expr {
    (b.into() - a.into() - 1).not_negative()
}

/// The variables that some expressions read.
pub fn variables<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    exprs.into_iter().for_each(|expr| expr.walk(&mut |node| found.extend(node.as_var())));
    found
}

/// The variables that pass from one iteration of a loop's body to the next.
pub fn carried(body: &[Stmt]) -> BTreeSet<Var> {
    &exposed(body) & &visit::assigned(body)
}

/// Gives each of `variables` a fresh one in `body`, and returns them by the old ones.
pub fn rename(function: &mut Function, body: &mut [Stmt], variables: &BTreeSet<Var>) -> BTreeMap<Var, Var> {
    let fresh: BTreeMap<_, _> = variables.iter().map(|old| (*old, function.var_like(*old, old.ty))).collect();
    let update = |var: &mut Var| *var = fresh.get(var).copied().unwrap_or(*var);
    visit::replace(body, &mut |node| Some((*fresh.get(&node.as_var()?)?).into()));
    visit::statements_mut(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) | Stmt::Local(var, ..) => update(var),
        Stmt::For(it) => update(&mut it.counter),
        Stmt::Chunks(it) => [&mut it.range.0, &mut it.range.1].into_iter().for_each(update),
        _ => {}
    });
    fresh
}

/// Lets `change` alter every access, given the type of its value.
pub fn change_accesses(body: &mut [Stmt], change: &mut impl FnMut(&mut Access, Scalar)) {
    visit::statements_mut(body, &mut |stmt| match stmt {
        Stmt::Store(access, value) | Stmt::Atomic(_, access, value) => change(access, value.scalar()),
        Stmt::Assign(_, value) if let Some(mut access) = value.as_load().cloned() => {
            change(&mut access, value.scalar());
            *value = Expr::load(value.ty(), access);
        }
        _ => {}
    });
}

/// Whether there is a loop in `body`.
pub fn has_loop(body: &[Stmt]) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::For(_) | Stmt::Loop(..)))
}

/// Whether there is a `Require` in `body`.
pub fn has_requirement(body: &[Stmt]) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Require(_)))
}

/// Simplifies expressions and branches, forwards temporaries, and removes what `live` does not need.
pub fn tidy(body: &mut Vec<Stmt>, live: &Live) {
    for _ in 0..3 {
        let before = body.clone();
        forward::forward_values(body);
        branches::straighten(body);
        remove_dead_code(body, live);
        if *body == before {
            break;
        }
    }
}

/// A loop with variables of its own, but for those that it takes in or that must be `kept`.
pub fn with_own_temporaries(function: &mut Function, it: For, kept: &BTreeSet<Var>) -> For {
    let mut body = [Stmt::For(it)];
    let own = &(&visit::assigned(&body) - &exposed(&body)) - kept;
    rename(function, &mut body, &own);
    let [Stmt::For(it)] = body else { unreachable!("renaming keeps the statement") };
    it
}
