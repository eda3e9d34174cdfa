//! Running a loop's iterations side by side, one in each lane. The loop may have any loops and branches inside.

mod accumulators;
mod control;
mod ragged;
mod values;

use accumulators::Accumulators;
use control::{Divergence, Refusal, Widener};
use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{Live, may_trap, simplify};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, visit};

use crate::Isa;
use crate::loops::{header, length, start_of_rest};
use crate::memory::{Site, sites};

/// How many iterations run together: in whole groups, and then under a mask in those that remain.
#[derive(Clone, Copy, Debug)]
pub struct Widths {
    pub whole: u32,
    /// `None` lets the first and last groups overlap their neighbours, so that all are whole and stores are aligned.
    /// The loop must then have at least one whole group, and its iterations must bear being repeated.
    pub rest: Option<u32>,
}

/// The lanes in which a loop's smallest elements fill a register.
pub fn natural_width(it: &For, isa: Isa) -> u32 {
    let all = sites(&it.body);
    let bytes = |moving: bool| {
        let chosen = all.iter().filter(|site| site.reads_any(|var| var == it.counter) == moving);
        chosen.map(|site| site.bytes() as u32).min()
    };
    isa.vector_bytes() / bytes(true).or(bytes(false)).unwrap_or(4)
}

/// A simple parallel loop that no source has, in single registers.
pub fn plain(function: &mut Function, it: For, isa: Isa) -> Vec<Stmt> {
    let width = natural_width(&it, isa);
    let widths = Widths { whole: width, rest: Some(width) };
    (width > 1).then(|| across(function, &it, &[], widths)).flatten().unwrap_or_else(|| vec![Stmt::For(it)])
}

/// The iterations by which a loop's first store starts past a multiple of its size, or of a cache line.
fn misalignment(it: &For, lanes: u32) -> Option<Poly> {
    let (all, own) = (sites(&it.body), visit::assigned(&it.body));
    let is_dense = |site: &&Site| site.writes && site.stride(it.counter) == Some(site.bytes().into());
    let store = all.iter().filter(is_dense).find(|site| !site.reads_any(|var| own.contains(&var)))?;
    let first = store.access.view.with(Op::Offset, &store.offset.with_var(it.counter, &Poly::of(&it.start)).expr());
    let [size, line] =
        [1, lanes.into()].map(|count: i128| Expr::int(Scalar::U64, (count * store.bytes()).min(64) as i64));
    let past = Expr::typed(Scalar::U64, Op::Bitcast, [first]).with(Op::Rem, &line).with(Op::Div, &size);
    Some(Poly::of(&past.cast(Scalar::Index))).filter(|_| !may_trap(&past))
}

/// The loops over groups of lanes, each with whether its last group may be partial. Their bodies only set the counter.
fn strips(function: &mut Function, it: &For, widths: Widths) -> Vec<(For, bool)> {
    let (whole, last_start) = (i64::from(widths.whole), Poly::of(&it.end) - i128::from(widths.whole));
    let Some(rest) = widths.rest else {
        let group = function.var_like(it.counter, Scalar::Index);
        let start = Poly::of(&it.start);
        let body = vec![Stmt::Assign(it.counter, last_start.with(Op::Min, &start.with(Op::Max, &group.into())).expr())];
        let start = (start - misalignment(it, widths.whole).unwrap_or_default()).expr();
        return vec![(For { counter: group, start, step: whole, body, ..header(it) }, false)];
    };
    let has_groups = length(it).as_constant().is_none_or(|trips| trips >= whole.into());
    let start = if has_groups { start_of_rest(it, whole) } else { it.start.clone() };
    let groups = has_groups.then(|| (For { end: (last_start + 1).expr(), step: whole, ..header(it) }, false));
    let has_rest = Poly::of(&start) != Poly::of(&it.end);
    groups.into_iter().chain(has_rest.then(|| (For { start, step: rest.into(), ..header(it) }, true))).collect()
}

/// Puts lanes across a loop whose iterations share only these reductions. Gives `None` where that cannot be done.
pub fn across(function: &mut Function, it: &For, reductions: &[Reduction], widths: Widths) -> Option<Vec<Stmt>> {
    let mut it = it.clone();
    let mut accumulators = Accumulators::new(function, &mut it, reductions);
    let strips = strips(function, &it, widths);
    let ends = ["first", "last"].map(|name| function.var(name, Scalar::Index));
    let mut divergence = Divergence::following(accumulators.variables(), &it);
    let live = Live::of(accumulators.variables());
    let mut stmts = Vec::new();
    for (strip, is_partial) in strips {
        let lanes = strip.step as u32;
        stmts.extend(accumulators.resize(function, lanes));
        let count = is_partial.then(|| simplify(&(Poly::of(&it.end) - it.counter).expr()));
        // Each round may find more variables that differ between lanes.
        let body = loop {
            let (known, variables) = (divergence.clone(), function.variables.len());
            let mut widener = Widener::new(function, it.counter, lanes, &mut divergence, accumulators.vectors());
            match widener.iteration(&it.body, &live, count.clone()) {
                Ok(body) if divergence == known => break body,
                Ok(_) => function.variables.truncate(variables),
                Err(Refusal::Ragged(inner)) => {
                    function.variables.truncate(variables);
                    ragged::align(function, &mut it, inner, ends, &divergence.variables)?;
                    divergence = Divergence::following(accumulators.variables(), &it);
                }
                Err(Refusal::Impossible) => return None,
            }
        };
        let last = Poly::from(it.counter) + i128::from(lanes - 1);
        let last = if is_partial { last.with(Op::Min, &(Poly::of(&it.end) - 1)) } else { last }.expr();
        let opening = vec![Stmt::Assign(ends[0], Expr::from(it.counter)), Stmt::Assign(ends[1], last)];
        stmts.push(Stmt::For(For { body: [strip.body.clone(), opening, body].concat(), ..strip }));
    }
    stmts.extend(accumulators.finish(function));
    Some(stmts)
}
