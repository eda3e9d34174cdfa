//! The shape in which a whole group takes one iteration, and shares out the loops inside it, such as those over a row.
//!
//! All work-items run the rest of the iteration alike, so they meet at every barrier and agree on every variable. Only
//! the first stores there.

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{has_loop, has_requirement, is_less, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Stmt, Var, visit};

use super::builder::Builder;
use super::nest::{self, waste};
use super::partials::Partials;
use super::situation::Length;
use super::sweep::Workers;
use crate::kernel::Kernel;
use crate::loops::{header, reductions_of};
use crate::memory::{has_store, sites};
use crate::place::Place;
use crate::reductions::flag_choices;

struct Team<'a, 'b> {
    builder: &'a mut Builder<'b>,
    kernel: &'a Kernel,
    items: i128,
    /// Whether one work-item may touch what another has written.
    needs_order: bool,
    /// The loops that were shared out, as they were.
    shared: Vec<For>,
}

/// Adds the kernels, if they suit the nest better than one work-item for each iteration.
pub fn spread(builder: &mut Builder, loops: &[For], kernel: &Kernel, results: &[Var]) -> Option<()> {
    (!kernel.launch.reductions.iter().any(|it| matches!(it, Reduction::Histogram { .. }))).then_some(())?;
    let (place, all) = (kernel.place(), sites(&kernel.body));
    let meets_another =
        |at: usize| (0..all.len()).any(|other| other != at && place.regions.may_meet(&all[at], &all[other]));
    let stores_repeatedly = |at: usize| all[at].loops.iter().any(|it| it.launch.is_none());
    let needs_order = (0..all.len()).any(|at| all[at].writes && (meets_another(at) || stores_repeatedly(at)));
    let mut longest = Length::Short;
    visit::statements(&kernel.body, &mut |stmt| {
        if let Stmt::For(it) = stmt {
            longest = longest.max(builder.class_of(it));
        }
    });
    let items = builder.items(if longest > Length::Medium { u32::MAX } else { 64 });
    let arrays = builder.arrays.len();
    let mut team = Team { builder, kernel, items, needs_order, shared: Vec::new() };
    let body = team.statements(&kernel.body, &place);

    let (shared, innermost) = (team.shared, loops.last()?.counter);
    let wasted = |counter: &dyn Fn(&For) -> _| shared.iter().map(|it| waste(&it.body, counter(it))).sum::<i128>();
    let (within, across) = (wasted(&|it| it.counter), wasted(&|_| innermost));
    let pays = 2 * within < across || (builder.are_few(loops) && within <= 4 * across.max(32));
    let Some(body) = body.filter(|_| !shared.is_empty() && pays) else {
        builder.arrays.truncate(arrays);
        return None;
    };
    let (total, group) = (nest::total(builder, loops), builder.group[0]);
    let workers = Workers::of_teams(builder, &kernel.launch.reductions, items);
    let body = [nest::decode(builder, loops, group), body, workers.partials.stamp(group)].concat();
    workers.run(builder, "teams", &total, body, results);
    Some(())
}

impl Team<'_, '_> {
    /// Gives `None` if some loop would be left to one work-item.
    fn statements(&mut self, body: &[Stmt], place: &Place) -> Option<Vec<Stmt>> {
        let (mut stmts, mut here) = (Vec::new(), place.clone());
        for (stmt, live) in body.iter().zip(place.live.after_each(body)) {
            here.live = live;
            let alone = std::slice::from_ref(stmt);
            match stmt {
                Stmt::Local(..) => return None,
                Stmt::Store(..) => {
                    self.in_order(&mut stmts, vec![when(is_less(self.builder.item[0], 1), alone.into())])
                }
                Stmt::For(it) if let Some(shared) = self.share(it, &here) => match has_store(alone) {
                    true => self.in_order(&mut stmts, shared),
                    false => stmts.extend(shared),
                },
                _ if !has_loop(alone) && !has_store(alone) => stmts.push(stmt.clone()),
                Stmt::For(it) if !has_loop(&it.body) && self.builder.class_of(it) > Length::Short => return None,
                Stmt::For(_) | Stmt::If(..) => {
                    let mut copy = stmt.clone();
                    for (number, inner) in copy.bodies_mut().into_iter().enumerate() {
                        *inner = self.statements(inner, &here.inside(stmt, number))?;
                    }
                    stmts.push(copy);
                }
                _ => return None,
            }
            here.scope.pass(stmt);
        }
        Some(stmts)
    }

    /// Appends statements that store, after all that came before them and before all that follows.
    fn in_order(&self, stmts: &mut Vec<Stmt>, stores: Vec<Stmt>) {
        let barrier = self.needs_order.then_some(Stmt::Barrier { is_global: true });
        if stmts.last() != barrier.as_ref() {
            stmts.extend(barrier.clone());
        }
        stmts.extend(stores.into_iter().chain(barrier));
    }

    /// A loop with its iterations dealt out in turn, after which every work-item has the results of its reductions.
    fn share(&mut self, it: &For, place: &Place) -> Option<Vec<Stmt>> {
        let is_ragged = self.kernel.sizes.within(&self.kernel.body).is_ragged(it);
        (self.builder.class_of(it) > Length::Short && !is_ragged && !has_requirement(&it.body)).then_some(())?;
        let (mut reductions, mut body) = (reductions_of(it, place, self.builder.cx.math)?, it.body.clone());
        flag_choices(&mut self.builder.cx.function, &mut reductions, &mut body);
        let partials = Partials::new(self.builder, &reductions);
        (partials.items_within(self.items, self.builder.spare_local_bytes()) == self.items).then_some(())?;
        body.extend(partials.stamp(it.counter));
        let start = (Poly::of(&it.start) + self.builder.item[0]).expr();
        let own = Stmt::For(For { start, step: self.items as i64, body, ..header(it) });
        self.shared.push(it.clone());
        Some([partials.begin(), vec![own], partials.tree(self.builder, self.items, true), partials.end()].concat())
    }
}
