//! Loops that only the data can free: those that write through subscripts, stop early, or keep a running total.
//!
//! Each way is ordinary host code and launches, made of slices of the loop's body, so every device and the interpreter run it.

mod ahead;
mod facts;
mod flow;
mod gauges;
mod harden;
mod in_order;
mod inspected;
mod memo;
mod scan;
mod script;
mod search;
mod shadow;
mod survey;
mod two_pass;
mod waves;

use loopcast_ir::{For, Function, Stmt, visit};

use self::facts::{Facts, forward_stores, view_of};
use self::flow::{Vars, mapped};
use self::script::Script;
use self::survey::{Survey, survey};
use crate::dependence::may_conflict;
use crate::footprint::Extent;
use crate::judge::{Court, Obstacle};
use crate::planner::Version;
use crate::planner::is_forced;
use crate::reduction::Carried;
use crate::rewrite::{Live, carried, has_requirement, jumps_out, tidy, variables, when};
use crate::symbolic::Poly;
use crate::touch::Touch;
use crate::version::Nest;

/// A version of a loop that this obstacle keeps from being a launch. `live` is what is needed after the source loop.
pub fn version(
    function: &mut Function,
    court: &Court,
    (source, live): (&Stmt, &Live),
    nest: &Nest,
    obstacle: &Obstacle,
) -> Option<Version> {
    nest.guard.held.is_empty().then_some(())?;
    match obstacle {
        Obstacle::Exit => search::search(
            Script::new(function, court, nest, source),
            source,
            &live.before(std::slice::from_ref(source)),
        ),
        Obstacle::Uncounted | Obstacle::Size => None,
        _ => indirect(Script::new(function, court, nest, source), source).or_else(|| {
            let may_total = !matches!(obstacle, Obstacle::Carried(Carried::Rounded(_)));
            scan::scan(Some(Script::new(function, court, nest, source)).filter(|_| may_total)?)
        }),
    }
}

/// For a loop that writes or reads where the data says.
fn indirect(mut script: Script, source: &Stmt) -> Option<Version> {
    let mut root = script.nest.root.clone();
    (!jumps_out(&root.body)).then_some(())?;
    let live = Live::of(script.court.live.clone()).inside(&Stmt::For(root.clone()), 0);
    forward_stores(script.function, &mut root.body, Vec::new());
    tidy(&mut root.body, &live);
    let contested = script.court.contested_views(script.function, &mut script.guard, &root)?;
    let facts = Facts::of(script.function, script.scope(), &root, &contested)?;
    is_for_this_loop(&facts, &root).then_some(())?;
    let is_confined = facts.touches.iter().all(|touch| !touch.writes || facts.is_foreseen(touch));
    let are_regular = |a: &Touch, b: &Touch| !facts.is_indirect(a) && !facts.is_indirect(b) && may_conflict(a, b);
    let may_be_clean = facts.contested().all(|a| facts.is_foreseen(a) && !facts.contested().any(|b| are_regular(a, b)));
    // An iteration that may have written anywhere leaves nothing that was known beforehand.
    (is_confined || !visit::any_statement(&script.guard.stmts, &mut |it| it.expressions().iter().any(|it| it.loads())))
        .then_some(())?;

    let tests = script.new_tests();
    let surveyed =
        if is_confined { survey(&mut script, &mut root, &contested, may_be_clean)? } else { Survey::default() };
    root.body = confined_to_objects(&mut script, &root, &contested, &surveyed)?;
    script.keep_apart(&root).then_some(())?;
    let preparation = [surveyed.code.clone(), script.new_tests()].concat();

    let ahead = script.attempt(|script| ahead::ahead(script, source, &root, &contested, &surveyed, is_confined));
    let inspected = script.attempt(|script| {
        let facts = Facts::of(script.function, script.scope(), &root, &contested)?;
        (may_be_clean && !has_requirement(&root.body)).then_some(())?;
        inspected::inspected(script, &facts, &root, (&surveyed, &preparation), ahead.as_ref())
    });
    if let Some(ahead) = &ahead {
        let when = if inspected.is_some() { "with conflicts, " } else { "" };
        script.note(match ahead.speculates {
            true => format!("{when}speculated in windows, whose stores are made in order"),
            false => format!("{when}computed ahead in windows, whose stores are made in order"),
        });
    }
    let code = inspected.or_else(|| Some([preparation, ahead?.code].concat()))?;
    let after = script.nest.after.clone();
    Some(script.finish(tests, [code, after].concat()))
}

/// Whether the data may well keep this loop's iterations apart. One that repeats the same stores, or whose inner loops
/// make them, leaves the matter to those.
fn is_for_this_loop(facts: &Facts, root: &For) -> bool {
    let mut assignments = Vec::new();
    visit::statements(&root.body, &mut |stmt| {
        assignments.extend(matches!(stmt, Stmt::Assign(..)).then(|| stmt.clone()))
    });
    let mut moving = carried(&root.body);
    moving.insert(root.counter);
    let moving = flow::Flow::of(&assignments).affected(moving);
    let is_walked = |touch: &Touch, outer: &Stmt| match outer {
        Stmt::For(it) if (Poly::of(&it.end) - Poly::of(&it.start)).as_constant().is_some_and(|trips| trips <= 16) => {
            false
        }
        _ => {
            facts::repeats(outer, touch.stmt)
                && !variables([&touch.access.offset]).is_disjoint(&visit::assigned(std::slice::from_ref(outer)))
        }
    };
    let stores = || facts.touches.iter().filter(|touch| touch.writes);
    facts.contested().any(|touch| facts.is_indirect(touch))
        && facts.contested().any(|touch| touch.writes && touch.offset.reads_any(|var| moving.contains(&var)))
        && !stores().any(|store| facts.statements().any(|outer| is_walked(store, outer)))
}

/// The body, with each access that still has no bounds required to stay where its view can be read.
fn confined_to_objects(script: &mut Script, root: &For, contested: &Vars, survey: &Survey) -> Option<Vec<Stmt>> {
    let facts = Facts::of(script.function, script.scope(), root, contested)?;
    let (readable, mut tests) = (harden::readable(script, &facts, survey), Vec::new());
    for touch in &facts.touches {
        if Extent::of(script.function, touch).span.is_none() {
            tests.push((touch.stmt, readable.get(&view_of(touch))?.holds(script, &touch.offset, touch.bytes)));
        }
    }
    let body = mapped(&root.body, &mut |stmt| {
        let (_, conditions) = tests.iter().find(|it| std::ptr::eq(it.0, stmt))?;
        Some(conditions.iter().cloned().map(Stmt::Require).chain([stmt.clone()]).collect())
    });
    let bounded = script.over_all(body);
    let facts = Facts::of(script.function, script.scope(), &bounded, &Vars::new())?;
    facts.touches.iter().all(|touch| Extent::of(script.function, touch).span.is_some()).then(|| bounded.body.clone())
}

/// Gives footprints to a launch whose reads only the data can tell, by a survey that runs when a device is named.
pub fn bound_gathers(
    function: &mut Function,
    court: &Court,
    source: &Stmt,
    nest: &Nest,
    version: &mut Version,
) -> Option<()> {
    let [launch] = &mut version.launches[..] else { return None };
    (launch.footprints.iter().any(|it| it.may_read.is_none()) && !launch.reads_elsewhere).then_some(())?;
    let nest = Nest { guard: version.guard.clone(), ..nest.clone() };
    let (mut script, mut root) = (Script::new(function, court, &nest, source), nest.root.clone());
    script.guard = version.guard.clone();
    script.new_tests();
    script.launches.push(launch.clone());
    let Survey { code, mut widest, .. } = survey(&mut script, &mut root, &Vars::new(), false)?;
    let facts = Facts::of(script.function, script.scope(), &root, &Vars::new())?;
    for footprint in script.launches[0].footprints.iter_mut().filter(|it| it.may_read.is_none()) {
        let loads = facts.touches.iter().filter(|touch| !touch.writes && view_of(touch) == footprint.view);
        let boxes = loads.map(|load| Some(Extent::of(script.function, load).span?.as_box()));
        footprint.may_read = Some(boxes.collect::<Option<_>>()?);
    }
    widest.push(when(is_forced(), code));
    version.body.splice(0..0, widest);
    version.launches = script.launches;
    Some(())
}
