//! What a stream is to be. Facts come in any order, each with its origin for messages, and [`Setup::open`] joins them.

mod endpoints;
mod open;
mod shapes;

use std::path::PathBuf;

use loopcast_compiler::{Parameter, Shape, Signature};
use loopcast_formats::number::{element_of, number_for};
use loopcast_formats::{Array, Value};

use crate::block::Tap;
use crate::error::refuse;
use crate::files::Routed;
use crate::{Clock, Direction, Error, Reader, Result, Route, Signal, Writer};

pub use endpoints::{Named, is_device};

/// The frames in a block when nothing says otherwise.
const USUAL_FRAMES: usize = 256;

/// A stream that is being described.
pub struct Setup {
    /// When it ends. Without it, that is with the longest file, unless a device is a source too.
    pub length: Option<Length>,
    /// Whether blocks keep to the clock even with no device, as if live.
    pub paced: bool,
    /// Whether the caller runs the blocks, on a thread of its own.
    pub is_run_by_caller: bool,
    /// The core of the thread that runs blocks, and then one for each worker.
    pub cores: Vec<usize>,
    /// Whether a device gets launches for each block, even if it could have a persistent kernel.
    pub launch_each_block: bool,
    /// Whether the devices of a list take whole blocks in turn, in place of sharing each loop.
    pub alternate: bool,
    /// Whether a live stream locks the process's memory.
    pub may_lock_memory: bool,
    /// The frames in a block, unless something else gives them.
    pub default_frames: usize,
    signature: Signature,
    entries: Vec<Entry>,
    rate: Option<(usize, String)>,
    frames: Option<(usize, String)>,
    clock: Option<(Box<dyn Clock>, String)>,
    devices: Vec<Named>,
    fillers: Vec<Tap>,
    /// Each file, with links followed.
    files: Vec<(PathBuf, Direction, String)>,
    source_bits: Option<u32>,
    notes: Vec<String>,
}

/// How long a stream is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Length {
    /// To the nearest frame.
    Seconds(f64),
    /// So many whole blocks.
    Blocks(u64),
}

/// What a source or sink knows of its size.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    /// Nothing.
    Declared,
    /// The numbers in a frame.
    Channels(usize),
    /// The shape of a block.
    Shape(Vec<usize>),
    /// The elements in a block.
    Count(usize),
}

/// What is known of one parameter.
#[derive(Default)]
struct Entry {
    number: Option<[u8; 8]>,
    array: Option<Array>,
    may_be_zeros: bool,
    extents: Vec<(Extent, String)>,
    is_input: bool,
    is_output: bool,
    /// Whether something other than a file fills it.
    is_live_input: bool,
    is_watched: bool,
    copies: usize,
    least_bytes: usize,
    sources: Vec<Routed<Box<dyn Reader>>>,
    sinks: Vec<Routed<Box<dyn Writer>>>,
}

impl Entry {
    fn is_signal(&self) -> bool {
        self.is_input || self.is_output
    }
}

pub(crate) fn position_among<'a>(all: impl Iterator<Item = &'a Parameter> + Clone, name: &str) -> Result<usize> {
    let names = || all.clone().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
    let unknown =
        || Error::Usage(format!("the function has no parameter `{}`; it has {}", name.escape_debug(), names()));
    all.clone().position(|it| it.name == name).ok_or_else(unknown)
}

impl Setup {
    /// Nothing is known yet.
    pub fn new(signature: Signature) -> Self {
        Self {
            length: None,
            paced: false,
            is_run_by_caller: false,
            cores: Vec::new(),
            launch_each_block: false,
            alternate: false,
            may_lock_memory: true,
            default_frames: USUAL_FRAMES,
            entries: signature.parameters.iter().map(|_| Entry::default()).collect(),
            signature,
            rate: None,
            frames: None,
            clock: None,
            devices: Vec::new(),
            fillers: Vec::new(),
            files: Vec::new(),
            source_bits: None,
            notes: Vec::new(),
        }
    }

    /// The position of the parameter of this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        position_among(self.signature.parameters.iter(), name)
    }

    /// The parameter at a position.
    pub fn parameter(&self, position: usize) -> &Parameter {
        &self.signature.parameters[position]
    }

    /// Frames a second, if something has given them.
    pub fn rate(&self) -> Option<usize> {
        self.rate.as_ref().map(|(rate, _)| *rate)
    }

    /// Gives a number its first value.
    pub fn number(&mut self, position: usize, value: Value) -> Result<()> {
        let parameter = self.parameter(position);
        if parameter.shape != Shape::Number {
            refuse!("`{}` is an array, and is given a number", parameter.text);
        }
        let (bytes, origin) =
            (number_for(parameter, value).map_err(Error::Usage)?, format!("{}={value}", parameter.name));
        if Some(position) == self.frames_position() {
            self.set_frames(value.as_f64() as usize, &origin)?;
        } else if Some(position) == self.number_named("rate") {
            self.set_rate(value.as_f64().round() as usize, &origin)?;
        }
        self.entries[position].number = Some(bytes);
        Ok(())
    }

    /// Gives an array its first value, and by its shape, sizes.
    pub fn array(&mut self, position: usize, array: Array, origin: &str) -> Result<()> {
        self.array_with(position, Extent::Shape(array.shape.clone()), array, origin)
    }

    /// The same for elements that have no shape. They give a size if only one of the array's is unknown.
    pub fn flat_array(&mut self, position: usize, array: Array, origin: &str) -> Result<()> {
        self.array_with(position, Extent::Count(array.shape.iter().product()), array, origin)
    }

    fn array_with(&mut self, position: usize, extent: Extent, array: Array, origin: &str) -> Result<()> {
        self.ensure_array(position)?;
        if array.element != element_of(self.parameter(position)) {
            refuse!("`{}` is given elements of another type by {origin}", self.parameter(position).text);
        }
        let entry = &mut self.entries[position];
        if entry.array.replace(array).is_some() {
            refuse!("`{}` is given twice; keep one", self.parameter(position).name);
        }
        entry.extents.push((extent, origin.into()));
        Ok(())
    }

    /// Lets a `const` array start as zeros, as the others do.
    pub fn zeros(&mut self, position: usize) {
        self.entries[position].may_be_zeros = true;
    }

    /// Gives the frames in a second. All that give them must agree.
    pub fn set_rate(&mut self, rate: usize, origin: &str) -> Result<()> {
        if rate == 0 {
            refuse!("{origin} is no sample rate; it must be at least 1 Hz");
        }
        match self.rate.get_or_insert_with(|| (rate, origin.into())) {
            (known, other) if *known != rate => Err(Error::Signal(format!(
                "the rates differ: {origin} is at {rate} Hz, and {other} is at {known} Hz; \
                 nothing is resampled, so make them agree; `sox IN.wav -r RATE OUT.wav` converts a file"
            ))),
            _ => Ok(()),
        }
    }

    /// Gives the frames in a block. All that give them must agree.
    pub fn set_frames(&mut self, frames: usize, origin: &str) -> Result<()> {
        if frames == 0 {
            refuse!("{origin} leaves a block empty; it needs at least one frame");
        }
        if self.frames_position().is_none() {
            refuse!(
                "{origin} sets the frames in a block, but `{}` has no integer parameter `frames`",
                self.signature.name
            );
        }
        match self.frames.get_or_insert_with(|| (frames, origin.into())) {
            (known, other) if *known != frames => {
                refuse!("{origin} has blocks of {frames} frames, and {other} of {known}")
            }
            _ => Ok(()),
        }
    }

    /// Makes an array a signal that the clock or the caller fills or drains.
    pub fn signal(&mut self, position: usize, direction: Direction, extent: Extent, origin: &str) -> Result<()> {
        self.mark(position, direction, extent, origin)?;
        self.entries[position].is_live_input |= direction == Direction::In;
        Ok(())
    }

    fn mark(&mut self, position: usize, direction: Direction, extent: Extent, origin: &str) -> Result<()> {
        self.ensure_array(position)?;
        let entry = &mut self.entries[position];
        *if direction == Direction::In { &mut entry.is_input } else { &mut entry.is_output } = true;
        entry.extents.push((extent, origin.into()));
        Ok(())
    }

    /// Gives a signal several copies of at least so many bytes, for a device that fills one while a block reads another.
    pub fn copies(&mut self, position: usize, copies: usize, least_bytes: usize) {
        (self.entries[position].copies, self.entries[position].least_bytes) = (copies, least_bytes);
    }

    /// Has a device say when blocks are due.
    pub fn set_clock(&mut self, clock: Box<dyn Clock>, origin: &str) -> Result<()> {
        if let Some((_, other)) = &self.clock {
            refuse!("{other} and {origin} each have a clock of their own, and a stream can follow only one");
        }
        self.clock = Some((clock, origin.into()));
        Ok(())
    }

    /// Has another thread fill some of an array's channels. The others stay zero, unless something else fills them.
    pub fn read(&mut self, position: usize, file: Box<dyn Reader>, route: Route, origin: &str) -> Result<()> {
        let extent = if let Route::All = route { Extent::Channels(file.channels()) } else { Extent::Declared };
        self.mark(position, Direction::In, extent, origin)?;
        self.entries[position].sources.push(Routed { file, route, origin: origin.into() });
        Ok(())
    }

    /// Has another thread take some of an array's channels.
    pub fn write(&mut self, position: usize, file: Box<dyn Writer>, route: Route, origin: &str) -> Result<()> {
        self.mark(position, Direction::Out, Extent::Declared, origin)?;
        self.entries[position].sinks.push(Routed { file, route, origin: origin.into() });
        Ok(())
    }

    /// Has code fill a signal on the block path, whose rules it must keep.
    pub fn fill_with(&mut self, position: usize, fill: impl FnMut(Signal) + Send + 'static) -> Result<()> {
        self.signal(position, Direction::In, Extent::Declared, "a callback")?;
        self.fillers.push((position, Box::new(fill)));
        Ok(())
    }

    /// Lets [`crate::Readback`] read an array while the stream runs.
    pub fn watch(&mut self, position: usize) -> Result<()> {
        self.ensure_array(position)?;
        self.entries[position].is_watched = true;
        Ok(())
    }

    /// Tells the user something.
    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    fn ensure_array(&self, position: usize) -> Result<()> {
        let Parameter { name, text, shape, .. } = self.parameter(position);
        match shape {
            Shape::Array(_) => Ok(()),
            Shape::Number => refuse!("`{text}` is a number, and an array is needed"),
            Shape::Rows(_) => {
                refuse!("a stream takes no table of pointers such as `{text}`; declare it as {name}[channels][frames]")
            }
        }
    }

    fn number_named(&self, name: &str) -> Option<usize> {
        self.signature.parameters.iter().position(|it| it.name == name && it.shape == Shape::Number)
    }

    fn frames_position(&self) -> Option<usize> {
        self.number_named("frames").filter(|&position| self.parameter(position).element.is_int())
    }
}
