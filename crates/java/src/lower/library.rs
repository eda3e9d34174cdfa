//! The methods of `Math`, of the classes of primitives, and those that fill and copy arrays.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast, count, typed};
use loopcast_front::build::numbers::{
    self, beside_infinity, comparison, fits, is_nan, is_negative, like, math, reinterpreted, rotated_left, saturated,
    select, unary, unsigned,
};
use loopcast_ir::{Expr, MathFn, MathMode, Op, Scalar};

use super::Lowering;
use super::arrays::size_of;
use super::operators::promoted;
use super::values::{Value, int};
use crate::tree::{self, Outcome, Span, Type, refuse};

/// Those that have only one right answer.
const EXACT: [MathFn; 4] = [MathFn::Sqrt, MathFn::Floor, MathFn::Ceil, MathFn::Rint];
/// Those for which the C library's documented error is within what `Math` allows.
const CLOSE: [MathFn; 15] = {
    use MathFn::*;
    [Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Exp, Expm1, Log, Log1p, Hypot, Sinh, Cosh, Tanh]
};
const LOOSE: [MathFn; 2] = [MathFn::Cbrt, MathFn::Log10];

/// `Min` or `Max`, where a NaN wins and -0 is less than 0.
fn extreme(a: &Expr, op: Op, b: &Expr) -> Expr {
    match (a.as_float(), b.as_float()) {
        _ if a.scalar().is_int() => apply(a, op, b),
        (None, Some(_)) => extreme(b, op, a),
        (Some(limit), _) if limit != 0.0 && !limit.is_nan() => apply(a, op, b),
        _ => {
            let tie = reinterpreted(
                &apply(&unsigned(a), if op == Op::Min { Op::Or } else { Op::And }, &unsigned(b)),
                a.scalar(),
            );
            select(&is_nan(a), a, &select(&apply(a, Op::Eq, b), &tie, &apply(a, op, b)))
        }
    }
}

fn of_floats(name: &str, operands: &[Expr], result: Scalar) -> Option<Expr> {
    let (x, ty) = (&operands[0], operands[0].scalar());
    Some(match (name, &operands[1..]) {
        ("copySign", [sign]) => math(MathFn::Copysign, &[x.clone(), sign.clone()]),
        ("fma", [_, _]) => typed(ty, Op::Fma, operands.into()),
        ("signum", []) => select(
            &apply(&like(x, 0), Op::Lt, &unary(Op::Abs, x)),
            &math(MathFn::Copysign, &[like(x, 1), x.clone()]),
            x,
        ),
        ("round", []) => {
            let whole = math(MathFn::Floor, operands);
            let rounds_up = apply(&Expr::float(ty, 0.5), Op::Le, &apply(x, Op::Sub, &whole));
            saturated(&apply(&whole, Op::Add, &cast(&rounds_up, ty)), result)
        }
        ("toRadians", []) => apply(x, Op::Mul, &Expr::float(ty, 1_f64.to_radians())),
        ("toDegrees", []) => apply(x, Op::Mul, &Expr::float(ty, 1_f64.to_degrees())),
        ("isNaN", []) => is_nan(x),
        ("isInfinite", []) => beside_infinity(x, Op::Eq),
        ("isFinite", []) => beside_infinity(x, Op::Lt),
        ("floatToRawIntBits" | "doubleToRawLongBits", []) => reinterpreted(x, result),
        ("floatToIntBits" | "doubleToLongBits", []) => {
            select(&is_nan(x), &reinterpreted(&Expr::float(ty, f64::NAN), result), &reinterpreted(x, result))
        }
        _ => return None,
    })
}

impl<'u> Lowering<'u> {
    pub(super) fn library(
        &mut self,
        method: &str,
        parameters: &[Type],
        arguments: &'u [tree::Expr],
        call: &tree::Expr,
    ) -> Outcome<Value> {
        let unknown = || refuse(call.span, format!("it calls `{method}`, which has no native version"));
        let (Type::Number(result), true) =
            (call.ty, parameters.iter().all(|it| matches!(it, Type::Number(_))) && !parameters.is_empty())
        else {
            return self.of_arrays(method, arguments, call.span)?.map_or_else(unknown, Ok);
        };
        let numbers = self.arguments(arguments, parameters.iter().copied())?.into_iter().flat_map(Value::into_parts);
        let operands =
            Vec::from_iter(numbers.collect::<Vec<_>>().into_iter().map(|it| self.writer.shared("argument", it)));
        let (class, name) = method.split_once('.').unwrap_or_default();
        let loose = if self.math == MathMode::Fast { &LOOSE[..] } else { &[] };
        let inexact = if class == "Math" { [&CLOSE[..], loose].concat() } else { Vec::new() };
        let value = match (name, &operands[..]) {
            _ if let Some(function) = EXACT.iter().chain(&inexact).find(|it| it.name() == name) => {
                Some(math(*function, &operands))
            }
            ("cbrt" | "log10", _) if class == "Math" => {
                return refuse(
                    call.span,
                    format!("the C library's `{name}` is less exact than Java's must be; it needs fast maths"),
                );
            }
            ("pow", [base, exponent]) if class == "Math" => Some(match exponent.as_float() {
                Some(2.0) => apply(base, Op::Mul, base),
                // C gives 1 for these.
                _ => {
                    let is_undefined = apply(
                        &apply(&unary(Op::Abs, base), Op::Eq, &like(base, 1)),
                        Op::And,
                        &unary(Op::Not, &beside_infinity(exponent, Op::Lt)),
                    );
                    select(&is_undefined, &Expr::float(Scalar::F64, f64::NAN), &math(MathFn::Pow, &operands))
                }
            }),
            ("copySign", [x, sign]) if class == "StrictMath" => {
                Some(math(MathFn::Copysign, &[x.clone(), select(&is_nan(sign), &like(x, 1), sign)]))
            }
            ("abs", [x]) => Some(unary(Op::Abs, x)),
            ("min" | "max", [a, b]) => Some(extreme(a, if name == "min" { Op::Min } else { Op::Max }, b)),
            ("sum", [a, b]) => Some(apply(a, Op::Add, b)),
            (_, [x, ..]) if x.scalar().is_float() => of_floats(name, &operands, result),
            _ => self.of_integers(name, &operands, result, call.span),
        };
        value.map_or_else(unknown, |it| Ok(Value::Number(cast(&it, result))))
    }

    fn of_integers(&mut self, name: &str, operands: &[Expr], result: Scalar, span: Span) -> Option<Expr> {
        let (x, ty) = (&operands[0], promoted(&Vec::from_iter(operands.iter().map(Expr::scalar))));
        let (a, b) = (cast(x, ty), cast(operands.last()?, ty));
        let mut hold = |value| self.writer.hold("bits", value);
        Some(match name {
            "signum" => comparison(x, &like(x, 0), result),
            "compare" if x.scalar().bits() >= 32 => comparison(&a, &b, result),
            "compareUnsigned" if x.scalar().bits() >= 32 => comparison(&unsigned(&a), &unsigned(&b), result),
            "toUnsignedInt" | "toUnsignedLong" => unsigned(x),
            "intBitsToFloat" | "longBitsToDouble" => reinterpreted(x, result),
            "rotateLeft" => rotated_left(&a, &b),
            "rotateRight" => rotated_left(&a, &unary(Op::Neg, &b)),
            "bitCount" => numbers::ones(x, &mut hold),
            "numberOfLeadingZeros" => numbers::leading_zeros(x, &mut hold),
            "numberOfTrailingZeros" => numbers::trailing_zeros(x, &mut hold),
            "divideUnsigned" | "remainderUnsigned" => {
                self.divide(unsigned(&a), if name == "divideUnsigned" { Op::Div } else { Op::Rem }, unsigned(&b), span)
            }
            "floorMod" | "floorDiv" => {
                let rest = self.divide(a.clone(), Op::Rem, b.clone(), span);
                let rest = self.writer.hold("rest", rest);
                let differs = if b.as_int().is_some_and(|it| it > 0) {
                    is_negative(&rest)
                } else {
                    apply(&is_negative(&apply(&rest, Op::Xor, &b)), Op::And, &apply(&rest, Op::Ne, &like(&b, 0)))
                };
                match name {
                    "floorMod" => select(&differs, &apply(&rest, Op::Add, &b), &rest),
                    _ => apply(&self.divide(a, Op::Div, b, span), Op::Sub, &cast(&differs, ty)),
                }
            }
            "toIntExact" => {
                self.check(apply(&cast(&cast(x, result), ty), Op::Eq, x), span, "an integer overflows");
                a
            }
            _ => {
                let op = [("addExact", Op::Add), ("subtractExact", Op::Sub), ("multiplyExact", Op::Mul)]
                    .into_iter()
                    .find(|it| it.0 == name)?
                    .1;
                self.check(fits(&a, op, &b), span, "an integer overflows");
                apply(&a, op, &b)
            }
        })
    }

    fn of_arrays(&mut self, method: &str, arguments: &'u [tree::Expr], span: Span) -> Outcome<Option<Value>> {
        let (Some(array @ Type::Array(scalar)), index) = (arguments.first().map(|it| it.ty), Type::Number(Scalar::I32))
        else {
            return Ok(None);
        };
        let types = match (method, arguments) {
            ("Arrays.fill", [_, _]) => vec![array, Type::Number(scalar)],
            ("Arrays.fill", [_, _, _, _]) => vec![array, index, index, Type::Number(scalar)],
            ("System.arraycopy", [_, _, to, _, _]) if to.ty == array => vec![array, index, array, index, index],
            _ => return Ok(None),
        };
        let values = Vec::from_iter(
            self.arguments(arguments, types.into_iter())?.into_iter().map(|it| self.held("argument", it)),
        );
        let origin = self.origin(span);
        type Element<'a> = Box<dyn Fn(&Expr) -> Expr + 'a>;
        let (to, value): (_, Element) = match &values[..] {
            [Value::Array(array), Value::Number(value)] => {
                (self.stretch(array, scalar, [&int(0), &array.length], span), Box::new(|_| value.clone()))
            }
            [Value::Array(array), Value::Number(first), Value::Number(end), Value::Number(value)] => {
                self.check(apply(first, Op::Le, end), span, "a range is out of bounds");
                (self.stretch(array, scalar, [first, &apply(end, Op::Sub, first)], span), Box::new(|_| value.clone()))
            }
            [
                Value::Array(from),
                Value::Number(start),
                Value::Array(to),
                Value::Number(first),
                Value::Number(length),
            ] => {
                let (from, to) = (
                    self.stretch(from, scalar, [start, length], span),
                    self.stretch(to, scalar, [first, length], span),
                );
                // A copy that would have to run backwards is left to the original code.
                let gap =
                    apply(&to.view.with(Op::Distance, &from.view), Op::Add, &apply(&to.offset, Op::Sub, &from.offset));
                let bytes = apply(&cast(length, Scalar::I64), Op::Mul, &size_of(scalar));
                let goes_back = apply(&apply(&count(0), Op::Lt, &gap), Op::And, &apply(&gap, Op::Lt, &bytes));
                self.check(
                    cast(&goes_back, Scalar::I32).with(Op::Lt, &int(1)),
                    span,
                    "a copy to a later part of its own source is not supported",
                );
                let origin = origin.clone();
                (to, Box::new(move |index| Writer::load(scalar, from.access(index, scalar, origin.clone()))))
            }
            _ => return Ok(None),
        };
        self.writer.repeat(&cast(&to.length, Scalar::I64), |writer, index| {
            writer.store(to.access(index, scalar, origin), &value(index))
        });
        Ok(Some(Value::Nothing))
    }
}
