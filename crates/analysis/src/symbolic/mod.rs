//! Reasoning about integers: polynomials, ranges, what is known at a place, and symbolic bounds.

mod bounds;
mod linear;
mod poly;
mod range;
mod scope;

pub use bounds::{Ranges, Side};
pub use poly::Poly;
pub use range::{Range, guess, range_of};
pub use scope::{Scope, at_least_zero, literals};
