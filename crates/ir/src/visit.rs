//! Walking and rewriting expressions and statements.

use std::collections::BTreeSet;

use crate::{Access, Expr, Kind, Stmt, Var};

impl Expr {
    /// The direct operands.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        let operands = self.as_op().map_or(&[][..], |(_, operands)| operands);
        operands.iter().chain(self.as_load().into_iter().flat_map(Access::operands))
    }

    /// The same node with each direct operand replaced.
    pub fn map(&self, mut change: impl FnMut(&Expr) -> Expr) -> Expr {
        let kind = match self.kind() {
            Kind::Const(_) | Kind::Var(_) => return self.clone(),
            Kind::Op(op, operands) => {
                // Most rewrites change little, and then nothing need be allocated.
                let differs = |(at, old): (usize, &Expr)| Some((at, change(old))).filter(|(_, new)| !new.is(old));
                let Some((at, new)) = operands.iter().enumerate().find_map(differs) else { return self.clone() };
                let rest = operands[at + 1..].iter().map(change);
                Kind::Op(*op, operands[..at].iter().cloned().chain([new]).chain(rest).collect())
            }
            Kind::Load(access) => Kind::Load(access.map(change)),
        };
        Expr::new(self.ty(), kind)
    }

    /// Calls `visit` on every node, operands first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match self.kind() {
            Kind::Const(_) | Kind::Var(_) => {}
            Kind::Op(_, operands) => operands.iter().for_each(|operand| operand.walk(visit)),
            Kind::Load(access) => access.operands().for_each(|operand| operand.walk(visit)),
        }
        visit(self);
    }

    /// Whether `test` holds for some node.
    pub fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self)
            || match self.kind() {
                Kind::Const(_) | Kind::Var(_) => false,
                Kind::Op(_, operands) => operands.iter().any(|operand| operand.any(test)),
                Kind::Load(access) => access.operands().any(|operand| operand.any(test)),
            }
    }

    /// Replaces the outermost nodes for which `replace` gives something.
    pub fn replace(&self, replace: &mut impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        replace(self).unwrap_or_else(|| self.map(|operand| operand.replace(replace)))
    }

    /// Whether it reads a variable for which `test` holds.
    pub fn reads_any(&self, mut test: impl FnMut(Var) -> bool) -> bool {
        self.any(&mut |node| node.as_var().is_some_and(&mut test))
    }

    /// Whether it reads memory.
    pub fn loads(&self) -> bool {
        self.any(&mut |node| node.as_load().is_some())
    }
}

/// Lists a statement's own expressions, shared or mutable.
macro_rules! own_expressions {
    ($stmt:expr, $($reference:tt)+) => {
        match $stmt {
            Stmt::Assign(_, e) | Stmt::If(e, ..) | Stmt::Local(_, e, _) | Stmt::Assume(e) | Stmt::Require(e) => vec![e],
            Stmt::Store(Access { view, offset, mask, .. }, value)
            | Stmt::Atomic(_, Access { view, offset, mask, .. }, value) => {
                [view, offset, value].into_iter().chain(mask).collect()
            }
            Stmt::For(it) => vec![$($reference)+ it.start, $($reference)+ it.end],
            Stmt::Check(it) => [$($reference)+ it.condition].into_iter().chain($($reference)+ it.values).collect(),
            Stmt::Chunks(crate::Chunks { start, end, grain, cycles, .. }) => vec![start, end, grain, cycles],
            Stmt::Transpose(crate::Transpose { rows, row_stride, vectors, count, live, .. }) => {
                vec![rows, row_stride, vectors, count, live]
            }
            Stmt::Offer(crate::Offer { inputs, cycles, .. }) => [cycles].into_iter().chain(inputs).collect(),
            Stmt::Acquire(crate::Acquire { view, span, .. }) => {
                Vec::from_iter(view.into_iter().chain(span.into_iter().flat_map(|(start, end)| [start, end])))
            }
            Stmt::Block(..) | Stmt::Break(_) | Stmt::Loop(..) | Stmt::Attempt(..) | Stmt::Barrier { .. } => Vec::new(),
        }
    };
}

/// Lists a statement's bodies, shared or mutable.
macro_rules! own_bodies {
    ($stmt:expr) => {
        match $stmt {
            Stmt::If(_, first, second) | Stmt::Attempt(first, second) => vec![first, second],
            Stmt::Block(_, body) | Stmt::Loop(_, body) | Stmt::Local(_, _, body) => vec![body],
            Stmt::For(crate::For { body, .. }) | Stmt::Chunks(crate::Chunks { body, .. }) => vec![body],
            Stmt::Offer(crate::Offer { otherwise, .. }) => vec![otherwise],
            _ => Vec::new(),
        }
    };
}

impl Stmt {
    /// Its own expressions, without those of nested statements.
    pub fn expressions(&self) -> Vec<&Expr> {
        own_expressions!(self, &)
    }

    /// Its own expressions, to change.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        own_expressions!(self, &mut)
    }

    /// The statement lists directly inside it.
    pub fn bodies(&self) -> Vec<&Vec<Stmt>> {
        own_bodies!(self)
    }

    /// The statement lists directly inside it, to change.
    pub fn bodies_mut(&mut self) -> Vec<&mut Vec<Stmt>> {
        own_bodies!(self)
    }

    /// The variables that this statement itself sets.
    pub fn defines(&self) -> Vec<Var> {
        match self {
            Stmt::Assign(var, _) | Stmt::Local(var, ..) => vec![*var],
            Stmt::For(it) => vec![it.counter],
            Stmt::Chunks(it) => vec![it.range.0, it.range.1],
            _ => Vec::new(),
        }
    }
}

/// Calls `visit` on every statement, each before those inside it.
pub fn statements<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.bodies().into_iter().for_each(|inner| statements(inner, visit));
    }
}

/// Lets `change` alter every statement, each before those inside it.
pub fn statements_mut(body: &mut [Stmt], change: &mut impl FnMut(&mut Stmt)) {
    for stmt in body {
        change(stmt);
        stmt.bodies_mut().into_iter().for_each(|inner| statements_mut(inner, change));
    }
}

/// Whether `test` holds for some statement, at any depth.
pub fn any_statement(body: &[Stmt], test: &mut impl FnMut(&Stmt) -> bool) -> bool {
    body.iter().any(|stmt| test(stmt) || stmt.bodies().into_iter().any(|inner| any_statement(inner, test)))
}

/// Replaces every statement by any number of others, the innermost first.
pub fn expand(body: &mut Vec<Stmt>, expansion: &mut impl FnMut(Stmt) -> Vec<Stmt>) {
    for mut stmt in std::mem::take(body) {
        stmt.bodies_mut().into_iter().for_each(|inner| expand(inner, expansion));
        body.extend(expansion(stmt));
    }
}

/// Calls `visit` on every node of every expression.
pub fn nodes<'a>(body: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    statements(body, &mut |stmt| stmt.expressions().into_iter().for_each(|expr| expr.walk(visit)));
}

/// Applies [`Expr::replace`] to every expression.
pub fn replace(body: &mut [Stmt], replace: &mut impl FnMut(&Expr) -> Option<Expr>) {
    statements_mut(body, &mut |stmt| stmt.expressions_mut().into_iter().for_each(|expr| *expr = expr.replace(replace)));
}

/// The variables that are set anywhere in `body`.
pub fn assigned(body: &[Stmt]) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    statements(body, &mut |stmt| found.extend(stmt.defines()));
    found
}

/// How often `body` reads a variable.
pub fn readings(body: &[Stmt], var: Var) -> usize {
    let mut count = 0;
    nodes(body, &mut |node| count += usize::from(node.as_var() == Some(var)));
    count
}

/// The variables that are read anywhere in `body`.
pub fn read(body: &[Stmt]) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    nodes(body, &mut |node| found.extend(node.as_var()));
    found
}
