//! Dependences, reductions and footprints: from a function to its plan.

mod plan;

pub use plan::*;
