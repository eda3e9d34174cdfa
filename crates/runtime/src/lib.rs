//! Loading generated code, and running its launches on any device.
//!
//! When a device may be used, the table of hooks that generated code calls leads to the scheduler here: `offers` is its C face, a `session` places
//! each launch, `launch` runs it, and `memory` knows where the data is. `split` shares a launch among devices, and
//! `symbiosis` a device among launches. `tasks` orders whole calls. `fixed` sends a whole call to an accelerator.
//! `ranks` shares a launch among processes. `blocks` runs a stream's function without any of that.

pub mod blocks;
mod call;
mod device;
mod fixed;
mod launch;
mod machine;
mod memory;
mod module;
mod offers;
mod placement;
mod program;
mod ranks;
mod samples;
mod session;
mod settings;
mod split;
mod survey;
mod symbiosis;
mod tasks;
mod trace;

use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub use call::{Blame, Job, Performed, Tail, Until};
pub use device::{Calibration, Device};
pub use fixed::Registry;
pub use launch::KernelNeeds;
pub use loopcast_drivers::Resources;
pub use loopcast_toolchain::hooks::{LEAST_CYCLES, WATCH_HEAP, program_source};
pub use loopcast_toolchain::{
    Cache, Compiler, Error, Input, Key, Macros, NATIVE_FLAGS, Preprocessed, TemporaryFolder, Toolchain,
    abandon_temporary_files,
};
pub use machine::{CPU, Machine, Target};
pub use memory::{Pages, Slice, Storage};
pub use module::{Call, Entry, Failure, LaunchRecord, Module, Outcome, Progress};
pub use offers::{is_child_of_fork, watch_for_forks};
pub use program::{finish_program, on_device_of_program, program_devices, program_target};
pub use ranks::{Checkpoints, Filed, Pipes, Rank, Shares, Sharing, device_of, without_mpi};
pub use settings::{Options, Wait, options_from_env};
pub use tasks::{Queue, Standing, Task, Ticket, Turn};

/// One task's panic must not take the others' locks with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn sleep_while<'a, T>(
    news: &Condvar,
    guard: MutexGuard<'a, T>,
    must_wait: impl FnMut(&mut T) -> bool,
) -> MutexGuard<'a, T> {
    news.wait_while(guard, must_wait).unwrap_or_else(PoisonError::into_inner)
}

/// Prints a line on the standard error, if that is open.
fn say(line: std::fmt::Arguments) {
    let _ = std::io::stderr().write_all(format!("loopcast: {line}\n").as_bytes());
}
