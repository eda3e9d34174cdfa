//! Which variables are still needed, and removing the statements that set no such variable.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Label, Stmt, Var, visit};

/// The variables that are needed after some statements: if they end, jump or fail.
#[derive(Clone, Debug, Default)]
pub struct Live {
    /// Needed by what follows.
    pub after: BTreeSet<Var>,
    jumps: Vec<(Label, BTreeSet<Var>)>,
    on_failure: BTreeSet<Var>,
}

/// The variables that `body` may read before it sets them.
pub fn exposed(body: &[Stmt]) -> BTreeSet<Var> {
    Live::default().before(body)
}

fn add_reads(live: &mut BTreeSet<Var>, expr: &Expr) {
    expr.walk(&mut |node| live.extend(node.as_var()));
}

impl Live {
    /// At the end of a program that gives these results.
    pub fn of(results: impl IntoIterator<Item = Var>) -> Self {
        Self { after: results.into_iter().collect(), ..Self::default() }
    }

    /// Whether a variable is needed on any way out.
    pub fn needs(&self, var: Var) -> bool {
        self.after.contains(&var) || self.jumps.iter().any(|(_, live)| live.contains(&var))
    }

    /// The variables that are needed before `body`.
    pub fn before(&self, body: &[Stmt]) -> BTreeSet<Var> {
        let mut live = self.clone();
        body.iter().rev().for_each(|stmt| live.step_back(stmt));
        live.after
    }

    /// What is needed after each statement of `body`.
    pub fn after_each(&self, body: &[Stmt]) -> Vec<Self> {
        let mut live = self.clone();
        let mut each: Vec<_> = (body.iter().rev())
            .map(|stmt| {
                let after = live.clone();
                live.step_back(stmt);
                after
            })
            .collect();
        each.reverse();
        each
    }

    /// What is needed after one of a statement's bodies, where `self` follows the statement.
    pub fn inside(&self, stmt: &Stmt, body: usize) -> Self {
        let mut live = self.entering(stmt, body);
        if let Stmt::For(_) | Stmt::Loop(..) = stmt {
            live.after = live.before(stmt.bodies()[0]).union(&live.after).copied().collect();
        }
        live
    }

    /// As `inside`, but as if loops ran at most once.
    fn entering(&self, stmt: &Stmt, body: usize) -> Self {
        let mut live = self.clone();
        match stmt {
            Stmt::Block(label, _) => live.jumps.push((*label, self.after.clone())),
            Stmt::Attempt(_, second) if body == 0 => live.on_failure = self.before(second),
            Stmt::Loop(..) => live.after.clear(),
            Stmt::Chunks(_) => live = Self::default(),
            Stmt::Offer(offer) => live.after.extend(&offer.results),
            _ => {}
        }
        live
    }

    /// Moves from after a statement to before it.
    pub fn step_back(&mut self, stmt: &Stmt) {
        let start_of = |body: usize| self.entering(stmt, body).before(stmt.bodies()[body]);
        match stmt {
            Stmt::Break(label) => {
                let target = self.jumps.iter().rev().find(|(name, _)| name == label);
                self.after = target.map(|(_, live)| live.clone()).unwrap_or_default();
            }
            Stmt::If(..) => self.after = &start_of(0) | &start_of(1),
            Stmt::Block(..) | Stmt::Loop(..) | Stmt::Attempt(..) => self.after = start_of(0),
            Stmt::Local(..) => self.after = &start_of(0) | &self.on_failure,
            Stmt::For(_) => self.after = &start_of(0) | &self.after,
            Stmt::Chunks(_) => self.after = &(&start_of(0) | &self.after) | &self.on_failure,
            Stmt::Offer(_) => self.after = &(&start_of(0) | &self.after) | &self.on_failure,
            Stmt::Require(_) => self.after = &self.after | &self.on_failure,
            _ => {}
        }
        for var in stmt.defines() {
            self.after.remove(&var);
        }
        stmt.expressions().into_iter().for_each(|expr| add_reads(&mut self.after, expr));
    }
}

/// Removes assignments whose values are never used, and the structure that is then empty.
pub fn remove_dead_code(body: &mut Vec<Stmt>, live: &Live) {
    let useful = useful_variables(body, live);
    sweep(body, live.clone(), &useful);
}

/// The variables that feed an effect. One that only feeds itself is live, but not useful.
fn useful_variables(body: &[Stmt], live: &Live) -> BTreeSet<Var> {
    let mut roots: BTreeSet<Var> = &live.after | &live.on_failure;
    roots.extend(live.jumps.iter().flat_map(|(_, live)| live));
    let mut inputs: BTreeMap<Var, BTreeSet<Var>> = BTreeMap::new();
    visit::statements(body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) => add_reads(inputs.entry(*var).or_default(), value),
        _ => stmt.expressions().into_iter().for_each(|expr| add_reads(&mut roots, expr)),
    });
    let mut waiting: Vec<_> = roots.iter().copied().collect();
    while let Some(var) = waiting.pop() {
        waiting.extend(inputs.remove(&var).into_iter().flatten().filter(|input| roots.insert(*input)));
    }
    roots
}

fn sweep(body: &mut Vec<Stmt>, mut live: Live, useful: &BTreeSet<Var>) {
    for mut stmt in std::mem::take(body).into_iter().rev() {
        for number in (0..stmt.bodies().len()).rev() {
            let inside = live.inside(&stmt, number);
            sweep(stmt.bodies_mut()[number], inside, useful);
        }
        let dead = match &stmt {
            Stmt::Assign(var, value) => {
                !live.after.contains(var) || !useful.contains(var) || value.as_var() == Some(*var)
            }
            Stmt::If(..) | Stmt::Block(..) | Stmt::For(_) | Stmt::Local(..) | Stmt::Chunks(_) | Stmt::Offer(_) => {
                stmt.bodies().iter().all(|inner| inner.iter().all(|stmt| matches!(stmt, Stmt::Assume(_))))
            }
            _ => false,
        };
        if !dead {
            live.step_back(&stmt);
            body.push(stmt);
        }
    }
    body.reverse();
}
