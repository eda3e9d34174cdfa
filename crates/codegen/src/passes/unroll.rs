//! Unrolling loops of a few iterations, and reading constant tables at constant places.

use loopcast_analysis::Region;
use loopcast_analysis::rewrite::{has_loop, substitute_in};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Function, Scalar, Stmt, visit};

use crate::kernel::Kernel;
use crate::loops::{fresh_copy, is_parallel, is_short, length, weight};
use crate::memory::sites;
use crate::pipeline::Context;
use crate::place::Place;

/// The most nodes that a loop may grow to.
const HEAVIEST: usize = 2400;
/// The same, for a loop that has loops inside.
const HEAVIEST_NEST: usize = 300;

/// Unrolls those that could not have lanes in any case, and those that keep a small array in memory.
pub fn short_loops(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        let small = super::scalarise::candidates(body);
        place.loops_outwards(body, &mut |it, place| {
            let indexes_small_array = sites(&it.body).iter().any(|site| {
                matches!(place.regions.of(&site.access.view), Region::Private(view) if small.contains(&view))
                    && site.offset.reads(it.counter)
            });
            let pays =
                indexes_small_array || length(&it) == 1.into() || !(has_loop(&it.body) || is_parallel(&it, place));
            if pays { unrolled(&mut cx.function, it, place) } else { vec![Stmt::For(it)] }
        });
    });
}

/// Unrolls every innermost loop that is short enough.
pub fn innermost(function: &mut Function, body: &mut Vec<Stmt>, place: &Place) {
    place.loops_outwards(body, &mut |it, place| match has_loop(&it.body) {
        true => vec![Stmt::For(it)],
        false => unrolled(function, it, place),
    });
}

/// A loop's iterations one after another, if it is short enough.
fn unrolled(function: &mut Function, it: For, place: &Place) -> Vec<Stmt> {
    let trips = length(&it).as_constant().unwrap_or(0).max(0);
    let limit = if has_loop(&it.body) { HEAVIEST_NEST } else { HEAVIEST };
    let (start, own) = (Poly::of(&it.start), visit::assigned(&it.body));
    let is_light = trips as usize * weight(&it.body) <= limit || trips == 1;
    if !is_short(&it) || it.step != 1 || !is_light || start.reads_any(|var| own.contains(&var)) {
        return vec![Stmt::For(it)];
    }
    let mut stmts = Vec::new();
    for step in 0..trips {
        let mut copy = fresh_copy(function, &it, place);
        substitute_in(&mut copy.body, copy.counter, &(&start + step).expr());
        stmts.append(&mut copy.body);
    }
    visit::replace(&mut stmts, &mut |node| table_entry(function, node));
    stmts
}

fn table_entry(function: &Function, node: &Expr) -> Option<Expr> {
    let access = node.as_load().filter(|_| node.scalar() != Scalar::Ptr)?;
    let (table, at) = (function.table(access.view.as_var()?)?, usize::try_from(access.offset.as_int()?).ok()?);
    let bytes = table.bytes.get(at..)?.get(..function.bytes_of(node.scalar()) as usize)?;
    Some(Expr::bits(node.scalar(), bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte))))
}
