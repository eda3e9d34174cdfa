//! Which part of every range each rank has, and how that follows their speeds.

use std::ops::Range;

const USUAL_DAMPING: f64 = 0.5;
/// Moving data costs more than an imbalance below this does.
const TOLERANCE: f64 = 0.05;
/// A rank keeps this much of an even share, so that it can show when it is fast again.
const LEAST_SHARE: f64 = 0.01;

/// Each round of a draw has this fraction of what is left, so a rank may be several times slower than the others and not hold them up.
const DRAWN_FRACTION: f64 = 1.0 / 6.0;
const DRAWN_ROUNDS: i32 = 24;

/// Some iterations, counted from 0, and the rank that runs them. Parts that are to be drawn have their own numbers instead.
pub type Part = (usize, Range<u64>);

/// The fractions of a range that the ranks have.
#[derive(Clone, Debug)]
pub struct Shares {
    /// In the order of the range. They add up to 1.
    segments: Vec<(usize, f64)>,
    /// How much of the old shares is kept in a change. With `None` they are fixed.
    damping: Option<f64>,
    /// The rank that was too slow last time. One late window may be noise.
    laggard: Option<usize>,
}

impl Shares {
    /// Even ones, which will follow speed.
    pub fn even(ranks: usize) -> Self {
        Self::new((0..ranks).map(|rank| (rank, 1.0)), Some(USUAL_DAMPING))
    }

    pub(super) fn new(lengths: impl IntoIterator<Item = (usize, f64)>, damping: Option<f64>) -> Self {
        let mut segments = Vec::<(usize, f64)>::new();
        for (rank, length) in lengths.into_iter().filter(|(_, length)| *length > 0.0) {
            match segments.last_mut().filter(|last| last.0 == rank) {
                Some(last) => last.1 += length,
                None => segments.push((rank, length)),
            }
        }
        let total: f64 = segments.iter().map(|it| it.1).sum();
        segments.iter_mut().for_each(|it| it.1 /= total);
        Self { segments, damping, laggard: None }
    }

    /// Ever smaller parts, for so many ranks to draw.
    pub(super) fn cut_for_draw(trips: u64, ranks: usize) -> Vec<Part> {
        let lengths =
            (0..DRAWN_ROUNDS).flat_map(|round| std::iter::repeat_n((1.0 - DRAWN_FRACTION).powi(round), ranks));
        Self::new(lengths.enumerate(), None).cut(trips, 1).into_iter().map(|(_, trips)| trips).enumerate().collect()
    }

    pub(super) fn are_fixed(&self) -> bool {
        self.damping.is_none()
    }

    pub(super) fn of(&self, rank: usize) -> f64 {
        self.segments.iter().filter(|it| it.0 == rank).map(|it| it.1).sum()
    }

    /// The parts of so many iterations, in order, when they are dealt in so many rounds. None is empty.
    pub(super) fn cut(&self, trips: u64, rounds: u64) -> Vec<Part> {
        let (mut parts, mut passed, mut start) = (Vec::<Part>::new(), 0.0, 0);
        for (rank, length) in (0..rounds).flat_map(|_| &self.segments) {
            passed += length / rounds as f64;
            let end = ((passed * trips as f64).round() as u64).clamp(start, trips);
            parts.extend((start < end).then_some((*rank, start..end)));
            start = end;
        }
        parts.last_mut().into_iter().for_each(|(_, last)| last.end = trips);
        parts
    }

    /// Takes in how long each rank has worked, and says whether the shares have changed.
    pub(super) fn follow(&mut self, seconds: &[f64]) -> bool {
        let Some(damping) = self.damping else { return false };
        let speeds: Vec<_> = self.segments.iter().map(|(rank, length)| length / seconds[*rank].max(1e-9)).collect();
        let total: f64 = speeds.iter().sum();
        let slowest = self.segments.iter().map(|it| it.0).max_by(|a, b| seconds[*a].total_cmp(&seconds[*b]));
        let laggard = slowest.filter(|rank| seconds[*rank] * total > 1.0 + TOLERANCE);
        let was_late =
            |rank: usize| self.laggard.is_some_and(|earlier| seconds[earlier] * total > 1.0 || earlier == rank);
        if !laggard.is_some_and(was_late) {
            self.laggard = laggard;
            return false;
        }
        let least = LEAST_SHARE / self.segments.len() as f64;
        let damped = |(&(rank, old), speed): (&(usize, f64), f64)| {
            (rank, (damping * old + (1.0 - damping) * speed / total).max(least.min(old)))
        };
        *self = Self { laggard, ..Self::new(self.segments.iter().zip(speeds).map(damped), self.damping) };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(shares: &mut Shares, speeds: &[f64]) -> bool {
        shares.follow(&Vec::from_iter(speeds.iter().enumerate().map(|(rank, speed)| shares.of(rank) / speed)))
    }

    #[test]
    fn parts_tile_the_range() {
        assert_eq!(Shares::even(3).cut(600, 1), [(0, 0..200), (1, 200..400), (2, 400..600)]);
        assert_eq!(Shares::even(2).cut(8, 2), [(0, 0..2), (1, 2..4), (0, 4..6), (1, 6..8)]);
        assert_eq!(Shares::even(4).cut(1, 1), [(1, 0..1)]);
        assert_eq!(Shares::new([(1, 0.25), (1, 0.5), (2, 0.0), (0, 0.25)], None).cut(8, 1), [(1, 0..6), (0, 6..8)]);
        assert_eq!(Shares::even(7).cut(u64::MAX - 1, 1)[6].1.end, u64::MAX - 1);
    }

    #[test]
    fn shares_move_halfway_to_the_speeds_and_then_rest() {
        let (mut shares, speeds) = (Shares::even(2), [3.0, 1.0]);
        assert!(!follow(&mut shares, &speeds) && follow(&mut shares, &speeds));
        assert_eq!(shares.of(0), 0.625);
        let changes = (0..20).filter(|_| follow(&mut shares, &speeds)).count();
        assert!(changes <= 4 && (shares.of(0) - 0.75).abs() < 0.0125, "{changes} {shares:?}");
        (0..8).for_each(|_| _ = follow(&mut shares, &[1.0, 3.0]));
        assert!((shares.of(0) - 0.25).abs() < 0.0125, "{shares:?}");
    }

    #[test]
    fn noise_and_fixed_shares_move_nothing() {
        let mut shares = Shares::even(2);
        assert!((0..20).all(|window| !follow(&mut shares, if window % 2 == 0 { &[1.0, 2.0] } else { &[2.0, 1.0] })));
        let mut fixed = Shares::new([(0, 1.0), (1, 1.0)], None);
        assert!((0..20).all(|_| !follow(&mut fixed, &[1.0, 9.0])));
    }
}
