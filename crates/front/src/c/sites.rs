//! Recovers the columns and the text that the preprocessor lost, by aligning its tokens with the original line's.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use loopcast_ir::Site;

use super::tokens::{Span, Tokens, bracket};
use super::tree::Obstacle;
use crate::Refusal;

/// Longer text is cut short.
const MOST_TOKENS_QUOTED: usize = 80;
/// Longer lines are aligned only where their beginnings agree.
const MOST_TOKENS_ALIGNED: usize = 1000;

/// Where a preprocessed token came from.
#[derive(Clone, Copy)]
struct Source {
    /// A token of the original file.
    token: usize,
    /// Whether it is that very token, and not part of the expansion of a macro near it.
    is_exact: bool,
}

pub struct Sites<'u> {
    tokens: &'u Tokens,
    originals: HashMap<Arc<str>, Option<Tokens>>,
    sources: HashMap<usize, Option<Source>>,
}

impl<'u> Sites<'u> {
    pub fn new(tokens: &'u Tokens) -> Self {
        Self { tokens, originals: HashMap::new(), sources: HashMap::new() }
    }

    pub fn site(&mut self, span: Span) -> Arc<Site> {
        let (first, last) = (self.source(span.start), self.source(span.end.max(span.start + 1) - 1));
        let (token, file) = (self.tokens.list[span.start], self.tokens.file(span.start).name.clone());
        let original = self.originals[&file].as_ref();
        let column = match (original, first) {
            (Some(original), Some(first)) => original.column(original.list[first.token].start),
            _ => self.tokens.column(token.start),
        };
        let as_written = original.zip(first).zip(last).and_then(|((original, first), last)| {
            let written = Span { start: first.token, end: last.token + 1 };
            let is_whole = first.is_exact
                && last.is_exact
                && first.token <= last.token
                && self.tokens.file(span.end - 1).name == file
                && written.range().map(|at| bracket(original.bytes(at))).sum::<isize>() == 0;
            is_whole.then(|| quote(original, written))
        });
        let text = as_written.unwrap_or_else(|| quote(self.tokens, span));
        let file = self.tokens.file(span.start).shown.clone();
        Arc::new(Site { file, line: token.line, column: column as u32, text, stage: Default::default() })
    }

    pub fn refusal(&mut self, obstacle: Obstacle) -> Refusal {
        Refusal { site: self.site(obstacle.span), reason: obstacle.reason, is_excess: obstacle.is_excess }
    }

    fn source(&mut self, at: usize) -> Option<Source> {
        if !self.sources.contains_key(&at) {
            self.align_line(at);
        }
        self.sources[&at]
    }

    fn align_line(&mut self, at: usize) {
        let tokens = self.tokens;
        let (name, line) = (&tokens.file(at).name, tokens.list[at].line);
        let on_line = |other: &usize| tokens.list[*other].line == line && tokens.file(*other).name == *name;
        let start = (0..=at).rev().take_while(on_line).last().unwrap_or(at);
        let ours: Vec<_> = (start..tokens.list.len()).take_while(on_line).map(|at| tokens.bytes(at)).collect();
        let original = self.originals.entry(name.clone()).or_insert_with(|| {
            // Reading a pipe or a terminal would wait for ever.
            let path = Some(Path::new(&**name)).filter(|path| path.is_file())?;
            std::fs::read(path).ok().map(Tokens::original)
        });
        let mut sources = vec![None; ours.len()];
        if let Some(original) = original {
            let first = original.list.partition_point(|token| token.line < line);
            let end = original.list.partition_point(|token| token.line <= line);
            let theirs: Vec<_> = (first..end).map(|at| original.bytes(at)).collect();
            for (source, found) in sources.iter_mut().zip(align(&ours, &theirs)) {
                *source = (found.token < theirs.len()).then_some(Source { token: first + found.token, ..found });
            }
        }
        self.sources.extend((start..).zip(sources));
    }
}

/// Follows a longest common subsequence.
fn align(ours: &[&[u8]], theirs: &[&[u8]]) -> Vec<Source> {
    if ours == theirs || ours.len().max(theirs.len()) > MOST_TOKENS_ALIGNED {
        let common = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
        return (0..common).map(|token| Source { token, is_exact: true }).collect();
    }
    let mut longest = vec![vec![0_u16; theirs.len() + 1]; ours.len() + 1];
    for i in (0..ours.len()).rev() {
        for j in (0..theirs.len()).rev() {
            let paired = if ours[i] == theirs[j] { longest[i + 1][j + 1] + 1 } else { 0 };
            longest[i][j] = paired.max(longest[i + 1][j]).max(longest[i][j + 1]);
        }
    }
    let (mut sources, mut j, mut unpaired) = (Vec::new(), 0, 0);
    while sources.len() < ours.len() {
        let i = sources.len();
        if theirs.get(j) == Some(&ours[i]) {
            sources.push(Source { token: j, is_exact: true });
            j += 1;
            unpaired = j;
        } else if j == theirs.len() || longest[i + 1][j] >= longest[i][j + 1] {
            sources.push(Source { token: unpaired.min(theirs.len().saturating_sub(1)), is_exact: false });
        } else {
            j += 1;
        }
    }
    sources
}

/// Tokens on one line, with a space wherever there was a gap.
fn quote(tokens: &Tokens, span: Span) -> String {
    let mut text = String::new();
    for at in span.range().take(MOST_TOKENS_QUOTED) {
        if at > span.start && tokens.list[at - 1].end != tokens.list[at].start {
            text.push(' ');
        }
        text += &String::from_utf8_lossy(tokens.bytes(at));
    }
    if span.range().len() > MOST_TOKENS_QUOTED {
        text += " ...";
    }
    text
}
