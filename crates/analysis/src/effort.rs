//! A limit on the work that goes into one function. It counts proofs, not time, so that builds stay reproducible.

use std::cell::Cell;

/// The proofs after which analysis gives up on a function.
pub const MOST_PROOFS: u64 = 100_000;
/// Code generation takes up to a second for each launch.
pub const MOST_LAUNCHES: usize = 256;

thread_local! {
    /// `None` outside of analysis: the passes have limits of their own.
    static PROOFS_LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// The effort that this thread may spend until this is dropped.
pub struct Effort(Option<u64>);

impl Effort {
    pub fn begin() -> Self {
        Self(PROOFS_LEFT.replace(Some(MOST_PROOFS)))
    }
}

impl Drop for Effort {
    fn drop(&mut self) {
        PROOFS_LEFT.set(self.0);
    }
}

/// Counts a proof, and says whether it may still be tried.
pub fn may_prove() -> bool {
    PROOFS_LEFT.replace(PROOFS_LEFT.get().map(|left| left.saturating_sub(1))) != Some(0)
}

pub fn is_spent() -> bool {
    PROOFS_LEFT.get() == Some(0)
}
