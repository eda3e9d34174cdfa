//! What a caller must know of a function's parameters.

use loopcast_ir::{Op, Scalar};
use serde::{Deserialize, Serialize};

use crate::Element;

/// How to call a function with numbers and arrays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    /// The function's name.
    pub name: String,
    /// In source order.
    pub parameters: Vec<Parameter>,
    /// The number that it returns; `None` for `void`. `_Bool` is `U8`.
    pub result: Option<Scalar>,
}

/// One parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// The source's name.
    pub name: String,
    /// The declaration as written, such as `const float x[n]`.
    pub text: String,
    /// The type of the number, or of each element. `_Bool`, `void` and structs are `U8`.
    pub element: Scalar,
    /// The layout of each element, if it is a struct.
    pub record: Option<Element>,
    /// Whether that type is `_Bool`, which holds only 0 and 1.
    pub is_bool: bool,
    /// Whether the elements are `const`.
    pub is_const: bool,
    /// How it is passed.
    pub shape: Shape,
}

impl Parameter {
    /// That of an element: of its widest number, unless it is a struct that is packed more tightly.
    pub fn alignment(&self) -> usize {
        let bytes = |scalar: Scalar| scalar.bits().div_ceil(8) as usize;
        let Some(record) = &self.record else { return bytes(self.element) };
        let leaves = record.leaves();
        let is_packed = leaves.iter().any(|leaf| !(leaf.offset | record.bytes()).is_multiple_of(bytes(leaf.scalar)));
        leaves.iter().map(|leaf| bytes(leaf.scalar)).max().filter(|_| !is_packed).unwrap_or(1)
    }
}

/// How a parameter is passed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shape {
    /// By value.
    Number,
    /// A pointer to row-major elements, outermost dimension first. A bare pointer has one `Open` dimension.
    Array(Vec<Dimension>),
    /// A pointer to so many pointers to rows, as `float **` or `float *rows[h]`.
    Rows(Dimension),
}

/// The declared length of one dimension.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dimension {
    /// Not declared. Only a first dimension is.
    Open,
    /// A number.
    Constant(i64),
    /// The value of the parameter at this position.
    Parameter(usize),
    /// `Add`, `Sub`, `Mul`, `Div`, `Rem`, `Shl` or `Shr`.
    Binary(Op, Box<Dimension>, Box<Dimension>),
}

impl Dimension {
    /// The length, given the parameters' values by position. `None` if it is open, needs a value that is missing,
    /// overflows or divides by zero.
    pub fn evaluate(&self, values: &[Option<i64>]) -> Option<i64> {
        match self {
            Self::Open => None,
            Self::Constant(value) => Some(*value),
            Self::Parameter(position) => *values.get(*position)?,
            Self::Binary(op, left, right) => {
                let (left, right) = (left.evaluate(values)?, right.evaluate(values)?);
                let power = || 2_i64.checked_pow(right.try_into().ok()?);
                match op {
                    Op::Add => left.checked_add(right),
                    Op::Sub => left.checked_sub(right),
                    Op::Mul => left.checked_mul(right),
                    Op::Div => left.checked_div(right),
                    Op::Rem => left.checked_rem(right),
                    Op::Shl => left.checked_mul(power()?),
                    Op::Shr => left.checked_div_euclid(power()?),
                    _ => None,
                }
            }
        }
    }

    /// The positions of the parameters that it mentions.
    pub fn parameters(&self) -> Vec<usize> {
        match self {
            Self::Open | Self::Constant(_) => Vec::new(),
            Self::Parameter(position) => vec![*position],
            Self::Binary(_, left, right) => [left.parameters(), right.parameters()].concat(),
        }
    }
}
