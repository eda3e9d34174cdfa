//! From a plan to vectorised, threaded C.

mod machine;
mod pipeline;

pub use machine::Isa;
pub use pipeline::{Decision, Lowered, PassError, lower};
