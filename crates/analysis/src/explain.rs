//! Verdicts in words.

use std::sync::Arc;

use loopcast_ir::{Expr, Function, MathFn, MathMode, Op, Origin, Site, Stmt, Var};

use crate::effort::{self, Effort, MOST_PROOFS};
use crate::judge::{Conflict, MOST_PAIRS, Obstacle};
use crate::planner::{DEEPEST_NEST, Version, prepare, study};
use crate::reduction::Carried;
use crate::rewrite::has_loop;
use crate::surroundings::Surroundings;
use crate::touch::Region;
use crate::{LoopReport, Reduction, Verdict};

const FAST_MATHS: &str = "`--math fast` lets loopcast reorder it, which changes the last bits";

/// Judges every loop of a function, in source order.
pub fn explain(function: &Function, math: MathMode) -> Vec<LoopReport> {
    let (mut host, body, surroundings) = prepare(function);
    let (mut reports, _effort) = (Vec::new(), Effort::begin());
    report_loops(&mut host, &body, surroundings, math, &mut reports);
    // A helper's loop is judged at each call, and reported by the worst.
    reports.sort_by(|a, b| a.site.cmp(&b.site).then(b.verdict.cmp(&a.verdict)));
    reports.dedup_by(|a, b| a.site == b.site);
    reports
}

/// An expression as its author might write it, without conversions.
pub fn plainly(function: &Function, expr: &Expr) -> String {
    fn without_casts(expr: &Expr) -> Expr {
        if let Some((Op::Cast, [inner])) = expr.as_op() { without_casts(inner) } else { expr.map(without_casts) }
    }
    function.show(&without_casts(expr))
}

fn report_loops(
    function: &mut Function,
    body: &[Stmt],
    around: Surroundings,
    math: MathMode,
    reports: &mut Vec<LoopReport>,
) {
    for (stmt, around) in body.iter().zip(around.of_each(body)) {
        if let Stmt::Loop(Origin(Some(site)), _) = stmt {
            reports.push(match study(function, stmt, &around, math).outcome {
                Ok(version) => free(function, site.clone(), version),
                Err(obstacle) => blocked(function, site.clone(), obstacle),
            });
        }
        for (number, inner) in stmt.bodies().into_iter().enumerate().filter(|it| has_loop(it.1)) {
            report_loops(function, inner, around.inside(stmt, number), math, reports);
        }
    }
}

fn free(function: &Function, site: Arc<Site>, version: Version) -> LoopReport {
    let name = |var: &Var| &function[*var].name;
    let kind = |op: &Op| match op {
        Op::Add => "sum",
        Op::Mul => "product",
        Op::And => "bitwise and",
        Op::Or => "bitwise or",
        Op::Xor => "exclusive or",
        Op::Min | Op::Math(MathFn::Fmin) => "minimum",
        _ => "maximum",
    };
    let describe = |reduction: &Reduction| match reduction {
        Reduction::Fold { var, op } => Some(format!("the {} `{}`", kind(op), name(var))),
        Reduction::Choice { key, payload } => key.map(|(var, beats)| {
            let with: String = payload.iter().map(|var| format!(" with `{}`", name(var))).collect();
            format!("the {} `{}`{with}", kind(if beats.greater { &Op::Max } else { &Op::Min }), name(&var))
        }),
        Reduction::Histogram { view, op, .. } => Some(format!("a {} in each element of `{}`", kind(op), name(view))),
    };
    let shared: Vec<_> = version.launches.iter().flat_map(|launch| &launch.reductions).filter_map(describe).collect();
    let (verdict, reason) = match shared.is_empty() {
        true => (Verdict::Parallel, "no iteration needs another".to_owned()),
        false => (Verdict::Reduction, format!("iterations share only {}", shared.join(" and "))),
    };
    LoopReport { site, verdict, reason, culprits: Vec::new(), remedy: None, guards: version.guard.notes }
}

fn blocked(function: &Function, site: Arc<Site>, obstacle: Obstacle) -> LoopReport {
    let name = |var: Var| &function[var].name;
    let mut culprits = Vec::new();
    let (verdict, reason, remedy) = match obstacle {
        Obstacle::Uncounted => (
            Verdict::Sequential,
            "the number of iterations is not known when it starts".to_owned(),
            "step an integer or pointer by a fixed amount towards a bound that the loop does not change".to_owned(),
        ),
        Obstacle::Exit => (
            Verdict::Sequential,
            "it may stop early, so each iteration waits for the one before".to_owned(),
            "let it run to the end, and keep the first match as a minimum. `run` knows the lengths of arrays, and may search ahead".to_owned(),
        ),
        Obstacle::Size if effort::is_spent() => (
            Verdict::Sequential,
            format!("the analysis of its function takes more than {MOST_PROOFS} proofs"),
            "split the function".to_owned(),
        ),
        Obstacle::Size => (
            Verdict::Sequential,
            format!("it nests more than {DEEPEST_NEST} loops or has more than {MOST_PAIRS} pairs of accesses"),
            "split it into smaller loops".to_owned(),
        ),
        Obstacle::Carried(Carried::Rounded(var)) => (
            Verdict::Sequential,
            format!("`{}` is rounded at each step, so exact maths keeps its order", name(var)),
            FAST_MATHS.to_owned(),
        ),
        Obstacle::Carried(Carried::Recurrence(var)) => (
            Verdict::Sequential,
            format!("each iteration needs the value of `{}` that an earlier one left", name(var)),
            format!("compute `{}` from the counter alone, or set it before every use", name(var)),
        ),
        Obstacle::Unbounded(origin) => {
            culprits.extend(origin.0.map(|site| (site, "this may go anywhere".to_owned())));
            let remedy = "test or clamp the index against the array's length";
            (Verdict::Checked, "only the data can tell what it touches".to_owned(), remedy.to_owned())
        }
        Obstacle::Irreversible => (
            Verdict::Checked,
            "only the data can tell whether it reads what it writes, and that could not be undone".to_owned(),
            "keep the output in one block, and write every element of it".to_owned(),
        ),
        Obstacle::Conflict(conflict) => {
            let parts = ["in one iteration", "in a later one"];
            for ((origin, writes), part) in conflict.accesses.iter().zip(parts) {
                let action = if *writes { "written" } else { "read" };
                culprits.extend(origin.0.clone().map(|site| (site, format!("{action} {part}"))));
            }
            conflicting(function, &conflict)
        }
    };
    LoopReport { site, verdict, reason, culprits, remedy: Some(remedy), guards: Vec::new() }
}

fn conflicting(function: &Function, conflict: &Conflict) -> (Verdict, String, String) {
    let array = match conflict.region {
        Region::View(view) | Region::Rows(view) | Region::Private(view) => format!("`{}`", function[view].name),
        Region::Unknown => "the array".to_owned(),
    };
    let [(earlier, wrote), (later, writes)] = conflict
        .accesses
        .each_ref()
        .map(|(origin, writes)| (origin.0.as_ref().map_or(array.clone(), |site| format!("`{}`", site.text)), *writes));
    let when = match conflict.distance {
        Some(1) => "one iteration earlier".to_owned(),
        Some(distance) => format!("{distance} iterations earlier"),
        None => "in an earlier iteration".to_owned(),
    };
    let may = if conflict.distance.is_some() { "" } else { "may " };
    let action = if writes { "overwrite" } else { "read" };
    let ending = if may.is_empty() { "s" } else { "" };
    let reason =
        format!("{later} {may}{action}{ending} what {earlier} {} {when}", if wrote { "wrote" } else { "read" });
    let remedy = match (wrote, writes) {
        _ if conflict.is_rounded => FAST_MATHS.to_owned(),
        (true, true) => "give each iteration an element of its own to write".to_owned(),
        (true, false) => format!("if the old values of {array} are meant, write the new ones to a second array"),
        _ => format!("write the new values to a second array, so that {array} stays as it was"),
    };
    match conflict.is_irregular {
        true => (Verdict::Checked, format!("only the data can tell: {reason}"), remedy),
        false => (Verdict::Sequential, reason, remedy),
    }
}
