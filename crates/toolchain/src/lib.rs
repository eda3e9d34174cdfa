//! From C text to machine code.
//!
//! Generated code calls a table of hooks: threads, scratch memory and overlap tests. They are written in C, in `c/`,
//! and linked into everything that loopcast builds. [`Toolchain::runtime_object`] is the copy for built programs;
//! [`Toolchain::build_module`] adds what a module needs to run inside this process.

mod cache;
mod compiler;
mod error;
pub mod hooks;
mod intrinsics;
mod temporary;
mod toolchain;

pub use cache::{Cache, Key};
pub use compiler::{Compiler, Input, Macros, Preprocessed};
pub use error::Error;
pub use temporary::{TemporaryFolder, abandon_temporary_files};
pub use toolchain::{NATIVE_FLAGS, Toolchain};
