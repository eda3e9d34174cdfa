//! Recognising values that every iteration updates.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, MathFn, MathMode, Op, Scalar, Stmt, Var, visit};

use crate::rewrite::exposed;
use crate::symbolic::literals;
use crate::touch::Touch;
use crate::{Beats, Reduction};

/// Why a variable keeps a loop in order.
#[derive(Clone, Copy, Debug)]
pub enum Carried {
    /// It is a floating-point sum or product, and the maths is exact.
    Rounded(Var),
    /// Its value in one iteration depends on an earlier one in some other way.
    Recurrence(Var),
}

/// Classifies the variables that pass values between iterations or out of the loop.
pub fn scalar_reductions(body: &[Stmt], live: &BTreeSet<Var>, math: MathMode) -> Result<Vec<Reduction>, Carried> {
    let assigned = visit::assigned(body);
    let carried = &assigned & &exposed(body);
    let mut last_values = &(&assigned & live) - &carried;
    let mut reductions = Vec::new();
    let mut rounded = None;
    for &var in &carried {
        if let Some(op) = fold_of(body, var) {
            rounded = rounded.or((!may_reorder(op, var.ty.scalar, math)).then_some(var));
            reductions.push(Reduction::Fold { var, op });
            continue;
        }
        let (beats, mut payload) = choice_of(body, var).ok_or(Carried::Recurrence(var))?;
        // A part of the range also wins contests that the whole would lose, so a win must leave nothing that lasts.
        if payload.iter().any(|other| carried.contains(other)) {
            return Err(Carried::Recurrence(var));
        }
        payload.retain(|other| last_values.remove(other));
        reductions.push(Reduction::Choice { key: Some((var, beats)), payload });
    }
    reductions.extend(last_values.into_iter().map(|var| Reduction::Choice { key: None, payload: vec![var] }));
    rounded.map_or(Ok(reductions), |var| Err(Carried::Rounded(var)))
}

/// Whether the order of a fold makes no difference that the maths mode cares for.
pub fn may_reorder(op: Op, ty: Scalar, math: MathMode) -> bool {
    !ty.is_float() || math == MathMode::Fast || matches!(op, Op::Math(_))
}

fn reads_itself(stmt: &Stmt, var: Var) -> bool {
    stmt.expressions().iter().any(|expr| expr.reads(var))
}

/// The one operation by which every statement that mentions the variable updates it.
fn fold_of(body: &[Stmt], var: Var) -> Option<Op> {
    let mut operations = BTreeSet::new();
    visit::statements(body, &mut |stmt| match stmt {
        Stmt::Assign(target, value) if *target == var => _ = operations.insert(update(value, var)),
        _ if reads_itself(stmt, var) => _ = operations.insert(None),
        _ => {}
    });
    operations.pop_first().flatten().filter(|_| operations.is_empty())
}

/// The operation, if `value` is `var op something else`.
fn update(value: &Expr, var: Var) -> Option<Op> {
    let mut operations = BTreeSet::new();
    let (mut node, ty) = (value, var.ty.scalar);
    let mut keeps_order = true;
    while node.as_var() != Some(var) {
        let (op, operands) = node.as_op()?;
        let [(at, inner)] = operands.iter().enumerate().filter(|it| it.1.reads(var)).collect::<Vec<_>>()[..] else {
            return None;
        };
        let wide = node.scalar();
        keeps_order &= wide.limits().0 <= ty.limits().0 && wide.limits().1 >= ty.limits().1;
        if wide.is_float() != ty.is_float() || wide.bits() < ty.bits() {
            return None;
        }
        match op {
            Op::Cast => {}
            Op::Sub if at == 0 => _ = operations.insert(Op::Add),
            Op::Fma if at == 2 => _ = operations.insert(Op::Add),
            Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor => _ = operations.insert(op),
            Op::Math(MathFn::Fmin | MathFn::Fmax) => _ = operations.insert(op),
            Op::Min | Op::Max if ty.is_int() => {
                // A rival that does not fit the variable would be cut after it had won.
                let (low, high) = crate::symbolic::range_of(&operands[1 - at], &|_| None);
                (keeps_order && low >= ty.limits().0 && high <= ty.limits().1).then_some(())?;
                operations.insert(op);
            }
            _ => return None,
        }
        node = inner;
    }
    let op = operations.pop_first().filter(|_| operations.is_empty())?;
    (keeps_order || !matches!(op, Op::Min | Op::Max)).then_some(op)
}

/// A statement as `if (... && rival beats key) { key = rival; payload = ...; }`.
fn contest(stmt: &Stmt, key: Var) -> Option<(Beats, BTreeSet<Var>)> {
    let own = Expr::from(key);
    match stmt {
        Stmt::Assign(var, value) if *var == key => match value.as_op()? {
            (op @ (Op::Min | Op::Max), [rival, old]) if *old == own && !rival.reads(key) => {
                Some((Beats { greater: op == Op::Max, on_tie: false }, BTreeSet::new()))
            }
            _ => None,
        },
        Stmt::If(condition, first, second) if second.is_empty() => {
            let tests = literals(condition, true);
            let [test] = tests.iter().filter(|test| test.reads(key)).collect::<Vec<_>>()[..] else { return None };
            let (op @ (Op::Lt | Op::Le), [a, b]) = test.as_op()? else { return None };
            let (rival, greater) = if *a == own { (b, true) } else { (a, false) };
            let mut set = visit::assigned(first);
            let is_plain = |stmt: &Stmt| match stmt {
                Stmt::Assign(var, value) => !value.reads(key) && (*var != key || value == rival),
                _ => false,
            };
            let is_fixed = (*a == own || *b == own) && !rival.reads_any(|var| set.contains(&var));
            (is_fixed && first.iter().all(is_plain) && set.remove(&key))
                .then_some((Beats { greater, on_tie: op == Op::Le }, set))
        }
        _ => None,
    }
}

/// The test and all that is set with the key, if the variable is only ever the key of one kind of contest.
fn choice_of(body: &[Stmt], key: Var) -> Option<(Beats, Vec<Var>)> {
    fn sort<'a>(body: &'a [Stmt], key: Var, contests: &mut Vec<(Beats, BTreeSet<Var>)>, others: &mut Vec<&'a Stmt>) {
        for stmt in body {
            match contest(stmt, key) {
                Some(found) => contests.push(found),
                None => {
                    others.push(stmt);
                    stmt.bodies().into_iter().for_each(|inner| sort(inner, key, contests, others));
                }
            }
        }
    }
    let (mut contests, mut others) = (Vec::new(), Vec::new());
    sort(body, key, &mut contests, &mut others);
    let (beats, payload) = contests.pop()?;
    let meddles =
        |stmt: &&Stmt| payload.iter().chain([&key]).any(|var| reads_itself(stmt, *var) || stmt.defines().contains(var));
    (contests.iter().all(|other| *other == (beats, payload.clone())) && !others.iter().any(meddles))
        .then(|| (beats, payload.iter().copied().collect()))
}

/// The operation, if all these accesses to one view are pairs `view[i] = view[i] op x`.
pub fn histogram_of(body: &[Stmt], touches: &[&Touch]) -> Option<Op> {
    let mut operations = BTreeSet::new();
    for pair in touches.chunks(2) {
        let [load, store] = pair else { return None };
        let (Stmt::Assign(old, loaded), Stmt::Store(_, value)) = (load.stmt, store.stmt) else { return None };
        let mut reads = 0;
        visit::nodes(body, &mut |node| reads += usize::from(node.as_var() == Some(*old)));
        let is_aligned = load.offset.terms().all(|(_, coefficient)| coefficient % load.bytes == 0);
        let is_uniform = load.element == touches[0].element && store.element == load.element;
        let is_same_place =
            load.offset == store.offset && load.loops == store.loops && load.access.view == store.access.view;
        let is_unchanged = !load.offset.reads_any(|var| load.scope.rank(var) != store.scope.rank(var));
        (loaded.as_load().is_some() && reads == 1 && is_aligned && is_uniform && is_same_place && is_unchanged)
            .then_some(())?;
        operations.insert(update(value, *old)?);
    }
    operations.pop_first().filter(|_| operations.is_empty())
}
