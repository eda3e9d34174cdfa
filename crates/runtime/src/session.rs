//! The scheduler, as one thread's host program sees it: it takes offers of launches, and fetches memory.

use std::sync::Arc;
use std::time::Instant;

use loopcast_drivers::Signal;
use loopcast_ir::{MathMode, Site, Stage};

use crate::device::Device;
use crate::launch::{Address, Ended, Execution, Launch, Region, Touched};
use crate::machine::{CPU, Choice, Target};
use crate::memory::{Purpose, Ranges, Residence};
use crate::placement::{Demand, guessed_cpu_seconds};
use crate::survey::Best;
use crate::{LaunchRecord, lock, trace};

/// What became of an offer.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    ForCpu,
    Done,
    RequirementFailed,
}

/// A launch that is offered. Nothing is unpacked until it is needed.
pub struct Offer<'a> {
    pub launch: &'a dyn Fn() -> Result<&'static Launch, String>,
    pub site: &'a dyn Fn() -> Site,
    pub values: *mut u64,
    pub cycles: f64,
}

/// A launch that the CPU is running.
struct OnCpu {
    start: Instant,
    cycles: f64,
    launch: Option<&'static Launch>,
    label: Option<String>,
}

/// How far a call has gone towards changing what a second try would start from.
#[derive(Clone, Copy, PartialEq)]
pub enum FirstUse {
    None,
    /// A launch wrote all of the region before anything read it.
    Overwritten,
    Other,
}

pub struct Session {
    pub target: Target,
    /// That of foreign memory, and then those of the regions, in the order of their addresses.
    pub homes: Vec<Arc<Residence>>,
    pub regions: Vec<Region>,
    pub first_uses: Vec<FirstUse>,
    /// Whether a device may hold some of the memory.
    pub has_copies: bool,
    /// Whether the CPU may have written to a region.
    pub host_has_written: bool,
    /// The launches on devices.
    pub records: Vec<LaunchRecord>,
    /// The loops that did not run on the named device, each with the reason.
    pub fallbacks: Vec<(Site, String)>,
    /// The last kernel that was started.
    pub tail: Option<(Arc<Device>, Arc<dyn Signal>)>,
    on_cpu: Option<OnCpu>,
}

/// Whether this thread rounds to nearest and, if that matters, keeps subnormals, as every kernel does.
fn has_usual_floats(math: MathMode) -> bool {
    use std::hint::black_box;
    let (one, ulp) = (black_box(1.0_f32), black_box(f32::EPSILON));
    let is_nearest = black_box(one + 0.75 * ulp) > one && black_box(one + 0.25 * ulp) == one;
    is_nearest && (math == MathMode::Fast || black_box(black_box(f32::MIN_POSITIVE) / 2.0) > 0.0)
}

fn is_same_loop(a: &Site, b: &Site) -> bool {
    a.is_at(b) && a.stage == b.stage
}

impl Session {
    pub fn new(target: Target) -> Self {
        Self {
            target,
            homes: vec![Arc::default()],
            regions: Vec::new(),
            first_uses: Vec::new(),
            has_copies: false,
            host_has_written: false,
            records: Vec::new(),
            fallbacks: Vec::new(),
            tail: None,
            on_cpu: None,
        }
    }

    pub fn fallback_of(&self, site: &Site) -> Option<&String> {
        self.fallbacks.iter().find(|(known, _)| is_same_loop(known, site)).map(|(_, reason)| reason)
    }

    /// Runs a launch on a device, or readies it for the CPU.
    ///
    /// # Safety
    /// The offer must be one that generated code has made.
    pub unsafe fn offer(&mut self, offer: &Offer) -> Result<Answer, String> {
        let machine = self.target.machine.clone();
        let seconds = guessed_cpu_seconds(offer.cycles, machine.threads);
        // Most small launches end here, before their footprints cost anything.
        let could_gain = |best: &&Best| self.has_copies || seconds > best.calibration.latency_seconds;
        let best = match self.target.choice {
            Choice::Auto => machine.best_after(seconds).filter(could_gain),
            _ => None,
        };
        let is_named = matches!(self.target.choice, Choice::Named(_));
        if !is_named && best.is_none() && !self.has_copies {
            return Ok(self.leave_to_cpu(offer, None));
        }
        let launch = match (offer.launch)() {
            Ok(launch) => launch,
            Err(reason) => {
                self.fall_back(offer, reason)?;
                return self.acquire_all(Purpose::Write).map(|()| self.leave_to_cpu(offer, None));
            }
        };
        // SAFETY: there is a value for each input.
        let inputs = unsafe { std::slice::from_raw_parts_mut(offer.values, launch.terms().inputs.len()) };
        inputs.iter_mut().zip(&launch.terms().inputs).for_each(|(bits, var)| *bits = var.ty.scalar.wrap(*bits));
        let tried = match (self.target.choice.clone(), best) {
            (Choice::Named(device), _) => self.run_on(&device, launch, inputs).map(Some),
            (_, Some(best)) => self.run_if_it_pays(best, launch, inputs, offer.cycles),
            _ => Ok(None),
        };
        match tried {
            Ok(Some(answer)) => return Ok(answer),
            Ok(None) => {}
            Err(reason) => self.fall_back(offer, reason)?,
        }
        self.acquire_for_cpu(launch, inputs)?;
        Ok(self.leave_to_cpu(offer, best.map(|_| launch)))
    }

    fn address<'a>(&'a self, launch: &'a Launch, inputs: &'a [u64]) -> Address<'a> {
        Address { launch, inputs, regions: &self.regions }
    }

    /// An error is a reason to use the CPU.
    fn run_on(&mut self, device: &Arc<Device>, launch: &Launch, inputs: &mut [u64]) -> Result<Answer, String> {
        device.ensure_alive().map_err(|fault| fault.to_string())?;
        launch.ensure_suits(device)?;
        if !has_usual_floats(launch.math()) {
            return Err("the program has changed how floats are rounded, or flushes subnormals".into());
        }
        let range = launch.range(inputs).ok_or("its range cannot be worked out in advance")?;
        if range.is_empty() {
            return Ok(Answer::Done);
        }
        let touched = self.address(launch, inputs).touched(&range)?;
        self.note_first_uses(&touched, launch.facts().speculative);
        self.has_copies = true;
        let answer = match Execution::new(device, self.address(launch, inputs), &self.homes).run(&range, touched) {
            Ended::NotRun(reason) => return Err(reason),
            Ended::RequirementFailed => Answer::RequirementFailed,
            Ended::Done { inputs: results, end } => {
                inputs.copy_from_slice(&results);
                self.tail = end.map(|end| (device.clone(), end)).or(self.tail.take());
                Answer::Done
            }
        };
        self.record(device, &launch.site, launch.trips(&range), answer);
        Ok(answer)
    }

    fn run_if_it_pays(
        &mut self,
        Best { id, calibration }: &Best,
        launch: &Launch,
        inputs: &mut [u64],
        cycles: f64,
    ) -> Result<Option<Answer>, String> {
        let machine = self.target.machine.clone();
        let demand = self.demand(id, launch, inputs, cycles).ok_or(String::new())?;
        let mut history = lock(&launch.history);
        if !history.prefers_device(&demand, calibration, machine.is_open(id), machine.threads) {
            return Ok(None);
        }
        let is_timed = history.wants_timing() && demand.bytes_if_device == 0.0;
        drop(history);
        let device = machine.device(id)?;
        let start = (is_timed && device.drain().is_ok()).then(Instant::now);
        let answer = self.run_on(device, launch, inputs)?;
        if let Some(start) = start.filter(|_| device.drain().is_ok()) {
            lock(&launch.history).ran_on_device(start.elapsed().as_secs_f64(), cycles, calibration);
        }
        Ok(Some(answer))
    }

    fn demand(&self, id: &str, launch: &Launch, inputs: &[u64], cpu_cycles: f64) -> Option<Demand> {
        let range = launch.range(inputs)?;
        let scalar_cycles = launch.scalar_cycles(inputs).unwrap_or(cpu_cycles);
        let mut demand = Demand { cpu_cycles, scalar_cycles, items: launch.trips(&range) as f64, ..Demand::default() };
        for touched in self.address(launch, inputs).touched(&range).ok()? {
            let Touched { needed, written, home, .. } = &touched;
            let copies = self.homes[*home].lock();
            let mirrors = copies.mirrors.iter().filter(|mirror| mirror.device().id == id);
            let missing = mirrors.map(|mirror| mirror.missing(needed).bytes()).min().unwrap_or(needed.bytes());
            demand.bytes_if_device += (missing + written.bytes() - copies.away(written).bytes()) as f64;
            demand.bytes_if_cpu += copies.away(needed).bytes() as f64;
            demand.touched_bytes += (needed.bytes() + written.bytes()) as f64;
            // Inner loops that write are usually parallel too.
            demand.items = demand.items.max((written.bytes() / size_of::<u64>()) as f64);
        }
        Some(demand)
    }

    fn note_first_uses(&mut self, touched: &[Touched], is_speculative: bool) {
        for (region, first) in self.regions.iter().zip(&mut self.first_uses).filter(|it| *it.1 == FirstUse::None) {
            let all = Ranges::from(region.span.clone());
            if touched.iter().any(|it| it.needed.meets(&all)) {
                *first = FirstUse::Other;
            } else if let Some(writer) = touched.iter().find(|it| it.written.meets(&all)) {
                *first = if writer.certain == all && !is_speculative { FirstUse::Overwritten } else { FirstUse::Other };
            }
        }
    }

    fn record(&mut self, device: &Device, site: &Site, iterations: u64, answer: Answer) {
        if self.target.machine.settings.log {
            let plural = if iterations == 1 { "" } else { "s" };
            let failed = if answer == Answer::Done { "" } else { "; a guard failed, so the loop runs again in order" };
            let Site { file, line, column, stage, .. } = site;
            let stage = if *stage == Stage::Proved { String::new() } else { format!("{}: ", stage.name()) };
            crate::say(format_args!(
                "{file}:{line}:{column}: {stage}{iterations} iteration{plural} on {}{failed}",
                device.id
            ));
        }
        match self.records.iter_mut().find(|it| is_same_loop(&it.site, site) && it.device == device.id) {
            Some(record) => (record.iterations, record.times) = (record.iterations + iterations, record.times + 1),
            None => self.records.push(LaunchRecord::new(site.clone(), &device.id, iterations, 1)),
        }
    }

    /// Notes why a loop is not on the named device.
    fn fall_back(&mut self, offer: &Offer, reason: String) -> Result<(), String> {
        let Choice::Named(device) = &self.target.choice else { return Ok(()) };
        let (site, reason) = ((offer.site)(), format!("this loop cannot run on {}: {reason}", device.id));
        if self.target.options().strict {
            return Err(reason);
        }
        if self.fallback_of(&site).is_none() {
            self.fallbacks.push((site, reason));
        }
        Ok(())
    }

    fn acquire_for_cpu(&mut self, launch: &Launch, inputs: &[u64]) -> Result<(), String> {
        if !self.has_copies {
            return Ok(());
        }
        // Footprints say nothing true of an empty range.
        let touched = launch.range(inputs).and_then(|range| match range.is_empty() {
            true => Some(Vec::new()),
            false => self.address(launch, inputs).touched(&range).ok(),
        });
        let Some(touched) = touched else {
            let writes = launch.facts().footprints.iter().any(|footprint| !footprint.may_write.is_empty());
            return self.acquire_all(if writes { Purpose::Write } else { Purpose::Read });
        };
        touched.iter().try_for_each(|it| self.homes[it.home].lock().acquire(&it.needed, Purpose::Read))?;
        for Touched { home, written, certain, .. } in touched.iter().filter(|it| !it.written.is_empty()) {
            let mut copies = self.homes[*home].lock();
            // A launch that may fail may not get as far as writing.
            if !launch.facts().speculative {
                copies.acquire(certain, Purpose::Discard)?;
            }
            copies.acquire(written, Purpose::Write)?;
        }
        Ok(())
    }

    fn leave_to_cpu(&mut self, offer: &Offer, launch: Option<&'static Launch>) -> Answer {
        self.host_has_written = true;
        let label = self.target.options().trace.then(|| trace::label(&(offer.site)()));
        let is_watched = launch.is_some() || label.is_some();
        self.on_cpu = is_watched.then(|| OnCpu { start: Instant::now(), cycles: offer.cycles, launch, label });
        Answer::ForCpu
    }

    /// The CPU has run the launch that was last left to it.
    pub fn ran(&mut self) {
        let Some(OnCpu { start, cycles, launch, label }) = self.on_cpu.take() else { return };
        if let Some(launch) = launch {
            lock(&launch.history).ran_on_cpu(start.elapsed().as_secs_f64(), cycles);
        }
        if let Some((trace, label)) = self.target.machine.settings.trace.as_ref().zip(label) {
            trace.host_event(CPU, "cpu", &label, start, ("estimated_cycles", cycles as u64));
        }
    }

    /// The host uses some memory, while no device has any.
    pub fn host_has_touched(&mut self, purpose: Purpose) {
        self.host_has_written |= purpose != Purpose::Read;
        self.first_uses.iter_mut().filter(|first| **first == FirstUse::None).for_each(|first| *first = FirstUse::Other);
    }

    /// Lets the host use some addresses.
    pub fn acquire(&mut self, ranges: &Ranges, purpose: Purpose) -> Result<(), String> {
        for (region, first) in self.regions.iter().zip(&mut self.first_uses) {
            let mut inside = ranges.clone();
            inside.clip(&region.span);
            if inside.is_empty() || (purpose == Purpose::Discard && !region.is_written) {
                continue;
            }
            let purpose = if region.is_written { purpose } else { Purpose::Read };
            self.host_has_written |= purpose != Purpose::Read;
            *first = if *first == FirstUse::None { FirstUse::Other } else { *first };
            self.homes[region.home].lock().acquire(&inside, purpose)?;
        }
        self.homes[0].lock().acquire(ranges, purpose)
    }

    /// Lets the host use all that a pointer parameter leads to.
    pub fn acquire_argument(&mut self, pointer: usize, purpose: Purpose) -> Result<(), String> {
        match self.regions.iter().find(|region| region.starts.contains(&pointer)) {
            Some(region) => self.acquire(&region.span.clone().into(), purpose),
            None => self.acquire_all(purpose),
        }
    }

    pub fn acquire_all(&mut self, purpose: Purpose) -> Result<(), String> {
        self.acquire(&Ranges::everything(), purpose)?;
        if purpose != Purpose::Read {
            // The program may free its memory now.
            self.homes[0].lock().mirrors.clear();
            self.has_copies &= !self.regions.is_empty();
        }
        Ok(())
    }
}
