//! Patterns: binding names, and testing values.

use std::cell::RefCell;
use std::rc::Rc;

use loopcast_front::build::arithmetic::{apply, count};
use loopcast_ir::{Expr, Op};
use proc_macro2::Span;
use syn::Pat;
use syn::spanned::Spanned;

use super::Lowering;
use super::values::{Place, Slice, Value};
use crate::scope::Meaning;
use crate::text::{Outcome, name_of, refuse, shown};

impl<'a> Lowering<'a> {
    pub(super) fn declare(&mut self, name: String, value: Option<Value<'a>>) {
        self.names.variables.push((name, Rc::new(RefCell::new(value))));
    }

    /// Binds a pattern that always matches.
    pub(super) fn bind(&mut self, pattern: &'a Pat, value: Value<'a>) -> Outcome<()> {
        match self.matches(pattern, value, false)?.as_int() {
            Some(1) => Ok(()),
            _ => refuse(pattern.span(), "it has a pattern that may not match"),
        }
    }

    /// Whether a name in a pattern is compared, and not bound.
    fn is_constant(&self, it: &syn::PatIdent) -> bool {
        let name = name_of(&it.ident);
        match self.names.scope.find(&name, false) {
            _ if it.mutability.is_some() || it.subpat.is_some() => false,
            Some(Meaning::Imported(path)) if path[0] != "std" && path[0] != "core" => true,
            Some(Meaning::Constant(..) | Meaning::Opaque) => true,
            // A glob may bring in any name.
            _ => name.starts_with(char::is_uppercase),
        }
    }

    /// Whether a pattern seems to match every value.
    pub(super) fn takes_all(&self, pattern: &Pat) -> bool {
        match pattern {
            Pat::Ident(it) => it.subpat.is_none() && !self.is_constant(it),
            Pat::Tuple(it) => it.elems.iter().all(|it| self.takes_all(it)),
            _ => matches!(pattern, Pat::Wild(_) | Pat::Rest(_)),
        }
    }

    /// Binds a pattern's names, and gives whether it matches.
    pub(super) fn matches(&mut self, pattern: &'a Pat, value: Value<'a>, may_fail: bool) -> Outcome<Expr> {
        let span = pattern.span();
        self.deeper(
            || span,
            |this| match pattern {
                Pat::Wild(_) => Ok(Expr::bool(true)),
                Pat::Paren(it) => this.matches(&it.pat, value, may_fail),
                Pat::Type(it) => {
                    let declared = this.declared(&it.ty)?;
                    let value = this.coerced(value, &declared, span)?;
                    this.matches(&it.pat, value, may_fail)
                }
                Pat::Ident(it) if may_fail && this.is_constant(it) => {
                    let constant = this.named_value(&[name_of(&it.ident)], span)?;
                    this.compares(&value, Op::Eq, constant, span)
                }
                Pat::Ident(it) if it.by_ref.is_none() => {
                    let name = name_of(&it.ident);
                    let value = this.kept(&name, value, it.mutability.is_some(), span)?;
                    this.declare(name, Some(value.clone()));
                    it.subpat.as_ref().map_or(Ok(Expr::bool(true)), |(_, inner)| this.matches(inner, value, may_fail))
                }
                Pat::Reference(it) => {
                    let place = this.dereferenced(value, span)?;
                    this.matches(&it.pat, this.read(&place), may_fail)
                }
                Pat::Tuple(it) => {
                    let is_borrowed = matches!(value, Value::Reference(_));
                    let Value::Tuple(all) = this.referent(value) else {
                        return refuse(span, "it takes something apart that is no tuple");
                    };
                    let lend = |it: Value<'a>| if is_borrowed { Self::borrow(Place::Variable(it.into())) } else { it };
                    this.match_all(&it.elems, all.into_iter().map(lend).collect(), may_fail, span)
                }
                Pat::Slice(it) => {
                    let slice = this.as_slice(value, span)?;
                    let elements = this.elements_of(&slice, span)?;
                    this.match_all(&it.elems, elements, may_fail, span)
                }
                Pat::Lit(it) => {
                    let literal = this.literal(&it.lit)?;
                    this.compares(&value, Op::Eq, literal, span)
                }
                Pat::Path(it) if it.qself.is_none() => {
                    let constant = this.path(&it.path)?;
                    this.compares(&value, Op::Eq, constant, span)
                }
                Pat::Range(it) => {
                    let mut holds = Expr::bool(true);
                    if let Some(start) = &it.start {
                        let start = this.value(start)?;
                        holds = this.compares(&start, Op::Le, value.clone(), span)?;
                    }
                    if let Some(end) = &it.end {
                        let (end, op) = (
                            this.value(end)?,
                            if matches!(it.limits, syn::RangeLimits::Closed(_)) { Op::Le } else { Op::Lt },
                        );
                        holds = apply(&holds, Op::And, &this.compares(&value, op, end, span)?);
                    }
                    Ok(holds)
                }
                Pat::Or(it) => {
                    let names = this.names.variables.len();
                    let any = it.cases.iter().try_fold(Expr::bool(false), |any, case| {
                        Ok(apply(&any, Op::Or, &this.matches(case, value.clone(), may_fail)?))
                    });
                    if this.names.variables.len() > names {
                        refuse(span, "it binds a name in one of several patterns")
                    } else {
                        any
                    }
                }
                _ => refuse(span, format!("the pattern `{}` is not supported", shown(span))),
            },
        )
    }

    fn compares(&mut self, a: &Value<'a>, op: Op, b: Value<'a>, span: Span) -> Outcome<Expr> {
        let class = self.as_number(a.clone(), span)?.class;
        let b = self.as_class(b, class, span)?;
        Ok(apply(&self.as_class(a.clone(), class, span)?, op, &b))
    }

    fn elements_of(&mut self, slice: &Slice, span: Span) -> Outcome<Vec<Value<'a>>> {
        let Some(length @ ..=256) = slice.length.as_int() else {
            return refuse(span, "it takes apart a slice whose length is not a small constant");
        };
        let element = |index| {
            let place = self.element(slice, &count(index), span);
            if slice.is_array() { self.read(&place) } else { Self::borrow(place) }
        };
        Ok((0..length as u64).map(element).collect())
    }

    fn match_all(
        &mut self,
        patterns: impl IntoIterator<Item = &'a Pat>,
        mut values: Vec<Value<'a>>,
        may_fail: bool,
        span: Span,
    ) -> Outcome<Expr> {
        let mut patterns = Vec::from_iter(patterns);
        if let Some(at) =
            patterns.iter().position(|it| matches!(it, Pat::Rest(_))).filter(|_| patterns.len() <= values.len() + 1)
        {
            patterns.remove(at);
            values.drain(at..at + values.len() - patterns.len());
        }
        if patterns.len() != values.len() {
            return refuse(span, format!("the pattern has {} parts, and the value {}", patterns.len(), values.len()));
        }
        patterns.into_iter().zip(values).try_fold(Expr::bool(true), |all, (pattern, value)| {
            Ok(apply(&all, Op::And, &self.matches(pattern, value, may_fail)?))
        })
    }
}
