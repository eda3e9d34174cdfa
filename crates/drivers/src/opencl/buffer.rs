//! Memory on an OpenCL device, and the host's memory lent to it.

use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use super::api::{self, Api, Owned};
use super::context::{Context, Event, refusal};
use crate::checks::within;
use crate::library::{Failure, Handle};
use crate::{Fault, Memory, Signal, lock};

const MEM_READ_WRITE: u64 = 1;
const MEM_USE_HOST_PTR: u64 = 1 << 3;
const MAP_READ_AND_WRITE: u64 = 3;
const BLOCKING: u32 = 1;

pub struct Buffer {
    pub object: Owned,
    bytes: usize,
    holder: Mutex<Holder>,
    context: Arc<Context>,
}

/// Who may use a buffer.
enum Holder {
    Device,
    /// Through this mapping.
    Host(Handle),
    /// The device, once the queue of kernels has come this far.
    DeviceAfter(Event),
}

impl Memory for Buffer {}

impl Buffer {
    pub fn allocate(context: &Arc<Context>, bytes: usize) -> Result<Self, Fault> {
        // SAFETY: there is no host memory.
        let buffer = unsafe { Self::create(context, MEM_READ_WRITE, bytes, null_mut()) }?;
        // Platforms take the room only at the first use.
        let first_use = context.enqueue(&context.transfers, |queue, event| {
            buffer.write(queue, bytes - 1, &[0], event).map_err(for_want_of_room)
        });
        first_use?.wait()?;
        Ok(buffer)
    }

    /// # Safety
    /// The memory must be writable and outlive the result.
    pub unsafe fn share(context: &Arc<Context>, start: *mut u8, bytes: usize) -> Result<Self, Fault> {
        // SAFETY: by the caller's promise.
        unsafe { Self::create(context, MEM_READ_WRITE | MEM_USE_HOST_PTR, bytes, start) }
    }

    unsafe fn create(context: &Arc<Context>, flags: u64, bytes: usize, host: *mut u8) -> Result<Self, Fault> {
        // SAFETY: the caller answers for the host's memory, and the buffer is new.
        let object = unsafe {
            let made = context.api.clCreateBuffer(context.context.handle, flags, bytes, host);
            let handle = made.map_err(|failure| context.health.note(refusal(for_want_of_room(failure))))?;
            Owned::new(context.api, handle, Api::clReleaseMemObject)
        };
        Ok(Self { object, bytes, holder: Mutex::new(Holder::Device), context: context.clone() })
    }

    /// Whether the device works in the host's memory itself. OpenCL also lets it keep a copy, and some do.
    pub fn can_share(context: &Arc<Context>) -> Result<bool, Fault> {
        #[repr(align(4096))]
        struct Page([u8; 4096]);
        let mut page = Box::new(Page([0; 4096]));
        let start = page.0.as_mut_ptr();
        // SAFETY: the page is dropped after the buffer.
        let buffer = unsafe { Self::share(context, start, size_of::<Page>()) }?;
        let other = Self::allocate(context, 1)?;
        other.upload(0, &[1])?;
        let copy = |queue, event| other.copy(queue, 0, &buffer, 0, 1, event);
        context.enqueue(&context.transfers, copy)?.wait()?;
        // SAFETY: it is in the page, and the device has finished.
        Ok(unsafe { start.read_volatile() } == 1)
    }

    pub fn upload(&self, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        let offset = within(self.bytes, offset, bytes.len() as u64)?;
        if bytes.is_empty() {
            return Ok(());
        }
        lock(&self.holder).settle()?;
        self.context.transfer(|queue, event| self.write(queue, offset, bytes, event))
    }

    pub fn download(&self, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let offset = within(self.bytes, offset, bytes.len() as u64)?;
        if bytes.is_empty() {
            return Ok(());
        }
        lock(&self.holder).settle()?;
        let (api, buffer, size) = (self.context.api, self.object.handle, bytes.len());
        // SAFETY: the call blocks until the slice is filled.
        self.context.transfer(|queue, event| unsafe {
            api.clEnqueueReadBuffer(queue, buffer, BLOCKING, offset, size, bytes.as_mut_ptr(), 0, null(), event)
        })
    }

    /// Joins the queue of kernels.
    pub fn copy_to(&self, offset: u64, to: &Self, to_offset: u64, bytes: u64) -> Result<Event, Fault> {
        let (offset, to_offset) = (within(self.bytes, offset, bytes)?, within(to.bytes, to_offset, bytes)?);
        let copy = |queue, event| self.copy(queue, offset, to, to_offset, bytes as usize, event);
        self.context.enqueue(self.context.queue(), copy)
    }

    pub fn reclaim(&self) -> Result<(), Fault> {
        let mut holder = lock(&self.holder);
        holder.settle()?;
        if let Holder::Host(_) = *holder {
            return Ok(());
        }
        let (api, buffer) = (self.context.api, self.object.handle);
        self.context.transfer(|queue, event| {
            // SAFETY: the range is the whole buffer.
            *holder = Holder::Host(unsafe {
                api.clEnqueueMapBuffer(queue, buffer, BLOCKING, MAP_READ_AND_WRITE, 0, self.bytes, 0, null(), event)
            }?);
            Ok(())
        })
    }

    /// Waits until it has been lent.
    pub fn settle(&self) -> Result<(), Fault> {
        lock(&self.holder).settle()
    }

    pub fn lend(&self) -> Result<(), Fault> {
        self.unmap(self.context.queue())
    }

    fn unmap(&self, queue: &Owned) -> Result<(), Fault> {
        let mut holder = lock(&self.holder);
        if let Holder::Host(mapping) = *holder {
            // SAFETY: it is this buffer's mapping, and is ended once.
            *holder = Holder::DeviceAfter(self.context.enqueue(queue, |queue, event| unsafe {
                self.context.api.clEnqueueUnmapMemObject(queue, self.object.handle, mapping, 0, null(), event)
            })?);
        }
        Ok(())
    }

    fn write(&self, queue: Handle, offset: usize, bytes: &[u8], event: *mut Handle) -> Result<(), Failure> {
        let (api, buffer) = (self.context.api, self.object.handle);
        // SAFETY: the call blocks until the slice is read.
        unsafe {
            api.clEnqueueWriteBuffer(queue, buffer, BLOCKING, offset, bytes.len(), bytes.as_ptr(), 0, null(), event)
        }
    }

    fn copy(
        &self,
        queue: Handle,
        offset: usize,
        to: &Self,
        to_offset: usize,
        bytes: usize,
        event: *mut Handle,
    ) -> Result<(), Failure> {
        let (api, from, to) = (self.context.api, self.object.handle, to.object.handle);
        // SAFETY: the buffers are alive, and OpenCL checks the ranges.
        unsafe { api.clEnqueueCopyBuffer(queue, from, to, offset, to_offset, bytes, 0, null(), event) }
    }
}

impl Holder {
    /// Waits for an unmapping, of which the runtime has no signal.
    fn settle(&mut self) -> Result<(), Fault> {
        if let Self::DeviceAfter(event) = self {
            event.wait()?;
            *self = Self::Device;
        }
        Ok(())
    }
}

impl Drop for Buffer {
    /// The host may free shared memory next, so no command may be left that touches it.
    fn drop(&mut self) {
        let _ = self.unmap(&self.context.transfers).and_then(|()| lock(&self.holder).settle());
    }
}

/// When memory is taken, a lack of resources is a lack of memory.
fn for_want_of_room(failure: Failure) -> Failure {
    let is_room = failure.status == api::OUT_OF_RESOURCES;
    Failure { status: if is_room { api::MEM_OBJECT_ALLOCATION_FAILURE } else { failure.status }, ..failure }
}
