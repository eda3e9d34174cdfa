//! Counting loops: induction variables and trip counts.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, For, Label, Op, Origin, Scalar, Stmt, Var, visit};

use super::{State, Versioner};
use crate::rewrite::{carried, exposed, jumps_out, jumps_to, may_trap, simplify, simplify_node};
use crate::symbolic::{Poly, guess, literals};

/// A variable that every iteration moves by the same step.
struct Induction {
    var: Var,
    /// Stands for its value at the start of an iteration, during the trial run.
    stand_in: Var,
    first: Expr,
    step: Poly,
}

/// A variable that keeps something from the iteration before, as `j` does in `j = i++`.
struct Laggard {
    var: Var,
    first: Expr,
    /// What an iteration leaves in it, over the stand-ins of induction variables.
    last: Expr,
}

/// What one run of a loop's body on stand-ins shows.
struct Trial {
    inductions: Vec<Induction>,
    laggards: Vec<Laggard>,
    /// By place, each exit's opposite condition.
    tests: BTreeMap<usize, Expr>,
}

/// A counter, its start and its end.
pub(super) type Range = (Var, Poly, Poly);

/// How a loop is counted.
struct Count {
    start: Poly,
    /// Not positive if there is no iteration.
    trips: Poly,
    /// The places in the body of the exits that the count replaces.
    exits: Vec<usize>,
    /// What holds in each iteration, for a counter that starts at 0.
    facts: Vec<Poly>,
}

/// Whether a jump to this label leaves the statement.
pub fn leaves(stmt: &Stmt, label: Label) -> bool {
    jumps_to(std::slice::from_ref(stmt), label)
}

/// If a statement only leaves under a condition: the condition, and where to.
fn as_exit(stmt: &Stmt) -> Option<(&Expr, Label)> {
    let Stmt::If(condition, first, second) = stmt else { return None };
    if let ([Stmt::Break(label)], []) = (&first[..], &second[..]) { Some((condition, *label)) } else { None }
}

/// Gives each condition that ends a loop an exit of its own.
pub fn split_exits(body: &mut [Stmt]) {
    visit::statements_mut(body, &mut |stmt| {
        let Stmt::Loop(_, body) = stmt else { return };
        let split = |stmt: Stmt| match as_exit(&stmt) {
            Some((condition, label)) => (literals(condition, false).iter())
                .map(|stays| Stmt::If(simplify_node(&stays.inverted()), vec![Stmt::Break(label)], Vec::new()))
                .collect(),
            None => vec![stmt],
        };
        *body = std::mem::take(body).into_iter().flat_map(split).collect();
    });
}

/// The number of statements at the start of a body that only compute, check and leave.
fn header_length(body: &[Stmt]) -> usize {
    let is_header =
        |it: &&Stmt| matches!(it, Stmt::Assign(..) | Stmt::Check(_) | Stmt::Assume(_)) || as_exit(it).is_some();
    body.iter().take_while(is_header).count()
}

impl Induction {
    /// Its value after so many iterations.
    fn after(&self, iterations: &Poly) -> Expr {
        let (ty, moved) = (self.var.ty.scalar, &self.step * iterations);
        if ty == Scalar::Ptr {
            return simplify_node(&self.first.with(Op::Offset, &moved.expr()));
        }
        simplify(&self.first.with(Op::Add, &moved.expr_as(ty)))
    }
}

/// An expression over stand-ins, after so many iterations.
fn in_iteration(expr: &Expr, inductions: &[Induction], iterations: &Poly) -> Expr {
    let mut value =
        |node: &Expr| inductions.iter().find(|it| node.as_var() == Some(it.stand_in)).map(|it| it.after(iterations));
    simplify(&expr.replace(&mut value))
}

impl Versioner<'_> {
    pub(super) fn repeat(&mut self, origin: &Origin, body: &[Stmt]) {
        let source = Stmt::Loop(origin.clone(), body.to_vec());
        if self.trial.as_ref().is_some_and(|(sought, _)| sought.is_disjoint(&visit::assigned(body))) {
            // What follows must still see where the loop jumps to.
            self.forget(body);
            return self.state.out.push(source);
        }
        self.run_invariant_header(body);
        let counter = self.function.var("counter", Scalar::Index);
        let carried = carried(body);
        let mut trial = self.try_out(body, &carried);
        let count = self.count(counter, body, &trial.inductions, &trial.tests);
        let is_unexplained = |var: &Var| !var.ty.scalar.is_float() && trial.inductions.iter().all(|it| it.var != *var);
        if let Some(count) = count.as_ref().filter(|_| carried.iter().any(is_unexplained)) {
            let rest = body.iter().enumerate().filter(|it| !count.exits.contains(&it.0)).map(|it| it.1.clone());
            if self.hoist_steps(&rest.collect::<Vec<_>>(), (counter, 0.into(), count.trips.clone())) {
                trial = self.try_out(body, &carried);
            }
        }
        let Trial { inductions, laggards, .. } = trial;

        let out = std::mem::take(&mut self.state.out);
        let before = State { out, ..self.state.clone() };
        let outer_carried = std::mem::replace(&mut self.carried, carried);
        self.depth += 1;
        self.forget(body);
        let Some(Count { start, trips, exits, facts }) = count else {
            self.state.scope.forget(body);
            self.state.reached = None;
            let (_, end) = self.nested(body);
            (self.depth, self.carried) = (self.depth - 1, outer_carried);
            return self.leave(before, &source, Stmt::Loop(origin.clone(), end.out));
        };

        let mut rest: Vec<_> =
            body.iter().enumerate().filter(|it| !exits.contains(&it.0)).map(|it| it.1.clone()).collect();
        let (loops, done) = match self.as_rows(counter, &trips, &inductions, &mut rest) {
            Some(rows) => rows,
            None => (vec![(counter, start.clone(), &start + &trips)], Poly::from(counter) - &start),
        };
        loops.iter().for_each(|(counter, start, end)| self.state.scope.count(*counter, start, end));
        facts.iter().for_each(|fact| self.state.scope.add_fact(fact.with_var(counter, &done)));
        self.state.scope.forget(body);
        self.state.reached.iter_mut().for_each(|outer| outer.extend(loops.iter().cloned()));
        if jumps_out(&rest) {
            self.state.reached = None;
        }
        if self.trial.is_none() {
            let mut counted = BTreeMap::new();
            for induction in &inductions {
                let value = self.shortened(induction, &done);
                counted.insert(induction.var, value.clone());
                self.assign(induction.var, value);
            }
            for Laggard { var, first, last } in laggards {
                let is_first = simplify_node(&done.expr().with(Op::Le, &Expr::index(0)));
                let value = simplify_node(&is_first.select(&first, &in_iteration(&last, &inductions, &(&done - 1))));
                counted.insert(var, value.clone());
                self.assign(var, value);
            }
            if self.depth == 1 && self.counted.is_none() && loops.len() == 1 {
                self.counted = Some(counted);
            }
            self.statements(&rest);
        } else if jumps_out(&rest) {
            // A trial run skips the body, but what follows must see that the count may not be reached.
            self.state.out.extend(rest);
        }
        if let Some(induction) = inductions.first() {
            self.function[counter].name = self.function[induction.var].name.clone();
        }
        let mut counted = std::mem::take(&mut self.state.out);
        for (counter, start, end) in loops.into_iter().rev() {
            counted =
                vec![Stmt::For(For { origin: origin.clone(), ..For::new(counter, start.expr(), end.expr(), counted) })];
        }
        (self.depth, self.carried) = (self.depth - 1, outer_carried);
        self.leave(before, &source, counted.remove(0));

        // Outer loops can only step by a plain count.
        if inductions.len() > 1
            && self.is_invariant(&trips.expr())
            && self.guard.scope.allows(std::slice::from_ref(&trips))
        {
            self.guard.at_least_zero(&trips);
        }
        let is_plain = self.is_invariant(&trips.expr()) && self.guard.scope.proves(&trips);
        let iterations = if is_plain { trips } else { self.state.scope.extreme(Op::Max, trips, 0.into()) };
        inductions.iter().for_each(|induction| self.assign(induction.var, induction.after(&iterations)));
        self.finish(body, &exits);
    }

    /// A loop that takes `i / width` and `i % width` as two, over rows and columns, which then need no division.
    /// Returns their counters and ranges, and how many iterations are done.
    fn as_rows(
        &mut self,
        column: Var,
        trips: &Poly,
        inductions: &[Induction],
        body: &mut [Stmt],
    ) -> Option<(Vec<Range>, Poly)> {
        let (last, body) =
            body.split_last_mut().filter(|_| self.trial.is_none() && self.is_invariant(&trips.expr()))?;
        let assigned = visit::assigned(body);
        let is_flat_index = |it: &&Induction| {
            it.step == 1.into()
                && it.first.as_int() == Some(0)
                && last.defines() == [it.var]
                && !assigned.contains(&it.var)
        };
        let index = Expr::from(inductions.iter().find(is_flat_index)?.var);
        let mut divisions = Vec::new();
        visit::nodes(body, &mut |node| divisions.extend(node.as_op().filter(|it| it.1.first() == Some(&index))));
        let is_steady =
            |width: &Expr| !width.reads_any(|var| assigned.contains(&var)) && self.is_invariant(&self.resolved(width));
        let divisor = divisions.iter().find_map(|(op, operands)| {
            (*op == Op::Rem && divisions.contains(&(Op::Div, operands)) && is_steady(&operands[1]))
                .then(|| operands[1].clone())
        })?;
        let width = self.exact(&self.resolved(&divisor)).filter(|width| !may_trap(&width.expr()))?;
        let (rows, left_over) = trips.divide(&width);
        if (width.degree() == 0 && !left_over.is_zero())
            || !self.oblige_positive(&(&width - 1))
            || !self.fits_type(trips, index.scalar())
        {
            return None;
        }
        let row = self.function.var("row", Scalar::Index);
        visit::replace(body, &mut |node| match node.as_op()? {
            (op @ (Op::Div | Op::Rem), [a, b]) if *a == index && *b == divisor => {
                Some(Expr::from(if op == Op::Div { row } else { column }).cast(index.scalar()))
            }
            _ => None,
        });
        let before = Poly::from(row) * &width;
        let (rows, columns) = match left_over.is_zero() {
            true => (rows, width),
            false => (
                (trips - 1).with(Op::FloorDiv, &width.with(Op::Max, &1.into())) + 1,
                width.with(Op::Min, &(trips - &before)),
            ),
        };
        Some((vec![(row, 0.into(), rows), (column, 0.into(), columns)], before + column))
    }

    /// An induction variable's value, as the bare counter where it is that.
    fn shortened(&mut self, induction: &Induction, done: &Poly) -> Expr {
        let (value, ty) = (induction.after(done), induction.var.ty.scalar);
        let poly = if ty == Scalar::Ptr { Poly::default() } else { self.modular(&value) };
        poly.expr().as_var().map_or(value, |counter| Expr::from(counter).cast(ty))
    }

    /// Emits what follows the last whole iteration: the header once more, up to the exit that is taken.
    fn finish(&mut self, body: &[Stmt], exits: &[usize]) {
        let last = exits[exits.len() - 1];
        let (_, label) = as_exit(&body[last]).expect("counts come from exits");
        if last < header_length(body) {
            let header = &body[..last];
            let only_leaves = header.iter().all(|stmt| as_exit(stmt).is_some_and(|exit| exit.1 == label));
            self.statements(if only_leaves { &[] } else { header });
        }
        self.emit(Stmt::Break(label));
    }

    /// Does, before the loop, what its header would do the same way each time. Later loads then find these values.
    fn run_invariant_header(&mut self, body: &[Stmt]) {
        let mut varying = visit::assigned(body);
        let read_first = exposed(body);
        let mut exits = 0;
        for stmt in &body[..header_length(body)] {
            // A check goes ahead with the load that it protects, though its message names the counter.
            let inputs = if let Stmt::Check(check) = stmt { vec![&check.condition] } else { stmt.expressions() };
            let is_invariant = !inputs.iter().any(|expr| expr.reads_any(|var| varying.contains(&var)));
            match stmt {
                Stmt::If(..) => exits += 1,
                _ if exits > 0 => break,
                Stmt::Assign(var, _) if is_invariant && !read_first.contains(var) => {
                    self.statement(stmt);
                    varying.remove(var);
                }
                Stmt::Assign(var, _) => _ = varying.insert(*var),
                _ if is_invariant => self.statement(stmt),
                _ => {}
            }
        }
    }

    /// Runs the body once on stand-ins.
    fn try_out(&mut self, body: &[Stmt], carried: &BTreeSet<Var>) -> Trial {
        let sought: BTreeSet<Var> =
            carried.iter().filter(|var| var.ty.scalar.is_int() || var.ty.scalar == Scalar::Ptr).copied().collect();
        let firsts: Vec<_> = sought.iter().map(|var| self.settled(&(*var).into())).collect();
        let out = std::mem::take(&mut self.state.out);
        let before = State { out, ..self.state.clone() };
        let from = self.state.scope.next_rank();
        let trial = (sought.clone(), self.trial.as_ref().map_or(from, |outer| outer.1));
        let outer = (self.trial.replace(trial), std::mem::replace(&mut self.carried, carried.clone()));
        self.depth += 1;
        self.forget(body);
        self.state.scope.forget(body);
        sought.iter().for_each(|var| self.name_value(*var));
        let stand_ins: Vec<_> = sought.iter().filter_map(|var| self.state.values[var].as_var()).collect();

        let mut tests = BTreeMap::new();
        for (at, stmt) in body.iter().enumerate() {
            match as_exit(stmt) {
                Some((condition, _)) => _ = tests.insert(at, self.resolved(&condition.inverted())),
                None => self.statement(stmt),
            }
        }
        let (mut inductions, mut laggards) = (Vec::new(), Vec::new());
        for ((var, first), stand_in) in sought.into_iter().zip(firsts).zip(stand_ins) {
            let Some(last) = self.state.values.get(&var).cloned() else { continue };
            let step = match var.ty.scalar {
                Scalar::Ptr => self.distance(&last, &stand_in.into()),
                _ => self.modular(&last.with(Op::Sub, &stand_in.into())),
            };
            if !self.state.scope.varies(&step, from) && step.fits(40) {
                inductions.push(Induction { var, stand_in, first, step });
            } else {
                laggards.push(Laggard { var, first, last });
            }
        }
        let is_input = |var: Var| self.state.scope.rank(var) < from || inductions.iter().any(|it| it.stand_in == var);
        tests.retain(|_, test| self.is_stable(test) && !test.reads_any(|var| !is_input(var)));
        laggards
            .retain(|it| self.is_stable(&it.last) && !it.last.reads_any(|var| !is_input(var)) && !may_trap(&it.last));
        self.depth -= 1;
        (self.state, (self.trial, self.carried)) = (before, outer);
        Trial { inductions, laggards, tests }
    }

    /// Counts by the exits in the header, or else by one at the very end.
    fn count(
        &mut self,
        counter: Var,
        body: &[Stmt],
        all: &[Induction],
        tests: &BTreeMap<usize, Expr>,
    ) -> Option<Count> {
        let header = header_length(body);
        let mut found: Option<Count> = None;
        for (at, test) in tests {
            let is_tail = *at >= header;
            if is_tail && (found.is_some() || at + 1 < body.len()) {
                continue;
            }
            let Some((start, passes, holds)) = self.passes(counter, &in_iteration(test, all, &counter.into())) else {
                continue;
            };
            found = Some(match found {
                None if is_tail => {
                    let trips = self.state.scope.extreme(Op::Max, passes, 0.into()) + 1;
                    Count { start, trips, exits: vec![*at], facts: Vec::new() }
                }
                None => Count { start, trips: passes, exits: vec![*at], facts: vec![holds] },
                Some(mut count) => {
                    count.trips = self.state.scope.extreme(Op::Min, count.trips, passes);
                    count.exits.push(*at);
                    count.facts.push(holds);
                    count
                }
            });
        }
        found
    }

    /// How often a test passes as a counter goes up from 0. Also gives the natural first value for the counter,
    /// and a polynomial that is at least zero while the test passes.
    fn passes(&mut self, counter: Var, test: &Expr) -> Option<(Poly, Poly, Poly)> {
        let (op @ (Op::Lt | Op::Le | Op::Ne), [a, b]) = test.as_op().filter(|_| test.reads(counter))? else {
            return None;
        };
        // The side that stays is lifted before the counter is known, so that what that requires is kept.
        let is_wide = a.scalar().is_int() && a.scalar().bits() == 64;
        for fixed in [a, b].into_iter().filter(|side| is_wide && !side.reads(counter)) {
            self.counting(|this| this.exact(fixed))?;
        }
        let outer = self.state.scope.clone();
        // A narrow counter that is widened for the test is taken not to wrap, and then held to that.
        let mut widenings = Vec::new();
        self.state.scope.define(counter, None);
        let sides = match a.scalar() {
            Scalar::Ptr => Some((self.distance(a, b), Poly::default())),
            ty if ty.is_int() => self.side(a, counter, &mut widenings).zip(self.side(b, counter, &mut widenings)),
            _ => None,
        };
        self.state.scope = outer.clone();
        let (left, right) = sides?;
        let (slope, gap) = (&right - &left).linear_in(counter)?;
        let sign = if op == Op::Ne && guess(&slope.expr(), &|_| 1.0) > 0.0 { -1 } else { 1 };
        let (step, gap) = (-slope * sign, gap * sign - i128::from(op != Op::Le));
        let mut needs = vec![&step - 1];
        if op == Op::Ne {
            let whole = (&gap + 1).with(Op::FloorDiv, &step.as_constant().filter(|step| *step > 0)?.into());
            needs.extend([&gap + 1, whole * &step - &gap - 1]);
        }
        if guess(&step.expr(), &|_| 2.0) < 1.0
            || !needs.iter().all(|need| self.counting(|this| this.oblige_positive(need)))
        {
            return None;
        }
        let divisor = if step.degree() == 0 { step.clone() } else { step.with(Op::Max, &1.into()) };
        let passes = gap.with(Op::FloorDiv, &divisor) + 1;

        let last = outer.extreme(Op::Max, passes.clone(), 0.into());
        let ends = [Poly::default(), last];
        let fits = widenings.iter().all(|(poly, ty)| {
            let fits_at = |at| self.counting(|this| this.fits_type(&poly.with_var(counter, at), *ty));
            poly.linear_in(counter).is_some() && ends.iter().all(fits_at)
        });
        let (own_step, first) = left.split(&counter.into());
        let start = if own_step == 1.into() && a.scalar() != Scalar::Ptr { first } else { Poly::default() };
        fits.then(|| (start, passes, gap - step * counter))
    }

    fn counting<T>(&mut self, lift: impl FnOnce(&mut Self) -> T) -> T {
        self.is_counting = true;
        let lifted = lift(self);
        self.is_counting = false;
        lifted
    }

    /// One side of a loop's test. Parts that move with the counter are listed with the types that they must fit.
    fn side(&mut self, expr: &Expr, counter: Var, widenings: &mut Vec<(Poly, Scalar)>) -> Option<Poly> {
        if !expr.reads(counter) {
            return self.exact(expr).or_else(|| (expr.scalar().bits() < 64).then(|| self.opaque(expr)));
        }
        let mut is_known = true;
        let unwrapped = expr.replace(&mut |node| match node.as_op() {
            Some((Op::Cast, [inner])) if inner.scalar().is_int() && inner.scalar().bits() < node.scalar().bits() => {
                let side = self.side(inner, counter, widenings);
                is_known &= side.is_some();
                side.map(|side| side.expr().cast(node.scalar()))
            }
            _ => None,
        });
        let poly = self.modular(&unwrapped);
        widenings.push((poly.clone(), expr.scalar()));
        is_known.then_some(poly)
    }
}
