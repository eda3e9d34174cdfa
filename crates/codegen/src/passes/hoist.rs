//! Moving what a loop does the same way each time to before it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use loopcast_analysis::rewrite::{exposed, may_trap};
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::memory::{Site, any_of, sites};
use crate::place::Place;

/// A pointer, a load through it, and arithmetic on that take a round each.
const ROUNDS: usize = 3;

/// Hoists loads and arithmetic out of every loop in `body`.
pub fn everywhere(function: &mut Function, body: &mut Vec<Stmt>, place: &Place) {
    place.loops_inwards(body, &mut |mut it, place| {
        let mut stmts = invariants(function, &mut it, place);
        stmts.push(Stmt::For(it));
        stmts
    });
}

/// Takes loads and arithmetic out of a loop, and returns the statements that must come before it.
pub fn invariants(function: &mut Function, it: &mut For, place: &Place) -> Vec<Stmt> {
    let mut before = Vec::new();
    for _ in 0..ROUNDS {
        before.extend(values(function, it, &|_| true));
        let place = Place { regions: place.regions.with(&before), ..place.clone() };
        let hoisted = loads(function, it, &place, &|_| true);
        if hoisted.is_empty() {
            break;
        }
        before.extend(hoisted);
    }
    before
}

/// The variables that may change from one iteration to the next.
pub fn changing(it: &For) -> BTreeSet<Var> {
    let mut all = visit::assigned(&it.body);
    all.insert(it.counter);
    all
}

/// Hoists the loads that are wanted, each under the condition that the loop would have made it.
pub fn loads(function: &mut Function, it: &mut For, place: &Place, is_wanted: &dyn Fn(&Site) -> bool) -> Vec<Stmt> {
    let (own, all, regions) = (changing(it), sites(&it.body), place.regions.with(&it.body));
    let mut hoisted: Vec<(Expr, Var, Expr)> = Vec::new();
    for load in all.iter().filter(|site| !site.writes && !site.reads_any(|var| own.contains(&var)) && is_wanted(site)) {
        let value = Expr::load(load.element, load.access.clone());
        let is_written = all.iter().any(|other| other.writes && regions.may_overlap_in(load, other, it, &place.scope));
        if is_written || hoisted.iter().any(|(known, ..)| *known == value) {
            continue;
        }
        let alike: Vec<_> = all.iter().filter(|other| other.is_same_place(load)).collect();
        if let Some(test) = may_load_before(function, &alike, it, place) {
            hoisted.push((value, function.var_like(load.stmt.defines()[0], load.element), test));
        }
    }
    let replacement = |node: &Expr| hoisted.iter().find(|(value, ..)| value == node).map(|(_, var, _)| (*var).into());
    visit::replace(&mut it.body, &mut |node| node.as_load().and_then(|_| replacement(node)));
    forward_copies(it);

    let mut groups: BTreeMap<Expr, Vec<Stmt>> = BTreeMap::new();
    let mut stmts = Vec::new();
    for (value, var, test) in hoisted {
        stmts.push(Stmt::Assign(var, Expr::bits(var.ty.scalar, 0)));
        groups.entry(test).or_default().push(Stmt::Assign(var, value));
    }
    stmts.extend(groups.into_iter().map(|(test, loads)| Stmt::If(test, loads, Vec::new())));
    stmts
}

/// A condition under which a fixed place may be loaded before a loop, and which holds if any of its sites is reached.
pub fn may_load_before(function: &Function, alike: &[&Site], it: &For, place: &Place) -> Option<Expr> {
    let first = alike[0];
    let size = first.access.view.as_var().and_then(|view| function[view].object_bytes).map(i128::from);
    if size.zip(first.offset.as_constant()).is_some_and(|(size, at)| at >= 0 && at + first.bytes() <= size) {
        return Some(Expr::bool(true));
    }
    let always = alike.iter().find(|site| site.conditions.as_ref().is_some_and(Vec::is_empty));
    match always {
        Some(site) => site.reached(it, &place.scope),
        None => alike.iter().map(|site| site.reached(it, &place.scope)).collect::<Option<Vec<_>>>().map(any_of),
    }
}

/// The variables that a loop sets in one place, before any use.
pub fn set_once(it: &For) -> BTreeSet<Var> {
    let (mut once, mut others) = (BTreeSet::new(), exposed(&it.body));
    visit::statements(&it.body, &mut |stmt| others.extend(stmt.defines().into_iter().filter(|var| !once.insert(*var))));
    &once - &others
}

/// Replaces the variables that only hold a copy of something from before the loop.
fn forward_copies(it: &mut For) {
    let (own, once, mut copies) = (changing(it), set_once(it), BTreeMap::new());
    visit::statements(&it.body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) if once.contains(var) && value.as_var().is_some_and(|it| !own.contains(&it)) => {
            copies.insert(*var, value.clone());
        }
        _ => {}
    });
    visit::replace(&mut it.body, &mut |node| copies.get(&node.as_var()?).cloned());
}

/// Hoists the largest expressions that are wanted. Subscripts and tests stay, so that later passes can read them.
pub fn values(function: &mut Function, it: &mut For, is_wanted: &dyn Fn(&Expr) -> bool) -> Vec<Stmt> {
    let (own, once) = (changing(it), set_once(it));
    let (mut before, mut copies, mut names) = (Vec::new(), BTreeMap::<Var, Expr>::new(), HashMap::new());
    visit::statements_mut(&mut it.body, &mut |stmt| {
        for expr in stmt.expressions_mut() {
            *expr = expr.replace(&mut |node| copies.get(&node.as_var()?).cloned()).replace(&mut |node| {
                let is_number = !matches!(node.scalar(), Scalar::Index | Scalar::Bool | Scalar::Ptr);
                let is_copy = matches!(node.as_op(), Some((Op::Cast, _))) && node.scalar().is_int();
                if node.scalar() == Scalar::Index {
                    return Some(node.clone());
                }
                let is_fixed = || !node.reads_any(|var| own.contains(&var)) && !node.loads() && !may_trap(node);
                (is_number && !is_copy && node.as_op().is_some() && is_fixed() && is_wanted(node)).then(|| {
                    let name = names.entry(node.clone()).or_insert_with(|| {
                        let var = function.var("fixed", node.ty());
                        before.push(Stmt::Assign(var, node.clone()));
                        var
                    });
                    (*name).into()
                })
            });
        }
        if let Stmt::Assign(var, value) = stmt
            && once.contains(var)
            && value.as_var().is_some_and(|it| !own.contains(&it))
        {
            copies.insert(*var, value.clone());
        }
    });
    before
}
