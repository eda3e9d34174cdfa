//! Carrying what a recurrence has just stored in variables, so that it is not loaded again.

use std::collections::BTreeMap;

use loopcast_analysis::rewrite::{has_loop, substitute};
use loopcast_ir::{Expr, For, Function, Stmt, Var, visit};

use crate::kernel::Kernel;
use crate::loops::is_entered;
use crate::memory::{Site, may_leave, sites};
use crate::pipeline::Context;
use crate::place::Place;

/// The most iterations that a value is carried through.
const LONGEST: i128 = 4;

pub fn recurrences(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_outwards(body, &mut |mut it, place| {
            let mut stmts = Vec::new();
            if it.launch.is_none() && !has_loop(&it.body) && !may_leave(&it.body) {
                while let Some(before) = carry_one(&mut cx.function, &mut it, place) {
                    cx.note(&it.origin, "the last values that it stored stay in registers");
                    stmts.extend(before);
                }
            }
            stmts.push(Stmt::For(it));
            stmts
        });
    });
}

/// Carries the values of one store. Returns the code that loads their first values.
fn carry_one(function: &mut Function, it: &mut For, place: &Place) -> Option<Vec<Stmt>> {
    let (all, own) = (sites(&it.body), visit::assigned(&it.body));
    let always = |site: &Site| site.conditions.as_ref().is_some_and(Vec::is_empty);
    let mut stores = all.iter().filter(|site| site.writes && always(site) && !site.reads_any(|var| own.contains(&var)));
    let (store, earlier) = stores.find_map(|store| {
        let rivals = all.iter().filter(|other| other.writes && place.regions.may_meet(store, other));
        let stride = store.stride(it.counter).filter(|_| rivals.count() == 1)?;
        let is_apart = |sign: i128| place.scope.proves(&(&stride * sign - store.bytes()));
        let earlier_by = |age: i128| {
            let then = Site { offset: &store.offset - &stride * age, ..store.clone() };
            all.iter().find(|load| load.is_same_place(&then) && always(load))
        };
        let earlier: Vec<_> = (1..=LONGEST).map_while(earlier_by).collect();
        (!earlier.is_empty() && (is_apart(1) || is_apart(-1))).then_some((store, earlier))
    })?;

    let (newest, stored) = (function.var("stored", store.element), store.stmt.clone());
    let mut held: BTreeMap<Expr, Var> = BTreeMap::new();
    let (mut before, mut loads, mut shift, mut newer) = (Vec::new(), Vec::new(), Vec::new(), newest);
    for load in earlier {
        let (value, var) = (Expr::load(load.element, load.access.clone()), function.var("earlier", load.element));
        before.push(Stmt::Assign(var, Expr::bits(load.element, 0)));
        loads.push(Stmt::Assign(var, substitute(&value, it.counter, &it.start)));
        shift.insert(0, Stmt::Assign(var, std::mem::replace(&mut newer, var).into()));
        held.insert(value, var);
    }
    before.push(Stmt::If(is_entered(it), loads, Vec::new()));
    visit::expand(&mut it.body, &mut |stmt| match stmt {
        Stmt::Store(access, value) if stmt == stored => {
            vec![Stmt::Assign(newest, value), Stmt::Store(access, newest.into())]
        }
        Stmt::Assign(var, value) => vec![Stmt::Assign(var, held.get(&value).map_or(value, |it| (*it).into()))],
        _ => vec![stmt],
    });
    it.body.extend(shift);
    Some(before)
}
