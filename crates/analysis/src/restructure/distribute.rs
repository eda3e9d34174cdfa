//! Loop distribution: the parts of a body that can run in parallel get loops of their own.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Access, Expr, For, Function, Scalar, Stmt, Var, visit};

use super::has_histogram;
use super::interchange::{Turn, is_free_of_order, turns};
use super::stages::{LEAST_BUFFERED_TICKS, Stages};
use crate::cost::{scalar_ticks, typical_ticks};
use crate::dependence::may_conflict;
use crate::judge::{Court, MOST_PAIRS, pairs_in};
use crate::planner::Version;
use crate::rewrite::{Live, exposed, has_loop, has_requirement, remove_dead_code};
use crate::touch::{Region, Touch, touches};
use crate::version::Nest;

/// A body with more statements is left whole.
const MOST_UNITS: usize = 160;

/// An operation of this many ticks is worth a buffer rather than being done twice.
const COSTLY_TICKS: i128 = 64;

/// Units by number.
type Group = BTreeSet<usize>;

/// A statement that is not cut up: any but a counted loop.
struct Unit<'a> {
    stmt: &'a Stmt,
    /// The place in the root's body of the statement that holds it.
    top: usize,
    /// With those that the bounds of its loops read.
    reads: BTreeSet<Var>,
    sets: BTreeSet<Var>,
}

struct Graph<'a> {
    root: &'a For,
    units: Vec<Unit<'a>>,
    /// The units that every stage may do for itself.
    repeatable: Group,
    /// For each unit, those that cannot be in a later stage.
    earlier: Vec<Group>,
}

/// The nest as a sequence of loops, of which all that have much work are launches.
pub fn distributed(function: &mut Function, court: &Court, nest: &Nest) -> Option<Version> {
    let mut root = nest.root.clone();
    name_costly_values(function, &mut root.body);
    let all = touches(function, &nest.guard.scope, &root);
    let has_work = has_loop(&root.body) || typical_ticks(&root.body) >= LEAST_BUFFERED_TICKS;
    (has_work && !has_requirement(&root.body) && pairs_in(&all) <= MOST_PAIRS).then_some(())?;
    let graph = Graph::new(&root, &all, court.live)?;
    let cycles = Some(graph.cycles()).filter(|cycles| cycles.len() > 1)?;
    let mut stages = Stages::new(function, court, nest, false)?;

    let mut is_launch = |group: &Group| {
        let others = &(0..graph.units.len()).collect() - &(group | &graph.repeatable);
        let mut trial = stages.clone();
        let body = graph.bodies(function, &mut trial, &[others, group.clone()], court.live).swap_remove(1);
        launch(function, &mut trial, body).is_some()
    };
    let mut groups: Vec<(Group, bool)> = Vec::new();
    for cycle in cycles {
        let is_parallel = is_launch(&cycle);
        // Inner loops are better off as launches of their own.
        if !is_parallel && has_loop(&graph.kept(&cycle)) {
            return None;
        }
        match groups.last_mut() {
            Some((group, true)) if is_parallel && is_launch(&(&*group | &cycle)) => group.extend(cycle),
            _ => groups.push((cycle, is_parallel)),
        }
    }
    for (group, is_parallel) in &mut groups {
        let body = graph.kept(group);
        *is_parallel &= has_loop(&body) || typical_ticks(&body) >= LEAST_BUFFERED_TICKS;
    }
    groups.dedup_by(|next, last| {
        let joins = !next.1 && !last.1;
        last.0.extend(next.0.iter().filter(|_| joins));
        joins
    });
    let (groups, are_parallel): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    let launches = Some(are_parallel.iter().filter(|it| **it).count()).filter(|count| *count > 0)?;

    let mut body = Vec::new();
    for (each, is_parallel) in graph.bodies(function, &mut stages, &groups, court.live).into_iter().zip(are_parallel) {
        body.push(match is_parallel {
            true => launch(function, &mut stages, each)?,
            false => Stmt::For(stages.apart(function, stages.stage(each))),
        });
    }
    stages
        .changes
        .push((root.origin.clone(), format!("split into {} loops, {launches} of them parallel", groups.len())));
    Some(stages.finish(function, body))
}

/// A stage as a launch, as it stands or turned.
fn launch(function: &mut Function, stages: &mut Stages, body: Vec<Stmt>) -> Option<Stmt> {
    let root = stages.stage(body);
    stages.launch(function, root.clone(), |launch| !has_histogram(launch)).or_else(|| {
        turns(function, &stages.guard.scope, &root).into_iter().find_map(|Turn { root, change }| {
            let launch = stages.launch(function, root, is_free_of_order)?;
            stages.changes.push(change);
            Some(launch)
        })
    })
}

fn is_costly(expr: &Expr) -> bool {
    expr.any(&mut |node| node.scalar() != Scalar::Index && scalar_ticks(node) >= COSTLY_TICKS)
}

/// Takes costly values out of the statements that are sequential for another reason, as in `y = a * y + exp(x)`.
fn name_costly_values(function: &mut Function, body: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(body) {
        if let Stmt::Assign(_, value) | Stmt::Store(_, value) = &mut stmt {
            *value = value.map(|operand| {
                operand.replace(&mut |node| {
                    let is_named = node.scalar().is_float() && scalar_ticks(node) >= COSTLY_TICKS;
                    let var = is_named.then(|| function.var("value", node.ty()))?;
                    body.push(Stmt::Assign(var, node.clone()));
                    Some(var.into())
                })
            });
        }
        body.push(stmt);
    }
}

fn gather<'a>(body: &'a [Stmt], top: Option<usize>, bounds: &BTreeSet<Var>, units: &mut Vec<Unit<'a>>) {
    for (at, stmt) in body.iter().enumerate() {
        let (top, mut reads, own) = (top.unwrap_or(at), bounds.clone(), std::slice::from_ref(stmt));
        if let Stmt::For(it) = stmt {
            [&it.start, &it.end].iter().for_each(|bound| bound.walk(&mut |node| reads.extend(node.as_var())));
            gather(&it.body, Some(top), &reads, units);
        } else {
            units.push(Unit { stmt, top, reads: &reads | &visit::read(own), sets: visit::assigned(own) });
        }
    }
}

impl<'a> Graph<'a> {
    fn new(root: &'a For, all: &[Touch], live: &BTreeSet<Var>) -> Option<Self> {
        let mut units = Vec::new();
        gather(&root.body, None, &BTreeSet::new(), &mut units);
        (units.len() <= MOST_UNITS).then_some(())?;
        let holds = |unit: &Unit, touch: &Touch| {
            visit::any_statement(std::slice::from_ref(unit.stmt), &mut |stmt| std::ptr::eq(stmt, touch.stmt))
        };
        let owned: Vec<_> =
            all.iter().map(|it| Some((units.iter().position(|unit| holds(unit, it))?, it))).collect::<Option<_>>()?;
        let earlier = (0..units.len()).map(|at| Group::from([at])).collect();
        let mut graph = Self { root, units, repeatable: Group::new(), earlier };
        graph.find_repeatable(&owned, &(&exposed(&root.body) | live));
        graph.order_by_variables();
        graph.order_by_memory(&owned);
        for via in 0..graph.units.len() {
            let further = graph.earlier[via].clone();
            graph.earlier.iter_mut().filter(|it| it.contains(&via)).for_each(|it| it.extend(&further));
        }
        Some(graph)
    }

    fn setters(&self, var: Var) -> Group {
        (0..self.units.len()).filter(|at| self.units[*at].sets.contains(&var)).collect()
    }

    /// Those are promises, and cheap temporaries that depend on nothing that the loop changes.
    fn find_repeatable(&mut self, owned: &[(usize, &Touch)], lasting: &BTreeSet<Var>) {
        let is_written = |region| owned.iter().any(|(_, touch)| touch.writes && touch.region == region);
        for (at, unit) in self.units.iter().enumerate() {
            let is_repeatable = match unit.stmt {
                Stmt::Assign(var, value) => {
                    let is_steady = !owned.iter().any(|(owner, touch)| *owner == at && is_written(touch.region));
                    let is_temporary = !lasting.contains(var) && self.setters(*var).len() == 1;
                    let has_inputs = unit.reads.iter().all(|input| self.setters(*input).is_subset(&self.repeatable));
                    is_steady && is_temporary && has_inputs && !is_costly(value)
                }
                other => matches!(other, Stmt::Assume(_)),
            };
            self.repeatable.extend(is_repeatable.then_some(at));
        }
    }

    /// All units that set a variable stay together. Others may read it from a buffer in a later stage.
    fn order_by_variables(&mut self) {
        for at in (0..self.units.len()).filter(|at| !self.repeatable.contains(at)) {
            let unit = &self.units[at];
            for var in &unit.reads | &unit.sets {
                let setters = &self.setters(var) - &self.repeatable;
                let is_storable = !matches!(var.ty.scalar, Scalar::Bool | Scalar::Index | Scalar::Ptr);
                if !is_storable || setters.iter().any(|setter| self.units[*setter].top == unit.top) {
                    setters.iter().for_each(|setter| _ = self.earlier[*setter].insert(at));
                }
                self.earlier[at].extend(setters);
            }
        }
    }

    fn order_by_memory(&mut self, owned: &[(usize, &Touch)]) {
        for (first, a) in owned {
            for (second, b) in owned.iter().filter(|(_, b)| a.region == b.region && (a.writes || b.writes)) {
                let is_within_iteration = first < second || self.units[*first].top == self.units[*second].top;
                let is_new = !matches!(a.region, Region::Private(_)) && !self.earlier[*second].contains(first);
                if is_new && (is_within_iteration || may_conflict(a, b)) {
                    self.earlier[*second].insert(*first);
                }
            }
        }
    }

    /// The least groups that can be stages, in an order in which they can run.
    fn cycles(&self) -> Vec<Group> {
        let mut left: Group = &(0..self.units.len()).collect() - &self.repeatable;
        let mut cycles = Vec::new();
        let is_first =
            |at: usize, left: &Group| (&self.earlier[at] & left).iter().all(|it| self.earlier[*it].contains(&at));
        while let Some(at) = left.iter().find(|at| is_first(**at, &left)) {
            let cycle = &self.earlier[*at] & &left;
            left = &left - &cycle;
            cycles.push(cycle);
        }
        cycles
    }

    /// One statement of the root's body, with no units but those of a group and the repeatable ones.
    fn part_of(&self, stmt: &Stmt, group: &Group) -> Option<Stmt> {
        if let Stmt::For(it) = stmt {
            let body: Vec<_> = it.body.iter().filter_map(|inner| self.part_of(inner, group)).collect();
            return (!body.is_empty()).then(|| Stmt::For(For { body, ..it.clone() }));
        }
        let at = self.units.iter().position(|unit| std::ptr::eq(unit.stmt, stmt))?;
        let is_here = |setter: &usize| group.contains(setter) || self.repeatable.contains(setter);
        let has_inputs = || self.units[at].reads.iter().all(|input| self.setters(*input).iter().all(is_here));
        (group.contains(&at) || (self.repeatable.contains(&at) && has_inputs())).then(|| stmt.clone())
    }

    /// A group's code without buffers, to weigh it.
    fn kept(&self, group: &Group) -> Vec<Stmt> {
        let mut body = self.root.body.iter().filter_map(|stmt| self.part_of(stmt, group)).collect();
        remove_dead_code(&mut body, &Live::of(group.iter().flat_map(|at| self.units[*at].sets.clone())));
        body
    }

    /// The body of each group's stage.
    fn bodies(
        &self,
        function: &mut Function,
        stages: &mut Stages,
        groups: &[Group],
        live: &BTreeSet<Var>,
    ) -> Vec<Vec<Stmt>> {
        let mut bodies = vec![Vec::new(); groups.len()];
        let mut buffers: BTreeMap<Var, Access> = BTreeMap::new();
        for (top, stmt) in self.root.body.iter().enumerate() {
            let mut parts: Vec<_> = groups.iter().map(|group| Vec::from_iter(self.part_of(stmt, group))).collect();
            for (number, group) in groups.iter().enumerate() {
                let own = group.iter().map(|at| &self.units[*at]).filter(|unit| unit.top == top);
                for var in own.flat_map(|unit| unit.reads.iter().copied()).collect::<BTreeSet<_>>() {
                    let setters = self.setters(var);
                    let Some(source) =
                        groups.iter().position(|it| !it.is_disjoint(&setters)).filter(|it| *it != number)
                    else {
                        continue;
                    };
                    let place = buffers.entry(var).or_insert_with(|| {
                        let place = stages.buffer(function, var, &1.into(), &0.into());
                        bodies[source].push(Stmt::Store(place.clone(), var.into()));
                        place
                    });
                    let copy = function.var_like(var, var.ty);
                    visit::replace(&mut parts[number], &mut |node| (node.as_var() == Some(var)).then(|| copy.into()));
                    bodies[number].push(Stmt::Assign(copy, Expr::load(var.ty, place.clone())));
                }
            }
            bodies.iter_mut().zip(parts).for_each(|(body, part)| body.extend(part));
            let changed = visit::assigned(std::slice::from_ref(stmt));
            buffers.retain(|var, _| !changed.contains(var));
        }
        for body in &mut bodies {
            remove_dead_code(body, &Live::of(&exposed(body) | live));
        }
        bodies
    }
}
