//! Loads that are a few elements apart, as in a stencil. Every misaligned load of 64 bytes straddles two cache lines, so all but the
//! middle one are shifted out of that one's registers.

use std::collections::BTreeMap;

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, Op, Stmt, Type};

use super::place::real_mask;
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::{at, plus};
use crate::print::value::Value;

/// A load of whole registers: what it shares with its neighbours, and its place among them in elements.
fn place_of(stmt: &Stmt) -> Option<((Expr, Type, Poly), i128)> {
    let Stmt::Assign(_, value) = stmt else { return None };
    let (access, ty) = (value.as_load()?, value.ty());
    let (Op::Ramp, [first, step]) = access.offset.as_op()? else { return None };
    let size = i128::from(ty.scalar.bits() / 8);
    let is_wide = ty.scalar.is_float() && ty.lanes * ty.scalar.bits() >= 8 * Isa::Avx512.vector_bytes();
    let is_plain = step.as_int() == Some(size) && real_mask(access).is_none() && !access.view.ty().is_vector();
    let is_fixed = !first.loads() && !first.reads_any(|var| var.ty.scalar.is_float());
    let first = (is_wide && is_plain && is_fixed).then(|| Poly::of(first))?;
    let elements = first.constant().div_euclid(size);
    Some(((access.view.clone(), ty, first - elements * size), elements))
}

/// For each statement of a list that is such a load, how many elements it is after the middle one.
pub fn shifts(body: &[Stmt], isa: Isa) -> BTreeMap<usize, i64> {
    let (mut found, mut first) = (BTreeMap::new(), 0);
    // Within these, neither memory nor an address changes.
    let is_steady = |stmt: &Stmt| matches!(stmt, Stmt::Assign(var, _) if var.ty.scalar.is_float());
    for run in body.split(|stmt| !is_steady(stmt)).filter(|_| isa == Isa::Avx512) {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for (at, (row, place)) in (first..).zip(run).filter_map(|(at, stmt)| Some((at, place_of(stmt)?))) {
            rows.entry(row).or_default().push((place, at));
        }
        for ((_, ty, _), mut row) in rows {
            let lanes = i128::from(8 * isa.vector_bytes() / ty.scalar.bits());
            row.sort();
            for near in row.chunk_by(|a, b| 2 * (b.0 - a.0) < lanes) {
                let shifted = near.iter().map(|(place, at)| (*at, place - near[near.len() / 2].0));
                found.extend(shifted.filter(|it| it.1 != 0 && it.1.abs() < lanes).map(|(at, by)| (at, by as i64)));
            }
        }
        first += run.len() + 1;
    }
    found
}

impl Printer<'_> {
    /// Prints such a load. The C compiler finds that it has loaded the middle one's registers already.
    pub fn shifted_load(&mut self, stmt: &Stmt, by: i64) -> Option<()> {
        let Stmt::Assign(var, value) = stmt else { return None };
        let layout = Some(self.variable(*var).layout).filter(|it| it.register().bytes == self.isa.vector_bytes())?;
        let access = value.as_load().filter(|_| layout.fills_registers())?;
        self.forget_temporaries();
        let start = self.addresses(access, layout).of_lane("0");
        let (register, lanes) = (layout.register(), i64::from(layout.part_lanes));
        let load = |element: i64| at(register, &plus(&start, element * i64::from(register.element_bytes())));
        let value = Value::from_fn(layout, |part| match part as i64 + by.div_euclid(lanes) {
            low if low < 0 || low + 1 >= i64::from(layout.parts()) => load(part as i64 * lanes),
            low => {
                let picks = (0..lanes).map(|lane| (lane + by.rem_euclid(lanes)) as u32);
                register.shuffle(&load(low * lanes - by), &load((low + 1) * lanes - by), picks)
            }
        });
        self.assign(*var, &value);
        Some(())
    }
}
