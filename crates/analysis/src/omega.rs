//! Whether linear constraints have a solution in the integers: Pugh's Omega test.
//!
//! Equations are solved and substituted. Then variables are projected away one at a time, those whose projection is
//! exact first. Where it is not, the answer lies between the dark shadow (all of which is above a solution) and the
//! real shadow (outside of which none is), and only if those disagree are the planes close to each bound searched.

mod problem;
mod row;
#[cfg(test)]
mod tests;

use problem::{Problem, Shadow, Step};
use row::{Interval, Row};

/// How many rows one question may handle before the test gives up.
const WORK_LIMIT: usize = 200_000;

/// A conjunction of linear constraints on integer variables.
#[derive(Clone, Debug, Default)]
pub struct System {
    constraints: Vec<Constraint>,
}

#[derive(Clone, Debug)]
struct Constraint {
    terms: Vec<(usize, i128)>,
    constant: i128,
}

/// Why work on a problem ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stop {
    /// It has no solution.
    Empty,
    /// A number overflowed, or the budget ran out.
    GaveUp,
}

/// The work that may still be done.
struct Budget(usize);

impl Budget {
    fn spend(&mut self, rows: usize) -> Result<(), Stop> {
        self.0 = self.0.checked_sub(rows).ok_or(Stop::GaveUp)?;
        Ok(())
    }
}

impl System {
    /// Requires `sum(coefficient * x[variable]) + constant >= 0`. A variable may repeat.
    pub fn at_least_zero(&mut self, terms: &[(usize, i128)], constant: i128) {
        self.constraints.push(Constraint { terms: terms.to_vec(), constant });
    }

    /// Whether there may be a solution. This is also true when the test gives up, so false is a proof.
    pub fn is_satisfiable(&self) -> bool {
        self.decide().or_else(|stop| if stop == Stop::GaveUp { self.relaxed().decide() } else { Err(stop) })
            != Err(Stop::Empty)
    }

    /// Without the ranges of types, which multiply the work of projection and which few proofs need.
    fn relaxed(&self) -> Self {
        Self { constraints: self.constraints.iter().filter(|it| it.constant < 1 << 30).cloned().collect() }
    }

    fn decide(&self) -> Result<(), Stop> {
        let mut variables: Vec<usize> = self.constraints.iter().flat_map(|it| &it.terms).map(|term| term.0).collect();
        variables.sort_unstable();
        variables.dedup();
        let mut rows = Vec::with_capacity(self.constraints.len());
        for constraint in &self.constraints {
            let low = row::checked(constraint.constant.checked_neg())?;
            let terms = constraint.terms.iter().map(|&(var, factor)| (variables.partition_point(|&v| v < var), factor));
            rows.push(Row::new(terms, Interval { low: Some(low), high: None })?);
        }
        // Bounds on single variables go first, so that the rows they imply are never stored.
        rows.sort_by_key(|row| row.terms.len());
        let mut problem = Problem::new(variables.len());
        rows.into_iter().try_for_each(|row| problem.add(row))?;
        solve(problem, &mut Budget(WORK_LIMIT))
    }
}

/// Succeeds if the problem has a solution.
fn solve(mut problem: Problem, budget: &mut Budget) -> Result<(), Stop> {
    loop {
        budget.spend(problem.size())?;
        match problem.next_step() {
            Step::Done => return Ok(()),
            Step::Solve(equation) => problem.solve_equation(equation, budget)?,
            Step::DropOneSided(variables) => problem.drop_rows_with(&variables),
            Step::Project(var) => problem.project(var, Shadow::Real, budget)?,
            Step::Search(var) => return search(&problem, var, budget),
        }
    }
}

/// Decides a problem in which no variable has an exact projection.
fn search(problem: &Problem, var: usize, budget: &mut Budget) -> Result<(), Stop> {
    let mut solve_shadow = |shadow| {
        let mut projected = problem.clone();
        projected.project(var, shadow, budget)?;
        solve(projected, budget)
    };
    match solve_shadow(Shadow::Dark) {
        Err(Stop::Empty) => solve_shadow(Shadow::Real)?,
        decided => return decided,
    }
    for slab in problem.splinters(var)? {
        for value in slab.values {
            budget.spend(problem.size())?;
            let mut splinter = problem.clone();
            let plane = Row { terms: slab.terms.clone(), range: Interval::point(value) };
            match splinter.add(plane).and_then(|()| solve(splinter, budget)) {
                Err(Stop::Empty) => {}
                decided => return decided,
            }
        }
    }
    Err(Stop::Empty)
}
