//! Which statements of a loop's body must stay together, and in what order the groups can run.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, For, Scalar, Stmt, Var, visit};

use super::{Cuts, is_costly};
use crate::dependence::{may_conflict, may_meet};
use crate::rewrite::{exposed, has_loop, jumps_out};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch};

/// A body with more statements is left whole.
const MOST_UNITS: usize = 600;

/// Units by number.
pub type Group = BTreeSet<usize>;

/// A statement that is not cut up.
pub struct Unit<'a> {
    pub stmt: &'a Stmt,
    /// The counters of the inner loops around it, from the outermost.
    loops: Vec<Var>,
    /// With those that the statements around it read.
    pub reads: BTreeSet<Var>,
    pub sets: BTreeSet<Var>,
    /// Whether it neither stores, nor loads what the loop may store.
    is_steady: bool,
}

pub struct Graph<'a> {
    pub root: &'a For,
    pub units: Vec<Unit<'a>>,
    /// The inner loops in which values may pass between stages: by counter, its least value and how many it may take.
    pub spans: BTreeMap<Var, (Poly, Poly)>,
    /// The units that every stage may do for itself.
    pub repeatable: Group,
    /// For each unit, those that cannot be in a later stage.
    pub earlier: Vec<Group>,
    /// The variables that pass between iterations, or outlast the loop.
    lasting: BTreeSet<Var>,
}

/// Whether a pointer is only ever the view of an access.
fn is_only_accessed(view: Var, body: &[Stmt]) -> bool {
    let mut others = 0;
    visit::nodes(body, &mut |node| {
        others += i32::from(node.as_var() == Some(view));
        others -= i32::from(node.as_load().is_some_and(|access| access.view.as_var() == Some(view)));
    });
    visit::statements(body, &mut |stmt| {
        others -= i32::from(matches!(stmt, Stmt::Store(access, _) if access.view.as_var() == Some(view)));
    });
    others == 0
}

impl<'a> Graph<'a> {
    /// `scope` is what holds before the loop, and `all` are its accesses.
    pub fn new(root: &'a For, scope: &Scope, all: &[Touch], live: &BTreeSet<Var>, cuts: Cuts) -> Option<Self> {
        let (units, spans, repeatable, earlier) = Default::default();
        let mut graph = Self { root, units, spans, repeatable, earlier, lasting: &exposed(&root.body) | live };
        graph.gather(&root.body, scope.inside_loop(root), &[], &BTreeSet::new(), cuts);
        (graph.units.len() <= MOST_UNITS).then_some(())?;
        let owned: Vec<_> = all.iter().map(|it| Some((graph.within_unit(it.stmt)?, it))).collect::<Option<_>>()?;
        graph.earlier = (0..graph.units.len()).map(|at| Group::from([at])).collect();
        graph.order_by_memory(&owned);
        graph.find_repeatable();
        graph.order_by_variables();
        graph.follow_readers();
        graph.earlier = (0..graph.units.len()).map(|at| graph.all_before(at)).collect();
        Some(graph)
    }

    fn gather(&mut self, body: &'a [Stmt], mut scope: Scope, loops: &[Var], around: &BTreeSet<Var>, cuts: Cuts) {
        for stmt in body {
            let own = std::slice::from_ref(stmt);
            let is_data = |expr: &Expr| expr.reads_any(|var| scope.is_data(var, 1));
            let is_opened = match stmt {
                Stmt::For(_) => true,
                _ if cuts == Cuts::BetweenLoops || !has_loop(own) || jumps_out(own) => false,
                Stmt::If(test, ..) => !visit::assigned(own).iter().any(|var| test.reads(*var)),
                Stmt::Local(view, bytes, body) => !scope.varies(&Poly::of(bytes), 1) && is_only_accessed(*view, body),
                _ => false,
            };
            if is_opened {
                let (mut loops, mut around) = (loops.to_vec(), around.clone());
                stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut |node| around.extend(node.as_var())));
                if let Stmt::For(it) = stmt {
                    loops.push(it.counter);
                    let may_cut = cuts == Cuts::WithinLoops && !is_data(&it.start) && !is_data(&it.end);
                    let span = may_cut.then(|| scope.span_of(it)).flatten();
                    self.spans.extend(span.map(|span| (it.counter, span)));
                }
                for (number, inner) in stmt.bodies().into_iter().enumerate() {
                    self.gather(inner, scope.inside(stmt, number), &loops, &around, cuts);
                }
            } else {
                let (reads, sets) = (around | &visit::read(own), visit::assigned(own));
                let is_steady = !visit::any_statement(own, &mut |it| matches!(it, Stmt::Store(..)));
                self.units.push(Unit { stmt, loops: loops.to_vec(), reads, sets, is_steady });
            }
            scope.pass(stmt);
        }
    }

    /// The unit that is or holds a statement.
    fn within_unit(&self, stmt: &Stmt) -> Option<usize> {
        let holds =
            |unit: &Unit| visit::any_statement(std::slice::from_ref(unit.stmt), &mut |it| std::ptr::eq(it, stmt));
        self.units.iter().position(holds)
    }

    /// The unit that a statement is, unless it is cut up.
    pub fn unit_of(&self, stmt: &Stmt) -> Option<usize> {
        self.units.iter().position(|unit| std::ptr::eq(unit.stmt, stmt))
    }

    pub fn setters(&self, var: Var) -> Group {
        (0..self.units.len()).filter(|at| self.units[*at].sets.contains(&var)).collect()
    }

    /// The counters of the inner loops that hold both units.
    fn shared_loops(&self, a: usize, b: usize) -> impl Iterator<Item = &Var> {
        let [a, b] = [a, b].map(|at| &self.units[at].loops);
        a.iter().zip(b).take_while(|(a, b)| a == b).map(|(counter, _)| counter)
    }

    /// The variable that a unit sets, if that is cheap and nothing else has a part in it.
    fn cheap_temporary(&self, at: usize) -> Option<Var> {
        let Stmt::Assign(var, value) = self.units[at].stmt else { return None };
        (!self.lasting.contains(var) && self.setters(*var).len() == 1 && !is_costly(value)).then_some(*var)
    }

    /// Whether these units could not keep any loop from being parallel.
    pub fn is_harmless(&self, group: &Group) -> bool {
        group.iter().map(|at| &self.units[*at]).all(|unit| unit.is_steady && unit.sets.is_disjoint(&self.lasting))
    }

    fn order_by_memory(&mut self, owned: &[(usize, &Touch)]) {
        for (at, (first, a)) in owned.iter().enumerate() {
            let is_private = matches!(a.region, Region::Private(_));
            for (second, b) in owned[..at].iter().filter(|(_, b)| a.region == b.region && (a.writes || b.writes)) {
                // `second` comes first in the body.
                let is_known = self.earlier[*first].contains(second) && self.earlier[*second].contains(first);
                if (is_known && first != second) || !(is_private || may_meet(a, b)) {
                    continue;
                }
                (self.units[*first].is_steady, self.units[*second].is_steady) = (false, false);
                self.earlier[*first].insert(*second);
                if self.shared_loops(*first, *second).next().is_some() || may_conflict(a, b) {
                    self.earlier[*second].insert(*first);
                }
            }
        }
    }

    /// Those are promises, and cheap temporaries that depend on nothing that the loop changes.
    fn find_repeatable(&mut self) {
        for (at, unit) in self.units.iter().enumerate() {
            let has_inputs = || unit.reads.iter().all(|input| self.setters(*input).is_subset(&self.repeatable));
            let is_repeatable = matches!(unit.stmt, Stmt::Assume(_))
                || (unit.is_steady && self.cheap_temporary(at).is_some() && has_inputs());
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
                let has_slot = |setter: &usize| self.shared_loops(*setter, at).all(|it| self.spans.contains_key(it));
                if !is_storable || !setters.iter().all(has_slot) {
                    setters.iter().for_each(|setter| _ = self.earlier[*setter].insert(at));
                }
                self.earlier[at].extend(setters);
            }
        }
    }

    /// Keeps a temporary with its only reader if its inputs come from outside its loop, since those take less buffer.
    fn follow_readers(&mut self) {
        let (all, mut followers) = (&(0..self.units.len()).collect() - &self.repeatable, Group::new());
        for at in all.iter().copied() {
            let loops = &self.units[at].loops;
            let Some(var) = self.cheap_temporary(at).filter(|_| !loops.is_empty()) else { continue };
            let readers: Vec<_> = all.iter().filter(|it| self.units[**it].reads.contains(&var)).collect();
            let is_outside =
                |it: &usize| *it == at || followers.contains(it) || !self.units[*it].loops.starts_with(loops);
            if let [reader] = readers[..]
                && self.earlier[at].iter().all(is_outside)
            {
                self.earlier[at].insert(*reader);
                followers.insert(at);
            }
        }
    }

    fn all_before(&self, at: usize) -> Group {
        let (mut is_found, mut waiting) = (vec![false; self.units.len()], vec![at]);
        while let Some(next) = waiting.pop() {
            waiting.extend(self.earlier[next].iter().filter(|it| !std::mem::replace(&mut is_found[**it], true)));
        }
        (0..self.units.len()).filter(|at| is_found[*at]).collect()
    }

    /// The least groups that can be stages, in an order in which they can run.
    pub fn cycles(&self) -> Vec<Group> {
        let mut left: Group = &(0..self.units.len()).collect() - &self.repeatable;
        let mut cycles = Vec::new();
        let is_first =
            |at: usize, left: &Group| self.earlier[at].intersection(left).all(|it| self.earlier[*it].contains(&at));
        while let Some(at) = left.iter().find(|at| is_first(**at, &left)) {
            let cycle = &self.earlier[*at] & &left;
            left = &left - &cycle;
            cycles.push(cycle);
        }
        cycles
    }
}
