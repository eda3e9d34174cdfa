//! Dependences, reductions and footprints: from a function to its plan.

pub(crate) mod omega;
mod plan;

pub use plan::*;
