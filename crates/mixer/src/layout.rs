//! Which strips the channels take up, and where each stem and port goes among their inputs.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use loopcast_formats::wav::Reader;

use crate::MOST_CHANNELS;
use crate::console::{Console, Input, Part, Place};
use crate::oscillator::TestSignal;
use crate::settings::Strip;

/// The shape of the signal path's `in[frames][inputs][strips]`, and what fills it.
#[derive(Default)]
pub struct Layout {
    pub strips: Vec<Strip>,
    /// The most that a channel has.
    pub inputs: usize,
    /// Each file once.
    pub stems: Vec<Stem>,
    pub ports: Vec<InputPort>,
    /// Each with its place in a frame of `in`.
    pub tests: Vec<(usize, TestSignal)>,
}

pub struct Stem {
    pub path: PathBuf,
    /// Where it is first named.
    pub place: Place,
    pub rate: usize,
    pub frames: u64,
    channels: usize,
    /// Each of its channels that is used, with a number's place in a frame of `in`.
    pub pairs: Vec<(usize, usize)>,
}

pub struct InputPort {
    pub name: String,
    pub peer: Option<String>,
    pub place: Place,
    /// Its place in a frame of `in`.
    pub element: usize,
}

/// What one input takes: some channels of a stem, a port or a test signal.
enum Feed<'a> {
    Stem(usize, std::ops::Range<usize>),
    Port(&'a Option<String>, &'a Place),
    Test(TestSignal),
}

impl Layout {
    /// Reads the stems' headers. `note` is told of channels that are summed.
    pub fn of(console: &Console, note: &mut dyn FnMut(String)) -> Result<Self> {
        let (mut layout, mut known) = (Self::default(), HashMap::new());
        let mut feeds = BTreeMap::new();
        for (&channel, settings) in &console.channels {
            let mut width = 1;
            for (&number, input) in &settings.inputs {
                let feed = match &input.value {
                    Input::Port(peer) => Feed::Port(peer, &input.place),
                    Input::Test(signal) => Feed::Test(*signal),
                    Input::File { path, part } => {
                        let fault = |error| console.fault(&input.place, error);
                        let stem = match known.get(path) {
                            Some(&stem) => stem,
                            None => layout.add_stem(console, path, &input.place).map_err(fault)?,
                        };
                        known.insert(path, stem);
                        let used = layout.stems[stem].channels_of(*part).map_err(fault)?;
                        if used.len() > 2 {
                            let (file, count) = (path.display(), used.len());
                            note(format!(
                                "channel {channel} sums the {count} channels of {file} to mono, after its insert"
                            ));
                        }
                        width = width.max(used.len());
                        Feed::Stem(stem, used)
                    }
                };
                layout.inputs = layout.inputs.max(number);
                feeds.insert((channel, number), feed);
            }
            layout.strips.extend((0..width).map(|side| Strip { channel, side: (width == 2).then_some(side) }));
            if layout.strips.len() > 2 * MOST_CHANNELS {
                let message = format!("the stems so far have more than {} channels in all", 2 * MOST_CHANNELS);
                return Err(console.fault(&settings.place, message));
            }
        }
        layout.inputs = layout.inputs.max(1);
        feeds.into_iter().try_for_each(|((channel, number), feed)| layout.connect(console, channel, number, feed))?;
        Ok(layout)
    }

    fn add_stem(&mut self, console: &Console, path: &Path, place: &Place) -> Result<usize> {
        let header = loopcast_formats::open(path).and_then(Reader::new);
        let Reader { rate, channels, frames, .. } =
            header.with_context(|| format!("cannot read {}", path.display()))?;
        let stated = console.rate.as_ref().map(|it| (it.value as usize, "the console's `rate`".to_string()));
        let first = || self.stems.first().map(|it| (it.rate, it.path.display().to_string()));
        if let Some((other, whose)) = stated.or_else(first).filter(|it| it.0 != rate) {
            bail!("{} is at {rate} Hz, but {whose} is at {other} Hz; resample it first", path.display());
        }
        self.stems.push(Stem { path: path.into(), place: place.clone(), rate, frames, channels, pairs: Vec::new() });
        Ok(self.stems.len() - 1)
    }

    fn connect(&mut self, console: &Console, channel: usize, input: usize, feed: Feed) -> Result<()> {
        let strip = self.strips.partition_point(|strip| strip.channel < channel);
        let (first, is_stereo) = ((input - 1) * self.strips.len() + strip, self.strips[strip].side.is_some());
        match feed {
            Feed::Port(_, place) if is_stereo => {
                return Err(console.fault(place, "a port is mono, but a stem makes this channel stereo"));
            }
            Feed::Port(peer, place) => {
                let name = format!("channel{channel}_{input}");
                self.ports.push(InputPort { name, peer: peer.clone(), place: place.clone(), element: first });
            }
            Feed::Test(signal) => self.tests.extend((first..=first + usize::from(is_stereo)).map(|at| (at, signal))),
            Feed::Stem(stem, used) if is_stereo => {
                self.stems[stem].pairs.extend([(used.start, first), (used.end - 1, first + 1)]);
            }
            Feed::Stem(stem, used) => self.stems[stem].pairs.extend(used.zip(first..)),
        }
        Ok(())
    }
}

impl Stem {
    fn channels_of(&self, part: Part) -> Result<std::ops::Range<usize>> {
        Ok(match part {
            Part::One(number) if number > self.channels => {
                bail!("{} has no channel {number}, only {}", self.path.display(), self.channels)
            }
            Part::One(number) => number - 1..number,
            Part::Dealt { index, count } if count == self.channels => index - 1..index,
            Part::All | Part::Dealt { .. } => 0..self.channels,
        })
    }
}
