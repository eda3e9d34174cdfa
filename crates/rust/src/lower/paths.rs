//! Names: variables, constants, and the paths of the standard library.

use loopcast_ir::{Expr, Scalar};
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::Lowering;
use super::declared::Declared;
use super::values::Value;
use crate::scope::Meaning;
use crate::text::{Obstacle, Outcome, name_of, refuse};
use crate::types::{Class, Stored};

macro_rules! float_constants {
    ($function:ident $ty:ident) => {
        fn $function(name: &str) -> Option<f64> {
            float_constants!(@ name $ty: [MAX MIN MIN_POSITIVE EPSILON INFINITY NEG_INFINITY NAN] [
                PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 FRAC_1_PI
                FRAC_2_PI FRAC_1_SQRT_2 FRAC_2_SQRT_PI
            ])
        }
    };
    (@ $name:ident $ty:ident: [$($own:ident)*] [$($shared:ident)*]) => {
        match $name {
            $(stringify!($own) => Some($ty::$own.into()),)*
            $(stringify!($shared) => Some(std::$ty::consts::$shared.into()),)*
            _ => None,
        }
    };
}

float_constants!(single_constant f32);
float_constants!(double_constant f64);

pub fn words_of(path: &syn::Path) -> Vec<String> {
    path.segments.iter().map(|it| name_of(&it.ident)).collect()
}

/// An obstacle in another item, at the place where that is used.
pub fn used_at(obstacle: Obstacle, name: &str, span: Span) -> Obstacle {
    let (reason, line) = (obstacle.reason, obstacle.span.start().line);
    Obstacle {
        reason: if reason.contains(" (in `") { reason } else { format!("{reason} (in `{name}`, line {line})") },
        span,
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn path(&mut self, path: &'a syn::Path) -> Outcome<Value<'a>> {
        let words = words_of(path);
        if let Some((name, cell)) = self.names.variables.iter().rfind(|it| words == [it.0.as_str()]) {
            return cell.borrow().clone().map_or_else(|| refuse(path.span(), format!("`{name}` has no value yet")), Ok);
        }
        let is_function = words.last().is_some_and(|it| it.starts_with(char::is_lowercase));
        match self.names.scope.find(&words[0], false).filter(|_| words.len() == 1) {
            Some(Meaning::Constant(..)) => self.named_value(&words, path.span()),
            _ if is_function => Ok(Value::Function(path, self.names.clone().into())),
            _ => self.named_value(&words, path.span()),
        }
    }

    /// A path with its imports and aliases followed, and without `std`. It is empty if it leads anywhere else.
    pub(super) fn in_library(&mut self, words: &[String], span: Span) -> Vec<String> {
        let first = match self.names.scope.find(&words[0], words.len() > 1) {
            Some(Meaning::Imported(path)) => path,
            Some(_)
                if words.len() > 1
                    && let Ok(Declared::Stored(Stored::Number(class))) = self.named_type(&words[0], span) =>
            {
                vec![self.classes.name(class).into()]
            }
            Some(_) => return Vec::new(),
            None => words[..1].into(),
        };
        let all = [&first[..], &words[1..]].concat();
        match &all[..] {
            [root, rest @ ..] if root == "std" || root == "core" => rest.into(),
            [ty, _] if Class::named(ty).is_some() => all,
            _ => Vec::new(),
        }
    }

    /// A constant.
    pub(super) fn named_value(&mut self, words: &[String], span: Span) -> Outcome<Value<'a>> {
        let name = words.join("::");
        if let Some(Meaning::Constant(ty, expr, scope)) = self.names.scope.find(&name, false) {
            let evaluate = |this: &mut Self| {
                let (declared, value) = (this.declared(ty)?, this.value(expr)?);
                this.coerced(value, &declared, expr.span())
            };
            return self
                .among_items(scope, |this| this.at_entry(expr, evaluate))
                .map_err(|it| used_at(it, &name, span));
        }
        let path = self.in_library(words, span);
        let known = match &Vec::from_iter(path.iter().map(String::as_str))[..] {
            [ty, item] | [ty, "consts", item] => Class::named(ty).and_then(|class| self.library_constant(class, item)),
            _ => None,
        };
        known.map_or_else(
            || refuse(span, format!("`{name}` is not a constant of this module in this file; pass it as a parameter")),
            Ok,
        )
    }

    fn library_constant(&self, class: Class, name: &str) -> Option<Value<'a>> {
        let ty = self.scalar(class);
        let expr = match (ty, name) {
            (Scalar::F32, _) => Expr::float(ty, single_constant(name)?),
            (Scalar::F64, _) => Expr::float(ty, double_constant(name)?),
            (_, "MIN") => Expr::bits(ty, ty.limits().0 as u64),
            (_, "MAX") => Expr::bits(ty, ty.limits().1 as u64),
            (_, "BITS") => return Some(Value::number(Expr::int(Scalar::U32, ty.bits().into()), Class::U32)),
            _ => return None,
        };
        Some(Value::number(expr, class))
    }
}
