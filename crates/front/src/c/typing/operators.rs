//! Operators and conversions.

use lang_c::ast::{
    BinaryOperator, BinaryOperatorExpression, ConditionalExpression, Expression, UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::Node;
use loopcast_ir::{self as ir, Op, Scalar};

use super::Typer;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, Outcome, refuse};
use crate::c::types::{Form, Type};

pub const MISMATCH: &str = "the types of an operator's operands do not fit it";

/// An IR operation, folded if its operands are constants.
pub fn operation(ty: Scalar, op: Op, operands: impl Into<Vec<Expr>>, span: Span) -> Expr {
    let operands = operands.into();
    let constants: Option<Vec<_>> = operands.iter().map(|operand| operand.as_const().cloned()).collect();
    match constants.and_then(|constants| ir::fold(&ir::Expr::typed(ty, op, constants))) {
        Some(value) => Expr::constant(value, span),
        None => Expr::new(ty, Kind::Op(op), operands, span),
    }
}

/// Converts one number to another.
pub fn cast(value: Expr, to: Scalar) -> Expr {
    let (from, span) = (value.ty.scalar().unwrap_or(to), value.span);
    match to {
        _ if from == to => Expr { ty: to.into(), ..value },
        // What is out of range wraps, as in the code that gcc gives x86.
        Scalar::I8 | Scalar::U8 | Scalar::I16 | Scalar::U16 if from.is_float() => cast(cast(value, Scalar::I32), to),
        Scalar::U32 if from.is_float() => cast(cast(value, Scalar::I64), to),
        _ => operation(to, Op::Cast, [value], span),
    }
}

pub fn number(ty: Scalar, value: i64, span: Span) -> Expr {
    Expr::constant(ir::Expr::int(ty, value), span)
}

/// The type that the usual arithmetic conversions give.
pub fn common(left: &Type, right: &Type) -> Option<Scalar> {
    [left.promoted()?, right.promoted()?].into_iter().max_by_key(|it| (it.is_float(), it.bits(), !it.is_signed()))
}

fn truth(value: Expr) -> Outcome<Expr> {
    let span = value.span;
    match value.ty.scalar() {
        Some(Scalar::Bool) => Ok(value),
        Some(scalar) => Ok(operation(Scalar::Bool, Op::Ne, [value, number(scalar, 0, span)], span)),
        None => refuse(span, MISMATCH),
    }
}

/// The operator that a compound assignment applies.
fn compounded(operator: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::*;
    Some(match operator {
        AssignMultiply => Multiply,
        AssignDivide => Divide,
        AssignModulo => Modulo,
        AssignPlus => Plus,
        AssignMinus => Minus,
        AssignShiftLeft => ShiftLeft,
        AssignShiftRight => ShiftRight,
        AssignBitwiseAnd => BitwiseAnd,
        AssignBitwiseXor => BitwiseXor,
        AssignBitwiseOr => BitwiseOr,
        _ => return None,
    })
}

impl Typer<'_, '_> {
    pub fn convert(&mut self, value: Expr, to: &Type) -> Outcome<Expr> {
        let (span, to, word) = (value.span, to.unqualified(), self.unit.target.word(false));
        let is_integer = value.ty.promoted().is_some_and(Scalar::is_int);
        Ok(match (&value.ty.form, &to.form) {
            (_, Form::Opaque(reason)) => return refuse(span, &**reason),
            (from, to) if from == to => value,
            (_, Form::Void) => value.wrapped(to, Kind::Retype),
            _ if self.is_complex(&value.ty) || self.is_complex(&to) => self.convert_complex(value, &to)?,
            (_, Form::Truth) => truth(value)?,
            (_, Form::Bool) => Expr { ty: to, ..cast(truth(value)?, Scalar::U8) },
            (Form::Pointer(from), Form::Pointer(target)) if from.form == target.form => Expr { ty: to, ..value },
            (Form::Pointer(_), Form::Pointer(_)) if value.as_const().is_some() => Expr { ty: to, ..value },
            (Form::Pointer(_), Form::Pointer(_)) => value.wrapped(to, Kind::Retype),
            (_, Form::Pointer(_)) if value.as_int() == Some(0) => Expr { ty: to, ..number(Scalar::Ptr, 0, span) },
            (_, Form::Pointer(_)) if is_integer => {
                cast(cast(value, word), Scalar::U64).wrapped(to, Kind::Op(Op::Bitcast))
            }
            (Form::Pointer(_), &Form::Number(scalar)) if scalar.is_int() && scalar.bits() <= word.bits() => {
                cast(value.wrapped(Scalar::U64, Kind::Op(Op::Bitcast)), scalar)
            }
            (_, &Form::Number(scalar)) if value.ty.promoted().is_some() => cast(value, scalar),
            _ => return refuse(span, "it has a conversion that loopcast does not know"),
        })
    }

    pub fn condition(&mut self, expression: &Node<Expression>) -> Expr {
        self.sign_test(expression).unwrap_or_else(|| self.value_as(expression, &Form::Truth.into()))
    }

    /// An integer as a count of elements.
    fn index(&mut self, index: Expr) -> Outcome<Expr> {
        if !index.ty.promoted().is_some_and(Scalar::is_int) {
            return refuse(index.span, MISMATCH);
        }
        // Addresses wrap at the width of a pointer.
        let word = self.unit.target.word(true);
        Ok(cast(cast(index, word), Scalar::I64))
    }

    fn element(&mut self, pointer: Expr, index: Expr, span: Span) -> Outcome<Expr> {
        let Some(ty) = pointer.ty.pointee().cloned() else { return refuse(span, MISMATCH) };
        Ok(Expr::new(ty, Kind::Element, [pointer, self.index(index)?], span))
    }

    pub fn dereference(&mut self, pointer: Expr) -> Outcome<Expr> {
        let span = pointer.span;
        self.element(pointer, number(Scalar::I64, 0, span), span)
    }

    pub fn unary(&mut self, it: &UnaryOperatorExpression, span: Span) -> Outcome<Expr> {
        use UnaryOperator::*;
        let (operator, word) = (&it.operator.node, self.unit.tokens.bytes(self.span(&it.operator).start));
        match operator {
            Plus if word != b"+" => {
                let operand = self.expression(&it.operand);
                self.complex_part(operand, word.starts_with(b"__imag"), span)
            }
            Address => {
                let place = self.expression(&it.operand);
                self.usable(&place)?;
                if place.is_place() {
                    Ok(Expr::new(place.ty.pointer(), Kind::Address, [place], span))
                } else {
                    refuse(span, MISMATCH)
                }
            }
            Indirection => self.value(&it.operand).and_then(|pointer| self.dereference(Expr { span, ..pointer })),
            Negate => Ok(operation(Scalar::Bool, Op::Not, [self.condition(&it.operand)], span)),
            Plus | Minus | Complement => {
                let value = self.value(&it.operand)?;
                match (value.ty.promoted(), operator) {
                    _ if self.is_complex(&value.ty) => self.complex_unary(operator, value, span),
                    (Some(ty), Plus) => Ok(cast(value, ty)),
                    (Some(ty), Minus) => Ok(operation(ty, Op::Neg, [cast(value, ty)], span)),
                    (Some(ty), _) if ty.is_int() => Ok(operation(ty, Op::Not, [cast(value, ty)], span)),
                    _ => refuse(span, MISMATCH),
                }
            }
            PreIncrement | PostIncrement | PreDecrement | PostDecrement => {
                let goes_up = matches!(operator, PreIncrement | PostIncrement);
                let step = if goes_up { BinaryOperator::Plus } else { BinaryOperator::Minus };
                let yields_old = matches!(operator, PostIncrement | PostDecrement);
                self.update(&it.operand, &step, number(Scalar::I32, 1, span), yields_old, span)
            }
        }
    }

    fn assignable(&mut self, expression: &Node<Expression>) -> Outcome<Expr> {
        let place = self.expression(expression);
        self.usable(&place)?;
        if place.is_place() { Ok(place) } else { refuse(place.span, MISMATCH) }
    }

    fn update(
        &mut self,
        place: &Node<Expression>,
        operator: &BinaryOperator,
        operand: Expr,
        yields_old: bool,
        span: Span,
    ) -> Outcome<Expr> {
        let place = self.assignable(place)?;
        if yields_old && self.is_complex(&place.ty) {
            return refuse(span, "it has `++` or `--` after a complex number");
        }
        let old = Expr::new(place.ty.unqualified(), Kind::Old, [], place.span);
        let kind = operand.as_const().cloned().map_or(Kind::Operand, Kind::Const);
        let formula = self.combine(operator, old, Expr::new(operand.ty.clone(), kind, [], operand.span), span)?;
        let formula = self.convert(formula, &place.ty)?;
        Ok(Expr::new(formula.ty.clone(), Kind::Update { yields_old }, [place, operand, formula], span))
    }

    pub fn binary(&mut self, it: &BinaryOperatorExpression, span: Span) -> Outcome<Expr> {
        use BinaryOperator::*;
        let operator = &it.operator.node;
        if let Some(operator) = compounded(operator) {
            let operand = self.value(&it.rhs)?;
            return self.update(&it.lhs, &operator, operand, false, span);
        }
        match operator {
            Assign => {
                let place = self.assignable(&it.lhs)?;
                let value = self.value_as(&it.rhs, &place.ty);
                Ok(Expr::new(value.ty.clone(), Kind::Assign, [place, value], span))
            }
            LogicalAnd | LogicalOr => {
                let (left, right, is_or) = (self.condition(&it.lhs), self.condition(&it.rhs), *operator == LogicalOr);
                Ok(match left.as_int() {
                    Some(value) if (value == 1) == is_or => left,
                    Some(_) => right,
                    None => Expr::new(Scalar::Bool, if is_or { Kind::Or } else { Kind::And }, [left, right], span),
                })
            }
            _ => {
                let (left, right) = (self.value(&it.lhs)?, self.value(&it.rhs)?);
                self.combine(operator, left, right, span)
            }
        }
    }

    /// Applies an operator that evaluates both operands and changes neither.
    fn combine(&mut self, operator: &BinaryOperator, left: Expr, right: Expr, span: Span) -> Outcome<Expr> {
        use BinaryOperator::*;
        if self.is_complex(&left.ty) || self.is_complex(&right.ty) {
            return self.combine_complex(operator, [left, right], span);
        }
        let pointers = (left.ty.pointee().is_some(), right.ty.pointee().is_some());
        let op = match (operator, pointers) {
            (Index | Plus, (false, true)) => return self.combine(operator, right, left, span),
            (Index, _) => return self.element(left, right, span),
            (Plus | Minus, (true, false)) => {
                let index = self.index(right)?;
                let index = if *operator == Minus { operation(Scalar::I64, Op::Neg, [index], span) } else { index };
                return Ok(Expr::new(left.ty.clone(), Kind::Advance, [left, index], span));
            }
            (Minus, (true, true)) => {
                let difference = Expr::new(Scalar::I64, Kind::Difference, [left, right], span);
                return Ok(cast(difference, self.unit.target.word(true)));
            }
            (Multiply, _) => Op::Mul,
            (Divide, _) => Op::Div,
            (Modulo, _) => Op::Rem,
            (Plus, _) => Op::Add,
            (Minus, _) => Op::Sub,
            (ShiftLeft, _) => Op::Shl,
            (ShiftRight, _) => Op::Shr,
            (Less | Greater, _) => Op::Lt,
            (LessOrEqual | GreaterOrEqual, _) => Op::Le,
            (Equals, _) => Op::Eq,
            (NotEquals, _) => Op::Ne,
            (BitwiseAnd, _) => Op::And,
            (BitwiseXor, _) => Op::Xor,
            (BitwiseOr, _) => Op::Or,
            _ => return refuse(span, MISMATCH),
        };
        let takes_floats = op.is_comparison() || matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div);
        let ty = match common(&left.ty, &right.ty) {
            Some(ty) if ty.is_float() && !takes_floats => return refuse(span, MISMATCH),
            Some(ty) if matches!(op, Op::Shl | Op::Shr) => left.ty.promoted().unwrap_or(ty),
            Some(ty) => ty,
            None if op.is_comparison() => Scalar::Ptr,
            None => return refuse(span, MISMATCH),
        };
        let operand_type = if ty == Scalar::Ptr { Type::from(Form::Void).pointer() } else { ty.into() };
        let (left, right) = (self.convert(left, &operand_type)?, self.convert(right, &operand_type)?);
        let ty = if op.is_comparison() { Scalar::Bool } else { ty };
        Ok(match operator {
            // Swapping the operands must not swap their effects.
            Greater | GreaterOrEqual if right.as_const().is_some() => operation(ty, op, [right, left], span),
            Greater | GreaterOrEqual => Expr::new(ty, Kind::Flipped(op), [left, right], span),
            _ => operation(ty, op, [left, right], span),
        })
    }

    pub fn conditional(&mut self, it: &ConditionalExpression, span: Span) -> Outcome<Expr> {
        let test = self.condition(&it.condition);
        let (first, second) = (self.value(&it.then_expression)?, self.value(&it.else_expression)?);
        let ty = match (common(&first.ty, &second.ty), first.ty.pointee(), second.ty.pointee()) {
            (Some(number), ..) => number.into(),
            _ if let Some(part) = self.common_part([&first, &second]) => self.program.complex(part),
            _ if first.ty.form == Form::Void || second.ty.form == Form::Void => Form::Void.into(),
            (_, _, Some(_)) if first.as_const().is_some() => second.ty.clone(),
            (_, Some(_), _) if second.as_const().is_some() => first.ty.clone(),
            (_, Some(one), Some(other)) => {
                let target = if other.form == Form::Void { other } else { one };
                target.qualified(false, one.is_volatile || other.is_volatile).pointer()
            }
            _ => first.ty.clone(),
        };
        let (first, second) = (self.convert(first, &ty)?, self.convert(second, &ty)?);
        Ok(match test.as_int() {
            Some(0) => second,
            Some(_) => first,
            None => Expr::new(ty, Kind::Choose, [test, first, second], span),
        })
    }
}
