//! The library, on the CPU and on OpenCL. Most devices here are PoCL in the guise of a card with memory of its own.

mod arguments;
mod coherence;
mod fork;
mod order;
mod pieces;
mod placement;
mod sharing;
mod symbiosis;
mod transfers;

use std::path::Path;
use std::sync::{Arc, LazyLock};

use loopcast::internal::{Cache, runtime_with_drivers};
use loopcast::{Buffer, Device, Function, Math, Options, Outcome, Runtime, Source};
use loopcast_drivers::testing::{Faulty, Operation};
use loopcast_drivers::{Driver, Kind};

static SOURCE: LazyLock<Source> = LazyLock::new(|| Source::read("tests/api/functions.c").unwrap());

fn function(name: &str) -> Function {
    // SAFETY: the tests' functions are checked, or else given arrays of the sizes that they are told.
    unsafe { SOURCE.compile(name, Math::Exact) }.unwrap()
}

fn pocl() -> Faulty {
    Faulty::new(Kind::OpenCl.discover().unwrap().pop().unwrap())
}

fn cache() -> Cache {
    Cache::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
}

/// One device, whose calls are counted. A loop that it does not take is an error.
struct Rig {
    runtime: Runtime,
    driver: Arc<Faulty>,
    device: Device,
    cpu: Device,
}

impl Rig {
    fn new(driver: Faulty, change: impl FnOnce(&mut Options)) -> Self {
        let (mut options, driver) = (Options::default(), Arc::new(driver));
        options.strict = true;
        change(&mut options);
        let runtime = runtime_with_drivers(options, cache(), vec![driver.clone() as Arc<dyn Driver>]);
        Self { device: runtime.device("opencl").unwrap(), cpu: runtime.device("cpu").unwrap(), runtime, driver }
    }

    fn card() -> Self {
        Self::new(pocl().like_a_gpu(), |_| {})
    }

    /// The bytes that have gone to the device, and come back.
    fn moved(&self) -> (u64, u64) {
        (self.driver.bytes(Operation::Upload), self.driver.bytes(Operation::Download))
    }

    /// The events of a category in its timeline.
    fn events(&self, category: &str) -> Vec<serde_json::Value> {
        events(&self.runtime, category)
    }

    /// The sizes of the arrays' transfers in one direction.
    fn transfers(&self, direction: &str) -> Vec<u64> {
        self.events(direction).iter().map(|event| event["args"]["bytes"].as_u64().unwrap()).collect()
    }
}

fn events(runtime: &Runtime, category: &str) -> Vec<serde_json::Value> {
    let mut text = Vec::new();
    runtime.write_trace(&mut text).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&text).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["cat"] == category).cloned().collect()
}

fn numbers(count: usize, seed: u64) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.u32(..)).collect()
}

fn buffer(count: usize, seed: u64) -> Buffer<u32> {
    Buffer::from_slice(&numbers(count, seed)).unwrap()
}

/// The devices that a call's loops ran on.
fn devices(outcome: &Outcome) -> Vec<&str> {
    outcome.launches.iter().map(|launch| launch.device.as_str()).collect()
}
