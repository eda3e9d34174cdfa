//! A CUDA card as a driver.

use std::sync::{Arc, Mutex, OnceLock};

use loopcast_ir::MathMode;

use super::api::Api;
use super::context::Context;
use super::memory::Allocation;
use super::module::{Function, Module};
use super::nvrtc::Nvrtc;
use super::queue::Queue;
use super::staging::Staging;
use crate::checks::{allowed, own};
use crate::{Argument, Description, Driver, Fault, Kernel, Memory, Persistence, Signal, lock};

pub struct Device {
    pub api: &'static Api,
    pub device: i32,
    pub description: Description,
    /// NVRTC and the architecture to name to it, or why it has none for this card.
    pub compiler: Result<(Nvrtc, String), String>,
    pub opened: OnceLock<Result<Opened, Fault>>,
}

pub struct Opened {
    context: Arc<Context>,
    queue: Arc<Queue>,
    uploads: Mutex<Staging>,
    downloads: Mutex<Staging>,
}

impl Device {
    fn open(&self) -> Result<&Opened, Fault> {
        let opened = self.opened.get_or_init(|| {
            let context = Context::retain(self.api, self.device)?;
            let staging = || Staging::new(&context).map(Mutex::new);
            Ok(Opened { queue: Arc::new(Queue::new(&context)?), uploads: staging()?, downloads: staging()?, context })
        });
        opened.as_ref().map_err(Clone::clone)
    }
}

fn range(memory: &dyn Memory, offset: u64, bytes: u64) -> Result<u64, Fault> {
    own::<Allocation>(memory)?.range(offset, bytes)
}

impl Driver for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn start_timing(&self) -> Result<(), Fault> {
        self.open()?.queue.start_timing()
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault> {
        Ok(Box::new(Allocation::new(&self.open()?.context, allowed(bytes, self.description.largest_allocation)?)?))
    }

    unsafe fn share(&self, start: *mut u8, bytes: u64) -> Result<Option<Box<dyn Memory>>, Fault> {
        let context = &self.open()?.context;
        // SAFETY: by the caller's promise.
        let share = || unsafe { Allocation::share(context, start, bytes as usize) }.ok();
        let shared = self.description.shares_memory.then(share).flatten();
        context.health.check().map(|()| shared.map(|allocation| Box::new(allocation) as _))
    }

    /// An integrated card that can register memory is coherent with the CPU's caches.
    fn reclaim(&self, _: &dyn Memory) -> Result<(), Fault> {
        self.open()?.context.health.check()
    }

    fn lend(&self, _: &dyn Memory) -> Result<(), Fault> {
        self.open()?.context.health.check()
    }

    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        let address = range(to, offset, bytes.len() as u64)?;
        // SAFETY: the range was checked.
        unsafe { lock(&self.open()?.uploads).upload(address, bytes) }
    }

    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let address = range(from, offset, bytes.len() as u64)?;
        // SAFETY: the range was checked.
        unsafe { lock(&self.open()?.downloads).download(address, bytes) }
    }

    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault> {
        let (from, to) = (range(from.0, from.1, bytes)?, range(to.0, to.1, bytes)?);
        // SAFETY: the ranges were checked.
        self.open()?
            .queue
            .enqueue(0, |api, stream| unsafe { api.cuMemcpyDtoDAsync_v2(to, from, bytes as usize, stream) })
    }

    fn copy_to_gl(&self, from: (&dyn Memory, u64), name: u32, bytes: u64) -> Result<(), Fault> {
        let from = range(from.0, from.1, bytes)?;
        // SAFETY: the range was checked.
        unsafe { super::graphics::copy(&self.open()?.queue, from, name, bytes as usize) }
    }

    fn compile(&self, source: &str, math: MathMode) -> Result<Vec<u8>, Fault> {
        let (nvrtc, architecture) = self.compiler.as_ref().map_err(|why| Fault::Build(why.clone()))?;
        Ok(nvrtc.compile(source, architecture, math, &[])?.code)
    }

    fn load(&self, code: &[u8], _: MathMode, names: &[String]) -> Result<Vec<Box<dyn Kernel>>, Fault> {
        let module = Module::load(&self.open()?.queue, code)?;
        names.iter().map(|name| Ok(Box::new(module.function(name)?) as _)).collect()
    }

    unsafe fn launch(
        &self,
        lane: usize,
        kernel: &dyn Kernel,
        groups: [u32; 3],
        items: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Box<dyn Signal>, Fault> {
        // SAFETY: by the caller's promise.
        unsafe { own::<Function>(kernel)?.launch(lane, groups, items, arguments) }
    }

    fn persistence(&self) -> Result<&dyn Persistence, String> {
        self.can_persist().map(|()| self as _)
    }
}
