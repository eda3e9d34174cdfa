//! Running a loop in groups where its counter is halved or taken modulo a small number, as in subsampled chroma.
//! Within a group the remainder is a constant, and from group to group the quotient counts up by one.

use loopcast_analysis::rewrite::{has_loop, substitute_in};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Op, Scalar, Stmt, visit};

use super::decide::decide;
use crate::kernel::Kernel;
use crate::loops::{fresh_copy, header, is_parallel, is_short, weight};
use crate::pipeline::Context;
use crate::place::Place;

const LONGEST_PERIOD: i128 = 4;
const HEAVIEST: usize = 2000;

pub fn split(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_outwards(body, &mut |it, place| match period(&it) {
            Some(period) if is_parallel(&it, place) => in_groups(&it, period, place, cx),
            _ => vec![Stmt::For(it)],
        });
    });
}

fn period(it: &For) -> Option<i128> {
    let mut period = None;
    visit::nodes(&it.body, &mut |node| {
        if let Some((Op::FloorDiv | Op::Rem, [a, b])) = node.as_op()
            && node.scalar() == Scalar::Index
            && Poly::of(a).linear_in(it.counter).is_some_and(|(slope, _)| slope == 1.into())
        {
            period = period.max(b.as_int().filter(|divisor| (2..=LONGEST_PERIOD).contains(divisor)));
        }
    });
    period.filter(|period| !is_short(it) && !has_loop(&it.body) && *period as usize * weight(&it.body) <= HEAVIEST)
}

fn in_groups(it: &For, period: i128, place: &Place, cx: &mut Context) -> Vec<Stmt> {
    cx.note(&it.origin, format!("run in groups of {period}"));
    let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
    let first = (&start + (period - 1)).with(Op::FloorDiv, &period.into());
    let last = end.with(Op::FloorDiv, &period.into());
    let group = cx.function.var_like(it.counter, Scalar::Index);
    let mut body = Vec::new();
    for phase in 0..period {
        let mut copy = fresh_copy(&mut cx.function, it, place);
        substitute_in(&mut copy.body, copy.counter, &(Poly::from(group) * period + phase).expr());
        body.append(&mut copy.body);
    }
    let mut part = |start: Poly, end: Poly| {
        let copy = fresh_copy(&mut cx.function, it, place);
        // A few iterations are not worth lanes.
        Stmt::For(For { start: start.expr(), end: end.expr(), launch: None, ..copy })
    };
    let mut stmts = vec![
        part(start, (&first * period).with(Op::Min, &end)),
        Stmt::For(For { counter: group, start: first.expr(), end: last.expr(), body, ..header(it) }),
        part(first.with(Op::Max, &last) * period, end),
    ];
    decide(&mut stmts, place.scope.clone());
    stmts
}
