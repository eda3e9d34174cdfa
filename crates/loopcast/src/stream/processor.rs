//! Blocks from the caller's own callback.

use std::any::type_name;
use std::cell::Cell;
use std::ops::Range;
use std::slice;

use bytemuck::Pod;
use loopcast_stream::osc::Server;
use loopcast_stream::{Arrays, Block, Flow, Layout};

use super::{Report, Stream, is_bytes, misuse};
use crate::Result;
use crate::argument::scalar_of;

/// A stream whose blocks the caller runs, on any thread. Dropping it ends it, and closes its files.
pub struct Processor {
    /// It is taken at the end.
    block: Option<Block>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    servers: Vec<Server>,
}

/// One of the caller's signals.
struct Port {
    position: usize,
    layout: Layout,
    declaration: String,
}

impl Port {
    /// Where some frames are in a buffer of so many in all, in the order that a block has them.
    fn pieces(&self, frames: Range<usize>, all: usize) -> impl Iterator<Item = Range<usize>> {
        let (frames, all) = if self.layout.is_whole { (0..1, 1) } else { (frames, all) };
        let rows = self.layout.channels / self.layout.together;
        let step = self.layout.bytes_in(1) / rows;
        (0..rows).map(move |row| (row * all + frames.start) * step..(row * all + frames.end) * step)
    }

    fn ensure_fits<T: Pod>(&self, frames: usize, given: usize) -> Result<()> {
        let (declaration, name) = (&self.declaration, type_name::<T>());
        if !is_bytes::<T>() && scalar_of::<T>() != Some(self.layout.scalar) {
            return Err(misuse(format!("`{declaration}` is no signal of {name}")));
        }
        match self.layout.frames_in(frames).saturating_mul(self.layout.bytes_in(1) / size_of::<T>()) {
            needed if needed == given => Ok(()),
            needed => Err(misuse(format!("`{declaration}` has {needed} {name} in {frames} frames, not {given}"))),
        }
    }
}

impl Processor {
    pub(super) fn of(Stream { inner, inputs, outputs, servers, .. }: Stream) -> Self {
        let (parameters, mut block) = (inner.parameters(), inner.into_block());
        let mut port = |position| {
            let declaration = parameters.declared(position).text.clone();
            Port { position, layout: block.arrays().signal(position).layout, declaration }
        };
        let [inputs, outputs] = [inputs, outputs].map(|positions| positions.into_iter().map(&mut port).collect());
        Self { block: Some(block), inputs, outputs, servers }
    }

    /// Runs the function on so many frames: in whole blocks, and a short one for the rest. Give 1 if it has no `frames`.
    ///
    /// There is a slice for each [input](super::Builder::input) and [output](super::Builder::output), laid out as the
    /// array would be in a block of all these frames. `T` is the type of their numbers, or `u8` for plain bytes.
    ///
    /// Unless a GPU gets launches for each block, this allocates nothing, takes no lock, and sleeps only for a device that
    /// is overdue. An error means that the slices do not fit. Once the stream has ended, been stopped or failed, the
    /// outputs are zeros, and [`Self::finish`] says why.
    pub fn process<T: Pod>(&mut self, frames: usize, inputs: &[&[T]], outputs: &mut [&mut [T]]) -> Result<Flow> {
        let (wanted, given) = ((self.inputs.len(), self.outputs.len()), (inputs.len(), outputs.len()));
        if wanted != given {
            return Err(misuse(format!("the stream has {wanted:?} inputs and outputs, and is given {given:?}")));
        }
        let lengths = inputs.iter().map(|it| it.len()).chain(outputs.iter().map(|it| it.len()));
        for (port, length) in self.inputs.iter().chain(&self.outputs).zip(lengths) {
            port.ensure_fits::<T>(frames, length)?;
        }
        // SAFETY: each slice has just been found to have the bytes of its signal.
        Ok(unsafe { self.run(frames, |at| inputs[at].as_ptr().cast(), |at| outputs[at].as_mut_ptr().cast()) })
    }

    /// Has blocks wait for the stream's files, for a caller who runs faster than real time. Otherwise a block that a file
    /// is too slow for is a [dropout](Report::dropouts).
    pub fn set_offline(&mut self, is_offline: bool) {
        self.block.iter_mut().for_each(|block| block.is_offline = is_offline);
    }

    /// As [`Self::process`], for bindings. An output may be an input of the same layout.
    ///
    /// # Safety
    /// There must be a pointer for each signal, to as many bytes as it has in so many frames.
    #[doc(hidden)]
    pub unsafe fn process_raw(&mut self, frames: usize, inputs: &[*const u8], outputs: &[*mut u8]) -> Flow {
        // SAFETY: passed on to the caller.
        unsafe { self.run(frames, |at| inputs[at], |at| outputs[at]) }
    }

    #[doc(hidden)]
    pub fn inputs(&self) -> usize {
        self.inputs.len()
    }

    #[doc(hidden)]
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// # Safety
    /// The closures must give the start of each signal's bytes, as for [`Self::process_raw`].
    unsafe fn run(
        &mut self,
        frames: usize,
        input: impl Fn(usize) -> *const u8,
        mut output: impl FnMut(usize) -> *mut u8,
    ) -> Flow {
        let Self { block: Some(block), inputs, outputs, .. } = self else { return Flow::Ended };
        let (done, mut flow) = (Cell::new(0), Flow::Continue);
        let next = |arrays: &Arrays| done.get()..done.get() + arrays.frames();
        while done.get() < frames && flow == Flow::Continue {
            let fill = |arrays: &mut Arrays| {
                for (index, port) in inputs.iter().enumerate() {
                    for (row, piece) in port.pieces(next(arrays), frames).enumerate() {
                        // SAFETY: a piece is within the signal's bytes.
                        let from = unsafe { slice::from_raw_parts(input(index).add(piece.start), piece.len()) };
                        arrays.signal(port.position).bytes[row * from.len()..][..from.len()].copy_from_slice(from);
                    }
                }
            };
            let drain = |arrays: &mut Arrays| {
                for (index, port) in outputs.iter().enumerate() {
                    for (row, piece) in port.pieces(next(arrays), frames).enumerate() {
                        // SAFETY: likewise, and no other slice of the caller's memory is in use.
                        let to = unsafe { slice::from_raw_parts_mut(output(index).add(piece.start), piece.len()) };
                        to.copy_from_slice(&arrays.signal(port.position).bytes[row * piece.len()..][..piece.len()]);
                    }
                }
                done.set(next(arrays).end);
            };
            flow = block.run_frames(frames - done.get(), None, fill, drain);
        }
        for (index, port) in outputs.iter().enumerate().filter(|_| done.get() < frames) {
            for piece in port.pieces(done.get()..frames, frames) {
                // SAFETY: likewise.
                unsafe { output(index).add(piece.start).write_bytes(0, piece.len()) };
            }
        }
        flow
    }

    /// Ends the stream, and closes its files. It fails if a block or a file has.
    pub fn finish(mut self) -> Result<Report> {
        Report::of(self.block.take().expect("only this and `drop` take the block").finish(), &self.servers)
    }
}

impl Drop for Processor {
    fn drop(&mut self) {
        drop(self.block.take().map(Block::finish));
    }
}

impl std::fmt::Debug for Processor {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Processor").finish_non_exhaustive()
    }
}
