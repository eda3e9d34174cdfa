//! The library and the cases on 32-bit and 64-bit ARM, under qemu-user.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::unpack;
use crate::boards::{self, BOARDS, Board};
use crate::packages;
use crate::prefix::install_library;
use crate::shell::{self, Outcome, cargo, once};

const MESA: [&str; 4] = ["libegl1", "libegl-mesa0", "libgles2", "libgl1-mesa-dri"];

pub fn run(folder: &Path) -> Outcome {
    packages::ensure(boards::PACKAGES)?;
    for board in &BOARDS {
        let prefix = folder.join(board.triple);
        install_library(&build_library(board)?, &prefix, None)?;
        try_library(board, &prefix)?;
    }
    let cases = ["test", "--profile", "checked", "--locked", "--package", "loopcast-tests", "--test", "cases"];
    let cache = shell::target_folder().join("loopcast-cache");
    shell::run(cargo().args(cases).args(["--", "--include-ignored", "neon"]).env("LOOPCAST_CACHE", cache))?;
    eprintln!("Both ARM targets passed, on an emulator.");
    Ok(())
}

/// It has assertions and overflow checks, which catch what does not fit in 32 bits.
fn build_library(board: &Board) -> Outcome<PathBuf> {
    let mut build = Command::new(boards::rust()?.join("cargo"));
    build.args(["build", "--package", "loopcast-c", "--target", board.target]);
    build.env(format!("CARGO_TARGET_{}_LINKER", board.target.to_uppercase().replace('-', "_")), board.compiler());
    shell::run(boards::with_own_rust(&mut build)?)?;
    Ok(boards::build_folder().join(board.target).join("debug/libloopcast_c.so"))
}

/// Builds a program against the library under a prefix, and runs it with no GPU and with Mesa's.
pub fn try_library(board: &Board, prefix: &Path) -> Outcome {
    let mesa = shell::target_folder().join(format!("rigs/mesa-{}", board.architecture));
    once(&mesa, |mesa| unpack(mesa, board.architecture, &MESA))?;
    let (mut compile, program) = (Command::new(board.compiler()), prefix.join("board"));
    compile.args(["-O1", "-Wall", "-Werror", "tests/programs/board.c", "-I"]).arg(prefix.join("include"));
    compile.arg("-L").arg(prefix.join("lib")).args(["-lloopcast", "-Wl,-rpath,$ORIGIN/lib", "-o"]);
    shell::run(compile.arg(&program))?;
    let runs = [(board.bare_root(), "cpu"), (mesa.join("root"), "gles:0")];
    runs.iter().try_for_each(|(root, device)| shell::run(board.emulate(root).arg(&program).arg(device)))
}
