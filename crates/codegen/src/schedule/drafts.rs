//! The versions of a tile that compete, which differ in how its data reaches the lanes.

use loopcast_analysis::Reduction;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Stmt};

use super::candidates::{Layout, Tile, at_loops};
use super::{Scheduler, estimate};
use crate::loops::weight;
use crate::passes::{chains, pack, records, stage};
use crate::pipeline::Context;
use crate::place::Place;

/// A chain is only cut if it then takes less than this share of its time.
const CUT_SHARE: f64 = 0.85;

/// Scalar code that only lacks its lanes.
#[derive(Clone)]
pub struct Draft {
    pub stmts: Vec<Stmt>,
    pub rows: i64,
    pub reductions: Vec<Reduction>,
    /// The bytes that are packed for each lane.
    pub packed: Poly,
    /// What else was done, for `explain`.
    pub notes: Vec<&'static str>,
}

impl Draft {
    /// The same after a pass over the loop that gets the lanes, if that changes anything.
    fn after(
        &self,
        (tile, place): (&Tile, &Place),
        note: &'static str,
        pass: &mut dyn FnMut(&mut For, &Place) -> bool,
    ) -> Option<Self> {
        let (mut draft, mut is_changed) = (self.clone(), false);
        at_loops(tile.lanes().counter, &mut draft.stmts, place, &mut |mut it, place| {
            is_changed |= pass(&mut it, place);
            vec![Stmt::For(it)]
        });
        draft.notes.push(note);
        is_changed.then_some(draft)
    }
}

impl Scheduler<'_> {
    /// The tile with so many rows, with and without private copies of arrays, as far as each makes sense.
    pub(super) fn drafts(&mut self, tile: &Tile, rows: i64, place: &Place) -> Vec<Draft> {
        let Some(plain) = self.draft(tile, rows, place) else { return Vec::new() };
        if let Layout::Rows { .. } = tile.layout {
            return vec![plain];
        }
        let (Context { function, isa, math, dice, .. }, at) = (&mut *self.cx, (tile, place));
        let mut bytes = Poly::default();
        let packed = plain.after(at, "operands packed into panels", &mut |it, place| {
            bytes = pack::rows(function, it, place, &self.sizes);
            !bytes.is_zero()
        });
        let packed = packed.map(|draft| Draft { packed: bytes, ..draft });
        let in_blocks = packed
            .as_ref()
            .unwrap_or(&plain)
            .after(at, "rows transposed in blocks", &mut |it, place| stage::transpose_blocks(function, it, place));
        let staged = in_blocks.or(packed);
        if let Layout::Panels { .. } = tile.layout {
            return Vec::from_iter(staged.filter(|draft| !draft.packed.is_zero()));
        }

        let whole = staged.as_ref().unwrap_or(&plain);
        let mut price = |it: For| match dice {
            Some(dice) => dice.f64() * (weight(&it.body) as f64).powi(2),
            None => estimate::iteration(&it, &self.sizes, *isa, *math),
        };
        let cut = whole.after(at, "a long chain in an inner loop cut into several loops", &mut |it, place| {
            chains::cut(function, it, place, CUT_SHARE, &mut price)
        });
        let mut with_records = |draft: &Draft| {
            draft.after(at, "neighbouring elements transposed together", &mut |it, place| {
                records::transpose(function, it, place)
            })
        };
        let refined = [with_records(whole), cut.map(|cut| with_records(&cut).unwrap_or(cut))];
        [Some(plain), staged].into_iter().chain(refined).flatten().collect()
    }
}
