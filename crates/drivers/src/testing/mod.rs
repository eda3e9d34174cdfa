//! A driver that fails on demand, for tests of what stands on drivers.

mod faulty;
mod script;

pub use faulty::Faulty;
pub use script::{Operation, Trouble};
