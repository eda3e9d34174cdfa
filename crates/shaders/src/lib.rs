//! From a launch to fragment shaders for OpenGL ES 2.0, which has no integers, no bit operations and no stores.
//!
//! A fragment can only set its own texel. So each store of a loop becomes a *job*: every texel of the array works out
//! which iteration would write it, and runs as much of that iteration as its value needs. Reductions and requirements are
//! jobs too.
//!
//! A job is traced with the call's real sizes at hand. Every integer then has a known range, which decides whether it is
//! one float or several bytes, and which textures a load can reach. Sizes themselves are uniforms, so most calls of a
//! launch come out as the same text, and share a compiled shader.
//!
//! `jobs` cuts a launch up, `trace` turns IR into a `graph` of float arithmetic by way of `numbers`, and `glsl` prints it.

mod glsl;
mod graph;
mod jobs;
mod numbers;
mod script;
mod trace;

pub use glsl::{LIBRARY, PREAMBLE};
pub use jobs::{Conclusion, Nest};
pub use script::*;

/// Why a launch must stay on the CPU, as a clause for the user.
type Refusal = String;
