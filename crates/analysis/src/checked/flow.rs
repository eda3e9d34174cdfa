//! Which variables of a loop's body depend on which, and slices of the body that compute only some.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Label, Stmt, Var, visit};

use crate::rewrite::{Live, jumps_out, jumps_to, remove_dead_code, variables};

pub type Vars = BTreeSet<Var>;

/// The variables that decide whether, or how often, a statement's bodies run to their ends.
pub fn steering(stmt: &Stmt) -> Vars {
    fn before_jumps(body: &[Stmt], label: Label, found: &mut Vars) {
        for stmt in body.iter().filter(|stmt| jumps_to(std::slice::from_ref(stmt), label)) {
            found.extend(steering(stmt));
            stmt.bodies().into_iter().for_each(|inner| before_jumps(inner, label, found));
        }
    }
    let mut found = variables(stmt.expressions());
    if let Stmt::Block(label, body) = stmt {
        before_jumps(body, *label, &mut found);
    }
    found
}

/// Calls `visit` with each statement, and the variables that decide whether it runs.
pub fn controlled<'a>(body: &'a [Stmt], control: &Vars, visit: &mut impl FnMut(&'a Stmt, &Vars)) {
    for stmt in body {
        visit(stmt, control);
        if !stmt.bodies().is_empty() {
            let inside = control | &steering(stmt);
            stmt.bodies().into_iter().for_each(|inner| controlled(inner, &inside, visit));
        }
    }
}

/// For each variable, those that its values and their conditions read. A local array counts as one variable.
pub struct Flow(BTreeMap<Var, Vars>);

/// The local array that a statement stores to.
pub fn local_of(stmt: &Stmt, own: &Vars) -> Option<Var> {
    if let Stmt::Store(access, _) = stmt { access.view.as_var().filter(|view| own.contains(view)) } else { None }
}

impl Flow {
    pub fn of(body: &[Stmt]) -> Self {
        let (own, mut inputs) = (visit::assigned(body), BTreeMap::<Var, Vars>::new());
        controlled(body, &Vars::new(), &mut |stmt, control| {
            for var in stmt.defines().into_iter().chain(local_of(stmt, &own)) {
                inputs.entry(var).or_default().extend(control | &variables(stmt.expressions()));
            }
        });
        Self(inputs)
    }

    /// These variables, and all that depend on them.
    pub fn affected(&self, mut found: Vars) -> Vars {
        loop {
            let count = found.len();
            for (var, inputs) in &self.0 {
                found.extend((!inputs.is_disjoint(&found)).then_some(*var));
            }
            if found.len() == count {
                return found;
            }
        }
    }

    /// These variables, and all that they depend on.
    pub fn feeding(&self, mut found: Vars) -> Vars {
        let mut waiting = Vec::from_iter(found.iter().copied());
        while let Some(var) = waiting.pop() {
            waiting.extend(self.0.get(&var).into_iter().flatten().filter(|input| found.insert(**input)));
        }
        found
    }
}

/// A copy of `body`, with something else in place of the statements that `change` picks.
pub fn mapped<'a>(body: &'a [Stmt], change: &mut impl FnMut(&'a Stmt) -> Option<Vec<Stmt>>) -> Vec<Stmt> {
    let mut stmts = Vec::new();
    for stmt in body {
        match change(stmt) {
            Some(others) => stmts.extend(others),
            None => stmts.push(refilled(stmt, |inner| mapped(inner, change))),
        }
    }
    stmts
}

/// A statement with each of its bodies changed.
pub fn refilled<'a>(stmt: &'a Stmt, mut change: impl FnMut(&'a [Stmt]) -> Vec<Stmt>) -> Stmt {
    let mut copy = stmt.clone();
    copy.bodies_mut().into_iter().zip(stmt.bodies()).for_each(|(new, old)| *new = change(old));
    copy
}

/// The code that `probe` gives for some statements, at their places, with all else removed but what that code and `results`
/// need. It computes no `unknown` variable: what such a variable steers is taken to happen, and `probe` is told of the doubt.
pub fn slice<'a>(
    body: &'a [Stmt],
    unknown: &Vars,
    results: &Vars,
    probe: &mut impl FnMut(&'a Stmt, bool) -> Vec<Stmt>,
) -> Vec<Stmt> {
    let own = visit::assigned(body);
    let mut stmts = known_part(body, unknown, &own, false, probe);
    let is_effect = |stmt: &Stmt| match stmt {
        Stmt::Store(..) => local_of(stmt, &own).is_none(),
        _ => matches!(stmt, Stmt::Require(_)),
    };
    let mut roots = results.clone();
    controlled(&stmts, &Vars::new(), &mut |stmt, control| {
        if is_effect(stmt) {
            roots.extend(control | &variables(stmt.expressions()));
        }
    });
    let needed = Flow::of(&stmts).feeding(roots);
    let is_needed = |stmt: &Stmt| {
        is_effect(stmt) || stmt.defines().into_iter().chain(local_of(stmt, &own)).any(|var| needed.contains(&var))
    };
    visit::expand(&mut stmts, &mut |stmt| {
        let alone = std::slice::from_ref(&stmt);
        let stays = match &stmt {
            Stmt::Assume(condition) => !condition.reads_any(|var| own.contains(&var) && !needed.contains(&var)),
            _ => jumps_out(alone) || visit::any_statement(alone, &mut { is_needed }),
        };
        Vec::from_iter(stays.then_some(stmt))
    });
    remove_dead_code(&mut stmts, &Live::of(results.clone()));
    stmts
}

fn known_part<'a>(
    body: &'a [Stmt],
    unknown: &Vars,
    own: &Vars,
    is_doubtful: bool,
    probe: &mut impl FnMut(&'a Stmt, bool) -> Vec<Stmt>,
) -> Vec<Stmt> {
    let mut stmts = Vec::new();
    for stmt in body {
        stmts.extend(probe(stmt, is_doubtful));
        let is_known = !is_doubtful && steering(stmt).is_disjoint(unknown);
        match stmt {
            Stmt::Require(_) => {}
            Stmt::Store(..) if local_of(stmt, own).is_none_or(|view| unknown.contains(&view)) => {}
            Stmt::Assign(var, _) if unknown.contains(var) => {}
            _ if is_known => stmts.push(refilled(stmt, |inner| known_part(inner, unknown, own, false, probe))),
            _ => stmt.bodies().into_iter().for_each(|inner| stmts.extend(known_part(inner, unknown, own, true, probe))),
        }
    }
    stmts
}
