//! Compiling and loading generated code, and running its launches on any device.
//!
//! Generated code calls a table of hooks: threads, scratch memory and overlap tests. They are written in C, in `c/`,
//! and linked into everything that loopcast builds. [`Toolchain::runtime_object`] is the copy for built programs;
//! [`Toolchain::build_module`] adds what a [`Module`] needs to run inside this process.
//!
//! When a device may be used, the table also leads to the scheduler here: `offers` is its C face, a `session` places
//! each launch, `launch` runs it, and `memory` knows where the data is. `split` shares a launch among devices, and
//! `symbiosis` a device among launches. `tasks` orders whole calls. `fixed` sends a whole call to an accelerator.
//! `ranks` shares a launch among processes. `blocks` runs a stream's function without any of that.

pub mod blocks;
mod cache;
mod call;
mod compiler;
mod device;
mod error;
mod fixed;
mod hooks;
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
mod temporary;
mod toolchain;
mod trace;

use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub use cache::{Cache, Key};
pub use call::{Blame, Job, Performed, Tail, Until};
pub use compiler::{Compiler, Input, Macros, Preprocessed};
pub use device::{Calibration, Device};
pub use error::Error;
pub use fixed::Registry;
pub use hooks::{WATCH_HEAP, program_source};
pub use launch::KernelNeeds;
pub use loopcast_drivers::Resources;
pub use machine::{CPU, Machine, Target};
pub use memory::{Pages, Slice, Storage};
pub use module::{Call, Failure, LaunchRecord, Module, Outcome, Progress};
pub use offers::{is_child_of_fork, watch_for_forks};
pub use program::{finish_program, program_devices};
pub use ranks::{Checkpoints, Filed, Pipes, Rank, Shares, Sharing, device_of, without_mpi};
pub use settings::{Options, Wait, options_from_env};
pub use tasks::{Queue, Standing, Task, Ticket, Turn};
pub use temporary::{TemporaryFolder, abandon_temporary_files};
pub use toolchain::{NATIVE_FLAGS, Toolchain};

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
