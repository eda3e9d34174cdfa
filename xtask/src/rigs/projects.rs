//! The examples for Rust, Python and Java, as projects of somebody who has no checkout.

use std::path::Path;
use std::process::Command;

use crate::package::{self, Languages};
use crate::shell::{self, Outcome, cargo};
use crate::{jar, packages};

pub fn run() -> Outcome {
    packages::ensure(&[packages::JAVA, &[("pocl-opencl-icd", "/etc/OpenCL/vendors/pocl.icd")]].concat())?;
    let Languages { wheel, jar, repository } = package::languages()?;
    let temporary = tempfile::tempdir().map_err(|cause| format!("cannot make a folder: {cause}"))?;
    let (folder, programs) = (temporary.path(), temporary.path().join("venv/bin"));
    shell::run(Command::new("cp").arg("-r").arg(shell::root().join("examples/.")).arg(&repository).arg(folder))?;

    shell::run(Command::new("python3").args(["-m", "venv"]).arg(folder.join("venv")))?;
    shell::run(Command::new(programs.join("pip")).args(["install", "--quiet"]).arg(wheel))?;
    launches(Command::new(programs.join("python")).arg(folder.join("python/blur.py")), folder)?;
    super::release::does_the_main_job(&programs.join("loopcast"))?;

    // The wheel supplies `loopcast-javac`.
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&inherited)));
    let mut maven = jar::offline_maven(&folder.join("java"), &folder.join("maven"))?;
    shell::run(maven.env("PATH", path.map_err(|cause| cause.to_string())?))?;
    let classes = format!("{}:{}", folder.join("java/target/heat-1.0.jar").display(), jar.display());
    launches(Command::new("java").args(["-cp", &classes, "Heat"]), folder)?;

    let dependency = format!("loopcast = {{ git = {:?} }}", format!("file://{}", shell::root().display()));
    let manifest = format!("[package]\nname = \"julia\"\nedition = \"2024\"\n\n[dependencies]\n{dependency}\n");
    std::fs::write(folder.join("rust/Cargo.toml"), manifest).map_err(|cause| cause.to_string())?;
    // This takes the last commit, not the files as they are.
    launches(cargo().args(["run", "--quiet"]).env_remove("CARGO_TARGET_DIR"), &folder.join("rust"))
}

/// Runs an example on the CPU and on OpenCL. It must print the same, and launch a loop on each.
fn launches(example: &mut Command, folder: &Path) -> Outcome {
    example.current_dir(folder).env_remove("LD_LIBRARY_PATH").env("LOOPCAST_LOG", "info").env("LOOPCAST_STRICT", "1");
    let mut printed = Vec::new();
    for device in ["cpu", "opencl"] {
        let output = example.env("LOOPCAST_ON", device).output().map_err(|cause| format!("{example:?}: {cause}"))?;
        let log = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() || !log.contains(&format!("iterations on {device}")) {
            return Err(format!("{example:?} failed, or launched no loop ({}):\n{log}", output.status));
        }
        printed.push(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    eprint!("{} printed:\n{}", example.get_program().display(), printed[0]);
    if printed[0] == printed[1] { Ok(()) } else { Err(format!("on OpenCL it printed:\n{}", printed[1])) }
}
