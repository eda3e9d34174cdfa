//! Mapped memory that a device may change at any time.

use std::sync::atomic::{Ordering, fence};

use memmap2::MmapRaw;

/// One region of a device. An access outside it is a bug of ours, and panics.
pub struct Window {
    map: MmapRaw,
    start: usize,
    bytes: u64,
    /// Whether it is ordinary memory. A bus may refuse wide or unaligned accesses, which `memcpy` makes.
    is_memory: bool,
}

/// Orders accesses as a device on the bus sees them, which on ARM takes more than other cores need.
pub fn barrier() {
    fence(Ordering::SeqCst);
    #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
    // SAFETY: it only waits.
    unsafe {
        std::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
}

impl Window {
    /// The part of a mapping from `start` on, which must be aligned to 4.
    pub fn new(map: MmapRaw, start: usize, is_memory: bool) -> Self {
        Self { bytes: (map.len() - start) as u64, map, start, is_memory }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The address of so many bytes.
    pub fn at(&self, offset: u64, bytes: usize) -> *mut u8 {
        assert!(offset <= self.bytes && bytes as u64 <= self.bytes - offset, "the access is outside the region");
        self.map.as_mut_ptr().wrapping_add(self.start + offset as usize)
    }

    fn aligned<T>(&self, offset: u64) -> *mut T {
        let pointer = self.at(offset, size_of::<T>()).cast::<T>();
        assert!(pointer.is_aligned());
        pointer
    }

    pub fn word(&self, offset: u64) -> u32 {
        // SAFETY: it is mapped and aligned, and any bits are a value.
        u32::from_le(unsafe { self.aligned::<u32>(offset).read_volatile() })
    }

    pub fn set_word(&self, offset: u64, value: u32) {
        // SAFETY: it is mapped and aligned, and no reference to it exists.
        unsafe { self.aligned::<u32>(offset).write_volatile(value.to_le()) }
    }

    pub fn set_half(&self, offset: u64, value: u16) {
        // SAFETY: as in `set_word`.
        unsafe { self.aligned::<u16>(offset).write_volatile(value.to_le()) }
    }

    /// Two words, since a bus may be no wider.
    pub fn long(&self, offset: u64) -> u64 {
        u64::from(self.word(offset)) | u64::from(self.word(offset + 4)) << 32
    }

    pub fn set_long(&self, offset: u64, value: u64) {
        self.set_word(offset, value as u32);
        self.set_word(offset + 4, (value >> 32) as u32);
    }

    pub fn read(&self, offset: u64, to: &mut [u8]) {
        let from = self.at(offset, to.len());
        if self.is_memory {
            // SAFETY: both have that many bytes, and no slice is ever made of the mapping here.
            return unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
        }
        for (at, bytes) in accesses(offset, to.len()) {
            // SAFETY: the byte is mapped.
            let lone = || [unsafe { from.add(at).read_volatile() }, 0, 0, 0];
            let value = if bytes == 4 { self.word(offset + at as u64).to_le_bytes() } else { lone() };
            to[at..at + bytes].copy_from_slice(&value[..bytes]);
        }
    }

    pub fn write(&self, offset: u64, from: &[u8]) {
        let to = self.at(offset, from.len());
        if self.is_memory {
            // SAFETY: as in `read`.
            return unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) };
        }
        for (at, bytes) in accesses(offset, from.len()) {
            match from[at..at + bytes].try_into() {
                Ok(word) => self.set_word(offset + at as u64, u32::from_le_bytes(word)),
                // SAFETY: the byte is mapped.
                Err(_) => unsafe { to.add(at).write_volatile(from[at]) },
            }
        }
    }
}

/// The place and size of each access that a copy takes: aligned words, and bytes at the ends.
fn accesses(offset: u64, bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let access = move |at: usize| (at, if (offset + at as u64).is_multiple_of(4) && at + 4 <= bytes { 4 } else { 1 });
    std::iter::successors(Some(access(0)), move |(at, size)| Some(access(at + size))).take_while(move |it| it.0 < bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_over_a_bus_touch_just_their_bytes() {
        for (offset, length) in (0..5).flat_map(|offset| (0..14).map(move |length| (offset, length))) {
            let window = Window::new(memmap2::MmapMut::map_anon(28).unwrap().into(), 4, false);
            let bytes = Vec::from_iter(1..=length);
            window.write(offset, &bytes);
            let (mut all, mut own) = ([9; 24], vec![0; bytes.len()]);
            window.read(0, &mut all);
            window.read(offset, &mut own);
            assert_eq!(own, bytes);
            assert_eq!(all[..], [vec![0; offset as usize], bytes, vec![0; 24]].concat()[..24]);
        }
    }
}
