//! Starting the inner loops of a whole tile together, as far as they read only what earlier tiles have left.
//!
//! In a factorisation or a solver that is nearly all of the work, and it has the shape of a matrix product. Each place then
//! takes up its loop where that stopped, so its terms keep their order.

use loopcast_ir::{Access, Expr, For, Function, Scalar, Stmt, Var, visit};

use super::shape::{clipped, is_in, with_own_variables};
use super::waves::{DEEP, Tile};
use super::{least, named};
use crate::dependence::Question;
use crate::rewrite::{Live, exposed, is_less, may_trap, remove_dead_code, when};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Touch, touches};

/// Each has a buffer as large as a tile.
const MOST_RESULTS: usize = 4;

/// The first loop at each place of a sweep.
struct Sum<'a> {
    sweep: usize,
    before: &'a [Stmt],
    looped: &'a For,
    /// The one element that it updates in memory, and the variable that stands for it ahead.
    element: Option<(Access, Var)>,
    /// The variables that it hands on.
    results: Vec<Var>,
}

/// The tile's code, if some sweep has a loop that can start ahead.
pub fn ahead(function: &mut Function, outside: &Scope, tile: &Tile) -> Option<Vec<Stmt>> {
    let (shape, (first, last)) = (tile.shape, &tile.steps);
    let (nest, step) = (shape.nest(), Poly::from(shape.steps.counter));
    let all = Some(touches(function, outside, &nest)).filter(|_| tile.skew.slope == 0)?;
    let (mut stmts, mut buffers, mut resumed) = (Vec::new(), Vec::new(), vec![None; shape.sweeps.len()]);
    for (number, sweep) in shape.sweeps.iter().map(|it| &it.looped).enumerate() {
        let Some(sum) = Sum::of(function, tile, number) else { continue };
        let Some(stop) = sum.stops(tile).into_iter().find(|stop| sum.is_settled(tile, &all, stop)) else {
            continue;
        };
        let stop = named(function, &mut stmts, "settled", &stop);
        let (from, to) = tile.range(number, &step);
        let slot = (&step - first) * DEEP.1 + sweep.counter - &from;
        let (mut early, mut restore) = (sum.early(&stop), Vec::new());
        for &result in &sum.results {
            let (view, bytes) = (function.var("sums", Scalar::Ptr), i128::from(function.bytes_of(result.ty.scalar)));
            let place = Access::new(view.into(), (&slot * bytes).expr());
            early.push(Stmt::Store(place.clone(), result.into()));
            restore.push(Stmt::Assign(result, Expr::load(result.ty, place)));
            buffers.push((view, DEEP.0 * DEEP.1 * bytes));
        }
        restore.extend(sum.element.iter().map(|(access, held)| Stmt::Store(access.clone(), (*held).into())));
        let mut body =
            [&shape.opening[..], &[Stmt::For(clipped(For { body: early, ..sweep.clone() }, &from, &to))]].concat();
        remove_dead_code(&mut body, &Live::default());
        let steps = For { start: first.expr(), end: last.expr(), body, ..shape.steps.clone() };
        let has_terms = is_less(Poly::of(&sum.looped.start), &stop);
        stmts.push(when(has_terms.clone(), vec![with_own_variables(function, steps)]));

        let rest = For { start: has_terms.select(&stop.expr(), &sum.looped.start), ..sum.looped.clone() };
        let after = &sweep.body[sum.before.len() + 1..];
        resumed[number] = Some([sum.before, &[when(has_terms, restore), Stmt::For(rest)], after].concat());
    }
    (!buffers.is_empty()).then_some(())?;
    stmts.push(shape.part(function, (first, last), |sweep, it| {
        resumed[sweep].take().into_iter().for_each(|body| it.body = body);
        tile.range(sweep, &step)
    }));
    Some(buffers.into_iter().fold(stmts, |body, (view, bytes)| vec![Stmt::Local(view, Poly::from(bytes).expr(), body)]))
}

impl<'a> Sum<'a> {
    fn of(function: &mut Function, tile: &Tile<'a>, number: usize) -> Option<Self> {
        let sweep = Some(&tile.shape.sweeps[number]).filter(|it| !it.is_single)?;
        let body = &sweep.looped.body;
        let at = body.iter().position(|stmt| !matches!(stmt, Stmt::Assign(..) | Stmt::Assume(_)))?;
        let Stmt::For(looped) = &body[at] else { return None };
        let mut changing = visit::assigned(&[Stmt::For(tile.shape.nest())]);
        let is_shared = |expr: &Expr, changing: &std::collections::BTreeSet<Var>| {
            !may_trap(expr) && !expr.reads_any(|var| changing.contains(&var))
        };
        (looped.step == 1 && is_shared(&looped.start, &changing)).then_some(())?;
        changing.retain(|var| ![tile.shape.steps.counter, sweep.looped.counter].contains(var));
        is_shared(&looped.end, &changing).then_some(())?;

        let (own, mut stores) = (visit::assigned(&body[at..=at]), Vec::new());
        visit::statements(&looped.body, &mut |stmt| {
            stores.extend(if let Stmt::Store(access, value) = stmt { Some((stmt, access, value.ty())) } else { None });
        });
        let element = match stores[..] {
            [] => None,
            [(store, access, ty)] if !access.operands().any(|it| it.reads_any(|var| own.contains(&var))) => {
                looped.body.iter().any(|stmt| std::ptr::eq(stmt, store)).then_some(())?;
                Some((access.clone(), function.var("sum", ty)))
            }
            _ => return None,
        };
        let wanted = &exposed(&looped.body) | &exposed(&body[at + 1..]);
        let mut results = Vec::from_iter(&visit::assigned(&looped.body) & &wanted);
        results.extend(element.iter().map(|it| it.1));
        let are_numbers = results.iter().all(|var| var.ty.scalar.is_float() || var.ty.scalar.is_int());
        ((1..=MOST_RESULTS).contains(&results.len()) && are_numbers).then_some(Self {
            sweep: number,
            before: &body[..at],
            looped,
            element,
            results,
        })
    }

    /// Where the loop might stop ahead, the furthest first. None is past its end anywhere in the tile.
    fn stops(&self, tile: &Tile) -> Vec<Poly> {
        let (step, place) = (tile.shape.steps.counter, tile.shape.sweeps[self.sweep].looped.counter);
        let places = tile.range(self.sweep, &step.into());
        let lowest = [(step, &tile.steps), (place, &places)].into_iter().try_fold(
            Poly::of(&self.looped.end),
            |end, (counter, (first, last))| {
                let slope = end.linear_in(counter)?.0.as_constant()?;
                Some(end.with_var(counter, &if slope > 0 { first.clone() } else { last - 1 }))
            },
        );
        let corner = least(&tile.steps.0, places.0);
        lowest.map_or(Vec::new(), |lowest| vec![lowest.clone(), least(lowest, corner)])
    }

    fn is_element(&self, stmt: &Stmt) -> bool {
        self.element.as_ref().is_some_and(|(element, held)| match stmt {
            Stmt::Assign(_, value) => value.as_load() == Some(element) && value.ty() == held.ty,
            _ => matches!(stmt, Stmt::Store(..)),
        })
    }

    /// The code at a place up to some iteration of the loop. It stores nothing.
    fn early(&self, stop: &Poly) -> Vec<Stmt> {
        let (mut stmts, mut looped) = (self.before.to_vec(), For { end: stop.expr(), ..self.looped.clone() });
        if let Some((access, held)) = &self.element {
            stmts.push(Stmt::Assign(*held, Expr::load(held.ty, access.clone())));
            visit::statements_mut(&mut looped.body, &mut |stmt| match stmt {
                _ if !self.is_element(stmt) => {}
                Stmt::Store(_, value) => *stmt = Stmt::Assign(*held, value.clone()),
                _ => *stmt = Stmt::Assign(stmt.defines()[0], (*held).into()),
            });
        }
        stmts.push(Stmt::For(looped));
        stmts
    }

    /// Whether all that [`Self::early`] reads is final before the tile starts.
    fn is_settled(&self, tile: &Tile, all: &[Touch], stop: &Poly) -> bool {
        let (shape, step) = (tile.shape, Poly::from(tile.shape.steps.counter));
        let own = &shape.sweeps[self.sweep].looped;
        let in_loop = |touch: &Touch| touch.loops.get(2).is_some_and(|it| it.0 == self.looped.counter);
        let is_before = |touch: &Touch| self.before.iter().any(|stmt| stmt == touch.stmt);
        // The element is fetched whether or not the loop reads it.
        let reads = all.iter().filter(|it| is_in(it, own) && (in_loop(it) || is_before(it)));
        let in_tile = |sweep: usize| {
            let ((from, to), place) = (tile.range(sweep, &step), Poly::from(shape.sweeps[sweep].looped.counter));
            vec![&step - &tile.steps.0, &tile.steps.1 - &step - 1, &place - from, to - place - 1]
        };
        let is_stale = |read: &Touch, store: &Touch, sweep: usize| {
            let orders = |twin: &dyn Fn(&Poly) -> Poly| {
                let (steps, places) = (twin(&step) - &step, twin(&own.counter.into()) - own.counter);
                let same_step = |more: Vec<Poly>| [vec![-&steps, steps.clone()], more].concat();
                let is_own_store = in_loop(store) && in_loop(read) && !self.is_element(read.stmt);
                let within = match sweep.cmp(&self.sweep) {
                    std::cmp::Ordering::Less => Some(same_step(Vec::new())),
                    std::cmp::Ordering::Equal => Some(same_step(vec![places - i128::from(!is_own_store)])),
                    std::cmp::Ordering::Greater => None,
                };
                [Some(vec![&steps - 1]), within]
            };
            (0..2).any(|case| {
                let facts = |twin: &dyn Fn(&Poly) -> Poly| {
                    let mut of_read = in_tile(self.sweep);
                    of_read.extend(in_loop(read).then(|| stop - self.looped.counter - 1));
                    let order = orders(twin)[case].take().unwrap_or_else(|| vec![Poly::from(-1)]);
                    [in_tile(sweep), of_read.iter().map(twin).collect(), order].concat()
                };
                Question::when(store, read, facts).is_some_and(|mut question| question.settle(None).is_none())
            })
        };
        !reads.into_iter().any(|read| {
            shape.sweeps.iter().enumerate().any(|(sweep, it)| {
                all.iter().any(|store| store.writes && is_in(store, &it.looped) && is_stale(read, store, sweep))
            })
        })
    }
}
