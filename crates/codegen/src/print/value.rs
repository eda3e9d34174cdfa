//! How a value is held in C variables.

use std::fmt;

use loopcast_ir::{Scalar, Type};

use super::text::{call, list};
use crate::Isa;

/// The C type of a scalar.
pub fn c_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Bool => "int",
        Scalar::I8 => "i8",
        Scalar::I16 => "i16",
        Scalar::I32 => "i32",
        Scalar::I64 | Scalar::Index => "i64",
        Scalar::U8 => "u8",
        Scalar::U16 => "u16",
        Scalar::U32 => "u32",
        Scalar::U64 => "u64",
        Scalar::F32 => "f32",
        Scalar::F64 => "f64",
        Scalar::Ptr => "pointer",
    }
}

/// A C vector type that fills a machine register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// A number type other than `Index`.
    pub element: Scalar,
    /// 16, 32 or 64.
    pub bytes: u32,
}

impl Register {
    pub fn element_bytes(self) -> u32 {
        self.element.bits() / 8
    }

    pub fn lanes(self) -> u32 {
        self.bytes / self.element_bytes()
    }

    /// The same size, with other elements.
    pub fn of(self, element: Scalar) -> Self {
        Self { element, ..self }
    }

    /// The same shape, with signed integers.
    pub fn signed(self) -> Self {
        self.of(Scalar::int(self.element.bits(), true))
    }

    /// The same bits as this type.
    pub fn cast(self, text: &str) -> String {
        format!("({self}){text}")
    }

    /// A vector of these values, and then zeros.
    pub fn literal(self, values: impl IntoIterator<Item = impl fmt::Display>) -> String {
        format!("(({self}){{{}}})", list(values))
    }

    /// A scalar of the element type in every lane.
    pub fn splat(self, scalar: &str) -> String {
        call("SPLAT", &[&self.to_string(), scalar])
    }

    /// Lanes picked from two vectors of this size, whose lanes are numbered in one run.
    pub fn shuffle(self, a: &str, b: &str, picks: impl IntoIterator<Item = u32>) -> String {
        call("SHUFFLE", &[&self.to_string(), a, b, &list(picks)])
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", c_type(self.element), self.lanes())
    }
}

/// How a value is cut into parts, each of which is one C expression.
///
/// A part of one lane is a C scalar. A part of less than 16 bytes lies at the start of a register whose other lanes
/// hold anything. A `Bool` vector is a mask for data of one width: with AVX-512 each part is an integer with a bit for
/// each lane, and elsewhere a vector whose lanes are 0 or -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub ty: Type,
    /// The width of a lane; for a mask, of the lanes that it governs.
    pub lane_bits: u32,
    pub part_lanes: u32,
}

impl Layout {
    /// The layout with the fewest parts.
    pub fn new(isa: Isa, ty: Type, lane_bits: u32) -> Self {
        Self { ty, lane_bits, part_lanes: (isa.vector_bytes() * 8 / lane_bits).clamp(1, ty.lanes) }
    }

    pub fn parts(self) -> u32 {
        self.ty.lanes / self.part_lanes
    }

    /// The layout of a mask for this data.
    pub fn mask(self) -> Self {
        Self { ty: Scalar::Bool.times(self.ty.lanes), ..self }
    }

    /// The same cut, for another type of the same width.
    pub fn of(self, scalar: Scalar) -> Self {
        Self { ty: scalar.times(self.ty.lanes), ..self }
    }

    /// The register of a part that is a vector.
    pub fn register(self) -> Register {
        let element = match self.ty.scalar {
            Scalar::Bool | Scalar::Index => Scalar::int(self.lane_bits, true),
            Scalar::Ptr => Scalar::U64,
            number => number,
        };
        Register { element, bytes: (self.part_lanes * self.lane_bits / 8).max(16) }
    }

    /// Whether parts leave no lane of their registers unused.
    pub fn fills_registers(self) -> bool {
        self.part_lanes == self.register().lanes()
    }

    /// The size of the AVX-512 mask type for a part.
    pub fn mask_bits(self) -> u32 {
        self.register().lanes().max(8)
    }

    /// Whether each part is an integer with a bit for each lane.
    pub fn is_bit_mask(self, isa: Isa) -> bool {
        isa == Isa::Avx512 && self.ty.scalar == Scalar::Bool && self.part_lanes > 1
    }

    /// The C type of a part.
    pub fn c_type(self, isa: Isa) -> String {
        if self.part_lanes == 1 {
            c_type(self.ty.scalar).to_owned()
        } else if self.is_bit_mask(isa) {
            format!("u{}", self.mask_bits())
        } else {
            self.register().to_string()
        }
    }
}

/// A value as C expressions.
#[derive(Clone, Debug)]
pub struct Value {
    pub layout: Layout,
    pub parts: Vec<String>,
}

impl Value {
    /// A value from the text of each part.
    pub fn from_fn(layout: Layout, part: impl FnMut(usize) -> String) -> Self {
        Self { layout, parts: (0..layout.parts() as usize).map(part).collect() }
    }

    /// A scalar.
    pub fn scalar(scalar: Scalar, text: String) -> Self {
        Self { layout: Layout::new(Isa::Scalar, scalar.into(), scalar.bits()), parts: vec![text] }
    }

    /// A value with as many parts, each made from one of these.
    pub fn map(&self, layout: Layout, mut change: impl FnMut(&str) -> String) -> Self {
        Self::from_fn(layout, |part| change(&self.parts[part]))
    }

    /// The same registers seen as another type of the same width.
    pub fn reinterpret(&self, scalar: Scalar) -> Self {
        let layout = self.layout.of(scalar);
        let register = layout.register();
        self.map(layout, |part| if register == self.layout.register() { part.to_owned() } else { register.cast(part) })
    }
}
