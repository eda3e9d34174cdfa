//! Floating-point sums and products in source order, with their terms computed in parallel beforehand.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, For, Function, MathMode, Op, Stmt, Var, visit};

use super::stages::{LEAST_BUFFERED_TICKS, Slot, Stages};
use crate::Reduction;
use crate::cost::{ticks, typical_ticks, typically};
use crate::judge::Court;
use crate::planner::Version;
use crate::reduction::{may_reorder, scalar_reductions};
use crate::symbolic::{Poly, Scope};
use crate::version::Nest;

/// Has a launch store the terms of the nest's ordered folds, and a second loop take them in.
pub fn buffered(function: &mut Function, court: &Court, nest: &Nest) -> Option<Version> {
    let is_ordered = |reduction| match reduction {
        Reduction::Fold { var, op } => (!may_reorder(op, var.ty.scalar, court.math)).then_some(var),
        _ => None,
    };
    let reductions = scalar_reductions(&nest.root.body, court.live, MathMode::Fast).ok()?;
    let folds: BTreeSet<Var> = reductions.into_iter().filter_map(is_ordered).collect();
    let stages = Stages::new(function, court, nest, true)?;
    let scope = stages.guard.scope.inside_loop(&nest.root);
    let mut splitter = Splitter { function, stages, folds: &folds };
    let (compute, take_in) = splitter.split(&nest.root.body, &scope, &Slot::only())?;
    let Splitter { mut stages, .. } = splitter;

    // Each fold is a chain of its own, and the chains overlap.
    let loads = ticks(&take_in, &|node| if node.as_load().is_some() { 1 << 20 } else { 0 });
    let chain = typically(&loads) / f64::from(1 << 20) / folds.len() as f64;
    if typical_ticks(&compute) < LEAST_BUFFERED_TICKS * chain.round().max(1.0) {
        return None;
    }
    let launch = stages.launch(function, stages.stage(compute), |_| true)?;
    let in_order = stages.apart(function, stages.stage(take_in));
    let names: Vec<_> = folds.iter().map(|var| format!("`{}`", function[*var].name)).collect();
    let what = format!("the terms of {} computed ahead, and taken in source order", names.join(" and "));
    stages.changes.push((nest.root.origin.clone(), what));
    Some(stages.finish(function, vec![launch, Stmt::For(in_order)]))
}

struct Splitter<'a, 'n> {
    function: &'a mut Function,
    stages: Stages<'n>,
    folds: &'a BTreeSet<Var>,
}

impl Splitter<'_, '_> {
    /// A body that stores its terms instead of folding them, and the code that folds them.
    fn split(&mut self, body: &[Stmt], scope: &Scope, slot: &Slot) -> Option<(Vec<Stmt>, Vec<Stmt>)> {
        let (mut compute, mut take_in) = (Vec::new(), Vec::new());
        for stmt in body {
            match stmt {
                _ if !self.has_fold(stmt) => compute.push(stmt.clone()),
                Stmt::For(it) => {
                    let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
                    (![&start, &end].iter().any(|bound| bound.reads_any(|var| scope.is_data(var, 1)))).then_some(())?;
                    let slot = slot.within(it.counter, &scope.span_of(it)?);
                    let (each, taken) = self.split(&it.body, &scope.inside_loop(it), &slot)?;
                    compute.push(Stmt::For(For { body: each, ..it.clone() }));
                    take_in.push(Stmt::For(For { body: taken, ..it.clone() }));
                }
                Stmt::Local(view, bytes, body) => {
                    let (inner, taken) = self.split(body, scope, slot)?;
                    compute.push(Stmt::Local(*view, bytes.clone(), inner));
                    take_in.extend(taken);
                }
                _ => self.store_terms(stmt, slot, &mut compute, &mut take_in)?,
            }
        }
        Some((compute, take_in))
    }

    fn has_fold(&self, stmt: &Stmt) -> bool {
        !visit::assigned(std::slice::from_ref(stmt)).is_disjoint(self.folds)
    }

    /// Handles a statement that does each of its updates at most once. One that it skips gets terms that change nothing.
    fn store_terms(
        &mut self,
        stmt: &Stmt,
        slot: &Slot,
        compute: &mut Vec<Stmt>,
        take_in: &mut Vec<Stmt>,
    ) -> Option<()> {
        let mut body = vec![stmt.clone()];
        let mut is_in_the_way = |stmt: &Stmt| match stmt {
            Stmt::For(_) | Stmt::Loop(..) => self.has_fold(stmt),
            Stmt::Assign(var, value) if self.folds.contains(var) => {
                value.any(&mut |it| matches!(it.as_op(), Some((Op::Fma, _))))
            }
            _ => false,
        };
        (!visit::any_statement(&body, &mut is_in_the_way)).then_some(())?;
        let mut stores = Vec::new();
        visit::expand(&mut body, &mut |stmt| {
            let Stmt::Assign(var, value) = &stmt else { return vec![stmt] };
            if !self.folds.contains(var) {
                return vec![stmt];
            }
            let mut terms = Vec::new();
            let update = self.name_terms(*var, value, &mut terms);
            for (term, _, neutral) in &terms {
                let place = self.stages.buffer(self.function, *term, slot);
                compute.push(Stmt::Assign(*term, Expr::float(term.ty.scalar, *neutral)));
                take_in.push(Stmt::Assign(*term, Expr::load(term.ty, place.clone())));
                stores.push(Stmt::Store(place, (*term).into()));
            }
            take_in.push(Stmt::Assign(*var, update));
            terms.into_iter().map(|(term, value, _)| Stmt::Assign(term, value)).collect()
        });
        compute.extend(body.into_iter().chain(stores));
        Some(())
    }

    /// An update over variables for its terms. Lists each with its value, and the value that would change nothing.
    fn name_terms(&mut self, var: Var, update: &Expr, terms: &mut Vec<(Var, Expr, f64)>) -> Expr {
        let neutral = match update.as_op() {
            Some((Op::Mul, _)) => 1.0,
            Some((Op::Sub, _)) => 0.0,
            _ => -0.0,
        };
        update.map(|operand| {
            if operand.reads(var) {
                return self.name_terms(var, operand, terms);
            }
            let term = self.function.var("term", operand.ty());
            terms.push((term, operand.clone(), neutral));
            term.into()
        })
    }
}
