//! Algebra on single expressions. Floating-point results keep every bit.

use loopcast_ir::{Expr, MathFn, Op, Scalar, fold};

use crate::symbolic::{Poly, range_of};

/// Simplifies a whole expression.
pub fn simplify(expr: &Expr) -> Expr {
    fn operands_of_sum(expr: &Expr) -> Expr {
        if is_index_arithmetic(expr) { expr.map(operands_of_sum) } else { simplify(expr) }
    }
    simplify_node(&if is_index_arithmetic(expr) { operands_of_sum(expr) } else { expr.map(simplify) })
}

fn is_index_arithmetic(expr: &Expr) -> bool {
    expr.ty() == Scalar::Index.into() && matches!(expr.as_op(), Some((Op::Add | Op::Sub | Op::Mul | Op::Neg, _)))
}

/// Simplifies a node whose operands are simple already.
pub fn simplify_node(expr: &Expr) -> Expr {
    let Some((op, operands)) = expr.as_op().filter(|_| !expr.operands().any(|it| it.ty().is_vector())) else {
        return expr.clone();
    };
    if expr.ty().is_vector() {
        return expr.clone();
    }
    if is_index_arithmetic(expr) {
        return Poly::of(expr).expr();
    }
    let simpler = fold(expr).or_else(|| match (op, operands) {
        (Op::Select, [condition, a, b]) => select(condition, a, b),
        (Op::Cast, [value]) => cast(value, expr.scalar()),
        _ if operands[0].scalar() == Scalar::F64 => in_single_precision(op, operands),
        (Op::Not, [value]) => complement(value),
        (Op::Offset, [pointer, bytes]) => (bytes.as_int() == Some(0)).then(|| pointer.clone()),
        (Op::Distance, [a, b]) => (a == b).then(|| Expr::int(Scalar::I64, 0)),
        (_, [a, b]) if a.scalar() == Scalar::Index => on_indices(op, a, b),
        (_, [a, b]) if op.is_comparison() && a.scalar().is_int() => compare(op, a, b),
        (_, [a, b]) if a.scalar().is_int() || a.scalar() == Scalar::Bool => identity(op, a, b),
        _ => None,
    });
    simpler.unwrap_or_else(|| expr.clone())
}

fn node(op: Op, a: &Expr, b: &Expr) -> Expr {
    simplify_node(&a.with(op, b))
}

fn select(condition: &Expr, a: &Expr, b: &Expr) -> Option<Expr> {
    if let Some(truth) = condition.as_int() {
        return Some(if truth == 1 { a.clone() } else { b.clone() });
    }
    if a == b {
        return Some(a.clone());
    }
    let opposite = || simplify_node(&condition.inverted());
    if a.scalar() == Scalar::Bool {
        return match (a.as_int(), b.as_int()) {
            (_, Some(0)) => Some(node(Op::And, condition, a)),
            (Some(1), _) => Some(node(Op::Or, condition, b)),
            (Some(_), _) => Some(node(Op::And, &opposite(), b)),
            (_, Some(_)) => Some(node(Op::Or, &opposite(), a)),
            _ if b == condition => Some(node(Op::And, condition, a)),
            _ if a == condition => Some(node(Op::Or, condition, b)),
            _ => None,
        };
    }
    let (op, left, right) = match condition.as_op()? {
        (Op::Not, [inner]) => return Some(simplify_node(&inner.select(b, a))),
        (op @ (Op::Lt | Op::Le), [left, right]) => (op, left, right),
        _ => return None,
    };
    // Which of two equal integers is taken makes no difference; with floats it does.
    if a.scalar().is_int() || (a.scalar().is_float() && op == Op::Lt) {
        if is_same_value(left, a) && is_same_value(right, b) {
            return Some(node(Op::Min, a, b));
        }
        if is_same_value(left, b) && is_same_value(right, a) {
            return Some(node(Op::Max, a, b));
        }
    }
    if a.scalar() == Scalar::Index && left.scalar() == Scalar::Index {
        let holds = Poly::of(right) - Poly::of(left) - i128::from(op == Op::Lt);
        let a_leads = Poly::of(a) - Poly::of(b);
        let matches = |gap: Poly| matches!((gap - &holds).as_constant(), Some(0 | 1));
        return [(Op::Max, a_leads.clone()), (Op::Min, -a_leads)]
            .into_iter()
            .find_map(|(op, gap)| matches(gap).then(|| node(op, a, b)));
    }
    let negated = |value: &Expr, of: &Expr| value.as_op() == Some((Op::Neg, std::slice::from_ref(of)));
    let absolute = (negated(a, b) && left == b && right.as_int() == Some(0))
        || (negated(b, a) && right == a && left.as_int() == Some(0));
    (absolute && a.scalar().is_signed()).then(|| Expr::op(Op::Abs, [if negated(a, b) { b.clone() } else { a.clone() }]))
}

/// Whether two expressions differ at most by how far they are widened.
fn is_same_value(a: &Expr, b: &Expr) -> bool {
    let bare = |expr: &Expr| match singles(std::slice::from_ref(expr)) {
        Some(mut single) => single.remove(0),
        None => widened(expr).unwrap_or(expr).clone(),
    };
    a == b
        || bare(a) == bare(b)
        || (a.scalar().is_int() && b.scalar().is_int() && a.as_int().is_some() && a.as_int() == b.as_int())
}

/// The operand of a cast between integers that changes no value.
fn widened(expr: &Expr) -> Option<&Expr> {
    let (Op::Cast, [inner]) = expr.as_op()? else { return None };
    let (from, to) = (inner.scalar(), expr.scalar());
    (!from.is_float() && to.is_int() && from.limits().0 >= to.limits().0 && from.limits().1 <= to.limits().1)
        .then_some(inner)
}

fn cast(value: &Expr, to: Scalar) -> Option<Expr> {
    if value.scalar() == to {
        return Some(value.clone());
    }
    // A double has enough bits that rounding one of these to it first changes nothing.
    if let (Scalar::F64, Scalar::F32, Some((op, operands))) = (value.scalar(), to, value.as_op())
        && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Math(MathFn::Sqrt))
    {
        return Some(Expr::op(op, singles(operands)?));
    }
    let (Op::Cast, [inner]) = value.as_op()? else { return None };
    let (first, middle) = (inner.scalar(), value.scalar());
    let cut_again = first.is_int() && middle.is_int() && to.is_int() && to.bits() <= middle.bits();
    let same = widened(value).is_some() || cut_again || (first, middle) == (Scalar::F32, Scalar::F64);
    same.then(|| simplify_node(&inner.cast(to)))
}

/// The `F32` values that `F64` operands hold, if all do.
fn singles(operands: &[Expr]) -> Option<Vec<Expr>> {
    let single = |operand: &Expr| match (operand.as_op(), operand.as_float()) {
        (Some((Op::Cast, [inner])), _) if inner.scalar() == Scalar::F32 => Some(inner.clone()),
        (_, Some(value)) if f64::from(value as f32) == value => Some(Expr::float(Scalar::F32, value)),
        _ => None,
    };
    operands.iter().map(single).collect()
}

/// An operation that rounds nothing, before its operands are widened instead of after.
fn in_single_precision(op: Op, operands: &[Expr]) -> Option<Expr> {
    use MathFn::{Ceil, Copysign, Floor, Fmax, Fmin, Rint, Round, Trunc};
    let narrow = || Some(Expr::op(op, singles(operands)?));
    match op {
        Op::Neg | Op::Abs | Op::Min | Op::Max => Some(narrow()?.cast(Scalar::F64)),
        Op::Math(Floor | Ceil | Trunc | Round | Rint | Fmin | Fmax | Copysign) => Some(narrow()?.cast(Scalar::F64)),
        _ if op.is_comparison() => narrow(),
        _ => None,
    }
}

fn complement(value: &Expr) -> Option<Expr> {
    match value.as_op()? {
        (Op::Not, [inner]) => Some(inner.clone()),
        (Op::Eq, [a, b]) => Some(a.with(Op::Ne, b)),
        (Op::Ne, [a, b]) => Some(a.with(Op::Eq, b)),
        (Op::Lt, [a, b]) if !a.scalar().is_float() => Some(node(Op::Le, b, a)),
        (Op::Le, [a, b]) if !a.scalar().is_float() => Some(node(Op::Lt, b, a)),
        _ => None,
    }
}

fn compare(op: Op, a: &Expr, b: &Expr) -> Option<Expr> {
    if let (Op::Ne | Op::Eq, Some(flag), Some(0)) =
        (op, widened(a).filter(|it| it.scalar() == Scalar::Bool), b.as_int())
    {
        return Some(if op == Op::Ne { flag.clone() } else { simplify_node(&flag.inverted()) });
    }
    let (left, right) = if a == b { ((0, 0), (0, 0)) } else { (range_of(a, &|_| None), range_of(b, &|_| None)) };
    let (least, most) = (right.0 - left.1, right.1 - left.0);
    let holds = |gap: i128| match op {
        Op::Lt => gap > 0,
        Op::Le => gap >= 0,
        Op::Eq => gap == 0,
        _ => gap != 0,
    };
    let samples = [least, most, 0.clamp(least, most)].map(holds);
    samples.iter().all(|it| *it == samples[0]).then(|| Expr::bool(samples[0]))
}

fn on_indices(op: Op, a: &Expr, b: &Expr) -> Option<Expr> {
    let gap = Poly::of(b) - Poly::of(a);
    match (op, gap.as_constant()) {
        (Op::Lt, _) => Some((gap - 1).not_negative()),
        (Op::Le, _) => Some(gap.not_negative()),
        (Op::Eq | Op::Ne, Some(gap)) => Some(Expr::bool((gap == 0) == (op == Op::Eq))),
        (Op::Min | Op::Max, Some(gap)) => Some(if (gap >= 0) == (op == Op::Min) { a.clone() } else { b.clone() }),
        (Op::Min | Op::Max, None) => {
            let contains = |outer: &Expr, inner| outer.as_op().is_some_and(|it| it.0 == op && it.1.contains(inner));
            [(a, b), (b, a)].into_iter().find(|(outer, inner)| contains(outer, inner)).map(|it| it.0.clone())
        }
        (Op::FloorDiv, _) => {
            let divisor = b.as_int().filter(|divisor| *divisor > 0)?;
            let (whole, rest) = Poly::of(a).divide(&divisor.into());
            let rounded = match rest.as_constant() {
                Some(rest) => rest.div_euclid(divisor).into(),
                None => Poly::of(&rest.expr().with(op, b)),
            };
            Some((whole + rounded).expr())
        }
        _ => identity(op, a, b),
    }
}

fn identity(op: Op, a: &Expr, b: &Expr) -> Option<Expr> {
    let ones = Expr::bits(a.scalar(), u64::MAX);
    let commutes = matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor);
    if commutes && a.as_int().is_some() && b.as_int().is_none() {
        return Some(node(op, b, a));
    }
    match (op, b.as_int()) {
        (Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::Shr, Some(0)) | (Op::Mul | Op::Div, Some(1)) => {
            Some(a.clone())
        }
        (Op::Mul | Op::And, Some(0)) => Some(b.clone()),
        (Op::And, _) if *b == ones => Some(a.clone()),
        (Op::Or, _) if *b == ones => Some(ones),
        (Op::And | Op::Or | Op::Min | Op::Max, _) if a == b => Some(a.clone()),
        (Op::Sub, _) if a.as_int() == Some(0) => Some(Expr::op(Op::Neg, [b.clone()])),
        (Op::Add | Op::Mul, Some(_)) => match a.as_op()? {
            (inner, [rest, constant]) if inner == op && constant.as_int().is_some() => {
                Some(node(op, rest, &node(op, constant, b)))
            }
            _ => None,
        },
        _ => None,
    }
}
