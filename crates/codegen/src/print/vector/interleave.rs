//! Merging strided stores that fill each other's gaps, such as the channels of a pixel.
//!
//! Every store but the last is put off. That changes nothing if the statements in between only assign, leave the
//! addresses alone, and load nothing that a postponed store may write.

use loopcast_ir::{Access, Expr, Op, Stmt, Type};

use super::place::{Place, real_mask};
use super::strided::LONGEST_STRIDE;
use crate::print::printer::Printer;

/// An access with a constant stride, whose start is a sum of terms and a constant.
struct Strided {
    ty: Type,
    /// In elements.
    stride: i64,
    terms: Vec<(Expr, i64)>,
    constant: i64,
}

impl Strided {
    fn of(access: &Access, ty: Type) -> Option<Self> {
        let place = Some(access).filter(|_| ty.is_vector()).map(Place::of)?;
        let mut it = Self { ty, stride: place.stride(ty.scalar.bits() / 8)?, terms: Vec::new(), constant: 0 };
        it.add(&place.base?, 1);
        (2..=LONGEST_STRIDE as u64).contains(&it.stride.unsigned_abs()).then_some(it)
    }

    fn add(&mut self, term: &Expr, factor: i64) {
        match (term.as_int(), term.as_op()) {
            (Some(value), _) => self.constant = self.constant.wrapping_add((value as i64).wrapping_mul(factor)),
            (_, Some((op @ (Op::Add | Op::Offset | Op::Sub), [a, b]))) => {
                self.add(a, factor);
                self.add(b, if op == Op::Sub { factor.wrapping_neg() } else { factor });
            }
            (_, Some((Op::Mul, [a, b] | [b, a]))) if let Some(b) = b.as_int() => {
                self.add(a, factor.wrapping_mul(b as i64))
            }
            _ => self.terms.push((term.clone(), factor)),
        }
    }

    /// The elements from another access's lanes to these, if that is known.
    fn slot_from(&self, other: &Self) -> Option<i64> {
        let (bytes, size) = (self.constant.checked_sub(other.constant)?, i64::from(self.ty.scalar.bits() / 8));
        let is_alike = (self.ty, self.stride, &self.terms) == (other.ty, other.stride, &other.terms);
        (is_alike && bytes % size == 0).then_some(bytes / size)
    }
}

/// The places in `body` and the slots of the stores that merge with the one that it starts with.
fn group(body: &[Stmt]) -> Option<Vec<(usize, i64)>> {
    let Stmt::Store(leader, value) = body.first()? else { return None };
    let first = Strided::of(leader, value.ty()).filter(|_| !leader.operands().any(Expr::loads))?;
    let slot_of = |access: &Access, ty| Strided::of(access, ty)?.slot_from(&first);
    let mut members = vec![(0, 0)];
    for (place, stmt) in body.iter().enumerate().skip(1) {
        let is_free =
            |slot: i64| members.iter().all(|&(_, taken): &(_, i64)| slot.wrapping_sub(taken) % first.stride != 0);
        let mut may_see_store =
            |node: &Expr| node.as_load().is_some_and(|it| !slot_of(it, node.ty()).is_some_and(is_free));
        if stmt.expressions().iter().any(|expr| expr.any(&mut may_see_store)) {
            break;
        }
        match stmt {
            Stmt::Assign(var, _) if !leader.operands().any(|operand| operand.reads(*var)) => {}
            Stmt::Store(access, value)
                if real_mask(access) == real_mask(leader)
                    && let Some(slot) = slot_of(access, value.ty()).filter(|&slot| is_free(slot))
                    && members.iter().all(|&(_, taken)| slot.abs_diff(taken) < first.stride.unsigned_abs()) =>
            {
                members.push((place, slot));
            }
            _ => break,
        }
    }
    (members.len() > 1).then_some(members)
}

impl Printer<'_> {
    /// If `body` starts with such stores, prints it up to the last of them, and returns the number of statements.
    pub fn interleaved_stores(&mut self, body: &[Stmt]) -> Option<usize> {
        let members = group(body).filter(|_| self.isa.vector_bytes() > 0)?;
        let lowest = members.iter().map(|&(_, slot)| slot).min()?;
        let highest = members.iter().map(|&(_, slot)| slot).max()?;
        let count = members.last()?.0 + 1;
        self.forget_temporaries();
        let mut slots = vec![None; (highest - lowest + 1) as usize];
        let mut start = None;
        for (place, stmt) in body[..count].iter().enumerate() {
            let (Stmt::Store(access, value), Some(&(_, slot))) = (stmt, members.iter().find(|it| it.0 == place)) else {
                self.statement(stmt);
                continue;
            };
            let value = self.value(value);
            if slot == lowest {
                start = Some((access, value.layout));
            }
            slots[(slot - lowest) as usize] = Some(self.copy_parts(&value));
        }
        let (access, layout) = start?;
        let addresses = self.addresses(access, layout);
        self.store_slots(&addresses, layout, &slots);
        Some(count)
    }
}
