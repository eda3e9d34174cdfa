//! Vendors' libraries, opened at run time.

use std::error::Error;
use std::ffi::{OsStr, c_void};

pub use libloading::Library;

/// An object of a vendor's library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(*mut c_void);

// SAFETY: a handle is only a name. The libraries take it from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Handle {
    /// The null pointer.
    pub const NONE: Self = Self(std::ptr::null_mut());

    /// For an object that is memory.
    pub fn from_pointer(pointer: *mut u8) -> Self {
        Self(pointer.cast())
    }

    /// The address of such an object.
    pub fn pointer(self) -> *mut u8 {
        self.0.cast()
    }

    /// A number in a list that otherwise holds handles.
    pub fn from_number(number: usize) -> Self {
        Self(std::ptr::without_provenance_mut(number))
    }
}

/// A call that did not return zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failure {
    pub call: &'static str,
    pub status: i32,
}

impl Failure {
    pub fn check(call: &'static str, status: i32) -> Result<(), Self> {
        if status == 0 { Ok(()) } else { Err(Self { call, status }) }
    }
}

/// Opens a library for good, since its threads and exit handlers outlive any use of it.
pub(crate) fn open(name: &OsStr) -> Result<&'static Library, String> {
    // SAFETY: it is a vendor's library, whose initialisers ask nothing of us.
    match unsafe { Library::new(name) } {
        Ok(library) => Ok(Box::leak(Box::new(library))),
        Err(error) => Err(error.source().map_or_else(|| error.to_string(), ToString::to_string)),
    }
}

/// Opens the first that can be opened. The error is that of the first name.
pub fn open_any(names: &[&str]) -> Result<&'static Library, String> {
    let mut first_error = None;
    for name in names {
        match open(name.as_ref()) {
            Ok(library) => return Ok(library),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or_default())
}

/// Text from C, which ends at its first zero.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).trim().to_owned()
}

/// A function of a library. The error is its name.
///
/// # Safety
/// `T` must be a pointer to a function, as the library's header declares it.
pub unsafe fn symbol<T: Copy>(library: &'static Library, name: &'static str) -> Result<T, &'static str> {
    // SAFETY: passed on to the caller. The library is never closed.
    unsafe { library.get(name) }.map(|symbol| *symbol).map_err(|_| name)
}

/// Declares a table of a library's functions, each with a method that turns its status into a `Result`.
///
/// A function returns its status. One that is declared with a result takes the status's address as a last parameter.
macro_rules! functions {
    ($(#[$about:meta])* struct $table:ident { $(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $(-> $made:ty)?;)* }) => {
        $(#[$about])*
        #[derive(Clone)]
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            /// Held during each call, where the library cannot take two threads.
            pub turn: Option<&'static std::sync::Mutex<()>>,
            $($name: $crate::library::functions!(@pointer ($($type),*) $($made)?),)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            /// The error is the name of a function that the library lacks.
            pub fn find(library: &'static libloading::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    turn: None,
                    // SAFETY: the declarations follow the vendor's header.
                    $($name: unsafe { $crate::library::symbol(library, stringify!($name)) }?,)*
                })
            }

            $($crate::library::functions!(@method $name ($($parameter: $type),*) $($made)?);)*
        }
    };
    (@pointer ($($type:ty),*)) => { unsafe extern "C" fn($($type),*) -> i32 };
    (@pointer ($($type:ty),*) $made:ty) => { unsafe extern "C" fn($($type,)* *mut i32) -> $made };
    (@method $name:ident ($($parameter:ident: $type:ty),*)) => {
        pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<(), $crate::library::Failure> {
            let _turn = self.turn.map($crate::lock);
            // SAFETY: the caller keeps the vendor's rules.
            $crate::library::Failure::check(stringify!($name), unsafe { (self.$name)($($parameter),*) })
        }
    };
    (@method $name:ident ($($parameter:ident: $type:ty),*) $made:ty) => {
        pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<$made, $crate::library::Failure> {
            let _turn = self.turn.map($crate::lock);
            let mut status = 0;
            // SAFETY: the caller keeps the vendor's rules.
            let made = unsafe { (self.$name)($($parameter,)* &mut status) };
            $crate::library::Failure::check(stringify!($name), status).map(|()| made)
        }
    };
}

pub(crate) use functions;
