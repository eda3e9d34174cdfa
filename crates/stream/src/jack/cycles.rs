//! Running blocks in JACK's process callback, whatever its period is.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::client::Cycle;
use super::wires::Side;
use crate::{Block, Flow};

pub struct Cycles<'a> {
    block: &'a mut Block,
    inputs: &'a mut Side,
    outputs: &'a mut Side,
    rate: f64,
    /// How many frames of a block are held. It is `None` until a period is not a whole number of blocks. From then on the
    /// output is one block late, since to catch up would drop samples.
    held: Option<usize>,
    /// The first period that was not.
    pub odd_period: Option<usize>,
    has_ended: bool,
    /// Set once the last sample has been played.
    is_done: &'a AtomicBool,
}

impl<'a> Cycles<'a> {
    pub fn new(
        block: &'a mut Block,
        [inputs, outputs]: &'a mut [Side; 2],
        rate: usize,
        is_done: &'a AtomicBool,
    ) -> Self {
        Self { block, inputs, outputs, rate: rate as f64, held: None, odd_period: None, has_ended: false, is_done }
    }

    /// It allocates nothing and takes no lock, and waits for files only while the server freewheels.
    pub fn serve(&mut self, cycle: &Cycle) {
        let (frames, due) =
            (self.block.frames(), Instant::now() + Duration::from_secs_f64(cycle.frames as f64 / self.rate));
        // An input that is wired to one of our own outputs is copied from it now.
        self.inputs.begin(cycle);
        self.outputs.begin(cycle);
        // What a short block leaves, or one that does not run, is silence.
        cycle.silence();
        if self.has_ended && self.held.is_none() {
            return self.is_done.store(true, Ordering::Release);
        }
        self.block.is_offline = cycle.is_freewheeling();
        self.block.lost(cycle.take_xruns().into());
        if self.held.is_none() && cycle.frames.is_multiple_of(frames) {
            (0..cycle.frames).step_by(frames).for_each(|first| self.run(Some(first), due));
        } else {
            self.odd_period.get_or_insert(cycle.frames);
            self.serve_late(cycle, frames, due);
        }
    }

    /// Swaps the ports' samples with the held blocks', and runs a block whenever those are full.
    fn serve_late(&mut self, cycle: &Cycle, frames: usize, due: Instant) {
        let (mut first, mut held) = (0, self.held.unwrap_or(0));
        while first < cycle.frames {
            let count = (frames - held).min(cycle.frames - first);
            for (port, block) in self.inputs.pairs() {
                // SAFETY: these frames are in the cycle.
                block[held..][..count].copy_from_slice(unsafe { std::slice::from_raw_parts(port.add(first), count) });
            }
            for (port, block) in self.outputs.pairs() {
                // SAFETY: as above, and it is an output.
                unsafe { port.add(first).copy_from_nonoverlapping(block[held..][..count].as_ptr(), count) };
                block[held..][..count].fill(0.0);
            }
            (first, held) = (first + count, (held + count) % frames);
            if held == 0 && self.has_ended {
                return self.held = None;
            } else if held == 0 {
                self.run(None, due);
            }
        }
        self.held = Some(held);
    }

    /// Runs a block on the ports' buffers from a frame on, or else on the held blocks.
    fn run(&mut self, first: Option<usize>, due: Instant) {
        let Self { block, inputs, outputs, has_ended: has_ended @ false, .. } = self else { return };
        inputs.aim(first);
        outputs.aim(first);
        // SAFETY: `serve` aims only at blocks that are whole within its cycle.
        let flow = unsafe { block.run_with(Some(due), |arrays| inputs.carry(arrays), |arrays| outputs.carry(arrays)) };
        *has_ended = flow == Flow::Ended;
    }
}
