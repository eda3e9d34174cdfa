//! What the code of `#[kernel]` calls.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use loopcast_compiler::{Compiled, Entries, Shape, Signature};
use loopcast_portable::{Forecast, IS_SUPPORTED, LEAST_CYCLES};
use loopcast_runtime::Entry;

use crate::argument::{lent, number_of};
use crate::function::{call_on_frame, load};
use crate::{Device, Error, ErrorKind, Function, Math, Result, Runtime};

/// Saving more than this for each cycle of the original loop would cost more than lanes and threads can gain.
const MOST_SAVED_BYTES_A_CYCLE: f64 = 4.0;
/// A thread keeps this much for the next call that saves memory.
const MOST_KEPT_BYTES: usize = 64 << 20;

/// Where plain calls run, and whether small ones do so too.
static DEVICE: LazyLock<Result<(Device, bool)>> = LazyLock::new(|| {
    let device = Runtime::new()?.default_device()?;
    let is_forced = device.0.is_device() || device.0.options().shuffle.is_some();
    Ok((device, is_forced))
});

/// A function that was compiled with its crate.
pub struct Kernel {
    image: &'static [u8],
    /// As JSON.
    signature: &'static str,
    math: Math,
    loaded: OnceLock<Result<(Function, Entry)>>,
}

/// A number's bits, or an array's address and its size in bytes.
pub type Passed = (u64, usize);

/// A type of number.
pub trait Plain {
    /// As a frame holds it.
    fn bits(self) -> Passed;
    /// The reverse.
    fn of_bits(bits: u64) -> Self;
}

macro_rules! plain {
    ($($($ty:ty)*: $to:expr, $from:expr;)*) => {$($(
        impl Plain for $ty {
            fn bits(self) -> Passed {
                (($to)(self), 0)
            }

            fn of_bits(bits: u64) -> Self {
                ($from)(bits)
            }
        }
    )*)*};
}

plain! {
    i8 i16 i32 i64 isize u8 u16 u32 usize: |it| it as u64, |bits| bits as Self;
    u64: u64::from, u64::from;
    f32 f64: |it: Self| it.to_bits() as _, |bits| Self::from_bits(bits as _);
    bool: u64::from, |bits| bits as u8 != 0;
}

/// A slice that is only read.
pub fn lend<T>(slice: &[T]) -> Passed {
    (slice.as_ptr().expose_provenance() as u64, size_of_val(slice))
}

/// A slice that may be written.
pub fn lend_mut<T>(slice: &mut [T]) -> Passed {
    (slice.as_mut_ptr().expose_provenance() as u64, size_of_val(slice))
}

/// Memory as it was before a call.
struct Saved {
    spans: Vec<Range<usize>>,
    bytes: Vec<u8>,
}

thread_local! {
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

impl Saved {
    /// # Safety
    /// The spans must be the caller's to write, for as long as the result lives.
    unsafe fn of(spans: Vec<Range<usize>>) -> Option<Self> {
        let mut bytes = SPARE.try_with(Cell::take).unwrap_or_default();
        bytes.clear();
        bytes.try_reserve(spans.iter().map(Range::len).sum()).ok()?;
        for span in &spans {
            // SAFETY: the caller vouches for it, and it holds numbers, which have no padding.
            bytes.extend(unsafe {
                std::slice::from_raw_parts(std::ptr::with_exposed_provenance::<u8>(span.start), span.len())
            });
        }
        Some(Self { spans, bytes })
    }

    fn restore(&self) {
        let mut rest = &self.bytes[..];
        for span in &self.spans {
            let own = rest.split_off(..span.len()).unwrap_or_default();
            // SAFETY: `of` was promised that the span is ours.
            unsafe {
                std::ptr::copy_nonoverlapping(
                    own.as_ptr(),
                    std::ptr::with_exposed_provenance_mut(span.start),
                    own.len(),
                )
            };
        }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        if self.bytes.capacity() <= MOST_KEPT_BYTES {
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.bytes)));
        }
    }
}

impl Kernel {
    /// Loads nothing yet.
    pub const fn new(image: &'static [u8], signature: &'static str, math: Math) -> Self {
        Self { image, signature, math, loaded: OnceLock::new() }
    }

    fn load(&self) -> Result<(Function, Entry)> {
        let signature: Signature =
            serde_json::from_str(self.signature).map_err(|cause| Error::new(ErrorKind::Internal, cause))?;
        let writes = Vec::from_iter(signature.parameters.iter().map(|it| it.shape != Shape::Number && !it.is_const));
        let entries = Entries { plain: "kernel_entry".into(), tuned: Vec::new() };
        // SAFETY: the macro made the image and the signature from one function, all of which is checked.
        let function =
            unsafe { load(&Compiled::ahead_of_time(self.image, entries, &writes, self.math.mode()), &signature) }?;
        let entry = |symbol| function.shared()?.entry(symbol);
        // SAFETY: it ignores its argument.
        let is_supported = entry(IS_SUPPORTED).is_some_and(|ask| unsafe { ask(std::ptr::null_mut()) } != 0);
        let lacking = || {
            Error::system(format!(
                "`{}` was built for instructions that this processor lacks; see LOOPCAST_VECTORS",
                signature.name
            ))
        };
        let preflight = entry("kernel_preflight").filter(|_| is_supported).ok_or_else(lacking)?;
        Ok((function, preflight))
    }

    fn loaded(&self) -> &Result<(Function, Entry)> {
        self.loaded.get_or_init(|| self.load())
    }

    /// It as a function of buffers.
    pub fn function(&self) -> Result<Function> {
        self.loaded().clone().map(|it| it.0)
    }

    /// Calls it, and gives the bits of its result. With `None`, memory is as it was, and the original body must run.
    ///
    /// # Safety
    /// The arguments must be the function's own, and `frame` must be zeros, with room for the results of its preflight.
    pub unsafe fn call(&self, arguments: &[Passed], frame: &mut [u64]) -> Option<u64> {
        let (device, is_forced) = DEVICE.as_ref().unwrap_or_else(|error| panic!("loopcast: {error}"));
        let (function, preflight) = self
            .loaded()
            .as_ref()
            .inspect_err(|error| assert!(!device.0.options().strict, "loopcast: {error}"))
            .ok()?;
        let parameters = &function.signature().parameters;
        let arrays = || (0..arguments.len()).filter(|&at| parameters[at].shape != Shape::Number);
        let values = arguments.iter().map(|it| it.0).chain(arrays().map(|at| arguments[at].1 as u64));
        let count = frame.iter_mut().zip(values).map(|(slot, value)| *slot = value).count();
        // SAFETY: the frame has the parameters, and room for the results.
        unsafe { preflight(frame.as_mut_ptr().cast()) };
        let (cannot_fail, cycles) = (frame[count] == Forecast::Never as u64, f64::from_bits(frame[count + 1]));
        if cycles < LEAST_CYCLES && !is_forced {
            return None;
        }
        let span = |at: usize, [low, high]: [u64; 2]| {
            let [low, high] = [low, high]
                .map(|offset| arguments[at].0 as usize + (offset as i64).clamp(0, arguments[at].1 as i64) as usize);
            low..high.max(low)
        };
        let written =
            arrays().filter(|_| !cannot_fail).map(|at| span(at, [2, 3].map(|side| frame[count + side + 2 * at])));
        let written = Vec::from_iter(written.filter(|span| !span.is_empty()));
        if written.iter().map(Range::len).sum::<usize>() as f64 > MOST_SAVED_BYTES_A_CYCLE * cycles && !is_forced {
            return None;
        }
        // SAFETY: the function may write these, so they are behind its `&mut` parameters.
        let saved = if cannot_fail { None } else { Some(unsafe { Saved::of(written) }?) };

        let through_scheduler = || {
            let argument = |(at, parameter): (usize, &loopcast_compiler::Parameter)| match parameter.shape {
                Shape::Number => number_of(parameter.element, arguments[at].0.to_le_bytes()).into(),
                // SAFETY: it is the function's own parameter.
                _ => unsafe { lent(span(at, [0, i64::MAX as u64])) },
            };
            let result = function.call(device, &Vec::from_iter(parameters.iter().enumerate().map(argument)))?.result;
            Ok(result
                .zip(function.signature().result)
                .and_then(|(number, ty)| number.bytes_as(ty).ok())
                .map_or(0, u64::from_le_bytes))
        };
        // SAFETY: the frame starts with the function's own arguments and sizes, and a slot follows.
        let done = unsafe { call_on_frame(function, device, frame) }
            .map_or_else(through_scheduler, |done| done.map(|()| frame[count]));
        match (done, saved) {
            (Ok(bits), _) => Some(bits),
            (Err(error), Some(saved)) if error.kind() == ErrorKind::Check => {
                saved.restore();
                if device.0.logs() {
                    let fault = error.to_string();
                    eprintln!("loopcast: {}, so the original function runs", fault.lines().next().unwrap_or_default());
                }
                None
            }
            (Err(error), _) => panic!("loopcast: {error}"),
        }
    }
}
