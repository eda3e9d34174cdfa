//! Single numbers, and conversions of runs of them.

use std::fmt;

use loopcast_compiler::{Element, Parameter, Scalar};

/// A number of any C type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// Of any integer type.
    Int(i128),
    /// A `float`.
    Single(f32),
    /// A `double`.
    Double(f64),
}

/// Evaluates `$body` with `$name` as the Rust type that stores a scalar.
macro_rules! with_type {
    ($scalar:expr, $name:ident => $body:expr) => {
        with_type!($scalar, $name, $body; Bool Flag, I8 i8, I16 i16, I32 i32, I64 | Index i64,
            U8 u8, U16 u16, U32 u32, U64 | Ptr u64, F32 f32, F64 f64)
    };
    ($scalar:expr, $name:ident, $body:expr; $($($variant:ident)|+ $ty:ty),*) => {
        match $scalar {
            $($(Scalar::$variant)|+ => {
                type $name = $ty;
                $body
            })*
        }
    };
}

impl Value {
    /// Reads decimal or hexadecimal integers and decimal floats, rounding once to the type that is wanted.
    pub fn parse(text: &str, wanted: Scalar) -> Option<Self> {
        if let Some(digits) = text.strip_prefix("0x") {
            return u64::from_str_radix(digits, 16).ok().map(|value| Self::Int(value.into()));
        }
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Some(Self::Int(text.eq_ignore_ascii_case("true").into()));
        }
        let exact = match wanted {
            Scalar::F32 => text.parse().ok().filter(|value: &f32| value.is_finite()).map(Self::Single),
            Scalar::F64 => None,
            _ => text.parse().ok().map(Self::Int),
        };
        let overflows = |value: &f64| value.is_infinite() && text.ends_with(|c: char| c.is_ascii_digit());
        exact.or_else(|| text.parse().ok().filter(|value| !overflows(value)).map(Self::Double))
    }

    /// The number that `bytes` start with.
    pub fn load(scalar: Scalar, bytes: &[u8]) -> Self {
        with_type!(scalar, T => T::load(bytes))
    }

    /// Puts the number at the start of `bytes`, or returns false if it does not fit the type.
    pub fn store(self, scalar: Scalar, bytes: &mut [u8]) -> bool {
        with_type!(scalar, T => T::store(self, bytes))
    }

    /// The nearest double.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    #[inline]
    fn as_whole(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value),
            _ => (self.as_f64().fract() == 0.0).then(|| self.as_f64() as i128),
        }
    }
}

impl fmt::Display for Value {
    /// The shortest text that reads back as the same number.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(out, "{value}"),
            _ if self.as_f64().is_nan() => out.write_str("nan"),
            Self::Single(value) => write!(out, "{value:?}"),
            Self::Double(value) => write!(out, "{value:?}"),
        }
    }
}

/// The size of a number in memory.
pub fn size(scalar: Scalar) -> usize {
    scalar.bits().div_ceil(8) as usize
}

/// The type of a parameter that is a number.
pub fn scalar_of(parameter: &Parameter) -> Scalar {
    if parameter.is_bool { Scalar::Bool } else { parameter.element }
}

/// The type of a parameter's elements.
pub fn element_of(parameter: &Parameter) -> Element {
    parameter.record.clone().unwrap_or(Element::Number(scalar_of(parameter)))
}

/// A number as a parameter takes it, in the first bytes, or why it does not fit.
pub fn number_for(parameter: &Parameter, value: Value) -> Result<[u8; 8], String> {
    let (mut bytes, scalar) = ([0; 8], scalar_of(parameter));
    if value.store(scalar, &mut bytes) {
        Ok(bytes)
    } else {
        Err(format!("`{}` is {}", parameter.name, misfit(value, scalar)))
    }
}

/// The C name of a type.
pub fn type_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!("{}int{}_t", if scalar.is_signed() { "" } else { "u" }, scalar.bits()),
    }
}

/// The end of a message about a number that a type cannot hold.
pub fn misfit(value: Value, scalar: Scalar) -> String {
    let name = type_name(scalar);
    if scalar.is_float() {
        return format!("{value}, which is too large for {name}");
    }
    let (least, greatest) = scalar.limits();
    format!("{value}, which does not fit {name} (whole numbers from {least} to {greatest})")
}

trait Stored {
    const SIZE: usize;
    fn load(bytes: &[u8]) -> Value;
    fn store(value: Value, bytes: &mut [u8]) -> bool;
}

macro_rules! stored {
    ($($ty:ty),*: $load:expr, $value:ident => $fit:expr) => {$(
        impl Stored for $ty {
            const SIZE: usize = size_of::<Self>();

            #[inline(always)]
            fn load(bytes: &[u8]) -> Value {
                $load(bytemuck::pod_read_unaligned::<Self>(&bytes[..Self::SIZE]).into())
            }

            #[inline(always)]
            fn store($value: Value, bytes: &mut [u8]) -> bool {
                $fit.map(|fitted: Self| bytes[..Self::SIZE].copy_from_slice(&fitted.to_ne_bytes())).is_some()
            }
        }
    )*};
}

stored!(i8, i16, i32, i64, u8, u16, u32, u64: Value::Int, value => value.as_whole().and_then(|v| v.try_into().ok()));
stored!(f64: Value::Double, value => Some(value.as_f64()));
stored!(f32: Value::Single, value => match value {
    Value::Int(whole) => Some(whole as f32),
    Value::Single(single) => Some(single),
    Value::Double(double) => Some(double as f32).filter(|single| single.is_finite() == double.is_finite()),
});

/// C's `bool`.
struct Flag;

impl Stored for Flag {
    const SIZE: usize = 1;

    fn load(bytes: &[u8]) -> Value {
        Value::Int((bytes[0] != 0).into())
    }

    fn store(value: Value, bytes: &mut [u8]) -> bool {
        matches!(value.as_whole(), Some(0 | 1)) && u8::store(value, bytes)
    }
}

/// Numbers of one type, `stride` bytes apart, up to the end of `bytes`.
#[derive(Clone, Copy)]
pub struct Run<Bytes> {
    /// Their type.
    pub scalar: Scalar,
    /// From the first of them on.
    pub bytes: Bytes,
    /// The bytes from one to the next.
    pub stride: usize,
}

impl<Bytes> Run<Bytes> {
    /// Numbers with no gaps between them.
    pub fn packed(scalar: Scalar, bytes: Bytes) -> Self {
        Self { scalar, bytes, stride: size(scalar) }
    }
}

/// How values change between integers and floats.
#[derive(Clone, Copy)]
pub enum Scale {
    /// Not at all.
    Same,
    /// This integer is 1.0. Floats are rounded to integers from 0 up to it.
    One(u32),
}

/// The first number of a run that did not fit.
pub struct Misfit {
    /// How many came before it.
    pub at: usize,
    /// The number.
    pub value: Value,
}

/// Converts numbers until either run ends.
pub fn convert(from: Run<&[u8]>, to: Run<&mut [u8]>, scale: Scale) -> Result<(), Misfit> {
    match scale {
        Scale::One(one) if to.scalar.is_float() && !from.scalar.is_float() => {
            let divide = |value: Value| Value::Double(value.as_f64() / f64::from(one));
            with_type!(from.scalar, F => match to.scalar {
                Scalar::F32 => convert_as::<F, f32>(from, to, divide),
                _ => convert_as::<F, f64>(from, to, divide),
            })
        }
        Scale::One(one) if from.scalar.is_float() && !to.scalar.is_float() => {
            let round = |value: Value| Value::Int(((value.as_f64() * f64::from(one) + 0.5) as u32).min(one).into());
            with_type!(to.scalar, T => match from.scalar {
                Scalar::F32 => convert_as::<f32, T>(from, to, round),
                _ => convert_as::<f64, T>(from, to, round),
            })
        }
        _ => with_type!(from.scalar, F => with_type!(to.scalar, T => convert_as::<F, T>(from, to, |value| value))),
    }
}

fn convert_as<F: Stored, T: Stored>(
    from: Run<&[u8]>,
    to: Run<&mut [u8]>,
    change: impl Fn(Value) -> Value,
) -> Result<(), Misfit> {
    let one = |(at, (source, target)): (usize, (&[u8], &mut [u8]))| {
        let value = F::load(source);
        if T::store(change(value), target) { Ok(()) } else { Err(Misfit { at, value }) }
    };
    // With constant strides the loop is vectorised.
    if (from.stride, to.stride) == (F::SIZE, T::SIZE) {
        from.bytes.chunks_exact(F::SIZE).zip(to.bytes.chunks_exact_mut(T::SIZE)).enumerate().try_for_each(one)
    } else {
        from.bytes.chunks(from.stride).zip(to.bytes.chunks_mut(to.stride)).enumerate().try_for_each(one)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: &str, scalar: Scalar) -> Option<String> {
        let mut bytes = [0; 8];
        Value::parse(text, scalar)?.store(scalar, &mut bytes).then(|| Value::load(scalar, &bytes).to_string())
    }

    #[test]
    fn numbers_are_kept_or_refused() {
        for (text, scalar, expected) in [
            ("18446744073709551615", Scalar::U64, Some("18446744073709551615")),
            ("9223372036854775808", Scalar::I64, None),
            ("1e3", Scalar::I16, Some("1000")),
            ("0xff", Scalar::U8, Some("255")),
            ("-1", Scalar::U8, None),
            ("1.5", Scalar::I32, None),
            ("nan", Scalar::I32, None),
            ("inf", Scalar::I64, None),
            ("-inf", Scalar::F32, Some("-inf")),
            ("-0", Scalar::F32, Some("-0.0")),
            ("1e39", Scalar::F32, None),
            ("1e999", Scalar::F64, None),
            ("2", Scalar::Bool, None),
            // Rounding to a double first would give 1.0.
            ("1.00000005960464477540", Scalar::F32, Some("1.0000001")),
        ] {
            assert_eq!(stored(text, scalar).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn floats_are_clamped_to_pixels() {
        let floats = [-1.0f32, 0.5, 2.0, f32::NAN];
        let mut pixels = [9; 4];
        let from = Run::packed(Scalar::F32, bytemuck::cast_slice(&floats));
        assert!(convert(from, Run::packed(Scalar::U8, &mut pixels), Scale::One(255)).is_ok());
        assert_eq!(pixels, [0, 128, 255, 0]);
    }
}
