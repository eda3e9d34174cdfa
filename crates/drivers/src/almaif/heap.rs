//! Handing out parts of a device's data memory.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeSet;

use super::layout::ALIGNMENT;
use crate::lock;

/// The offsets that are free. It is kept on the host, where the device cannot spoil it.
#[derive(Clone)]
pub struct Heap(Arc<Mutex<RangeSet<u64>>>);

/// Offsets that are free again when it is dropped.
pub struct Block {
    pub offsets: Range<u64>,
    heap: Heap,
}

impl Heap {
    pub fn new(offsets: Range<u64>) -> Self {
        Self(Arc::new(Mutex::new(RangeSet::from([offsets]))))
    }

    /// The first room for so many bytes.
    pub fn take(&self, bytes: u64) -> Option<Block> {
        let (bytes, mut free) = (bytes.max(1).checked_next_multiple_of(ALIGNMENT)?, lock(&self.0));
        let start = free.iter().find(|gap| gap.end - gap.start >= bytes)?.start;
        free.remove(start..start + bytes);
        Some(Block { offsets: start..start + bytes, heap: self.clone() })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        lock(&self.heap.0).insert(self.offsets.clone());
    }
}
