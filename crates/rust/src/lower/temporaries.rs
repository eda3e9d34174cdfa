//! Values that are used as places, though they have no name. Constant ones outlive any loop, as Rust makes them `'static`.

use syn::Expr;
use syn::spanned::Spanned;

use super::Lowering;
use super::expressions::as_name;
use super::values::{Owner, Value};
use crate::text::Outcome;

fn freeze(value: &mut Value) {
    match value {
        Value::Slice(array) if array.is_array() => array.owner = Owner::Constant,
        Value::Tuple(all) => all.iter_mut().for_each(freeze),
        _ => {}
    }
}

fn makes_array(expr: &Expr) -> bool {
    match expr {
        Expr::Paren(it) => makes_array(&it.expr),
        Expr::Tuple(it) => it.elems.iter().any(makes_array),
        Expr::Block(it) => matches!(&it.block.stmts[..], [syn::Stmt::Expr(only, None)] if makes_array(only)),
        _ => matches!(expr, Expr::Array(_) | Expr::Repeat(_)),
    }
}

impl<'a> Lowering<'a> {
    /// The value of a constant expression, whose code runs once, before the function's own.
    pub(super) fn at_entry(
        &mut self,
        expr: &'a Expr,
        work: impl FnOnce(&mut Self) -> Outcome<Value<'a>>,
    ) -> Outcome<Value<'a>> {
        if let Some(known) = self.constants.get(&std::ptr::from_ref(expr)) {
            return Ok(known.clone());
        }
        let (outer, outer_arrays) = (self.writer.open(), std::mem::take(&mut self.arrays));
        let mut value = work(self)?;
        value = self.kept("constant", value, false, expr.span())?;
        freeze(&mut value);
        self.entry.extend(std::mem::replace(&mut self.arrays, outer_arrays));
        self.entry.extend(self.writer.suspend(outer));
        self.constants.insert(expr, value.clone());
        Ok(value)
    }

    pub(super) fn is_variable(&self, name: &str) -> bool {
        self.names.variables.iter().any(|it| it.0 == name)
    }

    /// Whether it is made of literals, items and operators.
    fn is_promotable(&self, expr: &Expr) -> bool {
        let all = |parts: &[&Expr]| parts.iter().all(|it| self.is_promotable(it));
        match expr {
            Expr::Lit(_) | Expr::Const(_) => true,
            Expr::Path(_) => as_name(expr).is_none_or(|name| !self.is_variable(&name)),
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. })
            | Expr::Repeat(syn::ExprRepeat { expr, .. })
            | Expr::Field(syn::ExprField { base: expr, .. }) => all(&[expr]),
            Expr::Binary(syn::ExprBinary { left, right, .. })
            | Expr::Index(syn::ExprIndex { expr: left, index: right, .. }) => all(&[left, right]),
            Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
                all(&Vec::from_iter(elems))
            }
            Expr::Block(it) => matches!(&it.block.stmts[..], [syn::Stmt::Expr(only, None)] if all(&[only])),
            _ => false,
        }
    }

    /// The value of an expression that is no place, with arrays and tuples that nothing else has.
    pub(super) fn temporary(&mut self, expr: &'a Expr, is_mutable: bool) -> Outcome<Value<'a>> {
        if !is_mutable && makes_array(expr) && self.is_promotable(expr) {
            return self.at_entry(expr, |this| this.value(expr));
        }
        let value = self.value(expr)?;
        if value.has_array() || matches!(value, Value::Tuple(_)) {
            self.kept("temporary", value, is_mutable, expr.span())
        } else {
            Ok(value)
        }
    }
}
