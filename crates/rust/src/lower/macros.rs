//! The macros of the standard library that assert, panic or make a vector.

use loopcast_ir::{self as ir, Op};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token};

use super::Lowering;
use super::values::Value;
use crate::text::{Outcome, refuse, shown};
use crate::types::Class;

impl<'a> Lowering<'a> {
    /// Keeps syntax for as long as the function's own.
    fn keep(&self, expr: Expr) -> &'a Expr {
        self.expansions.alloc(expr)
    }

    /// Whether nothing more can be learnt of a value's types.
    fn is_settled(&self, value: Value<'a>) -> bool {
        match self.referent(value) {
            Value::Number(it) => self.classes.is_settled(it.class),
            Value::Slice(it) => self.classes.is_settled(it.element.number()),
            Value::Tuple(all) => all.into_iter().all(|it| self.is_settled(it)),
            _ => false,
        }
    }

    /// Lowers code that never runs here, for what it says of types.
    fn discarded<T>(&mut self, code: &impl ToTokens, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<()> {
        let value_of = |name: &String| self.names.variables.iter().rfind(|it| it.0 == *name)?.1.borrow().clone();
        if self.knows_types || self.variables_in(code).iter().filter_map(value_of).all(|it| self.is_settled(it)) {
            return Ok(());
        }
        let (outer, arrays) = (self.writer.open(), self.arrays.len());
        work(self)?;
        self.writer.suspend(outer);
        self.arrays.truncate(arrays);
        Ok(())
    }

    /// So many arguments. The rest are a message, which only the original code prints.
    fn leading<const N: usize>(&mut self, it: &Macro) -> Outcome<[&'a Expr; N]> {
        let all = it.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let mut all = Vec::from_iter(all.into_iter().map(|it| self.keep(it)));
        for part in all.split_off(N.min(all.len())) {
            let part = if let Expr::Assign(named) = part { &*named.right } else { part };
            self.discarded(part, |this| this.value(part))?;
        }
        all.try_into().or_else(|_| refuse(it.span(), "a macro is given too few arguments"))
    }

    fn assertion(&mut self, kind: &str, it: &Macro) -> Outcome<()> {
        let holds = if kind == "assert" {
            let [test] = self.leading(it)?;
            self.number_of(test, Class::BOOL)?
        } else {
            let sides = self.leading(it)?;
            let [a, b] = self.some_operands(sides)?;
            let (a, b) = (self.as_number(a, sides[0].span())?, self.as_number(b, sides[1].span())?);
            self.operate(a, if kind == "assert_eq" { Op::Eq } else { Op::Ne }, b, it.span())?.expr
        };
        self.check(holds, it.span(), "an assertion fails");
        Ok(())
    }

    pub(super) fn invocation(&mut self, it: &Macro) -> Outcome<Value<'a>> {
        let (span, name) = (it.span(), it.path.get_ident().map(ToString::to_string).unwrap_or_default());
        match name.strip_prefix("debug_").unwrap_or(&name) {
            kind @ ("assert" | "assert_eq" | "assert_ne") if kind == name || self.settings.asserts_in_debug => {
                self.assertion(kind, it).map(|()| Value::UNIT)
            }
            kind @ ("assert" | "assert_eq" | "assert_ne") => {
                self.discarded(it, |this| this.assertion(kind, it)).map(|()| Value::UNIT)
            }
            "panic" | "unreachable" | "unimplemented" | "todo" => {
                self.leading::<0>(it)?;
                self.check(ir::Expr::bool(false), span, "it panics");
                self.panics += 1;
                Ok(Value::Never)
            }
            "vec" => refuse(span, "a vector must be `vec![value; length]`, and the whole value of a `let`"),
            _ => refuse(span, format!("the macro `{}!` is not supported", shown(it.path.span()))),
        }
    }

    /// The inside of `vec![value; length]`.
    pub(super) fn as_vector(&self, expr: &Expr) -> Outcome<Option<&'a syn::ExprRepeat>> {
        let Expr::Macro(syn::ExprMacro { mac, .. }) = expr else { return Ok(None) };
        let inside = proc_macro2::Group::new(proc_macro2::Delimiter::Bracket, mac.tokens.clone());
        let parsed =
            mac.path.is_ident("vec").then(|| syn::parse2(proc_macro2::TokenTree::from(inside).into())).transpose()?;
        Ok(if let Some(Expr::Repeat(it)) = parsed.map(|it| self.keep(it)) { Some(it) } else { None })
    }
}
