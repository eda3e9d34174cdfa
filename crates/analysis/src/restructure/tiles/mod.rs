//! Skewed tiles, for nests in which each iteration needs only its neighbours' work.
//!
//! The outer loop counts *steps*, and each loop in its body sweeps over *places*. If no dependence reaches back more than a
//! few places in a step, then moving each step's places along by that much makes all dependences point forwards, and any
//! rectangle of steps and moved places may run as a whole.

mod diagonals;
mod shape;
mod skew;
mod sums;
mod trapezoids;
mod waves;

use loopcast_ir::{For, Function, Op, Scalar, Setting, Stmt, Var};

use super::stages::Stages;
use crate::judge::Court;
use crate::planner::{Version, is_forced};
use crate::symbolic::Poly;
use crate::version::Nest;
use shape::Shape;
use skew::{Reach, Skew};

/// The nest in tiles, if it has a shape that gains by them.
pub fn tiled(function: &mut Function, court: &Court, nest: &Nest) -> Option<Version> {
    let mut shape = Shape::of(function, court, nest)?;
    let reach = match (shape.revisits_places, shape.has_recurrence) {
        (true, false) => Reach::BothWays,
        // Waves within each step will do better.
        (true, true) if shape.has_planes => return None,
        (_, true) => Reach::Backwards,
        // Each sweep is a launch as it stands.
        (false, false) => return None,
    };
    let mut stages = Stages::new(function, court, nest, false)?;
    let skew = Skew::find(function, court, &mut stages.guard, &mut shape, reach)?;
    let body = match reach {
        Reach::BothWays => trapezoids::run(function, &mut stages, &shape, &skew)?,
        Reach::Backwards => waves::run(function, &mut stages, &shape, &skew)?,
    };
    // A device takes the source's own inner loops. So does `auto`, where those are parallel.
    let most_devices = i128::from(reach == Reach::Backwards);
    stages.guard.stmts.insert(0, Stmt::Require((-Poly::of(&Setting::Devices.read()) + most_devices).not_negative()));
    stages.guard.is_doubtful = true;
    Some(stages.finish(function, body))
}

/// A size, or a small one when a test wants even small nests in several tiles.
fn unless_testing(usual: i128, small: i128) -> Poly {
    Poly::of(&is_forced().select(&Poly::from(small).expr(), &Poly::from(usual).expr()))
}

/// Appends an assignment to a new variable.
fn named(function: &mut Function, stmts: &mut Vec<Stmt>, name: &str, value: &Poly) -> Poly {
    let var = function.var(name, Scalar::Index);
    stmts.push(Stmt::Assign(var, value.expr()));
    var.into()
}

fn counter(function: &mut Function, name: &str) -> Var {
    function.var(name, Scalar::Index)
}

fn least(a: impl Into<Poly>, b: impl Into<Poly>) -> Poly {
    a.into().with(Op::Min, &b.into())
}

fn greatest(a: impl Into<Poly>, b: impl Into<Poly>) -> Poly {
    a.into().with(Op::Max, &b.into())
}

fn counting(counter: Var, start: &Poly, end: &Poly, body: Vec<Stmt>) -> For {
    For::new(counter, start.expr(), end.expr(), body)
}
