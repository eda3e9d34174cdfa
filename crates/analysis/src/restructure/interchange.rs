//! Moving a parallel inner loop outside the sequential loops around it.
//!
//! If the loop is a launch in its new place, then all accesses that conflict are in one of its iterations, where they
//! keep their order.

use loopcast_ir::{Expr, For, Function, Op, Origin, Scalar, Stmt, visit};

use super::launched;
use crate::cost::typical_ticks;
use crate::judge::Court;
use crate::planner::Version;
use crate::rewrite::{exposed, has_loop, may_trap};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch, touches};
use crate::version::Nest;
use crate::{Launch, Reduction};

/// The statements on the way to the inner loop are done again for each of its iterations, so they must be cheap.
const MOST_REPEATED_TICKS: f64 = 60.0;

/// A loop that is known to be shorter is no use as a launch.
const FEWEST_TRIPS: i128 = 16;

/// The width of a strip: a run that is long enough for the processor to fetch ahead.
const STRIP_BYTES: i128 = 2048;

/// A nest with an inner loop outermost.
pub struct Turn {
    pub root: For,
    pub change: (Origin, String),
}

/// The nest with the first of its turns that is a launch.
pub fn turned(function: &mut Function, court: &Court, nest: &Nest) -> Option<Version> {
    turns(function, &nest.guard.scope, &nest.root).into_iter().find_map(|Turn { root, change }| {
        let mut nest = Nest { root, ..nest.clone() };
        [&nest.root.start, &nest.root.end].into_iter().for_each(|bound| nest.guard.protect(bound));
        let mut version = launched(function, court, nest).ok().filter(|it| it.launches.iter().all(is_free_of_order))?;
        version.changes.push(change);
        Some(version)
    })
}

/// Whether a launch's results are the same in whatever order its innermost iterations are met.
pub fn is_free_of_order(launch: &Launch) -> bool {
    launch.reductions.iter().all(|it| matches!(it, Reduction::Fold { .. }))
}

/// The body that comes last in a body: that of a loop, or of a branch without `else`.
fn last_body(body: &mut [Stmt]) -> Option<&mut Vec<Stmt>> {
    match body.last_mut()? {
        Stmt::For(it) => Some(&mut it.body),
        Stmt::If(_, first, second) if second.is_empty() => Some(first),
        _ => None,
    }
}

/// The ways to turn a nest that would pay, the outermost loop first. Only a judge can tell which are valid.
pub fn turns(function: &mut Function, outside: &Scope, root: &For) -> Vec<Turn> {
    let assigned = visit::assigned(&root.body);
    let carried = &assigned & &exposed(&root.body);
    let all = touches(function, outside, root);
    let (mut turns, mut repeated) = (Vec::new(), Vec::new());
    let (mut body, mut scope) = (&root.body, outside.inside_loop(root));
    for depth in 0.. {
        let Some((last, before)) = body.split_last() else { break };
        repeated.extend_from_slice(before);
        let is_pure = before.iter().all(|it| matches!(it, Stmt::Assign(..) | Stmt::Assume(_) | Stmt::Require(_)));
        // What is set on the way must be set there alone, afresh each time.
        let inner = visit::assigned(std::slice::from_ref(last));
        let is_fresh = visit::assigned(&repeated).iter().all(|var| !inner.contains(var) && !carried.contains(var));
        let reads_carried = !visit::read(before).is_disjoint(&inner)
            || last.expressions().iter().any(|it| it.reads_any(|var| inner.contains(&var)));
        if !is_pure || !is_fresh || reads_carried || typical_ticks(&repeated) > MOST_REPEATED_TICKS {
            break;
        }
        match last {
            Stmt::For(it) => turns.extend(turn(function, root, depth, it, &scope, &all)),
            Stmt::If(_, _, second) if second.is_empty() => {}
            _ => break,
        }
        (body, scope) = (last.bodies()[0], scope.inside(last, 0));
    }
    turns
}

/// Moves out the loop that ends the body at some depth. `scope` is what holds around that loop.
fn turn(function: &mut Function, root: &For, depth: usize, inner: &For, scope: &Scope, all: &[Touch]) -> Option<Turn> {
    let (start, end) = (Poly::of(&inner.start), Poly::of(&inner.end));
    let is_from_data = [&start, &end].iter().any(|bound| bound.reads_any(|var| scope.is_data(var, 1)));
    if is_from_data || (&end - &start).as_constant().is_some_and(|trips| trips < FEWEST_TRIPS) {
        return None;
    }
    let slope = |touch: &Touch, it: &For| touch.offset.split(&it.counter.into()).0;
    let is_long = |slope: Poly| slope.as_constant().is_none_or(|bytes| bytes.abs() >= 64);
    // Walking down the columns of a large array would waste most of each fetch.
    let streamed = all.iter().filter(|touch| {
        let crosses_rows = is_long(slope(touch, root)) || matches!(touch.region, Region::Rows(_));
        !has_loop(&inner.body) && touch.offset.reads(inner.counter) && !is_long(slope(touch, inner)) && crosses_rows
    });
    let element = streamed.map(|touch| touch.bytes).min();
    let is_rectangle = !scope.varies(&start, 1) && !scope.varies(&end, 1);

    let mut turned = root.clone();
    let body = (0..depth).try_fold(&mut turned.body, |body, _| last_body(body))?;
    body.pop();
    let (root, what) = if is_rectangle && element.is_none() {
        body.extend(inner.body.iter().cloned());
        (For { body: vec![Stmt::For(turned)], ..inner.clone() }, "moved outside the sequential loop around it")
    } else {
        let width = if has_loop(&inner.body) { FEWEST_TRIPS } else { STRIP_BYTES / element.unwrap_or(8) };
        let (lowest, length) = scope.span_of(inner)?;
        let strip = function.var("strip", Scalar::Index);
        let first = lowest + Poly::from(strip) * width;
        let own_start = if scope.varies(&start, 1) { first.with(Op::Max, &start) } else { first.clone() };
        let own_end = (first + width).with(Op::Min, &end);
        body.push(Stmt::For(For { start: own_start.expr(), end: own_end.expr(), ..inner.clone() }));
        let strips = (length + (width - 1)).with(Op::FloorDiv, &width.into()).expr();
        let strips = For::new(strip, Expr::index(0), strips, vec![Stmt::For(turned)]);
        (
            For { origin: inner.origin.clone(), ..strips },
            "cut into strips, each of which goes through the sequential loop around it",
        )
    };
    (!may_trap(&root.start) && !may_trap(&root.end)).then(|| Turn { root, change: (inner.origin.clone(), what.into()) })
}
