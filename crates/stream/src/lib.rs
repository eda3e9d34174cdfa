//! Calling a function block after block, in real time.
//!
//! A [`Setup`] gathers sources, sinks and values, and opens into a [`Stream`]. A [`Clock`] then runs its [`Block`],
//! which is all that has a deadline. Other threads reach that through rings and triple buffers, and never by a lock.

mod block;
mod clock;
pub mod engine;
mod error;
mod files;
pub mod jack;
pub mod osc;
mod parameters;
mod readback;
pub mod realtime;
pub mod report;
mod setup;
mod signal;
mod status;
mod stream;
mod triple;
mod v4l2;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use block::{Block, Ended, Flow, State};
pub use clock::Clock;
pub use error::{Error, Result};
pub use files::{Format, Reader, Route, Writer};
pub use parameters::{Change, Parameters};
pub use readback::{Readback, Reading};
pub use report::Report;
pub use setup::{Extent, Length, Named, Setup, is_device};
pub use signal::{Arrays, Direction, Layout, Signal};
pub use status::{Progress, Stopper};
pub use stream::{Running, Stream};

/// One thread's panic must not take the others' locks with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
