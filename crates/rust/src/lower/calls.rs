//! Calls. Helpers and closures are inlined.

use loopcast_front::build::numbers::reinterpreted;
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{FnArg, GenericArgument, ReturnType};

use super::Lowering;
use super::declared::Declared;
use super::flow::Kind;
use super::paths::{used_at, words_of};
use super::values::{Number, Place, Value};
use crate::scope::{Found, Meaning};
use crate::text::{Outcome, name_of, refuse, shown};
use crate::types::Class;

/// A method's call, but for its receiver.
pub struct Method<'a> {
    pub name: String,
    pub arguments: Vec<Value<'a>>,
    /// That of the whole call.
    pub span: Span,
    pub name_span: Span,
}

impl<'a> Method<'a> {
    pub fn unknown<T>(&self, receiver: &str) -> Outcome<T> {
        refuse(self.name_span, format!("the method `{}` of {receiver} is not supported", self.name))
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn call(&mut self, it: &'a syn::ExprCall) -> Outcome<Value<'a>> {
        let (callee, arguments) = (self.value(&it.func)?, self.operands(&it.args)?);
        self.apply(&callee, arguments, it.span())
    }

    pub(super) fn apply(&mut self, callee: &Value<'a>, arguments: Vec<Value<'a>>, span: Span) -> Outcome<Value<'a>> {
        self.deeper(
            || span,
            |this| match this.referent(callee.clone()) {
                Value::Closure(closure) => {
                    this.with_names(closure.1.clone(), |this| this.call_closure(closure.0, arguments, span))
                }
                Value::Function(path, names) => this.with_names((*names).clone(), |this| {
                    let words = words_of(path);
                    match this.names.scope.find(&words.join("::"), false) {
                        Some(Meaning::Function(helper)) => {
                            this.inline(&helper, arguments, span).map_err(|it| used_at(it, &words[0], span))
                        }
                        _ => this.library_function(path, arguments, span),
                    }
                }),
                _ => refuse(span, "it calls something that is no function"),
            },
        )
    }

    /// The result of a function or closure whose parameters are bound. `usual` is its type where none is written.
    pub(super) fn body(
        &mut self,
        output: &'a ReturnType,
        usual: Declared,
        span: Span,
        work: impl FnOnce(&mut Self) -> Outcome<Value<'a>>,
    ) -> Outcome<Value<'a>> {
        let declared = std::rc::Rc::new(if let ReturnType::Type(_, ty) = output { self.declared(ty)? } else { usual });
        self.with_target(Kind::Function(declared.clone()), None, span, |this, _| {
            let value = work(this)?;
            this.coerced(value, &declared, span)
        })
    }

    pub(super) fn ensure_plain(signature: &syn::Signature) -> Outcome<()> {
        let is_lifetime = |it: &&syn::GenericParam| matches!(it, syn::GenericParam::Lifetime(_));
        match (signature.generics.params.iter().find(|it| !is_lifetime(it)), &signature.asyncness) {
            (Some(parameter), _) => refuse(parameter.span(), "generic functions are not supported"),
            (_, Some(word)) => refuse(word.span, "`async` functions are not supported"),
            _ => Ok(()),
        }
    }

    fn inline(&mut self, helper: &Found<'a>, arguments: Vec<Value<'a>>, span: Span) -> Outcome<Value<'a>> {
        let signature = helper.signature;
        Self::ensure_plain(signature)?;
        if self.helpers.iter().any(|it| std::ptr::eq(*it, signature)) {
            return refuse(span, "it uses recursion");
        } else if signature.inputs.len() != arguments.len() {
            return refuse(span, "it is given the wrong number of arguments");
        }
        self.helpers.push(signature);
        let result = self.among_items(helper.scope.clone(), |this| {
            for (input, value) in signature.inputs.iter().zip(arguments) {
                let FnArg::Typed(input) = input else { continue };
                let declared = this.declared(&input.ty)?;
                let value = this.coerced(value, &declared, input.span())?;
                this.bind(&input.pat, value)?;
            }
            this.body(&signature.output, Declared::Tuple(Vec::new()), signature.ident.span(), |this| {
                this.block(helper.block)
            })
        });
        self.helpers.pop();
        result
    }

    fn library_function(
        &mut self,
        path: &'a syn::Path,
        mut arguments: Vec<Value<'a>>,
        span: Span,
    ) -> Outcome<Value<'a>> {
        let words = self.in_library(&words_of(path), span);
        let method = |name: &str, arguments| Method { name: name.into(), arguments, span, name_span: path.span() };
        match (&Vec::from_iter(words.iter().map(String::as_str))[..], &arguments[..]) {
            (["mem", "swap"], [a, b]) => {
                let (a, b) = (self.dereferenced(a.clone(), span)?, self.dereferenced(b.clone(), span)?);
                self.swap(&a, &b, span)
            }
            (["cmp", name @ ("min" | "max")], [_, _]) | (["iter", name @ "zip"], [_, _]) => {
                let first = arguments.remove(0);
                let receiver = if *name == "zip" { Value::Iterator(self.sequence(first, span)?) } else { first };
                self.dispatch(receiver, method(name, arguments))
            }
            ([ty, name], [first, ..]) if let Some(class) = Class::named(ty) => match *name {
                "from" => self.widened(self.as_number(first.clone(), span)?.expr, class, span),
                "from_bits" => {
                    let bits = self.as_class(first.clone(), self.classes.with_sign(class, false), span)?;
                    Ok(Value::number(reinterpreted(&bits, self.scalar(class)), class))
                }
                _ => {
                    let receiver = Value::number(self.as_class(arguments.remove(0), class, span)?, class);
                    self.dispatch(receiver, method(name, arguments))
                }
            },
            _ => refuse(
                path.span(),
                format!("it calls `{}`, which is not a function of this module in this file", shown(path.span())),
            ),
        }
    }

    pub(super) fn swap(&mut self, a: &Place<'a>, b: &Place<'a>, span: Span) -> Outcome<Value<'a>> {
        let mut values = [self.read(a), self.read(b)];
        for value in &mut values {
            match value {
                _ if value.has_array() => *value = self.kept("swapped", value.clone(), false, span)?,
                _ => value.parts().into_iter().for_each(|part| *part = self.writer.fix("swapped", part.clone())),
            }
        }
        let [first, second] = values;
        self.write(a, second, span)?;
        self.write(b, first, span).map(|()| Value::UNIT)
    }

    pub(super) fn method(&mut self, it: &'a syn::ExprMethodCall) -> Outcome<Value<'a>> {
        let name = name_of(&it.method);
        let changes = name.contains("_mut") || name.ends_with("_from_slice") || name == "fill" || name == "swap";
        let given = self.in_place(&it.receiver, changes)?;
        let mut receiver = self.referent(given.clone());
        // Our iterators have no state.
        let outlives =
            matches!(given, Value::Reference(_)) || (self.is_place(&it.receiver) && (name == "any" || name == "all"));
        if outlives
            && matches!(receiver, Value::Range(_) | Value::Iterator(_))
            && !["contains", "len", "clone"].contains(&&*name)
        {
            return refuse(it.span(), "it leaves an iterator partly used");
        }
        let arguments = self.after(&mut receiver, |this| this.operands(&it.args))?;
        let result =
            self.dispatch(receiver, Method { name, arguments, span: it.span(), name_span: it.method.span() })?;
        match it.turbofish.as_ref().and_then(|it| it.args.first()) {
            Some(GenericArgument::Type(ty)) => {
                self.declared(ty).and_then(|declared| self.coerced(result, &declared, it.span()))
            }
            _ => Ok(result),
        }
    }

    fn dispatch(&mut self, receiver: Value<'a>, method: Method<'a>) -> Outcome<Value<'a>> {
        match self.referent(receiver) {
            same @ (Value::Number(_) | Value::Range(_)) if method.name == "clone" => Ok(same),
            Value::Number(number) if method.name == "into" => {
                let class = self.classes.of_conversion(method.name_span, number.expr.scalar());
                self.widened(number.expr, class, method.span)
            }
            Value::Number(Number { expr, class }) => {
                let number = Number { expr: self.writer.shared("receiver", expr), class };
                if self.scalar(class).is_float() {
                    self.float_method(number, &method)
                } else {
                    self.integer_method(number, &method)
                }
            }
            Value::Slice(slice) => self.slice_method(slice, method),
            Value::Range(range) if method.name == "contains" => self.contains(&range, &method),
            other @ (Value::Range(_) | Value::Iterator(_)) => {
                let sequence = self.sequence(other, method.span)?;
                self.iterator_method(sequence, method)
            }
            _ => method.unknown("this value"),
        }
    }

    /// An argument of a method, which is cheap to use several times.
    pub(super) fn argument(
        &mut self,
        method: &Method<'a>,
        position: usize,
        class: Class,
    ) -> Outcome<loopcast_ir::Expr> {
        let Some(value) = method.arguments.get(position) else {
            return refuse(method.span, format!("`{}` is given too few arguments", method.name));
        };
        let number = self.as_class(value.clone(), class, method.span)?;
        Ok(self.writer.shared("argument", number))
    }
}
