//! The offers of a host program that all ranks run: each launch is divided, or else run whole by all.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use loopcast_ir::Scalar;

use super::State;
use super::arrays::{Array, Devices};
use super::checkpoint::Entry;
use super::division::{self, Division, Request, TOO_SMALL};
use super::shares::Shares;
use super::tour::Tour;
use crate::launch::{Address, Launch, Touched};
use crate::memory::{Purpose, Ranges};
use crate::session::{Answer, Offer, Offered, Session};

/// Where iterations differ in length, and the work is at least so many cycles, it is dealt in so many rounds.
const DEALT_CYCLES: f64 = 1e7;
const ROUNDS: u64 = 16;
/// A launch with so many cycles for each rank can wait for them to draw its parts.
const DRAWN_CYCLES: f64 = 1e9;
/// A loop that is not divided gets a note if it is at least so many cycles.
const NOTED_CYCLES: f64 = 1e8;
/// Data follows new cuts within so many comparisons of speeds. At other times, memory that is freed would soon be needed again.
const MOVING_WINDOWS: u32 = 4;
const MOST_KNOWN: usize = 256;

/// A start of a launch that has been seen before. A time loop has the same few again and again.
pub struct Known {
    division: Result<Arc<Division>, String>,
    cycles: f64,
    /// The bytes that were on their way last time, and what did not wait for them.
    interior: Option<(Ranges, Option<Range<u64>>)>,
}

/// By all that a division depends on.
pub type Starts = HashMap<Vec<u64>, Known>;

/// A launch that waits for the CPU.
pub struct Running {
    launch: Option<&'static Launch>,
    tour: Option<Tour>,
}

impl State {
    /// The arrays that are spread, unless the call has been given all of each.
    fn spread<'a>(arrays: &'a mut [Array], session: &Session) -> &'a mut [Array] {
        if session.regions.is_empty() { &mut [] } else { arrays }
    }

    /// # Safety
    /// The offer must be one that generated code has made.
    pub(super) unsafe fn offer(&mut self, session: &mut Session, offer: &Offer) -> Result<Answer, String> {
        self.checkpoints.iter_mut().for_each(|it| it.take_step());
        let launch = (offer.launch)().ok();
        // SAFETY: passed on to the caller.
        let offered = launch.map(|launch| unsafe { Offered::new(launch, offer.values) });
        let mut tour = match offered {
            Some(mut offered) => match self.replay(&mut offered) {
                Some(answer) => return Ok(answer),
                None if self.turns_down(&offered) => {
                    // SAFETY: passed on to the caller.
                    return unsafe {
                        self.pass_on(Running { launch, tour: None }, offer.values, Answer::RequirementFailed)
                    };
                }
                None => self.begin(session, &offered, offer.cycles)?,
            },
            None => self.ready_for_all(session, None).map(|()| None)?,
        };
        // SAFETY: passed on to the caller.
        unsafe {
            let answer = match &mut tour {
                Some(tour) => tour.go_on(session, Self::spread(&mut self.arrays, session), offer.values, None)?,
                None => session.offer(offer)?,
            };
            self.pass_on(Running { launch, tour }, offer.values, answer)
        }
    }

    /// # Safety
    /// The values must be those of the last offer.
    pub(super) unsafe fn ran(
        &mut self,
        session: &mut Session,
        values: *mut u64,
        succeeded: bool,
    ) -> Result<Answer, String> {
        // SAFETY: passed on to the caller.
        unsafe {
            let mut answer = session.ran(values, succeeded)?;
            let Some(mut running) = self.running.take() else { return Ok(answer) };
            if let Some(tour) = &mut running.tour {
                answer = tour.go_on(session, Self::spread(&mut self.arrays, session), values, Some(answer))?;
            }
            self.pass_on(running, values, answer)
        }
    }

    /// # Safety
    /// The values must be those of the launch.
    unsafe fn pass_on(&mut self, running: Running, values: *mut u64, answer: Answer) -> Result<Answer, String> {
        match (answer, &mut self.checkpoints, running.launch) {
            (Answer::ForCpu, ..) => self.running = Some(running),
            (Answer::RequirementFailed, Some(checkpoints), _) => checkpoints.log(Entry::RequirementFailed)?,
            (_, Some(checkpoints), Some(launch)) if !launch.terms().results.is_empty() => {
                // SAFETY: passed on to the caller.
                let offered = unsafe { Offered::new(launch, values) };
                checkpoints.log(Entry::Results(launch.result_places().map(|place| offered.inputs[place]).collect()))?;
            }
            _ => {}
        }
        Ok(answer)
    }

    /// What a launch before the checkpoint has answered.
    fn replay(&self, offered: &mut Offered) -> Option<Answer> {
        match self.checkpoints.as_ref()?.recall()? {
            Some(Entry::RequirementFailed) => return Some(Answer::RequirementFailed),
            Some(Entry::Results(results)) => {
                offered.launch.result_places().zip(results).for_each(|(place, bits)| offered.inputs[place] = *bits);
            }
            _ => {}
        }
        Some(Answer::Done)
    }

    /// All ranks must take the same way through the program, whatever their devices.
    fn turns_down(&self, offered: &Offered) -> bool {
        self.world.size() > 1 && offered.launch.has_huge_histogram(offered.inputs, &offered.range())
    }

    /// Readies the memory of a launch. `None` has this rank run all of it.
    fn begin(&mut self, session: &mut Session, offered: &Offered, cycles: f64) -> Result<Option<Tour>, String> {
        let (launch, range, is_spread) =
            (offered.launch, offered.range(), !Self::spread(&mut self.arrays, session).is_empty());
        if let Some(checkpoints) = self.checkpoints.as_mut().filter(|it| it.is_resuming()) {
            checkpoints.arrive(self.world, &mut self.arrays, launch.fingerprint(offered.inputs, &range))?;
        }
        let is_of_concern = is_spread || self.dice.is_some() || launch.is_for_one_rank();
        if range.is_empty() || !(is_of_concern || division::may_pay(offered.size())) {
            return Ok(None);
        } else if launch.is_out_of_step() && self.checkpoints.is_none() {
            return self.ready_for_all(session, Some(offered)).map(|()| None);
        }
        if self.pace.is_due() {
            self.compare_speeds(session, offered)?;
        }
        if self.checkpoints.is_some() {
            self.note_writes(session.address(offered), &range)?;
        }
        if self.starts.len() >= MOST_KNOWN || self.dice.is_some() {
            self.starts.clear();
        }
        let shape =
            launch.shaping_places().iter().map(|place| offered.inputs[*place]).chain(offered.bounds.iter().copied());
        let key: Vec<_> = shape.chain([launch.key, offered.size().to_bits()]).collect();
        let mut known = self.starts.remove(&key).unwrap_or_else(|| self.study(session, offered));
        self.pace.add(known.cycles);
        self.note_if_whole(session, offered, &known);
        let tour = match known.division.clone() {
            Ok(division) => {
                self.divided += 1;
                let interior = |part: &Range<u64>, incoming: &Ranges| {
                    known.interior.take_if(|(earlier, _)| earlier != incoming);
                    let find =
                        || (incoming.clone(), division::interior(session.address(offered), &range, part, incoming));
                    known.interior.get_or_insert_with(find).1.clone()
                };
                let arrays = Self::spread(&mut self.arrays, session);
                Some(Tour::start(self.world, (division, arrays), (session, offered, cycles), interior)?)
            }
            Err(_) => self.ready_for_all(session, Some(offered)).map(|()| None)?,
        };
        self.starts.insert(key, known);
        Ok(tour)
    }

    fn study(&mut self, session: &Session, offered: &Offered) -> Known {
        let (cycles, trips, ranks) = (offered.size(), offered.trips(), self.world.size());
        let is_dealt = offered.launch.is_lopsided() && cycles >= DEALT_CYCLES && !self.shares.are_fixed() && ranks > 1;
        let is_long = cycles >= DRAWN_CYCLES * ranks as f64 && !self.shares.are_fixed();
        let (parts, may_draw) = match &mut self.dice {
            _ if offered.launch.is_for_one_rank() => (vec![(0, 0..trips)], false),
            Some(dice) => {
                let shares = Shares::new((0..2 * ranks).map(|_| (dice.usize(..ranks), 0.01 + dice.f64())), None);
                (shares.cut(trips, 1), dice.u8(..4) == 0)
            }
            None => (self.shares.cut(trips, if is_dealt { ROUNDS } else { 1 }), is_long),
        };
        let (address, range, is_forced) = (session.address(offered), &offered.range(), self.dice.is_some());
        let arrays = &*Self::spread(&mut self.arrays, session);
        let divide = |parts, is_drawn| Request { address, range, parts, is_drawn, ranks, arrays, is_forced }.divide();
        let drawn = may_draw.then(|| divide(Shares::cut_for_draw(trips, ranks), true)).filter(Result::is_ok);
        let division = drawn.unwrap_or_else(|| divide(parts, false)).map(Arc::new);
        Known { division, cycles, interior: None }
    }

    fn compare_speeds(&mut self, session: &mut Session, offered: &Offered) -> Result<(), String> {
        // If any results were on it, that shows when they are wanted.
        let _ = session.tail.as_ref().map(|tail| tail.wait());
        let window = self.pace.compare(self.world, self.checkpoints.as_ref().is_some_and(|it| it.is_due()))?;
        if window.busy_seconds.is_some_and(|seconds| self.shares.follow(&seconds)) {
            self.rebalances += 1;
            self.starts.clear();
            self.moving_windows = MOVING_WINDOWS;
        } else {
            self.moving_windows = self.moving_windows.saturating_sub(1);
        }
        if self.moving_windows > 0 {
            let arrays = Self::spread(&mut self.arrays, session);
            arrays.iter().try_for_each(|array| array.release_absent(Devices::of(session)))?;
        }
        let Some(checkpoints) = self.checkpoints.as_mut().filter(|_| window.is_checkpoint_due) else { return Ok(()) };
        let is_written = |array: &Array| session.regions.iter().any(|it| it.is_written && it.span == array.span);
        let written = (0..self.arrays.len()).filter(|number| is_written(&self.arrays[*number])).collect();
        let launch = offered.launch.fingerprint(offered.inputs, &offered.range());
        checkpoints.save(self.world, (&mut self.arrays, written), Devices::of(session), launch)?;
        self.pace.restart(self.world);
        Ok(())
    }

    fn note_writes(&mut self, address: Address, range: &Range<i64>) -> Result<(), String> {
        let gives_address = address.launch.terms().results.iter().any(|var| var.ty.scalar == Scalar::Ptr);
        let is_saved = |touched: &Vec<Touched>| touched.iter().all(|it| it.home > 0 || it.written.is_empty());
        let Some(touched) = address.touched(range).ok().filter(|touched| is_saved(touched) && !gives_address) else {
            return Err("--checkpoint saves only the function's arguments, and this loop may write other memory".into());
        };
        self.checkpoints.iter_mut().for_each(|all| touched.iter().for_each(|it| all.launch_writes(&it.written)));
        Ok(())
    }

    /// Lets every rank run all of a launch, which may touch anything if it is not known.
    fn ready_for_all(&mut self, session: &Session, offered: Option<&Offered>) -> Result<(), String> {
        if Self::spread(&mut self.arrays, session).is_empty() {
            return Ok(());
        }
        let Some(Ok(touched)) = offered.map(|offered| session.address(offered).touched(&offered.range())) else {
            return self.give_to_all(Devices::of(session), &Ranges::everything(), Purpose::Write);
        };
        let all = |way: fn(&Touched) -> &Ranges| {
            touched.iter().filter(|it| it.home > 0).flat_map(|it| way(it).runs()).collect()
        };
        self.give_to_all(Devices::of(session), &all(|it| &it.needed), Purpose::Read)?;
        self.give_to_all(Devices::of(session), &all(|it| &it.written), Purpose::Write)
    }

    fn note_if_whole(&self, session: &mut Session, offered: &Offered, Known { division, cycles, .. }: &Known) {
        let is_worth_a_note = self.world.size() > 1 && (session.target.machine.settings.log || *cycles >= NOTED_CYCLES);
        if let Some(why) = division.as_ref().err().filter(|why| is_worth_a_note && *why != TOO_SMALL) {
            session.note_fallback(&offered.launch.site, "ranks", format!("every rank runs all of this loop: {why}"));
        }
    }
}
