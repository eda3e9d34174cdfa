//! Ctrl-C and its like leave no temporary or partial file.

use std::ffi::c_int;
use std::{io, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// From now on such a signal tidies up, and then ends the process as it would have.
pub fn tidy_on_signal() -> io::Result<()> {
    // The thread comes first: a signal that is caught with no one to act on it would be lost.
    let mut arrivals = Signals::new([0; 0])?;
    let handle = arrivals.handle();
    thread::Builder::new().spawn(move || {
        if let Some(signal) = arrivals.forever().next() {
            loopcast_formats::abandon_drafts();
            loopcast_compiler::abandon_temporary_files();
            let _ = emulate_default_handler(signal);
        }
    })?;
    signals().try_for_each(|signal| handle.add_signal(signal))
}

/// The signals that are caught.
pub fn signals() -> impl Iterator<Item = c_int> {
    [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal))
}

/// As under `nohup`, or in a script's background job.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: with no new action this only reports, and zeros are a valid `sigaction`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
