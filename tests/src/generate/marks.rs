//! Marks in a program's text, which say what a shrinker may take out.

use std::fmt::Display;

const STATEMENT: [char; 2] = ['‹', '›'];
const VALUE: [char; 2] = ['«', '»'];

/// Lines that may be left out without putting a later access out of bounds.
pub fn removable(lines: impl Display) -> String {
    format!("{}{lines}{}", STATEMENT[0], STATEMENT[1])
}

/// A value that may give way to one of its parts, or to 1.
pub fn replaceable(value: impl Display) -> String {
    format!("{}{value}{}", VALUE[0], VALUE[1])
}

/// The text without marks, indented by its braces.
pub fn plain(text: &str) -> String {
    let text = text.replace(STATEMENT, "").replace(VALUE, "");
    let (mut plain, mut depth) = (String::new(), 0);
    for line in text.lines() {
        depth -= usize::from(line.starts_with('}'));
        plain += &format!("{}{line}\n", "  ".repeat(depth));
        depth += usize::from(line.ends_with('{'));
    }
    plain
}

/// Every text that is one step simpler, the shortest first.
pub fn simpler(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut open: Vec<(usize, Vec<&str>)> = Vec::new();
    for (at, mark) in text.char_indices() {
        if mark == STATEMENT[0] || mark == VALUE[0] {
            open.push((at, Vec::new()));
        } else if mark == STATEMENT[1] || mark == VALUE[1] {
            let (start, parts) = open.pop().expect("marks come in pairs");
            let end = at + mark.len_utf8();
            let (kind, nothing) = if mark == VALUE[1] { (VALUE[0], "1") } else { (STATEMENT[0], "") };
            let stand_ins = parts.into_iter().filter(|part| part.starts_with(kind)).chain([nothing]);
            found.extend(stand_ins.map(|stand_in| [&text[..start], stand_in, &text[end..]].concat()));
            if let Some((_, siblings)) = open.last_mut() {
                siblings.push(&text[start..end]);
            }
        }
    }
    found.sort_by_key(String::len);
    found
}
