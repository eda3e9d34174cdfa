//! A short, seeded run of the random-program test. Falling back to sequential code is always right, so it also demands
//! that enough of the programs were really tuned.

use std::process::Command;

/// Runs the test, which must pass, and gives a way to look up its counts.
fn run(arguments: &str) -> impl Fn(&str) -> u64 {
    let mut command = Command::new(env!("CARGO_BIN_EXE_random"));
    command.args(arguments.split(' ')).args(["--jobs", "2", "--out", concat!(env!("CARGO_TARGET_TMPDIR"), "/random")]);
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    println!("{printed}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "some programs failed");
    move |what| printed.lines().find_map(|line| line.strip_suffix(what)?.trim().parse().ok()).unwrap_or(0)
}

#[test]
fn random_programs_agree_with_gcc_and_most_are_tuned() {
    let count = run("--count 240 --compile-every 3");
    assert_eq!(count("programs"), 240);
    for (what, least_percent) in [
        ("programs with a launch", 70),
        ("programs that ran on the test device", 65),
        ("programs threaded", 60),
        ("programs vectorised", 40),
        ("launches with reductions", 5),
        ("faults compared", 5),
        ("programs with tiles", 2),
    ] {
        assert!(100 * count(what) >= least_percent * 240, "only {} {what}", count(what));
    }
    for stage in ["parallel", "waves", "ahead", "speculate", "search", "scan"] {
        assert!(count(&format!("programs that ran the stage {stage}")) > 0, "none ran {stage}");
    }
}

#[test]
fn random_programs_agree_with_gcc_on_neon() {
    let count = run("--seed 1000 --count 40 --isa neon");
    assert!(count("programs vectorised") >= 25, "only {} of 40 were vectorised", count("programs vectorised"));
}

/// The seeds straddle two batches, so that both paths and both maths modes are among them.
#[test]
fn random_programs_agree_with_gcc_on_opencl() {
    let count = run("--seed 51 --count 18 --level 1 --opencl");
    for (what, least) in [
        ("programs with a launch on OpenCL", 11),
        ("programs with a launch on OpenCL as Own", 3),
        ("programs with a launch on OpenCL as Gpu", 5),
        ("programs in pieces on OpenCL", 6),
        ("calls with a loop on two devices", 10),
        ("built programs with a launch on OpenCL", 1),
        ("programs with a launch in a persistent kernel", 3),
    ] {
        assert!(count(what) >= least, "only {} {what}", count(what));
    }
}

#[test]
fn random_programs_agree_with_gcc_on_gles() {
    let count = run("--seed 50 --count 20 --level 1 --opencl gles");
    assert!(count("programs with a launch on OpenCL as Gles") >= 8 && count("shaders checked") >= 50);
}
