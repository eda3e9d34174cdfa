//! Statements.

use loopcast_front::build::arithmetic::{any, apply, cast};
use loopcast_front::build::flow;
use loopcast_front::build::numbers::unary;
use loopcast_ir::{self as ir, Label, Op, Scalar, visit};

use super::values::{Value, int};
use super::{Lowering, Target};
use crate::tree::{Action, Expr, Head, Loop, Outcome, Span, Stmt, Switch, Type, refuse};

/// A `switch` with more arms is a flat list of tests, so that it does not nest too deeply.
const MOST_ARMS_CHAINED: usize = 32;

impl<'u> Lowering<'u> {
    /// The statements of some, at whose end their arrays are given back.
    fn scope(&mut self, all: impl IntoIterator<Item = &'u Stmt>) -> Outcome<Vec<ir::Stmt>> {
        let outer = self.writer.open();
        self.depth += 1;
        all.into_iter().try_for_each(|it| self.statement(it))?;
        self.depth -= 1;
        Ok(self.writer.close(outer))
    }

    pub(super) fn statement(&mut self, stmt: &'u Stmt) -> Outcome<()> {
        let span = stmt.span;
        self.deeper(stmt.header(), |this| {
            match &stmt.action {
                Action::Effect(expr) => this.effect(expr)?,
                Action::Declare(id, value) => {
                    let first = this
                        .table(*id)
                        .map(Ok)
                        .or_else(|| value.as_ref().map(|it| this.initial(&this.unit.variables[*id].name, it)));
                    this.declare(*id, first.transpose()?, span)?;
                }
                Action::Block(all) => {
                    let inner = this.scope(all)?;
                    this.writer.body.extend(inner);
                }
                Action::If(test, first, None) => {
                    let (label, outer) = (this.writer.function.label(), this.writer.open());
                    this.leave_unless(test, label)?;
                    this.statement(first)?;
                    this.writer.close_branch(outer, label);
                }
                Action::If(test, first, Some(second)) => {
                    let branch = ir::Stmt::If(this.number(test)?, this.scope([&**first])?, this.scope([&**second])?);
                    this.writer.emit(branch);
                }
                Action::Loop(it) => this.repetition(it, stmt)?,
                Action::Labelled(inner) => this.with_target(span, None, None, |this, _| this.statement(inner))?,
                Action::Switch(it) => this.switch(it, span, None)?,
                Action::Break(start, label) => this.jump(*start, |it| Some(it.exit), ("break", label), span)?,
                Action::Continue(start, label) => this.jump(*start, |it| it.next, ("continue", label), span)?,
                Action::Yield(start, value) => {
                    let Some(Target { exit, result: Some((result, ty)), .. }) =
                        this.targets.iter().rfind(|it| it.start == *start)
                    else {
                        return refuse(span, "it yields to a `switch` around the loop");
                    };
                    let (exit, result, ty) = (*exit, result.clone(), *ty);
                    this.value_as(value, ty).and_then(|value| this.set(&result, value, span))?;
                    this.writer.emit(ir::Stmt::Break(exit));
                }
                Action::Return(value) => this.leave_method(value.as_ref(), span)?,
                Action::Throw => {
                    this.messages.push(span);
                    this.check(ir::Expr::bool(false), span, "an exception is thrown");
                }
                Action::Assert(test) => this.assertion(test, span)?,
                Action::Other(reason, _) => return refuse(stmt.header(), reason),
            }
            Ok(())
        })
    }

    /// The original loop knows whether assertions are on. Without one, they are off.
    fn assertion(&mut self, test: &'u Expr, span: Span) -> Outcome<()> {
        if self.exits.is_none() {
            return Ok(());
        }
        self.messages.push(span);
        let (length, earlier) = (self.writer.body.len(), self.writer.function.variables.len() as u32);
        let holds = self.number(test)?;
        let added = &self.writer.body[length..];
        let is_outer = |var: &ir::Var| {
            var.id < earlier || self.imports.iter().any(|it| it.value.clone().into_parts().contains(&(*var).into()))
        };
        if visit::assigned(added).iter().any(is_outer)
            || visit::any_statement(added, &mut |it| matches!(it, ir::Stmt::Store(..)))
        {
            return refuse(span, "an assertion changes something");
        }
        self.check(holds, span, "an assertion fails");
        Ok(())
    }

    fn with_target(
        &mut self,
        span: Span,
        next: Option<Label>,
        result: Option<(Value, Type)>,
        work: impl FnOnce(&mut Self, Label) -> Outcome<()>,
    ) -> Outcome<()> {
        let (exit, outer) = (self.writer.function.label(), self.writer.open());
        self.targets.push(Target { start: span.start, exit, next, result });
        work(self, exit)?;
        self.targets.pop();
        self.writer.close_block(outer, exit);
        Ok(())
    }

    fn jump(
        &mut self,
        start: usize,
        label_of: fn(&Target) -> Option<Label>,
        (word, label): (&str, &Option<String>),
        span: Span,
    ) -> Outcome<()> {
        match self.targets.iter().rfind(|it| it.start == start).and_then(label_of) {
            Some(label) => self.writer.emit(ir::Stmt::Break(label)),
            None => self.leave_nest(format!("{word} {};", label.as_deref().unwrap_or_default()), span)?,
        }
        Ok(())
    }

    /// Has the Java around the nest run a statement.
    fn leave_nest(&mut self, statement: String, span: Span) -> Outcome<()> {
        let Some(exits) = &mut self.exits else { return refuse(span, "it jumps out of its method") };
        let place = exits.statements.iter().position(|it| *it == statement).unwrap_or(exits.statements.len());
        exits.statements.extend((place == exits.statements.len()).then_some(statement));
        self.writer.body.extend([ir::Stmt::Assign(exits.taken, int(place as i64 + 1)), ir::Stmt::Break(exits.label)]);
        Ok(())
    }

    fn leave_method(&mut self, value: Option<&'u Expr>, span: Span) -> Outcome<()> {
        let (ty, end) = (self.frame().method.result.unwrap_or(Type::Object), self.frame().end.clone());
        match (end, value, ty) {
            (Some((label, result)), value, _) => {
                value
                    .into_iter()
                    .try_for_each(|value| self.value_as(value, ty).and_then(|it| self.set(&result, it, span)))?;
                self.writer.emit(ir::Stmt::Break(label));
                Ok(())
            }
            (None, None, _) => self.leave_nest("return;".into(), span),
            (None, Some(value), Type::Number(scalar)) => {
                let value = loopcast_front::build::Writer::stored(&self.number_as(value, scalar)?);
                if let Some(exits) = &mut self.exits {
                    let returned =
                        *exits.returned.get_or_insert_with(|| self.writer.function.var("returned", value.ty()));
                    self.writer.assign(returned, value);
                }
                self.leave_nest(super::nest::RETURN.into(), span)
            }
            _ => refuse(span, "it returns an object, or a value from a lambda"),
        }
    }

    fn repetition(&mut self, it: &'u Loop, stmt: &Stmt) -> Outcome<()> {
        let (next, outer_counters, start) =
            (self.writer.function.label(), self.writer.counters.len(), self.writer.open());
        self.depth += 1;
        let mut each = None;
        match &it.head {
            Head::Counted(first, ..) => {
                first.iter().try_for_each(|it| self.statement(it))?;
                for id in
                    first.iter().filter_map(|it| if let Action::Declare(id, _) = it.action { Some(id) } else { None })
                {
                    let counter = if let Some(Value::Number(number)) = self.frame().locals.get(&id) {
                        number.as_var()
                    } else {
                        None
                    };
                    self.writer
                        .counters
                        .extend(counter.filter(|it| it.ty.scalar.is_int() && !self.writer.fixed.contains(it)));
                }
            }
            Head::Each(id, source) => {
                let array = self.array(source)?;
                self.ensure_there(&array, source.ty, source.span);
                let element = match source.ty {
                    Type::Rows(scalar) => Type::Array(scalar),
                    Type::Array(scalar) => Type::Number(scalar),
                    other => other,
                };
                if let Value::Array(array) = self.held("source", Value::Array(array)) {
                    each = Some((*id, array, element, self.writer.variable("element", int(0)), source.span));
                }
            }
            Head::Tail(_) => {}
        }
        self.with_target(stmt.span, Some(next), None, |this, exit| {
            let outer = this.writer.open();
            if let Head::Counted(_, Some(test), _) = &it.head {
                this.leave_unless(test, exit)?;
            } else if let Some((id, array, element, counter, span)) = &each {
                this.writer.leave_unless(apply(&(*counter).into(), Op::Lt, &array.length), exit);
                let value = this.element(array, &cast(&(*counter).into(), Scalar::I64), *element, *span)?;
                this.declare(*id, Some(value), *span)?;
            }
            let body = this.scope([&it.body])?;
            this.writer.body.extend(flow::block(next, body));
            match (&it.head, &each) {
                (Head::Counted(.., steps), _) => steps.iter().try_for_each(|it| this.statement(it))?,
                (Head::Tail(test), _) => this.leave_unless(test, exit)?,
                (_, each) => each.iter().for_each(|it| this.writer.assign(it.3, apply(&it.3.into(), Op::Add, &int(1)))),
            }
            let looped = ir::Stmt::Loop(this.origin(stmt.header()), this.writer.close(outer));
            this.writer.emit(looped);
            Ok(())
        })?;
        self.depth -= 1;
        self.writer.counters.truncate(outer_counters);
        let whole = self.writer.close(start);
        self.writer.body.extend(whole);
        Ok(())
    }

    pub(super) fn switch(&mut self, it: &'u Switch, span: Span, result: Option<(Value, Type)>) -> Outcome<()> {
        let selector = self.number_as(&it.selector, Scalar::I32).map(|it| self.writer.fix("selector", it))?;
        let mut tests = Vec::new();
        for arm in &it.arms {
            let cases = arm
                .cases
                .iter()
                .map(|case| self.number_as(case, Scalar::I32).map(|case| apply(&selector, Op::Eq, &case)));
            tests.push(any(&cases.collect::<Outcome<Vec<_>>>()?));
        }
        let is_default = unary(Op::Not, &any(&tests));
        self.with_target(span, None, result, |this, exit| {
            // The tests that lead into the present arm, through any that fall into it.
            let (mut entries, mut branches, mut falls_through) = (Vec::new(), Vec::new(), false);
            for (arm, test) in it.arms.iter().zip(tests) {
                let mut body = this.scope(&arm.body)?;
                if !arm.is_rule && body.iter().any(|it| matches!(it, ir::Stmt::Local(..))) && flow::completes(&body) {
                    return refuse(span, "a `case` that makes an array falls through");
                }
                falls_through |= !entries.is_empty();
                entries.push(if arm.cases.is_empty() { is_default.clone() } else { test });
                let test = any(&entries);
                if arm.is_rule || !flow::completes(&body) {
                    entries.clear();
                    flow::drop_last_breaks(&mut body, exit);
                }
                branches.push((arm.cases.is_empty(), test, body));
            }
            if falls_through || branches.len() > MOST_ARMS_CHAINED {
                this.writer
                    .body
                    .extend(branches.into_iter().map(|(_, test, body)| ir::Stmt::If(test, body, Vec::new())));
                return Ok(());
            }
            // A chain shows that a variable which every arm sets is always set.
            branches.sort_by_key(|(is_default, ..)| *is_default);
            let chain =
                |rest, (is_default, test, body)| if is_default { body } else { vec![ir::Stmt::If(test, body, rest)] };
            this.writer.body.extend(branches.into_iter().rfold(Vec::new(), chain));
            Ok(())
        })
    }
}
