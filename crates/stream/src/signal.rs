//! Where the numbers of a signal are in its array.

use bytemuck::Pod;
use loopcast_compiler::Scalar;
use loopcast_formats::number::size;

use crate::engine::Engine;

/// Which way a signal goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From a source to the function.
    In,
    /// From the function to a sink.
    Out,
}

/// How a block is arranged. Channels are the numbers of one frame, counted in the order of the declaration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// The type of the numbers.
    pub scalar: Scalar,
    /// How many a frame has.
    pub channels: usize,
    /// How many of those lie side by side: all in `[frames][channels]`, and one in `[channels][frames]`.
    pub together: usize,
    /// Whether it has no dimension `frames`, so that a block is one frame, as a picture is.
    pub is_whole: bool,
}

impl Layout {
    /// Its frames in a block of so many.
    pub fn frames_in(&self, block: usize) -> usize {
        if self.is_whole { 1 } else { block }
    }

    /// Its bytes in a block of so many frames.
    pub fn bytes_in(&self, block: usize) -> usize {
        self.frames_in(block) * self.channels * size(self.scalar)
    }
}

/// One block of a signal.
pub struct Signal<'a> {
    /// Its numbers.
    pub bytes: &'a mut [u8],
    /// The last block may have fewer than the others.
    pub frames: usize,
    /// How they are arranged.
    pub layout: Layout,
}

impl Signal<'_> {
    /// The index of a channel's first number, and the step from one frame to the next.
    pub fn place(&self, channel: usize) -> (usize, usize) {
        let together = self.layout.together;
        (channel / together * together * self.frames + channel % together, together)
    }

    /// The numbers, as the type that they have.
    pub fn numbers<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes)
    }
}

/// The arrays of the next block, or of the one that has just run.
pub struct Arrays {
    pub(crate) engine: Engine,
    /// By position, each signal's layout and the copy that is in use.
    signals: Vec<Option<(Layout, usize)>>,
    /// The positions of the inputs that have a row for each channel.
    planar_inputs: Vec<usize>,
    frames: usize,
    /// The position and type of the parameter `frames`.
    count: Option<(usize, Scalar)>,
}

impl Arrays {
    pub(crate) fn new(
        engine: Engine,
        layouts: &[Option<Layout>],
        inputs: impl Iterator<Item = usize>,
        frames: usize,
        count: Option<(usize, Scalar)>,
    ) -> Self {
        let signals = layouts.iter().map(|layout| layout.map(|layout| (layout, 0))).collect();
        let planar_inputs = inputs.filter(|&at| layouts[at].is_some_and(|it| it.together < it.channels)).collect();
        let mut arrays = Self { engine, signals, planar_inputs, frames, count };
        arrays.select_all();
        arrays
    }

    /// The frames in the block.
    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The signal at a position.
    pub fn signal(&mut self, position: usize) -> Signal<'_> {
        let (layout, copy) = self.signals[position].expect("the parameter is a signal");
        let bytes = &mut self.engine.array(position, copy)[..layout.bytes_in(self.frames)];
        Signal { bytes, frames: layout.frames_in(self.frames), layout }
    }

    /// All of the copy of an array that blocks are using.
    pub(crate) fn in_use(&mut self, position: usize) -> &[u8] {
        self.engine.array(position, self.signals[position].map_or(0, |(_, copy)| copy))
    }

    /// Has blocks use another copy of a signal.
    pub fn select(&mut self, position: usize, copy: usize) {
        let (layout, selected) = self.signals[position].as_mut().expect("the parameter is a signal");
        *selected = copy;
        self.engine.select(position, copy, layout.bytes_in(self.frames));
    }

    /// What holds them.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Has the next block be of so many frames.
    pub(crate) fn resize(&mut self, frames: usize) {
        let Some((position, scalar)) = self.count.filter(|_| frames != self.frames) else { return };
        let mut bytes = [0; 8];
        loopcast_formats::Value::Int(frames as i128).store(scalar, &mut bytes);
        self.engine.set_number(position, bytes);
        self.frames = frames;
        self.select_all();
        // Planar channels move, and one that nothing fills must not land on another's numbers.
        for index in 0..self.planar_inputs.len() {
            self.signal(self.planar_inputs[index]).bytes.fill(0);
        }
    }

    fn select_all(&mut self) {
        for position in 0..self.signals.len() {
            if let Some((_, copy)) = self.signals[position] {
                self.select(position, copy);
            }
        }
    }
}
