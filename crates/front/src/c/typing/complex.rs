//! `_Complex` numbers, as the structs and helpers of `complex.c`.

use lang_c::ast::{BinaryOperator, UnaryOperator};
use loopcast_ir::{Op, Scalar};

use super::operators::{MISMATCH, common, number, operation};
use super::{Program, Typer};
use crate::c::scope::Symbol;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, Outcome, refuse};
use crate::c::types::{Form, Type};

fn library_name(name: &str, part: Scalar) -> String {
    let prefix = if matches!(name, "creal" | "conj") { super::calls::PREFIX } else { "__lc_" };
    format!("{prefix}{name}{}", if part == Scalar::F32 { "f" } else { "" })
}

impl Program<'_> {
    /// The complex type whose parts are `float` or `double`.
    pub(super) fn complex(&mut self, part: Scalar) -> Type {
        let Some(Symbol::Typedef(ty)) = self.file_scope_symbol(&library_name("complex", part)) else {
            return Type::opaque("it uses `_Complex`");
        };
        if let Form::Record(id) = ty.form {
            self.complex_parts.insert(id, part);
        }
        ty
    }

    /// The type of a complex type's parts.
    pub fn part_of(&self, ty: &Type) -> Option<Scalar> {
        if let Form::Record(id) = &ty.form { self.complex_parts.get(id).copied() } else { None }
    }
}

impl Typer<'_, '_> {
    pub fn is_complex(&self, ty: &Type) -> bool {
        self.program.part_of(ty).is_some()
    }

    fn helper<const N: usize>(&mut self, name: &str, part: Scalar, values: [Expr; N], span: Span) -> Outcome<Expr> {
        self.program.complex(part);
        self.call_with(&library_name(name, part), values, span)
    }

    /// A complex number from its two parts, which have one type.
    pub fn pair(&mut self, re: Expr, im: Expr, span: Span) -> Outcome<Expr> {
        let Some(part) = im.ty.scalar().filter(|it| it.is_float()) else { return refuse(span, MISMATCH) };
        self.helper("pair", part, [re, im], span)
    }

    /// Converts between two different types, of which at least one is complex.
    pub fn convert_complex(&mut self, value: Expr, to: &Type) -> Outcome<Expr> {
        let span = value.span;
        match (self.program.part_of(&value.ty), self.program.part_of(to)) {
            (Some(Scalar::F32), Some(part)) => self.helper("from_single", part, [value], span),
            (Some(_), Some(part)) => self.helper("from_double", part, [value], span),
            (None, Some(part)) => self.pair(value, number(part, 0, span), span),
            (Some(part), None) => {
                let real = match to.form {
                    Form::Truth | Form::Bool => self.helper("differ", part, [value, number(part, 0, span)], span)?,
                    _ => self.helper("creal", part, [value], span)?,
                };
                self.convert(real, to)
            }
            (None, None) => refuse(span, MISMATCH),
        }
    }

    /// `+`, `-` or `~` of a complex value.
    pub fn complex_unary(&mut self, operator: &UnaryOperator, value: Expr, span: Span) -> Outcome<Expr> {
        match (operator, self.program.part_of(&value.ty)) {
            (UnaryOperator::Minus, Some(part)) => self.helper("negated", part, [value], span),
            (UnaryOperator::Complement, Some(part)) => self.helper("conj", part, [value], span),
            _ => Ok(value),
        }
    }

    /// GNU C's `__real__` or `__imag__`, which is a place if its operand is.
    pub fn complex_part(&mut self, operand: Expr, is_imaginary: bool, span: Span) -> Outcome<Expr> {
        self.usable(&operand)?;
        let Some(part) = self.program.part_of(&operand.ty) else {
            return refuse(span, "it takes the real or imaginary part of a number that is not complex");
        };
        let ty = Type::from(part).qualified(operand.ty.is_const, operand.ty.is_volatile);
        let offset = u64::from(is_imaginary) * u64::from(part.bits() / 8);
        Ok(Expr::new(ty, Kind::Member { offset, is_last: false }, [operand], span))
    }

    /// The type of the parts that the usual conversions give two numbers, if either is complex.
    pub fn common_part(&self, values: [&Expr; 2]) -> Option<Scalar> {
        let [left, right] = values.map(|it| self.program.part_of(&it.ty).map_or_else(|| it.ty.clone(), Type::from));
        common(&left, &right).filter(|_| values.iter().any(|it| self.is_complex(&it.ty)))
    }

    /// An operator of which at least one operand is complex.
    pub fn combine_complex(&mut self, operator: &BinaryOperator, values: [Expr; 2], span: Span) -> Outcome<Expr> {
        use BinaryOperator::*;
        let parts = values.each_ref().map(|it| self.program.part_of(&it.ty));
        let Some(part) = self.common_part(values.each_ref()) else { return refuse(span, MISMATCH) };
        if self.unit.target.may_make_integers_complex
            && values.iter().any(|it| it.ty.scalar().is_some_and(|it| !it.is_float()))
        {
            return refuse(span, "it mixes an integer with a complex number, which clang does in a way of its own");
        }
        let verb = match operator {
            Plus => "plus",
            Minus => "minus",
            Multiply => "times",
            Divide if parts[1].is_none() => "over",
            Divide => return refuse(span, "it divides by a complex number, which each compiler rounds in its own way"),
            Equals | NotEquals => {
                let op = if *operator == Equals { Op::Eq } else { Op::Ne };
                let differ = self.helper("differ", part, values, span)?;
                return Ok(operation(Scalar::Bool, op, [differ, number(Scalar::I32, 0, span)], span));
            }
            _ => return refuse(span, MISMATCH),
        };
        let (left, right) = (if parts[0].is_some() { "z" } else { "x" }, if parts[1].is_some() { "w" } else { "y" });
        self.helper(&format!("{left}_{verb}_{right}"), part, values, span)
    }
}
