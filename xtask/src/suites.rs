//! Running the test programs two at a time. Cargo runs one, and many of them mostly wait for servers and clocks.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::Value;

use crate::shell::{self, Outcome, cargo};

const TEST: [&str; 5] = ["test", "--workspace", "--features=mpi", "--profile=checked", "--locked"];
const AT_ONCE: usize = 2;

/// A test program, and its package's folder, where it must run.
pub struct Suite {
    pub program: PathBuf,
    pub package: PathBuf,
}

/// Has a `cargo test` command build its programs and not run them.
pub fn build(test: &mut Command) -> Outcome<Vec<Suite>> {
    let messages =
        shell::output(test.args(["--no-run", "--message-format=json-render-diagnostics"]).current_dir(shell::root()))?;
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let suites = artifacts.filter(|artifact| artifact["profile"]["test"] == true).map(|test| {
        let package = Path::new(test["manifest_path"].as_str()?).parent()?.into();
        Some(Suite { program: test["executable"].as_str()?.into(), package })
    });
    let suites = suites.collect::<Option<Vec<_>>>().filter(|suites| !suites.is_empty());
    suites.ok_or("cargo did not name the test programs".into())
}

pub fn run_all(variables: &[(&str, &OsStr)]) -> Outcome {
    let mut suites = build(cargo().args(TEST))?;
    suites.sort_by(|a, b| a.program.cmp(&b.program));
    // The tests of a procedural macro load Rust's own shared library.
    let standard = shell::output(Command::new("rustc").arg("--print=target-libdir").current_dir(shell::root()))?;
    let (waiting, failed) = (Mutex::new(suites.iter()), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for suite in std::iter::from_fn(|| waiting.lock().ok()?.next()) {
                    let (start, name) = (Instant::now(), suite.program.display().to_string());
                    let (passed, printed) = suite
                        .run(variables, Path::new(standard.trim_end()))
                        .unwrap_or_else(|cause| (false, cause.to_string()));
                    eprintln!("$ {name}  # {} s{printed}", start.elapsed().as_secs());
                    failed.lock().expect("no thread panics").extend((!passed).then_some(name));
                }
            });
        }
    });
    let failed = failed.into_inner().expect("no thread panics");
    if !failed.is_empty() {
        return Err(format!("tests failed in {}", failed.join(", ")));
    }
    shell::run(cargo().args(TEST).arg("--doc").envs(variables.iter().copied()))
}

impl Suite {
    /// Gives whether it passed, and all that it printed.
    fn run(&self, variables: &[(&str, &OsStr)], standard: &Path) -> io::Result<(bool, String)> {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.package).envs(variables.iter().copied()).env("CARGO_MANIFEST_DIR", &self.package);
        let libraries = std::env::join_paths(self.program.parent().into_iter().chain([standard]));
        command.env("LD_LIBRARY_PATH", libraries.map_err(io::Error::other)?);
        // PoCL spends two fifths of its time optimising. The suite that judges kernels lets it.
        if !self.program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"opencl-")) {
            command.env("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable");
        }
        // A pipe would stay open for as long as any server that a test has left behind.
        let log = tempfile::NamedTempFile::new()?;
        let status = command.stdout(log.as_file().try_clone()?).stderr(log.as_file().try_clone()?).status()?;
        Ok((status.success(), String::from_utf8_lossy(&std::fs::read(log.path())?).into_owned()))
    }
}
