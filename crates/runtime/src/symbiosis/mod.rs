//! Sharing one device among the launches of independent tasks.
//!
//! A long launch runs in slices, and asks its device's `arbiter` for each. The `policy` behind that picks which run, alone or
//! in a pair, from what the `model` predicts. None of the three knows whether the device is cores, OpenCL or CUDA.

mod arbiter;
mod model;
#[cfg(test)]
mod modelled;
mod pairs;
mod policy;

pub use arbiter::{Arbiter, Entry};
pub use model::{Demands, Hardware, Shape};
pub use policy::{Entrant, Grant};
