//! Launches that a team shares: who can take part, with which shares, and what the host program hears of it.

use serde_json::{Map, json};

use super::{Answer, FirstUse, Offer, Offered, Session, ensure_able};
use crate::launch::Touched;
use crate::memory::Ranges;
use crate::split::{Booking, Division, Member, Order, Split, Start, Team, ground_of, is_divisible};
use crate::trace;

/// A launch that is being shared, between two of the CPU's parts.
pub struct Sharing {
    split: Split,
    order: Order,
    booking: Option<Booking>,
    /// The time that the results will take to come home, if the last ones went there.
    homecoming_seconds: f64,
    cycles_each: f64,
}

impl Session {
    /// The places of the members that can run a launch.
    fn able(&mut self, team: &Team, offered: &Offered) -> Result<Vec<usize>, String> {
        let mut able = Vec::new();
        for (place, member) in team.members.iter().enumerate() {
            match member.device().map_or(Ok(()), |device| ensure_able(device, offered.launch)) {
                Ok(()) => able.push(place),
                Err(reason) => self.fall_back(&offered.launch.site, member.id(), reason)?,
            }
        }
        Ok(able)
    }

    /// `None` leaves all of it to the CPU.
    pub(super) fn share(
        &mut self,
        team: &Team,
        offer: &Offer,
        offered: &mut Offered,
    ) -> Result<Option<Answer>, String> {
        let (launch, range, trips, able) =
            (offered.launch, offered.range(), offered.trips(), self.able(team, offered)?);
        let mut start = Start {
            key: launch.key,
            size: offered.size(),
            moving_seconds: None,
            is_tied: false,
            is_uneven: launch.is_uneven(),
        };
        if let Some(booking) = team.book_for_cpu(&able, trips, start) {
            return self.run_on_cpu(offer, offered, Some(booking)).map(Some);
        }
        let members: Vec<_> = able.iter().map(|place| team.members[*place].clone()).collect();
        let touched = match (trips > 0).then(|| self.address(offered).touched(&range)) {
            Some(Ok(touched)) => touched,
            Some(Err(reason)) => {
                let mut devices = members.iter().filter_map(Member::device);
                return devices.try_for_each(|it| self.fall_back(&launch.site, &it.id, reason.clone())).map(|()| None);
            }
            None => return Ok(None),
        };

        let dice = self.target.machine.settings.dice();
        let may_divide = || {
            let address = self.address(offered);
            let is_worth_it = || trips >= members.len() as u64 && is_divisible(address, &range, &touched);
            address.restored_in_parts(&touched).is_ok() && (dice.is_some() || is_worth_it())
        };
        if members.len() < 2 || launch.terms().is_whole_on_cpu || !may_divide() {
            return self.run_on_first(&members, offered);
        }
        let seconds_per_byte =
            members.iter().filter_map(Member::device).map(|it| it.bytes_per_second().recip()).fold(0.0, f64::max);
        let is_away = |way: fn(&Touched) -> &Ranges| {
            touched.iter().any(|it| !self.homes[it.home].lock().away(way(it)).is_empty())
        };
        start.is_tied = is_away(|it| &it.needed);
        start.moving_seconds = Some(touched.iter().map(|it| it.needed.bytes() as f64).sum::<f64>() * seconds_per_byte);
        let (order, booking) = match (dice, &team.weights) {
            (_, Some(weights)) => (Order::fixed(able.iter().map(|place| weights[*place]).collect()), None),
            (Some(mut dice), _) => (
                Order { is_fixed: dice.bool(), ..Order::fixed(able.iter().map(|_| 0.01 + dice.f64()).collect()) },
                None,
            ),
            _ => {
                let booking = team.book(&able, trips, ground_of(&touched), start);
                (booking.order.clone(), Some(booking))
            }
        };
        match (order.only_member().map(|only| &members[only]), booking) {
            (Some(Member::Cpu), booking) => self.run_on_cpu(offer, offered, booking).map(Some),
            // Unless it is timed, it can run on while the host goes ahead.
            (Some(Member::Device(device)), Some(booking)) if !booking.wants_timing => {
                booking.record(None);
                self.try_on(device, offered, false)
            }
            (_, booking) => {
                let on_devices: f64 =
                    members.iter().zip(&order.shares).filter(|it| it.0.device().is_some()).map(|it| it.1).sum();
                let goes_home = order.predicted_seconds.is_some() && !is_away(|it| &it.written);
                let home_bytes: usize = touched.iter().filter(|_| goes_home).map(|it| it.written.bytes()).sum();
                let homecoming_seconds = home_bytes as f64 * on_devices * seconds_per_byte;
                self.note_shared_uses(&touched, launch.facts().speculative);
                let split =
                    Split::new(launch, self.address(offered), &self.homes, (&range, &touched), members, &order)?;
                self.go_on(
                    Sharing { split, order, booking, homecoming_seconds, cycles_each: offer.cycles / trips as f64 },
                    offered,
                )
                .map(Some)
            }
        }
    }

    /// Runs all of a launch on the first member that takes it.
    fn run_on_first(&mut self, members: &[Member], offered: &mut Offered) -> Result<Option<Answer>, String> {
        let devices = members.iter().map_while(Member::device);
        devices.map(|device| self.try_on(device, offered, members.len() == 1)).find_map(Result::transpose).transpose()
    }

    /// The call can still be made again if the CPU only writes what is written before it is read.
    fn note_shared_uses(&mut self, touched: &[Touched], is_speculative: bool) {
        self.first_uses = self.first_uses_after(touched, is_speculative);
        let is_fresh = |it: &Touched| {
            let mut own = self
                .regions
                .iter()
                .zip(&self.first_uses)
                .filter(|(region, _)| it.written.meets(&region.span.clone().into()));
            it.written.is_empty() || (it.home > 0 && own.all(|(_, first)| *first == FirstUse::Overwritten))
        };
        self.host_has_written |= !touched.iter().all(is_fresh);
        self.has_copies = true;
    }

    /// # Safety
    /// The values must be those of the launch that is being shared.
    pub(super) unsafe fn share_further(
        &mut self,
        mut sharing: Sharing,
        values: *mut u64,
        succeeded: bool,
    ) -> Result<Answer, String> {
        // SAFETY: passed on to the caller.
        let mut offered = unsafe { Offered::new(sharing.split.launch(), values) };
        sharing.split.cpu_ran(succeeded.then_some(offered.inputs));
        self.go_on(sharing, &mut offered)
    }

    /// Gives the CPU its next part, or else ends the launch.
    fn go_on(&mut self, mut sharing: Sharing, offered: &mut Offered) -> Result<Answer, String> {
        let launch = offered.launch;
        if let Some((inputs, part)) = sharing.split.next_for_cpu() {
            offered.inputs.copy_from_slice(inputs);
            offered.bounds.copy_from_slice(&[part.start as u64, part.end as u64]);
            self.watch_if_traced(&|| (*launch.site).clone(), sharing.cycles_each * launch.trips(&part) as f64);
            self.sharing = Some(sharing);
            return Ok(Answer::ForCpu);
        }
        let Sharing { mut split, order, booking, homecoming_seconds, .. } = sharing;
        let mut division = split.finish()?;
        offered.inputs.copy_from_slice(division.values.as_deref().unwrap_or(split.inputs()));
        let answer = if division.values.is_some() { Answer::Done } else { Answer::RequirementFailed };
        for (member, trips) in &division.parts {
            member.device().iter().for_each(|device| self.record(device, &launch.site, *trips, answer));
        }
        self.trace_division(offered, &order, &division);
        division.measured.seconds.iter_mut().for_each(|seconds| *seconds += homecoming_seconds);
        if let Some(booking) = booking.filter(|_| answer == Answer::Done && division.faults.is_empty()) {
            booking.record(Some(&division.measured));
        }
        let mut faults = division.faults.into_iter().filter(|(member, _)| member.device().is_some());
        faults.try_for_each(|(member, reason)| self.fall_back(&launch.site, member.id(), reason)).map(|()| answer)
    }

    fn trace_division(&self, offered: &Offered, order: &Order, division: &Division) {
        let Some(trace) = &self.target.machine.settings.trace else { return };
        let of = |id: &str| {
            division.parts.iter().filter(|(member, _)| member.id() == id).map(|(_, trips)| trips).sum::<u64>()
        };
        let details = json!({
            "iterations": Map::from_iter(division.parts.iter().map(|(member, _)| (member.id().into(), of(member.id()).into()))),
            "parts": division.parts.len(),
            "fixed": order.is_fixed,
            "predicted_us": order.predicted_seconds.map(trace::rounded_microseconds),
            "measured_us": trace::rounded_microseconds(division.start.elapsed().as_secs_f64()),
        });
        trace.host_event("split", "split", &trace::label(&offered.launch.site), division.start, details);
    }
}
