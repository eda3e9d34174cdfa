//! Test signals, which are written into each block as a sound card's samples would be.

use std::f64::consts::TAU;
use std::ops::Range;

/// The peak of every test signal: -20 dB.
const LEVEL: f32 = 0.1;
/// Each frame of noise is a stretch of one table, from any of so many places.
const NOISE_PLACES: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestSignal {
    /// White, and different on each input.
    Noise,
    /// A sine of so many hertz.
    Tone(f64),
}

impl TestSignal {
    /// Reads what follows `test:`.
    pub fn named(word: &str) -> Result<Self, &'static str> {
        match word.parse() {
            Ok(frequency) if (1.0..=100_000.0).contains(&frequency) => Ok(Self::Tone(frequency)),
            _ if word == "noise" => Ok(Self::Noise),
            _ => Err(r#"a test signal is "test:noise", or a tone of 1 to 100000 Hz such as "test:440""#),
        }
    }
}

/// The test signals of all inputs. It gives the same samples on every run, at any size of block.
pub struct Oscillator {
    /// Neighbours in a frame that have one signal.
    runs: Vec<(Range<usize>, TestSignal)>,
    noise: Vec<f32>,
    random: fastrand::Rng,
    rate: f64,
    frame: u64,
}

impl Oscillator {
    /// Each signal comes with its place in a frame.
    pub fn new(mut signals: Vec<(usize, TestSignal)>, rate: f64) -> Self {
        signals.sort_by_key(|it| it.0);
        let runs = signals.chunk_by(|a, b| (a.0 + 1, a.1) == *b).map(|it| (it[0].0..it[0].0 + it.len(), it[0].1));
        let (mut random, width) = (fastrand::Rng::with_seed(1), signals.last().map_or(0, |it| it.0 + 1));
        let noise = (0..NOISE_PLACES + width).map(|_| LEVEL * (2.0 * random.f32() - 1.0)).collect();
        Self { runs: runs.collect(), noise, random, rate, frame: 0 }
    }

    /// Fills its places in frames of `width` numbers. It is on the block path.
    pub fn fill(&mut self, frames: &mut [f32], width: usize) {
        for frame in frames.chunks_exact_mut(width) {
            let noise = &self.noise[self.random.u32(..NOISE_PLACES as u32) as usize..];
            for (places, signal) in &self.runs {
                let samples = &mut frame[places.clone()];
                match signal {
                    TestSignal::Noise => samples.copy_from_slice(&noise[places.clone()]),
                    TestSignal::Tone(frequency) => {
                        let turns = (self.frame as f64 * frequency / self.rate).fract();
                        samples.fill(LEVEL * (TAU * turns).sin() as f32);
                    }
                }
            }
            self.frame += 1;
        }
    }
}
