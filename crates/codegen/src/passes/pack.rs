//! Keeping the rows that a lane walks again and again in private arrays, for as long as its iteration lasts.
//!
//! With lanes, a private array holds whole vectors side by side. So this packs the panel of a matrix product, and
//! brings together the coefficients and state of a bank of filters.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::may_trap;
use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Region, Touch, may_meet, touches};
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use super::stage::{copy_loop, is_scattered};
use crate::loops::{header, length};
use crate::memory::{Site, all_of, any_of, change_accesses, may_leave, sites};
use crate::place::Place;
use crate::sizes::Sizes;

/// The most private arrays of one loop.
const MOST_PANELS: usize = 12;
/// A walk in steps of more bytes is slow even where the lanes are side by side.
const LONG_STEP: f64 = 256.0;

/// The elements that some accesses walk along, each in the innermost loop around it.
struct Row {
    /// Each access, with the counter of its loop.
    accesses: Vec<(Access, Var)>,
    element: Scalar,
    /// The offset of the first element, and the bytes from each to the next.
    first: Poly,
    stride: Poly,
    walk: For,
    /// The conditions under which it must be fetched beforehand, and written back afterwards.
    fetch: Option<Expr>,
    write_back: Option<Expr>,
}

/// Packs the rows that each iteration of `lanes` walks several times. Returns the bytes that this takes for each lane.
pub fn rows(function: &mut Function, lanes: &mut For, place: &Place, sizes: &Sizes) -> Poly {
    let mut total = Poly::default();
    for fields in records(repeated_rows(function, lanes, place, sizes)).into_iter().take(MOST_PANELS) {
        let panel = Panel { copy: function.var("packed", Scalar::Ptr), fields };
        let bytes = panel.count().with(Op::Max, &0.into()) * panel.pitch();
        panel.redirect(&mut lanes.body);
        let (before, after) = (panel.transfer(function, true), panel.transfer(function, false));
        let body = [before, std::mem::take(&mut lanes.body), after].concat();
        lanes.body = vec![Stmt::Local(panel.copy, bytes.expr(), body)];
        total = total + bytes;
    }
    total
}

fn repeated_rows(function: &Function, lanes: &For, place: &Place, sizes: &Sizes) -> Vec<Row> {
    let (own, all, regions) = (visit::assigned(&lanes.body), sites(&lanes.body), place.regions.with(&lanes.body));
    let is_positive = |it: &Expr| it.scalar() == Scalar::Index && place.scope.proves(&(Poly::of(it) - 1));
    let is_safe = |expr: &Expr| {
        !expr.any(&mut |node| matches!(node.as_op(), Some((Op::Div | Op::Rem | Op::FloorDiv, [_, by])) if may_trap(node) && !is_positive(by)))
    };
    let is_fixed = |expr: &Expr| is_safe(expr) && !expr.reads_any(|var| own.contains(&var) || var == lanes.counter);
    let row_of = |site: &Site| {
        let walk = site.loops.last().filter(|walk| walk.step == 1 && is_fixed(&walk.start) && is_fixed(&walk.end))?;
        let follows_walk = !site.reads_any(|var| own.contains(&var) && var != walk.counter);
        (follows_walk && site.offset.reads(lanes.counter) && site.element != Scalar::Ptr).then_some(())?;
        let (first, stride) = (site.offset.with_var(walk.counter, &Poly::of(&walk.start)), site.stride(walk.counter)?);
        Some((site.access.view.clone(), site.element, first, stride, walk.start.clone(), walk.end.clone()))
    };
    let keys: Vec<_> = all.iter().map(row_of).collect();
    let exact = LazyCell::new(|| touches(function, &place.scope, lanes));
    let (mut rows, mut seen) = (Vec::new(), BTreeSet::new());
    for (site, key) in all.iter().zip(&keys) {
        let Some((_, element, first, stride, ..)) = key.clone().filter(|key| seen.insert(key.clone())) else {
            continue;
        };
        let (alike, others): (Vec<_>, Vec<_>) = all.iter().zip(&keys).partition(|(_, other)| *other == key);
        let [alike, others] = [alike, others].map(|it| Vec::from_iter(it.into_iter().map(|(site, _)| site)));
        let step = sizes.value(&stride.expr()).abs();
        let pays = step > 0.0 && (is_scattered(site, lanes.counter) || step > LONG_STEP);
        if !pays || alike.iter().all(|site| site.loops.len() < 2) {
            continue;
        }
        // Each element needs a place of its own, and the stores wait until the iteration ends.
        let is_apart = |sign: i128| place.scope.proves(&(&stride * sign - site.bytes()));
        let may_wait = || (is_apart(1) || is_apart(-1)) && !may_leave(&lanes.body);
        let touch = |site: &Site| exact.iter().find(|it| std::ptr::eq(it.stmt, site.stmt) && is_view(it));
        let are_apart = |a: &Site, b: &Site| {
            let is_proved = || touch(a).zip(touch(b)).is_some_and(|(a, b)| !may_meet(a, b));
            !(a.writes || b.writes) || !regions.may_meet(a, b) || (a.access.view == b.access.view && is_proved())
        };
        let is_in_the_way = |other: &&Site| alike.iter().any(|it| it.is_same_place(other) || !are_apart(it, other));
        if (alike.iter().any(|site| site.writes) && !may_wait()) || others.iter().any(is_in_the_way) {
            continue;
        }
        let Some((fetch, write_back)) = transfers(&alike, &is_fixed) else { continue };
        let walk_of = |site: &Site| header(site.loops[site.loops.len() - 1]);
        let accesses = alike.iter().map(|site| (site.access.clone(), walk_of(site).counter)).collect();
        rows.push(Row { accesses, element, first, stride, walk: walk_of(site), fetch, write_back });
    }
    rows
}

fn is_view(touch: &Touch) -> bool {
    matches!(touch.region, Region::View(_))
}

/// When a row with these accesses must be fetched, and written back. Both may only touch what the source would.
fn transfers(alike: &[&Site], is_fixed: &dyn Fn(&Expr) -> bool) -> Option<(Option<Expr>, Option<Expr>)> {
    let conditions = |site: &Site| {
        let all = site.conditions.as_ref().filter(|_| !site.loops.last().is_some_and(|walk| may_leave(&walk.body)))?;
        Some((BTreeSet::from_iter(all.iter().cloned()), site.writes))
    };
    let each: Vec<_> = alike.iter().map(|site| conditions(site)).collect::<Option<_>>()?;
    // The condition that some access walks the whole row, provided that no other is reached without one.
    let whole = |accesses: Vec<&BTreeSet<Expr>>| {
        let sure: Vec<_> = accesses.iter().filter(|all| all.iter().all(is_fixed)).collect();
        let is_covered = accesses.iter().all(|own| sure.iter().any(|all| all.is_subset(own)));
        is_covered.then(|| any_of(sure.iter().map(|all| all_of(all.iter().cloned()))))
    };
    let stores: Vec<_> = each.iter().filter(|(_, writes)| *writes).map(|(all, _)| all).collect();
    let write_back = if stores.is_empty() { None } else { Some(whole(stores)?) };
    let (first, is_store) = &each[0];
    let is_filled = *is_store && first.iter().all(is_fixed) && each.iter().all(|(all, _)| first.is_subset(all));
    let fetch = if is_filled { None } else { Some(whole(each.iter().map(|(all, _)| all).collect())?) };
    Some((fetch, write_back))
}

/// Brings together the rows that are all the fields of a row of records, in the order of their offsets.
fn records(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let (mut kinds, mut numbers) = (Vec::<Vec<Row>>::new(), BTreeMap::new());
    for row in rows {
        let (view, bounds) = (row.accesses[0].0.view.clone(), (row.walk.start.clone(), row.walk.end.clone()));
        let kind = (view, row.element, &row.first - row.first.constant(), row.stride.clone(), bounds);
        let number = *numbers.entry(kind).or_insert(kinds.len());
        kinds.resize_with(kinds.len().max(number + 1), Vec::new);
        kinds[number].push(row);
    }
    let panels = |mut fields: Vec<Row>| {
        fields.sort_by_key(|row| row.first.constant());
        let size = i128::from(fields[0].element.bits() / 8);
        let is_dense = fields.windows(2).all(|pair| &pair[0].first + size == pair[1].first)
            && fields[0].stride == (size * fields.len() as i128).into();
        if is_dense { vec![fields] } else { fields.into_iter().map(|row| vec![row]).collect() }
    };
    kinds.into_iter().flat_map(panels).collect()
}

/// A private array, which holds one element of each field, then the next of each, and so on.
struct Panel {
    copy: Var,
    fields: Vec<Row>,
}

impl Panel {
    fn size(&self) -> i128 {
        (self.fields[0].element.bits() / 8).into()
    }

    fn pitch(&self) -> i128 {
        self.size() * self.fields.len() as i128
    }

    fn count(&self) -> Poly {
        length(&self.fields[0].walk)
    }

    fn redirect(&self, body: &mut [Stmt]) {
        for (field, row) in (0..).zip(&self.fields) {
            change_accesses(body, &mut |access, element| {
                if let Some((_, counter)) = row.accesses.iter().find(|it| it.0 == *access && element == row.element) {
                    let offset =
                        (Poly::from(*counter) - Poly::of(&row.walk.start)) * self.pitch() + field * self.size();
                    (access.view, access.offset) = (self.copy.into(), offset.expr());
                }
            });
        }
    }

    /// The copies in one direction: a single one if all fields go together, which lanes turn into a block transpose.
    fn transfer(&self, function: &mut Function, inwards: bool) -> Vec<Stmt> {
        let condition = |row: &Row| if inwards { row.fetch.clone() } else { row.write_back.clone() };
        let mut copy = |row: &Row, count: Poly, stride: Poly, first: i128, pitch: i128| {
            let (condition, at) = (condition(row)?, function.var("at", Scalar::Index));
            let shared = Access { offset: (&row.first + Poly::from(at) * stride).expr(), ..row.accesses[0].0.clone() };
            let own = Access::new(self.copy.into(), (Poly::from(at) * pitch + first).expr());
            let (from, to) = if inwards { (shared, own) } else { (own, shared) };
            let it = For::new(at, Expr::index(0), count.expr(), Vec::new());
            Some(Stmt::If(condition, vec![copy_loop(function, it, row.element, from, to)], Vec::new()))
        };
        let (first, size) = (&self.fields[0], self.size());
        if self.fields.len() > 1 && self.fields.iter().all(|row| condition(row) == condition(first)) {
            return Vec::from_iter(copy(first, self.count() * self.fields.len() as i128, size.into(), 0, size));
        }
        let each = |(field, row): (i128, &Row)| copy(row, self.count(), row.stride.clone(), field * size, self.pitch());
        (0..).zip(&self.fields).filter_map(each).collect()
    }
}
