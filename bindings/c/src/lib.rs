//! `libloopcast.so`: the functions of `loopcast.h` and `gpgpu.h`, and the devices of programs built with `loopcast cc`.
//!
//! The headers in `include/` say what each function does, and what its caller must see to. Wherever C may pass null, a
//! parameter is an `Option` of a reference or a box, or a raw pointer that `boundary` checks.

mod boundary;
mod buffers;
mod calls;
mod cluster;
mod devices;
mod functions;
mod gpgpu;
mod programs;
mod stream;

pub use programs::loopcast_program_devices_v1;
