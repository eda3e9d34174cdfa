//! A launch that is a fixed kernel, for calls whose values agree.

use std::sync::Arc;

use loopcast_analysis::rewrite::variables;
use loopcast_analysis::{Launch, Reduction};
use loopcast_ir::{Expr, For, Stmt, Var, evaluate};

use crate::Contract;
use crate::form::{Carried, Former, Loop, Step};
use crate::pattern::Pattern;
use crate::unify::{self, Need};

/// So many inner loops may be taken as one with the outermost.
const MOST_MERGES: usize = 3;

/// The forms of any part of a launch's range.
pub struct Candidate {
    /// Each with the conditions under which it holds.
    forms: Vec<(Loop, Vec<Expr>)>,
    reductions: Vec<Reduction>,
}

/// The proof that a launch is a kernel, but for what only a call can tell.
pub struct Likeness {
    /// The kernel.
    pub contract: Arc<Contract>,
    /// The launch's reductions, each with the parameter in which the kernel gives what the part adds.
    pub results: Vec<(Reduction, usize)>,
    conditions: Vec<Expr>,
    ways: Vec<Vec<Need>>,
}

/// The values of a kernel's parameters with which it does what a launch would, provided that it writes no array that overlaps
/// another.
pub struct Filled {
    /// The numbers' bits. An array has zero.
    pub values: Vec<u64>,
    /// For each array but those of results, a view of the launch's, and how many bytes past that it starts.
    pub views: Vec<Option<(Var, i64)>>,
}

impl Candidate {
    /// `root` is the launch's loop, which reads these inputs.
    pub fn new(root: &For, launch: &Launch, inputs: &[Var]) -> Self {
        let (start, end) = launch.range;
        let part = [Stmt::For(For { start: start.into(), end: end.into(), ..root.clone() })];
        let form = |merges| {
            let mut former = Former::new(inputs.iter().copied().chain([start, end]));
            let Step::Loop(root) = former.form(&part, merges)?.pop()? else { return None };
            Some((root, former.conditions))
        };
        Self { forms: (0..=MOST_MERGES).filter_map(form).collect(), reductions: launch.reductions.clone() }
    }

    /// The ways in which it may be a kernel.
    pub fn likenesses(&self, contract: &Arc<Contract>) -> Vec<Likeness> {
        let likeness = |(root, conditions): &(Loop, Vec<Expr>)| {
            let pattern = contract.pattern()?;
            let ways = Some(unify::loops(&pattern.root, root).0).filter(|ways| !ways.is_empty())?;
            let pairs = pattern.root.carried.iter().zip(&root.carried).zip(&pattern.results);
            let results = pairs.map(|((ours, theirs), position)| Some((self.fold_of(ours, theirs)?, *position)));
            let results = results.collect::<Option<Vec<_>>>().filter(|all| all.len() == self.reductions.len())?;
            Some(Likeness { contract: contract.clone(), results, conditions: conditions.clone(), ways })
        };
        self.forms.iter().filter_map(likeness).collect()
    }

    /// The launch's reduction, if the kernel's starts from a value that changes no other.
    fn fold_of(&self, ours: &Carried, theirs: &Carried) -> Option<Reduction> {
        use loopcast_ir::Op::{Add, Or, Xor};
        let is_it =
            |it: &&Reduction| matches!(it, Reduction::Fold { var, op: Add | Or | Xor } if *var == theirs.source);
        self.reductions.iter().find(is_it).filter(|_| evaluate(&ours.first, &|_| None) == Some(0)).cloned()
    }
}

/// The values of a definition's parameters that are known so far.
struct Solution<'a> {
    parameters: &'a [Var],
    values: Vec<Option<u64>>,
}

impl Solution<'_> {
    fn position(&self, var: Var) -> Option<usize> {
        self.parameters.iter().position(|it| *it == var)
    }

    fn evaluate(&self, expr: &Expr) -> Option<u64> {
        evaluate(expr, &|var| self.values[self.position(var)?])
    }

    /// Guesses the one unknown of an equation: that it is the value itself, or else that the expression is linear in it.
    fn solve(&mut self, expr: &Expr, wanted: u64) -> Option<()> {
        let unknown =
            variables([expr]).into_iter().filter_map(|var| self.position(var)).filter(|it| self.values[*it].is_none());
        let [position] = Vec::from_iter(unknown)[..] else { return None };
        let ty = self.parameters[position].ty.scalar;
        let mut at = |guess: u64| {
            self.values[position] = Some(ty.wrap(guess));
            self.evaluate(expr)
        };
        let linear = at(0)
            .zip(at(1))
            .and_then(|(base, next)| (wanted.wrapping_sub(base) as i64).checked_div(next.wrapping_sub(base) as i64));
        let found =
            [Some(wanted), linear.map(|it| it as u64)].into_iter().flatten().find(|guess| at(*guess) == Some(wanted));
        self.values[position] = found.map(|guess| ty.wrap(guess));
        found.map(drop)
    }
}

impl Likeness {
    /// `value_of` gives the value of an expression over the launch's inputs and range.
    pub fn fill(&self, value_of: &impl Fn(&Expr) -> Option<u64>) -> Option<Filled> {
        let pattern = self.contract.pattern().filter(|_| self.conditions.iter().all(|it| value_of(it) == Some(1)))?;
        self.ways.iter().find_map(|needs| self.meet(pattern, needs, value_of))
    }

    /// The proof rests on the tests at the end, however the values were found.
    fn meet(&self, pattern: &Pattern, needs: &[Need], value_of: &impl Fn(&Expr) -> Option<u64>) -> Option<Filled> {
        let count = pattern.parameters.len();
        let (mut solution, mut views) =
            (Solution { parameters: &pattern.parameters, values: vec![None; count] }, vec![None; count]);
        let mut equations = Vec::new();
        for need in needs {
            if let Need::Equal(ours, theirs) = need {
                equations.push((ours, value_of(theirs)?));
            }
        }
        while equations
            .iter()
            .any(|(ours, value)| solution.evaluate(ours).is_none() && solution.solve(ours, *value).is_some())
        {}

        let mut holding = equations.into_iter().chain(pattern.conditions.iter().map(|condition| (condition, 1)));
        holding.all(|(ours, value)| solution.evaluate(ours) == Some(value)).then_some(())?;
        for need in needs {
            let Need::Points((parameter, ours), (view, theirs)) = need else { continue };
            let place = (*view, (value_of(theirs)? as i64).checked_sub(solution.evaluate(ours)? as i64)?);
            (*views[solution.position(*parameter)?].get_or_insert(place) == place).then_some(())?;
        }
        let value = |position| match self.contract.is_array(position) {
            true => (views[position].is_some() != pattern.results.contains(&position)).then_some(0),
            false => solution.values[position],
        };
        Some(Filled { values: (0..count).map(value).collect::<Option<_>>()?, views })
    }
}
