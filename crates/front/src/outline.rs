//! A source's functions, and what becomes of their loops.

use std::sync::Arc;

use loopcast_ir::{Function, Site};

use crate::{Refusal, Signature};

/// A function of the user's.
#[derive(Clone, Debug)]
pub struct Definition {
    /// Its name.
    pub name: String,
    /// Where that name stands.
    pub site: Arc<Site>,
    /// Whether it is `static` in C, or private in another language.
    pub is_static: bool,
    /// Whether it is in the file that was named, and not in a header.
    pub in_main_file: bool,
}

/// What becomes of one function's loops. `Call` says how the source calls a nest.
#[derive(Clone, Debug)]
pub struct Outlined<Call = ()> {
    /// The function.
    pub definition: Definition,
    /// Why all of it is left to its own compiler. Then there are no nests.
    pub skipped: Option<Refusal>,
    /// The largest nests that can be lowered, in source order.
    pub nests: Vec<Nest<Call>>,
    /// The headers of the loops that are in no nest, each with the reason.
    pub left: Vec<(Arc<Site>, Refusal)>,
}

/// A loop nest, or several adjacent ones, as a function of the variables around it.
#[derive(Clone, Debug)]
pub struct Nest<Call = ()> {
    /// The code.
    pub function: Function,
    /// The header of its first loop.
    pub site: Arc<Site>,
    /// How the source calls it.
    pub call: Call,
}

/// A function of a language that checks its indices.
#[derive(Clone, Debug)]
pub struct Translation {
    /// Its loops, for when it cannot be lowered whole.
    pub outlined: Outlined,
    /// All of it, with the parameters that [`crate::c::Unit::whole`] gives a function with checks.
    pub whole: Result<(Signature, Function), Refusal>,
}

impl<Call> Outlined<Call> {
    /// The same, without what only its own front end can use.
    pub fn bare(self) -> Outlined {
        let Self { definition, skipped, nests, left } = self;
        let nests = nests.into_iter().map(|Nest { function, site, .. }| Nest { function, site, call: () }).collect();
        Outlined { definition, skipped, nests, left }
    }
}
