//! `lc_devices`: the C functions through which host programs reach their thread's [`Session`].

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int, c_void};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock};

use crate::launch::{Plans, RawParcel, nowhere};
use crate::machine::{Machine, Target};
use crate::memory::Purpose;
use crate::module::{RawSite, site};
use crate::session::{Answer, Fallback, Offer, Session};
use crate::settings::{options_from_env, variable};
use crate::{Cache, Registry, lock, say};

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
}

pub(crate) static TABLE: Table = Table { offer, ran, acquire, error, slice };

/// What one thread's host program works with.
pub(crate) struct Seat {
    pub session: Session,
    plans: Arc<Plans>,
    pub error: Option<CString>,
    /// How many of the session's fallbacks have been printed, in a built program.
    said: Option<usize>,
}

/// The set-up of a built program, which all its threads share.
struct Program {
    target: Target,
    plans: Arc<Plans>,
    trace_file: Option<std::ffi::OsString>,
    notes: Mutex<Vec<String>>,
}

thread_local! {
    static SEAT: RefCell<Option<Seat>> = const { RefCell::new(None) };
}

static PROGRAM: OnceLock<Result<Program, String>> = OnceLock::new();
/// A child of `fork` has neither its parent's devices nor their threads.
static IS_CHILD: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_child_of_fork() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

fn watch_for_forks() {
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
    watch_for_forks();
    let outer = SEAT.replace(Some(Seat { session, plans: plans.clone(), error: None, said: None }));
    let result = work();
    (result, SEAT.replace(outer))
}

/// Works with this thread's seat. There is none on a thread that hosted code has started, in a signal handler that has
/// interrupted the scheduler, or while a thread ends; such code has no data on a device, and stays on the CPU.
fn with_seat<T>(work: impl FnOnce(&mut Seat) -> Result<T, String>) -> Option<Result<T, ()>> {
    let attempt = |seat: &RefCell<Option<Seat>>| {
        let mut seat = seat.try_borrow_mut().ok().filter(|_| !is_child_of_fork())?;
        if let (None, Some(Ok(Program { target, plans, .. }))) = (&*seat, PROGRAM.get()) {
            *seat =
                Some(Seat { session: Session::new(target.clone()), plans: plans.clone(), error: None, said: Some(0) });
        }
        let (seat, errno) = (seat.as_mut()?, errno::errno());
        let result = work(seat).map_err(|text| seat.error = CString::new(text.replace('\0', "")).ok());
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
        // SAFETY: generated code has made the offer.
        let answer = unsafe { seat.session.offer(&Offer { launch: &launch, site: &site, values, cycles }) };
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
        let answer = unsafe { seat.session.ran(values, succeeded != 0) };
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

extern "C" fn acquire(pointer: *const c_void, low: i64, high: i64, flags: c_int) -> c_int {
    let purpose = match flags & !NO_SPAN {
        WRITE => Purpose::Write,
        DISCARD => Purpose::Discard,
        _ => Purpose::Read,
    };
    let from_pointer =
        |offset: i64| (pointer.addr() as i128 + i128::from(offset)).clamp(0, usize::MAX as i128) as usize;
    let acquired = with_seat(|Seat { session, .. }| match flags & NO_SPAN {
        _ if !session.has_copies => {
            session.host_has_touched(purpose);
            Ok(())
        }
        0 => session.acquire(&(from_pointer(low)..from_pointer(high)).into(), purpose),
        _ => session.acquire_argument(pointer.addr(), purpose),
    });
    c_int::from(acquired != Some(Err(())))
}

extern "C" fn error() -> *const c_char {
    let text = with_seat(|seat| Ok(seat.error.as_ref().map(|text| text.as_ptr())));
    text.and_then(Result::ok).flatten().unwrap_or(c"a device has failed".as_ptr())
}

impl Seat {
    /// Each note is printed once, however many threads have it.
    fn say_new_fallbacks(&mut self) {
        let (Some(said), Some(Ok(program))) = (&mut self.said, PROGRAM.get()) else { return };
        for Fallback { site, reason, .. } in
            &self.session.fallbacks[std::mem::replace(said, self.session.fallbacks.len())..]
        {
            let note = format!("{}:{}: {reason}", site.file, site.line);
            let mut notes = lock(&program.notes);
            if !notes.contains(&note) {
                say(format_args!("{note}"));
                notes.push(note);
            }
        }
    }
}

/// The `lc_devices` of a built program, set up as the environment says. An error names an absent device or a wrong value.
pub fn program_devices(registry: Registry) -> Result<*const c_void, String> {
    let set_up = || {
        watch_for_forks();
        let trace_file = std::env::var_os("LOOPCAST_TRACE").filter(|file| !file.is_empty());
        let options = crate::Options { trace: trace_file.is_some(), ..options_from_env()? };
        let name = variable("LOOPCAST_ON").unwrap_or_else(|| crate::CPU.into());
        let target = Machine::new(options, Cache::from_env(), registry).target(&name);
        let target = target.map_err(|why| format!("LOOPCAST_ON names {why}"))?;
        Ok(Program { target, plans: Arc::default(), trace_file, notes: Mutex::default() })
    };
    PROGRAM.get_or_init(set_up).as_ref().map(|_| (&raw const TABLE).cast()).map_err(String::clone)
}

/// Writes the timeline that `LOOPCAST_TRACE` asks a built program for.
pub fn finish_program() {
    let Some(Ok(Program { target, trace_file: Some(file), .. })) = PROGRAM.get() else { return };
    let write = || {
        let mut out = BufWriter::new(File::create(file)?);
        target.machine.write_trace(&mut out).and_then(|()| out.flush())
    };
    if !is_child_of_fork()
        && let Err(error) = write()
    {
        say(format_args!("cannot write LOOPCAST_TRACE={}: {error}", file.display()));
    }
}
