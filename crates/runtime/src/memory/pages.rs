//! The host memory of arrays.

use std::ops::{Deref, DerefMut};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use memmap2::{MmapRaw, UncheckedAdvice};

use super::{Span, overlap};
use crate::Error;

const ALIGNMENT: usize = 64;

/// The bytes of all that are alive.
static TOTAL: AtomicUsize = AtomicUsize::new(0);

static ARE_SPARSE: AtomicBool = AtomicBool::new(false);

static MACHINE_MEMORY: LazyLock<usize> = LazyLock::new(|| {
    // SAFETY: `sysconf` only reports.
    let [pages, page] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let container = std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    (pages as usize).saturating_mul(page as usize).min(container.unwrap_or(isize::MAX as usize))
});

/// Bytes that start as zeros, aligned to 64. They end within 64 bytes of pages that fault, so that code without
/// checks stops soon after it overruns.
pub struct Pages {
    map: MmapRaw,
    length: usize,
}

impl Pages {
    /// The bytes on each side that nothing else can have. It is a whole number of pages on every system.
    pub(crate) const FENCE: usize = 64 << 10;

    /// Says that this process uses only its part of each array, so that they may be larger than its memory.
    pub fn are_sparse() {
        ARE_SPARSE.store(true, Ordering::Relaxed);
    }

    /// Pages are touched only when they are used. The system would grant more than it has, so the limit is ours.
    pub fn zeros(length: usize) -> Result<Self, Error> {
        let (total, is_sparse) =
            (TOTAL.load(Ordering::Relaxed).saturating_add(length), ARE_SPARSE.load(Ordering::Relaxed));
        if total > if is_sparse { isize::MAX as usize } else { *MACHINE_MEMORY } {
            return Err(Error::TooLarge { needed: total as u64, present: *MACHINE_MEMORY as u64 });
        }
        let end = Self::FENCE + length.next_multiple_of(Self::FENCE);
        let mut options = memmap2::MmapOptions::new();
        let map = if is_sparse { options.no_reserve_swap() } else { &mut options }.len(end + Self::FENCE).map_anon();
        let map = MmapRaw::from(map.map_err(|cause| Error::NoMemory { bytes: length as u64, cause })?);
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        for fence in [0, end] {
            // SAFETY: the pages are ours, and no reference to them is ever made.
            unsafe { libc::mprotect(map.as_mut_ptr().add(fence).cast(), Self::FENCE, libc::PROT_NONE) };
        }
        TOTAL.fetch_add(length, Ordering::Relaxed);
        Ok(Self { map, length })
    }

    /// Has the system provide pages of zeros now, so that a call's time is its own.
    pub fn touch(&mut self) {
        if !ARE_SPARSE.load(Ordering::Relaxed) {
            self.iter_mut().step_by(4096).for_each(|byte| *std::hint::black_box(byte) = 0);
        }
    }

    /// Gives the system back the whole pages among some of its addresses, whose values are not wanted.
    pub(crate) fn release(&mut self, span: &Span) {
        let (start, inside) = (self.map.as_mut_ptr().addr(), overlap(span, &self.span()));
        let first = (inside.start.saturating_sub(start)).next_multiple_of(Self::FENCE);
        let end = inside.end.saturating_sub(start) / Self::FENCE * Self::FENCE;
        if first < end {
            // SAFETY: it only turns bytes into zeros, and `self` is borrowed mutably.
            let _ = unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, first, end - first) };
        }
    }

    /// The addresses of the bytes.
    pub fn span(&self) -> Span {
        let start = self.between_fences().end - self.length.next_multiple_of(ALIGNMENT);
        start..start + self.length
    }

    pub(super) fn between_fences(&self) -> Span {
        let start = self.map.as_mut_ptr().expose_provenance();
        start + Self::FENCE..start + self.map.len() - Self::FENCE
    }
}

/// The bytes at some addresses.
pub fn raw_bytes(span: &Span) -> *mut [u8] {
    std::ptr::slice_from_raw_parts_mut(std::ptr::with_exposed_provenance_mut(span.start), span.len())
}

impl Drop for Pages {
    fn drop(&mut self) {
        TOTAL.fetch_sub(self.length, Ordering::Relaxed);
    }
}

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the span is in the map, which `self` owns.
        unsafe { &*raw_bytes(&self.span()) }
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the span is in the map, which `self` owns.
        unsafe { &mut *raw_bytes(&self.span()) }
    }
}
