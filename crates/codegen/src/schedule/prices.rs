//! What single operations cost, in cycles, on a typical recent core.

use loopcast_ir::{Access, Expr, MathFn, Op, Scalar, Transpose, Type};

use crate::Isa;
use crate::passes::fast_math::is_call;

/// One call of the C maths library.
const CALL: f64 = 25.0;

/// The registers that a value takes.
pub fn registers(ty: Type, isa: Isa) -> f64 {
    let bits = if ty.scalar == Scalar::Bool { 32 } else { ty.scalar.bits() };
    if ty.is_vector() { (ty.lanes * bits / 8).div_ceil(isa.vector_bytes()).into() } else { 1.0 }
}

/// The share of a whole register's time that a value takes, where the widest registers are done in two halves.
fn fill(ty: Type, isa: Isa) -> f64 {
    if isa == Isa::Avx512 && ty.lanes * ty.scalar.bits() <= 256 { 0.6 } else { registers(ty, isa) }
}

/// The cycles for which an operation keeps the arithmetic units busy.
pub fn arithmetic(node: &Expr, isa: Isa) -> f64 {
    let Some((op, operands)) = node.as_op() else { return 0.0 };
    let (ty, lanes) = (operands[operands.len() - 1].ty(), f64::from(node.ty().lanes));
    let by_constant = || operands[1].any(&mut |it| it.as_var().is_some()).then_some(()).is_none();
    let divides = matches!(op, Op::Div | Op::Rem | Op::FloorDiv | Op::Math(MathFn::Sqrt));
    if !ty.is_vector() && !node.ty().is_vector() {
        return match op {
            _ if is_call(node) => CALL,
            _ if divides && (ty.scalar.is_float() || !by_constant()) => 4.5,
            _ if divides => 1.0,
            _ if ty.scalar == Scalar::Index => 0.08,
            Op::Cast if !ty.scalar.is_float() && !node.scalar().is_float() => 0.05,
            _ if ty.scalar.is_float() => 0.4,
            _ => 0.27,
        };
    }
    let (widest, bytes) = (fill(ty, isa).max(fill(node.ty(), isa)), f64::from(isa.vector_bytes()));
    let unit = if isa == Isa::Avx512 { 0.55 } else { 0.35 };
    match op {
        _ if is_call(node) => lanes * (CALL + 0.5),
        _ if divides && ty.scalar.is_float() => widest * (bytes / 8.0).max(4.0) * f64::from(ty.scalar.bits()) / 40.0,
        _ if divides && by_constant() && ty.scalar.bits() < 64 => widest * 5.0 * unit,
        _ if divides => lanes * if ty.scalar.bits() < 64 { 1.5 } else { 7.0 },
        Op::Broadcast => 0.15,
        Op::Bitcast => 0.0,
        Op::Any | Op::FirstLanes => 0.5 + 0.3 * widest,
        Op::LowHalf | Op::HighHalf => unit,
        _ if ty.scalar == Scalar::Bool && isa == Isa::Avx512 => 0.25 * widest,
        Op::Mul if ty.scalar.is_int() && ty.scalar.bits() == 64 && isa != Isa::Avx512 => 5.0 * unit * widest,
        Op::Mul if ty.scalar.bits() == 8 => 4.0 * unit * widest,
        Op::Fma => 1.6 * unit * widest,
        _ => unit * widest,
    }
}

/// The cycles from an operation's last operand to its result.
pub fn latency(node: &Expr) -> f64 {
    match node.as_op() {
        None => f64::from(u8::from(node.as_load().is_some())) * 5.0,
        _ if is_call(node) => 2.0 * CALL,
        Some((Op::Div | Op::Rem | Op::FloorDiv | Op::Math(MathFn::Sqrt), _)) => 14.0,
        Some((Op::Bitcast | Op::Broadcast, _)) => 0.0,
        Some((Op::Select | Op::Neg | Op::Abs, _)) => 1.0,
        Some((_, operands)) if node.scalar().is_float() || operands[0].scalar().is_float() => 4.0,
        Some((Op::Mul | Op::Any, _)) => 3.0,
        Some(_) => 1.0,
    }
}

/// The cycles that moving so many columns between rows and vectors takes.
pub fn transpose(&Transpose { ty, ref count, .. }: &Transpose, columns: f64, isa: Isa) -> f64 {
    let rounds = (f64::from(ty.lanes) / registers(ty, isa)).log2();
    let each = (1.0 + 0.5 * rounds) * if isa == Isa::Avx512 { 1.65 } else { 1.0 };
    // A fixed count needs no loop, no test and no last columns one by one.
    registers(ty, isa) * each * if count.as_int().is_some() { 0.6 * (columns + 1.0) } else { columns + 5.0 }
}

/// The constant distance between the lanes of an access, in elements.
pub fn stride(access: &Access, element: Scalar) -> Option<i128> {
    let (Op::Ramp, [_, step]) = access.offset.as_op().filter(|_| !access.view.ty().is_vector())? else { return None };
    let (step, size) = (step.as_int()?, i128::from(element.bits() / 8));
    (step % size == 0).then_some(step / size)
}

/// The cycles for which an access keeps the memory units busy, if its data is near.
pub fn memory(access: &Access, ty: Type, writes: bool, isa: Isa) -> f64 {
    if !ty.is_vector() {
        return if writes { 0.7 } else { 0.4 };
    }
    let (lanes, has_masks) = (f64::from(ty.lanes), isa == Isa::Avx512 || isa == Isa::Avx2 && ty.scalar.bits() >= 32);
    let singly = lanes * if writes { 1.6 } else { 1.2 };
    let whole = fill(ty, isa) * if isa == Isa::Avx512 { 1.0 } else { 0.55 } * if writes { 1.6 } else { 1.0 };
    let for_mask = match access.mask {
        Some(_) if !has_masks => 0.5 * singly,
        Some(_) if writes && isa == Isa::Avx2 => 4.0 * whole,
        _ => 0.0,
    };
    match stride(access, ty.scalar).map(i128::abs) {
        Some(1) => whole + for_mask,
        // Neighbours, such as the channels of a pixel, share their registers.
        Some(stride @ 2..=8) => {
            let each = if access.mask.is_some() { 1.6 } else { 0.7 };
            (whole * (1.0 + each * stride as f64)).min(singly) + for_mask
        }
        _ if matches!(access.offset.as_op(), Some((Op::Ramp, _))) => singly + for_mask,
        _ => singly * 2.2 + for_mask,
    }
}

/// So many neighbouring fields at a place of each lane's own.
pub fn row(ty: Type, fields: usize, writes: bool, isa: Isa) -> f64 {
    let is_whole = fields as u32 * ty.scalar.bits() == 128;
    let moves = if is_whole { 1.0 } else { 0.7 * fields as f64 };
    f64::from(ty.lanes) * (0.5 + moves * if writes { 1.2 } else { 0.7 }) + 4.0 * registers(ty, isa)
}
