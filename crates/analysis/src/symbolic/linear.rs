//! Proofs: polynomials as linear constraints for the Omega test.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Op};

use super::{Poly, Scope};
use crate::omega::System;

/// How many minima, maxima and selects one question may split into cases.
const MOST_SPLITS: u32 = 4;

/// A system in which each product of atoms is one unknown.
struct Linear<'a> {
    scope: &'a Scope,
    system: System,
    unknowns: BTreeMap<Vec<Expr>, usize>,
}

impl Linear<'_> {
    fn at_least_zero(&mut self, poly: &Poly) {
        if poly.fits(100) {
            let products = poly.terms().filter(|(atoms, _)| !atoms.is_empty());
            let terms: Vec<_> = products.map(|(atoms, coefficient)| (self.unknown(atoms), coefficient)).collect();
            self.system.at_least_zero(&terms, poly.constant());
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
                Op::Rem if self.scope.range(atom).0 >= 0 => {
                    let gap = &a - a.with(Op::FloorDiv, &b) * &b - &own;
                    relations.extend([b - 1 - &own, -&gap, gap]);
                }
                _ => {}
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
            None => !self.allows(&[-poly - 1]),
        }
    }

    /// Whether all these polynomials may be at least zero at once. `false` is a proof.
    pub fn allows(&self, wanted: &[Poly]) -> bool {
        self.allows_within(wanted, MOST_SPLITS)
    }

    fn allows_within(&self, wanted: &[Poly], splits: u32) -> bool {
        let mut linear = Linear { scope: self, system: System::default(), unknowns: BTreeMap::new() };
        wanted.iter().chain(self.facts_about(wanted)).for_each(|poly| linear.at_least_zero(poly));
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
