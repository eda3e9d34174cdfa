//! A loop, as a function of the variables and fields around it.

use std::collections::BTreeSet;

use loopcast_front::build::{Writer, flow};
use loopcast_ir::{self as ir, Function, MathMode, Scalar, Var, visit};

use super::names::Import;
use super::values::{Value, int};
use super::{Exits, Layout, Lowering};
use crate::tree::{Action, Method, Outcome, Span, Stmt, Type, Unit, Variable, refuse};

/// Stands for `return` with the nest's value.
pub const RETURN: &str = "return";

/// How Java calls a nest.
#[derive(Clone, Debug)]
pub struct Call {
    /// The loop, with its labels.
    pub span: Span,
    /// That of its method.
    pub method: Span,
    /// Conditions for calling it at all.
    pub guards: Vec<String>,
    /// In the order of the frame: numbers, then arrays.
    pub inputs: Vec<Input>,
    /// The nest's results, in order.
    pub outputs: Vec<Output>,
    /// Whether it can end without a jump.
    pub completes: bool,
    /// If it has arrays of rows, the nest again for ragged ones, and for packed ones.
    pub versions: Vec<Function>,
    /// Variables that it assigns, and that are declared without a value.
    pub bare: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Input {
    /// The Java that reads it.
    pub source: String,
    pub ty: Type,
    pub is_field: bool,
    pub parameters: Vec<Var>,
}

#[derive(Clone, Debug)]
pub enum Output {
    /// For the input at this position. An array takes two results: its place among those that were given, and its row there.
    Assigned(usize),
    /// The method's result.
    Returned(Type),
    /// 0, or 1 more than the place of the statement that follows. `None` returns the result.
    Exit(Vec<Option<String>>),
}

pub fn nest(unit: &Unit, method: &Method, stmt: &Stmt, math: MathMode) -> Outcome<(Function, Call)> {
    let lower = |layout| Lowering::new(unit, method, math, layout).nest(method, stmt);
    let (function, mut call) = lower(Layout::Even)?;
    if call.inputs.iter().any(|it| matches!(it.ty, Type::Rows(_))) {
        call.versions = vec![lower(Layout::Ragged)?.0, lower(Layout::Packed)?.0];
    }
    Ok((function, call))
}

/// Whether code outside a loop may read what the loop leaves in a variable.
fn is_read_after(variable: &Variable, nest: Span) -> bool {
    let is_reset = |at: usize| variable.resets.iter().any(|it| it.contains(at) && !it.contains(nest.start));
    variable.field.is_some() || variable.reads.iter().any(|&at| !nest.contains(at) && !is_reset(at))
}

fn variables_of(value: &Value) -> BTreeSet<Var> {
    value.clone().into_parts().iter().filter_map(ir::Expr::as_var).collect()
}

impl<'u> Lowering<'u> {
    fn nest(mut self, method: &Method, stmt: &'u Stmt) -> Outcome<(Function, Call)> {
        let (label, taken) = (self.writer.function.label(), self.writer.function.var("exit", Scalar::I32));
        self.exits = Some(Exits { label, taken, statements: Vec::new(), returned: None });
        self.statement(stmt)?;
        let body = self.writer.close(Vec::new());
        let start = if let Action::Loop(it) = &stmt.action { it.labelled_start } else { stmt.span.start };
        let (span, guards, completes) =
            (Span { start, ..stmt.span }, std::mem::take(&mut self.guards), flow::completes(&body));
        let mut call = Call {
            span,
            method: method.span,
            guards,
            completes,
            inputs: Vec::new(),
            outputs: Vec::new(),
            versions: Vec::new(),
            bare: Vec::new(),
        };

        let mut imports = std::mem::take(&mut self.imports);
        imports.sort_by_key(|it| matches!(it.value, Value::Array(_)));
        let (assigned, mut entry) = (visit::assigned(&body), Vec::new());
        let read_first =
            flow::live_at_entry(&body, imports.iter().flat_map(|it| variables_of(&it.value)).collect(), &[]);
        self.writer.body = flow::block(label, body);
        for import @ Import { variable: id, source, value, parameters, .. } in &imports {
            let (variable, own) = (&self.unit.variables[*id], variables_of(value));
            call.inputs.push(Input {
                source: source.clone(),
                ty: variable.ty,
                is_field: variable.field.is_some(),
                parameters: parameters.clone(),
            });
            self.writer.function.parameters.extend(parameters);
            entry.extend(import.entry.iter().cloned());
            if own.is_disjoint(&assigned) {
                continue;
            } else if imports.iter().any(|other| other.variable == *id && other.source != *source) {
                return refuse(
                    import.span,
                    format!("it assigns to `{}`, and uses that field of two objects that may be one", variable.name),
                );
            }
            call.bare.extend(variable.is_bare.then_some(*id));
            // The loop may be its own next reader, if only for the message of an exception.
            let is_in_message = variable.reads.iter().any(|&at| self.messages.iter().any(|it| it.contains(at)));
            if is_read_after(variable, span) || is_in_message || !own.is_disjoint(&read_first) {
                call.outputs.push(Output::Assigned(call.inputs.len() - 1));
                self.give_back(value);
            }
        }
        if let Some(Exits { statements, returned, .. }) = self.exits.take().filter(|it| !it.statements.is_empty()) {
            entry.extend(
                returned
                    .into_iter()
                    .chain([taken])
                    .map(|var| ir::Stmt::Assign(var, loopcast_front::build::arithmetic::cast(&int(0), var.ty.scalar))),
            );
            self.writer.function.results.extend(returned.into_iter().chain([taken]));
            call.outputs.extend(method.result.filter(|_| returned.is_some()).map(Output::Returned));
            call.outputs.push(Output::Exit(statements.into_iter().map(|it| (it != RETURN).then_some(it)).collect()));
        }
        Ok((self.writer.finish(entry).or_else(|limit| refuse(stmt.header(), limit))?, call))
    }

    fn give_back(&mut self, value: &Value) {
        let parts = if let Value::Array(array) = value { array.source.to_vec() } else { value.clone().into_parts() };
        for part in parts.iter().map(Writer::stored) {
            let result = part.as_var().unwrap_or_else(|| self.writer.variable("result", part));
            self.writer.function.results.push(result);
        }
    }
}
