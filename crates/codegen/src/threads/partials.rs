//! Reductions across threads: each block of the range leaves a partial result, and these are merged in order.
//!
//! The blocks depend on the sizes alone, so a result has the same bits at any number of threads.

use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Launch, Reduction};
use loopcast_ir::{Access, Chunks, Expr, For, Function, Op, Scalar, Stmt, Var};

use super::histograms::Histogram;
use super::named;
use crate::Isa;
use crate::reductions::{identity, wins};

/// The most blocks, and the cycles that repay one.
const MOST_BLOCKS: i64 = 128;
const BLOCK_CYCLES: f64 = 4000.0;

/// Runs chunks whose body updates a launch's reductions. They are a part of a range that takes `all_cycles`.
pub fn reduce(function: &mut Function, mut chunks: Chunks, all_cycles: &Expr, launch: &Launch, isa: Isa) -> Vec<Stmt> {
    let histograms: Vec<_> = launch.reductions.iter().filter_map(|it| Histogram::of(function, it, launch)).collect();
    let mut stmts: Vec<_> = histograms.iter().map(|it| it.requirement(all_cycles)).collect();

    let number = |value: f64| Expr::float(Scalar::F64, value);
    let wanted = chunks.cycles.with(Op::Div, &number(BLOCK_CYCLES)).with(Op::Min, &number(MOST_BLOCKS as f64));
    let wanted = histograms.iter().fold(wanted, |wanted, it| wanted.with(Op::Min, &it.most_copies(&chunks.cycles)));
    let wanted = named(function, &mut stmts, "blocks", wanted.with(Op::Max, &number(2.0)).cast(Scalar::Index));
    // An even number of blocks is easier to share.
    let wanted = Poly::from(wanted).with(Op::FloorDiv, &2.into()) * 2;
    let (start, unit) = (Poly::of(&chunks.start), Poly::of(&chunks.grain));
    let trips = (Poly::of(&chunks.end) - &start).with(Op::Max, &1.into());
    let grain = named(function, &mut stmts, "grain", (trips.divided_up(&(wanted * &unit)) * unit).expr());
    let blocks = (Poly::of(&chunks.end) - &start).divided_up(grain).with(Op::Max, &0.into());
    let blocks = named(function, &mut stmts, "blocks", blocks.expr());

    let (partials, own, each) = (
        function.var("partials", Scalar::Ptr),
        function.var("block", Scalar::Index),
        function.var("block", Scalar::Index),
    );
    let all: Vec<Var> = launch.reductions.iter().flat_map(Reduction::variables).collect();
    let slot = |var: Var, block: Var| {
        let at = all.iter().position(|other| *other == var).expect("it is a reduction's") as i128;
        Access::new(partials.into(), ((Poly::from(block) * all.len() as i128 + at) * 8).expr())
    };
    let in_memory = |var: Var| if var.ty.scalar == Scalar::Bool { Scalar::U8 } else { var.ty.scalar };
    let partial = |var: Var| match Expr::load(in_memory(var), slot(var, each)) {
        value if var.ty.scalar == Scalar::Bool => value.with(Op::Ne, &Expr::int(Scalar::U8, 0)),
        value => value,
    };

    let mut body =
        vec![Stmt::Assign(own, (Poly::from(chunks.range.0) - start).with(Op::FloorDiv, &grain.into()).expr())];
    body.extend(launch.reductions.iter().filter_map(first_value));
    for histogram in &histograms {
        body.extend(histogram.privatise(function, &mut chunks.body, own, isa));
    }
    body.append(&mut chunks.body);
    body.extend(all.iter().map(|var| Stmt::Store(slot(*var, own), Expr::from(*var).cast(in_memory(*var)))));

    let merges = launch.reductions.iter().filter_map(|reduction| merge(reduction, &partial)).collect();
    let mut run = vec![
        Stmt::Chunks(Chunks { grain: grain.into(), fixed: true, body, ..chunks }),
        Stmt::For(For::new(each, Expr::index(0), blocks.into(), merges)),
    ];
    run.extend(histograms.iter().flat_map(|it| it.merge(function, blocks, isa)));
    let run = histograms.iter().fold(run, |run, it| it.with_copies(blocks, run));
    stmts.push(Stmt::Local(partials, Expr::index(MOST_BLOCKS * 8 * all.len() as i64), run));
    stmts
}

/// What a block does before its first iteration.
fn first_value(reduction: &Reduction) -> Option<Stmt> {
    match reduction {
        Reduction::Fold { var, op } => Some(Stmt::Assign(*var, identity(*op, var.ty.scalar))),
        Reduction::Choice { payload, .. } => Some(Stmt::Assign(*payload.last()?, Expr::int(Scalar::I32, 0))),
        Reduction::Histogram { .. } => None,
    }
}

/// Takes in the next block's result.
fn merge(reduction: &Reduction, partial: &dyn Fn(Var) -> Expr) -> Option<Stmt> {
    match reduction {
        Reduction::Fold { var, op } => Some(Stmt::Assign(*var, Expr::from(*var).with(*op, &partial(*var)))),
        Reduction::Choice { key, payload } => {
            let is_set = partial(*payload.last()?).with(Op::Ne, &Expr::int(Scalar::I32, 0));
            let is_better = key.map(|(var, beats)| wins(beats, &partial(var), &var.into()));
            let take = reduction.variables().into_iter().map(|var| Stmt::Assign(var, partial(var))).collect();
            Some(Stmt::If(is_better.map_or(is_set.clone(), |it| it.with(Op::And, &is_set)), take, Vec::new()))
        }
        Reduction::Histogram { .. } => None,
    }
}
