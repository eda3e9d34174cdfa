//! A file's text: parsing it within limits, and places in it.

use std::sync::Arc;

use loopcast_front::Refusal;
use loopcast_ir::Site;
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};

/// The parser recurses for each bracket, and at worst for each token of a statement.
const DEEPEST: usize = 10_000;
const BRACKET_DEPTH: usize = 25;

/// Why something cannot be lowered.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: String,
    pub span: Span,
}

pub type Outcome<T> = Result<T, Obstacle>;

pub fn refuse<T>(span: Span, reason: impl Into<String>) -> Outcome<T> {
    Err(Obstacle { reason: reason.into(), span })
}

impl From<syn::Error> for Obstacle {
    fn from(error: syn::Error) -> Self {
        Self { reason: format!("it is not valid Rust: {error}"), span: error.span() }
    }
}

/// A name without `r#`.
pub fn name_of(identifier: &syn::Ident) -> String {
    identifier.to_string().trim_start_matches("r#").into()
}

#[derive(Clone)]
pub struct Token {
    pub text: String,
    pub span: Span,
}

/// All tokens in order. A bracket stands for its partner too.
pub fn flattened(tokens: TokenStream) -> Vec<Token> {
    let each = |tree: TokenTree| match &tree {
        TokenTree::Group(group) => {
            let text = format!("{:?} {}", group.delimiter(), group.stream().into_iter().count());
            [vec![Token { text, span: tree.span() }], flattened(group.stream())].concat()
        }
        _ => vec![Token { text: tree.to_string(), span: tree.span() }],
    };
    tokens.into_iter().flat_map(each).collect()
}

fn ensure_shallow(tokens: TokenStream, outer: usize) -> Outcome<()> {
    let (mut depth, mut was_block) = (outer, false);
    for tree in tokens {
        let is_new = match &tree {
            TokenTree::Punct(mark) => matches!(mark.as_char(), ';' | ',' | '#'),
            TokenTree::Ident(word) => was_block && word != "else" && word != "as",
            _ => false,
        };
        depth = if is_new { outer } else { depth + 1 };
        if depth > DEEPEST {
            return refuse(
                tree.span(),
                format!(
                    "it nests over {} brackets deep, or has a statement of over {DEEPEST} tokens",
                    DEEPEST / BRACKET_DEPTH
                ),
            );
        }
        was_block = matches!(&tree, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        if let TokenTree::Group(group) = tree {
            ensure_shallow(group.stream(), depth + BRACKET_DEPTH)?;
        }
    }
    Ok(())
}

pub struct Text<'a> {
    file: Arc<str>,
    source: &'a str,
    lines: Vec<&'a str>,
}

impl<'a> Text<'a> {
    pub fn new(file: &str, source: &'a str) -> Self {
        let source = source.trim_start_matches('\u{feff}');
        let is_script = source.starts_with("#!") && !source[2..].trim_start().starts_with('[');
        let source = if is_script { &source[source.find('\n').unwrap_or(source.len())..] } else { source };
        Self { file: file.into(), source, lines: source.lines().collect() }
    }

    pub fn tokens(&self) -> Outcome<TokenStream> {
        let unpaired =
            "it is not valid Rust: a bracket, quote or comment is not closed, or a character is out of place";
        self.source.parse().or_else(|error: proc_macro2::LexError| refuse(error.span(), unpaired))
    }

    pub fn parse<T: syn::parse::Parse>(&self) -> Outcome<T> {
        let tokens = self.tokens()?;
        ensure_shallow(tokens.clone(), 0)?;
        Ok(syn::parse2(tokens)?)
    }

    pub fn site(&self, span: Span) -> Arc<Site> {
        let start = span.start();
        let line = self.lines.get(start.line.wrapping_sub(1)).unwrap_or(&"");
        let column = line.chars().take(start.column).map(char::len_utf8).sum::<usize>() + 1;
        Site {
            file: self.file.clone(),
            line: start.line as u32,
            column: column as u32,
            text: shown(span),
            stage: Default::default(),
        }
        .into()
    }

    pub fn refusal(&self, Obstacle { reason, span }: Obstacle) -> Refusal {
        Refusal { reason, site: self.site(span), is_excess: false }
    }
}

/// The source of a span, on one line.
pub fn shown(span: Span) -> String {
    Vec::from_iter(span.source_text().unwrap_or_default().split_whitespace()).join(" ")
}
