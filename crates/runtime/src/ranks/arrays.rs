//! The arrays that are spread over the ranks, and moving their bytes between ranks and files.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use loopcast_cluster::{Transfer, World};

use super::holdings::{Holdings, Moves};
use crate::launch::Region;
use crate::memory::{Purpose, Ranges, Residence, Span, raw_bytes};
use crate::session::Session;

/// What a rank may have in messages at one time, in each direction.
const MOST_IN_FLIGHT: usize = 32 << 20;
const LEAST_MESSAGE: usize = 64 << 10;
const COPIED_AT_ONCE: usize = 1 << 20;

/// Where in a file all of an array is, byte for byte.
#[derive(Clone)]
pub struct Filed {
    /// The file.
    pub file: Arc<File>,
    /// The array's start in it.
    pub offset: u64,
    /// What messages call it.
    pub name: String,
}

pub struct Array {
    pub span: Span,
    pub holdings: Arc<Holdings>,
    pub filed: Option<Filed>,
}

/// This rank's devices, which may have newer bytes than its host. Outside a call there are none.
#[derive(Clone, Copy, Default)]
pub struct Devices<'a> {
    regions: &'a [Region],
    homes: &'a [Arc<Residence>],
}

/// Messages that are under way. Long ones go in rounds.
#[derive(Default)]
pub struct Exchange {
    /// By rank, what is left. The first run is at the end.
    sends: BTreeMap<usize, Vec<Span>>,
    receives: BTreeMap<usize, Vec<Span>>,
    leaving: Vec<Box<dyn Transfer>>,
    arriving: Vec<(Vec<Span>, Box<dyn Transfer>)>,
    /// All that comes.
    pub incoming: Ranges,
}

impl<'a> Devices<'a> {
    pub fn of(session: &'a Session) -> Self {
        Self { regions: &session.regions, homes: &session.homes }
    }

    /// Lets the host use some addresses.
    pub fn acquire(self, ranges: &Ranges, purpose: Purpose) -> Result<(), String> {
        self.each_home(ranges, |home, inside| home.lock().acquire(inside, purpose))
    }

    /// Visits the residences that have some of these addresses.
    pub fn each_home(
        self,
        ranges: &Ranges,
        mut visit: impl FnMut(&Arc<Residence>, &Ranges) -> Result<(), String>,
    ) -> Result<(), String> {
        let mut foreign = ranges.clone();
        for region in self.regions {
            let inside = ranges.clipped(&region.span);
            if !inside.is_empty() {
                foreign.remove(&inside);
                visit(&self.homes[region.home], &inside)?;
            }
        }
        self.homes.first().filter(|_| !foreign.is_empty()).map_or(Ok(()), |home| visit(home, &foreign))
    }
}

impl Filed {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), String> {
        let read = self.file.read_exact_at(bytes, self.offset + offset as u64);
        read.map_err(|cause| format!("cannot read {}: {cause}; has it changed since the job began?", self.name))
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), String> {
        let written = self.file.write_all_at(bytes, self.offset + offset as u64);
        written.map_err(|cause| format!("cannot write {}: {cause}", self.name))
    }
}

impl Array {
    /// One that all ranks have, unless it is filed.
    pub fn new(world: &World, span: Span, filed: Option<Filed>) -> Self {
        let everywhere = if filed.is_some() { Ranges::default() } else { span.clone().into() };
        Self { holdings: Holdings::new(world.rank(), world.size(), everywhere).into(), span, filed }
    }

    fn load(&self, ranges: &Ranges, devices: Devices) -> Result<(), String> {
        let Some(filed) = self.filed.as_ref().filter(|_| !ranges.is_empty()) else { return Ok(()) };
        devices.acquire(ranges, Purpose::Discard)?;
        // SAFETY: the bytes are the array's, and the host has them to itself.
        ranges.runs().try_for_each(|run| filed.read(run.start - self.span.start, unsafe { &mut *raw_bytes(&run) }))
    }

    /// Frees the memory of bytes that have gone to other ranks, unless a device may have it pinned.
    pub fn release_absent(&self, devices: Devices) -> Result<(), String> {
        devices.each_home(&self.holdings.absent(&self.span), |home, absent| {
            let copies = &mut *home.lock();
            if let Some(pages) = copies.pages.as_mut().filter(|_| copies.mirrors.is_empty()) {
                absent.runs().for_each(|run| pages.release(&run));
            }
            Ok(())
        })
    }

    /// Writes this rank's part of it.
    pub fn save(&self, to: &Filed, devices: Devices) -> Result<(), String> {
        let (held, unread) = self.holdings.to_save(&self.span);
        devices.acquire(&held, Purpose::Read)?;
        // SAFETY: the bytes are the array's, and are current on the host.
        held.runs().try_for_each(|run| to.write(run.start - self.span.start, unsafe { &*raw_bytes(&run) }))?;
        let Some(from) = &self.filed else { return Ok(()) };
        for run in unread.runs() {
            for start in run.clone().step_by(COPIED_AT_ONCE) {
                let (mut bytes, offset) = (vec![0; COPIED_AT_ONCE.min(run.end - start)], start - self.span.start);
                from.read(offset, &mut bytes).and_then(|()| to.write(offset, &bytes))?;
            }
        }
        Ok(())
    }
}

/// Takes the first so many bytes of what is left.
fn take_front(left: &mut Vec<Span>, mut bytes: usize) -> Vec<Span> {
    let mut taken = Vec::new();
    while let Some(run) = left.pop_if(|_| bytes > 0) {
        let end = run.start + run.len().min(bytes);
        bytes -= end - run.start;
        taken.push(run.start..end);
        left.extend((end < run.end).then_some(end..run.end));
    }
    taken
}

impl Exchange {
    /// Starts the moves of each array. Arrays are at other addresses on each rank, so messages keep to their order.
    pub fn start(
        world: &World,
        arrays: &mut [Array],
        devices: Devices,
        mut fetch: impl FnMut(usize, &mut Array) -> Moves,
    ) -> Result<Self, String> {
        let mut exchange = Self::default();
        for (number, array) in arrays.iter_mut().enumerate() {
            let Moves { sends, receives, loads } = fetch(number, array);
            array.load(&loads, devices)?;
            receives.values().for_each(|bytes| exchange.incoming.add(bytes));
            for (all, own) in [(&mut exchange.sends, sends), (&mut exchange.receives, receives)] {
                own.into_iter().for_each(|(rank, bytes)| all.entry(rank).or_default().extend(bytes.runs()));
            }
        }
        exchange.sends.values_mut().chain(exchange.receives.values_mut()).for_each(|runs| runs.reverse());
        exchange.start_round(world, devices).map(|()| exchange)
    }

    fn start_round(&mut self, world: &World, devices: Devices) -> Result<(), String> {
        let most = (MOST_IN_FLIGHT / world.size()).max(LEAST_MESSAGE);
        for (from, left) in &mut self.receives {
            let runs = take_front(left, most);
            let message = world.receive(*from, runs.iter().map(Span::len).sum());
            self.arriving.push((runs, message));
        }
        for (to, left) in &mut self.sends {
            let (runs, mut bytes) = (take_front(left, most), Vec::new());
            devices.acquire(&runs.iter().cloned().collect(), Purpose::Read)?;
            // SAFETY: the bytes are an array's, and are current on the host.
            runs.iter().for_each(|run| bytes.extend_from_slice(unsafe { &*raw_bytes(run) }));
            self.leaving.push(world.send(*to, bytes));
        }
        [&mut self.sends, &mut self.receives].into_iter().for_each(|all| all.retain(|_, left| !left.is_empty()));
        Ok(())
    }

    /// Whether one round is all. Work may then go on before it ends, without holding other ranks up.
    pub fn is_short(&self) -> bool {
        self.sends.is_empty() && self.receives.is_empty()
    }

    /// Waits for all of it, and puts what has come in its place.
    pub fn finish(&mut self, world: &World, devices: Devices) -> Result<(), String> {
        while !(self.arriving.is_empty() && self.leaving.is_empty()) {
            for (runs, message) in self.arriving.drain(..) {
                let bytes = world.wait(message);
                devices.acquire(&runs.iter().cloned().collect(), Purpose::Discard)?;
                let mut rest = &bytes[..];
                for run in runs {
                    // SAFETY: the bytes are an array's, and the host has them to itself.
                    unsafe { &mut *raw_bytes(&run) }.copy_from_slice(rest.split_off(..run.len()).unwrap_or_default());
                }
            }
            self.leaving.drain(..).for_each(|message| drop(world.wait(message)));
            self.start_round(world, devices)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pages;

    #[test]
    fn only_whole_pages_that_another_rank_has_written_are_released() {
        let mut pages = Pages::zeros(1 << 20).unwrap();
        pages.fill(7);
        let (span, mut holdings) = (pages.span(), Holdings::new(0, 2, pages.span().into()));
        holdings.write(&[Ranges::default(), (span.start + 100_000..span.end - 1).into()]);
        let regions = [Region { span: span.clone(), starts: vec![span.start], home: 0, is_written: true }];
        let homes = [Arc::new(Residence::of(pages))];
        let array = Array { span, holdings: holdings.into(), filed: None };
        array.release_absent(Devices { regions: &regions, homes: &homes }).unwrap();
        let copies = homes[0].lock();
        let runs = copies.pages.as_ref().unwrap().chunk_by(|a, b| a == b).map(|run| (run[0], run.len() >> 16));
        assert_eq!(Vec::from_iter(runs), [(7, 2), (0, 13), (7, 1)]);
    }
}
