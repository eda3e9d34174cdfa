//! Moving samples between ports, each of which has a buffer of its own, and the channels of arrays.

use loopcast_compiler::Scalar;

use super::client::{Cycle, Socket};
use crate::{Arrays, Block, Direction, Signal};

/// So many ports move together. They are mostly neighbours in the array, whose cache lines are then visited once.
const TILE: usize = 8;

/// A type of number that can hold sound. An integer's whole range stands for -1 to 1.
trait Sample: bytemuck::Pod {
    fn from_port(sample: f32) -> Self;
    fn to_port(self) -> f32;
}

macro_rules! samples {
    ($($scalar:ident $type:ty = $one:expr, $round:expr;)*) => {
        $(impl Sample for $type {
            fn from_port(sample: f32) -> Self {
                $round(sample * $one) as Self
            }

            fn to_port(self) -> f32 {
                self as f32 / $one
            }
        })*

        /// The ways into and out of an array of that type, if it can hold sound.
        fn movers(element: Scalar) -> Option<[Mover; 2]> {
            match element {
                $(Scalar::$scalar => Some([gather::<$type>, scatter::<$type>]),)*
                _ => None,
            }
        }
    };
}

samples! {
    F32 f32 = 1.0, std::convert::identity;
    F64 f64 = 1.0, std::convert::identity;
    I16 i16 = 32768.0, f32::round_ties_even;
    I32 i32 = 2147483648.0, f32::round_ties_even;
}

/// Moves a block of each of some channels of a signal, from or to a buffer for each.
type Mover = unsafe fn(Signal, &[usize], &[*mut f32]);

/// Calls `each` with every frame of every channel: its place in the array, and in its buffer.
fn visit<T: Sample>(mut signal: Signal, channels: &[usize], buffers: &[*mut f32], each: impl Fn(&mut T, *mut f32)) {
    let frames = signal.frames;
    for (channels, buffers) in channels.chunks(TILE).zip(buffers.chunks(TILE)) {
        let (mut firsts, mut step) = ([0; TILE], 0);
        for (first, &channel) in firsts.iter_mut().zip(channels) {
            (*first, step) = signal.place(channel);
        }
        let numbers = signal.numbers::<T>();
        for frame in 0..frames {
            let row = &mut numbers[frame * step..];
            firsts.iter().zip(buffers).for_each(|(&first, buffer)| each(&mut row[first], buffer.wrapping_add(frame)));
        }
    }
}

/// # Safety
/// Each buffer must have a sample for each frame.
unsafe fn gather<T: Sample>(signal: Signal, channels: &[usize], buffers: &[*mut f32]) {
    // SAFETY: passed on to the caller.
    visit(signal, channels, buffers, |number, sample| *number = T::from_port(unsafe { sample.read() }));
}

/// # Safety
/// Each buffer must have room for each frame.
unsafe fn scatter<T: Sample>(signal: Signal, channels: &[usize], buffers: &[*mut f32]) {
    // SAFETY: passed on to the caller.
    visit(signal, channels, buffers, |number: &mut T, sample| unsafe { sample.write(number.to_port()) });
}

pub fn can_carry(element: Scalar) -> bool {
    movers(element).is_some()
}

/// All the ports of one direction. Each list but `arrays` has an entry for each port.
#[derive(Clone, Default)]
pub struct Wires {
    pub sockets: Vec<Socket>,
    pub channels: Vec<usize>,
    /// The position of each array, and how many of the ports in turn are its own.
    pub arrays: Vec<(usize, usize)>,
}

impl Wires {
    pub fn add(&mut self, socket: Socket, position: usize, channel: usize) {
        self.sockets.push(socket);
        self.channels.push(channel);
        match self.arrays.last_mut() {
            Some((last, count)) if *last == position => *count += 1,
            _ => self.arrays.push((position, 1)),
        }
    }
}

/// Wires that are ready to carry blocks.
pub struct Side {
    wires: Wires,
    movers: Vec<Mover>,
    frames: usize,
    /// The ports' buffers in this cycle.
    ports: Vec<*mut f32>,
    /// A block for each port, for when blocks and periods do not line up.
    held: Vec<f32>,
    /// Where the next block of each port is.
    buffers: Vec<*mut f32>,
}

// SAFETY: the pointers are set and used within one cycle.
unsafe impl Send for Side {}

impl Side {
    /// The arrays must be of types that can be carried.
    pub fn new(wires: Wires, direction: Direction, block: &mut Block) -> Self {
        let frames = block.frames();
        let mover = |&(position, _): &_| {
            let both = movers(block.arrays().signal(position).layout.scalar).expect("it holds sound");
            both[usize::from(direction == Direction::Out)]
        };
        let (movers, nulls) =
            (wires.arrays.iter().map(mover).collect(), vec![std::ptr::null_mut(); wires.sockets.len()]);
        // Negative zeros are silence too, and writing them touches the pages.
        Self { movers, frames, held: vec![-0.0; frames * nulls.len()], ports: nulls.clone(), buffers: nulls, wires }
    }

    pub fn begin(&mut self, cycle: &Cycle) {
        self.ports.iter_mut().zip(&self.wires.sockets).for_each(|(port, &socket)| *port = cycle.buffer(socket));
    }

    /// Has the next block use the ports' own buffers from a frame on, or else the held blocks.
    pub fn aim(&mut self, first: Option<usize>) {
        let held = self.held.as_mut_ptr();
        for (index, (buffer, port)) in self.buffers.iter_mut().zip(&self.ports).enumerate() {
            *buffer = first.map_or(held.wrapping_add(index * self.frames), |first| port.wrapping_add(first));
        }
    }

    /// Moves the block that was aimed at, into the arrays or out of them.
    ///
    /// # Safety
    /// If that is in the ports' buffers, a whole block must fit there, and the cycle must not have ended.
    pub unsafe fn carry(&self, arrays: &mut Arrays) {
        let mut first = 0;
        for (&(position, count), mover) in self.wires.arrays.iter().zip(&self.movers) {
            let ports = first..first + count;
            // SAFETY: passed on to the caller.
            unsafe { mover(arrays.signal(position), &self.wires.channels[ports.clone()], &self.buffers[ports]) };
            first += count;
        }
    }

    /// Each port's buffer in this cycle, and its held block.
    pub fn pairs(&mut self) -> impl Iterator<Item = (*mut f32, &mut [f32])> {
        self.ports.iter().copied().zip(self.held.chunks_exact_mut(self.frames))
    }
}
