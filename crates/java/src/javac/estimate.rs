//! A nest's work as a Java expression, so that a small loop never leaves Java.

use loopcast_ir::{Expr, Kind, Op, Scalar, Var};

/// An expression in `double`s and `boolean`s, which ignores wrapping. `None` if it has an operation that this cannot spell.
pub fn in_java(expr: &Expr, name_of: &dyn Fn(Var) -> Option<String>) -> Option<String> {
    let (op, operands) = match expr.kind() {
        Kind::Const(bits) if expr.scalar() == Scalar::Bool => return Some((*bits == 1).to_string()),
        Kind::Const(_) => {
            return expr
                .as_float()
                .or(expr.as_int().map(|it| it as f64))
                .filter(|it| it.is_finite())
                .map(|it| format!("({it:e})"));
        }
        Kind::Var(var) => return name_of(*var),
        Kind::Op(op, operands) => (*op, operands),
        Kind::Load(_) => return None,
    };
    let (texts, is_truth) = (
        operands.iter().map(|it| in_java(it, name_of)).collect::<Option<Vec<_>>>()?,
        operands[0].scalar() == Scalar::Bool,
    );
    let infix = [
        (Op::Add, "+"),
        (Op::Sub, "-"),
        (Op::Mul, "*"),
        (Op::Div, "/"),
        (Op::FloorDiv, "/"),
        (Op::Rem, "%"),
        (Op::Lt, "<"),
        (Op::Le, "<="),
        (Op::Eq, "=="),
        (Op::Ne, "!="),
    ];
    Some(match (op, &texts[..]) {
        (_, [a, b]) if let Some((_, sign)) = infix.iter().find(|it| it.0 == op) => format!("({a} {sign} {b})"),
        (Op::Min | Op::Max, [a, b]) => {
            format!("java.lang.Math.{}({a}, {b})", if op == Op::Min { "min" } else { "max" })
        }
        (Op::Shl | Op::Shr, [a, b]) => format!("({a} {} (1L << (int) {b}))", if op == Op::Shl { "*" } else { "/" }),
        (Op::And | Op::Or, [a, b]) if is_truth => format!("({a} {} {b})", if op == Op::And { "&" } else { "|" }),
        (Op::Not, [a]) if is_truth => format!("!{a}"),
        (Op::Neg, [a]) => format!("(-{a})"),
        (Op::Cast, [a]) => {
            if is_truth {
                format!("({a} ? 1.0 : 0.0)")
            } else {
                a.clone()
            }
        }
        (Op::Select, [test, a, b]) => format!("({test} ? {a} : {b})"),
        _ => return None,
    })
}
