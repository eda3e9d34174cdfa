//! Choosing which loop gets lanes, how many, and which other loop shares their registers.
//!
//! Every candidate is generated in full and priced by one model of the processor, so the model needs no knowledge of
//! the passes.

mod candidates;
mod clock;
mod drafts;
mod estimate;
mod prices;

use std::collections::BTreeMap;

use candidates::{Layout, Tile};
use loopcast_analysis::rewrite::{has_loop, jumps_out, may_trap, tidy};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Origin, Stmt, visit};

pub use clock::launches_beside_slower_loops;

use crate::Isa;
use crate::kernel::{Grain, Kernel};
use crate::loops::{Band, has_steady_bounds, header, is_parallel, reductions_of, sole_inner_loop, weight};
use crate::memory::{Site, sites};
use crate::passes::{hoist, indices, jam};
use crate::pipeline::Context;
use crate::place::Place;
use crate::sizes::Sizes;

/// So many instructions are only worth their compile time if they halve the time that a kernel takes.
const COSTLY_INSTRUCTIONS: f64 = 2500.0;
/// A loop that takes less than this share of a kernel's time stays as it is.
const NEGLIGIBLE: f64 = 0.04;

/// The nodes of candidates after which the search for one kernel stops, so that a huge one still compiles quickly.
const FUEL: usize = 120_000;
/// A scalar loop of so few nodes and so many iterations is unrolled.
const TINY: usize = 30;
const LONG: f64 = 200.0;
/// A longer body has work of its own to overlap with its chain.
const SHORT_CHAIN: usize = 150;
const CHAINS_AT_ONCE: i64 = 4;
/// A typical trip count of a short loop, and the least for which a schedule that gives it lanes is kept.
const SHORT: f64 = 4.0;
const SHORTEST_WITH_LANES: i128 = 12;

/// One way to run a loop.
struct Schedule {
    stmts: Vec<Stmt>,
    cycles: f64,
    /// Lower is better. It weighs time against the size of the code.
    score: f64,
    notes: Vec<(Origin, String)>,
    grain: Grain,
    /// The trip count of the hottest loop that has lanes, unless that is the threaded one.
    length: Option<Poly>,
}

struct Scheduler<'a> {
    cx: &'a mut Context,
    kernel: &'a Kernel,
    sizes: Sizes,
    /// The cycles that hotter loops take for each run of the one that is being scheduled.
    elsewhere: f64,
    /// The nodes that may still be generated. Hot and inner loops come first, so they get the most.
    fuel: usize,
}

pub fn choose(kernel: &mut Kernel, cx: &mut Context) {
    let mut scheduler = Scheduler { cx, kernel, sizes: kernel.sizes.within(&kernel.body), elsewhere: 0.0, fuel: FUEL };
    let before = scheduler.cycles(&kernel.body);
    let mut best = scheduler.body(kernel.body.clone(), &kernel.place());
    scheduler.provide_for_short_loops(&mut best);
    best.notes.into_iter().for_each(|(origin, what)| cx.note(&origin, what));
    kernel.speed_up = (before / best.cycles).clamp(1.0, 64.0);
    (kernel.body, kernel.grain) = (best.stmts, Grain { unit: best.grain.unit.max(kernel.least_unit), ..best.grain });
}

impl Scheduler<'_> {
    fn cycles(&self, stmts: &[Stmt]) -> f64 {
        estimate::cycles(stmts, &self.sizes, self.cx.isa, self.cx.math).max(1.0)
    }

    /// Adds a second schedule for when the loop that has lanes turns out to be short, if the first would then be poor.
    fn provide_for_short_loops(&mut self, best: &mut Schedule) -> Option<()> {
        let (length, own) = (best.length.clone()?, visit::assigned(&best.stmts));
        (!length.reads_any(|var| own.contains(&var)) && !may_trap(&length.expr())).then_some(())?;
        self.sizes = self.sizes.with_short(&length, SHORT)?;
        self.sizes.cut(self.kernel.launch.range, &self.kernel.start, &self.kernel.end);
        let (kept, plain) = (self.cycles(&best.stmts), self.cycles(&self.kernel.body));
        (self.cx.dice.as_mut().map_or(kept > 0.7 * plain, |dice| dice.u32(..8) == 0) && self.fuel > 0).then_some(())?;
        let other = self.body(self.kernel.body.clone(), &self.kernel.place());
        (other.cycles < 0.45 * kept || self.cx.dice.is_some()).then_some(())?;
        let is_short = (-length + SHORTEST_WITH_LANES - 1).not_negative();
        let when = format!("if an inner loop has fewer than {SHORTEST_WITH_LANES} iterations");
        best.notes.extend(other.notes.into_iter().map(|(origin, what)| (origin, format!("{what}, {when}"))));
        best.stmts = vec![Stmt::If(is_short, other.stmts, std::mem::take(&mut best.stmts))];
        Some(())
    }

    fn priced(&mut self, stmts: Vec<Stmt>, notes: Vec<(Origin, String)>, grain: Grain) -> Schedule {
        self.fuel = self.fuel.saturating_sub(weight(&stmts));
        let cycles = self.cycles(&stmts);
        let bulk = 1.0 + estimate::instructions(&stmts, self.cx.isa) / COSTLY_INSTRUCTIONS;
        let score = self.cx.dice.as_mut().map_or((cycles + self.elsewhere) * bulk, |dice| dice.f64());
        Schedule { stmts, cycles, score, notes, grain, length: None }
    }

    /// The best schedule for each loop of a list, the hottest first.
    fn body(&mut self, mut stmts: Vec<Stmt>, place: &Place) -> Schedule {
        let mut loops = Vec::new();
        place.outermost_loops(&mut stmts, &mut |it, place| {
            loops.push((loops.len(), self.cycles(&[Stmt::For(it.clone())]), it.clone(), place.clone()));
            vec![Stmt::For(it)]
        });
        loops.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (mut chosen, mut notes, mut hottest, outside) = (BTreeMap::new(), Vec::new(), None, self.elsewhere);
        for (number, _, it, place) in loops {
            let best = self.best(&it, &place);
            self.elsewhere += best.cycles;
            // The borders of a loop are not worth a word of their own.
            let told: Vec<_> = notes.iter().map(|(origin, _): &(Origin, _)| origin.0.clone()).collect();
            notes.extend(best.notes.into_iter().filter(|(origin, _)| !told.contains(&origin.0)));
            hottest.get_or_insert((best.grain, best.length));
            chosen.insert(number, best.stmts);
        }
        self.elsewhere = outside;
        let mut chosen = chosen.into_values();
        place.outermost_loops(&mut stmts, &mut |_, _| chosen.next().expect("each loop has a schedule"));
        let (grain, length) = hottest.unwrap_or((Grain::FINE, None));
        Schedule { cycles: self.cycles(&stmts), score: 0.0, stmts, notes, grain, length }
    }

    fn best(&mut self, it: &For, place: &Place) -> Schedule {
        self.sizes.enter(it);
        let tiles = if self.cx.isa == Isa::Scalar { Vec::new() } else { self.tiles(it, place) };
        if let Some(dice) = &mut self.cx.dice {
            let tile = dice.choice(tiles).filter(|_| dice.u32(..4) > 0);
            let found = tile.and_then(|tile| self.search(&tile, 0.0, place)).or_else(|| self.interleaved(it, place));
            return found.unwrap_or_else(|| self.in_order(it, place));
        }
        let mut best = self.in_order(it, place);
        for tile in tiles {
            if best.cycles < NEGLIGIBLE * self.elsewhere || self.fuel == 0 {
                break;
            }
            // What is only a little better on paper is not worth the risk.
            if let Some(own) = self.search(&tile, best.score, place).filter(|own| own.score < 0.98 * best.score) {
                best = own;
            }
        }
        if best.notes.is_empty() { self.interleaved(it, place).unwrap_or(best) } else { best }
    }

    /// Where rows get no lanes, and each is one chain through memory, a few go side by side so that the core has other work.
    fn interleaved(&mut self, it: &For, place: &Place) -> Option<Schedule> {
        let inner = sole_inner_loop(it, place)
            .filter(|inner| !inner.start.reads(it.counter) && !inner.end.reads(it.counter))?;
        let all = sites(&inner.body);
        let is_read_next = |store: &Site| {
            let next = |load: &Site| load.offset.with_var(inner.counter, &(Poly::from(inner.counter) + 1));
            all.iter().any(|load| !load.writes && load.access.view == store.access.view && next(load) == store.offset)
        };
        let is_chain = all.iter().any(|site| site.writes && site.offset.reads(inner.counter) && is_read_next(site));
        let is_short = weight(&inner.body) <= SHORT_CHAIN && !has_loop(&inner.body);
        (is_chain && is_short && is_parallel(it, place)).then_some(())?;
        let loops = jam::in_groups(&mut self.cx.function, it, CHAINS_AT_ONCE, place);
        let stmts = loops.iter().flat_map(|it| self.in_order(it, place).stmts).collect();
        let notes = vec![(it.origin.clone(), format!("{CHAINS_AT_ONCE} iterations go side by side"))];
        let unit = if self.kernel.is_range(&it.start) { CHAINS_AT_ONCE } else { 1 };
        Some(self.priced(stmts, notes, Grain { is_coarse: false, unit }))
    }

    /// The loop itself stays as it is.
    fn in_order(&mut self, it: &For, place: &Place) -> Schedule {
        let mut it = it.clone();
        let mut stmts = hoist::invariants(&mut self.cx.function, &mut it, place);
        let mut place = Place { regions: place.regions.with(&stmts), ..place.clone() };
        stmts.iter().for_each(|stmt| place.scope.pass(stmt));
        let inside = place.inside_loop(&it);
        candidates::streamline(&mut self.cx.function, &mut it.body, &inside);
        let (mut notes, mut grain, mut length) = (Vec::new(), Grain::FINE, None);
        if has_loop(&it.body) {
            let outside = self.elsewhere;
            self.elsewhere /= self.sizes.trips(&it).max(1.0);
            Schedule { stmts: it.body, notes, grain, length, .. } = self.body(std::mem::take(&mut it.body), &inside);
            self.elsewhere = outside;
        } else {
            indices::in_32_bits(&mut it, &place);
        }
        // The loop's own steps would take as long as so small a body.
        let is_tiny = weight(&it.body) <= TINY && !has_loop(&it.body) && !jumps_out(&it.body);
        match is_tiny && self.sizes.trips(&it) >= LONG && it.step == 1 && has_steady_bounds(&it) {
            true => stmts.extend(jam::in_groups(&mut self.cx.function, &it, 4, &place).map(Stmt::For)),
            false => stmts.push(Stmt::For(it)),
        }
        tidy(&mut stmts, &place.live);
        Schedule { length, ..self.priced(stmts, notes, grain) }
    }

    /// The arrangements in which this loop has lanes, or shares the registers of another's.
    fn tiles(&self, it: &For, place: &Place) -> Vec<Tile> {
        if reductions_of(it, place, self.cx.math).is_none() {
            return Vec::new();
        }
        let alone = Band { loops: vec![header(it)], body: it.body.clone() };
        let mut tiles = vec![Tile::new(alone, Layout::Alone, place)];
        let Some(band) = Band::of(it, place) else { return tiles };
        for other in 1..band.loops.len() {
            let layouts = [
                Layout::Rows { rows: 0, lanes: other },
                Layout::Panels { lanes: other, rows: 0 },
                Layout::Panels { lanes: 0, rows: other },
            ];
            tiles.extend(
                layouts.map(|layout| Tile::new(band.clone(), layout, place)).into_iter().filter(Tile::shares_loads),
            );
        }
        tiles
    }
}
