//! Choosing which loop gets lanes, how many, and which other loop shares their registers.
//!
//! Every candidate is generated in full and priced by one model of the processor, so the model needs no knowledge of
//! the passes.

mod candidates;
mod estimate;
mod prices;

use candidates::{Layout, Tile};
use loopcast_analysis::rewrite::has_loop;
use loopcast_ir::{For, Origin, Stmt};

use crate::Isa;
use crate::kernel::{Grain, Kernel};
use crate::loops::{Band, header, reductions_of};
use crate::passes::hoist;
use crate::pipeline::Context;
use crate::place::Place;
use crate::sizes::Sizes;

/// Something more elaborate must save this share of the time, since it also takes longer to compile.
const MARGIN: f64 = 0.96;

/// One way to run a loop.
struct Schedule {
    stmts: Vec<Stmt>,
    cycles: f64,
    notes: Vec<(Origin, String)>,
    grain: Grain,
}

struct Scheduler<'a> {
    cx: &'a mut Context,
    kernel: &'a Kernel,
    sizes: Sizes,
}

pub fn choose(kernel: &mut Kernel, cx: &mut Context) {
    let mut scheduler = Scheduler { cx, kernel, sizes: Sizes::of(kernel) };
    let before = scheduler.cycles(&kernel.body);
    let best = scheduler.body(kernel.body.clone(), &kernel.place());
    best.notes.into_iter().for_each(|(origin, what)| cx.note(&origin, what));
    kernel.speed_up = (before / best.cycles).clamp(1.0, 64.0);
    (kernel.body, kernel.grain) = (best.stmts, best.grain);
}

impl Scheduler<'_> {
    fn cycles(&mut self, stmts: &[Stmt]) -> f64 {
        let noise = self.cx.dice.as_mut().map_or(1.0, |dice| (8.0 * dice.f64()).exp());
        estimate::cycles(stmts, &self.sizes, self.cx.isa, self.cx.math).max(1.0) * noise
    }

    /// The best schedule for each loop of a list.
    fn body(&mut self, mut stmts: Vec<Stmt>, place: &Place) -> Schedule {
        let (mut notes, mut grain) = (Vec::new(), Grain::FINE);
        place.outermost_loops(&mut stmts, &mut |it, place| {
            let best = self.best(&it, place);
            notes.extend(best.notes);
            grain = grain.max(best.grain);
            best.stmts
        });
        Schedule { cycles: self.cycles(&stmts), stmts, notes, grain }
    }

    fn best(&mut self, it: &For, place: &Place) -> Schedule {
        self.sizes.enter(it);
        let mut best = self.in_order(it, place);
        if self.cx.isa != Isa::Scalar {
            for tile in self.tiles(it, place) {
                best = self.better(best, &tile, place);
            }
        }
        best
    }

    /// The loop itself stays as it is.
    fn in_order(&mut self, it: &For, place: &Place) -> Schedule {
        let mut it = it.clone();
        let mut stmts = hoist::invariants(&mut self.cx.function, &mut it, place);
        let mut place = Place { regions: place.regions.with(&stmts), ..place.clone() };
        stmts.iter().for_each(|stmt| place.scope.pass(stmt));
        let inside = place.inside_loop(&it);
        candidates::streamline(&mut self.cx.function, &mut it.body, &inside);
        let (mut notes, mut grain) = (Vec::new(), Grain::FINE);
        if has_loop(&it.body) {
            Schedule { stmts: it.body, notes, grain, .. } = self.body(std::mem::take(&mut it.body), &inside);
        }
        stmts.push(Stmt::For(it));
        loopcast_analysis::rewrite::tidy(&mut stmts, &place.live);
        Schedule { cycles: self.cycles(&stmts), stmts, notes, grain }
    }

    /// The arrangements in which this loop has lanes, or shares the registers of another's.
    fn tiles(&self, it: &For, place: &Place) -> Vec<Tile> {
        if reductions_of(it, place, self.cx.math).is_none() {
            return Vec::new();
        }
        let alone = Band { loops: vec![header(it)], body: it.body.clone() };
        let mut tiles = vec![Tile { band: alone, layout: Layout::Alone }];
        let Some(band) = Band::of(it, place) else { return tiles };
        for other in 1..band.loops.len() {
            let layouts = [
                Layout::Rows { rows: 0, lanes: other },
                Layout::Panels { lanes: other, rows: 0 },
                Layout::Panels { lanes: 0, rows: other },
            ];
            tiles.extend(layouts.map(|layout| Tile { band: band.clone(), layout }));
        }
        tiles
    }
}
