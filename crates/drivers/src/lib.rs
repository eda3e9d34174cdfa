//! OpenCL and CUDA behind one trait. Each loads its vendor's library at run time, so one binary starts anywhere.
//!
//! A driver only does as it is told. Coherence, ordering and placement are the runtime's.

mod checks;
mod cuda;
mod interface;
mod library;
mod opencl;
pub mod testing;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use cuda::{Compiled, Nvrtc};
pub use interface::{Argument, Description, Driver, Fault, Kernel, Memory, Signal};

/// A family of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// NVIDIA's cards.
    Cuda,
    /// Whatever the system's ICD loader knows.
    OpenCl,
}

impl Kind {
    /// Every kind, in the order that `auto` prefers.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// The word in a device's id.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }

    /// The devices, by number. None has a context until it is first used. Where there are none, the error says why, and
    /// what to install.
    pub fn discover(self) -> Result<Vec<Arc<dyn Driver>>, String> {
        match self {
            Self::Cuda => cuda::discover(),
            Self::OpenCl => opencl::discover(),
        }
    }
}

/// No lock of this crate guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
