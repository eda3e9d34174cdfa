//! Lets the benchmark call the core loops in Rust.

#![expect(clippy::needless_range_loop, reason = "they follow the C loops")]

mod kernels;
mod parallel;

use std::ffi::{CStr, c_char};

/// An argument of the C function, as `languages.py` lays it out.
#[repr(C)]
pub struct Value {
    name: *const c_char,
    start: *mut u8,
    bytes: usize,
    number: f64,
}

trait Argument {
    /// # Safety
    /// An array must be of this type, and the callee's alone.
    unsafe fn of(value: &Value) -> Self;
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(impl Argument for $ty {
        unsafe fn of(value: &Value) -> Self {
            value.number as Self
        }
    })*};
}

numbers!(usize i32 f32);

impl<T> Argument for &mut [T] {
    unsafe fn of(value: &Value) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { std::slice::from_raw_parts_mut(value.start.cast(), value.bytes / size_of::<T>()) }
    }
}

impl<T> Argument for &[T] {
    unsafe fn of(value: &Value) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { <&mut [T]>::of(value) }
    }
}

macro_rules! cases {
    ($($name:ident($($parameter:ident)*) $(-> $result:ty)?;)*) => {$(
        /// Calls the loop of this name, or its version for rayon.
        ///
        /// # Safety
        /// The values must be the arguments of the C function.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(values: *const Value, count: usize, uses_rayon: bool) $(-> $result)? {
            let function = if uses_rayon { parallel::$name } else { kernels::$name };
            // SAFETY: passed on to the caller.
            unsafe {
                let values = std::slice::from_raw_parts(values, count);
                let named = |name: &str| values.iter().find(|it| CStr::from_ptr(it.name).to_str() == Ok(name));
                function($(Argument::of(named(stringify!($parameter)).expect("the C function has it"))),*)
            }
        }
    )*};
}

cases! {
    biquads(frames channels k in out);
    blur(h w in out);
    distance(x y) -> f64;
    fir(x h y);
    heat(steps n u next);
    histogram(pixel bins);
    mandelbrot(h w limit count);
    matmul(n m p a b c);
    nbody(body accel);
    nearest(d point centre label);
    options(rate vol spot strike years call);
    saxpy(a x y);
    sobel(h w src dst);
    softmax(cols x y);
    spmv(start column value x y);
    transpose(n m a t);
}
