//! Testing once, before an inner loop, what each of its iterations would require.

use loopcast_analysis::rewrite::{jumps_out, may_trap, simplify};
use loopcast_analysis::symbolic::{Ranges, Scope, Side, at_least_zero};
use loopcast_ir::{Expr, For, Op, Stmt, visit};

use crate::kernel::Kernel;
use crate::loops::is_entered;
use crate::memory::all_of;
use crate::pipeline::Context;

pub fn hoist(kernel: &mut Kernel, _: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_outwards(body, &mut |mut it, place| {
            let hoisted = take_requirements(&mut it, &place.scope);
            let test = simplify(&is_entered(&it).inverted().with(Op::Or, &all_of(hoisted)));
            let is_entered = place.scope.decides(&is_entered(&it), true);
            let test = match test.as_op() {
                Some((Op::Or, [_, rest])) if is_entered => rest.clone(),
                _ => test,
            };
            vec![Stmt::Require(test), Stmt::For(it)]
        });
    });
}

/// Removes the requirements that every iteration meets, and returns conditions that imply them all.
fn take_requirements(it: &mut For, scope: &Scope) -> Vec<Expr> {
    let mut hoisted = Vec::new();
    // A loop that stops early may have bounds that it never means to reach.
    if !jumps_out(&it.body) {
        let (inside, whole) = (scope.inside_loop(it), it.clone());
        it.body.retain(|stmt| {
            let Stmt::Require(condition) = stmt else { return true };
            let before = sufficient(condition, &whole, &inside).filter(|test| !may_trap(test));
            hoisted.extend(before.clone());
            before.is_none()
        });
    }
    hoisted
}

/// A condition that can be tested before the loop, and that implies this one in every iteration.
fn sufficient(condition: &Expr, it: &For, inside: &Scope) -> Option<Expr> {
    let own = visit::assigned(&it.body);
    if condition.reads_any(|var| own.contains(&var)) {
        return None;
    }
    match condition.as_op() {
        _ if !condition.reads(it.counter) => Some(condition.clone()),
        Some((op @ (Op::And | Op::Or), [a, b])) => {
            Some(sufficient(a, it, inside)?.with(op, &sufficient(b, it, inside)?))
        }
        _ => {
            let gap = at_least_zero(condition).filter(|gap| gap.linear_in(it.counter).is_some())?;
            Some(inside.bound(&gap, Side::Lower, inside.rank(it.counter), Ranges::Ignore)?.not_negative())
        }
    }
}
