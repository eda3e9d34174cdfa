//! Judging a versioned loop: it is a launch, or something stands in the way.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{For, Function, MathMode, Op, Origin, Scalar, Stmt, Var, visit};

use crate::dependence::{Clause, Question, may_conflict};
use crate::footprint::{Extent, Span, footprints};
use crate::guard::Guard;
use crate::overlap::{require_apart, uses, watch_loads};
use crate::reduction::{Carried, histogram_of, may_reorder, scalar_reductions};
use crate::rewrite::{has_requirement, jumps_out};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch, guard_loads, touches};
use crate::{Launch, Reduction};

/// A loop with more pairs of accesses to compare is left in order.
pub const MOST_PAIRS: usize = 20_000;

/// A guard is of no use if it only passes for fewer iterations than this.
const USEFUL_TRIPS: i128 = 64;

/// Why a loop is no launch.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// Its trip count is not known when it starts.
    Uncounted,
    /// It may leave early.
    Exit,
    /// It is too large to analyse.
    Size,
    Carried(Carried),
    /// Two accesses may meet.
    Conflict(Box<Conflict>),
    /// Nothing bounds where this access goes.
    Unbounded(Origin),
    /// A loop that would have to be undone writes through a table of rows.
    Irreversible,
}

/// Two accesses that may touch the same byte, the earlier first.
#[derive(Clone, Debug)]
pub struct Conflict {
    /// Each with whether it writes.
    pub accesses: [(Origin, bool); 2],
    pub region: Region,
    pub distance: Option<i128>,
    /// Whether it is up to the data.
    pub is_irregular: bool,
    /// Whether fast maths would make it a reduction.
    pub is_rounded: bool,
}

/// What a loop is judged by, besides its own code.
pub struct Court<'a> {
    pub math: MathMode,
    /// The variables that are needed after the loop.
    pub live: &'a BTreeSet<Var>,
    /// Polynomials that are probably not negative. They keep a guard that can never pass from being chosen.
    pub hints: &'a [Poly],
}

/// The reductions of a loop inside a launch, if its iterations are otherwise independent with no further guard.
pub fn independence(
    function: &Function,
    scope: &Scope,
    it: &For,
    live: &BTreeSet<Var>,
    math: MathMode,
) -> Option<Vec<Reduction>> {
    let reductions = scalar_reductions(&it.body, live, math).ok().filter(|_| !jumps_out(&it.body))?;
    let all = touches(function, scope, it);
    let writes = || all.iter().filter(|touch| touch.writes);
    let is_free = writes().count() * all.len() <= MOST_PAIRS
        && !writes().any(|touch| touch.region == Region::Unknown)
        && !writes().any(|a| all.iter().any(|b| may_conflict(a, b) || (!b.writes && may_conflict(b, a))));
    is_free.then_some(reductions)
}

impl Court<'_> {
    /// Makes a loop a launch, adding what that needs to the guard. Also says whether the guard may well fail.
    pub fn judge(
        &self,
        function: &mut Function,
        guard: &mut Guard,
        root: &mut For,
    ) -> Result<(Launch, bool), Obstacle> {
        if jumps_out(&root.body) {
            return Err(Obstacle::Exit);
        }
        let mut reductions = scalar_reductions(&root.body, self.live, self.math).map_err(Obstacle::Carried)?;
        let (start, end) = (Poly::of(&root.start), Poly::of(&root.end));
        guard.at_least_zero(&(&end - &start - 1));

        let range = (function.var("from", Scalar::Index), function.var("to", Scalar::Index));
        let (whole, loaded) = (root.clone(), guard.stmts.clone());
        let mut all = guard_loads(function, &guard.scope, &loaded);
        all.extend(touches(function, &guard.scope, &whole));
        let clauses = self.separate(guard, &all, &whole, &mut reductions)?;
        for clause in &clauses {
            let condition = clause.iter().map(Poly::not_negative).reduce(|a, b| a.with(Op::Or, &b));
            let condition = condition.expect("a clause is not empty");
            guard.note(format!("`{}`", crate::explain::plainly(function, &condition)));
            guard.require(&condition);
        }

        let part = For { start: range.0.into(), end: range.1.into(), ..whole.clone() };
        let mut scope = guard.scope.clone();
        [Poly::from(range.0) - &start, &end - range.1].into_iter().for_each(|fact| scope.add_fact(fact));
        let mut all = guard_loads(function, &guard.scope, &loaded);
        let in_guard = all.len();
        all.extend(touches(function, &scope, &part));
        let measured: Vec<_> = all.iter().map(|touch| (touch, Extent::of(function, touch))).collect();
        let unknown = unknown_loads(&measured, &whole)?;
        let uses = uses(guard, &measured, |span| span.over(range, &start, &end));

        let is_histogram = |view: &Var| {
            reductions.iter().any(|it| matches!(it, Reduction::Histogram { view: own, .. } if own == view))
        };
        let spans: BTreeMap<Var, Span> = (uses.iter())
            .filter_map(
                |(region, used)| if let Region::View(view) = region { Some((*view, used.span.clone()?)) } else { None },
            )
            .collect();
        let written: Vec<_> =
            spans.clone().into_iter().filter(|(view, _)| uses[&Region::View(*view)].is_written).collect();
        watch_loads(function, guard, &mut root.body, &unknown, &written);
        let writes_rows = |only_if_read: bool| {
            let is_read = |used: &crate::overlap::Use| !only_if_read || used.touches.iter().any(|it| !it.writes);
            uses.iter().any(|(region, used)| matches!(region, Region::Rows(_)) && used.is_written && is_read(used))
        };
        let speculative = has_requirement(&root.body);
        if (speculative && writes_rows(true)) || (!unknown.is_empty() && writes_rows(false)) {
            return Err(Obstacle::Irreversible);
        }
        let mut restore = Vec::new();
        for (view, span) in written.iter().filter(|(view, _)| speculative && !is_histogram(view)) {
            let used = &uses[&Region::View(*view)];
            // Running the original again mends whatever it only writes.
            if !unknown.is_empty() || used.touches.iter().any(|touch| !touch.writes) {
                used.require_readable(function, guard, *view, span, &whole);
                restore.push((*view, span.start.expr(), span.end.expr()));
            }
        }
        require_apart(function, guard, &uses, &whole, !speculative);

        let spans = spans.into_iter().map(|(view, span)| (view, (span.start.expr(), span.end.expr()))).collect();
        let footprints = footprints(&scope, &measured[in_guard..]);
        let is_doubtful = clauses.iter().any(|clause| clause.len() > 1);
        Ok((Launch { range, reductions, footprints, speculative, restore, spans }, is_doubtful))
    }

    /// Finds the conditions under which no two iterations touch a byte that one of them writes, but for histograms.
    fn separate(
        &self,
        guard: &Guard,
        all: &[Touch],
        root: &For,
        reductions: &mut Vec<Reduction>,
    ) -> Result<Vec<Clause>, Obstacle> {
        if all.iter().filter(|touch| touch.writes).count() * all.len() > MOST_PAIRS {
            return Err(Obstacle::Size);
        }
        let mut likely = guard.scope.clone();
        self.hints.iter().for_each(|hint| likely.add_fact(hint.clone()));
        let long_enough = Poly::of(&root.end) - Poly::of(&root.start) - USEFUL_TRIPS;
        if likely.allows(std::slice::from_ref(&long_enough)) {
            likely.add_fact(long_enough);
        }
        let mut clauses = Vec::new();
        let mut worst: Option<Box<Conflict>> = None;
        for region in all.iter().map(|touch| touch.region).collect::<BTreeSet<_>>() {
            let members: Vec<_> = all.iter().filter(|touch| touch.region == region).collect();
            let mut conflict = match separate_region(&likely, &members, &clauses) {
                Ok(more) => {
                    clauses = more;
                    continue;
                }
                Err(conflict) => conflict,
            };
            if let (Region::View(view), Some(op)) = (region, histogram_of(&root.body, &members)) {
                conflict.is_rounded = !may_reorder(op, members[0].element, self.math);
                if !conflict.is_rounded {
                    reductions.push(Reduction::Histogram { view, element: members[0].element, op });
                    continue;
                }
            }
            if worst.as_ref().is_none_or(|known| known.is_irregular && !conflict.is_irregular) {
                worst = Some(conflict);
            }
        }
        worst.map_or(Ok(clauses), |conflict| Err(Obstacle::Conflict(conflict)))
    }
}

/// Adds to `known` the conditions that keep the accesses to one region apart.
fn separate_region(likely: &Scope, members: &[&Touch], known: &[Clause]) -> Result<Vec<Clause>, Box<Conflict>> {
    let is_likely = |need: &Poly| likely.allows(std::slice::from_ref(need));
    let mut clauses = known.to_vec();
    let mut pairs: Vec<_> = members.iter().flat_map(|a| members.iter().map(move |b| (*a, *b))).collect();
    // A read of an earlier write explains most.
    pairs.sort_by_key(|(earlier, later)| (is_irregular(earlier) || is_irregular(later), later.writes, !earlier.writes));
    for (earlier, later) in pairs.into_iter().filter(|(_, later)| !later.loops.is_empty()) {
        let Some(mut question) = Question::new(earlier, later) else { continue };
        let is_settled = question.settle(Some(&is_likely)).is_some_and(|more| {
            let count = clauses.len();
            more.into_iter().for_each(|clause| clauses.extend((!clauses.contains(&clause)).then_some(clause)));
            clauses.len() == count || can_all_hold(likely, &clauses, &mut Vec::new())
        });
        if !is_settled {
            return Err(Box::new(Conflict {
                accesses: [earlier, later].map(|touch| (touch.access.origin.clone(), touch.writes)),
                region: earlier.region,
                distance: question.distance(),
                is_irregular: is_irregular(earlier) || is_irregular(later),
                is_rounded: false,
            }));
        }
    }
    Ok(clauses)
}

fn can_all_hold(scope: &Scope, clauses: &[Clause], chosen: &mut Vec<Poly>) -> bool {
    let Some((clause, rest)) = clauses.split_first() else { return true };
    clauses.iter().filter(|clause| clause.len() > 1).count() <= 8
        && clause.iter().any(|option| {
            chosen.push(option.clone());
            let holds = scope.allows(chosen) && can_all_hold(scope, rest, chosen);
            chosen.pop();
            holds
        })
}

/// Whether the data decides where an access goes.
fn is_irregular(touch: &Touch) -> bool {
    let from_data = |poly: &Poly| poly.reads_any(|var| touch.scope.is_data(var, 1));
    let in_ragged_loop = touch.loops.iter().any(|(counter, start, _)| touch.offset.reads(*counter) && from_data(start));
    touch.region == Region::Unknown || from_data(&touch.offset) || touch.row.iter().any(from_data) || in_ragged_loop
}

/// The loads that have no footprint. It is an obstacle if anything else has none.
fn unknown_loads(measured: &[(&Touch, Extent)], root: &For) -> Result<Vec<Stmt>, Obstacle> {
    let (mut locals, mut escapes) = (BTreeSet::new(), false);
    visit::statements(&root.body, &mut |stmt| {
        if let Stmt::Local(view, ..) = stmt {
            locals.insert(*view);
        }
        if let Stmt::Assign(_, value) | Stmt::Store(_, value) = stmt {
            escapes |= value.scalar() == Scalar::Ptr
                && value.as_load().is_none()
                && value.reads_any(|var| locals.contains(&var));
        }
    });
    let mut loads = Vec::new();
    for (touch, extent) in measured.iter().filter(|it| !matches!(it.0.region, Region::Private(_))) {
        if extent.span.is_some() && (extent.rows.is_some() || !matches!(touch.region, Region::Rows(_))) {
            continue;
        }
        if escapes || measured.iter().any(|(other, _)| other.writes && other.region == touch.region) {
            return Err(Obstacle::Unbounded(touch.access.origin.clone()));
        }
        loads.push(touch.stmt.clone());
    }
    Ok(loads)
}
