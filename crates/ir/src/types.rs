//! The types of values.

use serde::{Deserialize, Serialize};

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Scalar {
    /// The result of a comparison. Never loaded or stored.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    /// Computes as `I64` does, but is known never to wrap, so passes may treat it as a mathematical integer.
    /// Front ends never produce it: analysis does, under a guard.
    Index,
    F32,
    F64,
    /// An address.
    Ptr,
}

impl Scalar {
    /// Its name in C, with no header.
    pub fn c_name(self) -> &'static str {
        match self {
            Self::I8 => "signed char",
            Self::I16 => "short",
            Self::I32 => "int",
            Self::I64 | Self::Index => "long long",
            Self::Bool | Self::U8 => "unsigned char",
            Self::U16 => "unsigned short",
            Self::U32 => "unsigned",
            Self::U64 => "unsigned long long",
            Self::F32 => "float",
            Self::F64 => "double",
            Self::Ptr => "void *",
        }
    }

    /// The width in a register. A pointer in memory may be narrower: see [`crate::Function::bytes_of`].
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::Index | Self::F64 | Self::Ptr => 64,
        }
    }

    /// Whether this is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is an integer, `Index` included.
    pub fn is_int(self) -> bool {
        !matches!(self, Self::Bool | Self::Ptr | Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Index)
    }

    /// The integer type of 8, 16, 32 or else 64 bits.
    pub fn int(bits: u32, signed: bool) -> Self {
        match (bits, signed) {
            (8, true) => Self::I8,
            (16, true) => Self::I16,
            (32, true) => Self::I32,
            (_, true) => Self::I64,
            (8, false) => Self::U8,
            (16, false) => Self::U16,
            (32, false) => Self::U32,
            (_, false) => Self::U64,
        }
    }

    /// The least and greatest value of an integer or `Bool`.
    pub fn limits(self) -> (i128, i128) {
        if self.is_signed() {
            (-(1 << (self.bits() - 1)), (1 << (self.bits() - 1)) - 1)
        } else {
            (0, (1 << self.bits()) - 1)
        }
    }

    /// Cuts `bits` to this width, and extends it again by its sign where the type has one.
    pub fn wrap(self, bits: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() { (((bits << spare) as i64) >> spare) as u64 } else { (bits << spare) >> spare }
    }

    /// A vector of this type.
    pub fn times(self, lanes: u32) -> Type {
        Type { scalar: self, lanes }
    }
}

/// A scalar, or a vector of any power-of-two length. The printer cuts vectors into the machine's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Type {
    /// The type of each lane.
    pub scalar: Scalar,
    /// 1 for a scalar.
    pub lanes: u32,
}

impl Type {
    /// Whether there is more than one lane.
    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Self {
        scalar.times(1)
    }
}
