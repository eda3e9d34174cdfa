//! Splitting a loop's range, so that clamps, wraps and tests at its borders vanish from the middle part.

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{may_trap, simplify, substitute, variables};
use loopcast_analysis::symbolic::{Poly, Ranges, Scope, Side, at_least_zero, guess, literals};
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use super::decide::{SMALL_QUOTIENTS, decide};
use crate::kernel::Kernel;
use crate::loops::{Band, fresh_copy, header, is_parallel, is_short, length, reductions_of, weight};
use crate::memory::{Site, sites};
use crate::pipeline::Context;
use crate::place::Place;
use crate::sizes::Sizes;

/// A larger loop is not worth three copies.
const HEAVIEST: usize = 4000;
/// The share of a loop that a border of unknown width is taken to be.
const BORDER_SHARE: f64 = 1.0 / 16.0;

/// Splits the loops that are likeliest to get lanes: the innermost long ones that are parallel.
pub fn split(kernel: &mut Kernel, cx: &mut Context) {
    let whole = [(kernel.launch.range.0, kernel.start.clone()), (kernel.launch.range.1, kernel.end.clone())];
    let mut splitter = Splitter { whole, sizes: kernel.sizes.clone(), cx };
    kernel.rewrite(|body, place| place.outermost_loops(body, &mut |it, place| splitter.nest(it, place)));
    kernel.sizes = splitter.sizes;
}

struct Splitter<'a> {
    /// The variables of a chunk's range, with the values that they have for the whole launch.
    whole: [(Var, Expr); 2],
    sizes: Sizes,
    cx: &'a mut Context,
}

fn has_long_parallel_loop(it: &For, place: &Place) -> bool {
    let mut found = false;
    place.inside_loop(it).loops_outwards(&mut it.body.clone(), &mut |inner, place| {
        found |= !is_short(&inner) && is_parallel(&inner, place);
        vec![Stmt::For(inner)]
    });
    found
}

/// The loops of a band from a place inwards.
fn nest_from(band: &Band, first: usize) -> For {
    match band.nested(&(first..band.loops.len()).collect::<Vec<_>>()).pop() {
        Some(Stmt::For(it)) => it,
        _ => unreachable!("a band has a loop"),
    }
}

impl Splitter<'_> {
    fn nest(&mut self, mut it: For, place: &Place) -> Vec<Stmt> {
        self.sizes.enter(&it);
        let alone = || Some(Band { loops: vec![header(&it)], body: it.body.clone() });
        let band = Band::of(&it, place).or_else(|| reductions_of(&it, place, self.cx.math).and(alone()));
        band.and_then(|band| self.band(band, place)).unwrap_or_else(|| {
            place.inside_loop(&it).outermost_loops(&mut it.body, &mut |inner, place| self.nest(inner, place));
            vec![Stmt::For(it)]
        })
    }

    /// Splits the last long loop of a band. Where it can, it copies the whole band, so that each part is still one.
    fn band(&mut self, band: Band, place: &Place) -> Option<Vec<Stmt>> {
        let last = band.loops.iter().rposition(|it| !is_short(it)).filter(|_| weight(&band.body) <= HEAVIEST)?;
        let place_of = |at: usize| (0..at).fold(place.clone(), |here, at| here.inside_loop(&nest_from(&band, at)));
        (!has_long_parallel_loop(&nest_from(&band, last), &place_of(last))).then_some(())?;
        // Without its borders, the loop before may collapse with the last, as pixels do with their channels.
        let is_dense = |outer: &usize| {
            let (outer, inner) = (&band.loops[*outer], &band.loops[last]);
            let steps_over =
                |site: &Site| site.stride(outer.counter) == site.stride(inner.counter).map(|it| it * length(inner));
            sites(&band.body).iter().filter(|site| site.writes).all(steps_over)
        };
        let (at, here, target, ranges) =
            [Some(last), last.checked_sub(1).filter(is_dense)].into_iter().flatten().find_map(|at| {
                let (here, target) = (place_of(at), nest_from(&band, at));
                self.ranges(&target, &here.scope).map(|ranges| (at, here, target, ranges))
            })?;
        self.cx.note(&target.origin, "borders split off");

        let moves = |bound: &Expr| band.loops[..at].iter().any(|it| bound.reads(it.counter));
        let (first, around) =
            if ranges.iter().any(|it| moves(&it.0) || moves(&it.1)) { (at, &here) } else { (0, place) };
        let mut parts = Vec::new();
        for (start, end) in ranges {
            let mut part = band.clone();
            (part.loops[at].start, part.loops[at].end) = (start, end);
            parts.push(Stmt::For(fresh_copy(&mut self.cx.function, &nest_from(&part, first), around)));
        }
        let mut stmts = Band { body: parts, ..band }.nested(&(0..first).collect::<Vec<_>>());
        decide(&mut stmts, place.scope.clone());
        Some(stmts)
    }

    /// The first border, the middle and the last border, as far as there are any.
    fn ranges(&mut self, it: &For, scope: &Scope) -> Option<Vec<(Expr, Expr)>> {
        let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
        let (mut low, mut high) = (start.clone(), end.clone());
        let (inside, middle, mut seen) = (scope.inside_loop(it), Middle::of(it, &self.whole), BTreeSet::new());
        inside.clone().walk(&it.body, &mut |stmt, here| {
            for gap in middle.wishes(stmt).into_iter().filter(|gap| gap.reads(it.counter) && seen.insert(gap.clone())) {
                let least = here.bound(&gap, Side::Lower, inside.rank(it.counter) + 1, Ranges::Ignore);
                let least = least.filter(|least| middle.value(least).is_none_or(|value| value >= 0.0));
                let Some((slope, rest)) = least.and_then(|least| least.linear_in(it.counter)) else { continue };
                let Some(slope) = slope.as_constant().filter(|slope| *slope != 0 && !may_trap(&rest.expr())) else {
                    continue;
                };
                let steps = rest.with(Op::FloorDiv, &slope.abs().into());
                if slope > 0 {
                    low = scope.extreme(Op::Max, low.clone(), -steps);
                } else {
                    high = scope.extreme(Op::Min, high.clone(), steps + 1);
                }
            }
        });

        let thin = (self.sizes.value(&(&end - &start).expr()) * BORDER_SHARE).max(1.0);
        let narrowing = &variables([&low.expr()]) | &(&variables([&high.expr()]) & &middle.small);
        for var in &narrowing - &(&middle.large | &variables([&it.start, &it.end])) {
            if !scope.is_counter(var) {
                self.sizes.set(var, self.sizes.value(&var.into()).min(thin));
            }
        }
        let first = (low != start).then(|| (start.expr(), low.with(Op::Min, &end).expr()));
        let last = (high != end).then(|| (low.with(Op::Max, &high).expr(), end.expr()));
        let ranges: Vec<_> = first.into_iter().chain([(low.expr(), high.expr())]).chain(last).collect();
        (ranges.len() > 1).then_some(ranges)
    }
}

/// What things look like far from a loop's borders.
struct Middle {
    counter: Var,
    /// The counter's value there.
    value: Expr,
    /// The variables that make the loop long, and those that are known to be small beside them.
    large: BTreeSet<Var>,
    small: BTreeSet<Var>,
}

impl Middle {
    fn of(it: &For, whole: &[(Var, Expr)]) -> Self {
        let in_full =
            |bound: &Expr| whole.iter().fold(bound.clone(), |bound, (var, value)| substitute(&bound, *var, value));
        let (start, end) = (in_full(&it.start), in_full(&it.end));
        let large = variables([&Poly::of(&end).partition(|_, coefficient| coefficient > 0).0.expr()]);
        let mut small = variables([&start, &end]);
        visit::statements(&it.body, &mut |stmt| {
            if let Stmt::For(inner) = stmt {
                small.extend(variables([&inner.start, &inner.end, &inner.counter.into()]));
            }
        });
        let value = (Poly::of(&start) + Poly::of(&end)).with(Op::FloorDiv, &2.into()).expr();
        Self { counter: it.counter, value, large, small }
    }

    /// The value of a polynomial, unless it has a variable of which nothing is known.
    fn value(&self, poly: &Poly) -> Option<f64> {
        let expr = substitute(&poly.expr(), self.counter, &self.value);
        let is_known = !expr.reads_any(|var| !self.large.contains(&var) && !self.small.contains(&var));
        is_known.then(|| guess(&expr, &|var| if self.large.contains(&var) { 1e6 } else { 1.0 }))
    }

    /// Polynomials that are likely to be at least zero in the middle, and would then make a statement simpler.
    fn wishes(&self, stmt: &Stmt) -> Vec<Poly> {
        let mut wishes = Vec::new();
        let likely = match stmt {
            Stmt::Assume(_) | Stmt::Require(_) => return wishes,
            Stmt::If(test, first, second) => literals(test, weight(first) >= weight(second)),
            _ => Vec::new(),
        };
        let is_unknown = |gap: &Poly| self.value(gap).is_none();
        wishes.extend(likely.iter().filter_map(at_least_zero).filter(is_unknown));
        for expr in stmt.expressions() {
            expr.walk(&mut |node| wishes.extend(self.wishes_of(node, matches!(stmt, Stmt::For(_)))));
        }
        wishes
    }

    fn wishes_of(&self, node: &Expr, is_bound: bool) -> Vec<Poly> {
        let Some((op, operands)) = node.as_op() else { return Vec::new() };
        let moves = |expr: &Expr| expr.reads(self.counter);
        match (op, operands) {
            (Op::Select, [test, a, b]) if moves(a) != moves(b) => {
                let gaps = literals(test, moves(a)).into_iter().filter_map(|it| at_least_zero(&it));
                gaps.filter(|gap| self.value(gap).is_none()).collect()
            }
            (_, [a, b]) if a.scalar() == Scalar::Index && (moves(a) || moves(b)) => {
                let gap = at_least_zero(node).unwrap_or_else(|| Poly::of(b) - Poly::of(a));
                match (op, self.value(&gap)) {
                    // A subscript is best where it follows the counter, and an inner loop's bound where it does not.
                    (Op::Min | Op::Max, _) if moves(a) != moves(b) => {
                        vec![if (moves(a) != is_bound) == (op == Op::Min) { gap } else { -gap }]
                    }
                    (Op::Lt | Op::Le, Some(value)) => vec![if value >= 0.0 { gap } else { -gap - 1 }],
                    (Op::Eq | Op::Ne, Some(value)) => vec![if value > 0.0 { gap - 1 } else { -gap - 1 }],
                    (Op::Rem, _) if !moves(b) => self.within_one_period(a, b).unwrap_or_default(),
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }

    fn within_one_period(&self, dividend: &Expr, divisor: &Expr) -> Option<Vec<Poly>> {
        let (dividend, divisor) = (Poly::of(&simplify(dividend)), Poly::of(divisor));
        let (period, middle) = (self.value(&divisor)?, self.value(&self.counter.into())?);
        let quotient = (self.value(&dividend)? / period).floor() as i128;
        let rest = dividend - &divisor * Some(quotient).filter(|it| SMALL_QUOTIENTS.contains(it) && period > middle)?;
        Some(vec![divisor - &rest - 1, rest])
    }
}
