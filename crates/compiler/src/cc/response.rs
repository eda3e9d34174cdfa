//! Response files: `@FILE` stands for the arguments in that file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// A file that names itself must not keep us busy.
const MOST_FILES: usize = 2000;

/// The arguments with response files written out. One that cannot be read, or only once like a pipe, stays as it is.
pub fn expand(arguments: &[OsString]) -> Vec<OsString> {
    let mut waiting: Vec<_> = arguments.iter().rev().cloned().collect();
    let (mut expanded, mut files) = (Vec::new(), 0);
    while let Some(argument) = waiting.pop() {
        let file = argument.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
        match file.filter(|file| files < MOST_FILES && file.is_file()).and_then(|file| fs::read(file).ok()) {
            Some(text) => {
                files += 1;
                waiting.extend(split(&text).into_iter().rev());
            }
            None => expanded.push(argument),
        }
    }
    expanded
}

/// Splits as gcc and clang do. Unlike in a shell, a backslash escapes inside any quotes, and `#` is no comment.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text).iter().copied();
    while let Some(byte) = bytes.next() {
        if quote.is_none() && byte.is_ascii_whitespace() {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.extend(bytes.next()),
            _ if quote == Some(byte) => quote = None,
            b'\'' | b'"' if quote.is_none() => quote = Some(byte),
            _ => word.push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

/// The text of a response file that holds these arguments.
pub fn quote(arguments: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for argument in arguments {
        text.push(b'"');
        for &byte in argument.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_quotes_and_escapes() {
        assert_eq!(split(b"a\\ b 'c\\'d' \"\" #e\r\n-D\"f g\"h"), ["a b", "c'd", "", "#e", "-Df gh"]);
    }

    #[test]
    fn quoting_survives_splitting() {
        let arguments = ["a b", "\\", "\"'", "new\nline"].map(OsString::from);
        assert_eq!(split(&quote(&arguments)), arguments);
    }
}
