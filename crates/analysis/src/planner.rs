//! Choosing the launches of a function.

use loopcast_ir::{Expr, Function, MathMode, Op, Origin, Stmt, visit};

use crate::cost::{TICKS_PER_CYCLE, cycles, scalar_ticks, ticks};
use crate::guard::Guard;
use crate::judge::{Court, Obstacle};
use crate::restructure;
use crate::rewrite::{Live, has_requirement, remove_dead_code, split_locals, tidy};
use crate::surroundings::Surroundings;
use crate::version::{Nest, version};
use crate::{Launch, Plan};

/// Deeper nests are left to their inner loops, since versioning runs each body more than once.
pub const DEEPEST_NEST: usize = 10;

/// A loop that is known to take fewer cycles is not worth any code of its own.
const LEAST_CYCLES: i128 = 48;

/// A way to run a source loop.
pub struct Version {
    pub guard: Guard,
    /// Code in which each `For::launch` is a place in `launches`.
    pub body: Vec<Stmt>,
    pub launches: Vec<Launch>,
    /// How source loops were rearranged for it.
    pub changes: Vec<(Origin, String)>,
}

/// The outcome of judging a source loop as it is written.
pub struct Study {
    pub nest: Option<Nest>,
    pub outcome: Result<Version, Obstacle>,
}

/// Finds the launches of a function.
pub fn plan(function: &Function, math: MathMode) -> Plan {
    let (host, mut body, surroundings) = prepare(function);
    let live = surroundings.live.clone();
    let mut plan = Plan { host, launches: Vec::new(), math, changes: Vec::new() };
    surroundings.outermost_loops(&mut body, &mut |stmt, around| plan_loop(&mut plan, stmt, around));
    keep_footprint_inputs(&mut body, &plan.launches, &live);
    plan.host.body = body;
    plan
}

/// Takes a function's body out, tidied, with its surroundings.
pub fn prepare(function: &Function) -> (Function, Vec<Stmt>, Surroundings) {
    let mut host = function.clone();
    let (mut body, live) = (std::mem::take(&mut host.body), Live::of(function.results.clone()));
    tidy(&mut body, &live);
    while split_locals(&mut host, &mut body) {
        tidy(&mut body, &live);
    }
    (host, body, Surroundings { live, ..Surroundings::default() })
}

/// Removes dead code, but for the variables in which launches are described.
fn keep_footprint_inputs(body: &mut Vec<Stmt>, launches: &[Launch], live: &Live) {
    let is_mark =
        |stmt: &Stmt| matches!(stmt, Stmt::Require(it) if matches!(it.as_op(), Some((Op::Eq, [a, b])) if a == b));
    visit::expand(body, &mut |stmt| {
        let launch = if let Stmt::For(it) = &stmt { it.launch.map(|number| &launches[number]) } else { None };
        let inputs = launch.into_iter().flat_map(Launch::inputs).map(Expr::from);
        inputs.map(|var| Stmt::Require(var.with(Op::Eq, &var))).chain([stmt]).collect()
    });
    remove_dead_code(body, live);
    visit::expand(body, &mut |stmt| if is_mark(&stmt) { Vec::new() } else { vec![stmt] });
}

fn depth(body: &[Stmt]) -> usize {
    let of = |stmt: &Stmt| {
        usize::from(matches!(stmt, Stmt::Loop(..))) + stmt.bodies().into_iter().map(|it| depth(it)).max().unwrap_or(0)
    };
    body.iter().map(of).max().unwrap_or(0)
}

/// Versions and judges a source loop.
pub fn study(function: &mut Function, source: &Stmt, around: &Surroundings, math: MathMode) -> Study {
    if depth(std::slice::from_ref(source)) > DEEPEST_NEST {
        return Study { nest: None, outcome: Err(Obstacle::Size) };
    }
    let mut attempt = |speculate: bool| {
        let mut nest = version(function, source, &around.known, &around.live, speculate);
        let outcome =
            nest.as_mut().map_or(Err(Obstacle::Uncounted), |nest| restructure::as_launch(function, nest, around, math));
        Study { nest, outcome }
    };
    let study = attempt(true);
    let speculates = study.nest.as_ref().is_some_and(|nest| has_requirement(&nest.root.body));
    if speculates && matches!(study.outcome, Err(Obstacle::Irreversible)) { attempt(false) } else { study }
}

fn plan_loop(plan: &mut Plan, stmt: &mut Stmt, around: &Surroundings) {
    let Study { nest, outcome } = study(&mut plan.host, stmt, around, plan.math);
    let work = nest.as_ref().map(|nest| ticks(&[Stmt::For(nest.root.clone())], &scalar_ticks)).unwrap_or_default();
    if nest.is_some() && work.as_constant().is_some_and(|work| work < LEAST_CYCLES * TICKS_PER_CYCLE) {
        return;
    }
    let best = nest.and_then(|nest| {
        let live = around.live.before(&nest.after);
        let court = Court { math: plan.math, live: &live, hints: &around.hints };
        restructure::reordered(&mut plan.host, &court, &nest, &outcome).or(outcome.ok())
    });
    if best.as_ref().is_none_or(|version| version.guard.is_doubtful) {
        around.loops_inside(stmt, &mut |inner, around| plan_loop(plan, inner, around));
    }
    let Some(Version { guard, mut body, launches, changes }) = best else { return };
    visit::statements_mut(&mut body, &mut |stmt| {
        if let Stmt::For(it) = stmt {
            it.launch = it.launch.map(|number| number + plan.launches.len());
        }
    });
    plan.launches.extend(launches);
    plan.changes.extend(changes.into_iter().filter_map(|(origin, what)| Some((origin.0?, what))));
    // Small work should leave as early as it can.
    let mut stmts = guard.stmts;
    let ready = stmts.iter().rposition(|stmt| stmt.defines().iter().any(|var| work.reads(*var))).map_or(0, |at| at + 1);
    stmts.insert(ready, Stmt::Require(Expr::op(Op::Worthwhile, [cycles(&work)])));
    stmts.extend(body);
    *stmt = Stmt::Attempt(stmts, vec![stmt.clone()]);
}
