//! Numbers that the ranks draw in turn from rank 0, so that a faster rank takes more of some work.

use std::thread::Thread;
use std::time::Duration;

use crate::World;
use crate::post::{Desk, Letter};

const DISPENSER: usize = 0;

/// One rank's side of all draws.
#[derive(Default)]
pub(crate) struct Dispenser {
    /// How many draws this rank has begun.
    begun: u64,
    /// On rank 0, the newest draw that any rank has asked in, and its next number.
    serving: (u64, u64),
    pub is_open: bool,
    pub drawn: Option<u64>,
}

impl Dispenser {
    /// Each rank's first number is its own. A rank that asks in an old draw has diverged, and gets none that is of use.
    pub fn dispense(&mut self, draw: u64, ranks: usize) -> u64 {
        self.serving = self.serving.max((draw, ranks as u64));
        if draw < self.serving.0 {
            return u64::MAX;
        }
        self.serving.1 += 1;
        self.serving.1 - 1
    }
}

/// Gives this rank those of the numbers below a count that it is first to ask for. All ranks must take all that they get, and then meet.
pub struct Draw {
    world: &'static World,
    number: u64,
    count: u64,
}

impl Draw {
    /// All ranks begin their draws in the same order.
    pub fn new(world: &'static World, count: u64) -> Self {
        let Desk { dispenser, listener, .. } = &mut *world.look();
        (dispenser.is_open, dispenser.drawn) = (world.rank() == DISPENSER, Some(world.rank() as u64));
        dispenser.begun += 1;
        listener.iter().for_each(Thread::unpark);
        Self { world, number: dispenser.begun, count }
    }

    /// It asks for the one after at once, so that the answer comes while the caller works.
    pub fn take(&mut self) -> Option<u64> {
        let world = self.world;
        let drawn = world.waiting(|| world.await_news(Duration::MAX, |desk| desk.dispenser.drawn.take()));
        let drawn = drawn.filter(|it| *it < self.count)?;
        let mut desk = world.look();
        if world.rank() == DISPENSER {
            desk.dispenser.drawn = Some(desk.dispenser.dispense(self.number, world.size()));
        } else {
            world.count_message(0);
            world.mail(&mut desk, DISPENSER, &Letter::Draw(self.number));
        }
        Some(drawn)
    }
}

impl Drop for Draw {
    fn drop(&mut self) {
        self.world.look().dispenser.is_open = false;
    }
}
