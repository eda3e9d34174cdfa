//! What is used of `jack/jack.h` and `jack/thread.h`. JACK 1, JACK 2 and PipeWire all have it.

use std::ffi::{c_char, c_int, c_ulong, c_void};
use std::sync::LazyLock;

use libc::{pthread_attr_t, pthread_t};
use loopcast_drivers::library::{self, Handle, Library};

pub const NO_START_SERVER: c_int = 0x1;
pub const SERVER_FAILED: c_int = 0x10;
pub const PORT_IS_INPUT: c_ulong = 0x1;
pub const PORT_IS_OUTPUT: c_ulong = 0x2;
pub const AUDIO: &std::ffi::CStr = c"32 bit float mono audio";

// JACK 2 ends its threads with `pthread_cancel`, which unwinds through whatever callback they are in.
pub type Process = unsafe extern "C-unwind" fn(frames: u32, context: *const c_void) -> c_int;
pub type Xrun = unsafe extern "C-unwind" fn(context: *const c_void) -> c_int;
pub type Freewheel = unsafe extern "C-unwind" fn(is_starting: c_int, context: *const c_void);
pub type Shutdown = unsafe extern "C-unwind" fn(context: *const c_void);
pub type Routine = extern "C" fn(*mut c_void) -> *mut c_void;
pub type Creator = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
pub type Print = extern "C-unwind" fn(message: *const c_char);

macro_rules! table {
    ($($name:ident: $type:ty,)*) => {
        pub struct Api {
            $(pub $name: $type,)*
        }

        impl Api {
            fn find(library: &'static Library) -> Result<Self, &'static str> {
                // SAFETY: the declarations follow the header.
                Ok(unsafe { Self { $($name: library::symbol(library, stringify!($name))?,)* } })
            }
        }
    };
}

table! {
    jack_client_open: unsafe extern "C" fn(*const c_char, c_int, *mut c_int, ...) -> Handle,
    jack_client_close: unsafe extern "C" fn(Handle) -> c_int,
    jack_client_name_size: unsafe extern "C" fn() -> c_int,
    jack_get_client_name: unsafe extern "C" fn(Handle) -> *const c_char,
    jack_get_sample_rate: unsafe extern "C" fn(Handle) -> u32,
    jack_get_buffer_size: unsafe extern "C" fn(Handle) -> u32,
    jack_client_real_time_priority: unsafe extern "C" fn(Handle) -> c_int,
    jack_set_thread_creator: unsafe extern "C" fn(Creator),
    jack_activate: unsafe extern "C" fn(Handle) -> c_int,
    jack_set_process_callback: unsafe extern "C" fn(Handle, Process, *const c_void) -> c_int,
    jack_set_xrun_callback: unsafe extern "C" fn(Handle, Xrun, *const c_void) -> c_int,
    jack_set_freewheel_callback: unsafe extern "C" fn(Handle, Freewheel, *const c_void) -> c_int,
    jack_on_shutdown: unsafe extern "C" fn(Handle, Shutdown, *const c_void),
    jack_port_register: unsafe extern "C" fn(Handle, *const c_char, *const c_char, c_ulong, c_ulong) -> Handle,
    jack_port_name: unsafe extern "C" fn(Handle) -> *const c_char,
    jack_port_by_name: unsafe extern "C" fn(Handle, *const c_char) -> Handle,
    jack_port_flags: unsafe extern "C" fn(Handle) -> c_int,
    jack_port_connected: unsafe extern "C" fn(Handle) -> c_int,
    jack_port_get_buffer: unsafe extern "C" fn(Handle, u32) -> *mut f32,
    jack_get_ports: unsafe extern "C" fn(Handle, *const c_char, *const c_char, c_ulong) -> *mut *const c_char,
    jack_connect: unsafe extern "C" fn(Handle, *const c_char, *const c_char) -> c_int,
    jack_free: unsafe extern "C" fn(*mut c_void),
    jack_set_error_function: unsafe extern "C" fn(Print),
    jack_set_info_function: unsafe extern "C" fn(Print),
}

/// The error says what to install.
pub fn load() -> Result<&'static Api, String> {
    static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
        let advice = "on Debian, install jackd2, or pipewire-jack and run under pw-jack";
        let library =
            library::open_any(&["libjack.so.0"]).map_err(|why| format!("cannot load JACK: {why}; {advice}"))?;
        let api = Api::find(library).map_err(|name| format!("libjack.so.0 has no {name}; {advice}"))?;
        // It would print six lines about sockets when no server runs, and from the real-time thread too.
        extern "C-unwind" fn ignore(_: *const c_char) {}
        for set in [api.jack_set_error_function, api.jack_set_info_function] {
            // SAFETY: the function lasts for ever.
            unsafe { set(ignore) };
        }
        Ok(api)
    });
    API.as_ref().map_err(Clone::clone)
}
