//! `pow` with a constant exponent, as a few multiplies, roots and divisions.
//!
//! Each form gathers at most three rounding errors, or else works in a wider type, so it is within 3 ULP. Reciprocals
//! come first, so that nothing overflows or underflows unless the result does.

use loopcast_ir::{Expr, MathFn, Op, Scalar};

/// Whether [`raise`] takes this exponent.
pub fn is_simple(scalar: Scalar, exponent: f64) -> bool {
    matches!(exponent.abs(), 0.5 | 1.5)
        || (exponent.fract() == 0.0 && (rounds_little(exponent) || (scalar == Scalar::F32 && exponent.abs() <= 32.0)))
}

fn rounds_little(whole_exponent: f64) -> bool {
    (-2.0..=4.0).contains(&whole_exponent)
}

/// `pow(base, exponent)`. `hold` puts a value that is needed twice in a variable.
pub fn raise(base: Expr, exponent: f64, hold: &mut impl FnMut(Expr) -> Expr) -> Expr {
    let scalar = base.scalar();
    let reciprocal_if_negative =
        |value: Expr| if exponent < 0.0 { Expr::float(value.scalar(), 1.0).with(Op::Div, &value) } else { value };
    if exponent == 0.0 {
        Expr::float(scalar, 1.0)
    } else if exponent.fract() == 0.0 {
        let base = base.cast(if rounds_little(exponent) { scalar } else { Scalar::F64 });
        let base = hold(reciprocal_if_negative(base));
        by_squaring(&base, exponent.abs() as u32, hold).cast(scalar)
    } else {
        // Unlike `sqrt`, `pow` takes -0 and -infinity as positive.
        let base = hold(base);
        let size = hold(Expr::op(Op::Abs, [base.clone()]));
        let ignores_sign = base.with(Op::Eq, &Expr::float(scalar, 0.0));
        let ignores_sign = ignores_sign.with(Op::Or, &base.with(Op::Eq, &Expr::float(scalar, f64::NEG_INFINITY)));
        let root = reciprocal_if_negative(Expr::op(Op::Math(MathFn::Sqrt), [ignores_sign.select(&size, &base)]));
        match exponent {
            1.5 => root.with(Op::Mul, &size),
            -1.5 => root.with(Op::Div, &size),
            _ => root,
        }
    }
}

fn by_squaring(base: &Expr, count: u32, hold: &mut impl FnMut(Expr) -> Expr) -> Expr {
    if count == 1 {
        base.clone()
    } else if count % 2 == 1 {
        by_squaring(base, count - 1, hold).with(Op::Mul, base)
    } else {
        let square = hold(base.with(Op::Mul, base));
        by_squaring(&square, count / 2, hold)
    }
}
