//! The layout of C's numbers and structs.

use loopcast_ir::Scalar;

use super::tokens::Span;
use super::types::{Form, Length, Type};
use super::typing::Program;
use crate::{Element, Field};

impl Element {
    /// The layout of a type that holds numbers and nothing else.
    pub(in crate::c) fn of(program: &mut Program, ty: &Type) -> Option<Self> {
        let bytes = program.fixed_bytes(ty, Span::default()).ok()?.try_into().ok();
        let bytes = bytes.filter(|bytes| (1..=Self::MOST_BYTES).contains(bytes))?;
        Some(match ty.form {
            Form::Bool => Self::Number(Scalar::Bool),
            Form::Number(scalar) => Self::Number(scalar),
            Form::Array(ref inner, Length::Fixed(count)) => {
                Self::Array(count as usize, Self::of(program, inner)?.into())
            }
            Form::Record(id) => {
                let layout = program.layout(id, Span::default()).ok().filter(|layout| !layout.is_union)?;
                let mut fields = Vec::new();
                for field in &layout.fields {
                    let offset = field.offset as usize;
                    match (field.name.clone(), Self::of(program, &field.ty)?) {
                        (Some(name), element) => fields.push(Field { name, offset, element }),
                        (None, Self::Record { fields: inner, .. }) => {
                            fields.extend(inner.into_iter().map(|it| Field { offset: offset + it.offset, ..it }));
                        }
                        (None, _) => return None,
                    }
                }
                Self::Record { bytes, fields }
            }
            _ => return None,
        })
    }
}
