//! Judging a versioned loop: it is a launch, or something stands in the way.

use std::collections::BTreeSet;

use loopcast_ir::{For, Function, MathMode, Op, Origin, Scalar, Stmt, Var, visit};

use crate::dependence::{Clause, Question, may_conflict};
use crate::footprint::{Measured, Part, Span};
use crate::guard::{Guard, hoist_requirements};
use crate::overlap::{require_apart, spans, watch_loads};
use crate::reduction::{Carried, histogram_of, may_reorder, scalar_reductions};
use crate::rewrite::{Live, exposed, has_requirement, jumps_out, remove_dead_code, rename};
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
    /// It might have to be undone, and what it overwrites cannot be saved.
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
    let is_free = pairs_in(&all) <= MOST_PAIRS
        && !writes().any(|touch| touch.region == Region::Unknown)
        && !writes().any(|a| all.iter().any(|b| may_conflict(a, b) || (!b.writes && may_conflict(b, a))));
    is_free.then_some(reductions)
}

/// How many pairs of accesses have to be compared.
pub fn pairs_in(all: &[Touch]) -> usize {
    let shared = all.iter().filter(|touch| touch.writes && !matches!(touch.region, Region::Private(_)));
    shared.map(|store| all.iter().filter(|other| other.region == store.region).count()).sum()
}

impl Court<'_> {
    /// Makes a loop a launch, adding what that needs to the guard. Another launch may have to come before it.
    pub fn judge(
        &self,
        function: &mut Function,
        guard: &mut Guard,
        mut root: For,
    ) -> Result<Vec<(For, Launch)>, Obstacle> {
        guard.at_least_zero(&(Poly::of(&root.end) - Poly::of(&root.start) - 1));
        let reductions = self.require_independent(function, guard, &root)?;
        let (whole, loaded) = (root.clone(), guard.stmts.clone());
        let part = Part::of(function, &whole);
        let measured = part.measure(function, &guard.scope, &loaded);
        let unknown = unknown_loads(&measured, &whole)?;
        let uses = part.uses(guard, &measured);
        let is_histogram = |view: Var| {
            reductions.iter().any(|it| matches!(it, Reduction::Histogram { view: own, .. } if *own == view))
        };
        let written: Vec<_> =
            spans(&uses).into_iter().filter(|(view, _)| uses[&Region::View(*view)].is_written).collect();
        let rows_written = || uses.iter().filter(|(region, used)| matches!(region, Region::Rows(_)) && used.is_written);
        if !unknown.is_empty() && rows_written().next().is_some() {
            return Err(Obstacle::Irreversible);
        }
        watch_loads(function, guard, &mut root.body, &unknown, &written);
        let may_fail = has_requirement(&root.body);
        require_apart(function, guard, &uses, &whole, !may_fail);
        if may_fail {
            hoist_requirements(guard.scope.inside_loop(&root), &mut root.body);
        }

        // Running the original again mends whatever it only writes.
        let at_risk: Vec<_> = (written.iter())
            .filter(|(view, _)| {
                may_fail && !is_histogram(*view) && uses[&Region::View(*view)].touches.iter().any(|it| it.writes)
            })
            .filter(|(view, _)| !unknown.is_empty() || uses[&Region::View(*view)].is_read())
            .collect();
        let launch = part.launch(&guard.scope, &measured, &uses, reductions);
        let mut undoing = guard.clone();
        let is_readable = |(view, span): &&(Var, Span)| {
            uses[&Region::View(*view)].require_readable(function, &mut undoing, *view, span, &whole)
        };
        let can_undo = at_risk.iter().all(is_readable) && !(may_fail && rows_written().any(|(_, used)| used.is_read()));
        if can_undo {
            *guard = undoing;
            let restore = at_risk.iter().map(|(view, span)| (*view, span.start.expr(), span.end.expr())).collect();
            return Ok(vec![(root, Launch { speculative: may_fail, restore, ..launch })]);
        }
        let inspector = inspector(function, &guard.scope, &mut root).ok_or(Obstacle::Irreversible)?;
        let inspection = Court { live: &BTreeSet::new(), ..*self }.judge_stage(function, guard, &inspector)?;
        Ok(vec![(inspector, inspection), (root, launch)])
    }

    /// As `judge`, for one of several loops whose guard keeps all their regions apart already.
    pub fn judge_stage(&self, function: &mut Function, guard: &mut Guard, root: &For) -> Result<Launch, Obstacle> {
        let reductions = self.require_independent(function, guard, root)?;
        let part = Part::of(function, root);
        let measured = part.measure(function, &guard.scope, &[]);
        unknown_loads(&measured, root)?;
        let launch = part.launch(&guard.scope, &measured, &part.uses(guard, &measured), reductions);
        Ok(Launch { speculative: has_requirement(&root.body), ..launch })
    }

    /// Has the guard make sure that iterations share nothing but the reductions that this returns.
    fn require_independent(
        &self,
        function: &Function,
        guard: &mut Guard,
        root: &For,
    ) -> Result<Vec<Reduction>, Obstacle> {
        if jumps_out(&root.body) {
            return Err(Obstacle::Exit);
        }
        let mut reductions = scalar_reductions(&root.body, self.live, self.math).map_err(Obstacle::Carried)?;
        let mut all = guard_loads(function, &guard.scope, &guard.stmts);
        all.extend(touches(function, &guard.scope, root));
        let (clauses, conflicts) = self.separate(guard, &all, root)?;
        let mut worst: Option<Box<Conflict>> = None;
        for mut conflict in conflicts {
            let members: Vec<_> = all.iter().filter(|touch| touch.region == conflict.region).collect();
            if let (Region::View(view), Some(op)) = (conflict.region, histogram_of(&root.body, &members)) {
                conflict.is_rounded = !may_reorder(op, members[0].element, self.math);
                if !conflict.is_rounded {
                    reductions.push(Reduction::Histogram { view, element: members[0].element, op });
                    continue;
                }
            }
            if worst.as_ref().is_none_or(|known| known.is_irregular && !conflict.is_irregular) {
                worst = Some(Box::new(conflict));
            }
        }
        worst.map_or(Ok(()), |conflict| Err(Obstacle::Conflict(conflict)))?;
        require_clauses(function, guard, clauses);
        Ok(reductions)
    }

    /// The views in which iterations may conflict. The guard sees to the others. Gives `None` if a conflict is in no view, or
    /// with what the guard has loaded.
    pub fn contested_views(&self, function: &Function, guard: &mut Guard, root: &For) -> Option<BTreeSet<Var>> {
        let (loaded, own) = (guard_loads(function, &guard.scope, &guard.stmts), touches(function, &guard.scope, root));
        let (clauses, conflicts) = self.separate(guard, &[&loaded[..], &own].concat(), root).ok()?;
        let is_overwritten = |load: &Touch| own.iter().any(|store| may_conflict(load, store));
        let view_of = |conflict: &Conflict| match conflict.region {
            Region::View(view) if !loaded.iter().any(|it| it.region == conflict.region && is_overwritten(it)) => {
                Some(view)
            }
            _ => None,
        };
        let views = conflicts.iter().map(view_of).collect::<Option<_>>()?;
        require_clauses(function, guard, clauses);
        Some(views)
    }

    /// Finds the conditions under which no two iterations touch a byte that one of them writes, and a conflict in each region
    /// that has none.
    fn separate(&self, guard: &Guard, all: &[Touch], root: &For) -> Result<(Vec<Clause>, Vec<Conflict>), Obstacle> {
        if pairs_in(all) > MOST_PAIRS {
            return Err(Obstacle::Size);
        }
        let mut likely = guard.scope.clone();
        let long_enough = Poly::of(&root.end) - Poly::of(&root.start) - USEFUL_TRIPS;
        let mut hints = Vec::new();
        for hint in self.hints.iter().chain([&long_enough]) {
            if likely.allows(std::slice::from_ref(hint)) {
                likely.add_fact(hint.clone());
                hints.push(hint.clone());
            }
        }
        let (mut clauses, mut conflicts) = (Vec::new(), Vec::new());
        for region in all.iter().map(|touch| touch.region).collect::<BTreeSet<_>>() {
            let members: Vec<_> = all.iter().filter(|touch| touch.region == region).collect();
            match separate_region(&likely, &hints, &members, &clauses) {
                Ok(more) => clauses = more,
                Err(conflict) => conflicts.push(*conflict),
            }
        }
        Ok((clauses, conflicts))
    }
}

pub fn require_clauses(function: &Function, guard: &mut Guard, clauses: Vec<Clause>) {
    for clause in clauses {
        let condition = clause.iter().map(Poly::not_negative).reduce(|a, b| a.with(Op::Or, &b));
        let condition = condition.expect("a clause is not empty");
        guard.note(format!("`{}`", crate::explain::plainly(function, &condition)));
        guard.require(&condition);
        guard.is_doubtful |= clause.len() > 1;
    }
}

/// Takes a loop's requirements out into a loop of their own that writes nothing, if they read nothing that is written.
fn inspector(function: &mut Function, scope: &Scope, root: &mut For) -> Option<For> {
    let written: BTreeSet<_> =
        touches(function, scope, root).iter().filter(|it| it.writes).map(|it| it.region).collect();
    let mut body = vec![Stmt::For(root.clone())];
    // The loop itself must find its reductions as they were. No requirement reads one.
    let carried = exposed(&root.body);
    visit::expand(&mut body, &mut |stmt| match stmt {
        Stmt::Store(..) => Vec::new(),
        Stmt::Assign(var, _) if carried.contains(&var) => Vec::new(),
        _ => vec![stmt],
    });
    remove_dead_code(&mut body, &Live::default());
    let own = &visit::assigned(&body) - &exposed(&body);
    rename(function, &mut body, &own);
    let Some(Stmt::For(inspector)) = body.pop() else { return None };
    visit::statements_mut(&mut root.body, &mut |stmt| {
        if let Stmt::Require(condition) = stmt {
            *stmt = Stmt::Assume(condition.clone());
        }
    });
    let is_stale = |touch: &Touch| written.contains(&touch.region) || matches!(touch.region, Region::Private(_));
    (!touches(function, scope, &inspector).iter().any(is_stale)).then_some(inspector)
}

/// Adds to `known` the conditions that keep the accesses to one region apart.
fn separate_region(
    likely: &Scope,
    hints: &[Poly],
    members: &[&Touch],
    known: &[Clause],
) -> Result<Vec<Clause>, Box<Conflict>> {
    let mut clauses = known.to_vec();
    let mut pairs: Vec<_> = members.iter().flat_map(|a| members.iter().map(move |b| (*a, *b))).collect();
    // A read of an earlier write explains most.
    pairs.sort_by_key(|(earlier, later)| (is_irregular(earlier) || is_irregular(later), later.writes, !earlier.writes));
    for (earlier, later) in pairs.into_iter().filter(|(_, later)| !later.loops.is_empty()) {
        let Some(mut question) = Question::new(earlier, later) else { continue };
        let is_settled = question.settle(Some(hints)).is_some_and(|more| {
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
pub fn unknown_loads(measured: &[Measured], root: &For) -> Result<Vec<Stmt>, Obstacle> {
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
