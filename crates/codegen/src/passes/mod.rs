//! The passes from IR to IR.

pub mod fast_math;
