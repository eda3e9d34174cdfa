//! Splitting a range at the one iteration that writes what the others read, such as the pivot row of an elimination.

use std::collections::BTreeSet;

use loopcast_ir::{For, Function, Op, Stmt, Var};

use super::has_histogram;
use super::stages::Stages;
use crate::judge::{Court, independence};
use crate::planner::Version;
use crate::rewrite::{exposed, has_loop, rename};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch, touches};
use crate::version::Nest;

/// The nest as a launch on each side of its pivot, with that iteration between them.
pub fn split(function: &mut Function, court: &Court, nest: &Nest, region: Region) -> Option<Version> {
    let all = touches(function, &nest.guard.scope, &nest.root);
    let pivot = pivot(&nest.root, all.iter().filter(|touch| touch.region == region).collect())?;
    let mut stages = Stages::new(function, court, nest, false)?;
    let mut root = nest.root.clone();
    let inside = stages.guard.scope.inside_loop(&root);
    let lasting = &exposed(&root.body) | court.live;
    inside.expand(&mut root.body, &mut |stmt, scope| match &stmt {
        Stmt::For(it) if !has_loop(&it.body) => split_inner(function, court, scope, it, &lasting).unwrap_or(vec![stmt]),
        _ => vec![stmt],
    });
    let [below, middle, above] = thirds(&root, &pivot);
    let middle = Stmt::For(stages.apart(function, middle));
    let mut launch = |half: For| match stages.guard.scope.decides(&half.start.with(Op::Lt, &half.end), false) {
        true => Some(None),
        false => stages.launch(function, half, |launch| !has_histogram(launch)).map(Some),
    };
    let body = [launch(below)?, Some(middle), launch(above)?].into_iter().flatten().collect();
    stages.changes.push((root.origin, "split around the one iteration that writes what the others read".into()));
    Some(stages.finish(function, body))
}

/// An inner loop in three parts, if that frees the two long ones.
fn split_inner(
    function: &mut Function,
    court: &Court,
    scope: &Scope,
    it: &For,
    live: &BTreeSet<Var>,
) -> Option<Vec<Stmt>> {
    let pivot = pivot(it, touches(function, scope, it).iter().collect())?;
    let is_free = |it: &For| independence(function, scope, it, live, court.math).is_some();
    let parts = thirds(it, &pivot);
    (!is_free(it) && is_free(&parts[0]) && is_free(&parts[2])).then_some(())?;
    let mut parts = parts.map(Stmt::For);
    parts.chunks_mut(1).for_each(|part| _ = rename(function, part, &[it.counter].into()));
    Some(parts.into())
}

/// The loop before, at and after a value of its counter, which need not be in its range.
fn thirds(it: &For, pivot: &Poly) -> [For; 3] {
    let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
    let (from, to) = (|at: &Poly| at.with(Op::Max, &start), |at: &Poly| at.with(Op::Min, &end));
    [(start.clone(), to(pivot)), (from(pivot), to(&(pivot + 1))), (from(&(pivot + 1)), end.clone())]
        .map(|(start, end)| For { start: start.expr(), end: end.expr(), ..it.clone() })
}

/// The value of the counter at which a store meets a load that does not move with it.
fn pivot(it: &For, all: Vec<&Touch>) -> Option<Poly> {
    let meeting = |store: &Touch, load: &Touch| {
        let (written, read) = match (&store.row, &load.row) {
            (Some(written), Some(read)) if written.reads(it.counter) => (written, read),
            _ => (&store.offset, &load.offset),
        };
        let (slope, rest) = written.linear_in(it.counter).filter(|_| !read.reads(it.counter))?;
        let (pivot, left_over) = (read - rest).divide(Some(&slope).filter(|slope| !slope.is_zero())?);
        (left_over.is_zero() && !load.scope.varies(&pivot, load.scope.rank(it.counter))).then_some(pivot)
    };
    let loads = |region: Region| all.iter().filter(move |touch| !touch.writes && touch.region == region);
    all.iter().filter(|touch| touch.writes).find_map(|store| loads(store.region).find_map(|load| meeting(store, load)))
}
