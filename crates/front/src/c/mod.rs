//! The C front end. It reads the output of `cc -E`, line markers included.
//!
//! `tokens` and `items` find the top-level declarations. When one is needed, `parse` reads it and `typing` makes the
//! typed `tree`. `lower` turns a function or a nest of that into IR; `outline` picks the nests, and `rewrite` calls them,
//! with `holds` to keep their data on a device in between.

mod element;
mod holds;
mod items;
mod literal;
mod liveness;
mod lower;
mod openmp;
mod outline;
mod parse;
mod rewrite;
mod scope;
mod signature;
mod sites;
mod target;
mod tokens;
mod tree;
mod types;
mod typing;

use loopcast_ir::Function;

use crate::{Checks, Definition, Refusal, Signature};
use items::{Items, Name, Role};
use sites::Sites;
use tokens::{Span, Tokens};
use tree::{Body, Outcome, refuse};
use typing::Program;

pub use outline::Makeup;
pub use target::Target;

const LIBRARY: &str = concat!("\n# 1 \"<loopcast>\" 3\n", include_str!("library.c"));

/// The largest source that is read, before or after preprocessing.
pub const MOST_SOURCE_BYTES: usize = 16 << 20;

/// A preprocessed translation unit. Declarations are parsed only when they are needed.
pub struct Unit {
    tokens: Tokens,
    items: Items,
    target: Target,
    /// Where the user's text ends and the library begins.
    length: usize,
}

/// What becomes of one C function's loops.
pub type Outlined = crate::Outlined<rewrite::Call>;

/// One of its nests. The rewritten source declares the function with hidden visibility.
pub type Nest = crate::Nest<rewrite::Call>;

impl Unit {
    /// Finds the top-level declarations. The files that line markers name are read later, if they can be,
    /// for the columns and text that the preprocessor lost.
    pub fn new(mut preprocessed: Vec<u8>, target: &Target) -> Self {
        let length = preprocessed.len();
        preprocessed.extend(LIBRARY.as_bytes());
        for (real, ending) in [("float", "f"), ("double", "")] {
            preprocessed.extend(include_str!("complex.c").replace("REAL", real).replace('$', ending).as_bytes());
        }
        let tokens = Tokens::preprocessed(preprocessed);
        Self { items: Items::new(&tokens), tokens, target: target.clone(), length }
    }

    /// Changes the names that sites give to files, as `-ffile-prefix-map` does to `__FILE__`.
    #[must_use]
    pub fn with_file_names(mut self, rename: impl Fn(&str) -> String) -> Self {
        self.tokens.files.iter_mut().for_each(|file| file.shown = rename(&file.name).into());
        self
    }

    /// The functions outside system headers, in source order.
    pub fn definitions(&self) -> Vec<Definition> {
        let is_users = |at| !self.tokens.file(at).is_system;
        let mut found: Vec<_> =
            self.items.names.iter().filter(|(_, it)| it.role == Role::FunctionBody && is_users(it.at)).collect();
        found.sort_by_key(|(_, it)| it.at);
        // The first line marker names the main file.
        let main_file = self.tokens.files.get(1).filter(|file| !file.is_system).unwrap_or(&self.tokens.files[0]);
        let mut sites = Sites::new(&self.tokens);
        let definitions = found.into_iter().map(|(name, it)| Definition {
            name: name.clone(),
            site: sites.site(Span::token(it.at)),
            is_static: it.is_static,
            in_main_file: self.tokens.file(it.at).name == main_file.name,
        });
        definitions.collect()
    }

    /// How to call a function. It fails only if a parameter or the result is neither a number nor an array.
    pub fn signature(&self, definition: &Definition) -> Result<Signature, Refusal> {
        self.with_body(definition, signature::of)
    }

    /// Lowers a whole function under its own name, as the first call in a new process: file-scope and `static`
    /// variables start with their initial values.
    ///
    /// Its parameters are the source's; with checks on, they are followed by an `I64` for each pointer among them,
    /// which gives the bytes in that array. It has one result, or none for `void`.
    pub fn whole(&self, definition: &Definition, checks: Checks) -> Result<Function, Refusal> {
        self.lower_whole(definition, checks, true)
    }

    /// As [`Self::whole`], but right for every call: it refuses a function that may change such a variable.
    pub fn whole_without_state(&self, definition: &Definition, checks: Checks) -> Result<Function, Refusal> {
        self.lower_whole(definition, checks, false)
    }

    /// As [`Self::whole`] with checks. Each `if` comes right after a check that always holds, whose origin is its condition.
    pub fn whole_with_branches(&self, definition: &Definition) -> Result<Function, Refusal> {
        self.with_body(definition, |program, sites, body| {
            program.marks_branches = true;
            lower::whole::lower(program, sites, body, Checks::On, true)
        })
    }

    fn lower_whole(&self, definition: &Definition, checks: Checks, is_only_call: bool) -> Result<Function, Refusal> {
        self.with_body(definition, |program, sites, body| {
            self.refuse_target(Span::token(body.span.start))?;
            lower::whole::lower(program, sites, body, checks, is_only_call)
        })
    }

    /// Outlines the loop nests of every definition. Their names are `prefix`, a C identifier, and a number.
    pub fn outline(&self, prefix: &str, checks: Checks) -> Vec<Outlined> {
        self.on_large_stack(|program, sites| outline::all(program, sites, prefix, checks))
    }

    /// What each of the functions that [`Self::outline`] gave is made of.
    pub fn makeups(&self, functions: &[Outlined]) -> Vec<Makeup> {
        outline::makeups(self, functions)
    }

    /// The preprocessed source, changed so that each of these nests first calls its function, and runs as it was
    /// written only if that declines. Compile it as preprocessed text (`.i`), and link it with the runtime.
    pub fn rewrite<'a>(&self, nests: impl IntoIterator<Item = &'a Nest>) -> Vec<u8> {
        let mut nests: Vec<_> = nests.into_iter().collect();
        nests.sort_by_key(|nest| nest.call.span.start);
        let spans: Vec<_> = nests.iter().map(|nest| nest.call.span).collect();
        rewrite::source(self, &nests, self.on_large_stack(|program, _| holds::place(program, &spans)))
    }

    fn on_large_stack<'u, T: Send>(&'u self, work: impl FnOnce(&mut Program<'u>, &mut Sites<'u>) -> T + Send) -> T {
        loopcast_ir::on_large_stack(|| work(&mut Program::new(self), &mut Sites::new(&self.tokens)))
    }

    fn with_body<'u, T: Send>(
        &'u self,
        definition: &Definition,
        work: impl FnOnce(&mut Program<'u>, &mut Sites<'u>, &Body) -> Outcome<T> + Send,
    ) -> Result<T, Refusal> {
        self.on_large_stack(|program, sites| {
            program.is_whole = true;
            let outcome = program.body(&definition.name, Span::token(0)).and_then(|body| work(program, sites, &body));
            outcome.map_err(|obstacle| sites.refusal(obstacle))
        })
    }

    fn is_inline(&self, function: &Name) -> bool {
        (self.items.spans[function.item].start..function.at)
            .any(|at| self.tokens.word(at).trim_matches('_') == "inline")
    }

    /// Whether a program that loads this code may put a function of its own in this one's place.
    fn is_exported(&self, function: &Name) -> bool {
        let is_users = !self.tokens.file(function.at).is_system;
        self.target.may_be_shared && is_users && !function.is_static && !self.is_inline(function)
    }

    fn is_library(&self, span: Span) -> bool {
        self.tokens.list[span.start].start >= self.length
    }

    fn refuse_target(&self, span: Span) -> Outcome<()> {
        self.target.obstacle.map_or(Ok(()), |reason| refuse(span, reason))
    }

    /// The OpenMP and OpenACC pragmas before these tokens that the compiler will act on.
    fn live_pragmas(&self, span: Span) -> impl Iterator<Item = &str> {
        self.tokens.pragmas(span.range()).filter(|pragma| match pragma.split_whitespace().next() {
            Some("omp") => self.target.openmp,
            Some("acc") => self.target.openacc,
            _ => false,
        })
    }

    fn has_live_pragma(&self, span: Span) -> bool {
        self.live_pragmas(span).next().is_some()
    }

    fn refuse_live_pragma(&self, span: Span) -> Outcome<()> {
        if !self.has_live_pragma(span) {
            return Ok(());
        }
        let at = span.range().find(|&at| self.has_live_pragma(Span::token(at))).unwrap_or(span.start);
        refuse(Span::token(at), "it has an OpenMP or OpenACC pragma, which the C compiler obeys")
    }
}
