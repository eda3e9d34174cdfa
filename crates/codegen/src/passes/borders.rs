//! Splitting a loop's range, so that clamps, wraps and tests at its borders vanish from the middle part.

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{may_trap, simplify, substitute};
use loopcast_analysis::symbolic::{Poly, Ranges, Scope, Side, at_least_zero, guess, literals};
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use super::decide::{SMALL_QUOTIENTS, decide};
use crate::kernel::Kernel;
use crate::loops::{Band, fresh_copy, header, is_parallel, is_short, reductions_of, weight};
use crate::pipeline::Context;
use crate::place::Place;

/// A larger loop is not worth three copies.
const HEAVIEST: usize = 6000;

/// Splits the loops that are likeliest to get lanes: the innermost long ones that are parallel.
pub fn split(kernel: &mut Kernel, cx: &mut Context) {
    let whole = [(kernel.launch.range.0, kernel.start.clone()), (kernel.launch.range.1, kernel.end.clone())];
    kernel.rewrite(|body, place| place.outermost_loops(body, &mut |it, place| split_nest(it, place, &whole, cx)));
}

fn has_long_parallel_loop(it: &For, place: &Place) -> bool {
    let mut found = false;
    place.inside_loop(it).loops_outwards(&mut it.body.clone(), &mut |inner, place| {
        found |= !is_short(&inner) && is_parallel(&inner, place);
        vec![Stmt::For(inner)]
    });
    found
}

fn split_nest(mut it: For, place: &Place, whole: &[(Var, Expr)], cx: &mut Context) -> Vec<Stmt> {
    // The whole band is copied, so that each copy is still a perfect nest.
    let alone = || reductions_of(&it, place, cx.math).map(|_| Band { loops: vec![header(&it)], body: it.body.clone() });
    if let Some(band) = Band::of(&it, place).or_else(alone).filter(|_| weight(&it.body) <= HEAVIEST)
        && let Some(at) = band.loops.iter().rposition(|it| !is_short(it))
    {
        let order: Vec<_> = (0..band.loops.len()).collect();
        let nest = |band: &Band, from: usize| match band.nested(&order[from..]).pop() {
            Some(Stmt::For(it)) => it,
            _ => unreachable!("a band has a loop"),
        };
        let (target, here) =
            (nest(&band, at), (0..at).fold(place.clone(), |here, at| here.inside_loop(&nest(&band, at))));
        let outer: Vec<_> = band.loops[..at].iter().map(|it| it.counter).collect();
        if !has_long_parallel_loop(&target, &here)
            && let Some(ranges) = ranges(&target, &here.scope, whole)
        {
            cx.note(&target.origin, "borders split off");
            let is_fixed = !ranges.iter().any(|(start, end)| outer.iter().any(|it| start.reads(*it) || end.reads(*it)));
            let (from, around) = if is_fixed { (0, place) } else { (at, &here) };
            let mut stmts = Vec::new();
            for (start, end) in ranges {
                let mut part = band.clone();
                (part.loops[at].start, part.loops[at].end) = (start, end);
                stmts.push(Stmt::For(fresh_copy(&mut cx.function, &nest(&part, from), around)));
            }
            let mut stmts = Band { body: stmts, ..band }.nested(&order[..from]);
            decide(&mut stmts, place.scope.clone());
            return stmts;
        }
    }
    place.inside_loop(&it).outermost_loops(&mut it.body, &mut |inner, place| split_nest(inner, place, whole, cx));
    vec![Stmt::For(it)]
}

/// The first border, the middle and the last border, as far as there are any.
fn ranges(it: &For, scope: &Scope, whole: &[(Var, Expr)]) -> Option<Vec<(Expr, Expr)>> {
    let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
    let (mut low, mut high) = (start.clone(), end.clone());
    let inside = scope.inside_loop(it);
    let middle = Middle::of(it, whole);
    let mut seen = BTreeSet::new();
    inside.clone().walk(&it.body, &mut |stmt, here| {
        for gap in middle.wishes(stmt).into_iter().filter(|gap| gap.reads(it.counter) && seen.insert(gap.clone())) {
            let least = here.bound(&gap, Side::Lower, inside.rank(it.counter) + 1, Ranges::Ignore);
            let Some((slope, rest)) = least.and_then(|least| least.linear_in(it.counter)) else { continue };
            match slope.as_constant().filter(|_| !may_trap(&rest.expr())) {
                Some(slope @ 1..) => low = scope.extreme(Op::Max, low.clone(), -rest.with(Op::FloorDiv, &slope.into())),
                Some(slope @ ..=-1) => {
                    high = scope.extreme(Op::Min, high.clone(), rest.with(Op::FloorDiv, &(-slope).into()) + 1)
                }
                _ => {}
            }
        }
    });
    let first = (low != start).then(|| (start.expr(), low.with(Op::Min, &end).expr()));
    let last = (high != end).then(|| (low.with(Op::Max, &high).expr(), end.expr()));
    let ranges: Vec<_> = first.into_iter().chain([(low.expr(), high.expr())]).chain(last).collect();
    (ranges.len() > 1).then_some(ranges)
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

fn variables_of<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    exprs.into_iter().for_each(|expr| expr.walk(&mut |node| found.extend(node.as_var())));
    found
}

impl Middle {
    fn of(it: &For, whole: &[(Var, Expr)]) -> Self {
        let in_full =
            |bound: &Expr| whole.iter().fold(bound.clone(), |bound, (var, value)| substitute(&bound, *var, value));
        let (start, end) = (in_full(&it.start), in_full(&it.end));
        let large = variables_of([&Poly::of(&end).partition(|_, coefficient| coefficient > 0).0.expr()]);
        let mut small = variables_of([&start, &end]);
        visit::statements(&it.body, &mut |stmt| {
            if let Stmt::For(inner) = stmt {
                small.extend(variables_of([&inner.start, &inner.end, &inner.counter.into()]));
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
