//! Accelerators: the emulator and the Verilog block, each a process behind a file.

mod conformance;
mod emulator;
mod faults;
mod likeness;
mod platform;
mod registry;
mod tasks;

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use loopcast::internal::{Cache, runtime_with_drivers};
use loopcast::{Options, Runtime};
use loopcast_drivers::almaif::{self, Listing};
use serde_json::Value;

use crate::{Folder, succeeds};

/// A device that is running. It is killed when this is dropped.
struct Running {
    process: Child,
    /// What `LOOPCAST_ALMAIF` must say.
    listing: String,
}

impl Running {
    /// The device says one line when it is ready.
    fn start(command: &mut Command) -> Self {
        let (mut process, mut line) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "{command:?}: {}", process.wait().unwrap());
        Self { process, listing: line.trim_end().trim_start_matches("LOOPCAST_ALMAIF=").into() }
    }

    fn emulator(folder: &Folder, words: &str) -> Self {
        Self::start(&mut folder.command(&format!("almaif emulate device {words}")))
    }

    /// The program, with this as its accelerator. A busy machine must not pass for a dead device.
    fn command(&self, folder: &Folder, words: &str) -> Command {
        let mut command = folder.command(words);
        command.env("LOOPCAST_ALMAIF", &self.listing).env("LOOPCAST_ALMAIF_TIMEOUT", "60");
        command
    }

    #[track_caller]
    fn json(&self, folder: &Folder, words: &str) -> Value {
        serde_json::from_str(&succeeds(&mut self.command(folder, &format!("{words} --json")))).unwrap()
    }

    /// A runtime of this process that has just this device.
    fn runtime(&self, patience_seconds: f64, change: impl FnOnce(&mut Options)) -> Runtime {
        let (mut options, patience) = (Options::default(), std::time::Duration::from_secs_f64(patience_seconds));
        change(&mut options);
        let listing = Listing { patience, ..Listing::parse_all(&self.listing).unwrap().remove(0) };
        runtime_with_drivers(options, Cache::from_env(), vec![almaif::open(listing).unwrap()])
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the process is a child that has not been waited for.
        assert_eq!(unsafe { libc::kill(self.process.id() as i32, signal) }, 0);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The device of each launch of a report.
fn devices(report: &Value) -> Vec<&str> {
    report["launches"].as_array().unwrap().iter().map(|it| it["device"].as_str().unwrap()).collect()
}

/// A little-endian number in a file.
fn number_at(folder: &Folder, file: &str, offset: u64, bytes: usize) -> u64 {
    let mut bits = [0; 8];
    std::os::unix::fs::FileExt::read_exact_at(
        &std::fs::File::open(folder.path(file)).unwrap(),
        &mut bits[..bytes],
        offset,
    )
    .unwrap();
    u64::from_le_bytes(bits)
}

/// How many packets the emulator has run.
fn read_index(folder: &Folder) -> u64 {
    number_at(folder, "device", number_at(folder, "device", 0x328, 8) + 48, 4)
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
