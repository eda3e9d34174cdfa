//! One spelling for integer arithmetic, whatever its signs and promotions.
//!
//! The low bits of a sum or product depend only on the low bits of its operands. So each is done in the unsigned type of just
//! the bits that are wanted.

use loopcast_analysis::rewrite::simplify;
use loopcast_analysis::symbolic::range_of;
use loopcast_ir::{Expr, Op, Scalar, Var};

use crate::form::{Step, is_uniform};

pub fn canonical(steps: &mut [Step]) {
    for step in steps {
        match step {
            Step::Store(access, value) => (*access, *value) = (access.map(typed), bits(value)),
            Step::Loop(it) => {
                it.trips = typed(&it.trips);
                it.carried.iter_mut().for_each(|it| (it.first, it.next) = (bits(&it.first), bits(&it.next)));
                canonical(&mut it.body);
            }
        }
    }
}

fn wraps(scalar: Scalar) -> bool {
    scalar.is_int() && scalar != Scalar::Index
}

/// A value whose sign does not matter.
fn bits(value: &Expr) -> Expr {
    match value.scalar() {
        ty if wraps(ty) => low(value, Scalar::int(ty.bits(), false)),
        _ => node(value),
    }
}

/// A value that keeps its type.
fn typed(value: &Expr) -> Expr {
    if is_uniform(value) { value.clone() } else { bits(value).cast(value.scalar()) }
}

/// The same operation, on canonical operands.
fn node(value: &Expr) -> Expr {
    let is_natural = |it: &Expr| wraps(it.scalar()) && range_of(it, &|_| None).0 >= 0;
    match value.as_op() {
        _ if is_uniform(value) => value.clone(),
        Some((Op::Eq | Op::Ne, _)) => value.map(bits),
        Some((Op::Lt | Op::Le, operands)) if operands.iter().all(is_natural) => value.map(bits),
        _ => value.map(typed),
    }
}

/// The low bits of an integer that has at least as many as the unsigned type.
fn low(value: &Expr, ty: Scalar) -> Expr {
    use Op::*;
    let own = Scalar::int(value.scalar().bits(), false);
    match (value.as_op(), value.as_load(), value.as_var()) {
        _ if is_uniform(value) => simplify(&value.cast(ty)),
        _ if !wraps(value.scalar()) => node(value).cast(ty),
        (_, Some(access), _) => Expr::load(own, access.map(typed)).cast(ty),
        (_, _, Some(var)) => Expr::from(Var { ty: own.into(), ..var }).cast(ty),
        (Some((op @ (Add | Sub | Mul | Neg | And | Or | Xor | Not), operands)), ..) => {
            Expr::op(op, Vec::from_iter(operands.iter().map(|it| low(it, ty))))
        }
        (Some((Select, [condition, yes, no])), ..) => choice(condition, low(yes, ty), low(no, ty)),
        (Some((Cast, [flag])), ..) if flag.scalar() == Scalar::Bool => {
            node(flag).select(&Expr::int(ty, 1), &Expr::int(ty, 0))
        }
        (Some((Cast, [wide])), ..) if wide.scalar().is_int() && wide.scalar().bits() >= ty.bits() => low(wide, ty),
        (Some((Cast, [narrow])), ..) if narrow.scalar().is_int() => typed(narrow).cast(ty),
        _ => node(value).cast(ty),
    }
}

/// A choice of the lesser or greater is spelt so, and `if (c) x += k` is `x += c ? k : 0`.
fn choice(condition: &Expr, yes: Expr, no: Expr) -> Expr {
    let ty = yes.scalar();
    if let Some((Op::Lt | Op::Le, [a, b])) = condition.as_op()
        && wraps(a.scalar())
        && a.scalar().bits() >= ty.bits()
        && let Some(op) = [(Op::Min, [a, b]), (Op::Max, [b, a])]
            .iter()
            .find(|(_, pair)| pair.map(|it| low(it, ty)) == [yes.clone(), no.clone()])
            .map(|it| it.0)
    {
        return node(&a.with(op, b)).cast(ty);
    }
    let condition = node(condition);
    match yes.as_op() {
        Some((Op::Add, [a, b])) if *a == no || *b == no => {
            no.with(Op::Add, &condition.select(if *a == no { b } else { a }, &Expr::int(no.scalar(), 0)))
        }
        _ => condition.select(&yes, &no),
    }
}
