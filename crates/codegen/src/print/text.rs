//! Pieces of C text.
//!
//! An expression's text can be the operand of any operator but a postfix one, so a sum comes in parentheses. [`bare`]
//! removes them where they would be noise.

use std::fmt::Display;

/// The expression without outer parentheses, unless a macro needs them to see one argument.
pub fn bare(text: &str) -> &str {
    let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else { return text };
    let mut depth = 0;
    for byte in inner.bytes() {
        match byte {
            b')' | b',' if depth == 0 => return text,
            b'(' => depth += 1,
            b')' => depth -= 1,
            _ => {}
        }
    }
    inner
}

/// The items with commas between.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A call of a function or macro.
pub fn call(name: &str, arguments: &[impl AsRef<str>]) -> String {
    format!("{name}({})", list(arguments.iter().map(|argument| bare(argument.as_ref()))))
}

/// The value of this type at an address.
pub fn at(ty: impl Display, address: &str) -> String {
    format!("AT({ty}, {})", bare(address))
}

/// A sum with a constant.
pub fn plus(text: &str, constant: i64) -> String {
    match constant {
        0 => text.to_owned(),
        1.. => format!("({text} + {constant})"),
        _ => format!("({text} - {})", constant.unsigned_abs()),
    }
}

/// The declaration of a name.
pub fn declaration(ty: &str, name: &str) -> String {
    if ty.ends_with('*') { format!("{ty}{name}") } else { format!("{ty} {name}") }
}

/// Whether the text is a name or a number.
pub fn is_atom(text: &str) -> bool {
    text.chars().all(|c| is_word(c) || c == '.')
}

/// The names and numbers in some code.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// A name made from any text. Only these end in `_` and digits, so none meets a keyword, a macro or a temporary.
pub fn identifier(hint: &str, id: u32) -> String {
    let stem = words(hint).collect::<Vec<_>>().join("_");
    let stem = stem.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    format!("{:.40}_{id}", if stem.is_empty() { "v" } else { stem })
}

/// A string literal.
pub fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A comment of one line.
pub fn comment(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_graphic()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    format!("/* {} */", line.replace("*/", "* /").replace("/*", "/ *").replace("??", "? ? "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_redundant_parentheses_go() {
        assert_eq!(bare("(f(a, b) + c)"), "f(a, b) + c");
        assert_eq!(bare("(u8)(a + b)"), "(u8)(a + b)");
        assert_eq!(bare("((i64x2){0, 1})"), "((i64x2){0, 1})");
    }

    #[test]
    fn users_text_stays_text() {
        assert_eq!(identifier("__p->größe", 3), "p_gr_e_3");
        assert_eq!(identifier("42", 0), "v_0");
        assert_eq!(string("\"a\\\n1??/"), r#""\"a\\\0121\?\?/""#);
        assert_eq!(comment("a */*/\n b"), "/* a * / * / b */");
    }
}
