//! What can be changed while the mixer runs. The console file and OSC name a control by the same words.

use std::collections::BTreeMap;

use loopcast_formats::text::suggest;

use crate::{BANDS, INPUTS};

/// What a control belongs to. Numbers count from 1, as users see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Channel(usize),
    Bus(usize),
    Main,
}

/// A knob or a switch. Inputs, bands and buses count from 1.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Control {
    Trim,
    Invert,
    InputTrim(usize),
    InputInvert(usize),
    Highpass,
    Shape(usize),
    Frequency(usize),
    Gain(usize),
    Q(usize),
    BandBypass(usize),
    Threshold,
    Ratio,
    Attack,
    Release,
    Makeup,
    CompressorBypass,
    /// One of the insert's.
    Parameter(String),
    Fader,
    Pan,
    Mute,
    Solo,
    ToMain,
    Send(usize),
    Pre(usize),
}

/// The values of [`Control::Shape`], by number.
pub const SHAPES: [&str; 3] = ["bell", "low-shelf", "high-shelf"];
const BAND_FREQUENCIES: [f64; BANDS] = [100.0, 500.0, 2000.0, 8000.0];

/// A value as it was written or sent.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    Numbers(Vec<f64>),
    Switch(bool),
    Word(String),
}

/// What is wrong with the word at some depth of a path.
pub struct BadWord {
    pub depth: usize,
    pub message: String,
}

const CHANNEL_KEYS: &[&str] = &[
    "name",
    "input",
    "trim",
    "invert",
    "highpass",
    "eq",
    "compressor",
    "insert",
    "parameters",
    "fader",
    "pan",
    "mute",
    "solo",
    "main",
    "send",
];
const BUS_KEYS: &[&str] = &["name", "stereo", "output", "fader", "pan", "mute", "main"];
const MAIN_KEYS: &[&str] = &["output", "fader", "mute"];
const INPUT_KEYS: &[&str] = &["from", "channel", "trim", "invert"];
const BAND_KEYS: &[&str] = &["type", "frequency", "gain", "q", "bypass"];
const COMPRESSOR_KEYS: &[&str] = &["threshold", "ratio", "attack", "release", "makeup", "bypass"];
const SEND_KEYS: &[&str] = &["level", "pre"];

/// Says that a key is not one of these.
pub fn unknown_key(key: &str, keys: &[&str]) -> String {
    format!("there is no key `{}` here; {}", key.escape_debug(), suggest(key, keys.iter().copied(), "there are"))
}

/// Reads the number of an input or a band.
pub fn ordinal(word: &str, what: &str, most: usize) -> Result<usize, String> {
    let number = word.parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| format!("there is no {what} `{}`; a channel's {what}s are 1 to {most}", word.escape_debug()))
}

impl Control {
    /// The control at a path such as `eq`, `2`, `gain`. `bus` finds a bus by its number or name.
    pub fn named(owner: Owner, path: &[&str], bus: impl Fn(&str) -> Result<usize, String>) -> Result<Self, BadWord> {
        let at = |depth: usize| move |message| BadWord { depth, message };
        let key = |depth: usize, keys: &[&str]| match path.get(depth) {
            Some(key) if keys.contains(key) => Ok(*key),
            Some(key) => Err(at(depth)(unknown_key(key, keys))),
            None => Err(at(depth.saturating_sub(1))(format!("this needs one of the keys {}", keys.join(", ")))),
        };
        let second = |what: &str| {
            path.get(1).copied().ok_or_else(|| at(0)(format!("`{0}` needs {what}, as in `{0}.1`", path[0])))
        };
        let fixed = |depth: usize| at(depth)(format!("`{}` cannot change while the mixer runs", path[depth]));
        let keys = match owner {
            Owner::Channel(_) => CHANNEL_KEYS,
            Owner::Bus(_) => BUS_KEYS,
            Owner::Main => MAIN_KEYS,
        };
        let (control, length) = match key(0, keys)? {
            "trim" => (Self::Trim, 1),
            "invert" => (Self::Invert, 1),
            "highpass" => (Self::Highpass, 1),
            "fader" => (Self::Fader, 1),
            "pan" => (Self::Pan, 1),
            "mute" => (Self::Mute, 1),
            "solo" => (Self::Solo, 1),
            "main" => (Self::ToMain, 1),
            "input" => {
                let input = ordinal(second("an input's number")?, "input", INPUTS).map_err(at(1))?;
                match key(2, INPUT_KEYS)? {
                    "trim" => (Self::InputTrim(input), 3),
                    "invert" => (Self::InputInvert(input), 3),
                    _ => return Err(fixed(2)),
                }
            }
            "eq" => {
                let band = ordinal(second("a band's number")?, "band", BANDS).map_err(at(1))?;
                let control = match key(2, BAND_KEYS)? {
                    "type" => Self::Shape,
                    "frequency" => Self::Frequency,
                    "gain" => Self::Gain,
                    "q" => Self::Q,
                    _ => Self::BandBypass,
                };
                (control(band), 3)
            }
            "compressor" => match key(1, COMPRESSOR_KEYS)? {
                "threshold" => (Self::Threshold, 2),
                "ratio" => (Self::Ratio, 2),
                "attack" => (Self::Attack, 2),
                "release" => (Self::Release, 2),
                "makeup" => (Self::Makeup, 2),
                _ => (Self::CompressorBypass, 2),
            },
            "parameters" => {
                let name = path.get(1).ok_or_else(|| at(0)("`parameters` needs a parameter's name".into()))?;
                (Self::Parameter(name.to_string()), 2)
            }
            "send" => {
                let bus = bus(second("a bus")?).map_err(at(1))?;
                match path.len() {
                    2 => (Self::Send(bus), 2),
                    _ if key(2, SEND_KEYS)? == "level" => (Self::Send(bus), 3),
                    _ => (Self::Pre(bus), 3),
                }
            }
            _ => return Err(fixed(0)),
        };
        if path.len() > length {
            return Err(at(length - 1)(format!("`{}` takes one value, not a list or a table", path[length - 1])));
        }
        Ok(control)
    }

    /// The numbers that stand for a value. The error completes "`key` must be ...".
    pub fn accept(&self, given: &Given) -> Result<Vec<f64>, String> {
        let number = match given {
            Given::Numbers(numbers) if numbers.len() == 1 => Some(numbers[0]),
            _ => None,
        };
        let between = |low: f64, high: f64, unit: &str| {
            number.filter(|it| (low..=high).contains(it)).ok_or_else(|| format!("a number from {low} to {high}{unit}"))
        };
        let number = match (self, given) {
            (Self::Parameter(_), Given::Numbers(numbers)) if numbers.iter().all(|it| it.is_finite()) => {
                return Ok(numbers.clone());
            }
            (Self::Parameter(_), &Given::Switch(on)) => Ok(f64::from(on)),
            (Self::Parameter(_), _) => Err("a finite number, or a list of them".into()),
            (Self::Shape(_), _) => {
                let is_given = |at: &usize| *given == Given::Word(SHAPES[*at].into()) || number == Some(*at as f64);
                let found = (0..SHAPES.len()).find(is_given).map(|at| at as f64);
                found.ok_or_else(|| r#""bell", "low-shelf" or "high-shelf""#.into())
            }
            (Self::Highpass, _) if *given == Given::Switch(false) || number == Some(0.0) => Ok(0.0),
            (Self::Highpass, _) => between(10.0, 40_000.0, " (Hz), or false"),
            (Self::Frequency(_), _) => between(10.0, 40_000.0, " (Hz)"),
            (Self::Trim | Self::InputTrim(_), _) => between(f64::NEG_INFINITY, 60.0, " (dB)"),
            (Self::Fader | Self::Send(_), _) => between(f64::NEG_INFINITY, 20.0, " (dB)"),
            (Self::Gain(_), _) => between(-30.0, 30.0, " (dB)"),
            (Self::Q(_), _) => between(0.1, 30.0, ""),
            (Self::Threshold, _) => between(-70.0, 20.0, " (dB)"),
            (Self::Ratio, _) => between(1.0, f64::INFINITY, ""),
            (Self::Attack, _) => between(0.0, 500.0, " (ms)"),
            (Self::Release, _) => between(1.0, 5000.0, " (ms)"),
            (Self::Makeup, _) => between(-20.0, 40.0, " (dB)"),
            (Self::Pan, _) => between(-1.0, 1.0, " (left to right)"),
            (_, &Given::Switch(on)) => Ok(f64::from(on)),
            // Most OSC controllers send their buttons as numbers.
            _ => number.filter(|it| [0.0, 1.0].contains(it)).ok_or_else(|| "true or false".into()),
        };
        number.map(|it| vec![it])
    }

    fn default(&self, owner: Owner) -> f64 {
        match *self {
            Self::Frequency(band) => BAND_FREQUENCIES[band - 1],
            Self::Q(_) => std::f64::consts::FRAC_1_SQRT_2,
            Self::Ratio => 1.0,
            Self::Attack => 10.0,
            Self::Release => 100.0,
            Self::ToMain => f64::from(matches!(owner, Owner::Channel(_))),
            Self::Send(_) => f64::NEG_INFINITY,
            _ => 0.0,
        }
    }

    /// The band that it belongs to, if any.
    pub fn band(&self) -> Option<usize> {
        match *self {
            Self::Shape(band) | Self::Frequency(band) | Self::Gain(band) | Self::Q(band) | Self::BandBypass(band) => {
                Some(band)
            }
            _ => None,
        }
    }
}

impl std::fmt::Display for Given {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Numbers(numbers) if numbers.len() == 1 => write!(out, "{}", numbers[0]),
            Self::Numbers(numbers) => write!(out, "{} numbers", numbers.len()),
            Self::Switch(on) => write!(out, "{on}"),
            Self::Word(word) => write!(out, "the text {word:?}"),
        }
    }
}

/// The controls that have been set. The others are at their defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controls(BTreeMap<Owner, BTreeMap<Control, Vec<f64>>>);

impl Controls {
    pub fn set(&mut self, owner: Owner, control: Control, numbers: Vec<f64>) {
        self.0.entry(owner).or_default().insert(control, numbers);
    }

    /// Puts some of an owner's controls back to their defaults.
    pub fn reset(&mut self, owner: Owner, which: impl Fn(&Control) -> bool) {
        self.0.entry(owner).or_default().retain(|control, _| !which(control));
    }

    pub fn numbers(&self, owner: Owner, control: &Control) -> Option<&[f64]> {
        Some(self.0.get(&owner)?.get(control)?)
    }

    pub fn get(&self, owner: Owner, control: Control) -> f64 {
        self.numbers(owner, &control).map_or_else(|| control.default(owner), |numbers| numbers[0])
    }

    pub fn is_on(&self, owner: Owner, control: Control) -> bool {
        self.get(owner, control) != 0.0
    }

    pub fn iter(&self) -> impl Iterator<Item = (Owner, &Control, &[f64])> {
        self.0.iter().flat_map(|(&owner, its)| its.iter().map(move |(control, numbers)| (owner, control, &numbers[..])))
    }

    /// Makes the changes that lead from `old` to `new`, and no others. Gives their number.
    pub fn follow(&mut self, old: &Self, new: &Self) -> usize {
        let mut count = 0;
        for (owner, control, _) in old.iter().filter(|(owner, control, _)| new.numbers(*owner, control).is_none()) {
            self.reset(owner, |it| it == control);
            count += 1;
        }
        for (owner, control, numbers) in new.iter().filter(|it| old.numbers(it.0, it.1) != Some(it.2)) {
            self.set(owner, control.clone(), numbers.into());
            count += 1;
        }
        count
    }
}
