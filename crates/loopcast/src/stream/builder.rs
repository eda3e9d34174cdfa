//! Describing a stream.

use std::ffi::OsStr;

use bytemuck::Pod;
use loopcast_formats::Array;
use loopcast_formats::number::element_of;
use loopcast_stream::{Direction, Extent, Length, Setup, is_device};

use super::{Stream, ensure_holds, misuse};
use crate::{Device, Error, Function, Number, Result};

/// What messages call the source of a value.
const CALLER: &str = "the caller's";

/// A stream that is being described. Sizes follow from sources and arrays, in whatever order those are given.
///
/// An array that is bound to a source or sink is a signal. Other arrays that are not `const` are state, which starts as
/// zeros and is kept from block to block. The rest are parameters.
pub struct Builder {
    function: Function,
    setup: Setup,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    has_device: bool,
}

impl Builder {
    /// Begins a stream of a function. It gets a fresh copy of the function's `static` variables.
    pub fn new(function: &Function) -> Self {
        let (function, setup) = (function.clone(), Setup::new(function.signature().clone()));
        Self { function, setup, inputs: Vec::new(), outputs: Vec::new(), has_device: false }
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.setup.position(name).map_err(Error::of_stream)
    }

    fn with(
        &mut self,
        name: &str,
        step: impl FnOnce(&mut Setup, usize) -> loopcast_stream::Result<()>,
    ) -> Result<&mut Self> {
        let position = self.position(name)?;
        step(&mut self.setup, position).map_err(Error::of_stream)?;
        Ok(self)
    }

    /// Fills an array from a WAV file, `jack:PORTS` or `v4l2:DEVICE`.
    pub fn source(&mut self, name: &str, source: impl AsRef<OsStr>) -> Result<&mut Self> {
        self.with(name, |setup, position| setup.source(position, &source))?.has_device |= is_device(source.as_ref());
        Ok(self)
    }

    /// Sends an array to a WAV or `.npy` file, or `jack:PORTS`.
    pub fn sink(&mut self, name: &str, sink: impl AsRef<OsStr>) -> Result<&mut Self> {
        self.with(name, |setup, position| setup.sink(position, &sink))?.has_device |= is_device(sink.as_ref());
        Ok(self)
    }

    /// Makes an array the next of the inputs that [`super::Processor::process`] takes.
    pub fn input(&mut self, name: &str) -> Result<&mut Self> {
        let position = self.own_signal(name, Direction::In)?;
        self.inputs.push(position);
        Ok(self)
    }

    /// Makes an array the next of its outputs.
    pub fn output(&mut self, name: &str) -> Result<&mut Self> {
        let position = self.own_signal(name, Direction::Out)?;
        self.outputs.push(position);
        Ok(self)
    }

    fn own_signal(&mut self, name: &str, direction: Direction) -> Result<usize> {
        self.with(name, |setup, position| setup.signal(position, direction, Extent::Declared, CALLER))?;
        self.setup.is_run_by_caller = true;
        self.position(name)
    }

    /// Gives a number its first value.
    pub fn set(&mut self, name: &str, value: impl Into<Number>) -> Result<&mut Self> {
        self.with(name, |setup, position| setup.number(position, value.into().value()))
    }

    /// Gives a parameter or state its first value, flat. `T` is the type of its numbers or structs, or `u8` for plain bytes.
    pub fn set_array<T: Pod>(&mut self, name: &str, values: &[T]) -> Result<&mut Self> {
        let parameter = self.setup.parameter(self.position(name)?);
        ensure_holds::<T>(parameter)?;
        let (element, bytes) = (element_of(parameter), bytemuck::cast_slice(values));
        if !bytes.len().is_multiple_of(element.bytes()) {
            return Err(misuse(format!("`{}` is given a part of an element", parameter.text)));
        }
        let mut array = Array::zeros(&element, &[bytes.len() / element.bytes()]).map_err(Error::system)?;
        array.bytes.copy_from_slice(bytes);
        self.with(name, |setup, position| setup.flat_array(position, array, CALLER))
    }

    /// Lets [`super::Controls::read`] see an array, such as a meter. It is copied after each block.
    pub fn watch(&mut self, name: &str) -> Result<&mut Self> {
        self.with(name, Setup::watch)
    }

    /// Sets the frames in a block. Without it, a sound server gives them, or else they are 256.
    pub fn block(&mut self, frames: usize) -> Result<&mut Self> {
        self.setup.set_frames(frames, &format!("block({frames})")).map_err(Error::of_stream)?;
        Ok(self)
    }

    /// Sets the frames in a second. Without it, a source gives them, or else they are 48,000.
    pub fn rate(&mut self, rate: usize) -> Result<&mut Self> {
        self.setup.set_rate(rate, &format!("rate({rate})")).map_err(Error::of_stream)?;
        Ok(self)
    }

    /// Ends the stream after so much of its own time. Otherwise one that only files feed ends with the longest of them.
    pub fn seconds(&mut self, seconds: f64) -> &mut Self {
        self.setup.length = Some(Length::Seconds(seconds));
        self
    }

    /// Ends it after so many blocks.
    pub fn blocks(&mut self, blocks: u64) -> &mut Self {
        self.setup.length = Some(Length::Blocks(blocks));
        self
    }

    /// Has blocks keep to the sample rate even with no device, where they would run as fast as they can.
    pub fn paced(&mut self, paced: bool) -> &mut Self {
        self.setup.paced = paced;
        self
    }

    /// Chooses the core of the thread that runs blocks, and then one for each worker. A processor's thread is the
    /// caller's, and is not moved.
    pub fn cores(&mut self, cores: &[usize]) -> &mut Self {
        self.setup.cores = cores.into();
        self
    }

    /// Gives a GPU launches for each block, even if it could have a persistent kernel.
    pub fn launch_each_block(&mut self, launch_each_block: bool) -> &mut Self {
        self.setup.launch_each_block = launch_each_block;
        self
    }

    /// Whether a live stream or a processor locks the whole process's memory, as it does by default.
    pub fn lock_memory(&mut self, lock_memory: bool) -> &mut Self {
        self.setup.may_lock_memory = lock_memory;
        self
    }

    /// Opens the devices and files, and compiles, allocates and touches all that blocks need. `auto` is the CPU.
    pub fn open(self, device: &Device) -> Result<Stream> {
        let Self { function, setup, inputs, outputs, has_device } = self;
        // SAFETY: the signature is the code's, and whoever compiled the function has vouched for its unchecked part.
        let inner = unsafe { setup.open(function.compiled(), &device.0) }.map_err(Error::of_stream)?;
        Ok(Stream { inner, inputs, outputs, has_device, servers: Vec::new() })
    }
}

impl std::fmt::Debug for Builder {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Builder").field(&self.function.name()).finish()
    }
}
