//! A set of rows in normal form, and the steps that take a variable out of it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::row::{Interval, Row, Terms, checked, mix, mix_terms};
use super::{Budget, Stop};

/// Constraints, no two of them parallel.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The constraints on each variable alone.
    bounds: Vec<Interval>,
    /// Those on two or more.
    rows: BTreeMap<Terms, Interval>,
}

/// The cheapest way forward.
pub enum Step {
    Done,
    Solve(Row),
    /// Each variable that is marked can move far enough to satisfy every row that it is in.
    DropOneSided(Vec<bool>),
    /// The real shadow of this variable is exact.
    Project(usize),
    Search(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shadow {
    /// Where some real value of the variable fits between its bounds.
    Real,
    /// Where its bounds are so far apart that an integer must.
    Dark,
}

/// Parallel planes: the sum of `terms` is one of `values`.
pub struct Slab {
    pub terms: Terms,
    pub values: RangeInclusive<i128>,
}

/// The lower or the upper bounds on one variable.
#[derive(Clone, Copy, Default)]
struct Side {
    count: usize,
    /// How many have a coefficient other than 1.
    scaled: usize,
    largest: i128,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    lower: Side,
    upper: Side,
    /// Whether it is in a row with another variable.
    coupled: bool,
    /// How many rows bound it on both sides.
    bands: usize,
    /// Whether it is scaled in a band that always has room for an integer, as a quotient is in its definition.
    is_quotient: bool,
}

impl Usage {
    fn count(&mut self, coefficient: i128, range: Interval) {
        let (range, size) = (if coefficient < 0 { range.negated() } else { range }, coefficient.abs());
        for (side, bound) in [(&mut self.lower, range.low), (&mut self.upper, range.high)] {
            if bound.is_some() {
                side.count += 1;
                side.scaled += usize::from(size > 1);
                side.largest = side.largest.max(size);
            }
        }
        self.bands += usize::from(range.low.is_some() && range.high.is_some());
        self.is_quotient |= size > 1 && range.width().is_some_and(|width| width >= size - 1);
    }

    fn is_one_sided(&self) -> bool {
        self.coupled && (self.lower.count == 0 || self.upper.count == 0)
    }

    /// A pair of bounds loses nothing in projection unless both are scaled.
    fn is_exact(&self) -> bool {
        self.lower.scaled * self.upper.scaled == usize::from(self.is_quotient)
    }

    /// Orders variables by how little their projection costs.
    fn cost(&self) -> (i128, isize) {
        let inexactness = if self.is_exact() { 0 } else { self.lower.largest.min(self.upper.largest) };
        let (made, removed) = (self.lower.count * self.upper.count - self.bands, self.lower.count + self.upper.count);
        (inexactness, made as isize - removed as isize)
    }
}

impl Problem {
    pub fn new(variables: usize) -> Self {
        Self { bounds: vec![Interval::default(); variables], rows: BTreeMap::new() }
    }

    /// A measure of the work in looking at all of it.
    pub fn size(&self) -> usize {
        self.rows.len() + self.bounds.len() / 8 + 1
    }

    pub fn add(&mut self, mut row: Row) -> Result<(), Stop> {
        row.normalise();
        if let [(var, _)] = row.terms[..] {
            self.bounds[var] = self.bounds[var].intersect(row.range)?;
            return Ok(());
        }
        let reach = row
            .terms
            .iter()
            .fold(Interval::point(0), |sum, &(var, factor)| sum.plus_multiple(factor, self.bounds[var]));
        let possible = row.range.intersect(reach)?;
        let mut needed = row.range.beyond(reach);
        if needed.is_everything() {
            return Ok(());
        }
        if possible.width() == Some(0) {
            needed = possible;
        }
        let range = self.rows.entry(row.terms).or_default();
        *range = range.intersect(needed)?;
        Ok(())
    }

    /// Removes every constraint on a variable.
    fn take(&mut self, var: usize) -> Vec<Row> {
        let rows = self.rows.extract_if(.., |terms, _| terms.iter().any(|term| term.0 == var));
        let mut rows: Vec<Row> = rows.map(|(terms, range)| Row { terms, range }).collect();
        let range = std::mem::take(&mut self.bounds[var]);
        if !range.is_everything() {
            rows.push(Row { terms: vec![(var, 1)], range });
        }
        rows
    }

    pub fn next_step(&self) -> Step {
        if self.rows.is_empty() {
            return Step::Done;
        }
        if let Some(var) = self.bounds.iter().position(|range| range.width() == Some(0)) {
            return Step::Solve(Row { terms: vec![(var, 1)], range: self.bounds[var] });
        }
        let equations = self.rows.iter().filter(|(_, range)| range.width() == Some(0));
        let simplest = equations.min_by_key(|(terms, _)| (terms.iter().map(|term| term.1.abs()).min(), terms.len()));
        if let Some((terms, &range)) = simplest {
            return Step::Solve(Row { terms: terms.clone(), range });
        }
        let mut usages = vec![Usage::default(); self.bounds.len()];
        for (terms, &range) in &self.rows {
            for &(var, coefficient) in terms {
                if !std::mem::replace(&mut usages[var].coupled, true) {
                    usages[var].count(1, self.bounds[var]);
                }
                usages[var].count(coefficient, range);
            }
        }
        if usages.iter().any(Usage::is_one_sided) {
            return Step::DropOneSided(usages.iter().map(Usage::is_one_sided).collect());
        }
        match usages.iter().enumerate().filter(|(_, usage)| usage.coupled).min_by_key(|(_, usage)| usage.cost()) {
            Some((var, usage)) if usage.is_exact() => Step::Project(var),
            Some((var, _)) => Step::Search(var),
            None => Step::Done,
        }
    }

    pub fn drop_rows_with(&mut self, marked: &[bool]) {
        self.rows.retain(|terms, _| !terms.iter().any(|term| marked[term.0]));
    }

    /// Uses one of the problem's equations to remove a variable.
    pub fn solve_equation(&mut self, mut equation: Row, budget: &mut Budget) -> Result<(), Stop> {
        self.rows.remove(&equation.terms);
        let value = checked(equation.range.low)?;
        while let Some(&(var, pivot)) = equation.terms.iter().min_by_key(|term| term.1.abs()) {
            if pivot.abs() == 1 {
                return self.substitute(var, -pivot, &equation.terms, value, budget);
            }
            // A step of Euclid's algorithm on the coefficients, which are coprime. Taking whole multiples of other
            // variables from `var` maps integer solutions one to one.
            let others = equation.terms.iter().filter(|term| term.0 != var);
            let quotients: Terms = others.map(|&(other, factor)| (other, nearest_quotient(factor, pivot))).collect();
            self.substitute(var, -1, &quotients, 0, budget)?;
            equation.terms = mix_terms(1, &equation.terms, -pivot, &quotients)?;
        }
        Ok(())
    }

    /// Replaces `var` by `var + sign * (terms - value)`.
    fn substitute(
        &mut self,
        var: usize,
        sign: i128,
        terms: &Terms,
        value: i128,
        budget: &mut Budget,
    ) -> Result<(), Stop> {
        let rows = self.take(var);
        budget.spend(rows.len())?;
        // The variable's own bounds come last, and may become another's, which help to simplify the rest.
        rows.into_iter().rev().try_for_each(|row| {
            let factor = sign * row.coefficient(var);
            let range = row.range.shifted(checked(factor.checked_mul(value))?)?;
            self.add(Row { terms: mix_terms(1, &row.terms, factor, terms)?, range })
        })
    }

    /// Removes the constraints on a variable, each turned so that its coefficient is positive.
    fn take_upright(&mut self, var: usize) -> Vec<Row> {
        let mut rows = self.take(var);
        rows.iter_mut().filter(|row| row.coefficient(var) < 0).for_each(Row::negate);
        rows
    }

    /// Replaces the constraints on a variable by one for each pair of a lower and an upper bound.
    pub fn project(&mut self, var: usize, shadow: Shadow, budget: &mut Budget) -> Result<(), Stop> {
        let rows = self.take_upright(var);
        for (lower, low) in rows.iter().rev().filter_map(|row| Some((row, row.range.low?))) {
            budget.spend(rows.len())?;
            for (upper, high) in rows.iter().rev().filter_map(|row| Some((row, row.range.high?))) {
                let (a, b) = (lower.coefficient(var), upper.coefficient(var));
                let margin = if shadow == Shadow::Dark { checked((a - 1).checked_mul(b - 1))? } else { 0 };
                let range = Interval { low: Some(mix(b, low, -a, high)?), high: None }.shifted(margin)?;
                self.add(Row { terms: mix_terms(b, &lower.terms, -a, &upper.terms)?, range })?;
            }
        }
        Ok(())
    }

    /// The fewest planes that it finds to hold every solution outside the dark shadow of a variable: those close to
    /// its lower bounds, or to its upper bounds, or all those of the narrowest constraint.
    pub fn splinters(&self, var: usize) -> Result<Vec<Slab>, Stop> {
        let mut rows = self.clone().take_upright(var);
        let mut choices = vec![near_lower_bounds(&rows, var)?];
        rows.iter_mut().for_each(Row::negate);
        choices.push(near_lower_bounds(&rows, var)?);
        for (terms, range) in &self.rows {
            let bounds = terms.iter().map(|&(var, _)| (vec![(var, 1)], &self.bounds[var]));
            for (terms, range) in bounds.chain([(terms.clone(), range)]) {
                choices.extend(range.low.zip(range.high).map(|(low, high)| vec![Slab { terms, values: low..=high }]));
            }
        }
        let planes = |slab: &Slab| slab.values.size_hint().0;
        Ok(choices
            .into_iter()
            .min_by_key(|slabs| slabs.iter().map(planes).fold(0, usize::saturating_add))
            .unwrap_or_default())
    }
}

/// With `a` the variable's coefficient in a lower bound and `m` the largest in an upper one, a solution outside the
/// dark shadow is within `(a * m - a - m) / m` of some lower bound.
fn near_lower_bounds(rows: &[Row], var: usize) -> Result<Vec<Slab>, Stop> {
    let uppers = rows.iter().filter(|row| row.range.high.is_some());
    let m = uppers.map(|row| row.coefficient(var).abs()).max().unwrap_or(1);
    let lowers = rows.iter().filter_map(|row| Some((row, row.range.low?)));
    lowers
        .map(|(row, low)| {
            let depth = mix(row.coefficient(var).abs(), m - 1, -1, m)?.div_euclid(m);
            Ok(Slab { terms: row.terms.clone(), values: low..=checked(low.checked_add(depth))? })
        })
        .collect()
}

/// The quotient that leaves the remainder of least size.
fn nearest_quotient(dividend: i128, divisor: i128) -> i128 {
    let rounds_up = dividend.rem_euclid(divisor) > divisor.abs() / 2;
    dividend.div_euclid(divisor) + if rounds_up { divisor.signum() } else { 0 }
}
