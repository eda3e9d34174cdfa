//! A device in software, behind a plain file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::bus::{Bus, Role};
use super::layout::*;
use super::probe::{Board, LEAST_DATA_BYTES};
use super::window::barrier;

/// What its `CLASS` and `ID` registers say. PoCL's emulator has the same class.
const IDENTITY: (u32, u32) = (0xE, 0x4C43);
/// After a packet it keeps its core for so long, since another is likely.
const EAGER_TIME: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(100);
/// The data memory starts on a page of its own.
const PAGE_BYTES: u64 = 4096;

/// The choices that hardware makes.
#[derive(Clone, Copy, Debug)]
pub struct Design {
    /// The size of its data memory.
    pub data_bytes: u64,
    /// How many packets its queue holds.
    pub slots: u16,
    /// Whether pointers are offsets in the file, or else in the data memory.
    pub is_absolute: bool,
    /// 4 or 8.
    pub pointer_bytes: usize,
    /// How it wants arguments.
    pub spacing: Spacing,
}

/// A device that is ready to be claimed.
pub struct Emulator {
    /// It holds the device's lock.
    _bus: Bus,
    board: Board,
    spacing: Spacing,
    epoch: Instant,
}

/// One dispatch packet, as a kernel sees it.
pub struct Dispatch<'a> {
    /// The kernel's id.
    pub kernel: u64,
    /// The sizes beyond its dimensions are 1.
    pub grid: [u32; 3],
    emulator: &'a Emulator,
    /// The pointer to the next argument.
    next: u64,
}

impl Design {
    /// The start of the file, and the length of all of it.
    fn registers(&self) -> Result<(Vec<u8>, u64), String> {
        let queue_bytes = SLOT_BYTES * (1 + u64::from(self.slots));
        let data_start = (CONTROL_BYTES + queue_bytes).next_multiple_of(PAGE_BYTES);
        let most = u64::from(u32::MAX) - data_start;
        if !(LEAST_DATA_BYTES..=most).contains(&self.data_bytes) {
            return Err(format!("its memory must have {LEAST_DATA_BYTES} to {most} bytes, not {}", self.data_bytes));
        }
        let mut bytes = vec![0; (CONTROL_BYTES + SLOT_BYTES) as usize];
        for (offset, value) in [
            (register::STATUS, status::STALLED | status::IN_RESET),
            (register::COMMAND, command::RESET),
            (register::CLASS, IDENTITY.0),
            (register::ID, IDENTITY.1),
            (register::VERSION, VERSION),
            (register::CORES, 1),
            (register::CONTROL_SIZE, CONTROL_BYTES as u32),
            (register::QUEUE_SIZE, queue_bytes as u32),
            (register::QUEUE_START, CONTROL_BYTES as u32),
            (register::DATA_SIZE, self.data_bytes as u32),
            (register::DATA_START, data_start as u32),
            (register::FEATURES, if self.is_absolute { BUS_MASTER } else { 0 }),
            (register::POINTER_BYTES, self.pointer_bytes as u32),
            (CONTROL_BYTES + queue::LENGTH, self.slots.into()),
        ] {
            bytes[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        Ok((bytes, data_start + self.data_bytes))
    }
}

/// Fails unless a file is one that an emulator has left behind.
fn ensure_abandoned(path: &Path) -> Result<(), String> {
    let is_ours =
        |bus: &Bus| bus.is_plain && Board::probe(bus).is_ok_and(|it| (it.facts.class, it.facts.id) == IDENTITY);
    let bus = Bus::open(path, 0).ok().filter(is_ours).ok_or("it exists, and is not an emulator's file")?;
    if bus.lock(Role::Device).is_ok_and(|is_free| is_free) {
        Ok(())
    } else {
        Err("another emulator is using it".into())
    }
}

/// Takes the disk's room now, since a lack of it would later be a crash.
fn reserve(file: &File, bytes: u64) -> io::Result<()> {
    // SAFETY: the file is open.
    match unsafe { libc::posix_fallocate64(std::os::fd::AsRawFd::as_raw_fd(file), 0, bytes as i64) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}

impl Emulator {
    /// Makes the file, which appears whole. A host that still maps an earlier one keeps that.
    pub fn new(path: &Path, design: Design) -> Result<Self, String> {
        let (registers, bytes) = design.registers()?;
        if path.symlink_metadata().is_ok_and(|it| !it.is_file() || it.len() > 0) {
            ensure_abandoned(path)?;
        }
        let (folder, cannot) =
            (path.parent().unwrap_or(path), |cause: io::Error| format!("it cannot be made: {cause}"));
        let permissions = PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(cannot)?;
        file.write_all(&registers).and_then(|()| reserve(file.as_file(), bytes)).map_err(cannot)?;
        let bus = Bus::open(file.path(), 0)?;
        let board = Board::probe(&bus)?;
        bus.lock(Role::Device).and_then(|_| file.persist(path).map_err(|it| it.error)).map_err(cannot)?;
        Ok(Self { _bus: bus, board, spacing: design.spacing, epoch: Instant::now() })
    }

    /// Runs packets until it is told to stop. `kernel` runs a dispatch. One that fails gets the failure signal, and its cause goes to
    /// `report`.
    pub fn serve(
        &self,
        stop: &AtomicBool,
        mut kernel: impl FnMut(&mut Dispatch) -> Result<(), String>,
        report: impl Fn(String),
    ) {
        let (Board { control, queue, facts, .. }, mut last_busy) = (&self.board, Instant::now());
        let mut shown = control.word(register::STATUS);
        while !stop.load(Ordering::Relaxed) {
            let status = match control.word(register::COMMAND) {
                command::RUN => 0,
                command::STALL => status::STALLED | status::STALLED_BY_HOST,
                _ => status::STALLED | status::IN_RESET,
            };
            if status != std::mem::replace(&mut shown, status) {
                control.set_word(register::STATUS, status);
                last_busy = Instant::now();
            }
            barrier();
            let index = queue.word(queue::READ_INDEX);
            let slot = slot_of(index, facts.slots());
            let header = queue.word(slot) as u16;
            barrier();
            // A reset that came and went meanwhile has changed the index.
            let is_due = status == 0 && header != header::EMPTY && queue.word(queue::READ_INDEX) == index;
            if is_due && self.execute(slot, header, &mut kernel, &report) {
                queue.set_half(slot, header::EMPTY);
                barrier();
                queue.set_word(queue::READ_INDEX, index.wrapping_add(1));
                last_busy = Instant::now();
            } else if last_busy.elapsed() < EAGER_TIME {
                thread::yield_now();
            } else {
                thread::sleep(NAP);
            }
        }
    }

    /// Says whether the packet is over. A barrier that must wait is not.
    fn execute(
        &self,
        slot: u64,
        header: u16,
        kernel: &mut impl FnMut(&mut Dispatch) -> Result<(), String>,
        report: &impl Fn(String),
    ) -> bool {
        let (Board { queue, data, .. }, start) = (&self.board, self.nanoseconds());
        let done = if header & header::BARRIER_AND != 0 {
            match self.is_passed(slot) {
                Ok(false) => return false,
                passed => passed.map(drop),
            }
        } else if header & header::DISPATCH != 0 {
            let dimensions = u64::from(queue.word(slot) >> (8 * packet::DIMENSIONS));
            let grid =
                [0, 1, 2].map(|axis| if axis < dimensions { queue.word(slot + packet::GRID + 4 * axis) } else { 1 });
            let (id, next) = (queue.long(slot + packet::KERNEL), queue.long(slot + packet::ARGUMENTS));
            kernel(&mut Dispatch { kernel: id, grid, emulator: self, next })
                .map_err(|why| format!("kernel {id} failed: {why}"))
        } else {
            Err(format!("a packet has the header {header:#06x}, which is neither a dispatch nor a barrier"))
        };
        let outcome = done.map_err(report).map_or(signal::FAILURE, |()| signal::SUCCESS);
        let pointer = Some(queue.long(slot + packet::METADATA)).filter(|pointer| *pointer != 0);
        match pointer.map(|pointer| self.word_at(pointer, metadata::BYTES)) {
            Some(Ok(at)) => {
                data.set_long(at + metadata::START, start);
                data.set_long(at + metadata::FINISH, self.nanoseconds());
                barrier();
                data.set_word(at + metadata::SIGNAL, outcome);
            }
            Some(Err(why)) => report(format!("a packet's metadata is astray: {why}")),
            None => {}
        }
        true
    }

    fn is_passed(&self, slot: u64) -> Result<bool, String> {
        let Board { queue, data, facts, .. } = &self.board;
        let addresses = (0..packet::MOST_SIGNALS as u64).map(|place| queue.long(slot + packet::SIGNALS + 8 * place));
        addresses.filter(|address| *address != 0).try_fold(true, |is_passed, address| {
            // A signal's is an address on the bus in either mode.
            let pointer = address.wrapping_sub(facts.data.start).wrapping_add(facts.pointer_to(0));
            let at = self.word_at(pointer, 4).map_err(|why| format!("a barrier's signal is astray: {why}"))?;
            Ok(is_passed && data.word(at) != signal::PENDING)
        })
    }

    fn nanoseconds(&self) -> u64 {
        self.epoch.elapsed().as_nanos() as u64 + 1
    }

    /// The offset in the data memory of so many bytes that a pointer leads to.
    fn offset_of(&self, pointer: u64, bytes: u64) -> Result<u64, String> {
        let offset = pointer.checked_sub(self.board.facts.pointer_to(0));
        let inside =
            offset.filter(|offset| offset.checked_add(bytes).is_some_and(|end| end <= self.board.data.bytes()));
        inside.ok_or_else(|| format!("{bytes} bytes at {pointer:#x} are outside the data memory"))
    }

    fn word_at(&self, pointer: u64, bytes: u64) -> Result<u64, String> {
        if pointer.is_multiple_of(4) {
            self.offset_of(pointer, bytes)
        } else {
            Err(format!("{pointer:#x} is no multiple of 4"))
        }
    }
}

impl Dispatch<'_> {
    /// The next argument, which has so many bytes.
    pub fn number(&mut self, bytes: usize) -> Result<u64, String> {
        let (mut bits, emulator) = ([0; 8], self.emulator);
        emulator.board.data.read(emulator.offset_of(self.next, bytes as u64)?, &mut bits[..bytes]);
        self.next += emulator.spacing.step(bytes) as u64;
        Ok(u64::from_le_bytes(bits))
    }

    /// The next argument, which is a pointer.
    pub fn pointer(&mut self) -> Result<u64, String> {
        self.number(self.emulator.board.facts.pointer_bytes)
    }

    /// So many bytes of the data memory that a pointer leads to.
    pub fn array(&self, pointer: u64, bytes: u64) -> Result<*mut [u8], String> {
        let start = self.emulator.board.data.at(self.emulator.offset_of(pointer, bytes)?, bytes as usize);
        Ok(std::ptr::slice_from_raw_parts_mut(start, bytes as usize))
    }
}
