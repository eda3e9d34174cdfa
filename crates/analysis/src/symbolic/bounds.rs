//! Symbolic bounds: the least and greatest value of a polynomial over all iterations.

use std::cell::Cell;

use loopcast_ir::{Expr, Op};

use super::linear::cases;
use super::{Poly, Scope};
use crate::rewrite::size;

/// In bits.
const WIDEST_COEFFICIENT: u32 = 62;

/// Which bound is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Side {
    Lower,
    Upper,
}

/// Whether a value from the data may be bounded by what its type and operations allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranges {
    /// No: only by conditions that the program has tested.
    Ignore,
    /// Where that is a byte, a mask or the like, which programs do rely on.
    Narrow,
    /// Always.
    Any,
}

struct Search {
    from: u32,
    ranges: Ranges,
    steps_left: Cell<u32>,
}

impl Scope {
    /// A bound that reads no variable of rank `from` or above. It holds whenever this place is reached.
    pub fn bound(&self, poly: &Poly, side: Side, from: u32, ranges: Ranges) -> Option<Poly> {
        let search = Search { from, ranges, steps_left: Cell::new(600) };
        match side {
            Side::Upper => search.upper(self, poly),
            Side::Lower => search.upper(self, &-poly).map(|bound| -bound),
        }
    }

    /// For a loop that is here: the least value of its counter anywhere in the nest, and how many it may take.
    pub fn span_of(&self, it: &loopcast_ir::For) -> Option<(Poly, Poly)> {
        let lowest = self.bound(&Poly::of(&it.start), Side::Lower, 1, Ranges::Ignore)?;
        let length = self.bound(&Poly::of(&it.end), Side::Upper, 1, Ranges::Ignore)? - &lowest;
        Some((lowest, length))
    }

    /// The lesser or greater of two polynomials, without a `Min` or `Max` where the facts decide.
    pub fn extreme(&self, op: Op, a: Poly, b: Poly) -> Poly {
        let a_wins = if op == Op::Max { &a - &b } else { &b - &a };
        if self.proves(&a_wins) {
            return a;
        }
        if self.proves(&-a_wins) {
            return b;
        }
        let (shared, own) = a.partition(|atoms, coefficient| b.terms().any(|term| term == (atoms, coefficient)));
        own.with(op, &(b - &shared)) + shared
    }
}

impl Search {
    /// Eliminates the latest atom, and then the rest.
    fn upper(&self, scope: &Scope, poly: &Poly) -> Option<Poly> {
        self.steps_left.set(self.steps_left.get().checked_sub(1)?);
        // A wider coefficient would lose bits inside a `Min` or `Max`, where it can no longer be seen.
        poly.fits(WIDEST_COEFFICIENT).then_some(())?;
        let latest = poly.atoms().into_iter().max_by_key(|atom| order(scope, atom));
        let Some(atom) = latest.filter(|atom| scope.rank_of(atom) >= self.from) else { return Some(poly.clone()) };
        let (slope, rest) = poly.split(atom);
        let toward = |side| self.with_atom_at(scope, atom, side, &slope, &rest);
        if scope.proves(&slope) {
            toward(Side::Upper)
        } else if scope.proves(&-&slope) {
            toward(Side::Lower)
        } else {
            Some(scope.extreme(Op::Max, toward(Side::Upper)?, toward(Side::Lower)?))
        }
    }

    /// Bounds `slope * atom + rest`, which is greatest with the atom at the given side.
    fn with_atom_at(&self, scope: &Scope, atom: &Expr, side: Side, slope: &Poly, rest: &Poly) -> Option<Poly> {
        let with = |scope: &Scope, value: &Poly| self.upper(scope, &(slope * value + rest));
        let mut bounds: Vec<_> = self.limits(scope, atom, side).iter().filter_map(|limit| with(scope, limit)).collect();
        let is_bounded_by_sides =
            atom.as_op().is_some_and(|it| it.0 == if side == Side::Upper { Op::Min } else { Op::Max });
        if let Some(cases) = cases(atom).filter(|_| !is_bounded_by_sides || bounds.is_empty()) {
            // Bounding the atom by itself keeps two clamps in one subscript from multiplying their cases.
            let alone = !atom.reads_any(|var| scope.rank(var) >= self.from && (slope.reads(var) || rest.reads(var)));
            let sign = if side == Side::Upper { 1 } else { -1 };
            let each = cases.map(|(condition, truth, value)| {
                let (scope, value) = (scope.given(&condition, truth), Poly::of(value));
                if alone { self.upper(&scope, &(value * sign)) } else { with(&scope, &value) }
            });
            if let [Some(a), Some(b)] = each {
                let either = scope.extreme(Op::Max, a, b);
                bounds.extend(if alone { with(scope, &(either * sign)) } else { Some(either) });
            }
        }
        bounds.into_iter().reduce(|a, b| scope.extreme(Op::Min, a, b))
    }

    /// Bounds on an atom in terms of earlier ones.
    fn limits(&self, scope: &Scope, atom: &Expr, side: Side) -> Vec<Poly> {
        let sign = if side == Side::Upper { 1 } else { -1 };
        let mut limits: Vec<Poly> = Vec::new();
        // That a value has not wrapped says nothing of where it is.
        let is_telling = |fact: &Poly| self.ranges == Ranges::Any || fact.constant() < 1 << 30;
        for fact in scope.facts.iter().filter(|it| it.terms().any(|(atoms, _)| atoms.contains(atom)) && is_telling(it))
        {
            let (slope, rest) = fact.split(atom);
            if let Some(scale) = slope.as_constant().map(|slope| -slope * sign).filter(|scale| *scale > 0)
                && rest.atoms().into_iter().all(|other| order(scope, other) < order(scope, atom))
            {
                limits.push(rest.with(Op::FloorDiv, &scale.into()) * sign);
            }
        }
        match atom.as_op() {
            Some((Op::FloorDiv, [a, b])) if scope.rank_of(b) < self.from => {
                let dividend = self.upper(scope, &(Poly::of(a) * sign));
                limits.extend(dividend.map(|it| (it * sign).with(Op::FloorDiv, &Poly::of(b))));
            }
            Some((Op::Rem, [a, b])) if scope.proves(&Poly::of(a)) && scope.range(b).0 > 0 => match side {
                Side::Upper => limits.extend([Poly::of(b) - 1, Poly::of(a)]),
                Side::Lower => limits.push(0.into()),
            },
            Some((op @ (Op::Min | Op::Max), sides)) if (op == Op::Min) == (side == Side::Upper) => {
                limits.extend(sides.iter().map(Poly::of));
            }
            // A clamp is never on the wrong side of what it clamps.
            Some((Op::Select, [condition, a, b])) => {
                for (truth, taken, other) in [(true, a, b), (false, b, a)] {
                    let lead = (Poly::of(other) - Poly::of(taken)) * sign;
                    limits.extend(scope.given(condition, truth).proves(&lead).then(|| Poly::of(other)));
                }
            }
            Some((Op::Cast, [value])) => {
                let (range, widest) = (scope.range(atom), value.scalar().limits());
                let (limit, of_type) = if side == Side::Upper { (range.1, widest.1) } else { (range.0, widest.0) };
                let narrow = limit.abs() <= 255 || (limit != of_type && limit != 65535 && limit.abs() < 1 << 24);
                let is_last_resort = self.ranges == Ranges::Any && limits.is_empty();
                if is_last_resort || (self.ranges != Ranges::Ignore && narrow) || limit == 0 {
                    limits.push(limit.into());
                }
            }
            _ => {}
        }
        let weaker = |a: &Poly, b: &Poly| ((a - b) * sign).as_constant().is_some_and(|gap| gap > 0);
        limits.sort();
        limits.dedup();
        limits.iter().filter(|limit| !limits.iter().any(|other| weaker(limit, other))).cloned().collect()
    }
}

/// Atoms are eliminated from the greatest down, so that each comes before those inside it.
fn order<'a>(scope: &Scope, atom: &'a Expr) -> (u32, usize, &'a Expr) {
    (scope.rank_of(atom), size(atom), atom)
}
