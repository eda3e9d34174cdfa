//! What is known of the members' speeds on one loop, and the times that follow from that.

use std::collections::VecDeque;

use super::balance::{Measured, Start, only_member};
use crate::samples::Samples;

/// Sharing is not expected to beat the best of its last so many launches, when it is weighed against one member alone.
const RECORD: usize = 4;

pub struct Loop {
    pub start: Start,
    pub seen_at: u64,
    /// By member, the seconds for each of its size: beside others, which may slow it, and alone.
    pub together: Vec<Samples>,
    pub alone: Vec<Samples>,
    /// The seconds that a shared launch takes besides its parts.
    pub overhead: Samples,
    /// The seconds for each of its size that the last shared launches really took.
    record: VecDeque<f64>,
    /// Whether its next launch moves data to new cuts, and so says nothing of speeds.
    pub is_moving: bool,
}

/// Whether two times are further apart than noise takes them.
pub fn differ(a: f64, b: f64) -> bool {
    a.max(b) > 1.5 * a.min(b)
}

impl Loop {
    pub fn new(start: Start, members: usize) -> Self {
        let (none, overhead, record) = (vec![Samples::default(); members], Samples::default(), VecDeque::new());
        Self { start, seen_at: 0, together: none.clone(), alone: none, overhead, record, is_moving: false }
    }

    pub fn has_full_record(&self) -> bool {
        self.record.len() == RECORD
    }

    pub fn measured_seconds(&self, member: usize) -> Option<f64> {
        let paces = [self.together[member], self.alone[member]];
        Some(paces.iter().filter_map(Samples::get).reduce(f64::max)? * self.start.size)
    }

    /// What a member would take for all of it, beside the others.
    pub fn seconds(&self, member: usize, slowness: &[f64]) -> f64 {
        let like = |other| Some(self.measured_seconds(other)? * slowness[member] / slowness[other]);
        self.measured_seconds(member).or_else(|| (0..slowness.len()).find_map(like)).unwrap_or(0.0)
    }

    pub fn time(&self, shares: &[f64], slowness: &[f64]) -> f64 {
        let seconds = |member| self.seconds(member, slowness);
        match only_member(shares) {
            Some(member) => self.alone[member].get().map_or_else(|| seconds(member), |pace| pace * self.start.size),
            None => {
                let longest = (0..shares.len()).map(|member| shares[member] * seconds(member)).fold(0.0, f64::max);
                longest + self.overhead.get().unwrap_or(0.0)
            }
        }
    }

    /// Members that take cores from each other always promise more from the next cut than it gives.
    pub fn proven_time(&self, shares: &[f64], slowness: &[f64]) -> f64 {
        let best = self.record.iter().copied().reduce(f64::min).filter(|_| self.has_full_record());
        self.time(shares, slowness).max(best.unwrap_or(0.0) * self.start.size)
    }

    pub fn learn(&mut self, Measured { shares, seconds }: &Measured, predicted: Option<f64>) {
        let only = only_member(&Vec::from_iter(shares.iter().map(|share| share.done)));
        if let (Some(member), Some(seconds)) = (only, seconds) {
            return self.alone[member].add(seconds / self.start.size);
        }
        let pace_of_all = |it: &Self| it.together.iter().filter_map(Samples::get).map(f64::recip).sum::<f64>().recip();
        let (all_before, mut changed) = (pace_of_all(self), Vec::new());
        for (member, all) in shares.iter().enumerate().filter_map(|(member, it)| Some((member, it.seconds_for_all?))) {
            let before = self.together[member].get();
            self.together[member].add(all / self.start.size);
            changed.extend(
                before.zip(self.together[member].get()).filter(|(old, new)| differ(*old, *new)).map(|_| member),
            );
        }
        // What those did alone is out of date, unless members have only taken cores from each other.
        let believed = seconds.map(|now| self.record.back().map_or(now, |last| now.min(last * self.start.size)));
        if differ(all_before, pace_of_all(self)) || believed.zip(predicted).is_some_and(|(a, b)| differ(a, b)) {
            self.record.retain(|_| changed.is_empty());
            changed.into_iter().for_each(|member| self.alone[member] = Samples::default());
        }
        self.record.extend(seconds.map(|seconds| seconds / self.start.size));
        self.record.drain(..self.record.len().saturating_sub(RECORD));
        let longest = shares.iter().map(|share| share.seconds).fold(0.0, f64::max);
        seconds.iter().for_each(|seconds| self.overhead.add((seconds - longest).max(0.0)));
    }
}
