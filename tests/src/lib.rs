//! The machinery for testing the whole path against a C compiler: on case files, and on random programs.

pub mod answer;
pub mod call;
pub mod cases;
pub mod device;
pub mod generate;
pub mod hosted;
pub mod loaded;
pub mod native;
pub mod persistent;
pub mod random;
pub mod ranks;
