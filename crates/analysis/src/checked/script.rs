//! The host code and the launches of a version, while they are put together.

use std::collections::BTreeSet;
use std::sync::Arc;

use loopcast_ir::{Access, Expr, For, Function, Op, Origin, Scalar, Site, Stage, Stmt, Var, visit};

use super::flow::Vars;
use crate::cost::{TICKS_PER_CYCLE, scalar_ticks, ticks, typically};
use crate::footprint::Part;
use crate::guard::Guard;
use crate::judge::{Court, unknown_loads};
use crate::overlap::require_apart;
use crate::planner::Version;
use crate::rewrite::{has_requirement, with_own_temporaries};
use crate::symbolic::{Poly, Scope};
use crate::version::Nest;
use crate::{Launch, Reduction};

/// Iterations are numbered in 32 bits.
const MOST_TRIPS: i128 = 1 << 30;

pub struct Script<'a> {
    pub function: &'a mut Function,
    pub court: &'a Court<'a>,
    pub nest: &'a Nest,
    /// Whether the source tests its subscripts, so that allocations are probably known.
    pub has_checks: bool,
    /// Of what has been taken from it, it keeps the assignments.
    pub guard: Guard,
    taken: usize,
    pub launches: Vec<Launch>,
    changes: Vec<String>,
}

pub fn set(var: Var, value: impl Into<Poly>) -> Stmt {
    Stmt::Assign(var, value.into().expr())
}

pub fn int(value: i64) -> Expr {
    Expr::int(Scalar::I32, value)
}

pub fn at(view: Var, offset: impl Into<Poly>) -> Access {
    Access::new(view.into(), offset.into().expr())
}

/// An integer as a polynomial.
pub fn number(value: impl Into<Expr>) -> Poly {
    Poly::of(&crate::rewrite::simplify(&value.into().cast(Scalar::Index)))
}

/// A value's bits, as an unsigned integer.
pub fn bits_of(value: Expr) -> Expr {
    match value.scalar() {
        Scalar::F32 => Expr::typed(Scalar::U32, Op::Bitcast, [value]),
        Scalar::F64 | Scalar::Ptr => Expr::typed(Scalar::U64, Op::Bitcast, [value]),
        _ => value,
    }
}

/// The cycles that some statements take, with typical sizes.
pub fn typical_cycles(body: &[Stmt]) -> f64 {
    typically(&ticks(body, &scalar_ticks)) / TICKS_PER_CYCLE as f64
}

/// Whether a statement is a loop whose length is no constant.
pub fn may_last(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::For(it) => (Poly::of(&it.end) - Poly::of(&it.start)).as_constant().is_none(),
        _ => matches!(stmt, Stmt::Loop(..)),
    }
}

impl<'a> Script<'a> {
    pub fn new(function: &'a mut Function, court: &'a Court<'a>, nest: &'a Nest, source: &Stmt) -> Self {
        let has_checks = visit::any_statement(std::slice::from_ref(source), &mut |it| matches!(it, Stmt::Check(_)));
        let (guard, launches, changes) = (nest.guard.clone(), Vec::new(), Vec::new());
        let mut script = Self { function, court, nest, has_checks, guard, taken: 0, launches, changes };
        let trips = script.trips();
        [&trips - 1, -trips + MOST_TRIPS].iter().for_each(|room| script.guard.at_least_zero(room));
        script
    }

    pub fn start(&self) -> Poly {
        Poly::of(&self.nest.root.start)
    }

    pub fn end(&self) -> Poly {
        Poly::of(&self.nest.root.end)
    }

    pub fn trips(&self) -> Poly {
        self.end() - self.start()
    }

    /// The number of the present iteration, from 0, as an `I32`.
    pub fn iteration(&self) -> Expr {
        (Poly::from(self.nest.root.counter) - self.start()).expr().cast(Scalar::I32)
    }

    pub fn scope(&self) -> &Scope {
        &self.guard.scope
    }

    pub fn var(&mut self, name: &str, ty: Scalar) -> Var {
        self.function.var(name, ty)
    }

    pub fn index(&mut self, name: &str) -> Var {
        self.var(name, Scalar::Index)
    }

    /// The nest's own loop with another body.
    pub fn over_all(&self, body: Vec<Stmt>) -> For {
        For { body, ..self.nest.root.clone() }
    }

    /// The same over a part of its range.
    pub fn over(&self, start: impl Into<Poly>, end: impl Into<Poly>, body: Vec<Stmt>) -> For {
        For { start: start.into().expr(), end: end.into().expr(), ..self.over_all(body) }
    }

    /// Says what was done.
    pub fn note(&mut self, change: impl Into<String>) {
        self.changes.push(change.into());
    }

    /// What the guard has gained since this was last asked. It must run before whatever counts on it.
    pub fn new_tests(&mut self) -> Vec<Stmt> {
        let tests = self.guard.stmts[self.taken..].to_vec();
        // A guard would otherwise strengthen one of these where it stands.
        self.guard.stmts.retain(|stmt| matches!(stmt, Stmt::Assign(..)));
        self.taken = self.guard.stmts.len();
        tests
    }

    /// Requires that no view which a loop writes overlaps another, as far as their spans are known. Says whether all are.
    #[must_use]
    pub fn keep_apart(&mut self, root: &For) -> bool {
        let (part, loaded) = (Part::of(self.function, root), self.guard.stmts.clone());
        let measured = part.measure(self.function, &self.guard.scope, &loaded);
        let uses = part.uses(&self.guard, &measured);
        require_apart(self.function, &mut self.guard, &uses, root, false);
        unknown_loads(&measured, root).is_ok_and(|loads| loads.is_empty())
    }

    /// A loop with temporaries of its own.
    pub fn apart(&mut self, it: For, kept: &Vars) -> For {
        with_own_temporaries(self.function, it, kept)
    }

    /// Makes a launch of a loop whose range is not empty. The caller answers for its independence. Gives `None` unless all
    /// that it touches is bounded.
    pub fn launch(&mut self, stage: Stage, it: For, reductions: Vec<Reduction>) -> Option<Stmt> {
        let it = self.apart(it, &reductions.iter().flat_map(Reduction::variables).collect::<BTreeSet<_>>());
        let part = Part::of(self.function, &it);
        let measured = part.measure(self.function, self.scope(), &[]);
        unknown_loads(&measured, &it).ok().filter(Vec::is_empty)?;
        let launch = part.launch(self.scope(), &measured, &part.uses(&self.guard, &measured), reductions);
        self.launches.push(Launch { speculative: has_requirement(&it.body), ..launch });
        let site = self.nest.root.origin.0.as_deref().map(|site| Arc::new(Site { stage, ..site.clone() }));
        Some(Stmt::For(For { launch: Some(self.launches.len() - 1), origin: Origin(site), ..it }))
    }

    /// Does something that may add launches, and takes those back if it comes to nothing.
    pub fn attempt<T>(&mut self, build: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = (self.launches.len(), self.changes.len(), self.guard.clone(), self.taken);
        let built = build(self);
        if built.is_none() {
            self.launches.truncate(before.0);
            self.changes.truncate(before.1);
            (self.guard, self.taken) = (before.2, before.3);
        }
        built
    }

    /// The version that makes these tests, and then runs this code.
    pub fn finish(self, tests: Vec<Stmt>, body: Vec<Stmt>) -> Version {
        let changes = self.changes.into_iter().map(|what| (self.nest.root.origin.clone(), what)).collect();
        let mut guard = self.guard;
        (guard.stmts, guard.is_doubtful) = (tests, visit::any_statement(&self.nest.root.body, &mut { may_last }));
        Version { guard, body, launches: self.launches, changes, is_mended: false }
    }
}
