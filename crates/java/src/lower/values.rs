//! What expressions stand for while code is lowered.

use loopcast_front::build::arithmetic::count;
use loopcast_ir::{Expr, Scalar};

use super::Lowering;
use super::operators::converted;
use crate::tree::{Outcome, Span, Type, refuse};

/// An array of numbers or of rows. Lengths are `I32`, and -1 for null.
#[derive(Clone)]
pub struct Array {
    pub view: Expr,
    /// In bytes, as `I64`.
    pub offset: Expr,
    pub length: Expr,
    /// Of rows, their least length. Of numbers, something that is negative if the length may be.
    pub least: Expr,
    /// Of rows, a table of their lengths.
    pub lengths: Expr,
    /// Its place among the arrays that the nest was given, and its row there or -1.
    pub source: [Expr; 2],
    /// The depth of the statements that it cannot outlive, or 0.
    pub depth: usize,
}

#[derive(Clone)]
pub enum Value {
    Nothing,
    Number(Expr),
    Array(Array),
    /// The Java that gives an object before the nest starts.
    Object(String),
}

pub fn int(value: i64) -> Expr {
    Expr::int(Scalar::I32, value)
}

impl Array {
    pub fn null() -> Self {
        let nowhere = Expr::bits(Scalar::Ptr, 0);
        Self {
            view: nowhere.clone(),
            offset: count(0),
            length: int(-1),
            least: int(-1),
            lengths: nowhere,
            source: [int(-1), int(-1)],
            depth: 0,
        }
    }

    /// One that is not null.
    pub fn of(view: loopcast_ir::Var, length: Expr) -> Self {
        Self { view: view.into(), length, least: int(0), ..Self::null() }
    }
}

impl Value {
    /// Its expressions that may change with variables or memory.
    pub fn parts(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Number(it) => vec![it],
            Self::Array(Array { view, offset, length, least, lengths, source: [which, row], .. }) => {
                vec![view, offset, length, least, lengths, which, row]
            }
            _ => Vec::new(),
        }
    }

    pub fn into_parts(mut self) -> Vec<Expr> {
        self.parts().into_iter().map(|it| it.clone()).collect()
    }
}

impl Lowering<'_> {
    pub(super) fn not_plain<T>(&self, span: Span) -> Outcome<T> {
        refuse(
            span,
            format!("`{}` is not a primitive, or an array of them with one or two dimensions", self.unit.shown(span)),
        )
    }

    /// A value as assigning it to a variable of some type would make it.
    pub(super) fn coerced(&mut self, value: Value, ty: Type, span: Span) -> Outcome<Value> {
        match (value, ty) {
            (Value::Number(number), Type::Number(scalar)) => {
                Ok(Value::Number(converted(&mut self.writer, number, scalar)))
            }
            (value @ Value::Array(_), Type::Array(_) | Type::Rows(_)) | (value @ Value::Object(_), Type::Object) => {
                Ok(value)
            }
            _ => self.not_plain(span),
        }
    }

    /// Somewhere for values of a type, with a new variable for each part.
    pub(super) fn vacant(&mut self, name: &str, ty: Type, span: Span) -> Outcome<Value> {
        let mut value = match ty {
            Type::Void => Value::Nothing,
            Type::Number(scalar) => Value::Number(Expr::int(scalar, 0)),
            Type::Array(_) | Type::Rows(_) => Value::Array(Array::null()),
            Type::Object => return self.not_plain(span),
        };
        for (part, suffix) in
            value.parts().into_iter().zip(["", "_offset", ".length", "_least", "_lengths", "_source", "_row"])
        {
            *part = self.writer.function.var(format!("{name}{suffix}"), part.ty()).into();
        }
        Ok(value)
    }

    /// Sets the variables that are a value's parts.
    pub(super) fn set(&mut self, target: &Value, value: Value, span: Span) -> Outcome<()> {
        match (target, &value) {
            (Value::Array(target), Value::Array(array)) if array.depth > target.depth => {
                return refuse(span, "an array that it makes may outlive its block");
            }
            (Value::Object(_), _) => return refuse(span, "it assigns to a variable that holds an object"),
            _ => {}
        }
        let is_one = matches!(value, Value::Number(_));
        let parts = Vec::from_iter(
            value.into_parts().into_iter().map(|it| if is_one { it } else { self.writer.fix("part", it) }),
        );
        for (old, new) in target.clone().into_parts().into_iter().zip(parts) {
            let Some(var) = old.as_var().filter(|var| !self.writer.fixed.contains(var)) else {
                return refuse(span, "it assigns to a constant");
            };
            self.writer.assign(var, new);
        }
        Ok(())
    }

    /// The value in variables that stay as they are.
    pub(super) fn held(&mut self, name: &str, mut value: Value) -> Value {
        value.parts().into_iter().for_each(|part| *part = self.writer.fix(name, part.clone()));
        value
    }
}
