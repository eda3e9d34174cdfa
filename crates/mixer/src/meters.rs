//! What the meters read, and how a terminal shows it.

use std::path::Path;

use crate::console::{Console, Input, Placed};
use crate::controls::{Control, Controls, Owner};
use crate::settings::{Strip, output_of};
use crate::{BUSES, OUTPUTS};

/// The rows of the signal path's meters.
pub(crate) const READINGS: usize = 4;
/// The row that counts samples which were silenced.
pub(crate) const FAULTS: usize = 3;
/// The foot of a bar, in dB.
const FOOT: f64 = -60.0;
const NAME_WIDTH: usize = 12;
/// A name, a bar of 20, and the figures.
const CELL_WIDTH: usize = 52;

/// One meter. Levels are in dB below full scale, and minus infinity for silence.
#[derive(Clone, Debug)]
pub struct Meter {
    /// The number of its channel or bus; 0 for the main mix.
    pub number: usize,
    /// Its name, or else its stem's. It may be empty.
    pub name: String,
    /// The recent peak. A channel's is taken before its insert and fader.
    pub peak: f64,
    /// The highest peak so far.
    pub highest: f64,
    /// By how many dB the compressor lowers it now.
    pub reduction: f64,
    /// How many samples were silenced because they were not numbers, or absurdly large.
    pub faults: u64,
    /// Whether it is muted.
    pub is_muted: bool,
    /// Whether it is soloed.
    pub is_soloed: bool,
}

/// All meters at one moment. A stereo meter shows its louder side.
#[derive(Clone, Debug)]
pub struct Meters {
    /// In the order of their numbers.
    pub channels: Vec<Meter>,
    /// Those that the console describes or that have carried a signal.
    pub buses: Vec<Meter>,
    /// The main mix.
    pub main: Meter,
}

impl Meters {
    pub(crate) fn new(console: &Console, controls: &Controls, strips: &[Strip], own: &[f32], outputs: &[f32]) -> Self {
        let meter = |owner, number, name: String, rows: &[f32], columns: std::ops::Range<usize>| {
            let row = |row: usize| rows[row * rows.len() / READINGS..][columns.clone()].iter().map(|&it| f64::from(it));
            let most = |at| row(at).fold(0.0, f64::max);
            Meter {
                number,
                name,
                peak: 20.0 * most(0).log10(),
                highest: 20.0 * most(1).log10(),
                reduction: 20.0 * most(2) * std::f64::consts::LOG10_E,
                faults: row(FAULTS).sum::<f64>() as u64,
                is_muted: controls.is_on(owner, Control::Mute),
                is_soloed: controls.is_on(owner, Control::Solo),
            }
        };
        debug_assert_eq!(outputs.len(), READINGS * OUTPUTS);
        let channels = console.channels.iter().map(|(&number, channel)| {
            let stem = |input: &Placed<Input>| match &input.value {
                Input::File { path, .. } => Path::file_stem(path).map(|it| it.to_string_lossy().into()),
                Input::Port(_) | Input::Test(_) => None,
            };
            let name = channel.name.clone().or_else(|| channel.inputs.values().find_map(stem));
            let [first, end] = [number, number + 1].map(|it| strips.partition_point(|strip| strip.channel < it));
            meter(Owner::Channel(number), number, name.unwrap_or_default(), own, first..end)
        });
        let buses = (1..=BUSES).filter(|&bus| !console.is_stereo(bus - 1)).map(|bus| {
            let name = console.buses.get(&bus).and_then(|bus| bus.name.clone()).unwrap_or_default();
            let columns = output_of(bus)..output_of(bus) + 1 + usize::from(console.is_stereo(bus));
            meter(Owner::Bus(bus), bus, name, outputs, columns)
        });
        Self {
            channels: channels.collect(),
            buses: buses.filter(|it| console.buses.contains_key(&it.number) || it.highest.is_finite()).collect(),
            main: meter(Owner::Main, 0, String::new(), outputs, 0..2),
        }
    }

    /// Lines for a terminal of this size. Where bars do not fit, each channel is one character.
    pub fn draw(&self, width: usize, height: usize) -> Vec<String> {
        let buses = || self.buses.iter().map(|it| it.bar(&format!("bus {}", it.number)));
        let outputs = in_columns([self.main.bar("main")].into_iter().chain(buses()).collect(), width);
        let channels = in_columns(self.channels.iter().map(|it| it.bar(&it.number.to_string())).collect(), width);
        let brief_channels = in_brief("", &self.channels, width);
        let brief_outputs = [vec![self.main.bar("main")], in_brief("bus ", &self.buses, width)].concat();
        let choices = [[&outputs, &channels], [&outputs, &brief_channels], [&brief_outputs, &brief_channels]];
        let chosen = choices.iter().find(|[top, rest]| top.len() + rest.len() <= height).unwrap_or(&choices[2]);
        chosen.iter().copied().flatten().take(height).map(|line| line.chars().take(width).collect()).collect()
    }
}

fn in_columns(cells: Vec<String>, width: usize) -> Vec<String> {
    let rows = cells.len().div_ceil((width / CELL_WIDTH).max(1));
    let row = |row| cells.iter().skip(row).step_by(rows).map(|cell| format!("{cell:CELL_WIDTH$}")).collect::<String>();
    (0..rows).map(|at| row(at).trim_end().into()).collect()
}

/// Groups of eight, after the number of the row's first.
fn in_brief(kind: &str, meters: &[Meter], width: usize) -> Vec<String> {
    let groups = 1 << (width.saturating_sub(7) / 9).max(1).ilog2();
    let row = |meters: &[Meter]| {
        let groups: Vec<String> = meters.chunks(8).map(|group| group.iter().map(Meter::glyph).collect()).collect();
        format!("{:>6} {}", format!("{kind}{}", meters[0].number), groups.join(" "))
    };
    meters.chunks(8 * groups).map(row).collect()
}

impl Meter {
    /// The peak in so many steps.
    fn steps(&self, most: usize) -> usize {
        ((1.0 - self.peak / FOOT).clamp(0.0, 1.0) * most as f64).ceil() as usize
    }

    fn glyph(&self) -> char {
        match self {
            Self { is_soloed: true, .. } => 'S',
            Self { is_muted: true, .. } => 'M',
            _ if self.peak > 0.0 => '!',
            _ => ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'][self.steps(8)],
        }
    }

    fn bar(&self, label: &str) -> String {
        let name: String = self.name.chars().take(NAME_WIDTH).collect();
        let bar = "█".repeat(self.steps(20)) + &"·".repeat(20 - self.steps(20));
        let over = if self.highest > 0.0 { '!' } else { ' ' };
        let peak = if self.peak > -99.0 { format!("{:.0}", self.peak) } else { String::new() };
        let reduction = if self.reduction >= 0.5 { format!("↓{:.0}", self.reduction) } else { String::new() };
        let switch = if self.is_soloed || self.is_muted { self.glyph() } else { ' ' };
        format!("{label:>6} {name:NAME_WIDTH$} {bar}{over}{peak:>3} {reduction:3} {switch}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meters(channels: usize) -> Meters {
        let meter = |number| Meter {
            number,
            name: "a name that is too long".into(),
            peak: -30.0,
            highest: 1.0,
            reduction: 4.2,
            faults: 0,
            is_muted: number == 2,
            is_soloed: false,
        };
        Meters { channels: (1..=channels).map(meter).collect(), buses: (1..=16).map(meter).collect(), main: meter(0) }
    }

    #[test]
    fn a_few_channels_get_bars() {
        assert_eq!(meters(2).draw(80, 22)[18], "     2 a name that  ██████████··········!-30 ↓4  M");
    }

    #[test]
    fn every_one_of_256_channels_fits_a_small_terminal() {
        let lines = meters(256).draw(80, 22);
        assert!(lines.len() <= 22 && lines.iter().all(|line| line.chars().count() <= 80));
        assert_eq!(lines.concat().matches('▄').count(), 255);
        assert!(lines.last().unwrap().starts_with("   193 ▄▄▄▄▄▄▄▄ ▄"));
        assert_eq!(meters(256).draw(0, 0), [""; 0]);
    }
}
