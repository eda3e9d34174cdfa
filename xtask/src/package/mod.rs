//! `cargo xtask package`: what users install, in `target/packages`.

pub mod archives;
pub mod deb;

use std::path::PathBuf;
use std::process::Command;

use clap::ValueEnum;

use crate::shell::{self, Outcome, cargo};
use crate::{jar, packages};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, ValueEnum)]
pub enum Kind {
    /// The wheel and the jar
    Languages,
    /// A Debian package for this machine
    Deb,
    /// Archives for armhf and arm64
    Boards,
}

pub struct Languages {
    pub wheel: PathBuf,
    pub jar: PathBuf,
    /// A Maven repository that has only the jar.
    pub repository: PathBuf,
}

pub fn run(only: Option<Kind>) -> Outcome {
    only.as_ref().map_or(Kind::value_variants(), std::slice::from_ref).iter().try_for_each(|kind| match kind {
        Kind::Languages => languages().map(drop),
        Kind::Deb => deb::build().map(drop),
        Kind::Boards => archives::build().map(drop),
    })
}

/// An empty folder for one kind of package.
fn fresh_folder(name: &str) -> Outcome<PathBuf> {
    let folder = shell::target_folder().join("packages").join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    Ok(folder)
}

pub fn languages() -> Outcome<Languages> {
    packages::ensure(&packages::JAVA[..1])?;
    let folder = fresh_folder("python")?;
    let mut maturin = Command::new(packages::python("python-maturin", &["maturin==1.16.0"])?.join("maturin"));
    maturin.args(["build", "--release", "--locked", "--manifest-path", "bindings/python/Cargo.toml", "--out"]);
    shell::run(maturin.arg(&folder))?;
    let wheel = folder.read_dir().into_iter().flatten().flatten().next().ok_or("maturin has made no wheel")?.path();

    // With the wheel's package named too, the crates that they share keep their features, and are not built again.
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "loopcast-jar", "-p", "loopcast-python"]))?;
    let (library, repository) = (shell::target_folder().join("release/libloopcast_jar.so"), fresh_folder("maven")?);
    let jar = jar::pack(&shell::root().join("bindings/java/java"), &library, &repository)?;
    eprintln!("Built {} and {}", wheel.display(), jar.display());
    Ok(Languages { wheel, jar, repository })
}

/// The newest version of glibc that some programs and libraries under a prefix ask for, as its minor number.
fn glibc_needed(prefix: &std::path::Path) -> Outcome<u32> {
    let mut readelf = Command::new("readelf");
    let versions =
        shell::output(readelf.arg("-V").args(crate::install::BINARIES.map(|(_, place)| prefix.join(place))))?;
    let minors = versions
        .split("GLIBC_2.")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    minors.max().ok_or("readelf shows no version of glibc".into())
}
