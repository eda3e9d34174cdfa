//! Reductions in variables: each work-item has a partial result, and a tree in local memory joins those of a group.

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{is_less, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Beats, Reduction};
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var};

use super::builder::Builder;
use crate::reductions::{flag_of, identity, wins};

/// The bytes that hold any variable.
pub const SLOT: i128 = 8;
/// A choice's flag is 1 when it has just been made, and this from then on.
const STAMPED: i64 = 2;

/// The state of some reductions. The last of a choice's payload is a flag that is set along with the rest.
pub struct Partials {
    /// A choice comes with the number of the iteration that made it, since a work-item's iterations are not adjacent.
    parts: Vec<(Reduction, Option<Var>)>,
    /// The values that folds had before.
    earlier: Vec<Var>,
}

fn flag_is(flag: Var, op: Op, value: i64) -> Expr {
    Expr::from(flag).with(op, &Expr::int(Scalar::I32, value))
}

impl Partials {
    pub fn new(builder: &mut Builder, reductions: &[Reduction]) -> Self {
        builder.groups_floats |= reductions.iter().any(|reduction| match *reduction {
            Reduction::Fold { var, op } => var.ty.scalar.is_float() && matches!(op, Op::Add | Op::Mul),
            Reduction::Histogram { element, .. } => element.is_float(),
            Reduction::Choice { .. } => false,
        });
        let function = &mut builder.cx.function;
        let mut all = Self { parts: Vec::new(), earlier: Vec::new() };
        for reduction in reductions {
            match reduction {
                Reduction::Fold { var, .. } => {
                    // A partial result may be anything that the type holds.
                    function[*var].range = None;
                    all.parts.push((reduction.clone(), None));
                    all.earlier.push(function.var("earlier", var.ty));
                }
                Reduction::Choice { .. } => {
                    let stamp = function.var("stamp", Scalar::Index);
                    function[stamp].range = Some((i32::MIN.into(), i32::MAX.into()));
                    all.parts.push((reduction.clone(), Some(stamp)));
                }
                Reduction::Histogram { .. } => {}
            }
        }
        all
    }

    /// All variables of the state, in the order of their slots.
    pub fn variables(&self) -> Vec<Var> {
        self.parts.iter().flat_map(|(reduction, stamp)| reduction.variables().into_iter().chain(*stamp)).collect()
    }

    pub fn variable_set(&self) -> BTreeSet<Var> {
        self.variables().into_iter().collect()
    }

    fn folds(&self) -> impl Iterator<Item = (Var, Op, Var)> {
        let folds = self.parts.iter().filter_map(|(reduction, _)| match reduction {
            Reduction::Fold { var, op } => Some((*var, *op)),
            _ => None,
        });
        folds.zip(&self.earlier).map(|((var, op), earlier)| (var, op, *earlier))
    }

    /// Sets the values so far aside, and makes the state empty.
    pub fn begin(&self) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for (var, op, earlier) in self.folds() {
            stmts.extend([Stmt::Assign(earlier, var.into()), Stmt::Assign(var, identity(op, var.ty.scalar))]);
        }
        let marks = self.parts.iter().flat_map(|(reduction, stamp)| flag_of(reduction).into_iter().chain(*stamp));
        stmts.extend(marks.map(|mark| Stmt::Assign(mark, Expr::int(mark.ty.scalar, 0))));
        stmts
    }

    /// Takes in what [`Self::begin`] set aside.
    pub fn end(&self) -> Vec<Stmt> {
        self.folds().map(|(var, op, earlier)| Stmt::Assign(var, Expr::from(earlier).with(op, &var.into()))).collect()
    }

    /// Follows each iteration. Numbers grow in the order of the source.
    pub fn stamp(&self, number: Var) -> Vec<Stmt> {
        let stamp = |(reduction, stamp): &(Reduction, Option<Var>)| {
            let flag = flag_of(reduction)?;
            let note =
                vec![Stmt::Assign((*stamp)?, number.into()), Stmt::Assign(flag, Expr::int(Scalar::I32, STAMPED))];
            Some(when(flag_is(flag, Op::Eq, 1), note))
        };
        self.parts.iter().filter_map(stamp).collect()
    }

    /// The type in which a variable is stored. Only a stamp is known to be as narrow as indices may become.
    fn in_memory(&self, var: Var) -> Scalar {
        match var.ty.scalar {
            Scalar::Bool => Scalar::U32,
            Scalar::Index if !self.parts.iter().any(|(_, stamp)| *stamp == Some(var)) => Scalar::I64,
            scalar => scalar,
        }
    }

    /// Stores one variable.
    pub fn store_one(&self, place: Access, var: Var) -> Stmt {
        Stmt::Store(place, Expr::from(var).cast(self.in_memory(var)))
    }

    fn load(&self, into: Var, like: Var, place: Access) -> Stmt {
        let value = Expr::load(self.in_memory(like), place);
        match into.ty.scalar {
            Scalar::Bool => Stmt::Assign(into, value.with(Op::Ne, &Expr::int(Scalar::U32, 0))),
            scalar => Stmt::Assign(into, value.cast(scalar)),
        }
    }

    /// Stores the state. `slot` gives the place of each variable, by its number.
    pub fn store(&self, slot: &dyn Fn(usize) -> Access) -> Vec<Stmt> {
        self.variables().into_iter().enumerate().map(|(number, var)| self.store_one(slot(number), var)).collect()
    }

    /// Takes in a stored state.
    pub fn merge(&self, builder: &mut Builder, slot: &dyn Fn(usize) -> Access) -> Vec<Stmt> {
        let own = self.variables();
        let others: Vec<Var> = own.iter().map(|var| builder.cx.function.var_like(*var, var.ty)).collect();
        let other = |var: Var| others[own.iter().position(|it| *it == var).expect("it is of the state")];
        let mut stmts: Vec<_> =
            others.iter().enumerate().map(|(number, var)| self.load(*var, own[number], slot(number))).collect();
        for (reduction, stamp) in &self.parts {
            match (reduction, flag_of(reduction).zip(*stamp)) {
                (Reduction::Fold { var, op }, _) => {
                    stmts.push(Stmt::Assign(*var, Expr::from(*var).with(*op, &other(*var).into())));
                }
                (Reduction::Choice { key, .. }, Some((flag, stamp))) => {
                    let is_later = Expr::from(stamp).with(Op::Lt, &other(stamp).into());
                    let is_better = key.map_or(is_later.clone(), |(key, beats)| {
                        let beat = |on_tie| wins(Beats { on_tie, ..beats }, &other(key).into(), &key.into());
                        let takes_tie = if beats.on_tie { is_later } else { is_later.inverted() };
                        beat(false).with(Op::Or, &beat(true).with(Op::And, &takes_tie))
                    });
                    let takes = flag_is(other(flag), Op::Ne, 0)
                        .with(Op::And, &flag_is(flag, Op::Eq, 0).with(Op::Or, &is_better));
                    let all = reduction.variables().into_iter().chain([stamp]);
                    stmts.push(when(takes, all.map(|var| Stmt::Assign(var, other(var).into())).collect()));
                }
                _ => {}
            }
        }
        stmts
    }

    /// The most work-items, up to `items`, whose states fit in so much local memory.
    pub fn items_within(&self, items: i128, bytes: i128) -> i128 {
        let each = self.variables().len() as i128 * (SLOT + 1);
        if each == 0 { items } else { items.min(1 << (bytes / each - 2).max(1).ilog2()) }
    }

    /// Joins the states of a group. The first work-item then has the result, or with `for_all`, every one has.
    pub fn tree(&self, builder: &mut Builder, items: i128, for_all: bool) -> Vec<Stmt> {
        let own = self.variables();
        if own.is_empty() || items == 1 {
            return Vec::new();
        }
        let size = |var: &Var| i128::from(var.ty.scalar.bits() / 8).max(4);
        let arrays: Vec<Var> = own.iter().map(|var| builder.local_array("tree", items * size(var))).collect();
        let slot = |item: Poly| {
            let (arrays, own) = (&arrays, &own);
            move |number: usize| Access::new(arrays[number].into(), (&item * size(&own[number])).expr())
        };
        let (item, barrier) = (Poly::from(builder.item[0]), Stmt::Barrier { is_global: false });
        let [level, half] = ["level", "half"].map(|name| builder.cx.function.var(name, Scalar::Index));
        let join = [self.merge(builder, &slot(&item + half)), self.store(&slot(item.clone()))].concat();
        let step = vec![
            Stmt::Assign(half, Expr::index(items as i64 / 2).with(Op::Shr, &level.into())),
            when(is_less(&item, half), join),
            barrier.clone(),
        ];
        let mut stmts = self.store(&slot(item));
        stmts.extend([barrier, Stmt::For(For::new(level, Expr::index(0), Expr::index(items.ilog2().into()), step))]);
        if for_all {
            stmts.extend(own.iter().enumerate().map(|(number, var)| self.load(*var, *var, slot(0.into())(number))));
            stmts.push(Stmt::Barrier { is_global: false });
        }
        stmts
    }
}
