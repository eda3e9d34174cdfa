//! How the reductions of separate sub-ranges start, and how they are put together.

use loopcast_analysis::{Beats, Reduction};
use loopcast_ir::interpret::{Fault, Interpreter, JUNK, Outcome};
use loopcast_ir::{Expr, Function, Op, Scalar, Var, fold};

use crate::call::bits_of;

/// The value that `op` leaves any other as it is with.
pub fn identity(op: Op, ty: Scalar) -> u64 {
    bits_of(&match op {
        Op::Add if ty.is_float() => Expr::float(ty, -0.0),
        Op::Math(_) => Expr::float(ty, f64::NAN),
        Op::Mul => Expr::int(ty, 1),
        Op::And => Expr::int(ty, -1),
        Op::Min => Expr::int(ty, ty.limits().1 as i64),
        Op::Max => Expr::int(ty, ty.limits().0 as i64),
        _ => Expr::int(ty, 0),
    })
}

pub fn combine(op: Op, ty: Scalar, a: u64, b: u64) -> Outcome<u64> {
    let value = fold(&Expr::bits(ty, a).with(op, &Expr::bits(ty, b)));
    value
        .map(|value| bits_of(&value))
        .ok_or_else(|| Fault::Device(format!("partial results of {ty} do not merge by {op:?}")).into())
}

/// The least or the greatest value that a variable may have.
fn extreme(function: &Function, var: Var, greatest: bool) -> u64 {
    let ty = var.ty.scalar;
    if ty.is_float() {
        return bits_of(&Expr::float(ty, if greatest { f64::INFINITY } else { f64::NEG_INFINITY }));
    }
    let (least, most) = function[var].range.unwrap_or((ty.limits().0 as i64, ty.limits().1 as i64));
    ty.wrap(if greatest { most } else { least } as u64)
}

/// Prepares for a sub-range. Payloads start differently in its two trials, so that those it sets can be told.
pub fn start(interpreter: &mut Interpreter, function: &Function, reduction: &Reduction, second_trial: bool) {
    match reduction {
        Reduction::Fold { var, op } => interpreter.set(*var, identity(*op, var.ty.scalar)),
        Reduction::Choice { key, payload } => {
            if let Some((key, beats)) = key {
                interpreter.set(*key, extreme(function, *key, !beats.greater));
            }
            for &var in payload {
                let junk = if second_trial { !JUNK } else { JUNK };
                interpreter
                    .set(var, if function[var].range.is_some() { extreme(function, var, second_trial) } else { junk });
            }
        }
        Reduction::Histogram { .. } => {}
    }
}

/// Takes in the next sub-range, given what each of the reduction's variables ended as, if it was set.
pub fn take(
    interpreter: &mut Interpreter,
    reduction: &Reduction,
    last_value: impl Fn(Var) -> Option<u64>,
) -> Outcome<()> {
    let required =
        |var| last_value(var).ok_or_else(|| Fault::Device("a reduction depends on a payload's first value".into()));
    match *reduction {
        Reduction::Fold { var, op } => {
            interpreter.set(var, combine(op, var.ty.scalar, interpreter.get(var), required(var)?)?)
        }
        Reduction::Choice { key, .. } => {
            if let Some((key, Beats { greater, on_tie })) = key {
                let (best, new) = (interpreter.get(key), required(key)?);
                let (low, high) = if greater { (best, new) } else { (new, best) };
                if combine(if on_tie { Op::Le } else { Op::Lt }, key.ty.scalar, low, high)? == 0 {
                    return Ok(());
                }
            }
            for var in reduction.variables() {
                interpreter.set(var, last_value(var).unwrap_or(interpreter.get(var)));
            }
        }
        Reduction::Histogram { .. } => {}
    }
    Ok(())
}
