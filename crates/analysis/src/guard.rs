//! The tests that run before a launch.

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use crate::footprint::Span;
use crate::rewrite::{jumps_out, may_trap, simplify};
use crate::symbolic::{Poly, Range, Ranges, Scope, Side, at_least_zero, literals, range_of};

/// Products and 64-bit values in a guard are held below this, so that its own sums cannot overflow.
const LARGEST_TERM: i128 = 1 << 54;

/// Assignments and requirements over values that are known before a loop starts.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// The code.
    pub stmts: Vec<Stmt>,
    /// What holds once it has passed.
    pub scope: Scope,
    /// The requirements that a user may want to know of, in words.
    pub notes: Vec<String>,
    /// Whether it may well fail, so that the original's inner loops deserve launches too.
    pub is_doubtful: bool,
    /// The places that the loop keeps in variables, to be stored after it.
    pub held: Vec<(Var, Span)>,
    /// Terms that have been tested against `LARGEST_TERM`.
    protected: Vec<Expr>,
}

impl Guard {
    /// Requires a polynomial to be at least zero.
    pub fn at_least_zero(&mut self, poly: &Poly) {
        self.require(&poly.not_negative());
    }

    /// Requires a condition, unless it is known already.
    pub fn require(&mut self, condition: &Expr) {
        for literal in literals(&simplify(condition), true) {
            self.protect(&literal);
            let gap = at_least_zero(&literal);
            if gap.as_ref().is_some_and(|gap| self.range(&gap.expr()).0 >= 0) || self.scope.decides(&literal, true) {
                continue;
            }
            self.scope.assume(&literal, true);
            let is_weaker = |stmt: &&mut Stmt| match (stmt, &gap) {
                (Stmt::Require(old), Some(gap)) => at_least_zero(old).is_some_and(|old| (old - gap).degree() == 0),
                _ => false,
            };
            match self.stmts.iter_mut().find(is_weaker) {
                Some(weaker) => *weaker = Stmt::Require(literal),
                None => self.stmts.push(Stmt::Require(literal)),
            }
        }
    }

    /// Adds words for the user.
    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn range(&self, expr: &Expr) -> Range {
        range_of(expr, &|node| self.protected.contains(node).then_some((-LARGEST_TERM, LARGEST_TERM)))
    }

    /// Makes sure that evaluating the `Index` arithmetic in an expression does not overflow.
    pub fn protect(&mut self, expr: &Expr) {
        let Some((op, operands)) = expr.as_op() else { return };
        let is_term = expr.scalar() == Scalar::Index && matches!(op, Op::Mul | Op::Cast);
        let (low, high) = self.range(expr);
        if is_term && low >= -LARGEST_TERM && high <= LARGEST_TERM {
            return;
        }
        if !is_term {
            return operands.iter().for_each(|operand| self.protect(operand));
        }
        let magnitude = Expr::op(Op::Abs, [self.rounded(expr)]);
        self.stmts.push(Stmt::Require(magnitude.with(Op::Lt, &Expr::float(Scalar::F64, LARGEST_TERM as f64 / 2.0))));
        self.protected.push(expr.clone());
    }

    /// A product in floating point, where it cannot wrap.
    fn rounded(&mut self, expr: &Expr) -> Expr {
        match expr.as_op() {
            Some((Op::Mul, [a, b])) => self.rounded(a).with(Op::Mul, &self.rounded(b)),
            _ => {
                expr.operands().for_each(|operand| self.protect(operand));
                simplify(&expr.cast(Scalar::F64))
            }
        }
    }
}

/// Moves requirements out of the loops in `body`, where a test of the two ends of a loop does as well.
pub fn hoist_requirements(scope: Scope, body: &mut Vec<Stmt>) {
    scope.expand(body, &mut |mut stmt, scope| {
        let mut stmts = Vec::new();
        if let Stmt::For(it) = &mut stmt
            && !jumps_out(&it.body)
        {
            let (inside, assigned) = (scope.inside_loop(it), visit::assigned(&it.body));
            let is_empty = simplify(&it.end.with(Op::Le, &it.start));
            let throughout = |option: &Expr| {
                let gap = at_least_zero(&simplify(&option.inverted()))?;
                Some(inside.bound(&gap, Side::Lower, scope.next_rank(), Ranges::Ignore)?.not_negative())
            };
            for inner in &mut it.body {
                if let Stmt::Require(condition) = inner
                    && !condition.reads_any(|var| assigned.contains(&var))
                    && let Some(options) = literals(condition, false).iter().map(throughout).collect::<Option<Vec<_>>>()
                    && !options.iter().any(may_trap)
                {
                    let either = options.iter().fold(is_empty.clone(), |a, b| a.with(Op::Or, b));
                    stmts.push(Stmt::Require(simplify(&either)));
                    *inner = Stmt::Assume(condition.clone());
                }
            }
        }
        stmts.push(stmt);
        stmts
    });
}
