//! Runs plain sequential loops on all lanes and cores.
//!
//! A [`Source`] is a C file, or one that another front end has translated. It compiles one of its functions into a [`Kernel`], explains its loops, or prints the
//! code that is generated for them.

pub mod cc;
mod chain;
mod code;
mod emit;
mod error;
pub mod explain;
mod kernel;
mod loaded;
mod machine;
mod sizes;
mod source;

pub use chain::{Link, chain_signature, compile_chain};
pub use error::Error;
pub use kernel::{Build, Compiled, Entries};
pub use loaded::{Kernel, Passed, Returned, SharedKernel, frame_of};
pub use loopcast_codegen::gpu::Dialect;
pub use loopcast_fixed::{Contract, Wiring};
pub use loopcast_front::{Definition, Dimension, Element, Field, Leaf, Parameter, Shape, Signature, Translation};
pub use loopcast_generate as generate;
pub use loopcast_ir::{MathMode, Scalar, on_large_stack};
pub use loopcast_runtime::{Progress, abandon_temporary_files};
pub use machine::{Processor, processor, processor_name};
pub use sizes::{Sizes, show_shape};
pub use source::Source;
