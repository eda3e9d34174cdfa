//! Compiled code, loaded into this process. The other half is the toolchain's `hosted.c`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use loopcast_ir::{Site, Stage};

use crate::launch::Plans;
use crate::{CPU, Error, lock, offers};

/// A shared library from [`crate::Toolchain::build_module`], with threads of its own, which end when it is dropped.
pub struct Module {
    call: unsafe extern "C" fn(*mut RawCall),
    call_shared: unsafe extern "C" fn(Entry, *mut c_void, *mut RawFailure) -> c_int,
    progress: unsafe extern "C" fn(*mut RawProgress),
    stop: unsafe extern "C" fn(),
    /// The C side keeps the state of one call.
    turn: Mutex<()>,
    /// What the runtime has made of the library's parcels.
    pub(crate) plans: Arc<Plans>,
    pub(crate) library: Library,
}

impl std::fmt::Debug for Module {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.library.fmt(out)
    }
}

/// An exported function of a module.
pub type Entry = unsafe extern "C" fn(*mut c_void) -> c_int;

/// Whether a call offers its launches to the scheduler.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hosting {
    CpuAlone,
    /// Its data comes home after each loop nest, but for holds.
    Nests,
    /// Its data stays where it is.
    Whole,
}

/// The surroundings of one call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call<'a> {
    /// The addresses of the arrays, for the hooks `allocation_start` and `allocation_end`. They must not overlap.
    /// Leave a gap between them: a pointer just past one that is also the start of the next belongs to the next.
    pub allocations: &'a [Range<usize>],
    /// Whether small work is launched too, so that it shows in [`Outcome::launches`]. It still runs on one thread.
    pub report_every_launch: bool,
    /// Whether loops are launched even where the CPU would not gain, which also reports them.
    pub force_launches: bool,
}

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// What the entry returned, or the check that failed.
    pub result: Result<i32, Failure>,
    /// One record for each loop that was launched, in the order of their first launches.
    pub launches: Vec<LaunchRecord>,
}

/// A failed check: the user's error.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// The access or division, if the check has one.
    pub site: Option<Site>,
    /// The message, with its values filled in.
    pub message: String,
}

/// The launches of one loop on one device.
#[derive(Clone, Debug, PartialEq)]
pub struct LaunchRecord {
    /// The loop.
    pub site: Site,
    /// The iterations of all launches together.
    pub iterations: u64,
    /// The number of launches.
    pub times: u64,
    /// The most CPU threads that one launch was shared among; 0 on other devices.
    pub threads: u32,
    /// The id of the device.
    pub device: String,
    /// Why it was not the one that was named.
    pub fallback: Option<String>,
}

impl LaunchRecord {
    pub(crate) fn new(site: Site, device: &str, iterations: u64, times: u64) -> Self {
        Self { site, iterations, times, threads: 0, device: device.into(), fallback: None }
    }
}

/// How far a running call has come.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// The launches that have ended.
    pub launches: u64,
    /// The loop that was launched last.
    pub site: Option<Site>,
    /// How much of that launch is done, from 0 to 1. It moves in small steps only where the launch is long.
    pub fraction: f64,
}

#[repr(C)]
pub(crate) struct RawSite {
    file: *const c_char,
    text: *const c_char,
    line: i32,
    column: i32,
    stage: *const c_char,
}

#[repr(C)]
struct RawRecord {
    site: *const RawSite,
    iterations: u64,
    times: u64,
    threads: u64,
}

#[repr(C)]
pub(crate) struct RawCall {
    entry: Entry,
    argument: *mut c_void,
    allocations: *const [usize; 2],
    allocation_count: usize,
    least_cycles: c_int,
    devices: *const c_void,
    is_whole: c_int,
    result: c_int,
    message: *const c_char,
    failed_at: *const RawSite,
    records: *const RawRecord,
    record_count: usize,
}

impl RawCall {
    /// A call on the CPU alone. The allocations are in order.
    pub fn new(entry: Entry, argument: *mut c_void, allocations: &[[usize; 2]]) -> Self {
        Self {
            entry,
            argument,
            allocations: allocations.as_ptr(),
            allocation_count: allocations.len(),
            least_cycles: 0,
            devices: std::ptr::null(),
            is_whole: 0,
            result: 0,
            message: std::ptr::null(),
            failed_at: std::ptr::null(),
            records: std::ptr::null(),
            record_count: 0,
        }
    }

    /// Readies it to be made again. Its records go on from where they were.
    pub fn renew(&mut self, argument: *mut c_void, allocations: &[[usize; 2]]) {
        *self = Self {
            records: self.records,
            record_count: self.record_count,
            ..Self::new(self.entry, argument, allocations)
        };
    }

    pub fn forget_records(&mut self) {
        self.record_count = 0;
    }

    /// Whether the entry ran to its end, and did not decline the call.
    pub fn has_succeeded(&self) -> bool {
        self.message.is_null() && self.result != 0
    }

    /// # Safety
    /// It must be the last call that its module has had.
    pub unsafe fn outcome(&self) -> Outcome {
        // SAFETY: the message and records stay valid until the next call, and sites are constants of the module.
        unsafe {
            let result = match self.message.is_null() {
                true => Ok(self.result),
                false => Err(Failure { site: site(self.failed_at), message: text(self.message) }),
            };
            let record = |RawRecord { site: at, iterations, times, threads }| {
                Some(LaunchRecord { threads: threads as u32, ..LaunchRecord::new(site(at)?, CPU, iterations, times) })
            };
            Outcome {
                result,
                launches: (0..self.record_count).filter_map(|k| record(self.records.add(k).read())).collect(),
            }
        }
    }
}

#[repr(C)]
struct RawFailure {
    site: *const RawSite,
    message: [c_char; 1024],
}

#[repr(C)]
struct RawProgress {
    launches: u64,
    fraction: f64,
    site: *const RawSite,
}

impl Module {
    /// Loads a private copy of a library.
    ///
    /// # Safety
    /// `image` must come from [`crate::Toolchain::build_module`], and its constructors must be safe to run.
    pub unsafe fn load(image: &[u8]) -> Result<Self, Error> {
        // The loader gives the old library for a name that it has seen, and a program can seed the random part.
        static LOADS: AtomicUsize = AtomicUsize::new(0);
        let prefix = format!("loopcast-{:p}-{}-", &LOADS, LOADS.fetch_add(1, Ordering::Relaxed));
        let mut file = tempfile::Builder::new().prefix(&prefix).suffix(".so").tempfile().map_err(Error::temporary)?;
        file.write_all(image).map_err(Error::temporary)?;
        // Binding a function at its first call would take the loader's lock in the middle of a stream's block.
        // SAFETY: the caller vouches for the constructors.
        let library = unsafe { Library::open(Some(file.path()), RTLD_NOW | RTLD_LOCAL) }.map_err(|error| {
            Error::Load(std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string))
        })?;
        // SAFETY: these are the types in `hosted.c`, and the pointers live in `Self` beside their library.
        unsafe {
            let (call, stop) = (symbol(&library, "loopcast_call_v1")?, symbol(&library, "loopcast_stop_v1")?);
            let (call_shared, progress) =
                (symbol(&library, "loopcast_call_shared_v1")?, symbol(&library, "loopcast_progress_v1")?);
            Ok(Self { call, call_shared, progress, stop, turn: Mutex::new(()), plans: Arc::default(), library })
        }
    }

    /// Calls `int entry(void *argument)`, an exported function of the module. Calls on several threads take turns.
    ///
    /// # Safety
    /// The function must have that type, and be sound with this argument.
    pub unsafe fn call(&self, entry: &str, argument: *mut c_void, call: Call) -> Result<Outcome, Error> {
        // SAFETY: passed on to the caller.
        unsafe { self.call_with(entry, argument, call, Hosting::CpuAlone) }
    }

    /// # Safety
    /// As for [`Self::call`].
    pub(crate) unsafe fn call_with(
        &self,
        entry: &str,
        argument: *mut c_void,
        call: Call,
        hosting: Hosting,
    ) -> Result<Outcome, Error> {
        let mut allocations: Vec<_> = call.allocations.iter().map(|range| [range.start, range.end]).collect();
        allocations.sort_unstable();
        // SAFETY: the caller vouches for the type.
        let entry = unsafe { symbol(&self.library, entry)? };
        let mut raw = RawCall {
            least_cycles: if call.force_launches { -2 } else { -c_int::from(call.report_every_launch) },
            devices: if hosting == Hosting::CpuAlone { std::ptr::null() } else { (&raw const offers::TABLE).cast() },
            is_whole: (hosting == Hosting::Whole).into(),
            ..RawCall::new(entry, argument, &allocations)
        };
        let _turn = lock(&self.turn);
        // SAFETY: the caller vouches for the entry, and a failed check jumps over C frames alone. The next call waits for
        // `_turn`.
        unsafe {
            (self.call)(&raw mut raw);
            Ok(raw.outcome())
        }
    }

    /// An exported function, which lasts as long as the module. Calling it is sound only if it has that type.
    pub fn entry(&self, name: &str) -> Result<Entry, Error> {
        // SAFETY: the pointer is only made here, and is unsafe to call.
        unsafe { symbol(&self.library, name) }
    }

    /// Calls an entry on the CPU, while other threads may do the same. No launch is recorded, and no allocation is known.
    ///
    /// # Safety
    /// As for [`Self::call`], for an entry of this module that never declines. The module must get no other kind of call.
    pub unsafe fn call_shared(&self, entry: Entry, argument: *mut c_void) -> Result<(), Failure> {
        let mut failure = std::mem::MaybeUninit::<RawFailure>::uninit();
        let failure = failure.as_mut_ptr();
        // SAFETY: the caller vouches for the entry. After a failure the C side has set the site and a C string.
        unsafe {
            match (self.call_shared)(entry, argument, failure) {
                0 => {
                    Err(Failure { site: site((*failure).site), message: text((&raw const (*failure).message).cast()) })
                }
                _ => Ok(()),
            }
        }
    }

    /// How far the current call has come. Any thread may ask at any time.
    pub fn progress(&self) -> Progress {
        let mut raw = RawProgress { launches: 0, fraction: 0.0, site: std::ptr::null() };
        // SAFETY: the C side reads atomics alone, and gives null or a constant site.
        unsafe {
            (self.progress)(&raw mut raw);
            Progress { launches: raw.launches, site: site(raw.site), fraction: raw.fraction }
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no call is running. This joins the workers, so that none is left in the code when it is unmapped.
        unsafe { (self.stop)() }
    }
}

/// # Safety
/// `T` must be the symbol's type, and the result must not outlive the library.
pub(crate) unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T, Error> {
    // SAFETY: passed on to the caller.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|_| Error::NoSymbol(name.to_owned()))
}

/// # Safety
/// The pointer must be null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: passed on to the caller.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned() }
}

/// # Safety
/// The pointer must be null or an `lc_site`.
pub(crate) unsafe fn site(pointer: *const RawSite) -> Option<Site> {
    // SAFETY: passed on to the caller.
    let raw = unsafe { pointer.as_ref() }?;
    // SAFETY: a site's strings are C strings.
    let (file, text) = unsafe { (text(raw.file), text(raw.text)) };
    // SAFETY: likewise, unless it is null.
    let name = (!raw.stage.is_null()).then(|| unsafe { CStr::from_ptr(raw.stage) }.to_bytes());
    let stage = Stage::ALL.iter().copied().find(|it| Some(it.name().as_bytes()) == name).unwrap_or_default();
    (raw.line > 0).then(|| Site { file: file.into(), line: raw.line as u32, column: raw.column as u32, text, stage })
}
