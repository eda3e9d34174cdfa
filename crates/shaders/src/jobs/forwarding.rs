//! The body of a launch without its stores. Each group keeps its latest value in a variable, from which loads take it.

use loopcast_analysis::rewrite::{Live, remove_dead_code};
use loopcast_ir::{Expr, For, Function, Label, Scalar, Stmt, Var, visit};

use super::Writer;
use super::sites::{Sites, allocation_access};
use crate::Refusal;

/// Marks the loops of which a fragment runs one iteration.
pub const PINNED: Option<usize> = Some(usize::MAX);

/// The variables of a group.
#[derive(Clone, Copy)]
pub struct Pending {
    pub value: Var,
    pub is_stored: Var,
}

/// What one job runs.
pub struct Slice {
    pub function: Function,
    pub body: Vec<Stmt>,
    /// By group.
    pub pending: Vec<Pending>,
    /// Whether a requirement has failed.
    pub has_failed: Var,
}

struct Slicer<'a> {
    writer: &'a Writer<'a>,
    sites: &'a Sites<'a>,
    slice: Slice,
    own: Option<usize>,
    /// Where a failed requirement goes, if they are tested.
    way_out: Option<Label>,
    loops_met: usize,
    sites_met: usize,
}

/// What a job is for.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// The variables of a group.
    Stores(usize),
    Requirements,
    Variables(&'a [Var]),
}

impl Slice {
    /// As much of the launch as a goal needs.
    pub fn new(writer: &Writer, sites: &Sites, goal: Goal) -> Result<Self, Refusal> {
        let mut function = Function { body: Vec::new(), ..writer.nest.function.clone() };
        let mut pending =
            |ty| Pending { value: function.var("value", ty), is_stored: function.var("stored", Scalar::Bool) };
        let pending: Vec<_> = sites.groups.iter().map(|group| pending(group.place.ty)).collect();
        let (has_failed, label) = (function.var("failed", Scalar::Bool), function.label());
        let (own, wanted) = match goal {
            Goal::Stores(group) => (Some(group), vec![pending[group].value, pending[group].is_stored]),
            Goal::Requirements => (None, vec![has_failed]),
            Goal::Variables(variables) => (None, variables.to_vec()),
        };
        let way_out = matches!(goal, Goal::Requirements).then_some(label);
        let mut body: Vec<_> = pending.iter().flat_map(Pending::reset).collect();
        body.push(Stmt::Assign(has_failed, Expr::bool(false)));
        let slice = Self { function, body: Vec::new(), pending, has_failed };
        let mut slicer = Slicer { writer, sites, slice, own, way_out, loops_met: 0, sites_met: 0 };
        body.push(Stmt::Block(label, slicer.rewrite(&writer.nest.function.body)));
        remove_dead_code(&mut body, &Live::of(wanted));

        let read = visit::read(&body);
        let mut groups = sites.groups.iter().zip(&slicer.slice.pending).enumerate();
        if groups.any(|(number, (group, it))| Some(number) != own && !group.stays_put() && read.contains(&it.value)) {
            return Err("one of its arrays is worked out from another that it is still adding to".into());
        }
        Ok(Self { body, ..slicer.slice })
    }
}

impl Pending {
    fn reset(&self) -> [Stmt; 2] {
        [self.value, self.is_stored].map(|var| Stmt::Assign(var, Expr::bits(var.ty.scalar, 0)))
    }
}

impl Slicer<'_> {
    fn rewrite(&mut self, body: &[Stmt]) -> Vec<Stmt> {
        body.iter().flat_map(|stmt| self.statement(stmt)).collect()
    }

    fn statement(&mut self, stmt: &Stmt) -> Vec<Stmt> {
        let mut pending = None;
        if allocation_access(self.writer, stmt).is_some() {
            pending = self.sites.sites[self.sites_met].group.map(|group| self.slice.pending[group]);
            self.sites_met += 1;
        }
        match (stmt, pending) {
            (Stmt::Store(_, value), Some(it)) => {
                vec![Stmt::Assign(it.value, value.clone()), Stmt::Assign(it.is_stored, Expr::bool(true))]
            }
            (Stmt::Assign(var, load), Some(it)) => {
                vec![Stmt::Assign(*var, Expr::from(it.is_stored).select(&it.value.into(), load))]
            }
            (Stmt::Require(condition), _) => {
                let fail = |label| vec![Stmt::Assign(self.slice.has_failed, Expr::bool(true)), Stmt::Break(label)];
                Vec::from_iter(self.way_out.map(|label| Stmt::If(condition.inverted(), fail(label), Vec::new())))
            }
            (Stmt::For(it), _) => vec![Stmt::For(self.counted(it))],
            _ => {
                self.loops_met += usize::from(matches!(stmt, Stmt::Loop(..)));
                let mut stmt = stmt.clone();
                stmt.bodies_mut().into_iter().for_each(|inner| *inner = self.rewrite(inner));
                vec![stmt]
            }
        }
    }

    fn counted(&mut self, it: &For) -> For {
        let number = self.loops_met;
        self.loops_met += 1;
        let groups = self.sites.groups.iter().zip(&self.slice.pending);
        let moving_on = groups.filter(|(group, _)| group.stays_put() && group.address_loops.last() == Some(&number));
        let mut body: Vec<_> = moving_on.flat_map(|(_, pending)| pending.reset()).collect();
        body.extend(self.rewrite(&it.body));
        let is_pinned = self.own.is_some_and(|own| self.sites.groups[own].address_loops.contains(&number));
        For { body, launch: if is_pinned { PINNED } else { None }, ..it.clone() }
    }
}
