//! Cutting a triangular nest into rectangles, which can be tiled in registers, and thin edges.

use loopcast_analysis::rewrite::may_trap;
use loopcast_analysis::symbolic::{Poly, Ranges, Side};
use loopcast_ir::{Expr, For, MathMode, Op, Scalar, Stmt, visit};

use crate::kernel::Kernel;
use crate::loops::{fresh_copy, header, is_parallel, length, sole_inner_loop};
use crate::memory::sites;
use crate::pipeline::Context;
use crate::place::Place;

/// The rows of a rectangle: enough to repay packing, and few enough that the edge stays thin.
const ROWS: i64 = 64;
/// The same where schedules are picked at random, for the small sizes of tests.
const ROWS_IN_TESTS: i64 = 5;

pub fn into_rectangles(kernel: &mut Kernel, cx: &mut Context) {
    let (from, mut is_threaded) = (kernel.launch.range.0, false);
    let count = if cx.dice.is_some() { ROWS_IN_TESTS } else { ROWS };
    // Under fast maths each piece sums in its own order, so where a chunk starts must not decide which piece an element is in.
    let origin = (cx.math == MathMode::Fast).then(|| Poly::of(&kernel.start));
    let grid_of = |rows: &For| origin.clone().filter(|_| rows.start.reads(from));
    kernel.rewrite(|body, place| {
        place.loops_outwards(body, &mut |rows, place| match in_blocks(&rows, count, grid_of(&rows), place, cx) {
            Some(blocks) => {
                cx.note(&rows.origin, format!("cut into rectangles of {count} iterations, and their edges"));
                is_threaded |= rows.start == from.into();
                vec![Stmt::For(blocks)]
            }
            None => vec![Stmt::For(rows)],
        });
    });
    if is_threaded {
        kernel.least_unit = count;
    }
}

/// Blocks start at the first row, or at multiples of `count` from the origin of a `grid`.
fn in_blocks(rows: &For, count: i64, grid: Option<Poly>, place: &Place, cx: &mut Context) -> Option<For> {
    // What a row stores before its inner loop can have a loop of its own.
    let stored = rows.body.iter().rposition(|stmt| matches!(stmt, Stmt::Store(..)));
    let (head, tail) = rows.body.split_at(stored.map_or(0, |at| at + 1));
    let nest = For { body: tail.to_vec(), ..header(rows) };
    let columns = sole_inner_loop(&nest, place)?;
    let nest = For { body: vec![Stmt::For(columns.clone())], ..header(rows) };
    let slants = |bound: &Expr| bound.reads(rows.counter);
    let is_long = length(rows).as_constant().is_none_or(|trips| trips >= 2 * i128::from(count));
    let rows_share_loads = sites(&columns.body).iter().any(|site| {
        !site.writes && !site.loops.is_empty() && site.offset.reads(columns.counter) && !site.offset.reads(rows.counter)
    });
    let is_triangle = (slants(&columns.start) || slants(&columns.end)) && is_long && rows_share_loads;
    (is_triangle && visit::assigned(head).is_disjoint(&visit::read(tail))).then_some(())?;
    (is_parallel(rows, place) && is_parallel(&columns, &place.inside_loop(&nest))).then_some(())?;

    let block = cx.function.var("block", Scalar::Index);
    let (first, next) = (Poly::of(&rows.start), Poly::from(block) + i128::from(count));
    let mut part = For { start: block.into(), end: next.with(Op::Min, &Poly::of(&rows.end)).expr(), ..header(rows) };
    let mut blocks = For { step: count, ..For::new(block, rows.start.clone(), rows.end.clone(), Vec::new()) };
    // The rows that give the rectangle its width.
    let mut bounding = part.clone();
    if let Some(origin) = grid {
        blocks.start = (&first - (&first - origin).with(Op::Rem, &i128::from(count).into())).expr();
        (part.start, bounding.end) = (first.with(Op::Max, &block.into()).expr(), next.expr());
    }
    let around = place.scope.inside_loop(&blocks);
    let extreme = |bound: &Expr, side| {
        let found = around.inside_loop(&bounding).bound(&Poly::of(bound), side, around.next_rank(), Ranges::Ignore);
        found.filter(|it| !may_trap(&it.expr()))
    };
    let left = extreme(&columns.start, Side::Upper)?;
    let right = around.extreme(Op::Max, extreme(&columns.end, Side::Lower)?, left.clone());
    // A narrow band has no rectangle in it.
    around.allows(&[&right - &left - i128::from(count / 4)]).then_some(())?;

    let (start, end) = (Poly::of(&columns.start), Poly::of(&columns.end));
    let between =
        |start: &Poly, end: &Poly| vec![Stmt::For(For { start: start.expr(), end: end.expr(), ..columns.clone() })];
    let bodies = [
        (!head.is_empty()).then(|| head.to_vec()),
        slants(&columns.start).then(|| between(&start, &left.with(Op::Min, &end))),
        Some(between(&left, &right)),
        slants(&columns.end).then(|| between(&right, &end)),
    ];
    let each = |body| Stmt::For(fresh_copy(&mut cx.function, &For { body, ..part.clone() }, place));
    Some(For { body: bodies.into_iter().flatten().map(each).collect(), ..blocks })
}
