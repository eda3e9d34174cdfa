//! Interchanging loops.

use loopcast_ir::{For, Stmt, Var};

use super::independent::is_independent;
use crate::kernel::Kernel;
use crate::loops::{Band, header, is_parallel, length, sole_inner_loop};
use crate::memory::{Site, sites};
use crate::pipeline::Context;
use crate::place::Place;
use crate::sizes::Sizes;

/// A step of this many bytes wastes a whole cache line, and a longer one hardly more.
const LINE: f64 = 64.0;
/// The threaded loop gives way to a longer one if it has fewer iterations than this.
const FEWEST_THREADED: i128 = 16;

/// Nests each band with the shortest strides innermost, and a long loop outermost.
pub fn by_stride(kernel: &mut Kernel, cx: &mut Context) {
    let (sizes, (from, to)) = (kernel.sizes.clone(), kernel.launch.range);
    let (start, end) = (kernel.start.clone(), kernel.end.clone());
    let (mut threaded, mut is_displaced) = (None, false);
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |it, place| {
            let Some(mut band) = Band::of(&it, place) else { return vec![Stmt::For(it)] };
            let is_threaded = it.start == from.into();
            if is_threaded {
                (band.loops[0].start, band.loops[0].end) = (start.clone(), end.clone());
            }
            let order = best_order(&band, &sizes, is_threaded);
            if order.is_sorted() {
                return vec![Stmt::For(it)];
            }
            cx.note(&it.origin, "interchanged with the loops inside it");
            if is_threaded {
                let first = &mut band.loops[order[0]];
                (threaded, is_displaced) = (Some(first.clone()), order[0] != 0);
                (first.start, first.end) = (from.into(), to.into());
            }
            band.nested(&order)
        });
    });
    if let Some(it) = threaded {
        kernel.sizes.cut((from, to), &it.start, &it.end);
        (kernel.start, kernel.end, kernel.origin) = (it.start, it.end, it.origin);
        kernel.is_interchanged |= is_displaced;
    }
}

fn best_order(band: &Band, sizes: &Sizes, is_threaded: bool) -> Vec<usize> {
    let all = sites(&band.body);
    let waste = |at: &usize| {
        let step = |site: &Site| site.stride(band.loops[*at].counter).map_or(LINE, |it| sizes.value(&it.expr()).abs());
        all.iter().map(step).map(|bytes| bytes.min(LINE) + (1.0 + bytes).ln()).sum::<f64>()
    };
    let mut order: Vec<_> = (0..band.loops.len()).collect();
    let given = waste(&(order.len() - 1));
    if order.iter().any(|at| 2.0 * waste(at) < given) {
        order.sort_by(|a, b| waste(b).total_cmp(&waste(a)));
    }
    let is_few = |at: usize| length(&band.loops[at]).as_constant().is_some_and(|trips| trips < FEWEST_THREADED);
    if is_threaded && let Some(long) = order.iter().position(|at| !is_few(*at)) {
        let is_innermost = long + 1 == order.len();
        // The innermost loop may go first too where it steps over the others, as pixels do over channels.
        if !is_innermost || waste(&order[long]) >= waste(&order[0]) {
            order[..=long].rotate_right(1);
        }
    }
    order
}

/// Turns `for i, for k, for j: c[i][j] += ...` into `for i, for j, for k`, which can be tiled in registers.
pub fn sums_inwards(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |mut rows, place| {
            if is_parallel(&rows, place) {
                let row = rows.counter;
                place.inside_loop(&rows).outermost_loops(&mut rows.body, &mut |sum, place| {
                    vec![Stmt::For(with_sum_inside(&sum, row, place, cx).unwrap_or(sum))]
                });
            }
            vec![Stmt::For(rows)]
        });
    });
}

fn with_sum_inside(sum: &For, row: Var, place: &Place, cx: &mut Context) -> Option<For> {
    let columns = sole_inner_loop(sum, place).filter(|it| sum.launch.is_none() && it.launch.is_some())?;
    let all = sites(&columns.body);
    let reads = |site: &Site, counter: Var| site.reads_any(|var| var == counter);
    let accumulates = all.iter().any(|site| site.writes && !site.offset.reads(sum.counter));
    let is_shared = |site: &Site| reads(site, columns.counter) && !site.offset.reads(row) && !site.writes;
    let is_fixed = !columns.start.reads(sum.counter) && !columns.end.reads(sum.counter);
    (accumulates && is_fixed && all.iter().any(is_shared)).then_some(())?;
    let inner = For { body: columns.body.clone(), ..header(sum) };
    let outer = For { body: vec![Stmt::For(inner)], ..header(&columns) };
    (is_parallel(&outer, place) && is_independent(&outer, place, cx)).then_some(())?;
    cx.note(&sum.origin, "interchanged with the loop inside it");
    Some(outer)
}
