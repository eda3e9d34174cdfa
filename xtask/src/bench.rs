//! `cargo xtask bench`: gets what `benches/bench.py` needs, and runs it.

use std::process::Command;

use crate::packages::{self, Package};
use crate::shell::{self, Outcome, cargo};

const PACKAGES: &[Package] = &[
    ("gcc", "gcc"),
    ("libc6-dev", "/usr/include/stdio.h"),
    ("clang-16", "clang-16"),
    ("libomp-16-dev", "/usr/lib/llvm-16/lib/libomp.so"),
    ("time", "time"),
    ("default-jdk-headless", "javac"),
    ("faust", "faust"),
    ("ocl-icd-opencl-dev", "/usr/share/doc/ocl-icd-opencl-dev"),
    ("pocl-opencl-icd", "/etc/OpenCL/vendors/pocl.icd"),
    ("libclblast-dev", "/usr/include/clblast_c.h"),
];

/// The arguments are the script's.
pub fn run(arguments: &[String]) -> Outcome {
    packages::ensure(&[PACKAGES, packages::MPI].concat())?;
    let programs = packages::python("python-bench", &["--requirement", "benches/requirements.txt"])?;
    let mut script = Command::new(programs.join("python"));
    script.args(["-B", "benches/bench.py"]).args(arguments);
    if !arguments.iter().any(|argument| argument.starts_with("--loopcast") || argument == "--help" || argument == "-h")
    {
        let packages = [
            "loopcast-cli",
            "loopcast-bench",
            "loopcast-bench-rust",
            "loopcast-c",
            "loopcast-opencl",
            "loopcast-python",
        ];
        shell::run(
            cargo()
                .args(["build", "--release", "--features=mpi"])
                .args(packages.iter().flat_map(|name| ["--package", name])),
        )?;
        script.arg("--loopcast").arg(shell::target_folder().join("release/loopcast"));
    }
    shell::run(&mut script)
}
