//! Launches that the CPU runs by itself: readying their memory, timing them, and taking turns with other tasks.

use std::time::Instant;

use loopcast_ir::Site;
use serde_json::json;

use super::{Answer, Offer, Offered, Session};
use crate::launch::{Launch, ready_for_cpu};
use crate::machine::{CPU, Choice};
use crate::memory::Purpose;
use crate::placement::guessed_cpu_seconds;
use crate::split::{Booking, Measured};
use crate::symbiosis::{Entrant, Entry, Grant, Shape};
use crate::{lock, trace};

/// A launch that seems shorter than this is not even unpacked for the sake of other tasks.
const TRIFLING_SECONDS: f64 = 20e-6;

/// A launch that the CPU is running, and that something wants to hear of.
pub struct OnCpu {
    start: Instant,
    cycles: f64,
    label: Option<String>,
    /// The launch whose history `auto` keeps.
    placed: Option<&'static Launch>,
    /// The order of a team that has left it to the CPU.
    booking: Option<Booking>,
    /// It enters once its grains have been counted.
    entrant: Option<Entrant>,
    entry: Option<Entry>,
}

impl Session {
    pub(super) fn may_contend(&self, cycles: f64) -> bool {
        self.standing.is_some() && guessed_cpu_seconds(cycles, self.target.machine.threads) >= TRIFLING_SECONDS
    }

    /// Leaves the CPU a launch that has not been looked at.
    pub(super) fn leave_to_cpu(&mut self, offer: &Offer) -> Answer {
        self.host_has_written = true;
        self.watch_if_traced(offer.site, offer.cycles);
        Answer::ForCpu
    }

    pub(super) fn watch_if_traced(&mut self, site: &dyn Fn() -> Site, cycles: f64) {
        self.on_cpu = self.target.options().trace.then(|| self.watch(site, cycles));
    }

    fn watch(&self, site: &dyn Fn() -> Site, cycles: f64) -> OnCpu {
        let label = self.target.options().trace.then(|| trace::label(&site()));
        OnCpu { start: Instant::now(), cycles, label, placed: None, booking: None, entrant: None, entry: None }
    }

    pub(super) fn run_on_cpu(
        &mut self,
        offer: &Offer,
        offered: &Offered,
        booking: Option<Booking>,
    ) -> Result<Answer, String> {
        let (launch, range) = (offered.launch, offered.range());
        let standing = self.standing.as_ref().filter(|_| self.may_contend(offer.cycles) && booking.is_none());
        let size = standing.map(|_| offered.size());
        let size = size.filter(|size| {
            standing.is_some_and(|it| self.target.machine.arbiter.is_for(it, launch.key, *size).is_some())
        });
        // Footprints say nothing true of an empty range.
        let touched = match range.is_empty() || !(self.has_copies || size.is_some()) {
            true => Some(Vec::new()),
            false => self.address(offered).touched(&range).ok(),
        };
        let start = Instant::now();
        match &touched {
            _ if !self.has_copies => {}
            Some(touched) => ready_for_cpu(launch, touched, &self.homes)?,
            None if launch.facts().footprints.iter().all(|it| it.may_write.is_empty()) => {
                self.acquire_all(Purpose::Read)?
            }
            None => self.acquire_all(Purpose::Write)?,
        }
        let entrant = size.map(|size| Entrant {
            key: launch.key,
            label: trace::label(&launch.site),
            size,
            demands: launch.demands(offered.inputs, touched.as_deref().unwrap_or_default()),
            shapes: Vec::new(),
        });
        let (placed, watched) =
            (matches!(self.target.choice, Choice::Auto).then_some(launch), self.watch(offer.site, offer.cycles));
        // A team counts the time that its data takes to come home.
        let start = if booking.is_some() { start } else { watched.start };
        self.on_cpu = Some(OnCpu { start, placed, booking, entrant, ..watched });
        self.host_has_written = true;
        Ok(Answer::ForCpu)
    }

    /// Waits until the launch on the CPU may run some of the grains that it has left. `None` lets it run all.
    pub fn next_slice(&mut self, left: u64) -> Option<Grant> {
        let (on_cpu, standing) = self.on_cpu.as_mut().zip(self.standing.as_ref())?;
        if let Some(entrant) = on_cpu.entrant.take() {
            on_cpu.entry = Some(
                self.target.machine.arbiter.enter(standing, Entrant { shapes: vec![Shape::on_cores(left)], ..entrant }),
            );
        }
        on_cpu.entry.as_mut()?.next()
    }

    /// The CPU has run what was last left to it.
    ///
    /// # Safety
    /// The values must be those of the last offer.
    pub unsafe fn ran(&mut self, values: *mut u64, succeeded: bool) -> Result<Answer, String> {
        if let Some(OnCpu { start, cycles, label, placed, booking, entry, .. }) = self.on_cpu.take() {
            let seconds = start.elapsed().as_secs_f64();
            let waited_seconds = entry.map_or(0.0, Entry::finish);
            placed.iter().for_each(|launch| lock(&launch.history).ran_on_cpu(seconds - waited_seconds, cycles));
            if let Some(booking) = booking {
                let measured =
                    booking.order.only_member().map(|cpu| Measured::alone(cpu, booking.order.shares.len(), seconds));
                booking.record(measured.as_ref());
            }
            if let Some((trace, label)) = self.target.machine.settings.trace.as_ref().zip(label) {
                trace.host_event(CPU, "cpu", &label, start, json!({"estimated_cycles": cycles as u64}));
            }
        }
        match self.sharing.take() {
            // SAFETY: passed on to the caller.
            Some(sharing) => unsafe { self.share_further(sharing, values, succeeded) },
            None => Ok(Answer::after_cpu(succeeded)),
        }
    }
}
