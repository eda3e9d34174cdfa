//! A driver that fails on demand, for tests of what stands on drivers.

mod appendix;
mod faulty;
mod script;

pub use appendix::check_shaders;
pub use faulty::Faulty;
pub use script::{Operation, Trouble};

/// Whether a note on why a loop ran on the CPU tells of a [`crate::Fault`], and not just of a limit of the device.
pub fn tells_of_a_fault(note: &str) -> bool {
    ["it is out of memory", "its compiler failed", "its driver refused", "it was lost"]
        .iter()
        .any(|it| note.contains(it))
}
