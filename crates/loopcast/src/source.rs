//! C source, and compiling its functions.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use loopcast_compiler::{Build, MathMode};

use crate::{Error, ErrorKind, Function, Result};

/// How freely floating-point arithmetic may be changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// The same bits as the sequential program.
    #[default]
    Exact,
    /// Sums may be reordered, multiplies and adds fused, and library functions approximated to 4 ULP.
    Fast,
}

impl Math {
    pub(crate) fn mode(self) -> MathMode {
        match self {
            Self::Exact => MathMode::Exact,
            Self::Fast => MathMode::Fast,
        }
    }
}

/// A C file that the C compiler accepts. `LOOPCAST_CC` names that compiler.
pub struct Source(loopcast_compiler::Source);

/// Runs a step of the compiler on a thread with stack enough.
pub fn compiling<T: Send>(work: impl FnOnce() -> std::result::Result<T, loopcast_compiler::Error> + Send) -> Result<T> {
    loopcast_compiler::on_large_stack(work).map_err(Error::of_compiler)
}

impl Source {
    /// Reads a file.
    pub fn read(file: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(file, &[] as &[&str])
    }

    /// Reads a file, under flags for the preprocessor such as `-Iinclude` and `-DN=3`.
    pub fn read_with(file: impl AsRef<Path>, flags: &[impl AsRef<OsStr>]) -> Result<Self> {
        let (file, flags) = (file.as_ref(), flags.iter().map(OsString::from).collect::<Vec<_>>());
        compiling(|| loopcast_compiler::Source::read(file, &flags)).map(Self)
    }

    /// Takes the text of a file. Messages call it `<source>`.
    pub fn from_text(text: &str) -> Result<Self> {
        compiling(|| loopcast_compiler::Source::from_text(text)).map(Self)
    }

    /// Compiles a function that takes numbers and arrays, or finds it in the cache. Kernels for a GPU are built later,
    /// when a loop first runs on it.
    ///
    /// Each result has its own copy of the file-scope and `static` variables, which keep their values from call to call.
    ///
    /// # Safety
    /// This loads the C code into the process, and calls run it. loopcast checks indices and integer divisions, but not
    /// in code that it leaves to the C compiler, which [`Function::unchecked`] tells of. That code, and any
    /// constructors, must be sound for all arguments that the function will be given.
    pub unsafe fn compile(&self, name: &str, math: Math) -> Result<Function> {
        let definitions = self.0.definitions();
        let Some(definition) = definitions.iter().find(|definition| definition.name == name) else {
            let names: Vec<_> = definitions.iter().filter(|it| !it.is_static).map(|it| it.name.as_str()).collect();
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Err(Error::new(ErrorKind::Source, format!("the source has no function `{name}`; it has {known}")));
        };
        let math = math.mode();
        let compile = || Ok((self.0.compile(definition, Build::Reusable(math))?, self.0.signature(definition)?));
        let (compiled, signature) = compiling(compile)?;
        // SAFETY: passed on to the caller.
        unsafe { crate::function::load(&compiled, &signature) }
    }
}

impl std::fmt::Debug for Source {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Source").finish_non_exhaustive()
    }
}
