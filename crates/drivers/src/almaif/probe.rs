//! Reading what a device says of itself, and doubting it.

use std::ops::Range;

use super::bus::Bus;
use super::layout::{ALIGNMENT, BUS_MASTER, CONTROL_BYTES, SLOT_BYTES, VERSION, register};
use super::window::Window;

/// Less has no room for a few commands and their arrays.
pub const LEAST_DATA_BYTES: u64 = 4096;
const MOST_COMMAND_BYTES: u64 = 256 << 10;

/// The registers that never change. Regions are addresses on the bus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    pub class: u32,
    pub id: u32,
    pub firmware: Range<u64>,
    pub queue: Range<u64>,
    pub data: Range<u64>,
    /// Whether pointers are addresses on the bus, or else offsets in the data memory.
    pub is_absolute: bool,
    pub pointer_bytes: usize,
}

/// A device's regions, mapped.
pub struct Board {
    pub facts: Facts,
    pub control: Window,
    pub queue: Window,
    pub data: Window,
}

impl Facts {
    fn read(control: &Window, base: u64) -> Result<Self, String> {
        let (version, cores) = (control.word(register::VERSION), control.word(register::CORES));
        let (control_bytes, pointer_bytes) =
            (control.word(register::CONTROL_SIZE), control.word(register::POINTER_BYTES));
        let is_absolute = control.word(register::FEATURES) & BUS_MASTER != 0;
        let region = |start: u64, size: u64| {
            let start = control.long(start).saturating_add(if is_absolute { 0 } else { base });
            start..start.saturating_add(control.word(size).into())
        };
        let facts = Self {
            class: control.word(register::CLASS),
            id: control.word(register::ID),
            firmware: region(register::FIRMWARE_START, register::FIRMWARE_SIZE),
            queue: region(register::QUEUE_START, register::QUEUE_SIZE),
            data: region(register::DATA_START, register::DATA_SIZE),
            is_absolute,
            pointer_bytes: pointer_bytes as usize,
        };
        let (queue_bytes, data_bytes) = (facts.queue.end - facts.queue.start, facts.data.end - facts.data.start);
        let fault = if version != VERSION {
            format!("its interface version is {version}, not {VERSION}; check the path and the offset")
        } else if cores != 1 {
            format!("its core count is {cores}, not 1")
        } else if u64::from(control_bytes) < CONTROL_BYTES {
            format!("its control region has {control_bytes} bytes, and needs {CONTROL_BYTES}")
        } else if !matches!(pointer_bytes, 4 | 8) {
            format!("its pointer size, at 0x348, is {pointer_bytes}, not 4 or 8")
        } else if queue_bytes < 2 * SLOT_BYTES {
            format!("its queue has {queue_bytes} bytes, and needs {} for a header and a packet", 2 * SLOT_BYTES)
        } else if data_bytes < LEAST_DATA_BYTES {
            format!("its data memory has {data_bytes} bytes, and needs {LEAST_DATA_BYTES}")
        } else if pointer_bytes == 4 && is_absolute && facts.data.end > 1 << 32 {
            format!("its data memory at {:#x?} is beyond the reach of its 4-byte pointers", facts.data)
        } else {
            return facts.ensure_apart(base).map(|()| facts);
        };
        Err(fault)
    }

    fn ensure_apart(&self, base: u64) -> Result<(), String> {
        let control = base..base + CONTROL_BYTES;
        let all = [
            ("control region", &control),
            ("firmware memory", &self.firmware),
            ("queue", &self.queue),
            ("data memory", &self.data),
        ];
        for (place, (name, region)) in all.iter().enumerate() {
            let meets = |(_, other): &&(_, &Range<u64>)| region.start.max(other.start) < region.end.min(other.end);
            if let Some((other_name, other)) = all[..place].iter().find(meets) {
                return Err(format!("its {name} at {region:#x?} overlaps its {other_name} at {other:#x?}"));
            }
        }
        Ok(())
    }

    /// How many packets the queue holds.
    pub fn slots(&self) -> u32 {
        ((self.queue.end - self.queue.start) / SLOT_BYTES - 1) as u32
    }

    /// What the device calls an offset in the data memory.
    pub fn pointer_to(&self, offset: u64) -> u64 {
        if self.is_absolute { self.data.start + offset } else { offset }
    }

    /// The offsets in the data memory that are for commands, and those for arrays. No pointer is null.
    pub fn shares(&self) -> [Range<u64>; 2] {
        let first = (self.pointer_to(0) + 1).next_multiple_of(ALIGNMENT) - self.pointer_to(0);
        let bytes = self.data.end - self.data.start - first;
        let commands = (bytes / 16).clamp(LEAST_DATA_BYTES / 4, MOST_COMMAND_BYTES) / ALIGNMENT * ALIGNMENT;
        [first..first + commands, first + commands..first + bytes / ALIGNMENT * ALIGNMENT]
    }
}

impl Board {
    /// It only reads, so the device may be another's.
    pub fn probe(bus: &Bus) -> Result<Self, String> {
        let map = |name: &str, region: &Range<u64>| bus.map(region).map_err(|why| format!("its {name} {why}"));
        let control = map("control region", &(bus.base..bus.base.saturating_add(CONTROL_BYTES)))?;
        let facts = Facts::read(&control, bus.base)?;
        if !facts.firmware.is_empty() {
            map("firmware memory", &facts.firmware)?;
        }
        Ok(Self { queue: map("queue", &facts.queue)?, data: map("data memory", &facts.data)?, control, facts })
    }
}
