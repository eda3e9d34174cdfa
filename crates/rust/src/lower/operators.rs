//! Operators and `as`.

use loopcast_front::build::arithmetic::{apply, cast, count, within};
use loopcast_front::build::numbers::{fits, like, math, quotient_fits, saturated, unary};
use loopcast_ir::{Expr, MathFn, Op, Scalar};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::Lowering;
use super::values::{Number, Place, Value};
use crate::text::{Outcome, refuse, shown};
use crate::types::Class;

const OVERFLOW: &str = "an integer overflows";

/// The operation, whether its operands change places, and whether it assigns.
fn operation(op: &BinOp) -> Option<(Op, bool, bool)> {
    macro_rules! table {
        ($($op:ident: $plain:ident $assigning:ident,)*) => {
            match op {
                $(BinOp::$plain(_) => (Op::$op, false, false), BinOp::$assigning(_) => (Op::$op, false, true),)*
                BinOp::Eq(_) => (Op::Eq, false, false),
                BinOp::Ne(_) => (Op::Ne, false, false),
                BinOp::Lt(_) | BinOp::Gt(_) => (Op::Lt, matches!(op, BinOp::Gt(_)), false),
                BinOp::Le(_) | BinOp::Ge(_) => (Op::Le, matches!(op, BinOp::Ge(_)), false),
                _ => return None,
            }
        };
    }
    Some(table! {
        Add: Add AddAssign, Sub: Sub SubAssign, Mul: Mul MulAssign, Div: Div DivAssign, Rem: Rem RemAssign, And: BitAnd BitAndAssign,
        Or: BitOr BitOrAssign, Xor: BitXor BitXorAssign, Shl: Shl ShlAssign, Shr: Shr ShrAssign,
    })
}

/// The literal that a cast's type would reach.
fn is_literal(expr: &syn::Expr) -> bool {
    match expr {
        syn::Expr::Paren(it) => is_literal(&it.expr),
        syn::Expr::Unary(it) => !matches!(it.op, UnOp::Deref(_)) && is_literal(&it.expr),
        syn::Expr::Block(it) => matches!(it.block.stmts.last(), Some(syn::Stmt::Expr(last, None)) if is_literal(last)),
        syn::Expr::Lit(it) => it.lit.suffix().is_empty() && matches!(it.lit, syn::Lit::Int(_) | syn::Lit::Float(_)),
        _ => false,
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn unary(&mut self, it: &'a syn::ExprUnary) -> Outcome<Value<'a>> {
        let (value, span) = (self.value(&it.expr)?, it.span());
        let Number { expr, class } = self.as_number(value, it.expr.span())?;
        Ok(Value::number(
            match it.op {
                UnOp::Neg(_) if is_literal(&it.expr) => unary(Op::Neg, &expr),
                UnOp::Neg(_) => self.negated(Op::Neg, expr, span),
                _ => unary(Op::Not, &expr),
            },
            class,
        ))
    }

    /// `Neg` or `Abs`.
    pub(super) fn negated(&mut self, op: Op, mut value: Expr, span: Span) -> Expr {
        if self.settings.checks_overflow && value.scalar().is_signed() {
            value = self.writer.shared("operand", value);
            self.check(apply(&like(&value, value.scalar().limits().0 as i64), Op::Lt, &value), span, OVERFLOW);
        }
        unary(op, &value)
    }

    pub(super) fn binary(&mut self, it: &'a syn::ExprBinary) -> Outcome<Value<'a>> {
        let span = it.span();
        let Some((op, is_flipped, assigns)) = operation(&it.op) else {
            let left = self.number_of(&it.left, Class::BOOL)?;
            let outer = self.writer.open();
            let right = self.number_of(&it.right, Class::BOOL)?;
            let (effects, is_and) = (self.writer.suspend(outer), matches!(it.op, BinOp::And(_)));
            let (mut arms, mut values) = ([effects, Vec::new()], [vec![right], vec![Expr::bool(!is_and)]]);
            if !is_and {
                arms.reverse();
                values.reverse();
            }
            return Ok(Value::truth(self.writer.choose(left, arms, values).remove(0)));
        };
        if !assigns {
            let mut left = self.value(&it.left)?;
            let right = self.after(&mut left, |this| this.value(&it.right))?;
            let (left, right) = (self.as_number(left, it.left.span())?, self.as_number(right, it.right.span())?);
            return if is_flipped { self.operate(right, op, left, span) } else { self.operate(left, op, right, span) }
                .map(Value::Number);
        }
        let mut right = self.value(&it.right)?;
        let mut place = self.after(&mut right, |this| this.place(&it.left, true))?;
        if let Place::Memory(address, ..) = &mut place {
            address.offset = self.writer.shared("offset", address.offset.clone());
        }
        let (old, right) =
            (self.as_number(self.read(&place), it.left.span())?, self.as_number(right, it.right.span())?);
        let new = self.operate(old, op, right, span)?;
        self.write(&place, Value::Number(new), span).map(|()| Value::UNIT)
    }

    pub(super) fn operate(&mut self, left: Number, op: Op, right: Number, span: Span) -> Outcome<Number> {
        let is_shift = matches!(op, Op::Shl | Op::Shr);
        if !is_shift {
            self.classes.unify(left.class, right.class, span)?;
        }
        let (class, ty) = (left.class, self.scalar(left.class));
        let (mut a, mut b) = (cast(&left.expr, ty), if is_shift { right.expr } else { cast(&right.expr, ty) });
        if op.is_comparison() {
            let [a, b] = [a, b].map(|it| if ty == Scalar::Bool { cast(&it, Scalar::U8) } else { it });
            return Ok(Number { expr: apply(&a, op, &b), class: Class::BOOL });
        }
        if ty.is_int() && (matches!(op, Op::Div | Op::Rem) || self.settings.checks_overflow) {
            (a, b) = (self.writer.shared("left", a), self.writer.shared("right", b));
            self.check_integers(&a, op, &b, class, span);
        }
        let expr =
            if ty.is_float() && op == Op::Rem { math(MathFn::Fmod, &[a, b]) } else { apply(&a, op, &cast(&b, ty)) };
        Ok(Number { expr, class })
    }

    fn check_integers(&mut self, a: &Expr, op: Op, b: &Expr, class: Class, span: Span) {
        let is_size = self.classes.name(class) == "usize" && a.scalar().bits() == 64;
        // Bounds on each operand can be tested once for a whole loop. No index comes near them.
        let are_below = |limit: u64| {
            let [a, b] = [a, b].map(|it| within(&cast(it, Scalar::I64), &count(limit)));
            apply(&a, Op::And, &b)
        };
        match op {
            Op::Div | Op::Rem => {
                self.check(apply(b, Op::Ne, &like(b, 0)), span, "division by zero");
                self.check(quotient_fits(a, b), span, OVERFLOW);
            }
            Op::Shl | Op::Shr => {
                self.check(within(&cast(b, Scalar::I64), &count(a.scalar().bits().into())), span, "a shift is too long")
            }
            Op::Add if is_size => {
                let [a, b] = [a, b].map(|it| apply(&count(0), Op::Le, &cast(it, Scalar::I64)));
                self.check(apply(&a, Op::And, &b), span, "a `usize` of 2^63 or more may overflow");
            }
            Op::Mul if is_size => self.check(are_below(1 << 32), span, "a `usize` of 2^32 or more may overflow"),
            Op::Add | Op::Sub | Op::Mul => self.check(fits(a, op, b), span, OVERFLOW),
            _ => {}
        }
    }

    pub(super) fn conversion(&mut self, it: &'a syn::ExprCast) -> Outcome<Value<'a>> {
        let (value, to) = (self.value(&it.expr)?, self.class(&it.ty)?);
        let Value::Number(from) = value else {
            return refuse(it.span(), format!("`{}` is not a number", shown(it.expr.span())));
        };
        if is_literal(&it.expr) && self.scalar(from.class).is_float() == self.scalar(to).is_float() {
            self.classes.unify(from.class, to, it.span())?;
        }
        Ok(self.converted(from.expr, to))
    }

    /// `from` and `into`. Rust also infers a literal's type from there being only one that loses nothing.
    pub(super) fn widened(&mut self, value: Expr, to: Class, span: Span) -> Outcome<Value<'a>> {
        let (from, ty) = (value.scalar(), self.scalar(to));
        let is_lossless = match (from.is_int(), ty.is_int()) {
            (true, true) => ty.limits().0 <= from.limits().0 && from.limits().1 <= ty.limits().1,
            (true, false) => from.bits() < ty.bits(),
            (false, _) => !from.is_float() || (ty.is_float() && from.bits() <= ty.bits()),
        };
        if is_lossless || !self.knows_types {
            return Ok(self.converted(value, to));
        }
        refuse(span, "the types of this conversion are not clear; give its literals a suffix")
    }

    fn converted(&mut self, value: Expr, to: Class) -> Value<'a> {
        let ty = self.scalar(to);
        let saturates = value.scalar().is_float() && ty.is_int();
        Value::number(if saturates { saturated(&self.writer.shared("float", value), ty) } else { cast(&value, ty) }, to)
    }
}
