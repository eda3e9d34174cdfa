//! What expressions stand for while a function is lowered, and where it can be kept.

use std::rc::Rc;

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast, count};
use loopcast_ir::{Access, Expr, Op, Origin, Scalar};
use proc_macro2::Span;

use super::iterators::Sequence;
use super::{Lowering, Names};
use crate::text::{Outcome, refuse, shown};
use crate::types::{Class, Stored};

#[derive(Clone)]
pub struct Number {
    pub expr: Expr,
    pub class: Class,
}

/// A place in memory.
#[derive(Clone)]
pub struct Address {
    pub view: Expr,
    /// In bytes, as `I64`.
    pub offset: Expr,
}

#[derive(Clone)]
pub struct Slice {
    pub start: Address,
    /// As `I64`.
    pub length: Expr,
    pub element: Stored,
    pub owner: Owner,
}

/// Whose a slice's memory is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    /// It is a reference.
    Other,
    /// It is an array in a variable or in memory, so using it makes a copy.
    Place,
    /// It is an array that nothing else has.
    Itself,
    /// It is an array in a table, or one that is made at the function's entry and never changed.
    Constant,
    /// It is a `Vec` that was declared where so many `Target`s were open, in the block that starts here.
    Vector(usize, (usize, usize)),
}

#[derive(Clone)]
pub enum Place<'a> {
    /// A value whose parts are variables, if it can be changed.
    Variable(Rc<Value<'a>>),
    /// With the source of the access.
    Memory(Address, Class, Span),
}

#[derive(Clone)]
pub struct Range {
    pub start: Option<Number>,
    pub end: Option<Number>,
    pub is_closed: bool,
}

#[derive(Clone)]
pub enum Value<'a> {
    /// Control does not get here.
    Never,
    Number(Number),
    Tuple(Vec<Value<'a>>),
    Reference(Place<'a>),
    Slice(Slice),
    Range(Range),
    Iterator(Sequence<'a>),
    Closure(Rc<(&'a syn::ExprClosure, Names<'a>)>),
    /// A function that is named but not called yet.
    Function(&'a syn::Path, Rc<Names<'a>>),
}

impl Address {
    pub fn moved(&self, bytes: &Expr) -> Self {
        Self { view: self.view.clone(), offset: apply(&self.offset, Op::Add, bytes) }
    }

    pub fn of(view: loopcast_ir::Var) -> Self {
        Self { view: view.into(), offset: count(0) }
    }

    pub fn access(&self, origin: Origin) -> Access {
        Access { origin, ..Access::new(self.view.clone(), self.offset.clone()) }
    }
}

impl Slice {
    pub fn is_array(&self) -> bool {
        matches!(self.owner, Owner::Place | Owner::Itself | Owner::Constant)
    }

    pub fn borrowed(self) -> Self {
        Self { owner: Owner::Other, ..self }
    }
}

impl<'a> Value<'a> {
    pub const UNIT: Self = Self::Tuple(Vec::new());

    pub fn number(expr: Expr, class: Class) -> Self {
        Self::Number(Number { expr, class })
    }

    pub fn truth(expr: Expr) -> Self {
        Self::number(expr, Class::BOOL)
    }

    pub fn has_array(&self) -> bool {
        matches!(self, Self::Slice(it) if it.is_array())
            || matches!(self, Self::Tuple(all) if all.iter().any(Self::has_array))
    }

    /// Its expressions that may change with variables or memory.
    pub fn parts(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Number(it) => vec![&mut it.expr],
            Self::Tuple(all) => all.iter_mut().flat_map(Self::parts).collect(),
            Self::Reference(Place::Memory(Address { view, offset }, ..)) => vec![view, offset],
            Self::Slice(Slice { start: Address { view, offset }, length, .. }) => vec![view, offset, length],
            Self::Range(Range { start, end, .. }) => start.iter_mut().chain(end).map(|it| &mut it.expr).collect(),
            _ => Vec::new(),
        }
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn scalar(&self, class: Class) -> Scalar {
        self.classes.scalar(class)
    }

    /// A `usize` from an `I64`.
    pub(super) fn size(&self, value: &Expr) -> Value<'a> {
        Value::number(cast(value, self.scalar(Class::USIZE)), Class::USIZE)
    }

    pub(super) fn read(&self, place: &Place<'a>) -> Value<'a> {
        match place {
            Place::Variable(value) => (**value).clone(),
            Place::Memory(address, class, span) => Value::number(
                Writer::load(self.scalar(*class), address.access(Origin(Some(self.text.site(*span))))),
                *class,
            ),
        }
    }

    /// What a value's references lead to.
    pub(super) fn referent(&self, mut value: Value<'a>) -> Value<'a> {
        while let Value::Reference(place) = &value {
            value = self.read(place);
        }
        value
    }

    pub(super) fn as_number(&self, value: Value<'a>, span: Span) -> Outcome<Number> {
        match self.referent(value) {
            Value::Number(number) => Ok(number),
            _ => refuse(span, format!("`{}` is not a number", shown(span))),
        }
    }

    /// A number that must have a type.
    pub(super) fn as_class(&mut self, value: Value<'a>, class: Class, span: Span) -> Outcome<Expr> {
        if let Value::Never = value {
            return Ok(Expr::int(self.scalar(class), 0));
        }
        let number = self.as_number(value, span)?;
        self.classes.unify(number.class, class, span)?;
        // The types differ only while they are being found.
        Ok(cast(&number.expr, self.scalar(class)))
    }

    pub(super) fn as_slice(&self, value: Value<'a>, span: Span) -> Outcome<Slice> {
        match self.referent(value) {
            Value::Slice(slice) => Ok(slice),
            _ => refuse(span, format!("`{}` is not a slice or an array", shown(span))),
        }
    }

    /// The value with each part in a new variable, or unless it `is_mutable`, in any that stays as it is.
    pub(super) fn kept(&mut self, name: &str, value: Value<'a>, is_mutable: bool, span: Span) -> Outcome<Value<'a>> {
        let mut value = match value {
            Value::Tuple(all) => {
                return all
                    .into_iter()
                    .map(|it| self.kept(name, it, is_mutable, span))
                    .collect::<Outcome<_>>()
                    .map(Value::Tuple);
            }
            Value::Slice(Slice { owner: Owner::Vector(..), .. }) => return refuse(span, "it moves a `Vec`"),
            Value::Slice(array) if array.owner == Owner::Constant && !is_mutable => return self.pinned(name, array),
            Value::Slice(array) if array.is_array() => {
                let own = self.owned(name, array, span)?;
                return self.pinned(name, Slice { owner: Owner::Place, ..own });
            }
            other => other,
        };
        for part in value.parts() {
            *part = if is_mutable {
                self.writer.variable(name, part.clone()).into()
            } else {
                self.writer.fix(name, part.clone())
            };
        }
        Ok(value)
    }

    fn pinned(&mut self, name: &str, array: Slice) -> Outcome<Value<'a>> {
        let start = Address {
            view: self.writer.fix(name, array.start.view),
            offset: self.writer.fix(name, array.start.offset),
        };
        Ok(Value::Slice(Slice { start, ..array }))
    }

    /// Makes two values' types the same. Their parts then correspond.
    pub(super) fn match_types(&mut self, a: &Value<'a>, b: &Value<'a>, span: Span) -> Outcome<()> {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => self.classes.unify(a.class, b.class, span),
            (Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
                a.iter().zip(b).try_for_each(|(a, b)| self.match_types(a, b, span))
            }
            (Value::Reference(Place::Memory(_, a, _)), Value::Reference(Place::Memory(_, b, _))) => {
                self.classes.unify(*a, *b, span)
            }
            (Value::Slice(a), Value::Slice(b)) if a.owner == b.owner || (a.is_array() && b.is_array()) => {
                self.classes.unify_stored(&a.element, &b.element, span)
            }
            _ => refuse(
                span,
                "only numbers, slices, references into them and tuples can be assigned, or chosen by a branch",
            ),
        }
    }

    pub(super) fn write(&mut self, place: &Place<'a>, mut value: Value<'a>, span: Span) -> Outcome<()> {
        let mut target = match (place, &value) {
            (_, Value::Never) => return Ok(()),
            (Place::Memory(address, class, at), _) => {
                let number = self.as_class(value, *class, span)?;
                self.writer.store(address.access(Origin(Some(self.text.site(*at)))), &number);
                return Ok(());
            }
            (Place::Variable(target), _) => (**target).clone(),
        };
        if let (Value::Slice(Slice { owner: Owner::Other, .. }), Value::Reference(_)) = (&target, &value) {
            value = Value::Slice(self.as_slice(value, span)?.borrowed());
        }
        self.match_types(&target, &value, span)?;
        match (&target, value) {
            (Value::Slice(array), Value::Slice(source)) if array.is_array() => self.copy(&array.start, &source, span),
            (Value::Tuple(targets), all @ Value::Tuple(_)) => {
                let Value::Tuple(all) = self.kept("part", all, false, span)? else { return Ok(()) };
                targets
                    .iter()
                    .zip(all)
                    .try_for_each(|(target, it)| self.write(&Place::Variable(target.clone().into()), it, span))?;
            }
            (_, mut value) => {
                let is_one = target.parts().len() == 1;
                let parts = Vec::from_iter(
                    value
                        .parts()
                        .into_iter()
                        .map(|it| if is_one { it.clone() } else { self.writer.fix("part", it.clone()) }),
                );
                for (old, new) in target.parts().into_iter().zip(parts) {
                    let Some(var) = old.as_var().filter(|var| !self.writer.fixed.contains(var)) else {
                        return refuse(span, "it assigns to something that is not `mut`");
                    };
                    self.writer.assign(var, cast(&new, var.ty.scalar));
                }
            }
        }
        Ok(())
    }
}
