//! Several steps of a time loop at once, so that a stencil's rows come from the cache.
//!
//! First each block of places goes through the steps by itself, and loses its edges as it does. Then the wedges between the
//! blocks catch up. Within either, a narrow strip goes through all steps before the next one starts.

use std::collections::BTreeMap;

use loopcast_ir::{Function, Op, Setting, Stmt};

use super::shape::{Shape, is_in, length};
use super::skew::Skew;
use super::{counter, counting, greatest, least, named, unless_testing};
use crate::restructure::stages::Stages;
use crate::rewrite::is_less;
use crate::symbolic::{Poly, Scope};
use crate::touch::touches;

/// What a strip's steps may take of a core's cache. Tests count in places.
const CACHED_BYTES: i128 = 640 << 10;
const CACHED_PLACES_IN_TESTS: i128 = 12;
/// Arrays that are fewer times as large stay in the cores' caches anyway.
const LEAST_CACHES: i128 = 8;
const LEAST_CACHES_IN_TESTS: i128 = 4;
/// Fewer steps at once save too little, and more hardly add to it.
const FEWEST_STEPS: i128 = 2;
const MOST_STEPS: i128 = 16;
const BLOCKS_PER_THREAD: i128 = 4;

/// The bytes that the sweeps stream through at each place.
fn bytes_at_a_place(function: &Function, outside: &Scope, shape: &Shape) -> Option<Poly> {
    let (nest, mut widest) = (shape.nest(), BTreeMap::new());
    for touch in touches(function, outside, &nest) {
        let Some(sweep) = shape.sweeps.iter().find(|it| !it.is_single && is_in(&touch, &it.looped)) else { continue };
        let moves = |counter| !super::shape::stride(&touch, counter).is_zero();
        let rows = touch.loops[2..].iter().filter(|it| moves(it.0)).map(|(_, start, end)| greatest(end - start, 1));
        if moves(sweep.looped.counter) && touch.row.iter().chain([&touch.offset]).all(|it| !it.reads(nest.counter)) {
            let bytes = Some(rows.fold(touch.bytes.into(), |bytes: Poly, count| bytes * count));
            let bytes = bytes.filter(|it| !touch.scope.varies(it, 1))?;
            widest.entry(touch.region).and_modify(|known: &mut Poly| {
                if bytes.degree() > known.degree() {
                    *known = bytes.clone();
                }
            });
            widest.entry(touch.region).or_insert(bytes);
        }
    }
    widest.into_values().reduce(|a, b| a + b)
}

pub fn run(function: &mut Function, stages: &mut Stages, shape: &Shape, skew: &Skew) -> Option<Vec<Stmt>> {
    let guard = &mut stages.guard;
    let ((lowest, width), bytes) = (shape.places(&guard.scope)?, bytes_at_a_place(function, &guard.scope, shape)?);
    let (start, end, slope) = (Poly::of(&shape.steps.start), Poly::of(&shape.steps.end), skew.slope.max(1));
    [&lowest, &width, &bytes].into_iter().for_each(|it| guard.protect(&it.expr()));
    let fitting = Poly::from(CACHED_BYTES).with(Op::FloorDiv, &greatest(bytes, 1));
    let least_cached = Poly::from(slope * FEWEST_STEPS + skew.spread() + 2);
    let usual_room = [&fitting - &least_cached, &width - &fitting * LEAST_CACHES];
    guard.scope.allows(&usual_room).then_some(())?;
    let in_tests = greatest(&least_cached, CACHED_PLACES_IN_TESTS);
    let cached = Poly::of(&crate::is_forced().select(&in_tests.expr(), &fitting.expr()));
    let cached = named(function, &mut guard.stmts, "cached", &cached);
    guard.at_least_zero(&(length(&shape.steps) - FEWEST_STEPS));
    guard.at_least_zero(&(&cached - least_cached));
    guard.at_least_zero(&(&width - &cached * unless_testing(LEAST_CACHES, LEAST_CACHES_IN_TESTS)));

    let mut stmts = Vec::new();
    let blocks = greatest(Poly::of(&Setting::Threads.read()), 1) * BLOCKS_PER_THREAD;
    let block = greatest(width.divided_up(&blocks), 2 * (slope + skew.spread()));
    let block = named(function, &mut stmts, "block", &block);
    let strip = named(function, &mut stmts, "strip", &greatest(cached.with(Op::FloorDiv, &3.into()), 1));
    // A block may lose half of its places at each edge.
    let lean = least(&cached - &strip, block.with(Op::FloorDiv, &2.into()) - skew.spread());
    let height = greatest(least(lean.with(Op::FloorDiv, &slope.into()), MOST_STEPS), 1);
    let height = named(function, &mut stmts, "height", &height);

    let [round, phase, number, part] = ["round", "phase", "tile", "part"].map(|name| counter(function, name));
    let (mut each_round, mut tile, mut each_part) = (Vec::new(), Vec::new(), Vec::new());
    let first = named(function, &mut each_round, "first", &(&start + &height * round));
    let last = named(function, &mut each_round, "last", &least(&first + &height, &end));
    let seam = named(function, &mut tile, "seam", &(lowest + &block * number));
    let from = named(function, &mut each_part, "from", &(&seam + &strip * part));
    let to = named(function, &mut each_part, "to", &least(&from + &strip, &seam + &block));
    each_part.push(shape.part(function, (&first, &last), |sweep, _| {
        let moved = skew.of(sweep, &(Poly::from(shape.steps.counter) - &first));
        let (from, to, edge) = (&from - &moved, &to - &moved, &seam + moved);
        let by_phase = |a: &Poly, b: &Poly| Poly::of(&is_less(phase, 1).select(&a.expr(), &b.expr()));
        (by_phase(&greatest(&from, &edge), &from), by_phase(&to, &least(&to, edge)))
    }));
    tile.push(Stmt::For(counting(part, &0.into(), &block.divided_up(&strip), each_part)));
    let tiles = counting(number, &0.into(), &(width.divided_up(&block) + 1), tile);
    let work = (&last - &first, length(&shape.steps) * 2);
    let launch = stages.launch_tiles(function, tiles, &shape.sweeps[shape.main].looped.origin, work);
    each_round.push(Stmt::For(counting(phase, &0.into(), &2.into(), vec![launch])));
    stmts.push(Stmt::For(counting(round, &0.into(), &(end - start).divided_up(&height), each_round)));
    let what = "skewed, so that several steps pass over each part of a large array while it is in the cache";
    stages.changes.push((shape.steps.origin.clone(), what.into()));
    Some(stmts)
}
