//! The C toolchain, the cache of compiled code, and loading it.
//!
//! Generated code calls a table of hooks: threads, scratch memory and overlap tests. They are written in C, in `c/`,
//! and linked into everything that loopcast builds. [`Toolchain::runtime_object`] is the copy for built programs;
//! [`Toolchain::build_module`] adds what a [`Module`] needs to run inside this process.

mod cache;
mod compiler;
mod error;
mod hooks;
mod module;
mod temporary;
mod toolchain;

pub use cache::{Cache, Key};
pub use compiler::{Compiler, Macros, Preprocessed};
pub use error::Error;
pub use hooks::{WATCH_HEAP, program_source};
pub use module::{Call, Failure, LaunchRecord, Module, Outcome, Progress};
pub use temporary::{TemporaryFolder, abandon_temporary_files};
pub use toolchain::{NATIVE_FLAGS, Toolchain};
