//! Fusing multiplies with adds. It comes before loops are copied, so that every copy rounds alike.

use loopcast_ir::{Expr, MathMode, Op, Stmt};

use crate::kernel::Kernel;
use crate::pipeline::Context;
use crate::sizes::Sizes;

pub fn multiply_adds(kernel: &mut Kernel, cx: &mut Context) {
    if cx.math == MathMode::Fast && cx.isa.has_fma() {
        let sizes = kernel.sizes.within(&kernel.body);
        fuse(&mut kernel.body, &sizes, false);
    }
}

fn fuse(body: &mut [Stmt], sizes: &Sizes, is_ragged: bool) {
    for stmt in body {
        // A loop whose length the data decides seldom gets lanes, and then its sum waits longer for a fused add.
        if !(is_ragged && matches!(stmt, Stmt::Assign(var, value) if value.reads(*var))) {
            stmt.expressions_mut().into_iter().for_each(|expr| *expr = contracted(expr));
        }
        let is_ragged = if let Stmt::For(it) = stmt { sizes.is_ragged(it) } else { is_ragged };
        stmt.bodies_mut().into_iter().for_each(|inner| fuse(inner, sizes, is_ragged));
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
