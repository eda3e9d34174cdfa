//! The code of each stage, with the buffers that carry values from one to another.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Access, Expr, Function, Op, Scalar, Stmt, Var, visit};

use super::graph::{Graph, Group};
use crate::restructure::stages::{Slot, Stages};
use crate::rewrite::{Live, change_accesses, exposed, remove_dead_code};
use crate::symbolic::Poly;

/// One list of statements for each group.
type Bodies = Vec<Vec<Stmt>>;

/// A statement with other bodies.
fn refilled(stmt: &Stmt, bodies: impl IntoIterator<Item = Vec<Stmt>>) -> Stmt {
    let mut stmt = stmt.clone();
    stmt.bodies_mut().into_iter().zip(bodies).for_each(|(old, new)| *old = new);
    stmt
}

/// A promise that nothing follows would only hide that a loop ends its list.
fn drop_last_promises(body: &mut Vec<Stmt>) {
    while body.pop_if(|stmt| matches!(stmt, Stmt::Assume(_))).is_some() {}
    body.iter_mut().flat_map(Stmt::bodies_mut).for_each(drop_last_promises);
}

impl Graph<'_> {
    /// Whether a group's stage has a unit.
    fn has(&self, group: &Group, at: usize) -> bool {
        let is_here = |setter: &usize| group.contains(setter) || self.repeatable.contains(setter);
        let has_inputs = || self.units[at].reads.iter().all(|input| self.setters(*input).iter().all(is_here));
        group.contains(&at) || (self.repeatable.contains(&at) && has_inputs())
    }

    fn part_of(&self, body: &[Stmt], group: &Group) -> Vec<Stmt> {
        let part = |stmt: &Stmt| match self.unit_of(stmt) {
            Some(at) => self.has(group, at).then(|| stmt.clone()),
            None => Some(refilled(stmt, stmt.bodies().into_iter().map(|inner| self.part_of(inner, group)))),
        };
        body.iter().filter_map(part).collect()
    }

    /// A group's code without buffers, to weigh it.
    pub fn kept(&self, group: &Group) -> Vec<Stmt> {
        let mut body = self.part_of(&self.root.body, group);
        remove_dead_code(&mut body, &Live::of(group.iter().flat_map(|at| self.units[*at].sets.clone())));
        body
    }

    /// The body of each group's stage.
    pub fn bodies(
        &self,
        function: &mut Function,
        stages: &mut Stages,
        groups: &[Group],
        live: &BTreeSet<Var>,
    ) -> Option<Bodies> {
        let mut cutter = Cutter { graph: self, function, stages, groups };
        let mut bodies = cutter.cut(&self.root.body, &visit::assigned(&self.root.body), Some(&Slot::only()))?;
        for body in &mut bodies {
            remove_dead_code(body, &Live::of(&exposed(body) | live));
            drop_last_promises(body);
        }
        Some(bodies)
    }
}

struct Cutter<'a, 'n> {
    graph: &'a Graph<'a>,
    function: &'a mut Function,
    stages: &'a mut Stages<'n>,
    groups: &'a [Group],
}

impl Cutter<'_, '_> {
    /// Each group's part of a list, which fetches those of the `wanted` variables that come from another group.
    /// Without a slot, nothing can be buffered here.
    fn cut(&mut self, body: &[Stmt], wanted: &BTreeSet<Var>, slot: Option<&Slot>) -> Option<Bodies> {
        let (graph, groups) = (self.graph, self.groups);
        let mut bodies = vec![Vec::new(); groups.len()];
        let mut buffers: BTreeMap<Var, Access> = BTreeMap::new();
        for stmt in body {
            // A value is fetched as far out as it can be: before the outermost statement that leaves it alone.
            let (changed, mut units) = (visit::assigned(std::slice::from_ref(stmt)), Group::new());
            visit::statements(std::slice::from_ref(stmt), &mut |inner| units.extend(graph.unit_of(inner)));
            let mut parts = self.parts(stmt, &changed, slot)?;
            for (number, group) in groups.iter().enumerate() {
                let reads = group.intersection(&units).flat_map(|at| &graph.units[*at].reads).copied().collect();
                for var in &(wanted & &reads) - &changed {
                    let setters = graph.setters(var);
                    let source = groups.iter().position(|it| !it.is_disjoint(&setters));
                    let Some(source) = source.filter(|it| *it != number) else { continue };
                    if let Entry::Vacant(entry) = buffers.entry(var) {
                        let place = entry.insert(self.stages.buffer(self.function, var, slot?));
                        bodies[source].push(Stmt::Store(place.clone(), var.into()));
                    }
                    let copy = self.function.var_like(var, var.ty);
                    visit::replace(&mut parts[number], &mut |node| (node.as_var() == Some(var)).then(|| copy.into()));
                    bodies[number].push(Stmt::Assign(copy, Expr::load(var.ty, buffers[&var].clone())));
                }
            }
            bodies.iter_mut().zip(parts).for_each(|(body, part)| body.extend(part));
            buffers.retain(|var, _| !changed.contains(var));
        }
        Some(bodies)
    }

    /// Each group's part of a statement that sets these variables.
    fn parts(&mut self, stmt: &Stmt, changed: &BTreeSet<Var>, slot: Option<&Slot>) -> Option<Bodies> {
        let (graph, groups) = (self.graph, self.groups);
        if let Some(at) = graph.unit_of(stmt) {
            return Some(groups.iter().map(|it| Vec::from_iter(graph.has(it, at).then(|| stmt.clone()))).collect());
        }
        let inside = match stmt {
            Stmt::For(it) => slot.zip(graph.spans.get(&it.counter)).map(|(slot, span)| slot.within(it.counter, span)),
            _ => slot.cloned(),
        };
        let mut arms: Vec<_> =
            stmt.bodies().into_iter().map(|arm| self.cut(arm, changed, inside.as_ref())).collect::<Option<_>>()?;
        if let Stmt::Local(view, bytes, _) = stmt {
            return self.with_local(*view, bytes, arms.remove(0), slot);
        }
        let mut part =
            |number: usize| vec![refilled(stmt, arms.iter_mut().map(|arm| std::mem::take(&mut arm[number])))];
        Some((0..groups.len()).map(&mut part).collect())
    }

    /// Gives a local array to the one stage that uses it, or else makes it a buffer.
    fn with_local(&mut self, view: Var, bytes: &Expr, mut bodies: Bodies, slot: Option<&Slot>) -> Option<Bodies> {
        let mut users: Vec<_> = bodies.iter_mut().filter(|body| visit::read(body).contains(&view)).collect();
        if users.len() < 2 {
            users.iter_mut().for_each(|body| **body = vec![Stmt::Local(view, bytes.clone(), std::mem::take(body))]);
            return Some(bodies);
        }
        let mut element = Scalar::U8;
        change_accesses(users[0], &mut |access, own| element = if access.view.reads(view) { own } else { element });
        let size = i128::from(self.function.bytes_of(element));
        let count = (Poly::of(&bytes.cast(Scalar::Index)) + (size - 1)).with(Op::FloorDiv, &size.into());
        let like = self.function.var_like(view, element);
        let start = self.stages.buffer(self.function, like, &slot?.divided(&count, &0.into()));
        for body in users {
            change_accesses(body, &mut |access, _| {
                if access.view.reads(view) {
                    access.offset = (Poly::of(&access.offset) + Poly::of(&start.offset)).expr();
                    access.view = start.view.clone();
                }
            });
        }
        Some(bodies)
    }
}
