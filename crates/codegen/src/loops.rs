//! Questions about counted loops, and taking perfect nests apart.

use loopcast_analysis::rewrite::{exposed, jumps_out, may_trap, rename, simplify, size};
use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Reduction, scalar_reductions};
use loopcast_ir::{Expr, For, Function, MathMode, Op, Stmt, visit};

use crate::memory::{has_store, sites};
use crate::place::Place;

/// A loop of at most this many iterations is better unrolled than given lanes or threads.
pub const SHORT_TRIPS: i128 = 9;

/// The end less the start.
pub fn length(it: &For) -> Poly {
    Poly::of(&it.end) - Poly::of(&it.start)
}

/// Whether the trip count is a small constant.
pub fn is_short(it: &For) -> bool {
    length(it).as_constant().is_some_and(|trips| trips <= SHORT_TRIPS)
}

/// The condition that there is an iteration.
pub fn is_entered(it: &For) -> Expr {
    simplify(&it.start.with(Op::Lt, &it.end))
}

/// Where the iterations start that do not fill a whole group of `count`.
pub fn start_of_rest(it: &For, count: i64) -> Expr {
    let (length, count) = (length(it), i128::from(count));
    let rest = length.divide(&count.into()).1;
    let spare = if rest.is_zero() { rest } else { length.with(Op::Max, &0.into()).with(Op::Rem, &count.into()) };
    (Poly::of(&it.end) - spare).expr()
}

/// The same loop without its body.
pub fn header(it: &For) -> For {
    For { body: Vec::new(), start: it.start.clone(), end: it.end.clone(), origin: it.origin.clone(), ..*it }
}

/// The number of expression nodes in some statements.
pub fn weight(body: &[Stmt]) -> usize {
    let mut total = 0;
    visit::statements(body, &mut |stmt| total += 1 + stmt.expressions().into_iter().map(size).sum::<usize>());
    total
}

/// A copy of a loop that shares no private variable with it.
pub fn fresh_copy(function: &mut Function, it: &For, place: &Place) -> For {
    let shared = exposed(&it.body);
    let mut copy = [Stmt::For(it.clone())];
    let mut own = visit::assigned(&copy);
    own.retain(|var| *var == it.counter || !(shared.contains(var) || place.live.needs(*var)));
    rename(function, &mut copy, &own);
    let [Stmt::For(copy)] = copy else { unreachable!("renaming keeps the loop") };
    copy
}

/// Whether the bounds may be evaluated again after the body has run.
pub fn has_steady_bounds(it: &For) -> bool {
    let own = visit::assigned(&it.body);
    ![&it.start, &it.end].iter().any(|bound| bound.reads_any(|var| own.contains(&var)))
}

/// The loop's reductions, if its iterations are otherwise independent.
pub fn reductions_of(it: &For, place: &Place, math: MathMode) -> Option<Vec<Reduction>> {
    let is_free = it.step == 1 && (it.launch.is_some() || !has_store(&it.body)) && !jumps_out(&it.body);
    (is_free && has_steady_bounds(it)).then(|| scalar_reductions(&it.body, &place.live.after, math).ok()).flatten()
}

/// Whether iterations share nothing at all.
pub fn is_parallel(it: &For, place: &Place) -> bool {
    reductions_of(it, place, MathMode::Exact).is_some_and(|reductions| reductions.is_empty())
}

/// The loop that ends a body, with the assignments before it moved inside, if that means the same.
pub fn sole_inner_loop(outer: &For, place: &Place) -> Option<For> {
    let (Stmt::For(inner), before) = outer.body.split_last()? else { return None };
    let (set, set_inside, carried) = (visit::assigned(before), visit::assigned(&inner.body), exposed(&outer.body));
    let is_kept = |var| set_inside.contains(var) || carried.contains(var) || place.live.needs(*var);
    let stores: Vec<_> = sites(&inner.body).into_iter().filter(|site| site.writes).collect();
    let regions = place.regions.with(&outer.body);
    // Whoever asks may go on to evaluate the inner bounds although the outer loop is empty.
    let can_sink = !may_trap(&inner.start)
        && !may_trap(&inner.end)
        && before.iter().all(|stmt| matches!(stmt, Stmt::Assign(..) | Stmt::Assume(_)))
        && !set.iter().any(is_kept)
        && visit::read(before).is_disjoint(&set_inside)
        && ![&inner.start, &inner.end].iter().any(|bound| bound.reads_any(|var| set.contains(&var)))
        && !sites(before).iter().any(|load| stores.iter().any(|store| regions.may_meet(load, store)));
    can_sink.then(|| For { body: [before, &inner.body].concat(), ..header(inner) })
}

/// Parallel loops, each the whole body of the one before, whose bounds are all known before the first starts.
/// They may be nested in any order.
#[derive(Clone)]
pub struct Band {
    /// From the outermost, without bodies.
    pub loops: Vec<For>,
    pub body: Vec<Stmt>,
}

impl Band {
    /// The deepest band that starts with this loop.
    pub fn of(it: &For, place: &Place) -> Option<Self> {
        is_parallel(it, place).then_some(())?;
        let (mut loops, mut last, mut place) = (Vec::new(), it.clone(), place.clone());
        loop {
            loops.push(header(&last));
            let is_fixed =
                |inner: &For| !loops.iter().any(|it| inner.start.reads(it.counter) || inner.end.reads(it.counter));
            let Some(inner) = sole_inner_loop(&last, &place).filter(is_fixed) else { break };
            place = place.inside_loop(&For { body: vec![Stmt::For(inner.clone())], ..header(&last) });
            if !is_parallel(&inner, &place) {
                break;
            }
            last = inner;
        }
        Some(Self { loops, body: last.body })
    }

    /// The loops at these places, nested in this order around the body.
    pub fn nested(&self, order: &[usize]) -> Vec<Stmt> {
        let wrap = |body, at: &usize| vec![Stmt::For(For { body, ..header(&self.loops[*at]) })];
        order.iter().rev().fold(self.body.clone(), wrap)
    }
}
