//! Collapsing two loops that walk memory as one, such as those over pixels and their channels.

use loopcast_analysis::rewrite::substitute_in;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Op, Stmt, visit};

use crate::kernel::Kernel;
use crate::loops::{header, length, reductions_of, sole_inner_loop};
use crate::memory::sites;
use crate::pipeline::Context;
use crate::place::Place;

pub fn dense_pairs(kernel: &mut Kernel, cx: &mut Context) {
    // This is the last pass that has a use for promises.
    visit::expand(&mut kernel.body, &mut |stmt| if matches!(stmt, Stmt::Assume(_)) { Vec::new() } else { vec![stmt] });
    kernel.tidy();
    kernel.rewrite(|body, place| {
        place.loops_outwards(body, &mut |it, place| vec![Stmt::For(collapsed(&it, place, cx).unwrap_or(it))]);
    });
}

fn collapsed(outer: &For, place: &Place, cx: &mut Context) -> Option<For> {
    let inner =
        sole_inner_loop(outer, place).filter(|it| !it.start.reads(outer.counter) && !it.end.reads(outer.counter))?;
    reductions_of(outer, place, cx.math)?;
    reductions_of(&inner, &place.inside_loop(outer), cx.math)?;

    // Either counter may only appear in offsets, where a step of the outer is worth all the steps of the inner.
    let (row, counters) = (length(&inner), [outer.counter, inner.counter]);
    let count = |expr: &Expr| {
        let mut reads = 0;
        expr.walk(&mut |node| reads += usize::from(node.as_var().is_some_and(|var| counters.contains(&var))));
        reads
    };
    let (all, mut reads) = (sites(&inner.body), 0);
    visit::statements(&inner.body, &mut |stmt| reads += stmt.expressions().into_iter().map(count).sum::<usize>());
    (reads > 0 && reads == all.iter().map(|site| count(&site.access.offset)).sum::<usize>()).then_some(())?;
    for site in &all {
        (site.stride(outer.counter)? == site.stride(inner.counter)? * &row).then_some(())?;
    }

    cx.note(&outer.origin, "collapsed with the loop inside it");
    let mut body = inner.body.clone();
    substitute_in(&mut body, outer.counter, &Expr::index(0));
    let row = if place.scope.proves(&row) { row } else { row.with(Op::Max, &0.into()) };
    let [start, end] = [&outer.start, &outer.end].map(|bound| (Poly::of(bound) * &row + Poly::of(&inner.start)).expr());
    let origin = if row.as_constant().is_some() { &outer.origin } else { &inner.origin }.clone();
    Some(For { counter: inner.counter, start, end, body, origin, ..header(outer) })
}
