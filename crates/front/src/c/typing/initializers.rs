//! Flattens initialisers into values at offsets.

use std::rc::Rc;

use lang_c::ast::{self, Designator, Expression, InitializerListItem};
use lang_c::span::Node;
use loopcast_ir as ir;

use super::Typer;
use crate::c::literal;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Initializer, ObjectId, Outcome, refuse};
use crate::c::types::{Form, Length, Type};

/// An aggregate that is being filled, and the number of its next part.
struct Cursor {
    ty: Type,
    offset: u64,
    next: u64,
}

impl Typer<'_, '_> {
    pub fn initialize(&mut self, id: ObjectId, initializer: &Node<ast::Initializer>) {
        let span = self.span(initializer);
        self.initialize_with(id, span, |typer, ty, values| match &initializer.node {
            ast::Initializer::List(items) => typer.fill(ty, 0, items, values),
            ast::Initializer::Expression(it) if typer.is_string_for(ty, it) => typer.fill_string(ty, 0, it, values),
            ast::Initializer::Expression(it) => {
                values.push((0, typer.value_as(it, ty)));
                Ok(1)
            }
        });
    }

    /// Sets an object's initialiser, and any unknown length to the count that `fill` gives.
    pub fn initialize_with(
        &mut self,
        id: ObjectId,
        span: Span,
        fill: impl FnOnce(&mut Self, &Type, &mut Initializer) -> Outcome<u64>,
    ) {
        let (ty, mut values) = (self.program[id].ty.clone(), Vec::new());
        match (fill(self, &ty, &mut values), ty.form) {
            (Ok(count), Form::Array(element, Length::Unknown)) => {
                self.program[id].ty.form = Form::Array(element, Length::Fixed(count));
            }
            (Ok(_), _) => {}
            (Err(obstacle), _) => values = vec![(0, self.unsupported(obstacle, span))],
        }
        self.program[id].initializer = Some(Rc::new(values));
    }

    /// Fills an object from a list in braces, and gives the number of its parts that were reached.
    pub fn fill(
        &mut self,
        ty: &Type,
        offset: u64,
        items: &[Node<InitializerListItem>],
        values: &mut Initializer,
    ) -> Outcome<u64> {
        if let [Node { node: InitializerListItem { initializer, .. }, .. }] = items
            && let ast::Initializer::Expression(only) = &initializer.node
            && self.is_string_for(ty, only)
        {
            return self.fill_string(ty, offset, only, values);
        }
        let (mut cursors, mut count) = (vec![Cursor { ty: ty.clone(), offset, next: 0 }], 0);
        for item in items {
            let (span, first_value) = (self.span(item), values.len());
            self.designate(&mut cursors, &item.node.designation)?;
            let (mut ty, mut offset) = self.next_part(&mut cursors, span)?;
            match &item.node.initializer.node {
                ast::Initializer::List(inner) => drop(self.fill(&ty, offset, inner, values)?),
                ast::Initializer::Expression(expression) => {
                    let value = self.value(expression)?;
                    // Without braces, a value belongs to the first part that can take it.
                    while !self.is_single(&ty) && ty.form != value.ty.form && !self.is_string_for(&ty, expression) {
                        cursors.push(Cursor { ty, offset, next: 0 });
                        (ty, offset) = self.next_part(&mut cursors, span)?;
                    }
                    if self.is_string_for(&ty, expression) {
                        self.fill_string(&ty, offset, expression, values)?;
                    } else {
                        values.push((offset, self.convert(value, &ty)?));
                    }
                }
            }
            // Only a designator can go back, and then braces undo what the part had before.
            let range = offset..offset + self.program.fixed_bytes(&ty, span)?;
            if !item.node.designation.is_empty() && ty.scalar().is_none() {
                let new = values.split_off(first_value);
                values.retain(|(at, _)| !range.contains(at));
                values.extend(new);
            }
            count = count.max(cursors[0].next + 1);
            self.advance_cursor(&mut cursors, span)?;
        }
        Ok(count)
    }

    fn advance_cursor(&mut self, cursors: &mut [Cursor], span: Span) -> Outcome<()> {
        if let Some(cursor) = cursors.last_mut() {
            let is_union = matches!(cursor.ty.form, Form::Record(id) if self.program.layout(id, span)?.is_union);
            cursor.next = if is_union { u64::MAX } else { cursor.next + 1 };
        }
        Ok(())
    }

    /// The type and offset of the next part, after leaving the aggregates that are full.
    fn next_part(&mut self, cursors: &mut Vec<Cursor>, span: Span) -> Outcome<(Type, u64)> {
        while let Some(Cursor { ty, offset, next }) = cursors.last() {
            let part = match &ty.form {
                Form::Array(_, Length::Fixed(count)) if next >= count => None,
                Form::Array(element, Length::Fixed(_)) => {
                    Some(((**element).clone(), next * self.program.fixed_bytes(element, span)?))
                }
                Form::Array(element, Length::Unknown) if cursors.len() == 1 => {
                    let before = Form::Array(element.clone(), Length::Fixed(*next)).into();
                    Some(((**element).clone(), self.program.fixed_bytes(&before, span)?))
                }
                Form::Record(id) if !self.is_complex(ty) => {
                    let layout = self.program.layout(*id, span)?;
                    layout.fields.get(*next as usize).map(|field| (field.ty.clone(), field.offset))
                }
                _ => {
                    self.program.fixed_bytes(ty, span)?;
                    (*next == 0 && self.is_single(ty)).then(|| (ty.clone(), 0))
                }
            };
            if let Some((ty, within)) = part {
                return Ok((ty, offset + within));
            }
            cursors.pop();
            self.advance_cursor(cursors, span)?;
        }
        refuse(span, "an initialiser has too many values")
    }

    fn designate(&mut self, cursors: &mut Vec<Cursor>, designators: &[Node<Designator>]) -> Outcome<()> {
        for (depth, designator) in designators.iter().enumerate() {
            let span = self.span(designator);
            let ty = if depth == 0 { cursors[0].ty.clone() } else { self.next_part(cursors, span)?.0 };
            let path = match (&designator.node, &ty.form) {
                (Designator::Index(index), Form::Array(..)) => {
                    self.value(index)?.as_int().and_then(|index| usize::try_from(index).ok()).map(|index| vec![index])
                }
                (Designator::Member(name), Form::Record(id)) => {
                    Some(self.program.member_path(*id, self.name(name), span)?)
                }
                _ => None,
            };
            let Some(path) = path else { return refuse(span, "an initialiser has a range or an unusual designator") };
            for (step, number) in path.into_iter().enumerate() {
                if depth == 0 && step == 0 {
                    cursors.truncate(1);
                    cursors[0].next = number as u64;
                } else {
                    let (ty, offset) = self.next_part(cursors, span)?;
                    cursors.push(Cursor { ty, offset, next: number as u64 });
                }
            }
        }
        Ok(())
    }

    /// Whether a type takes one value, and has no parts to fill.
    fn is_single(&self, ty: &Type) -> bool {
        ty.scalar().is_some() || self.is_complex(ty)
    }

    fn is_string_for(&self, ty: &Type, expression: &Node<Expression>) -> bool {
        matches!(expression.node, Expression::StringLiteral(_))
            && matches!(&ty.form, Form::Array(element, _) if element.promoted().is_some())
    }

    pub fn fill_string(
        &mut self,
        ty: &Type,
        offset: u64,
        string: &Node<Expression>,
        values: &mut Initializer,
    ) -> Outcome<u64> {
        let (span, tokens) = (self.span(string), &self.unit.tokens);
        let pieces = span.range().map(|at| tokens.bytes(at)).filter(|piece| piece.len() > 1);
        let (Some(pieces), Form::Array(element, length)) =
            (pieces.map(literal::bytes).collect::<Option<Vec<_>>>(), &ty.form)
        else {
            return refuse(span, "it uses a wide string or a universal character name");
        };
        let (bytes, scalar) = (pieces.concat(), element.scalar().unwrap_or(self.unit.target.char));
        let room = if let Length::Fixed(count) = length { *count as usize } else { usize::MAX };
        let characters = bytes.iter().take(room).map(|&byte| Expr::constant(ir::Expr::bits(scalar, byte.into()), span));
        values.extend((offset..).zip(characters));
        Ok(bytes.len() as u64 + 1)
    }
}
