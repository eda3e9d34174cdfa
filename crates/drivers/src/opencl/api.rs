//! The part of OpenCL 1.2 that the driver calls, after `CL/cl.h`.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use libloading::Library;

use crate::library::{self, Failure, Handle, functions};

functions! {
    /// OpenCL's functions.
    struct Api {
        fn clGetPlatformIDs(room: u32, platforms: *mut Handle, count: *mut u32);
        fn clGetPlatformInfo(platform: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize);
        fn clGetDeviceIDs(platform: Handle, types: u64, room: u32, devices: *mut Handle, count: *mut u32);
        fn clGetDeviceInfo(device: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize);
        fn clCreateContext(
            properties: *const Handle, count: u32, devices: *const Handle, notify: Handle, data: Handle,
        ) -> Handle;
        fn clReleaseContext(context: Handle);
        fn clCreateCommandQueue(context: Handle, device: Handle, properties: u64) -> Handle;
        fn clReleaseCommandQueue(queue: Handle);
        fn clFlush(queue: Handle);
        fn clFinish(queue: Handle);
        fn clCreateBuffer(context: Handle, flags: u64, size: usize, host: *mut u8) -> Handle;
        fn clReleaseMemObject(buffer: Handle);
        fn clEnqueueWriteBuffer(
            queue: Handle, buffer: Handle, blocking: u32, offset: usize, size: usize, host: *const u8,
            waits: u32, wait_list: *const Handle, event: *mut Handle,
        );
        fn clEnqueueReadBuffer(
            queue: Handle, buffer: Handle, blocking: u32, offset: usize, size: usize, host: *mut u8,
            waits: u32, wait_list: *const Handle, event: *mut Handle,
        );
        fn clEnqueueCopyBuffer(
            queue: Handle, from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize,
            waits: u32, wait_list: *const Handle, event: *mut Handle,
        );
        fn clEnqueueMapBuffer(
            queue: Handle, buffer: Handle, blocking: u32, flags: u64, offset: usize, size: usize,
            waits: u32, wait_list: *const Handle, event: *mut Handle,
        ) -> Handle;
        fn clEnqueueUnmapMemObject(
            queue: Handle, buffer: Handle, mapping: Handle, waits: u32, wait_list: *const Handle, event: *mut Handle,
        );
        fn clCreateProgramWithSource(context: Handle, count: u32, texts: *const *const u8, lengths: *const usize) -> Handle;
        fn clCreateProgramWithBinary(
            context: Handle, count: u32, devices: *const Handle, lengths: *const usize, binaries: *const *const u8,
            statuses: *mut i32,
        ) -> Handle;
        fn clBuildProgram(
            program: Handle, count: u32, devices: *const Handle, options: *const c_char, notify: Handle, data: Handle,
        );
        fn clGetProgramInfo(program: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize);
        fn clGetProgramBuildInfo(
            program: Handle, device: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize,
        );
        fn clReleaseProgram(program: Handle);
        fn clCreateKernel(program: Handle, name: *const c_char) -> Handle;
        fn clGetKernelWorkGroupInfo(
            kernel: Handle, device: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize,
        );
        fn clSetKernelArg(kernel: Handle, index: u32, size: usize, value: *const c_void);
        fn clReleaseKernel(kernel: Handle);
        fn clEnqueueNDRangeKernel(
            queue: Handle, kernel: Handle, dimensions: u32, offset: *const usize, global: *const usize,
            local: *const usize, waits: u32, wait_list: *const Handle, event: *mut Handle,
        );
        fn clWaitForEvents(count: u32, events: *const Handle);
        fn clGetEventInfo(event: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize);
        fn clGetEventProfilingInfo(event: Handle, name: u32, room: usize, value: *mut c_void, size: *mut usize);
        fn clReleaseEvent(event: Handle);
    }
}

pub const DEVICE_NOT_AVAILABLE: i32 = -2;
pub const MEM_OBJECT_ALLOCATION_FAILURE: i32 = -4;
pub const OUT_OF_RESOURCES: i32 = -5;
pub const OUT_OF_HOST_MEMORY: i32 = -6;
pub const INVALID_COMMAND_QUEUE: i32 = -36;
pub const INVALID_BUFFER_SIZE: i32 = -61;

/// The library that has OpenCL's functions.
pub fn loader() -> Result<&'static Library, String> {
    // One that is in the process already comes first: that is how Oclgrind and tracers step in.
    let process: &Library = Box::leak(Box::new(libloading::os::unix::Library::this().into()));
    if Api::find(process).is_ok() {
        return Ok(process);
    }
    // Images for NVIDIA's cards often have only the toolkit's loader.
    library::open_any(&["libOpenCL.so.1", "libOpenCL.so", "/usr/local/cuda/lib64/libOpenCL.so.1"])
}

impl Api {
    /// The system's ICD loader, or why there is none.
    pub fn system() -> Result<&'static Self, String> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        let api = API.get_or_init(|| Self::find(loader()?).map_err(|function| format!("libOpenCL lacks {function}")));
        api.as_ref().map_err(Clone::clone)
    }

    /// The same functions, for a platform that cannot take two threads at once.
    pub fn in_turn(&self) -> &'static Self {
        static TURN: Mutex<()> = Mutex::new(());
        static API: OnceLock<Api> = OnceLock::new();
        API.get_or_init(|| Self { turn: Some(&TURN), ..self.clone() })
    }
}

/// The answer of a `clGet...Info`, which is given the room, the place for the value and the place for its size.
pub fn answer(ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure>) -> Result<Vec<u8>, Failure> {
    let mut size = 0;
    ask(0, null_mut(), &mut size)?;
    // Words, because libraries store through the pointer as if it had the answer's type.
    let mut words = vec![0u64; size.div_ceil(8)];
    if size > 0 {
        ask(size, words.as_mut_ptr().cast(), null_mut())?;
    }
    Ok(words.into_iter().flat_map(u64::to_ne_bytes).take(size).collect())
}

/// A reference to an object, which is released when this is dropped.
pub struct Owned {
    pub handle: Handle,
    api: &'static Api,
    release: Release,
}

type Release = unsafe fn(&Api, Handle) -> Result<(), Failure>;

impl Owned {
    /// # Safety
    /// The reference must be the caller's to give, and `release` the function for its type.
    pub unsafe fn new(api: &'static Api, handle: Handle, release: Release) -> Self {
        Self { handle, api, release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: by the rule of `new`. OpenCL keeps the object for as long as commands need it.
        let _ = unsafe { (self.release)(self.api, self.handle) };
    }
}

/// The call and its error, in words.
pub fn explain(Failure { call, status }: Failure) -> String {
    let name = match status {
        DEVICE_NOT_AVAILABLE => "CL_DEVICE_NOT_AVAILABLE",
        -3 => "CL_COMPILER_NOT_AVAILABLE",
        MEM_OBJECT_ALLOCATION_FAILURE => "CL_MEM_OBJECT_ALLOCATION_FAILURE",
        OUT_OF_RESOURCES => "CL_OUT_OF_RESOURCES",
        OUT_OF_HOST_MEMORY => "CL_OUT_OF_HOST_MEMORY",
        -8 => "CL_MEM_COPY_OVERLAP",
        -11 => "CL_BUILD_PROGRAM_FAILURE",
        -12 => "CL_MAP_FAILURE",
        -14 => "CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
        -30 => "CL_INVALID_VALUE",
        -34 => "CL_INVALID_CONTEXT",
        INVALID_COMMAND_QUEUE => "CL_INVALID_COMMAND_QUEUE",
        -38 => "CL_INVALID_MEM_OBJECT",
        -42 => "CL_INVALID_BINARY",
        -43 => "CL_INVALID_BUILD_OPTIONS",
        -46 => "CL_INVALID_KERNEL_NAME",
        -49 => "CL_INVALID_ARG_INDEX",
        -51 => "CL_INVALID_ARG_SIZE",
        -52 => "CL_INVALID_KERNEL_ARGS",
        -54 => "CL_INVALID_WORK_GROUP_SIZE",
        -55 => "CL_INVALID_WORK_ITEM_SIZE",
        INVALID_BUFFER_SIZE => "CL_INVALID_BUFFER_SIZE",
        -63 => "CL_INVALID_GLOBAL_WORK_SIZE",
        _ => return format!("{call} gave error {status}"),
    };
    format!("{call} gave {name}")
}
