//! Runs plain sequential loops on all lanes and cores.

pub mod cc;
pub mod explain;
pub mod generate;

pub use loopcast_ir::MathMode;
