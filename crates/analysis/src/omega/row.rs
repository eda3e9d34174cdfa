//! One constraint, and arithmetic on it that gives up rather than overflow.

use crate::symbolic::gcd;

use super::Stop;

/// Variables in increasing order, each with a coefficient that is neither zero nor `i128::MIN`.
pub type Terms = Vec<(usize, i128)>;

/// The integers between two included bounds, either of which may be absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub low: Option<i128>,
    pub high: Option<i128>,
}

/// The sum of `terms` lies in `range`.
#[derive(Clone, Debug)]
pub struct Row {
    pub terms: Terms,
    pub range: Interval,
}

/// Gives up on overflow. Refusing `i128::MIN` as well lets every number be negated.
pub fn checked(value: Option<i128>) -> Result<i128, Stop> {
    value.filter(|&value| value != i128::MIN).ok_or(Stop::GaveUp)
}

/// `a * x + b * y`.
pub fn mix(a: i128, x: i128, b: i128, y: i128) -> Result<i128, Stop> {
    checked(checked(a.checked_mul(x))?.checked_add(checked(b.checked_mul(y))?))
}

/// `a * first + b * second`.
pub fn mix_terms(a: i128, first: &[(usize, i128)], b: i128, second: &[(usize, i128)]) -> Result<Terms, Stop> {
    let mut sum = Vec::with_capacity(first.len() + second.len());
    let (mut first, mut second) = (first.iter().peekable(), second.iter().peekable());
    while let Some(var) = first.peek().into_iter().chain(second.peek()).map(|term| term.0).min() {
        let x = first.next_if(|term| term.0 == var).map_or(0, |term| term.1);
        let y = second.next_if(|term| term.0 == var).map_or(0, |term| term.1);
        match mix(a, x, b, y)? {
            0 => {}
            coefficient => sum.push((var, coefficient)),
        }
    }
    Ok(sum)
}

impl Interval {
    pub fn point(value: i128) -> Self {
        Self { low: Some(value), high: Some(value) }
    }

    /// `high - low`, where both are present.
    pub fn width(self) -> Option<i128> {
        self.high?.checked_sub(self.low?)
    }

    pub fn is_everything(self) -> bool {
        self == Self::default()
    }

    pub fn negated(self) -> Self {
        Self { low: self.high.map(|high| -high), high: self.low.map(|low| -low) }
    }

    pub fn shifted(self, by: i128) -> Result<Self, Stop> {
        let shift = |bound: Option<i128>| bound.map(|bound| checked(bound.checked_add(by))).transpose();
        Ok(Self { low: shift(self.low)?, high: shift(self.high)? })
    }

    /// Holds every `x + factor * y` for `x` in `self` and `y` in `other`. A bound that overflows is left out.
    pub fn plus_multiple(self, factor: i128, other: Self) -> Self {
        let other = if factor < 0 { other.negated() } else { other };
        let add = |x: Option<i128>, y: Option<i128>| mix(1, x?, factor.abs(), y?).ok();
        Self { low: add(self.low, other.low), high: add(self.high, other.high) }
    }

    pub fn intersect(self, other: Self) -> Result<Self, Stop> {
        let (low, high) = (self.low.max(other.low), self.high.into_iter().chain(other.high).min());
        if low.zip(high).is_some_and(|(low, high)| low > high) { Err(Stop::Empty) } else { Ok(Self { low, high }) }
    }

    /// Without the bounds that all of `known` satisfies.
    pub fn beyond(self, known: Self) -> Self {
        Self {
            low: self.low.filter(|&low| known.low.is_none_or(|known| known < low)),
            high: self.high.filter(|&high| known.high.is_none_or(|known| known > high)),
        }
    }
}

impl Row {
    /// A row from terms in any order, which may repeat or be zero.
    pub fn new(terms: impl Iterator<Item = (usize, i128)>, range: Interval) -> Result<Self, Stop> {
        let mut sum = Terms::new();
        for (var, factor) in terms {
            match sum.binary_search_by_key(&var, |term| term.0) {
                Ok(at) => sum[at].1 = checked(sum[at].1.checked_add(factor))?,
                Err(at) => sum.insert(at, (var, checked(Some(factor))?)),
            }
        }
        sum.retain(|term| term.1 != 0);
        Ok(Self { terms: sum, range })
    }

    pub fn coefficient(&self, var: usize) -> i128 {
        self.terms.iter().find(|term| term.0 == var).map_or(0, |term| term.1)
    }

    pub fn negate(&mut self) {
        self.terms.iter_mut().for_each(|term| term.1 = -term.1);
        self.range = self.range.negated();
    }

    /// Makes the first coefficient positive and all of them coprime, so that parallel rows have equal terms.
    pub fn normalise(&mut self) {
        if self.terms.first().is_some_and(|term| term.1 < 0) {
            self.negate();
        }
        let divisor = self.terms.iter().fold(0, |divisor, term| gcd(term.1.abs(), divisor));
        if divisor > 1 {
            self.terms.iter_mut().for_each(|term| term.1 /= divisor);
            self.range.low = self.range.low.map(|low| -(-low).div_euclid(divisor));
            self.range.high = self.range.high.map(|high| high.div_euclid(divisor));
        }
    }
}
