//! `lc_devices`: the C functions through which host programs reach their thread's [`Session`].

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use loopcast_cluster::World;

use crate::Rank;
use crate::launch::{Plans, RawParcel, nowhere};
use crate::memory::Purpose;
use crate::module::{RawSite, site};
use crate::program::{LEAD, Program};
use crate::session::{Answer, Offer, Session};

const FOR_CPU: c_int = 0;
const DONE: c_int = 1;
const REQUIREMENT_FAILED: c_int = 2;
const ERROR: c_int = 3;
const DONE_BY_CPU: c_int = 4;
const WRITE: c_int = 1;
const DISCARD: c_int = 2;
const NO_SPAN: c_int = 4;

#[repr(C)]
pub(crate) struct Table {
    offer: unsafe extern "C" fn(*const RawParcel, c_int, *const RawSite, *mut u64, f64) -> c_int,
    ran: unsafe extern "C" fn(*mut u64, c_int) -> c_int,
    acquire: extern "C" fn(*const c_void, i64, i64, c_int) -> c_int,
    error: extern "C" fn() -> *const c_char,
    slice: extern "C" fn(u64, &mut c_int) -> u64,
    may_keep: extern "C" fn() -> c_int,
    lacks_memory: extern "C" fn(),
}

pub(crate) static TABLE: Table = Table { offer, ran, acquire, error, slice, may_keep, lacks_memory };

/// What one thread's host program works with.
pub(crate) struct Seat {
    pub session: Session,
    plans: Arc<Plans>,
    pub error: Option<CString>,
    /// How many of the session's fallbacks have been printed, in a built program.
    said: Option<usize>,
}

thread_local! {
    static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

/// A child of `fork` has neither its parent's devices nor their threads.
static IS_CHILD: AtomicBool = AtomicBool::new(false);

/// Whether this process has been forked since [`watch_for_forks`].
pub fn is_child_of_fork() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Has a child of `fork` know that it is one.
pub fn watch_for_forks() {
    static WATCHING: Once = Once::new();
    extern "C" fn in_child() {
        IS_CHILD.store(true, Ordering::Relaxed);
        // Dropping it would call the parent's drivers.
        let _ = SEAT.try_with(|seat| seat.try_borrow_mut().map(|mut seat| std::mem::forget(seat.take())));
    }
    // SAFETY: the handler takes no lock and allocates nothing.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// Runs host code on this thread, with a session to take its offers. A child of `fork` gets no session back.
pub(crate) fn with_session<T>(session: Session, plans: &Arc<Plans>, work: impl FnOnce() -> T) -> (T, Option<Seat>) {
    with_own_seat(Seat { session, plans: plans.clone(), error: None, said: None }, work)
}

/// The same for a built program's code, whose fallbacks are printed.
pub(crate) fn with_program_session<T>(session: Session, program: &Program, work: impl FnOnce() -> T) -> T {
    with_own_seat(Seat::in_program(session, program), work).0
}

fn with_own_seat<T>(seat: Seat, work: impl FnOnce() -> T) -> (T, Option<Seat>) {
    watch_for_forks();
    let outer = SEAT.replace(Some(seat));
    let result = work();
    (result, SEAT.replace(outer))
}

/// Works with this thread's seat. There is none on a thread that hosted code has started, in a signal handler that has
/// interrupted the scheduler, or while a thread ends; such code has no data on a device, and stays on the CPU.
fn with_seat<T>(work: impl FnOnce(&mut Seat) -> Result<T, String>) -> Option<Result<T, ()>> {
    let attempt = |seat: &RefCell<Option<Seat>>| {
        let mut seat = seat.try_borrow_mut().ok().filter(|_| !is_child_of_fork())?;
        if let (None, Some(program)) = (&*seat, Program::get()) {
            *seat = Some(Seat::in_program(program.session(), program));
        }
        let (seat, errno) = (seat.as_mut()?, errno::errno());
        let result = work(seat).map_err(|text| {
            Program::get().filter(|_| seat.said.is_some()).iter().for_each(|program| program.end_other_ranks(&text));
            seat.error = CString::new(text.replace('\0', "")).ok();
        });
        errno::set_errno(errno);
        Some(result)
    };
    SEAT.try_with(attempt).ok().flatten()
}

unsafe extern "C" fn offer(
    parcel: *const RawParcel,
    number: c_int,
    at: *const RawSite,
    values: *mut u64,
    cycles: f64,
) -> c_int {
    let answer = with_seat(|seat| {
        // SAFETY: the seat keeps its plans for longer than its session, and they are this parcel's only ones.
        let launch = || unsafe { (*Arc::as_ptr(&seat.plans)).launch(&*parcel, number as usize) };
        // SAFETY: it is a constant of the generated code.
        let site = || unsafe { site(at) }.unwrap_or_else(nowhere);
        let offer = Offer { launch: &launch, site: &site, values, cycles };
        // SAFETY: generated code has made the offer.
        let answer = unsafe {
            match seat.session.target.rank.clone() {
                Some(rank) => rank.offer(&mut seat.session, &offer),
                None => seat.session.offer(&offer),
            }
        };
        seat.say_new_fallbacks();
        answer
    });
    code_of(answer.unwrap_or(Ok(Answer::ForCpu)))
}

fn code_of(answer: Result<Answer, ()>) -> c_int {
    match answer {
        Ok(Answer::ForCpu) => FOR_CPU,
        Ok(Answer::Done) => DONE,
        Ok(Answer::DoneByCpu) => DONE_BY_CPU,
        Ok(Answer::RequirementFailed) => REQUIREMENT_FAILED,
        Err(()) => ERROR,
    }
}

unsafe extern "C" fn ran(values: *mut u64, succeeded: c_int) -> c_int {
    let answer = with_seat(|seat| {
        // SAFETY: they are the values of the last offer.
        let answer = unsafe {
            match seat.session.target.rank.clone() {
                Some(rank) => rank.ran(&mut seat.session, values, succeeded != 0),
                None => seat.session.ran(values, succeeded != 0),
            }
        };
        seat.say_new_fallbacks();
        answer
    });
    code_of(answer.unwrap_or(Ok(Answer::after_cpu(succeeded != 0))))
}

extern "C" fn slice(left: u64, threads: &mut c_int) -> u64 {
    let grant = with_seat(|seat| Ok(seat.session.next_slice(left))).and_then(Result::ok).flatten();
    grant.map_or(left, |grant| {
        *threads = grant.width.map_or(*threads, |width| width as c_int);
        grant.groups.end - grant.groups.start
    })
}

/// The job, if this thread runs a rank's host program.
fn world_of_thread() -> Option<&'static World> {
    with_seat(|seat| Ok(seat.session.target.rank.as_ref().map(|rank| rank.world)))?.ok()?
}

extern "C" fn may_keep() -> c_int {
    c_int::from(!Rank::has_peers() || world_of_thread().is_some())
}

extern "C" fn lacks_memory() {
    if let Some(world) = Rank::has_peers().then(world_of_thread).flatten() {
        let lead = if Program::get().is_some() { LEAD } else { "error: " };
        world.fail(1, lead, "there is not enough memory for a loop's scratch space");
    }
}

extern "C" fn acquire(pointer: *const c_void, low: i64, high: i64, flags: c_int) -> c_int {
    let purpose = match flags & !NO_SPAN {
        WRITE => Purpose::Write,
        DISCARD => Purpose::Discard,
        _ => Purpose::Read,
    };
    let from_pointer =
        |offset: i64| (pointer.addr() as i128 + i128::from(offset)).clamp(0, usize::MAX as i128) as usize;
    let acquired = with_seat(|Seat { session, .. }| match flags & NO_SPAN {
        0 => session.host_uses(Some(from_pointer(low)..from_pointer(high)), purpose),
        _ => session.host_uses(session.reach_of(pointer.addr()), purpose),
    });
    c_int::from(acquired != Some(Err(())))
}

extern "C" fn error() -> *const c_char {
    let text = with_seat(|seat| Ok(seat.error.as_ref().map(|text| text.as_ptr())));
    text.and_then(Result::ok).flatten().unwrap_or(c"a device has failed".as_ptr())
}

impl Seat {
    fn in_program(session: Session, program: &Program) -> Self {
        Self { session, plans: program.plans.clone(), error: None, said: Some(0) }
    }

    fn say_new_fallbacks(&mut self) {
        let (Some(said), Some(program)) = (&mut self.said, Program::get()) else { return };
        self.session.fallbacks[std::mem::replace(said, self.session.fallbacks.len())..]
            .iter()
            .for_each(|it| program.note(it));
    }
}
