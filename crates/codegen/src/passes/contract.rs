//! Fusing multiplies with adds. It comes before loops are copied, so that every copy rounds alike.

use loopcast_ir::{Expr, MathMode, Op, visit};

use crate::kernel::Kernel;
use crate::pipeline::Context;

pub fn multiply_adds(kernel: &mut Kernel, cx: &mut Context) {
    if cx.math == MathMode::Fast && cx.isa.has_fma() {
        visit::replace(&mut kernel.body, &mut |expr| Some(contracted(expr)));
    }
}

fn contracted(expr: &Expr) -> Expr {
    let expr = expr.map(contracted);
    let Some((op @ (Op::Add | Op::Sub), [left, right])) = expr.as_op().filter(|_| expr.scalar().is_float()) else {
        return expr;
    };
    let signed = |value: &Expr| if op == Op::Sub { Expr::op(Op::Neg, [value.clone()]) } else { value.clone() };
    match (left.as_op(), right.as_op()) {
        (_, Some((Op::Mul, [a, b]))) => Expr::op(Op::Fma, [signed(a), b.clone(), left.clone()]),
        (Some((Op::Mul, [a, b])), _) => Expr::op(Op::Fma, [a.clone(), b.clone(), signed(right)]),
        _ => expr,
    }
}
