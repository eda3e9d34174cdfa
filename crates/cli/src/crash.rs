//! Keeps the user's code from ending the process without a word, or printing where results go.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, stderr, stdout};
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

const BAD_MEMORY: &str =
    "crashed: it touched memory outside its arrays, or ran out of stack; check its indices and sizes";
const NO_OUTPUT: &str = "\nNo output was written.\n";
const SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGSEGV, BAD_MEMORY),
    (libc::SIGBUS, BAD_MEMORY),
    (libc::SIGFPE, "crashed: an integer division by zero, or one that overflows"),
    (libc::SIGILL, "crashed: it reached a trap, which the C compiler puts where behaviour is undefined"),
    (libc::SIGTRAP, "crashed: it reached a trap, which the C compiler puts where behaviour is undefined"),
    (libc::SIGABRT, "aborted"),
];

/// The label of the function that was called last, and whether it is still running.
static LAST: AtomicPtr<String> = AtomicPtr::new(null_mut());
static RUNNING: AtomicBool = AtomicBool::new(false);

/// Where the function's standard output goes.
#[derive(Clone, Copy)]
pub enum Printing {
    Stdout,
    Stderr,
    Nowhere,
}

/// Runs C code. If it crashes or exits, the process ends with a message and status 1.
pub fn contain<T>(label: &str, printing: Printing, call: impl FnOnce() -> T) -> io::Result<T> {
    static HANDLERS: Once = Once::new();
    LAST.store(Box::leak(Box::new(label.to_owned())), Ordering::SeqCst);
    HANDLERS.call_once(install_handlers);
    let original = stdout().as_fd().try_clone_to_owned()?;
    match printing {
        Printing::Stdout => {}
        Printing::Stderr => print_to(stderr()),
        Printing::Nowhere => print_to(File::create("/dev/null")?),
    }
    // SAFETY: no other thread uses `rand`. Each call gets the numbers that a new process would.
    unsafe { libc::srand(1) };

    RUNNING.store(true, Ordering::SeqCst);
    let result = call();
    RUNNING.store(false, Ordering::SeqCst);
    print_to(original);
    Ok(result)
}

/// They stay for good: damage to the heap may show only after the function has returned.
fn install_handlers() {
    // SAFETY: the handlers live as long as the process, `on_signal` makes only calls that are safe in one, and zeros
    // are a valid `sigaction`.
    unsafe {
        libc::atexit(on_exit);
        libc::pthread_atfork(None, None, Some(in_child));
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        for (signal, _) in SIGNALS {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

fn print_to(file: impl AsFd) {
    // SAFETY: both descriptors are open.
    unsafe {
        libc::fflush(null_mut());
        libc::dup2(file.as_fd().as_raw_fd(), libc::STDOUT_FILENO);
    }
}

/// A child of `fork` ends as any process does.
extern "C" fn in_child() {
    RUNNING.store(false, Ordering::SeqCst);
    let caught = crate::interrupt::signals();
    for signal in SIGNALS.iter().map(|(signal, _)| *signal).chain(caught) {
        // SAFETY: this installs no code, and may be called after `fork`.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

extern "C" fn on_signal(signal: c_int) {
    if !RUNNING.load(Ordering::SeqCst) {
        give_up(&[
            "returned, and then loopcast crashed; it may have written outside its arrays, so check its indices\n",
        ]);
    }
    give_up(&[SIGNALS.iter().find(|(known, _)| *known == signal).map_or("crashed", |(_, what)| what), NO_OUTPUT]);
}

extern "C" fn on_exit() {
    if RUNNING.load(Ordering::SeqCst) {
        // SAFETY: flushing all streams is what `exit` would do next.
        unsafe { libc::fflush(null_mut()) };
        give_up(&["called exit(), and so did not return", NO_OUTPUT]);
    }
}

/// Says what the last function did, and ends the process.
fn give_up(what: &[&str]) -> ! {
    // SAFETY: a label is leaked before any handler is installed. `write` and `_exit` may be called in a signal
    // handler, and each buffer has its length.
    unsafe {
        let label = &*LAST.load(Ordering::SeqCst);
        for part in ["error: ", label, " "].iter().chain(what) {
            libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len());
        }
        loopcast_formats::try_to_abandon_drafts();
        libc::_exit(1)
    }
}
