//! What lanes, threads and devices all need to know of reductions.

use loopcast_analysis::{Beats, Reduction};
use loopcast_ir::{Expr, Function, Op, Scalar, Stmt, Var, evaluate, visit};

/// The memory that all of the CPU's copies of a histogram stay within. It turns a larger one down.
pub const MOST_HISTOGRAM_BYTES: i64 = 32 << 20;

/// The value that leaves any other as it is.
pub fn identity(op: Op, ty: Scalar) -> Expr {
    match op {
        Op::Add if ty.is_float() => Expr::float(ty, -0.0),
        Op::Math(_) => Expr::float(ty, f64::NAN),
        Op::Mul => Expr::int(ty, 1),
        Op::And => Expr::bits(ty, u64::MAX),
        Op::Min => Expr::bits(ty, ty.limits().1 as u64),
        Op::Max => Expr::bits(ty, ty.limits().0 as u64),
        _ => Expr::bits(ty, 0),
    }
}

/// The condition that `rival` takes the place of `key`.
pub fn wins(beats: Beats, rival: &Expr, key: &Expr) -> Expr {
    let op = if beats.on_tie { Op::Le } else { Op::Lt };
    if beats.greater { key.with(op, rival) } else { rival.with(op, key) }
}

/// Adds a flag to the payload of each choice, which `body` sets whenever it chooses.
pub fn flag_choices(function: &mut Function, reductions: &mut [Reduction], body: &mut Vec<Stmt>) {
    for reduction in reductions {
        if let Reduction::Choice { key, payload } = reduction {
            let (flag, leader) = (function.var("chosen", Scalar::I32), key.map_or_else(|| payload[0], |it| it.0));
            accompany(body, leader, Stmt::Assign(flag, Expr::int(Scalar::I32, 1)));
            payload.push(flag);
        }
    }
}

/// The flag that [`flag_choices`] has given a choice.
pub fn flag_of(reduction: &Reduction) -> Option<Var> {
    if let Reduction::Choice { payload, .. } = reduction { payload.last().copied() } else { None }
}

/// The bits of the [`identity`].
pub fn identity_bits(op: Op, ty: Scalar) -> u64 {
    evaluate(&identity(op, ty), &|_| None).expect("it is a constant")
}

/// Joins the bits of two values by an expression of them.
pub fn joiner(ty: Scalar, join: impl FnOnce(&Expr, &Expr) -> Expr) -> impl Fn(u64, u64) -> u64 {
    let [earlier, later] = [0, 1].map(|id| Var { id, ty: ty.into() });
    let joined = join(&earlier.into(), &later.into());
    move |a, b| evaluate(&joined, &|var| Some(ty.wrap(if var == earlier { a } else { b }))).unwrap_or(a)
}

/// What a part of the range starts from, if it is to be merged by [`merge_parts`]. Any other variable may start from the value
/// that it has, since taking that in twice changes nothing.
pub fn start_of_part(reduction: &Reduction) -> Option<(Var, u64)> {
    match reduction {
        Reduction::Fold { var, op: op @ (Op::Add | Op::Mul | Op::Xor) } => {
            Some((*var, identity_bits(*op, var.ty.scalar)))
        }
        _ => flag_of(reduction).map(|flag| (flag, 0)),
    }
}

/// Takes so many parts, in the order of the range, into the bits of a reduction's variables. `partial` gives a part's.
pub fn merge_parts(reduction: &Reduction, totals: &mut [u64], parts: usize, partial: impl Fn(Var, usize) -> u64) {
    match reduction {
        Reduction::Fold { var, op } => {
            let fold = joiner(var.ty.scalar, |total, part| total.with(*op, part));
            totals[0] = (0..parts).fold(totals[0], |total, part| fold(total, partial(*var, part)));
        }
        Reduction::Choice { key, .. } => {
            let test = key.map(|(var, beats)| (var, joiner(var.ty.scalar, move |own, rival| wins(beats, rival, own))));
            for part in (0..parts).filter(|part| flag_of(reduction).is_some_and(|flag| partial(flag, *part) != 0)) {
                if test.as_ref().is_none_or(|(key, is_beaten)| is_beaten(totals[0], partial(*key, part)) != 0) {
                    totals.iter_mut().zip(reduction.variables()).for_each(|(total, var)| *total = partial(var, part));
                }
            }
        }
        Reduction::Histogram { .. } => {}
    }
}

/// Has `companion` run whenever a choice's leading variable takes a new value.
pub(crate) fn accompany(body: &mut Vec<Stmt>, leader: Var, companion: Stmt) {
    visit::expand(body, &mut |stmt| {
        let Stmt::Assign(var, value) = &stmt else { return vec![stmt] };
        match value.as_op() {
            _ if *var != leader => vec![stmt],
            Some((op @ (Op::Min | Op::Max), [rival, old])) if old.as_var() == Some(leader) => {
                let test = wins(Beats { greater: op == Op::Max, on_tie: false }, rival, old);
                vec![Stmt::If(test, vec![Stmt::Assign(leader, rival.clone()), companion.clone()], Vec::new())]
            }
            _ => vec![stmt, companion.clone()],
        }
    });
}
