//! Builds IR operations, without the ones that plainly do nothing.

use loopcast_ir::{Expr, Op, Scalar, fold};

/// An `I64` constant.
pub fn count(value: u64) -> Expr {
    Expr::bits(Scalar::I64, value)
}

/// An operation with the given type.
pub fn typed(ty: Scalar, op: Op, operands: Vec<Expr>) -> Expr {
    let is = |operand: &Expr, value| operand.as_int() == Some(value);
    match (op, &operands[..]) {
        (Op::Add | Op::Sub | Op::Offset, [kept, zero]) | (Op::Add, [zero, kept]) if is(zero, 0) => return kept.clone(),
        (Op::Mul | Op::Div, [kept, one]) | (Op::Mul, [one, kept]) if is(one, 1) => return kept.clone(),
        (Op::Mul, [zero, _] | [_, zero]) if is(zero, 0) => return zero.clone(),
        (Op::And, [one, kept] | [kept, one]) if ty == Scalar::Bool && is(one, 1) => return kept.clone(),
        (Op::Or, [zero, kept]) if is(zero, 0) => return kept.clone(),
        (Op::Cast, [kept]) if kept.scalar() == ty => return kept.clone(),
        (Op::Ne, [number, zero]) if is(zero, 0) => {
            if let Some(test) = truth_in(number) {
                return test.clone();
            }
        }
        (Op::Not, [test]) => match test.as_op() {
            Some((Op::Not, [kept])) => return kept.clone(),
            Some((Op::Ne, [left, right])) => return left.with(Op::Eq, right),
            _ => {}
        },
        _ => {}
    }
    let operation = Expr::typed(ty, op, operands);
    fold(&operation).unwrap_or(operation)
}

/// The `Bool` that a number was made from.
fn truth_in(number: &Expr) -> Option<&Expr> {
    match number.as_op() {
        _ if number.scalar() == Scalar::Bool => Some(number),
        Some((Op::Cast, [operand])) => truth_in(operand),
        _ => None,
    }
}

/// `left op right`
pub fn apply(left: &Expr, op: Op, right: &Expr) -> Expr {
    typed(left.with(op, right).scalar(), op, vec![left.clone(), right.clone()])
}

/// A value converted as [`Op::Cast`] does.
pub fn cast(value: &Expr, to: Scalar) -> Expr {
    typed(to, Op::Cast, vec![value.clone()])
}

/// `bytes / size`, where the size of a row may be zero.
pub fn elements(bytes: &Expr, size: &Expr) -> Expr {
    apply(bytes, Op::Div, &apply(size, Op::Max, &count(1)))
}

/// Whether evaluating an expression in vain is safe and cheap, given that `evaluated` has been.
pub fn is_harmless(expr: &Expr, evaluated: &Expr) -> bool {
    let may_harm = match expr.as_op() {
        Some((Op::Div | Op::Rem, [_, divisor])) => expr.scalar().is_int() && divisor.as_int().is_none_or(|it| it == 0),
        Some((Op::Math(function), _)) => !function.is_instruction(),
        _ => expr.as_load().is_some(),
    };
    if may_harm {
        evaluated.any(&mut |node| node == expr)
    } else {
        expr.operands().all(|it| is_harmless(it, evaluated))
    }
}

/// `0 <= index && index < length`
pub fn within(index: &Expr, length: &Expr) -> Expr {
    apply(&apply(&count(0), Op::Le, index), Op::And, &apply(index, Op::Lt, length))
}

/// Whether any of some tests holds, as a balanced tree, which stays shallow however many they are.
pub fn any(tests: &[Expr]) -> Expr {
    match tests {
        [] => Expr::bool(false),
        [only] => only.clone(),
        _ => apply(&any(&tests[..tests.len() / 2]), Op::Or, &any(&tests[tests.len() / 2..])),
    }
}
