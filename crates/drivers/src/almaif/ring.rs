//! The host's end of a device's queue. Each step here returns at once, and its caller does the waiting.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::heap::{Block, Heap};
use super::layout::{header, metadata, packet, queue, signal, slot_of};
use super::listing::{Listing, TIMEOUT};
use super::packets::{Order, Packet, conflict};
use super::probe::Board;
use super::window::barrier;

/// When a run began and ended. It is set once it has succeeded.
pub type Ending = Arc<OnceLock<(Instant, Instant)>>;

/// A dispatch whose signal has not been seen.
struct Pending {
    kernel: u64,
    touches: Vec<(Range<u64>, bool)>,
    /// Its metadata, its arguments, and the metadata of its barriers.
    block: Arc<Block>,
    /// Its barriers read these signals, so their memory must not be used again yet.
    _awaited: Vec<Arc<Block>>,
    sent: Instant,
    ending: Ending,
}

/// A dispatch that is on its way into the queue, after any barriers.
pub struct Posting {
    packets: VecDeque<Packet>,
    pending: Pending,
}

pub struct Ring {
    commands: Heap,
    pending: VecDeque<Pending>,
    /// How many packets have been sent since the device was reset. The device's own copy is not trusted.
    pub written: u32,
    /// When the last run was seen to have ended, and when it is thought to have.
    last_seen: Instant,
    last_end: Instant,
}

impl Ring {
    /// The device must be in reset.
    pub fn new(board: &Board) -> Self {
        let ([commands, _], now) = (board.facts.shares(), Instant::now());
        let mut ring =
            Self { commands: Heap::new(commands), pending: VecDeque::new(), written: 0, last_seen: now, last_end: now };
        ring.clear(board);
        ring
    }

    /// Starts the queue afresh, while the device is in reset.
    pub fn clear(&mut self, board: &Board) {
        let slots = board.facts.slots();
        (0..slots).for_each(|index| board.queue.set_half(slot_of(index, slots), header::EMPTY));
        board.queue.set_long(queue::WRITE_INDEX, 0);
        board.queue.set_long(queue::READ_INDEX, 0);
        self.written = 0;
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// Takes in the runs that have ended. An error says why the device is of no more use.
    pub fn retire(&mut self, board: &Board, listing: &Listing) -> Result<(), String> {
        while let Some(Pending { kernel, block, sent, ending, .. }) = self.pending.front() {
            // The clock comes first, or a pause of this thread would count against the device.
            let (now, at) = (Instant::now(), block.offsets.start);
            match board.data.word(at + metadata::SIGNAL) {
                signal::SUCCESS => barrier(),
                signal::PENDING if now.duration_since(self.last_seen.max(*sent)) <= listing.patience => return Ok(()),
                signal::PENDING => {
                    let seconds = listing.patience.as_secs_f64();
                    return Err(format!("kernel {kernel} gave no answer in {seconds} s; {TIMEOUT} sets that time"));
                }
                signal::FAILURE => return Err(format!("kernel {kernel} signalled failure")),
                other => return Err(format!("kernel {kernel} gave the signal {other}, which has no meaning")),
            }
            // Its clock may start anywhere, or be missing. A run begins when it is sent, or when the last one ends.
            let [start, finish] = [metadata::START, metadata::FINISH].map(|time| board.data.long(at + time));
            let length =
                finish.checked_sub(start).filter(|_| finish > 0).map(|it| it as f64 / listing.ticks_per_second);
            let (began, seen) = (self.last_end.max(*sent), Instant::now());
            let length = length.and_then(|it| Duration::try_from_secs_f64(it).ok()).unwrap_or(Duration::MAX);
            (self.last_seen, self.last_end) = (seen, began + length.min(seen - began));
            ending.get_or_init(|| (began, self.last_end));
            self.pending.pop_front();
        }
        Ok(())
    }

    /// Stores an order's arguments and makes its packets, unless there is no room for those yet.
    pub fn prepare(&self, board: &Board, order: &Order) -> Option<Posting> {
        let awaited = self.pending.iter().filter(|it| conflict(&it.touches, &order.touches));
        // The queue runs in order, so the last few stand for all.
        let awaited: Vec<_> = awaited.rev().take(packet::MOST_SIGNALS).map(|it| it.block.clone()).collect();
        let for_barrier = (metadata::BYTES + order.arguments.len() as u64).next_multiple_of(8);
        let block = self.commands.take(for_barrier + metadata::BYTES)?;
        let (at, facts) = (block.offsets.start, &board.facts);
        [at, at + for_barrier].iter().for_each(|at| board.data.write(*at, &[0; metadata::BYTES as usize]));
        board.data.write(at + metadata::BYTES, &order.arguments);

        // These alone are addresses on the bus in either mode.
        let signals: Vec<_> = awaited.iter().map(|it| facts.data.start + it.offsets.start + metadata::SIGNAL).collect();
        let barrier = (!signals.is_empty()).then(|| Packet::barrier(&signals, facts.pointer_to(at + for_barrier)));
        let dispatch = Packet::dispatch(order, facts.pointer_to(at + metadata::BYTES), facts.pointer_to(at));
        let (kernel, touches, block) = (order.kernel, order.touches.clone(), block.into());
        let pending =
            Pending { kernel, touches, block, _awaited: awaited, sent: Instant::now(), ending: Arc::default() };
        Some(Posting { packets: barrier.into_iter().chain([dispatch]).collect(), pending })
    }

    /// Sends as many of a posting's packets as there are slots for, and says whether that was all.
    pub fn send(&mut self, board: &Board, posting: &mut Posting, listing: &Listing) -> Result<bool, String> {
        let slots = board.facts.slots();
        while let Some(Packet { header, bytes }) = posting.packets.front() {
            let (now, read) = (Instant::now(), board.queue.word(queue::READ_INDEX));
            match self.written.checked_sub(read).filter(|queued| *queued <= slots) {
                None => return Err(format!("its read index is {read}, after {} packets were sent", self.written)),
                Some(queued) if queued < slots => {}
                Some(_)
                    if self.is_idle()
                        && now.duration_since(self.last_seen.max(posting.pending.sent)) > listing.patience =>
                {
                    return Err(format!("its queue stayed full for {} s", listing.patience.as_secs_f64()));
                }
                Some(_) => return Ok(false),
            }
            let slot = slot_of(self.written, slots);
            barrier();
            board.queue.write(slot, bytes);
            barrier();
            board.queue.set_half(slot, *header);
            self.written += 1;
            barrier();
            board.queue.set_word(queue::WRITE_INDEX, self.written);
            posting.packets.pop_front();
        }
        Ok(true)
    }

    /// Watches for the end of a posting that has all been sent.
    pub fn follow(&mut self, posting: Posting) -> Ending {
        self.pending.push_back_mut(Pending { sent: Instant::now(), ..posting.pending }).ending.clone()
    }
}
