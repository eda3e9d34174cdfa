//! Inputs that are the same in every run, and a way to print results.

#![allow(dead_code, reason = "each program uses a part")]

use std::cell::Cell;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{self, AssertUnwindSafe};

pub const N: usize = 20003;

thread_local!(static DRAWS: Cell<u64> = const { Cell::new(0) });

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn random() -> u64 {
    hash(DRAWS.replace(DRAWS.get() + 1))
}

pub fn each<T>(n: usize, element: impl FnMut(usize) -> T) -> Vec<T> {
    (0..n).map(element).collect()
}

pub fn below(n: usize, end: usize) -> Vec<usize> {
    each(n, |_| random() as usize % end)
}

pub fn between(n: usize, least: i32, end: i32) -> Vec<i32> {
    each(n, |_| least + (random() % (end - least) as u64) as i32)
}

pub fn ints(n: usize) -> Vec<i32> {
    between(n, 0, 256)
}

pub fn bytes(n: usize) -> Vec<u8> {
    each(n, |_| random() as u8)
}

pub fn shuffled(n: usize) -> Vec<usize> {
    let mut places = each(n, |i| i);
    places.sort_by_cached_key(|_| random());
    places
}

pub fn spread(n: usize, least: f32, end: f32) -> Vec<f32> {
    each(n, |_| least + (end - least) * (random() >> 40) as f32 / (1 << 24) as f32)
}

pub fn floats(n: usize) -> Vec<f32> {
    spread(n, 0.0, 1.0)
}

/// Prints a panic's place and message, or else the result.
pub fn ending<T: Debug>(name: &str, call: impl FnOnce() -> T) {
    panic::set_hook(Box::new(|panic| print!("{}; ", panic.to_string().replace('\n', " "))));
    print!("{name}: ");
    print!("{:?}", panic::catch_unwind(AssertUnwindSafe(call)).ok());
}

pub fn digest(arrays: impl Debug) {
    println!(" {:x}", hash(format!("{arrays:?}")));
}

/// Prints how a call ends, and what it leaves in some arrays.
macro_rules! show {
    ($name:ident $arguments:tt $(, $array:expr)*) => {{
        $crate::data::ending(stringify!($name), || $name $arguments);
        $crate::data::digest(($(&$array,)*));
    }};
}

pub(crate) use show;
