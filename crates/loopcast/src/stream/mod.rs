//! Calling a function block after block, in real time.
//!
//! A [`Builder`] binds arrays to sources and sinks, and opens into a [`Stream`]. That either [starts](Stream::start) on a
//! thread of its own, or becomes a [`Processor`] for a callback of yours. [`Controls`] change it from any thread.
//!
//! ```
//! use loopcast::stream::Builder;
//! use loopcast::{Math, Runtime, Source};
//!
//! let source = Source::from_text(
//!     "void sum(int frames, float gain, const float in[frames], float total[1], float out[frames]) {
//!        for (int t = 0; t < frames; t++) out[t] = total[0] += gain * in[t];
//!      }",
//! )?;
//! // SAFETY: the function is nothing but a loop over its arrays, so all of it is checked.
//! let sum = unsafe { source.compile("sum", Math::Exact)? };
//! let mut builder = Builder::new(&sum);
//! builder.input("in")?.output("out")?.set("gain", 1.0)?.block(2)?.rate(48_000)?;
//! let stream = builder.open(&Runtime::new()?.device("cpu")?)?;
//! let (controls, mut processor) = (stream.controls(), stream.into_processor()?);
//!
//! let mut out = [0.0_f32; 2];
//! processor.process(2, &[&[1.0, 2.0]], &mut [&mut out])?;
//! controls.set("gain", 10.0)?;
//! processor.process(2, &[&[1.0, 2.0]], &mut [&mut out])?;
//! assert_eq!(out, [13.0, 33.0]);
//! assert_eq!(processor.finish()?.blocks(), 2);
//! # Ok::<(), loopcast::Error>(())
//! ```

mod builder;
mod controls;
mod processor;
mod report;

use std::any::type_name;
use std::fmt;
use std::net::SocketAddr;

use bytemuck::Pod;
use loopcast_compiler::{Parameter, Shape};
use loopcast_formats::number::element_of;
use loopcast_stream::osc::Server;

pub use builder::Builder;
pub use controls::{Change, Controls};
pub use loopcast_stream::Flow;
pub use processor::Processor;
pub use report::{Report, Times};

use crate::argument::scalar_of;
use crate::{Error, ErrorKind, Result};

/// A stream for which all has been compiled, allocated and touched. No block has run.
pub struct Stream {
    inner: loopcast_stream::Stream,
    /// The positions of the signals that the caller fills, and of those that it drains.
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    has_device: bool,
    servers: Vec<Server>,
}

/// A stream whose blocks run on another thread. Dropping it stops it, and closes its files.
pub struct Running {
    inner: loopcast_stream::Running,
    servers: Vec<Server>,
}

impl Stream {
    /// For changing, watching and stopping it.
    pub fn controls(&self) -> Controls {
        Controls::of(&self.inner)
    }

    /// The first value of an integer parameter, such as a `frames` or `channels` that a source has given.
    pub fn size(&self, name: &str) -> Option<i64> {
        self.inner.size(self.inner.parameters().position(name).ok()?)
    }

    /// Frames a second, if the function has a parameter `frames`.
    pub fn rate(&self) -> Option<usize> {
        self.inner.rate()
    }

    /// What the user should know so far, such as why a device gets launches for each block.
    pub fn notes(&self) -> &[String] {
        self.inner.notes()
    }

    /// Has OSC messages over UDP change the parameters, until the stream is over. It returns the address, whose port the
    /// system picks if it is 0. Whoever can reach that address has control.
    pub fn listen(&mut self, address: SocketAddr) -> Result<SocketAddr> {
        let server = Server::for_parameters(address, self.inner.parameters()).map_err(Error::of_stream)?;
        Ok(self.servers.push_mut(server).address())
    }

    /// Starts the blocks. If they are paced, or a device is their clock, this locks the process's memory.
    pub fn start(self) -> Result<Running> {
        if !(self.inputs.is_empty() && self.outputs.is_empty()) {
            return Err(misuse("the stream has signals of the caller's own, so it runs as a processor"));
        }
        Ok(Running { inner: self.inner.start().map_err(Error::of_stream)?, servers: self.servers })
    }

    /// Leaves it to the caller to run the blocks, and locks the process's memory.
    pub fn into_processor(self) -> Result<Processor> {
        if self.has_device {
            return Err(misuse("a device is the stream's clock, so it must be started"));
        }
        Ok(Processor::of(self))
    }
}

impl Running {
    /// What the user should know so far, such as that real-time priority is not allowed.
    pub fn notes(&self) -> &[String] {
        self.inner.notes()
    }

    /// Whether [`Self::wait`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.inner.is_finished()
    }

    /// Waits until the stream has reached its end or been [stopped](Controls::stop), and its files are whole.
    pub fn wait(self) -> Result<Report> {
        Report::of(self.inner.wait(), &self.servers)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Stream").finish_non_exhaustive()
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Running").finish_non_exhaustive()
    }
}

fn misuse(message: impl ToString) -> Error {
    Error::new(ErrorKind::Usage, message)
}

/// Fails unless a slice of `T` is an array's numbers, its structs, or plain bytes.
fn ensure_holds<T: Pod>(parameter: &Parameter) -> Result<()> {
    let (element, text) = (element_of(parameter), &parameter.text);
    let fits = match scalar_of::<T>() {
        _ if parameter.shape == Shape::Number => return Err(misuse(format!("`{text}` is a number, not an array"))),
        Some(scalar) => is_bytes::<T>() || element.leaves().iter().all(|leaf| leaf.scalar == scalar),
        None => parameter.record.is_some() && element.bytes() == size_of::<T>(),
    };
    if fits { Ok(()) } else { Err(misuse(format!("`{text}` is no array of {}", type_name::<T>()))) }
}

fn is_bytes<T: Pod>() -> bool {
    scalar_of::<T>() == Some(loopcast_compiler::Scalar::U8)
}
