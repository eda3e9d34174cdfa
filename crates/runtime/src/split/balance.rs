//! The members' shares of some loops that work on the same data, and when to change them.
//!
//! All those loops are cut in the same places, so that their data stays put. The cuts move once staying has cost as much as moving
//! the data will. What is not in use is tried again now and then, and ever more rarely.

use std::iter::repeat;

use super::speeds::{Loop, differ};
use crate::samples::Samples;

/// A smaller gain is noise, and a member with a smaller share gets nothing.
const MARGIN: f64 = 0.03;
/// A loop that has not come for so many launches no longer counts.
const MEMORY: u64 = 64;
/// A member's speed is known once it has computed for this share of a launch's time, or of its range.
const FAIR_TRY: f64 = 1.0 / 8.0;
/// The cuts that suit each of so many loops are weighed.
const MOST_TRIED: usize = 4;
/// The first trial comes after so many times its cost, and so on. Later ones keep to the last figure.
const PATIENCE: [f64; 6] = [10.0, 50.0, 100.0, 200.0, 400.0, 800.0];
/// After so many launches in a row that keep the members less busy than this, iterations are shared out as they run.
const MOST_MISSES: u32 = 3;
const BUSY: f64 = 0.88;

/// One start of a loop.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub key: u64,
    /// Any measure of its work, to which its time is proportional.
    pub size: f64,
    /// The time to move all the data that it needs, if that has been worked out.
    pub moving_seconds: Option<f64>,
    /// Whether some of that is on a device alone.
    pub is_tied: bool,
    /// Whether its data decides how long an iteration takes.
    pub is_uneven: bool,
}

/// How a launch is to be shared.
#[derive(Clone, Debug)]
pub struct Order {
    pub shares: Vec<f64>,
    /// Whether each keeps to its share.
    pub is_fixed: bool,
    /// If not, whether its iterations may differ so much that parts must stay small.
    pub is_uneven: bool,
    /// What each would take for all of it; empty if that is to be found out.
    pub seconds: Vec<f64>,
    /// If so, the share that each may start with, where that is more than a probe.
    pub openings: Vec<f64>,
    pub predicted_seconds: Option<f64>,
}

/// What a launch took.
pub struct Measured {
    pub shares: Vec<Share>,
    /// In all, unless something was built or failed meanwhile.
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Share {
    pub done: f64,
    pub seconds: f64,
    pub seconds_for_all: Option<f64>,
}

/// The shares that are thought to be fastest, and those of the fastest member alone.
struct Options {
    best: Vec<f64>,
    alone: Vec<f64>,
}

#[derive(Default)]
pub struct Balance {
    shares: Vec<f64>,
    loops: Vec<Loop>,
    /// The members' times for all loops, which stand in where one has not run a loop. Empty while they are being found out.
    slowness: Vec<f64>,
    openings: Vec<f64>,
    launches: u64,
    /// The launches before the shares may change again.
    hold: usize,
    regret: f64,
    last_step: Vec<f64>,
    /// How many times steps are halved, since they have overshot.
    damping: i32,
    trials: usize,
    /// How often in a row the fastest member has been tried alone in vain.
    lone_trials: usize,
    since_trial: f64,
    /// What it last cost to find out the members' speeds, in so many launches.
    exploring_seconds: f64,
    exploring_launches: u32,
    misses: u32,
    relapses: u32,
    stealing_left: u32,
}

impl Order {
    /// Keeps to some shares, whatever the members' speeds.
    pub fn fixed(shares: Vec<f64>) -> Self {
        Self {
            shares,
            is_fixed: true,
            is_uneven: false,
            seconds: Vec::new(),
            openings: Vec::new(),
            predicted_seconds: None,
        }
    }

    /// The member that has everything, if there is one.
    pub fn only_member(&self) -> Option<usize> {
        only_member(&self.shares)
    }
}

impl Measured {
    /// One of so many members did all of it.
    pub fn alone(member: usize, members: usize, seconds: f64) -> Self {
        let mut shares = vec![Share::default(); members];
        shares[member] = Share { done: 1.0, seconds, seconds_for_all: Some(seconds) };
        Self { shares, seconds: Some(seconds) }
    }
}

pub fn only_member(shares: &[f64]) -> Option<usize> {
    let first = shares.iter().position(|share| *share > 0.0);
    first.filter(|_| first == shares.iter().rposition(|share| *share > 0.0))
}

fn normalised(weights: impl Iterator<Item = f64> + Clone) -> Vec<f64> {
    let total: f64 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}

/// The shares of members that would each take so long for everything. Those below the `least` get none.
fn by_speed(seconds: &[f64], least: f64) -> Vec<f64> {
    let shares = normalised(seconds.iter().map(|seconds| seconds.max(1e-12).recip()));
    let least = shares.iter().copied().fold(0.0, f64::max).min(least);
    normalised(shares.iter().map(|&share| if share < least { 0.0 } else { share }))
}

/// The share of the range that changes hands.
fn distance(from: &[f64], to: &[f64]) -> f64 {
    let shifts = from.iter().zip(to).scan(0.0, |shift: &mut f64, (from, to)| {
        *shift += to - from;
        Some(shift.abs())
    });
    shifts.sum::<f64>().min(1.0)
}

impl Balance {
    pub fn new(members: usize) -> Self {
        Self { shares: vec![1.0 / members as f64; members], ..Self::default() }
    }

    pub fn knows(&self, key: u64) -> bool {
        self.loops.iter().any(|it| it.start.key == key)
    }

    /// The member that gets everything, if there is one.
    pub fn only_member(&self) -> Option<usize> {
        only_member(&self.shares).filter(|_| !self.slowness.is_empty())
    }

    /// Whether a lone member's launch must be waited for and timed.
    pub fn wants_timing(&self) -> bool {
        self.hold > 0 || self.launches % MEMORY < 2
    }

    fn place_of(&mut self, start: Start) -> usize {
        let place = self.loops.iter().position(|it| it.start.key == start.key).unwrap_or(self.loops.len());
        if place == self.loops.len() {
            self.loops.push(Loop::new(start, self.shares.len()));
        }
        let start = Start { moving_seconds: start.moving_seconds.or(self.loops[place].start.moving_seconds), ..start };
        (self.loops[place].start, self.loops[place].seen_at) = (start, self.launches);
        place
    }

    pub fn order(&mut self, start: Start) -> Order {
        let members = self.shares.len();
        if self.slowness.is_empty() {
            return Order {
                is_fixed: false,
                is_uneven: start.is_uneven,
                openings: self.openings.clone(),
                ..Order::fixed(vec![1.0 / members as f64; members])
            };
        }
        let place = self.place_of(start);
        let own = &self.loops[place];
        let predicted_seconds = Some(own.time(&self.shares, &self.slowness)).filter(|seconds| *seconds > 0.0);
        Order {
            shares: self.shares.clone(),
            // Taking over iterations whose data is on a busy device would mean waiting for it.
            is_fixed: self.stealing_left == 0
                || self.only_member().is_some()
                || start.is_tied
                || predicted_seconds.is_none(),
            is_uneven: true,
            seconds: (0..members).map(|member| own.seconds(member, &self.slowness)).collect(),
            openings: Vec::new(),
            predicted_seconds,
        }
    }

    /// Takes in what a launch took, if it was timed.
    pub fn record(&mut self, start: Start, was_fixed: bool, measured: Option<&Measured>) {
        self.launches += 1;
        let now = self.launches;
        self.loops.retain(|it| it.seen_at + MEMORY >= now);
        let (place, is_exploring) = (self.place_of(start), self.slowness.is_empty());
        if std::mem::take(&mut self.loops[place].is_moving) && was_fixed {
            return;
        }
        let predicted = (!is_exploring).then(|| self.loops[place].time(&self.shares, &self.slowness));
        measured.iter().for_each(|measured| self.loops[place].learn(measured, predicted));
        if is_exploring {
            self.exploring_seconds += measured.and_then(|it| it.seconds).unwrap_or(0.0);
            self.exploring_launches += u32::from(measured.is_some_and(|it| it.seconds.is_some()));
            if measured.is_none_or(|measured| self.needs_larger_parts(measured)) {
                return;
            }
            let speeds = (0..self.shares.len()).map(|member| self.loops[place].measured_seconds(member));
            let Some(slowness) = speeds.collect::<Option<Vec<_>>>().filter(|_| !was_fixed) else { return };
            self.slowness = slowness;
            self.loops[place].overhead = Samples::default();
        }
        let seconds = measured.and_then(|it| it.seconds);
        self.since_trial += seconds.unwrap_or_else(|| self.loops[place].time(&self.shares, &self.slowness));
        match measured {
            Some(measured) if !was_fixed => {
                self.shares = normalised(measured.shares.iter().map(|share| share.done));
                self.stealing_left = self.stealing_left.saturating_sub(1);
                // If the cuts that it found do not serve, no others are likely to.
                self.misses = if start.is_uneven { MOST_MISSES - 1 } else { 0 };
            }
            Some(measured) if seconds.is_some() => self.note_idleness(measured),
            _ => {}
        }
        self.hold = if was_fixed { self.hold.saturating_sub(1) } else { 0 };
        let Some(options) = (self.hold == 0).then(|| self.options()).flatten() else { return };
        if is_exploring {
            self.exploring_seconds -=
                f64::from(self.exploring_launches) * self.loops[place].time(&options.best, &self.slowness);
            self.settle_on(&options.best);
        } else {
            self.reconsider(options, was_fixed);
        }
    }

    /// Whether a member has spent a launch on getting ready, and so has run too little to show more than its latency.
    fn needs_larger_parts(&mut self, Measured { shares, .. }: &Measured) -> bool {
        let longest = shares.iter().map(|share| share.seconds).fold(0.0, f64::max);
        let is_untried =
            |it: &Share| it.done < FAIR_TRY && it.seconds_for_all.is_none_or(|all| all * it.done < FAIR_TRY * longest);
        let opening = |it: &Share| {
            if is_untried(it) && it.seconds_for_all.is_some() { (4.0 * it.done).min(FAIR_TRY) } else { 0.0 }
        };
        let are_growing =
            shares.iter().map(opening).zip(self.openings.iter().chain(repeat(&0.0))).any(|(next, last)| next > *last);
        self.openings = if are_growing { shares.iter().map(opening).collect() } else { Vec::new() };
        are_growing
    }

    fn note_idleness(&mut self, Measured { shares, .. }: &Measured) {
        let speed: f64 = shares.iter().filter_map(|share| share.seconds_for_all).map(f64::recip).sum();
        let longest = shares.iter().map(|share| share.seconds).fold(0.0, f64::max);
        self.misses = if longest * speed * BUSY > 1.0 { self.misses + 1 } else { 0 };
        if self.misses == MOST_MISSES {
            (self.misses, self.stealing_left) = (0, 8 << self.relapses);
            self.relapses = (self.relapses + 1).min(6);
        }
    }

    /// The time for each loop once.
    fn time(&self, shares: &[f64]) -> f64 {
        self.loops.iter().map(|it| it.time(shares, &self.slowness)).sum()
    }

    fn has_uneven_loop(&self) -> bool {
        self.loops.iter().any(|it| it.start.is_uneven)
    }

    fn moving_seconds(&self) -> f64 {
        self.loops.iter().filter_map(|it| it.start.moving_seconds).fold(0.0, f64::max)
    }

    fn options(&mut self) -> Option<Options> {
        let members = 0..self.shares.len();
        let total = |member| self.loops.iter().map(|it| it.seconds(member, &self.slowness)).sum::<f64>().max(1e-12);
        self.slowness = members.clone().map(total).collect();
        // A few uneven iterations may be much of the work.
        let least = if self.has_uneven_loop() { MARGIN / 10.0 } else { MARGIN };
        // The longest part of each loop counts, so the best cuts are those that suit one loop, or all on average.
        let each_loop = self
            .loops
            .iter()
            .map(|it| Vec::from_iter(members.clone().map(|member| it.seconds(member, &self.slowness))));
        let suited = [self.slowness.clone()]
            .into_iter()
            .chain(each_loop.take(MOST_TRIED))
            .map(|seconds| by_speed(&seconds, least));
        let shared = suited.min_by(|a, b| self.time(a).total_cmp(&self.time(b)))?;
        let each_alone = members.clone().map(|only| Vec::from_iter(members.clone().map(|it| f64::from(it == only))));
        let alone = each_alone.min_by(|a, b| self.time(a).total_cmp(&self.time(b)))?;
        let is_measured = |it: &Loop| only_member(&alone).is_some_and(|member| it.alone[member].get().is_some());
        let expected = |it: &Loop| {
            if is_measured(it) { it.proven_time(&shared, &self.slowness) } else { it.time(&shared, &self.slowness) }
        };
        let is_no_gain = self.time(&alone) <= self.loops.iter().map(expected).sum::<f64>() * (1.0 + MARGIN);
        let best = if is_no_gain { alone.clone() } else { shared };
        Some(Options { best, alone })
    }

    /// Goes as far towards some shares as a launch's time allows, since nothing says yet that data will stay where it is put.
    fn settle_on(&mut self, best: &[f64]) {
        let is_shared = only_member(best).is_none();
        let stride = (self.time(best) / (self.moving_seconds() * distance(&self.shares, best))).min(1.0);
        let goes_on = |(from, to): (&f64, &f64)| if *to > 0.0 && is_shared { from + (to - from) * stride } else { *to };
        (self.shares, self.regret, self.damping) = (normalised(self.shares.iter().zip(best).map(goes_on)), 0.0, 0);
        let is_moving = is_shared && self.moving_seconds() > MARGIN * self.time(best);
        self.loops.iter_mut().for_each(|it| it.is_moving = is_moving);
    }

    fn reconsider(&mut self, Options { best, alone }: Options, was_fixed: bool) {
        let now = self.time(&self.shares);
        let gain = now - self.time(&best);
        if gain > now * MARGIN && (was_fixed || only_member(&best).is_some()) {
            self.regret += gain / self.loops.len() as f64;
            if self.regret >= self.moving_seconds() * distance(&self.shares, &best) {
                self.step_towards(&best);
            }
            // Members that take cores from each other never come to rest. Nor do uneven loops, but a trial would lose their cuts.
            if self.hold == 0 && self.only_member().is_none() && !self.has_uneven_loop() {
                self.try_something_else(alone, now);
            }
        } else {
            (self.regret, self.damping) = (0.0, (self.damping - 1).max(0));
            self.last_step.retain(|_| self.damping > 0);
            self.try_something_else(alone, now);
        }
    }

    /// Where iterations are uneven, the speeds of one cut say little of another, and whole steps would swing for ever.
    fn step_towards(&mut self, best: &[f64]) {
        let step: Vec<_> = best.iter().zip(&self.shares).map(|(to, from)| to - from).collect();
        let turns_back = step.iter().zip(&self.last_step).map(|(a, b)| a * b).sum::<f64>() < 0.0;
        let is_small = distance(&self.shares, best) < 2.0 * self.last_step.iter().map(|it| it.abs()).sum::<f64>();
        self.damping = if turns_back && is_small { (self.damping + 1).min(2) } else { (self.damping - 1).max(0) };
        if best.iter().zip(&self.shares).any(|(to, from)| (*to > 0.0) != (*from > 0.0)) {
            return self.change_members(best.to_vec());
        }
        // While speeds are changing, a trial would tell nothing.
        self.since_trial = if differ(self.time(&self.shares), self.time(best)) { 0.0 } else { self.since_trial };
        let stride = 0.5_f64.powi(self.damping);
        self.shares.iter_mut().zip(&step).for_each(|(share, step)| *share += step * stride);
        (self.last_step, self.regret) = (step, 0.0);
        self.loops.iter_mut().for_each(|it| it.is_moving = it.start.is_tied);
    }

    /// The first launch of each loop then moves data, so only the second tells how fast it is.
    fn change_members(&mut self, shares: Vec<f64>) {
        (self.shares, self.hold, self.regret, self.since_trial) = (shares, 2 * self.loops.len(), 0.0, 0.0);
        self.last_step.clear();
    }

    /// Tries the members that have nothing; or the fastest alone, since others may take its cores or its bandwidth.
    fn try_something_else(&mut self, alone: Vec<f64>, now: f64) {
        let idle: Vec<_> = (0..self.shares.len()).filter(|member| self.shares[*member] == 0.0).collect();
        let tries_all = self.only_member().is_some() || (!idle.is_empty() && self.trials % 2 == 1);
        let cost = match tries_all {
            true if self.loops.iter().any(|it| it.start.is_tied) => {
                self.exploring_seconds + 3.0 * self.moving_seconds()
            }
            true => self.exploring_seconds,
            false => 2.0 * (self.time(&alone) - now + self.moving_seconds() * distance(&self.shares, &alone)),
        };
        self.lone_trials = if self.only_member().is_some() { 0 } else { self.lone_trials };
        let patience = PATIENCE[(if tries_all { self.trials } else { self.lone_trials }).min(PATIENCE.len() - 1)];
        let can_compare = tries_all || self.loops.iter().all(Loop::has_full_record);
        if !can_compare || self.since_trial < patience * cost.max(now / 4.0) {
            return;
        }
        (self.trials, self.since_trial) = (self.trials + 1, 0.0);
        if tries_all {
            self.slowness.clear();
            (self.exploring_seconds, self.exploring_launches) = (0.0, 0);
            for (it, member) in (0..self.loops.len()).flat_map(|it| idle.iter().map(move |member| (it, *member))) {
                (self.loops[it].together[member], self.loops[it].alone[member]) = Default::default();
            }
        } else {
            self.lone_trials += 1;
            self.change_members(alone);
        }
    }
}
