//! From a plan to vectorised, threaded C.

mod machine;
mod passes;
mod pipeline;
mod print;

pub use machine::Isa;
pub use pipeline::{Decision, Lowered, PassError, lower};
pub use print::{C_FLAGS, HOOKS, print_c};
