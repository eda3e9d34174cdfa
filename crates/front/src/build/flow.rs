//! The control flow of finished IR statements.

use std::collections::{BTreeSet, HashMap};

use loopcast_ir::{Expr, Label, Stmt, Var, visit};

/// Gives each `Local` that has no body all the statements after it.
pub fn close(mut list: Vec<Stmt>) -> Vec<Stmt> {
    for at in (0..list.len()).rev() {
        if let [Stmt::Local(_, _, body), ..] = &list[at..]
            && body.is_empty()
        {
            let rest = list.split_off(at + 1);
            *list[at].bodies_mut()[0] = rest;
        }
    }
    list
}

/// A block, or only its statements if no break needs it.
pub fn block(label: Label, mut body: Vec<Stmt>) -> Vec<Stmt> {
    drop_last_breaks(&mut body, label);
    if breaks(&body, label) { vec![Stmt::Block(label, body)] } else { body }
}

/// Removes the breaks that only go where the statements end anyway.
pub fn drop_last_breaks(body: &mut Vec<Stmt>, label: Label) {
    match body.last_mut() {
        Some(Stmt::Break(target)) if *target == label => drop(body.pop()),
        Some(Stmt::Loop(..)) | None => {}
        Some(last) => last.bodies_mut().into_iter().for_each(|inner| drop_last_breaks(inner, label)),
    }
}

/// Whether there is a break to this label.
pub fn breaks(body: &[Stmt], label: Label) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Break(target) if *target == label))
}

/// Whether control may reach the end of the statements.
pub fn completes(body: &[Stmt]) -> bool {
    body.iter().all(|stmt| match stmt {
        Stmt::Break(_) | Stmt::Loop(..) => false,
        Stmt::If(_, first, second) => completes(first) || completes(second),
        Stmt::Block(label, inner) => breaks(inner, *label) || completes(inner),
        Stmt::Local(_, _, inner) => completes(inner),
        _ => true,
    })
}

/// How deeply statements nest.
pub fn depth(body: &[Stmt]) -> usize {
    body.iter().flat_map(Stmt::bodies).map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

/// Those of `candidates` whose first value may be read, or may still be the value of a result at the end.
pub fn live_at_entry(body: &[Stmt], candidates: BTreeSet<Var>, results: &[Var]) -> BTreeSet<Var> {
    let mut search = Search { live: BTreeSet::new(), at_breaks: HashMap::new() };
    let mut unset = candidates;
    search.statements(body, &mut unset);
    search.live.extend(results.iter().filter(|var| unset.contains(var)));
    search.live
}

struct Search {
    live: BTreeSet<Var>,
    at_breaks: HashMap<Label, BTreeSet<Var>>,
}

impl Search {
    /// `unset` holds the variables that some path has not assigned yet.
    fn statements(&mut self, body: &[Stmt], unset: &mut BTreeSet<Var>) {
        for stmt in body {
            let mut note = |node: &Expr| self.live.extend(node.as_var().filter(|var| unset.contains(var)));
            stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut note));
            match stmt {
                Stmt::Assign(var, _) => drop(unset.remove(var)),
                Stmt::If(_, first, second) => {
                    let mut other = unset.clone();
                    self.statements(first, unset);
                    self.statements(second, &mut other);
                    unset.extend(other);
                }
                Stmt::Block(label, inner) => {
                    self.statements(inner, unset);
                    unset.extend(self.at_breaks.remove(label).unwrap_or_default());
                }
                Stmt::Break(label) => self.at_breaks.entry(*label).or_default().append(unset),
                // Later iterations have only more assigned, and none runs on past the loop.
                Stmt::Loop(_, inner) => {
                    self.statements(inner, unset);
                    unset.clear();
                }
                Stmt::Local(_, _, inner) => self.statements(inner, unset),
                _ => {}
            }
        }
    }
}
