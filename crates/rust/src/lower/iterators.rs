//! Iterators. Each has a length and an item at any place, so that a loop over it is counted.

use std::rc::Rc;

use loopcast_front::build::arithmetic::{apply, cast, count};
use loopcast_front::build::numbers::like;
use loopcast_ir::{Expr, Op, Scalar, Stmt};
use proc_macro2::Span;

use super::Lowering;
use super::calls::Method;
use super::values::{Number, Place, Range, Slice, Value};
use crate::text::{Outcome, refuse, shown};
use crate::types::Class;

/// Items that take no effect to get. Its expressions stay as they are, and counts and places are `I64`.
pub enum Source<'a> {
    /// From the first number up to the second.
    Range {
        start: Expr,
        end: Expr,
        class: Class,
        is_closed: bool,
        span: Span,
    },
    Elements(Slice, Span),
    Chunks {
        slice: Slice,
        size: Expr,
        is_exact: bool,
    },
    Windows(Slice, Expr),
    Zip(Sequence<'a>, Sequence<'a>),
    Enumerate(Sequence<'a>),
    Copied(Sequence<'a>, Span),
    /// So many items, from a first one by a step that may be negative.
    Picked {
        from: Sequence<'a>,
        first: Expr,
        step: Expr,
        length: Expr,
    },
}

/// What is done to an item on its way.
#[derive(Clone)]
enum Stage<'a> {
    Map(Value<'a>),
    Filter(Value<'a>),
    Copied,
}

#[derive(Clone)]
pub struct Sequence<'a> {
    source: Rc<Source<'a>>,
    stages: Vec<Stage<'a>>,
}

impl<'a> Sequence<'a> {
    pub fn of(source: Source<'a>) -> Self {
        Self { source: source.into(), stages: Vec::new() }
    }
}

impl<'a> Lowering<'a> {
    /// `into_iter`
    pub(super) fn sequence(&mut self, value: Value<'a>, span: Span) -> Outcome<Sequence<'a>> {
        let value =
            if let Value::Reference(_) = value { Value::Slice(self.as_slice(value, span)?.borrowed()) } else { value };
        Ok(Sequence::of(match self.kept("bound", value, false, span)? {
            Value::Iterator(sequence) => return Ok(sequence),
            Value::Range(Range { start: Some(start), end: Some(end), is_closed })
                if self.scalar(start.class).is_int() =>
            {
                let [first, end] = [start.expr, end.expr].map(|it| cast(&it, self.scalar(start.class)));
                Source::Range { start: first, end, class: start.class, is_closed, span }
            }
            Value::Slice(array) if array.is_array() => {
                Source::Copied(Sequence::of(Source::Elements(array, span)), span)
            }
            Value::Slice(slice) => Source::Elements(slice, span),
            _ => {
                return refuse(
                    span,
                    format!("`{}` is not a range with both ends, a slice or an iterator over those", shown(span)),
                );
            }
        }))
    }

    /// It is not positive if there is no item.
    fn length(&mut self, sequence: &Sequence<'a>) -> Outcome<Expr> {
        Ok(match &*sequence.source {
            Source::Range { start, end, is_closed, span, .. } => {
                let (start, end) = (self.moderate(start.clone(), *span)?, self.moderate(end.clone(), *span)?);
                apply(&apply(&end, Op::Sub, &start), Op::Add, &count((*is_closed).into()))
            }
            Source::Elements(slice, _) => slice.length.clone(),
            Source::Chunks { slice, size, is_exact: true } => apply(&slice.length, Op::Div, size),
            Source::Chunks { slice, size, .. } => divided_up(&slice.length, size),
            Source::Windows(slice, size) => apply(&apply(&slice.length, Op::Sub, size), Op::Add, &count(1)),
            Source::Zip(a, b) => apply(&self.length(a)?, Op::Min, &self.length(b)?),
            Source::Enumerate(inner) | Source::Copied(inner, _) => self.length(inner)?,
            Source::Picked { length, .. } => length.clone(),
        })
    }

    fn item(&mut self, sequence: &Sequence<'a>, at: &Expr) -> Outcome<Value<'a>> {
        Ok(match &*sequence.source {
            Source::Range { start, class, .. } => {
                Value::number(apply(start, Op::Add, &cast(at, start.scalar())), *class)
            }
            Source::Elements(slice, span) => Self::borrow(self.element(slice, at, *span)),
            Source::Chunks { slice, size, is_exact } => {
                let first = apply(at, Op::Mul, size);
                let length =
                    if *is_exact { size.clone() } else { apply(size, Op::Min, &apply(&slice.length, Op::Sub, &first)) };
                Value::Slice(self.part(slice, &first, length))
            }
            Source::Windows(slice, size) => Value::Slice(self.part(slice, at, size.clone())),
            Source::Zip(a, b) => Value::Tuple(vec![self.item(a, at)?, self.item(b, at)?]),
            Source::Enumerate(inner) => Value::Tuple(vec![self.size(at), self.item(inner, at)?]),
            Source::Copied(inner, span) => self.item(inner, at).and_then(|item| self.copied(item, *span))?,
            Source::Picked { from, first, step, .. } => {
                self.item(from, &apply(first, Op::Add, &apply(at, Op::Mul, step)))?
            }
        })
    }

    fn copied(&mut self, item: Value<'a>, span: Span) -> Outcome<Value<'a>> {
        let place = self.dereferenced(item, span)?;
        Ok(self.read(&place))
    }

    /// A loop with a label and a name for its counter.
    pub(super) fn for_each(
        &mut self,
        sequence: &Sequence<'a>,
        (label, name): (Option<String>, &str),
        header: Span,
        body: impl FnOnce(&mut Self, Value<'a>) -> Outcome<Value<'a>>,
    ) -> Outcome<Value<'a>> {
        // The commonest loop is counted as it is written, for any bounds.
        let (start, end, class) = match &*sequence.source {
            Source::Range { start, end, class, is_closed: false, .. } => (start.clone(), end.clone(), Some(*class)),
            _ => (count(0), self.length(sequence)?, None),
        };
        let (end, counter) =
            (self.writer.fix("end", end), self.writer.variable(if class.is_some() { name } else { "item" }, start));
        let at = Expr::from(counter);
        let test = |this: &mut Self, exit| {
            this.writer.leave_unless(apply(&at, Op::Lt, &end), exit);
            Ok(())
        };
        let iteration = |this: &mut Self| {
            let mut item =
                class.map_or_else(|| this.item(sequence, &at), |class| Ok(Value::number(at.clone(), class)))?;
            let skip = this.writer.function.label();
            let outer = this.writer.open();
            for stage in &sequence.stages {
                match stage {
                    Stage::Copied => item = this.copied(item, header)?,
                    Stage::Map(function) => item = this.apply(function, vec![item], header)?,
                    Stage::Filter(function) => {
                        item = this.kept("item", item, false, header)?;
                        let is_kept =
                            this.apply(function, vec![Self::borrow(Place::Variable(item.clone().into()))], header)?;
                        let is_kept = this.as_class(is_kept, Class::BOOL, header)?;
                        this.writer.leave_unless(is_kept, skip);
                    }
                }
            }
            body(this, item)?;
            this.writer.close_branch(outer, skip);
            Ok(Value::UNIT)
        };
        let step = |this: &mut Self| {
            this.writer.assign(counter, apply(&at, Op::Add, &like(&at, 1)));
            Ok(())
        };
        self.writer.counters.push(counter);
        self.repeat(label, header, test, iteration, step)?;
        self.writer.counters.pop();
        Ok(Value::UNIT)
    }

    pub(super) fn iterator_method(&mut self, mut sequence: Sequence<'a>, method: Method<'a>) -> Outcome<Value<'a>> {
        let (name, span, is_plain) = (method.name.as_str(), method.span, sequence.stages.is_empty());
        let source = match (name, &method.arguments[..]) {
            ("into_iter", []) => return Ok(Value::Iterator(sequence)),
            ("copied" | "cloned", []) if is_plain => Source::Copied(sequence, span),
            ("map" | "filter", [_]) | ("copied" | "cloned", []) => {
                let stage = if name == "map" { Stage::Map } else { Stage::Filter };
                sequence.stages.push(method.arguments.first().cloned().map_or(Stage::Copied, stage));
                return Ok(Value::Iterator(sequence));
            }
            ("sum" | "product" | "count" | "fold" | "for_each" | "any" | "all", _) => {
                return self.consume(&sequence, &method);
            }
            ("zip" | "enumerate" | "rev" | "step_by" | "skip" | "take" | "len", _) if !is_plain => {
                return refuse(method.name_span, format!("`{name}` must come before any `map` or `filter`"));
            }
            ("zip", [other]) => match self.sequence(other.clone(), span)? {
                other if other.stages.is_empty() => Source::Zip(sequence, other),
                _ => return refuse(method.name_span, "`zip` must come before any `map` or `filter`"),
            },
            ("enumerate", []) => Source::Enumerate(sequence),
            ("len", []) => return self.length(&sequence).map(|length| self.size(&apply(&length, Op::Max, &count(0)))),
            ("rev" | "step_by" | "skip" | "take", _) => {
                let all = self.length(&sequence)?;
                let all = self.writer.fix("length", all);
                let (first, step, length) = match name {
                    "rev" => (apply(&all, Op::Sub, &count(1)), count(u64::MAX), all),
                    "step_by" => self.stride(&method).map(|step| (count(0), step.clone(), divided_up(&all, &step)))?,
                    "skip" => {
                        self.amount(&method).map(|first| (first.clone(), count(1), apply(&all, Op::Sub, &first)))?
                    }
                    _ => (count(0), count(1), apply(&all, Op::Min, &self.amount(&method)?)),
                };
                // Sums of several stay far from overflow.
                let length = if name == "skip" { apply(&length, Op::Max, &count(0)) } else { length };
                Source::Picked { from: sequence, first, step, length }
            }
            _ => return method.unknown("an iterator"),
        };
        Ok(Value::Iterator(Sequence::of(source)))
    }

    fn consume(&mut self, sequence: &Sequence<'a>, method: &Method<'a>) -> Outcome<Value<'a>> {
        let (name, span, header) = (method.name.as_str(), method.span, method.name_span);
        let total = match (name, &method.arguments[..]) {
            ("for_each", [_]) => Value::UNIT,
            ("fold", [first, _]) => first.clone(),
            ("count", []) => self.size(&count(0)),
            ("any" | "all", [_]) => Value::truth(Expr::bool(name == "all")),
            ("sum" | "product", []) => {
                let class = self.classes.of_conversion(header, Scalar::I32);
                let ty = self.scalar(class);
                Value::number(
                    if name == "sum" && ty.is_float() {
                        Expr::float(ty, -0.0)
                    } else {
                        Expr::int(ty, (name == "product").into())
                    },
                    class,
                )
            }
            _ => return method.unknown("an iterator"),
        };
        let total = Place::Variable(self.kept(name, total, true, span)?.into());
        let (exit, outer) = (self.writer.function.label(), self.writer.open());
        self.for_each(sequence, (None, "item"), header, |this, item| {
            let so_far = this.read(&total);
            let next = match (name, method.arguments.last()) {
                ("fold", Some(function)) => this.apply(function, vec![so_far, item], span)?,
                (_, Some(function)) => this.apply(function, vec![item], span)?,
                (_, None) => {
                    let so_far = this.as_number(so_far, span)?;
                    let term = if name == "count" {
                        Number { expr: like(&so_far.expr, 1), ..so_far }
                    } else {
                        this.as_number(item, span)?
                    };
                    Value::Number(this.operate(
                        so_far,
                        if name == "product" { Op::Mul } else { Op::Add },
                        term,
                        span,
                    )?)
                }
            };
            if let "any" | "all" = name {
                let is_over = apply(&this.as_class(next, Class::BOOL, span)?, Op::Xor, &Expr::bool(name == "all"));
                let before = this.writer.open();
                this.write(&total, Value::truth(Expr::bool(name == "any")), span)?;
                this.writer.emit(Stmt::Break(exit));
                let ending = this.writer.close(before);
                this.writer.emit(Stmt::If(is_over, ending, Vec::new()));
                return Ok(Value::UNIT);
            }
            this.write(&total, next, span).map(|()| Value::UNIT)
        })?;
        self.writer.close_block(outer, exit);
        Ok(self.read(&total))
    }
}

fn divided_up(length: &Expr, size: &Expr) -> Expr {
    apply(&apply(&apply(length, Op::Add, size), Op::Sub, &count(1)), Op::Div, size)
}
