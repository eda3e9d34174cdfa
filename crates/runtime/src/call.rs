//! One call of a loaded function on buffers, from readying them to recovering from a lost device.

use std::ffi::c_void;
use std::sync::Arc;

use loopcast_drivers::Signal;

use crate::device::Device;
use crate::launch::Region;
use crate::machine::{Choice, Target};
use crate::memory::{Purpose, Ranges, Slice, Span};
use crate::module::Hosting;
use crate::offers::with_session;
use crate::session::{FirstUse, Session};
use crate::{Call, Error, Failure, Module, Outcome, Standing};

/// How much of a call's work is over when it returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// Its last kernels may still be running.
    Enqueued,
    /// Its results are complete, wherever they are.
    Finished,
    /// They are on the host too.
    Home,
}

/// Where and how a call runs.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Where its launches should go.
    pub target: &'a Target,
    /// The buffers among its arguments. The caller has taken its turn on them.
    pub slices: &'a [Slice],
    /// The other arrays that it is given, in the host's memory.
    pub other_arrays: &'a [Span],
    /// Whether small launches on the CPU are reported too.
    pub report_every_launch: bool,
    /// When it returns.
    pub until: Until,
    /// If its long launches are to take turns with those of other tasks, how it stands with them.
    pub standing: Option<&'a Standing>,
}

/// The last kernel of a call.
#[derive(Clone)]
pub struct Tail(pub(crate) Arc<Device>, pub(crate) Arc<dyn Signal>);

impl Tail {
    /// Whether it has ended, or failed.
    pub fn has_ended(&self) -> bool {
        self.0.ensure_alive().is_err() || self.1.has_ended().unwrap_or(true)
    }

    /// Waits for it. An error says that its device has failed.
    pub fn wait(&self) -> Result<(), String> {
        self.0.wait(&*self.1).map_err(|fault| format!("{} failed: {fault}", self.0.id))
    }

    /// Whether it is in a target's own queue, where what comes later runs later.
    pub fn is_on(&self, target: &Target) -> bool {
        matches!(&target.choice, Choice::Named(device) if Arc::ptr_eq(device, &self.0))
    }
}

/// Where a call's failure comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    /// One of its own checks.
    Function,
    /// A device, while it ran.
    Device,
    /// It did not start, since an argument's values are lost.
    Argument,
}

/// What a call gave.
pub struct Performed {
    /// What the entry returned, and the launches on all devices.
    pub outcome: Outcome,
    /// Where a failure comes from.
    pub blame: Blame,
    /// What may still be running.
    pub tail: Option<Tail>,
    /// Whether it is known to have written all of each buffer that it may write, before it read any of that.
    pub overwrites_all: bool,
}

impl Performed {
    fn on_cpu(outcome: Outcome) -> Self {
        Self { outcome, blame: Blame::Function, tail: None, overwrites_all: false }
    }

    pub(crate) fn failed(message: String, blame: Blame) -> Self {
        let outcome = Outcome { result: Err(Failure { site: None, message }), launches: Vec::new() };
        Self { outcome, blame, tail: None, overwrites_all: false }
    }
}

/// The slices as regions, and their residences after that of foreign memory.
pub(crate) fn regions_of(slices: &[Slice], session: &mut Session) {
    let mut sorted: Vec<_> = slices.iter().collect();
    sorted.sort_unstable_by_key(|slice| slice.span.start);
    for Slice { storage, span, is_written } in sorted {
        if !session.homes.last().is_some_and(|last| Arc::ptr_eq(last, &storage.residence)) {
            session.homes.push(storage.residence.clone());
        }
        match session.regions.last_mut().filter(|last| span.start <= last.span.end) {
            Some(last) => {
                (last.span.end, last.is_written) = (last.span.end.max(span.end), last.is_written || *is_written);
                last.starts.push(span.start);
            }
            None => {
                let (span, starts, home) = (span.clone(), vec![span.start], session.homes.len() - 1);
                session.regions.push(Region { span, starts, home, is_written: *is_written });
            }
        }
    }
    session.first_uses = vec![FirstUse::None; session.regions.len()];
}

impl Module {
    /// Calls `int entry(void *argument)`, with its launches where the job says. If a device is lost while the host still
    /// has all that the call started from, it runs again on the CPU.
    ///
    /// `is_whole` says that the entry is generated code throughout. Other code does not ask before it touches memory.
    ///
    /// # Safety
    /// As for [`Self::call`].
    pub unsafe fn perform(
        &self,
        entry: &str,
        argument: *mut c_void,
        is_whole: bool,
        job: Job,
    ) -> Result<Performed, Error> {
        let mut session = Session::new(job.target.clone());
        session.standing = job.standing.cloned();
        regions_of(job.slices, &mut session);
        let spans = session.regions.iter().map(|region| region.span.clone());
        let allocations: Vec<_> = spans.chain(job.other_arrays.iter().cloned()).collect();
        let call = Call {
            allocations: &allocations,
            report_every_launch: job.report_every_launch,
            force_launches: job.target.is_device() || job.target.is_among_ranks(),
        };
        // SAFETY: passed on to the caller.
        let run = |hosting| unsafe { self.call_with(entry, argument, call, hosting) };

        let wants_offers = job.target.wants_offers();
        let asks = is_whole && wants_offers;
        let start = match Start::of(&mut session, asks) {
            Ok(start) => start,
            Err(cause) => return Ok(Performed::failed(cause, Blame::Argument)),
        };
        if !wants_offers && job.standing.is_none() {
            return Ok(Performed::on_cpu(run(Hosting::CpuAlone)?));
        }
        let hosting = if asks { Hosting::Whole } else { Hosting::Nests };
        let (outcome, seat) = with_session(session, &self.plans, || run(hosting));
        let (mut outcome, Some(seat)) = (outcome?, seat) else {
            return Ok(Performed::failed("the function returned in a child of fork".into(), Blame::Function));
        };
        let mut blame = if seat.error.is_some() { Blame::Device } else { Blame::Function };
        let mut session = seat.session;
        if outcome.result.is_ok()
            && let Err(message) = conclude(&mut session, job.until)
        {
            (outcome.result, blame) = (Err(Failure { site: None, message }), Blame::Device);
        }

        let may_repeat =
            asks && job.other_arrays.is_empty() && !job.target.options().strict && !job.target.is_among_ranks();
        if let Err(Failure { message, .. }) = &outcome.result
            && blame == Blame::Device
            && may_repeat
            && start.restore(&mut session)
        {
            let fallback = Some(format!("the call ran again on the CPU, since {message}"));
            let mut outcome = run(Hosting::CpuAlone)?;
            outcome.launches.iter_mut().for_each(|launch| launch.fallback.clone_from(&fallback));
            return Ok(Performed::on_cpu(outcome));
        }
        outcome.launches.extend(session.records.iter().cloned());
        outcome.launches.iter_mut().for_each(|launch| launch.fallback = session.fallback_of(launch));
        if !session.records.is_empty() {
            outcome.launches.sort_by_key(|launch| (launch.site.line, launch.site.column));
        }
        let tail = session.tail.take();
        let mut written = session.regions.iter().zip(&session.first_uses).filter(|(region, _)| region.is_written);
        let overwrites_all =
            asks && !session.host_has_written && written.all(|(_, first)| *first == FirstUse::Overwritten);
        Ok(Performed { outcome, blame, tail, overwrites_all })
    }
}

/// Does what is left when the host program has ended.
pub(crate) fn conclude(session: &mut Session, until: Until) -> Result<(), String> {
    session.homes[0].lock().acquire(&Ranges::everything(), Purpose::Read)?;
    if until != Until::Enqueued
        && let Some(tail) = session.tail.take()
    {
        // What matters is whether any results were on it, which shows below.
        let _ = tail.wait();
    }
    for Region { span, home, is_written, .. } in &session.regions {
        let (mut copies, all) = (session.homes[*home].lock(), span.clone().into());
        match until {
            Until::Home if *is_written => copies.acquire(&all, Purpose::Read)?,
            _ => copies.ensure_not_lost(&all)?,
        }
    }
    Ok(())
}

/// For each region, its residence's count of changes when a call began; `None` if the host lacked some of it.
pub(crate) struct Start(Vec<Option<u64>>);

impl Start {
    /// Readies a session. Unless its code asks for what it touches, all comes home now.
    pub(crate) fn of(session: &mut Session, asks: bool) -> Result<Self, String> {
        if !asks {
            session
                .target
                .rank
                .iter()
                .try_for_each(|rank| rank.host_uses(session, &Ranges::everything(), Purpose::Write))?;
            session.acquire_all(Purpose::Write)?;
            session.regions.clear();
            session.homes.truncate(1);
        }
        let mut changes = Vec::new();
        for region in &session.regions {
            let (mut copies, all) = (session.homes[region.home].lock(), region.span.clone().into());
            copies.ensure_not_lost(&all)?;
            session.has_copies |= !copies.mirrors.is_empty();
            changes.push(copies.away(&all).is_empty().then_some(copies.changes));
        }
        Ok(Self(changes))
    }

    /// Drops all that devices have done, if the host still has what a second try needs.
    fn restore(&self, session: &mut Session) -> bool {
        let is_intact = |((region, changes), first): ((&Region, &Option<u64>), &FirstUse)| {
            *first == FirstUse::Overwritten || *changes == Some(session.homes[region.home].lock().changes)
        };
        if session.host_has_written || !session.regions.iter().zip(&self.0).zip(&session.first_uses).all(is_intact) {
            return false;
        }
        session.regions.iter().all(|Region { span, home, is_written, .. }| {
            let purpose = if *is_written { Purpose::Discard } else { Purpose::Read };
            session.homes[*home].lock().acquire(&span.clone().into(), purpose).is_ok()
        })
    }
}
