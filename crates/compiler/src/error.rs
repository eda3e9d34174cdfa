//! What can go wrong between a C file and its answer.

use std::path::PathBuf;

use loopcast_front::Refusal;
use loopcast_runtime::Failure;

use crate::explain::quote;
use crate::generate::InternalError;

/// A failure, with a message that names the place, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The source file cannot be read.
    #[error("cannot read {}: {reason}", file.display())]
    Unreadable {
        /// The file.
        file: PathBuf,
        /// Why not.
        reason: String,
    },
    /// The C compiler refuses the source.
    #[error("{} does not compile:\n{}", file.display(), diagnostics.trim_end())]
    Invalid {
        /// The file.
        file: PathBuf,
        /// What the compiler printed.
        diagnostics: String,
    },
    /// The function calls others that are not in the file.
    #[error(
        "`{function}` needs {missing}, which neither this file nor the C library defines; add or #include the code"
    )]
    Undefined {
        /// The function.
        function: String,
        /// What it needs.
        missing: String,
    },
    /// The function's parameters or result are not numbers and arrays.
    #[error("{}", quote(&format!("cannot call `{function}`: {refusal}; call it from one that takes numbers and arrays"), &refusal.site))]
    Uncallable {
        /// The function.
        function: String,
        /// What stands in the way.
        refusal: Refusal,
    },
    /// The function is past a limit on size, nesting or the effort of analysis.
    #[error("{place}: `{function}` is too large for loopcast: {reason}; split it, or build it with `loopcast cc`")]
    TooLarge {
        /// The function.
        function: String,
        /// The file and line.
        place: String,
        /// The limit.
        reason: String,
    },
    /// A function of a chain has a part that only the C compiler could take.
    #[error("{}", quote(&format!("{}:{}: the function cannot be part of a block: {refusal}", refusal.site.file, refusal.site.line), &refusal.site))]
    Unchainable {
        /// What stands in the way.
        refusal: Refusal,
    },
    /// An array's shape is not the one that is declared.
    #[error("{0}")]
    Shape(String),
    /// An index was out of bounds, or an integer was divided by zero.
    #[error("{}", located(.0))]
    Check(Failure),
    /// A device failed, or could not take a loop that had to run on it.
    #[error("{}", located(.0))]
    Device(Failure),
    /// An argument's values were lost before the call.
    #[error("{0}")]
    Spoilt(Failure),
    /// The C compiler or the loader failed.
    #[error(transparent)]
    Toolchain(#[from] loopcast_runtime::Error),
    /// A bug in loopcast.
    #[error(transparent)]
    Internal(#[from] InternalError),
}

fn located(failure: &Failure) -> String {
    let quoted = |site: &loopcast_ir::Site| quote(&format!("{}:{}: {failure}", site.file, site.line), site);
    failure.site.as_ref().map_or_else(|| failure.to_string(), quoted)
}
