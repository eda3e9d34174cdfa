//! From wrapping integer arithmetic to polynomials, and the requirements under which they agree.

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var};

use super::Versioner;
use crate::rewrite::{may_trap, simplify, simplify_node, size};
use crate::symbolic::{Poly, Range, Ranges, Side, guess, range_of};

/// 64-bit values are held within this, which the guard's own arithmetic never leaves.
const WIDEST: i128 = 1 << 61;

/// The most that one value may be in a sum that is tested as a loop runs.
const LARGEST_TESTED: i128 = 1 << 40;

fn limits(ty: Scalar) -> Range {
    (ty.limits().0.max(-WIDEST), ty.limits().1.min(WIDEST))
}

fn atom(value: &Expr) -> Poly {
    Poly::of(&simplify_node(&value.cast(Scalar::Index)))
}

/// An integer expression as if nothing in it wrapped. It guides choices, and proves nothing.
pub fn loosely(expr: &Expr) -> Poly {
    match expr.as_op() {
        Some((Op::Add, [a, b])) => loosely(a) + loosely(b),
        Some((Op::Sub, [a, b])) => loosely(a) - loosely(b),
        Some((Op::Mul, [a, b])) => loosely(a) * loosely(b),
        Some((Op::Cast, [inner])) if inner.scalar().is_int() => loosely(inner),
        _ => atom(expr),
    }
}

impl Versioner<'_> {
    /// A settled pointer as a view and an offset.
    pub(super) fn pointer(&mut self, pointer: &Expr) -> (Var, Poly) {
        match (pointer.as_var(), pointer.as_op()) {
            (Some(view), _) => (view, Poly::default()),
            (_, Some((Op::Offset, [base, bytes]))) => {
                let (view, offset) = self.pointer(base);
                (view, offset + self.offset(bytes))
            }
            (_, Some((Op::Select, [condition, a, b]))) if base_of(a).is_some() && base_of(a) == base_of(b) => {
                let ((view, a), (_, b)) = (self.pointer(a), self.pointer(b));
                (view, Poly::of(&simplify_node(&self.lifted_condition(condition).select(&a.expr(), &b.expr()))))
            }
            _ if self.is_invariant(pointer) && !may_trap(pointer) => {
                let is_same = |stmt: &&Stmt| matches!(stmt, Stmt::Assign(var, it) if it == pointer && !self.mutable.contains(var));
                let view = self.guard.stmts.iter().find(is_same).map(|stmt| stmt.defines()[0]).unwrap_or_else(|| {
                    let view = self.function.var("pointer", Scalar::Ptr);
                    self.guard.stmts.push(Stmt::Assign(view, pointer.clone()));
                    view
                });
                (view, Poly::default())
            }
            _ => (self.snapshot("pointer", pointer.clone()), Poly::default()),
        }
    }

    /// A settled 64-bit count of bytes.
    pub(super) fn offset(&mut self, bytes: &Expr) -> Poly {
        let poly = self.modular(bytes);
        if poly.fits(40) { poly } else { self.opaque(bytes) }
    }

    pub(super) fn opaque(&mut self, value: &Expr) -> Poly {
        if !may_trap(value) {
            return atom(value);
        }
        let is_same =
            |stmt: &&Stmt| matches!(stmt, Stmt::Assign(var, it) if it == value && !self.mutable.contains(var));
        if let Some(earlier) = self.state.out.iter().find(is_same) {
            return atom(&earlier.defines()[0].into());
        }
        let quotient = self.snapshot("quotient", value.clone());
        if let Some((Op::Rem, [_, divisor])) = value.as_op()
            && self.is_invariant(divisor)
            && !may_trap(divisor)
            && divisor.scalar().bits() < 64
        {
            let divisor = atom(divisor);
            let magnitude = self.state.scope.extreme(Op::Max, -&divisor, divisor);
            self.emit(Stmt::Assume((magnitude - atom(&quotient.into()) - 1).not_negative()));
        }
        atom(&quotient.into())
    }

    /// A polynomial that equals a settled expression modulo the size of its type.
    pub(super) fn modular(&mut self, expr: &Expr) -> Poly {
        let ty = expr.scalar();
        let poly = match expr.as_op() {
            _ if ty == Scalar::Index => return Poly::of(expr),
            Some((Op::Add, [a, b])) => self.modular(a) + self.modular(b),
            Some((Op::Sub, [a, b])) => self.modular(a) - self.modular(b),
            Some((Op::Mul, [a, b])) => self.modular(a) * self.modular(b),
            Some((Op::Neg, [a])) => -self.modular(a),
            Some((Op::Not, [a])) => -self.modular(a) - 1,
            Some((Op::Shl, [a, b])) if shift(b).is_some() => self.modular(a) * shift(b).unwrap_or(1),
            Some((Op::Shl, [a, b])) if a.as_int() != Some(1) => {
                self.modular(a) * self.opaque(&Expr::int(ty, 1).with(Op::Shl, b))
            }
            Some((Op::Cast, [a])) if a.scalar().is_int() && a.scalar().bits() >= ty.bits() => self.modular(a),
            Some((Op::Cast, [a])) if a.scalar().is_int() => self.value(a),
            Some((Op::Distance, [a, b])) => self.distance(a, b),
            _ => self.piecewise(expr).unwrap_or_else(|| self.opaque(expr)),
        };
        if poly.degree() > 6 || poly.terms().count() > 32 { self.opaque(expr) } else { poly.modulo(ty.bits()) }
    }

    /// The bytes from pointer `b` to pointer `a`.
    pub(super) fn distance(&mut self, a: &Expr, b: &Expr) -> Poly {
        let ((first, a), (second, b)) = (self.pointer(a), self.pointer(b));
        let between = |from: Var, to: Var| atom(&simplify_node(&Expr::from(to).with(Op::Distance, &from.into())));
        a - b + if first < second { -between(first, second) } else { between(second, first) }
    }

    /// As `modular`, for a division, an extreme or a select.
    fn piecewise(&mut self, expr: &Expr) -> Option<Poly> {
        let power_of_two = |mask: &Expr| mask.as_int().map(|it| it + 1).filter(|it| *it > 1 && it.count_ones() == 1);
        Some(match expr.as_op()? {
            (op @ (Op::Min | Op::Max), [a, b]) => self.exact(a)?.with(op, &self.exact(b)?),
            (Op::Abs, [a]) => {
                let value = self.exact(a)?;
                value.with(Op::Max, &-&value)
            }
            (Op::Select, [condition, a, b]) => {
                // An arm may wrap where it is not taken.
                let [a, b] = [a, b].map(|arm| Some(self.modular(arm)).filter(|it| it.fits(40)).map(|it| it.expr()));
                let (a, b) = a.zip(b)?;
                Poly::of(&simplify_node(&self.lifted_condition(condition).select(&a, &b)))
            }
            (Op::Shr, [a, b]) => self.exact(a)?.with(Op::FloorDiv, &shift(b)?.into()),
            (Op::And, [a, b]) if self.follows_counters(a) => {
                let (modulus, value) = (power_of_two(b)?, self.modular(a));
                let value = if self.state.scope.proves(&value) { value } else { value + modulus };
                self.oblige_positive(&value).then(|| value.with(Op::Rem, &modulus.into()))?
            }
            (op @ (Op::Div | Op::Rem), [a, b]) if self.follows_counters(expr) => {
                let (a, b) = (self.exact(a)?, self.exact(b)?);
                if !self.oblige_positive(&a) || !self.oblige_positive(&(&b - 1)) {
                    return None;
                }
                // The guard may evaluate it before it has tested the divisor.
                let divisor = if range_of(&b.expr(), &|_| None).0 > 0 { b } else { b.with(Op::Max, &1.into()) };
                a.with(if op == Op::Div { Op::FloorDiv } else { op }, &divisor)
            }
            _ => return None,
        })
    }

    /// Whether an expression reads nothing but symbols, counters and constant tables.
    fn follows_counters(&self, expr: &Expr) -> bool {
        !expr.reads_any(|var| {
            (self.state.scope.is_data(var, 1) && !self.tabled.contains(&var)) || self.mutable.contains(&var)
        })
    }

    /// The value of a settled expression of fewer than 64 bits, as one atom if nothing better is known.
    fn value(&mut self, expr: &Expr) -> Poly {
        self.exact(expr).unwrap_or_else(|| self.opaque(expr))
    }

    /// The value of a settled expression. The guard makes sure that it has not wrapped.
    pub(super) fn exact(&mut self, expr: &Expr) -> Option<Poly> {
        if let Some(value) = expr.as_int() {
            return (value.abs() < 1 << 40).then(|| value.into());
        }
        let poly = self.modular(expr);
        let poly = self.over_tested_values(poly, expr);
        self.fits_type(&poly, expr.scalar()).then_some(poly)
    }

    /// Where the program has tested `x + 1` for some `x` from the data, only that sum is known not to wrap.
    /// Gives the same value modulo the size of the type, in terms of such sums.
    fn over_tested_values(&mut self, mut poly: Poly, expr: &Expr) -> Poly {
        let scope = &self.state.scope;
        let is_data = |atom: &Expr| atom.reads_any(|var| scope.is_data(var, 1) && poly.reads(var));
        let sum_in = |atom: &Expr| match atom.as_op()? {
            (Op::Cast, [sum]) if matches!(sum.as_op()?.0, Op::Add | Op::Sub) => Some((atom.clone(), sum.clone())),
            _ => None,
        };
        let sums: Vec<_> = scope.tested_atoms().into_iter().filter(|it| is_data(it)).filter_map(sum_in).collect();
        for (tested, sum) in sums {
            let is_part =
                size(&sum) < size(expr) && sum.scalar().is_int() && sum.scalar().bits() >= expr.scalar().bits();
            if !is_part || !self.is_stable(&sum) {
                continue;
            }
            let parts = self.modular(&sum);
            let rewritten = parts.atoms().into_iter().filter_map(|part| {
                let (slope, rest) = parts.split(part);
                let sign = slope.as_constant().filter(|slope| slope.abs() == 1)?;
                Some(poly.with_atom(part, &((Poly::of(&tested) - rest) * sign)))
            });
            let shortest = rewritten.min_by_key(|it| it.terms().count());
            poly = shortest.filter(|it| it.terms().count() < poly.terms().count()).unwrap_or(poly);
        }
        poly
    }

    /// Requires a polynomial to stay within a type.
    pub(super) fn fits_type(&mut self, poly: &Poly, ty: Scalar) -> bool {
        poly.fits(40) && [Side::Lower, Side::Upper].into_iter().all(|side| self.oblige(poly, side, limits(ty)))
    }

    /// Requires a polynomial to be at least zero.
    pub(super) fn oblige_positive(&mut self, poly: &Poly) -> bool {
        self.oblige(poly, Side::Lower, (0, WIDEST))
    }

    /// Requires a polynomial to keep to one side of a range, unless the program is unlikely to.
    fn oblige(&mut self, poly: &Poly, side: Side, range: Range) -> bool {
        let room = |value: &Poly| if side == Side::Lower { value - range.0 } else { -value + range.1 };
        let scope = &self.state.scope;
        let is_lone_value = poly.terms().count() == 1 && poly.terms().all(|it| it.0.len() == 1 && it.1 == 1);
        let is_wide = (if side == Side::Lower { range.0 } else { range.1 }).abs() == WIDEST;
        let may_test = self.speculate && self.trial.is_none() && poly.reads_any(|it| scope.is_data(it, 1));
        // A loop whose bounds come from the data is worth a test of its own, since it is then counted.
        let bounds_loop = may_test && self.is_counting;
        let is_taken_on_trust = is_lone_value && is_wide && scope.varies(poly, 1) && !self.is_counting;
        if scope.range(&room(poly).expr()).0 >= 0 || is_taken_on_trust || scope.proves(&room(poly)) {
            return true;
        }
        if let Some(bound) = scope.bound(poly, side, 1, Ranges::Any) {
            let typical = if range.1 > 1 << 16 { 16.0 } else { 1000.0 };
            let symbols = bound.atoms().len();
            let is_likely = guess(&room(&bound).expr(), &|_| typical) >= 0.0
                || (side == Side::Lower && symbols > 1 && bound.fits(24));
            if is_likely && self.guard.scope.allows(&[room(&bound)]) {
                self.guard.at_least_zero(&room(&bound));
                if side == Side::Lower && range.0 == 0 {
                    self.state.scope.add_fact(bound);
                }
                return true;
            }
        }
        // So is a row that the data picks, since its elements are then contiguous.
        let latest = poly.atoms().into_iter().max_by_key(|atom| scope.rank_of(atom)).and_then(Expr::as_var);
        let walks_row = may_test && latest.is_some_and(|var| scope.is_counter(var));
        let is_small = poly.degree() <= 2 && poly.fits(16) && range.1 < WIDEST;
        let is_wide = |atom: &&Expr| {
            let (least, most) = scope.range(atom);
            least.abs().max(most) > LARGEST_TESTED && !atom.as_var().is_some_and(|var| scope.is_counter(var))
        };
        let wide: Vec<_> = poly.atoms().into_iter().filter(is_wide).map(Poly::of).collect();
        let is_linear = poly.degree() == 1 && poly.fits(16);
        let worth_it = ((walks_row && is_small) || (bounds_loop && is_linear)) && range.1 > 1 << 16;
        if worth_it {
            // The test itself must not overflow.
            for room in wide.into_iter().flat_map(|atom| [-&atom + LARGEST_TESTED, atom + LARGEST_TESTED]) {
                self.emit(Stmt::Require(room.not_negative()));
            }
            self.emit(Stmt::Require(room(poly).not_negative()));
        }
        worth_it
    }

    /// A resolved comparison in `Index` arithmetic, if it tests counters.
    pub(super) fn lifted_test(&mut self, test: &Expr) -> Option<Expr> {
        let tests_counter = test.reads_any(|var| self.state.scope.is_counter(var));
        (tests_counter && self.follows_counters(test)).then(|| self.lifted_comparison(test)).flatten()
    }

    fn lifted_comparison(&mut self, test: &Expr) -> Option<Expr> {
        let (op, [a, b]) = test.as_op().filter(|(op, _)| op.is_comparison())? else { return None };
        let compare = |op, a: &Poly, b: &Poly| simplify_node(&a.expr().with(op, &b.expr()));
        let ty = a.scalar();
        if ty == Scalar::Ptr {
            return Some(compare(op, &self.distance(a, b), &0.into()));
        }
        if !ty.is_int() {
            return None;
        }
        let right = self.exact(b)?;
        if let Some(left) = self.exact(a) {
            return Some(compare(op, &left, &right));
        }
        // `(unsigned) x < n` tests both ends of a range.
        let (signed, left) = (Scalar::int(ty.bits(), true), self.modular(a));
        (matches!(op, Op::Lt | Op::Le)
            && ty != signed
            && self.fits_type(&left, signed)
            && self.fits_type(&right, signed))
        .then(|| simplify_node(&left.not_negative().with(Op::And, &compare(op, &left, &right))))
    }

    /// A settled condition, with as many of its comparisons as possible in `Index` arithmetic.
    pub(super) fn lifted_condition(&mut self, condition: &Expr) -> Expr {
        simplify(&condition.replace(&mut |node| self.lifted_comparison(node)))
    }
}

/// The factor that a shift by a constant stands for.
fn shift(count: &Expr) -> Option<i128> {
    count.as_int().filter(|it| (0..count.scalar().bits().min(40).into()).contains(it)).map(|it| 1 << it)
}

fn base_of(pointer: &Expr) -> Option<Var> {
    match pointer.as_op() {
        Some((Op::Offset, [base, _])) => base_of(base),
        _ => pointer.as_var(),
    }
}
