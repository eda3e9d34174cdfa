//! `libloopcast_opencl.so`, through the system's loader.

use std::path::Path;
use std::process::Command;

use super::{Running, read_index};
use crate::{Folder, assert_says, succeeds};

/// A folder of vendors that has PoCL and loopcast, and an emulator.
fn rig() -> (Folder, Running) {
    let (folder, library) =
        (Folder::with(""), Path::new(env!("CARGO_BIN_EXE_loopcast")).with_file_name("deps/libloopcast_opencl.so"));
    folder.write("loopcast.icd", format!("{}\n", library.display()));
    folder.write("pocl.icd", std::fs::read("/etc/OpenCL/vendors/pocl.icd").unwrap());
    let emulator = Running::emulator(&folder, "1 2 4");
    (folder, emulator)
}

fn client(program: impl AsRef<std::ffi::OsStr>, folder: &Folder, emulator: &Running) -> Command {
    let mut command = Command::new("timeout");
    command.args(["-sKILL", "300"]).arg(program).env("OCL_ICD_VENDORS", folder.path("")).env("LOOPCAST_STRICT", "1");
    command
        .env("LOOPCAST_ALMAIF", &emulator.listing)
        .env("LOOPCAST_ALMAIF_TIMEOUT", "60")
        .env("XDG_CACHE_HOME", folder.path("cache"));
    command
}

fn beside(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/program/accelerators").join(name)
}

#[test]
fn clinfo_prints_a_full_report_and_claims_nothing() {
    let (folder, emulator) = rig();
    let _held = emulator.runtime(60.0, |_| {}).device("almaif").unwrap();
    let report = succeeds(client("clinfo", &folder, &emulator).env("OCL_ICD_VENDORS", folder.path("loopcast.icd")));
    let report = report.split_whitespace().collect::<Vec<_>>().join(" ");
    let devices = ["Device Name almaif:0 (AlmaIF accelerator", "Device Name gles:0 (", "Device Name cpu ("];
    assert_says(&report, &devices);
    assert_says(
        &report,
        &["Platform Name loopcast", "Number of devices 3", "Built-in kernels pocl.add.i32;pocl.mul.i32;pocl.countred "],
    );
    assert_says(
        &report,
        &["CL_DEVICE_TYPE_CUSTOM) Success (3)", "CL_DEVICE_TYPE_GPU) No devices found", "ICD loader properties"],
    );
    assert!(report.matches("Device Type Custom").count() == 3 && !report.contains("error"), "{report}");
}

#[test]
fn pyopencl_adds_on_the_emulator_the_gpu_and_the_cpu() {
    let (folder, emulator) = rig();
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python-opencl/bin/python");
    assert!(python.exists(), "`cargo xtask test` installs PyOpenCL for this test");
    // The wheel has a loader of its own.
    let mut script = client(python, &folder, &emulator);
    script
        .arg(beside("add.py"))
        .env("LD_PRELOAD", "libOpenCL.so.1")
        .env("LD_DEBUG", "bindings")
        .env("LD_DEBUG_OUTPUT", folder.path("bound"));
    let output = script.env("LOOPCAST_LOG", "info").output().unwrap();
    let is_to_system = |line: &str| {
        line.contains("pyopencl") && line.contains("/libOpenCL.so.1 ") && line.contains("clEnqueueNDRangeKernel")
    };
    let mut bindings =
        folder.names().into_iter().filter(|name| name.starts_with("bound")).map(|name| folder.read(&name));
    assert!(bindings.any(|text| String::from_utf8_lossy(&text).lines().any(is_to_system)));
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), "almaif:0 is right\ngles:0 is right\ncpu is right\n", "{log}");
    assert_says(&log, &["100000 iterations on almaif:0", "100000 iterations on gles:0"]);
    assert_eq!(read_index(&folder), 1);
}

#[test]
fn the_calls_keep_to_the_specification() {
    let (folder, emulator) = rig();
    let mut build = Command::new("gcc");
    succeeds(
        build
            .args(["-Wall", "-Werror", "-o"])
            .arg(folder.path("calls"))
            .arg(beside("calls.c"))
            .args(["-lOpenCL", "-pthread"]),
    );
    assert_eq!(succeeds(&mut client(folder.path("calls"), &folder, &emulator)), "passed\n");

    let _held = emulator.runtime(60.0, |_| {}).device("almaif").unwrap();
    assert_says(
        &succeeds(client(folder.path("calls"), &folder, &emulator).arg("taken")),
        &["another process has claimed it"],
    );
}

#[test]
fn a_kernel_that_fails_fails_its_event() {
    let (folder, mut emulator) = rig();
    let mut build = Command::new("gcc");
    succeeds(build.arg("-o").arg(folder.path("calls")).arg(beside("calls.c")).args(["-lOpenCL", "-pthread"]));
    emulator.listing += ",12";
    assert_says(
        &succeeds(client(folder.path("calls"), &folder, &emulator).arg("failing")),
        &["kernel 12 signalled failure"],
    );
}

#[test]
fn loopcast_does_not_list_itself() {
    let (folder, emulator) = rig();
    let listed = succeeds(client(env!("CARGO_BIN_EXE_loopcast"), &folder, &emulator).arg("devices"));
    let ids: Vec<_> =
        listed.lines().filter(|line| !line.contains("none: ")).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(ids, ["cpu", "opencl:0", "gles:0", "almaif:0"], "{listed}");
    assert_says(
        &succeeds(client("clinfo", &folder, &emulator).arg("-l")),
        &["loopcast", "Portable Computing Language"],
    );
}
