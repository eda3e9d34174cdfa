//! Simplifying by what is known at each place: tests, clamps and remainders whose outcome the loop bounds settle.

use std::collections::HashMap;

use loopcast_analysis::rewrite::{simplify, simplify_node};
use loopcast_analysis::symbolic::{Poly, Scope};
use loopcast_ir::{Expr, Op, Scalar, Stmt};

use crate::kernel::Kernel;
use crate::loops::is_entered;
use crate::pipeline::Context;

/// The quotients for which a remainder is tried as a subtraction.
pub const SMALL_QUOTIENTS: std::ops::RangeInclusive<i128> = 0..=2;

pub fn known_tests(kernel: &mut Kernel, _: &mut Context) {
    kernel.rewrite(|body, place| decide(body, place.scope.clone()));
}

/// Simplifies statements that start in this scope.
pub fn decide(body: &mut Vec<Stmt>, mut scope: Scope) {
    // Unrolled code asks the same questions again and again.
    let mut answers: HashMap<Expr, Expr> = HashMap::new();
    for mut stmt in std::mem::take(body) {
        if !matches!(stmt, Stmt::Assume(_)) {
            stmt.expressions_mut().into_iter().for_each(|expr| *expr = simplify(&decided(expr, &scope, &mut answers)));
        }
        if matches!(&stmt, Stmt::For(it) if scope.decides(&is_entered(it), false)) {
            continue;
        }
        for number in 0..stmt.bodies().len() {
            let inside = scope.inside(&stmt, number);
            decide(stmt.bodies_mut()[number], inside);
        }
        match &stmt {
            Stmt::Assign(var, _) => answers.retain(|question, _| !question.reads(*var)),
            Stmt::Store(..) | Stmt::Assume(_) => {}
            _ => answers.clear(),
        }
        scope.pass(&stmt);
        body.push(stmt);
    }
}

fn decided(expr: &Expr, scope: &Scope, answers: &mut HashMap<Expr, Expr>) -> Expr {
    let is_question = matches!(expr.as_op(), Some((op, [a, _])) if a.scalar() == Scalar::Index
        && (op.is_comparison() || matches!(op, Op::Min | Op::Max | Op::Rem)));
    if !is_question {
        return expr.map(|operand| decided(operand, scope, answers));
    }
    if let Some(answer) = answers.get(expr) {
        return answer.clone();
    }
    let question = simplify(&expr.map(|operand| decided(operand, scope, answers)));
    let answer = answer(&question, scope).unwrap_or(question);
    answers.insert(expr.clone(), answer.clone());
    answer
}

fn answer(question: &Expr, scope: &Scope) -> Option<Expr> {
    let (op, [a, b]) = question.as_op().filter(|(_, operands)| operands[0].scalar() == Scalar::Index)? else {
        return None;
    };
    let (left, right) = (Poly::of(a), Poly::of(b));
    match op {
        Op::Min | Op::Max => {
            let lead = if op == Op::Max { left - right } else { right - left };
            if scope.proves(&lead) { Some(a.clone()) } else { scope.proves(&-lead).then(|| b.clone()) }
        }
        Op::Rem if scope.proves(&left) => {
            let rests = SMALL_QUOTIENTS.map(|quotient| &left - &right * quotient);
            let mut fitting = rests.filter(|rest| scope.proves(rest) && scope.proves(&(&right - rest - 1)));
            let without_multiples = Some(left.divide(&right).1).filter(|rest| *rest != left && scope.proves(rest));
            fitting
                .next()
                .map(|rest| rest.expr())
                .or_else(|| Some(simplify_node(&without_multiples?.expr().with(op, b))))
        }
        _ if op.is_comparison() => {
            [true, false].into_iter().find(|truth| scope.decides(question, *truth)).map(Expr::bool)
        }
        _ => None,
    }
}
