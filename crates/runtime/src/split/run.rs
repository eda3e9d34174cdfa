//! One start of a launch, on several members at once.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use super::balance::{Measured, Order};
use super::histograms::Histogram;
use super::ledger::{Ledger, Took};
use super::parts::{Done, Failure, Ground, Whole};
use super::{Member, helpers};
use crate::launch::{Address, Launch, SavedOnHost, Touched, ready_for_cpu};
use crate::memory::{Purpose, Residence};
use crate::{lock, sleep_while};

/// A launch that is being shared. It belongs to the host program's thread.
pub struct Split {
    shared: Arc<Shared>,
    /// How many of the members have shares. The CPU follows them as a reserve, unless it is one.
    named: usize,
    inputs: Vec<u64>,
    saved: Vec<SavedOnHost>,
    start: Instant,
    /// The CPU's part, and when it began.
    on_cpu: Option<(Range<u64>, Instant)>,
}

struct Shared {
    whole: Whole,
    members: Vec<Member>,
    state: Mutex<State>,
    news: Condvar,
}

struct State {
    ledger: Ledger,
    running: Vec<(usize, Ground)>,
    done: Vec<Done>,
    helpers: usize,
    has_failed_requirement: bool,
    faults: Vec<(usize, String)>,
    error: Option<String>,
}

/// How a launch was shared.
pub struct Division {
    /// The inputs with the results among them, or `None` if a requirement failed and all has been put back.
    pub values: Option<Vec<u64>>,
    /// The member and the iterations of each part, in the order of the range.
    pub parts: Vec<(Member, u64)>,
    /// The members that could not go on, with the reasons.
    pub faults: Vec<(Member, String)>,
    pub measured: Measured,
    pub start: Instant,
}

impl State {
    fn is_stopped(&self) -> bool {
        self.has_failed_requirement || self.error.is_some()
    }

    fn take(&mut self, member: usize) -> Option<Range<u64>> {
        if self.is_stopped() { None } else { self.ledger.take(member) }
    }
}

impl Shared {
    /// Waits until no running part is in the way of this one, and gives what it touches.
    fn begin(&self, member: usize, trips: &Range<u64>) -> Result<Vec<Touched>, String> {
        let touched = self.whole.touched(trips)?;
        let ground = Ground::of(&touched, &self.whole.histograms);
        let is_blocked = |state: &mut State| state.running.iter().any(|(_, other)| other.conflicts(&ground));
        sleep_while(&self.news, lock(&self.state), is_blocked).running.push((member, ground));
        Ok(touched)
    }

    fn end(&self, member: usize, trips: Range<u64>, ended: Result<Done, Failure>) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        state.running.retain(|(other, _)| *other != member);
        match ended {
            Ok(done) => {
                match done.fault {
                    Some(_) => state.ledger.fail(member, 0..0),
                    None => state.ledger.finish(member, &trips, done.took),
                }
                state.done.push(done);
            }
            Err(Failure::Requirement) => state.has_failed_requirement = true,
            Err(Failure::Member(reason)) => {
                state.ledger.fail(member, trips);
                state.faults.push((member, reason));
            }
        }
        self.news.notify_all();
        state
    }

    /// Has a device run parts for as long as it gets any.
    fn serve(&self, member: usize, first: Range<u64>) {
        let mut next = self.members[member].device().zip(Some(first));
        while let Some((device, trips)) = next {
            let run = || {
                self.begin(member, &trips)
                    .map_err(Failure::Member)
                    .and_then(|_| self.whole.run_on(device, member, trips.clone()))
            };
            let ended = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
                let error = format!("loopcast failed in the middle of a loop on {}; please report this", device.id);
                Err(Failure::Member(lock(&self.state).error.insert(error).clone()))
            });
            next = Some(device).zip(self.end(member, trips, ended).take(member));
        }
    }

    fn send_helper(self: &Arc<Self>, member: usize, first: Range<u64>) {
        lock(&self.state).helpers += 1;
        let (worker, reporter, trips) = (self.clone(), self.clone(), first.clone());
        let report = move || {
            lock(&reporter.state).helpers -= 1;
            reporter.news.notify_all();
        };
        if let Err(cause) = helpers::send((Box::new(move || worker.serve(member, trips)), Box::new(report))) {
            self.end(member, first, Err(Failure::Member(format!("there is no thread to drive it ({cause})"))))
                .helpers -= 1;
        }
    }

    fn wait_for_helpers(&self) -> MutexGuard<'_, State> {
        sleep_while(&self.news, lock(&self.state), |state| state.helpers > 0)
    }

    /// Hands out again the parts whose results are gone.
    fn recover(&self, state: &mut State) {
        for part in std::mem::take(&mut state.done) {
            match self.whole.loss_of(&part) {
                None => state.done.push(part),
                Some(cause) if self.whole.take_back(&part) => {
                    let fault = self.members[part.member].device().and_then(|device| device.ensure_alive().err());
                    state.faults.push((part.member, fault.map_or(cause, |fault| fault.to_string())));
                    state.ledger.fail(part.member, part.trips);
                }
                Some(cause) => state.error = Some(cause),
            }
        }
    }
}

impl Split {
    /// Readies a range that touches so much. Nothing runs before [`Self::next_for_cpu`].
    pub fn new(
        launch: &'static Launch,
        address: Address,
        homes: &[Arc<Residence>],
        (range, touched): (&Range<i64>, &[Touched]),
        mut members: Vec<Member>,
        order: &Order,
    ) -> Result<Self, String> {
        // Earlier kernels would count as this launch's time.
        members.iter().filter_map(Member::device).for_each(|device| _ = device.drain());
        let (start, named) = (Instant::now(), members.len());
        members.extend(members.iter().all(|it| it.device().is_some()).then_some(Member::Cpu));
        let histograms = Histogram::all_of(launch, address.inputs, touched);
        let restored = address.restored_in_parts(touched)?;
        let save = |(home, residence): (usize, &Arc<Residence>)| {
            let written = touched.iter().filter(|it| it.home == home).flat_map(|it| it.written.runs()).collect();
            SavedOnHost::new(&mut residence.lock(), &restored.within(&written))
        };
        let saved = homes.iter().enumerate().filter(|_| !restored.is_empty()).map(save).collect::<Result<_, _>>()?;
        for Touched { home, needed, .. } in touched.iter().filter(|_| !order.is_fixed) {
            homes[*home].lock().acquire(needed, Purpose::Read)?;
        }

        let mut inputs = address.inputs.to_vec();
        launch.start_part(&mut inputs);
        let (regions, homes) = (address.regions.to_vec(), homes.to_vec());
        let whole = Whole { launch, inputs, range: range.clone(), regions, homes, histograms };
        let ledger = Ledger::new(launch.trips(range), order, members.len());
        let (running, done, faults, error) = Default::default();
        let state = State { ledger, running, done, helpers: 0, has_failed_requirement: false, faults, error };
        let shared = Arc::new(Shared { whole, members, state: state.into(), news: Condvar::new() });
        Ok(Self { shared, named, inputs: address.inputs.to_vec(), saved, start, on_cpu: None })
    }

    fn cpu(&self) -> usize {
        self.shared.members.iter().position(|member| member.device().is_none()).unwrap_or(0)
    }

    /// The inputs and the range of the CPU's next part, whose memory is then ready. If it gets none, the launch is over.
    pub fn next_for_cpu(&mut self) -> Option<(&[u64], Range<i64>)> {
        let (shared, cpu) = (self.shared.clone(), self.cpu());
        let mut state = lock(&shared.state);
        let trips = loop {
            let own = if state.helpers > 0 { state.take(cpu) } else { None };
            drop(state);
            let readied = match own {
                Some(trips) => self.ready(&trips).map(|()| Some(trips)),
                None => {
                    let mut state = shared.wait_for_helpers();
                    shared.recover(&mut state);
                    if state.is_stopped() || state.ledger.is_empty() {
                        return None;
                    } else if !state.ledger.reinforce() {
                        // Even the CPU has turned it down. The original loop can take over only from the start.
                        state.has_failed_requirement = true;
                        state.error =
                            state.done.first().map(|_| "no device could finish a loop that one had begun".into());
                    }
                    let parts = Vec::from_iter((0..shared.members.len()).map(|member| state.take(member)));
                    drop(state);
                    self.start_all(parts)
                }
            };
            state = lock(&shared.state);
            match readied {
                Ok(Some(trips)) => break trips,
                Ok(None) => {}
                Err(error) => {
                    state.running.retain(|(member, _)| *member != cpu);
                    state.error.get_or_insert(error);
                    shared.news.notify_all();
                }
            }
        };
        let whole = &self.shared.whole;
        self.on_cpu = Some((trips.clone(), Instant::now()));
        Some((&whole.inputs, whole.launch.part(&whole.range, trips)))
    }

    fn ready(&self, trips: &Range<u64>) -> Result<(), String> {
        let Whole { launch, homes, .. } = &self.shared.whole;
        ready_for_cpu(launch, &self.shared.begin(self.cpu(), trips)?, homes)
    }

    /// Starts the devices on their parts, and gives the CPU's. Halos cross first: later, they would wait for the kernels.
    fn start_all(&self, mut parts: Vec<Option<Range<u64>>>) -> Result<Option<Range<u64>>, String> {
        let Shared { whole, members, .. } = &*self.shared;
        for (device, trips) in members.iter().zip(&parts).filter_map(|(it, trips)| it.device().zip(trips.as_ref())) {
            for Touched { home, needed, .. } in whole.touched(trips)? {
                let mut copies = whole.homes[home].lock();
                let elsewhere = copies.away_from(device, &needed);
                copies.acquire(&elsewhere, Purpose::Read)?;
            }
        }
        let own = parts[self.cpu()].take();
        own.iter().try_for_each(|trips| self.ready(trips))?;
        for (member, trips) in parts.into_iter().enumerate().filter_map(|(member, trips)| Some((member, trips?))) {
            self.shared.send_helper(member, trips);
        }
        Ok(own)
    }

    /// The CPU's part has ended, with its results among these values, unless it failed.
    pub fn cpu_ran(&mut self, values: Option<&[u64]>) {
        let Some((trips, start)) = self.on_cpu.take() else { return };
        let (member, took, (copies, fault, writes)) = (
            self.cpu(),
            Some(Took { seconds: start.elapsed().as_secs_f64(), moving_seconds: 0.0 }),
            Default::default(),
        );
        let ended = match values {
            Some(values) => {
                Ok(Done { member, trips: trips.clone(), values: values.into(), copies, took, fault, writes })
            }
            None if self.shared.whole.launch.facts().speculative => Err(Failure::Requirement),
            // It has turned the part down before writing anything, as it does when a histogram is too large.
            None => Err(Failure::Member(String::new())),
        };
        drop(self.shared.end(member, trips, ended));
    }

    pub fn launch(&self) -> &'static Launch {
        self.shared.whole.launch
    }

    /// Merges the parts, once the CPU gets no more.
    pub fn finish(&mut self) -> Result<Division, String> {
        let (Shared { whole, members, .. }, mut state) = (&*self.shared, self.shared.wait_for_helpers());
        state.error.take().map_or(Ok(()), Err)?;
        state.done.sort_by_key(|part| part.trips.start);
        let (launch, done, mut values) = (whole.launch, &state.done, self.inputs.clone());
        if state.has_failed_requirement {
            self.saved.iter().zip(&whole.homes).for_each(|(saved, home)| saved.put_back(&mut home.lock()));
        } else {
            for Histogram { home, span, .. } in &whole.histograms {
                whole.homes[*home].lock().acquire(&span.clone().into(), Purpose::Write)?;
            }
            done.iter().flat_map(|part| &part.copies).for_each(|copy| copy.merge());
            launch.merge_parts(&mut values, &Vec::from_iter(done.iter().map(|part| &part.values[..])));
        }
        Ok(Division {
            values: (!state.has_failed_requirement).then_some(values),
            parts: done.iter().map(|part| (members[part.member].clone(), part.trips.end - part.trips.start)).collect(),
            faults: state.faults.iter().map(|(member, reason)| (members[*member].clone(), reason.clone())).collect(),
            measured: state.ledger.measured(self.named, self.start.elapsed().as_secs_f64()),
            start: self.start,
        })
    }

    /// The inputs as they were.
    pub fn inputs(&self) -> &[u64] {
        &self.inputs
    }
}

impl Drop for Split {
    /// The helpers use the program's memory.
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        state.running.retain(|(member, _)| *member != self.cpu());
        state.error.get_or_insert_default();
        self.shared.news.notify_all();
        drop(state);
        drop(self.shared.wait_for_helpers());
    }
}
