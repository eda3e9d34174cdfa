//! Arrays that follow the work from device to device.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;
use loopcast_runtime::{Pages, Slice, Storage, Turn, Wait};

use crate::{Argument, Device, Error, ErrorKind, Result};

/// An array of numbers, or of `#[repr(C)]` structs of them. `T` may be aligned to at most 64.
///
/// It knows which of its parts are current on which device, and moves only those that are needed. `&buffer` converts to
/// an [`Argument`]; a call may write through it, and is ordered with all other uses.
///
/// If a call that may write it fails, or the device that alone had its values, it is *spoilt*: calls and reads give
/// [`crate::ErrorKind::Spoilt`] until [`Self::overwrite`].
pub struct Buffer<T> {
    pub(crate) storage: Arc<Storage>,
    length: usize,
    element: PhantomData<T>,
}

/// A part of a buffer, as a GL texture of RGBA bytes. Its rows hold the buffer's bytes in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Texture {
    /// What `glBindTexture` takes.
    pub name: u32,
    /// In texels of four bytes.
    pub width: u32,
    /// The last row may reach past the buffer's end.
    pub height: u32,
}

impl<T: Pod> Buffer<T> {
    /// So many zeros.
    pub fn zeros(length: usize) -> Result<Self> {
        const { assert!(align_of::<T>() <= 64 && size_of::<T>() > 0) };
        let pages = Pages::zeros(length.saturating_mul(size_of::<T>())).map_err(Error::system)?;
        Ok(Self { storage: Storage::new(pages), length, element: PhantomData })
    }

    /// A copy of some values.
    pub fn from_slice(values: &[T]) -> Result<Self> {
        let mut buffer = Self::zeros(values.len())?;
        buffer.overwrite().copy_from_slice(values);
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Waits for the calls that a read or a write must follow.
    fn take_turn(&self, is_written: bool) -> (Slice, Turn) {
        self.take_turn_on(0..self.storage.bytes(), is_written)
    }

    pub(crate) fn take_turn_on(&self, bytes: std::ops::Range<usize>, is_written: bool) -> (Slice, Turn) {
        let slice = self.storage.slice(bytes, is_written);
        let turn = Turn::take(std::slice::from_ref(&slice), Vec::new());
        turn.wait(Wait::Block);
        (slice, turn)
    }

    /// The values, once the calls that write them are over. Devices keep their copies.
    pub fn read(&mut self) -> Result<&[T]> {
        let bytes = self.take_turn(false).0.bring_home().map_err(Error::spoilt)?;
        // SAFETY: no call that writes it is left, none can be made while it is borrowed, and no device has newer bytes.
        Ok(bytemuck::cast_slice(unsafe { &*bytes }))
    }

    /// As [`Self::read`], for a buffer that is shared.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (slice, _turn) = self.take_turn(false);
        let bytes = slice.bring_home().map_err(Error::spoilt)?;
        // SAFETY: calls that write it wait for the end of this turn, and no device has newer bytes.
        Ok(bytemuck::cast_slice(unsafe { &*bytes }).to_vec())
    }

    /// The values, to change, once all calls that use them are over. Devices drop their copies.
    pub fn write(&mut self) -> Result<&mut [T]> {
        let bytes = self.take_turn(true).0.bring_home().map_err(Error::spoilt)?;
        // SAFETY: no call that uses it is left, none can be made while it is borrowed, and no device has newer bytes.
        Ok(bytemuck::cast_slice_mut(unsafe { &mut *bytes }))
    }

    /// As [`Self::write`], but nothing is fetched, so the elements have any values until they are set.
    pub fn overwrite(&mut self) -> &mut [T] {
        // SAFETY: as in `write`.
        bytemuck::cast_slice_mut(unsafe { &mut *self.take_turn(true).0.discard() })
    }

    /// The textures that hold it on a `gles` device, once the calls that write it are over. What is there already is not
    /// read back. Each but the last holds 16 MiB.
    ///
    /// They belong to the GL context that was current on this thread when the device was first asked for. They must only
    /// be read, and are good until the next call on the device or use of the buffer.
    pub fn textures(&self, device: &Device) -> Result<Vec<Texture>> {
        let (slice, _turn) = self.take_turn(false);
        let textures = device.0.textures(&slice).map_err(|cause| Error::new(ErrorKind::Device, cause))?;
        Ok(textures.into_iter().map(|(name, height)| Texture { name, width: loopcast_shaders::SIDE, height }).collect())
    }

    /// Copies it to the start of a GL buffer object, once the calls that write it are over. What is on the `cuda` device already does
    /// not pass through the host.
    ///
    /// The object must be large enough, and belong to the GL context that is current on this thread, on the same card. GL commands
    /// that are issued afterwards see the values.
    pub fn copy_to_gl(&self, device: &Device, name: u32) -> Result<()> {
        let (slice, _turn) = self.take_turn(false);
        device.0.copy_to_gl(&slice, name).map_err(|cause| Error::new(ErrorKind::Device, cause))
    }

    /// Some of the elements, as an argument. Calls on parts that do not overlap need not wait for each other.
    /// A part that is not inside the buffer is an error of the call.
    pub fn part(&self, elements: impl RangeBounds<usize>) -> Argument<'_> {
        let start = match elements.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match elements.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.length,
        };
        Argument::array::<T>(&self.storage, start..end)
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for Argument<'a> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.part(..)
    }
}

impl<T> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Buffer<{}>({})", std::any::type_name::<T>(), self.length)
    }
}

/// Takes pages over, without a copy.
pub fn buffer_of(pages: Pages) -> Buffer<u8> {
    Buffer { length: pages.len(), storage: Storage::new(pages), element: PhantomData }
}

/// What the host does with some bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostUse {
    /// Devices keep their copies.
    Read,
    /// Devices drop them.
    Write,
    /// The same, but nothing is fetched.
    Overwrite,
}

/// Some bytes of a buffer, which must be inside it, once the calls that stand in the way are over. They stay where they are for as
/// long as the buffer lives, and may be used until the next call that touches them.
pub fn host_part(buffer: &Buffer<u8>, bytes: std::ops::Range<usize>, purpose: HostUse) -> Result<*mut [u8]> {
    with_host_part(buffer, bytes, purpose, |part| part)
}

/// The same, for work during which other threads' calls wait.
pub fn with_host_part<T>(
    buffer: &Buffer<u8>,
    bytes: std::ops::Range<usize>,
    purpose: HostUse,
    work: impl FnOnce(*mut [u8]) -> T,
) -> Result<T> {
    let (slice, _turn) = buffer.take_turn_on(bytes, purpose != HostUse::Read);
    Ok(work(if purpose == HostUse::Overwrite { slice.discard() } else { slice.bring_home().map_err(Error::spoilt)? }))
}

/// Gives the pages back, without a copy.
pub fn pages_of(mut buffer: Buffer<u8>) -> Result<Pages> {
    buffer.write()?;
    // SAFETY: all calls on the buffer are over, and it ends here.
    unsafe { buffer.storage.take_pages() }.ok_or_else(|| Error::system("the buffer has no pages"))
}
