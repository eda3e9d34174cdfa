//! `<immintrin.h>`, cut down to what a unit uses. The whole header takes longer to compile than most units do.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

/// The line of generated code that stands for the header.
pub const INCLUDE: &str = "\n#include <immintrin.h>\n";

/// What makes the preprocessor give the header with its macros, and without the C library.
pub const FLAGS: &[&str] = &["-w", "-dD", "-P", "-D_MM_MALLOC_H_INCLUDED", "-D__MM_MALLOC_H"];

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The words that may be names of intrinsics or of their constants.
fn reserved_words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_word(c)).filter(|word| word.starts_with('_'))
}

/// The name of the function that a declaration defines, if it does.
fn defined_function(declaration: &str) -> Option<&str> {
    let head = declaration.split_once('{')?.0.trim_end();
    let mut depth = 0;
    let opening = head.strip_suffix(')')?.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth < 0
    })?;
    head[..opening].trim_end().rsplit(|c| !is_in_word(c)).next().filter(|name| !["", "__attribute__"].contains(name))
}

/// The header's macros and declarations in order. Those that can be left out have names.
fn items(header: &str) -> Vec<(Option<&str>, Cow<'_, str>)> {
    let (mut found, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    // gcc's open `push_options` and `target` pragmas. A function may be named under an `#if` and lack its instructions without them.
    let mut pragmas: Vec<String> = Vec::new();
    for line in header.split_inclusive('\n') {
        let is_first = start == end;
        end += line.len();
        if is_first && line.starts_with('#') {
            // Names with two underscores are the compiler's own, or have been expanded already.
            let name = line.strip_prefix("#define ").and_then(|rest| rest.split(|c| !is_in_word(c)).next());
            found.extend(name.filter(|name| !name.starts_with("__")).map(|name| (Some(name), line.into())));
            match line.trim_end().strip_prefix("#pragma GCC ") {
                Some("push_options") => pragmas.push(line.into()),
                Some("pop_options") => drop(pragmas.pop()),
                Some(other) if other.starts_with("target") => {
                    pragmas.last_mut().into_iter().for_each(|open| *open += line)
                }
                _ => {}
            }
            start = end;
            continue;
        }
        depth += line.bytes().map(|byte| i32::from(byte == b'{') - i32::from(byte == b'}')).sum::<i32>();
        if depth == 0 && (line.trim_end().ends_with([';', '}']) || is_first && line.trim().is_empty()) {
            let text = &header[start..end];
            found.push(match defined_function(text) {
                Some(name) if !pragmas.is_empty() => {
                    (Some(name), (pragmas.concat() + text + &"#pragma GCC pop_options\n".repeat(pragmas.len())).into())
                }
                name => (name, text.into()),
            });
            start = end;
        }
    }
    found
}

/// A unit with the parts of the preprocessed header that it needs in place of [`INCLUDE`].
pub fn inlined(unit: &str, header: &str) -> String {
    let (items, mut places) = (items(header), HashMap::<_, Vec<_>>::new());
    for (place, (name, _)) in items.iter().enumerate() {
        places.entry(*name).or_default().push(place);
    }
    let mut needed = BTreeSet::from_iter(places.remove(&None).unwrap_or_default());
    let mut waiting = Vec::from_iter(reserved_words(unit));
    while let Some(word) = waiting.pop() {
        for place in places.remove(&Some(word)).unwrap_or_default() {
            needed.insert(place);
            waiting.extend(reserved_words(&items[place].1));
        }
    }
    let parts: String = needed.into_iter().map(|place| &*items[place].1).collect();
    unit.replacen(INCLUDE, &format!("\n{parts}\n"), 1)
}
