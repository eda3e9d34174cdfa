//! The header of a `.npy` file. Its parser takes twice as long for each level of brackets, so limits come first.

use std::io::{ErrorKind, Read};

use anyhow::{Result, anyhow, ensure};
use npyz::NpyHeader;

const MAGIC: &[u8] = b"\x93NUMPY";
const MOST_BYTES: u64 = 32 << 10;
const MOST_DEPTH: usize = 10;
const FOREIGN: &str = "it is not a .npy file as numpy.save writes it";

/// Leaves the file at its first element.
pub fn read(mut file: impl Read) -> Result<NpyHeader> {
    let mut bytes = Vec::new();
    let mut more = |bytes: &mut Vec<u8>, count| file.by_ref().take(count).read_to_end(bytes);
    more(&mut bytes, MAGIC.len() as u64 + 2)?;
    if let Some(&[version, _]) = bytes.strip_prefix(MAGIC) {
        let start = bytes.len();
        more(&mut bytes, if version == 1 { 2 } else { 4 })?;
        let length = bytes[start..].iter().rev().fold(0, |length, byte| length << 8 | u64::from(*byte));
        ensure!(length <= MOST_BYTES, "its header claims {length} bytes, and the limit is {MOST_BYTES}");
        let start = bytes.len();
        more(&mut bytes, length)?;
        check_nesting(&bytes[start..])?;
    }
    NpyHeader::from_reader(&bytes[..]).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated in its header; save or copy it again"),
        _ => anyhow!("{FOREIGN} ({})", error.to_string().lines().next().unwrap_or("")),
    })
}

/// The text is a Python dictionary of strings, numbers, tuples and lists.
fn check_nesting(text: &[u8]) -> Result<()> {
    let (mut bytes, mut quote, mut depth) = (text.iter(), None, 0_usize);
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            // That escape could hide a quote.
            (Some(_), b'\\') => ensure!(bytes.next() != Some(&b'N'), "{FOREIGN} (its header has `\\N`)"),
            (Some(open), _) => quote = Some(open).filter(|open| *open != byte),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => {
                ensure!(*byte != b'{' || depth == 0, "{FOREIGN} (its header has braces inside brackets)");
                depth += 1;
                ensure!(depth <= MOST_DEPTH, "its header has more than {MOST_DEPTH} brackets inside each other");
            }
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_type(descr: &str) -> Result<NpyHeader> {
        let text = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': (2,), }}\n");
        read(&[MAGIC, &[2, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat()[..])
    }

    #[test]
    fn records_may_nest_and_their_names_may_have_brackets() {
        let nested = (0..3).fold("[('a', '<f4', (3,))]".to_owned(), |inner, _| format!(r"[('((([[[{{{{\'', {inner})]"));
        assert_eq!(with_type(&nested).unwrap().dtype().num_bytes(), Some(12));
    }

    #[test]
    fn a_header_that_would_take_long_is_refused() {
        for (descr, words) in [
            ("{".repeat(60), "braces inside brackets"),
            ("[".repeat(60), "more than 10 brackets"),
            ("(')', ".repeat(60), "more than 10 brackets"),
            (r"'\N{'}', ".to_owned() + &"[".repeat(60), r"`\N`"),
            (" ".repeat(40_000), "the limit is 32768"),
        ] {
            let message = with_type(&descr).map(drop).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
