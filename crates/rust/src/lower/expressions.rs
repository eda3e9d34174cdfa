//! Expressions: their effects become statements, and what is left is a value or a place.

use loopcast_ir::{self as ir, Scalar};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Member, RangeLimits, UnOp};

use super::Lowering;
use super::values::{Owner, Place, Range, Slice, Value};
use crate::text::{Outcome, name_of, refuse, shown};
use crate::types::Class;

/// A name by itself.
pub fn as_name(expr: &Expr) -> Option<String> {
    let Expr::Path(it) = expr else { return None };
    it.path.get_ident().filter(|_| it.qself.is_none()).map(name_of)
}

fn attributes_of(expr: &Expr) -> &[syn::Attribute] {
    macro_rules! of {
        ($($kind:ident)*) => { match expr { $(Expr::$kind(it) => &it.attrs,)* _ => &[] } };
    }
    of!(Array Assign Binary Block Break Call Cast Continue Field ForLoop If Index Lit Loop Macro Match MethodCall Paren Path Reference Repeat Return Tuple Unary While)
}

/// A `cfg` may take away the code that it stands on.
pub fn ensure_unconditional(attributes: &[syn::Attribute]) -> Outcome<()> {
    let conditional = attributes.iter().find(|it| it.path().is_ident("cfg") || it.path().is_ident("cfg_attr"));
    conditional.map_or(Ok(()), |it| refuse(it.span(), "`cfg` is not supported inside a kernel"))
}

impl<'a> Lowering<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        ensure_unconditional(attributes_of(expr))?;
        self.deeper(
            || expr.span(),
            |this| match expr {
                Expr::Lit(it) => this.literal(&it.lit),
                Expr::Paren(it) => this.value(&it.expr),
                Expr::Path(it) if it.qself.is_none() => this.path(&it.path),
                Expr::Index(_) | Expr::Field(_) | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => {
                    let place = this.place(expr, false)?;
                    Ok(this.read(&place))
                }
                Expr::Reference(it) => {
                    let place = match this.place(&it.expr, it.mutability.is_some())? {
                        Place::Variable(value) if !this.is_place(&it.expr) && !value.has_array() => Place::Variable(
                            this.kept("temporary", (*value).clone(), it.mutability.is_some(), it.span())?.into(),
                        ),
                        place => place,
                    };
                    Ok(Self::borrow(place))
                }
                Expr::Unary(it) => this.unary(it),
                Expr::Binary(it) => this.binary(it),
                Expr::Assign(it) => {
                    let mut value = this.value(&it.right)?;
                    if !this.is_place(&it.left) {
                        value = this.kept("assigned", value, false, it.span())?;
                    }
                    this.assign(&it.left, value).map(|()| Value::UNIT)
                }
                Expr::Cast(it) => this.conversion(it),
                Expr::Tuple(it) => this.operands(&it.elems).map(Value::Tuple),
                Expr::Array(it) => this.list(it),
                Expr::Repeat(it) => this.repetition(it),
                Expr::Range(it) => this.range(it),
                Expr::Call(it) => this.call(it),
                Expr::MethodCall(it) => this.method(it),
                Expr::Closure(it) if it.asyncness.is_none() => this.closure(it),
                Expr::Macro(it) => this.invocation(&it.mac),
                _ => this.control(expr),
            },
        )
    }

    pub(super) fn number_of(&mut self, expr: &'a Expr, class: Class) -> Outcome<ir::Expr> {
        let value = self.value(expr)?;
        self.as_class(value, class, expr.span())
    }

    /// The values of expressions, each as it is before the next is worked out.
    pub(super) fn operands(&mut self, all: impl IntoIterator<Item = &'a Expr>) -> Outcome<Vec<Value<'a>>> {
        let mut values = Vec::new();
        for expr in all {
            let value = match self.value(expr)? {
                Value::Slice(array) if array.owner == Owner::Place => {
                    Value::Slice(self.owned("copy", array, expr.span())?)
                }
                other => other,
            };
            values.push((value, self.writer.body.len()));
        }
        values.iter_mut().rev().for_each(|(value, length)| self.writer.preserve(*length, value.parts()));
        Ok(values.into_iter().map(|it| it.0).collect())
    }

    pub(super) fn some_operands<const N: usize>(&mut self, all: [&'a Expr; N]) -> Outcome<[Value<'a>; N]> {
        let mut values = self.operands(all)?.into_iter();
        Ok(std::array::from_fn(|_| values.next().unwrap_or(Value::Never)))
    }

    /// Does work that comes after a value was worked out.
    pub(super) fn after<T>(&mut self, value: &mut Value<'a>, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let length = self.writer.body.len();
        let result = work(self)?;
        self.writer.preserve(length, value.parts());
        Ok(result)
    }

    pub(super) fn literal(&mut self, literal: &Lit) -> Outcome<Value<'a>> {
        let span = literal.span();
        let (digits, suffix, usual) = match literal {
            Lit::Bool(it) => return Ok(Value::truth(ir::Expr::bool(it.value))),
            Lit::Byte(it) => return Ok(Value::number(ir::Expr::int(Scalar::U8, it.value().into()), Class::U8)),
            Lit::Int(it) => (it.base10_digits(), it.suffix(), Scalar::I32),
            Lit::Float(it) => (it.base10_digits(), it.suffix(), Scalar::F64),
            _ => return refuse(span, "it has text, which is not supported"),
        };
        let class = if suffix.is_empty() { Some(self.classes.of_literal(span, usual)) } else { Class::named(suffix) };
        let bits = class.and_then(|class| match self.scalar(class) {
            Scalar::F32 => digits.parse::<f32>().ok().map(|it| it.to_bits().into()),
            Scalar::F64 => digits.parse::<f64>().ok().map(f64::to_bits),
            _ => digits.parse::<i128>().ok().filter(|it| it.unsigned_abs() <= u64::MAX.into()).map(|it| it as u64),
        });
        let number =
            class.zip(bits).map(|(class, bits)| Value::number(ir::Expr::bits(self.scalar(class), bits), class));
        number.map_or_else(|| refuse(span, "it has a number of more than 64 bits"), Ok)
    }

    fn range(&mut self, it: &'a syn::ExprRange) -> Outcome<Value<'a>> {
        let (span, values) = (it.span(), self.operands(it.start.iter().chain(&it.end).map(|it| &**it))?);
        if let [start, end] = &values[..] {
            self.match_types(start, end, span)?;
        }
        let mut numbers =
            values.into_iter().map(|it| self.as_number(it, span)).collect::<Outcome<Vec<_>>>()?.into_iter();
        let [start, end] = [&it.start, &it.end].map(|bound| bound.as_ref().and_then(|_| numbers.next()));
        Ok(Value::Range(Range { start, end, is_closed: matches!(it.limits, RangeLimits::Closed(_)) }))
    }

    pub(super) fn is_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Paren(it) => self.is_place(&it.expr),
            Expr::Unary(it) => matches!(it.op, UnOp::Deref(_)),
            _ => {
                matches!(expr, Expr::Index(_) | Expr::Field(_))
                    || as_name(expr).is_some_and(|name| self.is_variable(&name))
            }
        }
    }

    pub(super) fn borrow(place: Place<'a>) -> Value<'a> {
        match &place {
            Place::Variable(value)
                if let Value::Slice(array) = &**value
                    && array.is_array() =>
            {
                Value::Slice(array.clone().borrowed())
            }
            _ => Value::Reference(place),
        }
    }

    pub(super) fn dereferenced(&mut self, value: Value<'a>, span: Span) -> Outcome<Place<'a>> {
        match value {
            Value::Reference(Place::Memory(address, class, _)) => Ok(Place::Memory(address, class, span)),
            Value::Reference(place) => Ok(place),
            Value::Slice(slice) => Ok(Place::Variable(Value::Slice(Slice { owner: Owner::Place, ..slice }).into())),
            _ => refuse(span, format!("`{}` does not follow a reference", shown(span))),
        }
    }

    /// What is in a place, to be read or changed there.
    pub(super) fn in_place(&mut self, expr: &'a Expr, is_mutable: bool) -> Outcome<Value<'a>> {
        self.place(expr, is_mutable).map(|place| self.read(&place))
    }

    pub(super) fn place(&mut self, expr: &'a Expr, is_mutable: bool) -> Outcome<Place<'a>> {
        self.deeper(
            || expr.span(),
            |this| match expr {
                Expr::Paren(it) => this.place(&it.expr, is_mutable),
                Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => {
                    let value = this.value(&it.expr)?;
                    this.dereferenced(value, it.span())
                }
                Expr::Index(it) => this.index(it, is_mutable),
                Expr::Field(it) => {
                    let whole = this.in_place(&it.base, is_mutable)?;
                    match (this.referent(whole), &it.member) {
                        (Value::Tuple(mut all), Member::Unnamed(at)) if (at.index as usize) < all.len() => {
                            Ok(Place::Variable(all.swap_remove(at.index as usize).into()))
                        }
                        _ => refuse(it.span(), "it uses a field of something other than a tuple"),
                    }
                }
                _ if this.is_place(expr) => Ok(Place::Variable(this.value(expr)?.into())),
                _ => Ok(Place::Variable(this.temporary(expr, is_mutable)?.into())),
            },
        )
    }

    /// Assigns to a place, or to the places in a tuple.
    fn assign(&mut self, target: &'a Expr, mut value: Value<'a>) -> Outcome<()> {
        let (span, name) = (target.span(), as_name(target));
        let variable = self.names.variables.iter().rfind(|it| Some(&it.0) == name.as_ref()).cloned();
        match (target, value.clone(), variable) {
            (Expr::Infer(_), ..) => Ok(()),
            (Expr::Tuple(targets), Value::Tuple(all), _) => {
                targets.elems.iter().zip(all).try_for_each(|(target, it)| self.assign(target, it))
            }
            (.., Some((name, cell))) if cell.borrow().is_none() => {
                if value.has_array() && self.is_in_loop(0) {
                    return refuse(span, "in a loop, an array must get its first value where it is declared");
                }
                self.kept(&name, value, true, span).map(|kept| drop(cell.replace(Some(kept))))
            }
            (_, Value::Slice(Slice { owner: Owner::Vector(..), .. }), _) => refuse(span, "it moves a `Vec`"),
            _ => {
                if let Value::Slice(array) = &value
                    && array.owner == Owner::Place
                {
                    value = Value::Slice(self.owned("copy", array.clone(), span)?);
                }
                let place = self.after(&mut value, |this| this.place(target, true))?;
                self.write(&place, value, span)
            }
        }
    }
}
