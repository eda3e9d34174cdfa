//! Combinations of operations that x86 does in fewer instructions than their parts.

use loopcast_ir::{Expr, MathFn, MathMode, Op, Scalar};

use super::x86;
use crate::Isa;
use crate::print::expand::{float, int, uniform, uniform_int};
use crate::print::printer::Printer;
use crate::print::value::Value;

/// The same numbers in a narrower type, if the expression shows that they fit.
fn narrowed(expr: &Expr, to: Scalar) -> Option<Expr> {
    let (least, greatest) = to.limits();
    if let Some(value) = uniform_int(expr) {
        return (least..=greatest).contains(&value).then(|| Expr::int(to, value as i64).broadcast(expr.ty().lanes));
    }
    let (Op::Cast, [source]) = uniform(expr).unwrap_or(expr).as_op()? else { return None };
    let (low, high) = Some(source.scalar()).filter(|scalar| scalar.is_int())?.limits();
    (least <= low && high <= greatest).then(|| source.cast(to).broadcast(expr.ty().lanes))
}

/// The factors of an integer product, if both fit one type of half its width.
fn narrow_factors(product: &Expr) -> Option<[Expr; 2]> {
    let (Op::Mul, [a, b]) = product.as_op().filter(|_| product.scalar().is_int())? else { return None };
    let halves = [false, true].map(|signed| Scalar::int(product.scalar().bits() / 2, signed));
    halves.into_iter().find_map(|half| Some([narrowed(a, half)?, narrowed(b, half)?]))
}

impl Printer<'_> {
    /// A quicker way to compute a scalar or vector, if there is one.
    pub fn idiom(&mut self, expr: &Expr) -> Option<Value> {
        if matches!(self.isa, Isa::Scalar | Isa::Neon) {
            return None;
        }
        match expr.as_op()? {
            (Op::Div, [dividend, divisor]) => self.divide_by_root(dividend, divisor),
            _ if !expr.ty().is_vector() => None,
            (Op::Cast, [source]) if expr.scalar().bits() <= 16 => self.high_product(source, expr.scalar()),
            (Op::Mul, _) if expr.scalar().bits() == 64 => self.long_product(expr),
            (Op::Mul, [value, factor]) if expr.scalar().bits() == 16 => self.times_constant(value, factor),
            (Op::Select, [condition, changed, kept]) if self.isa != Isa::Avx512 && kept.scalar().is_int() => {
                // Masking an operand is quicker than blending.
                let (op @ (Op::Add | Op::Sub | Op::Or | Op::Xor), [a, b]) = changed.as_op()? else { return None };
                (a == kept).then(|| self.value(&a.with(op, &condition.select(b, &int(b, 0)))))
            }
            _ => None,
        }
    }

    /// `(to)(a * b >> count)`, of 16-bit factors in 32-bit lanes and a count of 16 or more.
    fn high_product(&mut self, shifted: &Expr, to: Scalar) -> Option<Value> {
        let (Op::Shr, [product, count]) = shifted.as_op().filter(|_| shifted.scalar().bits() == 32)? else {
            return None;
        };
        let (count, [a, b]) = (uniform_int(count).filter(|count| (16..32).contains(count))?, narrow_factors(product)?);
        let (a, b) = (self.operand(&a), self.operand(&b));
        let high = Value::from_fn(a.layout, |k| x86::multiply_high(a.layout.register(), &a.parts[k], &b.parts[k]));
        let high = self.name(high.reinterpret(Scalar::int(16, shifted.scalar().is_signed())));
        Some(self.value(&high.with(Op::Shr, &int(&high, count as i64 - 16)).cast(to)))
    }

    /// A product with a constant that the C compiler would make of three or more shifts and adds.
    fn times_constant(&mut self, value: &Expr, factor: &Expr) -> Option<Value> {
        uniform_int(factor).filter(|it| *it > 2 && !(*it as u64).is_power_of_two())?;
        let (value, factor) = (self.operand(value), self.operand(factor));
        Some(Value::from_fn(value.layout, |k| format!("({} * IN_REGISTER({}))", value.parts[k], factor.parts[k])))
    }

    /// A 64-bit product of 32-bit factors.
    fn long_product(&mut self, product: &Expr) -> Option<Value> {
        let half = narrow_factors(product)?[0].scalar();
        let (_, [a, b]) = product.as_op().filter(|_| self.isa != Isa::Sse || !half.is_signed())? else { return None };
        let (a, b) = (self.operand(a), self.operand(b));
        Some(Value::from_fn(a.layout, |k| {
            x86::multiply_low_halves(a.layout.register(), half, &a.parts[k], &b.parts[k])
        }))
    }

    /// For fast maths, `x / sqrt(y)` or `x / (y * sqrt(y))` from the processor's estimate and one Newton step. Scalars
    /// take the same steps as lanes, so that a result does not depend on where a chunk ends.
    fn divide_by_root(&mut self, x: &Expr, divisor: &Expr) -> Option<Value> {
        let applies = self.math == MathMode::Fast && self.isa == Isa::Avx512 && x.scalar() == Scalar::F32;
        let root = |y: &Expr| Expr::op(Op::Math(MathFn::Sqrt), [y.clone()]);
        let (y, is_cubed) = match divisor.as_op().filter(|_| applies)? {
            (Op::Math(MathFn::Sqrt), [y]) => (y, false),
            (Op::Mul, [y, other] | [other, y]) if *other == root(y) => (y, true),
            _ => return None,
        };
        let held = self.bound(y);
        let register = y.ty().is_vector().then(|| held.layout.register());
        let estimate = self.bind_parts(&held.map(held.layout, |part| x86::estimate_reciprocal_root(register, part)));
        let (minus_y, estimate, one) = (Expr::op(Op::Neg, [self.name(held)]), self.name(estimate), float(x, 1.0));
        let fma = |a: &Expr, b: &Expr, c: &Expr| Expr::op(Op::Fma, [a.clone(), b.clone(), c.clone()]);
        // For zero and infinity the estimate is right and its error is NaN, which `Min` and `Max` replace.
        let factor = if is_cubed {
            let square = self.share(&estimate.with(Op::Mul, &estimate));
            let error = fma(&minus_y, &square, &one).with(Op::Max, &float(x, -0.5));
            // The divisor is +0 even where `y` is -0.
            square.with(Op::Mul, &Expr::op(Op::Abs, [estimate])).with(Op::Mul, &fma(&error, &float(x, 1.5), &one))
        } else {
            let error = fma(&minus_y.with(Op::Mul, &estimate), &estimate, &one).with(Op::Min, &one);
            fma(&estimate.with(Op::Mul, &float(x, 0.5)), &error, &estimate)
        };
        Some(self.value(&x.with(Op::Mul, &factor)))
    }
}
