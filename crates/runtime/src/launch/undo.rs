//! Putting back what a speculative launch wrote before one of its requirements failed.

use loopcast_drivers::{Fault, Memory};

use crate::memory::{Copies, Mirror, Purpose, Ranges, Span, raw_bytes, read_foreign, write_changes};

/// Bytes whose only current copy is in a mirror, kept on the same device. All others can be uploaded again.
pub struct SavedOnDevice {
    memory: Box<dyn Memory>,
    ranges: Ranges,
}

impl SavedOnDevice {
    pub fn new(mirror: &mut Mirror, restored: &Ranges) -> Result<Option<Self>, Fault> {
        let ranges = mirror.at_risk(restored);
        if ranges.is_empty() {
            return Ok(None);
        }
        let saved = Self { memory: mirror.device().allocate_briefly(ranges.bytes() as u64)?, ranges };
        saved.copy(mirror, false).map(|()| Some(saved))
    }

    pub fn put_back(&self, mirror: &mut Mirror) -> Result<(), Fault> {
        self.copy(mirror, true)
    }

    /// It waits, so that the memory may be dropped at any time.
    fn copy(&self, mirror: &mut Mirror, is_back: bool) -> Result<(), Fault> {
        mirror.admit(0, is_back)?;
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

/// Bytes kept on the host, for a launch in pieces or parts, whose results may come home before it ends.
pub struct SavedOnHost(Vec<(Span, Vec<u8>)>);

/// Foreign memory may have holes.
fn copy_of(copies: &Copies, span: &Span) -> Result<Vec<u8>, String> {
    if copies.pages.is_some() {
        // SAFETY: footprints are clipped to our own pages, and the host has these bytes.
        return Ok(unsafe { &*raw_bytes(span) }.to_vec());
    }
    let mut bytes = vec![0; span.len()];
    read_foreign(span.start, &mut bytes).map(|()| bytes).map_err(|error| format!("process_vm_readv: {error}"))
}

impl SavedOnHost {
    pub fn new(copies: &mut Copies, restored: &Ranges) -> Result<Self, String> {
        copies.acquire(restored, Purpose::Read)?;
        restored.runs().map(|run| Ok((run.clone(), copy_of(copies, &run)?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn put_back(&self, copies: &mut Copies) {
        for (span, saved) in &self.0 {
            // What is discarded is not lost.
            let _ = copies.acquire(&span.clone().into(), Purpose::Discard);
            match copy_of(copies, span) {
                // SAFETY: those that differ now were written by the launch.
                Ok(now) => unsafe { write_changes(span.start, &now, saved) },
                Err(cause) => copies.lose(&span.clone().into(), &cause),
            }
        }
    }
}
