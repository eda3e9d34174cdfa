//! Memory on a card, and the host's memory mapped into an integrated one.

use std::sync::Arc;

use super::api::{Api, made};
use super::context::{Context, Owned};
use crate::checks::within;
use crate::library::Handle;
use crate::{Fault, Memory};

const MEMHOSTREGISTER_DEVICEMAP: u32 = 2;
const MEMHOSTALLOC_DEVICEMAP: u32 = 2;

pub struct Allocation {
    pub address: u64,
    bytes: usize,
    _memory: Owned,
}

impl Memory for Allocation {}

impl Allocation {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self, Fault> {
        // SAFETY: the functions are a pair, and a handle has the 64 bits of an address.
        let memory = unsafe {
            let free = |api: &Api, start: Handle| api.cuMemFree_v2(start.pointer().addr() as u64);
            context.own(|api, start| api.cuMemAlloc_v2(start.cast(), bytes), free)
        }?;
        Ok(Self { address: memory.handle.pointer().addr() as u64, bytes, _memory: memory })
    }

    /// # Safety
    /// The memory must be writable and outlive the result.
    pub unsafe fn share(context: &Arc<Context>, start: *mut u8, bytes: usize) -> Result<Self, Fault> {
        let start = Handle::from_pointer(start);
        // SAFETY: the functions are a pair, and the caller answers for the memory.
        let memory = unsafe {
            let register = |api: &Api, handle: *mut Handle| {
                handle.write(start);
                api.cuMemHostRegister_v2(start, bytes, MEMHOSTREGISTER_DEVICEMAP)
            };
            context.own(register, Api::cuMemHostUnregister)
        }?;
        // SAFETY: the memory is registered.
        let address = context.request(|api| made(0, |at| unsafe { api.cuMemHostGetDevicePointer_v2(at, start, 0) }))?;
        Ok(Self { address, bytes, _memory: memory })
    }

    /// Zeros in the host's memory that the card can reach, and their first byte.
    pub fn on_host(context: &Arc<Context>, bytes: usize) -> Result<(Self, Handle), Fault> {
        let allocate = |api: &Api, start| {
            // SAFETY: it stores one pointer.
            unsafe { api.cuMemHostAlloc(start, bytes, MEMHOSTALLOC_DEVICEMAP) }
        };
        // SAFETY: the functions are a pair.
        let memory = unsafe { context.own(allocate, Api::cuMemFreeHost) }?;
        let start = memory.handle;
        // SAFETY: the memory is new, has that size, and is mapped.
        let address = context.request(|api| unsafe {
            start.pointer().write_bytes(0, bytes);
            made(0, |at| api.cuMemHostGetDevicePointer_v2(at, start, 0))
        })?;
        Ok((Self { address, bytes, _memory: memory }, start))
    }

    /// The address of a range that lies within it.
    pub fn range(&self, offset: u64, bytes: u64) -> Result<u64, Fault> {
        Ok(self.address + within(self.bytes, offset, bytes)? as u64)
    }
}
