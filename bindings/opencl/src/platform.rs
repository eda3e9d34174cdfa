//! The one platform, and how the loader finds it.

use std::ffi::c_char;
use std::sync::LazyLock;

use loopcast_drivers::OWN_PLATFORM;
use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, answer, ensure, status, text};
use crate::object::{Handle, Kind, Object, Shared};

pub const VERSION: &str = concat!("OpenCL 1.2 loopcast ", env!("CARGO_PKG_VERSION"));
/// The full profile needs a compiler.
pub const PROFILE: &str = "EMBEDDED_PROFILE";

pub struct Platform;

impl Kind for Platform {
    const INVALID: cl_int = CL_INVALID_PLATFORM;
}

pub static PLATFORM: LazyLock<Shared<Platform>> = LazyLock::new(|| Object::new(Platform));

/// Null stands for it too.
pub fn ensure_ours(platform: Handle) -> Outcome {
    ensure(platform.is_null() || platform == PLATFORM.handle(), CL_INVALID_PLATFORM)
}

/// The end of a call that lists handles.
pub fn list(all: &[Handle], (room, handles, count): (cl_uint, Out<Handle>, Out<cl_uint>)) -> Outcome {
    ensure(if handles.is_null() { !count.is_null() } else { room > 0 }, CL_INVALID_VALUE)?;
    handles.fill(&all[..all.len().min(room as usize)]);
    count.set(all.len() as cl_uint);
    Ok(())
}

pub extern "C" fn ids(room: cl_uint, platforms: Out<Handle>, count: Out<cl_uint>) -> cl_int {
    status(|| list(&[PLATFORM.handle()], (room, platforms, count)))
}

pub extern "C" fn info(
    platform: Handle,
    name: cl_platform_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    answer((room, value, size), || {
        ensure_ours(platform)?;
        Ok(text(match name {
            CL_PLATFORM_PROFILE => PROFILE,
            CL_PLATFORM_VERSION => VERSION,
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => OWN_PLATFORM,
            CL_PLATFORM_EXTENSIONS => "cl_khr_icd",
            CL_PLATFORM_ICD_SUFFIX_KHR => "LOOPCAST",
            _ => return Err(CL_INVALID_VALUE),
        }))
    })
}

pub extern "C" fn unload_compiler(platform: Handle) -> cl_int {
    status(|| ensure_ours(platform))
}

pub extern "C" fn function_of(_: Handle, name: In<c_char>) -> Address {
    function(name)
}

pub extern "C" fn function(name: In<c_char>) -> Address {
    match name.text().as_deref() {
        Some("clIcdGetPlatformIDsKHR") => Address(ids as _),
        Some("clGetPlatformInfo") => Address(info as _),
        _ => Address::default(),
    }
}

/// The only symbol that a loader needs. The table does not use it, since the loader's own has the same name.
#[unsafe(export_name = "clGetExtensionFunctionAddress")]
extern "C" fn exported(name: In<c_char>) -> Address {
    function(name)
}
