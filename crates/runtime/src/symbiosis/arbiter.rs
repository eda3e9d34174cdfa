//! Lets the threads of tasks wait for what a device's policy grants them, and records its decisions.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use loopcast_drivers::LANES;
use serde_json::{Map, json};

use super::model::{Hardware, UNITS};
use super::policy::{Entrant, Grant, Policy, Precedence, Verdict};
use crate::settings::Settings;
use crate::tasks::{Contending, Standing};
use crate::trace::rounded_microseconds as microseconds;
use crate::{lock, sleep_while};

pub struct Arbiter {
    track: String,
    settings: Arc<Settings>,
    state: Mutex<State>,
    news: Condvar,
    start: Instant,
}

struct State {
    policy: Policy,
    /// The device's first queue is for launches that do not come here.
    free_lanes: Vec<usize>,
    sleepers: usize,
}

/// One launch's place with an arbiter.
pub struct Entry {
    arbiter: Arc<Arbiter>,
    id: u64,
    label: String,
    /// The device's queue that is its own.
    pub lane: usize,
    granted: Option<(Grant, Instant)>,
    waited_seconds: f64,
    /// Under a free-for-all, its one slice, which the policy never hears of.
    unasked: Option<Grant>,
    _contending: Contending,
}

impl Arbiter {
    pub fn new(device: &str, hardware: Hardware, settings: Arc<Settings>) -> Arc<Self> {
        let state = State { policy: Policy::new(hardware), free_lanes: (1..LANES).rev().collect(), sleepers: 0 };
        let track = format!("{device} scheduler");
        Arc::new(Self { track, settings, state: state.into(), news: Condvar::new(), start: Instant::now() })
    }

    /// Whether a launch of a task should enter, and if so, whether with more shapes than the plain one.
    pub fn is_for(&self, standing: &Standing, key: u64, size: f64) -> Option<bool> {
        let policy = &mut lock(&self.state).policy;
        (standing.is_urgent || policy.is_for(key, size)).then(|| !standing.is_urgent && policy.wants_shapes(key))
    }

    pub fn enter(self: &Arc<Self>, standing: &Standing, entrant: Entrant) -> Entry {
        let (contending, expects_rivals) = standing.contend();
        // The last lane is kept for urgent work.
        let mut state =
            self.sleep_while(lock(&self.state), |it| it.free_lanes.len() <= usize::from(!standing.is_urgent));
        let (lane, label) = (state.free_lanes.pop().unwrap_or(0), entrant.label.clone());
        let whole = Grant { groups: 0..entrant.shapes[0].groups, ..Grant::default() };
        let unasked = self.settings.options.free_for_all.then_some(whole);
        let id = if unasked.is_some() {
            0
        } else {
            state
                .policy
                .enter(entrant, Precedence { rank: standing.rank, is_urgent: standing.is_urgent, expects_rivals })
        };
        Entry {
            arbiter: self.clone(),
            id,
            label,
            lane,
            granted: None,
            waited_seconds: 0.0,
            unasked,
            _contending: contending,
        }
    }

    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn sleep_while<'a>(
        &self,
        mut state: MutexGuard<'a, State>,
        must_wait: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        state.sleepers += 1;
        state = sleep_while(&self.news, state, must_wait);
        state.sleepers -= 1;
        state
    }

    fn announce(&self, state: &mut State) {
        state.policy.closed_verdicts().into_iter().for_each(|verdict| self.trace_verdict(verdict));
        if state.sleepers > 0 {
            self.news.notify_all();
        }
    }

    fn trace_verdict(&self, verdict: Verdict) {
        let Some(trace) = &self.settings.trace else { return };
        let details = json!({
            "loops": verdict.labels,
            "together": verdict.resident.is_some(),
            "groups_per_unit": verdict.resident,
            "apart_us": microseconds(verdict.apart_seconds),
            "predicted_us": microseconds(verdict.predicted_seconds),
            "measured_us": microseconds(verdict.measured_seconds),
        });
        let name = verdict.labels.join(if verdict.resident.is_some() { " with " } else { " before " });
        trace.instant_event(&self.track, "pair", name, self.start + Duration::from_secs_f64(verdict.since), details);
    }
}

impl Entry {
    /// Says that its last slice has ended, and waits for the next, if there is one.
    pub fn next(&mut self) -> Option<Grant> {
        if self.unasked.is_some() {
            return self.unasked.take();
        }
        let (arbiter, id, asked) = (self.arbiter.clone(), self.id, Instant::now());
        let (mut state, mut grant) = (lock(&arbiter.state), None);
        self.end_slice(&mut state);
        arbiter.announce(&mut state);
        let mut state = arbiter.sleep_while(state, |State { policy, .. }| {
            grant = policy.has(id).then(|| policy.grant(id, arbiter.now()));
            matches!(grant, Some(None))
        });
        // Its partner may have been chosen just now.
        arbiter.announce(&mut state);
        self.granted = grant.flatten().map(|grant| (grant, Instant::now()));
        self.waited_seconds += asked.elapsed().as_secs_f64();
        self.granted.as_ref().map(|(grant, _)| grant.clone())
    }

    /// Says that it wants no more slices, and gives the time that it has waited for them.
    pub fn finish(mut self) -> f64 {
        let arbiter = self.arbiter.clone();
        self.end_slice(&mut lock(&arbiter.state));
        self.waited_seconds
    }

    fn end_slice(&mut self, state: &mut State) {
        if let Some((grant, since)) = self.granted.take() {
            state.policy.end_slice(self.id, self.arbiter.now());
            self.trace_slice(&grant, since);
        }
    }

    fn trace_slice(&self, grant: &Grant, since: Instant) {
        let Some(trace) = &self.arbiter.settings.trace else { return };
        let busy = UNITS
            .iter()
            .zip(grant.busy)
            .map(|(unit, share)| ((*unit).into(), ((share * 100.0).round() / 100.0).into()));
        let groups = grant.groups.end - grant.groups.start;
        let details = json!({
            "reason": grant.reason,
            "first_group": grant.groups.start,
            "groups": groups,
            "shape": grant.shape,
            "stretch": grant.width.map_or(1, |width| groups.div_ceil(width)),
            "busy": Map::from_iter(busy),
            "predicted_us": microseconds(grant.predicted_seconds),
            "measured_us": microseconds(since.elapsed().as_secs_f64()),
        });
        trace.host_event(&self.arbiter.track, "slice", &self.label, since, details);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut state = lock(&self.arbiter.state);
        state.policy.leave(self.id);
        state.free_lanes.push(self.lane);
        self.arbiter.announce(&mut state);
    }
}
