//! Choosing the launches of a function.

use loopcast_ir::{Check, Expr, FORCED_CYCLES, For, Function, MathMode, Op, Origin, Scalar, Stmt, visit};

use crate::cost::{TICKS_PER_CYCLE, cycles, scalar_ticks, ticks};
use crate::effort::{self, Effort, MOST_LAUNCHES, MOST_PROOFS};
use crate::fusion::{Fusion, fuse};
use crate::guard::Guard;
use crate::judge::{Court, Obstacle};
use crate::rewrite::{Live, has_loop, has_requirement, remove_dead_code, split_locals, tidy};
use crate::surroundings::Surroundings;
use crate::symbolic::Poly;
use crate::version::{Nest, Trust, version};
use crate::{Launch, Plan, checked, restructure};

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
    /// Whether it took more than a guard, such as a private copy of an array.
    pub is_mended: bool,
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
    let mut plan = Plan { host, launches: Vec::new(), math, changes: Vec::new(), excess: None };
    let _effort = Effort::begin();
    plan_body(&mut plan, &mut body, surroundings);
    if effort::is_spent() {
        plan.excess = Some(format!("its analysis takes more than {MOST_PROOFS} proofs"));
    } else if plan.launches.len() > MOST_LAUNCHES {
        plan.excess = Some(format!("it has more than {MOST_LAUNCHES} parallel loops"));
    }
    keep_footprint_inputs(&mut body, &plan.launches, &live);
    plan.host.body = body;
    plan
}

/// Takes a function's body out, tidied, with its surroundings.
pub fn prepare(function: &Function) -> (Function, Vec<Stmt>, Surroundings) {
    let mut host = function.clone();
    let assigned = visit::assigned(&function.body);
    for variable in &mut host.variables {
        variable.declared_bytes.take_if(|bytes| bytes.loads() || bytes.reads_any(|var| assigned.contains(&var)));
    }
    let (mut body, live) = (std::mem::take(&mut host.body), Live::of(function.results.clone()));
    tidy(&mut body, &live);
    while split_locals(&mut host, &mut body) {
        tidy(&mut body, &live);
    }
    (host, body, Surroundings { live, ..Surroundings::default() })
}

/// Removes dead code, but for the variables in which launches are described.
fn keep_footprint_inputs(body: &mut Vec<Stmt>, launches: &[Launch], live: &Live) {
    // No real check has an empty message.
    let mark = |values| {
        Stmt::Check(Check { condition: Expr::bool(true), origin: Origin::default(), message: [].into(), values })
    };
    visit::expand(body, &mut |stmt| match &stmt {
        Stmt::For(For { launch: Some(number), .. }) => {
            vec![mark(launches[*number].inputs().into_iter().map(Expr::from).collect()), stmt]
        }
        _ => vec![stmt],
    });
    remove_dead_code(body, live);
    visit::expand(body, &mut |stmt| match stmt {
        Stmt::Check(check) if check.message.is_empty() => Vec::new(),
        _ => vec![stmt],
    });
}

/// How deeply source loops nest.
pub fn depth(body: &[Stmt]) -> usize {
    let of = |stmt: &Stmt| {
        usize::from(matches!(stmt, Stmt::Loop(..))) + stmt.bodies().into_iter().map(|it| depth(it)).max().unwrap_or(0)
    };
    body.iter().map(of).max().unwrap_or(0)
}

/// Versions and judges a source loop.
pub fn study(function: &mut Function, source: &Stmt, around: &Surroundings, math: MathMode) -> Study {
    if depth(std::slice::from_ref(source)) > DEEPEST_NEST || effort::is_spent() {
        return Study { nest: None, outcome: Err(Obstacle::Size) };
    }
    let mut attempt = |speculate: bool| {
        let mut nest = version(function, source, &around.known, &around.live, Trust::Apart { speculate });
        let outcome =
            nest.as_mut().map_or(Err(Obstacle::Uncounted), |nest| restructure::as_launch(function, nest, around, math));
        Study { nest, outcome }
    };
    let study = attempt(true);
    let speculates = study.nest.as_ref().is_some_and(|nest| has_requirement(&nest.root.body));
    if speculates && matches!(study.outcome, Err(Obstacle::Irreversible)) { attempt(false) } else { study }
}

fn plan_body(plan: &mut Plan, body: &mut Vec<Stmt>, around: Surroundings) {
    let mut stmts = std::mem::take(body);
    let places = around.of_each(&stmts);
    let mut at = 0;
    while at < stmts.len() {
        if plan.launches.len() > MOST_LAUNCHES {
            return body.extend_from_slice(&stmts[at..]);
        }
        let fusion =
            fuse(&mut plan.host, &stmts[at..], &places[at..], plan.math).filter(|it| !is_slight(&work_of(&it.nest)));
        let part = at..at + fusion.as_ref().map_or(1, |fusion| fusion.length);
        let start = stmts[at].clone();
        part.clone().for_each(|at| plan_statement(plan, &mut stmts[at], &places[at]));
        match fusion {
            None => body.extend_from_slice(&stmts[part.clone()]),
            Some(Fusion { length, label, nest, mut version }) => {
                version.changes.push((nest.root.origin.clone(), format!("{} loops fused into one", length / 2)));
                let fused = vec![start, Stmt::Block(label, adopt(plan, version, &work_of(&nest)))];
                body.push(Stmt::Attempt(fused, stmts[part.clone()].to_vec()));
            }
        }
        at = part.end;
    }
}

fn plan_statement(plan: &mut Plan, stmt: &mut Stmt, around: &Surroundings) {
    let (mut best, mut is_reordered) = (None, false);
    if let Stmt::Loop(..) = stmt
        && let Study { nest: Some(nest), outcome } = study(&mut plan.host, stmt, around, plan.math)
    {
        let (work, live) = (work_of(&nest), around.live.before(&nest.after));
        if is_slight(&work) {
            return;
        }
        let court = Court { math: plan.math, live: &live, hints: &around.hints };
        let reordered = restructure::reordered(&mut plan.host, &court, &nest, &outcome);
        is_reordered = reordered.as_ref().is_some_and(|version| version.launches.len() == 1);
        let version = reordered.or_else(|| match outcome {
            Ok(mut version) => {
                checked::bound_gathers(&mut plan.host, &court, stmt, &nest, &mut version);
                Some(version)
            }
            Err(obstacle) => checked::version(&mut plan.host, &court, (stmt, &around.live), &nest, &obstacle),
        });
        best = version.map(|it| (it, work));
    }
    if best.as_ref().is_none_or(|(version, _)| version.guard.is_doubtful) {
        for number in 0..stmt.bodies().len() {
            if has_loop(stmt.bodies()[number]) {
                let inside = around.inside(stmt, number);
                plan_body(plan, stmt.bodies_mut()[number], inside);
            }
        }
    } else if is_reordered {
        plan_spares(plan, stmt, around);
    }
    if let Some((version, work)) = best {
        *stmt = Stmt::Attempt(adopt(plan, version, &work), vec![stmt.clone()]);
    }
}

/// Launches the loops inside a statement that need nothing but a guard, as [`Launch::is_spare`].
fn plan_spares(plan: &mut Plan, outer: &mut Stmt, around: &Surroundings) {
    for number in 0..outer.bodies().len() {
        let places = around.inside(outer, number).of_each(outer.bodies()[number]);
        for (stmt, around) in outer.bodies_mut().swap_remove(number).iter_mut().zip(&places) {
            let studied = matches!(stmt, Stmt::Loop(..)).then(|| study(&mut plan.host, stmt, around, plan.math));
            match studied {
                Some(Study { nest: Some(nest), outcome: Ok(mut version) })
                    if !version.is_mended
                        && version.launches.iter().all(|it| !it.speculative && it.reductions.is_empty()) =>
                {
                    version.changes.clear();
                    version.launches.iter_mut().for_each(|launch| launch.is_spare = true);
                    let mut first = adopt(plan, version, &work_of(&nest));
                    first.insert(0, Stmt::Require(is_forced()));
                    *stmt = Stmt::Attempt(first, vec![stmt.clone()]);
                }
                _ => plan_spares(plan, stmt, around),
            }
        }
    }
}

/// Whether launches are wanted even where the CPU would not gain by them: a device is named, or a test is running.
pub fn is_forced() -> Expr {
    Expr::op(Op::Worthwhile, [Expr::float(Scalar::F64, FORCED_CYCLES)])
}

fn work_of(nest: &Nest) -> Poly {
    ticks(&[Stmt::For(nest.root.clone())], &scalar_ticks)
}

fn is_slight(work: &Poly) -> bool {
    work.as_constant().is_some_and(|work| work < LEAST_CYCLES * TICKS_PER_CYCLE)
}

/// Adds a version's launches to the plan, and returns its code.
fn adopt(plan: &mut Plan, Version { guard, mut body, launches, changes, .. }: Version, work: &Poly) -> Vec<Stmt> {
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
    stmts.insert(ready, Stmt::Require(Expr::op(Op::Worthwhile, [cycles(work)])));
    stmts.extend(body);
    stmts
}
