//! Kernels that are fixed in hardware: how each is called, and which loops it can stand for.
//!
//! A [`Contract`] is a kernel's C definition, with the way that its parameters travel. To find whether a launch is such a
//! kernel, both are brought into a normal `form`, and `unify` finds the equations under which those are the same. A
//! [`Likeness`] solves them for each call.

mod canonical;
mod cells;
mod contract;
mod form;
mod likeness;
mod pattern;
mod unify;

pub use contract::{Contract, Wiring};
pub use likeness::{Candidate, Filled, Likeness};
