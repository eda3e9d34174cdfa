//! Launches that go ahead of a loop, to make its tests and to find the least and greatest of its subscripts.

use loopcast_ir::{Expr, For, Op, Stage, Stmt, Var, visit};

use super::facts::{Facts, loaded, view_of};
use super::flow::{Vars, mapped, slice};
use super::gauges::{Gauge, gauges};
use super::harden::against_stale_values;
use super::script::{Script, number};
use crate::Reduction;
use crate::footprint::{Extent, Span};
use crate::guard::hoist_requirements;
use crate::rewrite::{is_less, jumps_out, may_trap, substitute, variables, when};
use crate::symbolic::{Poly, at_least_zero};
use crate::touch::Touch;

/// Each level of subscripts takes a launch.
const MOST_LEVELS: usize = 4;
/// An empty span starts so many bytes after its view, and ends as many before.
const FAR: i64 = 1 << 30;

#[derive(Default)]
pub struct Survey {
    pub code: Vec<Stmt>,
    /// Spans whose ends the loop certainly touches, unless they are empty, each with a statement that does.
    pub reached: Vec<(Stmt, Var, Span)>,
    /// Assignments that stand in for the launches, with the widest ranges that there can be.
    pub widest: Vec<Stmt>,
}

/// Takes the extremes of an inner loop's counter from its bounds.
fn measure_at_ends(body: &mut Vec<Stmt>, ends: &Vars) {
    visit::expand(body, &mut |mut stmt| {
        let Stmt::For(it) = &mut stmt else { return vec![stmt] };
        let (own, counter, mut folds) = (visit::assigned(&it.body), it.counter, Vec::new());
        let bounds = [it.start.clone(), (Poly::of(&it.end) - 1).expr()];
        if it.step == 1 && !jumps_out(&it.body) {
            it.body.retain(|inner| {
                let Stmt::Assign(end, fold) = inner else { return true };
                let Some((op, [_, value])) = fold.as_op().filter(|_| ends.contains(end)) else { return true };
                let is_linear = number(value.clone()).linear_in(counter).is_some();
                let is_moved = is_linear && !value.reads_any(|var| own.contains(&var));
                let at = |bound| Stmt::Assign(*end, Expr::from(*end).with(op, &substitute(value, counter, bound)));
                folds.extend(bounds.iter().filter(|_| is_moved).map(at));
                !is_moved
            });
        }
        vec![when(is_less(Poly::of(&it.start), Poly::of(&it.end)), folds), stmt]
    });
}

/// Bounds every access of `root` whose address can be known beforehand, and makes every such test. Both become promises.
/// With `for_copies`, it also finds exactly what the subscripts are read from.
pub fn survey(script: &mut Script, root: &mut For, contested: &Vars, for_copies: bool) -> Option<Survey> {
    let mut survey = Survey::default();
    for _ in 0..=MOST_LEVELS {
        match level(script, root, contested, for_copies, &mut survey)? {
            Some(body) => root.body = body,
            None => return Some(survey),
        }
    }
    None
}

/// Adds a launch for all that is ready, and gives the loop's new body, unless nothing is.
fn level(
    script: &mut Script,
    root: &For,
    contested: &Vars,
    for_copies: bool,
    survey: &mut Survey,
) -> Option<Option<Vec<Stmt>>> {
    let facts = Facts::of(script.function, script.scope(), root, contested)?;
    let unbounded: Vec<_> = facts.touches.iter().filter(|it| Extent::of(script.function, it).span.is_none()).collect();
    let blocked = &facts.unknown | &facts.flow.affected(unbounded.iter().copied().filter_map(loaded).collect());
    let is_ready = |stmt: &Stmt, value: &Expr| {
        let control = facts.control(stmt);
        let is_doubtful = !control.is_disjoint(&facts.unknown) && !may_trap(value);
        variables([value]).is_disjoint(&blocked) && (control.is_disjoint(&blocked) || is_doubtful)
    };
    let mut wanted = unbounded.clone();
    for load in facts.index_loads().into_iter().filter(|_| for_copies) {
        let is_done = survey.reached.iter().any(|it| it.0 == *load.stmt) || certain_span(script, load).is_some();
        wanted.extend((!is_done && !unbounded.iter().any(|it| std::ptr::eq(*it, load))).then_some(load));
    }
    wanted.retain(|touch| is_ready(touch.stmt, &touch.access.offset));
    let is_tested = |stmt: &Stmt| matches!(stmt, Stmt::Require(condition) if is_ready(stmt, condition));
    if wanted.is_empty() && !facts.statements().any(is_tested) {
        return Some(None);
    }

    let access_at = |stmt: &Stmt| wanted.iter().find(|touch| std::ptr::eq(touch.stmt, stmt));
    let needs = |stmt: &Stmt| {
        access_at(stmt).map(|it| &it.access.offset).or(stmt.expressions().pop().filter(|_| is_tested(stmt))).cloned()
    };
    let inputs =
        facts.statements().filter_map(|stmt| Some(facts.control(stmt) | &variables([&needs(stmt)?]))).flatten();
    let inputs = &facts.flow.feeding(inputs.collect()) - &blocked;
    let loads: Vec<_> = facts.touches.iter().filter(|it| loaded(it).is_some_and(|var| inputs.contains(&var))).collect();
    let is_nested = loads.iter().any(|load| facts.is_indirect(load));
    if is_nested {
        // Subscripts that the loop would have overwritten first may lead anywhere.
        let may_alias = |store: &&Touch| loads.iter().any(|load| store.bytes == 1 || are_alike(store, load));
        (script.has_checks || !unbounded.iter().filter(|it| it.writes).any(may_alias)).then_some(())?;
        // The survey is about to bound the rest.
        _ = script.keep_apart(root);
    }
    // Testing the ends of a range afterwards costs less than testing each value, unless the survey itself needs the test.
    let divides = |stmt: &Stmt| {
        stmt.defines().iter().any(|var| inputs.contains(var)) && stmt.expressions().into_iter().any(may_trap)
    };
    let may_wait = !is_nested && !facts.statements().any(divides);
    let gap_at = |stmt: &Stmt| match stmt {
        Stmt::Require(condition) if is_tested(stmt) && may_wait && !may_trap(condition) => {
            let is_loaded = |atom: &Expr| matches!(atom.as_op(), Some((Op::Cast, [it])) if loads.iter().any(|load| loaded(load) == it.as_var()));
            let is_simple = |gap: &Poly| {
                gap.terms().all(|(atoms, _)| {
                    !atoms.iter().any(|it| facts.varies(it)) || matches!(atoms, [it] if is_loaded(it))
                })
            };
            at_least_zero(condition).filter(is_simple)
        }
        _ => None,
    };
    let gauged = facts
        .statements()
        .filter_map(|it| Some((it, access_at(it).map(|it| it.offset.clone()).or_else(|| gap_at(it))?)));
    let gauged = gauged.collect();
    let gauges = gauges(script, &facts, gauged);
    let ends: Vars = gauges.iter().flat_map(|gauge| gauge.ends).collect();
    let mut body = slice(&root.body, &blocked, &ends, &mut |stmt, _| {
        let test = (is_tested(stmt) && gap_at(stmt).is_none()).then(|| stmt.clone());
        gauges.iter().flat_map(|gauge| gauge.measuring(stmt)).chain(test).collect()
    });
    hoist_requirements(script.scope().inside_loop(root), &mut body);
    measure_at_ends(&mut body, &ends);
    against_stale_values(script, &mut body);

    survey.code.extend(script.new_tests().into_iter().chain(gauges.iter().flat_map(|gauge| gauge.reset(true))));
    survey.widest.extend(gauges.iter().flat_map(|gauge| gauge.reset(false)));
    let folds = gauges.iter().flat_map(Gauge::folds).map(|(var, op)| Reduction::Fold { var, op }).collect();
    survey.code.push(script.launch(Stage::Survey, script.over_all(body), folds)?);
    ends.iter().for_each(|end| script.guard.protect(&number(*end).expr()));
    for (stmt, [start, last]) in gauges.iter().flat_map(Gauge::ranges) {
        match access_at(stmt) {
            Some(touch) if facts.control(stmt).is_disjoint(&blocked) => {
                // A hull must not take the ends of an empty span for places.
                let is_empty = is_less(&last, &start);
                let or_far = |far: i64, place: Poly| Poly::of(&is_empty.select(&Expr::index(far), &place.expr()));
                let span = Span { start: or_far(FAR, start), end: or_far(-FAR, last + touch.bytes) };
                survey.reached.push((stmt.clone(), view_of(touch), span))
            }
            Some(_) => {}
            None => script.guard.at_least_zero(&start),
        }
    }
    survey.code.extend(script.new_tests());

    Some(Some(mapped(&root.body, &mut |stmt| {
        if let Stmt::Require(condition) = stmt {
            return is_tested(stmt).then(|| vec![Stmt::Assume(condition.clone())]);
        }
        let gauge = gauges.iter().find(|gauge| gauge.readers.iter().any(|it| std::ptr::eq(it.0, stmt)))?;
        Some(gauge.promises().into_iter().chain([stmt.clone()]).collect())
    })))
}

/// Whether C lets one access see another's value.
fn are_alike(a: &Touch, b: &Touch) -> bool {
    b.bytes == 1 || (a.bytes, a.element.is_float()) == (b.bytes, b.element.is_float())
}

/// The span of an access that certainly touches both its ends.
pub fn certain_span(script: &Script, touch: &Touch) -> Option<Span> {
    let extent = Extent::of(script.function, touch);
    let is_entered = |(_, start, end): &(Var, Poly, Poly)| script.scope().proves(&(end - start - 1));
    extent.span.filter(|_| extent.exact.is_some() && touch.loops.iter().all(is_entered))
}
