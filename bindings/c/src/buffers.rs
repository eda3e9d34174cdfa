//! Buffers, whose type of element is chosen at run time.

use std::ffi::c_int;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use loopcast::cluster::{Cluster, Mapped, Shared};
use loopcast::{Argument, Buffer, Device, Pod, Texture};

use crate::boundary::{Out, Result, answer, ensure_array, free, given, list, make, misuse, status};

const BYTES: c_int = 0;

/// Gives a `Result`, in which a name stands for the type of a code such as `LOOPCAST_I32`.
macro_rules! with_type {
    ($code:expr, |$name:ident| $result:expr) => {
        with_type!($code, $name, $result; 0 u8, 1 i8, 2 i16, 3 i32, 4 i64, 5 u8, 6 u16, 7 u32, 8 u64, 9 f32, 10 f64)
    };
    ($code:expr, $name:ident, $result:expr; $($number:literal $type:ty),*) => {
        match $code {
            $($number => {
                type $name = $type;
                $result
            })*
            code => Err($crate::boundary::misuse(format!("`type` is {code}; give one such as LOOPCAST_I32"))),
        }
    };
}

pub(crate) use with_type;

/// A `Buffer` of any type.
pub trait Elements {
    fn part(&self, elements: Range<usize>) -> Argument<'_>;
    fn read(&mut self) -> Result<&[u8]>;
    fn write(&mut self, is_whole: bool) -> Result<&mut [u8]>;
    fn textures(&self, device: &Device) -> Result<Vec<Texture>>;
    fn copy_to_gl(&self, device: &Device, name: u32) -> Result<()>;
    fn share(&self, cluster: &Cluster, name: &str, elements: Range<usize>) -> Result<Shared>;
    fn commit(&self, shared: &mut Shared) -> Result<u64>;
    fn map(&self, cluster: &Cluster, name: &str, version: Option<u64>) -> Result<Mapped>;
    fn sync(&self, mapped: &mut Mapped, version: Option<u64>) -> Result<u64>;
}

impl<T: Pod> Elements for Buffer<T> {
    fn part(&self, elements: Range<usize>) -> Argument<'_> {
        Buffer::part(self, elements)
    }

    fn read(&mut self) -> Result<&[u8]> {
        Ok(cast_slice(Buffer::read(self)?))
    }

    fn write(&mut self, is_whole: bool) -> Result<&mut [u8]> {
        Ok(cast_slice_mut(if is_whole { self.overwrite() } else { Buffer::write(self)? }))
    }

    fn textures(&self, device: &Device) -> Result<Vec<Texture>> {
        Ok(Buffer::textures(self, device)?)
    }

    fn copy_to_gl(&self, device: &Device, name: u32) -> Result<()> {
        Ok(Buffer::copy_to_gl(self, device, name)?)
    }

    fn share(&self, cluster: &Cluster, name: &str, elements: Range<usize>) -> Result<Shared> {
        Ok(cluster.share(name, self, elements)?)
    }

    fn commit(&self, shared: &mut Shared) -> Result<u64> {
        Ok(shared.commit(self)?)
    }

    fn map(&self, cluster: &Cluster, name: &str, version: Option<u64>) -> Result<Mapped> {
        Ok(cluster.map(name, self, version)?)
    }

    fn sync(&self, mapped: &mut Mapped, version: Option<u64>) -> Result<u64> {
        Ok(mapped.sync(self, version)?)
    }
}

/// `loopcast_buffer`.
pub struct Array {
    pub elements: Box<dyn Elements>,
    pub length: usize,
    element_bytes: usize,
    is_typed: bool,
}

/// `loopcast_texture`.
type RawTexture = [u32; 3];

impl Array {
    fn zeros<T: Pod>(length: usize, is_typed: bool) -> Result<Self> {
        ensure_array("buffer", std::ptr::dangling::<T>(), length)?;
        Ok(Self { elements: Box::new(Buffer::<T>::zeros(length)?), length, element_bytes: size_of::<T>(), is_typed })
    }

    /// A part that is not inside is an error of the call.
    pub fn part(&self, first: usize, count: usize) -> Argument<'_> {
        let part = self.elements.part(first..first.saturating_add(count));
        if self.is_typed { part } else { part.untyped() }
    }

    fn bytes_of(&self, first: usize, count: usize) -> Result<Range<usize>> {
        let outside = || misuse(format!("{count} elements from {first} on are not in a buffer of {}", self.length));
        let end = first.checked_add(count).filter(|&end| end <= self.length).ok_or_else(outside)?;
        Ok(first * self.element_bytes..end * self.element_bytes)
    }

    /// # Safety
    /// Unless it is null, `values` must lead to `count` elements.
    unsafe fn write(&mut self, first: usize, count: usize, values: *const u8) -> Result<()> {
        let bytes = self.bytes_of(first, count)?;
        // SAFETY: passed on to the caller.
        let values = unsafe { list("values", given("values", (!values.is_null()).then_some(values))?, bytes.len()) }?;
        self.elements.write(count == self.length)?[bytes].copy_from_slice(values);
        Ok(())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_buffer_new(
    ty: c_int,
    length: usize,
    values: *const u8,
    buffer: Out<Option<Box<Array>>>,
) -> c_int {
    make("buffer", buffer, || {
        let mut array = with_type!(ty, |T| Array::zeros::<T>(length, ty != BYTES))?;
        if !values.is_null() {
            // SAFETY: the header asks for that many values.
            unsafe { array.write(0, length, values) }?;
        }
        Ok(array)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_buffer_read(
    buffer: Option<&mut Array>,
    first: usize,
    count: usize,
    values: *mut u8,
) -> c_int {
    status(|| {
        let buffer = given("buffer", buffer)?;
        let bytes = buffer.bytes_of(first, count)?;
        ensure_array("values", values, bytes.len())?;
        let found = &buffer.elements.read()?[bytes];
        // SAFETY: the header asks for room for that many values.
        unsafe { values.copy_from(found.as_ptr(), found.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_buffer_write(
    buffer: Option<&mut Array>,
    first: usize,
    count: usize,
    values: *const u8,
) -> c_int {
    // SAFETY: the header asks for that many values.
    status(|| unsafe { given("buffer", buffer)?.write(first, count, values) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loopcast_buffer_textures(
    buffer: Option<&Array>,
    device: Option<&Device>,
    textures: *mut RawTexture,
    room: usize,
) -> c_int {
    answer(|| {
        if room > 0 {
            ensure_array("textures", textures, room)?;
        }
        let found = given("buffer", buffer)?.elements.textures(given("device", device)?)?;
        for (index, texture) in found.iter().take(room).enumerate() {
            // SAFETY: the header asks for that much room.
            unsafe { textures.add(index).write([texture.name, texture.width, texture.height]) };
        }
        Ok(found.len() as c_int)
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_buffer_copy_to_gl(buffer: Option<&Array>, device: Option<&Device>, name: u32) -> c_int {
    status(|| given("buffer", buffer)?.elements.copy_to_gl(given("device", device)?, name))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_buffer_free(buffer: Option<Box<Array>>) {
    free(buffer);
}
