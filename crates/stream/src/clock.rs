//! What says when a block is due.

use std::thread;
use std::time::{Duration, Instant};

use crate::{Block, Flow, Result};

/// How long a clock may sleep without looking whether it should stop.
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// A source of time, such as a sound server or a camera.
pub trait Clock: Send {
    /// What the report calls it.
    fn name(&self) -> String;

    /// The time between blocks, if the frames and the rate do not give it.
    fn period(&self) -> Option<Duration> {
        None
    }

    /// Whether blocks run on a thread of the clock's own. If not, the one that calls [`Self::drive`] is made real-time.
    fn has_own_thread(&self) -> bool {
        false
    }

    /// Starts the device, and does all else that may allocate, before memory is locked. After an error no file is made.
    fn prepare(&mut self, _block: &mut Block) -> Result<()> {
        Ok(())
    }

    /// Runs blocks until one gives [`Flow::Ended`] or the stream is stopped. After an error the files are kept.
    fn drive(self: Box<Self>, block: &mut Block) -> Result<()>;
}

/// Runs each block as soon as the files are ready for it.
pub(crate) struct Unpaced;

impl Clock for Unpaced {
    fn name(&self) -> String {
        "none".into()
    }

    fn drive(self: Box<Self>, block: &mut Block) -> Result<()> {
        block.is_offline = true;
        while block.run() == Flow::Continue {}
        Ok(())
    }
}

/// Ticks as a sound card does: a block starts at one tick and is due at the next, and ticks wait for nobody.
pub(crate) struct Paced(pub Duration);

impl Clock for Paced {
    fn name(&self) -> String {
        "timer".into()
    }

    fn drive(self: Box<Self>, block: &mut Block) -> Result<()> {
        let (period, mut tick) = (self.0, Instant::now() + self.0.min(LONGEST_NAP));
        loop {
            while let Some(left) = tick.checked_duration_since(Instant::now()).filter(|_| !block.is_stopped()) {
                thread::sleep(left.min(LONGEST_NAP));
            }
            block.woke(tick.elapsed());
            // A slow disk costs a deadline, and no sample.
            block.wait_for_files();
            tick += period;
            if block.run_with(Some(tick), |_| {}, |_| {}) == Flow::Ended {
                return Ok(());
            }
            // So even a function that is always late sleeps, and leaves the system something of its core.
            let passed = tick.elapsed().as_nanos().div_ceil(period.as_nanos().max(1));
            block.lost(passed as u64);
            tick += Duration::from_nanos_u128(passed * period.as_nanos());
        }
    }
}
