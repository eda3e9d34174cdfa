//! Puts the bodies of helpers in place of their calls.

use std::collections::HashMap;

use loopcast_front::build::flow;
use loopcast_ir as ir;

use super::values::Value;
use super::{Frame, Lowering};
use crate::tree::{Expr, Method, Outcome, Span, Type, refuse};

impl<'u> Lowering<'u> {
    pub(super) fn call(
        &mut self,
        method: &'u Method,
        receiver: Option<&'u Expr>,
        is_final: bool,
        arguments: &'u [Expr],
        span: Span,
    ) -> Outcome<Value> {
        let (unit, name) = (self.unit, &method.name);
        if self.frames.iter().any(|it| std::ptr::eq(it.method, method)) {
            return refuse(span, format!("it uses recursion, through `{name}`"));
        }
        let receiver = receiver.map(|it| self.object(it)).transpose()?;
        // Nothing can extend a class that has no name.
        if let (Some(object), Some(class)) = (receiver.as_ref().filter(|_| !is_final), &unit.classes[method.class]) {
            self.guard(format!("{}.inherits({object}, {class}.class, \"{name}\")", unit.support_class()));
        }
        let values = self.arguments(arguments, method.parameters.iter().map(|id| unit.variables[*id].ty))?;
        let result = self.vacant(name, method.result.unwrap_or(Type::Void), span)?;
        let targets = std::mem::take(&mut self.targets);
        self.frames.push(Frame { method, receiver, locals: HashMap::new(), end: None });
        method.parameters.iter().zip(values).try_for_each(|(id, value)| self.declare(*id, Some(value), span))?;
        self.body(method, &result)?;
        self.frames.pop();
        self.targets = targets;
        Ok(result)
    }

    /// The statements of a method whose parameters are declared.
    pub(super) fn body(&mut self, method: &'u Method, result: &Value) -> Outcome<()> {
        let (label, outer) = (self.writer.function.label(), self.writer.open());
        self.frame().end = Some((label, result.clone()));
        self.statement(&method.body)?;
        // Only a `throw` gets here without a result, which would then seem to be carried over from the last call.
        if flow::completes(&self.writer.body) {
            let parts = result.clone().into_parts();
            parts
                .iter()
                .filter_map(ir::Expr::as_var)
                .for_each(|var| self.writer.assign(var, ir::Expr::bits(var.ty.scalar, 0)));
        }
        self.writer.close_block(outer, label);
        Ok(())
    }
}
