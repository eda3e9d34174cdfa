//! Inner loops whose bounds differ between lanes, rewritten so that all lanes go round together.

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{has_loop, simplify, substitute, substitute_in};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::loops::{header, length};
use crate::memory::all_of;

/// Rewrites the loops with the counter `inner`. `ends` hold the first and the last lane's value of the outer counter.
pub fn align(
    function: &mut Function,
    outer: &mut For,
    inner: Var,
    ends: [Var; 2],
    varying: &BTreeSet<Var>,
) -> Option<()> {
    let (lane, mut is_done) = (outer.counter, true);
    let varies = |bound: &Expr| bound.reads_any(|var| var == lane || varying.contains(&var));
    let is_ragged = |it: &For| it.counter == inner && (varies(&it.start) || varies(&it.end));
    visit::expand(&mut outer.body, &mut |stmt| match &stmt {
        Stmt::For(it) if !is_ragged(it) => vec![stmt],
        Stmt::For(it) if it.step != 1 => {
            is_done = false;
            vec![stmt]
        }
        Stmt::For(it) => {
            let own = visit::assigned(&it.body);
            let is_data = |bound: &Expr| bound.reads_any(|var| varying.contains(&var) || own.contains(&var));
            let by_counters = (!is_data(&it.start) && !is_data(&it.end)).then(|| in_step(function, it, lane, ends));
            by_counters.flatten().unwrap_or_else(|| until_all_end(function, it))
        }
        _ => vec![stmt],
    });
    is_done.then_some(())
}

fn in_step(function: &mut Function, it: &For, lane: Var, ends: [Var; 2]) -> Option<Vec<Stmt>> {
    let (mut body, trips) = (it.body.clone(), length(it));
    if !trips.reads(lane) {
        // A window that slides with the lanes.
        let step = function.var_like(it.counter, Scalar::Index);
        substitute_in(&mut body, it.counter, &(Poly::of(&it.start) + step).expr());
        let counted = For { counter: step, start: Expr::index(0), end: trips.expr(), body, ..header(it) };
        return Some(vec![Stmt::For(counted)]);
    }
    let at = |bound: &Expr, is_greatest: bool| {
        Some(substitute(bound, lane, &ends[usize::from((direction(bound, lane)? > 0) == is_greatest)].into()))
    };
    let counter = Expr::from(it.counter);
    let after_start = limits(&it.start, Op::Max, lane).into_iter().map(|limit| limit.with(Op::Le, &counter));
    let inside =
        after_start.chain(limits(&it.end, Op::Min, lane).into_iter().map(|limit| counter.with(Op::Lt, &limit)));
    let tested = vec![Stmt::If(all_of(inside), body.clone(), Vec::new())];
    let [first, all_in, one_out, last] = [(&it.start, false), (&it.start, true), (&it.end, false), (&it.end, true)]
        .map(|(bound, is_greatest)| at(bound, is_greatest).map(|bound| Poly::of(&bound)));
    let (first, all_in, one_out, last) = (first?, all_in?, one_out?, last?);
    let part = |start: &Poly, end: &Poly, body: &[Stmt]| {
        Stmt::For(For { start: start.expr(), end: end.expr(), body: body.to_vec(), ..header(it) })
    };
    if has_loop(&body) {
        return Some(vec![part(&first, &last, &tested)]);
    }
    // Between the fringes all lanes are on.
    let before = (first != all_in).then(|| part(&first, &all_in.with(Op::Min, &last), &tested));
    let after = (one_out != last).then(|| part(&one_out.with(Op::Max, &all_in), &last, &tested));
    Some(before.into_iter().chain([part(&all_in, &one_out, &body)]).chain(after).collect())
}

/// The operands of a tree of `Min` or `Max` that read a variable.
fn limits(bound: &Expr, tightest: Op, var: Var) -> Vec<Expr> {
    match bound.as_op() {
        Some((op, parts)) if op == tightest => parts.iter().flat_map(|part| limits(part, op, var)).collect(),
        _ => Vec::from_iter(bound.reads(var).then(|| bound.clone())),
    }
}

/// Whether an expression never falls (1) or never rises (-1) as a variable grows, or does not read it (0).
fn direction(expr: &Expr, var: Var) -> Option<i128> {
    let both = |a: i128, b: i128| (a * b >= 0).then_some((a + b).signum());
    match expr.as_op() {
        _ if !expr.reads(var) => Some(0),
        None => Some(1),
        Some((Op::Add | Op::Min | Op::Max, [a, b])) => both(direction(a, var)?, direction(b, var)?),
        Some((Op::Sub, [a, b])) => both(direction(a, var)?, -direction(b, var)?),
        Some((Op::Mul | Op::FloorDiv, [a, b])) => Some(direction(a, var)? * b.as_int()?.signum()),
        _ => None,
    }
}

fn until_all_end(function: &mut Function, it: &For) -> Vec<Stmt> {
    let [counter, end] = [(); 2].map(|()| function.var_like(it.counter, Scalar::Index));
    let (exit, mut body) = (function.label(), it.body.clone());
    substitute_in(&mut body, it.counter, &counter.into());
    body.insert(0, Stmt::If(Expr::from(end).with(Op::Le, &counter.into()), vec![Stmt::Break(exit)], Vec::new()));
    body.push(Stmt::Assign(counter, simplify(&(Poly::from(counter) + 1).expr())));
    vec![
        Stmt::Assign(counter, it.start.clone()),
        Stmt::Assign(end, it.end.clone()),
        Stmt::Block(exit, vec![Stmt::Loop(it.origin.clone(), body)]),
    ]
}
