//! `cargo xtask rigs`: tests on emulated machines and networks, and of the packages.

mod accelerator;
mod arm;
mod camera;
mod guest;
mod network;
mod projects;
mod release;

use std::path::Path;
use std::process::Command;

use clap::ValueEnum;

use crate::shell::{self, Outcome};

#[derive(Clone, Copy, ValueEnum)]
pub enum Rig {
    /// The library and the cases on armv7 and aarch64
    Arm,
    /// V4L2 capture from the kernel's vivid driver
    Camera,
    /// The Verilog accelerator, through UIO and /dev/mem
    Accelerator,
    /// Ranks in network namespaces, on TCP
    Network,
    /// A Cargo, a Python and a Maven project, outside the checkout
    Projects,
    /// The Debian package, outside the checkout
    Deb,
    /// `cargo install` from the git repository
    Cargo,
    /// The boards' archives, on armv7 and aarch64
    Archives,
}

pub fn run(only: Option<Rig>) -> Outcome {
    let folder = shell::target_folder().join("rigs");
    only.as_ref().map_or(Rig::value_variants(), std::slice::from_ref).iter().try_for_each(|rig| match rig {
        Rig::Arm => arm::run(&folder),
        Rig::Camera => camera::run(&folder),
        Rig::Accelerator => accelerator::run(&folder),
        Rig::Network => network::run(),
        Rig::Projects => projects::run(),
        Rig::Deb => release::of_deb(),
        Rig::Cargo => release::of_cargo(),
        Rig::Archives => release::of_archives(),
    })
}

/// Unpacks Debian packages, and all that they need, into `root` in a folder. The system's are left alone.
fn unpack(folder: &Path, architecture: &str, packages: &[&str]) -> Outcome {
    shell::run(Command::new("mkdir").arg("-p").args(["lists/partial", "archives/partial"].map(|it| folder.join(it))))?;
    let place = folder.display();
    let options = [
        format!("APT::Architecture={architecture}"),
        format!("APT::Architectures={architecture}"),
        format!("Dir::State::lists={place}/lists"),
        format!("Dir::Cache={place}"),
        "Dir::State::status=/dev/null".into(),
        "Acquire::Languages=none".into(),
        "Debug::NoLocking=true".into(),
    ];
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.arg("-qq").args(options.iter().flat_map(|option| ["-o", option]));
        apt
    };
    shell::run(apt().arg("update"))?;
    shell::run(apt().args(["install", "--yes", "--download-only", "--no-install-recommends"]).args(packages))?;
    let archives = folder.join("archives").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    archives.filter(|path| path.extension().is_some_and(|extension| extension == "deb")).try_for_each(|archive| {
        shell::run(Command::new("dpkg-deb").arg("--extract").arg(archive).arg(folder.join("root")))
    })
}
