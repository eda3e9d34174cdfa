//! The arguments of a call, and fitting them to its parameters.

use std::any::{TypeId, type_name};
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use loopcast_compiler::{Parameter, Scalar, Shape};
use loopcast_formats::Value;
use loopcast_runtime::{Slice, Storage};

/// A number that is passed or returned.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Number {
    /// Of any integer type, or `_Bool`.
    Integer(i128),
    /// A `float` or a `double`.
    Float(f64),
}

/// The value of one parameter. Numbers and `&Buffer` convert to it with `into`.
///
/// A number must fit the parameter's type, though a `double` is rounded to a `float`. A buffer's elements must be of the
/// parameter's type, or for a struct, of its size.
#[derive(Clone)]
pub struct Argument<'a>(Given<'a>);

#[derive(Clone)]
enum Given<'a> {
    Number(Number),
    Array(Array<'a>),
    /// The addresses of the caller's own memory.
    Lent(Range<usize>),
}

#[derive(Clone)]
struct Array<'a> {
    storage: &'a Arc<Storage>,
    elements: Range<usize>,
    element_bytes: usize,
    /// The name of the elements' type, and which number it is. `None` if any will do.
    element: Option<(&'static str, Option<Scalar>)>,
    rows: Option<usize>,
}

/// An argument that fits its parameter.
pub(crate) enum Fitted {
    /// In the first bytes.
    Number([u8; 8]),
    Array(Slice),
    /// So many rows, for a table of pointers.
    Rows(Slice, usize),
    Lent(Range<usize>),
}

macro_rules! numbers {
    ($($variant:ident $wide:ty: $($narrow:ty)*;)*) => {$($(
        impl From<$narrow> for Number {
            fn from(number: $narrow) -> Self {
                Self::$variant(number as $wide)
            }
        }

        impl From<$narrow> for Argument<'_> {
            fn from(number: $narrow) -> Self {
                Number::from(number).into()
            }
        }
    )*)*};
}

numbers! {
    Integer i128: bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize;
    Float f64: f32 f64;
}

impl From<Number> for Argument<'_> {
    fn from(number: Number) -> Self {
        Self(Given::Number(number))
    }
}

impl std::fmt::Debug for Argument<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.0 {
            Given::Number(number) => number.fmt(out),
            Given::Array(array) => write!(out, "Array({:?})", array.elements),
            Given::Lent(span) => write!(out, "Lent({span:x?})"),
        }
    }
}

pub(crate) fn scalar_of<T: Pod>() -> Option<Scalar> {
    macro_rules! known {
        ($($ty:ty => $scalar:expr),*) => { [$((TypeId::of::<$ty>(), $scalar)),*] };
    }
    use Scalar::*;
    let known = known!(
        f32 => F32, f64 => F64, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
        u64 => U64, isize => Scalar::int(isize::BITS, true), usize => Scalar::int(usize::BITS, false)
    );
    known.into_iter().find(|(id, _)| *id == TypeId::of::<T>()).map(|(_, scalar)| scalar)
}

impl<'a> Argument<'a> {
    pub(crate) fn array<T: Pod>(storage: &'a Arc<Storage>, elements: Range<usize>) -> Self {
        let element = Some((type_name::<T>(), scalar_of::<T>()));
        Self(Given::Array(Array { storage, elements, element_bytes: size_of::<T>(), element, rows: None }))
    }

    /// The same array as so many rows of one length, for a parameter such as `float **`. They are copied for each call,
    /// and loops that go through the table of pointers run on the CPU.
    #[must_use]
    pub fn in_rows(mut self, count: usize) -> Self {
        if let Given::Array(array) = &mut self.0 {
            array.rows = Some(count);
        }
        self
    }

    /// The same array as plain bytes, which a parameter of any type takes if they are aligned for it.
    #[must_use]
    pub fn untyped(mut self) -> Self {
        if let Given::Array(array) = &mut self.0 {
            array.element = None;
        }
        self
    }

    /// An error reads on from the parameter's declaration.
    pub(crate) fn fit(&self, parameter: &Parameter, is_written: bool) -> Result<Fitted, String> {
        match (&self.0, &parameter.shape) {
            (Given::Number(number), Shape::Number) => bytes_for(parameter, *number).map(Fitted::Number),
            (Given::Number(_), _) => Err("takes a buffer, not a number".into()),
            (_, Shape::Number) => Err("takes a number, not a buffer".into()),
            (Given::Lent(span), _) => Ok(Fitted::Lent(span.clone())),
            (Given::Array(array), shape) => match (array.slice(parameter, is_written)?, array.rows, shape) {
                (slice, None, Shape::Array(_)) => Ok(Fitted::Array(slice)),
                (slice, Some(count), Shape::Rows(_)) if array.elements.len().is_multiple_of(count) => {
                    Ok(Fitted::Rows(slice, count))
                }
                (_, Some(count), Shape::Rows(_)) => {
                    Err(format!("is given {} elements, which do not make {count} rows", array.elements.len()))
                }
                (_, None, _) => Err("is a table of pointers; say how many there are with `in_rows`".into()),
                (_, Some(_), _) => Err("is not a table of pointers; leave out `in_rows`".into()),
            },
        }
    }
}

impl Array<'_> {
    fn slice(&self, parameter: &Parameter, is_written: bool) -> Result<Slice, String> {
        let (Range { start, end }, length) = (self.elements.clone(), self.storage.bytes() / self.element_bytes);
        if start > end || end > length {
            return Err(format!("is given elements {start}..{end} of a buffer that has {length}"));
        }
        let offset = start * self.element_bytes;
        let alignment = if offset == 0 { 1 } else { parameter.alignment() };
        match (self.element, &parameter.record) {
            (Some((name, _)), Some(record)) if record.bytes() != self.element_bytes => {
                Err(format!("has elements of {} bytes, but {name} has {}", record.bytes(), self.element_bytes))
            }
            (Some((name, scalar)), None) if scalar != Some(parameter.element) => {
                Err(format!("takes a buffer of {}, not of {name}", parameter.element))
            }
            _ if !offset.is_multiple_of(alignment) => {
                Err(format!("must start at a multiple of {alignment} bytes, not {offset} bytes into a buffer"))
            }
            _ => Ok(self.storage.slice(offset..end * self.element_bytes, is_written)),
        }
    }
}

impl Number {
    pub(crate) fn bytes_as(self, scalar: Scalar) -> Result<[u8; 8], String> {
        let bits = match (self, scalar) {
            (Self::Float(value), Scalar::F32) => (value as f32).to_bits().into(),
            (Self::Float(value), Scalar::F64) => value.to_bits(),
            (Self::Float(value), _) => return Err(format!("takes an integer, not {value:?}")),
            (Self::Integer(value), Scalar::F32) => (value as f32).to_bits().into(),
            (Self::Integer(value), Scalar::F64) => (value as f64).to_bits(),
            (Self::Integer(value), _) => match scalar.limits() {
                (least, most) if (least..=most).contains(&value) => value as u64,
                (least, most) => return Err(format!("takes {least} to {most}, not {value}")),
            },
        };
        Ok(bits.to_le_bytes())
    }

    pub(crate) fn value(self) -> Value {
        match self {
            Self::Integer(value) => Value::Int(value),
            Self::Float(value) => Value::Double(value),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// The bits of a number for a parameter, in the first bytes. An error reads on from its declaration.
pub fn bytes_for(parameter: &Parameter, number: Number) -> Result<[u8; 8], String> {
    number.bytes_as(if parameter.is_bool { Scalar::Bool } else { parameter.element })
}

/// The caller's own memory as an argument. Devices get copies, and the results are back when the call returns.
///
/// # Safety
/// It must hold elements of the parameter's type, and be the call's to use. It is not for [`crate::Function::enqueue`].
pub unsafe fn lent(addresses: Range<usize>) -> Argument<'static> {
    Argument(Given::Lent(addresses))
}

/// The number of a C type that is in the first bytes.
pub fn number_of(scalar: Scalar, bytes: [u8; 8]) -> Number {
    let bits = scalar.wrap(u64::from_le_bytes(bytes));
    match scalar {
        Scalar::F32 => Number::Float(f32::from_bits(bits as u32).into()),
        Scalar::F64 => Number::Float(f64::from_bits(bits)),
        _ if scalar.is_signed() => Number::Integer((bits as i64).into()),
        _ => Number::Integer(bits.into()),
    }
}
