//! Indexing, and the methods of slices and arrays.

use loopcast_front::build::arithmetic::{apply, cast, count};
use loopcast_ir::{Expr, Op, Scalar};
use proc_macro2::Span;
use syn::spanned::Spanned;

use super::Lowering;
use super::calls::Method;
use super::iterators::{Sequence, Source};
use super::values::{Owner, Place, Range, Slice, Value};
use crate::text::{Outcome, shown};
use crate::types::{Class, Stored};

impl<'a> Lowering<'a> {
    /// The elements from an `I64` index on.
    pub(super) fn part(&self, slice: &Slice, first: &Expr, length: Expr) -> Slice {
        let start = slice.start.moved(&apply(first, Op::Mul, &count(self.classes.bytes(&slice.element))));
        Slice { start, length, element: slice.element.clone(), owner: Owner::Other }
    }

    /// The one at an index that is in bounds.
    pub(super) fn element(&self, slice: &Slice, index: &Expr, span: Span) -> Place<'a> {
        let start = self.part(slice, index, count(1)).start;
        match &slice.element {
            Stored::Number(class) => Place::Memory(start, *class, span),
            Stored::Array(element, length) => Place::Variable(
                Value::Slice(Slice {
                    start,
                    length: count(*length),
                    element: (**element).clone(),
                    owner: Owner::Place,
                })
                .into(),
            ),
        }
    }

    fn position(&mut self, value: Value<'a>, span: Span) -> Outcome<Expr> {
        let position = self.as_class(value, Class::USIZE, span)?;
        Ok(cast(&self.writer.shared("position", position), Scalar::I64))
    }

    pub(super) fn index(&mut self, it: &'a syn::ExprIndex, is_mutable: bool) -> Outcome<Place<'a>> {
        let (whole, span) = (self.in_place(&it.expr, is_mutable)?, it.span());
        let mut whole = self.referent(whole);
        let index = self.after(&mut whole, |this| this.value(&it.index))?;
        let slice = self.as_slice(whole, it.expr.span())?;
        let Value::Range(Range { start, end, is_closed }) = index else {
            let index = self.as_class(index, Class::USIZE, it.index.span())?;
            let index = self.writer.checked_index(index, &slice.length, &shown(it.expr.span()), &self.text.site(span));
            return Ok(self.element(&slice, &index, span));
        };
        let start = start.map_or(Ok(count(0)), |it| self.position(Value::Number(it), span))?;
        let last = end.map(|it| self.position(Value::Number(it), span)).transpose()?;
        let end = last.clone().map_or(slice.length.clone(), |last| apply(&last, Op::Add, &count(is_closed.into())));
        // The greatest `usize` would wrap to an end of 0.
        self.ensure_rising(&[&count(0), last.as_ref().unwrap_or(&count(0))], span);
        self.ensure_rising(&[&count(0), &start, &end, &slice.length], span);
        let part = self.part(&slice, &start, apply(&end, Op::Sub, &start));
        Ok(Place::Variable(Value::Slice(Slice { owner: Owner::Place, ..part }).into()))
    }

    fn ensure_rising(&mut self, positions: &[&Expr], span: Span) {
        let holds = positions
            .windows(2)
            .fold(Expr::bool(true), |all, pair| apply(&all, Op::And, &apply(pair[0], Op::Le, pair[1])));
        self.check(holds, span, "a range is out of bounds");
    }

    /// The length of a chunk or a step, as `I64`.
    pub(super) fn stride(&mut self, method: &Method<'a>) -> Outcome<Expr> {
        let stride = self.amount(method)?;
        self.check(apply(&count(1), Op::Le, &stride), method.span, "a size is zero");
        Ok(stride)
    }

    /// A number of elements, as `I64`.
    pub(super) fn amount(&mut self, method: &Method<'a>) -> Outcome<Expr> {
        let amount = self.argument(method, 0, Class::USIZE)?;
        self.moderate(amount, method.span)
    }

    /// An integer as an `I64` that stays as it is, and to which another such can be added.
    pub(super) fn moderate(&mut self, value: Expr, span: Span) -> Outcome<Expr> {
        // Analysis can move a test of this size out of a loop.
        const LIMIT: u64 = 1 << 39;
        let (ty, value) = (value.scalar(), self.writer.fix("bound", cast(&value, Scalar::I64)));
        if ty.bits() == 64 {
            let least = count(if ty.is_signed() { LIMIT.wrapping_neg() } else { 0 });
            let holds = apply(&apply(&least, Op::Le, &value), Op::And, &apply(&value, Op::Le, &count(LIMIT)));
            self.check(holds, span, "a number beyond 2^39 is not supported");
        }
        Ok(value)
    }

    pub(super) fn slice_method(&mut self, slice: Slice, method: Method<'a>) -> Outcome<Value<'a>> {
        let (span, name) = (method.span, method.name.as_str());
        if name == "into_iter" {
            return self.sequence(Value::Slice(slice), span).map(Value::Iterator);
        }
        let slice = self.kept("slice", Value::Slice(slice.borrowed()), false, span)?;
        let slice = self.as_slice(slice, span)?;
        let pieces = |source| Ok(Value::Iterator(Sequence::of(source)));
        match (name.trim_end_matches("_mut"), &method.arguments[..]) {
            ("len", []) => Ok(self.size(&slice.length)),
            ("is_empty", []) => Ok(Value::truth(apply(&slice.length, Op::Le, &count(0)))),
            ("as_slice" | "as_mut_slice", []) => Ok(Value::Slice(slice)),
            ("as_flattened", []) if let Stored::Array(element, length) = &slice.element => Ok(Value::Slice(Slice {
                length: apply(&slice.length, Op::Mul, &count(*length)),
                element: (**element).clone(),
                ..slice.clone()
            })),
            ("iter", []) => pieces(Source::Elements(slice, span)),
            ("chunks", [_]) => pieces(Source::Chunks { slice, size: self.stride(&method)?, is_exact: false }),
            ("chunks_exact", [_]) => pieces(Source::Chunks { slice, size: self.stride(&method)?, is_exact: true }),
            ("windows", [_]) => pieces(Source::Windows(slice, self.stride(&method)?)),
            ("split_at", [middle]) => {
                let middle = self.position(middle.clone(), span)?;
                self.ensure_rising(&[&count(0), &middle, &slice.length], span);
                let rest = self.part(&slice, &middle, apply(&slice.length, Op::Sub, &middle));
                Ok(Value::Tuple([self.part(&slice, &count(0), middle), rest].map(Value::Slice).into()))
            }
            ("fill", [value]) => self.fill(&slice, value.clone(), span).map(|()| Value::UNIT),
            ("copy_from_slice" | "clone_from_slice", [source]) => {
                let source = self.as_slice(source.clone(), span)?.borrowed();
                let source =
                    self.kept("source", Value::Slice(source), false, span).and_then(|it| self.as_slice(it, span))?;
                self.classes.unify_stored(&slice.element, &source.element, span)?;
                self.check(apply(&slice.length, Op::Eq, &source.length), span, "the lengths differ");
                self.copy(&slice.start, &source, span);
                Ok(Value::UNIT)
            }
            ("swap", [a, b]) => {
                let mut places = Vec::new();
                for index in [a, b] {
                    let index = self.position(index.clone(), span)?;
                    let index = self.writer.checked_index(index, &slice.length, "the slice", &self.text.site(span));
                    places.push(self.element(&slice, &index, span));
                }
                self.swap(&places[0], &places[1], span)
            }
            _ => method.unknown("a slice"),
        }
    }

    pub(super) fn contains(&mut self, range: &Range, method: &Method<'a>) -> Outcome<Value<'a>> {
        let mut holds = Expr::bool(true);
        for (bound, is_start) in [(&range.start, true), (&range.end, false)] {
            let Some(bound) = bound else { continue };
            let item = self.argument(method, 0, bound.class)?;
            let limit = cast(&bound.expr, item.scalar());
            let test = if is_start {
                apply(&limit, Op::Le, &item)
            } else {
                apply(&item, if range.is_closed { Op::Le } else { Op::Lt }, &limit)
            };
            holds = apply(&holds, Op::And, &test);
        }
        Ok(Value::truth(holds))
    }
}
