//! Putting back what a speculative launch wrote before one of its requirements failed.

use loopcast_drivers::{Fault, Memory};

use crate::memory::{Copies, Mirror, Purpose, Ranges, Span, write_changes};

/// Bytes whose only current copy is in a mirror, kept on the same device. All others can be uploaded again.
pub struct SavedOnDevice {
    memory: Box<dyn Memory>,
    ranges: Ranges,
}

impl SavedOnDevice {
    pub fn new(mirror: &Mirror, restored: &Ranges) -> Result<Option<Self>, Fault> {
        let ranges = mirror.at_risk(restored);
        if ranges.is_empty() {
            return Ok(None);
        }
        let saved = Self { memory: mirror.device().allocate_briefly(ranges.bytes() as u64)?, ranges };
        saved.copy(mirror, false).map(|()| Some(saved))
    }

    pub fn put_back(&self, mirror: &Mirror) -> Result<(), Fault> {
        self.copy(mirror, true)
    }

    /// It waits, so that the memory may be dropped at any time.
    fn copy(&self, mirror: &Mirror, is_back: bool) -> Result<(), Fault> {
        let (device, mut packed) = (mirror.device(), 0);
        for run in self.ranges.runs() {
            let (home, away) = ((mirror.memory(), mirror.offset_of(run.start) as u64), (&*self.memory, packed));
            let (from, to) = if is_back { (away, home) } else { (home, away) };
            device.wait(&*device.copy(from, to, run.len() as u64)?)?;
            packed += run.len() as u64;
        }
        Ok(())
    }
}

/// Bytes kept on the host, for a launch in pieces, whose results may come home before it ends.
pub struct SavedOnHost(Vec<(Span, Vec<u8>)>);

/// # Safety
/// The bytes must be readable.
unsafe fn copy_of(span: &Span) -> Vec<u8> {
    // SAFETY: passed on to the caller.
    unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(span.start), span.len()) }.to_vec()
}

impl SavedOnHost {
    pub fn new(copies: &mut Copies, restored: &Ranges) -> Result<Self, String> {
        copies.acquire(restored, Purpose::Read)?;
        // SAFETY: analysis has shown that the program could read all that is to be restored.
        Ok(Self(restored.runs().map(|run| (run.clone(), unsafe { copy_of(&run) })).collect()))
    }

    pub fn put_back(&self, copies: &mut Copies) {
        for (span, saved) in &self.0 {
            // What is discarded is not lost.
            let _ = copies.acquire(&span.clone().into(), Purpose::Discard);
            // SAFETY: they were read before, and those that differ now were written by the launch.
            unsafe { write_changes(span.start, &copy_of(span), saved) };
        }
    }
}
