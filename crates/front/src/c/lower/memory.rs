//! Subscripts, members, local memory, and copies of whole aggregates.

use loopcast_ir::{self as ir, Op, Origin, Scalar};

use super::values::{Limits, Place, Pointer, Value};
use super::{Binding, Lowering};
use crate::Checks;
use crate::build::arithmetic::{apply, count};
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, Outcome, refuse};
use crate::c::types::{Form, Length, Type};

/// A larger array is copied or cleared by a loop.
const MOST_BYTES_UNROLLED: u64 = 128;

/// What is done with a place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Access,
    /// Only its address is taken, which may be out of bounds.
    Address,
}

/// Is given the type and offset of each scalar in an aggregate.
type Visitor<'a, 'p, 'u> = dyn FnMut(&mut Lowering<'p, 'u>, Scalar, &ir::Expr) + 'a;

impl<'p, 'u> Lowering<'p, 'u> {
    pub(super) fn size_of(&mut self, ty: &Type, span: Span) -> Outcome<ir::Expr> {
        match (self.program.bytes(ty, span)?, &ty.form) {
            (None, Form::Array(element, length)) => {
                Ok(apply(&self.length(*length, span)?, Op::Mul, &self.size_of(element, span)?))
            }
            (bytes, _) => Ok(count(bytes.unwrap_or_default())),
        }
    }

    /// The size of what a pointer points at.
    pub(super) fn stride(&mut self, pointer: &Expr) -> Outcome<ir::Expr> {
        self.size_of(pointer.ty.pointee().unwrap_or(&pointer.ty), pointer.span)
    }

    /// Memory that lasts until the end of the present list.
    pub(super) fn allocate(&mut self, name: &str, ty: &Type, span: Span) -> Outcome<Pointer> {
        let bytes = self.size_of(ty, span)?;
        let bytes = self.hold(&format!("{name}_bytes"), &bytes);
        self.check_size(name, &bytes, span);
        let view = self.view(name, &bytes);
        self.emit(ir::Stmt::Local(view, bytes.clone(), Vec::new()));
        Ok(self.object_pointer(view, bytes))
    }

    /// A variable for the start of an object.
    pub(super) fn view(&mut self, name: &str, bytes: &ir::Expr) -> ir::Var {
        let view = self.function.var(name, Scalar::Ptr);
        self.function[view].object_bytes = bytes.as_int().map(|bytes| bytes as u64);
        self.fixed.insert(view);
        view
    }

    pub(super) fn object_pointer(&self, view: ir::Var, bytes: ir::Expr) -> Pointer {
        Pointer::new(view, (self.checks == Checks::On).then(|| Limits::of_object(&self.function[view].name, bytes)))
    }

    pub(super) fn place(&mut self, expr: &Expr, purpose: Purpose) -> Outcome<Place> {
        if purpose == Purpose::Access && expr.ty.is_volatile {
            let text = &self.sites.site(expr.span).text;
            return refuse(expr.span, format!("`{text}` is volatile or atomic"));
        }
        if let Some(&Binding::Reference(slot)) = expr.as_dereference().and_then(|id| self.bindings.get(&id)) {
            return Ok(Place::Register(slot));
        }
        self.deeper(expr.span, |this| match (&expr.kind, &expr.operands[..]) {
            (Kind::Object(id), creation) => {
                creation.iter().try_for_each(|effect| this.effect(effect))?;
                this.object(*id, purpose, expr.span)
            }
            (Kind::Element, [base, index]) => this.element(expr, base, index, purpose).map(Place::Memory),
            (Kind::Member { offset, .. }, [record]) => {
                Ok(Place::Memory(this.memory(record, purpose)?.moved(&count(*offset))))
            }
            _ => match this.value(expr)? {
                Value::Record(pointer) => Ok(Place::Memory(pointer)),
                _ => refuse(expr.span, "it uses a value as a place"),
            },
        })
    }

    pub(super) fn memory(&mut self, expr: &Expr, purpose: Purpose) -> Outcome<Pointer> {
        match self.place(expr, purpose)? {
            Place::Memory(pointer) => Ok(pointer),
            Place::Register(_) => refuse(expr.span, "it takes the address of a variable that has none"),
        }
    }

    fn element(&mut self, element: &Expr, base: &Expr, index: &Expr, purpose: Purpose) -> Outcome<Pointer> {
        let array = base.operands.first().filter(|_| matches!(base.kind, Kind::Decay));
        let pointer = match array {
            Some(array) => self.memory(array, purpose)?,
            None => self.pointer(base)?,
        };
        let (mut index, stride) = (self.number(index)?, self.stride(base)?);
        if purpose == Purpose::Access {
            let length = array.and_then(|array| self.declared_length(array));
            if self.checks == Checks::On || length.is_some() {
                index = self.loaded("index", index);
            }
            match length {
                Some(length) => {
                    let length = self.length(length, element.span)?;
                    self.bound_by_length(element, &index, &length);
                }
                None => self.bound_by_limits(element, &pointer, &index, &stride),
            }
        }
        if self.checks == Checks::Off {
            self.note_declared_bytes(base, &pointer, &stride);
        }
        Ok(pointer.moved(&apply(&index, Op::Mul, &stride)))
    }

    /// Notes the size of a parameter that is declared as an array, if the function can have it for nothing.
    fn note_declared_bytes(&mut self, base: &Expr, pointer: &Pointer, stride: &ir::Expr) -> Option<()> {
        let object = Some(&self.program[base.as_read()?]).filter(|object| object.is_stable())?;
        let Form::Array(_, length) = object.declared_as.as_ref()?.form else { return None };
        let view =
            pointer.view.as_var().filter(|view| self.fixed.contains(view) && pointer.offset.as_int() == Some(0))?;
        // The parameter of a helper may be any pointer of its caller.
        (self.function[view].declared_bytes.is_none() && self.function[view].name == object.name).then_some(())?;
        if let Length::Variable(id) = length {
            self.derivation(id)?;
        }
        let (effects, length) = self.capture(Vec::new(), |this| Ok(this.length(length, base.span).ok())).ok()?;
        let bytes = apply(&length.filter(|_| effects.is_empty())?, Op::Mul, stride);
        self.function[view].declared_bytes = Some(bytes);
        Some(())
    }

    /// The length of an array, unless programs commonly run past it on purpose.
    fn declared_length(&self, array: &Expr) -> Option<Length> {
        fn is_first_row(array: &Expr) -> bool {
            matches!(array.kind, Kind::Element)
                && array.operands[1].as_int() == Some(0)
                && match (&array.operands[0].kind, &array.operands[0].operands[..]) {
                    (Kind::Decay, [outer]) => !matches!(outer.kind, Kind::Element) || is_first_row(outer),
                    _ => true,
                }
        }
        let Form::Array(_, length) = array.ty.form else { return None };
        let is_last_member = matches!(array.kind, Kind::Member { is_last: true, .. });
        let is_doubtful = match length {
            Length::Unknown => true,
            Length::Fixed(0 | 1) if is_last_member => true,
            _ => self.checks == Checks::Off && (is_last_member || is_first_row(array)),
        };
        (!is_doubtful).then_some(length)
    }

    pub(super) fn copy(&mut self, to: &Pointer, from: &Pointer, ty: &Type, span: Span) -> Outcome<()> {
        // The copy may overwrite what its own addresses were loaded from.
        let [to, from] =
            [to, from].map(|it| Pointer { offset: self.loaded("offset", it.offset.clone()), ..it.clone() });
        let origin = self.origin(span);
        self.for_each_scalar(ty, &count(0), span, &mut |this, scalar, offset| {
            let value = ir::Expr::load(scalar, this.access(&from.moved(offset), origin.clone()));
            let store = ir::Stmt::Store(this.access(&to.moved(offset), origin.clone()), value);
            this.emit(store);
        })
    }

    /// Sets an object to zero, but for the scalars at whose offset and size `is_set` holds.
    pub(super) fn clear(
        &mut self,
        object: &Pointer,
        ty: &Type,
        span: Span,
        is_set: impl Fn(u64, i64) -> bool,
    ) -> Outcome<()> {
        let object = Pointer { offset: self.loaded("offset", object.offset.clone()), ..object.clone() };
        let origin = self.origin(span);
        self.for_each_scalar(ty, &count(0), span, &mut |this, scalar, offset| {
            if !offset.as_int().is_some_and(|offset| is_set(offset as u64, this.function.bytes_of(scalar))) {
                let store =
                    ir::Stmt::Store(this.access(&object.moved(offset), origin.clone()), ir::Expr::int(scalar, 0));
                this.emit(store);
            }
        })
    }

    fn for_each_scalar(
        &mut self,
        ty: &Type,
        offset: &ir::Expr,
        span: Span,
        visit: &mut Visitor<'_, 'p, 'u>,
    ) -> Outcome<()> {
        let at = |bytes: &ir::Expr| apply(offset, Op::Add, bytes);
        self.deeper(span, |this| match (&ty.form, ty.scalar()) {
            (_, Some(scalar)) => {
                visit(this, scalar, offset);
                Ok(())
            }
            (Form::Array(_, Length::Unknown), _) => Ok(()),
            (Form::Array(element, length), _) => {
                let (times, stride) = (this.length(*length, span)?, this.size_of(element, span)?);
                let mut each = |this: &mut Self, index: &ir::Expr| {
                    this.for_each_scalar(element, &at(&apply(index, Op::Mul, &stride)), span, visit)
                };
                match (this.program.bytes(ty, span)?, length) {
                    (Some(..=MOST_BYTES_UNROLLED), &Length::Fixed(times)) => {
                        (0..times).try_for_each(|index| each(this, &count(index)))
                    }
                    _ => this.repeat(&times, each),
                }
            }
            (Form::Record(id), _) => {
                let layout = this.program.layout(*id, span)?;
                if layout.is_union {
                    let width = layout.alignment.min(8);
                    let word = Type::from(Scalar::int(width as u32 * 8, false));
                    let words = Form::Array(word.into(), Length::Fixed(layout.bytes / width));
                    return this.for_each_scalar(&words.into(), offset, span, visit);
                }
                layout
                    .fields
                    .iter()
                    .try_for_each(|it| this.for_each_scalar(&it.ty, &at(&count(it.offset)), span, visit))
            }
            _ => this.program.bytes(ty, span).map(drop),
        })
    }

    /// A counted loop that has no place in the source.
    fn repeat(&mut self, times: &ir::Expr, each: impl FnOnce(&mut Self, &ir::Expr) -> Outcome<()>) -> Outcome<()> {
        let counter = self.function.var("element", Scalar::I64);
        let index = ir::Expr::from(counter);
        self.emit(ir::Stmt::Assign(counter, count(0)));
        self.block(|this, exit| {
            let body = this.nested(|this| {
                this.emit(ir::Stmt::If(index.with(Op::Lt, times), Vec::new(), vec![ir::Stmt::Break(exit)]));
                each(this, &index)?;
                this.emit(ir::Stmt::Assign(counter, index.with(Op::Add, &count(1))));
                Ok(())
            })?;
            this.emit(ir::Stmt::Loop(Origin::default(), body));
            Ok(())
        })
    }
}
