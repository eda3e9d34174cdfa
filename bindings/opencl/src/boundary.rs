//! What crosses from C and back. Only a caller of OpenCL makes these pointers, and so each is null or as the specification demands.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use bytemuck::NoUninit;
use opencl_sys::*;

pub type Outcome<T = ()> = Result<T, cl_int>;

pub fn ensure(holds: bool, otherwise: cl_int) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub fn contained<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(CL_OUT_OF_HOST_MEMORY))
}

/// The body of a call that returns its status.
pub fn status(work: impl FnOnce() -> Outcome) -> cl_int {
    contained(work).err().unwrap_or(CL_SUCCESS)
}

/// The body of a call that returns a pointer, or else null.
pub fn make<T: Default>(code: Out<cl_int>, work: impl FnOnce() -> Outcome<T>) -> T {
    let made = contained(work);
    code.set(*made.as_ref().err().unwrap_or(&CL_SUCCESS));
    made.unwrap_or_default()
}

/// Values that the caller gives.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// `count` must be what the caller has said.
    pub fn read(self, count: usize) -> Option<Vec<T>> {
        // SAFETY: the caller has so many.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count) }.to_vec())
    }

    /// A list that must be null just if it is empty.
    pub fn list(self, count: cl_uint) -> Option<Vec<T>> {
        (self.is_null() == (count == 0)).then(|| self.read(count as usize).unwrap_or_default())
    }
}

impl<T: Copy + Default + PartialEq> In<T> {
    /// Names and values in turn, with the zero that ends them.
    pub fn properties(self) -> Vec<T> {
        // SAFETY: each name is followed by a value and another name, up to a zero.
        let count = (0..).step_by(2).find(|at| self.is_null() || unsafe { self.0.add(*at).read() } == T::default());
        count.and_then(|count| self.read(count + 1)).unwrap_or_default()
    }
}

impl In<c_char> {
    pub fn text(self) -> Option<String> {
        // SAFETY: it is a C string.
        (!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into_owned())
    }
}

/// Room that the caller gives, unless it does not want the answer.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) {
        self.fill(&[value]);
    }

    /// There must be no more than the caller has said that there is room for.
    pub fn fill(self, values: &[T]) {
        if !self.is_null() {
            // SAFETY: there is room, and it is not ours.
            unsafe { self.0.cast::<u8>().copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) }
        }
    }
}

/// An address of the caller's, which commands and callbacks take to other threads.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Address(pub *mut c_void);

// SAFETY: OpenCL lets any thread use them.
unsafe impl Send for Address {}
// SAFETY: likewise.
unsafe impl Sync for Address {}

impl Address {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn at(self, offset: usize) -> *mut u8 {
        self.0.cast::<u8>().wrapping_add(offset)
    }
}

/// The value of a query.
pub struct Answer(Vec<u8>);

pub fn one<T: NoUninit>(value: T) -> Answer {
    many(&[value])
}

pub fn many<T: NoUninit>(values: &[T]) -> Answer {
    Answer(bytemuck::cast_slice(values).into())
}

pub fn text(text: &str) -> Answer {
    Answer([text.as_bytes(), b"\0"].concat())
}

/// The body of a `clGet...Info`, given its last three parameters.
pub fn answer((room, value, size): (usize, Out<u8>, Out<usize>), find: impl FnOnce() -> Outcome<Answer>) -> cl_int {
    status(|| {
        let Answer(bytes) = find()?;
        ensure(value.is_null() || bytes.len() <= room, CL_INVALID_VALUE)?;
        value.fill(&bytes);
        size.set(bytes.len());
        Ok(())
    })
}
