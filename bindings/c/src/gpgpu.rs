//! `gpgpu.h`: built-ins on one device, with a context for each call or one for all.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ffi::{CStr, c_char, c_int};
use std::sync::Mutex;

use loopcast::{Argument, Buffer, Device, Fence, Function, Math, Runtime};

use crate::boundary::{Out, Result, Text, ensure_array, for_good, lock, math_of, misuse, status};
use crate::calls::{RawArgument, RawOutcome, arguments_of, busiest, make_fence, report};

/// What `gpgpu_init` keeps.
static KEPT: Mutex<Option<Context>> = Mutex::new(None);
static LAST_DEVICE: Mutex<&CStr> = Mutex::new(c"none");

struct Context {
    /// For each of the calls on C's own arrays, the buffers that it used last.
    staging: HashMap<&'static str, [Buffer<i32>; 3]>,
    functions: HashMap<(String, Math), Function>,
    /// The enqueued calls that may not have ended.
    pending: VecDeque<Fence>,
    device: Device,
}

/// One of C's arrays: its parameter's name, where it starts, and how many elements it has.
type Ints = (&'static str, *mut c_int, usize);

impl Context {
    fn open() -> Result<Self> {
        let runtime = Runtime::new()?;
        let is_named = std::env::var_os("LOOPCAST_ON").is_some_and(|name| !name.is_empty());
        let device =
            if is_named { runtime.default_device() } else { runtime.device("gles").or(runtime.device("cpu")) }?;
        Ok(Self { staging: HashMap::new(), functions: HashMap::new(), pending: VecDeque::new(), device })
    }

    fn function(&mut self, name: &str, math: Math) -> Result<Function> {
        Ok(match self.functions.entry((name.into(), math)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(Function::builtin(name, math)?).clone(),
        })
    }

    /// Where work goes, when no launch has shown that.
    fn intended(&self) -> &str {
        if self.device.name() == "auto" { "cpu" } else { self.device.name() }
    }

    /// Calls a built-in on copies of two arrays, and copies its result to a third.
    ///
    /// # Safety
    /// The arrays must be as they are described.
    unsafe fn compute(&mut self, name: &'static str, arrays: [Ints; 3], arrange: Arrange) -> Result<()> {
        let function = self.function(name, Math::Exact)?;
        let fits = |kept: &[Buffer<i32>; 3]| kept.iter().zip(arrays).all(|(buffer, (.., count))| buffer.len() == count);
        let kept = self.staging.remove(name).filter(fits);
        let zeros = |position: usize| Buffer::zeros(arrays[position].2);
        let mut buffers = if let Some(kept) = kept { kept } else { [zeros(0)?, zeros(1)?, zeros(2)?] };
        for (buffer, (_, start, count)) in buffers[..2].iter_mut().zip(arrays) {
            // SAFETY: passed on to the caller.
            buffer.overwrite().copy_from_slice(unsafe { std::slice::from_raw_parts(start, count) });
        }
        let outcome = function.call(&self.device, &arrange(buffers.each_ref().map(Argument::from)))?;
        let result = buffers[2].read()?;
        // SAFETY: passed on to the caller.
        unsafe { arrays[2].1.copy_from(result.as_ptr(), result.len()) };
        ran_on(if result.is_empty() { self.intended() } else { busiest(&outcome) });
        self.staging.insert(name, buffers);
        Ok(())
    }
}

/// Puts the sizes among the arrays.
type Arrange<'f> = &'f dyn for<'a> Fn([Argument<'a>; 3]) -> Vec<Argument<'a>>;

fn ran_on(device: &str) {
    *lock(&LAST_DEVICE) = for_good(device);
}

fn count_of(what: &str, size: c_int) -> Result<usize> {
    size.try_into().map_err(|_| misuse(format!("`{what}` is {size}, which is negative")))
}

/// As [`Context::compute`], in the context that is kept or else in one of its own.
///
/// # Safety
/// Each array must be null, or as it is described.
unsafe fn compute(name: &'static str, arrays: [Ints; 3], arrange: Arrange) -> Result<()> {
    arrays.iter().try_for_each(|&(what, start, count)| ensure_array(what, start, count))?;
    // SAFETY: passed on to the caller.
    let run = |context: &mut Context| unsafe { context.compute(name, arrays, arrange) };
    match &mut *lock(&KEPT) {
        Some(context) => run(context),
        None => run(&mut Context::open()?),
    }
}

fn in_kept_context<T>(work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    work(lock(&KEPT).as_mut().ok_or_else(|| misuse("buffers stay in a context; call gpgpu_init first"))?)
}

#[unsafe(no_mangle)]
extern "C" fn gpgpu_init() -> c_int {
    status(|| match &mut *lock(&KEPT) {
        Some(_) => Err(misuse("gpgpu_init has been called already; call gpgpu_deinit first")),
        kept => Context::open().map(|context| *kept = Some(context)),
    })
}

#[unsafe(no_mangle)]
extern "C" fn gpgpu_deinit() -> c_int {
    status(|| {
        let context =
            lock(&KEPT).take().ok_or_else(|| misuse("there is no context to close; call gpgpu_init first"))?;
        // A call's failure is told by its fence and its buffers.
        context.pending.iter().for_each(|fence| drop(fence.wait()));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn gpgpu_device() -> *const c_char {
    lock(&LAST_DEVICE).as_ptr()
}

#[unsafe(export_name = "gpgpu_arrayAddition")]
unsafe extern "C" fn add(a1: *mut c_int, a2: *mut c_int, len: c_int, res: *mut c_int) -> c_int {
    status(|| {
        let n = count_of("len", len)?;
        let arrays = [("a1", a1, n), ("a2", a2, n), ("res", res, n)];
        // SAFETY: the header asks for arrays of these lengths.
        unsafe { compute("add_i32", arrays, &|[a, b, out]| vec![n.into(), a, b, out]) }
    })
}

#[unsafe(export_name = "gpgpu_firConvolution")]
unsafe extern "C" fn convolve(data: *mut c_int, len: c_int, kernel: *mut c_int, size: c_int, res: *mut c_int) -> c_int {
    status(|| {
        let (n, taps) = (count_of("len", len)?, count_of("size", size)?);
        let arrays = [("data", data, n), ("kernel", kernel, taps), ("res", res, n)];
        // SAFETY: the header asks for arrays of these lengths.
        unsafe {
            compute("convolve_i32", arrays, &|[data, kernel, out]| vec![n.into(), data, taps.into(), kernel, out])
        }
    })
}

#[unsafe(export_name = "gpgpu_matrixMultiplication")]
unsafe extern "C" fn multiply(a: *mut c_int, b: *mut c_int, size: c_int, res: *mut c_int) -> c_int {
    status(|| {
        let n = count_of("size", size)?;
        let arrays = [("a", a), ("b", b), ("res", res)].map(|(what, start)| (what, start, n.saturating_mul(n)));
        // SAFETY: the header asks for arrays of these lengths.
        unsafe { compute("matmul_i32", arrays, &|[a, b, out]| vec![n.into(), n.into(), n.into(), a, b, out]) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpgpu_call(
    builtin: Text,
    math: c_int,
    arguments: *const RawArgument,
    count: usize,
    outcome: Out<RawOutcome>,
) -> c_int {
    let call = |context: &mut Context| {
        let function = context.function(builtin.get("builtin")?, math_of(math)?)?;
        // SAFETY: the header asks for that.
        let ended = function.call(&context.device, &unsafe { arguments_of(arguments, count) }?)?;
        ran_on(busiest(&ended));
        report(&ended, outcome);
        Ok(())
    };
    status(|| in_kept_context(call))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn gpgpu_enqueue(
    builtin: Text,
    math: c_int,
    arguments: *const RawArgument,
    count: usize,
    fence: *mut Option<Box<Fence>>,
) -> c_int {
    let enqueue = |context: &mut Context| {
        let function = context.function(builtin.get("builtin")?, math_of(math)?)?;
        // SAFETY: the header asks for that.
        let fence = function.enqueue(&context.device, &unsafe { arguments_of(arguments, count) }?, &[])?;
        while context.pending.pop_front_if(|fence| fence.is_reached()).is_some() {}
        context.pending.push_back(fence.clone());
        ran_on(context.intended());
        Ok(fence)
    };
    // SAFETY: the header asks for null or room for a handle.
    unsafe { make_fence(fence, || in_kept_context(enqueue)) }
}
