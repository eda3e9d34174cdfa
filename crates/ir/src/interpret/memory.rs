//! The interpreter's address space.

use std::ops::Range;

/// Unmapped bytes between allocations, so that a stray access does not land in a neighbour.
const GAP: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
struct Allocation {
    start: u64,
    bytes: Vec<u8>,
    writable: bool,
}

impl Allocation {
    fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

/// Allocations at addresses of its own, which mean nothing to the process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// In order of address.
    allocations: Vec<Allocation>,
}

impl Memory {
    /// Adds an allocation above all others, aligned to 64, and gives its address.
    pub fn allocate(&mut self, bytes: Vec<u8>) -> u64 {
        self.push(bytes, true)
    }

    pub(super) fn push(&mut self, bytes: Vec<u8>, writable: bool) -> u64 {
        let top = self.allocations.last().map_or(0, |last| last.addresses().end);
        let start = (top + GAP).next_multiple_of(64);
        self.allocations.push(Allocation { start, bytes, writable });
        start
    }

    /// Adds an allocation at a free address, to mirror real memory and the pointers stored in it.
    pub fn place(&mut self, start: u64, bytes: Vec<u8>) {
        let position = self.allocations.partition_point(|other| other.start < start);
        self.allocations.insert(position, Allocation { start, bytes, writable: true });
    }

    /// Removes the allocation that starts at an address.
    pub fn free(&mut self, start: u64) {
        self.allocations.retain(|allocation| allocation.start != start);
    }

    /// Overwrites all but constant data with one byte.
    pub fn fill(&mut self, byte: u8) {
        self.allocations.iter_mut().filter(|it| it.writable).for_each(|it| it.bytes.fill(byte));
    }

    /// Every allocation but those of constant data.
    pub fn writable(&self) -> impl Iterator<Item = Range<u64>> {
        self.allocations.iter().filter(|it| it.writable).map(Allocation::addresses)
    }

    /// The allocation that an address is in or just past.
    pub fn allocation(&self, address: u64) -> Option<Range<u64>> {
        Some(self.allocations[self.find(address, 0)?.0].addresses())
    }

    /// Bytes that lie in one allocation.
    pub fn bytes(&self, address: u64, length: usize) -> Option<&[u8]> {
        let (number, range) = self.find(address, length)?;
        Some(&self.allocations[number].bytes[range])
    }

    /// Bytes that lie in one allocation, which is not constant.
    pub fn bytes_mut(&mut self, address: u64, length: usize) -> Option<&mut [u8]> {
        let (number, range) = self.find(address, length)?;
        let allocation = &mut self.allocations[number];
        allocation.writable.then(|| &mut allocation.bytes[range])
    }

    /// A little-endian number of up to 8 bytes.
    pub fn read(&self, address: u64, length: usize) -> Option<u64> {
        Some(self.bytes(address, length)?.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Stores the low bytes of a number.
    pub fn write(&mut self, address: u64, length: usize, bits: u64) -> Option<()> {
        self.bytes_mut(address, length)?.copy_from_slice(&bits.to_le_bytes()[..length]);
        Some(())
    }

    fn find(&self, address: u64, length: usize) -> Option<(usize, Range<usize>)> {
        let number = self.allocations.partition_point(|allocation| allocation.start <= address).checked_sub(1)?;
        let allocation = &self.allocations[number];
        let start = usize::try_from(address - allocation.start).ok()?;
        let end = start.checked_add(length)?;
        (end <= allocation.bytes.len()).then_some((number, start..end))
    }
}
