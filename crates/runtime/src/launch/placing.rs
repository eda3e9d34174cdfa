//! Finding room on a device for the windows of a piece.

use std::sync::{Arc, MutexGuard};

use loopcast_drivers::Fault;

use super::pieces::Window;
use crate::device::Device;
use crate::lock;
use crate::memory::{Copies, Mirror, Residence};

/// A mirror: the number of its residence, and its place there.
pub type Place = (usize, usize);

/// A call's residences, kept locked so that nothing is evicted from under a launch.
pub struct Locked<'a> {
    pub device: &'a Arc<Device>,
    homes: &'a [Arc<Residence>],
    pub copies: Vec<MutexGuard<'a, Copies>>,
    allocating: Option<MutexGuard<'a, ()>>,
}

impl<'a> Locked<'a> {
    /// Every thread must have its `homes` in one order.
    pub fn new(device: &'a Arc<Device>, homes: &'a [Arc<Residence>]) -> Self {
        Self { device, homes, copies: homes.iter().map(|home| home.lock()).collect(), allocating: None }
    }

    /// Keeps other launches from taking room, so that what one piece frees is there for the next.
    pub fn reserve_room(&mut self) {
        self.allocating.get_or_insert_with(|| lock(&self.device.allocating));
    }

    /// Finds or makes a mirror for each window. With `may_grow`, mirrors that overlap one are merged into it.
    pub fn place(&mut self, windows: &[Window], may_grow: bool) -> Result<Vec<Place>, Fault> {
        match self.make_mirrors(windows, may_grow) {
            Err(Fault::OutOfMemory(_)) => {
                // Those that were kept may be larger than their windows.
                while self.evict_one(u64::MAX) {}
                self.make_mirrors(windows, false)?;
            }
            made => made?,
        }
        let find = |Window { home, span }: &Window| Some((*home, self.copies[*home].find(self.device, span)?));
        windows.iter().map(find).collect::<Option<_>>().ok_or_else(|| Fault::Refused("a mirror is gone".into()))
    }

    fn make_mirrors(&mut self, windows: &[Window], may_grow: bool) -> Result<(), Fault> {
        let (now, mut missing) = (self.device.next_launch(), Vec::new());
        for window in windows {
            match self.copies[window.home].find(self.device, &window.span) {
                Some(at) => self.copies[window.home].mirrors[at].wanted_at = now,
                None => missing.push(window),
            }
        }
        let _allocating = (!missing.is_empty() && self.allocating.is_none()).then(|| lock(&self.device.allocating));
        for Window { home, span } in missing {
            self.device.add_tenant(&self.homes[*home]);
            let copies = &mut self.copies[*home];
            if copies.find(self.device, span).is_some() || (may_grow && copies.grow(self.device, span, now)?) {
                continue;
            }
            loop {
                match self.copies[*home].add(self.device, span.clone(), now) {
                    Err(Fault::OutOfMemory(_)) if self.evict_one(now) => {}
                    added => break added?,
                }
            }
        }
        Ok(())
    }

    /// Frees the mirror that was wanted longest ago, but not `now`. Those that other calls are launching on stay.
    fn evict_one(&mut self, now: u64) -> bool {
        let tenants = self.device.tenants();
        let mut others: Vec<_> = tenants.iter().filter_map(|tenant| tenant.try_lock()).collect();
        let oldest_in = |copies: &Copies, is_own: bool| {
            // Only its own thread knows that foreign memory is still there: a failed check may just have ended its call.
            let may_write = is_own || copies.pages.is_some();
            let may_go =
                |it: &Mirror| it.is_on(self.device) && it.wanted_at != now && (may_write || it.dirty.is_empty());
            copies.mirrors.iter().enumerate().filter(|(_, it)| may_go(it)).map(|(at, it)| (it.wanted_at, at)).min()
        };
        let own = self.copies.iter_mut().map(|copies| (&mut **copies, true));
        let all = own.chain(others.iter_mut().map(|copies| (&mut **copies, false)));
        let idle = all.filter_map(|(copies, is_own)| Some((oldest_in(copies, is_own)?, copies)));
        idle.min_by_key(|(age, _)| *age).map(|((_, at), copies)| copies.evict(at)).is_some()
    }
}
