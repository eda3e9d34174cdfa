//! Which ranks have the current value of each byte of an array. All ranks keep the same account, so none has to ask.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use rangemap::RangeMap;

use crate::lock;
use crate::memory::{Ranges, Span, overlap};

/// A byte that a rank lacks is with its owner, or if it has none, in the array's file.
#[derive(Clone, PartialEq, Eq)]
pub struct Holdings {
    rank: usize,
    everywhere: Ranges,
    /// What each rank has besides.
    copies: Vec<Ranges>,
    /// The rank that wrote a byte last, unless all did.
    owners: RangeMap<usize, usize>,
    own: Ranges,
}

/// This rank's part in a fetch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Moves {
    pub sends: BTreeMap<usize, Ranges>,
    pub receives: BTreeMap<usize, Ranges>,
    pub loads: Ranges,
}

/// One change, as it went last time. A time loop makes the same few again and again, and each takes time for every rank.
#[derive(Default)]
pub struct Remembered<T>(Mutex<Option<Change<T>>>);

struct Change<T> {
    before: Arc<Holdings>,
    after: Arc<Holdings>,
    result: T,
}

impl<T: Clone> Remembered<T> {
    /// The change must be the same each time.
    pub fn make(&self, holdings: &mut Arc<Holdings>, change: impl FnOnce(&mut Holdings) -> T) -> T {
        let (mut last, before) = (lock(&self.0), holdings.clone());
        // Equal pointers are not followed.
        let (after, result) =
            last.take().filter(|last| last.before == before).map(|last| (last.after, last.result)).unwrap_or_else(
                || {
                    let mut after = Holdings::clone(&before);
                    let result = change(&mut after);
                    (after.into(), result)
                },
            );
        holdings.clone_from(&after);
        last.insert(Change { before, after, result }).result.clone()
    }
}

impl Holdings {
    /// The account of one of so many ranks, which all start with some bytes.
    pub fn new(rank: usize, ranks: usize, everywhere: Ranges) -> Self {
        Self {
            rank,
            everywhere,
            copies: vec![Ranges::default(); ranks],
            owners: RangeMap::new(),
            own: Ranges::default(),
        }
    }

    fn missing(&self, rank: usize, needed: &Ranges) -> Ranges {
        needed.without(&self.copies[rank]).without(&self.everywhere)
    }

    /// The bytes of the array that this rank would have to fetch before it used them.
    pub fn absent(&self, array: &Span) -> Ranges {
        self.missing(self.rank, &array.clone().into())
    }

    /// Gives each rank in turn what it needs.
    pub fn fetch<'a>(&mut self, needs: impl IntoIterator<Item = &'a Ranges>) -> Moves {
        let mut moves = Moves::default();
        for (rank, needed) in needs.into_iter().enumerate() {
            let missing = self.missing(rank, needed);
            if rank == self.rank {
                for run in missing.runs() {
                    for (owned, owner) in self.owners.overlapping(&run) {
                        moves.receives.entry(*owner).or_default().extend([overlap(owned, &run)]);
                    }
                    moves.loads.extend(self.owners.gaps(&run));
                }
            } else if self.own.meets(&missing) {
                moves.sends.insert(rank, missing.within(&self.own));
            }
            self.copies[rank].add(&missing);
        }
        moves
    }

    /// Whether all ranks can use some bytes without any change to the account.
    pub fn are_common(&self, bytes: &Ranges, are_written: bool) -> bool {
        bytes.without(&self.everywhere).is_empty()
            && !(are_written && bytes.runs().any(|run| self.owners.overlaps(&run)))
    }

    pub fn fetch_for_all(&mut self, needed: &Ranges) -> Moves {
        let missing = needed.without(&self.everywhere);
        let moves = self.fetch(std::iter::repeat_n(&missing, self.copies.len()));
        self.everywhere.add(&missing);
        moves
    }

    /// Each rank has written bytes that no other has.
    pub fn write(&mut self, writes: &[Ranges]) {
        let all: Ranges = writes.iter().flat_map(Ranges::runs).collect();
        self.everywhere.remove(&all);
        self.own.remove(&all);
        self.own.add(&writes[self.rank]);
        for (rank, (copies, written)) in self.copies.iter_mut().zip(writes).enumerate() {
            copies.remove(&all);
            copies.add(written);
            written.runs().for_each(|run| self.owners.insert(run, rank));
        }
    }

    /// All ranks have written the same values.
    pub fn write_on_all(&mut self, written: &Ranges) {
        written.runs().for_each(|run| self.owners.remove(run));
        self.own.remove(written);
        self.everywhere.add(written);
    }

    /// What falls to this rank when all of the array is saved: bytes that it has, and bytes that are only in the array's file.
    pub fn to_save(&self, array: &Span) -> (Ranges, Ranges) {
        let unowned: Ranges = self.owners.gaps(array).filter(|_| self.rank == 0).collect();
        let filed = self.missing(0, &unowned);
        (unowned.without(&filed).runs().chain(self.own.runs()).collect(), filed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BYTES: usize = 60;

    /// Each rank's bytes are the numbers of the steps that wrote them. The file has zeros.
    #[test]
    fn every_rank_gets_current_bytes_and_nothing_twice() {
        let mut dice = fastrand::Rng::with_seed(1);
        for ranks in 1..6 {
            let mut accounts = Vec::from_iter((0..ranks).map(|rank| Holdings::new(rank, ranks, Ranges::default())));
            let (mut truth, mut memories) = ([0; BYTES], vec![[-1; BYTES]; ranks]);
            for step in 1..300 {
                let mut some = || Ranges::from_iter((0..2).map(|_| dice.usize(..BYTES)..dice.usize(..=BYTES)));
                let needs = Vec::from_iter((0..ranks).map(|_| some()));
                let moves = Vec::from_iter(accounts.iter_mut().map(|account| account.fetch(&needs)));
                for (rank, Moves { receives, loads, sends }) in moves.iter().enumerate() {
                    assert!(sends.iter().all(|(to, bytes)| moves[*to].receives[&rank] == *bytes));
                    for (from, bytes) in receives {
                        assert_eq!(moves[*from].sends[&rank], *bytes);
                        for at in bytes.runs().flatten() {
                            assert_ne!(memories[rank][at], truth[at]);
                            memories[rank][at] = memories[*from][at];
                        }
                    }
                    loads.runs().for_each(|run| memories[rank][run].fill(0));
                    assert!(needs[rank].runs().all(|run| memories[rank][run.clone()] == truth[run]));
                }
                let (written, mut writes) = (some(), vec![Ranges::default(); ranks]);
                for at in written.runs().flatten() {
                    let writer = (at / 7 + step as usize) % ranks;
                    writes[writer].extend(Some(at..at + 1));
                    truth[at] = step;
                    (0..ranks).filter(|it| *it == writer || step % 5 == 0).for_each(|it| memories[it][at] = step);
                }
                accounts
                    .iter_mut()
                    .for_each(|it| if step % 5 == 0 { it.write_on_all(&written) } else { it.write(&writes) });

                let mut saved = [-1; BYTES];
                for (account, memory) in accounts.iter().zip(&memories) {
                    let (held, filed) = account.to_save(&(0..BYTES));
                    held.runs().flatten().for_each(|at| saved[at] = memory[at]);
                    filed.runs().for_each(|run| saved[run].fill(0));
                }
                assert_eq!(saved, truth);
            }
        }
    }
}
