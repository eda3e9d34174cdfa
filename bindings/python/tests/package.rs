//! Runs the tests that are in Python, on the package with the module that cargo has built.

use std::path::Path;
use std::process::Command;

fn passes(arguments: &[&str]) {
    let (folder, program) = (tempfile::tempdir().unwrap(), std::env::current_exe().unwrap());
    assert!(Command::new("cp").args(["-r", "python/loopcast"]).arg(folder.path()).status().unwrap().success());
    let module = program.with_file_name("libloopcast_python.so");
    std::os::unix::fs::symlink(module, folder.path().join("loopcast/_native.so")).unwrap();
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut python = Command::new(scratch.with_file_name("python-numpy").join("bin/python"));
    python.arg("-B").args(arguments).env("PYTHONPATH", folder.path()).env("LOOPCAST_CACHE", scratch.join("cache"));
    let output = python.env_remove("LOOPCAST_ON").output().expect("`cargo xtask test` installs NumPy");
    assert!(output.status.success(), "{}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

#[test]
fn calls() {
    passes(&["tests/test_calls.py"]);
}

#[test]
fn views() {
    passes(&["tests/test_views.py"]);
}

#[test]
fn threads_and_processes() {
    passes(&["tests/test_processes.py"]);
}

#[test]
fn the_example() {
    passes(&["../../examples/python/blur.py"]);
}
