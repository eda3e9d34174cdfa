//! What a program built with `loopcast cc` loads, when `LOOPCAST_ON` names a device.

use std::ffi::{CString, c_char, c_void};
use std::sync::{Once, OnceLock};

/// Gives the `lc_devices` table of `hooks.h` for the devices that the environment names. On failure it gives null, and
/// points `error` at a message that is never freed. Every module of a process gets the same answer.
///
/// Built programs outlive releases, so this keeps its name and meaning.
///
/// # Safety
/// `error` must be valid for a write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn loopcast_program_devices_v1(error: *mut *const c_char) -> *const c_void {
    static FINISHING: Once = Once::new();
    static MESSAGE: OnceLock<CString> = OnceLock::new();
    extern "C" fn finish() {
        loopcast_runtime::finish_program();
    }
    match loopcast_runtime::program_devices(loopcast::internal::contract_of_id) {
        Ok(table) => {
            // Handlers run in reverse, so this one comes before those of the drivers that have just been loaded.
            // SAFETY: the library is never unloaded.
            FINISHING.call_once(|| _ = unsafe { libc::atexit(finish) });
            table
        }
        Err(why) => {
            let message = MESSAGE.get_or_init(|| CString::new(why.replace('\0', "")).unwrap_or_default());
            // SAFETY: the caller vouches for it.
            unsafe { error.write(message.as_ptr()) };
            std::ptr::null()
        }
    }
}
