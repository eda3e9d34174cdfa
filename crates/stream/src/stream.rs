//! A stream that is ready, and the thread that runs it.

use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use crate::report::Report;
use crate::{Block, Clock, Ended, Error, Parameters, Progress, Readback, Result, Stopper, realtime};

/// Code that is left to the C compiler may keep whole arrays there. Only what is used counts.
pub(crate) const STACK_BYTES: usize = 16 << 20;

/// A stream that has been compiled, allocated and rehearsed.
pub struct Stream {
    pub(crate) block: Block,
    /// Or why there can be none.
    pub(crate) clock: Result<Box<dyn Clock>>,
    pub(crate) parameters: Parameters,
    pub(crate) readback: Readback,
    pub(crate) sizes: Vec<Option<i64>>,
    pub(crate) may_lock_memory: bool,
}

/// A stream whose blocks are running. Dropping it stops it.
pub struct Running {
    thread: Option<JoinHandle<Ended>>,
    stopper: Stopper,
    notes: Vec<String>,
}

impl Stream {
    /// For changing parameters.
    pub fn parameters(&self) -> Parameters {
        self.parameters.clone()
    }

    /// For reading the arrays that are watched.
    pub fn readback(&self) -> Readback {
        self.readback.clone()
    }

    /// For ending it.
    pub fn stopper(&self) -> Stopper {
        Stopper(Arc::clone(&self.block.status))
    }

    /// For seeing how far it has come.
    pub fn progress(&self) -> Progress {
        Progress(Arc::clone(&self.block.status))
    }

    /// The first value of the integer parameter at a position.
    pub fn size(&self, position: usize) -> Option<i64> {
        self.sizes[position]
    }

    /// The name of its function.
    pub fn function(&self) -> &str {
        &self.block.report.function
    }

    /// Its frames in all, if it has an end.
    pub fn length(&self) -> Option<u64> {
        self.block.left
    }

    /// Whether a clock says when its blocks are due.
    pub fn is_live(&self) -> bool {
        self.block.report.is_live
    }

    /// Frames a second, if it is sound.
    pub fn rate(&self) -> Option<usize> {
        self.block.report.rate
    }

    /// What the user should know so far. The report's notes start with these.
    pub fn notes(&self) -> &[String] {
        &self.block.report.notes
    }

    /// For a caller who runs the blocks, in place of any clock.
    pub fn into_block(mut self) -> Block {
        (self.block.report.clock, self.block.is_recording) = ("caller".into(), true);
        self.block.report.is_live = true;
        self.block.prime();
        if self.may_lock_memory {
            lock_memory(&mut self.block.report);
        }
        self.block
    }

    /// Starts the blocks, on a thread of their own.
    pub fn start(self) -> Result<Running> {
        let (stopper, Self { mut block, clock, may_lock_memory, .. }) = (self.stopper(), self);
        let (mut clock, (ready, notes)) = (clock?, mpsc::channel());
        let run = move || {
            block.prime();
            if let Err(error) = clock.prepare(&mut block) {
                drop(clock);
                return block.finish_after(Err(error));
            }
            prepare(&mut block.report, clock.has_own_thread());
            if block.report.is_live && may_lock_memory {
                lock_memory(&mut block.report);
            }
            let _ = ready.send(block.report.notes.clone());
            let driven = clock.drive(&mut block);
            // Closing files is no work for a real-time thread.
            realtime::lower_priority();
            block.finish_after(driven)
        };
        let thread = thread::Builder::new().name("loopcast-block".into()).stack_size(STACK_BYTES).spawn(run);
        let thread = Some(thread.map_err(Error::thread)?);
        match notes.recv() {
            Ok(notes) => Ok(Running { thread, stopper, notes }),
            Err(_) => {
                Err(Running { thread, stopper, notes: Vec::new() }.wait().result.expect_err("it was never ready"))
            }
        }
    }
}

/// Makes this thread as punctual as the system allows, and says what it does not.
fn prepare(report: &mut Report, is_bystander: bool) {
    realtime::touch_stack();
    realtime::wake_punctually();
    if let Some(Err(cause)) = report.cores.first().filter(|_| !is_bystander).map(|&core| realtime::pin(core)) {
        report.notes.push(format!("blocks cannot be kept on core {}: {cause}", report.cores[0]));
    }
    if report.is_live && !is_bystander {
        report.priority = realtime::raise_priority().ok();
        if report.priority.is_none() {
            report.notes.push(
                "real-time priority is not allowed, so other programs can delay blocks; raise `ulimit -r`".into(),
            );
        }
    }
}

fn lock_memory(report: &mut Report) {
    const REFUSED: &str = "locking memory is not allowed, so a block could wait for swap; make `ulimit -l` unlimited";
    report.is_locked = realtime::lock_memory().is_ok();
    report.notes.extend((!report.is_locked).then(|| REFUSED.into()));
}

impl Running {
    /// What the user should know so far. The report's notes start with these.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the end.
    pub fn wait(mut self) -> Ended {
        let thread = self.thread.take().expect("only this and `drop` take the thread");
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopper.stop();
        drop(self.thread.take().map(JoinHandle::join));
    }
}
