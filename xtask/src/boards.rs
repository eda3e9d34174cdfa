//! The ARM machines that loopcast is built for on a PC.

use std::path::PathBuf;
use std::process::Command;

use crate::packages::Package;
use crate::shell::{self, Outcome, once};

/// Their compilers, C libraries and emulator.
pub const PACKAGES: &[Package] = &[
    ("qemu-user", "qemu-aarch64"),
    ("gcc-aarch64-linux-gnu", "aarch64-linux-gnu-gcc"),
    ("libc6-dev-arm64-cross", "/usr/aarch64-linux-gnu/include/stdio.h"),
    ("gcc-arm-linux-gnueabihf", "arm-linux-gnueabihf-gcc"),
    ("libc6-dev-armhf-cross", "/usr/arm-linux-gnueabihf/include/stdio.h"),
];
const RUST: &str = "1.95.0";

pub struct Board {
    /// Rust's name for it.
    pub target: &'static str,
    /// gcc's.
    pub triple: &'static str,
    /// Debian's.
    pub architecture: &'static str,
    emulator: &'static str,
    /// One that boards really have, so that a newer instruction fails.
    core: &'static str,
}

pub const BOARDS: [Board; 2] = [
    Board {
        target: "armv7-unknown-linux-gnueabihf",
        triple: "arm-linux-gnueabihf",
        architecture: "armhf",
        emulator: "qemu-arm",
        core: "cortex-a8",
    },
    Board {
        target: "aarch64-unknown-linux-gnu",
        triple: "aarch64-linux-gnu",
        architecture: "arm64",
        emulator: "qemu-aarch64",
        core: "cortex-a53",
    },
];

/// The programs of a second Rust, which has the standard library's source and so can build for any target.
pub fn rust() -> Outcome<PathBuf> {
    let folder = shell::target_folder().join(format!("rigs/rust-{RUST}"));
    once(&folder, |folder| {
        if !shell::has_program("micromamba") {
            return Err("install micromamba, which fetches a Rust that can build for ARM from conda-forge".into());
        }
        let host = format!("rust-std-{}-unknown-linux-gnu", std::env::consts::ARCH);
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]).arg(folder);
        shell::run(create.args(["rust", "rust-src", &host].map(|name| format!("{name}={RUST}"))))
    })?;
    Ok(folder.join("bin"))
}

/// Has a cargo command build with that Rust.
pub fn with_own_rust(build: &mut Command) -> Outcome<&mut Command> {
    let programs = rust()?;
    build.env("CARGO", programs.join("cargo")).env("RUSTC", programs.join("rustc")).env("RUSTC_BOOTSTRAP", "1");
    build.env_remove("LD_LIBRARY_PATH").args(["-Zbuild-std", "--locked", "--target-dir"]).arg(build_folder());
    Ok(build)
}

pub fn build_folder() -> PathBuf {
    shell::target_folder().join("rigs/build")
}

impl Board {
    pub fn compiler(&self) -> String {
        format!("{}-gcc", self.triple)
    }

    /// The emulator, ready for a program and its arguments. It has the libraries under `root`, and no C compiler.
    pub fn emulate(&self, root: &std::path::Path) -> Command {
        let mut emulate = Command::new(self.emulator);
        emulate.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        // llvmpipe would spend most of its time compiling.
        for variable in ["PATH=/nonexistent", "GALLIUM_DRIVER=softpipe", "MESA_GLES_VERSION_OVERRIDE=2.0"] {
            emulate.args(["-E", variable]);
        }
        emulate.args(["-cpu", self.core, "-L"]).arg(root);
        emulate
    }

    /// The root of the cross compiler's C library.
    pub fn bare_root(&self) -> PathBuf {
        PathBuf::from("/usr").join(self.triple)
    }
}
