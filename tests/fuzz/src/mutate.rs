//! Changes to text that keep it close to a language, which changes to single bytes seldom do.

use fastrand::Rng;

/// Words that may stand for each other. Within the first groups, a program keeps its types.
const KINDS: &[&[&str]] = &[
    &["+", "-", "*", "/", "%"],
    &["+=", "-=", "*=", "/=", "%=", "="],
    &["<=", ">=", "==", "!="],
    &["&&", "||"],
    &["++", "--"],
    &["&", "|", "^", "<<"],
    &["0", "1", "2", "3", "8", "31", "64", "65536", "2147483647"],
    &["int", "long", "short", "char", "float", "double", "unsigned", "_Bool", "double _Complex", "void *"],
    &["i8", "u8", "i16", "i32", "u32", "i64", "u64", "usize", "f32", "f64", "bool"],
    &["break", "continue", "return"],
    &["0", "-1", "4294967296", "9223372036854775807", "18446744073709551616", "1e999", "0.5", "nan"],
];
const KINDS_THAT_KEEP_TYPES: usize = 7;

fn words(input: &[u8]) -> Vec<&[u8]> {
    let class = |byte: &u8| match byte {
        b'_' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => 1,
        b'+' | b'-' | b'*' | b'/' | b'%' | b'=' | b'<' | b'>' | b'!' | b'&' | b'|' | b'^' => 2,
        _ => 0,
    };
    input.chunk_by(|a, b| class(a) == class(b) && class(a) > 0).collect()
}

/// An input with a few words changed, moved or dropped. With `keeps_types`, many are changed, but only to their like.
pub fn mutated(input: &[u8], keeps_types: bool, random: &mut Rng) -> Vec<u8> {
    let mut all = words(input);
    let kinds = if keeps_types { &KINDS[..KINDS_THAT_KEEP_TYPES] } else { KINDS };
    for _ in 0..if keeps_types { all.len() / 100 } else { random.usize(1..8) } {
        if all.is_empty() {
            break;
        }
        let [at, other] = [0, 1].map(|_| random.usize(..all.len()));
        let own = Vec::from_iter(kinds.iter().filter(|kind| kind.iter().any(|word| word.as_bytes() == all[at])));
        let end = |from: usize, random: &mut Rng| all.len().min(from + random.usize(1..24));
        match (random.choice(own), random.u32(..12)) {
            (Some(kind), _) => all[at] = kind[random.usize(..kind.len())].as_bytes(),
            _ if keeps_types => {}
            (_, 0) => drop(all.drain(at..end(at, random))),
            (_, 1) => drop(all.splice(at..at, all[other..end(other, random)].to_vec())),
            _ if all[at].first().is_some_and(u8::is_ascii_alphabetic) && all[other][0].is_ascii_alphanumeric() => {
                all[at] = all[other];
            }
            _ => {}
        }
    }
    all.concat()
}
