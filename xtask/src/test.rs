//! `cargo xtask test`: everything that a change must pass.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::packages::{self, Package};
use crate::shell::{self, Outcome, cargo};
use crate::suites;

const PACKAGES: &[Package] = &[
    ("gcc", "gcc"),
    ("g++", "g++"),
    ("libc6-dev", "/usr/include/stdio.h"),
    ("make", "make"),
    ("cmake", "cmake"),
    ("pkgconf", "pkg-config"),
    ("clang-16", "clang-16"),
    ("libegl1", "/usr/share/doc/libegl1"),
    ("libegl-mesa0", "/usr/share/doc/libegl-mesa0"),
    ("libgles2", "/usr/share/doc/libgles2"),
    ("libgl1-mesa-dri", "/usr/share/doc/libgl1-mesa-dri"),
    ("glslang-tools", "glslangValidator"),
    ("ocl-icd-opencl-dev", "/usr/share/doc/ocl-icd-opencl-dev"),
    ("pocl-opencl-icd", "/etc/OpenCL/vendors/pocl.icd"),
    ("oclgrind", "oclgrind"),
    ("clinfo", "clinfo"),
    ("verilator", "verilator"),
    ("yosys", "yosys"),
    ("strace", "strace"),
    ("jackd2", "jackd"),
    ("libjack-jackd2-dev", "/usr/include/jack/jack.h"),
];

/// The quick checks come first.
pub fn run() -> Outcome {
    packages::ensure(&[PACKAGES, packages::MPI, packages::JAVA, crate::boards::PACKAGES].concat())?;
    // pip mostly waits for the network.
    let (rust, python) = std::thread::scope(|scope| {
        let python = scope.spawn(prepare_python);
        (check_rust(), python.join().expect("it does not panic"))
    });
    let nvrtc = rust.and(python)?;
    // A cache of their own keeps the tests from evicting the user's compiled code.
    let cache = shell::target_folder().join("loopcast-cache");
    suites::run_all(&[
        ("LOOPCAST_CACHE", cache.as_os_str()),
        ("LOOPCAST_NVRTC", nvrtc.as_os_str()),
        // Or PoCL would compile a kernel again for each size of group.
        ("POCL_WORK_GROUP_SPECIALIZATION", "0".as_ref()),
    ])?;
    eprintln!("All checks and tests passed.");
    Ok(())
}

fn check_rust() -> Outcome {
    shell::run(cargo().args(["fmt", "--all", "--check"]))?;
    shell::run(cargo().args([
        "clippy",
        "--workspace",
        "--features=mpi",
        "--all-targets",
        "--locked",
        "--",
        "-D",
        "warnings",
    ]))?;
    // No other crate has code for a build without MPI.
    shell::run(cargo().args([
        "clippy",
        "--package=loopcast-cluster",
        "--all-targets",
        "--locked",
        "--",
        "-D",
        "warnings",
    ]))?;
    shell::run(cargo().args(["test", "--package=loopcast-cluster", "--locked"]))
}

/// Lints Python, and installs what tests need from PyPI. Gives NVRTC's library.
fn prepare_python() -> Outcome<PathBuf> {
    check_python()?;
    packages::python("python-opencl", &["pyopencl==2026.1.5"])?;
    packages::python("python-numpy", &["numpy==2.4.6"])?;
    nvrtc()
}

/// NVRTC 12 is the last that compiles for a Jetson TX2. The other package has `cuda.h`, for the mock of CUDA's driver.
fn nvrtc() -> Outcome<PathBuf> {
    let wheels = ["nvidia-cuda-nvrtc-cu12==12.9.86", "nvidia-cuda-runtime-cu12==12.9.79"];
    let libraries = packages::python("python-cuda", &wheels)?.with_file_name("lib");
    let pythons = libraries.read_dir().into_iter().flatten().flatten();
    let mut found = pythons.map(|python| python.path().join("site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"));
    found.find(|path| path.exists()).ok_or_else(|| format!("pip put no NVRTC under {}", libraries.display()))
}

fn check_python() -> Outcome {
    let files = python_files(shell::root());
    if files.is_empty() {
        return Ok(());
    }
    let programs = packages::python("python-lints", &["ruff==0.17.8", "mypy==2.5.0"])?;
    let cache = |tool: &str| shell::target_folder().join(format!("{tool}-cache"));
    for check in [&["format", "--check"][..], &["check"]] {
        shell::run(Command::new(programs.join("ruff")).args(check).args(&files).env("RUFF_CACHE_DIR", cache("ruff")))?;
    }
    let mut mypy = Command::new(programs.join("mypy"));
    shell::run(mypy.arg("--ignore-missing-imports").args(&files).env("MYPY_CACHE_DIR", cache("mypy")))
}

fn python_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let is_ours = !entry.file_name().to_string_lossy().starts_with('.') && path != shell::target_folder();
            files.extend(if is_ours { python_files(&path) } else { Vec::new() });
        } else if path.extension().is_some_and(|extension| extension == "py" || extension == "pyi") {
            files.push(path);
        }
    }
    files.sort();
    files
}
