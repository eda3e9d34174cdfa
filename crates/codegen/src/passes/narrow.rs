//! Computing integers in the narrowest lanes that give the same result.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::{exposed, simplify};
use loopcast_analysis::symbolic::{Range, Scope, range_of};
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::place::Place;

/// A variable whose range still grows after this many rounds may hold anything.
const ROUNDS: usize = 3;

/// Narrows the arithmetic and the private variables of a loop.
pub fn integers(function: &mut Function, it: &mut For, place: &Place) {
    let (mut scope, mut assignments) = (place.scope.inside_loop(it), Vec::new());
    let mut counters = BTreeSet::new();
    visit::statements(&it.body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) if var.ty.scalar.is_int() => assignments.push((*var, value.clone())),
        Stmt::For(inner) => {
            let range = (scope.range(&inner.start).0, scope.range(&inner.end).1);
            // A counter that two loops share has no one range.
            scope.define(inner.counter, (counters.insert(inner.counter) && range.0 <= range.1).then_some(range));
        }
        _ => {}
    });
    let carried = exposed(&it.body);
    let own = assignments.iter().map(|(var, _)| *var).collect();
    assignments.retain(|(var, _)| !carried.contains(var) && !place.live.needs(*var));

    let mut narrower = Narrower { scope, own, ranges: BTreeMap::new(), types: BTreeMap::new() };
    narrower.find_ranges(&assignments);
    for (var, value) in assignments.iter().chain(&assignments) {
        let bits = narrower.width(value, 64).max(narrower.types.get(var).map_or(8, |it| it.ty.scalar.bits()));
        let scalar = holding(narrower.ranges[var], bits).filter(|it| it.bits() < var.ty.scalar.bits());
        narrower.types.insert(*var, Var { id: var.id, ty: scalar.map_or(var.ty, Into::into) });
    }
    for (old, new) in narrower.types.iter_mut().filter(|(old, new)| old != new) {
        *new = function.var_like(*old, new.ty);
    }
    visit::statements_mut(&mut it.body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) => {
            *var = narrower.types.get(var).copied().unwrap_or(*var);
            *value = simplify(&narrower.as_type(value, var.ty.scalar));
        }
        _ => stmt.expressions_mut().into_iter().for_each(|it| *it = simplify(&narrower.as_type(it, it.scalar()))),
    });
}

/// The narrowest type of at least so many bits that holds a range.
fn holding(range: Range, bits: u32) -> Option<Scalar> {
    use Scalar::*;
    let fits = |ty: &Scalar| ty.bits() >= bits && ty.limits().0 <= range.0 && range.1 <= ty.limits().1;
    [U8, I8, I16, U16, I32, U32, I64, U64].into_iter().find(fits)
}

fn hull(a: Range, b: Range) -> Range {
    (a.0.min(b.0), a.1.max(b.1))
}

/// How the low bits of a result depend on its operands.
#[derive(PartialEq)]
enum Kind {
    /// Only on their low bits.
    Modular,
    /// On their whole values.
    Whole,
    Other,
}

fn kind(expr: &Expr) -> Kind {
    let is_count = |count: &Expr| count.as_int().is_some_and(|count| (0..expr.scalar().bits().into()).contains(&count));
    match expr.as_op().filter(|_| expr.scalar().is_int()) {
        Some((Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Neg | Op::Not | Op::Select, _)) => {
            Kind::Modular
        }
        Some((Op::Cast, [source])) if source.scalar().is_int() => Kind::Modular,
        Some((Op::Shl, [_, count])) if is_count(count) => Kind::Modular,
        Some((Op::Shr, [_, count])) if is_count(count) => Kind::Whole,
        Some((Op::Min | Op::Max | Op::Abs | Op::Div | Op::Rem, _)) => Kind::Whole,
        _ => Kind::Other,
    }
}

struct Narrower {
    scope: Scope,
    /// The integer variables that the loop sets. Others are the same in all lanes, or counters, and free in any width.
    own: BTreeSet<Var>,
    ranges: BTreeMap<Var, Range>,
    /// The variable that replaces each private one.
    types: BTreeMap<Var, Var>,
}

impl Narrower {
    fn range(&self, expr: &Expr) -> Range {
        range_of(expr, &|node| {
            node.as_var().map(|var| self.ranges.get(&var).copied().unwrap_or_else(|| self.scope.range(node)))
        })
    }

    fn find_ranges(&mut self, assignments: &[(Var, Expr)]) {
        for round in 0.. {
            let mut is_settled = true;
            for (var, value) in assignments {
                let old = self.ranges.get(var).copied();
                let new = old.map_or(self.range(value), |old| hull(old, self.range(value)));
                if old != Some(new) {
                    is_settled = false;
                    self.ranges.insert(*var, if round < ROUNDS { new } else { var.ty.scalar.limits() });
                }
            }
            if is_settled {
                break;
            }
        }
    }

    /// The bits of the widest value that an expression starts from. Going below that would only add conversions.
    fn source_width(&self, expr: &Expr) -> u32 {
        let own = expr.scalar().bits();
        let width = match (kind(expr), expr.as_var(), expr.as_op()) {
            (Kind::Modular, _, Some((op, operands))) => {
                let least = if matches!(op, Op::Mul | Op::Shl) { 16 } else { 8 };
                operands.iter().filter(|it| it.scalar().is_int()).map(|it| self.source_width(it)).fold(least, u32::max)
            }
            (Kind::Whole, ..) => self.whole_type(expr).bits(),
            (_, Some(var), _) if self.own.contains(&var) => self.types.get(&var).map_or(own, |it| it.ty.scalar.bits()),
            (_, Some(_), _) => 8,
            (_, _, Some((Op::Cast, [source]))) if source.scalar() == Scalar::Bool => 8,
            _ if expr.as_int().is_some() => 8,
            _ => own,
        };
        width.min(own)
    }

    /// The bits in which to compute an expression of which only the low `demand` bits matter.
    fn width(&self, expr: &Expr, demand: u32) -> u32 {
        let needed = holding(self.range(expr), 8).map_or(64, Scalar::bits);
        needed.min(demand).max(self.source_width(expr)).min(expr.scalar().bits())
    }

    /// The type for an operation on whole values.
    fn whole_type(&self, expr: &Expr) -> Scalar {
        let (op, operands) = expr.as_op().expect("it is an operation");
        let own = operands[0].scalar();
        let mut range = operands.iter().map(|it| self.range(it)).reduce(hull).expect("it has an operand");
        let mut bits = operands.iter().map(|it| self.source_width(it)).fold(8, u32::max);
        if !op.is_comparison() {
            range = hull(range, self.range(expr));
        }
        if matches!(op, Op::Shr | Op::Div | Op::Rem) {
            let count = if op == Op::Shr { self.range(&operands[1]).1 as u32 + 1 } else { 0 };
            bits = bits.max(16).max(count);
            // The quotient of a remainder must not overflow either.
            range = hull(range, (0, -range.0));
        }
        holding(range, bits).filter(|it| it.bits() < own.bits()).unwrap_or(own)
    }

    /// The same value as converting an expression would give.
    fn as_type(&self, expr: &Expr, to: Scalar) -> Expr {
        let ty = expr.scalar();
        let each = |to: Scalar| {
            expr.operands()
                .map(|it| self.as_type(it, if it.scalar().is_int() { to } else { it.scalar() }))
                .collect::<Vec<_>>()
        };
        let is_data = |expr: &Expr| expr.reads_any(|var| self.own.contains(&var));
        let value = match (kind(expr), expr.as_op()) {
            // Subscripts stay polynomials.
            (Kind::Modular | Kind::Whole, Some((op, _))) if to == Scalar::Index && ty == to && op != Op::Cast => {
                Expr::op(op, each(to))
            }
            (Kind::Modular, Some((op, operands))) => {
                let mut bits = self.width(expr, to.bits());
                if op == Op::Shl {
                    bits = bits.max((self.range(&operands[1]).1 as u32 + 1).next_power_of_two());
                }
                let within = match holding(self.range(expr), bits).filter(|it| it.bits() == bits) {
                    _ if bits == ty.bits() => ty,
                    Some(exact) => exact,
                    None => Scalar::int(bits, false),
                };
                if op == Op::Cast { self.as_type(&operands[0], within) } else { Expr::op(op, each(within)) }
            }
            (Kind::Whole, Some((op, _))) => Expr::op(op, each(self.whole_type(expr))),
            (_, Some((op, [a, _]))) if op.is_comparison() && a.scalar().is_int() => {
                let is_plain_index = a.scalar() == Scalar::Index && !is_data(expr);
                Expr::op(op, each(if is_plain_index { Scalar::Index } else { self.whole_type(expr) }))
            }
            (_, Some((Op::Cast, [source]))) if source.scalar().is_int() => {
                let fits = holding(self.range(source), 32) == Some(Scalar::I32);
                self.as_type(source, if fits { Scalar::I32 } else { source.scalar() }).cast(ty)
            }
            _ => match expr.as_var() {
                Some(var) => self.types.get(&var).copied().unwrap_or(var).into(),
                None => expr.map(|operand| self.as_type(operand, operand.scalar())),
            },
        };
        value.cast(to)
    }
}
