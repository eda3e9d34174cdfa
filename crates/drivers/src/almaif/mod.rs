//! Fixed-function accelerators behind AlmaIF, PoCL's interface of registers and queues.
//!
//! `bus` maps a device, `probe` reads its registers, `link` claims it, and `ring` feeds its queue. [`emulator`] is the other end.

mod bus;
pub mod emulator;
mod heap;
mod layout;
mod link;
mod listing;
mod packets;
mod probe;
mod ring;
mod window;

use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use loopcast_codegen::gpu::{Dialect, Profile};

use self::bus::Bus;
use self::heap::Block;
pub use self::layout::Spacing;
use self::link::{Link, poll};
pub use self::listing::Listing;
use self::packets::Order;
use self::probe::{Board, Facts};
use self::ring::Ending;
use crate::checks::{allowed, own, within};
use crate::{Accelerator, Capacity, Description, Driver, Fault, Memory, Operand, Signal, lock};

/// Those that the environment lists. One that is wrong fails them all, so that none changes its number.
pub(crate) fn discover() -> Result<Vec<Arc<dyn Driver>>, String> {
    Listing::from_env()?.into_iter().map(open).collect()
}

/// Reads a device's registers, and changes nothing. [`Driver::claim`] starts it.
pub fn open(listing: Listing) -> Result<Arc<dyn Driver>, String> {
    let probe =
        || Bus::open(&listing.path, listing.offset).and_then(|bus| Ok((Board::probe(&bus)?.facts, bus.is_plain)));
    let (facts, is_plain) = probe().map_err(|why| format!("{}: {why}", listing.place()))?;
    let [_, arrays] = facts.shares();
    let description = Description {
        name: format!("AlmaIF accelerator {:#x}:{:#x} at {}", facts.class, facts.id, listing.place()),
        version: format!("AlmaIF {}", layout::VERSION),
        software: is_plain,
        shares_memory: false,
        memory_bytes: arrays.end - arrays.start,
        largest_allocation: arrays.end - arrays.start,
        profile: Profile { doubles: false, compute_units: 1, ..Profile::typical(Dialect::OpenCl) },
        capacity: Capacity::TYPICAL,
    };
    Ok(Arc::new(Device {
        listing,
        facts,
        description,
        link: OnceLock::new(),
        claiming: Mutex::default(),
        epoch: Instant::now(),
    }))
}

struct Device {
    listing: Listing,
    facts: Facts,
    description: Description,
    link: OnceLock<Arc<Link>>,
    claiming: Mutex<()>,
    epoch: Instant,
}

struct Array {
    block: Block,
    bytes: usize,
}

impl Memory for Array {}

struct End {
    link: Arc<Link>,
    ending: Ending,
    epoch: Instant,
}

impl Signal for End {
    fn has_ended(&self) -> Result<bool, Fault> {
        self.link.has_ended(&self.ending)
    }

    fn wait(&self) -> Result<(), Fault> {
        poll(|| self.has_ended().map(|it| it.then_some(())))
    }

    fn times(&self) -> Option<(Duration, Duration)> {
        self.ending.get().map(|(start, end)| (*start - self.epoch, *end - self.epoch))
    }
}

/// Where some bytes of an allocation are in the data memory.
fn offset_of(memory: &dyn Memory, offset: u64, bytes: u64) -> Result<u64, Fault> {
    let array = own::<Array>(memory)?;
    Ok(array.block.offsets.start + within(array.bytes, offset, bytes)? as u64)
}

impl Device {
    fn link(&self) -> Result<&Arc<Link>, Fault> {
        let link = match self.link.get() {
            Some(link) => link,
            None => self.start().map_err(Fault::Refused)?,
        };
        link.health.check().map(|()| link)
    }

    fn start(&self) -> Result<&Arc<Link>, String> {
        let _claiming = lock(&self.claiming);
        let link = self.link.get().cloned().map_or_else(|| Link::claim(&self.listing), Ok)?;
        if link.board.facts != self.facts {
            return Err("its registers have changed since it was found".into());
        }
        Ok(self.link.get_or_init(|| link))
    }

    fn end(&self, link: &Arc<Link>, ending: Ending) -> Box<dyn Signal> {
        Box::new(End { link: link.clone(), ending, epoch: self.epoch })
    }
}

impl Driver for Device {
    fn description(&self) -> &Description {
        &self.description
    }

    fn claim(&self) -> Result<(), String> {
        self.start().map(drop).map_err(|why| format!("{}: {why}", self.listing.place()))
    }

    fn allocate(&self, bytes: u64) -> Result<Box<dyn Memory>, Fault> {
        let bytes = allowed(bytes, self.description.largest_allocation)?;
        let full = || Fault::OutOfMemory(format!("no gap in its data memory has {bytes} bytes"));
        Ok(Box::new(Array { block: self.link()?.arrays.take(bytes as u64).ok_or_else(full)?, bytes }))
    }

    fn upload(&self, to: &dyn Memory, offset: u64, bytes: &[u8]) -> Result<(), Fault> {
        self.link()?.board.data.write(offset_of(to, offset, bytes.len() as u64)?, bytes);
        Ok(())
    }

    fn download(&self, from: &dyn Memory, offset: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        self.link()?.board.data.read(offset_of(from, offset, bytes.len() as u64)?, bytes);
        Ok(())
    }

    /// No packet copies, so this goes through the host.
    fn copy(&self, from: (&dyn Memory, u64), to: (&dyn Memory, u64), bytes: u64) -> Result<Box<dyn Signal>, Fault> {
        let (link, start) = (self.link()?, Instant::now());
        link.drain()?;
        let mut passing = vec![0; bytes as usize];
        self.download(from.0, from.1, &mut passing)?;
        self.upload(to.0, to.1, &passing)?;
        Ok(self.end(link, Arc::new((start, Instant::now()).into())))
    }

    fn accelerator(&self) -> Option<&dyn Accelerator> {
        Some(self)
    }
}

impl Accelerator for Device {
    fn kernels(&self) -> &[u64] {
        &self.listing.kernels
    }

    fn dispatch(&self, kernel: u64, grid: &[u32], operands: &[Operand]) -> Result<Box<dyn Signal>, Fault> {
        if !(1..=3).contains(&grid.len()) {
            return Err(Fault::Refused(format!("a grid has 1 to 3 dimensions, not {}", grid.len())));
        }
        let (link, spacing) = (self.link()?, self.listing.spacing);
        let mut order = Order { kernel, grid: grid.into(), arguments: Vec::new(), touches: Vec::new() };
        for operand in operands {
            match *operand {
                Operand::Number { bits, bytes } => order.pass(bits, bytes, spacing),
                Operand::Array { memory, offset, bytes, is_written } => {
                    let start = offset_of(memory, offset, bytes)?;
                    order.pass(self.facts.pointer_to(start), self.facts.pointer_bytes, spacing);
                    order.touches.push((start..start + bytes, is_written));
                }
            }
        }
        link.send(&order).map(|ending| self.end(link, ending))
    }
}
