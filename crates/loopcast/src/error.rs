//! What can go wrong.

use std::fmt;

/// The result of whatever can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure. Its text names the place, the cause and, where there is one, the fix.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Whose failure it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The source cannot be read or compiled, or has no such function.
    Source,
    /// An argument, a device's name or a variable of the environment is wrong.
    Usage,
    /// The function used an index that is out of bounds, or divided an integer by zero.
    Check,
    /// A device has failed, or could not take a loop in strict mode.
    Device,
    /// The values of a buffer are gone, since the call or device that had them failed.
    Spoilt,
    /// The system lacks something, such as memory or a C compiler.
    System,
    /// A bug in loopcast.
    Internal,
    /// A stream's source or sink has failed, or does not suit the others.
    Signal,
    /// The other ranks cannot be reached, or do not have what is asked of them.
    Cluster,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn spoilt(cause: String) -> Self {
        Self::new(ErrorKind::Spoilt, cause)
    }

    pub(crate) fn system(cause: impl ToString) -> Self {
        Self::new(ErrorKind::System, cause)
    }

    pub(crate) fn of_compiler(error: loopcast_compiler::Error) -> Self {
        use loopcast_compiler::Error::*;
        let kind = match error {
            Unreadable { .. }
            | Invalid { .. }
            | Undefined { .. }
            | Uncallable { .. }
            | Unchainable { .. }
            | TooLarge { .. } => ErrorKind::Source,
            Shape(_) => ErrorKind::Usage,
            Check(_) => ErrorKind::Check,
            Device(_) => ErrorKind::Device,
            Spoilt(_) => ErrorKind::Spoilt,
            Toolchain(_) => ErrorKind::System,
            Internal(_) => ErrorKind::Internal,
        };
        Self::new(kind, error)
    }

    pub(crate) fn of_stream(error: loopcast_stream::Error) -> Self {
        use loopcast_stream::Error::*;
        let message = error.to_string();
        let kind = match error {
            Usage(_) => ErrorKind::Usage,
            Signal(_) => ErrorKind::Signal,
            System(_) => ErrorKind::System,
            Function(cause) | Block { cause, .. } => Self::of_compiler(cause).kind,
        };
        Self { kind, message }
    }

    /// Whose failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
