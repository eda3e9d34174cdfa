//! The library on OpenGL ES 2.0, against the CPU. Every shader that a test draws with is held to a small GPU's limits.

mod context;
mod floats;
mod loops;

use std::sync::{Arc, LazyLock};

use loopcast::internal::{Cache, runtime_with_drivers};
use loopcast::{Argument, Buffer, Device, Function, Math, Options, Pod, Source};
use loopcast_drivers::testing::{Faulty, check_shaders};
use loopcast_drivers::{Driver, Kind};

static SOURCE: LazyLock<Source> = LazyLock::new(|| Source::read("tests/gles/functions.c").unwrap());

fn function(name: &str, math: Math) -> Function {
    // SAFETY: all of the tests' functions are checked.
    unsafe { SOURCE.compile(name, math) }.unwrap()
}

/// A loop that its device does not take is an error.
struct Rig {
    driver: Arc<Faulty>,
    gles: Device,
    cpu: Device,
}

impl Rig {
    fn new() -> Self {
        let (mut options, driver) =
            (Options::default(), Arc::new(Faulty::new(Kind::Gles.discover().unwrap().remove(0))));
        options.strict = true;
        let runtime = runtime_with_drivers(options, Cache::from_env(), vec![driver.clone() as Arc<dyn Driver>]);
        Self { gles: runtime.device("gles").unwrap(), cpu: runtime.device("cpu").unwrap(), driver }
    }

    /// Calls a function of some sizes and arrays on the device and on the CPU, and gives the arrays that each leaves.
    fn both<T: Pod>(&self, function: &Function, sizes: &[usize], arrays: &[&[T]]) -> [Vec<Vec<T>>; 2] {
        let mut results = Vec::new();
        let arrays = [&self.gles, &self.cpu].map(|device| {
            let buffers: Vec<_> = arrays.iter().map(|array| Buffer::from_slice(array).unwrap()).collect();
            let sizes = sizes.iter().copied().map(Argument::from);
            let arguments: Vec<_> = sizes.chain(buffers.iter().map(|buffer| buffer.part(..).untyped())).collect();
            let outcome = function.call(device, &arguments).unwrap();
            assert!(device.name() == "cpu" || outcome.launches.iter().any(|launch| launch.device == "gles:0"));
            results.push(outcome.result);
            buffers.iter().map(|buffer| buffer.to_vec().unwrap()).collect()
        });
        assert_eq!(results[0], results[1]);
        arrays
    }

    #[track_caller]
    fn assert_exact<T: Pod + PartialEq + std::fmt::Debug>(&self, name: &str, sizes: &[usize], arrays: &[&[T]]) {
        let [found, expected] = self.both(&function(name, Math::Exact), sizes, arrays);
        for (found, expected) in found.iter().zip(&expected) {
            if let Some(at) = (0..found.len()).find(|&at| found[at] != expected[at]) {
                let given: Vec<_> = arrays.iter().map(|array| array.get(at)).collect();
                panic!("{name}, at {at} of {given:?}: {:?}, not {:?}", found[at], expected[at]);
            }
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            check_shaders(&self.driver.sources(), tempfile::tempdir().unwrap().path()).unwrap();
        }
    }
}

fn random<T: Pod>(count: usize, seed: u64) -> Vec<T> {
    let mut values = vec![T::zeroed(); count];
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(&mut values));
    values
}

/// Every pair of numbers that are near a power of two, and then random ones of every length.
fn pairs<T: Pod>() -> [Vec<T>; 2] {
    let bits = 8 * size_of::<T>();
    let near = (0..bits)
        .step_by(bits.div_ceil(24))
        .chain([bits - 1])
        .flat_map(|bit| [-1, 0, 1].map(|by| (1_i64 << bit).wrapping_add(by)));
    let edges: Vec<i64> = near.flat_map(|value| [value, value.wrapping_neg()]).collect();
    [0, 1].map(|side| {
        let crossed = edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b][side]));
        let random = random::<[i64; 2]>(20_000, side as u64).into_iter().map(|[value, by]| value >> (by & 63));
        crossed
            .chain(random)
            .map(|value| bytemuck::pod_read_unaligned(&value.to_le_bytes()[..size_of::<T>()]))
            .collect()
    })
}

fn arithmetic_is_exact<T: Pod + PartialEq + std::fmt::Debug>(name: &str) {
    let (rig, [x, y]) = (Rig::new(), pairs::<T>());
    for kind in ["ring", "bits", "shifts", "order", "division"] {
        rig.assert_exact(&format!("{kind}_{name}"), &[x.len()], &[&x, &y, &x]);
    }
}

#[test]
fn narrow_integers_are_exact() {
    arithmetic_is_exact::<i8>("int8_t");
    arithmetic_is_exact::<u16>("uint16_t");
}

#[test]
fn integers_of_32_bits_are_exact() {
    arithmetic_is_exact::<i32>("int32_t");
    arithmetic_is_exact::<u32>("uint32_t");
}

#[test]
fn integers_of_64_bits_are_exact() {
    arithmetic_is_exact::<i64>("int64_t");
}
