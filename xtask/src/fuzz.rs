//! `cargo xtask fuzz`: loopcast's parsers and front ends under libFuzzer.

use std::process::Command;

use crate::packages;
use crate::shell::{self, Outcome, cargo};

/// Each with its share of the time, in twentieths.
const TARGETS: [(&str, u64); 7] =
    [("eqc", 2), ("console", 1), ("values", 1), ("files", 2), ("c", 7), ("rust", 4), ("java", 3)];

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table";

pub fn run(minutes: u64, only: &[String]) -> Outcome {
    let names = TARGETS.map(|(name, _)| name);
    if let Some(unknown) = only.iter().find(|it| !names.contains(&it.as_str())) {
        return Err(format!("there is no target `{unknown}`; there are {}", names.join(", ")));
    }
    packages::ensure(&[&[("g++", "g++")], &packages::JAVA[..1]].concat())?;
    // Naming the target keeps the flags from build scripts.
    let (triple, folder) =
        (format!("{}-unknown-linux-gnu", std::env::consts::ARCH), shell::target_folder().join("fuzz"));
    let mut build = cargo();
    build.args(["build", "--locked", "--profile=checked", "--package=loopcast-fuzz", "--features=libfuzzer"]);
    shell::run(build.args(["--target", &triple]).env("RUSTFLAGS", COVERAGE))?;

    let chosen = TARGETS.iter().filter(|(name, _)| only.is_empty() || only.iter().any(|it| it == name));
    let total: u64 = chosen.clone().map(|(_, share)| share).sum();
    for (name, share) in chosen {
        let corpus = folder.join(name);
        std::fs::create_dir_all(&corpus).map_err(|cause| format!("cannot make {}: {cause}", corpus.display()))?;
        let mut fuzz = Command::new(shell::target_folder().join(&triple).join("checked/fuzz"));
        fuzz.env("FUZZ_TARGET", name).env("FUZZ_CORPUS", &corpus).arg(&corpus);
        fuzz.arg(format!("-max_total_time={}", (60 * minutes * share / total).max(1)));
        fuzz.args(["-timeout=30", "-rss_limit_mb=4096", "-verbosity=0", "-print_final_stats=1"]);
        shell::run(fuzz.arg(format!("-artifact_prefix={}-", corpus.display())))?;
    }
    eprintln!("No input made loopcast panic or hang.");
    Ok(())
}
