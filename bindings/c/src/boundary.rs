//! Errors, pointers and text, as they cross between C and Rust.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use loopcast::{ErrorKind, Math};

const USAGE: c_int = -1;
const INTERNAL: c_int = -7;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// A `LOOPCAST_ERROR_`, and its text.
pub struct Failure(c_int, String);

pub type Result<T> = std::result::Result<T, Failure>;

/// Where C wants a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

impl From<loopcast::Error> for Failure {
    fn from(error: loopcast::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage => USAGE,
            ErrorKind::Source => -2,
            ErrorKind::Check => -3,
            ErrorKind::Device => -4,
            ErrorKind::Spoilt => -5,
            ErrorKind::System => -6,
            ErrorKind::Signal => -8,
            ErrorKind::Cluster => -9,
            _ => INTERNAL,
        };
        Self(status, error.to_string())
    }
}

pub fn misuse(message: impl Into<String>) -> Failure {
    Failure(USAGE, message.into())
}

pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// Does the work of an exported function, and gives its answer, or else the status of its failure or panic.
pub fn answer(work: impl FnOnce() -> Result<c_int>) -> c_int {
    let ended = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure(INTERNAL, format!("internal error: {}", text.unwrap_or("a panic"))))
    });
    ended.unwrap_or_else(|Failure(status, message)| {
        // A thread that is ending has nowhere to keep it.
        let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
        status
    })
}

/// As [`answer`], for work that gives only a status.
pub fn status(work: impl FnOnce() -> Result<()>) -> c_int {
    answer(|| work().map(|()| 0))
}

/// As [`answer`], for work that gives a name or null.
pub fn name(work: impl FnOnce() -> Result<Option<String>>) -> *const c_char {
    let mut found = std::ptr::null();
    status(|| work().map(|name| found = name.map_or(found, |name| for_good(&name).as_ptr())));
    found
}

/// As [`answer`], for work that makes a handle.
pub fn make<T>(what: &str, handle: Out<Option<Box<T>>>, work: impl FnOnce() -> Result<T>) -> c_int {
    status(|| {
        let handle = given(what, handle)?.write(None);
        work().map(|made| *handle = Some(Box::new(made)))
    })
}

pub fn free<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_last_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

pub fn given<T>(what: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| misuse(format!("`{what}` is null")))
}

/// Fails unless a pointer could lead to so many elements.
pub fn ensure_array<T>(what: &str, start: *const T, count: usize) -> Result<()> {
    given(what, (!start.is_null()).then_some(()))?;
    match std::alloc::Layout::array::<T>(count) {
        Err(_) => Err(misuse(format!("`{what}` cannot have {count} elements; is that a negative number?"))),
        Ok(_) if !start.is_aligned() => Err(misuse(format!("`{what}` is not aligned for its type"))),
        Ok(_) => Ok(()),
    }
}

/// A list, which may be null if it is empty.
///
/// # Safety
/// Unless it is null, the pointer must lead to so many elements.
pub unsafe fn list<'a, T>(what: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: passed on to the caller.
    ensure_array(what, start, count).map(|()| unsafe { std::slice::from_raw_parts(start, count) })
}

/// A `const char *`. Only C makes one, and it promises null or a string that outlasts the call.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: that is C's promise.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub fn path(&self, what: &str) -> Result<&OsStr> {
        given(what, self.bytes()).map(OsStr::from_bytes)
    }

    pub fn get(&self, what: &str) -> Result<&str> {
        str::from_utf8(given(what, self.bytes())?).map_err(|_| misuse(format!("`{what}` is not UTF-8")))
    }
}

pub fn math_of(code: c_int) -> Result<Math> {
    match code {
        0 => Ok(Math::Exact),
        1 => Ok(Math::Fast),
        _ => Err(misuse(format!("`math` is {code}; give LOOPCAST_EXACT or LOOPCAST_FAST"))),
    }
}

/// The one copy of a name, which C need not free. There are few names of devices and built-ins.
pub fn for_good(name: &str) -> &'static CStr {
    static NAMES: Mutex<BTreeMap<String, &CStr>> = Mutex::new(BTreeMap::new());
    lock(&NAMES).entry(name.into()).or_insert_with(|| Box::leak(c_string(name).into_boxed_c_str()))
}

/// One call's panic must not fail all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(status(|| panic!("out of {}", "order".len())), INTERNAL);
        assert_eq!(LAST_ERROR.take(), c"internal error: out of 5".to_owned());
    }
}
