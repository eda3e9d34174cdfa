//! `auto`: taking each launch to where it is expected to end first.

use std::time::Instant;

use super::{Answer, Offer, Offered, Session};
use crate::launch::Touched;
use crate::lock;
use crate::machine::{Choice, Machine};
use crate::placement::{Demand, Place, SHARING_SECONDS, guessed_cpu_seconds};
use crate::split::{ground_of, is_divisible};
use crate::survey::Best;

impl Session {
    /// The device that a launch of so many cycles might gain from, if the choice is ours.
    pub(super) fn worth_considering<'m>(&self, machine: &'m Machine, cycles: f64) -> Option<&'m Best> {
        let seconds = guessed_cpu_seconds(cycles, machine.threads);
        let best = matches!(self.target.choice, Choice::Auto).then(|| machine.best_after(seconds)).flatten();
        best.filter(|best| self.has_copies || seconds > best.calibration.latency_seconds)
    }

    /// `None` leaves it to the CPU.
    pub(super) fn run_if_it_pays(
        &mut self,
        best: &Best,
        offer: &Offer,
        offered: &mut Offered,
    ) -> Result<Option<Answer>, String> {
        let (machine, launch, Best { id, calibration, fellows }) = (self.target.machine.clone(), offered.launch, best);
        let Some(Ok(touched)) = (offered.trips() > 0).then(|| self.address(offered).touched(&offered.range())) else {
            return Ok(None);
        };
        // A short loop too must keep to the cuts of a long one, or their data would go back and forth.
        if let Some(team) =
            machine.own_team.get().filter(|it| it.is_at_work_on(launch.key, offered.trips(), &ground_of(&touched)))
        {
            return self.share(team, offer, offered);
        }
        let mut demand = self.demand(id, offered, &touched, offer.cycles);
        if guessed_cpu_seconds(offer.cycles, machine.threads) > SHARING_SECONDS
            && !launch.terms().is_whole_on_cpu
            && is_divisible(self.address(offered), &offered.range(), &touched)
        {
            demand.sharers = 1 + fellows.len();
        }
        let mut history = lock(&launch.history);
        let place = history.place(&demand, calibration, machine.is_open(id), machine.threads);
        let is_timed = history.wants_timing() && demand.bytes_if_device == 0.0;
        drop(history);
        let device = match place {
            Place::All => return self.share(machine.own_team(best), offer, offered),
            Place::Device if let Ok(device) = machine.device(id) => device,
            _ => return Ok(None),
        };
        let start = (is_timed && device.drain().is_ok()).then(Instant::now);
        let answer = self.try_on(device, offered, true)?;
        if let Some(start) = start.filter(|_| answer.is_some() && device.drain().is_ok()) {
            lock(&launch.history).ran_on_device(start.elapsed().as_secs_f64(), offer.cycles, calibration);
        }
        Ok(answer)
    }

    fn demand(&self, id: &str, offered: &Offered, touched: &[Touched], cpu_cycles: f64) -> Demand {
        let scalar_cycles = offered.launch.scalar_cycles(offered.inputs).unwrap_or(cpu_cycles);
        let mut demand = Demand { cpu_cycles, scalar_cycles, items: offered.trips() as f64, ..Demand::default() };
        for Touched { needed, written, home, .. } in touched {
            let copies = self.homes[*home].lock();
            let mirrors = copies.mirrors.iter().filter(|mirror| mirror.device().id == id);
            let missing = mirrors.map(|mirror| mirror.missing(needed).bytes()).min().unwrap_or(needed.bytes());
            demand.bytes_if_device += (missing + written.bytes() - copies.away(written).bytes()) as f64;
            demand.bytes_if_cpu += copies.away(needed).bytes() as f64;
            demand.touched_bytes += (needed.bytes() + written.bytes()) as f64;
            // Inner loops that write are usually parallel too.
            demand.items = demand.items.max((written.bytes() / size_of::<u64>()) as f64);
        }
        demand
    }
}
