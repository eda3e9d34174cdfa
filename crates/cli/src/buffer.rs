//! The memory of arrays.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, anyhow, ensure};
use indicatif::HumanBytes;
use memmap2::MmapMut;

/// A whole number of pages on every system.
const FENCE: usize = 64 << 10;
const ALIGNMENT: usize = 64;

/// The bytes of all live buffers.
static TOTAL: AtomicUsize = AtomicUsize::new(0);

/// Bytes that start as zeros, aligned to 64. They end within 64 bytes of pages that fault, so that code without
/// checks stops soon after it overruns.
pub struct Buffer {
    map: MmapMut,
    start: usize,
    length: usize,
}

impl Buffer {
    /// Pages are touched only when they are used. The system would grant more than it has, so the limit is ours.
    pub fn zeros(length: usize) -> Result<Self> {
        let (total, limit) = (TOTAL.load(Ordering::Relaxed).saturating_add(length), machine_memory());
        let bytes = |count: usize| HumanBytes(count as u64);
        ensure!(total <= limit, "the arrays need {}, and this machine has {} of memory", bytes(total), bytes(limit));
        let end = FENCE + length.next_multiple_of(FENCE);
        let mut map = MmapMut::map_anon(end + FENCE).map_err(|why| anyhow!("cannot get {}: {why}", bytes(length)))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        for fence in [0, end] {
            // SAFETY: the pages are ours, and no reference to them is ever made.
            unsafe { libc::mprotect(map.as_mut_ptr().add(fence).cast(), FENCE, libc::PROT_NONE) };
        }
        TOTAL.fetch_add(length, Ordering::Relaxed);
        Ok(Self { map, start: end - length.next_multiple_of(ALIGNMENT), length })
    }

    /// Has the system provide the pages of a buffer of zeros now, so that a call's time is its own.
    pub fn touch(&mut self) {
        self.iter_mut().step_by(4096).for_each(|byte| *std::hint::black_box(byte) = 0);
    }
}

fn machine_memory() -> usize {
    // SAFETY: `sysconf` only reports.
    let [pages, page] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    (pages as usize).saturating_mul(page as usize).min(container.unwrap_or(isize::MAX as usize))
}

impl Drop for Buffer {
    fn drop(&mut self) {
        TOTAL.fetch_sub(self.length, Ordering::Relaxed);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.map[self.start..][..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..][..self.length]
    }
}
