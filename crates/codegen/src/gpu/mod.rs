//! From a launch to kernels for OpenCL and CUDA.
//!
//! This runs when a launch first meets a device, so it knows the device's limits and roughly how large the sizes are.
//! [`pipeline`] lists the passes and picks a shape: [`grid`], [`tiles`], [`teams`], [`sweep`] or [`blocks`].
//! [`slices`] and [`stretch`] let any of them take just a part of a device.

mod accesses;
mod blocks;
mod builder;
mod crosswise;
mod finish;
mod grid;
mod histograms;
mod indices;
mod nest;
mod partials;
pub mod persistent;
mod pipeline;
mod plain;
mod profile;
mod recipe;
mod refusal;
mod situation;
mod slices;
mod stretch;
mod sweep;
mod teams;
mod tiles;

use std::ops::Range;

pub use pipeline::lower;
pub use plain::plain_nest;
pub use profile::{Dialect, Profile};
pub use refusal::refusal;
pub use situation::Situation;
pub(crate) use situation::Survey;
pub use slices::{Dispatch, Form, Grid};

/// What a parameter of a stream's function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// No array.
    Number,
    /// The host fills it before each block.
    Input,
    /// The host may read and write it between any two blocks.
    Output,
    /// Only the function uses it while the stream runs.
    State,
    /// The function only reads it, and the host changes it now and then.
    Parameter,
}

/// Where a view's memory is on the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// The view's place among the launch's inputs.
    pub input: usize,
    /// Which allocation holds it. Views that may overlap have the same one.
    pub allocation: usize,
    /// The size of that allocation, which starts at a multiple of 128.
    pub bytes: u64,
    /// The offset in it of the address that the view holds. It may lie outside, on either side.
    pub origin: i64,
}

/// One run of a part of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The bits of each of [`crate::Terms::inputs`]. Pointers are the host's.
    pub inputs: Vec<u64>,
    /// The iterations; never empty.
    pub range: Range<i64>,
    /// One for each footprint that is not a table's.
    pub bindings: Vec<Binding>,
}

/// The kernels of one launch.
#[derive(Clone, Debug)]
pub struct Program {
    /// A whole unit in the profile's dialect.
    pub source: String,
    /// The names of its kernels, which have C linkage.
    pub kernels: Vec<String>,
    /// Whether any kernel writes [`Argument::Report`], which must then be cleared before a call and read after it.
    pub reports: bool,
    /// The place of the kernel that runs the iterations.
    pub main: usize,
    /// A guess at the registers of one of its work-items, for drivers that do not tell.
    pub registers: u64,
    /// Whether a program for groups of another size would round its floats differently.
    pub groups_floats: bool,
    host: recipe::Host,
}

const _: fn() = || {
    fn shared_by_threads<T: Send + Sync>() {}
    shared_by_threads::<Program>();
};

/// The value of one parameter of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// The start of a [`Binding::allocation`].
    Allocation(usize),
    /// Memory of [`Recipe::scratch_bytes`], with any contents.
    Scratch,
    /// Slots of 8 bytes. The first is zero, and a failed `Require` makes it something else. Each of
    /// [`crate::Terms::results`] goes into the low bytes of one of the next, with its input already taken in.
    Report,
    /// A value of 4 bytes.
    Word(u32),
    /// A value of 8 bytes.
    Long(u64),
}

/// How to run a call.
#[derive(Clone, Debug)]
pub struct Recipe {
    /// One for each kernel. Each starts when the one before has ended.
    pub grids: Vec<Grid>,
    /// The memory that they pass values through.
    pub scratch_bytes: u64,
}
