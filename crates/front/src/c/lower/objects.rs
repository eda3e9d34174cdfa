//! Variables: those that the code declares, constant tables, and those from outside.

use std::collections::HashMap;

use loopcast_ir::{self as ir, Op, Table};

use super::memory::Purpose;
use super::values::{Place, Pointer, Value};
use super::{Binding, Import, Lowering};
use crate::build::arithmetic::count;
use crate::c::scope::Symbol;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, ObjectId, Outcome, Storage, refuse};
use crate::c::types::{Form, Length};

/// A nest is passed a larger constant array, if it can be.
const MOST_BYTES_IN_A_NESTS_TABLE: u64 = 1 << 16;
const MOST_BYTES_IN_A_TABLE: u64 = 1 << 24;
/// A longer constant initialiser is copied from a table.
const MOST_VALUES_STORED_SINGLY: usize = 64;

impl Lowering<'_, '_> {
    pub(super) fn declare(&mut self, id: ObjectId) -> Outcome<()> {
        let object = self.program[id].clone();
        let span = Span::token(object.at);
        if object.outlives_call() || self.table_size(id).is_some() || self.derivation(id).is_some() {
            return Ok(());
        }
        match (object.ty.scalar(), object.initializer.as_deref().map(Vec::as_slice)) {
            (Some(scalar), values) if !object.escapes => {
                let value = match values {
                    Some([.., (_, value)]) => self.value(value)?,
                    _ => Value::zero(scalar),
                };
                let binding = self.bind(id, value, span)?;
                self.bindings.insert(id, binding);
                Ok(())
            }
            _ => {
                let pointer = self.allocate(&object.name, &object.ty, span)?;
                self.bindings.insert(id, Binding::Place(Place::Memory(pointer.clone())));
                if object.initializer.is_some() { self.initialize(id, &pointer) } else { Ok(()) }
            }
        }
    }

    /// Creates a variable with its first value.
    pub(super) fn bind(&mut self, id: ObjectId, value: Value, span: Span) -> Outcome<Binding> {
        let object = self.program[id].clone();
        let place = match (&value, object.ty.scalar()) {
            (Value::Number(number), _) if object.is_stable() => {
                return Ok(Binding::Value(Value::Number(self.temporary(&object.name, number.clone()))));
            }
            (Value::Pointer(_), _) if object.is_stable() => {
                return Ok(Binding::Value(self.snapshot(&object.name, value)));
            }
            (_, Some(scalar)) if !object.escapes => Place::Register(self.slot(&object.name, scalar)),
            _ => Place::Memory(self.allocate(&object.name, &object.ty, span)?),
        };
        self.write(&place, &object.ty, &value, span)?;
        Ok(Binding::Place(place))
    }

    fn initialize(&mut self, id: ObjectId, pointer: &Pointer) -> Outcome<()> {
        let object = self.program[id].clone();
        let (span, values) = (Span::token(object.at), object.initializer.unwrap_or_default());
        if values.len() > MOST_VALUES_STORED_SINGLY
            && let Some(bytes) = self.constant_size(id)
        {
            let table = self.table(id, bytes);
            return self.copy(pointer, &table, &object.ty, span);
        }
        let mut sizes = HashMap::new();
        for (offset, value) in values.iter() {
            if let Kind::Unsupported(obstacle) = &value.kind {
                return Err(obstacle.clone());
            }
            sizes.insert(*offset, self.program.fixed_bytes(&value.ty, value.span)? as i64);
        }
        if !matches!(&values[..], [(_, only)] if only.ty.form == object.ty.form) {
            self.clear(pointer, &object.ty, span, |offset, bytes| sizes.get(&offset).is_some_and(|set| *set >= bytes))?;
        }
        for (offset, expr) in values.iter() {
            let value = self.value(expr)?;
            self.write(&Place::Memory(pointer.moved(&count(*offset))), &expr.ty, &value, span)?;
        }
        Ok(())
    }

    /// The size of an object whose initial bytes are all known.
    fn constant_size(&mut self, id: ObjectId) -> Option<u64> {
        let object = self.program[id].clone();
        let bytes = self.program.bytes(&object.ty, Span::token(object.at)).ok()??;
        let is_constant = object.initializer?.iter().all(|(_, value)| value.as_const().is_some());
        (is_constant && bytes <= MOST_BYTES_IN_A_TABLE).then_some(bytes)
    }

    /// The size of an object in memory that always has its initial bytes.
    fn table_size(&mut self, id: ObjectId) -> Option<u64> {
        let object = &self.program[id];
        let ty = object.ty.innermost();
        (ty.is_const && !ty.is_volatile && !object.fits_register()).then(|| self.constant_size(id))?
    }

    fn table(&mut self, id: ObjectId, size: u64) -> Pointer {
        if !self.tables.contains_key(&id) {
            let object = self.program[id].clone();
            let mut bytes = vec![0; size as usize];
            for (offset, value) in object.initializer.iter().flat_map(|values| values.iter()) {
                if let Some((ir::Kind::Const(bits), scalar)) = value.as_const().map(|it| (it.kind(), it.scalar())) {
                    let width = self.function.bytes_of(scalar) as usize;
                    bytes[*offset as usize..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
                }
            }
            let view = self.view(&object.name, &count(size));
            self.function.tables.push(Table { view, bytes });
            self.tables.insert(id, view);
        }
        self.object_pointer(self.tables[&id], count(size))
    }

    /// The expression of a variable length, if it still gives that length wherever the length is in scope.
    pub(super) fn derivation(&self, id: ObjectId) -> Option<Expr> {
        let length = Some(&self.program[id]).filter(|object| object.storage == Storage::Length)?;
        let (_, formula) = length.initializer.as_ref()?.first()?;
        let mut holds = true;
        formula.walk(&mut |node| {
            holds &= match node.kind {
                Kind::Object(id) => {
                    let object = &self.program[id];
                    let stays = object.assignments.iter().all(|&at| at < length.at);
                    object.fits_register() && !object.outlives_call() && stays
                }
                Kind::Op(Op::Div | Op::Rem) => node.operands[1].as_int().is_some_and(|divisor| divisor > 0),
                Kind::Const(_) | Kind::Read | Kind::Op(_) => true,
                _ => false,
            }
        });
        holds.then(|| formula.clone())
    }

    pub(super) fn length(&mut self, length: Length, span: Span) -> Outcome<ir::Expr> {
        match length {
            Length::Unknown => refuse(span, "it uses an array of unknown length as a whole"),
            Length::Fixed(length) => Ok(count(length)),
            Length::Variable(id) => {
                let variable = Expr::new(ir::Scalar::I64, Kind::Object(id), [], span);
                let formula = self.derivation(id).unwrap_or_else(|| variable.wrapped(ir::Scalar::I64, Kind::Read));
                self.number(&formula)
            }
        }
    }

    pub(super) fn object(&mut self, id: ObjectId, purpose: Purpose, span: Span) -> Outcome<Place> {
        if let Some(bytes) = self.table_size(id) {
            // A table is a copy, so its address is not the one that the rest of the program knows.
            let will_do = purpose == Purpose::Access && bytes <= MOST_BYTES_IN_A_NESTS_TABLE;
            if will_do || self.argument(id).is_none() {
                self.table_address = self.table_address.or((purpose == Purpose::Address).then_some(span));
                return Ok(Place::Memory(self.table(id, bytes)));
            }
        }
        match self.bindings.get(&id) {
            Some(Binding::Place(place)) => Ok(place.clone()),
            Some(_) => {
                refuse(span, format!("it uses `{}` in a way that loopcast does not follow", self.program[id].name))
            }
            None if self.surroundings.is_some() => self.import(id, span),
            None => self.create_static(id, span),
        }
    }

    /// Gives a whole function its own file-scope or static variable.
    fn create_static(&mut self, id: ObjectId, span: Span) -> Outcome<Place> {
        let object = self.program[id].clone();
        if object.storage != Storage::Static {
            return refuse(span, format!("it uses `{}`, which is not defined in this file", object.name));
        }
        let stays = object.ty.innermost().is_const || object.fits_register() && object.assignments.is_empty();
        if !stays {
            self.state.get_or_insert((id, span));
        }
        let counters = std::mem::take(&mut self.counters);
        let (creation, place) = self.capture(Vec::new(), |this| match object.ty.scalar() {
            Some(scalar) if !object.escapes => Ok(Place::Register(this.slot(&object.name, scalar))),
            _ => this.allocate(&object.name, &object.ty, span).map(Place::Memory),
        })?;
        self.statics.extend(creation);
        self.bindings.insert(id, Binding::Place(place.clone()));
        let (initialization, ()) = self.capture(Vec::new(), |this| match &place {
            Place::Memory(pointer) => this.initialize(id, pointer),
            Place::Register(slot) => {
                let first = object.initializer.as_ref().and_then(|values| values.last());
                let value = first.map_or(Ok(Value::zero(slot.var.ty.scalar)), |(_, value)| this.value(value))?;
                this.assign(*slot, &value, span)
            }
        })?;
        self.statics.extend(initialization);
        self.counters = counters;
        Ok(place)
    }

    /// The C expression by which the code around a nest can pass it an object.
    fn argument(&self, id: ObjectId) -> Option<String> {
        let (around, object) = (self.surroundings.as_ref()?, &self.program[id]);
        if let Some((measure, at)) = &object.measure {
            let name = self.program.unit.tokens.word(*at);
            return around.scope.find(name).filter(|entry| entry.at == *at).map(|_| measure.clone());
        }
        let is_visible = match around.scope.find(&object.name) {
            Some(entry) => matches!(entry.symbol, Symbol::Object(found) if found == id),
            None => {
                let at_file_scope = self.program.unit.items.names.get(&object.name);
                at_file_scope.is_some_and(|found| found.first == object.at && found.first < around.span.start)
            }
        };
        match object.ty.form {
            _ if !is_visible => None,
            Form::Pointer(_) if !object.escapes => Some(format!("(void *){}", object.name)),
            _ if object.fits_register() => Some(object.name.clone()),
            _ => (object.storage != Storage::Register).then(|| format!("(void *)&{}", object.name)),
        }
    }

    fn import(&mut self, id: ObjectId, span: Span) -> Outcome<Place> {
        let object = self.program[id].clone();
        let Some(argument) = self.argument(id) else {
            return refuse(
                span,
                format!("it uses `{}`, which cannot be named or passed from where the loop starts", object.name),
            );
        };
        let (entry, (var, place)) = self.capture(Vec::new(), |this| match (&object.ty.form, object.ty.scalar()) {
            (_, Some(scalar)) if !object.escapes => {
                let slot = this.slot(&object.name, scalar);
                if slot.limits.is_some() {
                    let limits = this.allocation_limits(&slot.var.into());
                    this.assign(slot, &Value::Pointer(Pointer::new(slot.var, limits)), span)?;
                }
                let in_nest = |at: &usize| this.surroundings.as_ref().is_some_and(|it| it.span.range().contains(at));
                if !object.outlives_call() && !object.assignments.iter().any(in_nest) {
                    this.fixed.extend(slot.limits.into_iter().flat_map(<[_; 2]>::from).chain([slot.var]));
                }
                Ok((slot.var, Place::Register(slot)))
            }
            (Form::Array(_, Length::Unknown), _) => {
                let view = this.function.var(&object.name, ir::Scalar::Ptr);
                this.fixed.insert(view);
                Ok((view, Place::Memory(Pointer::new(view, this.allocation_limits(&view.into())))))
            }
            _ => {
                let bytes = this.size_of(&object.ty, span)?;
                let view = this.view(&object.name, &bytes);
                Ok((view, Place::Memory(this.object_pointer(view, bytes))))
            }
        })?;
        self.imports.push(Import { object: id, var, argument, entry });
        self.bindings.insert(id, Binding::Place(place.clone()));
        Ok(place)
    }
}
