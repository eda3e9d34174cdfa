//! All the mirrors of one buffer, or of one thread's foreign memory.

use std::sync::{Arc, Mutex, MutexGuard};

use loopcast_drivers::Fault;

use super::{Mirror, Pages, Purpose, Ranges, Span, overlap};
use crate::device::Device;
use crate::lock;

#[derive(Default)]
pub struct Residence(Mutex<Copies>);

#[derive(Default)]
pub struct Copies {
    /// Their windows may overlap. They come before the pages, so as to be dropped first.
    pub mirrors: Vec<Mirror>,
    /// `None` for foreign memory.
    pub pages: Option<Pages>,
    /// Bytes whose current value is nowhere, and what became of them.
    lost: Ranges,
    cause: String,
    /// Goes up whenever a device changes the host's bytes.
    pub changes: u64,
}

impl Residence {
    pub fn of(pages: Pages) -> Self {
        Self(Mutex::new(Copies { pages: Some(pages), ..Copies::default() }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Copies> {
        lock(&self.0)
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, Copies>> {
        self.0.try_lock().ok()
    }
}

impl Copies {
    /// Makes bytes current on the host, or says why they are lost.
    pub fn acquire(&mut self, ranges: &Ranges, purpose: Purpose) -> Result<(), String> {
        if purpose == Purpose::Discard {
            self.mirrors.iter_mut().for_each(|mirror| mirror.forget(ranges));
        }
        self.bring_home(ranges, None);
        match purpose {
            Purpose::Read => {}
            Purpose::Write => self.mirrors.iter_mut().for_each(|mirror| mirror.forget(ranges)),
            Purpose::Discard => self.lost.remove(ranges),
        }
        self.ensure_not_lost(ranges)
    }

    /// Lets a mirror's kernels use these bytes.
    pub fn supply(&mut self, place: usize, needed: &Ranges) -> Result<(), Fault> {
        let device = self.mirrors[place].device().clone();
        if self.mirrors.len() > 1 {
            let mirror = &self.mirrors[place];
            self.bring_home(&if mirror.is_shared() { needed.clone() } else { mirror.missing(needed) }, Some(place));
        }
        device.ensure_alive()?;
        match self.lost.meets(needed) {
            true => Err(Fault::Refused(self.cause.clone())),
            false => self.mirrors[place].supply(needed),
        }
    }

    /// Records what a mirror's kernel writes.
    pub fn commit(&mut self, place: usize, written: &Ranges, certain: &Ranges) {
        for (other, mirror) in self.mirrors.iter_mut().enumerate() {
            if other == place { mirror.commit(written, certain) } else { mirror.forget(written) }
        }
        self.changes += u64::from(self.mirrors[place].is_shared() && !written.is_empty());
    }

    /// Downloads from all mirrors but one. Those that fail lose their dirty bytes.
    fn bring_home(&mut self, ranges: &Ranges, but: Option<usize>) {
        // Shared memory first: downloads go into it.
        for is_shared in [true, false] {
            for place in 0..self.mirrors.len() {
                let mirror = &mut self.mirrors[place];
                if mirror.is_shared() != is_shared || (!is_shared && Some(place) == but) {
                    continue;
                }
                let done = mirror.device().ensure_alive().and_then(|()| match is_shared {
                    true => mirror.reclaim(),
                    false => mirror.download(ranges, &mut || self.changes += 1),
                });
                if let Err(fault) = done {
                    self.give_up_on(place, &fault);
                }
            }
        }
    }

    fn give_up_on(&mut self, place: usize, fault: &Fault) {
        let mirror = &self.mirrors[place];
        let cause = format!("the only copy of some data was on {}, and {fault}", mirror.device().id);
        let dirty = mirror.dirty.clone();
        self.lose(&dirty, &cause);
    }

    /// Has every use of these bytes fail, until they are discarded.
    pub fn lose(&mut self, ranges: &Ranges, cause: &str) {
        if !ranges.is_empty() {
            self.mirrors.iter_mut().for_each(|mirror| mirror.forget(ranges));
            self.lost.add(ranges);
            cause.clone_into(&mut self.cause);
        }
    }

    pub fn ensure_not_lost(&mut self, ranges: &Ranges) -> Result<(), String> {
        for place in 0..self.mirrors.len() {
            if let Err(fault) = self.mirrors[place].device().ensure_alive() {
                self.give_up_on(place, &fault);
            }
        }
        if self.lost.meets(ranges) { Err(self.cause.clone()) } else { Ok(()) }
    }

    /// The bytes among these that the host lacks.
    pub fn away(&self, ranges: &Ranges) -> Ranges {
        self.mirrors.iter().flat_map(|mirror| Vec::from_iter(mirror.dirty.within(ranges).runs())).collect()
    }

    /// Those of them that other devices than this one have.
    pub fn away_from(&self, device: &Arc<Device>, ranges: &Ranges) -> Ranges {
        let others = self.mirrors.iter().filter(|mirror| !mirror.is_on(device) || mirror.is_shared());
        others.flat_map(|mirror| Vec::from_iter(mirror.dirty.within(ranges).runs())).collect()
    }

    /// The place of a device's mirror that holds a window.
    pub fn find(&self, device: &Arc<Device>, window: &Span, may_share: bool) -> Option<usize> {
        let holds =
            |it: &Mirror| it.is_on(device) && overlap(&it.window, window) == *window && (may_share || !it.is_shared());
        let holders = self.mirrors.iter().enumerate().filter(|(_, mirror)| holds(mirror));
        holders.max_by_key(|(_, mirror)| mirror.wanted_at).map(|(place, _)| place)
    }

    /// Brings a mirror's data home, and frees it.
    pub fn evict(&mut self, place: usize) {
        self.bring_home(&self.mirrors[place].dirty.clone(), None);
        self.mirrors.remove(place);
    }

    /// Adds a mirror of just this window.
    pub fn add(&mut self, device: &Arc<Device>, window: Span, may_share: bool, wanted_at: u64) -> Result<(), Fault> {
        let shared = match self.pages.as_ref().filter(|pages| may_share && pages.span() == window) {
            // SAFETY: the mirrors are dropped before the pages are dropped or taken.
            Some(pages) => unsafe { Mirror::sharing(device, pages)? },
            None => None,
        };
        let mut mirror = shared.map_or_else(|| Mirror::new(device, window, self.pages.is_none()), Ok)?;
        mirror.wanted_at = wanted_at;
        self.mirrors.push(mirror);
        Ok(())
    }

    /// Replaces the mirrors of foreign memory that overlap a window by one that holds them all, if there are any and
    /// there is room. No data leaves the device.
    pub fn grow(&mut self, device: &Arc<Device>, window: &Span, wanted_at: u64) -> Result<bool, Fault> {
        let is_part = |mirror: &Mirror| mirror.is_on(device) && !overlap(&mirror.window, window).is_empty();
        let parts: Ranges = self.mirrors.iter().filter(|it| is_part(it)).map(|it| it.window.clone()).collect();
        let Some(old) = parts.hull().filter(|_| self.pages.is_none()) else { return Ok(false) };
        // A window that slides along an array would otherwise be copied at every step.
        let spare = old.len() / 2;
        let start =
            if window.start < old.start { window.start.min(old.start.saturating_sub(spare)) } else { old.start };
        let end = if window.end > old.end { window.end.max(old.end.saturating_add(spare)) } else { old.end };
        let mut grown = match Mirror::new(device, start..end, true) {
            Err(Fault::OutOfMemory(_)) => return Ok(false),
            other => other?,
        };
        self.mirrors.iter_mut().filter(|it| is_part(it)).try_for_each(|part| grown.copy_from(part))?;
        self.mirrors.retain(|it| !is_part(it));
        grown.wanted_at = wanted_at;
        self.mirrors.push(grown);
        Ok(true)
    }
}
