//! Loop distribution: the parts of a body that can run in parallel get loops of their own.

mod graph;
mod parts;

use graph::{Graph, Group};
use loopcast_ir::{Expr, Function, Scalar, Stmt};

use super::has_histogram;
use super::interchange::{Turn, is_free_of_order, turns};
use super::stages::{LEAST_BUFFERED_TICKS, Stages};
use crate::cost::{scalar_ticks, typical_ticks};
use crate::judge::{Court, MOST_PAIRS, pairs_in};
use crate::planner::Version;
use crate::rewrite::{has_loop, has_requirement};
use crate::touch::touches;
use crate::version::Nest;

/// An operation of this many ticks is worth a buffer rather than being done twice.
const COSTLY_TICKS: i128 = 64;

/// Where a value may pass from one stage to another.
#[derive(Clone, Copy, PartialEq)]
pub enum Cuts {
    /// Only between the statements of the body itself, which takes one place in a buffer for each iteration.
    BetweenLoops,
    /// Inside inner loops too, with a place for each of their iterations.
    WithinLoops,
}

/// How a stage runs.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    InOrder,
    /// As a launch of the nest's own loop.
    Straight,
    /// As a launch of an inner loop.
    Turned,
}

/// The nest as a sequence of loops, of which all that have much work are launches.
pub fn distributed(function: &mut Function, court: &Court, nest: &Nest, cuts: Cuts) -> Option<Version> {
    let mut root = nest.root.clone();
    name_costly_values(function, &mut root.body);
    let all = touches(function, &nest.guard.scope, &root);
    let has_work =
        has_loop(&root.body) || (cuts == Cuts::BetweenLoops && typical_ticks(&root.body) >= LEAST_BUFFERED_TICKS);
    (has_work && !has_requirement(&root.body) && pairs_in(&all) <= MOST_PAIRS).then_some(())?;
    let graph = Graph::new(&root, &nest.guard.scope, &all, court.live, cuts)?;
    let cycles = Some(graph.cycles()).filter(|cycles| cycles.len() > 1)?;
    let mut stages = Stages::new(function, court, nest, false)?;

    let mut groups = grouped(&graph, cycles, |group| {
        let others = &(0..graph.units.len()).collect() - &(group | &graph.repeatable);
        let (mut trial, variables) = (stages.clone(), function.variables.len());
        let bodies = graph.bodies(function, &mut trial, &[others, group.clone()], court.live);
        let way = bodies.and_then(|mut bodies| launch(function, &mut trial, bodies.swap_remove(1)));
        function.variables.truncate(variables);
        way.map_or(Way::InOrder, |(_, way)| way)
    })?;
    for (group, way) in &mut groups {
        let body = graph.kept(group);
        if !has_loop(&body) && typical_ticks(&body) < LEAST_BUFFERED_TICKS {
            *way = Way::InOrder;
        }
    }
    groups.dedup_by(|next, last| {
        let joins = next.1 == Way::InOrder && last.1 == Way::InOrder;
        last.0.extend(next.0.iter().filter(|_| joins));
        joins
    });
    let (groups, ways): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    let launches = Some(ways.iter().filter(|it| **it != Way::InOrder).count()).filter(|count| *count > 0)?;

    let mut body = Vec::new();
    for (each, way) in graph.bodies(function, &mut stages, &groups, court.live)?.into_iter().zip(ways) {
        body.push(match way {
            Way::InOrder => Stmt::For(stages.apart(function, stages.stage(each))),
            _ => launch(function, &mut stages, each)?.0,
        });
    }
    stages
        .changes
        .push((root.origin.clone(), format!("split into {} loops, {launches} of them parallel", groups.len())));
    Some(stages.finish(function, body))
}

/// Joins each cycle to the first stage that may have it and stays a launch.
fn grouped(graph: &Graph, cycles: Vec<Group>, mut way_of: impl FnMut(&Group) -> Way) -> Option<Vec<(Group, Way)>> {
    let mut groups: Vec<(Group, Way)> = Vec::new();
    for cycle in cycles {
        let is_harmless = graph.is_harmless(&cycle);
        let own = if is_harmless { Way::Straight } else { way_of(&cycle) };
        // Inner loops are better off as launches of their own.
        if own == Way::InOrder && has_loop(&graph.kept(&cycle)) {
            return None;
        }
        let earlier = &graph.earlier[*cycle.first()?];
        let first = groups.iter().rposition(|(group, _)| !group.is_disjoint(earlier)).unwrap_or(0);
        let home = groups.iter().enumerate().skip(first).find_map(|(at, (group, way))| match (own, *way) {
            (Way::InOrder, _) | (_, Way::InOrder) => None,
            (_, Way::Straight) if is_harmless => Some((at, Way::Straight)),
            _ => Some((at, way_of(&(group | &cycle)))).filter(|(_, way)| *way != Way::InOrder),
        });
        match home {
            Some((at, way)) => groups[at] = (&groups[at].0 | &cycle, way),
            None => groups.push((cycle, own)),
        }
    }
    Some(groups)
}

/// A stage as a launch, as it stands or turned.
fn launch(function: &mut Function, stages: &mut Stages, body: Vec<Stmt>) -> Option<(Stmt, Way)> {
    let root = stages.stage(body);
    if let Some(launch) = stages.launch(function, root.clone(), |launch| !has_histogram(launch)) {
        return Some((launch, Way::Straight));
    }
    turns(function, &stages.guard.scope, &root).into_iter().find_map(|Turn { root, change }| {
        let launch = stages.launch(function, root, is_free_of_order)?;
        stages.changes.push(change);
        Some((launch, Way::Turned))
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
