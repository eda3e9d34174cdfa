//! One block function, its memory, and the way that its blocks run. It knows nothing of sound, files or clocks.

mod alternating;
mod cpu;
mod launches;
mod persistent;

use loopcast_compiler::{Compiled, Error, Passed};
pub use loopcast_runtime::blocks::{Role, Slot, Workers};
use loopcast_runtime::{CPU, Failure, LaunchRecord, Pages, Target};

/// Each array starts at a multiple of this, and has whole pages on every system.
const PAGE_BYTES: usize = 64 << 10;

/// A function that is called again and again on the same memory.
pub struct Engine {
    runner: Box<dyn Runner>,
    slots: Vec<Slot>,
    arguments: Vec<Passed>,
    /// By position, the address of each copy.
    copies: Vec<Vec<usize>>,
    /// Whether a block changes nothing but its arrays, so that one can be tried and undone.
    may_rehearse: bool,
    placement: Placement,
    has_failed: bool,
}

/// Where and how blocks run.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Such as `cpu` or `cuda:0`.
    pub device: String,
    /// In what way.
    pub way: Way,
    /// What the user should know, such as why it is no better way.
    pub notes: Vec<String>,
    /// After [`Engine::finish`], the loops that ran in parallel.
    pub launches: Vec<LaunchRecord>,
}

/// A way to run blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// On the caller's thread, and any workers.
    Threads,
    /// In a kernel that is launched once.
    PersistentKernel,
    /// As ordinary calls, whose kernels are launched for each block. The scheduler and the driver allocate and lock.
    Launches,
    /// The same, but several devices take whole blocks in turn, and work on them at the same time.
    Alternating,
}

/// A block has failed. [`Engine::finish`] says why, since that takes memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failed;

trait Runner: Send {
    /// The first byte of an array's whole pages, whose place never changes. They are the host's until the next block.
    fn array(&mut self, position: usize, copy: usize) -> *mut u8;

    /// # Safety
    /// The arguments must be the function's, and their arrays its own.
    unsafe fn run(&mut self, arguments: &[Passed]) -> Result<(), Failed>;

    /// How many later blocks are begun before a block's outputs are in the arrays.
    fn delay(&self) -> usize {
        0
    }

    /// Puts the outputs of the oldest block that is under way in the arrays.
    fn collect(&mut self, _arguments: &[Passed]) -> Result<(), Failed> {
        Ok(())
    }

    /// Ends the rehearsals, if there were any.
    fn settle(&mut self, has_rehearsed: bool) -> Result<(), Error>;

    /// Stops, with all arrays on the host, and says why the last block failed, if it did.
    fn finish(&mut self, placement: &mut Placement) -> Result<(), Error>;
}

/// Zeros for each copy of an array, and none for a number.
fn pages_for(slot: &Slot) -> Result<Vec<Pages>, Error> {
    let zeros = |_| {
        let mut pages = Pages::zeros(slot.bytes.max(1).next_multiple_of(PAGE_BYTES))?;
        pages.touch();
        Ok(pages)
    };
    (0..copies_of(slot)).map(zeros).collect()
}

fn copies_of(slot: &Slot) -> usize {
    if slot.role == Role::Number { 0 } else { slot.copies.max(1) }
}

fn device_error(message: String) -> Error {
    Error::Device(Failure { site: None, message })
}

impl Engine {
    /// Loads a fresh copy of a function, with one slot for each parameter. Numbers and arrays start as zeros. `auto` is the
    /// CPU, whose worst block is the best known. Devices get the way that is `wanted`, or else launches.
    ///
    /// # Safety
    /// The slots must match the parameters, none of which is a table of pointers. Whatever part of the function has no
    /// checks must be sound for every block.
    pub unsafe fn new(
        compiled: &Compiled,
        target: &Target,
        slots: &[Slot],
        workers: Workers,
        wanted: Way,
    ) -> Result<Self, Error> {
        let (device, mut notes) = (if target.is_device() { target.name() } else { CPU }, Vec::new());
        // SAFETY: passed on to the caller.
        let (mut runner, way): (Box<dyn Runner>, _) = unsafe {
            let may_persist = wanted == Way::PersistentKernel && target.is_device();
            match may_persist.then(|| persistent::Stay::new(compiled, target, slots)) {
                Some(Ok(kernel)) => (Box::new(kernel), Way::PersistentKernel),
                _ if !target.is_device() => (Box::new(cpu::Cpu::new(compiled, slots, workers)?), Way::Threads),
                _ if wanted == Way::Alternating => {
                    (Box::new(alternating::Alternating::new(compiled, target, slots)?), wanted)
                }
                refused => {
                    let why = refused.and_then(Result::err);
                    notes.extend(why.map(|why| format!("{device} has no persistent kernel, since {why}")));
                    (Box::new(launches::Launches::new(compiled, target, slots)?), Way::Launches)
                }
            }
        };
        let addresses = |(position, slot)| {
            (0..copies_of(slot)).map(|copy| runner.array(position, copy).expose_provenance()).collect::<Vec<_>>()
        };
        let copies: Vec<_> = slots.iter().enumerate().map(addresses).collect();
        let argument = |(slot, copies): (&Slot, &Vec<usize>)| {
            copies.first().map_or(Passed::Number([0; 8]), |&start| Passed::Array(start..start + slot.bytes))
        };
        Ok(Self {
            arguments: slots.iter().zip(&copies).map(argument).collect(),
            runner,
            slots: slots.into(),
            copies,
            may_rehearse: compiled.unchecked().is_none(),
            placement: Placement { device: device.into(), way, notes, launches: Vec::new() },
            has_failed: false,
        })
    }

    /// Gives a number its value for the next blocks, in the first bytes.
    pub fn set_number(&mut self, position: usize, value: [u8; 8]) {
        assert_eq!(self.slots[position].role, Role::Number);
        self.arguments[position] = Passed::Number(value);
    }

    /// One copy of an array, to read or change. It never moves, and starts whole pages of its own.
    ///
    /// A signal is the host's between blocks anyway. A parameter is sent to the device again before the next block, and
    /// state is fetched from there, so ask for those only when there is a need.
    pub fn array(&mut self, position: usize, copy: usize) -> &mut [u8] {
        // SAFETY: the pages hold the slot's bytes, and nothing else uses them before the next block, which needs `self`.
        unsafe { std::slice::from_raw_parts_mut(self.runner.array(position, copy), self.slots[position].bytes) }
    }

    /// Has the next blocks use the first so many bytes of one copy of a signal.
    pub fn select(&mut self, position: usize, copy: usize, bytes: usize) {
        assert!(bytes <= self.slots[position].bytes);
        let start = self.copies[position][copy];
        self.arguments[position] = Passed::Array(start..start + bytes);
    }

    /// Gets ready for the first block, once all has its value. A trial block, which is undone, builds kernels, warms caches
    /// and shows how much scratch memory is needed. All that blocks use has then been allocated and touched.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.may_rehearse {
            let selected = |(position, argument): (usize, &Passed)| {
                let start = argument.array()?.start;
                Some((position, self.copies[position].iter().position(|&copy| copy == start)?))
            };
            let arrays: Vec<_> = self.arguments.iter().enumerate().filter_map(selected).collect();
            let saved: Vec<_> = arrays.iter().map(|&(position, copy)| self.array(position, copy).to_vec()).collect();
            // A check may fail on silence alone, and a device that has failed does so again.
            // SAFETY: by the promise of `new`.
            let _ = unsafe { self.runner.run(&self.arguments) };
            for ((position, copy), bytes) in arrays.into_iter().zip(saved) {
                self.array(position, copy).copy_from_slice(&bytes);
            }
        }
        self.runner.settle(self.may_rehearse)
    }

    /// Runs one block, on any thread. After a failure, none runs any more.
    ///
    /// But for the ways with launches, it allocates nothing and takes no lock. It sleeps only while a device is overdue.
    pub fn run(&mut self) -> Result<(), Failed> {
        // SAFETY: by the promise of `new`.
        self.has_failed = self.has_failed || unsafe { self.runner.run(&self.arguments) }.is_err();
        if self.has_failed { Err(Failed) } else { Ok(()) }
    }

    /// How many later blocks are begun before a block's outputs are in the arrays.
    pub fn delay(&self) -> usize {
        self.runner.delay()
    }

    /// With no more blocks to come, puts the outputs of the next one that was delayed in the arrays.
    pub fn collect(&mut self) -> Result<(), Failed> {
        self.has_failed = self.has_failed || self.runner.collect(&self.arguments).is_err();
        if self.has_failed { Err(Failed) } else { Ok(()) }
    }

    /// Stops the device, and gives the error of a block that has failed. [`Self::array`] then has the last state.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.has_failed = true;
        self.runner.finish(&mut self.placement)
    }

    /// Where and how blocks run.
    pub fn placement(&self) -> &Placement {
        &self.placement
    }
}
