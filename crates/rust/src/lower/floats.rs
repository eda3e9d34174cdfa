//! The methods of `f32` and `f64`.

use loopcast_front::build::arithmetic::{apply, cast, typed};
use loopcast_front::build::numbers::{
    beside_infinity, is_nan, is_negative, like, math, reinterpreted, select, unary, unsigned,
};
use loopcast_ir::{Expr, MathFn, Op, Scalar};

use super::Lowering;
use super::calls::Method;
use super::values::{Number, Value};
use crate::text::Outcome;
use crate::types::Class;

/// Those that are one function of the C library, as Rust's own are.
fn library_function(name: &str) -> Option<MathFn> {
    use MathFn::*;
    let renamed = [
        ("round_ties_even", Rint),
        ("min", Fmin),
        ("max", Fmax),
        ("ln", Log),
        ("exp_m1", Expm1),
        ("ln_1p", Log1p),
        ("powf", Pow),
    ];
    let same = [
        Sqrt, Floor, Ceil, Trunc, Round, Copysign, Exp, Exp2, Log2, Log10, Cbrt, Hypot, Sin, Cos, Tan, Asin, Acos,
        Atan, Atan2, Sinh, Cosh, Tanh,
    ];
    renamed.into_iter().chain(same.map(|it| (it.name(), it))).find(|it| it.0 == name).map(|it| it.1)
}

impl<'a> Lowering<'a> {
    pub(super) fn float_method(
        &mut self,
        Number { expr: x, class }: Number,
        method: &Method<'a>,
    ) -> Outcome<Value<'a>> {
        let ty = x.scalar();
        let mut argument = |position| self.argument(method, position, class);
        let has_sign = || is_negative(&reinterpreted(&x, Scalar::int(ty.bits(), true)));
        let by_type =
            |single: f32, double: f64| Expr::float(ty, if ty == Scalar::F32 { single.into() } else { double });
        let expr = match method.name.as_str() {
            name if let Some(function) = library_function(name) => math(
                function,
                &[Ok(x.clone())]
                    .into_iter()
                    .chain((1..function.arity()).map(|_| argument(0)))
                    .collect::<Outcome<Vec<_>>>()?,
            ),
            "abs" => unary(Op::Abs, &x),
            "recip" => apply(&like(&x, 1), Op::Div, &x),
            "fract" => apply(&x, Op::Sub, &math(MathFn::Trunc, std::slice::from_ref(&x))),
            "signum" => select(&is_nan(&x), &x, &math(MathFn::Copysign, &[like(&x, 1), x.clone()])),
            "mul_add" => typed(ty, Op::Fma, vec![x.clone(), argument(0)?, argument(1)?]),
            "log" => apply(&math(MathFn::Log, std::slice::from_ref(&x)), Op::Div, &math(MathFn::Log, &[argument(0)?])),
            "to_radians" => apply(&x, Op::Mul, &by_type(1_f32.to_radians(), 1_f64.to_radians())),
            "to_degrees" => apply(&x, Op::Mul, &by_type(1_f32.to_degrees(), 1_f64.to_degrees())),
            "rem_euclid" => {
                let divisor = argument(0)?;
                let rest = self.writer.hold("rest", math(MathFn::Fmod, &[x, divisor.clone()]));
                select(&is_negative(&rest), &apply(&rest, Op::Add, &unary(Op::Abs, &divisor)), &rest)
            }
            "clamp" => {
                let (low, high) = (argument(0)?, argument(1)?);
                self.clamped(&x, &low, &high, method)
            }
            "powi" => {
                let exponent = self.argument(method, 0, Class::I32)?;
                let size =
                    self.power(Number { expr: x.clone(), class }, unsigned(&unary(Op::Abs, &exponent)), method.span)?;
                let size = self.writer.shared("power", size);
                select(&is_negative(&exponent), &apply(&like(&x, 1), Op::Div, &size), &size)
            }
            "sin_cos" => {
                return Ok(Value::Tuple(
                    [MathFn::Sin, MathFn::Cos]
                        .map(|it| Value::number(math(it, std::slice::from_ref(&x)), class))
                        .into(),
                ));
            }
            "to_bits" => return Ok(Value::number(unsigned(&x), self.classes.with_sign(class, false))),
            "is_nan" => is_nan(&x),
            "is_finite" => beside_infinity(&x, Op::Lt),
            "is_infinite" => beside_infinity(&x, Op::Eq),
            "is_sign_negative" => has_sign(),
            "is_sign_positive" => unary(Op::Not, &has_sign()),
            _ => return method.unknown("a float"),
        };
        Ok(if expr.scalar() == Scalar::Bool { Value::truth(expr) } else { Value::number(cast(&expr, ty), class) })
    }

    /// A NaN stays.
    pub(super) fn clamped(&mut self, value: &Expr, low: &Expr, high: &Expr, method: &Method<'a>) -> Expr {
        self.check(apply(low, Op::Le, high), method.span, "the limits are out of order");
        apply(high, Op::Min, &apply(low, Op::Max, value))
    }
}
