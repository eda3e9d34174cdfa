//! The scheduler, as one thread's host program sees it: it takes offers of launches, and fetches memory.

mod auto;
mod cpu;
mod sharing;

use std::ops::Range;
use std::sync::Arc;

use loopcast_ir::{MathMode, Site, Stage};

use self::cpu::OnCpu;
use self::sharing::Sharing;
use crate::device::Device;
use crate::launch::{Address, Ended, Execution, Launch, Manner, Region, Touched};
use crate::machine::{Choice, Target};
use crate::memory::{Purpose, Ranges, Residence, Span};
use crate::{LaunchRecord, Standing, Tail};

/// What became of an offer.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    /// The CPU is to run all of it, or a part.
    ForCpu,
    Done,
    /// No device had a part in it.
    DoneByCpu,
    RequirementFailed,
}

/// A launch that is offered. Nothing is unpacked until it is needed.
pub struct Offer<'a> {
    pub launch: &'a dyn Fn() -> Result<&'static Launch, String>,
    pub site: &'a dyn Fn() -> Site,
    pub values: *mut u64,
    pub cycles: f64,
}

/// A launch that has been unpacked, with the values of its host program.
pub struct Offered<'a> {
    pub launch: &'static Launch,
    pub inputs: &'a mut [u64],
    pub bounds: &'a mut [u64],
}

/// A loop that did not run on a device that was named.
pub struct Fallback {
    pub site: Site,
    device: String,
    pub reason: String,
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
    pub fallbacks: Vec<Fallback>,
    /// The last kernel that was started.
    pub tail: Option<Tail>,
    pub standing: Option<Standing>,
    on_cpu: Option<OnCpu>,
    sharing: Option<Sharing>,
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

/// Fails, with the reason, if a device cannot take a launch from this thread.
fn ensure_able(device: &Arc<Device>, launch: &Launch) -> Result<(), String> {
    device.ensure_alive().map_err(|fault| fault.to_string())?;
    launch.ensure_suits(device)?;
    let unusual = "the program has changed how floats are rounded, or flushes subnormals";
    if has_usual_floats(launch.math()) { Ok(()) } else { Err(unusual.into()) }
}

impl Answer {
    /// What follows a launch that the CPU had to itself.
    pub fn after_cpu(succeeded: bool) -> Self {
        if succeeded { Self::DoneByCpu } else { Self::RequirementFailed }
    }
}

impl Offered<'_> {
    /// # Safety
    /// The values must be those that generated code passes for this launch, and outlive the result.
    pub unsafe fn new(launch: &'static Launch, values: *mut u64) -> Self {
        let variables = &launch.terms().inputs;
        // SAFETY: there is a value for each input, and then the two bounds.
        let (inputs, bounds) =
            unsafe { std::slice::from_raw_parts_mut(values, variables.len() + 2) }.split_at_mut(variables.len());
        inputs.iter_mut().zip(variables).for_each(|(bits, var)| *bits = var.ty.scalar.wrap(*bits));
        Self { launch, inputs, bounds }
    }

    pub fn range(&self) -> Range<i64> {
        self.bounds[0] as i64..self.bounds[1] as i64
    }

    pub fn trips(&self) -> u64 {
        self.launch.trips(&self.range())
    }

    pub fn size(&self) -> f64 {
        self.launch.size(self.inputs, &self.range())
    }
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
            standing: None,
            on_cpu: None,
            sharing: None,
        }
    }

    /// Why a loop is on the device of this record, and not on another that was named.
    pub fn fallback_of(&self, record: &LaunchRecord) -> Option<String> {
        let own = self.fallbacks.iter().filter(|it| is_same_loop(&it.site, &record.site) && it.device != record.device);
        own.map(|it| it.reason.clone()).reduce(|all, next| format!("{all}; {next}"))
    }

    /// Runs a launch on devices, or readies some of it for the CPU.
    ///
    /// # Safety
    /// The offer must be one that generated code has made.
    pub unsafe fn offer(&mut self, offer: &Offer) -> Result<Answer, String> {
        let machine = self.target.machine.clone();
        // Most small launches end here, before their footprints cost anything.
        let best = self.worth_considering(&machine, offer.cycles);
        if !self.target.is_device() && best.is_none() && !self.has_copies && !self.may_contend(offer.cycles) {
            return Ok(self.leave_to_cpu(offer));
        }
        let mut offered = match (offer.launch)() {
            // SAFETY: passed on to the caller.
            Ok(launch) => unsafe { Offered::new(launch, offer.values) },
            Err(reason) => {
                let named = self.target.name().to_owned();
                self.fall_back(&(offer.site)(), &named, reason)?;
                return self.acquire_all(Purpose::Write).map(|()| self.leave_to_cpu(offer));
            }
        };
        // Other ranks could not follow this one into other loops.
        if self.target.rank.is_none() && self.target.devices().any(|device| offered.launch.hides_loops_from(device)) {
            return Ok(Answer::RequirementFailed);
        }
        let taken = match (self.target.choice.clone(), best) {
            (Choice::Named(device), _) => self.try_on(&device, &mut offered, true)?,
            (Choice::Several(team), _) => self.share(&team, offer, &mut offered)?,
            (_, Some(best)) => self.run_if_it_pays(best, offer, &mut offered)?,
            _ => None,
        };
        taken.map_or_else(|| self.run_on_cpu(offer, &offered, None), Ok)
    }

    /// Whether other devices were named that could take over from one that fails.
    pub fn has_stand_in(&self) -> bool {
        matches!(self.target.choice, Choice::Several(_))
    }

    pub fn address<'a>(&'a self, offered: &'a Offered) -> Address<'a> {
        Address { launch: offered.launch, inputs: offered.inputs, regions: &self.regions }
    }

    /// Runs a whole launch on a device, or else notes why not.
    fn try_on(
        &mut self,
        device: &Arc<Device>,
        offered: &mut Offered,
        shares_memory: bool,
    ) -> Result<Option<Answer>, String> {
        match self.run_on(device, offered, shares_memory) {
            Ok(answer) => Ok(Some(answer)),
            Err(reason) => self.fall_back(&offered.launch.site, &device.id, reason).map(|()| None),
        }
    }

    fn run_on(&mut self, device: &Arc<Device>, offered: &mut Offered, shares_memory: bool) -> Result<Answer, String> {
        let (launch, range) = (offered.launch, offered.range());
        ensure_able(device, launch)?;
        if range.is_empty() {
            return Ok(Answer::Done);
        }
        let touched = self.address(offered).touched(&range)?;
        let if_done = launch.facts().speculative.then(|| self.first_uses_after(&touched, false));
        self.first_uses = self.first_uses_after(&touched, launch.facts().speculative);
        self.has_copies = true;
        let (standing, has_stand_in) = (self.standing.as_ref(), self.has_stand_in());
        let manner = Manner { values: offered.inputs, whole: None, shares_memory, standing, has_stand_in };
        let answer = match Execution::new(device, self.address(offered), &self.homes, manner).run(&range, touched) {
            Ended::NotRun(reason) => return Err(reason),
            Ended::RequirementFailed => Answer::RequirementFailed,
            Ended::Done { inputs: results, end, .. } => {
                offered.inputs.copy_from_slice(&results);
                if_done.into_iter().for_each(|uses| self.first_uses = uses);
                self.follow(end.map(|end| Tail(device.clone(), end)));
                Answer::Done
            }
        };
        self.record(device, &launch.site, launch.trips(&range), answer);
        Ok(answer)
    }

    /// Has the call end with a kernel. An earlier one on another device is waited for, so that one signal stands for all.
    fn follow(&mut self, kernel: Option<Tail>) {
        let Some(next) = kernel else { return };
        if let Some(earlier) = self.tail.take().filter(|earlier| !Arc::ptr_eq(&earlier.0, &next.0)) {
            // If any results were on it, that shows when they are wanted.
            let _ = earlier.wait();
        }
        self.tail = Some(next);
    }

    /// A launch that `may_fail` may not get as far as writing.
    fn first_uses_after(&self, touched: &[Touched], may_fail: bool) -> Vec<FirstUse> {
        let mut uses = self.first_uses.clone();
        for (region, first) in self.regions.iter().zip(&mut uses).filter(|it| *it.1 == FirstUse::None) {
            let all = Ranges::from(region.span.clone());
            if touched.iter().any(|it| it.needed.meets(&all)) {
                *first = FirstUse::Other;
            } else if let Some(writer) = touched.iter().find(|it| it.written.meets(&all)) {
                *first = if writer.certain == all && !may_fail { FirstUse::Overwritten } else { FirstUse::Other };
            }
        }
        uses
    }

    pub fn record(&mut self, device: &Device, site: &Site, iterations: u64, answer: Answer) {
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

    /// Notes why a loop is not on a device, if that was named.
    fn fall_back(&mut self, site: &Site, device: &str, reason: String) -> Result<(), String> {
        if !self.target.is_device() {
            return Ok(());
        }
        let reason = format!("this loop cannot run on {device}: {reason}");
        if self.target.options().strict {
            return Err(reason);
        }
        self.note_fallback(site, device, reason);
        Ok(())
    }

    pub fn note_fallback(&mut self, site: &Site, device: &str, reason: String) {
        if !self.fallbacks.iter().any(|known| is_same_loop(&known.site, site) && known.device == device) {
            self.fallbacks.push(Fallback { site: site.clone(), device: device.into(), reason });
        }
    }

    /// The host uses some memory, while no device has any.
    fn host_has_touched(&mut self, purpose: Purpose) {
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

    /// All that a pointer parameter leads to, if that is known.
    pub fn reach_of(&self, pointer: usize) -> Option<Span> {
        self.regions.iter().find(|region| region.starts.contains(&pointer)).map(|region| region.span.clone())
    }

    /// The host program is about to use some addresses, or any.
    pub fn host_uses(&mut self, span: Option<Span>, purpose: Purpose) -> Result<(), String> {
        if let Some(rank) = &self.target.rank {
            rank.host_uses(self, &span.clone().map_or_else(Ranges::everything, Ranges::from), purpose)?;
        }
        match span {
            _ if !self.has_copies => {
                self.host_has_touched(purpose);
                Ok(())
            }
            Some(span) => self.acquire(&span.into(), purpose),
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
