//! A nest as steps, each of which is a list of sweeps over places.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, For, Function, Op, Stmt, Var, visit};

use super::{counter, counting, greatest, least};
use crate::cost::typical_ticks;
use crate::dependence::Question;
use crate::judge::{Court, pairs_in};
use crate::rewrite::{
    carried, exposed, has_loop, has_requirement, jumps_out, may_trap, variables, with_own_temporaries,
};
use crate::symbolic::{Poly, Ranges, Scope, Side};
use crate::touch::{Region, Touch, touches};
use crate::version::Nest;

/// Every pair of sweeps is compared, and each is in the code up to three times.
const MOST_SWEEPS: usize = 8;
const MOST_PAIRS: usize = 600;
/// A nest that is known to have fewer steps or places has no room for tiles.
const FEWEST_STEPS: i128 = 2;
const FEWEST_PLACES: i128 = 32;

/// One of the loops of a step.
#[derive(Clone)]
pub struct Sweep {
    pub looped: For,
    /// Whether it stands for other code, such as a boundary's, which runs at one place.
    pub is_single: bool,
}

pub struct Shape {
    /// The outer loop, without its body.
    pub steps: For,
    /// What starts each step, and may be done again at any time.
    pub opening: Vec<Stmt>,
    pub sweeps: Vec<Sweep>,
    /// The one with most work.
    pub main: usize,
    /// Whether each step stores to the same elements as the one before, as a time loop does.
    pub revisits_places: bool,
    /// Whether the places of some sweep need each other.
    pub has_recurrence: bool,
    /// Whether one place may stand for a row of elements, or more.
    pub has_planes: bool,
}

fn depth(body: &[Stmt]) -> usize {
    let inside = |stmt: &Stmt| stmt.bodies().into_iter().map(|it| depth(it)).max().unwrap_or(0);
    body.iter().map(|stmt| usize::from(matches!(stmt, Stmt::For(_))) + inside(stmt)).max().unwrap_or(0)
}

/// The bytes that an access moves with each iteration of a loop.
pub fn stride(touch: &Touch, counter: Var) -> Poly {
    touch.row.as_ref().filter(|row| row.reads(counter)).unwrap_or(&touch.offset).split(&counter.into()).0
}

/// Whether an access is inside a loop that is directly in the outer one.
pub fn is_in(touch: &Touch, it: &For) -> bool {
    touch.loops.get(1).is_some_and(|(counter, ..)| *counter == it.counter)
}

impl Shape {
    pub fn of(function: &mut Function, court: &Court, nest: &Nest) -> Option<Self> {
        let (root, outside) = (&nest.root, &nest.guard.scope);
        let is_odd = |stmt: &Stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Local(..));
        let is_plain = has_loop(&root.body) && !has_requirement(&root.body) && !jumps_out(&root.body);
        let own = visit::assigned(&root.body);
        let keeps_nothing = carried(&root.body).is_empty() && own.is_disjoint(court.live);
        (is_plain && keeps_nothing && root.step == 1 && !visit::any_statement(&root.body, &mut { is_odd }))
            .then_some(())?;
        let all = Some(touches(function, outside, root)).filter(|all| pairs_in(all) <= MOST_PAIRS)?;

        let written: BTreeSet<_> = all.iter().filter(|it| it.writes).map(|it| it.region).collect();
        let is_repeatable = |stmt: &&Stmt| {
            matches!(stmt, Stmt::Assign(..) | Stmt::Assume(_))
                && !all.iter().any(|it| std::ptr::eq(it.stmt, *stmt) && written.contains(&it.region))
        };
        let (opening, rest) = root.body.split_at(root.body.iter().take_while(is_repeatable).count());
        let loops = || rest.iter().filter_map(|stmt| if let Stmt::For(it) = stmt { Some(it) } else { None });
        let work = |it: &For| typical_ticks(&[Stmt::For(it.clone())]);
        let deepest = loops().map(|it| depth(&it.body)).max()?;
        let main = loops().filter(|it| depth(&it.body) == deepest).max_by(|a, b| work(a).total_cmp(&work(b)))?;
        let goes_along = |it: &For| {
            let is_like_main = |store: &Touch| {
                let own = stride(store, it.counter);
                let alike = |other: &Touch| other.region == store.region && stride(other, main.counter) == own;
                !own.is_zero() && all.iter().any(|other| is_in(other, main) && alike(other))
            };
            depth(&it.body) == deepest
                || all.iter().any(|store| store.writes && is_in(store, it) && is_like_main(store))
        };

        let mut sweeps: Vec<Sweep> = Vec::new();
        for stmt in rest {
            match (stmt, sweeps.last_mut()) {
                (Stmt::For(it), _) if goes_along(it) => sweeps.push(Sweep { looped: it.clone(), is_single: false }),
                (Stmt::Assume(_), None | Some(Sweep { is_single: false, .. })) => {}
                (_, Some(Sweep { looped, is_single: true })) => looped.body.push(stmt.clone()),
                _ => {
                    let looped = counting(counter(function, "place"), &0.into(), &1.into(), vec![stmt.clone()]);
                    sweeps.push(Sweep { looped, is_single: true });
                }
            }
        }
        let changing = visit::assigned(rest);
        let stands_alone = |Sweep { looped: it, .. }: &Sweep| {
            let is_counted = it.step == 1 && !may_trap(&it.start) && !may_trap(&it.end);
            is_counted
                && exposed(&it.body).iter().all(|var| *var == it.counter || !changing.contains(var))
                && variables([&it.start, &it.end]).is_disjoint(&own)
        };
        let are_distinct = BTreeSet::from_iter(sweeps.iter().map(|it| it.looped.counter)).len() == sweeps.len();
        (sweeps.len() <= MOST_SWEEPS && sweeps.iter().all(stands_alone) && are_distinct).then_some(())?;
        visit::assigned(opening).is_disjoint(&changing).then_some(())?;

        let room = [length(root) - FEWEST_STEPS, length(main) - FEWEST_PLACES];
        outside.inside_loop(root).allows(&room).then_some(())?;
        let is_recurrence = |Sweep { looped, is_single }: &Sweep| {
            let (step, place) = (Poly::from(root.counter), Poly::from(looped.counter));
            let later = |twin: &dyn Fn(&Poly) -> Poly| {
                vec![twin(&step) - &step, &step - twin(&step), twin(&place) - &place - 1]
            };
            let own = || all.iter().filter(|it| is_in(it, looped));
            let meet =
                |a, b| Question::when(a, b, later).is_some_and(|mut it| it.settle_by_rows(court.hints).is_none());
            !is_single && own().any(|a| own().any(|b| meet(a, b)))
        };
        let stores = || all.iter().filter(|it| it.writes && is_in(it, main));
        Some(Self {
            steps: For { body: Vec::new(), ..root.clone() },
            opening: opening.to_vec(),
            main: sweeps.iter().position(|it| it.looped.counter == main.counter)?,
            revisits_places: stores().all(|it| stride(it, root.counter).is_zero()),
            has_recurrence: sweeps.iter().any(is_recurrence),
            has_planes: stores().any(|it| it.loops[2..].iter().any(|(inner, ..)| !stride(it, *inner).is_zero())),
            sweeps,
        })
        .filter(|_| !written.contains(&Region::Unknown))
    }

    /// The whole nest, with a loop for each sweep.
    pub fn nest(&self) -> For {
        let sweeps = self.sweeps.iter().map(|it| Stmt::For(it.looped.clone()));
        For { body: self.opening.iter().cloned().chain(sweeps).collect(), ..self.steps.clone() }
    }

    /// The least place of any step, and how many there are from that on.
    pub fn places(&self, outside: &Scope) -> Option<(Poly, Poly)> {
        let inside = outside.inside_loop(&self.steps);
        let extreme = |side, op, bound: fn(&For) -> &Expr| {
            let each = self.sweeps.iter().map(|it| inside.bound(&Poly::of(bound(&it.looped)), side, 1, Ranges::Ignore));
            each.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| outside.extreme(op, a, b))
        };
        let lowest = extreme(Side::Lower, Op::Min, |it| &it.start)?;
        Some((lowest.clone(), extreme(Side::Upper, Op::Max, |it| &it.end)? - lowest))
    }

    /// Some steps, with variables of their own, in which each sweep keeps to the range that `part` gives it.
    pub fn part(
        &self,
        function: &mut Function,
        (first, last): (&Poly, &Poly),
        mut part: impl FnMut(usize, &mut For) -> (Poly, Poly),
    ) -> Stmt {
        let mut body = self.opening.clone();
        for (number, sweep) in self.sweeps.iter().enumerate() {
            let mut it = sweep.looped.clone();
            let (from, to) = part(number, &mut it);
            body.push(Stmt::For(clipped(it, &from, &to)));
        }
        with_own_variables(function, For { start: first.expr(), end: last.expr(), body, ..self.steps.clone() })
    }
}

pub fn length(it: &For) -> Poly {
    Poly::of(&it.end) - Poly::of(&it.start)
}

/// The part of a loop that is within a range.
pub fn clipped(it: For, from: &Poly, to: &Poly) -> For {
    For { start: greatest(Poly::of(&it.start), from).expr(), end: least(Poly::of(&it.end), to).expr(), ..it }
}

/// A loop that shares no variable with its copies.
pub fn with_own_variables(function: &mut Function, it: For) -> Stmt {
    Stmt::For(with_own_temporaries(function, it, &BTreeSet::new()))
}
