//! Which statements of a body can run ahead of earlier iterations, and which must wait for their turn.

use loopcast_ir::{Stmt, Var, visit};

use crate::checked::flow::{Vars, local_of};
use crate::rewrite::variables;

#[derive(Clone)]
pub struct Roles {
    /// The variables that are set in order.
    pub late: Vars,
    /// The loads that run ahead although an earlier iteration may yet change their values.
    pub guessed: Vars,
    /// All that the body sets.
    pub own: Vars,
}

impl Roles {
    /// `late` has the variables that must be. A load that cannot be guessed joins them.
    pub fn of(body: &[Stmt], late: Vars, guessed: &Vars) -> Self {
        let mut roles = Self { late, guessed: guessed.clone(), own: visit::assigned(body) };
        loop {
            let count = roles.late.len();
            roles.spread(body, &mut Vars::new());
            if roles.late.len() == count {
                roles.guessed = &roles.guessed - &roles.late;
                return roles;
            }
        }
    }

    /// `hidden` collects the views that have been stored to at places which are not known ahead.
    fn spread(&mut self, body: &[Stmt], hidden: &mut Vars) {
        for stmt in body {
            let alone = std::slice::from_ref(stmt);
            match stmt {
                _ if self.is_wholly_late(stmt) => visit::statements(alone, &mut |inner| {
                    self.late.extend(inner.defines().into_iter().chain(local_of(inner, &self.own)));
                    hidden.extend(stored_view(inner));
                }),
                Stmt::Assign(var, value) => {
                    let is_hidden = value.as_load().is_some_and(|it| it.view.reads_any(|view| hidden.contains(&view)));
                    self.late
                        .extend((self.reads_late(stmt) || (is_hidden && self.guessed.contains(var))).then_some(var));
                }
                Stmt::Store(access, _) => {
                    self.late.extend(local_of(stmt, &self.own).filter(|_| self.reads_late(stmt)));
                    hidden.extend(stored_view(stmt).filter(|_| access.offset.reads_any(|it| self.late.contains(&it))));
                }
                _ => stmt.bodies().into_iter().for_each(|inner| self.spread(inner, hidden)),
            }
        }
    }

    pub fn reads_late(&self, stmt: &Stmt) -> bool {
        !variables(stmt.expressions()).is_disjoint(&self.late)
    }

    /// Whether a statement itself, without its bodies, has a part in the iteration's turn.
    fn takes_turn(&self, stmt: &Stmt) -> bool {
        let is_ordered = |var: &Var| self.late.contains(var) || self.guessed.contains(var);
        match stmt {
            Stmt::Store(..) if local_of(stmt, &self.own).is_none() => true,
            Stmt::Assume(_) => false,
            _ => self.reads_late(stmt) || stmt.defines().iter().any(is_ordered),
        }
    }

    /// Whether a statement, or any within it, has.
    pub fn has_turn(&self, stmt: &Stmt) -> bool {
        visit::any_statement(std::slice::from_ref(stmt), &mut |inner| self.takes_turn(inner))
    }

    /// Whether a statement has bodies, and must wait with all that is in them.
    pub fn is_wholly_late(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::If(..) | Stmt::Local(..) => self.reads_late(stmt),
            Stmt::For(_) | Stmt::Loop(..) | Stmt::Block(..) => self.has_turn(stmt),
            _ => false,
        }
    }

    /// The statements that wait, as far as their cost goes.
    pub fn late_part(&self, body: &[Stmt]) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for stmt in body {
            match stmt {
                _ if self.is_wholly_late(stmt) => stmts.push(stmt.clone()),
                Stmt::Assign(var, _) if !self.late.contains(var) => {}
                Stmt::Assign(..) | Stmt::Store(..) if self.takes_turn(stmt) => {
                    let mut stmt = stmt.clone();
                    for expr in stmt.expressions_mut() {
                        let is_early = |node: &loopcast_ir::Expr| !node.reads_any(|var| self.late.contains(&var));
                        *expr =
                            expr.replace(&mut |node| is_early(node).then(|| loopcast_ir::Expr::bits(node.scalar(), 0)));
                    }
                    stmts.push(stmt);
                }
                _ => stmt.bodies().into_iter().for_each(|inner| stmts.extend(self.late_part(inner))),
            }
        }
        stmts
    }
}

fn stored_view(stmt: &Stmt) -> Option<Var> {
    if let Stmt::Store(access, _) = stmt { access.view.as_var() } else { None }
}
