//! Other ways to write a maximum or minimum, brought to the forms that are reductions.

use loopcast_ir::{Expr, Function, Op, Scalar, Stmt, Var, visit};

use crate::rewrite::{has_loop, simplify_node, substitute};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, touches};
use crate::version::Nest;

/// Rewrites what keeps a variable from being a reduction, if it is one of those ways.
pub fn in_variable(function: &mut Function, nest: &mut Nest, var: Var) -> Option<()> {
    without_nan(nest, var).or_else(|| without_else(nest, var)).or_else(|| by_position(function, nest, var))
}

/// Replaces the statements for which `rewrite` gives something. Gives `None` if there is none.
fn rewrite_any(body: &mut Vec<Stmt>, mut rewrite: impl FnMut(&Stmt) -> Option<Vec<Stmt>>) -> Option<()> {
    let mut found = None;
    visit::expand(body, &mut |stmt| rewrite(&stmt).inspect(|_| found = Some(())).unwrap_or(vec![stmt]));
    found
}

/// `m = m > x ? m : x` takes a NaN and then forgets all before it. It is a plain maximum while there is none.
fn without_nan(nest: &mut Nest, var: Var) -> Option<()> {
    let own = Expr::from(var);
    let is_number = |value: &Expr| value.with(Op::Eq, value);
    rewrite_any(&mut nest.root.body, |stmt| {
        let (test, rival, taken) = match stmt {
            Stmt::Assign(target, value) if *target == var => match value.as_op()? {
                (Op::Max, [old, rival]) if *old == own => {
                    (own.with(Op::Le, rival), rival, vec![Stmt::Assign(var, rival.clone())])
                }
                (Op::Min, [old, rival]) if *old == own => {
                    (rival.with(Op::Le, &own), rival, vec![Stmt::Assign(var, rival.clone())])
                }
                _ => return None,
            },
            Stmt::If(condition, taken, second) if second.is_empty() => {
                let (Op::Not, [test]) = condition.as_op()? else { return None };
                let (op @ (Op::Lt | Op::Le), [a, b]) = test.as_op()? else { return None };
                let rival = if *a == own { b } else { Some(a).filter(|_| *b == own)? };
                taken.contains(&Stmt::Assign(var, rival.clone())).then_some(())?;
                (b.with(if op == Op::Lt { Op::Le } else { Op::Lt }, a), rival, taken.clone())
            }
            _ => return None,
        };
        (var.ty.scalar.is_float() && !rival.reads(var))
            .then(|| vec![Stmt::Require(is_number(rival)), Stmt::If(test, taken, Vec::new())])
    })?;
    nest.guard.stmts.push(Stmt::Require(is_number(&own)));
    Some(())
}

/// A test `rival < var` or `var < rival` that sets the variable to its rival: the variable, the rival, and whether the
/// greater wins.
fn strict_contest(stmt: &Stmt) -> Option<(Var, Expr, bool)> {
    match stmt {
        Stmt::Assign(var, value) => match value.as_op()? {
            (op @ (Op::Min | Op::Max), [rival, old]) if old.as_var() == Some(*var) => {
                Some((*var, rival.clone(), op == Op::Max))
            }
            (op @ (Op::Min | Op::Max), [old, rival]) if old.as_var() == Some(*var) && old.scalar().is_int() => {
                Some((*var, rival.clone(), op == Op::Max))
            }
            _ => None,
        },
        Stmt::If(condition, taken, _) => {
            let (Op::Lt, [a, b]) = condition.as_op()? else { return None };
            [(a, b, true), (b, a, false)].into_iter().find_map(|(own, rival, greater)| {
                let var = own.as_var().filter(|var| taken.contains(&Stmt::Assign(*var, rival.clone())))?;
                Some((var, rival.clone(), greater))
            })
        }
        _ => None,
    }
}

/// `if (x < least) least = x; else if (x > most) most = x;` needs no `else` as long as `least <= most`.
fn without_else(nest: &mut Nest, var: Var) -> Option<()> {
    let mut assignments = Vec::new();
    visit::statements(&nest.root.body, &mut |stmt| assignments.extend(stmt.defines()));
    let is_set_once = |var: Var| assignments.iter().filter(|it| **it == var).count() == 1;
    let guard = &mut nest.guard;
    rewrite_any(&mut nest.root.body, |stmt| {
        let Stmt::If(condition, taken, second) = stmt else { return None };
        let [other] = &second[..] else { return None };
        let ((a, rival, greater), (b, same_rival, other_greater)) = (strict_contest(stmt)?, strict_contest(other)?);
        let set = visit::assigned(taken);
        let is_plain =
            other.bodies().get(1).is_none_or(|it| it.is_empty()) && !rival.reads_any(|it| set.contains(&it) || it == b);
        let is_pair = [a, b].contains(&var) && a != b && rival == same_rival && greater != other_greater;
        (is_plain && is_pair && is_set_once(a) && is_set_once(b)).then_some(())?;
        let (least, most) = if greater { (b, a) } else { (a, b) };
        guard.stmts.push(Stmt::Require(Expr::from(least).with(Op::Le, &most.into())));
        Some(vec![Stmt::If(condition.clone(), taken.clone(), Vec::new()), other.clone()])
    })
}

/// `if (x[i] > x[best]) best = i;` keeps `x[best]` in a variable of its own.
fn by_position(function: &mut Function, nest: &mut Nest, best: Var) -> Option<()> {
    let root = &nest.root;
    let (Stmt::If(condition, taken, second), before) = root.body.split_last()? else { return None };
    let ([Stmt::Assign(target, position)], []) = (&taken[..], &second[..]) else { return None };
    let (on_best, others): (Vec<_>, Vec<_>) =
        before.iter().cloned().partition(|it| it.expressions().iter().any(|it| it.reads(best)));
    let (Stmt::Assign(key, load), tests) = on_best.split_last()? else { return None };
    let (access, assigned) = (load.as_load()?, visit::assigned(before));
    let is_from_best_alone = |it: &Stmt| {
        !it.expressions().iter().any(|it| it.reads_any(|var| var == root.counter || assigned.contains(&var)))
    };
    let is_simple =
        *target == best && !has_loop(before) && !visit::read(&others).iter().any(|it| [*key, best].contains(it));
    (is_simple && on_best.iter().all(is_from_best_alone) && !assigned.contains(&best)).then_some(())?;

    let scope = nest.guard.scope.inside_loop(root);
    let new_position = exact_position(position, &scope)?;
    let moved = |expr: &Expr| {
        let lifted =
            expr.replace(&mut |node| (*node == Expr::from(best).cast(Scalar::Index)).then(|| new_position.expr()));
        substitute(&lifted, best, position)
    };
    let all = touches(function, &nest.guard.scope, root);
    let region = Region::View(access.view.as_var()?);
    let is_steady = !all.iter().any(|touch| touch.region == region && touch.writes) && all.iter().all(|it| it.certain);
    let still_holds =
        |test: &Stmt| matches!(test, Stmt::Require(it) | Stmt::Assume(it) if scope.decides(&moved(it), true));
    (is_steady && tests.iter().all(still_holds)).then_some(())?;
    let rival = others.iter().find_map(|stmt| match stmt {
        Stmt::Assign(rival, value) if *value == Expr::load(load.ty(), access.map(moved)) => Some(*rival),
        _ => None,
    })?;

    let taken = vec![Stmt::Assign(*key, rival.into()), taken[0].clone()];
    let body = others.iter().cloned().chain([Stmt::If(condition.clone(), taken, Vec::new())]).collect();
    // The load's place in the guard must not change with the variable.
    let first = function.var_like(best, best.ty);
    let mut start = on_best.clone();
    visit::replace(&mut start, &mut |node| (node.as_var() == Some(best)).then(|| first.into()));
    nest.guard.at_least_zero(&(Poly::of(&root.end) - Poly::of(&root.start) - 1));
    nest.guard.stmts.extend([Stmt::Assign(first, best.into())].into_iter().chain(start));
    nest.root.body = body;
    Some(())
}

/// The `Index` that a position was cut from, if nothing was lost.
fn exact_position(position: &Expr, scope: &Scope) -> Option<Poly> {
    let (Op::Cast, [index]) = position.as_op()? else { return None };
    let (low, high) = position.scalar().limits();
    let index = Poly::of(Some(index).filter(|it| it.scalar() == Scalar::Index)?);
    let fits = scope.proves(&(&index - low)) && (position.scalar().bits() == 64 || scope.proves(&(-&index + high)));
    fits.then_some(index)
}

/// `if (x > top[k]) top[k] = x;` on integers stores the greater of the two, whichever that is.
pub fn in_elements(nest: &mut Nest, view: Var) -> Option<()> {
    let mut found = None;
    let mut rewrite = |body: &mut Vec<Stmt>| {
        for at in 0..body.len() {
            let Stmt::If(condition, taken, second) = &body[at] else { continue };
            let ([Stmt::Store(access, rival)], []) = (&taken[..], &second[..]) else { continue };
            let is_quiet = |it: &&Stmt| matches!(it, Stmt::Assign(..) | Stmt::Assume(_) | Stmt::Require(_));
            let mut changed = Vec::new();
            let old = body[..at].iter().rev().take_while(is_quiet).find_map(|stmt| {
                let Stmt::Assign(var, value) = stmt else { return None };
                let is_current = !changed.contains(var) && !value.reads_any(|it| changed.contains(&it));
                changed.push(*var);
                (is_current && *value == Expr::load(rival.ty(), access.clone())).then_some(*var)
            });
            if let Some(old) = old.filter(|old| old.ty.scalar.is_int() && access.view.as_var() == Some(view)) {
                let chosen = simplify_node(&condition.select(rival, &old.into()));
                if matches!(chosen.as_op(), Some((Op::Min | Op::Max, _))) {
                    (body[at], found) = (Stmt::Store(access.clone(), chosen), Some(()));
                }
            }
        }
    };
    let mut body = nest.root.body.clone();
    rewrite(&mut body);
    visit::statements_mut(&mut body, &mut |stmt| stmt.bodies_mut().into_iter().for_each(&mut rewrite));
    found.inspect(|()| nest.root.body = body)
}
