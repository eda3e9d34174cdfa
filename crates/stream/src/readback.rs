//! State that other threads read while blocks run, such as meters.

use std::sync::{Arc, Mutex};

use crate::engine::Engine;
use crate::triple::{self, End};
use crate::{Arrays, lock};

/// Reads the arrays that are watched. Readers take turns among themselves, and never hold up a block.
#[derive(Clone)]
pub struct Readback(Arc<Mutex<End<Reading>>>);

/// The watched arrays, as one block left them.
#[derive(Clone)]
pub struct Reading(Vec<(usize, Vec<u8>)>);

/// The blocks' end.
pub(crate) struct Giver(End<Reading>);

pub(crate) fn pair(engine: &mut Engine, watched: impl Iterator<Item = usize>) -> (Readback, Giver) {
    let (giver, taker) =
        triple::pair(&Reading(watched.map(|position| (position, engine.array(position, 0).into())).collect()));
    (Readback(Arc::new(Mutex::new(taker))), Giver(giver))
}

impl Readback {
    /// Looks at what the newest block left.
    pub fn read<T>(&self, look: impl FnOnce(&Reading) -> T) -> T {
        let mut end = lock(&self.0);
        end.take();
        look(end.held())
    }
}

impl Reading {
    /// The array at a position, if it is watched.
    pub fn bytes(&self, position: usize) -> Option<&[u8]> {
        self.0.iter().find(|(watched, _)| *watched == position).map(|(_, bytes)| &bytes[..])
    }
}

impl Giver {
    pub fn publish(&mut self, arrays: &mut Arrays) {
        let Reading(watched) = self.0.held();
        if !watched.is_empty() {
            watched.iter_mut().for_each(|(position, bytes)| bytes.copy_from_slice(arrays.in_use(*position)));
            self.0.give();
        }
    }
}
