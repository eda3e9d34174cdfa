//! The signature of a C function.

use loopcast_ir::{Op, Scalar};

use super::sites::Sites;
use super::tokens::Span;
use super::tree::{Body, Expr, Kind, ObjectId, Outcome, refuse};
use super::types::{Form, Length, Type};
use super::typing::Program;
use crate::{Dimension, Element, Parameter, Shape, Signature};

pub(super) fn of(program: &mut Program, sites: &mut Sites, body: &Body) -> Outcome<Signature> {
    let mut parameters = Vec::new();
    for &(id, span) in &body.parameters {
        let text = sites.site(span).text.clone();
        let Some((element, shape)) = shape(program, body, id) else {
            return refuse(
                span,
                format!("the parameter `{text}` is neither a number nor an array of numbers or of structs of them"),
            );
        };
        parameters.push(Parameter {
            name: program[id].name.clone(),
            text,
            element: element.scalar().unwrap_or(Scalar::U8),
            record: Element::of(program, &element).filter(|it| matches!(it, Element::Record { .. })),
            is_bool: element.form == Form::Bool,
            is_const: element.is_const,
            shape,
        });
    }
    if body.result.form != Form::Void && body.result.promoted().is_none() {
        return refuse(Span::token(body.span.start), "it returns something other than a number");
    }
    Ok(Signature { name: body.name.clone(), parameters, result: body.result.scalar() })
}

/// The type of a parameter's numbers, and how they are arranged.
fn shape(program: &mut Program, body: &Body, id: ObjectId) -> Option<(Type, Shape)> {
    let object = program[id].clone();
    let Some(mut element) = object.ty.pointee().cloned() else {
        return object.ty.promoted().map(|_| (object.ty.clone(), Shape::Number));
    };
    let first = match object.declared_as.map(|ty| ty.form) {
        Some(Form::Array(_, length)) => dimension(program, body, length).unwrap_or(Dimension::Open),
        _ => Dimension::Open,
    };
    if let Some(number) = element.pointee() {
        return number.promoted().map(|_| (number.clone(), Shape::Rows(first)));
    }
    let mut dimensions = vec![first];
    while let Form::Array(inner, length) = element.form {
        dimensions.push(dimension(program, body, length)?);
        element = (*inner).clone();
    }
    let is_record = matches!(element.form, Form::Record(_)) && Element::of(program, &element).is_some();
    (is_record || element.promoted().is_some() || element.form == Form::Void)
        .then_some((element, Shape::Array(dimensions)))
}

fn dimension(program: &Program, body: &Body, length: Length) -> Option<Dimension> {
    match length {
        Length::Unknown => None,
        Length::Fixed(count) => count.try_into().ok().map(Dimension::Constant),
        Length::Variable(id) => formula(body, &program[id].initializer.as_ref()?.first()?.1),
    }
}

fn formula(body: &Body, expr: &Expr) -> Option<Dimension> {
    use Op::*;
    expr.ty.scalar().filter(|it| it.is_int())?;
    match (&expr.kind, &expr.operands[..]) {
        (Kind::Op(Cast), [operand]) => formula(body, operand),
        (&Kind::Op(op @ (Add | Sub | Mul | Div | Rem | Shl | Shr)), [left, right]) => {
            Some(Dimension::Binary(op, formula(body, left)?.into(), formula(body, right)?.into()))
        }
        (Kind::Read, _) => body.parameters.iter().position(|it| Some(it.0) == expr.as_read()).map(Dimension::Parameter),
        _ => expr.as_int()?.try_into().ok().map(Dimension::Constant),
    }
}
