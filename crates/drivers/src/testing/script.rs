//! Which calls fail, and the counts of all.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use crate::checks::Health;
use crate::{Fault, lock};

/// A kind of call to a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// [`crate::Driver::allocate`].
    Allocate,
    /// [`crate::Driver::share`].
    Share,
    /// [`crate::Driver::reclaim`].
    Reclaim,
    /// [`crate::Driver::lend`].
    Lend,
    /// [`crate::Driver::upload`].
    Upload,
    /// [`crate::Driver::download`].
    Download,
    /// [`crate::Driver::copy`].
    Copy,
    /// [`crate::Driver::compile`].
    Compile,
    /// [`crate::Driver::load`].
    Load,
    /// [`crate::Driver::launch`].
    Launch,
    /// Learning that a signal has ended, by asking or by waiting. It counts once for each signal.
    Wait,
}

impl Operation {
    /// Every kind.
    pub const ALL: [Self; 11] = [
        Self::Allocate,
        Self::Share,
        Self::Reclaim,
        Self::Lend,
        Self::Upload,
        Self::Download,
        Self::Copy,
        Self::Compile,
        Self::Load,
        Self::Launch,
        Self::Wait,
    ];
}

/// How a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// [`Fault::Refused`].
    Refused,
    /// [`Fault::OutOfMemory`].
    OutOfMemory,
    /// [`Fault::Build`].
    Build,
    /// [`Fault::Lost`], for this call and every later one.
    Lost,
}

#[derive(Default)]
pub struct Script {
    pub health: Health,
    pub book: Mutex<Book>,
}

#[derive(Default)]
pub struct Book {
    /// Calls are numbered from 1, within their kind.
    pub orders: Vec<(Operation, RangeInclusive<u64>, Trouble)>,
    pub calls: HashMap<Operation, u64>,
    pub bytes: HashMap<Operation, u64>,
    pub sources: Vec<String>,
    pub faults: u64,
    pub bytes_in_use: u64,
}

impl Script {
    /// Counts a call, and fails if it is to.
    pub fn step(&self, operation: Operation, bytes: u64) -> Result<(), Fault> {
        self.health.check()?;
        let mut book = lock(&self.book);
        let number = *book.calls.entry(operation).and_modify(|calls| *calls += 1).or_insert(1);
        let order = book.orders.iter().find(|(kind, numbers, _)| *kind == operation && numbers.contains(&number));
        let Some(&(.., trouble)) = order else {
            let total = book.bytes.entry(operation).or_default();
            *total = total.saturating_add(bytes);
            return Ok(());
        };
        book.faults += 1;
        let cause = format!("{operation:?} {number} was told to fail");
        Err(self.health.note(match trouble {
            Trouble::Refused => Fault::Refused(cause),
            Trouble::OutOfMemory => Fault::OutOfMemory(cause),
            Trouble::Build => Fault::Build(cause),
            Trouble::Lost => Fault::Lost(cause),
        }))
    }
}
