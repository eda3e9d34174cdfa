//! The ranks of an MPI job. Without the feature `mpi` there is only ever one.
//!
//! A [`World`] is for what all ranks do in the same order: meeting and exchanging bytes. Its `post` carries what may come at any
//! time, which is failures, the numbers of a [`Draw`], and the news of shared [`objects`].

mod draws;
mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
pub mod objects;
mod post;
mod wire;
mod world;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use draws::Draw;
pub use launcher::launched_ranks;
pub use wire::Transfer;
pub use world::{Topic, Traffic, World};

/// A thread's panic must not keep the others from ending the job.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
