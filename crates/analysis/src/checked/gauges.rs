//! The least and greatest values that the varying part of a subscript takes.

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var};

use super::facts::Facts;
use super::script::{Script, number};
use super::two_pass::fold;
use crate::symbolic::{Poly, gcd};

/// No 64-bit subscript is further from zero.
const FARTHEST: i64 = 1 << 48;

pub struct Gauge<'a> {
    varying: Poly,
    /// The same, in the narrowest type that it has.
    value: Expr,
    pub ends: [Var; 2],
    /// It is measured at the first of these statements, and the others run whenever that does. Each wants to know the range of
    /// `scale * varying + rest`.
    pub readers: Vec<(&'a Stmt, i128, Poly)>,
}

/// Gauges for the range of a polynomial at each of some statements, which are in program order.
pub fn gauges<'a>(script: &mut Script, facts: &Facts, wanted: Vec<(&'a Stmt, Poly)>) -> Vec<Gauge<'a>> {
    let mut gauges = Vec::<Gauge>::new();
    for (stmt, poly) in wanted {
        let (varying, rest) = poly.partition(|atoms, _| atoms.iter().any(|it| facts.varies(it)));
        let sign = varying.terms().next().map_or(1, |term| term.1.signum());
        let scale = sign * varying.terms().fold(0, |scale, (_, coefficient)| gcd(scale, coefficient)).max(1);
        let varying = (varying * sign).divide(&scale.abs().into()).0;
        if let Some(gauge) =
            gauges.iter_mut().find(|it| it.varying == varying && facts.are_together(it.readers[0].0, stmt))
        {
            gauge.readers.push((stmt, scale, rest));
            continue;
        }
        let value = match varying.expr().as_op() {
            Some((Op::Cast, [inner])) if inner.scalar().is_int() && inner.scalar().bits() <= 32 => inner.clone(),
            _ => varying.expr().cast(Scalar::I64),
        };
        let ends = ["least", "greatest"].map(|name| script.var(name, value.scalar()));
        gauges.push(Gauge { varying, value, ends, readers: vec![(stmt, scale, rest)] });
    }
    gauges
}

impl Gauge<'_> {
    pub fn folds(&self) -> impl Iterator<Item = (Var, Op)> {
        self.ends.into_iter().zip([Op::Min, Op::Max])
    }

    /// What measures it, if that is done at this statement.
    pub fn measuring(&self, stmt: &Stmt) -> impl Iterator<Item = Stmt> {
        let is_here = std::ptr::eq(self.readers[0].0, stmt);
        self.folds().filter(move |_| is_here).map(|(end, op)| fold(end, op, &self.value))
    }

    /// Makes its range empty, or else as wide as can be.
    pub fn reset(&self, is_empty: bool) -> [Stmt; 2] {
        let ty = self.value.scalar();
        let (low, high) =
            if ty.bits() == 64 { (-FARTHEST, FARTHEST) } else { (ty.limits().0 as i64, ty.limits().1 as i64) };
        let values = if is_empty { [high, low] } else { [low, high] };
        [0, 1].map(|side| Stmt::Assign(self.ends[side], Expr::int(ty, values[side])))
    }

    /// The least and greatest value of each reader's polynomial.
    pub fn ranges(&self) -> impl Iterator<Item = (&Stmt, [Poly; 2])> {
        self.readers.iter().map(|(stmt, scale, rest)| {
            let [a, b] = self.ends.map(|end| number(end) * *scale + rest);
            (*stmt, if *scale > 0 { [a, b] } else { [b, a] })
        })
    }

    /// What holds at its readers.
    pub fn promises(&self) -> [Stmt; 2] {
        let rooms = [&self.varying - number(self.ends[0]), number(self.ends[1]) - &self.varying];
        rooms.map(|room| Stmt::Assume(room.not_negative()))
    }
}
