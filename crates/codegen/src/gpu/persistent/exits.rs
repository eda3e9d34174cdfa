//! Turns attempts and checks into plain jumps.

use loopcast_analysis::rewrite::when;
use loopcast_ir::{Check, Expr, Label, Scalar, Stmt};

use super::{FAILED_CHECK, place_of_slot};
use crate::gpu::builder::Builder;

/// A failed check leaves its number and values for the host, and ends the block. The checks come with the new code.
pub fn as_jumps(builder: &mut Builder, mut body: Vec<Stmt>) -> (Vec<Stmt>, Vec<Check>) {
    let end = builder.cx.function.label();
    let mut exits = Exits { builder, end, checks: Vec::new() };
    exits.rewrite(&mut body, end);
    (vec![Stmt::Block(end, body)], exits.checks)
}

struct Exits<'a, 'b> {
    builder: &'a mut Builder<'b>,
    end: Label,
    checks: Vec<Check>,
}

impl Exits<'_, '_> {
    fn rewrite(&mut self, body: &mut [Stmt], on_failure: Label) {
        for stmt in body {
            match stmt {
                Stmt::Require(condition) => *stmt = when(condition.inverted(), vec![Stmt::Break(on_failure)]),
                Stmt::Attempt(first, second) => {
                    let [failed, done] = [0; 2].map(|_| self.builder.cx.function.label());
                    self.rewrite(first, failed);
                    self.rewrite(second, on_failure);
                    first.push(Stmt::Break(done));
                    second.insert(0, Stmt::Block(failed, std::mem::take(first)));
                    *stmt = Stmt::Block(done, std::mem::take(second));
                }
                Stmt::Check(check) => {
                    self.checks.push(check.clone());
                    let number = Expr::int(Scalar::I64, self.checks.len() as i64);
                    let slots = (FAILED_CHECK..).map(|slot| place_of_slot(self.builder.report, slot));
                    let notes = slots.zip([&number].into_iter().chain(&check.values));
                    let notes = notes.map(|(place, value)| Stmt::Store(place, value.clone()));
                    *stmt = when(check.condition.inverted(), notes.chain([Stmt::Break(self.end)]).collect());
                }
                _ => stmt.bodies_mut().into_iter().for_each(|inner| self.rewrite(inner, on_failure)),
            }
        }
    }
}
