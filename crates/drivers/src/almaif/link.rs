//! A device that this process has claimed: starting it, waiting for it, and letting it go.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use super::bus::{Bus, Role};
use super::heap::Heap;
use super::layout::{command, queue, register, status};
use super::listing::Listing;
use super::packets::Order;
use super::probe::Board;
use super::ring::{Ending, Ring};
use super::window::barrier;
use crate::checks::Health;
use crate::{Fault, lock};

/// Devices do not handle an index that wraps, so the queue starts afresh after so many packets.
const MOST_PACKETS: u32 = if cfg!(test) { 100 } else { 1 << 30 };
/// A program behind a file must have time to see a reset, and need not show that it has.
const RESET_TIME: Duration = Duration::from_millis(250);
const EAGER_TIME: Duration = Duration::from_micros(100);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Runtimes in one process share a claim.
static CLAIMED: Mutex<Vec<Weak<Link>>> = Mutex::new(Vec::new());

pub struct Link {
    bus: Bus,
    pub board: Board,
    pub listing: Listing,
    pub arrays: Heap,
    pub health: Health,
    /// Held by the one thread that is sending.
    sending: Mutex<()>,
    ring: Mutex<Ring>,
    /// A child of `fork` must leave the device alone.
    owner: u32,
}

/// There are no interrupts, so this looks again and again, less often the longer it has waited.
pub fn poll<T, E>(mut look: impl FnMut() -> Result<Option<T>, E>) -> Result<T, E> {
    let start = Instant::now();
    loop {
        match look()? {
            Some(found) => return Ok(found),
            None if start.elapsed() < EAGER_TIME => thread::yield_now(),
            None => thread::sleep(LONGEST_NAP.min(start.elapsed() / 16)),
        }
    }
}

/// Stops a device. One that is in the middle of a kernel may not stop at once.
fn reset(bus: &Bus, board: &Board, patience: Duration) -> Result<(), String> {
    board.control.set_word(register::COMMAND, command::RESET);
    barrier();
    let start = Instant::now();
    poll(|| {
        let waited = start.elapsed();
        let is_idle = board.queue.word(queue::READ_INDEX) == board.queue.word(queue::WRITE_INDEX);
        let is_quiet = !bus.is_plain || (is_idle && waited > RESET_TIME.min(patience));
        if board.control.word(register::STATUS) & status::IN_RESET != 0 || is_quiet {
            Ok(Some(()))
        } else if waited > patience {
            Err(format!("it has packets left over, and did not stop for a reset in {} s", patience.as_secs_f64()))
        } else {
            Ok(None)
        }
    })
}

fn run(board: &Board) {
    barrier();
    board.control.set_word(register::COMMAND, command::RUN);
}

fn load_firmware(bus: &Bus, board: &Board, listing: &Listing) -> Result<(), String> {
    let Some(file) = &listing.firmware else { return Ok(()) };
    let cannot = |cause| format!("its firmware {} cannot be read: {cause}", file.display());
    let (bytes, region) = (fs::metadata(file).map_err(cannot)?.len(), &board.facts.firmware);
    if !(1..=region.end - region.start).contains(&bytes) {
        return Err(format!(
            "its firmware {} has {bytes} bytes, and there is room for {}",
            file.display(),
            region.end - region.start
        ));
    }
    let image = fs::read(file).map_err(cannot)?;
    bus.map(region).map(|window| window.write(0, &image[..image.len().min(bytes as usize)]))
}

impl Link {
    /// Takes a device for this process, and starts it.
    pub fn claim(listing: &Listing) -> Result<Arc<Self>, String> {
        let (bus, mut claimed) = (Bus::open(&listing.path, listing.offset)?, lock(&CLAIMED));
        claimed.retain(|link| link.strong_count() > 0);
        let is_ours = |link: &Arc<Self>| {
            link.bus.identity == bus.identity && link.owner == process::id() && link.health.check().is_ok()
        };
        if let Some(link) = claimed.iter().filter_map(Weak::upgrade).find(is_ours) {
            return Ok(link);
        }
        // Nothing is written to what may be no accelerator.
        let board = Board::probe(&bus)?;
        if !bus.lock(Role::Host).map_err(|cause| format!("it cannot be locked: {cause}"))? {
            return Err("another process has claimed it".into());
        }
        reset(&bus, &board, listing.patience)?;
        load_firmware(&bus, &board, listing)?;
        let ([_, arrays], ring) = (board.facts.shares(), Ring::new(&board).into());
        run(&board);
        let (listing, arrays, (health, sending)) = (listing.clone(), Heap::new(arrays), Default::default());
        let link = Arc::new(Self { bus, board, listing, arrays, health, sending, ring, owner: process::id() });
        claimed.push(Arc::downgrade(&link));
        Ok(link)
    }

    /// Takes in what has ended, and then does something with the queue. Any error is the end of the device.
    fn step<T>(&self, work: impl FnOnce(&mut Ring) -> Result<T, String>) -> Result<T, Fault> {
        let mut ring = lock(&self.ring);
        self.health.check()?;
        ring.retire(&self.board, &self.listing).and_then(|()| work(&mut ring)).map_err(|cause| {
            let fault = self.health.note(Fault::Lost(cause));
            self.release();
            fault
        })
    }

    /// Whether a run has ended.
    pub fn has_ended(&self, ending: &Ending) -> Result<bool, Fault> {
        let looked = if ending.get().is_some() { Ok(()) } else { self.step(|_| Ok(())) };
        if ending.get().is_some() { Ok(true) } else { looked.map(|()| false) }
    }

    /// Waits for every run.
    pub fn drain(&self) -> Result<(), Fault> {
        poll(|| self.step(|ring| Ok(ring.is_idle().then_some(()))))
    }

    /// Puts an order in the queue, as soon as that has room.
    pub fn send(&self, order: &Order) -> Result<Ending, Fault> {
        let (_sending, Self { board, listing, .. }) = (lock(&self.sending), self);
        if lock(&self.ring).written > MOST_PACKETS {
            self.drain()?;
            self.step(|ring| reset(&self.bus, board, listing.patience).map(|()| (ring.clear(board), run(board))))?;
        }
        let mut posting = poll(|| match self.step(|ring| Ok((ring.prepare(board, order), ring.is_idle())))? {
            (None, true) => {
                Err(Fault::Refused(format!("it has no room for {} bytes of arguments", order.arguments.len())))
            }
            (posting, _) => Ok(posting),
        })?;
        poll(|| self.step(|ring| Ok(ring.send(board, &mut posting, listing)?.then_some(()))))?;
        Ok(lock(&self.ring).follow(posting))
    }

    /// Stops the device, so that it writes nothing more, and lets others have it.
    fn release(&self) {
        self.board.control.set_word(register::COMMAND, command::RESET);
        self.bus.unlock(Role::Host);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if self.owner == process::id() && self.health.check().is_ok() {
            self.release();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::super::Spacing;
    use super::super::emulator::{Design, Emulator};
    use super::*;

    #[test]
    fn the_queue_starts_afresh_before_its_index_could_wrap() {
        let (folder, stop) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
        let design =
            Design { data_bytes: 4096, slots: 3, is_absolute: false, pointer_bytes: 4, spacing: Spacing::Packed };
        let (path, count, mut ran) = (folder.path().join("device"), 5 * u64::from(MOST_PACKETS), Vec::new());
        let emulator = Emulator::new(&path, design).unwrap();
        let sent = thread::scope(|scope| {
            scope.spawn(|| {
                emulator.serve(&stop, |it| Ok(it.kernel).map(|kernel| ran.push(kernel)), |why| panic!("{why}"))
            });
            let link = Link::claim(&Listing::new(path, vec![1])).unwrap();
            let order = |kernel| Order { kernel, grid: vec![1], arguments: Vec::new(), touches: vec![(0..1, true)] };
            let sent =
                (0..count).try_for_each(|kernel| link.send(&order(kernel)).map(drop)).and_then(|()| link.drain());
            stop.store(true, Ordering::Relaxed);
            sent.map(|()| link.board.queue.word(queue::WRITE_INDEX))
        });
        assert!(sent.unwrap() <= MOST_PACKETS + 2);
        assert_eq!(ran, Vec::from_iter(0..count));
    }
}
