//! Blocks, branches, loops and jumps.

use loopcast_front::build::Exit;
use loopcast_front::build::arithmetic::cast;
use loopcast_ir::{self as ir, Label, Stmt};
use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Pat};

use super::Lowering;
use super::declared::Declared;
use super::expressions::ensure_unconditional;
use super::values::{Owner, Place, Slice, Value};
use crate::text::{Outcome, name_of, refuse, shown};
use crate::types::Class;

/// Where several ways meet, each with a value.
pub struct Join<'a> {
    /// Its parts are variables, which each way sets.
    value: Option<Value<'a>>,
    /// The length of the list, and the number of panics, before the first way.
    start: (usize, usize),
}

/// Somewhere that a jump may go.
pub struct Target<'a> {
    kind: Kind,
    name: Option<String>,
    exit: Label,
    join: Join<'a>,
}

pub enum Kind {
    /// With where `continue` goes.
    Loop(Label),
    Block,
    /// With its type of result.
    Function(std::rc::Rc<Declared>),
}

fn label_of(label: Option<&syn::Label>) -> Option<String> {
    label.map(|it| name_of(&it.name.ident))
}

impl<'a> Lowering<'a> {
    fn join(&self) -> Join<'a> {
        Join { value: None, start: (self.writer.body.len(), self.panics) }
    }

    fn arrive(&mut self, join: &mut Join<'a>, mut value: Value<'a>, span: Span) -> Outcome<()> {
        fn lend(value: &mut Value) -> bool {
            match value {
                Value::Tuple(all) => all.iter_mut().all(lend),
                Value::Slice(slice) => {
                    slice.owner = if slice.is_array() { Owner::Place } else { slice.owner };
                    !matches!(slice.owner, Owner::Vector(..))
                }
                _ => true,
            }
        }
        if matches!(value, Value::Never) {
            return Ok(());
        } else if !lend(&mut value) {
            return refuse(span, "it moves a `Vec`");
        }
        let mut joined = join.value.take().unwrap_or_else(|| {
            let mut first = value.clone();
            first.parts().into_iter().for_each(|part| *part = self.writer.function.var("result", part.ty()).into());
            keep_lengths(&mut first, &value);
            first
        });
        self.match_types(&joined, &value, span)?;
        for (old, new) in joined.parts().into_iter().zip(value.parts()) {
            self.writer.body.extend(old.as_var().map(|var| Stmt::Assign(var, cast(new, var.ty.scalar))));
        }
        join.value = Some(joined);
        Ok(())
    }

    fn joined(&mut self, Join { value, start: (length, panics) }: Join<'a>) -> Value<'a> {
        let mut value = value.unwrap_or(Value::Never);
        if self.panics > panics {
            // Or the result would seem to be carried over from an earlier iteration.
            let zeros = value
                .parts()
                .into_iter()
                .filter_map(|it| Some(Stmt::Assign(it.as_var()?, ir::Expr::int(it.scalar(), 0))));
            self.writer.body.splice(length..length, zeros);
        }
        value
    }

    /// The value of what `work` writes, or of a jump out of it.
    pub(super) fn with_target(
        &mut self,
        kind: Kind,
        name: Option<String>,
        span: Span,
        work: impl FnOnce(&mut Self, Label) -> Outcome<Value<'a>>,
    ) -> Outcome<Value<'a>> {
        let (exit, join) = (self.writer.function.label(), self.join());
        self.targets.push(Target { kind, name, exit, join });
        let outer = self.writer.open();
        let value = work(self, exit)?;
        let Some(Target { mut join, .. }) = self.targets.pop() else { return Ok(value) };
        if !loopcast_front::build::flow::breaks(&self.writer.body, exit) {
            let inner = self.writer.suspend(outer);
            self.writer.body.extend(inner);
            return Ok(value);
        }
        self.arrive(&mut join, value, span)?;
        self.writer.close_block(outer, exit);
        Ok(self.joined(join))
    }

    pub(super) fn control(&mut self, expr: &'a Expr) -> Outcome<Value<'a>> {
        match expr {
            Expr::Block(it) if it.label.is_some() => {
                self.with_target(Kind::Block, label_of(it.label.as_ref()), it.span(), |this, _| this.block(&it.block))
            }
            Expr::Block(it) => self.block(&it.block),
            Expr::Const(it) => self.at_entry(expr, |this| this.block(&it.block)),
            Expr::If(it) => self.branch(it),
            Expr::Match(it) => {
                let subject = self.value(&it.expr)?;
                let (subject, mut join) = (self.kept("subject", subject, false, it.expr.span())?, self.join());
                self.arms(&it.arms, &subject, &mut join)?;
                Ok(self.joined(join))
            }
            Expr::Loop(it) => self.repeat(
                label_of(it.label.as_ref()),
                it.loop_token.span,
                |_, _| Ok(()),
                |this| this.block(&it.body),
                |_| Ok(()),
            ),
            Expr::While(it) => {
                let header = it.while_token.span.join(it.cond.span()).unwrap_or(it.while_token.span);
                let test = |this: &mut Self, exit| this.leave_unless(&it.cond, exit);
                self.repeat(label_of(it.label.as_ref()), header, test, |this| this.block(&it.body), |_| Ok(()))
                    .map(|_| Value::UNIT)
            }
            Expr::ForLoop(it) => {
                let (source, header) =
                    (self.value(&it.expr)?, it.for_token.span.join(it.expr.span()).unwrap_or(it.for_token.span));
                let sequence = self.sequence(source, it.expr.span())?;
                let name = if let Pat::Ident(name) = &*it.pat { name_of(&name.ident) } else { "item".into() };
                self.for_each(&sequence, (label_of(it.label.as_ref()), &name), header, |this, item| {
                    this.bind(&it.pat, item)?;
                    this.block(&it.body)
                })
            }
            Expr::Break(it) => {
                let value = it.expr.as_ref().map_or(Ok(Value::UNIT), |it| self.value(it))?;
                self.leave(self.target(it.label.as_ref(), it.span())?, value, it.span())
            }
            Expr::Continue(it) => {
                let Kind::Loop(next) = self.targets[self.target(it.label.as_ref(), it.span())?].kind else {
                    return refuse(it.span(), "it continues a block");
                };
                self.writer.emit(Stmt::Break(next));
                Ok(Value::Never)
            }
            Expr::Return(it) => {
                let value = it.expr.as_ref().map_or(Ok(Value::UNIT), |it| self.value(it))?;
                let function =
                    self.targets.iter().enumerate().rev().find_map(|(at, it)| {
                        if let Kind::Function(ty) = &it.kind { Some((at, ty.clone())) } else { None }
                    });
                let Some((at, declared)) = function else { return refuse(it.span(), "it returns from a constant") };
                let value = self.coerced(value, &declared, it.span())?;
                self.leave(at, value, it.span())
            }
            Expr::Closure(it) => refuse(it.span(), "`async` closures are not supported"),
            Expr::Unsafe(it) => {
                refuse(it.unsafe_token.span, "`unsafe` is not supported; loopcast hoists the checks of plain indexing")
            }
            _ => refuse(expr.span(), format!("`{}` is not supported", shown(expr.span()))),
        }
    }

    fn target(&self, label: Option<&syn::Lifetime>, span: Span) -> Outcome<usize> {
        let name = label.map(|it| name_of(&it.ident));
        let is_it = |it: &Target| if name.is_some() { it.name == name } else { matches!(it.kind, Kind::Loop(_)) };
        self.targets.iter().rposition(is_it).map_or_else(|| refuse(span, "it jumps out of no loop"), Ok)
    }

    /// Whether any target from this one on is a loop.
    pub(super) fn is_in_loop(&self, first: usize) -> bool {
        self.targets[first..].iter().any(|it| matches!(it.kind, Kind::Loop(_)))
    }

    fn leave(&mut self, at: usize, value: Value<'a>, span: Span) -> Outcome<Value<'a>> {
        if value.has_array() && self.is_in_loop(at) {
            return refuse(span, "it leaves a loop with an array as the value");
        }
        let mut join = std::mem::replace(&mut self.targets[at].join, Join { value: None, start: (0, 0) });
        self.arrive(&mut join, value, span)?;
        self.targets[at].join = join;
        self.writer.emit(Stmt::Break(self.targets[at].exit));
        Ok(Value::Never)
    }

    /// A loop whose `test` may jump to the label that it is given.
    pub(super) fn repeat(
        &mut self,
        name: Option<String>,
        header: Span,
        test: impl FnOnce(&mut Self, Label) -> Outcome<()>,
        body: impl FnOnce(&mut Self) -> Outcome<Value<'a>>,
        step: impl FnOnce(&mut Self) -> Outcome<()>,
    ) -> Outcome<Value<'a>> {
        let next = self.writer.function.label();
        self.with_target(Kind::Loop(next), name, header, |this, exit| {
            let outer = this.writer.open();
            test(this, exit)?;
            let (before, outer_arrays) = (this.writer.open(), std::mem::take(&mut this.arrays));
            this.scoped(body)?;
            let arrays = std::mem::replace(&mut this.arrays, outer_arrays);
            this.writer.body.splice(..0, arrays);
            this.writer.close_block(before, next);
            step(this)?;
            let inner = this.writer.close(outer);
            this.writer.emit(Stmt::Loop(ir::Origin(Some(this.text.site(header))), inner));
            Ok(Value::Never)
        })
    }

    fn leave_unless(&mut self, mut condition: &'a Expr, label: Label) -> Outcome<()> {
        let mut tests = Vec::new();
        while let Expr::Binary(syn::ExprBinary { left, op: BinOp::And(_), right, .. }) = condition {
            tests.push(&**right);
            condition = left;
        }
        let mut exit = Exit::to(label);
        for test in tests.into_iter().chain([condition]).rev() {
            let outer = self.writer.open();
            let holds = self.number_of(test, Class::BOOL)?;
            let effects = self.writer.suspend(outer);
            exit.unless(&mut self.writer, effects, holds);
        }
        exit.finish(&mut self.writer);
        Ok(())
    }

    fn branch(&mut self, it: &'a syn::ExprIf) -> Outcome<Value<'a>> {
        let Some((_, otherwise)) = &it.else_branch else {
            let (label, outer) = (self.writer.function.label(), self.writer.open());
            self.leave_unless(&it.cond, label)?;
            self.block(&it.then_branch)?;
            self.writer.close_branch(outer, label);
            return Ok(Value::UNIT);
        };
        let condition = self.number_of(&it.cond, Class::BOOL)?;
        let mut join = self.join();
        let first = self.arm(&mut join, it.then_branch.brace_token.span.join(), |this| this.block(&it.then_branch))?;
        let second = self.arm(&mut join, it.if_token.span, |this| this.value(otherwise))?;
        self.writer.emit(Stmt::If(condition, first, second));
        Ok(self.joined(join))
    }

    fn arm(
        &mut self,
        join: &mut Join<'a>,
        span: Span,
        work: impl FnOnce(&mut Self) -> Outcome<Value<'a>>,
    ) -> Outcome<Vec<Stmt>> {
        let outer = self.writer.open();
        let value = work(self)?;
        self.arrive(join, value, span)?;
        Ok(self.writer.close(outer))
    }

    fn arms(&mut self, arms: &'a [syn::Arm], subject: &Value<'a>, join: &mut Join<'a>) -> Outcome<()> {
        let Some((arm, rest)) = arms.split_first() else { return Ok(()) };
        ensure_unconditional(&arm.attrs)?;
        let (pattern, guard) =
            if let Pat::Guard(it) = &arm.pat { (&*it.pat, Some(&*it.guard)) } else { (&arm.pat, None) };
        if self.takes_all(pattern) && guard.is_none() && !rest.is_empty() {
            return refuse(
                pattern.span(),
                format!(
                    "`{}` has no constant of this module in this file, so it hides the arms after it",
                    shown(pattern.span())
                ),
            );
        }
        let (holds, first) = self.scoped(|this| {
            let mut holds = this.matches(pattern, subject.clone(), true)?;
            if let Some(guard) = guard {
                let outer = this.writer.open();
                let also = this.number_of(guard, Class::BOOL)?;
                let effects = this.writer.suspend(outer);
                holds = this
                    .writer
                    .choose(holds, [effects, Vec::new()], [vec![also], vec![ir::Expr::bool(false)]])
                    .remove(0);
            }
            Ok((holds, this.arm(join, arm.body.span(), |this| this.value(&arm.body))?))
        })?;
        let outer = self.writer.open();
        self.deeper(|| pattern.span(), |this| this.arms(rest, subject, join))?;
        let second = self.writer.close(outer);
        // The arms cover every value.
        self.writer.emit(Stmt::If(if rest.is_empty() { ir::Expr::bool(true) } else { holds }, first, second));
        Ok(())
    }

    pub(super) fn block(&mut self, block: &'a Block) -> Outcome<Value<'a>> {
        self.scoped(|this| {
            this.names.scope = this.names.scope.inside(block);
            for stmt in &block.stmts {
                if let syn::Stmt::Item(
                    syn::Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. })
                    | syn::Item::Const(syn::ItemConst { ident, .. }),
                ) = stmt
                    && this.names.variables.iter().any(|it| it.0 == name_of(ident))
                {
                    return refuse(ident.span(), format!("the item `{ident}` has the name of a variable"));
                }
            }
            let (mut value, mut diverges) = (Value::UNIT, false);
            for stmt in &block.stmts {
                let (own, is_dropped) = match stmt {
                    syn::Stmt::Item(_) => continue,
                    syn::Stmt::Local(it) => {
                        (this.local(it, block.brace_token.span.open()).map(|()| Value::UNIT)?, true)
                    }
                    syn::Stmt::Expr(it, semicolon) => (this.value(it)?, semicolon.is_some()),
                    syn::Stmt::Macro(it) => (
                        ensure_unconditional(&it.attrs).and_then(|()| this.invocation(&it.mac))?,
                        it.semi_token.is_some(),
                    ),
                };
                diverges |= matches!(own, Value::Never);
                value = if is_dropped { Value::UNIT } else { own };
            }
            Ok(if diverges { Value::Never } else { value })
        })
    }

    fn local(&mut self, it: &'a syn::Local, block: Span) -> Outcome<()> {
        ensure_unconditional(&it.attrs)?;
        let (pattern, ty) = if let Pat::Type(it) = &it.pat { (&*it.pat, Some(&*it.ty)) } else { (&it.pat, None) };
        let name = if let Pat::Ident(name) = pattern { Some(name_of(&name.ident)) } else { None };
        let declared = ty.map_or(Ok(Declared::Any), |ty| self.declared(ty))?;
        match (&it.init, name) {
            (Some(init), _) if init.diverge.is_some() => refuse(it.span(), "`let ... else` is not supported"),
            (Some(init), Some(name)) if let Some(vector) = self.as_vector(&init.expr)? => {
                let vector = self.vector(&name, vector, block)?;
                let vector = self.coerced(vector, &declared, it.pat.span())?;
                self.declare(name, Some(vector));
                Ok(())
            }
            (Some(init), _) => {
                let value = self.value(&init.expr)?;
                let value = self.coerced(value, &declared, init.expr.span())?;
                self.bind(pattern, value)
            }
            (None, Some(name)) => {
                let value = self.vacant(&name, &declared).map(|place: Place| self.read(&place));
                if value.is_none() && ty.is_some() {
                    return refuse(it.span(), "only a number can be declared with a type and no value");
                }
                self.declare(name, value);
                Ok(())
            }
            (None, None) => refuse(it.span(), "it declares a pattern without a value"),
        }
    }
}

/// An array's length is a part of its type.
fn keep_lengths(joined: &mut Value, first: &Value) {
    match (joined, first) {
        (Value::Slice(Slice { length, .. }), Value::Slice(array)) if array.is_array() => *length = array.length.clone(),
        (Value::Tuple(joined), Value::Tuple(first)) => {
            joined.iter_mut().zip(first).for_each(|(a, b)| keep_lengths(a, b))
        }
        _ => {}
    }
}
