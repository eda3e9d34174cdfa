//! Dividing by something that a loop does not change, through its reciprocal.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::simplify;
use loopcast_ir::{Expr, For, MathFn, MathMode, Op, Scalar, Stmt, visit};

use super::hoist::changing;
use crate::kernel::Kernel;
use crate::pipeline::Context;

/// Rewrites float divisions, where fast maths allows it.
pub fn by_reciprocals(kernel: &mut Kernel, cx: &mut Context) {
    if cx.math == MathMode::Exact {
        return;
    }
    let rounded = rounded_to_whole(&kernel.body);
    visit::statements_mut(&mut kernel.body, &mut |stmt| {
        let Stmt::For(it) = stmt else { return };
        in_loop(it, &|op, dividend, divisor| {
            // The printer has a quicker way for roots.
            let is_root = matches!(divisor.as_op(), Some((Op::Math(MathFn::Sqrt), _)));
            let reciprocal = || simplify(&Expr::float(divisor.scalar(), 1.0).with(Op::Div, divisor));
            let is_usable = |it: &Expr| it.as_float().is_none_or(|value| value.is_normal());
            (op == Op::Div && divisor.scalar().is_float() && !is_root && dividend.as_float() != Some(1.0))
                .then(reciprocal)
                .filter(|_| !rounded.contains(&dividend.with(op, divisor)))
                .filter(is_usable)
                .map(|reciprocal| dividend.with(Op::Mul, &reciprocal))
        });
    });
}

/// The floats that reach a `floor` or an integer through plain arithmetic. `49 * (1 / 49.0)` is just less than 1, so
/// there the last bit of a quotient would cost a whole unit.
fn rounded_to_whole(body: &[Stmt]) -> BTreeSet<Expr> {
    let (mut found, mut pending, mut values) = (BTreeSet::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
    visit::nodes(body, &mut |node| match node.as_op() {
        Some((Op::Math(MathFn::Floor | MathFn::Ceil | MathFn::Trunc), [value])) => pending.push(value),
        Some((Op::Cast, [value])) if node.scalar().is_int() => pending.push(value),
        _ => {}
    });
    visit::statements(body, &mut |stmt| {
        if let Stmt::Assign(var, value) = stmt {
            values.entry(*var).or_default().push(value);
        }
    });
    while let Some(value) = pending.pop() {
        let is_inexact = matches!(value.as_op(), Some((Op::Math(function), _)) if !function.is_instruction());
        if value.scalar().is_float() && !is_inexact && found.insert(value.clone()) {
            pending.extend(value.operands());
            pending.extend(value.as_var().and_then(|var| values.get(&var)).into_iter().flatten());
        }
    }
    found
}

/// Rewrites the integer divisions of a loop that gets lanes. Vector units have no such instruction.
pub fn of_integers(it: &mut For) {
    in_loop(it, &|op, dividend, divisor| {
        let ty = dividend.scalar();
        (ty.is_int() && ty.bits() <= 32 && divisor.as_int().is_none()).then_some(())?;
        // The excess lifts a whole quotient that rounding has lowered, and is too small to reach the next integer.
        let reciprocal = Expr::float(Scalar::F64, 1.0 + 2f64.powi(-48)).with(Op::Div, &divisor.cast(Scalar::F64));
        let quotient = dividend.cast(Scalar::F64).with(Op::Mul, &reciprocal).cast(ty);
        Some(if op == Op::Div { quotient } else { dividend.with(Op::Sub, &quotient.with(Op::Mul, divisor)) })
    });
}

fn in_loop(it: &mut For, rewrite: &dyn Fn(Op, &Expr, &Expr) -> Option<Expr>) {
    let own = changing(it);
    let changes = |expr: &Expr| expr.reads_any(|var| own.contains(&var));
    fn upwards(expr: &Expr, change: &dyn Fn(&Expr) -> Option<Expr>) -> Expr {
        let expr = expr.map(|operand| upwards(operand, change));
        change(&expr).unwrap_or(expr)
    }
    visit::replace(&mut it.body, &mut |expr| {
        Some(upwards(expr, &|node| match node.as_op()? {
            (op @ (Op::Div | Op::Rem), [a, b]) if changes(a) && !changes(b) => rewrite(op, a, b),
            _ => None,
        }))
    });
}
