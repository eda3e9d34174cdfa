//! Which tasks use which bytes of a storage, and so which a new task must follow.

use std::sync::Mutex;

use rangemap::RangeMap;

use super::Ticket;
use crate::memory::{Slice, Span, overlap};
use crate::{Wait, lock};

/// Held while claims are made, so that all storages see tasks in one order.
static CLAIMING: Mutex<()> = Mutex::new(());

/// Claims that are over are cleared away when there are more than this, and twice as many as last time.
const FEW_CLAIMS: usize = 16;
const MOST_PARTS: usize = 64;

#[derive(Default)]
pub struct Claims {
    /// The last task that writes each byte. Whoever waits for it waits for all before it.
    writers: RangeMap<usize, Ticket>,
    /// One ticket for all tasks that have read each byte since.
    readers: RangeMap<usize, Ticket>,
    kept: usize,
}

/// The parts of a span that are claimed, with their tickets. Too many are first made one, so that no later task has to go through
/// them again; that task then waits for all of them.
fn parts_of(map: &mut RangeMap<usize, Ticket>, span: &Span) -> Vec<(Span, Ticket)> {
    let parts: Vec<_> = map.overlapping(span).map(|(part, ticket)| (overlap(part, span), ticket.clone())).collect();
    if parts.len() <= MOST_PARTS {
        return parts;
    }
    map.remove(span.clone());
    let all = Ticket::all_of(parts.into_iter().map(|(_, ticket)| ticket)).map(|all| (span.clone(), all));
    map.extend(all.clone());
    Vec::from_iter(all)
}

impl Claims {
    fn conflicts(&mut self, Slice { span, is_written, .. }: &Slice) -> impl Iterator<Item = Ticket> + use<> {
        let readers = if *is_written { parts_of(&mut self.readers, span) } else { Vec::new() };
        parts_of(&mut self.writers, span).into_iter().chain(readers).map(|(_, ticket)| ticket)
    }

    fn read(&mut self, span: &Span, ticket: &Ticket) {
        let earlier = parts_of(&mut self.readers, span);
        self.readers.insert(span.clone(), ticket.clone());
        let joined = |(part, earlier)| Some((part, Ticket::all_of([earlier, ticket.clone()])?));
        self.readers.extend(earlier.into_iter().filter_map(joined));
    }

    fn write(&mut self, span: &Span, ticket: &Ticket) {
        self.readers.remove(span.clone());
        self.writers.insert(span.clone(), ticket.clone());
    }

    fn clear_away(&mut self) {
        if self.writers.len() + self.readers.len() > FEW_CLAIMS + 2 * self.kept {
            for map in [&mut self.writers, &mut self.readers] {
                *map = std::mem::take(map).into_iter().filter(|(_, ticket)| !ticket.is_over()).collect();
            }
            self.kept = self.writers.len() + self.readers.len();
        }
    }
}

/// A place in the order. The task is over when this is dropped.
pub struct Turn {
    ticket: Ticket,
    /// What it must follow, if anything.
    pub(super) start: Option<Ticket>,
}

impl Turn {
    /// The next place, for a task that uses these slices and must also follow these tickets.
    pub fn take(slices: &[Slice], mut after: Vec<Ticket>) -> Self {
        let (ticket, _claiming) = (Ticket::held(), lock(&CLAIMING));
        let slices = slices.iter().filter(|slice| !slice.span.is_empty());
        slices.clone().for_each(|slice| after.extend(lock(&slice.storage.claims).conflicts(slice)));
        for slice in slices {
            let mut claims = lock(&slice.storage.claims);
            if slice.is_written {
                claims.write(&slice.span, &ticket)
            } else {
                claims.read(&slice.span, &ticket)
            }
            claims.clear_away();
        }
        Self { ticket, start: Ticket::all_of(after) }
    }

    /// Shows when the task is over.
    pub fn ticket(&self) -> Ticket {
        self.ticket.clone()
    }

    /// Waits until the task may run.
    pub fn wait(&self, wait: Wait) {
        self.start.iter().for_each(|start| start.wait(wait));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.ticket.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Pages, Storage};

    #[test]
    fn a_task_may_start_just_when_all_earlier_ones_that_it_conflicts_with_are_over() {
        let mut random = fastrand::Rng::with_seed(1);
        let storage = Storage::new(Pages::zeros(64).unwrap());
        let conflicts = |a: &Slice, b: &Slice| (a.is_written || b.is_written) && !overlap(&a.span, &b.span).is_empty();
        let mut tasks: Vec<(Vec<Slice>, Turn)> = Vec::new();
        for step in 0..20_000 {
            if random.usize(..40) >= tasks.len() {
                let (unit, count) = (if step / 500 % 2 == 0 { 32 } else { 1 }, random.usize(1..3));
                let slice = |_| {
                    let start = random.usize(..64 / unit) * unit;
                    storage.slice(start..64.min(start + unit * random.usize(..4)), random.u8(..3) == 0)
                };
                let slices: Vec<_> = (0..count).map(slice).collect();
                tasks.push((slices.clone(), Turn::take(&slices, Vec::new())));
            }
            let mut free = Vec::new();
            for (place, (slices, turn)) in tasks.iter().enumerate() {
                let mut earlier = tasks[..place].iter().flat_map(|(slices, _)| slices);
                let is_free = !earlier.any(|other| slices.iter().any(|own| conflicts(own, other)));
                assert_eq!(turn.start.as_ref().is_none_or(Ticket::is_over), is_free, "step {step}");
                free.extend(is_free.then_some(place));
            }
            if let Some(place) = random.choice(free).filter(|_| random.bool()) {
                tasks.remove(place);
            }
        }
    }

    #[test]
    fn a_reader_of_very_many_parts_waits_for_every_writer() {
        let count = 2 * MOST_PARTS;
        for last in [0, MOST_PARTS, count - 1] {
            let storage = Storage::new(Pages::zeros(count).unwrap());
            let take = |bytes, is_written| Turn::take(&[storage.slice(bytes, is_written)], Vec::new());
            let mut writers: Vec<_> = (0..count).map(|at| take(at..at + 1, true)).collect();
            let readers = [take(0..count, false), take(last..last + 1, false)];
            let slowest = writers.remove(last);
            drop(writers);
            assert!(readers.iter().all(|it| !it.start.as_ref().unwrap().is_over()));
            drop(slowest);
            assert!(readers.iter().all(|it| it.start.as_ref().unwrap().is_over()));
        }
    }
}
