//! The layout of an array's elements.

use loopcast_ir::Scalar;
use serde::{Deserialize, Serialize};

/// The type of an array's elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Element {
    /// A number. `Bool` takes one byte.
    Number(Scalar),
    /// An array inside a struct.
    Array(usize, Box<Element>),
    /// A struct.
    Record {
        /// Its size, padding included.
        bytes: usize,
        /// Its members, in the order of their offsets.
        fields: Vec<Field>,
    },
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Bytes from the start of the struct.
    pub offset: usize,
    /// Its type.
    pub element: Element,
}

/// One number of an element.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// The way to it, such as `.position[1]`; empty if the element is a number.
    pub path: String,
    /// Bytes from the start of the element.
    pub offset: usize,
    /// Its type.
    pub scalar: Scalar,
}

impl Element {
    /// The size of the largest element.
    pub const MOST_BYTES: usize = 1 << 20;

    /// Its size.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Number(scalar) => scalar.bits().div_ceil(8) as usize,
            Self::Array(count, inner) => count * inner.bytes(),
            Self::Record { bytes, .. } => *bytes,
        }
    }

    /// Its numbers, in order.
    pub fn leaves(&self) -> Vec<Leaf> {
        let within = |inner: &Self, path: String, offset: usize| {
            let moved =
                move |leaf: Leaf| Leaf { path: path.clone() + &leaf.path, offset: offset + leaf.offset, ..leaf };
            inner.leaves().into_iter().map(moved)
        };
        match self {
            &Self::Number(scalar) => vec![Leaf { path: String::new(), offset: 0, scalar }],
            Self::Array(count, inner) => {
                (0..*count).flat_map(|index| within(inner, format!("[{index}]"), index * inner.bytes())).collect()
            }
            Self::Record { fields, .. } => fields
                .iter()
                .flat_map(|field| within(&field.element, format!(".{}", field.name), field.offset))
                .collect(),
        }
    }
}
