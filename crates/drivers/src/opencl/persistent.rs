//! A kernel that stays on an OpenCL device, and watches fine-grained shared virtual memory.

use std::ffi::CStr;
use std::sync::{Arc, OnceLock};

use loopcast_codegen::gpu::persistent::{self, KERNEL};
use loopcast_ir::MathMode;

use super::api;
use super::buffer::Buffer;
use super::context::{Context, Event, refusal};
use super::device::Device;
use super::program::{Entry, Program};
use crate::checks::allowed;
use crate::library::{self, Failure, Handle};
use crate::{Argument, Driver, Fault, Persistence, Resident, Signal};

const DEVICE_VERSION: u32 = 0x102F;
const DEVICE_SVM_CAPABILITIES: u32 = 0x1053;
const FINE_GRAIN_BUFFER_AND_ATOMICS: u64 = 1 << 1 | 1 << 3;
const MEM_READ_WRITE_FINE_GRAIN_AND_ATOMICS: u64 = 1 | 1 << 10 | 1 << 11;

/// What OpenCL 2.0 added. Two of these return no status.
struct Svm {
    allocate: unsafe extern "C" fn(context: Handle, flags: u64, bytes: usize, alignment: u32) -> Handle,
    free: unsafe extern "C" fn(context: Handle, start: Handle),
    pass: unsafe extern "C" fn(kernel: Handle, index: u32, start: Handle) -> i32,
}

impl Svm {
    fn system() -> Option<&'static Self> {
        static SVM: OnceLock<Option<Svm>> = OnceLock::new();
        let find = || {
            let loader = api::loader().ok()?;
            // SAFETY: the declarations follow `CL/cl.h`, and the library is never closed.
            unsafe {
                let (allocate, free) = (*loader.get("clSVMAlloc").ok()?, *loader.get("clSVMFree").ok()?);
                Some(Self { allocate, free, pass: *loader.get("clSetKernelArgSVMPointer").ok()? })
            }
        };
        SVM.get_or_init(find).as_ref()
    }
}

struct Shared {
    start: Handle,
    svm: &'static Svm,
    context: Arc<Context>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: it is this context's, and no kernel uses it any longer.
        unsafe { (self.svm.free)(self.context.context.handle, self.start) };
    }
}

struct Started {
    end: Event,
    _kernel: Entry,
    _own: Buffer,
    shared: Shared,
}

impl Device {
    fn answer(&self, name: u32) -> Vec<u8> {
        // SAFETY: `answer` gives the room that it names.
        let ask = |room, value, size| unsafe { self.api.clGetDeviceInfo(self.device, name, room, value, size) };
        api::answer(ask).unwrap_or_default()
    }

    pub fn can_persist(&self) -> Result<(), String> {
        let description = self.description();
        let svm = self.answer(DEVICE_SVM_CAPABILITIES).try_into().map_or(0, u64::from_ne_bytes);
        if svm & FINE_GRAIN_BUFFER_AND_ATOMICS != FINE_GRAIN_BUFFER_AND_ATOMICS || Svm::system().is_none() {
            return Err("it has no fine-grained shared virtual memory with atomics".into());
        }
        // These are PoCL's names for the device that has no threads. No query tells it from the others.
        if description.software && ["basic-", "cpu-minimal-"].iter().any(|name| description.name.starts_with(name)) {
            return Err("it runs kernels on the thread that launches them".into());
        }
        Ok(())
    }
}

impl Persistence for Device {
    /// A binary would have to be built in a context, and the kernel's is yet to be made. So the code is the
    /// compiler's options, a zero, and the source.
    fn prepare(&self, source: &str, math: MathMode) -> Result<Vec<u8>, Fault> {
        let version = if library::text(&self.answer(DEVICE_VERSION)).starts_with("OpenCL 2.") { 2 } else { 3 };
        let is_exact = self.description().profile.exact_division;
        let division = if is_exact { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
        let flush = if math == MathMode::Fast { " -cl-denorms-are-zero" } else { "" };
        Ok(format!("-cl-std=CL{version}.0 -w{division}{flush}\0{source}").into())
    }

    unsafe fn start(
        &self,
        program: &persistent::Program,
        code: &[u8],
        shared_bytes: usize,
    ) -> Result<Box<dyn Resident>, Fault> {
        let description = self.description();
        let svm = Svm::system().ok_or_else(|| Fault::Refused("libOpenCL lacks clSVMAlloc".into()))?;
        let context = Arc::new(Context::open(self.api, self.platform, self.device).map_err(refusal)?);
        let options = CStr::from_bytes_until_nul(code).expect("the code is from `prepare`");
        let mut kernel = Program::from_source(&context, &code[options.count_bytes() + 1..], options)?.kernel(KERNEL)?;

        let own = Buffer::allocate(&context, allowed(program.device_bytes, description.largest_allocation)?)?;
        let bytes = allowed(shared_bytes as u64, description.largest_allocation)?;
        // SAFETY: the context is alive. The default alignment is that of the largest type, 128.
        let start = unsafe { (svm.allocate)(context.context.handle, MEM_READ_WRITE_FINE_GRAIN_AND_ATOMICS, bytes, 0) };
        if start == Handle::NONE {
            return Err(Fault::OutOfMemory(format!("clSVMAlloc gave no {bytes} bytes")));
        }
        let shared = Shared { start, svm, context };
        // SAFETY: the memory is new and has that size. The caller answers for the kernel, which the memory outlives.
        let end = unsafe {
            start.pointer().write_bytes(0, bytes);
            Failure::check("clSetKernelArgSVMPointer", (svm.pass)(kernel.handle(), 1, start)).map_err(refusal)?;
            kernel.launch(0, [1; 3], [program.items, 1, 1], &[Argument::Memory(&own)])?
        };
        Ok(Box::new(Started { end, _kernel: kernel, _own: own, shared }))
    }
}

impl Resident for Started {
    fn shared(&self) -> *mut u8 {
        self.shared.start.pointer()
    }

    fn end(&self) -> &dyn Signal {
        &self.end
    }
}
