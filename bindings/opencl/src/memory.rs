//! Buffers.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use loopcast::internal::{HostUse, host_part};
use loopcast::{Argument, Buffer};
use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, answer, ensure, make, one, status};
use crate::context::Context;
use crate::device::{ALIGNMENT, LARGEST_BUFFER};
use crate::lock;
use crate::object::{Handle, Kind, Object, Shared};
use crate::queue::Queue;

type Destructor = extern "C" fn(Handle, Address);

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const ORIGIN: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

pub struct Memory {
    pub context: Shared<Context>,
    flags: cl_mem_flags,
    /// A sub-buffer has a part of its parent's.
    pub buffer: Arc<Buffer<u8>>,
    pub part: Range<usize>,
    /// Where the caller sees its first byte while it is mapped. With `CL_MEM_USE_HOST_PTR` that is the caller's own copy.
    pub shown_at: Address,
    /// The bytes of each mapping, and whether it may be written.
    pub mappings: Mutex<Vec<(Range<usize>, bool)>>,
    destructors: Mutex<Vec<(Destructor, Handle, Address)>>,
    parent: Option<Shared<Self>>,
}

impl Kind for Memory {
    const INVALID: cl_int = CL_INVALID_MEM_OBJECT;
}

impl Drop for Memory {
    fn drop(&mut self) {
        lock(&self.destructors).drain(..).rev().for_each(|(destructor, handle, data)| destructor(handle, data));
    }
}

impl Memory {
    /// The buffer of a handle, for a command of this queue.
    pub fn of(handle: Handle, queue: &Queue) -> Outcome<Shared<Self>> {
        let memory = handle.get::<Self>()?;
        ensure(memory.context == queue.context, CL_INVALID_CONTEXT).map(|()| memory)
    }

    /// Some of its bytes, which must be there.
    pub fn range(&self, offset: usize, size: usize) -> Outcome<Range<usize>> {
        let end = offset.checked_add(size).filter(|end| size > 0 && *end <= self.part.len());
        end.map(|end| offset..end).ok_or(CL_INVALID_VALUE)
    }

    pub fn ensure_host_may(&self, reads: bool, writes: bool) -> Outcome {
        let banned = CL_MEM_HOST_NO_ACCESS
            | if reads { CL_MEM_HOST_WRITE_ONLY } else { 0 }
            | if writes { CL_MEM_HOST_READ_ONLY } else { 0 };
        ensure(self.flags & banned == 0, CL_INVALID_OPERATION)
    }

    /// Readies some of its bytes on the host, and gives the address of the first.
    pub fn on_host(&self, bytes: &Range<usize>, purpose: HostUse) -> Outcome<*mut u8> {
        let part = host_part(&self.buffer, self.part.start + bytes.start..self.part.start + bytes.end, purpose);
        part.map(<*mut [u8]>::cast).map_err(|error| self.context.fail(CL_OUT_OF_RESOURCES, error))
    }

    pub fn argument(&self) -> Argument<'_> {
        self.buffer.part(self.part.clone()).untyped()
    }
}

fn ensure_valid(flags: cl_mem_flags) -> Outcome {
    let is_known = flags & !(KERNEL_ACCESS | HOST_ACCESS | ORIGIN) == 0;
    let is_one_each = [KERNEL_ACCESS, HOST_ACCESS].iter().all(|choices| (flags & choices).count_ones() <= 1);
    ensure(
        is_known && is_one_each && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & ORIGIN == CL_MEM_USE_HOST_PTR),
        CL_INVALID_VALUE,
    )
}

pub extern "C" fn create(
    context: Handle,
    flags: cl_mem_flags,
    size: usize,
    host: Address,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let context = context.get::<Context>()?;
        ensure_valid(flags)?;
        ensure((1..=LARGEST_BUFFER).contains(&(size as u64)), CL_INVALID_BUFFER_SIZE)?;
        ensure(host.is_null() == (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0), CL_INVALID_HOST_PTR)?;
        let mut buffer =
            Buffer::<u8>::zeros(size).map_err(|error| context.fail(CL_MEM_OBJECT_ALLOCATION_FAILURE, error))?;
        let pages = buffer.overwrite().as_mut_ptr();
        if !host.is_null() {
            // SAFETY: the caller has so many bytes, and the pages are new.
            unsafe { pages.copy_from_nonoverlapping(host.at(0), size) };
        }
        let shown_at = if flags & CL_MEM_USE_HOST_PTR != 0 { host } else { Address(pages.cast()) };
        let flags = if flags & KERNEL_ACCESS == 0 { flags | CL_MEM_READ_WRITE } else { flags };
        let (mappings, destructors, parent) = Default::default();
        Ok(Object::new(Memory {
            context,
            flags,
            buffer: buffer.into(),
            part: 0..size,
            shown_at,
            mappings,
            destructors,
            parent,
        })
        .give())
    })
}

pub extern "C" fn create_part(
    parent: Handle,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: In<usize>,
    code: Out<cl_int>,
) -> Handle {
    make(code, || {
        let parent = parent.get::<Memory>()?;
        ensure(parent.parent.is_none(), CL_INVALID_MEM_OBJECT)?;
        ensure_valid(flags)?;
        // It may do less than its parent, and never more.
        let access = |choices: cl_mem_flags, widest, least| match (flags & choices, parent.flags & choices) {
            (0, inherited) => Ok(inherited),
            (own, inherited) => {
                ensure(own == inherited || inherited == widest || own == least, CL_INVALID_VALUE).map(|()| own)
            }
        };
        ensure(flags & ORIGIN == 0, CL_INVALID_VALUE)?;
        let flags = access(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)?
            | access(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)?
            | parent.flags & ORIGIN;
        let region = region.read(2).filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION).ok_or(CL_INVALID_VALUE)?;
        ensure(region[1] > 0, CL_INVALID_BUFFER_SIZE)?;
        let part = parent.range(region[0], region[1])?;
        ensure(part.start.is_multiple_of(ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET)?;
        let (context, buffer, shown_at) =
            (parent.context.clone(), parent.buffer.clone(), Address(parent.shown_at.at(part.start).cast()));
        let (mappings, destructors) = Default::default();
        Ok(Object::new(Memory { context, flags, buffer, part, shown_at, mappings, destructors, parent: Some(parent) })
            .give())
    })
}

pub extern "C" fn set_destructor(memory: Handle, destructor: Option<Destructor>, data: Address) -> cl_int {
    status(|| {
        let own = memory.get::<Memory>()?;
        lock(&own.destructors).push((destructor.ok_or(CL_INVALID_VALUE)?, memory, data));
        Ok(())
    })
}

pub extern "C" fn info(memory: Handle, name: cl_mem_info, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    answer((room, value, size), || {
        let memory = memory.get::<Memory>()?;
        Ok(match name {
            CL_MEM_TYPE => one(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => one(memory.flags),
            CL_MEM_SIZE => one(memory.part.len()),
            CL_MEM_HOST_PTR => {
                one(if memory.flags & CL_MEM_USE_HOST_PTR != 0 { memory.shown_at.0.expose_provenance() } else { 0 })
            }
            CL_MEM_MAP_COUNT => one(lock(&memory.mappings).len() as cl_uint),
            CL_MEM_REFERENCE_COUNT => memory.references(),
            CL_MEM_CONTEXT => memory.context.answer(),
            CL_MEM_ASSOCIATED_MEMOBJECT => memory.parent.as_ref().map_or(one(0_usize), |parent| parent.answer()),
            CL_MEM_OFFSET => one(memory.part.start),
            _ => return Err(CL_INVALID_VALUE),
        })
    })
}
