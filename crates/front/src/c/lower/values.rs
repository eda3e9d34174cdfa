//! Values, the places that hold them, and moves between the two.

use loopcast_ir::{Access, Expr, Op, Origin, Scalar, Stmt, Var};

use super::Lowering;
use crate::Checks;
use crate::build::arithmetic::{apply, count};
use crate::c::tokens::Span;
use crate::c::tree::{Outcome, refuse};
use crate::c::types::{Form, Type};

/// The allocation that a pointer may reach. Only checked code has them.
#[derive(Clone)]
pub struct Limits {
    /// The bytes from the allocation's start to the pointer's view.
    pub before: Expr,
    /// The size of the allocation.
    pub bytes: Expr,
    /// Its length in elements, while the pointer is at its start and has their type.
    pub length: Option<Expr>,
    /// The array, where it is always the same one.
    pub name: Option<String>,
}

impl Limits {
    pub fn of_object(name: &str, bytes: Expr) -> Self {
        Self { before: count(0), bytes, length: None, name: Some(name.to_owned()) }
    }
}

/// An address, with its offset kept apart for as long as possible.
#[derive(Clone)]
pub struct Pointer {
    pub view: Expr,
    pub offset: Expr,
    pub limits: Option<Limits>,
}

impl Pointer {
    pub fn new(view: impl Into<Expr>, limits: Option<Limits>) -> Self {
        Self { view: view.into(), offset: count(0), limits }
    }

    pub fn moved(&self, bytes: &Expr) -> Self {
        let limits = self.limits.clone().map(|limits| Limits { length: None, ..limits });
        Self { view: self.view.clone(), offset: apply(&self.offset, Op::Add, bytes), limits }
    }

    /// The same address, as the start of an object of so many bytes.
    pub fn part(self, bytes: Expr) -> Self {
        let before = apply(&count(0), Op::Sub, &self.offset);
        Self { limits: self.limits.map(|_| Limits { before, bytes, length: None, name: None }), ..self }
    }

    pub fn address(&self) -> Expr {
        apply(&self.view, Op::Offset, &self.offset)
    }
}

#[derive(Clone)]
pub enum Value {
    Void,
    Number(Expr),
    Pointer(Pointer),
    /// A struct or union, by the address of its bytes.
    Record(Pointer),
}

impl Value {
    pub fn zero(scalar: Scalar) -> Self {
        let zero = Expr::int(scalar, 0);
        let nothing = Limits { before: count(0), bytes: count(0), length: None, name: None };
        if scalar == Scalar::Ptr { Self::Pointer(Pointer::new(zero, Some(nothing))) } else { Self::Number(zero) }
    }

    pub fn scalar(&self, span: Span) -> Outcome<Expr> {
        match self {
            Self::Number(value) => Ok(value.clone()),
            Self::Pointer(pointer) => Ok(pointer.address()),
            Self::Void | Self::Record(_) => refuse(span, "it uses a value that is not a number as one"),
        }
    }
}

/// A variable, and for a checked pointer, those of its limits `before` and `bytes`.
#[derive(Clone, Copy)]
pub struct Slot {
    pub var: Var,
    pub limits: Option<(Var, Var)>,
}

impl Slot {
    pub fn value(self) -> Value {
        if self.var.ty.scalar != Scalar::Ptr {
            return Value::Number(self.var.into());
        }
        let limits = self.limits.map(|(before, bytes)| Limits {
            before: before.into(),
            bytes: bytes.into(),
            length: None,
            name: None,
        });
        Value::Pointer(Pointer::new(self.var, limits))
    }
}

#[derive(Clone)]
pub enum Place {
    Register(Slot),
    Memory(Pointer),
}

impl Lowering<'_, '_> {
    pub(super) fn slot(&mut self, name: &str, scalar: Scalar) -> Slot {
        let var = self.function.var(name, scalar);
        let mut limit = |part: &str| self.function.var(format!("{name}_{part}"), Scalar::I64);
        Slot {
            var,
            limits: (scalar == Scalar::Ptr && self.checks == Checks::On).then(|| (limit("before"), limit("bytes"))),
        }
    }

    /// A new variable with this value, which it keeps.
    pub(super) fn temporary(&mut self, name: &str, value: Expr) -> Expr {
        let var = self.function.var(name, value.ty());
        self.fixed.insert(var);
        self.emit(Stmt::Assign(var, value));
        var.into()
    }

    /// Whether an expression is trivial, and will mean the same later.
    fn is_fixed(&self, value: &Expr) -> bool {
        match (value.as_op(), value.as_var()) {
            (Some((Op::Cast, [operand])), _) => self.is_fixed(operand),
            (_, Some(var)) => self.fixed.contains(&var),
            _ => matches!(value.kind(), loopcast_ir::Kind::Const(_)),
        }
    }

    /// The present value of an expression, whatever happens later.
    pub(super) fn hold(&mut self, name: &str, value: &Expr) -> Expr {
        if self.is_fixed(value) { value.clone() } else { self.temporary(name, value.clone()) }
    }

    /// An expression that may be repeated without repeating a load.
    pub(super) fn loaded(&mut self, name: &str, value: Expr) -> Expr {
        if value.loads() { self.temporary(name, value) } else { value }
    }

    /// The present value, whatever happens later. A record stays where it is.
    pub(super) fn snapshot(&mut self, name: &str, value: Value) -> Value {
        match value {
            Value::Number(number) => Value::Number(self.hold(name, &number)),
            Value::Pointer(Pointer { view, offset, limits }) => {
                let offset = self.hold(&format!("{name}_offset"), &offset);
                let limits = limits.map(|limits| Limits {
                    before: self.hold(&format!("{name}_before"), &limits.before),
                    bytes: self.hold(&format!("{name}_bytes"), &limits.bytes),
                    ..limits
                });
                Value::Pointer(Pointer { view: self.hold(name, &view), offset, limits })
            }
            Value::Void | Value::Record(_) => value,
        }
    }

    /// A scalar that was not made from other pointers.
    pub(super) fn value_from(&mut self, value: Expr) -> Value {
        if value.scalar() != Scalar::Ptr {
            return Value::Number(value);
        }
        let view = self.temporary("pointer", value);
        let limits = self.allocation_limits(&view);
        Value::Pointer(Pointer::new(view, limits))
    }

    /// Asks the runtime for the limits of a pointer.
    pub(super) fn allocation_limits(&mut self, pointer: &Expr) -> Option<Limits> {
        (self.checks == Checks::On).then(|| {
            let start = self.temporary("start", Expr::op(Op::AllocationStart, [pointer.clone()]));
            let end = Expr::op(Op::AllocationEnd, [pointer.clone()]);
            let before = self.temporary("before", pointer.with(Op::Distance, &start));
            Limits { before, bytes: self.temporary("bytes", end.with(Op::Distance, &start)), length: None, name: None }
        })
    }

    pub(super) fn access(&mut self, pointer: &Pointer, origin: Origin) -> Access {
        let view = pointer.view.as_var().map_or_else(|| self.temporary("pointer", pointer.view.clone()), Expr::from);
        Access { origin, ..Access::new(view, pointer.offset.clone()) }
    }

    pub(super) fn read(&mut self, place: &Place, ty: &Type, span: Span) -> Outcome<Value> {
        match (place, ty.scalar()) {
            (Place::Register(slot), _) => Ok(slot.value()),
            (Place::Memory(pointer), None) => Ok(Value::Record(pointer.clone())),
            (Place::Memory(pointer), Some(scalar)) => {
                let origin = self.origin(span);
                let load = Expr::load(scalar, self.access(pointer, origin));
                Ok(self.value_from(load))
            }
        }
    }

    pub(super) fn write(&mut self, place: &Place, ty: &Type, value: &Value, span: Span) -> Outcome<()> {
        match (place, value) {
            (Place::Register(slot), _) => self.assign(*slot, value, span),
            (Place::Memory(to), Value::Record(from)) => self.copy(to, from, ty, span),
            (Place::Memory(pointer), _) => {
                let origin = self.origin(span);
                let store = Stmt::Store(self.access(pointer, origin), value.scalar(span)?);
                self.emit(store);
                Ok(())
            }
        }
    }

    pub(super) fn assign(&mut self, slot: Slot, value: &Value, span: Span) -> Outcome<()> {
        let mut moves = Vec::new();
        if let (Some((before, bytes)), Value::Pointer(Pointer { view, offset, limits: Some(limits) })) =
            (slot.limits, value)
        {
            let offset = self.loaded("offset", offset.clone());
            moves.push((before, apply(&limits.before, Op::Add, &offset)));
            moves.push((bytes, limits.bytes.clone()));
            moves.push((slot.var, apply(view, Op::Offset, &offset)));
        } else {
            moves.push((slot.var, value.scalar(span)?));
        }
        let changes = moves.into_iter().filter(|(var, value)| value.as_var() != Some(*var));
        self.body.extend(changes.map(|(var, value)| Stmt::Assign(var, value)));
        Ok(())
    }

    /// A place for the result of a call or a choice; none for `void`.
    pub(super) fn result_place(&mut self, name: &str, ty: &Type, span: Span) -> Outcome<Option<Place>> {
        Ok(match ty.scalar() {
            _ if ty.form == Form::Void => None,
            Some(scalar) => Some(Place::Register(self.slot(name, scalar))),
            None => Some(Place::Memory(self.allocate(name, ty, span)?)),
        })
    }
}
