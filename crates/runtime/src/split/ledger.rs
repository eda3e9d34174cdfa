//! Handing out the iterations of one launch. They are counted from 0.
//!
//! Each member has a run of its own. If the order is fixed, it takes that whole. Otherwise it takes bites that suit its speed so
//! far, and then goes on with the far end of whichever run is longest.

use std::ops::Range;

use super::balance::{Measured, Order, Share};

/// A member whose speed is not known starts with this share of the range, and each bite is at most so many times the last.
const PROBE: f64 = 1.0 / 2048.0;
const GROWTH: f64 = 4.0;
/// Bites stay within these shares of the range, times the member's part in the speed of all.
const LEAST_BITE: f64 = 0.02;
const MOST_BITE: f64 = 0.25;
/// Where iterations are uneven, a member may only seem fast, so no bite is more than this share of the range.
const MOST_UNEVEN_BITE: f64 = 1.0 / 64.0;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Active,
    /// It works only if all that were active have failed.
    Reserve,
    Out,
}

struct Worker {
    role: Role,
    own: Range<u64>,
    /// Seconds for each iteration, lately.
    pace: Option<f64>,
    /// Its last bite, until its speed is known from before.
    last_bite: Option<u64>,
    first_bite: u64,
    done: u64,
    timed: u64,
    took: Took,
}

#[derive(Clone, Copy, Default)]
pub struct Took {
    pub seconds: f64,
    /// Those of them that brought data to the device.
    pub moving_seconds: f64,
}

pub struct Ledger {
    trips: u64,
    is_fixed: bool,
    is_uneven: bool,
    is_exploring: bool,
    workers: Vec<Worker>,
    /// What failed members have left.
    orphans: Vec<Range<u64>>,
    has_untimed: bool,
}

fn length(run: &Range<u64>) -> u64 {
    run.end - run.start
}

fn bite_off(run: &mut Range<u64>, most: u64, from_end: bool) -> Range<u64> {
    let size = most.min(length(run));
    let cut = if from_end { run.end - size } else { run.start + size };
    if from_end { cut..std::mem::replace(&mut run.end, cut) } else { std::mem::replace(&mut run.start, cut)..cut }
}

/// Runs in a row, in proportion to some shares. Each share that is not 0 has an iteration, if there are enough.
fn runs(trips: u64, shares: &[f64]) -> Vec<Range<u64>> {
    let (total, mut before, mut start) = (shares.iter().sum::<f64>(), 0.0, 0);
    let run = |(member, share): (usize, &f64)| {
        before += share;
        let later = shares[member + 1..].iter().filter(|share| **share > 0.0).count() as u64;
        let wanted = if later == 0 {
            trips
        } else {
            ((before / total * trips as f64).round() as u64).min(trips.saturating_sub(later))
        };
        let end = if *share > 0.0 { wanted.max(start + 1).min(trips) } else { start };
        std::mem::replace(&mut start, end)..end
    };
    shares.iter().enumerate().map(run).collect()
}

impl Ledger {
    /// There may be more members than the order has shares.
    pub fn new(trips: u64, order: &Order, members: usize) -> Self {
        let mut runs = runs(trips, &order.shares).into_iter();
        let worker = |member: usize| {
            let (own, pace) = (runs.next().unwrap_or(0..0), order.seconds.get(member).map(|all| all / trips as f64));
            let first_bite =
                (order.openings.get(member).map_or(PROBE, |share| share.max(PROBE)) * trips as f64).ceil() as u64;
            let role = if own.is_empty() { Role::Reserve } else { Role::Active };
            Worker {
                role,
                own,
                pace,
                last_bite: pace.is_none().then_some(0),
                first_bite,
                done: 0,
                timed: 0,
                took: Took::default(),
            }
        };
        let workers = (0..members).map(worker).collect();
        let (is_uneven, is_exploring) = (order.is_uneven, order.seconds.is_empty());
        Self {
            trips,
            is_fixed: order.is_fixed,
            is_uneven,
            is_exploring,
            workers,
            orphans: Vec::new(),
            has_untimed: false,
        }
    }

    fn left(&self) -> u64 {
        self.workers.iter().map(|it| &it.own).chain(&self.orphans).map(length).sum()
    }

    /// Whether all iterations have been handed out.
    pub fn is_empty(&self) -> bool {
        self.left() == 0
    }

    /// The most that a member should take now, or 0 if the others would be done with everything sooner.
    fn appetite(&self, own: &Worker) -> u64 {
        let Some(pace) = own.pace else { return own.first_bite };
        let paces = self.workers.iter().filter(|it| it.role == Role::Active).filter_map(|it| it.pace);
        let (part, fastest) = (1.0 / pace / paces.clone().map(f64::recip).sum::<f64>(), paces.fold(pace, f64::min));
        let (fair, all) = (self.left() as f64 * part, self.trips as f64 * part);
        if fair < 0.5 && pace > fastest {
            return 0;
        }
        let bite = match self.is_uneven {
            true => (fair / 4.0).max((all * LEAST_BITE / 4.0).min(fair)).min(self.trips as f64 * MOST_UNEVEN_BITE),
            false => (fair / 2.0).clamp((all * LEAST_BITE).min(fair), all * MOST_BITE),
        };
        bite.min(own.last_bite.map_or(bite, |last| last as f64 * GROWTH)).ceil() as u64
    }

    /// A member's next part, if it should have one.
    pub fn take(&mut self, member: usize) -> Option<Range<u64>> {
        let own = Some(&self.workers[member]).filter(|it| it.role == Role::Active)?;
        let most = Some(if self.is_fixed { u64::MAX } else { self.appetite(own) }).filter(|most| *most > 0)?;
        // The first and the last work towards each other, so that each keeps to one run.
        let last = self.workers.iter().rposition(|it| it.role == Role::Active).filter(|last| *last > 0);
        let longest = (0..self.workers.len()).max_by_key(|other| length(&self.workers[*other].own))?;
        self.orphans.retain(|run| !run.is_empty());
        let part = match self.orphans.last_mut() {
            _ if !self.workers[member].own.is_empty() => {
                bite_off(&mut self.workers[member].own, most, last == Some(member))
            }
            Some(orphan) => bite_off(orphan, most, false),
            None if self.is_fixed => return None,
            None => bite_off(&mut self.workers[longest].own, most, last != Some(longest)),
        };
        self.workers[member].last_bite.iter_mut().for_each(|last| *last = length(&part).max(*last));
        Some(part).filter(|part| !part.is_empty())
    }

    /// A part is done. It has no time if it was a kernel's first run.
    pub fn finish(&mut self, member: usize, part: &Range<u64>, took: Option<Took>) {
        let own = &mut self.workers[member];
        own.done += length(part);
        self.has_untimed |= took.is_none();
        if let Some(Took { seconds, moving_seconds }) = took {
            own.timed += length(part);
            own.took =
                Took { seconds: own.took.seconds + seconds, moving_seconds: own.took.moving_seconds + moving_seconds };
            own.pace = Some(seconds.max(1e-9) / length(part) as f64);
        }
    }

    /// A member has failed, and others must do this part and the rest of its run.
    pub fn fail(&mut self, member: usize, part: Range<u64>) {
        self.workers[member].role = Role::Out;
        self.has_untimed = true;
        self.orphans.extend([part, std::mem::take(&mut self.workers[member].own)]);
    }

    /// If no member is active, calls up the first reserve. Says whether any is active then.
    pub fn reinforce(&mut self) -> bool {
        self.workers.iter().any(|it| it.role == Role::Active)
            || self.workers.iter_mut().find(|it| it.role == Role::Reserve).map(|it| it.role = Role::Active).is_some()
    }

    /// What its first so many members did, in a launch that took so long.
    pub fn measured(&self, members: usize, seconds: f64) -> Measured {
        // Data may stay where it has been brought. If it does not, the next launches will show that.
        let counted = |took: Took| took.seconds - if self.is_exploring { took.moving_seconds } else { 0.0 };
        let share = |it: &Worker| Share {
            done: it.done as f64 / self.trips as f64,
            seconds: it.took.seconds,
            seconds_for_all: (it.timed > 0).then(|| counted(it.took).max(1e-9) * self.trips as f64 / it.timed as f64),
        };
        Measured {
            shares: self.workers[..members].iter().map(share).collect(),
            seconds: (!self.has_untimed).then_some(seconds),
        }
    }
}
