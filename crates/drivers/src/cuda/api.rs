//! The part of CUDA's driver API that the driver calls, after `cuda.h` and `cudaGL.h`. CUDA 10 has all of it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use crate::Fault;
use crate::library::{self, Failure, Handle, functions};

functions! {
    /// CUDA's functions, by the names that its header maps them to.
    struct Api {
        fn cuInit(flags: u32);
        fn cuDriverGetVersion(version: *mut i32);
        fn cuGetErrorName(status: i32, name: *mut *const c_char);
        fn cuDeviceGetCount(count: *mut i32);
        fn cuDeviceGet(device: *mut i32, ordinal: i32);
        fn cuDeviceGetName(name: *mut u8, room: i32, device: i32);
        fn cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
        fn cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
        fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
        fn cuCtxCreate_v2(context: *mut Handle, flags: u32, device: i32);
        fn cuCtxDestroy_v2(context: Handle);
        fn cuCtxPushCurrent_v2(context: Handle);
        fn cuCtxPopCurrent_v2(context: *mut Handle);
        fn cuStreamCreate(stream: *mut Handle, flags: u32);
        fn cuStreamSynchronize(stream: Handle);
        fn cuStreamDestroy_v2(stream: Handle);
        fn cuEventCreate(event: *mut Handle, flags: u32);
        fn cuEventRecord(event: Handle, stream: Handle);
        fn cuEventQuery(event: Handle);
        fn cuEventSynchronize(event: Handle);
        fn cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
        fn cuEventDestroy_v2(event: Handle);
        fn cuMemAlloc_v2(address: *mut u64, bytes: usize);
        fn cuMemFree_v2(address: u64);
        fn cuMemHostAlloc(start: *mut Handle, bytes: usize, flags: u32);
        fn cuMemFreeHost(start: Handle);
        fn cuMemHostRegister_v2(start: Handle, bytes: usize, flags: u32);
        fn cuMemHostGetDevicePointer_v2(address: *mut u64, start: Handle, flags: u32);
        fn cuMemHostUnregister(start: Handle);
        fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, stream: Handle);
        fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);
        fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Handle);
        fn cuGraphicsGLRegisterBuffer(resource: *mut Handle, name: u32, flags: u32);
        fn cuGraphicsUnregisterResource(resource: Handle);
        fn cuGraphicsMapResources(count: u32, resources: *mut Handle, stream: Handle);
        fn cuGraphicsUnmapResources(count: u32, resources: *mut Handle, stream: Handle);
        fn cuGraphicsResourceGetMappedPointer_v2(address: *mut u64, bytes: *mut usize, resource: Handle);
        fn cuModuleLoadData(module: *mut Handle, image: *const u8);
        fn cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
        fn cuFuncGetAttribute(value: *mut i32, attribute: i32, function: Handle);
        fn cuModuleUnload(module: Handle);
        fn cuLaunchKernel(
            function: Handle, groups_x: u32, groups_y: u32, groups_z: u32, items_x: u32, items_y: u32, items_z: u32,
            shared_bytes: u32, stream: Handle, parameters: *mut *mut c_void, extra: *mut *mut c_void,
        );
    }
}

const OUT_OF_MEMORY: i32 = 2;
pub const NO_DEVICE: i32 = 100;
pub const NOT_READY: i32 = 600;

/// The errors that turn one call down. Any other is a kernel's or the hardware's, and spoils the context.
const REFUSALS: [i32; 14] = [
    1,   // INVALID_VALUE
    200, // INVALID_IMAGE
    209, // NO_BINARY_FOR_GPU
    218, // INVALID_PTX
    221, // JIT_COMPILER_NOT_FOUND
    222, // UNSUPPORTED_PTX_VERSION
    223, // JIT_COMPILATION_DISABLED
    300, // INVALID_SOURCE
    304, // OPERATING_SYSTEM
    500, // NOT_FOUND
    701, // LAUNCH_OUT_OF_RESOURCES
    712, // HOST_MEMORY_ALREADY_REGISTERED
    800, // NOT_PERMITTED
    801, // NOT_SUPPORTED
];

impl Api {
    /// NVIDIA's driver, or why there is none.
    pub fn system() -> Result<&'static Self, String> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        let api = API.get_or_init(|| {
            if usize::BITS != 64 {
                return Err("this is not a 64-bit program".into());
            }
            let driver = library::open_any(&["libcuda.so.1", "libcuda.so"])?;
            Self::find(driver).map_err(|function| format!("libcuda lacks {function}"))
        });
        api.as_ref().map_err(Clone::clone)
    }

    /// The call and its error, in words.
    pub fn explain(&self, Failure { call, status }: Failure) -> String {
        let call = call.trim_end_matches("_v2");
        // SAFETY: the name is a static string, or null for an unknown error.
        match made(std::ptr::null(), |name| unsafe { self.cuGetErrorName(status, name) }) {
            // SAFETY: as above.
            Ok(name) if !name.is_null() => format!("{call} gave {}", unsafe { CStr::from_ptr(name) }.to_string_lossy()),
            _ => format!("{call} gave error {status}"),
        }
    }

    /// What it means that a call failed.
    pub fn fault(&self, failure: Failure) -> Fault {
        match failure.status {
            OUT_OF_MEMORY => Fault::OutOfMemory(self.explain(failure)),
            status if REFUSALS.contains(&status) => Fault::Refused(self.explain(failure)),
            _ => Fault::Lost(self.explain(failure)),
        }
    }
}

/// What a call stores through the pointer that it is given.
pub fn made<T>(mut place: T, call: impl FnOnce(*mut T) -> Result<(), Failure>) -> Result<T, Failure> {
    call(&raw mut place).map(|()| place)
}
