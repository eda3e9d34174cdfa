//! Rearranging a versioned nest so that more of it can be launched.

mod accumulators;
mod contests;
mod delays;
mod distribute;
mod interchange;
mod pivot;
mod scratch;
mod stages;
mod terms;
mod tiles;

use std::collections::BTreeSet;

use distribute::{Cuts, distributed};
use loopcast_ir::{For, Function, MathMode, Stmt, visit};

use crate::judge::{Court, Obstacle, independence};
use crate::planner::Version;
use crate::reduction::Carried;
use crate::rewrite::tidy;
use crate::surroundings::Surroundings;
use crate::touch::Region;
use crate::version::Nest;
use crate::{Launch, Reduction};

/// The nest's own loop as a launch. Where only the rounding of a sum stands in the way, `nest` keeps what was mended.
pub fn as_launch(
    function: &mut Function,
    nest: &mut Nest,
    around: &Surroundings,
    math: MathMode,
) -> Result<Version, Obstacle> {
    let live_after = |nest: &Nest| {
        let mut live = around.live.clone();
        live.after = live.before(&nest.after);
        live
    };
    let tidy_up = |nest: &mut Nest| {
        let inside = live_after(nest).inside(&Stmt::For(nest.root.clone()), 0);
        tidy(&mut nest.root.body, &inside);
    };
    let mut mended = nest.clone();
    let mut is_mended = accumulators::hold(function, &mut mended);
    if is_mended {
        tidy_up(&mut mended);
    }
    loop {
        let court = Court { math, live: &live_after(&mended).after, hints: &around.hints };
        let obstacle = match launched(function, &court, mended.clone()) {
            Ok(version) => return Ok(Version { is_mended, ..version }),
            Err(obstacle) => obstacle,
        };
        let outcome =
            match &obstacle {
                Obstacle::Conflict(conflict) => match conflict.region {
                    Region::View(view) => scratch::privatise(function, &mut mended, view)
                        .or_else(|| contests::in_elements(&mut mended, view)),
                    _ => None,
                },
                Obstacle::Carried(Carried::Recurrence(var)) => contests::in_variable(function, &mut mended, *var)
                    .or_else(|| delays::recompute(function, &mut mended)),
                Obstacle::Carried(Carried::Rounded(_)) => {
                    *nest = Nest { resumption: mended.resumption.filter(|_| !is_mended), ..mended };
                    return Err(obstacle);
                }
                _ => None,
            };
        outcome.ok_or(obstacle)?;
        is_mended = true;
        tidy_up(&mut mended);
    }
}

fn launched(function: &mut Function, court: &Court, nest: Nest) -> Result<Version, Obstacle> {
    let Nest { mut guard, root, after, .. } = nest;
    let (mut loops, launches): (Vec<_>, Vec<_>) = court.judge(function, &mut guard, root)?.into_iter().unzip();
    for it in &mut loops {
        let inside = guard.scope.inside_loop(it);
        scratch::sink_locals(function, &mut guard, inside, &mut it.body);
    }
    let inspected = loops.get(1).map(|it| (it.origin.clone(), "its subscripts tested in a loop of their own".into()));
    let body = loops.into_iter().enumerate().map(|(number, it)| Stmt::For(For { launch: Some(number), ..it }));
    Ok(Version {
        guard,
        body: body.chain(after).collect(),
        launches,
        changes: Vec::from_iter(inspected),
        is_mended: false,
    })
}

fn has_histogram(launch: &Launch) -> bool {
    launch.reductions.iter().any(|it| matches!(it, Reduction::Histogram { .. }))
}

/// Whether one of the outermost inner loops must run in order. As a histogram, such a nest would hardly get lanes.
fn has_inner_recurrence(function: &Function, court: &Court, nest: &Nest) -> bool {
    let (mut inner, mut found) = (BTreeSet::new(), false);
    nest.guard.scope.inside_loop(&nest.root).walk(&nest.root.body, &mut |stmt, scope| match stmt {
        Stmt::For(it) if !inner.contains(&it.counter) => {
            inner.extend(visit::assigned(&it.body));
            found |= independence(function, scope, it, court.live, court.math).is_none();
        }
        _ => {}
    });
    found
}

/// The nest in another order, where that is better than the outcome for its own loop.
pub fn reordered(
    function: &mut Function,
    court: &Court,
    nest: &Nest,
    outcome: &Result<Version, Obstacle>,
) -> Option<Version> {
    let in_stages = |function: &mut Function, nest: &Nest| {
        [Cuts::BetweenLoops, Cuts::WithinLoops].into_iter().find_map(|cuts| distributed(function, court, nest, cuts))
    };
    let distributed = |function: &mut Function| {
        in_stages(function, nest).or_else(|| {
            let nest = scratch::all_private(function, nest)?;
            in_stages(function, &nest)
        })
    };
    match outcome {
        Ok(version) if version.launches.iter().any(has_histogram) => interchange::turned(function, court, nest)
            .or_else(|| has_inner_recurrence(function, court, nest).then(|| distributed(function))?),
        Err(Obstacle::Carried(Carried::Rounded(_))) => {
            terms::buffered(function, court, nest).or_else(|| distributed(function))
        }
        Err(Obstacle::Carried(_)) => distributed(function),
        Err(Obstacle::Conflict(conflict)) => interchange::turned(function, court, nest)
            .or_else(|| pivot::split(function, court, nest, conflict.region))
            .or_else(|| distributed(function))
            .or_else(|| tiles::tiled(function, court, nest)),
        _ => None,
    }
}
