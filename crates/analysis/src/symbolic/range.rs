//! Constant bounds on integer expressions, and guesses at their values.

use loopcast_ir::{Expr, Kind, Op, Scalar, Var};

/// The least and the greatest value, both included.
pub type Range = (i128, i128);

/// Bounds an integer or `Bool` expression. `known` may bound any node more tightly than its type does.
pub fn range_of(expr: &Expr, known: &dyn Fn(&Expr) -> Option<Range>) -> Range {
    let limits = expr.scalar().limits();
    if let Some(value) = expr.as_int() {
        return (value, value);
    }
    let computed = match expr.as_op() {
        Some((op, operands)) if expr.scalar().is_int() => of_operation(op, operands, expr.scalar().bits(), known),
        _ => None,
    };
    // An `Index` never wraps.
    let cut = |(low, high): Range| (low.clamp(limits.0, limits.1), high.clamp(limits.0, limits.1));
    let is_index_sum = expr.scalar() == Scalar::Index && !matches!(expr.as_op(), Some((Op::Cast, _)));
    let computed = if is_index_sum { computed.map(cut) } else { computed };
    let (low, high) = computed.filter(|range| range.0 >= limits.0 && range.1 <= limits.1).unwrap_or(limits);
    known(expr).map(|range| (low.max(range.0), high.min(range.1))).filter(|it| it.0 <= it.1).unwrap_or((low, high))
}

/// The range of an operation's result before it wraps.
fn of_operation(op: Op, operands: &[Expr], bits: u32, known: &dyn Fn(&Expr) -> Option<Range>) -> Option<Range> {
    if op == Op::Select {
        let (a, b) = (range_of(&operands[1], known), range_of(&operands[2], known));
        return Some((a.0.min(b.0), a.1.max(b.1)));
    }
    if operands.iter().any(|operand| operand.scalar().is_float() || operand.scalar() == Scalar::Ptr) {
        return None;
    }
    let a = range_of(&operands[0], known);
    let b = operands.get(1).map_or((0, 0), |operand| range_of(operand, known));
    let corners = |combine: fn(i128, i128) -> i128| {
        let values = [combine(a.0, b.0), combine(a.0, b.1), combine(a.1, b.0), combine(a.1, b.1)];
        (values.into_iter().fold(i128::MAX, i128::min), values.into_iter().fold(i128::MIN, i128::max))
    };
    let magnitude = |range: Range| range.0.abs().max(range.1.abs());
    let is_count = b.0 >= 0 && b.1 < bits.into();
    Some(match op {
        Op::Cast | Op::Broadcast => a,
        Op::Add => (a.0 + b.0, a.1 + b.1),
        Op::Sub => (a.0 - b.1, a.1 - b.0),
        Op::Mul => corners(i128::saturating_mul),
        Op::Neg => (-a.1, -a.0),
        Op::Abs => (0, magnitude(a)),
        Op::Min => corners(i128::min),
        Op::Max => corners(i128::max),
        Op::Div if b.0 > 0 => corners(|a, b| a / b),
        Op::FloorDiv if b.0 > 0 => corners(i128::div_euclid),
        Op::Div if a.0 >= 0 && b.0 >= 0 => (0, a.1),
        Op::FloorDiv => (a.0.min(0), a.1.max(0)),
        Op::Div => (-magnitude(a), magnitude(a)),
        Op::Rem => {
            let most = (magnitude(b) - 1).max(0);
            (a.0.clamp(-most, 0), a.1.clamp(0, most))
        }
        Op::Shl if is_count => corners(|a, b| a.saturating_mul(1 << b)),
        Op::Shr if is_count => corners(|a, b| a >> b),
        Op::Shr => (a.0.min(0), a.1.max(0)),
        Op::And => (0, [a, b].into_iter().filter(|range| range.0 >= 0).map(|range| range.1).min()?),
        Op::Or | Op::Xor if a.0 >= 0 && b.0 >= 0 => (0, (a.1.max(b.1) as u128 + 1).next_power_of_two() as i128 - 1),
        _ => return None,
    })
}

/// The value of an integer expression if its variables had the given values. It guides choices, and proves nothing.
pub fn guess(expr: &Expr, value_of: &dyn Fn(Var) -> f64) -> f64 {
    let operand = |number: usize| guess(expr.operands().nth(number).expect("the operation has it"), value_of);
    match expr.kind() {
        Kind::Const(_) => expr.as_float().unwrap_or_else(|| expr.as_int().unwrap_or(0) as f64),
        Kind::Var(var) => value_of(*var),
        Kind::Op(Op::Add, _) => operand(0) + operand(1),
        Kind::Op(Op::Sub, _) => operand(0) - operand(1),
        Kind::Op(Op::Mul, _) => operand(0) * operand(1),
        // A variable's value is guessed as a size, which is too much for a count of bits.
        Kind::Op(Op::Shl, _) => operand(0) * operand(1).clamp(0.0, 8.0).exp2(),
        Kind::Op(Op::Neg, _) => -operand(0),
        Kind::Op(Op::Min, _) => operand(0).min(operand(1)),
        Kind::Op(Op::Max, _) => operand(0).max(operand(1)),
        Kind::Op(Op::Div | Op::FloorDiv, _) => (operand(0) / operand(1).max(1.0)).floor(),
        Kind::Op(Op::Rem, _) => (operand(1) / 2.0).floor(),
        Kind::Op(Op::Select, _) => operand(2),
        _ => operand(0),
    }
}
