//! Archives for boards, which are too small to build Rust.

use std::path::PathBuf;
use std::process::Command;

use super::{VERSION, fresh_folder, glibc_needed};
use crate::boards::{self, BOARDS};
use crate::shell::{self, Outcome};
use crate::{install, packages};

/// The oldest glibc that they run on: that of Debian 10. Zig has the symbol lists of every version to link against.
const GLIBC_MINOR: u32 = 28;

/// One for each of [`BOARDS`].
pub fn build() -> Outcome<Vec<PathBuf>> {
    let programs = packages::python("python-zig", &["cargo-zigbuild==0.24.1", "ziglang==0.15.2"])?;
    let (own, folder) = (install::build(false)?.join("loopcast"), fresh_folder("boards")?);
    let archive = |board: &boards::Board| {
        let mut build = Command::new(programs.join("cargo-zigbuild"));
        build
            .args(["zigbuild", "--release", &format!("--target={}.2.{GLIBC_MINOR}", board.target)])
            .args(install::PACKAGES);
        build.env("CARGO_ZIGBUILD_PYTHON_PATH", programs.join("python")).env("CARGO_PROFILE_RELEASE_STRIP", "true");
        shell::run(boards::with_own_rust(&mut build)?)?;

        let name = format!("loopcast-{VERSION}-{}", board.architecture);
        let (prefix, archive) = (folder.join(&name), folder.join(format!("{name}.tar.gz")));
        install::copy_all(&boards::build_folder().join(board.target).join("release"), &prefix, None)?;
        install::copy_manual(&own, &prefix)?;
        let needed = glibc_needed(&prefix)?;
        if needed > GLIBC_MINOR {
            return Err(format!("{name} needs glibc 2.{needed}, and should need at most 2.{GLIBC_MINOR}"));
        }
        let mut tar = Command::new("tar");
        tar.args(["--owner=0", "--group=0", "--remove-files", "-czf"]).arg(&archive).arg("-C").arg(&folder).arg(name);
        shell::run(&mut tar).map(|()| archive)
    };
    BOARDS.iter().map(archive).collect()
}
