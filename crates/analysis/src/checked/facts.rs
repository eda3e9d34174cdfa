//! Which accesses of a loop may conflict, and which of its values can be known before it runs.

use loopcast_ir::{Expr, For, Function, Scalar, Stmt, Var, visit};

use super::flow::{Flow, Vars, controlled};
use crate::dependence::{are_interleaved, may_conflict};
use crate::rewrite::{carried, jumps_out, variables};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch, touches};

pub struct Facts<'a> {
    /// The accesses to shared memory, in program order.
    pub touches: Vec<Touch<'a>>,
    /// For each, whether it may meet an access of another iteration, where one of the two writes.
    is_contested: Vec<bool>,
    pub flow: Flow,
    /// What depends on an earlier iteration, or on a store of this one.
    pub unknown: Vars,
    controls: Vec<(&'a Stmt, Vars)>,
    root: &'a For,
    /// The counter, and all that the body sets.
    own: Vars,
}

/// The view of an access that [`Facts::of`] has accepted.
pub fn view_of(touch: &Touch) -> Var {
    touch.access.view.as_var().expect("its region is a view")
}

/// The variable that a load sets.
pub fn loaded(touch: &Touch) -> Option<Var> {
    touch.stmt.defines().first().copied()
}

/// Whether two accesses of one iteration may overlap.
pub fn may_overlap(a: &Touch, b: &Touch) -> bool {
    let gap = (&a.offset - &b.offset).as_constant().filter(|_| a.loops.len() == 1 && b.loops.len() == 1);
    a.region == b.region
        && !are_interleaved([a, b].map(|it| (&it.offset, it.bytes)))
        && gap.is_none_or(|gap| gap < b.bytes && -gap < a.bytes)
}

impl<'a> Facts<'a> {
    /// `contested` has the views whose accesses may conflict. Gives `None` if the loop follows pointers.
    pub fn of(function: &Function, scope: &Scope, root: &'a For, contested: &Vars) -> Option<Self> {
        let mut touches = touches(function, scope, root);
        touches.retain(|touch| !matches!(touch.region, Region::Private(_)));
        touches.iter().all(|it| matches!(it.region, Region::View(_)) && it.element != Scalar::Ptr).then_some(())?;
        let conflicts = |a: &Touch| {
            contested.contains(&view_of(a)) && touches.iter().any(|b| may_conflict(a, b) || may_conflict(b, a))
        };
        let mut controls = Vec::new();
        controlled(&root.body, &Vars::new(), &mut |stmt, control| controls.push((stmt, control.clone())));
        let is_contested = touches.iter().map(conflicts).collect();
        let (flow, own) = (Flow::of(&root.body), &visit::assigned(&root.body) | &[root.counter].into());
        let mut facts = Self { touches, is_contested, flow, unknown: Vars::new(), controls, root, own };
        let mut roots = carried(&root.body);
        roots.extend(facts.contested().chain(facts.after_own_stores()).filter_map(loaded));
        facts.unknown = facts.flow.affected(roots);
        Some(facts)
    }

    pub fn contested(&self) -> impl Iterator<Item = &Touch<'a>> + Clone {
        self.touches.iter().zip(&self.is_contested).filter(|it| *it.1).map(|it| it.0)
    }

    /// The loads that may read what their own iteration has stored. Any inner loop may bring a store before one.
    pub fn after_own_stores(&self) -> impl Iterator<Item = &Touch<'a>> {
        let in_loop = |touch: &Touch| self.controls.iter().any(|(stmt, _)| repeats(stmt, touch.stmt));
        let follows = move |&(at, load): &(usize, &Touch)| {
            let mut stores = self.touches.iter().enumerate().filter(|it| it.1.writes && may_overlap(it.1, load));
            !load.writes && stores.any(|(before, store)| before < at || (in_loop(store) && in_loop(load)))
        };
        self.touches.iter().enumerate().filter(follows).map(|it| it.1)
    }

    /// The variables that decide whether a statement runs.
    pub fn control(&self, stmt: &Stmt) -> &Vars {
        &self.controls.iter().find(|it| std::ptr::eq(it.0, stmt)).expect("it is of this loop").1
    }

    /// Whether an expression may change within the loop.
    pub fn varies(&self, expr: &Expr) -> bool {
        expr.reads_any(|var| self.own.contains(&var))
    }

    /// Whether each of two statements runs whenever the other does, unless a requirement fails.
    pub fn are_together(&self, a: &Stmt, b: &Stmt) -> bool {
        let has_both = |list: &Vec<Stmt>| {
            let [a, b] = [a, b].map(|stmt| list.iter().position(|it| std::ptr::eq(it, stmt)));
            a.zip(b).is_some_and(|(a, b)| !jumps_out(&list[a.min(b)..a.max(b)]))
        };
        self.statements().flat_map(Stmt::bodies).chain([&self.root.body]).any(has_both)
    }

    /// All statements.
    pub fn statements(&self) -> impl Iterator<Item = &'a Stmt> + '_ {
        self.controls.iter().map(|it| it.0)
    }

    /// Whether an access's address can be known beforehand.
    pub fn is_foreseen(&self, touch: &Touch) -> bool {
        !touch.offset.reads_any(|var| self.unknown.contains(&var))
    }

    /// Whether the data picks an access's address.
    pub fn is_indirect(&self, touch: &Touch) -> bool {
        let data = self.flow.affected(self.touches.iter().filter_map(loaded).collect());
        touch.offset.reads_any(|var| data.contains(&var) || self.unknown.contains(&var))
    }

    /// The loads that the contested addresses and their conditions are computed from.
    pub fn index_loads(&self) -> Vec<&Touch<'a>> {
        let inputs = |touch: &Touch| self.control(touch.stmt) | &variables([&touch.access.offset]);
        let feeding = &self.flow.feeding(self.contested().flat_map(inputs).collect()) - &self.unknown;
        self.touches.iter().filter(|touch| loaded(touch).is_some_and(|var| feeding.contains(&var))).collect()
    }
}

/// Whether a statement is a loop around another.
pub fn repeats(outer: &Stmt, inner: &Stmt) -> bool {
    matches!(outer, Stmt::For(_) | Stmt::Loop(..))
        && visit::any_statement(std::slice::from_ref(outer), &mut |stmt| std::ptr::eq(stmt, inner))
}

/// Has loads take the values that their own iteration has just stored. Different views must be apart.
pub fn forward_stores(function: &mut Function, body: &mut Vec<Stmt>, mut stored: Vec<(Expr, Poly, Var)>) {
    for mut stmt in std::mem::take(body) {
        let alone = std::slice::from_ref(&stmt);
        let (assigned, before) = (visit::assigned(alone), stored.clone());
        visit::statements(alone, &mut |inner| {
            let Stmt::Store(access, value) = inner else { return };
            let bytes = |ty| i128::from(function.bytes_of(ty));
            stored.retain(|(view, offset, var)| {
                let gap = (Poly::of(&access.offset) - offset).as_constant();
                *view != access.view || gap.is_some_and(|it| it >= bytes(var.ty.scalar) || -it >= bytes(value.scalar()))
            });
        });
        stored.retain(|(_, offset, _)| !offset.reads_any(|var| assigned.contains(&var)));
        match &mut stmt {
            Stmt::Store(access, value) => {
                let var = function.var("stored", value.ty());
                body.push(Stmt::Assign(var, std::mem::replace(value, var.into())));
                stored.push((access.view.clone(), Poly::of(&access.offset), var));
            }
            Stmt::Assign(_, value) if let Some(access) = value.as_load() => {
                let place = (&access.view, &Poly::of(&access.offset), value.ty());
                if let Some((.., var)) = before.iter().find(|it| (&it.0, &it.1, it.2.ty) == place) {
                    *value = (*var).into();
                }
            }
            Stmt::For(_) | Stmt::Loop(..) => {
                stmt.bodies_mut().into_iter().for_each(|inner| forward_stores(function, inner, stored.clone()))
            }
            _ => stmt.bodies_mut().into_iter().for_each(|inner| forward_stores(function, inner, before.clone())),
        }
        body.push(stmt);
    }
}
