//! C's arithmetic, on a machine that has only floats.
//!
//! A range on a value holds in the fragments that go on to use it. In others, such as those on the other side of a branch,
//! the value may be anything.

mod bits;
mod division;
mod floats;
mod integer;
mod whole;

pub use floats::Float;
pub use integer::{Int, bytes_for};
pub use whole::{Bounds, Whole};
