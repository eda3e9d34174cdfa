//! Finds the top-level declarations and the names that each declares, without parsing them.

use std::collections::{HashMap, HashSet};

use super::tokens::{Span, Tokens, bracket};

/// Types that compilers know without a declaration, and loopcast leaves to them.
pub const FOREIGN_TYPES: &[&str] =
    &["__auto_type", "__bf16", "__builtin_va_list", "__float128", "__float80", "__fp16", "__int128_t", "__uint128_t"];

/// What a declaration makes of a name. Of several declarations, the one with the greatest role says most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Extern,
    Declared,
    Initialised,
    FunctionBody,
    Enumerator,
    Typedef,
}

/// A file-scope name.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    /// The declaration that says most.
    pub item: usize,
    /// The name's token in it.
    pub at: usize,
    pub role: Role,
    /// The name's token in the first declaration.
    pub first: usize,
    pub is_static: bool,
    /// Whether a declaration has an attribute such as `weak` or an assembler name.
    pub is_unusual: bool,
}

#[derive(Default)]
pub struct Items {
    pub spans: Vec<Span>,
    pub names: HashMap<String, Name>,
    /// The item that defines each struct, union and enum.
    pub tags: HashMap<String, usize>,
    /// The names that follow a `&` somewhere.
    pub addressed: HashSet<String>,
}

impl Items {
    pub fn new(tokens: &Tokens) -> Self {
        let mut items = Self::default();
        let mut start = 0;
        while start < tokens.list.len() {
            let end = items.scan(tokens, start).min(tokens.list.len());
            items.spans.push(Span { start, end });
            start = end;
        }
        let addressed = (0..tokens.list.len()).filter_map(|at| address_operand(tokens, at));
        items.addressed = addressed.map(|at| tokens.word(at).to_owned()).collect();
        items
    }

    pub fn is_typedef(&self, name: &str) -> bool {
        self.names.get(name).map_or(FOREIGN_TYPES.contains(&name), |found| found.role == Role::Typedef)
    }

    /// Notes the names of the item that starts here, and gives its end.
    fn scan(&mut self, tokens: &Tokens, start: usize) -> usize {
        let (mut role, mut is_static, mut has_type) = (Role::Declared, false, false);
        let (mut at, mut depth) = (start, 0);
        let mut name: Option<usize> = None;
        while at < tokens.list.len() {
            let word = tokens.word(at);
            let mut next = at + 1;
            match word {
                "=" | "," | ";" | "{" if depth <= 0 => {
                    let role = match word {
                        "=" => Role::Initialised,
                        "{" => Role::FunctionBody,
                        _ => role,
                    };
                    if let Some(name) = name.take() {
                        self.declare(tokens, Span { start, end: next }, name, role, is_static);
                    }
                    match word {
                        ";" => return next,
                        "{" => return tokens.after_group(at),
                        "=" => next = end_of_initializer(tokens, next),
                        _ => {}
                    }
                }
                "typedef" => role = Role::Typedef,
                "extern" => role = Role::Extern,
                "static" => is_static = true,
                "struct" | "union" | "enum" if name.is_none() => {
                    next += usize::from(tokens.is_word(next));
                    if tokens.bytes(next) == b"{" {
                        next = tokens.after_group(next);
                        (at..next).for_each(|at| self.note_definition(tokens, at));
                    }
                    has_type = true;
                }
                "typeof" | "__typeof" | "__typeof__" | "_Atomic" if tokens.bytes(next) == b"(" && name.is_none() => {
                    next = tokens.after_group(next);
                    has_type = true;
                }
                "asm" | "__asm" | "__asm__" | "_Static_assert" => next = tokens.after_group(next),
                "[" => next = tokens.after_group(at),
                "(" if name.is_some() => next = tokens.after_group(at),
                "(" | ")" => depth += bracket(word.as_bytes()),
                _ if !tokens.is_word(at) || is_qualifier(word) && name.is_none() => {}
                // Declarations of parameters, in the old style.
                _ if name.is_some() && tokens.bytes(at - 1) == b")" => {
                    let opens_body = |&at: &usize| tokens.bytes(at) == b"{" && tokens.bytes(at - 1) == b";";
                    next = (at..tokens.list.len()).find(opens_body).unwrap_or(next);
                }
                _ if is_basic_type(word) || !has_type && self.is_typedef(word) => has_type = true,
                _ => name = Some(at),
            }
            at = next;
        }
        at
    }

    /// Notes a tag that is defined here, and any enumerators.
    fn note_definition(&mut self, tokens: &Tokens, keyword: usize) {
        let open = keyword + 1 + usize::from(tokens.is_word(keyword + 1));
        if !matches!(tokens.bytes(keyword), b"struct" | b"union" | b"enum") || tokens.bytes(open) != b"{" {
            return;
        }
        if open > keyword + 1 {
            self.tags.insert(tokens.word(keyword + 1).to_owned(), self.spans.len());
        }
        let mut separator = open;
        while tokens.bytes(keyword) == b"enum" && tokens.is_word(separator + 1) && tokens.bytes(separator) != b"}" {
            self.declare(tokens, Span::token(separator + 1), separator + 1, Role::Enumerator, false);
            separator = end_of_initializer(tokens, separator + 1);
        }
    }

    fn declare(&mut self, tokens: &Tokens, head: Span, at: usize, role: Role, is_static: bool) {
        let is_unusual = tokens.attributes(head.range()).any(|it| matches!(it, super::tokens::Attribute::Other(_)))
            || (at..head.end).any(|at| matches!(tokens.bytes(at), b"asm" | b"__asm" | b"__asm__"));
        let new = Name { item: self.spans.len(), at, role, first: at, is_static, is_unusual };
        let name = self.names.entry(tokens.word(at).to_owned()).or_insert(new);
        name.is_static |= is_static;
        name.is_unusual |= is_unusual;
        if role >= name.role {
            (name.item, name.at, name.role) = (new.item, at, role);
        }
    }
}

/// If this token is a `&` that may take the address of a whole variable, that variable's token.
pub fn address_operand(tokens: &Tokens, at: usize) -> Option<usize> {
    if tokens.bytes(at) != b"&" {
        return None;
    }
    let name = (at + 1..).find(|&at| tokens.bytes(at) != b"(")?;
    (tokens.is_word(name) && !matches!(tokens.bytes(name + 1), b"[" | b"->")).then_some(name)
}

fn end_of_initializer(tokens: &Tokens, mut at: usize) -> usize {
    while !matches!(tokens.bytes(at), b"," | b";" | b"}" | b"") {
        at = tokens.after_group(at);
    }
    at
}

fn is_qualifier(word: &str) -> bool {
    let gnu = word.strip_prefix("__").map_or(word, |bare| bare.trim_end_matches("__"));
    matches!(gnu, "const" | "volatile" | "restrict" | "inline")
        || matches!(word, "register" | "auto" | "_Atomic" | "_Nonnull" | "_Nullable" | "_Null_unspecified")
}

fn is_basic_type(word: &str) -> bool {
    matches!(word, "void" | "char" | "short" | "int" | "long" | "float" | "double" | "signed" | "unsigned")
        || matches!(word, "_Bool" | "_Complex" | "__complex__" | "__signed" | "__signed__" | "__int128")
        || word.starts_with("_Float")
        || word.starts_with("_Decimal")
}
