//! Java and Rust, with their own compilers as the oracles.

mod commands;
#[path = "../../../../xtask/src/jar.rs"]
mod jar;
mod java;
mod marks;
mod random;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// What `jar` needs of the chores.
mod shell {
    pub type Outcome<T = ()> = Result<T, String>;

    pub fn run(command: &mut std::process::Command) -> Outcome {
        crate::succeeds(command);
        Ok(())
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// Where cargo has put the libraries.
fn built() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().into()
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn write(folder: &Path, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env_remove("LOOPCAST_ON").env_remove("LD_LIBRARY_PATH");
    command
}

/// A bug in loopcast must not pass as a fallback.
fn loopcast() -> Command {
    let mut command = command(env!("CARGO_BIN_EXE_loopcast"));
    command.env("LOOPCAST_STRICT", "1");
    command
}

/// What a command prints on its standard output and its standard error.
#[track_caller]
fn succeeds(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [printed, said] = [stdout, stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(status.success(), "{command:?}: {status}\n{printed}\n{said}");
    (printed, said)
}

#[track_caller]
fn fails(command: &mut Command, parts: &[&str]) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{command:?}\n{said}");
    assert_says(&said, parts);
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
