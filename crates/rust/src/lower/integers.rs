//! The methods of integers.

use loopcast_front::build::arithmetic::{apply, cast};
use loopcast_front::build::numbers::{
    self, comparison, fits, is_negative, like, rotated_left, select, unary, wrapping_division,
};
use loopcast_ir::{Expr, Op, Scalar};
use proc_macro2::Span;

use super::Lowering;
use super::calls::Method;
use super::values::{Number, Value};
use crate::text::Outcome;
use crate::types::Class;

fn operation(name: &str) -> Option<Op> {
    let all = [
        ("add", Op::Add),
        ("sub", Op::Sub),
        ("mul", Op::Mul),
        ("div", Op::Div),
        ("rem", Op::Rem),
        ("shl", Op::Shl),
        ("shr", Op::Shr),
        ("neg", Op::Neg),
        ("abs", Op::Abs),
    ];
    all.into_iter().find(|it| it.0 == name).map(|it| it.1)
}

fn saturating(a: &Expr, op: Op, b: &Expr) -> Expr {
    let (ty, (least, most)) = (a.scalar(), a.scalar().limits());
    let [lowest, highest] = [least, most].map(|it| Expr::bits(ty, it as u64));
    let is_low = match op {
        Op::Sub if !ty.is_signed() => return apply(&apply(a, Op::Max, b), Op::Sub, b),
        Op::Add if !ty.is_signed() => return apply(&apply(a, Op::Min, &unary(Op::Not, b)), Op::Add, b),
        Op::Mul => is_negative(&apply(a, Op::Xor, b)),
        _ => is_negative(a),
    };
    select(&fits(a, op, b), &apply(a, op, b), &select(&is_low, &lowest, &highest))
}

impl<'a> Lowering<'a> {
    pub(super) fn integer_method(&mut self, number: Number, method: &Method<'a>) -> Outcome<Value<'a>> {
        let (Number { expr: x, class }, span, name) = (number.clone(), method.span, method.name.as_str());
        let (ty, zero) = (x.scalar(), like(&x, 0));
        let [signed, unsigned] = [true, false].map(|it| self.classes.with_sign(class, it));
        let as_class = |this: &Self, value: Expr, class| Ok(Value::number(cast(&value, this.scalar(class)), class));
        let expr = match (name, name.split_once('_').and_then(|(kind, rest)| Some((kind, operation(rest)?)))) {
            _ if ty == Scalar::Bool => return method.unknown("`bool`"),
            // Those would be some trait's.
            ("div_ceil" | "is_multiple_of" | "is_power_of_two", _) if ty.is_signed() && self.knows_types => {
                return method.unknown("a signed integer");
            }
            (_, Some(("wrapping", op @ (Op::Neg | Op::Abs)))) => unary(op, &x),
            (_, Some(("wrapping", op @ (Op::Shl | Op::Shr)))) => {
                apply(&x, op, &cast(&self.argument(method, 0, Class::U32)?, ty))
            }
            (_, Some(("wrapping", op @ (Op::Div | Op::Rem)))) => {
                let divisor = self.argument(method, 0, class)?;
                self.check(apply(&divisor, Op::Ne, &zero), span, "division by zero");
                wrapping_division(&x, op, &divisor)
            }
            (_, Some(("wrapping", op))) => apply(&x, op, &self.argument(method, 0, class)?),
            (_, Some(("saturating", op @ (Op::Add | Op::Sub | Op::Mul)))) => {
                saturating(&x, op, &self.argument(method, 0, class)?)
            }
            ("wrapping_add_signed", _) => apply(&x, Op::Add, &cast(&self.argument(method, 0, signed)?, ty)),
            ("abs", _) => self.negated(Op::Abs, x, span),
            ("unsigned_abs", _) => return as_class(self, unary(Op::Abs, &x), unsigned),
            ("cast_signed", _) => return as_class(self, x, signed),
            ("cast_unsigned", _) => return as_class(self, x, unsigned),
            ("abs_diff", _) => {
                let other = self.argument(method, 0, class)?;
                return as_class(
                    self,
                    apply(&apply(&x, Op::Max, &other), Op::Sub, &apply(&x, Op::Min, &other)),
                    unsigned,
                );
            }
            ("signum", _) => comparison(&x, &zero, ty),
            ("min" | "max", _) => {
                apply(&x, if name == "min" { Op::Min } else { Op::Max }, &self.argument(method, 0, class)?)
            }
            ("clamp", _) => {
                let (low, high) = (self.argument(method, 0, class)?, self.argument(method, 1, class)?);
                self.clamped(&x, &low, &high, method)
            }
            ("pow" | "wrapping_pow", _) => {
                let (exponent, checks) = (self.argument(method, 0, Class::U32)?, self.settings.checks_overflow);
                self.settings.checks_overflow &= name == "pow";
                let power = self.power(number, exponent, span);
                self.settings.checks_overflow = checks;
                power?
            }
            ("rotate_left" | "rotate_right", _) => {
                let count = cast(&self.argument(method, 0, Class::U32)?, ty);
                rotated_left(&x, &if name == "rotate_left" { count } else { unary(Op::Neg, &count) })
            }
            ("count_ones" | "count_zeros" | "leading_zeros" | "trailing_zeros", _) => {
                let mut hold = |value| self.writer.hold("bits", value);
                let count = match name {
                    "count_ones" => numbers::ones(&x, &mut hold),
                    "count_zeros" => numbers::ones(&unary(Op::Not, &x), &mut hold),
                    "leading_zeros" => numbers::leading_zeros(&x, &mut hold),
                    _ => numbers::trailing_zeros(&x, &mut hold),
                };
                return as_class(self, count, Class::U32);
            }
            ("rem_euclid" | "div_euclid" | "div_ceil", _) => {
                let divisor = self.argument(method, 0, class)?;
                let rest = self.operate(number, Op::Rem, Number { expr: divisor.clone(), class }, span)?.expr;
                let (rest, quotient) = (self.writer.hold("rest", rest), apply(&x, Op::Div, &divisor));
                match name {
                    "div_ceil" => apply(&quotient, Op::Add, &cast(&apply(&zero, Op::Lt, &rest), ty)),
                    _ if !ty.is_signed() => {
                        if name == "div_euclid" {
                            quotient
                        } else {
                            rest
                        }
                    }
                    "div_euclid" => {
                        apply(&quotient, Op::Sub, &select(&is_negative(&rest), &comparison(&divisor, &zero, ty), &zero))
                    }
                    _ => select(&is_negative(&rest), &apply(&rest, Op::Add, &unary(Op::Abs, &divisor)), &rest),
                }
            }
            ("is_multiple_of", _) => {
                let divisor = self.argument(method, 0, class)?;
                let rest = apply(&x, Op::Rem, &apply(&divisor, Op::Max, &like(&x, 1)));
                apply(&select(&apply(&divisor, Op::Eq, &zero), &x, &rest), Op::Eq, &zero)
            }
            ("is_power_of_two", _) => {
                let below = apply(&x, Op::Sub, &like(&x, 1));
                apply(&below, Op::Lt, &apply(&x, Op::Xor, &below))
            }
            ("is_negative", _) => is_negative(&x),
            ("is_positive", _) => apply(&zero, Op::Lt, &x),
            _ => return method.unknown("an integer"),
        };
        Ok(if expr.scalar() == Scalar::Bool { Value::truth(expr) } else { Value::number(expr, class) })
    }

    /// By repeated squaring, from the lowest bit of a `U32` up, as Rust does for floats and integers alike.
    pub(super) fn power(&mut self, base: Number, exponent: Expr, span: Span) -> Outcome<Expr> {
        let (class, one) = (base.class, like(&base.expr, 1));
        let times = move |this: &mut Self, a: Expr, b: Expr| {
            this.operate(Number { expr: a, class }, Op::Mul, Number { expr: b, class }, span).map(|it| it.expr)
        };
        if let Some(mut bits) = exponent.as_int() {
            let (mut square, mut product) = (base.expr, None);
            while bits > 0 {
                if bits & 1 == 1 {
                    product = Some(product.map_or(Ok(square.clone()), |it| times(self, it, square.clone()))?);
                }
                bits >>= 1;
                if bits > 0 {
                    let next = times(self, square.clone(), square)?;
                    square = self.writer.hold("square", next);
                }
            }
            return Ok(product.unwrap_or(one));
        }
        let [product, square, bits] = [("product", one), ("square", base.expr), ("bits", exponent)]
            .map(|(name, value)| self.writer.variable(name, value));
        let (exit, is_even, outer) = (self.writer.function.label(), self.writer.function.label(), self.writer.open());
        let (left, unit) = (Expr::from(bits), Expr::int(Scalar::U32, 1));
        let before = self.writer.open();
        self.writer.leave_unless(apply(&apply(&left, Op::And, &unit), Op::Eq, &unit), is_even);
        let next = times(self, product.into(), square.into())?;
        self.writer.assign(product, next);
        self.writer.close_branch(before, is_even);
        self.writer.assign(bits, apply(&left, Op::Shr, &unit));
        self.writer.leave_unless(apply(&unit, Op::Le, &left), exit);
        let next = times(self, square.into(), square.into())?;
        self.writer.assign(square, next);
        self.writer.close_loop(outer, None, exit);
        Ok(product.into())
    }
}
