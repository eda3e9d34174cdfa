//! Proofs: polynomials as linear constraints for the Omega test.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Op};

use super::{Poly, Scope};
use crate::omega::System;

/// How many minima, maxima and selects one question may split into cases.
const MOST_SPLITS: u32 = 4;

/// A system in which each product of atoms is one unknown.
#[derive(Clone)]
struct Linear<'a> {
    scope: &'a Scope,
    system: System,
    unknowns: BTreeMap<Vec<Expr>, usize>,
    /// Each with its dividend and its positive divisor.
    remainders: Vec<(Poly, Poly, Poly)>,
}

impl Linear<'_> {
    fn at_least_zero(&mut self, poly: &Poly) {
        if poly.fits(100) {
            let products = poly.terms().filter(|(atoms, _)| !atoms.is_empty());
            let terms: Vec<_> = products.map(|(atoms, coefficient)| (self.unknown(atoms), coefficient)).collect();
            self.system.at_least_zero(&terms, poly.constant());
        }
    }

    /// Ties remainders to their quotients, where the constraints so far rule out a negative dividend.
    fn relate_remainders(&mut self) {
        while let Some((own, dividend, divisor)) = self.remainders.pop() {
            let mut if_negative = self.clone();
            if_negative.at_least_zero(&(-&dividend - 1));
            if !if_negative.system.is_satisfiable() {
                let gap = &dividend - dividend.with(Op::FloorDiv, &divisor) * &divisor - &own;
                [own, -&gap, gap].iter().for_each(|relation| self.at_least_zero(relation));
            }
        }
    }

    fn unknown(&mut self, atoms: &[Expr]) -> usize {
        if let Some(number) = self.unknowns.get(atoms) {
            return *number;
        }
        let number = self.unknowns.len();
        self.unknowns.insert(atoms.to_vec(), number);
        let own = Poly::term(atoms.to_vec(), 1);
        let (low, high) = self.scope.range(&own.expr());
        let bounds = [(low, &own - low), (high, -&own + high)];
        let mut relations: Vec<_> = bounds.into_iter().filter(|it| it.0.abs() < 1 << 40).map(|it| it.1).collect();
        if let [atom] = atoms
            && let Some((op, [a, b])) = atom.as_op()
        {
            let (a, b) = (Poly::of(a), Poly::of(b));
            match op {
                Op::Min => relations.extend([a - &own, b - &own]),
                Op::Max => relations.extend([&own - a, &own - b]),
                Op::FloorDiv => relations.extend([&a - &own * &b, &own * &b + &b - 1 - &a]),
                Op::Rem if self.scope.range(&b.expr()).0 > 0 => {
                    relations.push(&b - 1 - &own);
                    self.remainders.push((own.clone(), a, b));
                }
                _ => {}
            }
        }
        // A product grows with each of its factors, if none is negative.
        let lows: Vec<_> = atoms.iter().map(|atom| self.scope.range(atom).0).collect();
        if (2..=3).contains(&atoms.len()) && lows.iter().all(|low| *low >= 0) {
            for at in (0..atoms.len()).filter(|at| lows[*at] > 0) {
                relations.push(&own - Poly::term([&atoms[..at], &atoms[at + 1..]].concat(), lows[at]));
            }
        }
        relations.iter().for_each(|relation| self.at_least_zero(relation));
        number
    }
}

/// The two values that a minimum, maximum or select may have, each with the condition under which it does.
pub(super) fn cases(atom: &Expr) -> Option<[(Expr, bool, &Expr); 2]> {
    let (condition, a, b) = match atom.as_op()? {
        (Op::Min, [a, b]) => (a.with(Op::Le, b), a, b),
        (Op::Max, [a, b]) => (b.with(Op::Le, a), a, b),
        (Op::Select, [condition, a, b]) => (condition.clone(), a, b),
        _ => return None,
    };
    Some([(condition.clone(), true, a), (condition, false, b)])
}

impl Scope {
    /// Whether a polynomial is certainly not negative.
    pub fn proves(&self, poly: &Poly) -> bool {
        match poly.as_constant() {
            Some(value) => value >= 0,
            None => (poly.fits(60) && self.least(poly) >= 0) || !self.allows(&[-poly - 1]),
        }
    }

    /// A lower bound from the ranges of the atoms alone.
    fn least(&self, poly: &Poly) -> i128 {
        let least = |(atoms, coefficient): (&[Expr], i128)| {
            let (low, high) = self.range(&Poly::term(atoms.to_vec(), 1).expr());
            coefficient * if coefficient > 0 { low } else { high }
        };
        poly.terms().map(least).fold(0, i128::saturating_add)
    }

    /// Whether all these polynomials may be at least zero at once. `false` is a proof.
    pub fn allows(&self, wanted: &[Poly]) -> bool {
        !crate::effort::may_prove() || self.allows_within(wanted, MOST_SPLITS)
    }

    fn allows_within(&self, wanted: &[Poly], splits: u32) -> bool {
        let mut linear =
            Linear { scope: self, system: System::default(), unknowns: BTreeMap::new(), remainders: Vec::new() };
        wanted.iter().chain(self.facts_about(wanted)).for_each(|poly| linear.at_least_zero(poly));
        linear.relate_remainders();
        if !linear.system.is_satisfiable() {
            return false;
        }
        let choice = wanted.iter().flat_map(Poly::atoms).find_map(|atom| Some((atom, cases(atom)?)));
        let Some((atom, cases)) = choice.filter(|_| splits > 0) else { return true };
        cases.into_iter().any(|(condition, truth, value)| {
            let (mut scope, value) = (self.given(&condition, truth), Poly::of(value));
            let gap = Poly::of(atom) - &value;
            scope.facts.extend([(-&gap).into(), gap.into()]);
            scope.allows_within(&wanted.iter().map(|it| it.with_atom(atom, &value)).collect::<Vec<_>>(), splits - 1)
        })
    }

    /// The facts that are linked to the polynomials through shared variables.
    fn facts_about(&self, wanted: &[Poly]) -> Vec<&Poly> {
        let mut variables = BTreeSet::new();
        let mut found: Vec<&Poly> = Vec::new();
        let mut others: Vec<&Poly> = self.facts.iter().map(|fact| &**fact).collect();
        let mut fresh: Vec<&Poly> = wanted.iter().collect();
        while !fresh.is_empty() {
            let atoms = fresh.iter().flat_map(|poly| poly.terms()).flat_map(|(atoms, _)| atoms);
            atoms.for_each(|atom| atom.walk(&mut |node| variables.extend(node.as_var())));
            let linked = |fact: &&Poly| fact.degree() == 0 || fact.reads_any(|var| variables.contains(&var));
            let (next, rest): (Vec<_>, Vec<_>) = others.into_iter().partition(linked);
            found.extend(&next);
            (fresh, others) = (next, rest);
        }
        found
    }
}
