//! Copying rows into private arrays, block by block, before a loop gets lanes.
//!
//! With lanes, a private array holds whole vectors side by side, and a copy between it and rows becomes a block
//! transpose. So these copies take the place of gathers and scatters.

use std::collections::BTreeSet;

use loopcast_analysis::Region;
use loopcast_analysis::rewrite::substitute;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::loops::{header, is_entered};
use crate::memory::{Site, change_accesses, may_leave, sites};
use crate::place::Place;

/// Lanes that are further apart than this many elements cannot be sorted by shuffles.
pub const SHORT_STRIDE: i128 = 8;
/// The columns that are transposed at a time.
pub const BLOCK_COLUMNS: i128 = 32;
/// The most rows that one loop may have in flight.
const MOST_ROWS: usize = 8;

/// The elements that an access walks along in one loop.
struct Row {
    access: Access,
    element: Scalar,
    walk: For,
    /// The private array.
    copy: Var,
}

impl Row {
    fn new(function: &mut Function, site: &Site, walk: &For) -> Self {
        let copy = function.var("packed", Scalar::Ptr);
        Self { access: site.access.clone(), element: site.element, walk: header(walk), copy }
    }

    fn bytes(&self, count: &Poly) -> Poly {
        count * i128::from(self.element.bits() / 8)
    }

    fn in_copy(&self, counter: Var) -> Access {
        let offset = self.bytes(&(Poly::from(counter) - Poly::of(&self.walk.start)));
        Access { origin: self.access.origin.clone(), ..Access::new(self.copy.into(), offset.expr()) }
    }

    fn transfer(&self, function: &mut Function, inwards: bool) -> Stmt {
        let at = function.var("at", Scalar::Index);
        let shared = self.access.map(|operand| substitute(operand, self.walk.counter, &at.into()));
        let (from, to) = if inwards { (shared, self.in_copy(at)) } else { (self.in_copy(at), shared) };
        copy_loop(
            function,
            For::new(at, self.walk.start.clone(), self.walk.end.clone(), Vec::new()),
            self.element,
            from,
            to,
        )
    }

    fn redirect(&self, body: &mut [Stmt]) {
        change_accesses(body, &mut |access, element| {
            if *access == self.access && element == self.element {
                *access = self.in_copy(self.walk.counter);
            }
        });
    }
}

/// Fills a loop with a copy, in the form that lanes turn into a block transpose.
pub fn copy_loop(function: &mut Function, it: For, element: Scalar, from: Access, to: Access) -> Stmt {
    let value = function.var("moved", element);
    Stmt::For(For { body: vec![Stmt::Assign(value, Expr::load(element, from)), Stmt::Store(to, value.into())], ..it })
}

/// The variables that a loop sets, but for counters.
pub fn data_of(it: &For) -> BTreeSet<Var> {
    let mut data = visit::assigned(&it.body);
    visit::statements(&it.body, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            data.remove(&inner.counter);
        }
    });
    data
}

/// Whether each lane of an access is in a row of its own.
pub fn is_scattered(site: &Site, lane: Var) -> bool {
    let is_far = |stride: Poly| stride.as_constant().is_none_or(|bytes| bytes.abs() > SHORT_STRIDE * site.bytes());
    site.element != Scalar::Ptr && site.stride(lane).is_some_and(is_far)
}

/// Runs inner loops in blocks, where lanes would each walk along a row of their own. Returns whether there are any.
pub fn transpose_blocks(function: &mut Function, lanes: &mut For, place: &Place) -> bool {
    let (lane, data, mut found) = (lanes.counter, data_of(lanes), false);
    let place = Place { regions: place.regions.with(&lanes.body), ..place.clone() };
    visit::expand(&mut lanes.body, &mut |stmt| match &stmt {
        Stmt::For(it) if let Some(stmts) = in_blocks(function, it, lane, &data, &place) => {
            found = true;
            stmts
        }
        _ => vec![stmt],
    });
    found
}

fn in_blocks(function: &mut Function, it: &For, lane: Var, data: &BTreeSet<Var>, place: &Place) -> Option<Vec<Stmt>> {
    let varies = |var: Var| var == lane || data.contains(&var);
    let is_plain = it.step == 1 && !may_leave(&it.body) && !is_entered(it).reads_any(varies);
    let all = sites(&it.body);
    let is_copy = all.len() == 2 && it.origin.0.is_none();
    (is_plain && !is_copy && !it.start.reads_any(varies)).then_some(())?;

    let block = function.var("block", Scalar::Index);
    let end = (Poly::from(block) + BLOCK_COLUMNS).with(Op::Min, &Poly::of(&it.end));
    let mut part = For { start: block.into(), end: end.expr(), ..it.clone() };
    let (mut before, mut after, mut rows) = (Vec::new(), Vec::new(), Vec::<Row>::new());
    let is_own = |site: &&Site| site.loops.is_empty() && !site.reads_any(|var| data.contains(&var));
    for site in all.iter().filter(is_own).filter(|site| is_scattered(site, lane)) {
        let (alike, others): (Vec<_>, Vec<_>) = all.iter().partition(|other| other.is_same_place(site));
        let always = |site: &Site| site.conditions.as_ref().is_some_and(Vec::is_empty);
        let is_written = alike.iter().any(|site| site.writes);
        // Two views may be one array, but then every element is loaded before it is stored, which stays so.
        let is_in_order = |other: &Site| {
            let place_of = |site: &Site| all.iter().position(|it| std::ptr::eq(it.stmt, site.stmt));
            let comes_first = |load: &Site, store: &Site| !load.writes && place_of(load) < place_of(store);
            matches!(place.regions.of(&other.access.view), Region::View(_))
                && other.access.view != site.access.view
                && alike
                    .iter()
                    .all(|own| comes_first(own, other) || comes_first(other, own) || !(own.writes || other.writes))
        };
        let is_alone =
            !others.iter().any(|it| (is_written || it.writes) && place.regions.may_meet(site, it) && !is_in_order(it));
        let is_whole = always(alike[0]) && (!is_written || alike.iter().any(|site| site.writes && always(site)));
        let is_new = rows.len() < MOST_ROWS && !rows.iter().any(|row| row.access == *site.access);
        if site.stride(it.counter) == Some(site.bytes().into()) && is_alone && is_whole && is_new {
            let row = Row::new(function, site, &part);
            before.extend((!alike[0].writes).then(|| row.transfer(function, true)));
            after.extend(is_written.then(|| row.transfer(function, false)));
            rows.push(row);
        }
    }
    rows.first()?;
    rows.iter().for_each(|row| row.redirect(&mut part.body));
    let body = [before, vec![Stmt::For(part)], after].concat();
    let blocks = For { counter: block, step: BLOCK_COLUMNS as i64, body, launch: None, ..header(it) };
    let wrap = |body, row: &Row| vec![Stmt::Local(row.copy, row.bytes(&BLOCK_COLUMNS.into()).expr(), body)];
    Some(rows.iter().fold(vec![Stmt::For(blocks)], wrap))
}
