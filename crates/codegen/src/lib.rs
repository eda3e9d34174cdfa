//! From a plan to vectorised, threaded C.
//!
//! Each launch is taken out as a [`kernel::Kernel`], which the list of passes in [`pipeline`] rewrites. [`threads`]
//! puts the kernels back into the host program, and [`print`] spells that in C.

pub mod gpu;
mod kernel;
mod lanes;
mod loops;
mod machine;
mod memory;
mod parcel;
mod passes;
mod pipeline;
mod place;
mod print;
pub mod reductions;
mod schedule;
mod sizes;
mod threads;

pub use machine::Isa;
pub use parcel::{Parcel, Terms};
pub use pipeline::{Decision, Lowered, PassError, lower, lower_at_random};
pub use print::{C_FLAGS, HOOKS, print_c};
