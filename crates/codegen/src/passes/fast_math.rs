//! Replaces calls to the C maths library by our own functions, inlined so that they vectorise like any other code.

mod library;
mod powers;
mod straighten;
#[cfg(test)]
mod tests;

use loopcast_ir::{Expr, Function, Kind, MathFn, MathMode, Op, Stmt, Var, fold, visit};

use super::hoist;
use crate::kernel::Kernel;
use crate::pipeline::Context;
use library::Routine;

/// Whether an operation is a call to the C library.
pub fn is_call(node: &Expr) -> bool {
    matches!(node.as_op(), Some((Op::Math(function), _)) if !function.is_instruction())
}

/// Inlines every scalar call for which the library has a function. Only fast maths allows this.
///
/// The inlined code may call the C library for rare arguments, so this runs once. Its error bounds hold whether or not
/// multiplies and adds are fused afterwards, but they need its divisions rounded correctly and its sums left in order.
pub fn inline(kernel: &mut Kernel, cx: &mut Context) {
    if cx.math == MathMode::Exact {
        return;
    }
    // Once inlined, a call has branches, which would keep it inside a loop that does not change its arguments.
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |mut it, _| {
            let mut stmts = hoist::values(&mut cx.function, &mut it, &|expr| expr.any(&mut is_call));
            stmts.push(Stmt::For(it));
            stmts
        });
    });
    inline_in(&mut kernel.body, &mut cx.function, cx.isa.has_fma());
}

fn inline_in(body: &mut Vec<Stmt>, function: &mut Function, fused: bool) {
    let original = std::mem::take(body);
    let mut inliner = Inliner { function, fused, output: body, known: Vec::new() };
    let mut rest = original.into_iter();
    while let Some(stmt) = rest.as_slice().first() {
        let is_run = !matches!(stmt, Stmt::Assume(_));
        let expressions = stmt.expressions().into_iter();
        let inlined: Vec<Expr> = expressions
            .map(|expr| if is_run { inliner.expression(expr, rest.as_slice()) } else { expr.clone() })
            .collect();
        inliner.known.retain(|(call, _)| !may_change(stmt, call));
        let mut stmt = rest.next().expect("it was just seen");
        stmt.expressions_mut().into_iter().zip(inlined).for_each(|(expr, inlined)| *expr = inlined);
        stmt.bodies_mut().into_iter().for_each(|inner| inline_in(inner, inliner.function, fused));
        inliner.output.push(stmt);
    }
}

/// Whether an expression may have another value after a statement.
fn may_change(stmt: &Stmt, expr: &Expr) -> bool {
    visit::any_statement(std::slice::from_ref(stmt), &mut |inner| match inner {
        Stmt::Store(..) | Stmt::Transpose(_) => expr.loads(),
        _ => inner.defines().into_iter().any(|var| expr.reads(var)),
    })
}

/// Whether one of these statements computes `expr` itself, before its value can change.
fn is_needed(expr: &Expr, ahead: &[Stmt]) -> bool {
    let uses = |stmt: &Stmt| stmt.expressions().into_iter().any(|own| own.any(&mut |node| node == expr));
    ahead.iter().find(|stmt| uses(stmt) || may_change(stmt, expr)).is_some_and(uses)
}

/// Works through one list of statements.
struct Inliner<'a> {
    function: &'a mut Function,
    fused: bool,
    output: &'a mut Vec<Stmt>,
    /// Calls as they were written, each with a variable that still holds its value.
    known: Vec<(Expr, Var)>,
}

impl Inliner<'_> {
    /// Inlines the calls in an expression of the first statement `ahead`.
    fn expression(&mut self, expr: &Expr, ahead: &[Stmt]) -> Expr {
        expr.replace(&mut |node| match node.as_op()? {
            (Op::Math(math), operands) if !node.ty().is_vector() => {
                self.call(node, math, operands, ahead).map(Expr::from)
            }
            _ => None,
        })
    }

    fn call(&mut self, call: &Expr, math: MathFn, operands: &[Expr], ahead: &[Stmt]) -> Option<Var> {
        if let Some((_, var)) = self.known.iter().find(|(known, _)| known == call) {
            return Some(*var);
        }
        if math == MathFn::Pow
            && let Some(exponent) = constant(&operands[1]).and_then(|exponent| exponent.as_float())
            && powers::is_simple(call.scalar(), exponent)
        {
            let base = self.expression(&operands[0], ahead);
            let power = powers::raise(base, exponent, &mut |value| self.hold("power", value).into());
            let var = self.hold("pow", power);
            self.known.push((call.clone(), var));
            return Some(var);
        }
        let both = [MathFn::Sin, MathFn::Cos].map(|math| Expr::op(Op::Math(math), operands));
        let (routine, calls) = if both.contains(call) && both.iter().all(|call| is_needed(call, ahead)) {
            (Routine::SineAndCosine, both.to_vec())
        } else if library::FUNCTIONS.contains(&math) {
            (Routine::Single(math), vec![call.clone()])
        } else {
            return None;
        };
        let arguments: Vec<Expr> = operands.iter().map(|operand| self.expression(operand, ahead)).collect();
        let results = self.instantiate(&library::template(routine, call.scalar(), self.fused), arguments);
        self.known.extend(calls.into_iter().zip(results));
        self.call(call, math, operands, ahead)
    }

    fn hold(&mut self, name: &str, value: Expr) -> Var {
        let var = self.function.var(name, value.ty());
        self.output.push(Stmt::Assign(var, value));
        var
    }

    /// Adds a copy of a template's code, with fresh variables, and gives its results.
    fn instantiate(&mut self, template: &Function, arguments: Vec<Expr>) -> Vec<Var> {
        let mut fresh = std::collections::BTreeMap::new();
        for (&parameter, argument) in template.parameters.iter().zip(arguments) {
            fresh.insert(parameter, argument.as_var().unwrap_or_else(|| self.hold(&template.name, argument)));
        }
        for var in visit::assigned(&template.body) {
            fresh.insert(var, self.function.var(&template.name, var.ty));
        }
        let mut body = template.body.clone();
        visit::replace(&mut body, &mut |node| Some(fresh[&node.as_var()?].into()));
        visit::statements_mut(&mut body, &mut |stmt| {
            if let Stmt::Assign(var, _) = stmt {
                *var = fresh[var];
            }
        });
        self.output.append(&mut body);
        template.results.iter().map(|result| fresh[result]).collect()
    }
}

/// The value of an expression that is made of constants, such as `(double)-2`.
fn constant(expr: &Expr) -> Option<Expr> {
    match expr.kind() {
        Kind::Const(_) => Some(expr.clone()),
        Kind::Op(op, operands) => {
            fold(&Expr::typed(expr.ty(), *op, operands.iter().map(constant).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}
