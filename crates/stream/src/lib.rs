//! Calling a function block after block, in real time.

pub mod engine;
