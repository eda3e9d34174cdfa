//! One start of a launch that is divided: this rank's parts in turn, and then putting together what all ranks have made.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use loopcast_cluster::{Draw, Topic, World};
use loopcast_ir::Site;

use super::arrays::{Array, Devices, Exchange};
use super::division::Division;
use super::lattice::Lattice;
use crate::launch::{Launch, SavedOnHost};
use crate::memory::{Purpose, Ranges, Residence, raw_bytes};
use crate::session::{Answer, Offer, Offered, Session};
use crate::split::Histogram;

const WORD: usize = size_of::<u64>();

pub struct Tour {
    world: &'static World,
    launch: &'static Launch,
    division: Arc<Division>,
    range: Range<i64>,
    /// As the host program has given them.
    inputs: Vec<u64>,
    cycles_each: f64,
    exchange: Exchange,
    /// What is left to run. The first may be an interior, which need not wait for the exchange.
    pieces: VecDeque<Range<u64>>,
    has_interior: bool,
    /// Where further pieces come from, and the numbers of the parts that are this rank's so far.
    draw: Option<Draw>,
    own_parts: Vec<usize>,
    /// The results of each piece that has run. `None` once one has failed.
    results: Option<Vec<u8>>,
    ends_in_meeting: bool,
    saved: Vec<(Arc<Residence>, SavedOnHost)>,
    /// Each histogram as it was.
    counts: Vec<Vec<u8>>,
}

fn take_word(rest: &mut &[u8]) -> u64 {
    rest.split_off(..WORD).and_then(|word| word.try_into().ok()).map_or(0, u64::from_le_bytes)
}

fn hull_of<'a>(lattices: impl Iterator<Item = &'a Lattice>) -> Ranges {
    lattices.map(Lattice::hull).collect()
}

impl Tour {
    /// `interior` finds the middle of a part that does not wait for some bytes.
    pub fn start(
        world: &'static World,
        (division, arrays): (Arc<Division>, &mut [Array]),
        (session, offered, cycles): (&Session, &Offered, f64),
        interior: impl FnOnce(&Range<u64>, &Ranges) -> Option<Range<u64>>,
    ) -> Result<Self, String> {
        let (devices, ends_in_meeting) = (Devices::of(session), division.ends_in_meeting(session.address(offered)));
        let exchange = Exchange::start(world, arrays, devices, |number, it| division.uses[number].fetch(it))?;
        let is_own = |part: &usize| !division.is_drawn && division.parts[*part].0 == world.rank();
        let own_parts: Vec<_> = (0..division.parts.len()).filter(is_own).collect();
        let mut pieces: VecDeque<_> = own_parts.iter().map(|part| division.parts[*part].1.clone()).collect();
        // A team's shares are for one range, so pieces of other lengths would move its data about.
        let may_overlap =
            !ends_in_meeting && !session.has_stand_in() && exchange.is_short() && !exchange.incoming.is_empty();
        let inside = pieces.front().filter(|_| may_overlap).and_then(|first| interior(first, &exchange.incoming));
        if let Some(inside) = &inside {
            let first = std::mem::replace(&mut pieces[0], inside.clone());
            pieces.extend([first.start..inside.start, inside.end..first.end].into_iter().filter(|it| !it.is_empty()));
        }
        let mut tour = Self {
            world,
            launch: offered.launch,
            draw: division.is_drawn.then(|| Draw::new(world, division.parts.len() as u64)),
            own_parts,
            division,
            range: offered.range(),
            inputs: offered.inputs.to_vec(),
            cycles_each: cycles / offered.trips() as f64,
            exchange,
            pieces,
            has_interior: inside.is_some(),
            results: Some(Vec::new()),
            ends_in_meeting,
            saved: Vec::new(),
            counts: Vec::new(),
        };
        if tour.may_be_undone() {
            tour.exchange.finish(world, devices)?;
            tour.save(session, offered)?;
        }
        Ok(tour)
    }

    /// A part may turn a histogram down after another has run.
    fn may_be_undone(&self) -> bool {
        self.launch.facts().speculative || !self.division.histograms.is_empty()
    }

    fn own_lattices(&self) -> impl Iterator<Item = &Lattice> {
        self.own_parts.iter().flat_map(|part| &self.division.copied[*part])
    }

    fn next_piece(&mut self, session: &Session) -> Option<Range<u64>> {
        self.results.as_ref()?;
        let Some(draw) = &mut self.draw else { return self.pieces.pop_front() };
        // A rank whose device is still at work is not free. If the device has failed, that shows when its results are wanted.
        let _ = session.tail.as_ref().map(|tail| tail.wait());
        Some(self.division.parts[*self.own_parts.push_mut(draw.take()? as usize)].1.clone())
    }

    fn log(&self) {
        let own: u64 =
            self.own_parts.iter().map(|part| &self.division.parts[*part].1).map(|it| it.end - it.start).sum();
        let (Site { file, line, column, .. }, rank) = (&*self.launch.site, self.world.rank());
        crate::say(format_args!(
            "{file}:{line}:{column}: rank {rank} has {own} of {} iterations",
            self.launch.trips(&self.range)
        ));
    }

    /// Keeps what a failure on any rank would have to put back, and empties the histograms.
    fn save(&mut self, session: &Session, offered: &Offered) -> Result<(), String> {
        let (devices, mut written) = (Devices::of(session), hull_of(self.own_lattices()));
        self.division.uses.iter().for_each(|it| written.add(&it.stays[self.world.rank()]));
        if self.division.histograms.is_empty() {
            written = written.within(&session.address(offered).restored()?);
        }
        devices.each_home(&written, |home, inside| {
            SavedOnHost::new(&mut home.lock(), inside).map(|saved| self.saved.push((home.clone(), saved)))
        })?;
        for histogram in &self.division.histograms {
            devices.acquire(&histogram.span.clone().into(), Purpose::Write)?;
            // SAFETY: it is inside one of the arrays, and the host has it to itself.
            let bins = unsafe { &mut *raw_bytes(&histogram.span) };
            self.counts.push(bins.to_vec());
            histogram.empty(bins);
        }
        Ok(())
    }

    /// Takes in how the last piece has ended, if one has run, and goes on until the CPU is needed or the launch is over.
    ///
    /// # Safety
    /// The values must be those of the launch's offer.
    pub unsafe fn go_on(
        &mut self,
        session: &mut Session,
        arrays: &mut [Array],
        values: *mut u64,
        mut ended: Option<Answer>,
    ) -> Result<Answer, String> {
        let launch = self.launch;
        loop {
            // SAFETY: passed on to the caller.
            let offered = unsafe { Offered::new(launch, values) };
            match (ended, &mut self.results) {
                (Some(Answer::ForCpu), _) => return Ok(Answer::ForCpu),
                (Some(Answer::RequirementFailed), _) => self.results = None,
                (Some(_), Some(results)) => {
                    results.extend(launch.result_places().flat_map(|at| offered.inputs[at].to_le_bytes()))
                }
                _ => {}
            }
            if !std::mem::take(&mut self.has_interior) {
                self.exchange.finish(self.world, Devices::of(session))?;
            }
            offered.inputs.copy_from_slice(&self.inputs);
            let Some(trips) = self.next_piece(session) else {
                if session.target.machine.settings.log {
                    self.log();
                }
                return self.end(Devices::of(session), arrays, offered.inputs);
            };
            launch.start_part(offered.inputs);
            let (part, cycles) =
                (launch.part(&self.range, trips.clone()), self.cycles_each * (trips.end - trips.start) as f64);
            offered.bounds.copy_from_slice(&[part.start as u64, part.end as u64]);
            let offer = Offer { launch: &|| Ok(launch), site: &|| (*launch.site).clone(), values, cycles };
            // SAFETY: it is the host program's offer, with a part of its range.
            ended = Some(unsafe { session.offer(&offer) }?);
        }
    }

    fn end(&mut self, devices: Devices, arrays: &mut [Array], values: &mut [u64]) -> Result<Answer, String> {
        let brought = match self.results.take() {
            None if !self.may_be_undone() => return Err("there is no memory for this rank's part of the loop".into()),
            _ if !self.ends_in_meeting => Vec::new(),
            results => {
                let own = results.map_or(Ok(Vec::new()), |results| self.pack(results, devices))?;
                let lengths: Vec<usize> = self.division.copied.iter().flatten().map(Lattice::bytes).collect();
                let facts = (self.launch.fingerprint(&self.inputs, &self.range), lengths);
                self.world.meet(Topic::new(facts, &|| self.launch.describe(&self.range)), own)?
            }
        };
        for (Histogram { span, .. }, counts) in self.division.histograms.iter().zip(&self.counts) {
            devices.acquire(&span.clone().into(), Purpose::Discard)?;
            // SAFETY: it is inside one of the arrays, and the host has it to itself.
            unsafe { &mut *raw_bytes(span) }.copy_from_slice(counts);
        }
        let mut ranks = Vec::new();
        if brought.iter().any(Vec::is_empty) {
            self.saved.iter().for_each(|(home, saved)| saved.put_back(&mut home.lock()));
            return Ok(Answer::RequirementFailed);
        } else if self.ends_in_meeting {
            ranks = self.unpack(&brought, devices, values)?;
        }
        self.division
            .uses
            .iter()
            .zip(arrays)
            .for_each(|(used, array)| used.write(array, self.division.is_drawn.then_some(&ranks)));
        Ok(Answer::Done)
    }

    /// What a rank whose parts have all passed brings to the meeting. One that has failed brings nothing.
    fn pack(&self, results: Vec<u8>, devices: Devices) -> Result<Vec<u8>, String> {
        let numbers = [self.own_parts.len()].into_iter().chain(self.own_parts.iter().copied());
        let mut packed: Vec<_> = numbers.flat_map(|number| (number as u64).to_le_bytes()).chain(results).collect();
        let mut all = hull_of(self.own_lattices());
        all.extend(self.division.histograms.iter().map(|it| it.span.clone()));
        devices.acquire(&all, Purpose::Read)?;
        // SAFETY: this rank has written the lattices, the histograms are inside arrays, and the host has both.
        unsafe {
            self.own_lattices().for_each(|lattice| lattice.pack(&mut packed));
            self.division.histograms.iter().for_each(|it| packed.extend_from_slice(&*raw_bytes(&it.span)));
        }
        Ok(packed)
    }

    /// Gives the rank that has run each part.
    fn unpack(&self, brought: &[Vec<u8>], devices: Devices, values: &mut [u64]) -> Result<Vec<usize>, String> {
        let Division { parts, copied, histograms, .. } = &*self.division;
        let (mut rests, mut ranks) = (Vec::from_iter(brought.iter().map(Vec::as_slice)), vec![None; parts.len()]);
        for (rank, rest) in rests.iter_mut().enumerate() {
            (0..take_word(rest)).for_each(|_| ranks[take_word(rest) as usize] = Some(rank));
        }
        let ranks: Vec<_> = ranks.into_iter().collect::<Option<_>>().ok_or("no rank has run a part of this loop")?;
        let results_of = |rank: &usize| {
            let mut results = self.inputs.clone();
            self.launch.result_places().for_each(|place| results[place] = take_word(&mut rests[*rank]));
            results
        };
        let results: Vec<_> = ranks.iter().map(results_of).collect();
        self.launch.merge_parts(values, &Vec::from_iter(results.iter().map(Vec::as_slice)));

        devices.acquire(&hull_of(copied.iter().flatten()), Purpose::Write)?;
        for (rank, lattices) in ranks.iter().zip(copied) {
            // SAFETY: the meeting has shown that the other rank ran this very launch, and the host has the bytes to itself.
            lattices.iter().for_each(|lattice| unsafe { lattice.unpack(&mut rests[*rank]) });
        }
        for rest in &mut rests {
            histograms.iter().for_each(|it| it.add(rest.split_off(..it.span.len()).unwrap_or_default()));
        }
        Ok(ranks)
    }
}
