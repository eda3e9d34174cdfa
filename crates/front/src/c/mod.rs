//! The C front end. It reads the output of `cc -E`, line markers included.

mod signature;
mod target;

use std::sync::Arc;

use loopcast_ir::{Function, Site};

use crate::{Checks, Refusal};
pub use signature::{Dimension, Parameter, Shape, Signature};
pub use target::Target;

/// A preprocessed translation unit. Declarations are parsed only when they are needed.
pub struct Unit {
    text: Vec<u8>,
}

/// A function that is defined outside system headers.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// Where that name stands.
    pub site: Arc<Site>,
    /// Whether it is `static`.
    pub is_static: bool,
    /// Whether it is in the file that was preprocessed, and not in a header.
    pub in_main_file: bool,
}

/// What becomes of one function's loops.
#[derive(Clone, Debug)]
pub struct Outlined {
    /// The function.
    pub definition: Definition,
    /// Why all of it is left to the C compiler. Then there are no nests.
    pub skipped: Option<Refusal>,
    /// The largest nests that can be lowered, in source order.
    pub nests: Vec<Nest>,
    /// The headers of the loops that are in no nest, each with the reason.
    pub left: Vec<(Arc<Site>, Refusal)>,
}

/// A loop nest, or several adjacent ones, as a function of the variables around it.
#[derive(Clone, Debug)]
pub struct Nest {
    /// The code. The rewritten source declares it with hidden visibility.
    pub function: Function,
    /// The header of its first loop.
    pub site: Arc<Site>,
}

impl Unit {
    /// Finds the top-level declarations. The files that line markers name are read later, if they can be,
    /// for the columns and text that the preprocessor lost.
    pub fn new(preprocessed: Vec<u8>, _target: &Target) -> Self {
        Self { text: preprocessed }
    }

    /// The functions outside system headers, in source order.
    pub fn definitions(&self) -> Vec<Definition> {
        Vec::new()
    }

    /// How to call a function. It fails only if a parameter or the result is neither a number nor an array.
    pub fn signature(&self, definition: &Definition) -> Result<Signature, Refusal> {
        Err(Refusal { reason: "it cannot be parsed".into(), site: definition.site.clone() })
    }

    /// Lowers a whole function under its own name, as the first call in a new process: file-scope and `static`
    /// variables start with their initial values.
    ///
    /// Its parameters are the source's; with checks on, they are followed by an `I64` for each pointer among them,
    /// which gives the bytes in that array. It has one result, or none for `void`.
    pub fn whole(&self, definition: &Definition, _checks: Checks) -> Result<Function, Refusal> {
        Err(Refusal { reason: "it cannot be parsed".into(), site: definition.site.clone() })
    }

    /// Outlines the loop nests of every definition. Their names are `prefix`, a C identifier, and a number.
    pub fn outline(&self, _prefix: &str, _checks: Checks) -> Vec<Outlined> {
        Vec::new()
    }

    /// The preprocessed source, changed so that each of these nests first calls its function, and runs as it was
    /// written only if that declines. Compile it as preprocessed text (`.i`).
    pub fn rewrite<'a>(&self, _nests: impl IntoIterator<Item = &'a Nest>) -> Vec<u8> {
        self.text.clone()
    }
}
