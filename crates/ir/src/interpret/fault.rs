//! The ways in which a call can go wrong.

use std::sync::Arc;

use crate::Site;

/// Why the interpreter stopped. All but `Check`, `OutOfMemory` and `OutOfSteps` are undefined in compiled code.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    /// A [`crate::Check`] failed: the user's error, with its values filled in.
    #[error("{message}")]
    Check { site: Option<Arc<Site>>, message: String },
    #[error("`{access}` touches {address:#x}, which is outside every allocation")]
    OutOfBounds { access: String, address: u64 },
    #[error("`{0}` writes to constant data")]
    ReadOnly(String),
    #[error("`{0}` divides by zero")]
    DivisionByZero(String),
    #[error("the quotient of `{0}` is undefined")]
    BadQuotient(String),
    #[error("the index `{0}` overflows")]
    IndexOverflow(String),
    #[error("`{name}` is given {value}, outside its range {}..={}", range.0, range.1)]
    OutOfRange { name: String, value: i128, range: (i64, i64) },
    #[error("the assumption `{0}` is false")]
    FalseAssumption(String),
    /// An operand is not what its statement asks for, such as a grain that is not positive.
    #[error("{0}")]
    BadOperand(String),
    #[error("there is no memory for {0} bytes")]
    OutOfMemory(i64),
    #[error("the budget of steps is spent")]
    OutOfSteps,
    #[error("the C library has no `{0}`")]
    NoLibrary(String),
    /// A [`super::Device`] found fault with a launch.
    #[error("{0}")]
    Device(String),
}
