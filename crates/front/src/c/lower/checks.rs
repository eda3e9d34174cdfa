//! Checks on subscripts and divisions, and without checks, what C promises instead.

use loopcast_ir::{self as ir, Check, Op, Scalar, Stmt};

use super::Lowering;
use super::values::Pointer;
use crate::Checks;
use crate::build::arithmetic::{apply, cast, count, elements, within};
use crate::c::tokens::Span;
use crate::c::tree::Expr;

/// The condition of a check or an assumption.
pub fn promise(statement: &Stmt) -> Option<&ir::Expr> {
    match statement {
        Stmt::Check(Check { condition, .. }) | Stmt::Assume(condition) => Some(condition),
        _ => None,
    }
}

impl Lowering<'_, '_> {
    /// Whether a condition is plainly true, or has only just been checked or assumed.
    pub(super) fn is_known(&self, condition: &ir::Expr) -> bool {
        condition.as_int() == Some(1) || self.body.iter().rev().map_while(promise).any(|known| known == condition)
    }

    /// Emits a check whose message has the values between its pieces, and ends with the loops' counters.
    pub(super) fn check(&mut self, condition: ir::Expr, span: Span, mut pieces: Vec<String>, values: &[ir::Expr]) {
        if self.checks == Checks::Off || self.is_known(&condition) {
            return;
        }
        let mut values = values.to_vec();
        for (number, &counter) in self.counters.iter().enumerate() {
            let last = pieces.pop().unwrap_or_default();
            let joint = if number == 0 { ", when" } else { "," };
            pieces.extend([format!("{last}{joint} {} = ", self.function[counter].name), String::new()]);
            values.push(cast(&counter.into(), Scalar::I64));
        }
        let origin = self.origin(span);
        self.emit(Stmt::Check(Check { condition, origin, message: pieces.into(), values }));
    }

    /// Keeps a subscript within its array's length.
    pub(super) fn bound_by_length(&mut self, element: &Expr, index: &ir::Expr, length: &ir::Expr) {
        let condition = within(index, length);
        if self.checks == Checks::On {
            self.check_index(condition, element, None, [index.clone(), length.clone()]);
        } else if condition.as_int().is_none() && !self.is_known(&condition) {
            self.emit(Stmt::Assume(condition));
        }
    }

    /// Keeps an element within the allocation of its pointer.
    pub(super) fn bound_by_limits(&mut self, element: &Expr, pointer: &Pointer, index: &ir::Expr, size: &ir::Expr) {
        let Some(limits) = pointer.limits.as_ref().filter(|_| self.checks == Checks::On) else { return };
        let (condition, values) = match &limits.length {
            Some(length) => (within(index, length), [index.clone(), length.clone()]),
            None => {
                let start = apply(&limits.before, Op::Add, &self.loaded("offset", pointer.offset.clone()));
                let position = apply(&start, Op::Add, &apply(index, Op::Mul, size));
                let fits = apply(&position, Op::Le, &apply(&limits.bytes, Op::Sub, size));
                let condition = apply(&apply(&count(0), Op::Le, &position), Op::And, &fits);
                (condition, [elements(&position, size), elements(&limits.bytes, size)])
            }
        };
        self.check_index(condition, element, limits.name.clone(), values);
    }

    fn check_index(&mut self, condition: ir::Expr, element: &Expr, array: Option<String>, values: [ir::Expr; 2]) {
        let base = &element.operands[0];
        let array = array.or_else(|| base.assigns().or(base.as_read()).map(|id| self.program[id].name.clone()));
        let array = array.unwrap_or_else(|| self.sites.site(base.span).text.clone());
        let pieces = ["index ", &format!(" is out of bounds for `{array}`, whose length is "), ""];
        self.check(condition, element.span, pieces.map(str::to_owned).into(), &values);
    }

    pub(super) fn check_size(&mut self, name: &str, bytes: &ir::Expr, span: Span) {
        self.check(apply(&count(0), Op::Le, bytes), span, vec![format!("`{name}` has a negative length")], &[]);
    }

    /// An integer `Div` or `Rem`.
    pub(super) fn divide(&mut self, mut dividend: ir::Expr, op: Op, mut divisor: ir::Expr, span: Span) -> ir::Expr {
        let ty = dividend.scalar();
        let constant = |value| ir::Expr::int(ty, value);
        match divisor.as_int() {
            // Compilers never divide here, so the least integer wraps and does not trap.
            Some(-1) if op == Op::Div => return apply(&constant(0), Op::Sub, &dividend),
            Some(-1) => return constant(0),
            Some(0) | None if self.checks == Checks::On => {}
            _ => return apply(&dividend, op, &divisor),
        }
        (dividend, divisor) = (self.loaded("dividend", dividend), self.loaded("divisor", divisor));
        let text = self.sites.site(span).text.clone();
        self.check(apply(&divisor, Op::Ne, &constant(0)), span, vec![format!("division by zero in `{text}`")], &[]);
        let least = ty.limits().0;
        if ty.is_signed() && dividend.as_int().is_none_or(|known| known == least) {
            let fits =
                apply(&divisor, Op::Ne, &constant(-1)).with(Op::Or, &apply(&dividend, Op::Ne, &constant(least as i64)));
            self.check(fits, span, vec![format!("the division of {least} by -1 overflows in `{text}`")], &[]);
        }
        apply(&dividend, op, &divisor)
    }
}
