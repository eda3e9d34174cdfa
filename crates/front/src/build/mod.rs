//! What the front ends share in writing IR.

pub mod arithmetic;
pub mod flow;
pub mod numbers;
mod writer;

pub use writer::{Exit, Writer};
