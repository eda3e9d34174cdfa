//! An OpenCL device as a driver.

use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock};

use loopcast_ir::MathMode;

use super::api::{self, Api};
use super::buffer::Buffer;
use super::context::Context;
use super::program::{Entry, Program};
use crate::checks::{allowed, own};
use crate::library::Handle;
use crate::{Argument, Description, Driver, Fault, Kernel, Memory, Persistence, Signal, lock};

/// The first byte of compiled code says what follows.
const BINARY: u8 = b'B';
const SOURCE: u8 = b'S';

pub struct Device {
    pub api: &'static Api,
    pub platform: Handle,
    pub device: Handle,
    description: Description,
    context: OnceLock<Result<Arc<Context>, Fault>>,
    can_share: OnceLock<bool>,
    /// What was compiled last, which is usually loaded next.
    latest: Mutex<Option<(Vec<u8>, Program)>>,
}

impl Device {
    pub fn new(api: &'static Api, platform: Handle, device: Handle, description: Description) -> Self {
        let (context, can_share, latest) = Default::default();
        Self { api, platform, device, description, context, can_share, latest }
    }

    fn context(&self) -> Result<&Arc<Context>, Fault> {
        let opened = self.context.get_or_init(|| {
            let context = Context::open(self.api, self.platform, self.device);
            context.map(Arc::new).map_err(|failure| Fault::Lost(api::explain(failure)))
        });
        let context = opened.as_ref().map_err(Clone::clone)?;
        context.health.check().map(|()| context)
    }

    /// Memory of a device that is not lost.
    fn buffer<'a>(&self, memory: &'a dyn Memory) -> Result<&'a Buffer, Fault> {
        self.context()?;
        own(memory)
    }

    /// Warnings are off because some platforms print them.
    fn options(&self) -> &'static CStr {
        if self.description.profile.exact_division {
            c"-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
        } else {
            c"-cl-std=CL1.2 -w"
        }
    }
}

impl Driver for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn start_timing(&self) -> Result<(), Fault> {
        self.context()?.start_timing()
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault> {
        Ok(Box::new(Buffer::allocate(self.context()?, allowed(bytes, self.description.largest_allocation)?)?))
    }

    unsafe fn share(&self, start: *mut u8, bytes: u64) -> Result<Option<Box<dyn Memory>>, Fault> {
        let context = self.context()?;
        let is_possible = self.description.shares_memory
            && (1..=self.description.largest_allocation).contains(&bytes)
            && *self.can_share.get_or_init(|| Buffer::can_share(context) == Ok(true));
        // SAFETY: by the caller's promise.
        let shared = is_possible.then(|| unsafe { Buffer::share(context, start, bytes as usize) }.ok()).flatten();
        context.health.check().map(|()| shared.map(|buffer| Box::new(buffer) as _))
    }

    fn reclaim(&self, shared: &dyn Memory) -> Result<(), Fault> {
        self.buffer(shared)?.reclaim()
    }

    fn lend(&self, shared: &dyn Memory) -> Result<(), Fault> {
        self.buffer(shared)?.lend()
    }

    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.buffer(to)?.upload(offset, bytes)
    }

    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.buffer(from)?.download(offset, bytes)
    }

    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault> {
        Ok(Box::new(self.buffer(from.0)?.copy_to(from.1, own(to.0)?, to.1, bytes)?))
    }

    fn compile(&self, source: &str, _: MathMode) -> Result<Vec<u8>, Fault> {
        let program = Program::from_source(self.context()?, source.as_bytes(), self.options())?;
        let binary = program.binary();
        let code = if binary.is_empty() { [&[SOURCE], source.as_bytes()] } else { [&[BINARY], &binary[..]] }.concat();
        *lock(&self.latest) = Some((code.clone(), program));
        Ok(code)
    }

    fn load(&self, code: &[u8], _: MathMode, names: &[String]) -> Result<Vec<Box<dyn Kernel>>, Fault> {
        let context = self.context()?;
        let latest = lock(&self.latest).take_if(|(compiled, _)| compiled == code);
        let program = match (latest, code) {
            (Some((_, program)), _) => program,
            (None, [BINARY, binary @ ..]) => Program::from_binary(context, binary, self.options())?,
            (None, [SOURCE, source @ ..]) => Program::from_source(context, source, self.options())?,
            (None, _) => return Err(Fault::Refused("the code is not this driver's".into())),
        };
        names.iter().map(|name| Ok(Box::new(program.kernel(name)?) as _)).collect()
    }

    unsafe fn launch(
        &self,
        lane: usize,
        kernel: &dyn Kernel,
        groups: [u32; 3],
        items: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Box<dyn Signal>, Fault> {
        self.context()?;
        // SAFETY: by the caller's promise.
        Ok(Box::new(unsafe { own::<Entry>(kernel)?.launch(lane, groups, items, arguments) }?))
    }

    fn persistence(&self) -> Result<&dyn Persistence, String> {
        self.can_persist().map(|()| self as _)
    }
}
