//! The loops that are spread over work-items, and copies of one iteration that run side by side.

use std::collections::BTreeSet;

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{has_loop, is_less, rename, substitute_in, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, MathMode, Op, Scalar, Stmt, Var, visit};

use super::builder::Builder;
use crate::kernel::Kernel;
use crate::loops::{header, reductions_of, sole_inner_loop, weight};
use crate::memory::{Site, sites};

/// A step of this many bytes wastes all that one request to memory brings.
pub const FAR: i128 = 128;
/// A heavier iteration has enough to do while its loads are under way.
const HEAVIEST_COPIED: usize = 160;

/// Takes from a kernel the loops whose iterations are independent and whose bounds the host knows, from the outermost.
/// The kernel's body is then one iteration of them all.
pub fn take(kernel: &mut Kernel, builder: &mut Builder) -> Vec<For> {
    let (mut place, results) = (kernel.place(), kernel.results());
    let mut loops = Vec::new();
    let mut next = if let [Stmt::For(root)] = &kernel.body[..] { Some(root.clone()) } else { None };
    while let Some(it) = next.take() {
        if let Some(inner) = sole_inner_loop(&it, &place).filter(|_| it.launch.is_some()) {
            place = place.inside_loop(&For { body: vec![Stmt::For(inner.clone())], ..header(&it) });
            let carried = reductions_of(&inner, &place, MathMode::Fast);
            let is_free =
                carried.is_some_and(|all| all.iter().flat_map(Reduction::variables).all(|var| results.contains(&var)));
            next = (is_free && builder.is_uniform(&inner.start) && builder.is_uniform(&inner.end)).then_some(inner);
        }
        kernel.host.count(it.counter, &Poly::of(&it.start), &Poly::of(&it.end));
        builder.bound(it.counter);
        let [start, end] = [("start", &it.start), ("end", &it.end)].map(|it| builder.on_host(it.0, Poly::of(it.1)));
        loops.push(For { start: start.expr(), end: end.expr(), ..header(&it) });
        kernel.body = it.body;
    }
    // The passes may have found that there is nothing to do.
    if loops.is_empty() {
        loops.push(For::new(builder.counter("once"), Expr::index(0), Expr::index(1), Vec::new()));
    }
    loops
}

/// The bytes that an access moves with each step of a counter, up to where more makes no difference.
pub fn step(site: &Site, counter: Var) -> i128 {
    let direct = || site.offset.split(&counter.into()).0.as_constant().filter(|step| *step != 0);
    // A clamp or a wrap mostly moves with the counter inside it.
    let through_atom = || {
        let mut moving = site.offset.terms().filter(|(atoms, _)| atoms.iter().any(|atom| atom.reads(counter)));
        moving.try_fold(0, |sum, (atoms, factor)| (atoms.len() == 1).then_some(sum + factor.abs()))
    };
    direct().or_else(through_atom).map_or(FAR, |step| step.abs().min(FAR))
}

/// How much memory traffic is wasted if neighbouring work-items take neighbouring values of a counter.
pub fn waste(body: &[Stmt], counter: Var) -> i128 {
    let weigh =
        |site: &Site| step(site, counter) * if site.writes { 3 } else { 2 } * (1 << (2 * site.loops.len().min(3)));
    sites(body).iter().map(weigh).sum()
}

/// Puts the loop last along which memory is nearest to contiguous.
pub fn order(loops: &mut [For], body: &[Stmt]) {
    loops.sort_by_cached_key(|it| -waste(body, it.counter));
}

/// The iterations of all these loops together.
pub fn total(builder: &mut Builder, loops: &[For]) -> Poly {
    let product = loops.iter().fold(Poly::from(1), |all, it| all * builder.trips(it));
    builder.on_host("total", product)
}

/// Sets the counters to those of the iteration that has a number.
pub fn decode(builder: &mut Builder, loops: &[For], number: Var) -> Vec<Stmt> {
    let (mut stmts, mut rest) = (Vec::new(), number);
    for (depth, it) in loops.iter().enumerate().rev() {
        let mut within = Poly::from(rest);
        if depth > 0 {
            let (trips, outer) = (builder.trips(it).with(Op::Max, &1.into()), builder.counter("outer"));
            let trips = builder.on_host("trips", trips);
            stmts.push(Stmt::Assign(outer, Expr::from(rest).with(Op::Div, &trips.expr())));
            (within, rest) = (within - trips * outer, outer);
        }
        stmts.push(Stmt::Assign(it.counter, (Poly::of(&it.start) + within).expr()));
    }
    stmts
}

/// How many iterations a work-item should have in flight, to keep memory busy.
pub fn copies_for(body: &[Stmt]) -> i128 {
    let is_light = !has_loop(body) && weight(body) <= HEAVIEST_COPIED;
    let loaded: i128 = sites(body).iter().filter(|site| !site.writes).map(Site::bytes).sum();
    match loaded {
        _ if !is_light => 1,
        1..4 => 8,
        _ => 4,
    }
}

/// The iterations at which a counter is `first`, `first + spacing` and so on, as far as they are below `end`.
pub struct Copies<'a> {
    pub counter: Var,
    pub first: Poly,
    pub spacing: i128,
    pub count: i128,
    pub end: Poly,
    /// The variables that all copies update, which they then do in order.
    pub shared: &'a BTreeSet<Var>,
}

impl Copies<'_> {
    /// Where all exist, they take turns statement by statement, so that their loads come before any waits for one.
    pub fn of(&self, builder: &mut Builder, body: Vec<Stmt>) -> Vec<Stmt> {
        let alone = |at: Poly| {
            vec![Stmt::Assign(self.counter, at.expr()), when(is_less(self.counter, &self.end), body.clone())]
        };
        if self.count == 1 {
            return alone(self.first.clone());
        }
        let (first, copy) = (builder.counter("first"), builder.cx.function.var("copy", Scalar::Index));
        let private = &visit::assigned(&body) - self.shared;
        let copies: Vec<_> = (0..self.count)
            .map(|number| {
                let mut copy = body.clone();
                rename(&mut builder.cx.function, &mut copy, &private);
                substitute_in(&mut copy, self.counter, &(Poly::from(first) + number * self.spacing).expr());
                copy
            })
            .collect();
        let is_shared = |stmt: &Stmt| {
            let stmt = std::slice::from_ref(stmt);
            !(&visit::read(stmt) | &visit::assigned(stmt)).is_disjoint(self.shared)
        };
        let apart = body.iter().position(is_shared).unwrap_or(body.len());
        let in_turns = (0..apart).flat_map(|at| copies.iter().map(move |copy| &copy[at]));
        let all = in_turns.chain(copies.iter().flat_map(|copy| &copy[apart..])).cloned().collect();

        let each = alone(Poly::from(first) + Poly::from(copy) * self.spacing);
        let some = Stmt::For(For::new(copy, Expr::index(0), Expr::index(self.count as i64 - 1), each));
        let has_all = is_less(Poly::from(first) + (self.count - 1) * self.spacing, &self.end);
        vec![Stmt::Assign(first, self.first.expr()), Stmt::If(has_all, all, vec![some])]
    }
}
