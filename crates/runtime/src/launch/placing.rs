//! Finding room on a device for the windows of a piece, and recording what its kernels do there.

use std::sync::{Arc, MutexGuard};

use loopcast_codegen::gpu::Binding;
use loopcast_drivers::{Fault, Signal};

use super::Touched;
use super::pieces::{Piece, Window};
use crate::device::{Allocation, Device};
use crate::lock;
use crate::memory::{Copies, Mirror, Purpose, Ranges, Residence};

/// A mirror that a launch is using, which stays for as long as this does.
#[derive(Clone)]
pub struct Held {
    pub home: usize,
    pub allocation: Arc<Allocation>,
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
    }
}

/// A call's residences, locked while a launch works on them.
pub struct Locked<'a> {
    pub device: &'a Arc<Device>,
    homes: &'a [Arc<Residence>],
    pub copies: Vec<MutexGuard<'a, Copies>>,
    allocating: Option<MutexGuard<'a, ()>>,
    /// Whether the device may use the host's pages where they are. The host then cannot use any of them.
    may_share: bool,
}

impl<'a> Locked<'a> {
    /// Every thread must have its `homes` in one order.
    pub fn new(device: &'a Arc<Device>, homes: &'a [Arc<Residence>], may_share: bool) -> Self {
        Self { device, homes, copies: homes.iter().map(|home| home.lock()).collect(), allocating: None, may_share }
    }

    /// While room is reserved it must not wait for a residence, so it keeps them all.
    pub fn can_unlock(&self) -> bool {
        self.allocating.is_none()
    }

    /// Lets other threads at the residences during something slow, if it can.
    pub fn unlocked<T>(&mut self, work: impl FnOnce() -> T) -> T {
        if !self.can_unlock() {
            return work();
        }
        self.copies.clear();
        let result = work();
        self.copies.extend(self.homes.iter().map(|home| home.lock()));
        result
    }

    /// A mirror's place in its residence.
    pub fn place_of(&self, Held { home, allocation }: &Held) -> usize {
        let place = self.copies[*home].mirrors.iter().position(|it| Arc::ptr_eq(&it.allocation, allocation));
        place.expect("a mirror that is held stays")
    }

    pub fn mirror(&mut self, held: &Held) -> &mut Mirror {
        let place = self.place_of(held);
        &mut self.copies[held.home].mirrors[place]
    }

    /// Lets a mirror's kernels use these bytes.
    pub fn supply(&mut self, held: &Held, needed: &Ranges) -> Result<(), Fault> {
        let place = self.place_of(held);
        self.copies[held.home].supply(place, needed)
    }

    /// Numbers a piece's mirrors as allocations. A view that touches nothing has none.
    pub fn bind<'m>(
        &mut self,
        piece: &Piece,
        mirrors: &'m [Held],
        inputs: &[u64],
    ) -> (Vec<Option<&'m Held>>, Vec<Binding>) {
        let mut allocations = Vec::new();
        let binding = |touched: &Touched| {
            let (held, view) =
                (piece.window_of(touched).map(|window| &mirrors[window]), inputs[touched.input] as usize);
            let allocation =
                allocations.iter().position(|it| held.is_some() && *it == held).unwrap_or(allocations.len());
            allocations.extend((allocation == allocations.len()).then_some(held));
            let (bytes, origin) = held
                .map(|held| self.mirror(held))
                .map_or((0, (view % 64) as i64), |mirror| (Mirror::bytes_for(&mirror.window), mirror.offset_of(view)));
            Binding { input: touched.input, allocation, bytes, origin }
        };
        let bindings = piece.touched.iter().map(binding).collect();
        (allocations, bindings)
    }

    /// For a device that has one queue.
    pub fn are_used_until(&mut self, views: &[(&Touched, &Held)], end: &Arc<dyn Signal>) {
        views.iter().for_each(|(_, held)| self.mirror(held).is_used_until(0, end, true));
    }

    /// Records what kernels write.
    pub fn commit(&mut self, views: &[(&Touched, &Held)], brings_home: bool) {
        for &(touched, held) in views {
            let place = self.place_of(held);
            self.copies[held.home].commit(place, &touched.written, &touched.certain);
            if brings_home {
                // A loss shows when the bytes are wanted.
                let _ = self.copies[held.home].acquire(&touched.written, Purpose::Read);
            }
        }
    }

    /// Drops what unfinished kernels wrote, where the host has the old value. After a fault, the rest is lost, for that cause.
    pub fn abandon(&mut self, views: &[(&Touched, &Held)], cause: Option<&str>) {
        for &(touched, held) in views {
            let mirror = self.mirror(held);
            let (spoilt, is_shared) = (mirror.at_risk(&touched.written), mirror.is_shared());
            mirror.forget(&touched.written.without(&spoilt));
            let copies = &mut self.copies[held.home];
            copies.changes += u64::from(is_shared && !spoilt.is_empty());
            cause.iter().for_each(|cause| copies.lose(&spoilt, cause));
        }
    }

    /// Keeps other launches from taking room, so that what one piece frees is there for the next.
    pub fn reserve_room(&mut self) {
        self.allocating.get_or_insert_with(|| lock(&self.device.allocating));
    }

    /// Finds or makes a mirror for each window. With `may_grow`, mirrors that overlap one are merged into it.
    pub fn place(&mut self, windows: &[Window], may_grow: bool) -> Result<Vec<Held>, Fault> {
        match self.make_mirrors(windows, may_grow) {
            Err(Fault::OutOfMemory(_)) => {
                // Those that were kept may be larger than their windows.
                while self.evict_one(u64::MAX) {}
                self.make_mirrors(windows, false)?;
            }
            made => made?,
        }
        let find = |&Window { home, ref span }: &Window| {
            let place = self.copies[home].find(self.device, span, self.may_share)?;
            Some(Held { home, allocation: self.copies[home].mirrors[place].allocation.clone() })
        };
        windows.iter().map(find).collect::<Option<_>>().ok_or_else(|| Fault::Refused("a mirror is gone".into()))
    }

    fn make_mirrors(&mut self, windows: &[Window], may_grow: bool) -> Result<(), Fault> {
        let (now, mut missing) = (self.device.next_launch(), Vec::new());
        for window in windows {
            match self.copies[window.home].find(self.device, &window.span, self.may_share) {
                Some(at) => self.copies[window.home].mirrors[at].wanted_at = now,
                None => missing.push(window),
            }
        }
        let _allocating = (!missing.is_empty() && self.allocating.is_none()).then(|| lock(&self.device.allocating));
        for Window { home, span } in missing {
            self.device.add_tenant(&self.homes[*home]);
            let copies = &mut self.copies[*home];
            if copies.find(self.device, span, self.may_share).is_some()
                || (may_grow && copies.grow(self.device, span, now)?)
            {
                continue;
            }
            loop {
                match self.copies[*home].add(self.device, span.clone(), self.may_share, now) {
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
            let may_go = |it: &Mirror| {
                it.is_on(self.device) && !it.is_held() && it.wanted_at != now && (may_write || it.dirty.is_empty())
            };
            copies.mirrors.iter().enumerate().filter(|(_, it)| may_go(it)).map(|(at, it)| (it.wanted_at, at)).min()
        };
        let own = self.copies.iter_mut().map(|copies| (&mut **copies, true));
        let all = own.chain(others.iter_mut().map(|copies| (&mut **copies, false)));
        let idle = all.filter_map(|(copies, is_own)| Some((oldest_in(copies, is_own)?, copies)));
        idle.min_by_key(|(age, _)| *age).map(|((_, at), copies)| copies.evict(at)).is_some()
    }
}
