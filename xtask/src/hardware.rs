//! `cargo xtask hardware-check`: a bundle that tries every device of a machine, and needs no cargo or network there.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::shell::{self, Outcome, cargo};

const NAME: &str = "loopcast-hardware-check";
const MOST_BYTES: u64 = 50_000_000;
const PROGRAMS: [&str; 4] = ["loopcast", "cases-on", "scheduling", "libloopcast_bench.so"];
/// Each file or folder of the project, and its place in the bundle.
const SOURCES: [(&str, &str); 6] = [
    ("benches/check.sh", "check"),
    ("benches", "benches"),
    ("tests/cases", "cases"),
    ("docs/hardware.md", "README.md"),
    ("LICENSE-APACHE", "LICENSE-APACHE"),
    ("LICENSE-MIT", "LICENSE-MIT"),
];

pub fn run(profile: &str) -> Outcome {
    let packages = ["-p", "loopcast-cli", "-p", "loopcast-bench", "-p", "loopcast-tests"];
    shell::run(cargo().args(["build", "--locked", "--profile", profile]).args(packages))?;
    let target = shell::target_folder();
    let archive = target.join(format!("{NAME}.tar.gz"));
    pack(&target.join(if profile == "dev" { "debug" } else { profile }), &target.join(NAME), &archive)?;
    let bytes = fs::metadata(&archive).map_err(|cause| format!("{}: {cause}", archive.display()))?.len();
    if bytes > MOST_BYTES {
        return Err(format!("{} has {bytes} bytes, and should have at most {MOST_BYTES}", archive.display()));
    }
    eprintln!("Packed {} ({:.1} MB). On the machine to check:", archive.display(), bytes as f64 / 1e6);
    eprintln!("  tar xzf {NAME}.tar.gz && {NAME}/check");
    Ok(())
}

fn pack(built: &Path, folder: &Path, archive: &Path) -> Outcome {
    let programs = folder.join("bin");
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(&programs).map_err(|cause| format!("cannot make {}: {cause}", programs.display()))?;
    shell::run(Command::new("cp").args(PROGRAMS.map(|name| built.join(name))).arg(&programs))?;
    for (source, place) in SOURCES {
        shell::run(Command::new("cp").args(["-R", source]).arg(folder.join(place)))?;
    }
    shell::run(Command::new("tar").arg("-czf").arg(archive).arg("-C").arg(folder.join("..")).arg(NAME))
}
