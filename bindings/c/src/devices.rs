//! Runtimes and devices.

use std::ffi::{c_char, c_int};

use loopcast::{Device, Runtime};

use crate::boundary::{self, Out, Text, free, given, make};

#[unsafe(no_mangle)]
extern "C" fn loopcast_runtime_new(runtime: Out<Option<Box<Runtime>>>) -> c_int {
    make("runtime", runtime, || Ok(Runtime::new()?))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_runtime_free(runtime: Option<Box<Runtime>>) {
    free(runtime);
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_runtime_device_id(runtime: Option<&Runtime>, index: usize) -> *const c_char {
    boundary::name(|| Ok(given("runtime", runtime)?.devices().present.into_iter().nth(index).map(|device| device.id)))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_device_open(runtime: Option<&Runtime>, name: Text, device: Out<Option<Box<Device>>>) -> c_int {
    make("device", device, || {
        let runtime = given("runtime", runtime)?;
        Ok(if name.bytes().is_some() { runtime.device(name.get("name")?) } else { runtime.default_device() }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_device_urgent(device: Option<&Device>, urgent: Out<Option<Box<Device>>>) -> c_int {
    make("urgent", urgent, || Ok(given("device", device)?.urgent()))
}

#[unsafe(no_mangle)]
extern "C" fn loopcast_device_free(device: Option<Box<Device>>) {
    free(device);
}
