//! The ends of calls that are still to come.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use loopcast_runtime::{Tail, Target, Ticket, Turn, Wait};

use crate::{Error, ErrorKind, Outcome, Result};

/// What a call leaves when its host program has ended.
pub(crate) type Ending = Result<(Outcome, Option<Tail>)>;

/// The end of an enqueued call. Dropping it does not stop the call.
#[derive(Clone)]
pub struct Fence {
    pub(crate) ticket: Ticket,
    pub(crate) ending: Arc<OnceLock<Ending>>,
    pub(crate) wait: Wait,
}

/// Holds a fence shut until it is opened or dropped, so that calls can wait for something of the program's own.
///
/// Those calls already have their place in the order. Until it opens, a write of one of their buffers, or a read of one
/// that they may write, does not return.
pub struct Gate(#[expect(dead_code, reason = "dropping it opens the fence")] Turn);

impl Gate {
    /// Lets the calls that wait for its fence run.
    pub fn open(self) {}
}

impl Fence {
    /// A fence that is reached when its gate opens.
    pub fn gated() -> (Gate, Self) {
        let turn = Turn::take(&[], Vec::new());
        let nothing = Outcome { result: None, time: Duration::ZERO, launches: Vec::new() };
        let fence = Self { ticket: turn.ticket(), ending: Arc::new(Ok((nothing, None)).into()), wait: Wait::Block };
        (Gate(turn), fence)
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_reached(&self) -> bool {
        self.ticket.is_over() && !matches!(self.ending.get(), Some(Ok((_, Some(tail)))) if !tail.has_ended())
    }

    /// Waits until the call and all its kernels have ended, and gives what it gave.
    pub fn wait(&self) -> Result<Outcome> {
        self.ticket.wait(self.wait);
        self.pass(None).cloned()
    }

    /// Once its ticket is over, waits for its last kernel, unless that is ahead in the queue of the `next` target.
    pub(crate) fn pass(&self, next: Option<&Target>) -> Result<&Outcome> {
        let panicked = || Error::new(ErrorKind::Internal, "internal error: the call panicked");
        let (outcome, tail) = self.ending.get().ok_or_else(panicked)?.as_ref().map_err(Error::clone)?;
        if let Some(tail) = tail.as_ref().filter(|tail| !next.is_some_and(|target| tail.is_on(target))) {
            tail.wait().map_err(|cause| Error::new(ErrorKind::Device, cause))?;
        }
        Ok(outcome)
    }
}

impl std::fmt::Debug for Fence {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Fence").field("is_reached", &self.is_reached()).finish()
    }
}

impl std::fmt::Debug for Gate {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Gate")
    }
}
