//! Polynomials over `Index` expressions.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};

use loopcast_ir::{Expr, Op, Scalar, Var};

/// Coefficients stick at this size instead of overflowing.
const SATURATED: i128 = 1 << 120;

/// A sum of products of atoms. An atom is any `Index` expression but a sum, product or constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly(BTreeMap<Vec<Expr>, i128>);

impl Poly {
    /// Multiplies out an `Index` expression.
    pub fn of(expr: &Expr) -> Self {
        match (expr.as_int(), expr.as_op()) {
            (Some(value), _) => value.into(),
            (_, Some((Op::Add, [a, b]))) => Self::of(a) + Self::of(b),
            (_, Some((Op::Sub, [a, b]))) => Self::of(a) - Self::of(b),
            (_, Some((Op::Mul, [a, b]))) => Self::of(a) * Self::of(b),
            (_, Some((Op::Neg, [a]))) => -Self::of(a),
            _ => Self::term(vec![expr.clone()], 1),
        }
    }

    /// One product of atoms, given in order.
    pub fn term(atoms: Vec<Expr>, coefficient: i128) -> Self {
        let mut poly = Self::default();
        poly.add_term(atoms, coefficient);
        poly
    }

    fn add_term(&mut self, atoms: Vec<Expr>, coefficient: i128) {
        let old = self.0.remove(&atoms).unwrap_or(0);
        let saturated = old.unsigned_abs().max(coefficient.unsigned_abs()) >= SATURATED as u128;
        let sum = if saturated { SATURATED } else { old + coefficient };
        if sum != 0 {
            self.0.insert(atoms, sum);
        }
    }

    /// Each product with its coefficient. The constant has no atoms.
    pub fn terms(&self) -> impl Iterator<Item = (&[Expr], i128)> {
        self.0.iter().map(|(atoms, coefficient)| (&atoms[..], *coefficient))
    }

    /// The distinct atoms.
    pub fn atoms(&self) -> BTreeSet<&Expr> {
        self.0.keys().flatten().collect()
    }

    /// The term without atoms.
    pub fn constant(&self) -> i128 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    /// The value, if there are no atoms.
    pub fn as_constant(&self) -> Option<i128> {
        self.0.keys().all(Vec::is_empty).then(|| self.constant())
    }

    /// Whether the two have the same terms but for their constants.
    pub fn differs_by_constant(&self, other: &Self) -> bool {
        let varies = |(atoms, _): &(&[Expr], i128)| !atoms.is_empty();
        self.terms().filter(varies).eq(other.terms().filter(varies))
    }

    /// Whether this is the constant 0.
    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// The most atoms in one product.
    pub fn degree(&self) -> usize {
        self.0.keys().map(Vec::len).max().unwrap_or(0)
    }

    /// Whether every coefficient is below `2^bits` in magnitude.
    pub fn fits(&self, bits: u32) -> bool {
        self.0.values().all(|coefficient| coefficient.abs() < 1 << bits)
    }

    /// Whether it reads a variable for which `test` holds.
    pub fn reads_any(&self, mut test: impl FnMut(Var) -> bool) -> bool {
        self.0.keys().flatten().any(|atom| atom.reads_any(&mut test))
    }

    /// Whether it reads this variable.
    pub fn reads(&self, var: Var) -> bool {
        self.reads_any(|other| other == var)
    }

    /// The terms for which `test` holds, and the others.
    pub fn partition(&self, mut test: impl FnMut(&[Expr], i128) -> bool) -> (Self, Self) {
        let (yes, no) = self.0.clone().into_iter().partition(|(atoms, coefficient)| test(atoms, *coefficient));
        (Self(yes), Self(no))
    }

    /// `(slope, rest)` such that this is `slope * atom + rest`, and no term of `rest` has the atom as a factor.
    pub fn split(&self, atom: &Expr) -> (Self, Self) {
        let (mut slope, mut rest) = (Self::default(), Self::default());
        for (atoms, coefficient) in self.terms() {
            let mut others = atoms.to_vec();
            match atoms.iter().position(|factor| factor == atom) {
                Some(at) => {
                    others.remove(at);
                    slope.add_term(others, coefficient);
                }
                None => rest.add_term(others, coefficient),
            }
        }
        (slope, rest)
    }

    /// As `split`, where neither part reads the variable.
    pub fn linear_in(&self, var: Var) -> Option<(Self, Self)> {
        let (slope, rest) = self.split(&var.into());
        (!slope.reads(var) && !rest.reads(var)).then_some((slope, rest))
    }

    /// Replaces the atoms for which `replace` gives something.
    pub fn map_atoms(&self, mut replace: impl FnMut(&Expr) -> Option<Self>) -> Self {
        let mut sum = Self::default();
        for (atoms, coefficient) in self.terms() {
            let factors = atoms.iter().map(|atom| replace(atom).unwrap_or_else(|| Self::term(vec![atom.clone()], 1)));
            sum = sum + factors.fold(Self::from(coefficient), Mul::mul);
        }
        sum
    }

    /// Replaces one atom, where it is a factor.
    pub fn with_atom(&self, atom: &Expr, value: &Self) -> Self {
        self.map_atoms(|factor| (factor == atom).then(|| value.clone()))
    }

    /// Replaces an `Index` variable, inside atoms too.
    pub fn with_var(&self, var: Var, value: &Self) -> Self {
        let value = value.expr();
        self.map_atoms(|atom| atom.reads(var).then(|| Self::of(&crate::rewrite::substitute(atom, var, &value))))
    }

    /// `(quotient, remainder)`, dividing for as long as the divisor's highest term goes into a term.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut remainder) = (Self::default(), self.clone());
        let Some((lead, lead_coefficient)) = divisor.terms().max_by_key(|(atoms, _)| atoms.len()) else {
            return (quotient, remainder);
        };
        let step = |(atoms, coefficient): (&[Expr], i128)| {
            let mut others = atoms.to_vec();
            for factor in lead {
                others.remove(others.iter().position(|other| other == factor)?);
            }
            (coefficient % lead_coefficient == 0).then(|| Self::term(others, coefficient / lead_coefficient))
        };
        for _ in 0..64 {
            let Some(part) = remainder.terms().filter_map(step).max_by_key(Self::degree) else { break };
            remainder = remainder - &part * divisor;
            quotient = quotient + part;
        }
        (quotient, remainder)
    }

    /// The same value modulo `2^bits`, with the smallest coefficients.
    pub fn modulo(&self, bits: u32) -> Self {
        let reduce = |coefficient: i128| (coefficient << (128 - bits)) >> (128 - bits);
        self.terms().fold(Self::default(), |sum, (atoms, factor)| sum + Self::term(atoms.to_vec(), reduce(factor)))
    }

    /// `self op other`, for an operation that makes an atom.
    pub fn with(&self, op: Op, other: &Self) -> Self {
        Self::of(&crate::rewrite::simplify_node(&self.expr().with(op, &other.expr())))
    }

    /// The quotient by a positive divisor, rounded up.
    pub fn divided_up(&self, divisor: impl Into<Self>) -> Self {
        let divisor = divisor.into();
        (self + &divisor - 1).with(Op::FloorDiv, &divisor)
    }

    /// As an `Index` expression.
    pub fn expr(&self) -> Expr {
        self.expr_as(Scalar::Index)
    }

    /// As an expression that wraps in the given type.
    pub fn expr_as(&self, ty: Scalar) -> Expr {
        let convert = |atom: &Expr| match ty {
            Scalar::Index => atom.clone(),
            _ => crate::rewrite::simplify_node(&atom.cast(ty)),
        };
        let product = |atoms: &[Expr], coefficient: i128| {
            let scale = (coefficient != 1 || atoms.is_empty()).then(|| Expr::int(ty, coefficient as i64));
            atoms.iter().map(convert).chain(scale).reduce(|a, b| a.with(Op::Mul, &b)).expect("there is a factor")
        };
        let mut terms: Vec<_> = self.terms().collect();
        terms.sort_by_key(|(atoms, coefficient)| (*coefficient < 0, atoms.is_empty()));
        let sum = terms.into_iter().fold(None, |sum: Option<Expr>, (atoms, coefficient)| {
            Some(match sum {
                None => product(atoms, coefficient),
                Some(sum) if coefficient < 0 => sum.with(Op::Sub, &product(atoms, -coefficient)),
                Some(sum) => sum.with(Op::Add, &product(atoms, coefficient)),
            })
        });
        sum.unwrap_or_else(|| Expr::int(ty, 0))
    }

    /// The condition `self >= 0`, with the negative terms on the left.
    pub fn not_negative(&self) -> Expr {
        let (positive, negative) = self.partition(|_, coefficient| coefficient > 0);
        match self.as_constant() {
            Some(value) => Expr::bool(value >= 0),
            None if self.constant() == -1 => (-negative - 1).expr().with(Op::Lt, &positive.expr()),
            None => (-negative).expr().with(Op::Le, &positive.expr()),
        }
    }

    fn plus(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(atoms, coefficient)| self.add_term(atoms, coefficient));
        self
    }

    fn minus(self, other: Self) -> Self {
        self.plus(-other)
    }

    fn times(self, other: Self) -> Self {
        let mut product = Self::default();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut atoms = [left, right].concat();
                atoms.sort();
                product.add_term(atoms, a.saturating_mul(b));
            }
        }
        product
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Self {
        Self::term(Vec::new(), value)
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Self {
        Self::of(&var.into())
    }
}

impl From<&Poly> for Poly {
    fn from(poly: &Poly) -> Self {
        poly.clone()
    }
}

impl Neg for Poly {
    type Output = Poly;

    fn neg(mut self) -> Poly {
        self.0.values_mut().for_each(|coefficient| *coefficient = -*coefficient);
        self
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        -self.clone()
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $inner:ident,)*) => {$(
        impl<T: Into<Poly>> $trait<T> for Poly {
            type Output = Poly;

            fn $method(self, other: T) -> Poly {
                self.$inner(other.into())
            }
        }

        impl<T: Into<Poly>> $trait<T> for &Poly {
            type Output = Poly;

            fn $method(self, other: T) -> Poly {
                self.clone().$inner(other.into())
            }
        }
    )*};
}

operators! { Add add plus, Sub sub minus, Mul mul times, }
