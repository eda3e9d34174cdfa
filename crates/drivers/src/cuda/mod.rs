//! CUDA, through the driver API and NVRTC.

mod api;
mod context;
mod device;
mod graphics;
mod memory;
mod module;
mod nvrtc;
mod persistent;
mod queue;
mod search;
mod staging;

use std::sync::{Arc, OnceLock};

use loopcast_codegen::gpu::{Dialect, Profile};

use self::api::{Api, made};
use self::device::Device;
pub use self::nvrtc::{Compiled, Nvrtc};
use crate::library::{self, Failure};
use crate::{Capacity, Description, Driver};

const MAX_THREADS_PER_BLOCK: i32 = 1;
const MAX_BLOCK_DIM: [i32; 3] = [2, 3, 4];
const MAX_GRID_DIM: [i32; 3] = [5, 6, 7];
const MAX_SHARED_MEMORY_PER_BLOCK: i32 = 8;
const TOTAL_CONSTANT_MEMORY: i32 = 9;
const MULTIPROCESSOR_COUNT: i32 = 16;
const INTEGRATED: i32 = 18;
const CAN_MAP_HOST_MEMORY: i32 = 19;
const MAX_THREADS_PER_MULTIPROCESSOR: i32 = 39;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;
const MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: i32 = 81;
const MAX_REGISTERS_PER_MULTIPROCESSOR: i32 = 82;
const HOST_REGISTER_SUPPORTED: i32 = 99;
const MAX_BLOCKS_PER_MULTIPROCESSOR: i32 = 106;

/// A release of CUDA: its major and minor number.
type Version = (i32, i32);

/// Cards have the numbers that CUDA gives them.
pub fn discover() -> Result<Vec<Arc<dyn Driver>>, String> {
    let api = Api::system().map_err(|cause| {
        format!("there is no CUDA driver ({cause}): with an NVIDIA GPU, install its driver (nvidia-driver, libcuda1)")
    })?;
    let no_card = "NVIDIA's driver finds no GPU: see what nvidia-smi says, and CUDA_VISIBLE_DEVICES";
    let broken = |failure: Failure| match failure.status {
        api::NO_DEVICE => no_card.to_owned(),
        _ => format!(
            "NVIDIA's driver does not work ({}): reinstall it, or restart after an update",
            api.explain(failure)
        ),
    };
    // SAFETY: each call stores one number.
    let (count, version) = unsafe {
        api.cuInit(0).map_err(broken)?;
        (made(0, |count| api.cuDeviceGetCount(count)), made(0, |version| api.cuDriverGetVersion(version)))
    };
    let version = version.map(|number| (number / 1000, number % 1000 / 10)).map_err(broken)?;
    let cards: Result<Vec<_>, _> = (0..count.map_err(broken)?).map(|ordinal| card(api, ordinal, version)).collect();
    let cards = cards.map_err(broken)?;
    if cards.iter().all(|card| card.compiler.is_err()) {
        return Err(cards.into_iter().find_map(|card| card.compiler.err()).unwrap_or_else(|| no_card.into()));
    }
    Ok(cards.into_iter().map(|card| Arc::new(card) as _).collect())
}

fn card(api: &'static Api, ordinal: i32, driver: Version) -> Result<Device, Failure> {
    let mut name = [0; 256];
    // SAFETY: each call stores one number, or a name within the room that it is told of.
    let (device, memory_bytes) = unsafe {
        let device = made(0, |device| api.cuDeviceGet(device, ordinal))?;
        api.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device)?;
        (device, made(0, |bytes| api.cuDeviceTotalMem_v2(bytes, device))? as u64)
    };
    // SAFETY: it stores one number.
    let ask = |name| made(0, |value| unsafe { api.cuDeviceGetAttribute(value, name, device) }).map(i32::unsigned_abs);
    let extent = |[x, y, z]: [i32; 3]| Ok([ask(x)?, ask(y)?, ask(z)?]);
    let capability = ask(COMPUTE_CAPABILITY_MAJOR)? * 10 + ask(COMPUTE_CAPABILITY_MINOR)?;
    let compiler = search::for_card(capability, driver);
    let target =
        compiler.as_ref().map_or("no NVRTC".into(), |(nvrtc, architecture)| format!("{nvrtc} for {architecture}"));
    let description = Description {
        name: library::text(&name),
        version: format!("CUDA {}.{}, {target}", driver.0, driver.1),
        software: false,
        // Older drivers do not know the last question.
        shares_memory: [INTEGRATED, CAN_MAP_HOST_MEMORY, HOST_REGISTER_SUPPORTED]
            .into_iter()
            .all(|name| ask(name).is_ok_and(|value| value != 0)),
        memory_bytes,
        largest_allocation: memory_bytes,
        // Every card's arithmetic is the same, and so is the room for arguments.
        profile: Profile {
            compute_units: ask(MULTIPROCESSOR_COUNT)?,
            group_items: ask(MAX_THREADS_PER_BLOCK)?,
            group_extent: extent(MAX_BLOCK_DIM)?,
            grid_extent: extent(MAX_GRID_DIM)?,
            local_bytes: ask(MAX_SHARED_MEMORY_PER_BLOCK)?,
            constant_bytes: ask(TOTAL_CONSTANT_MEMORY)?,
            argument_bytes: 4096,
            ..Profile::typical(Dialect::Cuda)
        },
        capacity: Capacity {
            // Drivers before CUDA 11 do not know this question.
            groups: ask(MAX_BLOCKS_PER_MULTIPROCESSOR).map_or(Capacity::TYPICAL.groups, u64::from),
            items: ask(MAX_THREADS_PER_MULTIPROCESSOR)?.into(),
            registers: ask(MAX_REGISTERS_PER_MULTIPROCESSOR)?.into(),
            local_bytes: ask(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?.into(),
        },
    };
    Ok(Device { api, device, description, compiler, opened: OnceLock::new() })
}
