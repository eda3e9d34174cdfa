//! Whether stores such as `out[k++] = x` each go to an element that their own iteration counts.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, Op, Stmt, Var, visit};

use crate::rewrite::jumps_out;
use crate::symbolic::Poly;
use crate::touch::Touch;
use crate::version::loosely;

pub struct Packing<'a> {
    pub count: Var,
    pub stores: &'a [&'a Touch<'a>],
    /// The bytes of an element.
    pub stride: Option<i128>,
    /// How many of the stores have passed.
    pub seen: usize,
    /// No iteration counts more.
    pub most: i128,
}

/// A run of statements: the variables that are so far ahead of the count at its start, and the elements that it has filled.
struct Run {
    leads: BTreeMap<Var, i128>,
    filled: i128,
}

impl Packing<'_> {
    fn run(&self) -> Run {
        Run { leads: [(self.count, 0)].into(), filled: 0 }
    }

    /// A value as a multiple of the count at the start of a run, and a constant.
    fn linear(&self, value: &Expr, run: &Run) -> Option<(i128, i128)> {
        let narrows = &mut |node: &Expr| {
            matches!(node.as_op(), Some((Op::Cast, _)))
                && node.scalar().limits().1 < self.count.ty.scalar.limits().1.min(1 << 50)
        };
        let poly = Some(loosely(value)).filter(|_| value.scalar().is_int() && !value.any(narrows))?;
        let (var, lead) = run.leads.iter().find(|(var, _)| poly.reads(**var))?;
        let own = loosely(&(*var).into());
        let (slope, rest) = poly.split(own.atoms().first()?);
        let slope = slope.as_constant()?;
        Some((slope, (rest + Poly::from(slope * lead)).as_constant()?))
    }

    pub fn follow(&mut self, body: &[Stmt]) -> Option<()> {
        let mut run = self.run();
        for stmt in body {
            let alone = std::slice::from_ref(stmt);
            if let Some(store) = self.stores.iter().find(|it| std::ptr::eq(it.stmt, stmt)) {
                let (stride, offset) = self.linear(&store.access.offset, &run)?;
                let fits = stride > 0 && offset >= 0 && offset % stride + store.bytes <= stride;
                (fits && *self.stride.get_or_insert(stride) == stride).then_some(())?;
                (run.filled, self.seen) = (run.filled.max(offset / stride + 1), self.seen + 1);
            } else if let Stmt::Assign(var, value) = stmt {
                let lead = self.linear(value, &run).filter(|it| it.0 == 1).map(|it| it.1);
                if *var == self.count {
                    self.most += Some(lead? - run.leads[var]).filter(|step| (0..1 << 16).contains(step))?;
                }
                run.leads.remove(var);
                run.leads.extend(lead.map(|lead| (*var, lead)));
            } else if !stmt.bodies().is_empty() || jumps_out(alone) {
                stmt.bodies().into_iter().try_for_each(|inner| self.follow(inner))?;
                let assigned = visit::assigned(alone);
                run.leads.retain(|var, _| *var == self.count || !assigned.contains(var));
                if assigned.contains(&self.count) || jumps_out(alone) {
                    (run.filled <= run.leads[&self.count]).then_some(())?;
                    run = self.run();
                }
            }
        }
        (run.filled <= run.leads[&self.count]).then_some(())
    }
}
