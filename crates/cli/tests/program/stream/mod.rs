//! `loopcast stream`.

mod answers;
mod block_path;
mod files;
mod live;
mod persistent;
mod several;

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Output, Stdio};
use std::time::{Duration, Instant};

use crate::sound::{FLOAT, wav};
use crate::{Folder, succeeds};

/// That of the files which [`wav`] makes.
const RATE: usize = 22_050;

const GAIN: &str = "
    void gain(int frames, int channels, float gain, const float in[frames][channels], float out[frames][channels]) {
      for (int t = 0; t < frames; t++)
        for (int c = 0; c < channels; c++) out[t][c] = gain * in[t][c];
    }";

fn noise(count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| 2.0 * random.f32() - 1.0).collect()
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// The data of a WAV file, whose sizes must all be right.
#[track_caller]
fn data_of(file: &[u8]) -> &[u8] {
    let size = |at: usize| u32::from_le_bytes(file[at + 4..at + 8].try_into().unwrap()) as usize;
    assert_eq!((&file[..4], size(0) + 8, &file[8..12]), (&b"RIFF"[..], file.len(), &b"WAVE"[..]));
    let mut at = 12;
    while &file[at..at + 4] != b"data" {
        at += 8 + size(at).next_multiple_of(2);
    }
    assert_eq!(at + 8 + size(at).next_multiple_of(2), file.len());
    &file[at + 8..][..size(at)]
}

/// The cores that the tests may use.
fn cores() -> Vec<usize> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    loopcast_stream::realtime::parse_cores(list).unwrap()
}

#[track_caller]
fn eventually(mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < Duration::from_secs(300));
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Folder {
    fn write_sound(&self, name: &str, channels: u16, samples: &[f32]) {
        self.write(name, wav(FLOAT, channels, 32, bytemuck::cast_slice(samples)));
    }

    #[track_caller]
    fn sound(&self, name: &str) -> Vec<f32> {
        floats(data_of(&self.read(name)))
    }

    /// Starts a command whose report is JSON.
    fn start(&self, words: &str) -> Started {
        let mut command = self.command(words);
        let mut child = command.arg("--json").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Started { notes: BufReader::new(child.stderr.take().unwrap()).lines(), child: Some(child) }
    }

    /// The output that is being written, if it has many samples by now.
    fn draft(&self) -> Option<Vec<u8>> {
        let name = self.names().into_iter().find(|name| name.starts_with(".loopcast-"))?;
        std::fs::read(self.path(&name)).ok().filter(|file| file.len() > 1000)
    }

    /// The command with these words, as the arguments of another.
    fn under(&self, other: &[&str], words: &str) -> Command {
        let (ours, mut command) = (self.command(words), Command::new(other[0]));
        command.args(&other[1..]).arg(ours.get_program()).args(ours.get_args()).current_dir(self.path(""));
        command.envs(ours.get_envs().filter_map(|(name, value)| Some((name, value?)))).env_remove("LOOPCAST_ON");
        command
    }

    fn cc(&self, words: &str) {
        succeeds(Command::new("cc").args(words.split_whitespace()).current_dir(self.path("")));
    }
}

/// A stream that runs. It does not outlive a test that fails.
struct Started {
    child: Option<Child>,
    notes: Lines<BufReader<ChildStderr>>,
}

impl Started {
    /// The rest of the next note that has these words.
    #[track_caller]
    fn note(&mut self, words: &str) -> String {
        self.notes.find_map(|line| Some(line.unwrap().split_once(words)?.1.into())).unwrap()
    }

    fn signal(&self, signal: i32) {
        // SAFETY: the child has not been waited for, so the id is still its own.
        assert_eq!(unsafe { libc::kill(self.child.as_ref().unwrap().id() as i32, signal) }, 0);
    }

    fn wait(&mut self) -> Output {
        self.child.take().unwrap().wait_with_output().unwrap()
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        drop(self.child.take().map(|mut child| child.kill().and_then(|()| child.wait())));
    }
}
