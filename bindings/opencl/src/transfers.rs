//! The commands that read, write, copy, fill and map buffers. All work on the host's copy, and the library moves the rest.

use std::ops::Range;
use std::sync::Arc;

use loopcast::internal::HostUse;
use opencl_sys::*;

use crate::boundary::{Address, In, Out, Outcome, ensure, make, status};
use crate::lock;
use crate::memory::Memory;
use crate::object::{Handle, Shared};
use crate::queue::{Events, Queue};

/// The bytes of a row, the rows, and the slices.
type Region = [usize; 3];

/// Where a region is, on one side of a copy.
struct Side {
    /// Or else the caller's memory at this address.
    memory: Result<Shared<Memory>, Address>,
    hull: Range<usize>,
    /// From one row to the next, and from one slice to the next.
    pitches: [usize; 2],
}

fn region_of(values: In<usize>) -> Outcome<Region> {
    values.read(3).and_then(|values| values.try_into().ok()).ok_or(CL_INVALID_VALUE)
}

impl Side {
    /// A pitch of zero stands for no gap.
    fn new(
        memory: Result<Shared<Memory>, Address>,
        origin: Region,
        [row, slice]: [usize; 2],
        region: Region,
    ) -> Outcome<Self> {
        let row = if row == 0 { region[0] } else { row };
        let least =
            row.checked_mul(region[1]).filter(|_| !region.contains(&0) && row >= region[0]).ok_or(CL_INVALID_VALUE)?;
        let slice = if slice == 0 { least } else { slice };
        let offset = |[x, y, z]: Region| x.checked_add(y.checked_mul(row)?)?.checked_add(z.checked_mul(slice)?);
        let hull = offset(origin)
            .and_then(|start| Some(start..start.checked_add(offset([region[0], region[1] - 1, region[2] - 1])?)?));
        let is_there =
            |hull: &Range<usize>| memory.as_ref().map_or_else(|host| !host.is_null(), |it| hull.end <= it.part.len());
        let hull = hull
            .filter(|hull| is_there(hull) && slice >= least && slice.is_multiple_of(row))
            .ok_or(CL_INVALID_VALUE)?;
        Ok(Self { memory, hull, pitches: [row, slice] })
    }

    fn start(&self, purpose: HostUse) -> Outcome<*mut u8> {
        self.memory
            .as_ref()
            .map_or_else(|host| Ok(host.at(self.hull.start)), |memory| memory.on_host(&self.hull, purpose))
    }

    /// The offset of each row from the first, in order.
    fn rows(&self, [_, rows, slices]: Region) -> impl Iterator<Item = usize> + use<> {
        let [row, slice] = self.pitches;
        (0..slices).flat_map(move |z| (0..rows).map(move |y| z * slice + y * row))
    }

    fn overlaps(&self, other: &Self, region: Region) -> bool {
        let (Ok(a), Ok(b)) = (&self.memory, &other.memory) else { return false };
        let starts = |side: &Self, memory: &Memory| {
            let first = memory.part.start + side.hull.start;
            side.rows(region).map(move |row| first + row)
        };
        let mut others = starts(other, b).peekable();
        let is_met = |start: usize| {
            while others.next_if(|it| it + region[0] <= start).is_some() {}
            others.peek().is_some_and(|it| *it < start + region[0])
        };
        Arc::ptr_eq(&a.buffer, &b.buffer) && starts(self, a).any(is_met)
    }
}

fn transfer(
    queue: &Shared<Queue>,
    manner: (cl_command_type, cl_bool),
    [from, to]: [Side; 2],
    region: Region,
    events: Events,
) -> Outcome {
    ensure(!from.overlaps(&to, region), CL_MEM_COPY_OVERLAP)?;
    match (&from.memory, &to.memory) {
        (Ok(memory), Err(_)) => memory.ensure_host_may(true, false)?,
        (Err(_), Ok(memory)) => memory.ensure_host_may(false, true)?,
        _ => {}
    }
    queue.enqueue(manner, events, move || {
        let has_gaps = to.hull.len() > region.iter().product();
        let (source, target) =
            (from.start(HostUse::Read)?, to.start(if has_gaps { HostUse::Write } else { HostUse::Overwrite })?);
        for (read, written) in from.rows(region).zip(to.rows(region)) {
            // SAFETY: a buffer has its hull, and the caller must keep its own memory until the command ends.
            unsafe { target.add(written).copy_from(source.add(read), region[0]) };
        }
        Ok(())
    })
}

/// `clEnqueueReadBuffer` or `clEnqueueWriteBuffer`.
pub extern "C" fn cross<const COMMAND: cl_command_type>(
    queue: Handle,
    buffer: Handle,
    blocks: cl_bool,
    offset: usize,
    size: usize,
    host: Address,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, region) = (queue.get::<Queue>()?, [size, 1, 1]);
        let (own, host) = (
            Side::new(Ok(Memory::of(buffer, &queue)?), [offset, 0, 0], [0; 2], region)?,
            Side::new(Err(host), [0; 3], [0; 2], region)?,
        );
        let sides = if COMMAND == CL_COMMAND_READ_BUFFER { [own, host] } else { [host, own] };
        transfer(&queue, (COMMAND, blocks), sides, region, (count, list, event))
    })
}

/// The same with `Rect`.
pub extern "C" fn cross_box<const COMMAND: cl_command_type>(
    queue: Handle,
    buffer: Handle,
    blocks: cl_bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    host: Address,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, region) = (queue.get::<Queue>()?, region_of(region)?);
        let own = Side::new(Ok(Memory::of(buffer, &queue)?), region_of(origin)?, [row, slice], region)?;
        let host = Side::new(Err(host), region_of(host_origin)?, [host_row, host_slice], region)?;
        let sides = if COMMAND == CL_COMMAND_READ_BUFFER_RECT { [own, host] } else { [host, own] };
        transfer(&queue, (COMMAND, blocks), sides, region, (count, list, event))
    })
}

pub extern "C" fn copy(
    queue: Handle,
    from: Handle,
    to: Handle,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, region) = (queue.get::<Queue>()?, [size, 1, 1]);
        let side = |buffer, offset| Side::new(Ok(Memory::of(buffer, &queue)?), [offset, 0, 0], [0; 2], region);
        transfer(
            &queue,
            (CL_COMMAND_COPY_BUFFER, CL_FALSE),
            [side(from, from_offset)?, side(to, to_offset)?],
            region,
            (count, list, event),
        )
    })
}

pub extern "C" fn copy_box(
    queue: Handle,
    from: Handle,
    to: Handle,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
    from_row: usize,
    from_slice: usize,
    to_row: usize,
    to_slice: usize,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, region) = (queue.get::<Queue>()?, region_of(region)?);
        let side =
            |buffer, origin, pitches| Side::new(Ok(Memory::of(buffer, &queue)?), region_of(origin)?, pitches, region);
        let sides = [side(from, from_origin, [from_row, from_slice])?, side(to, to_origin, [to_row, to_slice])?];
        transfer(&queue, (CL_COMMAND_COPY_BUFFER_RECT, CL_FALSE), sides, region, (count, list, event))
    })
}

pub extern "C" fn fill(
    queue: Handle,
    buffer: Handle,
    pattern: In<u8>,
    length: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let queue = queue.get::<Queue>()?;
        let memory = Memory::of(buffer, &queue)?;
        ensure(length.is_power_of_two() && length <= 128 && (offset | size).is_multiple_of(length), CL_INVALID_VALUE)?;
        let (bytes, pattern) = (memory.range(offset, size)?, pattern.read(length).ok_or(CL_INVALID_VALUE)?);
        queue.enqueue((CL_COMMAND_FILL_BUFFER, CL_FALSE), (count, list, event), move || {
            // SAFETY: the buffer has these bytes, and no other command may use them meanwhile.
            let filled = unsafe { std::slice::from_raw_parts_mut(memory.on_host(&bytes, HostUse::Overwrite)?, size) };
            filled[..length].copy_from_slice(&pattern);
            let doublings = std::iter::successors(Some(length), |done| Some(2 * done)).take_while(|done| *done < size);
            doublings.for_each(|done| filled.copy_within(..done.min(size - done), done));
            Ok(())
        })
    })
}

/// Copies mapped bytes, unless the caller sees the buffer's own.
fn mirror(from: *const u8, to: *mut u8, size: usize) {
    if !std::ptr::eq(from, to) {
        // SAFETY: one is the buffer's, and the other the memory that the caller has lent for the buffer's life.
        unsafe { to.copy_from(from, size) }
    }
}

pub extern "C" fn map(
    queue: Handle,
    buffer: Handle,
    blocks: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
    code: Out<cl_int>,
) -> Address {
    make(code, || {
        let queue = queue.get::<Queue>()?;
        let memory = Memory::of(buffer, &queue)?;
        let (bytes, own) = (memory.range(offset, size)?, memory.clone());
        let purpose = match flags {
            CL_MAP_READ => HostUse::Read,
            CL_MAP_WRITE_INVALIDATE_REGION => HostUse::Overwrite,
            _ => ensure(flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0, CL_INVALID_VALUE).map(|()| HostUse::Write)?,
        };
        memory.ensure_host_may(flags & CL_MAP_READ != 0, purpose != HostUse::Read)?;
        let mapping = (bytes.clone(), purpose != HostUse::Read);
        let show = move || own.on_host(&bytes, purpose).map(|start| mirror(start, own.shown_at.at(offset), size));
        queue.enqueue((CL_COMMAND_MAP_BUFFER, blocks), (count, list, event), show)?;
        lock(&memory.mappings).push(mapping);
        Ok(Address(memory.shown_at.at(offset).cast()))
    })
}

pub extern "C" fn unmap(
    queue: Handle,
    buffer: Handle,
    address: Address,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let queue = queue.get::<Queue>()?;
        let memory = Memory::of(buffer, &queue)?;
        let (mut mappings, own) = (lock(&memory.mappings), memory.clone());
        let place =
            mappings.iter().rposition(|it| memory.shown_at.at(it.0.start) == address.at(0)).ok_or(CL_INVALID_VALUE)?;
        let (bytes, is_written) = mappings[place].clone();
        let take_back = move || match is_written {
            true => own.on_host(&bytes, HostUse::Overwrite).map(|start| mirror(address.at(0), start, bytes.len())),
            false => Ok(()),
        };
        queue
            .enqueue((CL_COMMAND_UNMAP_MEM_OBJECT, CL_FALSE), (count, list, event), take_back)
            .map(|()| _ = mappings.remove(place))
    })
}

/// Data moves when it is needed, so this is only a marker.
pub extern "C" fn migrate(
    queue: Handle,
    number: cl_uint,
    buffers: In<Handle>,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    list: In<Handle>,
    event: Out<Handle>,
) -> cl_int {
    status(|| {
        let (queue, is_known) = (
            queue.get::<Queue>()?,
            flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0,
        );
        let buffers = buffers.list(number).filter(|all| !all.is_empty() && is_known).ok_or(CL_INVALID_VALUE)?;
        buffers.into_iter().try_for_each(|buffer| Memory::of(buffer, &queue).map(drop))?;
        queue.enqueue((CL_COMMAND_MIGRATE_MEM_OBJECTS, CL_FALSE), (count, list, event), || Ok(()))
    })
}
