//! The macros of the standard library that assert, panic or make a vector.

use loopcast_ir::{self as ir, Op};
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Expr, Macro, Token};

use super::Lowering;
use super::values::Value;
use crate::text::{Outcome, refuse, shown};
use crate::types::Class;

/// The first arguments. The rest are a message, which only the original code needs.
fn leading(count: usize) -> impl Fn(ParseStream) -> syn::Result<Vec<Expr>> {
    move |input| {
        let mut all = Vec::new();
        for at in 0..count {
            (at > 0).then(|| input.parse::<Token![,]>()).transpose()?;
            all.push(input.parse()?);
        }
        input.parse::<proc_macro2::TokenStream>().map(|_| all)
    }
}

impl<'a> Lowering<'a> {
    /// Keeps syntax for as long as the function's own.
    fn keep(&self, expr: Expr) -> &'a Expr {
        self.expansions.alloc(expr)
    }

    pub(super) fn invocation(&mut self, it: &Macro) -> Outcome<Value<'a>> {
        let (span, name) = (it.span(), it.path.get_ident().map(ToString::to_string).unwrap_or_default());
        let holds = match name.strip_prefix("debug_").unwrap_or(&name) {
            "assert" | "assert_eq" | "assert_ne" if name.starts_with("debug_") && !self.settings.asserts_in_debug => {
                return Ok(Value::UNIT);
            }
            "assert" => self.number_of(self.keep(it.parse_body_with(leading(1))?.remove(0)), Class::BOOL)?,
            kind @ ("assert_eq" | "assert_ne") => {
                let sides = Vec::from_iter(it.parse_body_with(leading(2))?.into_iter().map(|it| self.keep(it)));
                let [a, b] = self.some_operands([sides[0], sides[1]])?;
                let (a, b) = (self.as_number(a, sides[0].span())?, self.as_number(b, sides[1].span())?);
                self.operate(a, if kind == "assert_eq" { Op::Eq } else { Op::Ne }, b, span)?.expr
            }
            "panic" | "unreachable" | "unimplemented" | "todo" => {
                self.check(ir::Expr::bool(false), span, "it panics");
                self.panics += 1;
                return Ok(Value::Never);
            }
            "vec" => return refuse(span, "a vector must be `vec![value; length]`, and the whole value of a `let`"),
            _ => return refuse(span, format!("the macro `{}!` is not supported", shown(it.path.span()))),
        };
        self.check(holds, span, "an assertion fails");
        Ok(Value::UNIT)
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
