//! Copying rows into private arrays before a loop gets lanes.
//!
//! With lanes, a private array holds whole vectors side by side, and a copy between it and rows becomes a block
//! transpose. So these copies pack a panel that is used many times, and take the place of gathers and scatters.

use std::collections::BTreeSet;

use loopcast_analysis::Region;
use loopcast_analysis::rewrite::{has_loop, may_trap, substitute};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::loops::{header, is_entered, length};
use crate::memory::{Site, all_of, any_of, change_accesses, may_leave, sites};
use crate::place::Place;
use crate::sizes::Sizes;

/// Lanes that are further apart than this many elements cannot be sorted by shuffles.
const SHORT_STRIDE: i128 = 8;
/// The columns that are transposed at a time.
const BLOCK_COLUMNS: i128 = 32;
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
        let (at, value) = (function.var("at", Scalar::Index), function.var("moved", self.element));
        let shared = self.access.map(|operand| substitute(operand, self.walk.counter, &at.into()));
        let (from, to) = if inwards { (shared, self.in_copy(at)) } else { (self.in_copy(at), shared) };
        let body = vec![Stmt::Assign(value, Expr::load(self.element, from)), Stmt::Store(to, value.into())];
        Stmt::For(For::new(at, self.walk.start.clone(), self.walk.end.clone(), body))
    }

    fn redirect(&self, body: &mut [Stmt]) {
        change_accesses(body, &mut |access, element| {
            if *access == self.access && element == self.element {
                *access = self.in_copy(self.walk.counter);
            }
        });
    }
}

/// Whether each lane of an access is in a row of its own.
pub fn is_scattered(site: &Site, lane: Var) -> bool {
    let is_far = |stride: Poly| stride.as_constant().is_none_or(|bytes| bytes.abs() > SHORT_STRIDE * site.bytes());
    site.element != Scalar::Ptr && site.stride(lane).is_some_and(is_far)
}

/// Packs the rows that each iteration of `lanes` reads several times. Returns the bytes that this takes for each lane.
pub fn pack(function: &mut Function, lanes: &mut For, place: &Place, sizes: &Sizes) -> Poly {
    let (own, all, regions) = (visit::assigned(&lanes.body), sites(&lanes.body), place.regions.with(&lanes.body));
    let is_fixed = |expr: &Expr| !may_trap(expr) && !expr.reads_any(|var| own.contains(&var) || var == lanes.counter);
    // For a site in a loop that is run again and again: that loop, and the condition that it is ever reached.
    let repeated = |site: &Site| {
        let (walk, _) = site.loops.split_last().filter(|(walk, outer)| walk.step == 1 && !outer.is_empty())?;
        let conditions = site.conditions.clone().filter(|all| all.iter().all(is_fixed))?;
        let follows_walk = !site.reads_any(|var| own.contains(&var) && var != walk.counter);
        let is_whole = is_fixed(&walk.start) && is_fixed(&walk.end) && !may_leave(&walk.body);
        (follows_walk && is_whole).then(|| (header(walk), all_of(conditions)))
    };
    let mut rows: Vec<(Row, Expr)> = Vec::new();
    for site in all.iter().filter(|site| site.offset.reads(lanes.counter) && site.element != Scalar::Ptr) {
        let alike: Option<Vec<_>> = all.iter().filter(|other| other.is_same_place(site)).map(repeated).collect();
        let Some(alike) = alike.filter(|alike| alike.iter().all(|(walk, _)| *walk == alike[0].0)) else { continue };
        let walk = &alike[0].0;
        let step = site.stride(walk.counter).map_or(0.0, |stride| sizes.value(&stride.expr()).abs());
        let pays = step > 0.0 && (is_scattered(site, lanes.counter) || step > 256.0);
        let is_written = all.iter().any(|other| other.writes && regions.may_meet(site, other));
        if pays && !is_written && rows.len() < MOST_ROWS && !rows.iter().any(|(row, _)| row.access == *site.access) {
            rows.push((Row::new(function, site, walk), any_of(alike.iter().map(|(_, test)| test.clone()))));
        }
    }
    let mut total = Poly::default();
    for (row, is_reached) in rows {
        let bytes = row.bytes(&length(&row.walk).with(Op::Max, &0.into()));
        row.redirect(&mut lanes.body);
        lanes.body.insert(0, Stmt::If(is_reached, vec![row.transfer(function, true)], Vec::new()));
        lanes.body = vec![Stmt::Local(row.copy, bytes.expr(), std::mem::take(&mut lanes.body))];
        total = total + bytes;
    }
    total
}

/// Runs innermost loops in blocks, where lanes would each walk along a row of their own. Returns whether there are any.
pub fn transpose_blocks(function: &mut Function, lanes: &mut For, place: &Place) -> bool {
    let (lane, mut found) = (lanes.counter, false);
    let mut data = visit::assigned(&lanes.body);
    visit::statements(&lanes.body, &mut |stmt| {
        if let Stmt::For(it) = stmt {
            data.remove(&it.counter);
        }
    });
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
    let is_plain = it.step == 1 && !has_loop(&it.body) && !may_leave(&it.body) && !is_entered(it).reads_any(varies);
    let all = sites(&it.body);
    let is_copy = all.len() == 2 && it.origin.0.is_none();
    (is_plain && !is_copy && !it.start.reads_any(varies)).then_some(())?;

    let block = function.var("block", Scalar::Index);
    let end = (Poly::from(block) + BLOCK_COLUMNS).with(Op::Min, &Poly::of(&it.end));
    let mut part = For { start: block.into(), end: end.expr(), ..it.clone() };
    let (mut before, mut after, mut rows) = (Vec::new(), Vec::new(), Vec::<Row>::new());
    for site in all.iter().filter(|site| is_scattered(site, lane) && !site.reads_any(|var| data.contains(&var))) {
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
