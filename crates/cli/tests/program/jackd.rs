//! A JACK server of the tests' own, and clients that play and record through it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// JACK has room for eight names, and a killed server keeps its place until one of the same name starts.
const NAME: &str = "loopcast-tests";

#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(process: &Child, name: &str) {
    let sent = Command::new("sh").args(["-c", "kill -s $0 $1", name, &process.id().to_string()]).status();
    assert!(sent.unwrap().success());
}

/// What the probe plays at a time, on a channel.
pub fn sample(time: usize, channel: usize) -> f32 {
    ((time % 4096 + 1) * 512 + channel) as f32 / (1 << 23) as f32
}

/// It waits for every client in every cycle, so no sample is lost on a busy machine.
pub struct Server {
    pub process: Child,
    folder: TempDir,
    _turn: File,
}

impl Server {
    /// Tests take turns, across processes too. It has two `system:capture_` and two `system:playback_` ports.
    pub fn start(rate: u32, period: usize) -> Self {
        let turn = File::create(std::env::temp_dir().join(format!("{NAME}.lock"))).unwrap();
        turn.lock().unwrap();
        // It ends with the test's thread, even if that is killed.
        let mut jackd = Command::new("setpriv");
        jackd.args(["--pdeathsig", "TERM", "jackd", "--name", NAME, "--no-realtime", "--sync", "--timeout", "20000"]);
        jackd.args(["--port-max", "1280", "-d", "dummy", "-r", &rate.to_string(), "-p", &period.to_string()]);
        jackd.env("JACK_NO_AUDIO_RESERVATION", "1").stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Self { process: jackd.spawn().unwrap(), folder: TempDir::new().unwrap(), _turn: turn };
        wait_until("jackd has started", || {
            assert_eq!(server.process.try_wait().unwrap(), None, "jackd has ended");
            server.list(&[]).contains("system:playback_2")
        });
        server
    }

    /// A program that would join this server.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        self.invite(&mut command);
        command
    }

    /// Has a program join this server, and no other.
    pub fn invite<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("JACK_DEFAULT_SERVER", NAME).env("JACK_NO_START_SERVER", "1")
    }

    /// What `jack_lsp` prints.
    pub fn list(&self, arguments: &[&str]) -> String {
        String::from_utf8(self.command("jack_lsp").args(arguments).output().unwrap().stdout).unwrap()
    }

    /// Starts the clients of `probe.c`, which have the ports `source:out_1`, `sink:in_1` and so on.
    pub fn probe(&self, outputs: usize, inputs: usize) -> Probe {
        let [source, program, recording] = ["probe.c", "probe", "recording"].map(|name| self.folder.path().join(name));
        fs::write(&source, include_str!("probe.c")).unwrap();
        assert!(
            Command::new("cc")
                .arg("-O1")
                .args([&source, Path::new("-o"), &program])
                .arg("-ljack")
                .status()
                .unwrap()
                .success()
        );
        let mut command = self.command(program);
        command.args([outputs, inputs].map(|count| count.to_string())).arg(&recording);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut probe = Probe { process, recording, inputs };
        probe.hear_ready();
        probe
    }
}

impl Drop for Server {
    /// Asked nicely, it removes its shared memory.
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            ["CONT", "TERM"].into_iter().for_each(|name| signal(&self.process, name));
            let start = Instant::now();
            while self.process.try_wait().is_ok_and(|ended| ended.is_none()) && start.elapsed().as_secs() < 5 {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let _ = (self.process.kill(), self.process.wait());
    }
}

pub struct Probe {
    process: Child,
    recording: PathBuf,
    inputs: usize,
}

impl Probe {
    fn hear_ready(&mut self) {
        let line = BufReader::new(self.process.stdout.as_mut().unwrap()).lines().next();
        assert_eq!(line.expect("the probe has ended").unwrap(), "ready");
    }

    pub fn set_period(&mut self, frames: usize) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{frames}").unwrap();
        self.hear_ready();
    }

    fn frame_bytes(&self) -> usize {
        4 * (1 + self.inputs)
    }

    /// Waits until it has recorded so many frames more.
    pub fn listen(&self, frames: usize) {
        let heard = || fs::metadata(&self.recording).unwrap().len() as usize / self.frame_bytes();
        let goal = heard() + frames;
        wait_until("the probe has heard enough", || heard() >= goal);
    }

    /// The time and the samples of each frame, from the first that was not silent.
    pub fn recording(&self) -> Vec<(usize, Vec<f32>)> {
        let frame = |bytes: &[u8]| {
            let mut numbers = bytes.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes));
            (numbers.next().unwrap() as usize, numbers.collect())
        };
        fs::read(&self.recording).unwrap().chunks_exact(self.frame_bytes()).map(frame).collect()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
