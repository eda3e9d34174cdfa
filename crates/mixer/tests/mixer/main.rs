//! The mixer, with its blocks run by the tests themselves.

mod changes;
mod console;
mod devices;
mod inserts;
mod routing;
mod strip;

use std::fs::{self, File};
use std::path::PathBuf;

use loopcast_compiler::{MathMode, Scalar};
use loopcast_formats::wav::{Encoding, Writer};
use loopcast_mixer::{Console, Desk, Mixer};
use loopcast_runtime::{Cache, Machine, Options};
use loopcast_stream::{Block, Flow, Length, Report};
use tempfile::TempDir;

const RATE: usize = 48_000;
const LEFT: usize = 0;
const RIGHT: usize = 1;

/// A sample of each output: the sides of the main mix, and then the buses.
type Frame = [f32; 18];

const fn bus(number: usize) -> usize {
    number + 1
}

/// A folder for a console file and all that it names.
struct Studio(TempDir);

impl Studio {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    fn stem_at(&self, rate: usize, name: &str, channels: usize, samples: &[f32]) {
        let file = File::create(self.path(name)).unwrap();
        let mut writer = Writer::new(file, channels, rate, Encoding::F32, None).unwrap();
        writer.write(Scalar::F32, bytemuck::cast_slice(samples)).unwrap();
        writer.finish().unwrap();
    }

    fn stem(&self, name: &str, channels: usize, samples: &[f32]) {
        self.stem_at(RATE, name, channels, samples);
    }

    /// The text lacks only its version, which is put on a line before it.
    fn mixer(&self, text: &str) -> anyhow::Result<Mixer> {
        self.write("console.toml", &format!("version = 1\n{text}"));
        Mixer::new(Console::read(&self.path("console.toml"))?, MathMode::Exact)
    }

    fn start_on(&self, device: &str, text: &str) -> Session {
        let Mixer { mut setup, compiled, panel, .. } = self.mixer(text).unwrap();
        setup.length.get_or_insert(Length::Seconds(1e6));
        let target = Machine::new(Options::default(), Cache::from_env(), |_| Err("it has no accelerator".into()))
            .target(device)
            .unwrap();
        let out = setup.position("out").unwrap();
        // SAFETY: the code is the mixer's, and so has checks.
        let stream = unsafe { setup.open(&compiled, &target) }.unwrap();
        Session { desk: panel.attach(&stream), block: stream.into_block(), out }
    }

    fn start(&self, text: &str) -> Session {
        self.start_on("cpu", text)
    }

    /// All of a mix of stems.
    fn render(&self, text: &str) -> Vec<Frame> {
        self.start(text).run(usize::MAX)
    }

    /// Asserts that a console is refused with a message that says all these things.
    #[track_caller]
    fn refuses(&self, text: &str, parts: &[&str]) {
        let Err(error) = self.mixer(text) else { panic!("this was accepted:\n{text}") };
        assert_says(&format!("{error:#}"), parts);
    }
}

struct Session {
    block: Block,
    desk: Desk,
    out: usize,
}

impl Session {
    /// Runs blocks until they have given at least so many frames, or the mix ends.
    fn run(&mut self, frames: usize) -> Vec<Frame> {
        let (mut all, mut flow) = (Vec::new(), Flow::Continue);
        while all.len() < frames && flow == Flow::Continue {
            self.block.wait_for_files();
            flow = self.block.run_with(None, |_| {}, |it| all.extend_from_slice(it.signal(self.out).numbers()));
        }
        all
    }

    fn finish(self) -> Report {
        let ended = self.block.finish();
        ended.result.unwrap();
        ended.report
    }
}

fn column(frames: &[Frame], output: usize) -> Vec<f32> {
    frames.iter().map(|frame| frame[output]).collect()
}

fn peak(samples: &[f32]) -> f32 {
    samples.iter().fold(0.0, |most, sample| sample.abs().max(most))
}

fn decibels(amplitude: impl Into<f64>) -> f64 {
    20.0 * amplitude.into().abs().log10()
}

#[track_caller]
fn assert_near(found: &[f32], wanted: &[f32]) {
    let is_near = found.len() == wanted.len() && found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_near, "{found:?} should be {wanted:?}");
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}
