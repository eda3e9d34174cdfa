//! Arguments, calls and fences.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};

use loopcast::{Argument, Device, Fence, Function, Number, Outcome};

use crate::boundary::{Out, Result, answer, for_good, free, given, list, misuse, status};
use crate::buffers::Array;

// An argument of zeros is none of these, so one that is left out of a list is noticed.
const INTEGER: c_int = 1;
const UNSIGNED: c_int = 2;
const REAL: c_int = 3;
const ARRAY: c_int = 4;
const PART: c_int = 5;

/// `loopcast_argument`.
#[repr(C)]
#[derive(Default)]
pub struct RawArgument {
    kind: c_int,
    integer: u64,
    real: f64,
    buffer: *const Array,
    first: usize,
    count: usize,
}

impl RawArgument {
    /// Its value, if it is a number.
    pub fn number(&self) -> Option<Number> {
        match self.kind {
            INTEGER => Some((self.integer as i64).into()),
            UNSIGNED => Some(self.integer.into()),
            REAL => Some(self.real.into()),
            _ => None,
        }
    }
}

/// `loopcast_outcome`.
#[repr(C)]
pub struct RawOutcome {
    integer: i64,
    real: f64,
    seconds: f64,
    device: *const c_char,
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_integer(value: i64) -> RawArgument {
    RawArgument { kind: INTEGER, integer: value as u64, ..Default::default() }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_unsigned(integer: u64) -> RawArgument {
    RawArgument { kind: UNSIGNED, integer, ..Default::default() }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_real(real: f64) -> RawArgument {
    RawArgument { kind: REAL, real, ..Default::default() }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_array(buffer: *const Array) -> RawArgument {
    RawArgument { kind: ARRAY, buffer, ..Default::default() }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_part(buffer: *const Array, first: usize, count: usize) -> RawArgument {
    RawArgument { kind: PART, buffer, first, count, ..Default::default() }
}

/// # Safety
/// There must be so many arguments, and each of their buffers must be null or alive.
pub unsafe fn arguments_of<'a>(arguments: *const RawArgument, count: usize) -> Result<Vec<Argument<'a>>> {
    let convert = |(position, raw): (usize, &RawArgument)| {
        let buffer = || {
            // SAFETY: passed on to the caller.
            unsafe { raw.buffer.as_ref() }.ok_or_else(|| misuse(format!("`arguments[{position}]` has a null buffer")))
        };
        match raw.kind {
            ARRAY => buffer().map(|buffer| buffer.part(0, buffer.length)),
            PART => buffer().map(|buffer| buffer.part(raw.first, raw.count)),
            _ => raw
                .number()
                .map(Argument::from)
                .ok_or_else(|| misuse(format!("`arguments[{position}]` was not made by loopcast_integer or its like"))),
        }
    };
    // SAFETY: passed on to the caller.
    unsafe { list("arguments", arguments, count) }?.iter().enumerate().map(convert).collect()
}

/// The device that ran the most iterations. What is not launched runs on the CPU.
pub fn busiest(outcome: &Outcome) -> &str {
    let mut iterations = BTreeMap::<&str, u64>::new();
    for launch in &outcome.launches {
        *iterations.entry(&launch.device).or_default() += launch.iterations;
    }
    iterations.into_iter().max_by_key(|&(_, count)| count).map_or("cpu", |(device, _)| device)
}

/// Gives C an outcome, if it wants one.
pub fn report(outcome: &Outcome, wanted: Out<RawOutcome>) {
    let Some(wanted) = wanted else { return };
    wanted.write(RawOutcome {
        integer: if let Some(Number::Integer(value)) = outcome.result { value as i64 } else { 0 },
        real: outcome.result.map_or(0.0, Number::to_f64),
        seconds: outcome.time.as_secs_f64(),
        device: for_good(busiest(outcome)).as_ptr(),
    });
}

/// As `make`, but C need not want the fence. It is written last, since it may be in the list that the call follows.
///
/// # Safety
/// `wanted` must be null or valid for a write.
pub unsafe fn make_fence(wanted: *mut Option<Box<Fence>>, work: impl FnOnce() -> Result<Fence>) -> c_int {
    let mut made = None;
    let status = status(|| work().map(|fence| made = Some(Box::new(fence))));
    if wanted.is_null() {
        free(made)
    } else {
        // SAFETY: passed on to the caller.
        unsafe { wanted.write(made) }
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_call(
    function: Option<&Function>,
    device: Option<&Device>,
    arguments: *const RawArgument,
    count: usize,
    outcome: Out<RawOutcome>,
) -> c_int {
    status(|| {
        // SAFETY: the header asks for that.
        let arguments = unsafe { arguments_of(arguments, count) }?;
        report(&given("function", function)?.call(given("device", device)?, &arguments)?, outcome);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_enqueue(
    function: Option<&Function>,
    device: Option<&Device>,
    arguments: *const RawArgument,
    count: usize,
    after: *const Option<&Fence>,
    after_count: usize,
    fence: *mut Option<Box<Fence>>,
) -> c_int {
    let enqueue = || {
        // SAFETY: the header asks for lists of these lengths.
        let (arguments, after) = unsafe { (arguments_of(arguments, count)?, list("after", after, after_count)?) };
        let after = after.iter().map(|fence| fence.ok_or_else(|| misuse("`after` has a null fence")));
        let after = after.collect::<Result<Vec<_>>>()?;
        Ok(given("function", function)?.enqueue(given("device", device)?, &arguments, &after)?)
    };
    // SAFETY: the header asks for null or room for a handle.
    unsafe { make_fence(fence, enqueue) }
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_fence_is_reached(fence: Option<&Fence>) -> c_int {
    answer(|| Ok(given("fence", fence)?.is_reached().into()))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_fence_wait(fence: Option<&Fence>, outcome: Out<RawOutcome>) -> c_int {
    status(|| Ok(given("fence", fence)?.wait().map(|ended| report(&ended, outcome))?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_fence_free(fence: Option<Box<Fence>>) {
    free(fence);
}
