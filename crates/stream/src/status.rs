//! What all the threads of a stream share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

#[derive(Default)]
pub(crate) struct Status {
    pub is_stopped: AtomicBool,
    pub has_file_failed: AtomicBool,
    /// Whether the last block has run.
    pub is_over: AtomicBool,
    pub is_in_function: AtomicBool,
    pub blocks: AtomicU64,
    pub frames: AtomicU64,
    pub missed: AtomicU64,
    /// The thread that waits for the files between blocks.
    pub waiter: OnceLock<Thread>,
}

impl Status {
    pub fn wake_waiter(&self) {
        self.waiter.get().into_iter().for_each(Thread::unpark);
    }
}

/// Adds to a count that only one thread changes.
pub(crate) fn add(count: &AtomicU64, more: u64) {
    count.store(count.load(Ordering::Relaxed) + more, Ordering::Relaxed);
}

/// Ends a stream, from any thread.
#[derive(Clone)]
pub struct Stopper(pub(crate) Arc<Status>);

impl Stopper {
    /// No block starts after this. The files keep what they have been given.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Ordering::Relaxed);
    }
}

/// How far a stream has come.
#[derive(Clone)]
pub struct Progress(pub(crate) Arc<Status>);

impl Progress {
    /// The blocks that have run.
    pub fn blocks(&self) -> u64 {
        self.0.blocks.load(Ordering::Relaxed)
    }

    /// The number of the block that the function is working on, if it is.
    pub fn running(&self) -> Option<u64> {
        self.0.is_in_function.load(Ordering::Relaxed).then(|| self.blocks())
    }

    /// The frames of the blocks that have run.
    pub fn frames(&self) -> u64 {
        self.0.frames.load(Ordering::Relaxed)
    }

    /// How many of them ended late.
    pub fn missed(&self) -> u64 {
        self.0.missed.load(Ordering::Relaxed)
    }
}
