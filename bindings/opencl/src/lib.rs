//! An installable OpenCL 1.2 driver, whose devices have built-in kernels and no compiler.
//!
//! Each module has the calls of one kind of object, and `table` hands them to the loader. All work is done by the `loopcast` library.

mod boundary;
mod context;
mod device;
mod event;
mod kernel;
mod line;
mod memory;
mod object;
mod platform;
mod program;
mod queue;
mod table;
mod transfers;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic is turned into a status, and must not take later calls with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
