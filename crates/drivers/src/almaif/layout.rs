//! The numbers of AlmaIF, version 3. Offsets are in bytes, and all values are little-endian.

pub const VERSION: u32 = 3;
pub const CONTROL_BYTES: u64 = 1024;
/// That of the queue's header, and of each packet.
pub const SLOT_BYTES: u64 = 64;
/// Allocations start at multiples of this.
pub const ALIGNMENT: u64 = 64;

pub mod register {
    pub const STATUS: u64 = 0x000;
    pub const COMMAND: u64 = 0x200;
    pub const CLASS: u64 = 0x300;
    pub const ID: u64 = 0x304;
    pub const VERSION: u64 = 0x308;
    pub const CORES: u64 = 0x30C;
    pub const CONTROL_SIZE: u64 = 0x310;
    pub const FIRMWARE_SIZE: u64 = 0x314;
    pub const FIRMWARE_START: u64 = 0x318;
    pub const QUEUE_SIZE: u64 = 0x320;
    pub const QUEUE_START: u64 = 0x328;
    pub const DATA_SIZE: u64 = 0x330;
    pub const DATA_START: u64 = 0x338;
    pub const FEATURES: u64 = 0x340;
    pub const POINTER_BYTES: u64 = 0x348;
}

pub mod status {
    pub const STALLED: u32 = 1;
    pub const STALLED_BY_HOST: u32 = 2;
    pub const IN_RESET: u32 = 4;
}

pub mod command {
    pub const RESET: u32 = 1;
    pub const RUN: u32 = 2;
    pub const STALL: u32 = 4;
}

/// In `FEATURES`: starts and pointers are addresses on the bus.
pub const BUS_MASTER: u32 = 1;

pub mod queue {
    pub const LENGTH: u64 = 24;
    pub const WRITE_INDEX: u64 = 40;
    pub const READ_INDEX: u64 = 48;
}

/// The type is one bit here, where HSA has a number.
pub mod header {
    pub const EMPTY: u16 = 1;
    pub const DISPATCH: u16 = 1 << 2;
    pub const BARRIER_AND: u16 = 1 << 3;
    /// The packet waits for those before it. It is always set.
    pub const IN_ORDER: u16 = 1 << 8;
}

pub mod packet {
    pub const DIMENSIONS: u64 = 2;
    pub const GROUP: u64 = 4;
    pub const GRID: u64 = 12;
    pub const KERNEL: u64 = 32;
    pub const ARGUMENTS: u64 = 40;
    pub const METADATA: u64 = 56;

    pub const SIGNALS: u64 = 8;
    pub const SIGNAL_COUNT: u64 = 48;
    pub const MOST_SIGNALS: usize = 5;
}

pub mod metadata {
    pub const SIGNAL: u64 = 0;
    pub const START: u64 = 8;
    pub const FINISH: u64 = 16;
    pub const BYTES: u64 = 32;
}

pub mod signal {
    pub const PENDING: u32 = 0;
    pub const SUCCESS: u32 = 1;
    pub const FAILURE: u32 = 2;
}

/// Where the packet of an index is, in a queue of so many.
pub fn slot_of(index: u32, slots: u32) -> u64 {
    SLOT_BYTES * u64::from(1 + index % slots)
}

/// How a kernel's arguments lie. The interface's version does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spacing {
    /// Without padding, as up to PoCL 7.1.
    #[default]
    Packed,
    /// One in every 128 bytes, as from PoCL 7.2.
    Strided,
}

impl Spacing {
    /// From the start of an argument of some size to that of the next.
    pub fn step(self, bytes: usize) -> usize {
        if self == Self::Packed { bytes } else { 128 }
    }
}
