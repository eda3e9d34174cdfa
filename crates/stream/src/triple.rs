//! A triple buffer: one thread gives values and another takes the newest, and neither ever waits.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

/// Beside an index, says that the taker has not seen that value.
const FRESH: u8 = 4;

struct Shared<T> {
    values: [UnsafeCell<T>; 3],
    /// The index of the value that neither end holds.
    spare: AtomicU8,
}

// SAFETY: each value belongs to one end at a time, and changes hands by an atomic swap that orders its uses.
unsafe impl<T: Send> Sync for Shared<T> {}

/// One of the two ends. It holds a value of its own.
pub struct End<T> {
    shared: Arc<Shared<T>>,
    held: u8,
}

pub fn pair<T: Clone>(first: &T) -> (End<T>, End<T>) {
    let shared = Arc::new(Shared { values: [(); 3].map(|()| first.clone().into()), spare: AtomicU8::new(2) });
    (End { shared: Arc::clone(&shared), held: 0 }, End { shared, held: 1 })
}

impl<T> End<T> {
    pub fn held(&mut self) -> &mut T {
        // SAFETY: the two ends and `spare` always have three different indices.
        unsafe { &mut *self.shared.values[usize::from(self.held)].get() }
    }

    /// Hands over the value that it holds, for an older one.
    pub fn give(&mut self) {
        self.held = self.shared.spare.swap(self.held | FRESH, Ordering::AcqRel) & !FRESH;
    }

    /// Takes a newer value, if there is one.
    pub fn take(&mut self) -> bool {
        let is_fresh = self.shared.spare.load(Ordering::Relaxed) & FRESH != 0;
        if is_fresh {
            self.held = self.shared.spare.swap(self.held, Ordering::AcqRel) & !FRESH;
        }
        is_fresh
    }
}
