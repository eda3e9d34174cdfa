//! Buffers that the ranks of an MPI job share, for applications that divide their work themselves.
//!
//! Every rank has its own copy of a buffer. One rank [shares](Cluster::share) a range of it under a name, and others
//! [map](Cluster::map) that name. A commit sends only what is dirty, and a copy changes only when its rank syncs.
//!
//! ```
//! use loopcast::Buffer;
//! use loopcast::cluster::Cluster;
//!
//! let cluster = Cluster::join()?;
//! let (ours, mut theirs) = (Buffer::from_slice(&[1, 2, 3, 4])?, Buffer::<i32>::zeros(4)?);
//! let shared = cluster.share(&format!("numbers of {}", cluster.rank()), &ours, 1..3)?;
//! let mapped = cluster.map("numbers of 0", &theirs, None)?;
//! assert_eq!((mapped.version(), theirs.read()?), (1, &[0, 2, 3, 0][..]));
//! cluster.barrier()?;
//! # Ok::<(), loopcast::Error>(())
//! ```
//!
//! More than one rank needs the feature `mpi`.

mod objects;
mod pipes;

use std::ops::Range;
use std::sync::Once;

use bytemuck::Pod;
use loopcast_cluster::World;

pub use self::objects::{Mapped, Shared};
pub use self::pipes::{Config, Pipe};
use crate::{Buffer, Error, ErrorKind, Result};

const LEAD: &str = "loopcast: ";

/// This process, among the ranks of its job. Without a launcher it is the only one.
#[derive(Clone, Copy)]
pub struct Cluster(&'static World);

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Cluster, message)
}

impl Cluster {
    /// Joins the job of `mpirun` or `srun`. The process then waits for the other ranks when it exits.
    ///
    /// An application that uses MPI itself starts that first, with `MPI_THREAD_MULTIPLE`, and calls [`Self::leave`] before it ends it.
    pub fn join() -> Result<Self> {
        static LEAVING: Once = Once::new();
        extern "C" fn leave() {
            let world = World::joined().filter(|_| !loopcast_runtime::is_child_of_fork());
            world.iter().for_each(|world| world.leave().unwrap_or_else(|why| world.fail(1, LEAD, &why)));
        }
        let world = World::join().map_err(failure)?;
        if world.size() > 1 {
            loopcast_runtime::watch_for_forks();
            // SAFETY: the library is never unloaded.
            LEAVING.call_once(|| _ = unsafe { libc::atexit(leave) });
        }
        Ok(Self(world))
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank()
    }

    /// How many ranks there are.
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// Waits until all ranks have called it, on one thread each. It fails if one of them has come to its end instead.
    pub fn barrier(&self) -> Result<()> {
        self.0.meet_for("is at a barrier", &()).map(drop).map_err(failure)
    }

    /// Shares some elements of a buffer, at most 1 GiB, under a name that no other object has. Their values now are version 1.
    pub fn share<T: Pod>(&self, name: &str, buffer: &Buffer<T>, elements: Range<usize>) -> Result<Shared> {
        Shared::new(self.0, name, buffer, elements)
    }

    /// Waits up to a minute for an object of this name, and copies it to the same elements of a buffer.
    ///
    /// It waits for a version that is yet to come, and `None` takes the newest. Older ones are not kept.
    pub fn map<T: Pod>(&self, name: &str, buffer: &Buffer<T>, version: Option<u64>) -> Result<Mapped> {
        Mapped::new(self.0, name, buffer, version)
    }

    /// How many bytes of buffers this rank has sent to others.
    pub fn sent_bytes(&self) -> u64 {
        self.0.traffic().bytes
    }

    /// Ends all ranks with status 1. However many call it, one message is printed.
    pub fn abort(&self, message: &str) -> ! {
        self.0.fail(1, LEAD, message)
    }

    /// Waits for the other ranks to leave. Nothing can be shared afterwards.
    pub fn leave(&self) -> Result<()> {
        self.0.leave().map_err(failure)
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Cluster(rank {} of {})", self.rank(), self.size())
    }
}
