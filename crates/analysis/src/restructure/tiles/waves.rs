//! Rectangular tiles, of which those on one diagonal are independent.

use loopcast_ir::{Function, Op, Stmt};

use super::shape::{Shape, length};
use super::skew::Skew;
use super::{counter, counting, diagonals, greatest, least, named, sums, unless_testing};
use crate::restructure::stages::Stages;
use crate::rewrite::has_loop;
use crate::symbolic::Poly;

/// The steps and places of a tile, where each place has a loop of its own and where it has none.
pub const DEEP: (i128, i128) = (64, 32);
const FLAT: (i128, i128) = (32, 256);
/// The same for tests. A flat tile still has a whole strip of diagonals.
const DEEP_IN_TESTS: (i128, i128) = (3, 4);
const FLAT_IN_TESTS: (i128, i128) = (9, 23);
/// A smaller nest is left as it is.
const FEWEST: i128 = 64;

/// One tile: its steps, and its places as they are once they have been moved.
pub struct Tile<'a> {
    pub shape: &'a Shape,
    pub skew: &'a Skew,
    pub steps: (Poly, Poly),
    pub places: (Poly, Poly),
}

impl Tile<'_> {
    /// How far a sweep's places are moved at some step.
    pub fn moved(&self, sweep: usize, step: &Poly) -> Poly {
        self.skew.of(sweep, &(step - Poly::of(&self.shape.steps.start)))
    }

    /// The places of a sweep that are in the tile at some step.
    pub fn range(&self, sweep: usize, step: &Poly) -> (Poly, Poly) {
        let moved = self.moved(sweep, step);
        (&self.places.0 - &moved, &self.places.1 - moved)
    }
}

pub fn run(function: &mut Function, stages: &mut Stages, shape: &Shape, skew: &Skew) -> Option<Vec<Stmt>> {
    let guard = &mut stages.guard;
    let ((lowest, span), steps) = (shape.places(&guard.scope)?, length(&shape.steps));
    guard.scope.allows(&[&steps - FEWEST, &span - FEWEST]).then_some(())?;
    guard.protect(&lowest.expr());
    [&steps, &span].into_iter().for_each(|count| guard.at_least_zero(&(count - unless_testing(FEWEST, 1))));

    let main = &shape.sweeps[shape.main].looped;
    let (usual, small) = if has_loop(&main.body) { (DEEP, DEEP_IN_TESTS) } else { (FLAT, FLAT_IN_TESTS) };
    let mut stmts = Vec::new();
    let height = named(function, &mut stmts, "height", &unless_testing(usual.0, small.0));
    let width = named(function, &mut stmts, "width", &unless_testing(usual.1, small.1));
    let rows = named(function, &mut stmts, "rows", &steps.divided_up(&height));
    let columns = (&span + &steps * skew.slope + skew.spread()).divided_up(&width);
    let waves = named(function, &mut stmts, "waves", &(&rows + columns - 1));

    let [wave, row] = ["wave", "tile"].map(|name| counter(function, name));
    let mut body = Vec::new();
    let first = named(function, &mut body, "first", &(Poly::of(&shape.steps.start) + &height * row));
    let last = named(function, &mut body, "last", &least(&first + &height, Poly::of(&shape.steps.end)));
    let left = named(function, &mut body, "left", &(lowest + &width * (Poly::from(wave) - row)));
    let tile = Tile { shape, skew, steps: (first, last), places: (left.clone(), left + &width) };
    let mut what = String::from("skewed into tiles, which run in waves");
    if let Some(code) = sums::ahead(function, &stages.guard.scope, &tile) {
        what += "; the terms that a tile's sums take from earlier tiles come first";
        body.extend(code);
    } else if let Some(code) = diagonals::interleaved(function, &tile) {
        what += "; neighbouring steps are interleaved";
        body.push(code);
    } else {
        let step = shape.steps.counter.into();
        body.push(shape.part(function, (&tile.steps.0, &tile.steps.1), |sweep, _| tile.range(sweep, &step)));
    }

    // Each row of tiles starts further along, and only those that have begun and not ended are in a wave.
    let (mut each_wave, pitch) = (Vec::new(), &width + &height * skew.slope);
    let behind = &width * wave - &span - &height * skew.slope - skew.spread();
    let from = named(function, &mut each_wave, "from", &greatest(behind.with(Op::FloorDiv, &pitch), 0));
    let begun = (&width * wave + &width - 1).with(Op::FloorDiv, &pitch) + 1;
    let to = named(function, &mut each_wave, "to", &least(begun, rows));
    let work = ((&to - &from) * &height * &width, &steps * &span);
    each_wave.push(stages.launch_tiles(function, counting(row, &from, &to, body), &shape.steps.origin, work));
    stmts.push(Stmt::For(counting(wave, &0.into(), &waves, each_wave)));
    stages.changes.push((shape.steps.origin.clone(), what));
    Some(stmts)
}
