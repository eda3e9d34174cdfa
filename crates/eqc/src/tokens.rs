//! From bytes to words, numbers, strings and brackets.

use crate::names::quote;
use crate::{Error, MOST_BYTES};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub const START: Place = Place { line: 1, column: 1 };

    pub fn error(self, message: impl Into<String>) -> Error {
        Error { line: self.line, column: self.column, message: message.into() }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number(f64),
    /// A string or a character, without its quotes.
    Text,
    Open(char),
    Close(char),
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub place: Place,
}

impl Token<'_> {
    pub fn is(&self, word: &str) -> bool {
        self.kind == Kind::Word && self.text == word
    }

    pub fn number(&self) -> Option<f64> {
        if let Kind::Number(number) = self.kind { Some(number) } else { None }
    }

    pub fn count(&self) -> Option<u32> {
        self.number().and(self.text.parse().ok())
    }

    /// As a message names it.
    pub fn show(&self) -> String {
        match self.kind {
            Kind::End => "the end of the file".into(),
            Kind::Text => format!("the string {}", quote(self.text)),
            _ => quote(self.text),
        }
    }
}

/// The text of a file, with every line ending in `\n`.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MOST_BYTES {
        return Err(Place::START.error(format!("the file is larger than {} MiB", MOST_BYTES >> 20)));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            // What is not UTF-8 is taken for Latin-1, which keeps different names different.
            let latin1 = |&byte: &u8| char::from(byte);
            rest.utf8_chunks()
                .flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().map(latin1)))
                .collect()
        }
    };
    if text.contains('\0') {
        return Err(Place::START.error("the file has zero bytes in it; save it as UTF-8 text"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub struct Tokens<'a> {
    rest: &'a str,
    place: Place,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Tokens { rest: text, place: Place::START }
    }

    pub fn next(&mut self) -> Result<Token<'a>, Error> {
        self.skip_blanks();
        let place = self.place;
        let mut letters = self.rest.chars();
        let (kind, text) = match letters.next() {
            None => (Kind::End, ""),
            Some(bracket @ ('{' | '[' | '(')) => (Kind::Open(bracket), self.take(1)),
            Some(bracket @ ('}' | ']' | ')')) => (Kind::Close(bracket), self.take(1)),
            Some('"') => {
                self.take(1);
                let text = self.take_while(|letter| letter != '"' && letter != '\n');
                if !self.rest.starts_with('"') {
                    return Err(place.error("this string has no closing `\"` on its line"));
                }
                self.take(1);
                (Kind::Text, text)
            }
            Some('\'') => match (letters.next(), letters.next()) {
                (Some(letter), Some('\'')) => (Kind::Text, &self.take(letter.len_utf8() + 2)[1..=letter.len_utf8()]),
                _ => return Err(place.error("strings go between double quotes")),
            },
            Some(letter) if is_in_word(letter) => {
                let text = self.take_while(is_in_word);
                (number(text).map_or(Kind::Word, Kind::Number), text)
            }
            Some(letter) => return Err(place.error(stray(letter))),
        };
        Ok(Token { kind, text, place })
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take_while(char::is_whitespace);
            if let Some(rest) = after_header(self.rest) {
                self.take(self.rest.len() - rest.len());
            } else if self.rest.starts_with('#') || self.rest.starts_with("//") {
                self.take_while(|letter| letter != '\n');
            } else {
                return;
            }
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|letter| !wanted(letter)).unwrap_or(self.rest.len()))
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        for letter in taken.chars() {
            let Place { line, column } = self.place;
            self.place =
                if letter == '\n' { Place { line: line + 1, column: 1 } } else { Place { line, column: column + 1 } };
        }
        self.rest = rest;
        taken
    }
}

/// The header looks like a comment, but the rest of its line counts.
fn after_header(text: &str) -> Option<&str> {
    let version = text.strip_prefix("#Equalizer")?;
    version
        .trim_start_matches(|letter: char| letter.is_whitespace() || matches!(letter, '0'..='9' | '.'))
        .strip_prefix("ascii")
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '.' | '+' | '-')
}

/// Equalizer lets C's `1.f` pass, and files rely on it.
fn number(text: &str) -> Option<f64> {
    let number: f64 = text.strip_suffix('f').unwrap_or(text).parse().ok()?;
    // Adding zero turns -0 into 0, so that it sorts and prints as that.
    number.is_finite().then_some(number + 0.0)
}

fn stray(letter: char) -> String {
    let advice = match letter {
        ',' => "; blanks separate values, and decimals have a point",
        ';' | '=' | ':' => "; only blanks separate words and values",
        '/' | '*' => "; comments start with `#` or `//`",
        '“' | '”' | '„' | '‘' | '’' => "; strings go between straight double quotes",
        _ => "",
    };
    format!("unexpected character {letter:?}{advice}")
}
