//! Adjacent loops, as a function of the variables around them.

use std::collections::HashSet;

use loopcast_ir::{self as ir, Function, Scalar, visit};

use super::values::{Place, Value};
use super::{Import, Lowering, Surroundings};
use crate::Checks;
use crate::build::flow;
use crate::c::liveness::Liveness;
use crate::c::rewrite::{Call, Outgoing};
use crate::c::sites::Sites;
use crate::c::tokens::Span;
use crate::c::tree::{Body, Loop, Outcome, refuse};
use crate::c::types::{Form, RecordId, Type};
use crate::c::typing::Program;

/// Loops that stand one after another in a function.
pub struct Request<'a> {
    pub name: &'a str,
    pub body: &'a Body,
    pub loops: &'a [&'a Loop],
    pub live: &'a Liveness,
    pub checks: Checks,
}

pub fn lower<'u>(program: &mut Program<'u>, sites: &mut Sites<'u>, request: &Request) -> Outcome<(Function, Call)> {
    let (first, last) = (request.loops[0], request.loops[request.loops.len() - 1]);
    let span = Span { start: first.span.start, end: last.span.end };
    let mut lowering = Lowering::new(program, sites, request.name, request.checks);
    lowering.surroundings = Some(Surroundings { scope: first.scope.clone(), span });
    let mut call = Call { span, ..Call::default() };
    let returns = lowering.loops(request, &mut call)?;

    let (imports, assigned) = (std::mem::take(&mut lowering.imports), visit::assigned(&lowering.body));
    for Import { object: id, var, .. } in imports.iter().filter(|import| assigned.contains(&import.var)) {
        let object = &lowering.program[*id];
        let outgoing = match object.name.clone() {
            name if object.outlives_call() => Outgoing::Static(name),
            name if request.body.has_hidden_uses || request.live.after[&last.span].contains(id) => {
                Outgoing::Local(name)
            }
            _ => continue,
        };
        call.results.push(outgoing);
        lowering.function.results.push(*var);
    }
    for (outgoing, var) in returns {
        call.results.push(outgoing);
        lowering.function.results.push(var);
    }
    lowering.refuse_leaked_table()?;

    let candidates = imports.iter().map(|import| import.var).collect();
    let mut live = flow::live_at_entry(&lowering.body, candidates, &lowering.function.results);
    for bytes in lowering.function.variables.iter().filter_map(|it| it.declared_bytes.as_ref()) {
        bytes.walk(&mut |node| live.extend(node.as_var()));
    }
    let (mut entry, mut described) = (Vec::new(), HashSet::new());
    for import in imports {
        let object = lowering.program[import.object].clone();
        // The limits of a pointer may be read where the pointer itself is not.
        if live.contains(&import.var) || !import.entry.is_empty() && !assigned.contains(&import.var) {
            lowering.function.parameters.push(import.var);
            call.arguments.push(import.argument);
            let may_be_unset = request.body.has_hidden_uses || request.live.when_declared.contains(&import.object);
            call.initializer_gaps.extend(object.initializer_gap.filter(|_| object.fits_register() && may_be_unset));
            entry.extend(import.entry);
            lowering.describe_layouts(&object.ty, object.name, &mut described, &mut call);
        }
    }
    Ok((lowering.finish(entry, first.header)?, call))
}

impl Lowering<'_, '_> {
    /// Lowers the loops, and gives the results that tell of a `return` out of them.
    fn loops(&mut self, request: &Request, call: &mut Call) -> Outcome<Vec<(Outgoing, ir::Var)>> {
        let label = self.function.label();
        let returned = self.function.var("returned", Scalar::I32);
        let result = request.body.result.scalar().map(|scalar| self.slot("result", scalar));
        (self.exits.on_return, self.exits.returned) = (Some(label), Some(returned));
        self.exits.result = result.map(Place::Register);
        let body = self.nested(|this| request.loops.iter().try_for_each(|it| this.repetition(it)))?;
        call.completes = flow::completes(&body);

        let mut results = Vec::new();
        if flow::breaks(&body, label) {
            results.push((Outgoing::Returned, returned));
            results.extend(result.map(|slot| (Outgoing::ReturnValue, slot.var)));
            self.emit(ir::Stmt::Assign(returned, ir::Expr::int(Scalar::I32, 0)));
            result.into_iter().try_for_each(|slot| self.assign(slot, &Value::zero(slot.var.ty.scalar), call.span))?;
        }
        self.body.extend(flow::block(label, body));
        Ok(results)
    }

    /// A pointer into a table must not meet the pointers of the rest of the program.
    fn refuse_leaked_table(&self) -> Outcome<()> {
        let Some(span) = self.table_address else { return Ok(()) };
        let is_pointer = |value: &ir::Expr| value.scalar() == Scalar::Ptr;
        let mut leaks = self.function.results.iter().any(|&var| is_pointer(&var.into()));
        visit::statements(&self.body, &mut |stmt| leaks |= matches!(stmt, ir::Stmt::Store(_, it) if is_pointer(it)));
        visit::nodes(&self.body, &mut |node| {
            leaks |=
                matches!(node.as_op(), Some((ir::Op::Bitcast | ir::Op::Eq | ir::Op::Ne, [it, ..])) if is_pointer(it));
        });
        if leaks {
            refuse(span, "it may keep or compare the address of a constant that it cannot be passed")
        } else {
            Ok(())
        }
    }

    /// Lists what the nest assumes of the structs that a C expression leads to.
    fn describe_layouts(&mut self, ty: &Type, mut path: String, described: &mut HashSet<RecordId>, call: &mut Call) {
        for layer in ty.layers() {
            if let Form::Record(id) = layer.form
                && let Some(layout) = self.program.known_layout(id).filter(|layout| layout.end <= call.span.start)
                && described.insert(id)
            {
                let is_complex = self.program.part_of(layer).is_some();
                call.conditions.push(format!("sizeof {path} == {}", layout.bytes));
                for field in layout.fields.iter().filter(|_| !is_complex) {
                    let Some(name) = &field.name else { continue };
                    call.conditions.push(format!("__builtin_offsetof(__typeof__({path}), {name}) == {}", field.offset));
                    self.describe_layouts(&field.ty, format!("{path}.{name}"), described, call);
                }
            }
            path += "[0]";
        }
    }
}
