//! Blocks on the CPU. The other half is `c/steady.c`.

use std::ffi::{c_int, c_uint};
use std::io;
use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use loopcast_ir::MathMode;

use crate::module::{RawCall, symbol};
use crate::{Error, Module, Outcome};

/// Generated code keeps at most 64 KB of arrays on the stack.
const STACK_BYTES: usize = 1 << 20;

/// The threads that help the one that runs a block.
#[derive(Clone)]
pub struct Workers {
    /// How many. The block's thread spins while it waits for them, so each needs a core of its own.
    pub count: usize,
    /// What each does first, given its number from 0, such as moving to that core.
    pub enter: Arc<dyn Fn(usize) + Send + Sync>,
}

impl Default for Workers {
    fn default() -> Self {
        Self { count: 0, enter: Arc::new(|_| {}) }
    }
}

/// A module whose threads and scratch memory are fixed.
pub struct Steady {
    call: RawCall,
    /// In order. The module remembers where the entries are, so the table never moves.
    allocations: Vec<[usize; 2]>,
    flushes: bool,
    workers: Workers,
    threads: Vec<JoinHandle<()>>,
    /// The count of scratch allocations when the stream began.
    allocated: c_uint,
    api: Api,
    _module: Module,
}

// SAFETY: the pointers in the call lead into the module and `allocations`, and any thread may use those.
unsafe impl Send for Steady {}

#[derive(Clone, Copy)]
struct Api {
    block: unsafe extern "C" fn(*mut RawCall, c_int),
    reserve: unsafe extern "C" fn(usize, c_int),
    scratch_allocations: unsafe extern "C" fn() -> c_uint,
    serve: unsafe extern "C" fn(c_int),
    dismiss: unsafe extern "C" fn(),
}

impl Steady {
    /// Takes over a module that has had no call, to call an entry with up to so many arrays. Fast maths flushes subnormals.
    ///
    /// # Safety
    /// The entry must be `int entry(void *frame)`.
    pub unsafe fn new(
        module: Module,
        entry: &str,
        arrays: usize,
        math: MathMode,
        workers: Workers,
    ) -> Result<Self, Error> {
        let library = &module.library;
        // SAFETY: these are the types in `steady.c`, and the pointers live in `Self` beside their module.
        unsafe {
            let api = Api {
                block: symbol(library, "loopcast_block_v1")?,
                reserve: symbol(library, "loopcast_reserve_v1")?,
                scratch_allocations: symbol(library, "loopcast_scratch_allocations_v1")?,
                serve: symbol(library, "loopcast_serve_v1")?,
                dismiss: symbol(library, "loopcast_dismiss_v1")?,
            };
            let steady: unsafe extern "C" fn(c_int) -> c_int = symbol(library, "loopcast_steady_v1")?;
            if steady(workers.count as c_int + 1) == 0 {
                return Err(Error::NoMemory { bytes: 0, cause: io::ErrorKind::OutOfMemory.into() });
            }
            let call = RawCall::new(symbol(library, entry)?, std::ptr::null_mut(), &[]);
            let (allocations, flushes) = (Vec::with_capacity(arrays), math == MathMode::Fast);
            Ok(Self { call, allocations, flushes, workers, threads: Vec::new(), allocated: 0, api, _module: module })
        }
    }

    /// Starts the workers, and gives each thread twice the scratch memory that blocks have needed, or more if that is less
    /// than `least_scratch`. Blocks before this are rehearsals: they may allocate, and are not recorded.
    pub fn settle(&mut self, least_scratch: usize) -> io::Result<()> {
        let api = self.api;
        // SAFETY: no block is running.
        unsafe { (api.reserve)(least_scratch, 1) };
        for number in self.threads.len()..self.workers.count {
            let (enter, (ready, is_ready)) = (self.workers.enter.clone(), mpsc::channel());
            let work = move || {
                enter(number);
                // SAFETY: no block runs until it is ready, and it is joined before the module goes.
                unsafe {
                    (api.reserve)(least_scratch, 0);
                    let _ = ready.send(());
                    (api.serve)(number as c_int + 1);
                }
            };
            self.threads.push(thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?);
            is_ready.recv().map_err(io::Error::other)?;
        }
        self.call.forget_records();
        // SAFETY: it reads an atomic.
        self.allocated = unsafe { (api.scratch_allocations)() };
        Ok(())
    }

    /// Runs one block, and says whether it succeeded.
    ///
    /// # Safety
    /// The entry must be sound with this frame, whose arrays these are.
    pub unsafe fn run(&mut self, frame: &mut [u64], arrays: impl Iterator<Item = Range<usize>>) -> bool {
        self.allocations.clear();
        self.allocations.extend(arrays.take(self.allocations.capacity()).map(|array| [array.start, array.end]));
        self.allocations.sort_unstable();
        self.call.renew(frame.as_mut_ptr().cast(), &self.allocations);
        // SAFETY: the caller vouches for the frame, and a failed check jumps over C frames alone.
        unsafe { (self.api.block)(&raw mut self.call, self.flushes.into()) };
        self.call.has_succeeded()
    }

    /// How the last block ended, and the launches of all.
    pub fn outcome(&self) -> Outcome {
        // SAFETY: the module has no other caller.
        unsafe { self.call.outcome() }
    }

    /// How often blocks have needed more scratch memory than they were given.
    pub fn allocations(&self) -> u32 {
        // SAFETY: it reads an atomic.
        unsafe { (self.api.scratch_allocations)() }.wrapping_sub(self.allocated)
    }
}

impl Drop for Steady {
    fn drop(&mut self) {
        // SAFETY: no block is running.
        unsafe { (self.api.dismiss)() };
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}
