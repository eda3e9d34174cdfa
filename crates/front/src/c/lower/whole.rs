//! A whole function.

use loopcast_ir::{Expr, Function, Op, Scalar, Var};

use super::values::{Limits, Place, Pointer, Value};
use super::{Binding, Lowering};
use crate::Checks;
use crate::build::arithmetic::{apply, elements};
use crate::c::sites::Sites;
use crate::c::tokens::Span;
use crate::c::tree::{Body, ObjectId, Outcome, refuse};
use crate::c::types::{Form, Length};
use crate::c::typing::Program;

/// With `is_only_call`, it may change variables that would outlive it.
pub fn lower<'u>(
    program: &mut Program<'u>,
    sites: &mut Sites<'u>,
    body: &Body,
    checks: Checks,
    is_only_call: bool,
) -> Outcome<Function> {
    let mut lowering = Lowering::new(program, sites, &body.name, checks);
    let mut sizes = Vec::new();
    for &(id, span) in &body.parameters {
        sizes.extend(lowering.parameter(id, span)?.map(|bytes| (id, span, bytes)));
    }
    lowering.function.parameters.extend(sizes.iter().map(|(.., bytes)| bytes));
    lowering.statements(&body.prologue)?;
    for (id, span, _) in sizes {
        lowering.note_length(id, span)?;
    }
    let result = lowering.result_place("result", &body.result, Span::token(body.span.start))?;
    match &result {
        Some(Place::Register(slot)) => lowering.function.results.push(slot.var),
        Some(Place::Memory(_)) => return refuse(Span::token(body.span.start), "it returns a struct"),
        None => {}
    }
    lowering.function_body(body, result)?;
    if let Some((id, span)) = lowering.state.filter(|_| !is_only_call) {
        return refuse(
            span,
            format!("it uses `{}`, which keeps its value from call to call", lowering.program[id].name),
        );
    }
    let statics = std::mem::take(&mut lowering.statics);
    lowering.finish(statics, Span::token(body.span.start))
}

impl Lowering<'_, '_> {
    /// Adds a parameter, and gives the variable for its array's size if it needs one.
    fn parameter(&mut self, id: ObjectId, span: Span) -> Outcome<Option<Var>> {
        let object = self.program[id].clone();
        self.program.bytes(&object.ty, span)?;
        let Some(scalar) = object.ty.scalar() else { return refuse(span, "it takes a struct by value") };
        let slot = self.slot(&object.name, scalar);
        self.function.parameters.push(slot.var);
        let bytes = slot.limits.map(|_| self.function.var(format!("{}_size", object.name), Scalar::I64));
        self.fixed.extend(bytes);
        let value = match bytes {
            Some(bytes) => Value::Pointer(Pointer::new(slot.var, Some(Limits::of_object(&object.name, bytes.into())))),
            None => slot.value(),
        };
        let binding = if object.is_stable() {
            self.fixed.insert(slot.var);
            Binding::Value(value)
        } else if object.fits_register() {
            self.assign(slot, &value, span)?;
            Binding::Place(Place::Register(slot))
        } else {
            self.bind(id, value, span)?
        };
        self.bindings.insert(id, binding);
        Ok(bytes)
    }

    /// Gives an array parameter its length in elements: the declared one, or else as many as it has bytes for.
    fn note_length(&mut self, id: ObjectId, span: Span) -> Outcome<()> {
        let object = self.program[id].clone();
        let (Some(Binding::Value(Value::Pointer(Pointer { view, limits: Some(limits), .. }))), Some(element)) =
            (self.bindings.get(&id).cloned(), object.ty.pointee())
        else {
            return Ok(());
        };
        // An element of no known size cannot be accessed anyway.
        let Ok(size) = self.size_of(element, span) else { return Ok(()) };
        let length: Expr = match object.declared_as.map(|ty| ty.form) {
            Some(Form::Array(_, declared)) if declared != Length::Unknown => {
                let length = self.length(declared, span)?;
                let fits = apply(&apply(&length, Op::Mul, &size), Op::Le, &limits.bytes);
                self.check(fits, span, vec![format!("`{}` is shorter than it is declared to be", object.name)], &[]);
                length
            }
            _ => self.temporary(&format!("{}_length", object.name), elements(&limits.bytes, &size)),
        };
        let pointer = Pointer::new(view, Some(Limits { length: Some(length), ..limits }));
        self.bindings.insert(id, Binding::Value(Value::Pointer(pointer)));
        Ok(())
    }
}
