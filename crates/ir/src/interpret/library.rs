//! Calls to the C maths library.
//!
//! Functions are looked up in the shared library itself, because Rust links its own versions of some (`cbrt`), whose
//! last bits differ.

use std::sync::LazyLock;

use libloading::Library;

use crate::{MathFn, Scalar};

static LIBM: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: the C maths library has no initialiser that asks anything of its caller.
    unsafe { Library::new("libm.so.6") }.ok()
});

/// The bits of `function(a)` or `function(a, b)`, or `None` without such a function.
pub(super) fn call(function: MathFn, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    if scalar == Scalar::F32 {
        let name = format!("{}f", function.name());
        let value = call_named(&name, function.arity(), f32::from_bits(a as u32), f32::from_bits(b as u32))?;
        Some(value.to_bits().into())
    } else {
        call_named(function.name(), function.arity(), f64::from_bits(a), f64::from_bits(b)).map(f64::to_bits)
    }
}

fn call_named<T>(name: &str, arity: usize, a: T, b: T) -> Option<T> {
    let library = LIBM.as_ref()?;
    // SAFETY: the C standard gives every `MathFn` this signature, and defines it for all arguments.
    unsafe {
        Some(match arity {
            1 => library.get::<extern "C" fn(T) -> T>(name).ok()?(a),
            _ => library.get::<extern "C" fn(T, T) -> T>(name).ok()?(a, b),
        })
    }
}
