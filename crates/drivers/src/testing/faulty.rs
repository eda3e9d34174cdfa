//! The wrapper around a real driver.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use loopcast_ir::MathMode;
use loopcast_shaders::Performed;

use super::script::{Operation, Script, Trouble};
use crate::checks::{allowed, own};
use crate::{Argument, Canvas, Description, Driver, Fault, Kernel, Memory, Persistence, Signal, lock};

/// Wraps a driver, counts its calls and fails those that it is told to.
///
/// Fresh memory holds [`Self::POISON`]. So does the target of a download during which the device is lost. The limits
/// in its description are enforced.
pub struct Faulty {
    inner: Arc<dyn Driver>,
    description: Description,
    script: Arc<Script>,
}

impl Faulty {
    /// A byte that makes a huge number of any type.
    pub const POISON: u8 = 0x7B;

    /// With the description of the driver itself.
    pub fn new(inner: Arc<dyn Driver>) -> Self {
        Self { description: inner.description().clone(), inner, script: Arc::default() }
    }

    /// With another description, which should promise no more than the device has.
    pub fn described(mut self, change: impl FnOnce(&mut Description)) -> Self {
        change(&mut self.description);
        self
    }

    /// As a card with memory of its own, which gets the kernels of a GPU.
    pub fn like_a_gpu(self) -> Self {
        self.described(|Description { software, shares_memory, profile, .. }| {
            (*software, *shares_memory, profile.is_cpu) = (false, false, false);
            profile.group_items = profile.group_items.min(256);
            profile.group_extent = profile.group_extent.map(|extent| extent.min(256));
            profile.local_bytes = profile.local_bytes.min(32 << 10);
            profile.constant_bytes = profile.constant_bytes.min(64 << 10);
        })
    }

    /// As a small GPU of OpenCL's embedded profile.
    pub fn embedded(self) -> Self {
        self.like_a_gpu().described(|Description { profile, .. }| {
            (profile.doubles, profile.long_integers, profile.subnormals) = (false, false, false);
            (profile.exact_division, profile.fma) = (false, false);
            (profile.group_items, profile.group_extent) = (64, [64; 3]);
            (profile.local_bytes, profile.constant_bytes, profile.argument_bytes) = (1024, 1024, 256);
        })
    }

    /// With so much memory.
    pub fn with_memory(self, bytes: u64) -> Self {
        self.described(|description| (description.memory_bytes, description.largest_allocation) = (bytes, bytes))
    }

    /// Fails one call of a kind: the next if `nth` is 1.
    pub fn fail(&self, operation: Operation, nth: u64, trouble: Trouble) {
        let number = self.calls(operation) + nth;
        lock(&self.script.book).orders.push((operation, number..=number, trouble));
    }

    /// Fails that call and all later ones of its kind.
    pub fn fail_from(&self, operation: Operation, nth: u64, trouble: Trouble) {
        let number = self.calls(operation) + nth;
        lock(&self.script.book).orders.push((operation, number..=u64::MAX, trouble));
    }

    /// Loses the device now.
    pub fn lose(&self) {
        self.script.health.note(Fault::Lost("it was told to vanish".into()));
    }

    /// The calls of a kind until the device was lost, with those that failed.
    pub fn calls(&self, operation: Operation) -> u64 {
        lock(&self.script.book).calls.get(&operation).copied().unwrap_or(0)
    }

    /// The bytes that calls of a kind allocated, shared or moved.
    pub fn bytes(&self, operation: Operation) -> u64 {
        lock(&self.script.book).bytes.get(&operation).copied().unwrap_or(0)
    }

    /// The texts that it was given to compile.
    pub fn sources(&self) -> Vec<String> {
        lock(&self.script.book).sources.clone()
    }

    /// How many calls failed because they were told to.
    pub fn faults(&self) -> u64 {
        lock(&self.script.book).faults
    }

    /// The bytes of allocations that are alive.
    pub fn bytes_in_use(&self) -> u64 {
        lock(&self.script.book).bytes_in_use
    }

    fn inner_canvas(&self) -> Result<&dyn Canvas, Fault> {
        self.inner.canvas().ok_or_else(|| Fault::Refused("it does not draw".into()))
    }

    fn watch(&self, inner: Box<dyn Signal>) -> Box<dyn Signal> {
        Box::new(Watched { inner, script: self.script.clone(), ending: OnceLock::new() })
    }
}

struct Counted {
    inner: Box<dyn Memory>,
    _room: Option<Room>,
}

impl Memory for Counted {}

fn unwrapped(memory: &dyn Memory) -> Result<&dyn Memory, Fault> {
    Ok(&*own::<Counted>(memory)?.inner)
}

/// A share of the device's memory.
struct Room {
    bytes: u64,
    script: Arc<Script>,
}

impl Room {
    fn take(script: &Arc<Script>, bytes: u64, of: u64) -> Result<Self, Fault> {
        let mut book = lock(&script.book);
        if book.bytes_in_use + bytes > of {
            return Err(Fault::OutOfMemory(format!("{} of its {of} bytes are in use", book.bytes_in_use)));
        }
        book.bytes_in_use += bytes;
        Ok(Self { bytes, script: script.clone() })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        lock(&self.script.book).bytes_in_use -= self.bytes;
    }
}

struct Watched {
    inner: Box<dyn Signal>,
    script: Arc<Script>,
    ending: OnceLock<Result<(), Fault>>,
}

impl Signal for Watched {
    fn has_ended(&self) -> Result<bool, Fault> {
        if self.inner.has_ended()? { self.wait().map(|()| true) } else { Ok(false) }
    }

    fn wait(&self) -> Result<(), Fault> {
        self.inner.wait()?;
        self.ending.get_or_init(|| self.script.step(Operation::Wait, 0)).clone()?;
        self.script.health.check()
    }

    fn times(&self) -> Option<(Duration, Duration)> {
        self.inner.times()
    }
}

/// A script counts as a launch.
impl Canvas for Faulty {
    fn perform(
        &self,
        script: &Arc<loopcast_shaders::Script>,
        memories: &[Option<&dyn Memory>],
    ) -> Result<(Box<dyn Signal>, Performed), Fault> {
        self.script.step(Operation::Launch, 0)?;
        for draw in script.draws() {
            let sources = &mut lock(&self.script.book).sources;
            sources.extend(sources.iter().all(|known| *known != *draw.shader).then(|| draw.shader.to_string()));
        }
        let memories =
            memories.iter().map(|memory| memory.map(unwrapped).transpose()).collect::<Result<Vec<_>, _>>()?;
        let (signal, performed) = self.inner_canvas()?.perform(script, &memories)?;
        Ok((self.watch(signal), performed))
    }

    fn textures(&self, memory: &dyn Memory) -> Result<Vec<(u32, u32)>, Fault> {
        self.script.health.check()?;
        self.inner_canvas()?.textures(unwrapped(memory)?)
    }
}

impl Driver for Faulty {
    fn canvas(&self) -> Option<&dyn Canvas> {
        self.inner.canvas().map(|_| self as _)
    }

    fn persistence(&self) -> Result<&dyn Persistence, String> {
        self.inner.persistence()
    }

    fn description(&self) -> &Description {
        &self.description
    }

    fn start_timing(&self) -> Result<(), Fault> {
        self.script.health.check()?;
        self.inner.start_timing()
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault> {
        self.script.step(Operation::Allocate, bytes)?;
        let size = allowed(bytes, self.description.largest_allocation)?;
        let room = Room::take(&self.script, bytes, self.description.memory_bytes)?;
        let inner = self.inner.allocate(bytes)?;
        self.inner.upload(&*inner, 0, &vec![Self::POISON; size])?;
        Ok(Box::new(Counted { inner, _room: Some(room) }))
    }

    unsafe fn share(&self, start: *mut u8, bytes: u64) -> Result<Option<Box<dyn Memory>>, Fault> {
        if !self.description.shares_memory || bytes > self.description.largest_allocation {
            return self.script.health.check().map(|()| None);
        }
        self.script.step(Operation::Share, bytes)?;
        // SAFETY: by the caller's promise.
        let shared = unsafe { self.inner.share(start, bytes) }?;
        Ok(shared.map(|inner| Box::new(Counted { inner, _room: None }) as _))
    }

    fn reclaim(&self, shared: &dyn Memory) -> Result<(), Fault> {
        self.script.step(Operation::Reclaim, 0)?;
        self.inner.reclaim(unwrapped(shared)?)
    }

    fn lend(&self, shared: &dyn Memory) -> Result<(), Fault> {
        self.script.step(Operation::Lend, 0)?;
        self.inner.lend(unwrapped(shared)?)
    }

    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.script.step(Operation::Upload, bytes.len() as u64)?;
        self.inner.upload(unwrapped(to)?, offset, bytes)
    }

    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let was_lost = self.script.health.check().is_err();
        self.script.step(Operation::Download, bytes.len() as u64).inspect_err(|fault| {
            if matches!(fault, Fault::Lost(_)) && !was_lost {
                bytes.fill(Self::POISON);
            }
        })?;
        self.inner.download(unwrapped(from)?, offset, bytes)
    }

    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault> {
        self.script.step(Operation::Copy, bytes)?;
        Ok(self.watch(self.inner.copy((unwrapped(from.0)?, from.1), (unwrapped(to.0)?, to.1), bytes)?))
    }

    fn compile(&self, source: &str, math: MathMode) -> Result<Vec<u8>, Fault> {
        self.script.step(Operation::Compile, 0)?;
        lock(&self.script.book).sources.push(source.to_owned());
        self.inner.compile(source, math)
    }

    fn load(&self, code: &[u8], math: MathMode, names: &[String]) -> Result<Vec<Box<dyn Kernel>>, Fault> {
        self.script.step(Operation::Load, 0)?;
        self.inner.load(code, math, names)
    }

    unsafe fn launch(
        &self,
        lane: usize,
        kernel: &dyn Kernel,
        groups: [u32; 3],
        items: [u32; 3],
        arguments: &[Argument],
    ) -> Result<Box<dyn Signal>, Fault> {
        self.script.step(Operation::Launch, 0)?;
        let profile = &self.description.profile;
        let exceeds = |counts: [u32; 3], limits: [u32; 3]| counts.into_iter().zip(limits).any(|(n, limit)| n > limit);
        if exceeds(groups, profile.grid_extent)
            || exceeds(items, profile.group_extent)
            || items.into_iter().fold(1, u32::saturating_mul) > profile.group_items
        {
            return Err(Fault::Refused(format!("{groups:?} groups of {items:?} exceed its limits")));
        }
        let arguments = arguments.iter().map(|&argument| match argument {
            Argument::Memory(memory) => unwrapped(memory).map(Argument::Memory),
            value => Ok(value),
        });
        let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
        // SAFETY: by the caller's promise.
        let signal = unsafe { self.inner.launch(lane, kernel, groups, items, &arguments) }?;
        // The real device is never lost, so it would go on writing to memory that the caller has given up.
        if lock(&self.script.book).orders.iter().any(|(.., trouble)| *trouble == Trouble::Lost) {
            signal.wait()?;
        }
        Ok(self.watch(signal))
    }
}
