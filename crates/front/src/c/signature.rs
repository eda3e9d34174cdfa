//! What a caller must know of a function's parameters.

use loopcast_ir::{Op, Scalar};

use super::element::Element;
use super::sites::Sites;
use super::tokens::Span;
use super::tree::{Body, Expr, Kind, ObjectId, Outcome, refuse};
use super::types::{Form, Length, Type};
use super::typing::Program;

/// How to call a function with numbers and arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// The function's name.
    pub name: String,
    /// In source order.
    pub parameters: Vec<Parameter>,
    /// The number that it returns; `None` for `void`. `_Bool` is `U8`.
    pub result: Option<Scalar>,
}

/// One parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The source's name.
    pub name: String,
    /// The declaration as written, such as `const float x[n]`.
    pub text: String,
    /// The type of the number, or of each element. `_Bool`, `void` and structs are `U8`.
    pub element: Scalar,
    /// The layout of each element, if it is a struct.
    pub record: Option<Element>,
    /// Whether that type is `_Bool`, which holds only 0 and 1.
    pub is_bool: bool,
    /// Whether the elements are `const`.
    pub is_const: bool,
    /// How it is passed.
    pub shape: Shape,
}

impl Parameter {
    /// That of an element: of its widest number, unless it is a struct that is packed more tightly.
    pub fn alignment(&self) -> usize {
        let bytes = |scalar: Scalar| scalar.bits().div_ceil(8) as usize;
        let Some(record) = &self.record else { return bytes(self.element) };
        let leaves = record.leaves();
        let is_packed = leaves.iter().any(|leaf| !(leaf.offset | record.bytes()).is_multiple_of(bytes(leaf.scalar)));
        leaves.iter().map(|leaf| bytes(leaf.scalar)).max().filter(|_| !is_packed).unwrap_or(1)
    }
}

/// How a parameter is passed.
#[derive(Clone, Debug, PartialEq)]
pub enum Shape {
    /// By value.
    Number,
    /// A pointer to row-major elements, outermost dimension first. A bare pointer has one `Open` dimension.
    Array(Vec<Dimension>),
    /// A pointer to so many pointers to rows, as `float **` or `float *rows[h]`.
    Rows(Dimension),
}

/// The declared length of one dimension.
#[derive(Clone, Debug, PartialEq)]
pub enum Dimension {
    /// Not declared. Only a first dimension is.
    Open,
    /// A number.
    Constant(i64),
    /// The value of the parameter at this position.
    Parameter(usize),
    /// `Add`, `Sub`, `Mul`, `Div`, `Rem`, `Shl` or `Shr`.
    Binary(Op, Box<Dimension>, Box<Dimension>),
}

impl Dimension {
    /// The length, given the parameters' values by position. `None` if it is open, needs a value that is missing,
    /// overflows or divides by zero.
    pub fn evaluate(&self, values: &[Option<i64>]) -> Option<i64> {
        match self {
            Self::Open => None,
            Self::Constant(value) => Some(*value),
            Self::Parameter(position) => *values.get(*position)?,
            Self::Binary(op, left, right) => {
                let (left, right) = (left.evaluate(values)?, right.evaluate(values)?);
                let power = || 2_i64.checked_pow(right.try_into().ok()?);
                match op {
                    Op::Add => left.checked_add(right),
                    Op::Sub => left.checked_sub(right),
                    Op::Mul => left.checked_mul(right),
                    Op::Div => left.checked_div(right),
                    Op::Rem => left.checked_rem(right),
                    Op::Shl => left.checked_mul(power()?),
                    Op::Shr => left.checked_div_euclid(power()?),
                    _ => None,
                }
            }
        }
    }

    /// The positions of the parameters that it mentions.
    pub fn parameters(&self) -> Vec<usize> {
        match self {
            Self::Open | Self::Constant(_) => Vec::new(),
            Self::Parameter(position) => vec![*position],
            Self::Binary(_, left, right) => [left.parameters(), right.parameters()].concat(),
        }
    }
}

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
