//! From syntax to IR.

mod arrays;
mod calls;
mod closures;
mod declared;
mod expressions;
mod floats;
mod flow;
mod integers;
mod iterators;
mod macros;
mod operators;
mod paths;
mod patterns;
mod slices;
mod temporaries;
mod values;
mod whole;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use flow::Target;
use loopcast_front::build::Writer;
use loopcast_ir::{Expr, Stmt};
use proc_macro2::Span;
use values::Value;
pub use whole::kernel;

use crate::Settings;
use crate::scope::Scope;
use crate::text::{Outcome, Text, refuse};
use crate::types::Classes;

/// What names stand for at one place.
#[derive(Clone, Default)]
struct Names<'a> {
    /// The latest comes last. One that is declared without a value gets it later.
    variables: Vec<(String, Rc<RefCell<Option<Value<'a>>>>)>,
    scope: Scope<'a>,
}

struct Lowering<'a> {
    text: &'a Text<'a>,
    settings: Settings,
    /// The arguments of macros, parsed.
    expansions: &'a typed_arena::Arena<syn::Expr>,
    classes: Classes,
    writer: Writer,
    names: Names<'a>,
    /// Where `break`, `continue` and `return` may go, the innermost last.
    targets: Vec<Target<'a>>,
    /// What gives the arrays of the innermost loop's body their memory.
    arrays: Vec<Stmt>,
    /// What works out constants, before all else, and their values.
    entry: Vec<Stmt>,
    constants: HashMap<*const syn::Expr, Value<'a>>,
    closures: HashMap<*const syn::ExprClosure, closures::Closure<'a>>,
    /// False in the first pass.
    knows_types: bool,
    /// How many ways of panicking at once have been met.
    panics: usize,
    /// The helpers that are being inlined.
    helpers: Vec<&'a syn::Signature>,
}

impl Lowering<'_> {
    /// Lowers one node of the tree, within the limits.
    fn deeper<T>(&mut self, span: impl Fn() -> Span, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.writer.descend().or_else(|limit| refuse(span(), limit))?;
        let result = work(self);
        self.writer.ascend();
        result
    }

    /// Lets `work` declare names that end with it.
    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let (variables, scope) = (self.names.variables.len(), self.names.scope.clone());
        let result = work(self);
        self.names.variables.truncate(variables);
        self.names.scope = scope;
        result
    }

    /// Panics unless a condition holds.
    fn check(&mut self, condition: Expr, span: Span, message: &str) {
        self.writer.ensure(condition, || self.text.site(span), message);
    }
}
