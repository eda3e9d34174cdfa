//! Calling one function block after block, in real time. Nothing that a block does allocates, locks or sleeps.

mod mailbox;
mod persistent;
mod steady;

pub use loopcast_codegen::gpu::Role;
pub use persistent::{Persistent, Trouble};
pub use steady::{Steady, Workers};

/// What a stream needs for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Who changes it, and when.
    pub role: Role,
    /// The size of an array.
    pub bytes: usize,
    /// How many of those there are. Only a signal has more than one, so that a device can fill one while another is read.
    pub copies: usize,
}
