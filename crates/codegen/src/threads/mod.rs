//! Putting kernels back into the host program, as chunks for any threads.

mod histograms;
mod partials;
mod undo;

use std::collections::BTreeMap;

use loopcast_analysis::rewrite::{Live, remove_dead_code, simplify};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Chunks, Expr, For, Function, Offer, Op, Scalar, Stmt, Var, visit};

use crate::kernel::Kernel;
use crate::pipeline::Context;
use crate::{Parcel, Terms};

/// The iterations that repay a coarse chunk's own work, and those that are still better than idle threads.
const COARSE_TRIPS: i128 = 128;
const LEAST_COARSE_TRIPS: i128 = 24;
/// Coarse chunks come in multiples of this many, so that threads get equal shares.
const COARSE_ROUND: i128 = 8;

/// The host program with each launch offered to devices, and else run by its kernel.
pub fn assemble(parcel: &Parcel, kernels: &BTreeMap<usize, Kernel>, cx: &Context) -> Function {
    let (mut function, mut body) = (cx.function.clone(), parcel.plan.host.body.clone());
    visit::expand(&mut body, &mut |stmt| match stmt {
        Stmt::For(ref root @ For { launch: Some(number), .. }) => {
            launch(&mut function, (number, root), &kernels[&number], &parcel.terms[number], cx)
        }
        _ => vec![stmt],
    });
    remove_dead_code(&mut body, &Live::of(function.results.clone()));
    Function { body, ..function }
}

fn launch(
    function: &mut Function,
    (number, root): (usize, &For),
    kernel: &Kernel,
    terms: &Terms,
    cx: &Context,
) -> Vec<Stmt> {
    let mut body = kernel.body.clone();
    visit::statements_mut(&mut body, &mut |stmt| {
        if let Stmt::For(it) = stmt {
            it.launch = None;
        }
    });
    let mut stmts = Vec::new();
    let [start, end] = [("start", &root.start), ("end", &root.end)]
        .map(|(name, bound)| named(function, &mut stmts, name, bound.clone()));
    let part =
        if kernel.is_interchanged { [kernel.start.clone(), kernel.end.clone()] } else { [start, end].map(Expr::from) };
    let (trips, all_trips) = (Poly::of(&part[1]) - Poly::of(&part[0]), Poly::of(&kernel.end) - Poly::of(&kernel.start));
    let all_cycles = simplify(&kernel.cycles.with(Op::Mul, &Expr::float(Scalar::F64, 1.0 / kernel.speed_up)));
    let is_whole = trips.expr().with(Op::Eq, &all_trips.expr());
    let share = trips.expr().cast(Scalar::F64).with(Op::Div, &all_trips.expr().cast(Scalar::F64));
    let unit = i128::from(kernel.grain.unit);
    let grain = match kernel.grain.is_coarse {
        true => {
            let pieces = trips.divided_up(COARSE_TRIPS * COARSE_ROUND).with(Op::Max, &1.into());
            let each = trips.divided_up(&(pieces * COARSE_ROUND)).with(Op::Max, &LEAST_COARSE_TRIPS.into());
            each.divided_up(unit) * unit
        }
        false => unit.into(),
    };
    let chunks = Chunks {
        range: kernel.launch.range,
        start: part[0].clone(),
        end: part[1].clone(),
        grain: grain.expr(),
        fixed: false,
        cycles: all_cycles.with(Op::Mul, &is_whole.select(&Expr::float(Scalar::F64, 1.0), &share)),
        body,
        origin: kernel.origin.clone(),
    };
    let on_cpu = match kernel.launch.reductions.is_empty() {
        true => vec![Stmt::Chunks(chunks)],
        false => partials::reduce(function, chunks, &all_cycles, &kernel.launch, cx.isa),
    };
    stmts.push(Stmt::Offer(Offer {
        launch: number,
        inputs: terms.inputs.iter().copied().chain([start, end]).map(Expr::from).collect(),
        results: terms.results.iter().copied().chain([start, end]).collect(),
        cycles: all_cycles,
        otherwise: undo::on_failure(function, on_cpu, &kernel.launch.restore, &is_whole, cx.isa),
        origin: kernel.origin.clone(),
    }));
    stmts
}

/// Appends an assignment to a new variable.
fn named(function: &mut Function, stmts: &mut Vec<Stmt>, name: &str, value: Expr) -> Var {
    let var = function.var(name, value.ty());
    stmts.push(Stmt::Assign(var, value));
    var
}
