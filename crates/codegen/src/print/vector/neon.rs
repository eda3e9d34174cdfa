//! The spelling of the NEON intrinsics of 64-bit ARM.

use loopcast_ir::{MathFn, Op, Scalar};

use crate::print::text::{at, call};
use crate::print::value::Register;

fn family(element: Scalar) -> (char, &'static str) {
    match element {
        Scalar::F32 | Scalar::F64 => ('f', "float"),
        _ if element.is_signed() => ('s', "int"),
        _ => ('u', "uint"),
    }
}

fn native(register: Register, text: &str) -> String {
    format!("({}{}x{}_t){text}", family(register.element).1, register.element.bits(), register.lanes())
}

fn intrinsic(stem: &str, element: Scalar, arguments: &[String]) -> String {
    call(&format!("v{stem}_{}{}", family(element).0, element.bits()), arguments)
}

fn unsigned(register: Register) -> Register {
    register.of(Scalar::int(register.element.bits(), false))
}

/// An operation that is one instruction but no C operator.
pub fn operation(op: Op, register: Register, operands: &[&str]) -> Option<String> {
    let element = register.element;
    let is_short_int = element.is_int() && element.bits() < 64;
    let mut arguments: Vec<_> = operands.iter().map(|operand| native(register, operand)).collect();
    let stem = match op {
        Op::Min if is_short_int => "minq",
        Op::Max if is_short_int => "maxq",
        Op::Abs if element.is_signed() || element.is_float() => "absq",
        Op::Fma => {
            arguments.rotate_right(1);
            "fmaq"
        }
        Op::Math(MathFn::Sqrt) => "sqrtq",
        Op::Math(MathFn::Floor) => "rndmq",
        Op::Math(MathFn::Ceil) => "rndpq",
        Op::Math(MathFn::Trunc) => "rndq",
        Op::Math(MathFn::Round) => "rndaq",
        Op::Math(MathFn::Rint) => "rndxq",
        Op::Math(MathFn::Fmin) => "minnmq",
        Op::Math(MathFn::Fmax) => "maxnmq",
        _ => return None,
    };
    Some(register.cast(&intrinsic(stem, element, &arguments)))
}

/// One half of the lanes, at twice their width.
pub fn widen(from: Register, to: Register, text: &str, high: bool) -> String {
    let half = intrinsic(if high { "get_high" } else { "get_low" }, from.element, &[native(from, text)]);
    to.cast(&intrinsic(if from.element.is_float() { "cvt_f64" } else { "movl" }, from.element, &[half]))
}

/// Two registers of `F64` as one of `F32`.
pub fn narrow_floats(from: Register, low: &str, high: &str) -> String {
    let low = intrinsic("cvt_f32", Scalar::F64, &[native(from, low)]);
    from.of(Scalar::F32).cast(&intrinsic("cvt_high_f32", Scalar::F64, &[low, native(from, high)]))
}

/// Chooses lanes by a vector mask.
pub fn blend(register: Register, mask: &str, if_true: &str, if_false: &str) -> String {
    let arguments = [native(unsigned(register), mask), native(register, if_true), native(register, if_false)];
    register.cast(&intrinsic("bslq", register.element, &arguments))
}

/// Whether any bit is set.
pub fn any_bit(register: Register, text: &str) -> String {
    format!("({} != 0)", intrinsic("maxvq", Scalar::U32, &[native(register.of(Scalar::U32), text)]))
}

/// The lanes of a vector mask, as the bits of an integer.
pub fn signs(register: Register, text: &str) -> String {
    let register = unsigned(register);
    let weights = register.literal((0..register.lanes()).map(|lane| 1 << (lane % 8)));
    let weighed = [native(register, &format!("({} & {weights})", register.cast(text)))];
    if register.element != Scalar::U8 {
        return intrinsic("addvq", register.element, &weighed);
    }
    let sum = |half| intrinsic("addv", Scalar::U8, &[intrinsic(half, Scalar::U8, &weighed)]);
    format!("({} | {} << 8)", sum("get_low"), sum("get_high"))
}

/// Bytes of the table of 16 at an address.
pub fn look_up(register: Register, address: &str, index: &str) -> String {
    let arguments = [&at(register, address), index].map(|text| native(unsigned(register), text));
    register.cast(&intrinsic("qtbl1q", Scalar::U8, &arguments))
}
