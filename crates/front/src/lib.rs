//! C to IR, and what the front ends of other languages share with it.

pub mod build;
pub mod c;
mod element;
mod outline;
mod signature;

use std::sync::Arc;

pub use element::{Element, Field, Leaf};
use loopcast_ir::Site;
pub use outline::{Definition, Nest, Outlined, Translation};
pub use signature::{Dimension, Parameter, Shape, Signature};

/// Why some code is left to its own compiler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    /// A clause without a full stop, such as "it calls `printf`, whose code is not in this file".
    pub reason: String,
    /// The place that stands in the way.
    pub site: Arc<Site>,
    /// Whether that is a limit on the size or nesting of C.
    pub is_excess: bool,
}

/// Whether subscripts and integer divisions are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Checks {
    /// What the language promises becomes `Stmt::Assume`.
    Off,
    /// Each gets a `Stmt::Check`.
    On,
}
