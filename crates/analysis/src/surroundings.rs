//! What the code around a source loop says about it.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, Op, Stmt, Var, visit};

use crate::rewrite::{Live, always_jumps, may_trap, simplify, size};
use crate::symbolic::{Poly, literals};
use crate::version::loosely;

/// The place of a statement in a function.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The values of integers and pointers, over variables that have not changed since.
    pub known: BTreeMap<Var, Expr>,
    /// Polynomials that are not negative unless something has wrapped.
    pub hints: Vec<Poly>,
    /// What is needed after the statement.
    pub live: Live,
}

impl Surroundings {
    /// The surroundings of each statement of a body that starts and ends in these.
    pub fn of_each(mut self, body: &[Stmt]) -> Vec<Self> {
        let lives = self.live.after_each(body);
        let mut each = Vec::new();
        for (stmt, live) in body.iter().zip(lives) {
            each.push(Self { live, ..self.clone() });
            self.pass(stmt);
        }
        each
    }

    /// The surroundings of one of the bodies of the statement that is here.
    pub fn inside(&self, stmt: &Stmt, body: usize) -> Self {
        let mut inside = Self { live: self.live.inside(stmt, body), ..self.clone() };
        match stmt {
            Stmt::If(condition, ..) => inside.hint(condition, body == 0),
            Stmt::Block(..) => {}
            _ => inside.forget(stmt),
        }
        if let Stmt::Loop(_, body) = stmt {
            inside.hints.extend(body.iter().filter_map(|step| self.progress(step)));
        }
        inside
    }

    /// For a loop's `i = i + 1`: that `i` is not below where it started.
    fn progress(&self, step: &Stmt) -> Option<Poly> {
        let Stmt::Assign(var, value) = step else { return None };
        let (own, first) = (Expr::from(*var), self.known.get(var).filter(|_| var.ty.scalar.is_int())?);
        let direction = (loosely(value) - loosely(&own)).modulo(var.ty.scalar.bits()).as_constant()?.signum();
        Some((loosely(&own) - loosely(first)) * direction)
    }

    fn resolved(&self, expr: &Expr) -> Expr {
        simplify(&expr.replace(&mut |node| self.known.get(&node.as_var()?).cloned()))
    }

    fn hint(&mut self, condition: &Expr, truth: bool) {
        for literal in literals(&self.resolved(condition), truth) {
            if let Some((op @ (Op::Lt | Op::Le), [a, b])) = literal.as_op()
                && a.scalar().is_int()
                && !literal.loads()
            {
                self.hints.push(loosely(b) - loosely(a) - i128::from(op == Op::Lt));
            }
        }
    }

    fn forget(&mut self, stmt: &Stmt) {
        let assigned = visit::assigned(std::slice::from_ref(stmt));
        self.known.retain(|var, value| !assigned.contains(var) && !value.reads_any(|it| assigned.contains(&it)));
        self.hints.retain(|hint| !hint.reads_any(|var| assigned.contains(&var)));
    }

    fn pass(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign(var, value) => {
                let value = self.resolved(value);
                self.forget(stmt);
                let has_floats = value.any(&mut |node| node.scalar().is_float());
                if !has_floats && !value.loads() && !value.reads(*var) && !may_trap(&value) && size(&value) <= 32 {
                    self.known.insert(*var, value);
                }
            }
            Stmt::If(condition, first, second) if always_jumps(first) && second.is_empty() => {
                self.hint(condition, false)
            }
            _ => self.forget(stmt),
        }
    }
}
