//! Ranges such as `1-256`, and text such as `stems/{n:03}.wav` that differs along them.

use std::ops::RangeInclusive;

/// Reads `7` or `1-16`. `None` if the word is no such thing.
pub fn range(word: &str) -> Option<RangeInclusive<usize>> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let number = |digits: &str| is_number(digits).then(|| digits.parse().unwrap_or(usize::MAX));
    Some(number(first)?..=number(last)?)
}

/// One of the channels or buses that a table describes.
#[derive(Clone, Copy)]
pub struct Member {
    pub number: usize,
    /// Its place among them, from 1.
    pub index: usize,
    /// How many they are.
    pub count: usize,
}

impl Member {
    pub const ALONE: Self = Self { number: 1, index: 1, count: 1 };

    /// Replaces `{n}` by the number and `{i}` by the index. `{n:03}` pads with zeros, and `{{` is a brace.
    pub fn fill(self, template: &str) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('{') {
            filled += before;
            if let Some(after) = after.strip_prefix('{') {
                filled.push('{');
                rest = after;
                continue;
            }
            let replaced = after.split_once('}').and_then(|(field, after)| Some((self.field(field)?, after)));
            let (text, after) =
                replaced.ok_or("a brace must begin {n}, {i} or a padded {n:03}; {{ is a brace itself")?;
            filled += &text;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn field(self, field: &str) -> Option<String> {
        let (name, width) = field.split_once(":0").unwrap_or((field, "1"));
        let width = width.parse().ok().filter(|&width: &usize| width < 10)?;
        let number = [("n", self.number), ("i", self.index)].into_iter().find(|it| it.0 == name)?.1;
        Some(format!("{number:0width$}"))
    }
}
