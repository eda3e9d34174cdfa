//! Threads that drive devices while the host program's own thread computes.

use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, ThreadId};
use std::time::Duration;

use crate::lock;

/// After this long without work, a helper ends. Otherwise a program whose `main` calls `pthread_exit` never would.
const PATIENCE: Duration = Duration::from_secs(1);

/// The second step tells of the first one's end. The helper is free by then, so the next launch needs no other.
pub type Errand = (Box<dyn FnOnce() + Send>, Box<dyn FnOnce() + Send>);

static IDLE: Mutex<Vec<(ThreadId, Sender<Errand>)>> = Mutex::new(Vec::new());

/// Has a thread do something, which must not panic.
pub fn send(errand: Errand) -> io::Result<()> {
    let idle = lock(&IDLE).pop();
    match idle {
        Some((_, helper)) => helper.send(errand).map_err(|_| io::Error::other("its thread has ended")),
        None => {
            without_signals(|| thread::Builder::new().name("loopcast split".into()).spawn(|| serve(errand))).map(drop)
        }
    }
}

fn serve(first: Errand) {
    let ((sender, errands), id, mut next) = (channel(), thread::current().id(), Some(first));
    while let Some((work, report)) = next {
        work();
        lock(&IDLE).push((id, sender.clone()));
        report();
        next = errands.recv_timeout(PATIENCE).ok().or_else(|| {
            let was_idle = lock(&IDLE).extract_if(.., |(other, _)| *other == id).count() > 0;
            if was_idle { None } else { errands.recv().ok() }
        });
    }
}

/// A new thread takes its maker's mask, and the program's handlers expect the program's own threads.
fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are a valid set, and the old mask is put back.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        started
    }
}
