//! Notes which variables are assigned, and which need an address.

use super::Program;
use crate::c::tree::{Expr, Kind, ObjectId, Stmt};

impl Program<'_> {
    pub(super) fn note_uses(&mut self, statements: &[Stmt]) {
        for statement in statements {
            if let Stmt::Declare(id) = statement {
                let initializer = self[*id].initializer.clone().unwrap_or_default();
                initializer.iter().for_each(|(_, value)| self.note(value));
            }
            statement.expressions().into_iter().for_each(|expr| self.note(expr));
            statement.bodies().into_iter().for_each(|body| self.note_uses(body));
        }
    }

    /// Whether a parameter only ever stands for the one scalar that it points at, so that no pointer need exist.
    pub fn is_reference(&self, parameter: ObjectId) -> bool {
        let object = &self[parameter];
        !object.is_copied && object.ty.pointee().is_some_and(|it| it.scalar().is_some())
    }

    /// The variable that an argument such as `&x` lends to a reference.
    pub fn lent(&self, argument: &Expr, parameter: ObjectId) -> Option<ObjectId> {
        (matches!(argument.kind, Kind::Address) && self.is_reference(parameter))
            .then(|| argument.operands[0].as_object())?
    }

    fn note(&mut self, expr: &Expr) {
        if let Some(id) = expr.assigns() {
            self.note_assignment(id, expr);
        }
        match &expr.kind {
            _ if expr.as_dereference().is_some() => return,
            Kind::Object(id) => self[*id].is_copied = true,
            Kind::Address => match (&expr.operands[0].kind, expr.operands[0].as_dereference()) {
                (Kind::Object(id), _) => self[*id].escapes = true,
                (_, Some(pointer)) => self[pointer].is_copied = true,
                _ => {}
            },
            Kind::Block(statements) => self.note_uses(statements),
            Kind::Call(callee) => {
                for (argument, &(parameter, _)) in expr.operands.iter().zip(&callee.parameters) {
                    if let Some(id) = self.lent(argument, parameter) {
                        self[id].is_copied = true;
                        self.note_assignment(id, expr);
                    } else if argument.as_read().is_none() || !self.is_reference(parameter) {
                        self.note(argument);
                    }
                }
                return;
            }
            _ => {}
        }
        expr.operands.iter().for_each(|operand| self.note(operand));
    }

    fn note_assignment(&mut self, id: ObjectId, expr: &Expr) {
        self[id].assignments.push(expr.span.end - 1);
    }
}
