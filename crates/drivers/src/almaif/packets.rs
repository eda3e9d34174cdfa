//! The bytes that the host sends.

use std::ops::Range;

use super::layout::{SLOT_BYTES, Spacing, header, packet};

/// A packet, with its header apart, since that is written last.
pub struct Packet {
    pub header: u16,
    pub bytes: [u8; SLOT_BYTES as usize],
}

/// One run of a kernel.
pub struct Order {
    pub kernel: u64,
    /// One to three sizes, of which the first varies fastest.
    pub grid: Vec<u32>,
    pub arguments: Vec<u8>,
    /// The offsets in the data memory that it may touch, and whether it may write them.
    pub touches: Vec<(Range<u64>, bool)>,
}

impl Packet {
    fn new(kind: u16, metadata: u64) -> Self {
        let mut packet = Self { header: kind | header::IN_ORDER, bytes: [0; _] };
        packet.put(0, &header::EMPTY.to_le_bytes());
        packet.put(packet::METADATA, &metadata.to_le_bytes());
        packet
    }

    fn put(&mut self, offset: u64, bytes: &[u8]) {
        self.bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn dispatch(order: &Order, arguments: u64, metadata: u64) -> Self {
        let mut packet = Self::new(header::DISPATCH, metadata);
        packet.put(packet::DIMENSIONS, &(order.grid.len() as u16).to_le_bytes());
        for (axis, size) in (0..3).zip(order.grid.iter().chain([&1; 2])) {
            packet.put(packet::GROUP + 2 * axis, &1_u16.to_le_bytes());
            packet.put(packet::GRID + 4 * axis, &size.to_le_bytes());
        }
        packet.put(packet::KERNEL, &order.kernel.to_le_bytes());
        packet.put(packet::ARGUMENTS, &arguments.to_le_bytes());
        packet
    }

    /// It has metadata, which some devices write without looking.
    pub fn barrier(signals: &[u64], metadata: u64) -> Self {
        let mut packet = Self::new(header::BARRIER_AND, metadata);
        (0..).zip(signals).for_each(|(place, signal)| packet.put(packet::SIGNALS + 8 * place, &signal.to_le_bytes()));
        packet.put(packet::SIGNAL_COUNT, &(signals.len() as u64).to_le_bytes());
        packet
    }
}

impl Order {
    /// Adds an argument of so many bytes.
    pub fn pass(&mut self, bits: u64, bytes: usize, spacing: Spacing) {
        let start = self.arguments.len();
        self.arguments.extend(&bits.to_le_bytes()[..bytes]);
        self.arguments.resize(start + spacing.step(bytes), 0);
    }
}

/// Whether one run must wait for another, by what each touches.
pub fn conflict(earlier: &[(Range<u64>, bool)], later: &[(Range<u64>, bool)]) -> bool {
    let meet = |a: &Range<u64>, b: &Range<u64>| a.start.max(b.start) < a.end.min(b.end);
    earlier.iter().any(|(a, is_written)| later.iter().any(|(b, writes)| (*is_written || *writes) && meet(a, b)))
}
