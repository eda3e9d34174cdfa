//! Keeps the user's code from ending the process without a word, or printing where results go.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, stderr, stdout};
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering};

const BAD_MEMORY: &str =
    "crashed: it touched memory outside its arrays, or ran out of stack; check its indices and sizes";
const SIGNALS: [(c_int, &str); 6] = [
    (libc::SIGSEGV, BAD_MEMORY),
    (libc::SIGBUS, BAD_MEMORY),
    (libc::SIGFPE, "crashed: an integer division by zero, or one that overflows"),
    (libc::SIGILL, "crashed: it reached a trap, which the C compiler puts where behaviour is undefined"),
    (libc::SIGTRAP, "crashed: it reached a trap, which the C compiler puts where behaviour is undefined"),
    (libc::SIGABRT, "aborted"),
];

/// The label of the function that is running, or null.
static RUNNING: AtomicPtr<&str> = AtomicPtr::new(null_mut());

/// Where the function's standard output goes.
#[derive(Clone, Copy)]
pub enum Printing {
    Stdout,
    Stderr,
    Nowhere,
}

/// Runs C code. If it crashes or exits, the process ends with a message and status 1.
pub fn contain<T>(mut label: &str, printing: Printing, call: impl FnOnce() -> T) -> io::Result<T> {
    static AT_EXIT: Once = Once::new();
    // SAFETY: `on_exit` is a plain function that lives as long as the process.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(on_exit) });
    let original = stdout().as_fd().try_clone_to_owned()?;
    match printing {
        Printing::Stdout => {}
        Printing::Stderr => print_to(stderr()),
        Printing::Nowhere => print_to(File::create("/dev/null")?),
    }
    // SAFETY: the handler makes only calls that are safe in one, and zeros are a valid `sigaction`.
    let previous = SIGNALS.map(|(signal, _)| unsafe {
        let [mut action, mut previous]: [libc::sigaction; 2] = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut previous);
        (signal, previous)
    });
    // SAFETY: no other thread uses `rand`. Each call gets the numbers that a new process would.
    unsafe { libc::srand(1) };

    RUNNING.store((&raw mut label).cast(), Ordering::SeqCst);
    let result = call();
    RUNNING.store(null_mut(), Ordering::SeqCst);

    for (signal, action) in previous {
        // SAFETY: this is the action that was there.
        unsafe { libc::sigaction(signal, &action, null_mut()) };
    }
    print_to(original);
    Ok(result)
}

fn print_to(file: impl AsFd) {
    // SAFETY: both descriptors are open.
    unsafe {
        libc::fflush(null_mut());
        libc::dup2(file.as_fd().as_raw_fd(), libc::STDOUT_FILENO);
    }
}

extern "C" fn on_signal(signal: c_int) {
    give_up(SIGNALS.iter().find(|(known, _)| *known == signal).map_or("crashed", |(_, what)| what));
}

extern "C" fn on_exit() {
    // SAFETY: flushing all streams is what `exit` would do next.
    unsafe { libc::fflush(null_mut()) };
    give_up("called exit(), and so did not return");
}

/// Ends the process if a function is running.
fn give_up(what: &str) {
    // SAFETY: the pointer is to a local of `contain`, which clears it before it returns.
    let Some(label) = (unsafe { RUNNING.load(Ordering::SeqCst).as_ref() }) else { return };
    // SAFETY: `write` and `_exit` may be called in a signal handler, and each buffer has its length.
    unsafe {
        for part in ["error: ", label, " ", what, "\nNo output was written.\n"] {
            libc::write(libc::STDERR_FILENO, part.as_ptr().cast(), part.len());
        }
        libc::_exit(1);
    }
}
