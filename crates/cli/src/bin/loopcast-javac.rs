//! `loopcast javac` as one word, for build tools that take only the path of a compiler.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let program = std::env::current_exe().map_or("loopcast".into(), |own| own.with_file_name("loopcast"));
    let cause = Command::new(&program).arg("javac").args(std::env::args_os().skip(1)).exec();
    eprintln!("loopcast-javac: cannot run {}: {cause}", program.display());
    ExitCode::FAILURE
}
