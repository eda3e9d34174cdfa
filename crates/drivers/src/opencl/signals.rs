//! Keeps the program's signal handlers its own.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

/// Puts back, when it is dropped, the handlers that there were when it was made.
///
/// As it starts, PoCL takes over a dozen signals for the whole process. One of its handlers steps over any integer
/// division by zero, so that the user's own code would go on with a wrong number.
pub struct Handlers(Vec<(c_int, libc::sigaction)>);

impl Handlers {
    pub fn save() -> Self {
        Self((1..32).filter_map(|signal| Some((signal, handler(signal)?))).collect())
    }
}

impl Drop for Handlers {
    fn drop(&mut self) {
        for (signal, saved) in &self.0 {
            if handler(*signal).is_some_and(|now| now.sa_sigaction != saved.sa_sigaction) {
                // SAFETY: it is the action that this signal had.
                unsafe { libc::sigaction(*signal, saved, null_mut()) };
            }
        }
    }
}

fn handler(signal: c_int) -> Option<libc::sigaction> {
    // SAFETY: with no new action this only reports, and zeros are a valid `sigaction`.
    unsafe {
        let mut action = std::mem::zeroed();
        (libc::sigaction(signal, null(), &mut action) == 0).then_some(action)
    }
}
