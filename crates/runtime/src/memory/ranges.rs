//! Sets of addresses.

use std::ops::Range;

use rangemap::RangeSet;

/// A run of addresses.
pub type Span = Range<usize>;

/// What two spans have in common. It may be empty.
pub fn overlap(a: &Span, b: &Span) -> Span {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ranges(RangeSet<usize>);

impl Ranges {
    pub fn everything() -> Self {
        (0..usize::MAX).into()
    }

    /// The runs, in order. No two touch.
    pub fn runs(&self) -> impl Iterator<Item = Span> {
        self.0.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.runs().map(|run| run.len()).sum()
    }

    pub fn hull(&self) -> Option<Span> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    pub fn add(&mut self, other: &Self) {
        self.extend(other.runs());
    }

    pub fn remove(&mut self, other: &Self) {
        if !self.is_empty() {
            other.runs().for_each(|run| self.0.remove(run));
        }
    }

    pub fn meets(&self, other: &Self) -> bool {
        other.0.iter().any(|run| self.0.overlaps(run))
    }

    pub fn within(&self, other: &Self) -> Self {
        self.0.intersection(&other.0).collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|run| other.0.gaps(run)).collect()
    }

    /// What is inside a span.
    pub fn clipped(&self, span: &Span) -> Self {
        if span.is_empty() { Self::default() } else { self.0.overlapping(span).map(|run| overlap(run, span)).collect() }
    }

    /// Drops what is outside a span.
    pub fn clip(&mut self, span: &Span) {
        if self.hull().is_some_and(|hull| hull.start < span.start || hull.end > span.end) {
            *self = self.runs().map(|run| overlap(&run, span)).collect();
        }
    }
}

impl Extend<Span> for Ranges {
    fn extend<I: IntoIterator<Item = Span>>(&mut self, spans: I) {
        spans.into_iter().filter(|span| !span.is_empty()).for_each(|span| self.0.insert(span));
    }
}

impl FromIterator<Span> for Ranges {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut ranges = Self::default();
        ranges.extend(spans);
        ranges
    }
}

impl From<Span> for Ranges {
    fn from(span: Span) -> Self {
        std::iter::once(span).collect()
    }
}
