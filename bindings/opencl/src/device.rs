//! The devices: accelerators, the ES 2.0 GPU, and the CPU.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex};

use loopcast::internal::{Named, machine_of};
use loopcast::{Function, Math, Runtime};
use loopcast_compiler::{Contract, processor_name};
use loopcast_drivers::OWN_PLATFORM;
use opencl_sys::*;

use crate::boundary::{Answer, Out, Outcome, answer, ensure, many, one, status, text};
use crate::context::say;
use crate::lock;
use crate::object::{Handle, Kind, Object, Shared};
use crate::platform::{self, PLATFORM, PROFILE, VERSION};

/// Groups mean nothing to a built-in, so this only has to be what programs expect.
pub const GROUP_ITEMS: usize = 1024;
/// Where a sub-buffer may start, in bytes.
pub const ALIGNMENT: usize = 128;
/// Buffers live in the host's memory, and go to a device in pieces if they must.
pub const LARGEST_BUFFER: u64 = (i32::MAX as u64 + 1) * if usize::BITS == 64 { 8 } else { 1 } / 2;

pub struct Device {
    runtime: Runtime,
    /// loopcast's own, such as `gles:0`.
    id: String,
    name: String,
    compute_units: cl_uint,
    /// The names of its built-ins.
    pub kernels: Vec<String>,
    functions: Mutex<BTreeMap<u64, Function>>,
}

impl Kind for Device {
    const INVALID: cl_int = CL_INVALID_DEVICE;
}

/// It must not ask OpenCL for anything: the loader is calling.
fn discover() -> loopcast::Result<Vec<Shared<Device>>> {
    let runtime = Runtime::new()?;
    let all_kernels: Vec<_> = Named::all()?.filter(|it| it.id().is_some()).map(|it| it.name().to_owned()).collect();
    let device = |id: &str, name: &str, compute_units, kernels| {
        let (runtime, name) = (runtime.clone(), format!("{id} ({name})"));
        Object::new(Device { runtime, id: id.into(), name, compute_units, kernels, functions: Mutex::default() })
    };
    let is_listed = std::env::var_os("LOOPCAST_ALMAIF").is_some_and(|list| !list.is_empty());
    let accelerators =
        machine_of(&runtime).of_kind("almaif").map_err(|why| is_listed.then(|| say(&why))).unwrap_or_default();
    let mut devices = Vec::new();
    for found in accelerators.iter().chain(&machine_of(&runtime).of_kind("gles").unwrap_or_default()) {
        let fixed: Vec<_> = found.contracts.iter().map(|it| it.name.clone()).collect();
        devices.push(device(
            &found.id,
            &found.description().name,
            1,
            if fixed.is_empty() { all_kernels.clone() } else { fixed },
        ));
    }
    let threads = std::thread::available_parallelism().map_or(1, |it| it.get() as cl_uint);
    devices.push(device("cpu", &processor_name(), threads, all_kernels));
    Ok(devices)
}

/// Those of some types. All are custom, so other types need no driver to be loaded.
pub fn of_type(types: cl_device_type) -> Outcome<&'static [Shared<Device>]> {
    static ALL: LazyLock<Vec<Shared<Device>>> =
        LazyLock::new(|| discover().map_err(|error| say(&error.to_string())).unwrap_or_default());
    ensure(types == CL_DEVICE_TYPE_ALL || (1..2 * CL_DEVICE_TYPE_CUSTOM).contains(&types), CL_INVALID_DEVICE_TYPE)?;
    ensure(types & CL_DEVICE_TYPE_CUSTOM != 0 && !ALL.is_empty(), CL_DEVICE_NOT_FOUND).map(|()| &ALL[..])
}

impl Device {
    /// The library's handle. This is when an accelerator is claimed.
    pub fn open(&self) -> loopcast::Result<loopcast::Device> {
        self.runtime.device(&self.id)
    }

    /// Only the CPU's floats are the definition's very bits.
    pub fn function(&self, contract: &Contract) -> loopcast::Result<Function> {
        let mut functions = lock(&self.functions);
        let load = || Function::builtin(&contract.name, if self.id == "cpu" { Math::Exact } else { Math::Fast });
        let function = functions.get(&contract.id).cloned().map_or_else(load, Ok)?;
        Ok(functions.entry(contract.id).or_insert(function).clone())
    }

    fn describe(&self, name: cl_device_info) -> Outcome<Answer> {
        let is_cpu = self.id == "cpu";
        Ok(match name {
            CL_DEVICE_TYPE => one(CL_DEVICE_TYPE_CUSTOM),
            CL_DEVICE_NAME => text(&self.name),
            CL_DEVICE_BUILT_IN_KERNELS => text(&self.kernels.join(";")),
            CL_DEVICE_VENDOR => text(OWN_PLATFORM),
            CL_DRIVER_VERSION => text(env!("CARGO_PKG_VERSION")),
            CL_DEVICE_PROFILE => text(PROFILE),
            CL_DEVICE_VERSION => text(VERSION),
            CL_DEVICE_OPENCL_C_VERSION => text("OpenCL C 1.2 "),
            CL_DEVICE_EXTENSIONS => text(""),
            CL_DEVICE_PLATFORM => PLATFORM.answer(),
            CL_DEVICE_MAX_COMPUTE_UNITS => one(self.compute_units),
            CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => one(3_u32),
            CL_DEVICE_MAX_WORK_ITEM_SIZES => many(&[GROUP_ITEMS; 3]),
            CL_DEVICE_MAX_WORK_GROUP_SIZE | CL_DEVICE_MAX_PARAMETER_SIZE => one(GROUP_ITEMS),
            CL_DEVICE_ADDRESS_BITS => one(32_u32),
            CL_DEVICE_GLOBAL_MEM_SIZE | CL_DEVICE_MAX_MEM_ALLOC_SIZE => one(LARGEST_BUFFER),
            CL_DEVICE_MEM_BASE_ADDR_ALIGN => one(8 * ALIGNMENT as cl_uint),
            CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => one(ALIGNMENT as cl_uint),
            CL_DEVICE_SINGLE_FP_CONFIG => {
                one(CL_FP_ROUND_TO_NEAREST | if is_cpu { CL_FP_DENORM | CL_FP_INF_NAN } else { 0 })
            }
            CL_DEVICE_HOST_UNIFIED_MEMORY => one(cl_bool::from(is_cpu)),
            CL_DEVICE_EXECUTION_CAPABILITIES => one(CL_EXEC_KERNEL),
            CL_DEVICE_QUEUE_PROPERTIES => one(CL_QUEUE_PROFILING_ENABLE),
            CL_DEVICE_PROFILING_TIMER_RESOLUTION => one(1_usize),
            // Of 32 bits: one, or true.
            CL_DEVICE_AVAILABLE
            | CL_DEVICE_ENDIAN_LITTLE
            | CL_DEVICE_PREFERRED_INTEROP_USER_SYNC
            | CL_DEVICE_REFERENCE_COUNT
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => one(1_u32),
            // Of 32 bits: zero, false or none.
            CL_DEVICE_VENDOR_ID
            | CL_DEVICE_MAX_CLOCK_FREQUENCY
            | CL_DEVICE_COMPILER_AVAILABLE
            | CL_DEVICE_LINKER_AVAILABLE
            | CL_DEVICE_IMAGE_SUPPORT
            | CL_DEVICE_MAX_READ_IMAGE_ARGS
            | CL_DEVICE_MAX_WRITE_IMAGE_ARGS
            | CL_DEVICE_MAX_SAMPLERS
            | CL_DEVICE_GLOBAL_MEM_CACHE_TYPE
            | CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE
            | CL_DEVICE_MAX_CONSTANT_ARGS
            | CL_DEVICE_LOCAL_MEM_TYPE
            | CL_DEVICE_ERROR_CORRECTION_SUPPORT
            | CL_DEVICE_PARTITION_MAX_SUB_DEVICES
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE
            | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => one(0_u32),
            CL_DEVICE_GLOBAL_MEM_CACHE_SIZE
            | CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE
            | CL_DEVICE_LOCAL_MEM_SIZE
            | CL_DEVICE_DOUBLE_FP_CONFIG
            | CL_DEVICE_PARTITION_AFFINITY_DOMAIN => one(0_u64),
            CL_DEVICE_IMAGE2D_MAX_WIDTH..=CL_DEVICE_IMAGE3D_MAX_DEPTH
            | CL_DEVICE_IMAGE_MAX_BUFFER_SIZE
            | CL_DEVICE_IMAGE_MAX_ARRAY_SIZE
            | CL_DEVICE_PRINTF_BUFFER_SIZE
            | CL_DEVICE_PARENT_DEVICE
            | CL_DEVICE_PARTITION_PROPERTIES
            | CL_DEVICE_PARTITION_TYPE => one(0_usize),
            _ => return Err(CL_INVALID_VALUE),
        })
    }
}

pub extern "C" fn ids(
    platform: Handle,
    types: cl_device_type,
    room: cl_uint,
    devices: Out<Handle>,
    count: Out<cl_uint>,
) -> cl_int {
    status(|| {
        platform::ensure_ours(platform)?;
        platform::list(&[], (room, devices, count))?;
        platform::list(&Vec::from_iter(of_type(types)?.iter().map(|it| it.handle())), (room, devices, count))
    })
}

pub extern "C" fn info(device: Handle, name: cl_device_info, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    answer((room, value, size), || device.get::<Device>()?.describe(name))
}

/// Devices last for ever, so retaining and releasing are the same.
pub extern "C" fn touch(device: Handle) -> cl_int {
    status(|| device.get::<Device>().map(drop))
}

pub extern "C" fn partition(device: Handle) -> cl_int {
    status(|| device.get::<Device>().and(Err(CL_INVALID_VALUE)))
}
