//! Variables and fields. Those from around a nest become its imports.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::apply;
use loopcast_ir::{self as ir, Op, Scalar, Stmt, Var};

use super::Lowering;
use super::values::{Array, Value, int};
use crate::tree::{Expr, Outcome, Span, Type, Variable, refuse};

/// A value from around a nest.
pub struct Import {
    pub variable: usize,
    /// The Java that reads it.
    pub source: String,
    /// Where it is first used.
    pub span: Span,
    pub value: Value,
    /// Its slots in the frame.
    pub parameters: Vec<Var>,
    /// What gives the value from those.
    pub entry: Vec<Stmt>,
}

impl<'u> Lowering<'u> {
    pub(super) fn declare(&mut self, id: usize, value: Option<Value>, span: Span) -> Outcome<()> {
        let Variable { name, ty, is_changed, .. } = &self.unit.variables[id];
        let value = match value.map(|it| self.coerced(it, *ty, span)).transpose()? {
            Some(value) if !is_changed || *ty == Type::Object => self.held(name, value),
            value => {
                let mut vacant = self.vacant(name, *ty, span)?;
                if let (Value::Array(own), Some(Value::Array(Array { depth: 1.., .. }))) = (&mut vacant, &value) {
                    own.depth = self.depth;
                }
                value.into_iter().try_for_each(|value| self.set(&vacant, value, span))?;
                vacant
            }
        };
        self.frame().locals.insert(id, value);
        Ok(())
    }

    /// The elements of a constant array, as a table.
    pub(super) fn table(&mut self, id: usize) -> Option<Value> {
        let Variable { name, ty: Type::Array(scalar), table: Some(elements), field, .. } = &self.unit.variables[id]
        else {
            return None;
        };
        // Other files may change an array that they can see.
        field.iter().all(|it| it.is_private || self.exits.is_none()).then_some(())?;
        let outer = self.writer.open();
        let values = elements
            .iter()
            .map(|it| self.number_as(it, *scalar).ok().map(|it| Writer::stored(&it)))
            .collect::<Option<Vec<_>>>();
        self.writer.close(outer).is_empty().then_some(())?;
        let view = self.writer.table(name, &values?)?;
        self.writer.fixed.insert(view);
        Some(Value::Array(Array::of(view, int(elements.len() as i64))))
    }

    pub(super) fn local(&mut self, id: usize, span: Span) -> Outcome<Value> {
        let name = &self.unit.variables[id].name;
        match self.frame().locals.get(&id).cloned().or_else(|| self.table(id)) {
            Some(value) => Ok(value),
            None if self.frames.len() > 1 => refuse(span, format!("a helper uses `{name}`, which it has captured")),
            None => self.import(id, name.clone(), span),
        }
    }

    pub(super) fn field(&mut self, id: usize, receiver: Option<&'u Expr>, span: Span) -> Outcome<Value> {
        let Variable { name, field, .. } = &self.unit.variables[id];
        let object = receiver.map(|it| self.object(it)).transpose()?;
        let is_own_class = self.frames.iter().all(|it| {
            it.method.class == self.frames[0].method.class && it.receiver.as_ref().is_none_or(|it| it == "this")
        });
        let source = match (field.as_ref().and_then(|it| it.owner.as_ref()), object) {
            (Some(owner), None) if let Some(table) = self.table(id) => {
                // An initialiser that comes before it may be running.
                self.guard(format!("(({owner}) null).{name} != null"));
                return Ok(table);
            }
            // A cast finds the class even where a variable has its name.
            (Some(owner), object) => format!("(({owner}) {}).{name}", object.as_deref().unwrap_or("null")),
            (None, Some(object)) if is_own_class => format!("{object}.{name}"),
            (None, Some(_)) => return refuse(span, format!("a helper uses `{name}`, which the loop's class may hide")),
            (None, None) => return refuse(span, format!("`{name}` is a static field of a class with no name")),
        };
        self.import(id, source, span)
    }

    /// The Java that gives an object, which is then known not to be null.
    pub(super) fn object(&mut self, expr: &'u Expr) -> Outcome<String> {
        let Value::Object(source) = self.value(expr)? else { return self.not_plain(expr.span) };
        if !source.ends_with(".this") && source != "this" {
            self.guard(format!("{source} != null"));
        }
        Ok(source)
    }

    pub(super) fn guard(&mut self, condition: String) {
        if !self.guards.contains(&condition) {
            self.guards.push(condition);
        }
    }

    pub(super) fn this(&mut self, class: usize, span: Span) -> Outcome<Value> {
        let (own_class, frame) = (self.frames[0].method.class, &self.frames[self.frames.len() - 1]);
        let shares_outer_objects =
            frame.method.class == own_class && frame.receiver.as_ref().is_none_or(|it| it == "this");
        Ok(Value::Object(match (&frame.receiver, &self.unit.classes[class]) {
            _ if self.exits.is_none() => return refuse(span, "it uses an object"),
            (receiver, _) if class == frame.method.class => receiver.clone().unwrap_or("this".into()),
            (_, Some(name)) if shares_outer_objects => format!("{name}.this"),
            _ => return refuse(span, "it uses an enclosing object that cannot be named"),
        }))
    }

    fn import(&mut self, variable: usize, source: String, span: Span) -> Outcome<Value> {
        let Variable { name, ty, is_changed, .. } = &self.unit.variables[variable];
        if self.exits.is_none() {
            return refuse(span, format!("it uses the field `{name}`, which is not a constant"));
        } else if let Some(known) = self.imports.iter().find(|it| it.source == source) {
            return Ok(known.value.clone());
        }
        let place = self.imports.iter().filter(|it| matches!(it.value, Value::Array(_))).count();
        let (parameters, first) = match ty {
            Type::Number(_) | Type::Array(_) | Type::Rows(_) => self.parameters(name, *ty, place),
            _ => return Ok(Value::Object(source)),
        };
        let outer = self.writer.open();
        let value = match first {
            Value::Number(number) if *is_changed && number.as_var().is_some() => {
                self.writer.fixed.remove(&parameters[0]);
                Value::Number(number)
            }
            first if *is_changed => {
                self.vacant(name, *ty, span).and_then(|it| self.set(&it, first, span).map(|()| it))?
            }
            first => first,
        };
        let entry = self.writer.close(outer);
        self.imports.push(Import { variable, source, span, value: value.clone(), parameters, entry });
        Ok(value)
    }

    /// The slots through which a value is given, and the value. An array has this place among the arrays.
    pub(super) fn parameters(&mut self, name: &str, ty: Type, place: usize) -> (Vec<Var>, Value) {
        let mut slots = Vec::new();
        let mut slot = |suffix: &str, scalar| {
            ir::Expr::from(*slots.push_mut(self.writer.function.var(format!("{name}{suffix}"), scalar)))
        };
        let value = match ty {
            Type::Number(Scalar::Bool) => {
                Value::Number(apply(&slot("", Scalar::U8), Op::Ne, &ir::Expr::int(Scalar::U8, 0)))
            }
            Type::Number(scalar) => Value::Number(slot("", scalar)),
            _ => {
                let (view, length) = (slot("", Scalar::Ptr), slot(".length", Scalar::I32));
                let array = Array {
                    view,
                    least: length.clone(),
                    length,
                    source: [int(place as i64), int(-1)],
                    ..Array::null()
                };
                let has_rows = matches!(ty, Type::Rows(_));
                Value::Array(if has_rows {
                    Array { least: slot("[].length", Scalar::I32), lengths: slot("_lengths", Scalar::Ptr), ..array }
                } else {
                    array
                })
            }
        };
        self.writer.fixed.extend(&slots);
        (slots, value)
    }
}
