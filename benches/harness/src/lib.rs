//! Lets the benchmarks call loopcast's library, on buffers that stay on a device. The other half is `resident.py`.
//!
//! Each contender has a process of its own, so nothing is freed, and an error is printed and ends the process.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;

use loopcast::{Argument, Buffer, Device, Function, Math, Number, Outcome, Runtime, Source};
use loopcast_drivers::Kind;
use loopcast_drivers::testing::tells_of_a_fault;

/// An array if `start` is not null, and else a number.
#[repr(C)]
pub struct Value {
    start: *mut u8,
    bytes: usize,
    number: f64,
    is_float: bool,
}

/// A function with its arguments.
pub struct Bound {
    function: Function,
    device: Device,
    arguments: Vec<Argument<'static>>,
    /// With the place that each was copied from.
    buffers: Vec<(&'static Buffer<u8>, *mut u8)>,
    last: Option<Outcome>,
}

/// Two allocations and a copy between them.
pub struct Copier(Box<dyn Fn()>);

fn or_exit<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        std::process::exit(1)
    })
}

/// Compiles a function, and copies its arguments.
///
/// # Safety
/// The texts must end in zeros, the function must be all loops over its arrays, and the values must be valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bench_bind(
    source: *const c_char,
    name: *const c_char,
    device: *const c_char,
    is_fast: bool,
    values: *const Value,
    count: usize,
) -> Box<Bound> {
    // SAFETY: by the caller's promise.
    let [source, name, device] = [source, name, device].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    let math = if is_fast { Math::Fast } else { Math::Exact };
    // SAFETY: by the caller's promise.
    let function = or_exit(unsafe { or_exit(Source::from_text(&source)).compile(&name, math) });
    let device = or_exit(or_exit(Runtime::new()).device(&device));
    let mut bound = Bound { function, device, arguments: Vec::new(), buffers: Vec::new(), last: None };
    // SAFETY: by the caller's promise.
    for &Value { start, bytes, number, is_float } in unsafe { std::slice::from_raw_parts(values, count) } {
        bound.arguments.push(if start.is_null() {
            if is_float { Number::Float(number) } else { Number::Integer(number as i128) }.into()
        } else {
            // SAFETY: by the caller's promise.
            let buffer = or_exit(Buffer::from_slice(unsafe { std::slice::from_raw_parts(start, bytes) }));
            let buffer: &Buffer<u8> = Box::leak(Box::new(buffer));
            bound.buffers.push((buffer, start));
            buffer.part(..).untyped()
        });
    }
    Box::new(bound)
}

/// Calls it so many times, each to its end, and gives its last result.
#[unsafe(no_mangle)]
pub extern "C" fn bench_call(bound: &mut Bound, times: usize, through_fence: bool) -> f64 {
    let Bound { function, device, arguments, last, .. } = bound;
    for _ in 0..times {
        *last = Some(or_exit(if through_fence {
            function.enqueue(device, arguments, &[]).and_then(|fence| fence.wait())
        } else {
            function.call(device, arguments)
        }));
    }
    last.as_ref().and_then(|outcome| outcome.result).map_or(0.0, Number::to_f64)
}

/// Copies the arrays back, and says what of the last call did not run on the device, if anything. A fault of the
/// device is an error.
///
/// # Safety
/// The arrays that were bound must still be there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bench_fetch(bound: &Bound) -> *const c_char {
    for (buffer, home) in &bound.buffers {
        let bytes = or_exit(buffer.to_vec());
        // SAFETY: by the caller's promise.
        unsafe { home.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
    let launches = bound.last.as_ref().map_or(&[][..], |outcome| &outcome.launches);
    or_exit(launches.iter().flat_map(|launch| &launch.fallback).find(|why| tells_of_a_fault(why)).map_or(Ok(()), Err));
    let note = match launches.iter().find_map(|launch| Some((launch.line, launch.fallback.as_ref()?))) {
        Some((line, why)) => format!("line {line} ran on the CPU: {why}"),
        None if launches.is_empty() => "no loop was launched".into(),
        None => String::new(),
    };
    or_exit(CString::new(note)).into_raw()
}

/// Prepares the driver's own copy within a device, such as `cuda:0`, which is the measure of its bandwidth.
///
/// # Safety
/// The text must end in a zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bench_copier(device: *const c_char, bytes: usize) -> Box<Copier> {
    // SAFETY: by the caller's promise.
    let id = unsafe { CStr::from_ptr(device) }.to_string_lossy();
    let found = id.split_once(':').and_then(|(name, number)| {
        let kind = Kind::ALL.into_iter().find(|kind| kind.name() == name)?;
        or_exit(kind.discover()).into_iter().nth(number.parse().ok()?)
    });
    let driver = or_exit(found.ok_or_else(|| format!("there is no device {id}")));
    let [from, to] = [(); 2].map(|()| or_exit(driver.allocate(bytes as u64)));
    // Not zeros, which some hardware moves faster.
    or_exit(driver.upload(&*from, 0, &(0..bytes).map(|index| (index % 251) as u8).collect::<Vec<_>>()));
    Box::new(Copier(Box::new(move || or_exit(or_exit(driver.copy((&*from, 0), (&*to, 0), bytes as u64)).wait()))))
}

/// Copies, to the end.
#[unsafe(no_mangle)]
pub extern "C" fn bench_copy(copier: &Copier) {
    copier.0();
}
