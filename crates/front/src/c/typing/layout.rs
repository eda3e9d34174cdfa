//! Sizes, alignments and the places of fields.

use std::rc::Rc;

use loopcast_ir::Scalar;

use super::Program;
use crate::c::tokens::Span;
use crate::c::tree::{Outcome, refuse};
use crate::c::types::{Field, Form, Layout, Length, Record, RecordId, Type};

/// Keeps all arithmetic on sizes far from overflow.
const MOST_BYTES: u64 = 1 << 48;

impl Program<'_> {
    pub fn layout(&mut self, id: RecordId, span: Span) -> Outcome<Rc<Layout>> {
        if let Record::Incomplete(Some(item)) = self.records[id.0] {
            self.visit(item);
        }
        match &self.records[id.0] {
            Record::Complete(layout) => Ok(layout.clone()),
            Record::Opaque(reason) => refuse(span, &**reason),
            Record::Incomplete(_) => refuse(span, "it uses a struct whose definition loopcast cannot read"),
        }
    }

    /// A layout, if something has needed it.
    pub fn known_layout(&self, id: RecordId) -> Option<Rc<Layout>> {
        if let Record::Complete(layout) = &self.records[id.0] { Some(layout.clone()) } else { None }
    }

    /// The size of a type, or `None` if it has a variable length.
    pub fn bytes(&mut self, ty: &Type, span: Span) -> Outcome<Option<u64>> {
        Ok(Some(match &ty.form {
            // GNU C gives `void` a size.
            Form::Void | Form::Bool => 1,
            Form::Truth => 4,
            Form::Number(scalar) => (scalar.bits() / 8).into(),
            Form::Pointer(_) => self.unit.target.pointer_bytes.into(),
            Form::Record(id) => self.layout(*id, span)?.bytes,
            Form::Array(element, length) => match (self.bytes(element, span)?, length) {
                (_, Length::Unknown) => return refuse(span, "it uses an array of unknown length as a whole"),
                (Some(bytes), Length::Fixed(count)) if bytes.saturating_mul(*count) > MOST_BYTES => {
                    return refuse(span, "it uses an array that is too large");
                }
                (Some(bytes), Length::Fixed(count)) => bytes * count,
                _ => return Ok(None),
            },
            Form::Function(_) => return refuse(span, "it uses a function as a value"),
            Form::Opaque(reason) => return refuse(span, &**reason),
        }))
    }

    pub fn fixed_bytes(&mut self, ty: &Type, span: Span) -> Outcome<u64> {
        self.bytes(ty, span)?.map_or_else(|| refuse(span, "it uses an array of variable length as a whole"), Ok)
    }

    pub fn alignment(&mut self, ty: &Type, span: Span) -> Outcome<u64> {
        match ty.innermost().form {
            Form::Record(id) => Ok(self.layout(id, span)?.alignment),
            Form::Number(Scalar::I64 | Scalar::U64 | Scalar::F64) => Ok(self.unit.target.wide_alignment),
            _ => self.fixed_bytes(ty.innermost(), span),
        }
    }

    /// The numbers of the fields that lead to a member, through any anonymous ones.
    pub fn member_path(&mut self, id: RecordId, name: &str, span: Span) -> Outcome<Vec<usize>> {
        for (number, field) in self.layout(id, span)?.fields.iter().enumerate() {
            match (&field.name, &field.ty.form) {
                (Some(own), _) if own == name => return Ok(vec![number]),
                (None, Form::Record(inner)) => {
                    if let Ok(path) = self.member_path(*inner, name, span) {
                        return Ok([vec![number], path].concat());
                    }
                }
                _ => {}
            }
        }
        refuse(span, format!("there is no member `{name}`"))
    }

    /// Places a field after the others, at an alignment that attributes may cap or raise.
    pub fn append(&mut self, layout: &mut Layout, field: Field, limits: (u64, u64), span: Span) -> Outcome<()> {
        let (at_most, at_least) = limits;
        let alignment = self.alignment(&field.ty, span)?.min(at_most).max(at_least);
        let is_flexible = matches!(field.ty.form, Form::Array(_, Length::Unknown));
        let bytes = if is_flexible { 0 } else { self.fixed_bytes(&field.ty, span)? };
        let offset = if layout.is_union { 0 } else { layout.bytes.next_multiple_of(alignment) };
        layout.bytes = layout.bytes.max(offset + bytes);
        layout.alignment = layout.alignment.max(alignment);
        layout.fields.push(Field { offset, ..field });
        if layout.bytes > MOST_BYTES { refuse(span, "it uses a struct that is too large") } else { Ok(()) }
    }
}
