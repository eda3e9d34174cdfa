//! A launch, as the passes work on it.

use std::collections::BTreeMap;

use loopcast_analysis::cost::{cycles, scalar_ticks, ticks};
use loopcast_analysis::rewrite::{Live, tidy};
use loopcast_analysis::symbolic::{Poly, Scope};
use loopcast_analysis::{Launch, Plan, Reduction};
use loopcast_ir::{Expr, For, Op, Origin, Stmt, Var, visit};

use crate::memory::Regions;
use crate::place::Place;
use crate::sizes::Sizes;

/// The code for any part of a launch's range.
///
/// Within it, a loop that has a `launch` number is one whose iterations share no memory that either writes.
#[derive(Clone)]
pub struct Kernel {
    /// It runs the iterations in `launch.range`, and updates the reductions' variables as the source would.
    pub body: Vec<Stmt>,
    /// The last of each `Choice`'s payload is a flag, which is set along with the rest.
    pub launch: Launch,
    /// The whole range.
    pub start: Expr,
    pub end: Expr,
    /// The loop that the range belongs to.
    pub origin: Origin,
    /// Whether that is no longer the launch's own loop, but one that was inside it.
    pub is_interchanged: bool,
    /// What the host program knows when it gets here.
    pub host: Scope,
    regions: Regions,
    pub sizes: Sizes,
    pub grain: Grain,
    /// The iterations that run together, whatever the schedule.
    pub least_unit: i64,
    /// Whether it must leave the core's clock as it is.
    pub spares_clock: bool,
    /// The work in the whole range, as `F64` cycles of plain scalar code.
    pub cycles: Expr,
    /// How many times faster than that the body is thought to be.
    pub speed_up: f64,
}

/// How a range is best cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grain {
    /// Whether each chunk has work of its own to repay, such as packing.
    pub is_coarse: bool,
    /// The iterations that run together.
    pub unit: i64,
}

impl Grain {
    /// Any cut will do.
    pub const FINE: Self = Self { is_coarse: false, unit: 1 };
}

impl Kernel {
    /// The kernels of a [`crate::Parcel`]'s plan, by launch number.
    pub fn all_of(plan: &Plan) -> BTreeMap<usize, Self> {
        let mut kernels = BTreeMap::new();
        Scope::default().walk(&plan.host.body, &mut |stmt, scope| {
            if let Stmt::For(it @ For { launch: Some(number), .. }) = stmt {
                kernels.insert(*number, Self::new(it, plan.launches[*number].clone(), scope));
            }
        });
        kernels
    }

    fn new(whole: &For, launch: Launch, host: &Scope) -> Self {
        let mut root = For { start: launch.range.0.into(), end: launch.range.1.into(), ..whole.clone() };
        if launch.tiles.is_some() || launch.reductions.iter().any(|it| matches!(it, Reduction::Histogram { .. })) {
            root.launch = None;
        }
        let mut sizes = Sizes::of(whole, launch.range);
        if launch.tiles.is_some() {
            sizes.count_tiles(whole);
        }
        Self {
            body: vec![Stmt::For(root)],
            regions: Regions::of_launch(&whole.body),
            sizes,
            cycles: launch.tiles.clone().unwrap_or_else(|| cycles(&ticks(&[Stmt::For(whole.clone())], &scalar_ticks))),
            launch,
            start: whole.start.clone(),
            end: whole.end.clone(),
            origin: whole.origin.clone(),
            is_interchanged: false,
            host: host.clone(),
            grain: Grain::FINE,
            least_unit: 1,
            spares_clock: false,
            speed_up: 1.0,
        }
    }

    /// Any of the launch's marks may win, but neither C nor a device's memory model allows a race.
    pub fn make_marks_atomic(&mut self, op: Option<Op>) {
        visit::statements_mut(&mut self.body, &mut |stmt| match stmt {
            Stmt::Store(access, mark) if access.view.as_var().is_some_and(|view| self.launch.marks == Some(view)) => {
                *stmt = Stmt::Atomic(op, access.clone(), mark.clone());
            }
            _ => {}
        });
    }

    /// The variables that the body must leave right.
    pub fn results(&self) -> Vec<Var> {
        self.launch.reductions.iter().flat_map(Reduction::variables).collect()
    }

    /// Whether an expression reads the start or end of the part that is being run.
    pub fn is_range(&self, expr: &Expr) -> bool {
        expr.reads(self.launch.range.0) || expr.reads(self.launch.range.1)
    }

    /// The place of the body.
    pub fn place(&self) -> Place {
        let (mut scope, (from, to)) = (self.host.clone(), self.launch.range);
        let (start, end) = (Poly::of(&self.start), Poly::of(&self.end));
        scope.count(from, &start, &end);
        scope.count(to, &(Poly::from(from) + 1), &(end + 1));
        Place { scope: scope.as_symbols(), live: Live::of(self.results()), regions: self.regions.with(&self.body) }
    }

    /// Changes the body, given its place.
    pub fn rewrite(&mut self, change: impl FnOnce(&mut Vec<Stmt>, &Place)) {
        let place = self.place();
        change(&mut self.body, &place);
    }

    /// Simplifies the body, and removes dead code.
    pub fn tidy(&mut self) {
        let live = Live::of(self.results());
        tidy(&mut self.body, &live);
    }
}
