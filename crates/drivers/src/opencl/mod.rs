//! OpenCL 1.2, through the system's ICD loader.

mod api;
mod buffer;
mod context;
mod describe;
mod device;
mod persistent;
mod program;
mod signals;

use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use self::api::Api;
use self::device::Device;
use crate::library::{self, Failure, Handle};
use crate::{Driver, lock};

const PLATFORM_VERSION: u32 = 0x0901;
const PLATFORM_NAME: u32 = 0x0902;
const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;

/// The name of our own OpenCL platform, whose devices other drivers reach directly.
pub const OWN_PLATFORM: &str = "loopcast";

const PLATFORMS: &str = "the OpenCL driver of your GPU, or pocl-opencl-icd to run OpenCL on the CPU";

/// Real devices come before those in software.
pub fn discover() -> Result<Vec<Arc<dyn Driver>>, String> {
    // Loaders and platforms set themselves up in their first calls, and not all of them do so under a lock.
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = lock(&ALONE);
    let _handlers = signals::Handlers::save();
    let api = Api::system()
        .map_err(|cause| format!("there is no OpenCL loader ({cause}): install ocl-icd-libopencl1 and {PLATFORMS}"))?;
    let (mut devices, mut unusable) = (Vec::<Arc<dyn Driver>>::new(), Vec::new());
    // SAFETY: `list` gives the room that it names.
    for platform in list(|room, platforms, count| unsafe { api.clGetPlatformIDs(room, platforms, count) }) {
        let text = |name| {
            // SAFETY: `answer` gives the room that it names.
            let ask = |room, value, size| unsafe { api.clGetPlatformInfo(platform, name, room, value, size) };
            library::text(&api::answer(ask).unwrap_or_default())
        };
        let name = text(PLATFORM_NAME);
        if name == OWN_PLATFORM {
            continue;
        }
        // Oclgrind runs commands on the thread that waits for them, and has no locks.
        let api = if name == "Oclgrind" { api.in_turn() } else { api };
        let title = format!("{name}, {}", text(PLATFORM_VERSION));
        // SAFETY: `list` gives the room that it names.
        let ids = list(|room, ids, count| unsafe { api.clGetDeviceIDs(platform, DEVICE_TYPE_ALL, room, ids, count) });
        for device in ids {
            let ask = |name| {
                // SAFETY: `answer` gives the room that it names.
                api::answer(|room, value, size| unsafe { api.clGetDeviceInfo(device, name, room, value, size) })
            };
            match describe::describe(&title, |name| ask(name).unwrap_or_default()) {
                Ok(description) => devices.push(Arc::new(Device::new(api, platform, device, description))),
                Err(reason) => unusable.push(reason),
            }
        }
    }
    if devices.is_empty() {
        let why =
            if unusable.is_empty() { "the OpenCL loader knows no device".into() } else { unusable.join(", and ") };
        return Err(format!("{why}: install {PLATFORMS}"));
    }
    devices.sort_by_key(|device| device.description().software);
    Ok(devices)
}

/// The answer of a `clGet...IDs`, which fails when there are none.
fn list(ask: impl Fn(u32, *mut Handle, *mut u32) -> Result<(), Failure>) -> Vec<Handle> {
    let mut count = 0;
    let listed = ask(0, null_mut(), &mut count).and_then(|()| {
        let mut handles = vec![Handle::NONE; count as usize];
        ask(count, handles.as_mut_ptr(), null_mut()).map(|()| handles)
    });
    listed.unwrap_or_default()
}
