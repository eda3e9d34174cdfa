//! Operations that Java and Rust have and the IR does not. Operands are used several times, so they must be cheap.

use loopcast_ir::{Expr, MathFn, Op, Scalar};

use super::arithmetic::{apply, cast, typed};

/// `condition ? a : b`
pub fn select(condition: &Expr, a: &Expr, b: &Expr) -> Expr {
    match (condition.as_int(), a.as_int(), b.as_int()) {
        (Some(truth), ..) => if truth == 1 { a } else { b }.clone(),
        (_, _, Some(0)) if a.scalar() == Scalar::Bool => apply(condition, Op::And, a),
        (_, Some(1), _) if a.scalar() == Scalar::Bool => apply(condition, Op::Or, b),
        _ => condition.select(a, b),
    }
}

/// An operation on one operand.
pub fn unary(op: Op, value: &Expr) -> Expr {
    typed(value.scalar(), op, vec![value.clone()])
}

/// A function of the maths library.
pub fn math(function: MathFn, operands: &[Expr]) -> Expr {
    typed(operands[0].scalar(), Op::Math(function), operands.into())
}

/// A constant of the same type as a value.
pub fn like(value: &Expr, number: i64) -> Expr {
    Expr::int(value.scalar(), number)
}

/// The same bits as another type.
pub fn reinterpreted(value: &Expr, to: Scalar) -> Expr {
    typed(to, Op::Bitcast, vec![value.clone()])
}

/// The same bits as an unsigned integer.
pub fn unsigned(value: &Expr) -> Expr {
    let to = Scalar::int(value.scalar().bits(), false);
    if value.scalar().is_float() { reinterpreted(value, to) } else { cast(value, to) }
}

/// Whether a number is less than zero.
pub fn is_negative(value: &Expr) -> Expr {
    apply(value, Op::Lt, &like(value, 0))
}

/// Whether a float is NaN.
pub fn is_nan(value: &Expr) -> Expr {
    apply(value, Op::Ne, value)
}

/// Compares a float's magnitude with infinity.
pub fn beside_infinity(value: &Expr, op: Op) -> Expr {
    apply(&unary(Op::Abs, value), op, &Expr::float(value.scalar(), f64::INFINITY))
}

/// A float rounded towards zero, to the nearest value that an integer type has. NaN gives 0.
pub fn saturated(value: &Expr, to: Scalar) -> Expr {
    let ((least, most), from) = (to.limits(), value.scalar());
    let float = |number: i128| Expr::float(from, number as f64);
    // Written so that NaN gives the limit.
    let raised = apply(value, Op::Max, &float(least));
    let is_exact = to.bits() <= if from == Scalar::F32 { 16 } else { 32 };
    let whole = match is_exact {
        true => cast(&apply(&raised, Op::Min, &float(most)), to),
        false => select(&apply(&float(most + 1), Op::Le, value), &Expr::bits(to, most as u64), &cast(&raised, to)),
    };
    if least == 0 { whole } else { select(&is_nan(value), &Expr::int(to, 0), &whole) }
}

/// -1, 0 or 1, of the given type, as one integer is less than, equal to or greater than another.
pub fn comparison(a: &Expr, b: &Expr, to: Scalar) -> Expr {
    apply(&cast(&apply(b, Op::Lt, a), to), Op::Sub, &cast(&apply(a, Op::Lt, b), to))
}

/// An integer's bits, rotated towards the top by a count of its own type.
pub fn rotated_left(value: &Expr, count: &Expr) -> Expr {
    let (bits, count) = (unsigned(value), unsigned(count));
    let both = apply(&apply(&bits, Op::Shl, &count), Op::Or, &apply(&bits, Op::Shr, &unary(Op::Neg, &count)));
    cast(&both, value.scalar())
}

/// The number of bits that are set in an integer, as its unsigned type. `name` makes a value cheap to repeat.
pub fn ones(value: &Expr, name: &mut impl FnMut(Expr) -> Expr) -> Expr {
    let bits = unsigned(value);
    let ty = bits.scalar();
    let bytes = |byte: u64| Expr::bits(ty, byte * (u64::MAX / 255));
    let down = |value: &Expr, count: u32| apply(value, Op::Shr, &Expr::int(ty, count.into()));
    let pairs = name(apply(&bits, Op::Sub, &apply(&down(&bits, 1), Op::And, &bytes(0x55))));
    let nibbles = [pairs.clone(), down(&pairs, 2)].map(|it| apply(&it, Op::And, &bytes(0x33)));
    let nibbles = name(apply(&nibbles[0], Op::Add, &nibbles[1]));
    let each = apply(&apply(&nibbles, Op::Add, &down(&nibbles, 4)), Op::And, &bytes(0x0f));
    down(&apply(&each, Op::Mul, &bytes(1)), ty.bits() - 8)
}

/// As [`ones`], for the zeros below the lowest one.
pub fn trailing_zeros(value: &Expr, name: &mut impl FnMut(Expr) -> Expr) -> Expr {
    ones(&name(apply(&unary(Op::Not, value), Op::And, &apply(value, Op::Sub, &like(value, 1)))), name)
}

/// As [`ones`], for the zeros above the highest one.
pub fn leading_zeros(value: &Expr, name: &mut impl FnMut(Expr) -> Expr) -> Expr {
    let steps = (0..value.scalar().bits().ilog2()).map(|power| 1 << power);
    let smeared = steps
        .fold(unsigned(value), |bits, step| name(apply(&bits, Op::Or, &apply(&bits, Op::Shr, &like(&bits, step)))));
    ones(&unary(Op::Not, &smeared), name)
}

/// Whether `a op b` fits the type of those integers, where `op` is `Add`, `Sub` or `Mul`.
pub fn fits(a: &Expr, op: Op, b: &Expr) -> Expr {
    let ty = a.scalar();
    let (least, most) = ty.limits();
    if ty.bits() < 64 {
        let wide = if ty == Scalar::U32 && op == Op::Mul { Scalar::U64 } else { Scalar::I64 };
        let (exact, limit) = (apply(&cast(a, wide), op, &cast(b, wide)), |it: i128| Expr::bits(wide, it as u64));
        return apply(&apply(&limit(least), Op::Le, &exact), Op::And, &apply(&exact, Op::Le, &limit(most)));
    }
    let wrapped = apply(a, op, b);
    match (op, ty.is_signed()) {
        (Op::Add, false) => apply(a, Op::Le, &wrapped),
        (Op::Sub, false) => apply(b, Op::Le, a),
        (Op::Add, true) => apply(&apply(&wrapped, Op::Lt, a), Op::Eq, &is_negative(b)),
        (Op::Sub, true) => apply(&apply(a, Op::Lt, &wrapped), Op::Eq, &is_negative(b)),
        (_, false) => apply(b, Op::Le, &apply(&Expr::bits(ty, u64::MAX), Op::Div, &apply(a, Op::Max, &like(a, 1)))),
        (_, true) => {
            let [size, other] = [a, b].map(|it| unsigned(&unary(Op::Abs, it)));
            let extra = cast(&is_negative(&apply(a, Op::Xor, b)), Scalar::U64);
            let room = apply(&Expr::bits(Scalar::U64, most as u64), Op::Add, &extra);
            apply(&other, Op::Le, &apply(&room, Op::Div, &apply(&size, Op::Max, &like(&size, 1))))
        }
    }
}

/// Whether the quotient of two integers fits their type, given a divisor that is not zero.
pub fn quotient_fits(dividend: &Expr, divisor: &Expr) -> Expr {
    let least = dividend.scalar().limits().0;
    if least == 0 || divisor.as_int().is_some_and(|it| it != -1) || dividend.as_int().is_some_and(|it| it != least) {
        return Expr::bool(true);
    }
    apply(&apply(dividend, Op::Ne, &like(dividend, least as i64)), Op::Or, &apply(divisor, Op::Ne, &like(divisor, -1)))
}

/// `Div` or `Rem` by a divisor that is not zero, where the least integer over -1 wraps.
pub fn wrapping_division(dividend: &Expr, op: Op, divisor: &Expr) -> Expr {
    if quotient_fits(dividend, divisor).as_int() == Some(1) {
        return apply(dividend, op, divisor);
    }
    let negates = apply(divisor, Op::Eq, &like(divisor, -1));
    let result = apply(dividend, op, &select(&negates, &like(divisor, 1), divisor));
    if op == Op::Div { select(&negates, &unary(Op::Neg, dividend), &result) } else { result }
}
