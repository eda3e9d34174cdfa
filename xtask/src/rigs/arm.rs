//! The library and the cases on 32-bit and 64-bit ARM, under qemu-user.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{once, unpack};
use crate::packages::{self, Package};
use crate::prefix::install_library;
use crate::shell::{self, Outcome, cargo};

pub const PACKAGES: &[Package] = &[
    ("qemu-user", "qemu-aarch64"),
    ("gcc-aarch64-linux-gnu", "aarch64-linux-gnu-gcc"),
    ("libc6-dev-arm64-cross", "/usr/aarch64-linux-gnu/include/stdio.h"),
    ("gcc-arm-linux-gnueabihf", "arm-linux-gnueabihf-gcc"),
    ("libc6-dev-armhf-cross", "/usr/arm-linux-gnueabihf/include/stdio.h"),
];
const MESA: [&str; 4] = ["libegl1", "libegl-mesa0", "libgles2", "libgl1-mesa-dri"];
const RUST: &str = "1.95.0";

struct Board {
    /// Rust's name for it.
    target: &'static str,
    /// gcc's.
    triple: &'static str,
    /// Debian's.
    architecture: &'static str,
    emulator: &'static str,
    /// One that boards really have, so that a newer instruction fails.
    core: &'static str,
}

const BOARDS: [Board; 2] = [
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

pub fn run(folder: &Path) -> Outcome {
    packages::ensure(PACKAGES)?;
    let rust = folder.join(format!("rust-{RUST}"));
    once(&rust, fetch_rust)?;
    let mesa = |board: &Board| folder.join(format!("mesa-{}", board.architecture));
    BOARDS.iter().try_for_each(|board| once(&mesa(board), |mesa| unpack(mesa, board.architecture, &MESA)))?;
    for board in &BOARDS {
        let prefix = folder.join(board.triple);
        install_library(&board.build_library(&rust.join("bin"), &folder.join("build"))?, &prefix)?;
        board.try_library(&prefix, &mesa(board).join("root"))?;
    }
    let cases = ["test", "--profile", "checked", "--locked", "--package", "loopcast-tests", "--test", "cases"];
    let cache = shell::target_folder().join("loopcast-cache");
    shell::run(cargo().args(cases).args(["--", "--include-ignored", "neon"]).env("LOOPCAST_CACHE", cache))?;
    eprintln!("Both ARM targets passed, on an emulator.");
    Ok(())
}

/// A second Rust, which has the standard library's source and so can build for any target.
fn fetch_rust(folder: &Path) -> Outcome {
    if !shell::has_program("micromamba") {
        return Err("install micromamba, which fetches a Rust that can build for ARM from conda-forge".into());
    }
    let host = format!("rust-std-{}-unknown-linux-gnu", std::env::consts::ARCH);
    let mut create = Command::new("micromamba");
    create.args(["create", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]).arg(folder);
    shell::run(create.args(["rust", "rust-src", &host].map(|name| format!("{name}={RUST}"))))
}

impl Board {
    fn compiler(&self) -> String {
        format!("{}-gcc", self.triple)
    }

    /// It has assertions and overflow checks, which catch what does not fit in 32 bits.
    fn build_library(&self, toolchain: &Path, folder: &Path) -> Outcome<PathBuf> {
        let mut build = Command::new(toolchain.join("cargo"));
        build.args(["build", "-Zbuild-std", "--locked", "--package", "loopcast-c", "--target", self.target]);
        build.env("RUSTC", toolchain.join("rustc")).env("RUSTC_BOOTSTRAP", "1").env_remove("LD_LIBRARY_PATH");
        build.env(format!("CARGO_TARGET_{}_LINKER", self.target.to_uppercase().replace('-', "_")), self.compiler());
        shell::run(build.arg("--target-dir").arg(folder))?;
        Ok(folder.join(self.target).join("debug/libloopcast_c.so"))
    }

    /// Builds a program against the library under a prefix, and runs it with no GPU and with Mesa's.
    fn try_library(&self, prefix: &Path, with_mesa: &Path) -> Outcome {
        let (mut compile, program) = (Command::new(self.compiler()), prefix.join("board"));
        compile.args(["-O1", "-Wall", "-Werror", "tests/programs/board.c", "-I"]).arg(prefix.join("include"));
        compile.arg("-L").arg(prefix.join("lib")).args(["-lloopcast", "-Wl,-rpath,$ORIGIN/lib", "-o"]);
        shell::run(compile.arg(&program))?;
        let bare = Path::new("/usr").join(self.triple);
        for (root, device) in [(&*bare, "cpu"), (with_mesa, "gles:0")] {
            let mut emulate = Command::new(self.emulator);
            emulate.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            // It has no C compiler. llvmpipe would spend most of its time compiling.
            for variable in ["PATH=/nonexistent", "GALLIUM_DRIVER=softpipe", "MESA_GLES_VERSION_OVERRIDE=2.0"] {
                emulate.args(["-E", variable]);
            }
            shell::run(emulate.args(["-cpu", self.core, "-L"]).arg(root).arg(&program).arg(device))?;
        }
        Ok(())
    }
}
