//! Ctrl-C and its like leave no temporary or partial file, and let a stream close its files.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// How long a stream has to stop before a further signal ends the process. `timeout` sends two at once.
const PATIENCE: Duration = Duration::from_secs(2);

/// What stops the stream, if one runs.
static STOP: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
/// The signal that did so, and when.
static CAUGHT: OnceLock<(c_int, Instant)> = OnceLock::new();

/// From now on such a signal tidies up, and then ends the process as it would have.
pub fn tidy_on_signal() -> io::Result<()> {
    // The thread comes first: a signal that is caught with no one to act on it would be lost.
    let mut arrivals = Signals::new([0; 0])?;
    let handle = arrivals.handle();
    thread::Builder::new().spawn(move || arrivals.forever().for_each(act_on))?;
    signals().try_for_each(|signal| handle.add_signal(signal))
}

fn act_on(signal: c_int) {
    match STOP.get() {
        None => loopcast_formats::abandon_drafts(),
        Some(stop) if CAUGHT.get_or_init(|| (signal, Instant::now())).1.elapsed() < PATIENCE => return stop(),
        // A recording cannot be made again, and its draft is a valid file.
        Some(_) => {
            for draft in loopcast_formats::leave_drafts() {
                crate::note(format!("the stream did not stop in time; its output so far is in {}", draft.display()));
            }
        }
    }
    end_by(signal);
}

fn end_by(signal: c_int) {
    loopcast_compiler::abandon_temporary_files();
    let _ = emulate_default_handler(signal);
}

/// From now on the first such signal only calls `stop`.
pub fn stop_first(stop: impl Fn() + Send + Sync + 'static) {
    let _ = STOP.set(Box::new(stop));
}

/// If a signal has called that, ends the process as it would have.
pub fn resume() {
    CAUGHT.get().into_iter().for_each(|&(signal, _)| end_by(signal));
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
