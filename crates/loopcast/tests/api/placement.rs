//! `auto`.

use std::sync::Arc;

use loopcast::internal::{Cache, Calibration, assume, runtime_with_drivers};
use loopcast::{Device, Math, Options, Source};
use loopcast_drivers::testing::{Faulty, Operation};

use crate::{Rig, buffer, devices, function, numbers, pocl};

const FLAWLESS: Calibration = Calibration {
    opening_seconds: 0.0,
    build_seconds: 0.0,
    latency_seconds: 1e-9,
    transfer_bytes_per_second: 1e18,
    memory_bytes_per_second: 1e18,
    cycles_per_second: 1e18,
    busy_items: 1.0,
};

/// Where `auto` runs one map, on a device that is taken to be this fast.
fn chosen(calibration: Calibration) -> Vec<String> {
    let (rig, x, mut y) = (Rig::card(), buffer(100_000, 1), buffer(100_000, 2));
    assume(&rig.runtime, "opencl:0", calibration);
    let auto = rig.runtime.device("auto").unwrap();
    let outcome = function("copy").call(&auto, &[100_000.into(), (&x).into(), (&y).into()]).unwrap();
    assert_eq!(y.read().unwrap()[5], numbers(6, 1)[5] ^ 5);
    devices(&outcome).into_iter().map(String::from).collect()
}

#[test]
fn it_weighs_computing_against_moving() {
    assert_eq!(chosen(FLAWLESS), ["opencl:0"]);
    assert_eq!(chosen(Calibration { transfer_bytes_per_second: 1e6, ..FLAWLESS }), ["cpu"]);
    assert_eq!(chosen(Calibration { cycles_per_second: 1e6, ..FLAWLESS }), ["cpu"]);
    assert_eq!(chosen(Calibration { opening_seconds: 0.0, latency_seconds: 1.0, ..FLAWLESS }), ["cpu"]);
}

#[test]
fn it_shares_a_long_loop_with_a_card_of_about_the_same_speed() {
    let (churn, rounds) = (function("churn"), 200 * std::thread::available_parallelism().unwrap().get());
    let run = |device: &Device| {
        let y = buffer(100_000, 1);
        let outcome = churn.call(device, &[100_000.into(), rounds.into(), (&y).into()]).unwrap();
        (y.to_vec().unwrap(), devices(&outcome).join(","))
    };
    let (expected, _) = run(&Rig::card().cpu);
    let mut chosen = Vec::from_iter((0..14).map(|power| {
        let rig = Rig::card();
        assume(&rig.runtime, "opencl:0", Calibration { cycles_per_second: 1e8 * 3_f64.powi(power), ..FLAWLESS });
        let (found, devices) = run(&rig.runtime.device("auto").unwrap());
        assert!(found == expected);
        devices
    }));
    chosen.dedup();
    assert_eq!(chosen, ["cpu", "cpu,opencl:0", "opencl:0"]);
}

/// How often `auto` has the device's compiler build something, in a runtime of its own, for work that seems so long.
fn builds_for(driver: Faulty, cache: &Cache, rounds: i64) -> u64 {
    let text = "void spin(long rounds, unsigned y[1000]) {
                  for (int i = 0; i < 1000; i++)
                    for (long k = 0; k < rounds; k++) if (y[i] & 1) y[i] = y[i] * y[i] + 1; else break;
                }";
    // SAFETY: all of it is checked.
    let spin = unsafe { Source::from_text(text).unwrap().compile("spin", Math::Exact) }.unwrap();
    let driver = Arc::new(driver);
    let runtime = runtime_with_drivers(Options::default(), cache.clone(), vec![driver.clone()]);
    spin.call(&runtime.device("auto").unwrap(), &[rounds.into(), (&buffer(1000, 1)).into()]).unwrap();
    driver.calls(Operation::Compile)
}

#[test]
fn it_measures_a_card_once_and_only_for_long_work_and_leaves_out_software() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache::at(folder.path());
    assert_eq!(builds_for(pocl(), &cache, 1 << 40), 0);
    assert_eq!(builds_for(pocl().like_a_gpu(), &cache, 1), 0);
    assert!(builds_for(pocl().like_a_gpu(), &cache, 1 << 40) > 0);
    assert_eq!(builds_for(pocl().like_a_gpu(), &cache, 1 << 40), 0);
}
