//! A call of a kernel that accelerators may have: as one packet where that can be, and else by its definition.

use std::sync::Arc;

use loopcast_fixed::Contract;
use loopcast_ir::MathMode;

use crate::call::{Start, conclude, regions_of};
use crate::device::Device;
use crate::launch::WholeCall;
use crate::machine::Choice;
use crate::session::{Answer, Session};
use crate::{Blame, CPU, Error, Job, LaunchRecord, Outcome, Performed, Tail, Until};

/// Finds the kernel of an id, or says why there is none.
pub type Registry = fn(u64) -> Result<Arc<Contract>, String>;

impl Job<'_> {
    /// The accelerator that is named, or is the first of a list.
    fn accelerator(&self) -> Option<&Arc<Device>> {
        let first = match &self.target.choice {
            Choice::Named(device) => Some(device),
            Choice::Several(team) => team.members[0].device(),
            _ => None,
        };
        first.filter(|device| device.is_accelerator())
    }

    /// Calls a fixed kernel, whose arguments are in a frame's slots. `by_definition` calls its generated code, whose launches
    /// an accelerator may still take, in pieces or beside other devices.
    pub fn perform_fixed(
        &self,
        (contract, math): (&Arc<Contract>, MathMode),
        slots: &[u64],
        by_definition: impl FnOnce() -> Result<Performed, Error>,
    ) -> Result<Performed, Error> {
        // The footprints of a launch save uploading the output.
        let Some(device) = self.accelerator().filter(|_| !contract.is_told_by_launch()) else { return by_definition() };
        let reason = match self.dispatch(device, (contract, math), slots) {
            Ok(Some(performed)) => return Ok(performed),
            Ok(None) => return by_definition(),
            Err(reason) => format!("{} cannot run on {}: {reason}", contract.name, device.id),
        };
        if self.target.options().strict && !(contract.has_loop_form() && device.ensure_alive().is_ok()) {
            return Ok(Performed::failed(reason, Blame::Device));
        }
        let mut performed = by_definition()?;
        let launches = &mut performed.outcome.launches;
        if launches.is_empty() {
            launches.push(LaunchRecord::new((*contract.site).clone(), CPU, 1, 1));
        }
        if launches.iter().all(|launch| launch.device != device.id) {
            launches.iter_mut().for_each(|launch| launch.fallback = Some(reason.clone()));
        }
        Ok(performed)
    }

    /// `None` if there is nothing for the hardware to do.
    fn dispatch(
        &self,
        device: &Arc<Device>,
        (contract, math): (&Arc<Contract>, MathMode),
        slots: &[u64],
    ) -> Result<Option<Performed>, String> {
        if device.contracts.iter().all(|it| it.id != contract.id) {
            return Err(format!("LOOPCAST_ALMAIF does not list its id, {}", contract.id));
        }
        contract.ensure_suits(math)?;
        device.ensure_alive().map_err(|fault| fault.to_string())?;
        let mut session = Session::new(self.target.clone());
        regions_of(self.slices, &mut session);
        Start::of(&mut session, true)?;
        let call = WholeCall::new(contract, slots, self.slices, &session.regions)?;
        if call.is_empty() {
            return Ok(None);
        }
        let must_end = self.until != Until::Enqueued || session.has_stand_in();
        let (end, items) = call.run(device, &session.homes, (must_end, session.has_stand_in()))?;
        session.record(device, &contract.site, items, Answer::Done);
        session.tail = Some(Tail(device.clone(), end));
        Ok(Some(match conclude(&mut session, self.until) {
            Ok(()) => {
                let (tail, outcome) = (session.tail.take(), Outcome { result: Ok(1), launches: session.records });
                Performed { outcome, blame: Blame::Function, tail, overwrites_all: false }
            }
            Err(cause) => Performed::failed(cause, Blame::Device),
        }))
    }
}
