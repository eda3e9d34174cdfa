//! Reaching a stream from other threads.

use std::fmt;

use bytemuck::Pod;
use loopcast_compiler::Shape;
use loopcast_stream::{Parameters, Progress, Readback, Stopper};

use super::{ensure_holds, misuse};
use crate::{Error, Number, Result};

/// Changes, watches and stops a stream, from any thread, and never holds up a block.
///
/// Changing and reading allocate and take turns with other threads that do so, so they are not for a callback that has a
/// deadline. In arrays, `T` is the type of the numbers or structs, or `u8` for plain bytes.
#[derive(Clone)]
pub struct Controls {
    parameters: Parameters,
    readback: Readback,
    stopper: Stopper,
    progress: Progress,
}

/// Changes that take effect in the same block.
pub struct Change<'a, 'b> {
    parameters: &'a Parameters,
    inner: &'a mut loopcast_stream::Change<'b>,
}

impl Controls {
    pub(super) fn of(stream: &loopcast_stream::Stream) -> Self {
        let (parameters, readback) = (stream.parameters(), stream.readback());
        Self { parameters, readback, stopper: stream.stopper(), progress: stream.progress() }
    }

    /// Changes a number, from the next block on. Sizes, `frames` and `rate` cannot change.
    pub fn set(&self, name: &str, value: impl Into<Number>) -> Result<()> {
        self.change(|change| change.set(name, value))
    }

    /// Changes a `const` array, from the `T` at `first` on.
    pub fn set_array<T: Pod>(&self, name: &str, first: usize, values: &[T]) -> Result<()> {
        self.change(|change| change.set_array(name, first, values))
    }

    /// Makes changes that a block sees all or none of. If `make` fails, nothing changes. It must not itself change
    /// anything through the controls, which would wait for it.
    pub fn change(&self, make: impl FnOnce(&mut Change) -> Result<()>) -> Result<()> {
        self.parameters.change(|inner| make(&mut Change { parameters: &self.parameters, inner }))
    }

    /// Copies all of an array that is [watched](super::Builder::watch), as the newest block left it. That may be after
    /// the stream's end.
    pub fn read<T: Pod>(&self, name: &str, into: &mut [T]) -> Result<()> {
        let position = self.parameters.position(name).map_err(Error::of_stream)?;
        ensure_holds::<T>(self.parameters.declared(position))?;
        self.readback.read(|reading| {
            let bytes = reading.bytes(position).ok_or_else(|| misuse(format!("`{name}` is not watched")))?;
            if bytes.len() != size_of_val(into) {
                let count = bytes.len() / size_of::<T>();
                return Err(misuse(format!("`{name}` has {count} values, and there is room for {}", into.len())));
            }
            bytemuck::cast_slice_mut(into).copy_from_slice(bytes);
            Ok(())
        })
    }

    /// Lets no more blocks start. The files keep what they have been given. It may be called in a signal handler.
    pub fn stop(&self) {
        self.stopper.stop();
    }

    /// The blocks that have run.
    pub fn blocks(&self) -> u64 {
        self.progress.blocks()
    }

    /// How many of them ended late.
    pub fn missed(&self) -> u64 {
        self.progress.missed()
    }
}

impl Change<'_, '_> {
    /// As [`Controls::set`].
    pub fn set(&mut self, name: &str, value: impl Into<Number>) -> Result<()> {
        let position = self.parameters.position(name).map_err(Error::of_stream)?;
        let declared = self.parameters.declared(position);
        if declared.shape != Shape::Number {
            return Err(misuse(format!("`{}` is an array, not a number", declared.text)));
        }
        self.inner.set(position, 0, [value.into().value()]).map_err(Error::of_stream)
    }

    /// As [`Controls::set_array`].
    pub fn set_array<T: Pod>(&mut self, name: &str, first: usize, values: &[T]) -> Result<()> {
        let position = self.parameters.position(name).map_err(Error::of_stream)?;
        ensure_holds::<T>(self.parameters.declared(position))?;
        let bytes = self.inner.bytes(position).map_err(Error::of_stream)?;
        let (count, end) = (bytes.len() / size_of::<T>(), first.saturating_add(values.len()));
        if end > count {
            return Err(misuse(format!("`{name}` has {count} values, and is given those from {first} up to {end}")));
        }
        bytes[first * size_of::<T>()..end * size_of::<T>()].copy_from_slice(bytemuck::cast_slice(values));
        Ok(())
    }
}

impl fmt::Debug for Controls {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Controls").finish_non_exhaustive()
    }
}

impl fmt::Debug for Change<'_, '_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Change").finish_non_exhaustive()
    }
}
