//! Whole blocks on several devices in turn. Each has its own arrays and its own thread, so their blocks overlap.
//!
//! That is right only for blocks that write all of their outputs before they read any, so each block is held to that.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use loopcast_compiler::{Compiled, Error, Passed};
use loopcast_runtime::{Pages, Target};

use super::launches::Launches;
use super::{Failed, Placement, Role, Runner, Slot, device_error, pages_for};

/// Users' functions may keep large arrays on the stack.
const STACK_BYTES: usize = 64 << 20;

const DEPENDENT: &str = "blocks cannot alternate, since one may need the outputs of the one before: \
                         a single loop on the device must write all of each output before anything reads it";

pub struct Alternating {
    slots: Vec<Slot>,
    /// By position, the copies that the stream fills and drains.
    arrays: Vec<Vec<Pages>>,
    /// By position, how often the stream has been at each array.
    versions: Vec<u64>,
    /// In the order of their turns, and of their blocks.
    idle: VecDeque<(Hand, Thread)>,
    busy: VecDeque<Thread>,
    is_rehearsing: bool,
    error: Option<Error>,
}

/// One device's copy of everything.
struct Hand {
    launches: Launches,
    arguments: Vec<Passed>,
    versions: Vec<u64>,
    has_failed: bool,
}

struct Thread {
    to: SyncSender<Hand>,
    from: Receiver<Hand>,
}

impl Hand {
    fn run(&mut self) {
        // SAFETY: the arguments are the stream's, with this hand's arrays in place of its.
        self.has_failed = unsafe { self.launches.run(&self.arguments) }.is_err();
    }
}

impl Thread {
    fn start(device: &str) -> Result<Self, Error> {
        let ((to, blocks), (results, from)) = (sync_channel::<Hand>(1), sync_channel(1));
        let serve = move || {
            for mut hand in blocks {
                hand.run();
                let _ = results.send(hand);
            }
        };
        let spawned = thread::Builder::new().name(format!("loopcast {device}")).stack_size(STACK_BYTES).spawn(serve);
        spawned
            .map(|_| Self { to, from })
            .map_err(|cause| device_error(format!("there is no thread for {device}: {cause}")))
    }
}

impl Alternating {
    /// # Safety
    /// As for [`Compiled::load`]. The function may write no array but its outputs.
    pub unsafe fn new(compiled: &Compiled, target: &Target, slots: &[Slot]) -> Result<Self, Error> {
        let single: Vec<_> = slots.iter().map(|slot| Slot { copies: 1, ..*slot }).collect();
        let hand = |member: &Target| {
            // SAFETY: passed on to the caller.
            let launches = unsafe { Launches::new(compiled, member, &single) }?;
            let hand = Hand { launches, arguments: Vec::new(), versions: vec![0; slots.len()], has_failed: false };
            Ok((hand, Thread::start(member.name())?))
        };
        Ok(Self {
            slots: slots.into(),
            arrays: slots.iter().map(pages_for).collect::<Result<_, _>>()?,
            versions: vec![1; slots.len()],
            idle: target.members().iter().map(hand).collect::<Result<_, Error>>()?,
            busy: VecDeque::new(),
            is_rehearsing: true,
            error: None,
        })
    }

    /// Copies a block's inputs, and whatever else has changed, into a hand.
    fn deal(&self, hand: &mut Hand, arguments: &[Passed]) {
        hand.arguments.clear();
        for (position, (argument, slot)) in arguments.iter().zip(&self.slots).enumerate() {
            let is_stale =
                std::mem::replace(&mut hand.versions[position], self.versions[position]) != self.versions[position];
            hand.arguments.push(match argument {
                Passed::Number(bytes) => Passed::Number(*bytes),
                Passed::Array(span) => {
                    if slot.role == Role::Input || (is_stale && slot.role != Role::Output) {
                        let from = std::ptr::with_exposed_provenance(span.start);
                        // SAFETY: both have the slot's bytes, and no block of this hand is running.
                        unsafe { hand.launches.array(position, 0).copy_from_nonoverlapping(from, span.len()) };
                    }
                    let start = hand.launches.address_of(position);
                    Passed::Array(start..start + span.len())
                }
            });
        }
    }

    fn fail(&mut self, message: &str) -> Failed {
        self.error = Some(device_error(message.into()));
        Failed
    }
}

impl Runner for Alternating {
    fn array(&mut self, position: usize, copy: usize) -> *mut u8 {
        self.versions[position] += 1;
        self.arrays[position][copy].as_mut_ptr()
    }

    unsafe fn run(&mut self, arguments: &[Passed]) -> Result<(), Failed> {
        for _ in 0..if self.is_rehearsing { self.idle.len() } else { 1 } {
            let (mut hand, thread) = self.idle.pop_front().ok_or(Failed)?;
            self.deal(&mut hand, arguments);
            thread.to.send(hand).map_err(|_| self.fail("a device's thread has ended"))?;
            self.busy.push_back(thread);
        }
        if self.idle.is_empty() { self.collect(arguments) } else { Ok(()) }
    }

    fn delay(&self) -> usize {
        (self.idle.len() + self.busy.len()).saturating_sub(1)
    }

    fn collect(&mut self, arguments: &[Passed]) -> Result<(), Failed> {
        let thread = self.busy.pop_front().ok_or(Failed)?;
        let hand = thread.from.recv().map_err(|_| self.fail("a device's thread has ended"))?;
        let (hand, _) = self.idle.push_back_mut((hand, thread));
        if hand.has_failed {
            return Err(Failed);
        } else if !hand.launches.stands_alone {
            return Err(self.fail(DEPENDENT));
        }
        for (position, slot) in self.slots.iter().enumerate().filter(|(_, slot)| slot.role == Role::Output) {
            let to = std::ptr::with_exposed_provenance_mut(arguments[position].array().ok_or(Failed)?.start);
            // SAFETY: both have the slot's bytes, and no block of this hand is running.
            unsafe { hand.launches.array(position, 0).copy_to_nonoverlapping(to, slot.bytes) };
        }
        Ok(())
    }

    fn settle(&mut self, has_rehearsed: bool) -> Result<(), Error> {
        self.is_rehearsing = false;
        self.idle.extend(self.busy.drain(..).filter_map(|thread| Some((thread.from.recv().ok()?, thread))));
        self.error.take().map_or(Ok(()), Err)?;
        self.idle.iter_mut().try_for_each(|(hand, _)| hand.launches.settle(has_rehearsed))
    }

    fn finish(&mut self, placement: &mut Placement) -> Result<(), Error> {
        // The block that has failed is the last that was collected, and its error comes first.
        self.idle.make_contiguous().reverse();
        self.idle.extend(self.busy.drain(..).filter_map(|thread| Some((thread.from.recv().ok()?, thread))));
        let ends = self.idle.iter_mut().map(|(hand, _)| hand.launches.finish(placement));
        ends.fold(self.error.take().map_or(Ok(()), Err), Result::and)
    }
}
