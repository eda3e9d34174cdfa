//! A device's context, its queues and their events.

use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::api::{self, Api, Owned};
use crate::checks::Health;
use crate::library::{Failure, Handle};
use crate::{Fault, LANES, Signal};

const CONTEXT_PLATFORM: usize = 0x1084;
const QUEUE_PROFILING_ENABLE: u64 = 1 << 1;
const EVENT_COMMAND_EXECUTION_STATUS: u32 = 0x11D3;
const PROFILING_COMMAND_START: u32 = 0x1282;
const PROFILING_COMMAND_END: u32 = 0x1283;

/// What a device's memory, kernels and events keep alive.
///
/// OpenCL orders nothing between two queues, but what one has completed is seen by whatever is put in another
/// afterwards. So everything in [`Self::transfers`] is waited for at once.
pub struct Context {
    pub api: &'static Api,
    pub device: Handle,
    pub health: Health,
    pub transfers: Owned,
    kernels: Owned,
    timed_kernels: OnceLock<Owned>,
    /// The queues after the first, which are made when they are wanted.
    lanes: [OnceLock<Owned>; LANES - 1],
    pub context: Owned,
}

impl Context {
    pub fn open(api: &'static Api, platform: Handle, device: Handle) -> Result<Self, Failure> {
        let properties = [Handle::from_number(CONTEXT_PLATFORM), platform, Handle::NONE];
        // SAFETY: the list of properties ends in zero, and the context is new.
        let context = unsafe {
            let context = api.clCreateContext(properties.as_ptr(), 1, &device, Handle::NONE, Handle::NONE)?;
            Owned::new(api, context, Api::clReleaseContext)
        };
        let (transfers, kernels) = (new_queue(api, &context, device, 0)?, new_queue(api, &context, device, 0)?);
        Ok(Self {
            api,
            device,
            health: Health::default(),
            transfers,
            kernels,
            timed_kernels: OnceLock::new(),
            lanes: Default::default(),
            context,
        })
    }

    /// The first queue of kernels.
    pub fn queue(&self) -> &Owned {
        self.timed_kernels.get().unwrap_or(&self.kernels)
    }

    pub fn lane(&self, lane: usize) -> Result<&Owned, Fault> {
        let Some(place) = lane.checked_sub(1).map(|later| &self.lanes[later]) else { return Ok(self.queue()) };
        if let Some(queue) = place.get() {
            return Ok(queue);
        }
        let properties = self.timed_kernels.get().map_or(0, |_| QUEUE_PROFILING_ENABLE);
        let queue = new_queue(self.api, &self.context, self.device, properties).map_err(refusal)?;
        Ok(place.get_or_init(|| queue))
    }

    pub fn start_timing(&self) -> Result<(), Fault> {
        let timed = new_queue(self.api, &self.context, self.device, QUEUE_PROFILING_ENABLE).map_err(refusal)?;
        // SAFETY: the queue is alive.
        unsafe { self.api.clFinish(self.kernels.handle) }.map_err(|failure| self.lose(failure))?;
        self.timed_kernels.get_or_init(|| timed);
        Ok(())
    }

    /// Puts in a command by a call that is given the place for its event, and sends it to the device.
    pub fn enqueue(
        self: &Arc<Self>,
        queue: &Owned,
        command: impl FnOnce(Handle, *mut Handle) -> Result<(), Failure>,
    ) -> Result<Event, Fault> {
        let mut event = Handle::NONE;
        command(queue.handle, &mut event).map_err(|failure| self.health.note(refusal(failure)))?;
        // SAFETY: a command that was accepted gives a new event.
        let event = unsafe { Owned::new(self.api, event, Api::clReleaseEvent) };
        // SAFETY: the queue is alive.
        unsafe { self.api.clFlush(queue.handle) }.map_err(|failure| self.lose(failure))?;
        Ok(Event { event, context: self.clone() })
    }

    /// Runs a blocking command to its end. The call alone may return as soon as it has read the host's memory.
    pub fn transfer(
        self: &Arc<Self>,
        command: impl FnOnce(Handle, *mut Handle) -> Result<(), Failure>,
    ) -> Result<(), Fault> {
        match self.enqueue(&self.transfers, command) {
            Ok(event) => event.wait(),
            // Its arguments were checked, and nothing tells how far it came.
            Err(Fault::Refused(cause)) => Err(self.health.note(Fault::Lost(cause))),
            Err(fault) => Err(fault),
        }
    }

    fn lose(&self, failure: Failure) -> Fault {
        self.health.note(Fault::Lost(api::explain(failure)))
    }
}

fn new_queue(api: &'static Api, context: &Owned, device: Handle, properties: u64) -> Result<Owned, Failure> {
    // SAFETY: the device is the context's, and the queue is new.
    unsafe {
        let queue = api.clCreateCommandQueue(context.handle, device, properties)?;
        Ok(Owned::new(api, queue, Api::clReleaseCommandQueue))
    }
}

/// What it means that a call was not accepted.
pub fn refusal(failure: Failure) -> Fault {
    let words = api::explain(failure);
    match failure.status {
        api::MEM_OBJECT_ALLOCATION_FAILURE | api::OUT_OF_HOST_MEMORY | api::INVALID_BUFFER_SIZE => {
            Fault::OutOfMemory(words)
        }
        api::DEVICE_NOT_AVAILABLE | api::INVALID_COMMAND_QUEUE => Fault::Lost(words),
        _ => Fault::Refused(words),
    }
}

/// The end of a command.
pub struct Event {
    event: Owned,
    context: Arc<Context>,
}

impl Event {
    fn time(&self, name: u32) -> Option<Duration> {
        let mut nanoseconds = 0u64;
        let place = (&raw mut nanoseconds).cast();
        // SAFETY: the place has 8 bytes.
        unsafe { self.context.api.clGetEventProfilingInfo(self.event.handle, name, 8, place, null_mut()) }.ok()?;
        Some(Duration::from_nanos(nanoseconds))
    }
}

impl Signal for Event {
    fn has_ended(&self) -> Result<bool, Fault> {
        let context = &self.context;
        let mut status = 0i32;
        let place = (&raw mut status).cast();
        // SAFETY: the place has 4 bytes.
        unsafe { context.api.clGetEventInfo(self.event.handle, EVENT_COMMAND_EXECUTION_STATUS, 4, place, null_mut()) }
            .and_then(|()| Failure::check("a command", status.min(0)))
            .map_err(|failure| context.lose(failure))?;
        context.health.check().map(|()| status == 0)
    }

    fn wait(&self) -> Result<(), Fault> {
        self.context.health.check()?;
        // SAFETY: the event is alive.
        let waited = unsafe { self.context.api.clWaitForEvents(1, &self.event.handle) };
        // The event's own error says more than the call's, and not every platform passes it on.
        self.has_ended()?;
        waited.map_err(|failure| self.context.lose(failure))
    }

    fn times(&self) -> Option<(Duration, Duration)> {
        self.context.timed_kernels.get()?;
        Some((self.time(PROFILING_COMMAND_START)?, self.time(PROFILING_COMMAND_END)?))
    }
}
