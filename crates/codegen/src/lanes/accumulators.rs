//! Reductions across lanes: each lane has a result of its own, and these are merged by halves.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::Reduction;
use loopcast_analysis::symbolic::{Poly, range_of};
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, Var};

use crate::loops::length;
use crate::reductions::{accompany, identity, wins};

pub struct Accumulators {
    /// The last of each `Choice`'s payload is the iteration that made it, which settles ties.
    reductions: Vec<Reduction>,
    /// The vector that stands for each variable, once there is one.
    vectors: BTreeMap<Var, Var>,
}

impl Accumulators {
    /// Has a loop note the iteration at which each choice is made.
    pub fn new(function: &mut Function, it: &mut For, reductions: &[Reduction]) -> Self {
        let mut reductions = reductions.to_vec();
        // The iterations must fit 32 bits, but only their order matters.
        let is_short = range_of(&length(it).expr(), &|_| None).1 < u32::MAX.into();
        for reduction in &mut reductions {
            if let Reduction::Choice { key, payload } = reduction {
                let position = function.var("position", if is_short { Scalar::U32 } else { Scalar::I64 });
                let here = (Poly::from(it.counter) - Poly::of(&it.start) + 1).expr().cast(position.ty.scalar);
                accompany(&mut it.body, key.map_or_else(|| payload[0], |it| it.0), Stmt::Assign(position, here));
                payload.push(position);
            }
        }
        Self { reductions, vectors: BTreeMap::new() }
    }

    pub fn variables(&self) -> BTreeSet<Var> {
        self.reductions.iter().flat_map(Reduction::variables).collect()
    }

    pub fn vectors(&self) -> BTreeMap<Var, Var> {
        self.vectors.clone()
    }

    /// Starts the vectors, or halves them until they have so many lanes.
    pub fn resize(&mut self, function: &mut Function, lanes: u32) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for reduction in &self.reductions {
            for var in
                reduction.variables().into_iter().filter(|var| !self.vectors.contains_key(var)).collect::<Vec<_>>()
            {
                let first = match reduction {
                    Reduction::Fold { op, .. } => identity(*op, var.ty.scalar),
                    Reduction::Choice { payload, .. } if payload.last() == Some(&var) => Expr::int(var.ty.scalar, 0),
                    _ => var.into(),
                };
                let vector = function.var_like(var, var.ty.scalar.times(lanes));
                stmts.push(Stmt::Assign(vector, first.broadcast(lanes)));
                self.vectors.insert(var, vector);
            }
            while self.vectors[&reduction.variables()[0]].ty.lanes > lanes {
                stmts.extend(halve(function, reduction, &mut self.vectors));
            }
        }
        stmts
    }

    /// Gives the variables their results.
    pub fn finish(mut self, function: &mut Function) -> Vec<Stmt> {
        let mut stmts = self.resize(function, 1);
        for reduction in &self.reductions {
            stmts.extend(reduction.variables().into_iter().map(|var| match reduction {
                Reduction::Fold { op, .. } => Stmt::Assign(var, Expr::from(var).with(*op, &self.vectors[&var].into())),
                _ => Stmt::Assign(var, self.vectors[&var].into()),
            }));
        }
        stmts
    }
}

fn halve(function: &mut Function, reduction: &Reduction, vectors: &mut BTreeMap<Var, Var>) -> Vec<Stmt> {
    let wide = vectors.clone();
    let halves = |var: Var| [Op::LowHalf, Op::HighHalf].map(|op| Expr::op(op, [wide[&var].into()]));
    let mut stmts = Vec::new();
    let high_wins = if let Reduction::Choice { key, payload } = reduction {
        let [low_at, high_at] = halves(payload[payload.len() - 1]);
        let is_later = low_at.with(Op::Lt, &high_at);
        let test = key.map_or(is_later.clone(), |(key, beats)| {
            let [low, high] = halves(key);
            is_later.select(&wins(beats, &high, &low), &wins(beats, &low, &high).inverted())
        });
        let choice = function.var("high_wins", test.ty());
        stmts.push(Stmt::Assign(choice, test));
        choice.into()
    } else {
        Expr::bool(false)
    };
    let merge = |low: &Expr, high: &Expr| match reduction {
        Reduction::Choice { .. } => high_wins.select(high, low),
        Reduction::Fold { op, .. } | Reduction::Histogram { op, .. } => low.with(*op, high),
    };
    for var in reduction.variables() {
        let [low, high] = halves(var);
        let narrow = function.var_like(var, low.ty());
        stmts.push(Stmt::Assign(narrow, merge(&low, &high)));
        vectors.insert(var, narrow);
    }
    stmts
}
