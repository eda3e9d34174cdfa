//! Blocks on the caller's thread and its workers.

use loopcast_compiler::generate::InternalError;
use loopcast_compiler::{Compiled, Error, Passed, frame_of};
use loopcast_runtime::Pages;
use loopcast_runtime::blocks::Steady;

use super::{Failed, Placement, Role, Runner, Slot, Workers, device_error, pages_for};

/// The scratch memory of each thread where no rehearsal tells the need. It holds the largest panel.
const UNREHEARSED_SCRATCH_BYTES: usize = 10 << 20;

pub struct Cpu {
    steady: Steady,
    frame: Vec<u64>,
    pages: Vec<Vec<Pages>>,
    has_failed: bool,
}

impl Cpu {
    /// # Safety
    /// As for [`Compiled::load`].
    pub unsafe fn new(compiled: &Compiled, slots: &[Slot], workers: Workers) -> Result<Self, Error> {
        let arrays = slots.iter().filter(|slot| slot.role != Role::Number).count();
        Ok(Self {
            // SAFETY: passed on to the caller.
            steady: unsafe { compiled.load_steady(arrays, workers) }?,
            frame: Vec::with_capacity(slots.len() + arrays + 1),
            pages: slots.iter().map(pages_for).collect::<Result<_, _>>()?,
            has_failed: false,
        })
    }
}

impl Runner for Cpu {
    fn array(&mut self, position: usize, copy: usize) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut(self.pages[position][copy].span().start)
    }

    unsafe fn run(&mut self, arguments: &[Passed]) -> Result<(), Failed> {
        self.frame.clear();
        self.frame.extend(frame_of(arguments));
        // SAFETY: passed on to the caller.
        self.has_failed = !unsafe { self.steady.run(&mut self.frame, arguments.iter().filter_map(Passed::array)) };
        if self.has_failed { Err(Failed) } else { Ok(()) }
    }

    fn settle(&mut self, has_rehearsed: bool) -> Result<(), Error> {
        self.has_failed = false;
        let started = self.steady.settle(if has_rehearsed { 0 } else { UNREHEARSED_SCRATCH_BYTES });
        started.map_err(|cause| device_error(format!("cannot start a worker: {cause}")))
    }

    fn finish(&mut self, placement: &mut Placement) -> Result<(), Error> {
        let outcome = self.steady.outcome();
        placement.launches = outcome.launches;
        if let count @ 1.. = self.steady.allocations() {
            placement.notes.push(format!("blocks allocated memory {count} times, since their local arrays grew"));
        }
        match outcome.result {
            _ if !self.has_failed => Ok(()),
            Err(failure) => Err(Error::Check(failure)),
            Ok(_) => Err(InternalError { stage: "a block".into(), message: "the function declined it".into() }.into()),
        }
    }
}
