//! The buffers that go round between a driver and the stream.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};

use super::abi::{self, Refusal, Request};
use super::device::Device;

pub struct Queue {
    device: Arc<Device>,
    memory: u32,
    buffers: Vec<NonNull<[u8]>>,
    /// The driver's own buffers, under MMAP.
    maps: Vec<MmapRaw>,
}

// SAFETY: the buffers belong to no thread.
unsafe impl Send for Queue {}

/// A buffer that the driver has given back.
#[derive(Default)]
pub struct Filled {
    pub index: usize,
    pub sequence: u32,
    pub is_damaged: bool,
    /// Where the picture starts and ends in the buffer.
    pub start: usize,
    pub end: usize,
    offset_to_map: u32,
    length: usize,
}

impl Queue {
    /// Hands the driver these buffers to write into: USERPTR.
    ///
    /// # Safety
    /// They must outlast the queue, and one may be used only from when it is taken until it is given back.
    pub unsafe fn lend(device: &Arc<Device>, buffers: &[NonNull<[u8]>]) -> Result<Self, Refusal> {
        let (mut queue, count) = Self::request(device, abi::MEMORY_USERPTR, buffers.len())?;
        queue.buffers.extend(buffers.iter().take(count));
        queue.start()
    }

    /// Maps the driver's own: MMAP.
    pub fn map(device: &Arc<Device>, count: usize) -> Result<Self, Refusal> {
        let (mut queue, count) = Self::request(device, abi::MEMORY_MMAP, count)?;
        for index in 0..count {
            let Filled { offset_to_map, length, .. } = queue.exchange(abi::QUERYBUF, index)?;
            let map = MmapOptions::new().offset(offset_to_map.into()).len(length).populate().map_raw(&device.file);
            let map = map.map_err(|cause| Refusal { request: "mmap", cause })?;
            queue.buffers.extend(NonNull::new(std::ptr::slice_from_raw_parts_mut(map.as_mut_ptr(), map.len())));
            queue.maps.push(map);
        }
        queue.start()
    }

    fn request(device: &Arc<Device>, memory: u32, count: usize) -> Result<(Self, usize), Refusal> {
        let wanted = abi::RequestBuffers { count: count as u32, kind: device.kind, memory, ..Default::default() };
        let granted = device.ask(abi::REQBUFS, wanted)?.count as usize;
        Ok((Self { device: device.clone(), memory, buffers: Vec::new(), maps: Vec::new() }, granted))
    }

    fn start(self) -> Result<Self, Refusal> {
        (0..self.buffers.len()).try_for_each(|index| self.give_back(index))?;
        self.device.ask(abi::STREAMON, self.device.kind).map(|_| self)
    }

    pub fn is_mapped(&self) -> bool {
        self.memory == abi::MEMORY_MMAP
    }

    /// Its bytes may be used from when it is taken until it is given back.
    pub fn buffer(&self, index: usize) -> NonNull<[u8]> {
        self.buffers[index]
    }

    /// The oldest filled buffer, if there is one within that time.
    pub fn take(&self, patience: Duration) -> Result<Option<Filled>, Refusal> {
        let mut watch = libc::pollfd { fd: self.device.file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry. Whatever has gone wrong, the next request says so.
        unsafe { libc::poll(&mut watch, 1, patience.as_millis() as _) };
        match self.exchange(abi::DQBUF, 0) {
            Ok(filled) if filled.index < self.buffers.len() => Ok(Some(filled)),
            Ok(_) => Err(Refusal { request: "VIDIOC_DQBUF", cause: io::ErrorKind::InvalidData.into() }),
            Err(refusal) if refusal.cause.kind() != io::ErrorKind::WouldBlock => Err(refusal),
            Err(_) => {
                // A driver in trouble may answer the poll at once, for ever.
                if watch.revents != 0 {
                    std::thread::sleep(Duration::from_millis(1));
                }
                Ok(None)
            }
        }
    }

    pub fn give_back(&self, index: usize) -> Result<(), Refusal> {
        self.exchange(abi::QBUF, index).map(drop)
    }

    /// A request about one buffer, through either interface.
    fn exchange(&self, request: Request<abi::Buffer>, index: usize) -> Result<Filled, Refusal> {
        let lent = self.buffers.get(index).filter(|_| !self.is_mapped());
        let (m, length) = lent.map_or((0, 0), |lent| (lent.as_ptr().expose_provenance(), lent.len() as u32));
        let (kind, memory, mut plane) = (self.device.kind, self.memory, abi::Plane { m, length, ..Default::default() });
        let mut buffer = abi::Buffer { index: index as u32, kind, memory, m, length, ..Default::default() };
        if self.device.has_planes() {
            (buffer.m, buffer.length) = ((&raw mut plane).expose_provenance(), 1);
        }
        // SAFETY: the plane outlasts the request, and the caller of `lend` has answered for the buffers.
        unsafe { request.make(self.device.file.as_fd(), &mut buffer) }?;
        if !self.device.has_planes() {
            plane = abi::Plane { bytesused: buffer.bytesused, length: buffer.length, m: buffer.m, ..plane };
        }
        Ok(Filled {
            index: buffer.index as usize,
            sequence: buffer.sequence,
            is_damaged: buffer.flags & abi::BUF_FLAG_ERROR != 0,
            start: plane.data_offset as usize,
            end: plane.bytesused as usize,
            offset_to_map: plane.m as u32,
            length: plane.length as usize,
        })
    }
}

impl Drop for Queue {
    /// The driver lets go of every buffer. One that is unplugged has done so already.
    fn drop(&mut self) {
        let (kind, memory) = (self.device.kind, self.memory);
        let _ = self.device.ask(abi::STREAMOFF, kind);
        self.maps.clear();
        let _ = self.device.ask(abi::REQBUFS, abi::RequestBuffers { kind, memory, ..Default::default() });
    }
}
