//! The target in `FUZZ_TARGET` under libFuzzer, with its seeds written to `FUZZ_CORPUS`. `cargo xtask fuzz` builds and runs it.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use loopcast_fuzz::{TARGETS, Target, mutated};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|it| it.name == name).expect("FUZZ_TARGET names a target")
});

fn write_seeds() {
    let folder = std::env::var_os("FUZZ_CORPUS").expect("FUZZ_CORPUS names a folder");
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).expect("the folder can be written");
    }
}

fuzz_target!(init: write_seeds(), |input: &[u8]| {
    (TARGET.run)(input);
});

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    // Each input for Java starts a JVM, and is wasted unless it compiles.
    let keeps_types = TARGET.name == "java";
    if seed.is_multiple_of(2) && !keeps_types {
        return fuzzer_mutate(data, size, most);
    }
    let changed = mutated(&data[..size], keeps_types, &mut fastrand::Rng::with_seed(seed.into()));
    let size = changed.len().min(most).min(data.len());
    data[..size].copy_from_slice(&changed[..size]);
    size
});
