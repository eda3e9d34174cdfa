//! The Rust front end. It sees a function's own tokens, and the items of its module that are in its file.
//!
//! `lower` runs the function on symbolic values, so references, tuples, closures and iterators leave no trace in the IR. It does so
//! twice: the first time only tells `types` what each literal is.

mod lower;
mod scope;
mod text;
mod types;

use std::collections::BTreeSet;

use loopcast_front::{Definition, Outlined, Refusal, Signature, Translation};
use loopcast_ir::{Function, Var};
use scope::{Found, Scope};
use text::{Obstacle, Text};

/// What users know the language's compiler as.
pub const COMPILER: &str = "rustc";

/// How the function's own compiler is set.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether integer overflow panics.
    pub checks_overflow: bool,
    /// Whether `debug_assert!` does anything.
    pub asserts_in_debug: bool,
    /// The size of `usize`.
    pub pointer_bytes: u32,
}

impl Settings {
    /// Those of a release build for this machine.
    pub const RELEASE: Self = Self { checks_overflow: false, asserts_in_debug: false, pointer_bytes: usize::BITS / 8 };
}

/// A function, lowered whole.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// How it is called.
    pub signature: Signature,
    /// Its code, whose parameters are followed by the bytes in each array.
    pub function: Function,
    /// Its shared references, whose memory nothing changes.
    pub constants: BTreeSet<Var>,
    /// For each parameter, the name of its type of number, and whether it is a reference to just one.
    pub numbers: Vec<(&'static str, bool)>,
    /// The name of the type that it returns.
    pub result: Option<&'static str>,
    /// Whether it is in an `impl`, where no type can be declared beside it.
    pub is_associated: bool,
}

/// Why a function that a macro was given cannot be lowered.
#[derive(Clone, Debug)]
pub struct Complaint {
    /// A clause without a full stop.
    pub reason: String,
    /// The first and the last token at fault, counted in order, where a bracket and its partner are one.
    pub tokens: (usize, usize),
}

/// Every function of a file that has no `self`. It recurses as deeply as the source nests.
pub fn translate(file: &str, source: &str) -> Result<Vec<Translation>, Refusal> {
    let text = Text::new(file, source);
    let parsed: syn::File = text.parse().map_err(|it| text.refusal(it))?;
    let translate = |found: &Found| {
        let (name, site) = (text::name_of(&found.signature.ident), text.site(found.signature.ident.span()));
        let definition = Definition { name, site, is_static: !found.is_offered, in_main_file: true };
        let whole = lower::kernel(&text, found, Settings::RELEASE).map(|it| (it.signature, it.function));
        let whole = whole.map_err(|it| text.refusal(it));
        let outlined =
            Outlined { definition, skipped: whole.as_ref().err().cloned(), nests: Vec::new(), left: Vec::new() };
        Translation { outlined, whole }
    };
    Ok(Scope::functions_of(&parsed).iter().map(translate).collect())
}

/// The function that has these tokens, and whose name stands on a line of a file. Without the file's `source`, or if that has
/// other tokens there, it can use no other item. It recurses as deeply as the source nests.
pub fn kernel(
    tokens: &str,
    (file, line): (&str, usize),
    source: Option<&str>,
    settings: Settings,
) -> Result<Kernel, Complaint> {
    // Inside a macro, tokens would otherwise be the compiler's, which have no positions in a text that we parse.
    proc_macro2::fallback::force();
    let alone = "\n".repeat(line.saturating_sub(1)) + tokens;
    let own_text = Text::new(file, &alone);
    let own_file: syn::File = own_text.parse().map_err(|it| Complaint { reason: it.reason, tokens: (0, 0) })?;
    let own = match (&own_file.items[..], Scope::functions_of(&own_file).into_iter().next()) {
        ([syn::Item::Fn(_)], Some(own)) => own,
        _ => return Err(Complaint { reason: "it is not a function without `self`".into(), tokens: (0, 0) }),
    };
    let own_tokens = text::flattened(own_text.tokens().unwrap_or_default());
    let first = own_tokens.iter().position(|it| it.span.start() == own.signature.fn_token.span.start()).unwrap_or(0);

    let whole_text = source.map(|source| Text::new(file, source));
    let whole_file = whole_text.as_ref().and_then(|text| text.parse::<syn::File>().ok());
    let in_file = whole_text.as_ref().zip(whole_file.as_ref()).and_then(|(text, parsed)| {
        let found = Scope::functions_of(parsed).into_iter();
        let mut on_line = found
            .filter(|it| it.signature.ident == own.signature.ident && it.signature.ident.span().start().line == line);
        let found = on_line.next().filter(|_| on_line.next().is_none())?;
        let mut tokens = text::flattened(text.tokens().ok()?);
        tokens.drain(..tokens.iter().position(|it| it.span.start() == found.signature.fn_token.span.start())?);
        tokens.truncate(own_tokens.len() - first);
        tokens
            .iter()
            .map(|it| &it.text)
            .eq(own_tokens[first..].iter().map(|it| &it.text))
            .then_some((text, found, tokens))
    });
    let (text, found, tokens) =
        in_file.unwrap_or_else(|| (&own_text, Found { scope: Scope::default(), ..own }, own_tokens[first..].into()));
    lower::kernel(text, &found, settings).map_err(|Obstacle { reason, span }| {
        let start = tokens.iter().position(|it| it.span.start() == span.start()).unwrap_or(0);
        let end = tokens.iter().position(|it| it.span.end() == span.end()).unwrap_or(start);
        Complaint { reason, tokens: (first + start, first + end) }
    })
}
