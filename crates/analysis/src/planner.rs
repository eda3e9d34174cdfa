//! Choosing the launches of a function.

use loopcast_ir::{Expr, Function, MathMode, Op, Stmt, visit};

use crate::cost::{TICKS_PER_CYCLE, cycles, scalar_ticks, ticks};
use crate::guard::Guard;
use crate::judge::{Court, Obstacle};
use crate::restructure;
use crate::rewrite::{Live, has_requirement, remove_dead_code, tidy};
use crate::surroundings::Surroundings;
use crate::version::{Nest, version};
use crate::{Launch, Plan, Reduction};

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
    /// Whether the guard may well fail, so that the original's inner loops deserve launches too.
    pub is_doubtful: bool,
}

/// The outcome of judging a source loop as it is written.
pub struct Study {
    pub nest: Option<Nest>,
    pub outcome: Result<Version, Obstacle>,
}

/// Finds the launches of a function.
pub fn plan(function: &Function, math: MathMode) -> Plan {
    let (mut host, mut body, surroundings) = prepare(function);
    let live = surroundings.live.clone();
    let mut launches = Vec::new();
    surroundings
        .outermost_loops(&mut body, &mut |stmt, around| plan_loop(&mut host, stmt, around, math, &mut launches));
    keep_footprint_inputs(&mut body, &launches, &live);
    Plan { host: Function { body, ..host }, launches, math }
}

/// Takes a function's body out, tidied, with its surroundings.
pub fn prepare(function: &Function) -> (Function, Vec<Stmt>, Surroundings) {
    let mut host = function.clone();
    let (mut body, live) = (std::mem::take(&mut host.body), Live::of(function.results.clone()));
    tidy(&mut body, &live);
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
        let nest = version(function, source, &around.known, &around.live, speculate);
        let outcome = nest.as_ref().map_or(Err(Obstacle::Uncounted), |nest| {
            let live = around.live.before(&nest.after);
            restructure::as_launch(function, &Court { math, live: &live, hints: &around.hints }, nest)
        });
        Study { nest, outcome }
    };
    let study = attempt(true);
    let speculates = study.nest.as_ref().is_some_and(|nest| has_requirement(&nest.root.body));
    if speculates && matches!(study.outcome, Err(Obstacle::Irreversible)) { attempt(false) } else { study }
}

fn plan_loop(
    function: &mut Function,
    stmt: &mut Stmt,
    around: &Surroundings,
    math: MathMode,
    launches: &mut Vec<Launch>,
) {
    let Study { nest, outcome } = study(function, stmt, around, math);
    let has_histogram =
        |it: &Version| it.launches[0].reductions.iter().any(|it| matches!(it, Reduction::Histogram { .. }));
    let mut best = outcome.ok();
    if let Some(nest) = nest.as_ref().filter(|_| best.as_ref().is_none_or(has_histogram)) {
        let live = around.live.before(&nest.after);
        best = restructure::reordered(function, &Court { math, live: &live, hints: &around.hints }, nest).or(best);
    }
    let work = nest.map(|nest| ticks(&[Stmt::For(nest.root)], &scalar_ticks)).unwrap_or_default();
    let best = best.filter(|_| work.as_constant().is_none_or(|work| work >= LEAST_CYCLES * TICKS_PER_CYCLE));
    if best.as_ref().is_none_or(|version| version.is_doubtful) {
        around.loops_inside(stmt, &mut |inner, around| plan_loop(function, inner, around, math, launches));
    }
    let Some(Version { guard, mut body, launches: own, .. }) = best else { return };
    visit::statements_mut(&mut body, &mut |stmt| {
        if let Stmt::For(it) = stmt {
            it.launch = it.launch.map(|number| number + launches.len());
        }
    });
    launches.extend(own);
    // Small work should leave as early as it can.
    let mut stmts = guard.stmts;
    let ready = stmts.iter().rposition(|stmt| stmt.defines().iter().any(|var| work.reads(*var))).map_or(0, |at| at + 1);
    stmts.insert(ready, Stmt::Require(Expr::op(Op::Worthwhile, [cycles(&work)])));
    stmts.extend(body);
    *stmt = Stmt::Attempt(stmts, vec![stmt.clone()]);
}
