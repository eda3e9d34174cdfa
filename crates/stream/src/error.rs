//! What can go wrong with a stream.

/// The result of whatever can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with a message that names the place, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stream is described wrongly, or a value does not fit.
    #[error("{0}")]
    Usage(String),
    /// A source or a sink has failed, or does not suit the others.
    #[error("{0}")]
    Signal(String),
    /// The system lacks something.
    #[error("{0}")]
    System(String),
    /// Shapes disagree, or the function cannot be got ready.
    #[error(transparent)]
    Function(#[from] loopcast_compiler::Error),
    /// A block has failed.
    #[error("{}\nThat was in block {block}, which starts at frame {frame}.", cause.to_string().trim_end())]
    Block {
        /// How many ran before it.
        block: u64,
        /// Their frames.
        frame: u64,
        /// What went wrong.
        cause: loopcast_compiler::Error,
    },
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Signal(format!("{error:#}"))
    }
}

impl Error {
    pub(crate) fn thread(cause: std::io::Error) -> Self {
        Self::System(format!("cannot start a thread: {cause}"))
    }
}

/// Returns an error of the kind `Usage`.
macro_rules! refuse {
    ($($message:tt)*) => { return Err($crate::Error::Usage(format!($($message)*))) };
}

pub(crate) use refuse;
