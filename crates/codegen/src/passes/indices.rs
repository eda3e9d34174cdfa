//! Subscripts that come from the data, and tests of them, in 32 bits where that gives the same result.

use loopcast_analysis::rewrite::simplify;
use loopcast_analysis::symbolic::{Poly, Ranges, Scope, Side, at_least_zero};
use loopcast_ir::{Expr, For, Op, Scalar, visit};

use crate::memory::{access_of, change_accesses};
use crate::place::Place;

pub fn in_32_bits(it: &mut For, place: &Place) {
    let own = visit::assigned(&it.body);
    let is_data = |atom: &Expr| atom.reads_any(|var| own.contains(&var) && var.ty.scalar != Scalar::Index);
    let mut has_data = false;
    visit::nodes(&it.body, &mut |node| has_data |= node.scalar() == Scalar::Index && is_data(node));
    if !has_data {
        return;
    }
    let is_fixed = |poly: &Poly| !poly.reads_any(|var| own.contains(&var) || var == it.counter);
    let (inside, mut body) = (place.scope.inside_loop(it), std::mem::take(&mut it.body));
    inside.expand(&mut body, &mut |mut stmt, scope| {
        if access_of(&stmt).is_some() {
            change_accesses(std::slice::from_mut(&mut stmt), &mut |access, element| {
                let size = i128::from(element.bits() / 8);
                access.offset = subscript(&access.offset, size, scope, &is_data).unwrap_or(access.offset.clone());
            });
        } else {
            for expr in stmt.expressions_mut() {
                *expr = expr.replace(&mut |node| outside(node, &is_data, &is_fixed));
            }
        }
        vec![stmt]
    });
    it.body = body;
}

/// An offset whose terms from the data are summed in 32 bits, if they are known to fit.
fn subscript(offset: &Expr, size: i128, scope: &Scope, is_data: &dyn Fn(&Expr) -> bool) -> Option<Expr> {
    let (data, rest) = Poly::of(offset).partition(|atoms, _| atoms.iter().any(is_data));
    let (index, spare) = data.divide(&size.into());
    (spare.is_zero() && !index.is_zero() && index.expr().as_op().is_some_and(|(op, _)| op != Op::Cast)).then_some(())?;
    let [low, high] = [Side::Lower, Side::Upper].map(|side| scope.bound(&index, side, 1, Ranges::Any));
    let (least, most) = Scalar::I32.limits();
    (scope.proves(&(low? - least)) && scope.proves(&(-high? + most)))
        .then(|| (rest + Poly::of(&index.expr_as(Scalar::I32).cast(Scalar::Index)) * size).expr())
}

/// An inequality as `value <= limit` (true) or `value >= limit` (false), where the value has at most 32 bits.
fn solved(
    test: &Expr,
    is_data: &dyn Fn(&Expr) -> bool,
    is_fixed: &dyn Fn(&Poly) -> bool,
) -> Option<(Expr, bool, Poly)> {
    let gap = at_least_zero(test).filter(|_| test.operands().all(|side| side.scalar() == Scalar::Index))?;
    let atom = gap.atoms().into_iter().find(|atom| is_data(atom))?;
    let (Op::Cast, [value]) = atom.as_op().filter(|(_, it)| it[0].scalar().is_int() && it[0].scalar().bits() <= 32)?
    else {
        return None;
    };
    let (slope, rest) = gap.split(atom);
    let slope = slope.as_constant().filter(|_| is_fixed(&rest))?;
    let steps = rest.with(Op::FloorDiv, &slope.abs().into());
    Some((value.clone(), slope < 0, if slope < 0 { steps } else { -steps }))
}

/// `value <= a || value >= b` or `value >= a && value <= b`, as one unsigned comparison.
fn outside(test: &Expr, is_data: &dyn Fn(&Expr) -> bool, is_fixed: &dyn Fn(&Poly) -> bool) -> Option<Expr> {
    let (op @ (Op::Or | Op::And), [a, b]) = test.as_op()? else { return None };
    let (a, b) = (solved(a, is_data, is_fixed)?, solved(b, is_data, is_fixed)?);
    let ((value, _, upper), (_, _, lower)) = (a.0 == b.0 && a.1 != b.1).then_some(if a.1 { (a, b) } else { (b, a) })?;
    let (first, last) = if op == Op::Or { (upper + 1, lower - 1) } else { (lower, upper) };
    let (least, most) = value.scalar().limits();
    let (first, last) = (first.with(Op::Max, &least.into()), last.with(Op::Min, &most.into()));
    let moved = value.cast(Scalar::U32).with(Op::Sub, &first.expr().cast(Scalar::U32));
    let within = moved.with(Op::Le, &(&last - &first).expr().cast(Scalar::U32));
    let inside = (last - first).not_negative().with(Op::And, &within);
    Some(simplify(&if op == Op::Or { inside.inverted() } else { inside }))
}
