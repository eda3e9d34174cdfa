//! What each operation does to the bits of one lane. Constant folding and the interpreter share it.

use crate::{Expr, Kind, MathFn, Op, Scalar, Var};

/// Why an operation gives no value here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NoValue {
    DivisionByZero,
    /// The quotient does not fit, or a `FloorDiv` has a negative divisor.
    BadQuotient,
    /// The true result is not an `Index`. Holds the wrapped bits.
    IndexOverflow(u64),
    /// A float is out of the integer's range.
    Unspecified,
    /// It needs memory, other lanes or the C library.
    NotArithmetic,
}

/// The value of one scalar operation whose operands are all constants.
///
/// Gives `None` for any other expression, for an undefined result, for pointers, and for library functions, whose
/// last bit belongs to the target's library.
pub fn fold(expr: &Expr) -> Option<Expr> {
    let (op, operands) = expr.as_op()?;
    if expr.ty().is_vector() || expr.scalar() == Scalar::Ptr || operands.len() > 3 {
        return None;
    }
    let mut values = [0; 3];
    for (value, operand) in values.iter_mut().zip(operands) {
        match *operand.kind() {
            Kind::Const(bits) if operand.scalar() != Scalar::Ptr => *value = bits,
            _ => return None,
        }
    }
    let bits = apply(op, operands.first()?.scalar(), expr.scalar(), values).ok()?;
    Some(Expr::bits(expr.scalar(), bits))
}

/// The bits of a scalar expression, given those of its variables. Gives `None` where [`fold`] would.
pub fn evaluate(expr: &Expr, value_of: &impl Fn(Var) -> Option<u64>) -> Option<u64> {
    match expr.kind() {
        Kind::Const(bits) => Some(*bits),
        Kind::Var(var) => value_of(*var),
        Kind::Op(op, operands) if operands.len() <= 3 => {
            let mut values = [0; 3];
            for (value, operand) in values.iter_mut().zip(operands) {
                *value = evaluate(operand, value_of)?;
            }
            apply(*op, operands.first()?.scalar(), expr.scalar(), values).ok()
        }
        _ => None,
    }
}

/// Applies `op` to operands of which the first has type `from`, for a result of type `to`.
#[inline]
pub(crate) fn apply(op: Op, from: Scalar, to: Scalar, [a, b, c]: [u64; 3]) -> Result<u64, NoValue> {
    match (op, from) {
        (Op::Select, _) => Ok(if a != 0 { b } else { c }),
        (Op::Bitcast, _) => Ok(to.wrap(a)),
        (Op::Cast, _) => convert(from, to, a),
        (_, Scalar::F32) => single(op, f32::from_bits(a as u32), f32::from_bits(b as u32), f32::from_bits(c as u32)),
        (_, Scalar::F64) => double(op, f64::from_bits(a), f64::from_bits(b), f64::from_bits(c)),
        _ => integer(op, from, to, widen(from, a), widen(from, b)),
    }
}

/// The number that an integer's bits stand for.
pub(crate) fn widen(scalar: Scalar, bits: u64) -> i128 {
    if scalar.is_signed() { (bits as i64).into() } else { bits.into() }
}

#[inline]
fn integer(op: Op, from: Scalar, to: Scalar, a: i128, b: i128) -> Result<u64, NoValue> {
    let count = b as u32 & (from.bits() - 1);
    let exact = match op {
        Op::Add | Op::Offset => a + b,
        Op::Sub | Op::Distance => a - b,
        Op::Mul => a.wrapping_mul(b),
        Op::Div | Op::Rem | Op::FloorDiv if b == 0 => return Err(NoValue::DivisionByZero),
        Op::Div | Op::Rem if b == -1 && a == from.limits().0 => return Err(NoValue::BadQuotient),
        Op::FloorDiv if b < 0 => return Err(NoValue::BadQuotient),
        Op::Div => a / b,
        Op::Rem => a % b,
        Op::FloorDiv => a.div_euclid(b),
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Lt => (a < b).into(),
        Op::Le => (a <= b).into(),
        _ => return Err(NoValue::NotArithmetic),
    };
    if to == Scalar::Index && i64::try_from(exact).is_err() {
        return Err(NoValue::IndexOverflow(exact as u64));
    }
    Ok(to.wrap(exact as u64))
}

macro_rules! floating {
    ($name:ident, $float:ty) => {
        #[inline]
        fn $name(op: Op, a: $float, b: $float, c: $float) -> Result<u64, NoValue> {
            let value = match op {
                Op::Add => a + b,
                Op::Sub => a - b,
                Op::Mul => a * b,
                Op::Div => a / b,
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Min if a < b => a,
                Op::Max if a > b => a,
                Op::Min | Op::Max => b,
                Op::Fma => a.mul_add(b, c),
                Op::Math(MathFn::Sqrt) => a.sqrt(),
                Op::Math(MathFn::Floor) => a.floor(),
                Op::Math(MathFn::Ceil) => a.ceil(),
                Op::Math(MathFn::Trunc) => a.trunc(),
                Op::Math(MathFn::Round) => a.round(),
                Op::Math(MathFn::Rint) => a.round_ties_even(),
                Op::Math(MathFn::Fmin) => a.min(b),
                Op::Math(MathFn::Fmax) => a.max(b),
                Op::Math(MathFn::Copysign) => a.copysign(b),
                Op::Eq => return Ok((a == b).into()),
                Op::Ne => return Ok((a != b).into()),
                Op::Lt => return Ok((a < b).into()),
                Op::Le => return Ok((a <= b).into()),
                _ => return Err(NoValue::NotArithmetic),
            };
            Ok(value.to_bits().into())
        }
    };
}

floating!(single, f32);
floating!(double, f64);

fn convert(from: Scalar, to: Scalar, bits: u64) -> Result<u64, NoValue> {
    if !from.is_float() {
        // Straight to `f32`: going through `f64` would round twice.
        return Ok(match to {
            Scalar::F32 if from.is_signed() => (bits as i64 as f32).to_bits().into(),
            Scalar::F32 => (bits as f32).to_bits().into(),
            Scalar::F64 if from.is_signed() => (bits as i64 as f64).to_bits(),
            Scalar::F64 => (bits as f64).to_bits(),
            _ => to.wrap(bits),
        });
    }
    let value = if from == Scalar::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
    match to {
        Scalar::F32 => Ok((value as f32).to_bits().into()),
        Scalar::F64 => Ok(value.to_bits()),
        _ => {
            let (whole, (least, greatest)) = (value as i128, to.limits());
            if value.is_nan() || whole < least || whole > greatest {
                Err(NoValue::Unspecified)
            } else {
                Ok(whole as u64)
            }
        }
    }
}
