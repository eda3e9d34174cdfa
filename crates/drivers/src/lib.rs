//! OpenCL, CUDA, OpenGL ES 2.0 and AlmaIF behind one trait. Vendors' libraries are loaded at run time, so one binary starts
//! anywhere.
//!
//! A driver only does as it is told. Coherence, ordering and placement are the runtime's.

pub mod almaif;
mod checks;
mod cuda;
mod gles;
mod interface;
pub mod library;
mod opencl;
pub mod testing;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use cuda::{Compiled, Nvrtc};
pub use interface::{
    Accelerator, Argument, Canvas, Capacity, Description, Driver, Fault, Kernel, LANES, Memory, Operand, Persistence,
    Resident, Resources, Signal,
};

pub use opencl::OWN_PLATFORM;

/// A family of devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// NVIDIA's cards.
    Cuda,
    /// Whatever the system's ICD loader knows.
    OpenCl,
    /// The GPU of a small board, through EGL.
    Gles,
    /// Fixed-function accelerators.
    AlmaIf,
}

impl Kind {
    /// Every kind, in the order that `auto` prefers.
    pub const ALL: [Self; 4] = [Self::Cuda, Self::OpenCl, Self::Gles, Self::AlmaIf];

    /// The word in a device's id.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
            Self::Gles => "gles",
            Self::AlmaIf => "almaif",
        }
    }

    /// The devices, by number. Only that of GLES has a context before it is first used. Where there are none, the error
    /// says why, and what to install.
    pub fn discover(self) -> Result<Vec<Arc<dyn Driver>>, String> {
        match self {
            Self::Cuda => cuda::discover(),
            Self::OpenCl => opencl::discover(),
            Self::Gles => gles::discover(),
            Self::AlmaIf => almaif::discover(),
        }
    }
}

/// No lock of this crate guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
