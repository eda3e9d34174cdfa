//! The `loopcast` program, used as people use it.

mod accelerators;
mod advise;
mod arguments;
mod builtins;
mod camera;
mod config;
mod devices;
mod faults;
mod inspect;
mod jack;
mod jackd;
mod limits;
mod mix;
mod npy;
mod outputs;
mod pictures;
#[cfg(feature = "mpi")]
mod ranks;
mod run;
mod sound;
mod stream;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use tempfile::TempDir;

/// Functions that only take an array, so that reading and writing can be tested apart from any computing.
const TAKERS: &str = "#include <stdint.h>
    void flat(double *a) {}
    void floats(int n, float a[n]) {}
    void bytes(int n, uint8_t a[n]) {}
    void shorts(int n, int16_t a[n]) {}
    void ints(int n, int a[n]) {}
    void table(int h, int w, double a[h][w]) {}
    void grey(int h, int w, uint8_t a[h][w]) {}
    void deep(int h, int w, uint16_t a[h][w]) {}
    void counts(int h, int w, int a[h][w]) {}
    void rgb(int h, int w, uint8_t a[h][w][3]) {}
    void rgba(int h, int w, uint8_t a[h][w][4]) {}
    void pixels(struct { uint8_t r, g, b; } *a) {}
    void any(int h, int w, int c, uint8_t a[h][w][c]) {}";

/// A folder to work in, with a C file `f.c`.
struct Folder(TempDir);

impl Folder {
    fn with(source: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("f.c", source);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The lines of a text file, joined by spaces.
    fn lines(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap().lines().collect::<Vec<_>>().join(" ")
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The program with these words. A bug in an optimisation must not pass as a fallback.
    fn command(&self, words: &str) -> Command {
        // A shell's background job ignores Ctrl-C, and its children would too.
        // SAFETY: the default action runs no code of this process.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopcast"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command.env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env("LOOPCAST_STRICT", "1").env_remove("LOOPCAST_ON");
        // No test may join the sound server of whoever runs it.
        command.env("JACK_DEFAULT_SERVER", "loopcast-absent");
        command
    }

    /// What a command that succeeds prints.
    #[track_caller]
    fn ok(&self, words: &str) -> String {
        succeeds(&mut self.command(words))
    }

    #[track_caller]
    fn json(&self, words: &str) -> serde_json::Value {
        serde_json::from_str(&self.ok(&format!("{words} --json"))).unwrap()
    }

    /// Asserts that a command ends with this status, says all these things, and leaves no file.
    #[track_caller]
    fn fails(&self, words: &str, status: i32, parts: &[&str]) {
        let before = self.names();
        fails(&mut self.command(words), status, parts);
        assert_eq!(self.names(), before);
    }

    /// A file's numbers, as one of `TAKERS` receives them: rows apart by spaces, and columns by commas.
    #[track_caller]
    fn received(&self, taker: &str, file: &str) -> String {
        self.ok(&format!("run f.c --fn {taker} a={file} -o a=received.csv"));
        self.lines("received.csv")
    }
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {status}\n{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn fails(command: &mut Command, status: i32, parts: &[&str]) {
    let output = command.output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{said}");
    assert_says(&said, parts);
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
