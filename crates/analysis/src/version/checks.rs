//! Checks and promises in a versioned nest: proved, tested by the guard, or left in place.

use loopcast_ir::{Expr, Op, Stmt};

use super::Versioner;
use crate::rewrite::may_trap;
use crate::symbolic::{Poly, Ranges, Side, at_least_zero, literals};

impl Versioner<'_> {
    /// Makes sure of a condition. `otherwise` is the statement for any part that the guard cannot test.
    pub(super) fn demand(&mut self, condition: &Expr, otherwise: fn(Expr) -> Stmt) {
        let condition = self.settled(condition);
        for literal in literals(&condition, true) {
            if self.state.scope.decides(&literal, true) {
                continue;
            }
            let is_bound = matches!(literal.as_op(), Some((Op::Lt | Op::Le, _)));
            let lifted = match self.lifted_test(&literal) {
                Some(lifted) => lifted,
                None if is_bound => self.lifted_condition(&literal),
                None => literal,
            };
            for part in literals(&lifted, true) {
                if self.state.scope.decides(&part, true) {
                    continue;
                }
                if self.hoist(&part) {
                    continue;
                }
                if self.is_invariant(&part) {
                    // It may be all that keeps the program from a load that the guard would do.
                    self.state.reached = None;
                }
                if self.depth > 0 || !self.state.out.is_empty() {
                    self.emit(otherwise(part));
                } else {
                    self.guard.stmts.push(otherwise(part));
                }
            }
        }
    }

    /// Has the guard require something that implies the condition in every iteration.
    fn hoist(&mut self, condition: &Expr) -> bool {
        if let Some(gap) = at_least_zero(condition) {
            return self.hoist_bound(&gap);
        }
        if self.is_invariant(condition) && !may_trap(condition) {
            self.guard.require(condition);
            return true;
        }
        match condition.as_op() {
            Some((Op::Or, [a, b])) => self.hoist(b) || self.hoist(a),
            Some((Op::Ne, [a, b])) => at_least_zero(&b.with(Op::Lt, a))
                .is_some_and(|gap| !gap.reads_any(|var| self.state.scope.is_data(var, 1)) && self.hoist_bound(&gap)),
            _ => false,
        }
    }

    fn hoist_bound(&mut self, gap: &Poly) -> bool {
        let least = self.state.scope.bound(gap, Side::Lower, 1, Ranges::Ignore);
        let least = least
            .filter(|it| it.fits(56) && !may_trap(&it.expr()) && self.guard.scope.allows(std::slice::from_ref(it)));
        least.inspect(|least| self.guard.at_least_zero(least)).is_some()
    }
}
