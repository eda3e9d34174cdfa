//! The drivers on what stands in for hardware: PoCL, Oclgrind, NVRTC and a mock of CUDA's driver.

mod almaif;
mod contract;
mod cuda;
mod faulty;
mod opencl;

use std::process::Command;

/// Runs the ignored tests whose names begin so in a process of their own, since libraries are loaded once.
fn run_apart(wrapper: &[&str], tests: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) {
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap()).args(["--ignored", tests]);
    let output = prepare(&mut command).output().unwrap();
    let (report, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && !report.contains(" 0 passed"), "{}: {report}{errors}", output.status);
}
