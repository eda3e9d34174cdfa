//! Types as the source writes them.

use loopcast_ir::Expr;
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{GenericArgument, PathArguments, Type};

use super::values::{Owner, Place, Value};
use super::{Lowering, Names};
use crate::scope::{Meaning, Scope};
use crate::text::{Outcome, name_of, refuse, shown};
use crate::types::{Class, Stored};

pub enum Declared {
    /// `_`, or a type that says nothing of any number.
    Any,
    Stored(Stored),
    /// A slice or a `Vec` of such elements.
    Slice(Stored),
    Reference {
        to: Box<Declared>,
        is_mutable: bool,
    },
    Tuple(Vec<Declared>),
}

impl<'a> Lowering<'a> {
    /// Does work where only items are in sight.
    pub(super) fn among_items<T>(
        &mut self,
        scope: Scope<'a>,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.with_names(Names { variables: Vec::new(), scope }, work)
    }

    pub(super) fn with_names<T>(&mut self, names: Names<'a>, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outer = std::mem::replace(&mut self.names, names);
        let result = work(self);
        self.names = outer;
        result
    }

    pub(super) fn declared(&mut self, ty: &'a Type) -> Outcome<Declared> {
        self.deeper(
            || ty.span(),
            |this| {
                Ok(match ty {
                    Type::Infer(_) => Declared::Any,
                    Type::Paren(it) => this.declared(&it.elem)?,
                    Type::Tuple(it) => {
                        Declared::Tuple(it.elems.iter().map(|it| this.declared(it)).collect::<Outcome<_>>()?)
                    }
                    Type::Reference(it) => {
                        Declared::Reference { to: this.declared(&it.elem)?.into(), is_mutable: it.mutability.is_some() }
                    }
                    Type::Slice(it) => Declared::Slice(this.stored(&it.elem)?),
                    Type::Array(it) => {
                        Declared::Stored(Stored::Array(this.stored(&it.elem)?.into(), this.constant_length(&it.len)?))
                    }
                    Type::Path(it) if it.qself.is_none() && it.path.segments.len() == 1 => match &it.path.segments[0] {
                        syn::PathSegment { ident, arguments: PathArguments::None } => {
                            this.named_type(&name_of(ident), ty.span())?
                        }
                        syn::PathSegment { ident, arguments: PathArguments::AngleBracketed(list) }
                            if let (true, Some(GenericArgument::Type(element))) =
                                (ident == "Vec", list.args.first()) =>
                        {
                            if matches!(element, Type::Infer(_)) {
                                Declared::Any
                            } else {
                                Declared::Slice(this.stored(element)?)
                            }
                        }
                        _ => return unknown(ty.span()),
                    },
                    _ => return unknown(ty.span()),
                })
            },
        )
    }

    pub(super) fn named_type(&mut self, name: &str, span: Span) -> Outcome<Declared> {
        match (self.names.scope.find(name, true), Class::named(name)) {
            (Some(Meaning::Alias(ty, scope)), _) => {
                self.among_items(scope, |this| this.declared(ty)).or_else(|_| unknown(span))
            }
            // `use std::f32` brings in a module, and the type stays.
            (None | Some(Meaning::Imported(_)), Some(class)) => Ok(Declared::Stored(Stored::Number(class))),
            _ => unknown(span),
        }
    }

    pub(super) fn stored(&mut self, ty: &'a Type) -> Outcome<Stored> {
        if let Declared::Stored(stored) = self.declared(ty)? { Ok(stored) } else { unknown(ty.span()) }
    }

    pub(super) fn class(&mut self, ty: &'a Type) -> Outcome<Class> {
        if let Stored::Number(class) = self.stored(ty)? { Ok(class) } else { unknown(ty.span()) }
    }

    /// A value where a type is expected.
    pub(super) fn coerced(&mut self, value: Value<'a>, to: &Declared, span: Span) -> Outcome<Value<'a>> {
        let element_of = |declared: &Declared| match declared {
            Declared::Stored(Stored::Array(element, _)) => Some((**element).clone()),
            Declared::Slice(element) => Some(element.clone()),
            _ => None,
        };
        Ok(match (to, value) {
            (Declared::Any, value) | (_, value @ Value::Never) => value,
            (Declared::Stored(Stored::Number(class)), value) => {
                Value::number(self.as_class(value, *class, span)?, *class)
            }
            (Declared::Tuple(types), Value::Tuple(all)) if types.len() == all.len() => Value::Tuple(
                all.into_iter().zip(types).map(|(it, ty)| self.coerced(it, ty, span)).collect::<Outcome<_>>()?,
            ),
            (Declared::Reference { to, .. }, value) if let Some(element) = element_of(to) => {
                let slice = self.as_slice(value, span)?.borrowed();
                self.classes.unify_stored(&slice.element, &element, span)?;
                Value::Slice(slice)
            }
            (Declared::Reference { to, .. }, Value::Reference(mut place)) => {
                while let (Value::Reference(inner), Declared::Stored(_)) = (self.read(&place), &**to) {
                    place = inner;
                }
                self.coerced(self.read(&place), to, span)?;
                Value::Reference(place)
            }
            (_, Value::Slice(slice)) if let Some(element) = element_of(to).filter(|_| slice.owner != Owner::Other) => {
                self.classes.unify_stored(&slice.element, &element, span)?;
                Value::Slice(slice)
            }
            _ => return refuse(span, format!("`{}` does not have the type that is declared for it", shown(span))),
        })
    }

    /// Somewhere for a variable that is declared without a value.
    pub(super) fn vacant(&mut self, name: &str, ty: &Declared) -> Option<Place<'a>> {
        let Declared::Stored(Stored::Number(class)) = ty else { return None };
        let var = self.writer.variable(name, Expr::int(self.scalar(*class), 0));
        Some(Place::Variable(Value::number(var.into(), *class).into()))
    }
}

fn unknown<T>(span: Span) -> Outcome<T> {
    refuse(
        span,
        format!("the type `{}` is not a number of up to 64 bits, a `bool`, or an array or slice of those", shown(span)),
    )
}
