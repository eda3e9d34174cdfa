//! One part of a shared launch: what it may run beside, running it on a device, and taking it back if the device is lost.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::histograms::{Copy, Histogram};
use super::ledger::Took;
use crate::device::Device;
use crate::launch::{Address, Ended, Execution, Launch, Manner, Region, Touched};
use crate::memory::{Purpose, Ranges, Residence};

/// What all parts of one start of a launch have in common.
pub struct Whole {
    pub launch: &'static Launch,
    /// The inputs, with the values that a part's reductions start from.
    pub inputs: Vec<u64>,
    pub range: Range<i64>,
    pub regions: Vec<Region>,
    pub homes: Vec<Arc<Residence>>,
    pub histograms: Vec<Histogram>,
}

/// The bytes of a part, whichever views they are reached through.
#[derive(Clone, Default)]
pub struct Ground {
    needed: Ranges,
    written: Ranges,
}

/// A part that has run.
pub struct Done {
    pub member: usize,
    pub trips: Range<u64>,
    /// The inputs, with its results among them.
    pub values: Vec<u64>,
    pub copies: Vec<Copy>,
    /// `None` if it was its kernel's first run.
    pub took: Option<Took>,
    /// Why its results cannot be trusted, if its device failed at the very end.
    pub fault: Option<String>,
    pub writes: Vec<Write>,
}

/// What a part wrote on a device, through one view.
pub struct Write {
    home: usize,
    bytes: Ranges,
    overwrote: Overwritten,
}

/// What had the old values of the bytes that a part both needed and wrote.
enum Overwritten {
    Nothing,
    /// The host, with its residence at this count of changes.
    Host(u64),
    Device,
}

/// Why a part has not run.
pub enum Failure {
    Requirement,
    Member(String),
}

impl Ground {
    /// Each part has histograms of its own, but for those of the one CPU.
    pub fn of(touched: &[Touched], histograms: &[Histogram]) -> Self {
        let shared = touched.iter().filter(|it| histograms.iter().all(|histogram| histogram.input != it.input));
        let needed = shared.clone().flat_map(|it| it.needed.runs()).collect();
        Self { needed, written: shared.flat_map(|it| it.written.runs()).collect() }
    }

    /// Iterations are independent, but footprints are larger than what they touch, and move whole.
    pub fn conflicts(&self, other: &Self) -> bool {
        self.written.meets(&other.written) || self.written.meets(&other.needed) || self.needed.meets(&other.written)
    }
}

/// All the bytes that are touched.
pub fn ground_of(touched: &[Touched]) -> Ranges {
    touched.iter().flat_map(|it| it.needed.runs().chain(it.written.runs())).collect()
}

/// Whether the halves of a range that touches so much could run at the same time.
pub fn is_divisible(address: Address, range: &Range<i64>, touched: &[Touched]) -> bool {
    let (launch, histograms) = (address.launch, Histogram::all_of(address.launch, address.inputs, touched));
    let ground = |trips| Some(Ground::of(&address.touched(&launch.part(range, trips)).ok()?, &histograms));
    let trips = launch.trips(range);
    trips > 1 && ground(0..trips / 2).zip(ground(trips / 2..trips)).is_some_and(|(a, b)| !a.conflicts(&b))
}

impl Whole {
    pub fn touched(&self, trips: &Range<u64>) -> Result<Vec<Touched>, String> {
        let address = Address { launch: self.launch, inputs: &self.inputs, regions: &self.regions };
        address.touched(&self.launch.part(&self.range, trips.clone()))
    }

    /// Runs a part to its end.
    pub fn run_on(&self, device: &Arc<Device>, member: usize, trips: Range<u64>) -> Result<Done, Failure> {
        let (start, range) = (Instant::now(), self.launch.part(&self.range, trips.clone()));
        let (mut views, mut regions, mut homes) = (self.inputs.clone(), self.regions.clone(), self.homes.clone());
        let copies = self.histograms.iter().map(|it| it.copy(&mut views, &mut regions, &mut homes));
        let copies = copies.collect::<Result<Vec<_>, _>>().map_err(Failure::Member)?;
        let address = Address { launch: self.launch, inputs: &views, regions: &regions };
        let touched = address.touched(&range).map_err(Failure::Member)?;
        let writes = self.writes(&touched);

        let manner = Manner {
            values: &self.inputs,
            whole: Some(&self.range),
            shares_memory: false,
            standing: None,
            has_stand_in: true,
        };
        match Execution::new(device, address, &homes, manner).run(&range, touched) {
            Ended::NotRun(reason) => Err(Failure::Member(reason)),
            Ended::RequirementFailed => Err(Failure::Requirement),
            Ended::Done { inputs: values, end, is_first_run, moving } => {
                let waited = end.map_or(Ok(()), |end| device.wait(&*end)).map_err(|fault| fault.to_string());
                let fault = waited.and_then(|()| copies.iter().try_for_each(Copy::bring_home)).err();
                let took = (!is_first_run)
                    .then(|| Took { seconds: start.elapsed().as_secs_f64(), moving_seconds: moving.as_secs_f64() });
                Ok(Done { member, trips, values, copies, took, fault, writes })
            }
        }
    }

    fn writes(&self, touched: &[Touched]) -> Vec<Write> {
        let needed = Ground::of(touched, &self.histograms).needed;
        let write = |Touched { home, written, .. }: &Touched| {
            let (copies, both) = (self.homes.get(*home)?.lock(), written.within(&needed));
            let overwrote = match copies.away(&both).is_empty() {
                _ if both.is_empty() => Overwritten::Nothing,
                true => Overwritten::Host(copies.changes),
                false => Overwritten::Device,
            };
            Some(Write { home: *home, bytes: written.clone(), overwrote })
        };
        touched.iter().filter(|it| !it.written.is_empty()).filter_map(write).collect()
    }

    /// Why a part's results are gone, if they are.
    pub fn loss_of(&self, part: &Done) -> Option<String> {
        let lost = |it: &Write| self.homes[it.home].lock().ensure_not_lost(&it.bytes).err();
        part.writes.iter().find_map(lost).or_else(|| part.fault.clone())
    }

    /// Makes it as if a part had not run, if the host still has what it wrote over.
    pub fn take_back(&self, part: &Done) -> bool {
        let is_intact = |it: &Write| match it.overwrote {
            Overwritten::Nothing => true,
            Overwritten::Host(changes) => changes == self.homes[it.home].lock().changes,
            Overwritten::Device => false,
        };
        part.writes.iter().all(is_intact)
            && part.writes.iter().all(|it| self.homes[it.home].lock().acquire(&it.bytes, Purpose::Discard).is_ok())
    }
}
