//! Operations written in terms of simpler ones that give the same bits, for scalars and vectors alike.

use loopcast_ir::{Expr, MathFn, Op, Scalar};

use super::printer::Printer;
use crate::Isa;

/// The scalar that is in every lane, if the expression says so.
pub fn uniform(expr: &Expr) -> Option<&Expr> {
    match expr.as_op() {
        Some((Op::Broadcast, [scalar])) => Some(scalar),
        _ => (!expr.ty().is_vector()).then_some(expr),
    }
}

/// The integer that is in every lane, if the expression says so.
pub fn uniform_int(expr: &Expr) -> Option<i128> {
    uniform(expr)?.as_int()
}

/// A constant with the type of another expression.
pub fn int(like: &Expr, value: i64) -> Expr {
    Expr::int(like.scalar(), value).broadcast(like.ty().lanes)
}

/// A floating constant with the type of another expression.
pub fn float(like: &Expr, value: f64) -> Expr {
    Expr::float(like.scalar(), value).broadcast(like.ty().lanes)
}

fn bitcast(value: &Expr, to: Scalar) -> Expr {
    Expr::typed(to.times(value.ty().lanes), Op::Bitcast, [value.clone()])
}

fn unary(op: Op, value: &Expr) -> Expr {
    Expr::op(op, [value.clone()])
}

fn with_sign(magnitude: &Expr, sign: &Expr) -> Expr {
    magnitude.with(Op::Math(MathFn::Copysign), sign)
}

/// The sign bits of floats, or all their other bits, as integers.
fn float_bits(value: &Expr, sign: bool) -> Expr {
    let bits = bitcast(value, Scalar::int(value.scalar().bits(), true));
    let sign_bit = -1 << (value.scalar().bits() - 1);
    bits.with(Op::And, &int(&bits, if sign { sign_bit } else { !sign_bit }))
}

impl Printer<'_> {
    /// Whether C has no operator or quick built-in for a scalar operation.
    pub fn prefers_expansion(&self, op: Op, expr: &Expr) -> bool {
        match op {
            Op::Min | Op::Max | Op::FloorDiv | Op::Math(MathFn::Fmin | MathFn::Fmax) => true,
            Op::Abs => !expr.scalar().is_float(),
            Op::Math(MathFn::Round) => matches!(self.isa, Isa::Avx2 | Isa::Avx512),
            _ => false,
        }
    }

    /// The same value from simpler operations, if there is a way.
    pub fn expand(&mut self, expr: &Expr) -> Option<Expr> {
        let (op, operands) = expr.as_op()?;
        let scalar = expr.scalar();
        let can_expand = match op {
            Op::Min | Op::Max | Op::Abs | Op::FloorDiv => true,
            Op::Div | Op::Rem => scalar.is_int() && scalar.bits() < 64,
            Op::Math(function) => function.is_instruction() && function != MathFn::Sqrt,
            _ => false,
        };
        if !can_expand {
            return None;
        }
        let operands: Vec<_> = operands.iter().map(|operand| self.share(operand)).collect();
        let (a, b) = (&operands[0], operands.last()?);
        Some(match op {
            Op::Min => a.with(Op::Lt, b).select(a, b),
            Op::Max => b.with(Op::Lt, a).select(a, b),
            Op::Abs if scalar.is_float() => bitcast(&float_bits(a, false), scalar),
            Op::Abs if scalar.is_signed() => a.with(Op::Lt, &int(a, 0)).select(&unary(Op::Neg, a), a),
            Op::Abs => a.clone(),
            Op::FloorDiv => match uniform_int(b).map(|divisor| divisor as u64) {
                Some(divisor) if divisor.is_power_of_two() => a.with(Op::Shr, &int(a, divisor.ilog2().into())),
                _ => {
                    let sign = a.with(Op::Shr, &int(a, 63));
                    a.with(Op::Xor, &sign).with(Op::Div, b).with(Op::Xor, &sign)
                }
            },
            Op::Div => {
                // The float has bits to spare, so rounding never carries a quotient up to the next integer.
                let exact = if scalar.bits() < 32 { Scalar::F32 } else { Scalar::F64 };
                a.cast(exact).with(Op::Div, &b.cast(exact)).cast(scalar)
            }
            Op::Rem => a.with(Op::Sub, &a.with(Op::Div, b).with(Op::Mul, b)),
            Op::Math(MathFn::Copysign) => bitcast(&float_bits(a, false).with(Op::Or, &float_bits(b, true)), scalar),
            Op::Math(function @ (MathFn::Fmin | MathFn::Fmax)) => {
                let op = if function == MathFn::Fmin { Op::Min } else { Op::Max };
                let is_number = |it: &Expr| uniform(it).and_then(Expr::as_float).is_some_and(|it| !it.is_nan());
                match (is_number(a), is_number(b)) {
                    (_, true) => a.with(op, b),
                    (true, _) => b.with(op, a),
                    _ => b.with(Op::Ne, b).select(a, &a.with(op, b)),
                }
            }
            Op::Math(MathFn::Round) => {
                let under_half = if scalar == Scalar::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() };
                unary(Op::Math(MathFn::Trunc), &a.with(Op::Add, &with_sign(&float(a, under_half), a)))
            }
            Op::Math(function) => self.round_by_addition(function, a),
            _ => return None,
        })
    }

    /// From 2^23 or 2^52 up, floats are whole numbers: adding that much rounds, and taking it away again is exact.
    fn round_by_addition(&mut self, function: MathFn, value: &Expr) -> Expr {
        let whole = float(value, if value.scalar() == Scalar::F32 { 2f64.powi(23) } else { 2f64.powi(52) });
        let size = self.share(&unary(Op::Abs, value));
        let exact = if function == MathFn::Trunc { &size } else { value };
        let shift = self.share(&with_sign(&whole, exact));
        let near = self.share(&exact.with(Op::Add, &shift).with(Op::Sub, &shift));
        let one_if = |condition: Expr| condition.cast(value.scalar());
        let rounded = match function {
            MathFn::Floor | MathFn::Trunc => near.with(Op::Sub, &one_if(exact.with(Op::Lt, &near))),
            MathFn::Ceil => near.with(Op::Add, &one_if(near.with(Op::Lt, exact))),
            _ => near,
        };
        size.with(Op::Lt, &whole).select(&with_sign(&rounded, value), value)
    }

    /// A conversion between integers and floats from those that every instruction set has, if there is a way.
    pub fn expand_cast(&mut self, value: &Expr, to: Scalar) -> Option<Expr> {
        use Scalar::{F32, F64, I32, I64, U32};
        let from = value.scalar();
        let split = |value: &Expr, low_bits: i64, high: Scalar, low: Scalar| {
            let upper = value.with(Op::Shr, &int(value, low_bits)).cast(high).cast(to);
            let lower = value.with(Op::And, &int(value, (1 << low_bits) - 1)).cast(low).cast(to);
            // Both terms are exact, so the sum is rounded once.
            upper.with(Op::Mul, &float(&upper, (1u64 << low_bits) as f64)).with(Op::Add, &lower)
        };
        Some(match (from, to) {
            _ if from.bits() < 32 || to.bits() < 32 => value.cast(I32).cast(to),
            (F32, _) if to.bits() == 64 && matches!(self.isa, Isa::Avx512 | Isa::Neon) => value.cast(F64).cast(to),
            (I32 | U32, F64) | (F64, I32 | U32) if self.isa == Isa::Neon => value.cast(I64).cast(to),
            (U32, F32) => split(&self.share(value), 16, I32, I32),
            (U32, F64) => {
                let centred = value.with(Op::Xor, &int(value, 1 << 31)).cast(I32).cast(F64);
                centred.with(Op::Add, &float(&centred, 2f64.powi(31)))
            }
            (_, F64) => split(&self.share(value), 32, Scalar::int(32, from.is_signed()), U32),
            (_, U32) => {
                let value = self.share(value);
                let half = float(&value, 2f64.powi(31));
                let is_high = self.share(&half.with(Op::Le, &value));
                let low = is_high.select(&value.with(Op::Sub, &half), &value).cast(I32).cast(U32);
                is_high.select(&low.with(Op::Xor, &int(&low, 1 << 31)), &low)
            }
            _ => return None,
        })
    }
}
