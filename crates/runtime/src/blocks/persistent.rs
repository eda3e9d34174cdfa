//! Blocks in a kernel that is launched once. Each array has pages in memory that the host shares with the device.

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::persistent::{self, Command, Home, Parameter, Program, QUAD};
use loopcast_codegen::gpu::persistent::{FAILED_CHECK, HEAD_SLOTS, MOVE_IN, MOVE_LOCAL, MOVE_OUT, MOVE_SLOTS};

use super::mailbox::{Mailbox, PATIENCE, Silence};
use super::{Role, Slot};
use crate::launch::{compiling, nowhere};
use crate::machine::Choice;
use crate::{Failure, LaunchRecord, Target};

/// One group of work-items moves this much in about the time that launches for the whole device would take.
const MOST_SIGNAL_BYTES: usize = 4 << 20;

/// A function that waits on a device for its next block.
pub struct Persistent {
    mailbox: Mailbox,
    program: Program,
    device: String,
    /// By position, and then the tally of launches.
    arrays: Vec<Array>,
    /// The moves in the message that is being written.
    moves: usize,
}

struct Array {
    role: Role,
    home: Home,
    bytes: usize,
    /// The offset of each copy in shared memory. A number has none.
    copies: Vec<usize>,
    /// Which side has the newer value, of an array that does not move with every block.
    newer: Option<Side>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Host,
    Device,
}

/// Why a block has failed.
pub enum Trouble {
    /// The user's error.
    Check(Failure),
    /// The device has stalled or been lost.
    Device(String),
}

impl Persistent {
    /// Builds and starts the kernel for the packed plan of a whole function. Each copy of an array gets whole pages of this
    /// size. An error is a reason to launch kernels for each block instead.
    ///
    /// # Safety
    /// The slots must match the function's parameters. One that it may write must be no [`Role::Parameter`].
    pub unsafe fn start(target: &Target, parcel: &[u8], slots: &[Slot], page_bytes: usize) -> Result<Self, String> {
        let Choice::Named(device) = &target.choice else { return Err("its devices share each loop".into()) };
        let way = device.persistence()?;
        let signals = slots.iter().filter(|slot| matches!(slot.role, Role::Input | Role::Output));
        if signals.map(|slot| slot.bytes).sum::<usize>() > MOST_SIGNAL_BYTES {
            return Err(format!("signals of over {} MB a block need all of the device", MOST_SIGNAL_BYTES >> 20));
        }
        let (description, shares_memory) = (device.description(), device.shares_memory());
        let parameters: Vec<_> = slots.iter().map(|it| Parameter { role: it.role, bytes: it.bytes as u64 }).collect();
        let (program, math) = compiling(|| {
            let Parcel { plan, .. } = Parcel::unpack(parcel)?;
            Ok((persistent::lower(&plan, &description.profile, &parameters, shares_memory)?, plan.math))
        })?;

        let tally = Slot { role: Role::State, bytes: QUAD as usize * program.launches.len(), copies: 1 };
        let homes = program.homes.iter().copied().chain([Home::Local(program.tally)]);
        let mut end = 0;
        let mut array = |(slot, home): (&Slot, Home)| {
            let pages = slot.bytes.max(1).next_multiple_of(page_bytes);
            let copies = if slot.role == Role::Number { 0 } else { slot.copies.max(1) };
            end += copies * pages;
            let copies = (1..=copies).rev().map(|copy| end - copy * pages).collect();
            Array { role: slot.role, home, bytes: slot.bytes, copies, newer: Some(Side::Host) }
        };
        let mut arrays: Vec<_> = slots.iter().chain([&tally]).zip(homes).map(&mut array).collect();
        let mailbox_bytes = 8 * (program.request + 1 + program.message_slots);

        let code = device.code_for(way, &program.source, math).map_err(|fault| fault.to_string())?;
        // SAFETY: the code is the program's, and the mailbox comes first.
        let resident = unsafe { way.start(&program, &code, mailbox_bytes + page_bytes + end) };
        let mailbox =
            Mailbox::open(resident.map_err(|fault| fault.to_string())?, program.request, description.software);
        if mailbox.silence().is_some() {
            return Err("the kernel did not start".into());
        }
        let start = mailbox.start().addr();
        let first_page = (start + mailbox_bytes).next_multiple_of(page_bytes) - start;
        arrays.iter_mut().flat_map(|array| &mut array.copies).for_each(|offset| *offset += first_page);
        Ok(Self { mailbox, program, device: device.id.clone(), arrays, moves: 0 })
    }

    fn message(&mut self) -> &mut [u64] {
        // SAFETY: that is where the program has its messages.
        unsafe { self.mailbox.slots(self.program.request + 1, self.program.message_slots) }
    }

    fn add_move(&mut self, position: usize, directions: u64, offset: usize, bytes: usize) {
        let (flags, at) = match self.arrays[position].home {
            Home::Shared => return,
            Home::Device(at) => (directions, at),
            Home::Local(at) => (directions | MOVE_LOCAL, at),
        };
        let first = HEAD_SLOTS + self.program.frame_slots + MOVE_SLOTS * self.moves;
        let entry = [flags, offset as u64, at, (bytes as u64).div_ceil(QUAD)];
        self.message()[first..first + MOVE_SLOTS].copy_from_slice(&entry);
        self.moves += 1;
    }

    fn exchange(&mut self, command: Command) -> bool {
        self.message()[1] = std::mem::take(&mut self.moves) as u64;
        self.mailbox.exchange(command)
    }

    /// The first byte of one copy of an array, which is the host's until the next block.
    pub fn array(&mut self, position: usize, copy: usize) -> *mut u8 {
        let Array { bytes, ref copies, ref mut newer, .. } = self.arrays[position];
        let offset = copies[copy];
        if newer.replace(Side::Host) == Some(Side::Device) && self.mailbox.is_open() {
            self.add_move(position, MOVE_OUT, offset, bytes);
            self.exchange(Command::Move);
        }
        self.mailbox.start().wrapping_add(offset)
    }

    /// Runs a block, and returns whether it succeeded. The frame has the arguments, and then the size of each array.
    ///
    /// # Safety
    /// The arguments must be the function's, and each array the start of one of its copies.
    pub unsafe fn run(&mut self, frame: impl Iterator<Item = u64>) -> bool {
        if !self.mailbox.is_open() {
            return false;
        }
        let (start, slots, tally) = (self.mailbox.start().addr(), self.program.frame_slots, self.arrays.len() - 1);
        self.message()[HEAD_SLOTS..][..slots].iter_mut().zip(frame).for_each(|(slot, value)| *slot = value);
        let mut size_at = HEAD_SLOTS + tally;
        for position in 0..=tally {
            let Array { role, home, bytes, ref copies, newer } = self.arrays[position];
            let Some(&first_copy) = copies.first() else { continue };
            let (mut offset, mut selected) = (first_copy, bytes);
            if position < tally {
                let message = self.message();
                message[HEAD_SLOTS + position] -= start as u64;
                (offset, selected) = (message[HEAD_SLOTS + position] as usize, message[size_at] as usize);
                size_at += 1;
            }
            match role {
                Role::Input => self.add_move(position, MOVE_IN, offset, selected),
                Role::Output => self.add_move(position, MOVE_IN | MOVE_OUT, offset, selected),
                _ if newer == Some(Side::Host) => self.add_move(position, MOVE_IN, offset, bytes),
                _ => {}
            }
            self.arrays[position].newer = (role == Role::State && home != Home::Shared).then_some(Side::Device);
        }
        self.failed_check()[0] = 0;
        self.exchange(Command::Block) && self.failed_check()[0] == 0
    }

    /// The number of the check that has failed, if one has, and its values.
    fn failed_check(&mut self) -> &mut [u64] {
        // SAFETY: they lie between the two tokens.
        unsafe { self.mailbox.slots(FAILED_CHECK, self.program.request - FAILED_CHECK) }
    }

    /// Why the last block failed, or the device has.
    pub fn trouble(&mut self) -> Option<Trouble> {
        let (device, seconds) = (&self.device, PATIENCE.as_secs());
        match self.mailbox.silence() {
            Some(Silence::Stalled) => {
                Some(format!("{device} has stalled: its kernel gave no answer in {seconds} seconds"))
            }
            Some(Silence::Ended(Some(fault))) => Some(format!("{device} has failed: {fault}")),
            Some(Silence::Ended(None)) => Some(format!("{device} has failed: its kernel ended unasked")),
            None => None,
        }
        .map(Trouble::Device)
        .or_else(|| {
            let slots = self.failed_check().to_vec();
            let check = self.program.checks.get((slots[0] as usize).checked_sub(1)?)?;
            let values = slots[1..].iter().map(|&value| (value as i64).to_string()).take(check.values.len());
            let pieces = check.message.iter().zip(values.chain([String::new()]));
            let message = pieces.map(|(piece, value)| format!("{piece}{value}")).collect();
            Some(Trouble::Check(Failure { site: check.origin.0.as_deref().cloned(), message }))
        })
    }

    /// The times and the iterations of each launch so far.
    fn tally(&mut self) -> &mut [u64] {
        let (start, count) = (self.array(self.arrays.len() - 1, 0), 2 * self.program.launches.len());
        // SAFETY: the array has that size, starts a page, and is the host's until the next block, which needs `self`.
        unsafe { std::slice::from_raw_parts_mut(start.cast(), count) }
    }

    /// Forgets the launches and the failed check of the blocks so far.
    pub fn forget(&mut self) {
        self.tally().fill(0);
        self.failed_check()[0] = 0;
    }

    /// Brings all arrays to the host and ends the kernel. Returns the loops that it launched.
    pub fn stop(&mut self) -> Vec<LaunchRecord> {
        for position in 0..self.arrays.len() {
            (0..self.arrays[position].copies.len()).for_each(|copy| _ = self.array(position, copy));
        }
        self.mailbox.stop();
        let counts = self.tally().to_vec();
        let record = |(origin, counts): (&loopcast_ir::Origin, &[u64])| {
            let site = origin.0.as_deref().cloned().unwrap_or_else(nowhere);
            LaunchRecord::new(site, &self.device, counts[1], counts[0])
        };
        self.program.launches.iter().zip(counts.chunks(2)).map(record).filter(|it| it.times > 0).collect()
    }
}
