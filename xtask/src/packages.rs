//! System and Python packages that chores need.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::shell::{self, Outcome};

/// A Debian package, and a program or absolute path which shows that it is there.
pub type Package = (&'static str, &'static str);

/// Installs the packages that are missing, through apt.
pub fn ensure(packages: &[Package]) -> Outcome {
    let is_there = |sign: &str| if sign.starts_with('/') { Path::new(sign).exists() } else { shell::has_program(sign) };
    let missing: Vec<_> = packages.iter().filter(|(_, sign)| !is_there(sign)).map(|(name, _)| *name).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    if !shell::has_program("apt-get") {
        return Err(format!(
            "there is no apt-get: install your system's equivalents of these Debian packages: {names}"
        ));
    }
    eprintln!("Installing missing system packages: {names}");
    shell::run(apt().arg("update"))?;
    shell::run(apt().args(["install", "--yes", "--no-install-recommends"]).args(missing))
}

fn apt() -> Command {
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]);
    command
}

/// Installs Python packages into an environment in the build folder, and gives the folder of its programs.
pub fn python(environment: &str, requirements: &[&str]) -> Outcome<PathBuf> {
    let folder = shell::target_folder().join(environment);
    let programs = folder.join("bin");
    if !programs.join("pip").exists() {
        let can_make_one = Command::new("python3").args(["-c", "import ensurepip"]).output();
        if !can_make_one.is_ok_and(|check| check.status.success()) {
            ensure(&[("python3-venv", "/usr/share/doc/python3-venv")])?;
        }
        shell::run(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
    }
    let install = ["install", "--quiet", "--disable-pip-version-check"];
    shell::run(Command::new(programs.join("pip")).args(install).args(requirements))?;
    Ok(programs)
}
