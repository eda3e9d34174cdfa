//! Runs IR on symbols, and so builds the graph of one fragment's work.
//!
//! The IR has no stores by now. Both sides of a branch are computed, since nothing can fault, and their values are chosen
//! between. Only loops are left as control flow.

mod expressions;
mod loads;
mod loops;
mod values;

use std::collections::BTreeMap;

use loopcast_ir::{For, Label, MathMode, Scalar, Stmt, Var};

pub use loads::{FOLLOWS_POINTERS, View};
pub use values::{Known, Value};

use crate::Refusal;
use crate::graph::{Graph, Id};

/// Loops with constant bounds are unrolled while a body gets no more copies than this.
const MOST_COPIES: i128 = 32;
/// No driver would compile a larger shader in good time.
const MOST_NODES: usize = 200_000;

/// The fragments that reach a place by one way, and what their variables hold.
#[derive(Clone)]
pub struct Path {
    pub is_taken: Id,
    pub values: BTreeMap<Var, Value>,
}

/// Where a jump goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Block(Label),
    /// Past the counted loop that has this counter.
    Past(Var),
    /// To the next trip of the shader's loop, which takes up this loop of the nest that it stands for.
    Resume(usize),
}

pub struct Tracer<'a> {
    pub graph: &'a mut Graph,
    math: MathMode,
    views: &'a BTreeMap<Var, View>,
    /// `None` after a jump.
    path: Option<Path>,
    /// The jumps whose targets are still to come.
    jumps: Vec<(Target, Path)>,
    /// The loop of the shader that this is inside.
    trip: Option<loops::Trip>,
    copies: i128,
    promise: Option<(Var, u128)>,
}

impl<'a> Tracer<'a> {
    pub fn new(graph: &'a mut Graph, math: MathMode, views: &'a BTreeMap<Var, View>, start: Path) -> Self {
        Self { graph, math, views, path: Some(start), jumps: Vec::new(), trip: None, copies: 1, promise: None }
    }

    /// Says that a loop that starts at this variable has at most so many iterations, which ranges alone cannot show.
    pub fn promise_trips(&mut self, start: Var, most: u128) {
        self.promise = Some((start, most));
    }

    /// The value of a variable here. It is zero if it has not been set.
    pub fn get(&self, var: Var) -> Value {
        let value = self.path.as_ref().and_then(|path| path.values.get(&var));
        value.cloned().unwrap_or(Value::Known(Known::literal(0)))
    }

    fn set(&mut self, var: Var, value: Value) {
        self.path.iter_mut().for_each(|path| _ = path.values.insert(var, value.clone()));
    }

    pub fn run(&mut self, body: &[Stmt]) -> Result<(), Refusal> {
        for stmt in body {
            if self.graph.size() > MOST_NODES {
                return Err("it is too long for a shader".into());
            } else if self.path.is_some() {
                self.statement(stmt)?;
            }
        }
        Ok(())
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<(), Refusal> {
        match stmt {
            Stmt::Assign(var, value) => {
                // It matters only if something uses it.
                let value = self.value(value).unwrap_or_else(Value::Refused);
                self.set(*var, value);
            }
            Stmt::If(condition, first, second) => {
                let condition = self.condition(condition)?;
                self.branch(condition, |this| this.run(first), |this| this.run(second))?;
            }
            Stmt::Block(label, body) => self.until(Target::Block(*label), |this| this.run(body))?,
            Stmt::Break(label) => self.jump(Target::Block(*label)),
            Stmt::For(it) => self.counted(it)?,
            Stmt::Loop(_, body) => self.repeat(None, &|this| this.run(body))?,
            Stmt::Assume(_) => {}
            _ => return Err("it has a check or a local array that a shader cannot have".into()),
        }
        Ok(())
    }

    fn jump(&mut self, target: Target) {
        self.jumps.extend(self.path.take().map(|path| (target, path)));
    }

    /// Runs some work, and then joins the jumps to a target that it made.
    fn until(&mut self, target: Target, work: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Result<(), Refusal> {
        let (earlier, is_taken) = (self.jumps.len(), self.path.as_ref().map(|path| path.is_taken));
        work(self)?;
        let arrived: Vec<_> = self.jumps.extract_if(earlier.., |(to, _)| *to == target).collect();
        for (_, path) in arrived.into_iter().rev() {
            let later = self.path.take();
            self.path = self.joined(path.is_taken, Some(path), later);
        }
        self.has_all_back(earlier, is_taken);
        Ok(())
    }

    /// If no jump is left of those made since some point, the fragments here are just those that were there.
    fn has_all_back(&mut self, jumps: usize, is_taken: Option<Id>) {
        if let (Some(path), Some(is_taken), true) = (&mut self.path, is_taken, self.jumps.len() == jumps) {
            path.is_taken = is_taken;
        }
    }

    fn branch(
        &mut self,
        condition: Id,
        first: impl FnOnce(&mut Self) -> Result<(), Refusal>,
        second: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let Some(before) = self.path.take() else { return Ok(()) };
        let (jumps, is_taken, opposite) = (self.jumps.len(), before.is_taken, self.graph.not(condition));
        let [mut taken, mut other] = [condition, opposite].map(|condition| {
            let is_taken = self.graph.and(is_taken, condition);
            (self.graph.as_truth(condition) != Some(false)).then(|| Path { is_taken, ..before.clone() })
        });
        if taken.is_some() {
            self.path = taken;
            first(self)?;
            taken = self.path.take();
        }
        if other.is_some() {
            self.path = other;
            second(self)?;
            other = self.path.take();
        }
        let has_jumped = self.jumps.len() > jumps;
        let is_first = taken.as_ref().filter(|_| has_jumped).map_or(condition, |path| path.is_taken);
        self.path = self.joined(is_first, taken, other);
        self.has_all_back(jumps, Some(is_taken));
        Ok(())
    }

    /// Two paths as one, given what tells them apart.
    fn joined(&mut self, is_first: Id, first: Option<Path>, second: Option<Path>) -> Option<Path> {
        let (first, mut second) = match (first, second) {
            (Some(first), Some(second)) => (first, second),
            (first, second) => return first.or(second),
        };
        for (var, value) in first.values {
            // A variable that only one has set is not read on the other's behalf.
            let joined = match second.values.get(&var) {
                Some(other) if *other != value => self.choose(is_first, &value, other, var.ty.scalar),
                _ => Ok(value),
            };
            second.values.insert(var, joined.unwrap_or_else(Value::Refused));
        }
        Some(Path { is_taken: self.graph.or(first.is_taken, second.is_taken), values: second.values })
    }

    fn counted(&mut self, it: &For) -> Result<(), Refusal> {
        let (start, end) = (self.value(&it.start)?, self.value(&it.end)?);
        let constant = |value: &Value| {
            if let Value::Known(Known { bits, provenance: None }) = value { Some(*bits as i64) } else { None }
        };
        if let (Some(start), Some(end)) = (constant(&start), constant(&end))
            && let trips = (i128::from(end) - i128::from(start) + i128::from(it.step) - 1) / i128::from(it.step)
            && trips * self.copies <= MOST_COPIES
        {
            let copies = self.copies;
            self.copies *= trips.max(1);
            for counter in (start..end).step_by(it.step as usize) {
                self.set(it.counter, Value::Known(Known::literal(counter as u64)));
                self.run(&it.body)?;
            }
            self.copies = copies;
            return Ok(());
        }
        let [start, end] = [start, end].map(|bound| self.int(&bound, Scalar::Index));
        self.count(it, start?, end?)
    }
}
