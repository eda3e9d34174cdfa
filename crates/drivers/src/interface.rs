//! What the runtime asks of a device.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use loopcast_codegen::gpu::Profile;
use loopcast_codegen::gpu::persistent::Program;
use loopcast_ir::MathMode;
use loopcast_shaders::{Performed, Script};

/// A device's fixed facts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// The maker's name for it.
    pub name: String,
    /// The platform and the versions of its driver and compiler. Compiled code and calibration are cached under it.
    pub version: String,
    /// Whether it is a CPU or a simulator that stands in for a GPU.
    pub software: bool,
    /// Whether [`Driver::share`] may work.
    pub shares_memory: bool,
    /// All its memory.
    pub memory_bytes: u64,
    /// The most that one allocation may have.
    pub largest_allocation: u64,
    /// What its kernels may use.
    pub profile: Profile,
    /// What each of its compute units holds.
    pub capacity: Capacity,
}

/// What all the groups that are active on one compute unit may take together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// The groups themselves.
    pub groups: u64,
    /// Their work-items.
    pub items: u64,
    /// Those work-items' registers.
    pub registers: u64,
    /// Their local memory.
    pub local_bytes: u64,
}

impl Capacity {
    /// That of most cards, for drivers that do not tell.
    pub const TYPICAL: Self = Self { groups: 16, items: 2048, registers: 64 << 10, local_bytes: 64 << 10 };
}

/// How many queues a device has for kernels.
pub const LANES: usize = 6;

/// Why a driver could not do something. The text names the call and the vendor's error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// There is no room. Nothing was changed.
    #[error("it is out of memory ({0})")]
    OutOfMemory(String),
    /// The vendor's compiler refused the source. Holds its log.
    #[error("its compiler failed: {0}")]
    Build(String),
    /// The request was turned down before it began. Nothing was changed, and the device still works.
    #[error("its driver refused ({0})")]
    Refused(String),
    /// Nothing on the device can be trusted any longer.
    #[error("it was lost ({0})")]
    Lost(String),
}

/// An allocation on a device, which is freed when this is dropped. Only its own driver may be given it.
pub trait Memory: Any + Send + Sync {}

/// A kernel that is ready to start. Only its own driver may be given it.
pub trait Kernel: Any + Send + Sync {
    /// What its compiler has made it need.
    fn resources(&self) -> Result<Resources, Fault>;
}

/// What a kernel takes of a compute unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    /// For each work-item. OpenCL does not tell.
    pub registers: Option<u64>,
    /// The memory that a group shares.
    pub local_bytes: u64,
    /// Each work-item's own, for what does not fit in registers.
    pub private_bytes: u64,
}

/// The end of something in a device's queue.
pub trait Signal: Send + Sync {
    /// Whether it has ended. Asking is enough to make the queue move.
    fn has_ended(&self) -> Result<bool, Fault>;
    /// Sleeps until it has ended.
    fn wait(&self) -> Result<(), Fault>;
    /// After its end, when it began and ended, on a clock of the device's. Known only if the driver is timing.
    fn times(&self) -> Option<(Duration, Duration)>;
}

/// The value of one parameter of a kernel.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// A pointer to the start of an allocation.
    Memory(&'a dyn Memory),
    /// A value of 4 bytes.
    Word(u32),
    /// A value of 8 bytes.
    Long(u64),
}

/// One device. Any thread may call it at any time.
///
/// It has [`LANES`] queues. Each runs in order, and beside the others. [`Self::launch`] joins any of them, and [`Self::copy`]
/// and [`Self::lend`] the first; they return at once. The other transfers return when they are done, and go past the queues,
/// so they overlap kernels. Before such a transfer, and before it drops an allocation, the caller waits for whatever uses that
/// allocation. Two queues use one allocation at a time only if neither writes it.
pub trait Driver: Send + Sync {
    /// What it is.
    fn description(&self) -> &Description;

    /// Takes a device that only one process may have, or says why it cannot.
    fn claim(&self) -> Result<(), String> {
        Ok(())
    }

    /// Has signals record their times from now on. It is called before anything is in the queue.
    fn start_timing(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// At least one byte of memory, with any contents. The room is really taken, so that a lack of it shows here.
    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault>;

    /// The host's own memory as an allocation, where that takes no copy. The device has it until [`Self::reclaim`].
    ///
    /// # Safety
    /// The memory must be whole pages that can be written and that outlive the result. While the device has it, the
    /// host must leave alone what kernels touch.
    unsafe fn share(&self, _start: *mut u8, _bytes: u64) -> Result<Option<Box<dyn Memory>>, Fault> {
        Ok(None)
    }

    /// Lets the host use shared memory.
    fn reclaim(&self, _shared: &dyn Memory) -> Result<(), Fault> {
        lacks("shared memory")
    }

    /// Gives reclaimed memory back to the device.
    fn lend(&self, _shared: &dyn Memory) -> Result<(), Fault> {
        lacks("shared memory")
    }

    /// Copies to the device. Kernels that are launched afterwards see it.
    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault>;

    /// Copies from the device.
    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault>;

    /// Copies between two allocations, each with an offset.
    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault>;

    /// Copies to the start of a buffer object of this thread's GL context, after all that is in the first queue, and waits for that.
    fn copy_to_gl(&self, _from: (&dyn Memory, u64), _name: u32, _bytes: u64) -> Result<(), Fault> {
        lacks("way to GL's buffers")
    }

    /// Turns source text into what [`Self::load`] takes, which may be cached.
    ///
    /// Under fast maths too, only the source may take liberties. It places its own fused multiply-adds and reciprocals,
    /// and counts on a true division where it cuts a quotient to a whole number.
    fn compile(&self, _source: &str, _math: MathMode) -> Result<Vec<u8>, Fault> {
        lacks("compiler of kernels")
    }

    /// The named kernels of compiled code.
    fn load(&self, _code: &[u8], _math: MathMode, _names: &[String]) -> Result<Vec<Box<dyn Kernel>>, Fault> {
        lacks("compiled kernels")
    }

    /// Starts so many groups of so many work-items, in one of the queues.
    ///
    /// # Safety
    /// The arguments must match the kernel, which must stay within them.
    unsafe fn launch(
        &self,
        _lane: usize,
        _kernel: &dyn Kernel,
        _groups: [u32; 3],
        _items: [u32; 3],
        _arguments: &[Argument],
    ) -> Result<Box<dyn Signal>, Fault> {
        lacks("compiled kernels")
    }

    /// If it draws with shaders, in place of compiling and launching kernels, the way to do that.
    fn canvas(&self) -> Option<&dyn Canvas> {
        None
    }

    /// If its kernels are fixed, the way to run those.
    fn accelerator(&self) -> Option<&dyn Accelerator> {
        None
    }

    /// The way to start a kernel that stays, or why it has none, as a clause for the user.
    fn persistence(&self) -> Result<&dyn Persistence, String> {
        Err("it runs no kernel that can wait for the host".into())
    }
}

fn lacks<T>(what: &str) -> Result<T, Fault> {
    Err(Fault::Refused(format!("it has no {what}")))
}

/// One argument of a fixed kernel.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Operand<'a> {
    /// The kernel touches nothing else of the allocation.
    Array { memory: &'a dyn Memory, offset: u64, bytes: u64, is_written: bool },
    /// The low bytes of some bits.
    Number { bits: u64, bytes: usize },
}

/// A device whose kernels are part of its hardware.
pub trait Accelerator {
    /// Their ids.
    fn kernels(&self) -> &[u64];

    /// Puts one in the first queue, with a grid whose first size varies fastest. It waits only if that queue is full. Any fault
    /// but a loss means that it has not begun.
    fn dispatch(&self, kernel: u64, grid: &[u32], operands: &[Operand]) -> Result<Box<dyn Signal>, Fault>;
}

/// A device whose kernels can watch the host's memory as they run.
pub trait Persistence {
    /// Turns a [`Program::source`] into what [`Self::start`] takes, which may be cached.
    fn prepare(&self, source: &str, math: MathMode) -> Result<Vec<u8>, Fault>;

    /// Starts a program's kernel with so many shared bytes, which are zeros and are aligned to 128. It has a context of its
    /// own, since calls such as freeing memory wait for all of a context's kernels.
    ///
    /// # Safety
    /// The code must be the program's, and the shared memory must have room for its messages.
    unsafe fn start(&self, program: &Program, code: &[u8], shared_bytes: usize) -> Result<Box<dyn Resident>, Fault>;
}

/// A kernel that was started to stay, with its memory. It must be dropped only once it has ended.
pub trait Resident: Send {
    /// The first shared byte.
    fn shared(&self) -> *mut u8;
    /// The kernel's end.
    fn end(&self) -> &dyn Signal;
}

/// A device whose memory is textures.
pub trait Canvas {
    /// Puts a script in the queue, given the call's allocations, and waits for it if it [`Script::reports`]. Any fault but
    /// a loss means that it has not begun.
    fn perform(
        &self,
        script: &Arc<Script>,
        memories: &[Option<&dyn Memory>],
    ) -> Result<(Box<dyn Signal>, Performed), Fault>;

    /// The GL name and the height of each page of an allocation, once all that is in the queue has ended. They are valid in
    /// the context that was current when the device was discovered.
    fn textures(&self, memory: &dyn Memory) -> Result<Vec<(u32, u32)>, Fault>;
}
