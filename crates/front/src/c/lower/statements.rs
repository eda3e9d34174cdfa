//! Statements.

use loopcast_ir::{self as ir, Label, Op, Origin, Scalar, Var};

use super::Lowering;
use super::memory::Purpose;
use super::values::Place;
use crate::Checks;
use crate::build::arithmetic::{any, apply, is_harmless, typed};
use crate::build::flow;
use crate::c::tokens::Span;
use crate::c::tree::{Arm, Expr, Kind, Loop, ObjectId, Outcome, Stmt, refuse};
use crate::c::types::Form;

/// A `switch` with more arms is a flat list of tests, so that it does not nest too deeply.
const MOST_ARMS_CHAINED: usize = 32;

impl Lowering<'_, '_> {
    pub(super) fn statements(&mut self, statements: &[Stmt]) -> Outcome<()> {
        statements.iter().try_for_each(|statement| self.statement(statement))
    }

    fn scope(&mut self, statements: &[Stmt], span: Span) -> Outcome<Vec<ir::Stmt>> {
        self.deeper(span, |this| this.nested(|this| this.statements(statements)))
    }

    fn statement(&mut self, statement: &Stmt) -> Outcome<()> {
        match statement {
            Stmt::Expr(expr) => self.effect(expr),
            Stmt::Declare(id) => self.declare(*id),
            Stmt::Block(statements) => self.block(|this, _| this.statements(statements)),
            Stmt::If(test, first, second) if second.is_empty() => self.only_if(vec![test], first),
            Stmt::If(test, first, second) => {
                let (span, test) = (test.span, self.number(test)?);
                match test.as_int() {
                    // Code that never runs need not be lowered, unless a `goto` can enter it.
                    Some(holds) if !has_label(if holds == 1 { second } else { first }) => {
                        self.block(|this, _| this.statements(if holds == 1 { first } else { second }))
                    }
                    _ => {
                        let branch = ir::Stmt::If(test, self.scope(first, span)?, self.scope(second, span)?);
                        self.emit_branch(branch, span);
                        Ok(())
                    }
                }
            }
            Stmt::Loop(it) => self.repetition(it),
            Stmt::Switch(value, arms) => self.switch(value, arms),
            Stmt::Break(span) => self.leave(self.exits.on_break, *span),
            Stmt::Continue(span) => self.leave(self.exits.on_continue, *span),
            Stmt::Return(value, span) => {
                match (value, self.exits.result.clone()) {
                    (Some(expr), Some(place)) => {
                        let value = self.value(expr)?;
                        self.write(&place, &expr.ty, &value, expr.span)?;
                    }
                    (Some(expr), None) if expr.ty.form == Form::Void => self.effect(expr)?,
                    (Some(_), None) => return refuse(*span, "it returns something other than a number or a pointer"),
                    (None, _) => {}
                }
                self.body.extend(self.exits.returned.map(|flag| ir::Stmt::Assign(flag, ir::Expr::int(Scalar::I32, 1))));
                self.leave(self.exits.on_return, *span)
            }
            Stmt::Goto(span) => refuse(*span, "it has a `goto`"),
            Stmt::Label(span) => refuse(*span, "it has a label that a `goto` or a `switch` jumps to"),
        }
    }

    fn leave(&mut self, label: Option<Label>, span: Span) -> Outcome<()> {
        let Some(label) = label else { return refuse(span, "it jumps out of the loop's header") };
        self.emit(ir::Stmt::Break(label));
        Ok(())
    }

    /// Runs a body if all tests hold, the last of them first. Each `&&` that cannot be one expression is an `If`
    /// around the rest, so that the body stays under the conditions that make it safe.
    fn only_if(&mut self, mut tests: Vec<&Expr>, body: &[Stmt]) -> Outcome<()> {
        let Some(mut test) = tests.pop() else { return self.statements(body) };
        while let (Kind::And, [left, right]) = (&test.kind, &test.operands[..]) {
            tests.push(right);
            test = left;
        }
        let condition = self.number(test)?;
        if condition.as_int() == Some(0) && !has_label(body) {
            return Ok(());
        }
        let has_more_tests = !tests.is_empty();
        let mut inner = self.deeper(test.span, |this| this.nested(|this| this.only_if(tests, body)))?;
        let branch = match &mut inner[..] {
            [ir::Stmt::If(next, rest, _)] if has_more_tests && is_harmless(next, &condition) => {
                ir::Stmt::If(apply(&condition, Op::And, next), std::mem::take(rest), Vec::new())
            }
            _ => ir::Stmt::If(condition, inner, Vec::new()),
        };
        self.emit_branch(branch, test.span);
        Ok(())
    }

    fn emit_branch(&mut self, branch: ir::Stmt, condition: Span) {
        if self.program.marks_branches {
            let (origin, message) = (self.origin(condition), [String::new()].into());
            self.emit(ir::Stmt::Check(ir::Check {
                condition: ir::Expr::bool(true),
                origin,
                message,
                values: Vec::new(),
            }));
        }
        self.emit(branch);
    }

    pub(super) fn repetition(&mut self, it: &Loop) -> Outcome<()> {
        let whole = self.deeper(it.header, |this| {
            this.nested(|this| {
                this.statements(&it.init)?;
                this.block(|this, exit| this.iterations(it, exit))
            })
        })?;
        self.body.extend(whole);
        Ok(())
    }

    fn iterations(&mut self, it: &Loop, exit: Label) -> Outcome<()> {
        let outer_counters = self.counters.len();
        if self.checks == Checks::On && self.library_call.is_none() {
            self.note_counters(it)?;
        }
        let body = self.nested(|this| {
            it.test.iter().filter(|_| it.tests_first).try_for_each(|test| this.leave_unless(test, exit))?;
            this.block(|this, next| {
                let outer = this.exits.clone();
                (this.exits.on_break, this.exits.on_continue) = (Some(exit), Some(next));
                this.statements(&it.body)?;
                this.exits = outer;
                Ok(())
            })?;
            it.step.iter().try_for_each(|step| this.effect(step))?;
            it.test
                .iter()
                .filter(|_| !it.tests_first && it.repeats())
                .try_for_each(|test| this.leave_unless(test, exit))
        })?;
        self.counters.truncate(outer_counters);
        if it.repeats() {
            let origin = if self.library_call.is_some() { Origin::default() } else { self.origin(it.header) };
            self.emit(ir::Stmt::Loop(origin, body));
        } else {
            self.body.extend(body);
        }
        Ok(())
    }

    fn leave_unless(&mut self, test: &Expr, exit: Label) -> Outcome<()> {
        if let Kind::And = test.kind {
            return test.operands.iter().try_for_each(|operand| self.leave_unless(operand, exit));
        }
        let condition = self.number(test)?;
        if condition.as_int() != Some(1) {
            self.emit(ir::Stmt::If(condition, Vec::new(), vec![ir::Stmt::Break(exit)]));
        }
        Ok(())
    }

    /// Notes the integers that the step changes, or without a step, those of the test that the loop changes.
    fn note_counters(&mut self, it: &Loop) -> Outcome<()> {
        let mut found = Vec::new();
        match (&it.step, &it.test) {
            (Some(step), _) => assigned_in(step, &mut found),
            (None, Some(test)) => test.walk(&mut |node| found.extend(node.as_object())),
            (None, None) => {}
        }
        for id in found {
            let object = &self.program[id];
            let is_changed = object.assignments.iter().any(|at| it.span.range().contains(at));
            let is_integer = object.fits_register() && object.ty.scalar().is_some_and(Scalar::is_int);
            let exists = object.at < it.header.end || self.bindings.contains_key(&id);
            if is_changed
                && is_integer
                && exists
                && let Place::Register(slot) = self.object(id, Purpose::Access, it.header)?
            {
                let counter: Option<Var> = Some(slot.var).filter(|var| !self.counters.contains(var));
                self.counters.extend(counter);
            }
        }
        Ok(())
    }

    fn switch(&mut self, value: &Expr, arms: &[Arm]) -> Outcome<()> {
        let span = value.span;
        let value = self.number(value)?;
        let value = self.hold("selector", &value);
        let matches = |cases: &mut dyn Iterator<Item = &(ir::Expr, ir::Expr)>| {
            any(&Vec::from_iter(cases.map(|(low, high)| match low == high {
                true => apply(&value, Op::Eq, low),
                false => apply(&apply(low, Op::Le, &value), Op::And, &apply(&value, Op::Le, high)),
            })))
        };
        let is_default = typed(Scalar::Bool, Op::Not, vec![matches(&mut arms.iter().flat_map(|arm| &arm.cases))]);
        self.block(|this, exit| {
            let outer = this.exits.on_break.replace(exit);
            // The tests that lead into the present arm, through any that fall into it.
            let (mut entries, mut branches, mut falls_through) = (Vec::new(), Vec::new(), false);
            for (number, arm) in arms.iter().enumerate() {
                let (body, ()) =
                    this.deeper(span, |this| this.capture(Vec::new(), |this| this.statements(&arm.body)))?;
                let is_last = number + 1 == arms.len();
                if !is_last && arm.body.iter().any(|it| matches!(it, Stmt::Declare(id) if !this.is_shareable(*id))) {
                    return refuse(span, "a `case` declares an array or a struct without braces of its own");
                }
                falls_through |= !entries.is_empty();
                entries.push(matches(&mut arm.cases.iter()));
                entries.extend(arm.is_default.then(|| is_default.clone()));
                let (test, mut body) = (any(&entries), flow::close(body));
                if !flow::completes(&body) {
                    entries.clear();
                    flow::drop_last_breaks(&mut body, exit);
                }
                branches.push((arm.is_default, test, body));
            }
            this.exits.on_break = outer;
            if falls_through || branches.len() > MOST_ARMS_CHAINED {
                this.body.extend(branches.into_iter().map(|(_, test, body)| ir::Stmt::If(test, body, Vec::new())));
                return Ok(());
            }
            // A chain shows that a variable which every arm sets is always set.
            branches.sort_by_key(|(is_default, ..)| *is_default);
            this.body.extend(branches.into_iter().rfold(Vec::new(), |rest, (is_default, test, body)| {
                if is_default { body } else { vec![ir::Stmt::If(test, body, rest)] }
            }));
            Ok(())
        })
    }

    /// Whether a variable outlasts the arm of a `switch` that declares it.
    fn is_shareable(&self, id: ObjectId) -> bool {
        self.program[id].fits_register() || self.program[id].outlives_call()
    }
}

fn has_label(statements: &[Stmt]) -> bool {
    statements.iter().any(|it| matches!(it, Stmt::Label(_)) || it.bodies().into_iter().any(has_label))
}

fn assigned_in(step: &Expr, found: &mut Vec<ObjectId>) {
    if let Kind::Block(effects) = &step.kind {
        effects.iter().flat_map(Stmt::expressions).chain(&step.operands).for_each(|it| assigned_in(it, found));
    }
    found.extend(step.assigns());
}
