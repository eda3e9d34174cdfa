//! Cuts C text into tokens, and sets directives and attributes aside.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// A run of tokens, by their numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn token(at: usize) -> Self {
        Self { start: at, end: at + 1 }
    }

    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    String,
    Character,
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub start: usize,
    pub end: usize,
    pub line: u32,
    file: u32,
    pub class: Class,
}

/// A file as a line marker names it.
pub struct File {
    pub name: Arc<str>,
    /// Its name in sites.
    pub shown: Arc<str>,
    /// The name as the marker spells it, with its quotes.
    pub quoted: Vec<u8>,
    pub is_system: bool,
}

impl File {
    fn new(quoted: &[u8], is_system: bool) -> Self {
        let name = super::literal::bytes(quoted).unwrap_or_else(|| quoted.to_vec());
        let name: Arc<str> = String::from_utf8_lossy(&name).into();
        Self { shown: name.clone(), name, quoted: quoted.to_vec(), is_system }
    }
}

/// An attribute that changes what a declaration means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Packed,
    /// With its alignment, if that is a plain number.
    Aligned(Option<u64>),
    /// One that is left to the C compiler.
    Other(&'static str),
}

const UNSUPPORTED_ATTRIBUTES: &[&str] = &[
    "address_space",
    "alias",
    "cleanup",
    "ext_vector_type",
    "ifunc",
    "matrix_type",
    "mode",
    "ms_struct",
    "neon_polyvector_type",
    "neon_vector_type",
    "overloadable",
    "scalar_storage_order",
    "transparent_union",
    "vector_size",
    "weak",
];

const LONG_PUNCTUATION: &[&str] = &[
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=",
];

pub struct Tokens {
    pub text: Vec<u8>,
    pub list: Vec<Token>,
    pub files: Vec<File>,
    /// Each with the number of the token that follows it.
    pragmas: Vec<(usize, String)>,
    attributes: Vec<(usize, Attribute)>,
}

impl Tokens {
    /// The output of a preprocessor.
    pub fn preprocessed(text: Vec<u8>) -> Self {
        Self::new(text, true)
    }

    /// A file as its author wrote it.
    pub fn original(text: Vec<u8>) -> Self {
        Self::new(text, false)
    }

    fn new(text: Vec<u8>, obey_directives: bool) -> Self {
        let unnamed = File::new(b"\"<input>\"", false);
        let mut lexer = Lexer { text: &text, at: 0, line: 1, file: 0, files: vec![unnamed], known: HashMap::new() };
        let (mut list, mut pragmas, mut attributes) = (Vec::new(), Vec::new(), Vec::new());
        // The tokens so far of an attribute, and how many of its brackets are open.
        let mut attribute: Option<(Vec<&[u8]>, usize)> = None;
        while let Some(token) = lexer.token() {
            let word = &text[token.start..token.end];
            if word == b"#" {
                let directive = lexer.rest_of_line();
                if let Some(pragma) = directive.strip_prefix(b"pragma") {
                    pragmas.push((list.len(), String::from_utf8_lossy(pragma).trim().to_owned()));
                } else if obey_directives {
                    lexer.follow_marker(directive);
                }
            } else if let Some((words, depth)) = &mut attribute {
                words.push(word);
                match word {
                    b"(" | b"[" => *depth += 1,
                    b")" | b"]" => *depth = depth.saturating_sub(1),
                    _ => {}
                }
                if *depth == 0 {
                    attributes.extend(significant(words).map(|found| (list.len(), found)));
                    attribute = None;
                }
            } else {
                match word {
                    b"__attribute__" | b"__attribute" => attribute = Some((Vec::new(), 0)),
                    b"_Alignas" => attribute = Some((vec![b"aligned"], 0)),
                    b"[" if text.get(token.end) == Some(&b'[') => attribute = Some((Vec::new(), 1)),
                    b"__extension__" | b"__thread" | b"_Thread_local" | b"_Noreturn" => {}
                    _ => list.push(token),
                }
            }
        }
        let files = lexer.files;
        Self { text, list, files, pragmas, attributes }
    }

    /// A token's text; empty past the end.
    pub fn bytes(&self, at: usize) -> &[u8] {
        self.list.get(at).map_or(&[], |token| &self.text[token.start..token.end])
    }

    /// A token's text; empty past the end, or if it is not UTF-8.
    pub fn word(&self, at: usize) -> &str {
        str::from_utf8(self.bytes(at)).unwrap_or_default()
    }

    pub fn is_word(&self, at: usize) -> bool {
        self.list.get(at).is_some_and(|token| token.class == Class::Word)
    }

    pub fn file(&self, at: usize) -> &File {
        &self.files[self.list[at].file as usize]
    }

    /// Counted from 1.
    pub fn column(&self, offset: usize) -> usize {
        self.text[..offset].iter().rev().take_while(|&&byte| byte != b'\n').count() + 1
    }

    /// The token after the bracket that closes the one at `open`.
    pub fn after_group(&self, open: usize) -> usize {
        let mut depth = 0_isize;
        for at in open..self.list.len() {
            depth += bracket(self.bytes(at));
            if depth <= 0 {
                return at + 1;
            }
        }
        self.list.len()
    }

    /// The pragmas that stand just before one of these tokens.
    pub fn pragmas(&self, before: Range<usize>) -> impl Iterator<Item = &str> {
        within(&self.pragmas, before).map(String::as_str)
    }

    /// The attributes that stand just before one of these tokens.
    pub fn attributes(&self, before: Range<usize>) -> impl Iterator<Item = Attribute> {
        within(&self.attributes, before).copied()
    }
}

/// 1 for an opening bracket, -1 for a closing one, else 0.
pub fn bracket(word: &[u8]) -> isize {
    match word {
        b"(" | b"[" | b"{" => 1,
        b")" | b"]" | b"}" => -1,
        _ => 0,
    }
}

fn within<T>(sorted: &[(usize, T)], range: Range<usize>) -> impl Iterator<Item = &T> {
    let first = sorted.partition_point(|(at, _)| *at < range.start);
    sorted[first..].iter().take_while(move |(at, _)| *at < range.end).map(|(_, found)| found)
}

fn significant(words: &[&[u8]]) -> impl Iterator<Item = Attribute> {
    words.iter().enumerate().filter_map(|(at, word)| match str::from_utf8(word).ok()?.trim_matches('_') {
        "packed" => Some(Attribute::Packed),
        "aligned" => Some(Attribute::Aligned(match words[at + 1..] {
            [b"(", number, b")", ..] => str::from_utf8(number).ok()?.parse().ok(),
            _ => None,
        })),
        name => UNSUPPORTED_ATTRIBUTES.iter().find(|known| **known == name).map(|known| Attribute::Other(known)),
    })
}

struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    line: u32,
    file: u32,
    files: Vec<File>,
    known: HashMap<(&'a [u8], bool), u32>,
}

impl<'a> Lexer<'a> {
    fn peek(&self, ahead: usize) -> u8 {
        self.text.get(self.at + ahead).copied().unwrap_or(b'\n')
    }

    fn advance(&mut self) {
        self.line = self.line.wrapping_add(u32::from(self.peek(0) == b'\n'));
        self.at = self.text.len().min(self.at + 1);
    }

    fn rest_of_line(&mut self) -> &'a [u8] {
        let start = self.at;
        while self.peek(0) != b'\n' {
            if matches!(self.text[self.at..], [b'\\', b'\n', ..] | [b'\\', b'\r', b'\n', ..]) {
                self.at += 1 + usize::from(self.peek(1) == b'\r');
            }
            self.advance();
        }
        self.text[start..self.at].trim_ascii()
    }

    /// Reads `12 "file.c" 1 3`, where flag 3 marks a system header.
    fn follow_marker(&mut self, directive: &'a [u8]) -> Option<()> {
        let open = directive.iter().position(|&byte| byte == b'"')?;
        let close = directive.iter().rposition(|&byte| byte == b'"').filter(|&close| close > open)?;
        let line: u32 = str::from_utf8(&directive[..open]).ok()?.trim_start_matches("line").trim().parse().ok()?;
        let (quoted, is_system) = (&directive[open..=close], directive[close..].contains(&b'3'));
        self.line = line.wrapping_sub(1);
        self.file = *self.known.entry((quoted, is_system)).or_insert_with(|| {
            self.files.push(File::new(quoted, is_system));
            self.files.len() as u32 - 1
        });
        Some(())
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.text[self.at..] {
                [b'/', b'/', ..] => drop(self.rest_of_line()),
                [b'/', b'*', ..] => {
                    self.at += 2;
                    while !matches!(self.text[self.at..], [] | [b'*', b'/', ..]) {
                        self.advance();
                    }
                    self.at = self.text.len().min(self.at + 2);
                }
                [0xEF, 0xBB, 0xBF, ..] => self.at += 3,
                [0..=b' ', ..] | [b'\\', b'\n' | b'\r', ..] => self.advance(),
                _ => return,
            }
        }
    }

    fn token(&mut self) -> Option<Token> {
        let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
        self.skip_blanks();
        let (start, line, first) = (self.at, self.line, *self.text.get(self.at)?);
        let class = if first.is_ascii_digit() || first == b'.' && self.peek(1).is_ascii_digit() {
            while in_word(self.peek(0)) || self.peek(0) == b'.' {
                self.at += if b"eEpP".contains(&self.peek(0)) && b"+-".contains(&self.peek(1)) { 2 } else { 1 };
            }
            Class::Number
        } else {
            while in_word(self.peek(0)) || self.peek(0) == b'\\' && b"uU".contains(&self.peek(1)) {
                self.at += 1;
            }
            match (&self.text[start..self.at], self.peek(0)) {
                (b"" | b"L" | b"u" | b"U" | b"u8", quote @ (b'"' | b'\'')) => self.quoted(quote),
                (b"", _) => {
                    let rest = &self.text[start..];
                    let may_be_long = b"<>.+-=&|".contains(&self.peek(1));
                    let long = |long: &&&str| rest.starts_with(long.as_bytes());
                    self.at +=
                        if may_be_long { LONG_PUNCTUATION.iter().find(long).map_or(1, |it| it.len()) } else { 1 };
                    Class::Punctuation
                }
                _ => Class::Word,
            }
        };
        Some(Token { start, end: self.at, line, file: self.file, class })
    }

    fn quoted(&mut self, quote: u8) -> Class {
        self.at += 1;
        while self.peek(0) != quote && self.peek(0) != b'\n' {
            self.at += usize::from(self.peek(0) == b'\\');
            self.advance();
        }
        self.at += usize::from(self.peek(0) == quote);
        if quote == b'"' { Class::String } else { Class::Character }
    }
}
