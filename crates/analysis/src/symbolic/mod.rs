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

/// The greatest common divisor, which is not negative.
pub fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}
