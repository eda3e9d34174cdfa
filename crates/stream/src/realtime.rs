//! What the system can do for a thread that has deadlines.

use std::ffi::{c_int, c_void};
use std::io;

use crate::Result;
use crate::error::refuse;

/// Above threaded interrupts, which have 50, and below the kernel's watchdogs.
const PRIORITY: c_int = 70;

/// A larger part of a library belongs to a driver's compiler, which no block runs.
const LARGEST_SEGMENT: usize = 24 << 20;

fn succeeded(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Keeps this thread on one core.
pub fn pin(core: usize) -> io::Result<()> {
    if core >= libc::CPU_SETSIZE as usize {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    // SAFETY: zeros are the empty set, the core is in its range, and its size is passed.
    succeeded(unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(core, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    })
}

/// Puts this thread ahead of all ordinary ones, and returns its priority.
pub fn raise_priority() -> io::Result<c_int> {
    // SAFETY: zeros are valid in both structs, which outlive the calls.
    unsafe {
        let (mut limit, mut wanted): (libc::rlimit, libc::sched_param) = std::mem::zeroed();
        libc::getrlimit(libc::RLIMIT_RTPRIO, &mut limit);
        // With a limit of 0 only privilege helps, and that allows any.
        wanted.sched_priority =
            if (1..PRIORITY as _).contains(&limit.rlim_cur) { limit.rlim_cur as _ } else { PRIORITY };
        match libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &wanted) {
            0 => Ok(wanted.sched_priority),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }
}

/// Makes this thread an ordinary one again.
pub(crate) fn lower_priority() {
    // SAFETY: zeros are the priority of an ordinary thread.
    unsafe { libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_OTHER, &std::mem::zeroed()) };
}

/// Has this thread's sleeps end on time. Ordinarily the kernel may add 50 µs.
pub(crate) fn wake_punctually() {
    // SAFETY: this changes a number of the thread's own.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong) };
}

/// Keeps each page of the process in memory once it has been touched. Untouched stacks cost nothing.
pub(crate) fn lock_memory() -> io::Result<()> {
    // SAFETY: this changes no contents.
    succeeded(unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_ONFAULT) })
}

/// Has the system provide the stack that blocks will use.
#[inline(never)]
pub fn touch_stack() {
    std::hint::black_box(&mut [0_u8; 256 << 10]);
}

/// Maps the code and tables of the program and its libraries, so that a path that is first taken in a late block
/// waits for no disk.
pub(crate) fn touch_code() {
    unsafe extern "C" fn touch(library: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader describes a library that stays loaded meanwhile. Advice changes no contents.
        unsafe {
            let library = &*library;
            for segment in std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()) {
                let (start, bytes) = ((library.dlpi_addr + segment.p_vaddr) as usize, segment.p_memsz as usize);
                if segment.p_type == libc::PT_LOAD && bytes <= LARGEST_SEGMENT {
                    let into_page = start % libc::sysconf(libc::_SC_PAGESIZE) as usize;
                    libc::madvise((start - into_page) as *mut c_void, into_page + bytes, libc::MADV_POPULATE_READ);
                }
            }
        }
        0
    }
    // SAFETY: the callback uses no data.
    unsafe { libc::dl_iterate_phdr(Some(touch), std::ptr::null_mut()) };
}

/// Reads a list of cores as the kernel writes it, such as `2,4-7`.
pub fn parse_cores(list: &str) -> Option<Vec<usize>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (first.trim().parse::<u16>().ok()?, last.trim().parse::<u16>().ok()?);
        (first <= last).then_some(usize::from(first)..=last.into())
    };
    Some(list.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The cores that the kernel keeps other work from.
pub(crate) fn isolated_cores() -> Vec<usize> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/isolated").unwrap_or_default();
    parse_cores(&list).unwrap_or_default()
}

/// The cores of a stream: those that were chosen, or for a live one the isolated ones that it may use.
pub(crate) fn cores_for(chosen: &[usize], is_live: bool) -> Result<Vec<usize>> {
    // An isolated core is in no thread's mask at first, so only an attempt tells.
    let is_usable = |&core: &usize| {
        let attempt = std::thread::Builder::new().spawn(move || pin(core).is_ok());
        attempt.is_ok_and(|thread| thread.join().unwrap_or(false))
    };
    for (index, core) in chosen.iter().enumerate() {
        if chosen[..index].contains(core) {
            refuse!("core {core} is named twice; each thread needs its own");
        }
        if !is_usable(core) {
            refuse!("there is no core {core} that this process may use");
        }
    }
    Ok(if chosen.is_empty() && is_live {
        isolated_cores().into_iter().filter(is_usable).collect()
    } else {
        chosen.into()
    })
}
