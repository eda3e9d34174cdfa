//! The table through which the loader calls. It looks at no slot before it jumps, so none is null.

use std::ffi::c_void;
use std::mem::{transmute, transmute_copy};
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::object::{release, retain};
use crate::{context, device, event, kernel, memory, platform, program, queue, transfers};

const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// In C a function may ignore the arguments that it does not declare.
extern "C" fn always<const STATUS: cl_int>() -> cl_int {
    STATUS
}

extern "C" fn nothing() -> *mut c_void {
    std::ptr::null_mut()
}

/// A slot whose call makes an object, and gives its status through its last parameter.
trait Maker {
    fn refuse_with<const STATUS: cl_int>(&mut self);
}

macro_rules! makers {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first, $($rest),*> Maker for Option<unsafe extern "C" fn($first, $($rest,)* *mut cl_int) -> *mut c_void> {
            fn refuse_with<const STATUS: cl_int>(&mut self) {
                unsafe extern "C" fn refuse<const STATUS: cl_int, $first, $($rest),*>(_: $first, $(_: $rest,)* code: *mut cl_int) -> *mut c_void {
                    // SAFETY: the caller gives room for it, or null.
                    unsafe { code.as_mut() }.into_iter().for_each(|code| *code = STATUS);
                    nothing()
                }
                *self = Some(refuse::<STATUS, $first, $($rest),*>);
            }
        }
        makers!($($rest)*);
    };
}

makers!(A B C D E F G H I J K);

macro_rules! fill {
    ($table:ident, $($slot:ident = $function:expr,)*) => {$(
        // SAFETY: the function's parameters are transparent wrappers of the slot's, or of the first of them.
        $table.$slot = unsafe { transmute_copy(&($function as *const ())) };
    )*};
}

macro_rules! refuse {
    ($table:ident, $($slot:ident)*) => { $($table.$slot.refuse_with::<CL_INVALID_OPERATION>();)* };
}

pub static TABLE: LazyLock<cl_icd_dispatch> = LazyLock::new(|| {
    // SAFETY: it is nothing but pointers to C functions.
    let mut table = unsafe {
        transmute::<[*const (); SLOTS], cl_icd_dispatch>([always::<CL_INVALID_OPERATION> as *const (); SLOTS])
    };
    refuse!(table,
        clCreateImage clCreateImage2D clCreateImage3D clCreateImageWithProperties clEnqueueMapImage clCreateSampler
        clCreateSamplerWithProperties clCreatePipe clCreateProgramWithIL clCloneKernel clCreateBufferWithProperties clCreateFromGLBuffer
        clCreateFromGLTexture clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer clCreateEventFromGLsyncKHR
        clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR
    );
    table.clLinkProgram.refuse_with::<CL_LINKER_NOT_AVAILABLE>();
    fill! { table,
        clGetPlatformIDs = platform::ids,
        clGetPlatformInfo = platform::info,
        clUnloadCompiler = always::<CL_SUCCESS>,
        clUnloadPlatformCompiler = platform::unload_compiler,
        clGetExtensionFunctionAddress = platform::function,
        clGetExtensionFunctionAddressForPlatform = platform::function_of,

        clGetDeviceIDs = device::ids,
        clGetDeviceInfo = device::info,
        clRetainDevice = device::touch,
        clReleaseDevice = device::touch,
        clCreateSubDevices = device::partition,

        clCreateContext = context::create,
        clCreateContextFromType = context::create_from_type,
        clRetainContext = retain::<context::Context>,
        clReleaseContext = release::<context::Context>,
        clGetContextInfo = context::info,
        clGetSupportedImageFormats = context::image_formats,

        clCreateCommandQueue = queue::create,
        clCreateCommandQueueWithProperties = queue::create_with_properties,
        clRetainCommandQueue = retain::<queue::Queue>,
        clReleaseCommandQueue = release::<queue::Queue>,
        clGetCommandQueueInfo = queue::info,
        clFlush = queue::flush,
        clFinish = queue::finish,
        clEnqueueMarkerWithWaitList = queue::mark::<CL_COMMAND_MARKER>,
        clEnqueueBarrierWithWaitList = queue::mark::<CL_COMMAND_BARRIER>,
        clEnqueueMarker = queue::old_marker,
        clEnqueueBarrier = queue::old_barrier,
        clEnqueueWaitForEvents = queue::old_wait,

        clCreateBuffer = memory::create,
        clCreateSubBuffer = memory::create_part,
        clRetainMemObject = retain::<memory::Memory>,
        clReleaseMemObject = release::<memory::Memory>,
        clGetMemObjectInfo = memory::info,
        clSetMemObjectDestructorCallback = memory::set_destructor,
        clGetImageInfo = always::<CL_INVALID_MEM_OBJECT>,
        clSVMAlloc = nothing,

        clEnqueueReadBuffer = transfers::cross::<CL_COMMAND_READ_BUFFER>,
        clEnqueueWriteBuffer = transfers::cross::<CL_COMMAND_WRITE_BUFFER>,
        clEnqueueReadBufferRect = transfers::cross_box::<CL_COMMAND_READ_BUFFER_RECT>,
        clEnqueueWriteBufferRect = transfers::cross_box::<CL_COMMAND_WRITE_BUFFER_RECT>,
        clEnqueueCopyBuffer = transfers::copy,
        clEnqueueCopyBufferRect = transfers::copy_box,
        clEnqueueFillBuffer = transfers::fill,
        clEnqueueMapBuffer = transfers::map,
        clEnqueueUnmapMemObject = transfers::unmap,
        clEnqueueMigrateMemObjects = transfers::migrate,

        clCreateProgramWithBuiltInKernels = program::with_built_ins,
        clCreateProgramWithSource = program::with_source,
        clCreateProgramWithBinary = program::with_binary,
        clRetainProgram = retain::<program::Program>,
        clReleaseProgram = release::<program::Program>,
        clBuildProgram = program::build,
        clCompileProgram = program::compile,
        clGetProgramInfo = program::info,
        clGetProgramBuildInfo = program::build_info,

        clCreateKernel = kernel::create,
        clCreateKernelsInProgram = kernel::create_all,
        clRetainKernel = retain::<kernel::Kernel>,
        clReleaseKernel = release::<kernel::Kernel>,
        clSetKernelArg = kernel::set_argument,
        clGetKernelInfo = kernel::info,
        clGetKernelWorkGroupInfo = kernel::group_info,
        clGetKernelArgInfo = kernel::argument_info,
        clEnqueueNDRangeKernel = kernel::run,
        clEnqueueTask = kernel::run_once,

        clCreateUserEvent = event::create,
        clSetUserEventStatus = event::set_status,
        clRetainEvent = retain::<event::Event>,
        clReleaseEvent = release::<event::Event>,
        clWaitForEvents = event::wait,
        clSetEventCallback = event::set_callback,
        clGetEventInfo = event::info,
        clGetEventProfilingInfo = event::profile,
    }
    table
});
