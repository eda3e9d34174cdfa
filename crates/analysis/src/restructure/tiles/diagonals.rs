//! Interleaving a few steps of a tile, each a place behind the one before, so that the core overlaps their recurrences.

use loopcast_ir::{Function, Op, Stmt, visit};

use super::shape::{clipped, with_own_variables};
use super::waves::Tile;
use super::{all_of, counter, counting, greatest, least, named};
use crate::rewrite::{has_loop, is_less, substitute, substitute_in, when};
use crate::symbolic::Poly;

/// The steps that cover the latency of a chain of floats, and of integers.
const FLOAT_STEPS: i128 = 8;
const INTEGER_STEPS: i128 = 4;
/// A longer body has enough to overlap by itself.
const MOST_STATEMENTS: usize = 60;

/// The tile in strips of steps. A strip in which only the main sweep has places goes along its diagonals.
pub fn interleaved(function: &mut Function, tile: &Tile) -> Option<Stmt> {
    let (shape, step) = (tile.shape, tile.shape.steps.counter);
    let main = &shape.sweeps[shape.main].looped;
    let (mut statements, mut has_floats) = (shape.opening.len(), false);
    visit::statements(&main.body, &mut |_| statements += 1);
    visit::nodes(&main.body, &mut |node| has_floats |= node.scalar().is_float());
    (!has_loop(&main.body) && statements <= MOST_STATEMENTS).then_some(())?;
    let count = if has_floats { FLOAT_STEPS } else { INTEGER_STEPS };

    let [strip, diagonal] = ["strip", "diagonal"].map(|name| counter(function, name));
    let mut body = Vec::new();
    let top = named(function, &mut body, "top", &(&tile.steps.0 + Poly::from(strip) * count));
    let bottom = named(function, &mut body, "bottom", &least(&top + count, &tile.steps.1));
    let range = |sweep: usize, at: &Poly| {
        let (from, to) = tile.range(sweep, at);
        let mut it = shape.sweeps[sweep].looped.clone();
        (it.start, it.end) = (substitute(&it.start, step, &at.expr()), substitute(&it.end, step, &at.expr()));
        let it = clipped(it, &from, &to);
        (Poly::of(&it.start), Poly::of(&it.end))
    };

    // Diagonal `d` has place `d - lag * k` of the strip's step `k`.
    let lag = tile.skew.slope + 1;
    let [begin, end, from, to] = ["begin", "end", "from", "to"].map(|name| counter(function, name));
    let is_alone = function.var("alone", loopcast_ir::Scalar::Bool);
    let (left, right) = tile.range(shape.main, &top);
    let right = right + (count - 1);
    for (var, value) in [(begin, &right), (end, &left), (from, &left), (to, &right)] {
        body.push(Stmt::Assign(var, value.expr()));
    }
    body.push(Stmt::Assign(is_alone, is_less(&top + (count - 1), &bottom)));
    let row = counter(function, "row");
    let (start, stop) = range(shape.main, &(&top + row));
    let (start, stop) = (start + Poly::from(row) * lag, stop + Poly::from(row) * lag);
    let others = (0..shape.sweeps.len()).filter(|sweep| *sweep != shape.main).map(|sweep| range(sweep, &(&top + row)));
    let survey = vec![
        Stmt::Assign(begin, least(begin, &start).expr()),
        Stmt::Assign(end, greatest(end, &stop).expr()),
        Stmt::Assign(from, greatest(from, start).expr()),
        Stmt::Assign(to, least(to, stop).expr()),
        Stmt::Assign(is_alone, all_of(others.map(|(start, end)| is_less(end - 1, start)).chain([is_alone.into()]))),
    ];
    body.push(Stmt::For(counting(row, &0.into(), &(&bottom - &top), survey)));

    let mut across = |is_tested: bool| {
        let row = counter(function, "row");
        let (at, place) = (&top + row, Poly::from(diagonal) - Poly::from(row) * lag);
        let mut point = [&shape.opening[..], &main.body].concat();
        substitute_in(&mut point, step, &at.expr());
        substitute_in(&mut point, main.counter, &place.expr());
        let (start, end) = range(shape.main, &at);
        if is_tested {
            point = vec![when(is_less(start - 1, &place).with(Op::And, &is_less(place, end)), point)];
        }
        let rows = if is_tested { &bottom - &top } else { count.into() };
        vec![with_own_variables(function, counting(row, &0.into(), &rows, point))]
    };
    let is_whole = is_less(Poly::from(from) - 1, diagonal).with(Op::And, &is_less(diagonal, to));
    let each = vec![Stmt::If(is_whole, across(false), across(true))];
    let along = Stmt::For(counting(diagonal, &begin.into(), &end.into(), each));
    body.push(Stmt::If(is_alone.into(), vec![along], vec![tile.in_order(function, (&top, &bottom))]));
    let strips = (&tile.steps.1 - &tile.steps.0).divided_up(count);
    Some(Stmt::For(counting(strip, &0.into(), &strips, body)))
}
