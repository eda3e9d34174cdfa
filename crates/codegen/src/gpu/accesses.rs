//! Making accesses and pointers such as a device can have.

use std::collections::BTreeMap;

use loopcast_analysis::symbolic::{Poly, gcd};
use loopcast_ir::{Access, Expr, Kind, Op, Scalar, Stmt, Var, visit};

use super::builder::Builder;
use crate::memory::{Site, sites};

/// Turns pointers that are values, and are not followed, into the host's addresses as integers.
pub fn addresses_as_integers(builder: &mut Builder, body: &mut [Stmt]) {
    let mut addresses = Addresses { builder, integers: BTreeMap::new() };
    visit::statements_mut(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) if addresses.builder.own_pointers.contains(var) => {}
        Stmt::Assign(var, value) => (*var, *value) = (addresses.variable(*var), addresses.value(value)),
        Stmt::Store(access, value) | Stmt::Atomic(_, access, value) => {
            let ty = addresses.in_memory(value.scalar());
            (access.offset, *value) = (addresses.value(&access.offset), addresses.value(value).cast(ty));
        }
        _ => stmt.expressions_mut().into_iter().for_each(|expr| *expr = addresses.value(expr)),
    });
}

struct Addresses<'a, 'b> {
    builder: &'a mut Builder<'b>,
    integers: BTreeMap<Var, Var>,
}

impl Addresses<'_, '_> {
    fn in_memory(&self, scalar: Scalar) -> Scalar {
        if scalar == Scalar::Ptr { Scalar::int(8 * self.builder.cx.function.pointer_bytes, false) } else { scalar }
    }

    fn variable(&mut self, var: Var) -> Var {
        if var.ty.scalar != Scalar::Ptr {
            return var;
        }
        *self.integers.entry(var).or_insert_with(|| {
            let integer = self.builder.cx.function.var_like(var, Scalar::U64);
            if self.builder.host.inputs.contains(&var) {
                self.builder.host.values.push((integer, var.into()));
            }
            integer
        })
    }

    fn value(&mut self, expr: &Expr) -> Expr {
        let ty = if expr.scalar() == Scalar::Ptr { Scalar::U64 } else { expr.scalar() };
        match expr.kind() {
            Kind::Const(bits) => Expr::bits(ty, *bits),
            Kind::Var(var) => self.variable(*var).into(),
            Kind::Load(access) => {
                let access = Access { offset: self.value(&access.offset), ..access.clone() };
                Expr::load(self.in_memory(expr.scalar()), access).cast(ty)
            }
            Kind::Op(op, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.value(operand)).collect();
                match op {
                    Op::Offset => operands[0].with(Op::Add, &operands[1].cast(ty)),
                    Op::Distance => operands[0].with(Op::Sub, &operands[1]).cast(ty),
                    _ => Expr::typed(ty, *op, operands),
                }
            }
        }
    }
}

/// The largest number that divides all steps of an offset, or 0 if it is a constant.
fn period(offset: &Poly) -> i128 {
    offset.terms().filter(|(atoms, _)| !atoms.is_empty()).fold(0, |all, (_, factor)| gcd(all, factor))
}

/// Whether two accesses may see the same bytes as different types, which a device's compiler takes to be impossible.
fn may_pun(a: &Site, b: &Site, is_aliased: bool) -> bool {
    let kind = |site: &Site| (site.bytes(), site.element.is_float());
    if kind(a) == kind(b) || a.bytes() == 1 || b.bytes() == 1 || !(a.writes || b.writes) {
        return false;
    }
    if a.access.view != b.access.view {
        return is_aliased && a.offset == b.offset;
    }
    // Fields of a struct stay apart in every element.
    let period = gcd(period(&a.offset), period(&b.offset));
    let gap = b.offset.constant() - a.offset.constant();
    match period {
        0 => gap < a.bytes() && -gap < b.bytes(),
        _ => gap.rem_euclid(period) < a.bytes() || (-gap).rem_euclid(period) < b.bytes(),
    }
}

/// Moves a value byte by byte wherever it may be misaligned, or be seen as another type.
pub fn split_into_bytes(builder: &mut Builder, body: &mut Vec<Stmt>) {
    let (situation, all) = (builder.situation, sites(body));
    let is_own = |site: &Site| {
        site.access.view.as_var().is_some_and(|view| {
            builder.arrays.iter().any(|it| it.0 == view) || [builder.scratch, builder.report].contains(&view)
        })
    };
    let is_input = |site: &Site| site.access.view.as_var().is_some_and(|view| builder.host.inputs.contains(&view));
    let mut theirs: Vec<&Site> = all.iter().filter(|site| !is_own(site) && site.bytes() > 1).collect();
    theirs.dedup_by(|a, b| a.is_same_place(b) && a.writes == b.writes);
    let is_doubtful = |site: &&&Site| {
        (situation.is_misaligned && is_input(site))
            || gcd(period(&site.offset), site.offset.constant()) % site.bytes() != 0
            || theirs.iter().any(|other| may_pun(site, other, situation.is_aliased))
    };
    let doubtful: Vec<Access> = theirs.iter().filter(is_doubtful).map(|site| site.access.clone()).collect();

    let function = &mut builder.cx.function;
    let bytes_of = |access: &Access, scalar: Scalar| {
        let after = |number: i64| access.offset.with(Op::Add, &Expr::int(access.offset.scalar(), number));
        let at = |number: i64| Access { offset: after(number), ..access.clone() };
        let whole = Scalar::int(scalar.bits(), false);
        (
            whole,
            (0..i64::from(scalar.bits() / 8))
                .map(|number| (at(number), Expr::int(whole, 8 * number)))
                .collect::<Vec<_>>(),
        )
    };
    visit::expand(body, &mut |stmt| match &stmt {
        Stmt::Store(access, value) if doubtful.contains(access) => {
            let (whole, bytes) = bytes_of(access, value.scalar());
            let bits = function.var("bits", whole);
            let store = |(place, shift)| Stmt::Store(place, Expr::from(bits).with(Op::Shr, &shift).cast(Scalar::U8));
            let value = Expr::typed(whole, Op::Bitcast, [value.clone()]);
            [Stmt::Assign(bits, value)].into_iter().chain(bytes.into_iter().map(store)).collect()
        }
        Stmt::Assign(var, value) if let Some(access) = value.as_load().filter(|it| doubtful.contains(it)) => {
            let (whole, bytes) = bytes_of(access, value.scalar());
            let parts =
                bytes.into_iter().map(|(place, shift)| Expr::load(Scalar::U8, place).cast(whole).with(Op::Shl, &shift));
            let bits = parts.reduce(|a, b| a.with(Op::Or, &b));
            vec![Stmt::Assign(*var, Expr::typed(value.ty(), Op::Bitcast, Vec::from_iter(bits)))]
        }
        _ => vec![stmt],
    });
}
