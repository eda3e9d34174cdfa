//! What can go wrong between C text and running code.

use std::io;
use std::path::PathBuf;

use bytesize::ByteSize;

/// A failure to compile or load code, or to get memory for it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no such program.
    #[error("the C compiler `{0}` was not found: install gcc or clang (`apt install gcc`), or name one in LOOPCAST_CC")]
    NoCompiler(String),
    /// The compiler's command line is empty or cannot be split into words.
    #[error("LOOPCAST_CC is `{0}`, which is not a command: close its quotes, or unset it to use `cc`")]
    BadCommand(String),
    /// The compiler leads back to loopcast.
    #[error("the C compiler `{0}` runs loopcast again: set LOOPCAST_CC to the real compiler, such as `gcc`")]
    Recursion(String),
    /// The compiler is there but does not start.
    #[error("cannot run the C compiler `{compiler}`: {cause}; check LOOPCAST_CC")]
    Start {
        /// The program.
        compiler: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The compiler ran and failed.
    #[error("the C compiler `{compiler}` failed:\n{}", diagnostics.trim_end())]
    Rejected {
        /// The program.
        compiler: String,
        /// What it printed, or how it ended if it printed nothing.
        diagnostics: String,
    },
    /// A temporary file could not be written or read back.
    #[error("cannot use a temporary file in {}: {cause}; set TMPDIR to a writable folder", folder.display())]
    Temporary {
        /// Where temporary files go.
        folder: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The dynamic loader refused compiled code.
    #[error(
        "cannot load the compiled code: {0}; LOOPCAST_CC must compile for this machine, and TMPDIR must allow execution"
    )]
    Load(String),
    /// Arrays would take more memory than there is.
    #[error("the arrays need {}, and this machine has {} of memory", ByteSize(*needed), ByteSize(*present))]
    TooLarge {
        /// All arrays together, in bytes.
        needed: u64,
        /// The machine's memory.
        present: u64,
    },
    /// The system refuses memory.
    #[error("cannot get {}: {cause}", ByteSize(*bytes))]
    NoMemory {
        /// How much was asked for.
        bytes: u64,
        /// What the system said.
        cause: io::Error,
    },
    /// A module lacks a function.
    #[error("the compiled code has no function `{0}`")]
    NoSymbol(String),
}

impl Error {
    /// A failure of a file in the temporary folder.
    pub fn temporary(cause: io::Error) -> Self {
        Self::Temporary { folder: std::env::temp_dir(), cause }
    }
}
