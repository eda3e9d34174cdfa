//! Puts the bodies of helpers in place of their calls.

use super::memory::Purpose;
use super::values::{Place, Value};
use super::{Binding, Exits, Lowering};
use crate::build::flow;
use crate::c::tokens::Span;
use crate::c::tree::{Body, Expr, ObjectId, Outcome};

impl Lowering<'_, '_> {
    pub(super) fn inline(&mut self, callee: &Body, arguments: &[Expr], span: Span) -> Outcome<Value> {
        let unit = self.program.unit;
        let result = self.result_place(&callee.name, &callee.result, span)?;
        self.block(|this, _| {
            // An argument may call the same helper, so no parameter is bound until all are ready.
            let mut pairs: Vec<_> = arguments.iter().zip(&callee.parameters).collect();
            if unit.target.last_argument_first {
                pairs.reverse();
            }
            let mut bindings = Vec::new();
            for (argument, &(parameter, _)) in pairs {
                bindings.push((parameter, this.pass(argument, parameter)?));
            }
            this.bindings.extend(bindings);

            let outer = this.library_call;
            this.library_call = outer.or(unit.is_library(callee.span).then_some(span));
            this.statements(&callee.prologue)?;
            this.function_body(callee, result.clone())?;
            this.library_call = outer;
            Ok(())
        })?;
        result.map_or(Ok(Value::Void), |place| self.read(&place, &callee.result, span))
    }

    fn pass(&mut self, argument: &Expr, parameter: ObjectId) -> Outcome<Binding> {
        if let Some(id) = self.program.lent(argument, parameter)
            && !argument.operands[0].ty.is_volatile
            && let Place::Register(slot) = self.object(id, Purpose::Address, argument.span)?
        {
            return Ok(Binding::Reference(slot));
        }
        if let Some(reference @ Binding::Reference(_)) = argument.as_read().and_then(|id| self.bindings.get(&id)) {
            return Ok(reference.clone());
        }
        let value = self.value(argument)?;
        self.bind(parameter, value, argument.span)
    }

    /// The statements of a function whose parameters are bound.
    pub(super) fn function_body(&mut self, body: &Body, result: Option<Place>) -> Outcome<()> {
        self.program.unit.refuse_live_pragma(body.span)?;
        self.block(|this, label| {
            let exits = Exits { on_return: Some(label), result: result.clone(), ..Exits::default() };
            let outer = std::mem::replace(&mut this.exits, exits);
            this.statements(&body.statements)?;
            this.exits = outer;
            // Otherwise the result would seem to be carried over from the last call.
            match result {
                Some(Place::Register(slot)) if flow::completes(&this.body) => {
                    this.assign(slot, &Value::zero(slot.var.ty.scalar), body.span)
                }
                _ => Ok(()),
            }
        })
    }
}
