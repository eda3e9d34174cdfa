//! Interleaving a few steps of a tile, each a place behind the one before, so that the core overlaps their recurrences.

use loopcast_ir::{Expr, Function, Op, Stmt, visit};

use super::shape::with_own_variables;
use super::waves::Tile;
use super::{counter, counting, greatest, least, named};
use crate::rewrite::{has_loop, is_less, rename, substitute_in, when};
use crate::symbolic::Poly;

/// The steps that cover the latency of a chain of floats, and of integers.
const FLOAT_STEPS: i128 = 8;
const INTEGER_STEPS: i128 = 4;
/// A longer body has enough to overlap by itself.
const MOST_STATEMENTS: usize = 60;

/// The tile in strips of steps. Diagonal `d` of a strip has the moved place `d - k` of its step `k`. The diagonals that only
/// the main sweep has places on, and has in every step, run one by one. What comes before and after them keeps its order.
pub fn interleaved(function: &mut Function, tile: &Tile) -> Option<Stmt> {
    let (shape, step) = (tile.shape, tile.shape.steps.counter);
    let main = &shape.sweeps[shape.main].looped;
    let (mut statements, mut has_floats) = (shape.opening.len(), false);
    visit::statements(&main.body, &mut |_| statements += 1);
    visit::nodes(&main.body, &mut |node| has_floats |= node.scalar().is_float());
    let is_straight = |bound: &Expr| Poly::of(bound).linear_in(step).is_some();
    let has_straight_edges = shape.sweeps.iter().all(|it| is_straight(&it.looped.start) && is_straight(&it.looped.end));
    (!has_loop(&main.body) && statements <= MOST_STATEMENTS && has_straight_edges).then_some(())?;
    let count = if has_floats { FLOAT_STEPS } else { INTEGER_STEPS };

    let [strip, half, diagonal] = ["strip", "half", "diagonal"].map(|name| counter(function, name));
    let mut body = Vec::new();
    let top = named(function, &mut body, "top", &(&tile.steps.0 + Poly::from(strip) * count));
    let bottom = named(function, &mut body, "bottom", &least(&top + count, &tile.steps.1));
    // The diagonal on which a straight edge crosses the first step, and the last.
    let crossings = |sweep: usize, edge: &Expr| {
        [0, count - 1].map(|k| Poly::of(edge).with_var(step, &(&top + k)) + tile.moved(sweep, &(&top + k)) + k)
    };
    let ([first, last], [start, end]) = (crossings(shape.main, &main.start), crossings(shape.main, &main.end));
    let mut from = greatest(greatest(first, last), &tile.places.0 + (count - 1));
    let mut to = least(least(start, end), &tile.places.1);
    for (number, other) in shape.sweeps.iter().enumerate().filter(|(number, _)| *number != shape.main) {
        let ([a, b], [c, d]) = (crossings(number, &other.looped.start), crossings(number, &other.looped.end));
        if number < shape.main { from = greatest(from, greatest(c, d)) } else { to = least(to, least(a, b)) }
    }
    let from = named(function, &mut body, "from", &from);
    let to = is_less(&top + (count - 1), &bottom).select(&greatest(to, &from).expr(), &from.expr());
    let to = named(function, &mut body, "to", &Poly::of(&to));

    let points = (0..count).flat_map(|k| {
        let mut point = [&shape.opening[..], &main.body].concat();
        substitute_in(&mut point, step, &(&top + k).expr());
        substitute_in(
            &mut point,
            main.counter,
            &(Poly::from(diagonal) - k - tile.moved(shape.main, &(&top + k))).expr(),
        );
        let own = visit::assigned(&point);
        rename(function, &mut point, &own);
        point
    });
    let along = counting(diagonal, &from, &to, points.collect());
    let is_first = is_less(half, 1);
    let edge = shape.part(function, (&top, &bottom), |sweep, _| {
        let ((left, right), k) = (tile.range(sweep, &step.into()), Poly::from(step) - &top);
        let place = |diagonal: &Poly| diagonal - &k - tile.moved(sweep, &step.into());
        let by_half = |a: &Poly, b: &Poly| Poly::of(&is_first.select(&a.expr(), &b.expr()));
        (by_half(&left, &greatest(&left, place(&to))), by_half(&least(&right, place(&from)), &right))
    });
    let halves =
        vec![edge, when(is_first.with(Op::And, &is_less(&from, &to)), vec![with_own_variables(function, along)])];
    body.push(Stmt::For(counting(half, &0.into(), &2.into(), halves)));
    Some(Stmt::For(counting(strip, &0.into(), &(&tile.steps.1 - &tile.steps.0).divided_up(count), body)))
}
