//! The console file. It is a stored format: every later release must read version 1 as this one does.

mod numbering;
mod read;
mod tree;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use loopcast_compiler::explain::quote;
use loopcast_formats::text::suggest;
use loopcast_ir::Site;

use crate::BUSES;
use crate::controls::{Control, Controls, Owner};
use crate::oscillator::TestSignal;
pub(crate) use numbering::range;
pub(crate) use tree::Place;

const MOST_BYTES: u64 = 16 << 20;

/// What a console file says.
#[derive(Clone, Debug, Default)]
pub struct Console {
    pub(crate) file: PathBuf,
    pub(crate) text: String,
    pub(crate) rate: Option<Placed<u32>>,
    pub(crate) block: Option<Placed<usize>>,
    /// The name of the JACK client.
    pub(crate) client: Option<Placed<String>>,
    /// The user's copy of the signal path.
    pub(crate) path: Option<Placed<PathBuf>>,
    pub(crate) channels: BTreeMap<usize, Channel>,
    pub(crate) buses: BTreeMap<usize, Bus>,
    pub(crate) main: Vec<Placed<Output>>,
    pub(crate) controls: Controls,
    pub(crate) places: BTreeMap<(Owner, Control), Place>,
}

/// A value, and where it is written.
#[derive(Clone, Debug)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Channel {
    /// The first table that has it.
    pub place: Place,
    pub name: Option<String>,
    pub inputs: BTreeMap<usize, Placed<Input>>,
    pub insert: Option<Placed<Insert>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    File {
        path: PathBuf,
        part: Part,
    },
    /// A JACK port of the mixer's own, and the port that it is connected to.
    Port(Option<String>),
    Test(TestSignal),
}

/// Which of a file's channels are meant. They count from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Part {
    All,
    One(usize),
    /// That at `index` if the file has `count` channels, and otherwise all.
    Dealt {
        index: usize,
        count: usize,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Insert {
    pub file: PathBuf,
    pub function: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Bus {
    pub name: Option<String>,
    /// Where it is said that the next bus is this one's right side.
    pub stereo: Option<Place>,
    pub outputs: Vec<Placed<Output>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Output {
    File {
        path: PathBuf,
        bits: usize,
    },
    /// As for an input.
    Port(Option<String>),
}

impl Console {
    /// Reads a console file. No file that it names is opened yet.
    pub fn read(file: &Path) -> Result<Self> {
        Self::parse(file, text_of(file)?)
    }

    /// Takes the text of a console file, whose paths are relative to `file`.
    pub fn parse(file: &Path, text: String) -> Result<Self> {
        let mut console = Self { file: file.into(), text, ..Self::default() };
        match tree::parse(&console.text).and_then(|root| console.take(&root)) {
            Ok(()) => Ok(console),
            Err(fault) => Err(console.fault(&fault.place, fault.message)),
        }
    }

    fn line(&self, place: &Place) -> usize {
        1 + self.text.bytes().take(place.start).filter(|&byte| byte == b'\n').count()
    }

    /// Such as `console.toml:12`.
    pub(crate) fn origin(&self, place: &Place) -> String {
        format!("{}:{}", self.file.display(), self.line(place))
    }

    /// An error that names and shows its line.
    pub(crate) fn fault(&self, place: &Place, message: impl std::fmt::Display) -> Error {
        let heading = format!("{}: {message:#}", self.origin(place));
        let (before, rest) = self.text.split_at_checked(place.start).unwrap_or_default();
        let column = before.rsplit('\n').next().unwrap_or_default().len();
        let line = rest.lines().next().unwrap_or_default();
        // The whole line is shown, and a file that is no console at all may have very long ones.
        if *place == (0..0) || column + line.len() > 400 || heading.contains('\n') {
            return anyhow!(heading);
        }
        let text = line.get(..place.len()).unwrap_or(line).into();
        let file = self.file.to_string_lossy().into();
        anyhow!(quote(
            &heading,
            &Site { file, line: self.line(place) as u32, column: column as u32 + 1, text, stage: Default::default() }
        ))
    }

    pub(crate) fn is_stereo(&self, bus: usize) -> bool {
        self.buses.get(&bus).is_some_and(|bus| bus.stereo.is_some())
    }

    /// Finds a bus by its number or name.
    pub(crate) fn bus(&self, word: &str) -> Result<usize, String> {
        let names = || self.buses.iter().filter_map(|(&number, bus)| Some((bus.name.as_deref()?, number)));
        let number = word.parse().ok().filter(|number| (1..=BUSES).contains(number));
        match number.or_else(|| Some(names().find(|it| it.0 == word)?.1)) {
            Some(bus) if self.is_stereo(bus - 1) => Err(format!("bus {bus} is the right side of bus {}", bus - 1)),
            Some(bus) => Ok(bus),
            None if range(word).is_some() => Err(format!("there is no bus {word}; they are 1 to {BUSES}")),
            None => {
                let hint = suggest(word, names().map(|it| it.0), "the names of buses are:");
                Err(format!("there is no bus `{}`; {hint}", word.escape_debug()))
            }
        }
    }

    /// All that is settled when the mixer starts, each with what users call it.
    fn wiring(&self) -> BTreeMap<String, Placed<String>> {
        fn shown<T: std::fmt::Debug>(it: &Placed<T>) -> Placed<String> {
            Placed { value: format!("{:?}", it.value), place: it.place.clone() }
        }
        let mark = |place: &Place| Placed { value: String::new(), place: place.clone() };
        let mut all = BTreeMap::new();
        all.extend(self.rate.iter().map(|it| ("`rate`".into(), shown(it))));
        all.extend(self.block.iter().map(|it| ("`block`".into(), shown(it))));
        all.extend(self.client.iter().map(|it| ("`client`".into(), shown(it))));
        all.extend(self.path.iter().map(|it| ("`path`".into(), shown(it))));
        all.extend(self.main.iter().zip(1..).map(|(it, at)| (format!("output {at} of the main mix"), shown(it))));
        for (number, Channel { place, inputs, insert, .. }) in &self.channels {
            all.insert(format!("channel {number}"), mark(place));
            all.extend(inputs.iter().map(|(at, it)| (format!("input {at} of channel {number}"), shown(it))));
            all.extend(insert.iter().map(|it| (format!("the insert of channel {number}"), shown(it))));
        }
        for (number, Bus { stereo, outputs, .. }) in &self.buses {
            all.extend(stereo.iter().map(|place| (format!("the right side of bus {number}"), mark(place))));
            all.extend(outputs.iter().zip(1..).map(|(it, at)| (format!("output {at} of bus {number}"), shown(it))));
        }
        all
    }

    /// Fails if this console differs from the one that is running in more than controls and names.
    pub(crate) fn check_same_wiring(&self, running: &Self) -> Result<()> {
        let (new, old) = (self.wiring(), running.wiring());
        let advice = "which cannot happen while the mixer runs; undo that, or start the mixer again";
        if let Some((what, it)) = new.iter().find(|(what, it)| old.get(*what).map(|it| &it.value) != Some(&it.value)) {
            let verb = if old.contains_key(what) { "changes" } else { "adds" };
            return Err(self.fault(&it.place, format!("this {verb} {what}, {advice}")));
        }
        let gone = old.keys().find(|what| !new.contains_key(*what));
        gone.map_or(Ok(()), |what| Err(anyhow!("{}: the edit removes {what}, {advice}", self.file.display())))
    }
}

/// A file's text, in UTF-8 or as its byte-order mark says.
pub(crate) fn text_of(file: &Path) -> Result<String> {
    let read = || {
        ensure!(file.metadata()?.is_file(), "it is not a regular file");
        ensure!(file.metadata()?.len() <= MOST_BYTES, "a console file may have at most 16 MB");
        let mut bytes = Vec::new();
        let opened = File::open(file)?.take(MOST_BYTES);
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(opened).read_to_end(&mut bytes)?;
        String::from_utf8(bytes).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            anyhow!("line {line} is not UTF-8 text, which TOML must be")
        })
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}
