//! A mixing console whose signal path is plain C.
//!
//! A [`Console`] is what a console file says. A [`Mixer`] wires it to a stream. While that runs, other threads
//! move the controls and read the meters through a [`Desk`].

mod console;
mod controls;
mod desk;
mod insert;
mod layout;
mod meters;
mod oscillator;
mod path;
mod remote;
mod rig;
mod settings;
mod watch;
mod wiring;

use anyhow::Result;
use loopcast_compiler::{Compiled, MathMode};
use loopcast_formats::wav::USUAL_RATE;
use loopcast_stream::{Length, Setup, Stream};

pub use console::Console;
pub use desk::{Desk, Operator};
pub use meters::{Meter, Meters};

use layout::Layout;
use path::Path;
use rig::Rig;

/// The source of the signal path.
pub const SIGNAL_PATH: &str = include_str!("../c/mixer.c");

const MOST_CHANNELS: usize = 4096;
/// Of each channel.
const INPUTS: usize = 7;
const BANDS: usize = 4;
const BUSES: usize = 16;
/// The two sides of the main mix, and the buses.
const OUTPUTS: usize = 2 + BUSES;

/// A console whose files and ports are open, and whose signal path is compiled.
pub struct Mixer {
    /// The caller may still choose the pace, the length and the cores.
    pub setup: Setup,
    /// The code for the setup. All of it has checks.
    pub compiled: Compiled,
    /// Whether JACK is its clock.
    pub has_ports: bool,
    /// The controls, which wait for the stream.
    pub panel: Panel,
}

/// The controls of a mixer whose stream is not open yet.
pub struct Panel {
    console: Console,
    rig: Rig,
}

impl Mixer {
    /// Whatever is wrong with the console is found before the time is spent on compiling.
    pub fn new(console: Console, math: MathMode) -> Result<Self> {
        let mut notes = Vec::new();
        let layout = Layout::of(&console, &mut |note| notes.push(note))?;
        let (path, signature) = Path::read(&console, &layout, &mut |note| notes.push(note))?;
        let mut setup = Setup::new(signature);
        notes.into_iter().for_each(|note| setup.note(note));
        let has_ports = wiring::wire(&console, &layout, &mut setup)?;
        let rate = setup.rate().unwrap_or(USUAL_RATE) as f64;
        let longest = layout.stems.iter().map(|stem| stem.frames).max().filter(|_| layout.ports.is_empty());
        setup.length = longest.map(|frames| Length::Seconds(frames as f64 / rate));
        let rig = Rig { strips: layout.strips, inputs: layout.inputs, effects: path.effects.clone(), rate };
        rig.check(&console)?.into_iter().for_each(|note| setup.note(note));
        rig.initialise(&console, &mut setup)?;
        Ok(Self { compiled: path.compile(math)?, setup, has_ports, panel: Panel { console, rig } })
    }
}

impl Panel {
    /// The stream must be the one that the mixer's setup opened into.
    pub fn attach(self, stream: &Stream) -> Desk {
        Desk::new(self.console, self.rig, stream)
    }
}
