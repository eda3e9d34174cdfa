//! Making and calling closures.

use proc_macro2::Span;
use syn::spanned::Spanned;

use super::Lowering;
use super::declared::Declared;
use super::values::{Owner, Slice, Value};
use crate::text::{Outcome, flattened, refuse};

/// A closure of the source. All its calls have one set of types.
pub struct Closure<'a> {
    syntax: &'a syn::ExprClosure,
    first_arguments: Option<Vec<Value<'a>>>,
}

impl<'a> Lowering<'a> {
    /// The variables that some code names.
    pub(super) fn variables_in(&self, code: &impl quote::ToTokens) -> Vec<String> {
        let words = flattened(code.to_token_stream()).into_iter().map(|it| it.text.trim_start_matches("r#").to_owned());
        Vec::from_iter(words.filter(|it| self.is_variable(it)).collect::<std::collections::BTreeSet<_>>())
    }

    fn closure_of(&mut self, syntax: &'a syn::ExprClosure) -> &mut Closure<'a> {
        self.closures.entry(syntax).or_insert(Closure { syntax, first_arguments: None })
    }

    pub(super) fn closure(&mut self, it: &'a syn::ExprClosure) -> Outcome<Value<'a>> {
        self.closure_of(it);
        self.scoped(|this| {
            for name in it.capture.map(|_| this.variables_in(&it.body)).unwrap_or_default() {
                let own = this.names.variables.iter().rfind(|it| it.0 == name).and_then(|it| it.1.borrow().clone());
                // Each copy of the closure would have a state of its own, so it may change nothing that it owns.
                let moved = match own {
                    None | Some(Value::Slice(Slice { owner: Owner::Vector(..) | Owner::Constant, .. })) => own,
                    Some(value) if value.has_array() => {
                        return refuse(it.span(), format!("a `move` closure cannot take the array `{name}`"));
                    }
                    Some(value) => Some(this.kept(&name, value, false, it.span())?),
                };
                this.declare(name, moved);
            }
            Ok(Value::Closure((it, this.names.clone()).into()))
        })
    }

    /// The names must be the closure's own.
    pub(super) fn call_closure(
        &mut self,
        it: &'a syn::ExprClosure,
        arguments: Vec<Value<'a>>,
        span: Span,
    ) -> Outcome<Value<'a>> {
        if it.inputs.len() != arguments.len() {
            return refuse(span, "a closure is given the wrong number of arguments");
        }
        let first = self.closure_of(it).first_arguments.get_or_insert(arguments.clone()).clone();
        self.liken(Value::Tuple(first), Value::Tuple(arguments.clone()), span)?;
        it.inputs.iter().zip(arguments).try_for_each(|(pattern, value)| self.bind(pattern, value))?;
        self.body(&it.output, Declared::Any, span, |this| this.value(&it.body))
    }

    /// Gives the numbers in two values the same types.
    fn liken(&mut self, a: Value<'a>, b: Value<'a>, span: Span) -> Outcome<()> {
        match (self.referent(a), self.referent(b)) {
            (Value::Number(a), Value::Number(b)) => self.classes.unify(a.class, b.class, span),
            (Value::Slice(a), Value::Slice(b)) => self.classes.unify_stored(&a.element, &b.element, span),
            (Value::Tuple(a), Value::Tuple(b)) => a.into_iter().zip(b).try_for_each(|(a, b)| self.liken(a, b, span)),
            (Value::Range(a), Value::Range(b)) => {
                let bounds = a.start.or(a.end).zip(b.start.or(b.end));
                bounds.map_or(Ok(()), |(a, b)| self.classes.unify(a.class, b.class, span))
            }
            _ => Ok(()),
        }
    }

    /// Types are found by running code, so what one that never runs says of them would be missed.
    pub(super) fn ensure_closures_called(&self) -> Outcome<()> {
        let idle = self.closures.values().filter(|it| it.first_arguments.is_none()).map(|it| it.syntax.span());
        idle.min_by_key(Span::start).map_or(Ok(()), |span| refuse(span, "a closure is never called"))
    }
}
