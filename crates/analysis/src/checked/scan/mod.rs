//! Running totals of integers, as in a prefix sum, or the count of a loop that keeps some elements and drops the rest.
//!
//! One launch totals each block of iterations. That gives each block its first values, and a second launch runs the blocks.

mod packing;

use loopcast_ir::{Expr, For, Op, Scalar, Stage, Stmt, Var, visit};

use self::packing::Packing;
use super::facts::{Facts, loaded, view_of};
use super::flow::{Vars, mapped, slice};
use super::harden::against_stale_values;
use super::script::{Script, at, number, set};
use super::two_pass::fold;
use crate::Reduction;
use crate::cost::{cycles, scalar_ticks, ticks};
use crate::planner::Version;
use crate::reduction::{Carried, scalar_reductions};
use crate::rewrite::{Live, carried, has_loop, has_requirement, jumps_out, rename, tidy, variables};
use crate::symbolic::Poly;
use crate::touch::Touch;

const BLOCK: i128 = 1024;
/// Only threads gain, and they need so many times the work that lanes do.
const THREADS_WORK: f64 = 200.0;

/// A variable that is folded, and read on the way.
struct Total {
    var: Var,
    op: Op,
    /// Its values before and after the loop.
    first: Var,
    last: Var,
    /// A value for each block.
    blocks: Var,
}

pub fn scan(mut script: Script) -> Option<Version> {
    let mut root = script.nest.root.clone();
    (!has_loop(&root.body) && !jumps_out(&root.body)).then_some(())?;
    carry_in_variables(&mut script, &mut root)?;
    let contested = script.court.contested_views(script.function, &mut script.guard, &root)?;
    let (running, reductions) = running_totals(&script, &root.body)?;
    let facts = Facts::of(script.function, script.scope(), &root, &contested)?;
    let is_read = |view: Var| facts.touches.iter().any(|it| view_of(it) == view && !it.writes);
    // After a failure the original starts again, which mends only what it does not read.
    let is_at_risk = |touch: &Touch| touch.writes && is_read(view_of(touch)) && has_requirement(&root.body);
    (!facts.touches.iter().any(is_at_risk) && !contested.iter().any(|view| is_read(*view))).then_some(())?;

    let mut roots = &carried(&root.body) - &running;
    roots.extend(facts.after_own_stores().filter_map(loaded));
    let (unknown, moving) = (facts.flow.affected(roots), facts.flow.affected(running.clone()));
    let is_needed = |stmt: &Stmt| {
        let inputs = facts.control(stmt) | &variables(stmt.expressions());
        matches!(stmt, Stmt::Require(_)) && inputs.is_disjoint(&moving) && inputs.is_disjoint(&unknown)
    };
    let mut sums =
        slice(&root.body, &unknown, &running, &mut |stmt, _| Vec::from_iter(is_needed(stmt).then(|| stmt.clone())));
    visit::expand(&mut sums, &mut |stmt| match &stmt {
        Stmt::Assume(condition) if condition.reads_any(|var| moving.contains(&var)) => Vec::new(),
        _ => vec![stmt],
    });
    tidy(&mut sums, &Live::of(running.clone()));
    let mut totals = Vec::new();
    for reduction in scalar_reductions(&sums, &running, script.court.math).ok()? {
        let Reduction::Fold { var, op } = reduction else { return None };
        let [first, last] = [var; 2].map(|var| script.function.var_like(var, var.ty));
        let blocks = script.var("totals", Scalar::Ptr);
        script.guard.stmts.push(Stmt::Assign(first, var.into()));
        totals.push(Total { var, op, first, last, blocks });
    }
    (totals.len() == running.len() && running.is_disjoint(&unknown)).then_some(())?;
    against_stale_values(&mut script, &mut sums);
    let body = bound_packed_stores(&mut script, &facts, &root.body, &totals)?;

    let work = cycles(&ticks(&[Stmt::For(root.clone())], &scalar_ticks));
    let mut tests = script.new_tests();
    tests.push(Stmt::Require(Expr::op(Op::Worthwhile, [work.with(Op::Div, &Expr::float(Scalar::F64, THREADS_WORK))])));
    let code = in_blocks(&mut script, &totals, sums, body, reductions)?;
    let names: Vec<_> = running.iter().map(|var| format!("`{}`", script.function[*var].name)).collect();
    script.note(format!("cut into blocks, with {} totalled for each beforehand", names.join(" and ")));
    let after = script.nest.after.clone();
    Some(script.finish(tests, [code, after].concat()))
}

/// Keeps an integer in a variable that each iteration stores for the next to load, as in `a[i] = a[i - 1] + x`.
fn carry_in_variables(script: &mut Script, root: &mut For) -> Option<()> {
    let facts = Facts::of(script.function, script.scope(), root, &Vars::new())?;
    let mut changes = Vec::new();
    for (at, load) in facts.touches.iter().enumerate().filter(|it| !it.1.writes && it.1.certain) {
        let stores: Vec<_> =
            facts.touches.iter().enumerate().filter(|it| it.1.writes && it.1.region == load.region).collect();
        let [(after, store)] = stores[..] else { continue };
        let before = store.offset.with_var(root.counter, &(Poly::from(root.counter) - 1));
        let step = (&store.offset - &before).as_constant().is_some_and(|step| step.abs() >= store.bytes);
        let is_handed_on =
            after > at && store.certain && store.element == load.element && load.offset == before && step;
        if let (Stmt::Store(access, value), true) = (store.stmt, is_handed_on && load.element.is_int())
            && !has_requirement(&root.body)
            && !facts.is_indirect(load)
            && !changes.iter().any(|(stmt, _)| std::ptr::eq(*stmt, store.stmt))
        {
            let name = load.access.origin.0.as_ref().map_or("previous", |site| &site.text);
            let var = script.var(name, load.element);
            let first = super::script::at(view_of(load), load.offset.with_var(root.counter, &script.start()));
            script.guard.stmts.push(Stmt::Assign(var, Expr::load(var.ty, first)));
            changes.push((load.stmt, vec![Stmt::Assign(loaded(load)?, var.into())]));
            changes.push((store.stmt, vec![Stmt::Assign(var, value.clone()), Stmt::Store(access.clone(), var.into())]));
        }
    }
    let change = &mut |stmt: &Stmt| changes.iter().find(|it| std::ptr::eq(it.0, stmt)).map(|it| it.1.clone());
    let body = mapped(&root.body, change);
    root.body = body;
    Some(())
}

/// The integers that keep a loop in order, and the reductions that it would have without them.
fn running_totals(script: &Script, body: &[Stmt]) -> Option<(Vars, Vec<Reduction>)> {
    let (mut running, mut body) = (Vars::new(), body.to_vec());
    loop {
        match scalar_reductions(&body, &(script.court.live - &running), script.court.math) {
            Ok(reductions) => return (!running.is_empty()).then_some((running, reductions)),
            Err(Carried::Recurrence(var)) if var.ty.scalar.is_int() && running.insert(var) => {
                body.insert(0, Stmt::Assign(var, Expr::int(var.ty.scalar, 0)))
            }
            Err(_) => return None,
        }
    }
}

/// Proves that each contested store goes to an element that its own iteration counts, and states its bounds.
fn bound_packed_stores(script: &mut Script, facts: &Facts, body: &[Stmt], totals: &[Total]) -> Option<Vec<Stmt>> {
    let mut promises = Vec::new();
    for view in facts.contested().map(view_of).collect::<Vars>() {
        let stores: Vec<_> = facts.touches.iter().filter(|touch| view_of(touch) == view).collect();
        let packed = |total: &Total| {
            let mut packing = Packing { count: total.var, stores: &stores, stride: None, seen: 0, most: 0 };
            packing.follow(body).filter(|()| packing.seen == stores.len())?;
            Some((total.first, total.last, packing.stride?, packing.most))
        };
        let (first, last, stride, most) = totals.iter().find_map(packed)?;
        // Nothing wraps, so offsets are what they seem.
        let limit = first.ty.scalar.limits().1.min(1 << 50);
        script.guard.at_least_zero(&number(first));
        script.guard.at_least_zero(&(-number(first) - script.trips() * most + limit));
        for store in stores {
            let element = (&store.offset - store.offset.constant().rem_euclid(stride)).divide(&stride.into());
            element.1.is_zero().then_some(())?;
            let rooms = [&element.0 - number(first), number(last) - element.0 - 1];
            promises.push((store.stmt, rooms.map(|room| Stmt::Assume(room.not_negative()))));
        }
    }
    Some(mapped(body, &mut |stmt| {
        let (_, promises) = promises.iter().find(|it| std::ptr::eq(it.0, stmt))?;
        Some([&promises[..], std::slice::from_ref(stmt)].concat())
    }))
}

fn in_blocks(
    script: &mut Script,
    totals: &[Total],
    sums: Vec<Stmt>,
    body: Vec<Stmt>,
    reductions: Vec<Reduction>,
) -> Option<Vec<Stmt>> {
    let (block, count) = (script.index("block"), script.index("blocks"));
    let size = |script: &Script, total: &Total| i128::from(script.function.bytes_of(total.var.ty.scalar));
    let places: Vec<_> = totals.iter().map(|it| at(it.blocks, Poly::from(block) * size(script, it))).collect();
    let each = || totals.iter().zip(&places);
    let over_blocks = |script: &mut Script, before: Vec<Stmt>, body: Vec<Stmt>, after: Vec<Stmt>| {
        let start = script.start() + Poly::from(block) * BLOCK;
        let inner = script.over(&start, (&start + BLOCK).with(Op::Min, &script.end()), body);
        let mut stmts = [before, vec![Stmt::For(inner)], after].concat();
        rename(script.function, &mut stmts, &totals.iter().map(|total| total.var).collect());
        For::new(block, Expr::index(0), count.into(), stmts)
    };
    let neutral = |it: &Total| match it.op {
        Op::Add | Op::Xor | Op::Mul => Expr::int(it.var.ty.scalar, (it.op == Op::Mul).into()),
        _ => it.first.into(),
    };
    let before = totals.iter().map(|it| Stmt::Assign(it.var, neutral(it))).collect();
    let after = each().map(|(it, place)| Stmt::Store(place.clone(), it.var.into())).collect();
    let summing = over_blocks(script, before, sums, after);
    let mut code = vec![script.launch(Stage::Totals, summing, Vec::new())?];

    let mut step = Vec::new();
    for (Total { first, last, op, .. }, place) in each() {
        let own = script.function.var("total", last.ty);
        code.push(Stmt::Assign(*last, (*first).into()));
        step.push(Stmt::Assign(own, Expr::load(own.ty, place.clone())));
        step.extend([Stmt::Store(place.clone(), (*last).into()), fold(*last, *op, &own.into())]);
    }
    code.push(Stmt::For(For::new(block, Expr::index(0), count.into(), step)));
    // The sums may have read what the loop writes, but they have changed nothing.
    script.keep_apart(&script.over_all(body.clone())).then_some(())?;
    code.extend(script.new_tests());

    let before = each().map(|(it, place)| Stmt::Assign(it.var, Expr::load(it.var.ty, place.clone()))).collect();
    let running = over_blocks(script, before, body, Vec::new());
    code.push(script.launch(Stage::Scan, running, reductions)?);
    code.extend(totals.iter().map(|it| Stmt::Assign(it.var, it.last.into())));
    for total in totals {
        code = vec![Stmt::Local(total.blocks, (Poly::from(count) * size(script, total)).expr(), code)];
    }
    code.insert(0, set(count, (script.trips() - 1).with(Op::FloorDiv, &BLOCK.into()) + 1));
    Some(code)
}
