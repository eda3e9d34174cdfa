//! Keeping in a variable what a loop updates at one place in memory, such as `*total` or `stats->least`.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

use crate::dependence::may_conflict;
use crate::footprint::Span;
use crate::rewrite::{jumps_out, may_trap};
use crate::symbolic::Poly;
use crate::touch::{Region, Touch, guard_loads, touches};
use crate::version::Nest;
use crate::witness::Witness;

/// One place that a loop stores to.
struct Place {
    access: Access,
    element: Scalar,
    span: Span,
    /// If it is read, the conditions under which the program itself would touch it.
    conditions: Option<Vec<Expr>>,
}

/// Has the guard load such places if they are read, and stores them after the loop. Returns whether there was any.
pub fn hold(function: &mut Function, nest: &mut Nest) -> bool {
    if jumps_out(&nest.root.body) {
        return false;
    }
    let mut all = guard_loads(function, &nest.guard.scope, &nest.guard.stmts);
    all.extend(touches(function, &nest.guard.scope, &nest.root));
    let written: BTreeSet<_> = all.iter().filter(|touch| touch.writes).map(|touch| touch.region).collect();
    let views =
        written.into_iter().filter_map(|region| if let Region::View(view) = region { Some(view) } else { None });
    let held: Vec<_> =
        views.map(|view| (view, places(function, nest, &all, view))).filter(|it| !it.1.is_empty()).collect();
    let is_any = !held.is_empty();
    for (view, places) in held {
        nest.guard.held.extend(places.iter().map(|place| (view, place.span.clone())));
        places.into_iter().for_each(|place| hold_place(function, nest, place));
    }
    is_any
}

/// The places of a view that stores do not move from, and that no other access meets.
fn places(function: &Function, nest: &Nest, all: &[Touch], view: Var) -> Vec<Place> {
    let own: Vec<_> = all.iter().filter(|touch| touch.region == Region::View(view)).collect();
    let is_fixed =
        |it: &&&Touch| !it.scope.varies(&it.offset, 1) && !may_trap(&it.access.offset) && it.element != Scalar::Ptr;
    let stores: BTreeMap<&Poly, &Touch> =
        own.iter().filter(is_fixed).filter(|it| it.writes).map(|it| (&it.offset, *it)).collect();
    let place = |store: &Touch| {
        let (same, others): (Vec<&Touch>, Vec<_>) = own.iter().partition(|it| it.offset == store.offset);
        let anytime = Touch { loops: Vec::new(), scope: nest.guard.scope.clone(), ..store.clone() };
        let is_clear = |it: &&Touch| match (&it.offset - &store.offset).as_constant() {
            Some(gap) => gap >= store.bytes || -gap >= it.bytes,
            None => !it.loops.is_empty() && !may_conflict(&anytime, it),
        };
        let is_alike = |it: &&Touch| it.access == store.access && it.element == store.element && !it.loops.is_empty();
        (same.iter().all(is_alike) && others.iter().all(is_clear)).then_some(())?;
        let object = function[view].object_bytes.map_or(0, i128::from);
        let conditions = match store.offset.as_constant().is_some_and(|at| at >= 0 && at + store.bytes <= object) {
            _ if same.iter().all(|it| it.writes) => None,
            true => Some(Vec::new()),
            false => Some(same.iter().find_map(|touch| Witness::all(touch, &nest.root).into_iter().next())?.conditions),
        };
        let span = Span { start: store.offset.clone(), end: &store.offset + store.bytes };
        Some(Place { access: store.access.clone(), element: store.element, span, conditions })
    };
    stores.into_values().filter_map(place).collect()
}

fn hold_place(function: &mut Function, nest: &mut Nest, Place { access, element, conditions, .. }: Place) {
    let name = access.origin.0.as_ref().map_or("element", |site| &site.text);
    let var = function.var(name, element);
    // Memory that the program would not have changed may be read-only, or not there at all.
    let (is_changed, on_store) = match conditions {
        Some(conditions) => {
            conditions.iter().for_each(|condition| nest.guard.require(condition));
            let first = function.var(name, element);
            nest.guard
                .stmts
                .extend([Stmt::Assign(first, Expr::load(element, access.clone())), Stmt::Assign(var, first.into())]);
            let bits = |var: Var| match element.is_float() {
                true => Expr::typed(Scalar::int(element.bits(), false), Op::Bitcast, [var.into()]),
                false => var.into(),
            };
            (bits(var).with(Op::Ne, &bits(first)), None)
        }
        None => {
            let (flag, number) =
                (function.var(format!("whether {name} is set"), Scalar::I32), |it| Expr::int(Scalar::I32, it));
            nest.guard.stmts.extend([Stmt::Assign(flag, number(0)), Stmt::Assign(var, Expr::bits(element, 0))]);
            (Expr::from(flag).with(Op::Ne, &number(0)), Some(Stmt::Assign(flag, number(1))))
        }
    };
    visit::replace(&mut nest.root.body, &mut |node| (node.as_load() == Some(&access)).then(|| var.into()));
    visit::expand(&mut nest.root.body, &mut |stmt| match stmt {
        Stmt::Store(place, value) if place == access => {
            [Stmt::Assign(var, value)].into_iter().chain(on_store.clone()).collect()
        }
        _ => vec![stmt],
    });
    nest.after.insert(0, Stmt::If(is_changed, vec![Stmt::Store(access, var.into())], Vec::new()));
}
