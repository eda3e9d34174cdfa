//! Indices in 32 bits, for calls whose sizes are small enough.
//!
//! Afterwards every `Index` is known to fit. An offset fits because its allocation does, so it is computed modulo 2^32,
//! whatever its terms are. Any other value that may not fit is computed as `I64`.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::exposed;
use loopcast_analysis::symbolic::{Poly, Range, range_of};
use loopcast_ir::{Access, Expr, Function, Kind, Op, Scalar, Stmt, Var, visit};

use super::situation::LARGEST_SIZE;

/// The same code, unless the counter of a loop may not fit. A variable that does not fit keeps its id.
pub fn in_32_bits(function: &Function, body: &[Stmt]) -> Option<Vec<Stmt>> {
    let mut narrower = Narrower { function, ranges: BTreeMap::new(), whole: BTreeSet::new() };
    narrower.find_ranges(body)?;
    loop {
        let (known, mut body) = (narrower.whole.len(), body.to_vec());
        visit::statements_mut(&mut body, &mut |stmt| narrower.statement(stmt));
        if narrower.whole.len() == known {
            return Some(body);
        }
    }
}

struct Narrower<'a> {
    function: &'a Function,
    ranges: BTreeMap<Var, Range>,
    /// The variables that do not fit, and of which more than the low bits are needed.
    whole: BTreeSet<Var>,
}

fn is_ring(op: Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg)
}

fn is_small((least, most): Range) -> bool {
    least >= i32::MIN.into() && most <= i32::MAX.into()
}

impl Narrower<'_> {
    /// Bounds the counters, and the variables that are only ever given one value.
    fn find_ranges(&mut self, body: &[Stmt]) -> Option<()> {
        let (mut values, mut all_fit) = (BTreeMap::<Var, BTreeSet<&Expr>>::new(), true);
        visit::statements(body, &mut |stmt| {
            if let Stmt::Assign(var, value) = stmt {
                values.entry(*var).or_default().insert(value);
            }
        });
        self.ranges.extend(exposed(body).into_iter().map(|var| (var, var.ty.scalar.limits())));
        // Copies of a loop share their counter, so a second round sees the hull of them all.
        for _ in 0..2 {
            visit::statements(body, &mut |stmt| {
                let (var, range) = match stmt {
                    Stmt::Assign(var, value) if var.ty.scalar == Scalar::Index => {
                        let is_only = values[var].len() == 1 && !value.reads(*var) && !value.loads();
                        let range = if is_only { self.range(value) } else { Scalar::Index.limits() };
                        (*var, (range.0.min(0), range.1.max(0)))
                    }
                    Stmt::For(it) => {
                        let (start, end) = (self.range(&it.start), self.range(&it.end));
                        all_fit &= is_small(start) && is_small((end.0, end.1 + i128::from(it.step - 1)));
                        (it.counter, (start.0, start.0.max(end.1 - 1)))
                    }
                    _ => return,
                };
                let hull = self.ranges.get(&var).map_or(range, |old| (old.0.min(range.0), old.1.max(range.1)));
                self.ranges.insert(var, hull);
            });
        }
        visit::statements(body, &mut |stmt| {
            all_fit &= !matches!(stmt, Stmt::For(it) if !self.fits(&it.counter.into()))
        });
        all_fit.then_some(())
    }

    fn range(&self, expr: &Expr) -> Range {
        range_of(expr, &|node| match node.kind() {
            Kind::Var(var) => {
                let promised = self.function[*var].range.map(|(least, most)| (least.into(), most.into()));
                promised.or_else(|| self.ranges.get(var).copied())
            }
            // Only the kernels' own stamps are in memory as indices.
            Kind::Load(_) if node.scalar() == Scalar::Index => Some(Scalar::I32.limits()),
            _ => None,
        })
    }

    fn fits(&self, expr: &Expr) -> bool {
        is_small(self.range(expr))
    }

    fn statement(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Assign(var, value) if var.ty.scalar == Scalar::Index => {
                *value = match self.fits(&(*var).into()) {
                    true => self.fitting(value),
                    false if self.whole.contains(var) => self.wide(value),
                    false => self.low(value),
                };
                var.ty = value.ty();
            }
            Stmt::Store(access, value) | Stmt::Atomic(_, access, value) => {
                (*access, *value) = (self.access(access), self.value(value));
            }
            _ => stmt.expressions_mut().into_iter().for_each(|expr| *expr = self.value(expr)),
        }
    }

    /// The constant stays apart, so that it can become a part of the instruction.
    fn access(&mut self, access: &Access) -> Access {
        let (offset, constant) = (Poly::of(&access.offset), Poly::of(&access.offset).constant());
        let offset = match constant != 0 && constant.abs() < LARGEST_SIZE.into() && !self.fits(&access.offset) {
            true => self.fitting(&(offset - constant).expr()).with(Op::Add, &Expr::index(constant as i64)),
            false => self.fitting(&access.offset),
        };
        Access { offset, ..access.clone() }
    }

    /// Any expression. If it is an `Index`, its value must fit.
    fn value(&mut self, expr: &Expr) -> Expr {
        let has_large = |this: &Self| expr.operands().any(|it| it.scalar() == Scalar::Index && !this.fits(it));
        match expr.kind() {
            Kind::Load(access) => Expr::load(expr.ty(), self.access(access)),
            _ if expr.scalar() == Scalar::Index => self.fitting(expr),
            Kind::Op(Op::Cast, operands) if has_large(self) => {
                match expr.scalar().is_int() && expr.scalar().bits() <= 32 {
                    true => self.low(&operands[0]).cast(expr.scalar()),
                    false => self.wide(&operands[0]).cast(expr.scalar()),
                }
            }
            Kind::Op(op, _) if *op != Op::Offset && has_large(self) => expr.map(|operand| self.wide(operand)),
            _ => expr.map(|operand| self.value(operand)),
        }
    }

    /// An `Index` whose value fits, though its terms may not.
    fn fitting(&mut self, expr: &Expr) -> Expr {
        let is_small = |it: &Expr| it.scalar() != Scalar::Index || self.fits(it);
        match expr.kind() {
            Kind::Load(_) => self.value(expr),
            _ if is_small(expr) && expr.operands().all(is_small) => expr.map(|operand| self.value(operand)),
            _ => self.low_by_parts(expr).cast(Scalar::Index),
        }
    }

    /// The low bits of an `Index`, as `U32`.
    fn low(&mut self, expr: &Expr) -> Expr {
        if self.fits(expr) && expr.as_int().is_none() {
            self.fitting(expr).cast(Scalar::U32)
        } else {
            self.low_by_parts(expr)
        }
    }

    fn low_by_parts(&mut self, expr: &Expr) -> Expr {
        match expr.kind() {
            Kind::Const(bits) => Expr::bits(Scalar::U32, *bits),
            Kind::Var(var) if !self.whole.contains(var) => Var { ty: Scalar::U32.into(), ..*var }.into(),
            Kind::Op(op, operands) if is_ring(*op) => {
                Expr::op(*op, Vec::from_iter(operands.iter().map(|it| self.low(it))))
            }
            Kind::Op(Op::Select, it) => self.value(&it[0]).select(&self.low(&it[1]), &self.low(&it[2])),
            Kind::Op(Op::Cast, it) if it[0].scalar().is_int() => self.value(&it[0]).cast(Scalar::U32),
            _ => self.wide_by_parts(expr).cast(Scalar::U32),
        }
    }

    /// An `Index` as `I64`.
    fn wide(&mut self, expr: &Expr) -> Expr {
        if self.fits(expr) { self.fitting(expr).cast(Scalar::I64) } else { self.wide_by_parts(expr) }
    }

    fn wide_by_parts(&mut self, expr: &Expr) -> Expr {
        match expr.kind() {
            Kind::Const(bits) => Expr::bits(Scalar::I64, *bits),
            Kind::Var(var) => {
                self.whole.insert(*var);
                Var { ty: Scalar::I64.into(), ..*var }.into()
            }
            Kind::Op(op, operands) => {
                let mut widen = |it: &Expr| if it.scalar() == Scalar::Index { self.wide(it) } else { self.value(it) };
                Expr::typed(Scalar::I64, *op, Vec::from_iter(operands.iter().map(&mut widen)))
            }
            Kind::Load(_) => self.value(expr).cast(Scalar::I64),
        }
    }
}
