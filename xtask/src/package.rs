//! `cargo xtask package`: the wheel and the jar.

use std::path::PathBuf;
use std::process::Command;

use crate::shell::{self, Outcome, cargo};
use crate::{jar, packages};

pub struct Packages {
    pub wheel: PathBuf,
    pub jar: PathBuf,
    /// A Maven repository that has only the jar.
    pub repository: PathBuf,
}

pub fn run() -> Outcome<Packages> {
    packages::ensure(&packages::JAVA[..1])?;
    let folder = shell::target_folder().join("packages");
    let _ = std::fs::remove_dir_all(&folder);
    let mut maturin = Command::new(packages::python("python-maturin", &["maturin==1.16.0"])?.join("maturin"));
    maturin.args(["build", "--release", "--locked", "--manifest-path", "bindings/python/Cargo.toml", "--out"]);
    shell::run(maturin.arg(&folder))?;
    let wheel = folder.read_dir().into_iter().flatten().flatten().next().ok_or("maturin has made no wheel")?.path();

    // With the wheel's package named too, the crates that they share keep their features, and are not built again.
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "loopcast-jar", "-p", "loopcast-python"]))?;
    let (library, repository) = (shell::target_folder().join("release/libloopcast_jar.so"), folder.join("maven"));
    let jar = jar::pack(&shell::root().join("bindings/java/java"), &library, &repository)?;
    eprintln!("Built {} and {}", wheel.display(), jar.display());
    Ok(Packages { wheel, jar, repository })
}
