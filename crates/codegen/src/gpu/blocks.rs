//! The shape for devices that are CPUs: a group is one work-item, which runs a block of the range as plain loops.
//!
//! Their compilers vectorise innermost loops, and statements that repeat side by side. So where the innermost loop is
//! sequential, iterations of the parallel loops around it are jammed into it.

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{has_loop, has_requirement, is_less, rename, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use super::builder::Builder;
use super::sweep::Workers;
use crate::kernel::Kernel;
use crate::loops::{Band, header, is_parallel, is_short, reductions_of, weight};
use crate::memory::sites;
use crate::passes::hoist::changing;
use crate::passes::{jam, unroll};
use crate::pipeline::Context;
use crate::place::Place;
use crate::reductions::identity;

/// So many blocks for each core even out iterations that take different times.
const BLOCKS_PER_UNIT: i128 = 16;
/// The work that repays a block.
const BLOCK_CYCLES: f64 = 4000.0;
/// The iterations that are jammed along memory, and across it.
const COLUMNS: i64 = 16;
const ROWS: i64 = 4;
/// The most nodes that jamming may make.
const HEAVIEST: usize = 6000;

/// Rewrites the loops for the device's vectoriser.
pub fn jam_loops(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.outermost_loops(body, &mut |mut it, place| {
            let inside = place.inside_loop(&it);
            unroll::innermost(&mut cx.function, &mut it.body, &inside);
            vec![Stmt::For(it)]
        });
    });
    kernel.tidy();
    kernel.rewrite(|body, place| place.outermost_loops(body, &mut |it, place| nest(cx, it, place)));
}

fn nest(cx: &mut Context, mut it: For, place: &Place) -> Vec<Stmt> {
    if !has_loop(&it.body) {
        return with_separate_sums(cx, &it, place).unwrap_or_else(|| vec![Stmt::For(it)]);
    }
    let inside = place.inside_loop(&it);
    let band = Band::of(&it, place).filter(|band| band.loops.len() <= 2 && is_worth_jamming(band, &inside));
    let Some(band) = band else {
        inside.outermost_loops(&mut it.body, &mut |inner, place| nest(cx, inner, place));
        return vec![Stmt::For(it)];
    };
    let in_groups =
        |cx: &mut Context, it: &For, count, place: &Place| jam::in_groups(&mut cx.function, it, count, place);
    let [rows, columns] = &band.loops[..] else { return in_groups(cx, &it, COLUMNS, place).map(Stmt::For).into() };
    let columns = in_groups(cx, &For { body: band.body.clone(), ..header(columns) }, COLUMNS, &inside);
    let rows = For { body: columns.map(Stmt::For).into(), ..header(rows) };
    let shares_loads = sites(&band.body).iter().any(|site| !site.loops.is_empty() && !site.offset.reads(rows.counter));
    match shares_loads && ROWS as usize * weight(&rows.body) <= HEAVIEST {
        true => in_groups(cx, &rows, ROWS, place).map(Stmt::For).into(),
        false => vec![Stmt::For(rows)],
    }
}

/// Whether the copies of a band's body would go through its loops together, and read memory side by side.
fn is_worth_jamming(band: &Band, inside: &Place) -> bool {
    let Some(last) = band.loops.last() else { return false };
    let own = changing(&For { body: band.body.clone(), ..header(last) });
    let is_shared = |stmt: &Stmt| match stmt {
        Stmt::For(it) => {
            ![&it.start, &it.end].iter().any(|bound| bound.reads_any(|var| own.contains(&var)))
                && !is_parallel(it, inside)
        }
        _ => !has_loop(std::slice::from_ref(stmt)),
    };
    has_loop(&band.body)
        && !is_short(last)
        && !has_requirement(&band.body)
        && band.body.iter().all(is_shared)
        && COLUMNS as usize * weight(&band.body) <= HEAVIEST
}

/// An innermost loop that sums floats in any order, with several sums that do not wait for each other.
fn with_separate_sums(cx: &mut Context, it: &For, place: &Place) -> Option<Vec<Stmt>> {
    let fold = |reduction: Reduction| match reduction {
        Reduction::Fold { var, op } => Some((var, op)),
        _ => None,
    };
    let folds: Vec<(Var, Op)> = reductions_of(it, place, cx.math)?.into_iter().map(fold).collect::<Option<_>>()?;
    let is_light = COLUMNS as usize * weight(&it.body) <= HEAVIEST && !has_requirement(&it.body);
    (is_light && folds.iter().any(|(var, _)| var.ty.scalar.is_float())).then_some(())?;
    let [mut groups, rest] = jam::in_groups(&mut cx.function, it, COLUMNS, place);
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for copy in groups.body.chunks_mut(it.body.len()) {
        let own = rename(&mut cx.function, copy, &folds.iter().map(|(var, _)| *var).collect());
        for (var, op) in &folds {
            before.push(Stmt::Assign(own[var], identity(*op, var.ty.scalar)));
            after.push(Stmt::Assign(*var, Expr::from(*var).with(*op, &own[var].into())));
        }
    }
    Some([before, vec![Stmt::For(groups)], after, vec![Stmt::For(rest)]].concat())
}

pub fn spread(builder: &mut Builder, workers: Workers, kernel: Kernel, results: &[Var]) {
    let (from, to) = kernel.launch.range;
    let [start, end] = [&kernel.start, &kernel.end].map(|bound| builder.on_host("bound", Poly::of(bound)));
    let mut unit = 1;
    visit::statements(&kernel.body, &mut |stmt| match stmt {
        Stmt::For(it) if kernel.is_range(&it.end) => unit = unit.max(it.step.into()),
        _ => {}
    });
    let units = (&end - &start).divided_up(unit);
    let each = if workers.has_copies() { 2 } else { BLOCKS_PER_UNIT };
    let most = Expr::float(Scalar::F64, (i128::from(builder.profile.compute_units) * each) as f64);
    let repaid = Some(kernel.cycles.with(Op::Div, &Expr::float(Scalar::F64, BLOCK_CYCLES)));
    let most = repaid.filter(|it| builder.is_uniform(it)).map_or(most.clone(), |it| it.with(Op::Min, &most));
    let most = most.with(Op::Max, &Expr::float(Scalar::F64, 1.0)).cast(Scalar::Index);
    let groups = workers.groups(builder, units.with(Op::Min, &Poly::of(&most)));
    let block = builder.on_host("block", units.divided_up(&groups) * unit);
    let group = builder.group[0];
    let iterations = [kernel.body, workers.partials.stamp(group)].concat();
    let body = vec![
        Stmt::Assign(builder.bound(from), (start + &block * group).expr()),
        Stmt::Assign(builder.bound(to), (block + from).with(Op::Min, &end).expr()),
        when(is_less(from, to), iterations),
    ];
    workers.run(builder, "blocks", &groups, body, results);
}
