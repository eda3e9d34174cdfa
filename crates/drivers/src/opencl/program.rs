//! Building programs and starting their kernels.

use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use super::api::{self, Api, Owned};
use super::buffer::Buffer;
use super::context::{Context, Event, refusal};
use crate::checks::own;
use crate::library::{self, Handle};
use crate::{Argument, Fault, Kernel, Resources, lock};

const PROGRAM_BINARY_SIZES: u32 = 0x1165;
const PROGRAM_BINARIES: u32 = 0x1166;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11B2;
const KERNEL_PRIVATE_MEM_SIZE: u32 = 0x11B4;

/// OpenCL C contracts unless the source says otherwise; there is no option for it.
const PREAMBLE: &str = "#pragma OPENCL FP_CONTRACT OFF\n#line 1\n";

pub struct Program {
    object: Owned,
    context: Arc<Context>,
}

impl Program {
    pub fn from_source(context: &Arc<Context>, source: &[u8], options: &CStr) -> Result<Self, Fault> {
        let text = [PREAMBLE.as_bytes(), source, &[0]].concat();
        // SAFETY: the text ends in a zero.
        let made = unsafe { context.api.clCreateProgramWithSource(context.context.handle, 1, &text.as_ptr(), null()) };
        Self::build(context, made.map_err(refusal)?, options)
    }

    pub fn from_binary(context: &Arc<Context>, binary: &[u8], options: &CStr) -> Result<Self, Fault> {
        let (api, handle, device) = (context.api, context.context.handle, &context.device);
        // SAFETY: each list has one entry.
        let made =
            unsafe { api.clCreateProgramWithBinary(handle, 1, device, &binary.len(), &binary.as_ptr(), null_mut()) };
        Self::build(context, made.map_err(refusal)?, options)
    }

    fn build(context: &Arc<Context>, program: Handle, options: &CStr) -> Result<Self, Fault> {
        let Context { api, device, .. } = **context;
        // SAFETY: the program is new.
        let object = unsafe { Owned::new(api, program, Api::clReleaseProgram) };
        // SAFETY: with no callback, the build is over when the call returns.
        let built = unsafe { api.clBuildProgram(program, 1, &device, options.as_ptr(), Handle::NONE, Handle::NONE) };
        if let Err(failure) = built {
            // SAFETY: `answer` gives the room that it names.
            let log = api::answer(|room, value, size| unsafe {
                api.clGetProgramBuildInfo(program, device, PROGRAM_BUILD_LOG, room, value, size)
            });
            let log = library::text(&log.unwrap_or_default());
            return Err(Fault::Build(if log.is_empty() { api::explain(failure) } else { log }));
        }
        Ok(Self { object, context: context.clone() })
    }

    /// Empty where the platform gives none.
    pub fn binary(&self) -> Vec<u8> {
        let ask = |name, place: *mut c_void| {
            // SAFETY: there is one device, so each answer is one size or one pointer, to a buffer of that size.
            unsafe {
                self.context.api.clGetProgramInfo(self.object.handle, name, size_of::<usize>(), place, null_mut())
            }
        };
        let mut size = 0usize;
        let read = ask(PROGRAM_BINARY_SIZES, (&raw mut size).cast()).and_then(|()| {
            let mut binary = vec![0u8; size];
            let mut start = binary.as_mut_ptr();
            ask(PROGRAM_BINARIES, (&raw mut start).cast()).map(|()| binary)
        });
        read.unwrap_or_default()
    }

    pub fn kernel(&self, name: &str) -> Result<Entry, Fault> {
        let api = self.context.api;
        let name = CString::new(name).map_err(|error| Fault::Refused(error.to_string()))?;
        // SAFETY: the program is built, and the kernel is new. It holds a reference to the program.
        let object = unsafe {
            Owned::new(
                api,
                api.clCreateKernel(self.object.handle, name.as_ptr()).map_err(refusal)?,
                Api::clReleaseKernel,
            )
        };
        Ok(Entry { object: Mutex::new(object), context: self.context.clone() })
    }
}

/// A kernel of a program.
pub struct Entry {
    /// Arguments are kept in the kernel, so one thread at a time sets them and enqueues it.
    object: Mutex<Owned>,
    context: Arc<Context>,
}

impl Kernel for Entry {
    fn resources(&self) -> Result<Resources, Fault> {
        let ask = |name| {
            let (Context { api, device, .. }, kernel, mut bytes) = (&*self.context, lock(&self.object), 0_u64);
            // SAFETY: both answers are a `cl_ulong`.
            let asked = unsafe {
                api.clGetKernelWorkGroupInfo(kernel.handle, *device, name, 8, (&raw mut bytes).cast(), null_mut())
            };
            asked.map(|()| bytes).map_err(refusal)
        };
        Ok(Resources {
            registers: None,
            local_bytes: ask(KERNEL_LOCAL_MEM_SIZE)?,
            private_bytes: ask(KERNEL_PRIVATE_MEM_SIZE)?,
        })
    }
}

impl Entry {
    /// The kernel, to set an argument that [`Self::launch`] does not.
    pub fn handle(&mut self) -> Handle {
        lock(&self.object).handle
    }

    /// # Safety
    /// The arguments must match the kernel, which must stay within them.
    pub unsafe fn launch(
        &self,
        lane: usize,
        groups: [u32; 3],
        items: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Event, Fault> {
        let api = self.context.api;
        let local = items.map(|count| count as usize);
        let mut global = [0; 3];
        for ((global, local), groups) in global.iter_mut().zip(local).zip(groups) {
            let count = local.checked_mul(groups as usize).filter(|&count| count > 0);
            *global = count.ok_or_else(|| Fault::Refused(format!("there is no grid of {groups} groups of {local}")))?;
        }
        // Memory is lent in the first queue, for which the others do not wait.
        for argument in arguments.iter().filter(|_| lane > 0) {
            if let Argument::Memory(memory) = argument {
                own::<Buffer>(*memory)?.settle()?;
            }
        }
        let (queue, kernel) = (self.context.lane(lane)?, lock(&self.object));
        for (index, argument) in (0..).zip(arguments) {
            let (size, value): (_, *const c_void) = match argument {
                Argument::Memory(memory) => {
                    (size_of::<Handle>(), (&raw const own::<Buffer>(*memory)?.object.handle).cast())
                }
                Argument::Word(word) => (4, std::ptr::from_ref(word).cast()),
                Argument::Long(long) => (8, std::ptr::from_ref(long).cast()),
            };
            // SAFETY: the value has that size, and is copied.
            unsafe { api.clSetKernelArg(kernel.handle, index, size, value) }.map_err(refusal)?;
        }
        // SAFETY: both sizes have three dimensions, and the caller answers for the kernel.
        self.context.enqueue(queue, |queue, event| unsafe {
            api.clEnqueueNDRangeKernel(
                queue,
                kernel.handle,
                3,
                null(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
                event,
            )
        })
    }
}
