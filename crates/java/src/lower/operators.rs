//! Java's promotions, conversions and operators on primitives.

use loopcast_front::build::Writer;
use loopcast_front::build::arithmetic::{apply, cast};
use loopcast_front::build::numbers::{like, math, quotient_fits, saturated, unsigned, wrapping_division};
use loopcast_ir::{Expr, MathFn, Op, Scalar};

use super::Lowering;
use crate::tree::{Binary, Span};

/// A cast or an assignment.
pub fn converted(writer: &mut Writer, value: Expr, to: Scalar) -> Expr {
    if !value.scalar().is_float() || to.is_float() {
        return cast(&value, to);
    }
    cast(&saturated(&writer.shared("float", value), if to == Scalar::I64 { to } else { Scalar::I32 }), to)
}

/// The type in which an operator works on these.
pub fn promoted(types: &[Scalar]) -> Scalar {
    [Scalar::Bool, Scalar::F64, Scalar::F32, Scalar::I64]
        .into_iter()
        .find(|it| types.contains(it))
        .unwrap_or(Scalar::I32)
}

impl Lowering<'_> {
    /// Both operands have been evaluated.
    pub(super) fn operate(&mut self, left: &Expr, operator: Binary, right: &Expr, span: Span) -> Expr {
        use Binary::*;
        let is_shift = matches!(operator, LeftShift | RightShift | UnsignedRightShift);
        let ty = promoted(&[left.scalar(), if is_shift { left } else { right }.scalar()]);
        let (a, b) = (cast(left, ty), cast(right, ty));
        let op = match operator {
            Remainder if ty.is_float() => return math(MathFn::Fmod, &[a, b]),
            Divide | Remainder if ty.is_int() => {
                return self.divide(a, if operator == Divide { Op::Div } else { Op::Rem }, b, span);
            }
            UnsignedRightShift => return cast(&apply(&unsigned(&a), Op::Shr, &unsigned(&b)), ty),
            GreaterThan => return apply(&b, Op::Lt, &a),
            GreaterThanEqual => return apply(&b, Op::Le, &a),
            Plus => Op::Add,
            Minus => Op::Sub,
            Multiply => Op::Mul,
            Divide | Remainder => Op::Div,
            And | ConditionalAnd => Op::And,
            Or | ConditionalOr => Op::Or,
            Xor => Op::Xor,
            LeftShift => Op::Shl,
            RightShift => Op::Shr,
            EqualTo => Op::Eq,
            NotEqualTo => Op::Ne,
            LessThan => Op::Lt,
            LessThanEqual => Op::Le,
        };
        apply(&a, op, &b)
    }

    /// An integer `Div` or `Rem`.
    pub(super) fn divide(&mut self, dividend: Expr, op: Op, divisor: Expr, span: Span) -> Expr {
        if divisor.as_int().is_some_and(|it| it > 0) {
            return apply(&dividend, op, &divisor);
        }
        let (dividend, divisor) = (self.writer.shared("dividend", dividend), self.writer.shared("divisor", divisor));
        self.check(apply(&divisor, Op::Ne, &like(&divisor, 0)), span, "division by zero");
        // Analysis understands a plain division, as in `i / width`. The original loop can have the one case that overflows.
        let is_given = |var| self.imports.iter().any(|it| it.parameters.contains(&var));
        if divisor.reads_any(is_given) && !divisor.reads_any(|var| !is_given(var)) {
            self.check(quotient_fits(&dividend, &divisor), span, "a quotient overflows");
            return apply(&dividend, op, &divisor);
        }
        wrapping_division(&dividend, op, &divisor)
    }
}
