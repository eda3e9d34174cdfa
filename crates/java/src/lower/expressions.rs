//! Expressions: their effects become statements, and what is left is a value.

use loopcast_front::build::arithmetic::{apply, cast};
use loopcast_front::build::numbers::unary;
use loopcast_front::build::{Exit, Writer};
use loopcast_ir::{self as ir, Access, Label, Op, Scalar};

use super::Lowering;
use super::operators::{converted, promoted};
use super::values::{Array, Value, int};
use crate::tree::{Binary, Expr, Kind, Outcome, Span, Type, Unary, refuse};

/// What can be assigned.
enum Place {
    Variable(Value),
    Element(Access, Scalar),
}

impl<'u> Lowering<'u> {
    pub(super) fn value(&mut self, expr: &'u Expr) -> Outcome<Value> {
        let (span, ty) = (expr.span, expr.ty);
        self.deeper(span, |this| match &expr.kind {
            Kind::Constant(bits) if let Type::Number(scalar) = ty => {
                Ok(Value::Number(ir::Expr::bits(scalar, *bits as u64)))
            }
            Kind::Null => Ok(Value::Array(Array::null())),
            Kind::Local(id) => this.local(*id, span),
            Kind::This(class) => this.this(*class, span),
            Kind::Field(id, receiver) => match this.field(*id, receiver.as_deref(), span)? {
                // The field's type is a type parameter.
                Value::Object(_) if ty != Type::Object => this.not_plain(span),
                value => Ok(value),
            },
            Kind::Index(array, index) => {
                let (array, index) = this.subscript(array, index, span)?;
                this.element(&array, &index, ty, span)
            }
            Kind::Length(array) => {
                let value = this.array(array)?;
                this.ensure_there(&value, array.ty, span);
                Ok(Value::Number(value.length))
            }
            Kind::Unary(operator, operand) => this.unary(*operator, operand, span).map(Value::Number),
            Kind::Binary(operator, left, right) => this.binary(left, *operator, right, span).map(Value::Number),
            Kind::Assign(..) | Kind::Update(..) => this.assignment(expr, true),
            Kind::Cast(operand) if matches!(ty, Type::Number(_)) || (ty == operand.ty && ty != Type::Object) => {
                this.value_as(operand, ty)
            }
            Kind::Choose(test, first, second) => {
                let test = this.number(test)?;
                this.choose(test, |this, is_first| this.value_as(if is_first { first } else { second }, ty), span)
            }
            Kind::Switch(it) => {
                let mut result = this.vacant("result", ty, span)?;
                // Or it would seem to be carried over from an earlier iteration.
                for part in result.parts() {
                    part.as_var().into_iter().for_each(|var| this.writer.assign(var, ir::Expr::bits(var.ty.scalar, 0)));
                }
                this.switch(it, span, Some((result.clone(), ty))).map(|()| result)
            }
            Kind::Call(method, receiver, is_final, arguments) => {
                this.call(&this.unit.methods[*method], receiver.as_deref(), *is_final, arguments, span)
            }
            Kind::Library(name, parameters, arguments) => this.library(name, parameters, arguments, expr),
            Kind::New(_) | Kind::List(_) => {
                refuse(span, "it makes an array other than as the first value of a variable")
            }
            Kind::Other(reason) => refuse(span, reason),
            Kind::Constant(_) | Kind::Cast(_) => this.not_plain(span),
        })
    }

    /// Lowers an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: &'u Expr) -> Outcome<()> {
        match &expr.kind {
            Kind::Assign(..) | Kind::Update(..) => self.assignment(expr, false).map(drop),
            Kind::Unary(operator, operand) => self.step(*operator, operand, false, expr.span).map(drop),
            _ => self.value(expr).map(drop),
        }
    }

    pub(super) fn value_as(&mut self, expr: &'u Expr, ty: Type) -> Outcome<Value> {
        let value = self.value(expr)?;
        self.coerced(value, ty, expr.span)
    }

    pub(super) fn number(&mut self, expr: &'u Expr) -> Outcome<ir::Expr> {
        if let Value::Number(number) = self.value(expr)? { Ok(number) } else { self.not_plain(expr.span) }
    }

    pub(super) fn number_as(&mut self, expr: &'u Expr, scalar: Scalar) -> Outcome<ir::Expr> {
        self.number(expr).map(|number| converted(&mut self.writer, number, scalar))
    }

    /// Does work that comes after a value was worked out.
    pub(super) fn after<T>(&mut self, value: &mut Value, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let length = self.writer.body.len();
        let result = work(self)?;
        self.writer.preserve(length, value.parts());
        Ok(result)
    }

    /// Arguments for parameters of these types, each as it is before the next is worked out.
    pub(super) fn arguments(&mut self, all: &'u [Expr], types: impl Iterator<Item = Type>) -> Outcome<Vec<Value>> {
        let mut values = Vec::new();
        for (expr, ty) in all.iter().zip(types) {
            values.push((self.value_as(expr, ty)?, self.writer.body.len()));
        }
        values.iter_mut().rev().for_each(|(value, length)| self.writer.preserve(*length, value.parts()));
        Ok(values.into_iter().map(|it| it.0).collect())
    }

    fn choose(
        &mut self,
        test: ir::Expr,
        mut arm: impl FnMut(&mut Self, bool) -> Outcome<Value>,
        span: Span,
    ) -> Outcome<Value> {
        let mut lower = |is_first| {
            let outer = self.writer.open();
            arm(self, is_first).map(|value| (self.writer.suspend(outer), value))
        };
        let ((first, mut value), (second, other)) = (lower(true)?, lower(false)?);
        let chosen =
            self.writer.choose(test, [first, second], [value.clone().into_parts(), other.clone().into_parts()]);
        match (&mut value, other) {
            (Value::Array(array), Value::Array(other)) => array.depth = array.depth.max(other.depth),
            (Value::Number(_), _) => {}
            _ => return refuse(span, "it chooses between objects"),
        }
        value.parts().into_iter().zip(chosen).for_each(|(part, chosen)| *part = chosen);
        Ok(value)
    }

    /// Jumps unless a test holds.
    pub(super) fn leave_unless(&mut self, mut test: &'u Expr, label: Label) -> Outcome<()> {
        let mut tests = Vec::new();
        while let Kind::Binary(Binary::ConditionalAnd, left, right) = &test.kind {
            tests.push(&**right);
            test = left;
        }
        let mut exit = Exit::to(label);
        for test in tests.into_iter().chain([test]).rev() {
            let outer = self.writer.open();
            let holds = self.number(test)?;
            let effects = self.writer.suspend(outer);
            exit.unless(&mut self.writer, effects, holds);
        }
        exit.finish(&mut self.writer);
        Ok(())
    }

    fn unary(&mut self, operator: Unary, operand: &'u Expr, span: Span) -> Outcome<ir::Expr> {
        let op = match operator {
            Unary::Plus => None,
            Unary::Minus => Some(Op::Neg),
            Unary::BitwiseComplement | Unary::LogicalComplement => Some(Op::Not),
            _ => return self.step(operator, operand, true, span),
        };
        let value = self.number(operand).map(|it| cast(&it, promoted(&[it.scalar()])))?;
        Ok(op.map_or(value.clone(), |op| unary(op, &value)))
    }

    fn binary(&mut self, left: &'u Expr, operator: Binary, right: &'u Expr, span: Span) -> Outcome<ir::Expr> {
        if let Binary::ConditionalAnd | Binary::ConditionalOr = operator {
            let (test, is_and) = (self.number(left)?, operator == Binary::ConditionalAnd);
            let arm = |this: &mut Self, holds| {
                if holds == is_and { this.number(right) } else { Ok(ir::Expr::bool(holds)) }.map(Value::Number)
            };
            return self.choose(test, arm, span).map(|it| it.into_parts().remove(0));
        }
        let mut first = self.value(left)?;
        let second = self.after(&mut first, |this| this.value(right))?;
        let has_null = matches!(left.kind, Kind::Null) || matches!(right.kind, Kind::Null);
        match (first, second) {
            (Value::Number(a), Value::Number(b)) => Ok(self.operate(&a, operator, &b, span)),
            (Value::Array(a), Value::Array(b)) if has_null && operator != Binary::Plus => {
                let is_there = if matches!(left.kind, Kind::Null) { b } else { a }.is_there();
                Ok(if operator == Binary::EqualTo { unary(Op::Not, &is_there) } else { is_there })
            }
            (Value::Number(_), _) => self.not_plain(right.span),
            _ => refuse(span, "it compares or joins objects"),
        }
    }

    fn place(&mut self, expr: &'u Expr) -> Outcome<Place> {
        match (&expr.kind, expr.ty) {
            (Kind::Index(array, index), Type::Number(scalar)) => {
                let (array, index) = self.subscript(array, index, expr.span)?;
                Ok(Place::Element(array.access(&index, scalar, self.origin(expr.span)), scalar))
            }
            (Kind::Index(..), _) => refuse(expr.span, "it assigns a row or an object to an element"),
            _ => self.value(expr).map(Place::Variable),
        }
    }

    fn read(place: &Place) -> Value {
        match place {
            Place::Variable(value) => value.clone(),
            Place::Element(access, scalar) => Value::Number(Writer::load(*scalar, access.clone())),
        }
    }

    /// Sets a place to what `change` makes of it, and gives that if it `is_wanted`.
    fn change(
        &mut self,
        target: &'u Expr,
        is_wanted: bool,
        change: impl FnOnce(&mut Self, Value) -> Outcome<Value>,
    ) -> Outcome<Value> {
        let mut place = self.place(target)?;
        let length = self.writer.body.len();
        let new = change(self, Self::read(&place))?;
        let new = self.coerced(new, target.ty, target.span)?;
        let new = if is_wanted { self.held("assigned", new) } else { new };
        match (&mut place, &new) {
            (Place::Element(access, _), Value::Number(number)) => {
                self.writer.preserve(length, [&mut access.view, &mut access.offset]);
                self.writer.store(access.clone(), number);
            }
            _ => self.set(&Self::read(&place), new.clone(), target.span)?,
        }
        Ok(new)
    }

    fn assignment(&mut self, expr: &'u Expr, is_wanted: bool) -> Outcome<Value> {
        match &expr.kind {
            Kind::Assign(target, value) => self.change(target, is_wanted, |this, _| this.value(value)),
            Kind::Update(operator, target, operand) => self.change(target, is_wanted, |this, mut old| {
                let operand = this.after(&mut old, |this| this.number(operand))?;
                let Value::Number(old) = old else { return this.not_plain(target.span) };
                Ok(Value::Number(this.operate(&old, *operator, &operand, expr.span)))
            }),
            _ => self.value(expr),
        }
    }

    /// `++` and `--`.
    fn step(&mut self, operator: Unary, target: &'u Expr, is_wanted: bool, span: Span) -> Outcome<ir::Expr> {
        let (mut before, is_prefix) = (None, matches!(operator, Unary::PrefixIncrement | Unary::PrefixDecrement));
        let op = if matches!(operator, Unary::PrefixIncrement | Unary::PostfixIncrement) { Op::Add } else { Op::Sub };
        let after = self.change(target, is_wanted && is_prefix, |this, old| {
            let Value::Number(old) = old else { return this.not_plain(span) };
            let old = if is_wanted && !is_prefix { before.insert(this.writer.fix("before", old)).clone() } else { old };
            let ty = promoted(&[old.scalar()]);
            Ok(Value::Number(apply(&cast(&old, ty), op, &cast(&int(1), ty))))
        })?;
        Ok(before.unwrap_or_else(|| after.into_parts().remove(0)))
    }
}
