//! A nest in normal form: loops from zero, and stores of whole expressions, with no temporaries or branches.
//!
//! The form is the same sequence of stores as the nest, provided that what it writes through one view it touches through no other.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::{carried, simplify, size};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Type, Var, visit};

use crate::canonical::canonical;
use crate::cells::keep_in_variables;

/// The form's own variables are numbered from here in the order that they appear, so two forms name them alike.
const OWN: u32 = 1 << 30;
/// The counters of loops that are being run as one. No definition's form has these.
const MERGED: u32 = 3 << 29;
/// Temporaries that are used twice can double an expression at each step.
const MOST_NODES: usize = 400;

/// A statement of the form.
#[derive(Debug)]
pub enum Step {
    Store(Access, Expr),
    Loop(Loop),
}

#[derive(Debug)]
pub struct Loop {
    pub trips: Expr,
    pub carried: Vec<Carried>,
    pub body: Vec<Step>,
}

/// A value that passes from one iteration to the next, and out of the loop. All of a loop's change at once.
#[derive(Debug)]
pub struct Carried {
    /// The nest's variable, and the form's.
    pub source: Var,
    pub own: Var,
    pub first: Expr,
    pub next: Expr,
}

/// Whether a value is the same throughout the nest.
pub fn is_uniform(value: &Expr) -> bool {
    !value.loads() && !value.reads_any(|var| var.id >= OWN)
}

/// The counter of the outermost loop.
pub fn first_counter() -> Var {
    Var { id: OWN, ty: Scalar::Index.into() }
}

/// What each variable holds. One that is missing cannot be said in the form.
type Values = BTreeMap<Var, Expr>;

#[derive(Default)]
pub struct Former {
    values: Values,
    own: u32,
    /// The counters and trip counts of the loops that run as one, from the outermost.
    merged: Vec<(Var, Expr)>,
    /// Uniform conditions without which the form is not the nest.
    pub conditions: Vec<Expr>,
}

impl Former {
    /// For a nest that starts with these variables set.
    pub fn new(inputs: impl IntoIterator<Item = Var>) -> Self {
        Self { values: inputs.into_iter().map(|var| (var, var.into())).collect(), ..Self::default() }
    }

    /// The form of some statements, whose first loop is taken as one with so many of those inside it.
    pub fn form(&mut self, body: &[Stmt], merges: usize) -> Option<Vec<Step>> {
        let (mut body, mut steps) = (body.to_vec(), Vec::new());
        keep_in_variables(&mut body);
        self.walk(&body, merges, &mut steps)?;
        canonical(&mut steps);
        Some(steps)
    }

    fn fresh(&mut self, ty: Type) -> Var {
        self.own += 1;
        Var { id: OWN + self.own - 1, ty }
    }

    fn value(&mut self, expr: &Expr) -> Option<Expr> {
        let mut is_known = true;
        let value = match (expr.as_var(), expr.as_load()) {
            (Some(var), _) => self.values.get(&var)?.clone(),
            (_, Some(access)) => Expr::load(expr.ty(), self.access(access)?),
            _ => expr.map(|operand| self.value(operand).unwrap_or_else(|| (is_known = false, operand.clone()).1)),
        };
        (is_known && size(&value) <= MOST_NODES).then(|| simplify(&value))
    }

    fn access(&mut self, access: &Access) -> Option<Access> {
        let (view, offset) = (self.value(&access.view)?, self.value(&access.offset)?);
        view.as_var().filter(|_| view == access.view && access.mask.is_none())?;
        let mut offset = Poly::of(&simplify(&offset.cast(Scalar::Index)));
        // Rows that follow each other without a gap are one long row.
        let mut inner: Option<(Poly, Poly)> = None;
        for (counter, trips) in self.merged.iter().rev() {
            let (slope, rest) = offset.linear_in(*counter).filter(|(slope, _)| is_uniform(&slope.expr()))?;
            offset = match inner.replace((slope.clone(), Poly::of(trips))) {
                None => rest + slope * first_counter(),
                Some((stride, count)) => {
                    (self.conditions.push(slope.expr().with(Op::Eq, &(stride * count).expr())), rest).1
                }
            };
        }
        Some(Access::new(view, offset.expr()))
    }

    /// Values that were loaded through a view are no longer what loading would give.
    fn overwrite(&mut self, view: &Expr) {
        self.values.retain(|_, value| !value.any(&mut |node| node.as_load().is_some_and(|it| it.view == *view)));
    }

    fn walk(&mut self, body: &[Stmt], merges: usize, steps: &mut Vec<Step>) -> Option<()> {
        for stmt in body {
            match stmt {
                Stmt::Assume(_) => {}
                Stmt::Assign(var, value) => match self.value(value) {
                    Some(value) => _ = self.values.insert(*var, value),
                    None => _ = self.values.remove(var),
                },
                Stmt::Store(access, value) => {
                    let (access, value) = (self.access(access)?, self.value(value)?);
                    self.overwrite(&access.view);
                    steps.push(Step::Store(access, value));
                }
                Stmt::If(condition, yes, no) => steps.extend(self.branch(condition, [yes, no])?),
                Stmt::For(it) => steps.push(Step::Loop(self.repeat(it, merges)?)),
                _ => return None,
            }
        }
        Some(())
    }

    /// Both arms must store to the same place, if either does.
    fn branch(&mut self, condition: &Expr, arms: [&Vec<Stmt>; 2]) -> Option<Option<Step>> {
        let (condition, before) = (self.value(condition)?, self.values.clone());
        let [yes, no] = arms.map(|arm| {
            let mut steps = Vec::new();
            self.walk(arm, 0, &mut steps).map(|()| (steps, std::mem::replace(&mut self.values, before.clone())))
        });
        let ((yes_steps, yes), (no_steps, no)) = (yes?, no?);
        let either = |a: &Expr, b: &Expr| if a == b { a.clone() } else { condition.select(a, b) };
        self.values = yes.iter().filter_map(|(var, value)| Some((*var, either(value, no.get(var)?)))).collect();
        match (&yes_steps[..], &no_steps[..]) {
            ([], []) => Some(None),
            ([Step::Store(place, a)], [Step::Store(other, b)]) if place == other && a.ty() == b.ty() => {
                self.overwrite(&place.view);
                Some(Some(Step::Store(place.clone(), either(a, b))))
            }
            _ => None,
        }
    }

    /// Gives a loop's counter its value in terms of one that counts from zero, and gives the number of trips.
    fn count(&mut self, it: &For, counter: Var) -> Option<Expr> {
        let (start, end, step) =
            (Poly::of(&self.value(&it.start)?), Poly::of(&self.value(&it.end)?), i128::from(it.step));
        self.values.insert(it.counter, (&start + Poly::from(counter) * step).expr());
        let span = end - start + (step - 1);
        Some(if step == 1 { span } else { span.with(Op::FloorDiv, &step.into()) }.expr())
    }

    /// Steps into the loops that are to run as one, and gives the trips of all together and the innermost body.
    fn merge<'a>(&mut self, mut it: &'a For, merges: usize) -> Option<(Expr, &'a [Stmt])> {
        let (passed_on, mut prefixes, mut total) = (carried(&it.body), Vec::new(), Poly::from(1));
        for level in 0..=merges {
            let counter = Var { id: MERGED + level as u32, ty: Scalar::Index.into() };
            let trips = self.count(it, counter).filter(is_uniform)?;
            self.conditions.push(Expr::index(0).with(Op::Lt, &trips));
            total = total * Poly::of(&trips);
            self.merged.push((counter, trips));
            if level == merges {
                break;
            }
            let [prefix @ .., Stmt::For(inner)] = &it.body[..] else { return None };
            let is_plain = |stmt: &Stmt| {
                matches!(stmt, Stmt::Assume(_)) || matches!(stmt, Stmt::Assign(_, value) if !value.loads())
            };
            let is_apart =
                |vars: &BTreeSet<Var>| vars.is_disjoint(&passed_on) && vars.is_disjoint(&visit::assigned(&inner.body));
            if !prefix.iter().all(is_plain)
                || !is_apart(&visit::assigned(prefix))
                || !visit::read(prefix).is_disjoint(&passed_on)
            {
                return None;
            }
            self.walk(prefix, 0, &mut prefixes)?;
            it = inner;
        }
        Some((total.expr(), &it.body))
    }

    fn repeat(&mut self, it: &For, merges: usize) -> Option<Loop> {
        let counter = self.fresh(Scalar::Index.into());
        let (trips, body) =
            if merges == 0 { (self.count(it, counter)?, &it.body[..]) } else { self.merge(it, merges)? };
        let (mut passed_on, mut sources, mut views) = (carried(body), Vec::new(), Vec::new());
        visit::statements(body, &mut |stmt| match stmt {
            Stmt::Assign(var, _) if passed_on.remove(var) => sources.push(*var),
            Stmt::Store(access, _) => views.push(access.view.clone()),
            _ => {}
        });
        let firsts = sources.iter().map(|var| self.values.get(var).cloned()).collect::<Option<Vec<_>>>()?;
        views.iter().try_for_each(|view| self.value(view).map(|view| self.overwrite(&view)))?;
        let owns: Vec<_> = sources.iter().map(|var| self.fresh(var.ty)).collect();
        self.values.extend(sources.iter().zip(&owns).map(|(source, own)| (*source, (*own).into())));

        let (mut after, mut steps, assigned) = (self.values.clone(), Vec::new(), visit::assigned(&it.body));
        self.walk(body, 0, &mut steps)?;
        after.retain(|var, _| sources.contains(var) || !(assigned.contains(var) || *var == it.counter));
        let last = std::mem::replace(&mut self.values, after);
        let carried = sources.into_iter().zip(owns).zip(firsts);
        let carried = carried
            .map(|((source, own), first)| Some(Carried { source, own, first, next: last.get(&source)?.clone() }));
        Some(Loop { trips, carried: carried.collect::<Option<_>>()?, body: steps })
    }
}
