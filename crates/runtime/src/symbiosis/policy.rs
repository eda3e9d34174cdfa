//! Which launches run next on a device, in which shapes, and for how long. It has no clock and no threads of its own.
//!
//! The launch of the oldest task always runs, so none starves. It gets the partner that suits it best, if any does.

use std::collections::HashMap;
use std::ops::Range;

use super::model::{ByUnit, Character, Demands, Hardware, Shape};
use super::pairs::{self, Corrections, Pairing, Side, WORTHWHILE};
use crate::samples::Samples;

/// Shorter launches would lose more by waiting for each other than they could gain.
const LONG_SECONDS: f64 = 1e-3;
/// The length of a slice, and the rounds of active groups that it has at least. Short slices cost a little, so a device gets
/// them only once it has had an urgent task.
const USUAL_SLICE: (f64, u64) = (20e-3, 4);
const SHORT_SLICE: (f64, u64) = (2e-3, 1);
/// A launch of unknown length starts with this share of itself, and each slice is at most so many times the last.
const PROFILE_SHARE: f64 = 1.0 / 16.0;
const GROWTH: f64 = 4.0;
/// The share that a launch starts with, if a partner may be on its way.
const OPENING_SHARE: f64 = 1.0 / 8.0;
/// One that has found no partner so many times in a row seldom waits for one any more.
const HOPEFUL: u64 = 23;
/// After so many urgent slices, an ordinary one runs.
const MOST_URGENT_IN_A_ROW: u32 = 8;
/// What a launch must have lost for want of other shapes, before they are built.
const BUILD_SECONDS: f64 = 0.02;
const MOST_RECORDS: usize = 4096;

/// A launch that wants the device.
pub struct Entrant {
    /// The same for each start of one loop.
    pub key: u64,
    pub label: String,
    /// Any measure of its work, to which its time is proportional.
    pub size: f64,
    pub demands: Demands,
    /// The first is the plain one.
    pub shapes: Vec<Shape>,
}

/// Its task's place among the others.
#[derive(Clone, Copy)]
pub struct Precedence {
    pub rank: u64,
    pub is_urgent: bool,
    pub expects_rivals: bool,
}

/// One slice that may run.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    /// A place among the entrant's shapes.
    pub shape: usize,
    pub groups: Range<u64>,
    /// The most groups that may be active, if the device is shared.
    pub width: Option<u64>,
    /// `alone`, `paired`, `profile` or `urgent`.
    pub reason: &'static str,
    pub predicted_seconds: f64,
    pub busy: ByUnit,
}

/// What was decided for two launches.
#[derive(Clone, Debug)]
pub struct Verdict {
    ids: [u64; 2],
    keys: [u64; 2],
    pub labels: [String; 2],
    pub since: f64,
    /// If they run together, the groups of each on a compute unit.
    pub resident: Option<[u64; 2]>,
    /// The device's time for what was left of both: one after the other, as decided, and as it was.
    pub apart_seconds: f64,
    pub predicted_seconds: f64,
    pub measured_seconds: f64,
    /// Whether that time is fit to learn from.
    is_sound: bool,
}

#[derive(Default)]
struct Record {
    /// Seconds alone, for each of its size.
    pace: Samples,
    starts: u64,
    regret: f64,
    /// The verdicts since it last had a partner.
    times_apart: u64,
}

struct Slice {
    grant: Grant,
    since: f64,
    resident: u64,
    /// How it was to run beside which launch, and for how long it has.
    beside: Option<(pairs::Place, u64)>,
    seconds_beside: f64,
}

struct Contender {
    id: u64,
    entrant: Entrant,
    precedence: Precedence,
    /// Its time alone, from earlier starts.
    known_seconds: Option<f64>,
    /// The share of it that has been timed alone, and that time.
    timed: (f64, f64),
    /// Its last slice.
    last: Option<Grant>,
    running: Option<Slice>,
}

pub struct Policy {
    hardware: Hardware,
    contenders: Vec<Contender>,
    pair: Option<([u64; 2], Pairing)>,
    verdicts: Vec<Verdict>,
    records: HashMap<u64, Record>,
    corrections: Corrections,
    slice: (f64, u64),
    urgent_in_a_row: u32,
    entries: u64,
    now: f64,
}

impl Contender {
    fn share_of(&self, shape: usize, groups: u64) -> f64 {
        groups as f64 / self.entrant.shapes[shape].groups as f64
    }

    fn seconds(&self) -> Option<f64> {
        self.known_seconds.or((self.timed.0 > 0.0).then(|| self.timed.1 / self.timed.0))
    }

    fn character(&self, hardware: &Hardware) -> Character {
        hardware.character(&self.entrant.demands, &self.entrant.shapes[0], self.seconds())
    }

    /// The share that is still to run, with a guess for a slice that is running.
    fn left(&self, now: f64) -> f64 {
        let unfinished = |Slice { grant, since, .. }: &Slice| {
            self.share_of(grant.shape, grant.groups.end - grant.groups.start)
                * (1.0 - (now - since) / grant.predicted_seconds).max(0.0)
        };
        1.0 - self.last.as_ref().map_or(0.0, |last| self.share_of(last.shape, last.groups.end))
            + self.running.as_ref().map_or(0.0, unfinished)
    }

    /// Once it has begun, its groups must keep their numbers.
    fn shapes(&self) -> impl Iterator<Item = (usize, &Shape)> {
        let thinning = self.last.as_ref().map(|last| self.entrant.shapes[last.shape].thinning);
        self.entrant.shapes.iter().enumerate().filter(move |(_, shape)| thinning.is_none_or(|it| it == shape.thinning))
    }

    fn side(&self, hardware: &Hardware, now: f64) -> Side<'_> {
        let running = self.running.as_ref();
        Side {
            key: self.entrant.key,
            character: self.character(hardware),
            left: self.left(now),
            shapes: self.shapes().filter(|(place, _)| running.is_none_or(|it| it.grant.shape == *place)).collect(),
            resident: running.map(|it| it.resident),
        }
    }
}

impl Policy {
    pub fn new(hardware: Hardware) -> Self {
        let (contenders, pair, verdicts, records, corrections) = Default::default();
        let slice = USUAL_SLICE;
        Self {
            hardware,
            contenders,
            pair,
            verdicts,
            records,
            corrections,
            slice,
            urgent_in_a_row: 0,
            entries: 0,
            now: 0.0,
        }
    }

    fn record(&mut self, key: u64) -> &mut Record {
        if self.records.len() >= MOST_RECORDS && !self.records.contains_key(&key) {
            self.records.clear();
        }
        self.records.entry(key).or_default()
    }

    /// Whether a launch should ask for slices. Short ones do ever more rarely, to see that they are still short.
    pub fn is_for(&mut self, key: u64, size: f64) -> bool {
        let record = self.record(key);
        record.starts += 1;
        record.pace.get().is_none_or(|pace| pace * size >= LONG_SECONDS) || record.starts.is_power_of_two()
    }

    /// Whether a launch should come with shapes other than the plain one.
    pub fn wants_shapes(&mut self, key: u64) -> bool {
        self.record(key).regret >= BUILD_SECONDS
    }

    /// Gives the number by which it is known from now on.
    pub fn enter(&mut self, entrant: Entrant, mut precedence: Precedence) -> u64 {
        self.entries += 1;
        self.slice = if precedence.is_urgent { SHORT_SLICE } else { self.slice };
        let record = self.record(entrant.key);
        precedence.expects_rivals &= record.times_apart < HOPEFUL || record.starts.is_multiple_of(HOPEFUL);
        let known_seconds = record.pace.get().map(|pace| pace * entrant.size);
        let (id, timed) = (self.entries, (0.0, 0.0));
        self.contenders.push(Contender { id, entrant, precedence, known_seconds, timed, last: None, running: None });
        self.contenders.sort_by_key(|it| (!it.precedence.is_urgent, it.precedence.rank));
        id
    }

    fn place_of(&self, id: u64) -> Option<usize> {
        self.contenders.iter().position(|it| it.id == id)
    }

    /// Whether it has slices left.
    pub fn has(&self, id: u64) -> bool {
        self.place_of(id).is_some()
    }

    fn advance(&mut self, now: f64) {
        let seconds = now - std::mem::replace(&mut self.now, now);
        let running: Vec<_> = self.contenders.iter().filter(|it| it.running.is_some()).map(|it| it.id).collect();
        for verdict in self.verdicts.iter_mut().filter(|it| it.ids.iter().any(|id| running.contains(id))) {
            verdict.measured_seconds += seconds;
            verdict.is_sound &= running.iter().all(|id| verdict.ids.contains(id));
        }
        let slices = self.contenders.iter_mut().filter_map(|it| it.running.as_mut());
        slices.filter(|_| running.len() > 1).for_each(|slice| slice.seconds_beside += seconds);
    }

    /// The launch that must run by itself now, if any, and why.
    fn loner(&self) -> Option<(u64, &'static str)> {
        let mut ordinary = self.contenders.iter().filter(|it| !it.precedence.is_urgent);
        match self.contenders.first().filter(|first| first.precedence.is_urgent) {
            Some(urgent) => Some(match ordinary.next().filter(|_| self.urgent_in_a_row >= MOST_URGENT_IN_A_ROW) {
                Some(passed_over) => (passed_over.id, "alone"),
                None => (urgent.id, "urgent"),
            }),
            None => ordinary.find(|it| self.pair.is_none() && it.seconds().is_none()).map(|it| (it.id, "profile")),
        }
    }

    /// Looks for a partner for the first launch, among those that have not been weighed with it.
    fn match_up(&mut self) {
        let Self { hardware, contenders, verdicts, corrections, now, .. } = &*self;
        let Some((leader, others)) = contenders.split_first() else { return };
        if others.iter().any(|it| it.running.is_some()) {
            return;
        }
        let own = leader.side(hardware, *now);
        let is_new =
            |other: &&Contender| !verdicts.iter().any(|it| it.ids.contains(&leader.id) && it.ids.contains(&other.id));
        let weigh = |other: &Contender| {
            let side = other.side(hardware, *now);
            let apart = own.left * own.character.seconds + side.left * side.character.seconds;
            let best = |as_if| pairs::best(hardware, corrections, [&own, &side], as_if);
            let [pairing, wished] = [false, true].map(|as_if| best(as_if).filter(|it| it.throughput() >= WORTHWHILE));
            let seconds = pairing.map_or(apart, |it| it.seconds);
            let verdict = Verdict {
                ids: [leader.id, other.id],
                keys: [own.key, side.key],
                labels: [leader, other].map(|it| it.entrant.label.clone()),
                since: *now,
                resident: pairing.map(|it| it.places.map(|place| place.resident)),
                apart_seconds: apart,
                predicted_seconds: seconds,
                measured_seconds: 0.0,
                is_sound: leader.known_seconds.and(other.known_seconds).is_some(),
            };
            (verdict, pairing, wished.map_or(0.0, |wished| (seconds - wished.seconds).max(0.0)))
        };
        let mut weighed: Vec<_> = others.iter().filter(is_new).map(weigh).collect();
        // A running slice may be all that is in the way.
        weighed
            .retain(|(_, pairing, _)| pairing.is_some() || own.resident.is_none() || leader.left(f64::INFINITY) == 0.0);
        let throughput = |place: &usize| weighed[*place].1.map_or(0.0, |it| it.throughput());
        let chosen = (0..weighed.len()).rev().max_by(|a, b| throughput(a).total_cmp(&throughput(b)));
        for (place, (verdict, pairing, regret)) in weighed.into_iter().enumerate() {
            for key in verdict.keys {
                let record = self.record(key);
                record.regret += regret;
                record.times_apart = if pairing.is_some() { 0 } else { record.times_apart + 1 };
            }
            match pairing {
                Some(pairing) if chosen == Some(place) => self.pair = Some((verdict.ids, pairing)),
                Some(_) => continue,
                None => self.corrections.relent(verdict.keys),
            }
            self.verdicts.push(verdict);
        }
    }

    /// The next slice of a launch, unless it must wait.
    pub fn grant(&mut self, id: u64, now: f64) -> Option<Grant> {
        self.advance(now);
        let loner = self.loner();
        if loner.is_none() && self.pair.is_none() {
            self.match_up();
        }
        let pair = self.pair.filter(|_| loner.is_none());
        let (leader, reason) =
            loner.unwrap_or((self.contenders.first()?.id, if pair.is_some() { "paired" } else { "alone" }));
        let lineup = pair.map_or([leader; 2], |(ids, _)| ids);
        let side = lineup.iter().position(|it| *it == id)?;
        let is_in_the_way = |other: &Contender| {
            let place = lineup.iter().position(|it| *it == other.id).zip(pair).map(|(side, (_, it))| it.places[side]);
            other.running.as_ref().is_some_and(|slice| place.is_none_or(|place| slice.resident > place.resident))
        };
        if self.contenders.iter().any(is_in_the_way) {
            return None;
        }
        let partner = pair.and_then(|(ids, pairing)| Some((&self.contenders[self.place_of(ids[1 - side])?], pairing)));
        let at = self.place_of(id)?;
        let slice = self.cut(&self.contenders[at], partner, side, reason);
        let is_passing = reason == "urgent" && self.contenders.iter().any(|it| !it.precedence.is_urgent);
        self.urgent_in_a_row = if is_passing { self.urgent_in_a_row + 1 } else { 0 };
        let is_warm = self.contenders[at].entrant.shapes[slice.grant.shape].is_warm;
        self.verdicts.iter_mut().filter(|it| it.ids.contains(&id)).for_each(|it| it.is_sound &= is_warm);
        self.contenders[at].last = Some(slice.grant.clone());
        Some(self.contenders[at].running.insert(slice).grant.clone())
    }

    /// Sizes a slice. That of a pair ends no later than the partner does.
    fn cut(&self, own: &Contender, partner: Option<(&Contender, Pairing)>, side: usize, reason: &'static str) -> Slice {
        let (hardware, character) = (&self.hardware, own.character(&self.hardware));
        let place = partner.map(|(_, pairing)| pairing.places[side]);
        let number = place.map_or_else(|| own.shapes().next().map_or(0, |it| it.0), |it| it.shape);
        let shape = &own.entrant.shapes[number];
        let resident = place.map_or_else(|| hardware.resident(shape, None), |it| it.resident);
        let speed = place.map_or_else(|| hardware.speed(&character, shape, resident), |it| it.speed);
        let (all, seconds_each) = (shape.groups as f64, character.seconds / speed / shape.groups as f64);

        let (seconds, mut rounds) = self.slice;
        let partner_seconds = partner.map_or(f64::INFINITY, |(other, pairing)| {
            other.left(self.now) * other.character(hardware).seconds / pairing.places[1 - side].speed
        });
        let mut groups = seconds.min(partner_seconds) / seconds_each;
        let is_opening = own.last.is_none() && own.precedence.expects_rivals && self.contenders.len() == 1;
        if own.known_seconds.is_none() {
            let last = own.last.as_ref().map(|last| (last.groups.end - last.groups.start) as f64);
            (groups, rounds) = (groups.min(last.map_or(all * PROFILE_SHARE, |last| last * GROWTH)), 1);
        } else if is_opening || partner_seconds < seconds {
            (groups, rounds) = (if is_opening { groups.min(all * OPENING_SHARE) } else { groups }, 1);
        }
        let (width, start) = (hardware.active(shape, resident), own.last.as_ref().map_or(0, |last| last.groups.end));
        // For the sake of urgent work, a round that may be too long is cut down to a group on each compute unit.
        let may_be_long = own.seconds().is_none() || width as f64 * seconds_each > 2.0 * seconds;
        let round = if self.slice == SHORT_SLICE && may_be_long { hardware.active(shape, 1) } else { width };
        let (count, left) =
            (((groups / round as f64).round() as u64).max(rounds).saturating_mul(round), shape.groups - start);
        let count = if left.saturating_sub(count) < (count / 4).max(round) { left } else { count };
        let grant = Grant {
            shape: number,
            groups: start..start + count,
            width: place.map(|_| width),
            reason,
            predicted_seconds: count as f64 * seconds_each,
            busy: character.busy,
        };
        let beside = place.zip(partner.map(|(other, _)| other.entrant.key));
        Slice { grant, since: self.now, resident, beside, seconds_beside: 0.0 }
    }

    /// A launch's slice has ended. After its last, it leaves.
    pub fn end_slice(&mut self, id: u64, now: f64) {
        self.advance(now);
        let Some(own) = self.contenders.iter_mut().find(|it| it.id == id) else { return };
        let Some(Slice { grant, since, beside, seconds_beside, .. }) = own.running.take() else { return };
        let (seconds, share) = (now - since, own.share_of(grant.shape, grant.groups.end - grant.groups.start));
        let shape = &mut own.entrant.shapes[grant.shape];
        let (is_last, key) = (grant.groups.end == shape.groups, own.entrant.key);
        match (std::mem::replace(&mut shape.is_warm, true), beside, own.known_seconds) {
            (true, None, _) if seconds_beside == 0.0 && shape.thinning == 1 => {
                own.timed = (own.timed.0 + share, own.timed.1 + seconds);
            }
            (true, Some((place, partner)), Some(whole)) if seconds_beside > seconds / 4.0 => {
                let speed = (share * whole - (seconds - seconds_beside) * place.lone_speed) / seconds_beside;
                self.corrections.learn(key, partner, (speed / place.modelled_speed).clamp(0.1, 2.0));
                let corrected = (place.modelled_speed * self.corrections.of(key, partner, false)).min(1.0);
                if let Some((ids, pairing)) = self.pair.as_mut().filter(|(ids, _)| ids.contains(&id)) {
                    pairing.places[usize::from(ids[1] == id)].speed = corrected;
                }
                self.pair.take_if(|(_, pairing)| pairing.throughput() < 1.0);
            }
            _ => {}
        }
        if is_last {
            let (timed, size, is_known) = (own.timed, own.entrant.size, own.known_seconds.is_some());
            if timed.0 > if is_known { 0.99 } else { 0.0 } {
                self.record(key).pace.add(timed.1 / timed.0 / size);
            }
            self.leave(id);
        }
    }

    pub fn leave(&mut self, id: u64) {
        self.contenders.retain(|it| it.id != id);
        self.pair.take_if(|(ids, _)| ids.contains(&id));
    }

    /// The verdicts whose launches have both ended. Those that were wrong to pair them correct the model.
    pub fn closed_verdicts(&mut self) -> Vec<Verdict> {
        let is_closed = |verdict: &mut Verdict| !self.contenders.iter().any(|it| verdict.ids.contains(&it.id));
        let closed: Vec<_> = self.verdicts.extract_if(.., is_closed).collect();
        for it in
            closed.iter().filter(|it| it.is_sound && it.resident.is_some() && it.measured_seconds > it.apart_seconds)
        {
            self.corrections.scale(it.keys, it.apart_seconds / it.measured_seconds / WORTHWHILE);
        }
        closed
    }
}
