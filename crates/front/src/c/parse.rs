//! Parses one top-level declaration.

use std::collections::BTreeSet;
use std::fmt::Write;

use lang_c::ast::ExternalDeclaration;
use lang_c::driver::{Config, parse_preprocessed};

use super::items::Items;
use super::tokens::{Class, Span, Tokens, bracket};
use super::tree::{Outcome, refuse, refuse_excess};

// These three bound the parser's recursion.
const MOST_OPEN_BRACKETS: isize = 100;
const MOST_TOKENS_IN_AN_EXPRESSION: usize = 5000;
const MOST_CONTROL_KEYWORDS: usize = 4000;

/// Turns the parser's offsets into token numbers.
pub struct Positions {
    first: usize,
    offsets: Vec<usize>,
}

impl Positions {
    pub fn span(&self, span: lang_c::span::Span) -> Span {
        let token = |offset| self.first + self.offsets.partition_point(|&start| start < offset);
        let start = token(span.start).min(self.first + self.offsets.len() - 1);
        Span { start, end: token(span.end).max(start + 1) }
    }
}

pub fn parse(tokens: &Tokens, items: &Items, item: Span) -> Outcome<(ExternalDeclaration, Positions)> {
    check_size(tokens, item)?;
    // The parser needs to know only which names are types.
    let typedefs: BTreeSet<_> = item.range().map(|at| tokens.word(at)).filter(|word| items.is_typedef(word)).collect();
    let mut text = String::new();
    for name in typedefs.iter().filter(|name| **name != "__builtin_va_list") {
        text += "typedef int ";
        push_ascii(&mut text, name.as_bytes());
        text += ";";
    }
    let mut positions = Positions { first: item.start, offsets: Vec::new() };
    for at in item.range() {
        text.push(' ');
        positions.offsets.push(text.len());
        // Literals are read from the tokens, so their contents need not suit the parser.
        match (tokens.list[at].class, tokens.bytes(at)) {
            (Class::String, _) => text += "\"\"",
            (Class::Character, _) => text += "'0'",
            // Words that the parser lacks stand in the place of ones that it has.
            (_, b"__int128") => text += "_Complex",
            (_, b"__real" | b"__real__" | b"__imag" | b"__imag__") => text += "+",
            (_, word) => push_ascii(&mut text, word),
        }
    }
    match parse_preprocessed(&Config::with_clang(), text) {
        Ok(mut parsed) => match parsed.unit.0.pop() {
            Some(declaration) => Ok((declaration.node, positions)),
            None => refuse(item, "it declares nothing"),
        },
        Err(error) => {
            let at = positions.span(lang_c::span::Span::span(error.offset, error.offset));
            refuse(at, format!("loopcast cannot parse it, at `{}`", String::from_utf8_lossy(tokens.bytes(at.start))))
        }
    }
}

fn push_ascii(text: &mut String, word: &[u8]) {
    for &byte in word {
        if byte.is_ascii() && !matches!(byte, b'$' | b'\\') {
            text.push(byte.into());
        } else {
            let _ = write!(text, "_x{byte:x}");
        }
    }
}

fn check_size(tokens: &Tokens, item: Span) -> Outcome<()> {
    let (mut depth, mut keywords) = (0, 0);
    // For each open bracket, the length of the unfinished expression before it.
    let (mut length, mut outer) = (0, Vec::new());
    for at in item.range() {
        let word = tokens.bytes(at);
        depth += bracket(word);
        length += 1;
        match word {
            b"(" | b"[" | b"{" => outer.push(length),
            b")" | b"]" | b"}" => length = outer.pop().unwrap_or_default(),
            b";" | b"," => length = outer.last().copied().unwrap_or_default(),
            b"if" | b"for" | b"while" | b"switch" | b"case" => keywords += 1,
            _ => {}
        }
        let excess = if depth > MOST_OPEN_BRACKETS {
            format!("its brackets nest more than {MOST_OPEN_BRACKETS} deep")
        } else if length > MOST_TOKENS_IN_AN_EXPRESSION {
            format!("it has an expression of more than {MOST_TOKENS_IN_AN_EXPRESSION} tokens")
        } else if keywords > MOST_CONTROL_KEYWORDS {
            format!("it has more than {MOST_CONTROL_KEYWORDS} branches and loops")
        } else {
            continue;
        };
        return refuse_excess(Span::token(at), excess);
    }
    Ok(())
}
