//! Moving neighbouring elements together, where each lane has a record of its own, such as a struct or a short row.
//!
//! A run of loads or stores goes through a private array. With lanes, the copy becomes a block transpose, which takes
//! the place of one gather or scatter for each element.

use std::collections::BTreeMap;

use loopcast_analysis::Region;
use loopcast_analysis::rewrite::has_loop;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Function, Scalar, Stmt, Var};

use super::stage::{copy_loop, data_of};
use crate::memory::{Regions, Site, change_accesses, may_leave, sites};
use crate::place::Place;

/// The narrowest block that is transposed in registers.
pub const NARROWEST_BYTES: i128 = 16;
/// A longer run is cut, so that its array stays small.
const MOST_ELEMENTS: usize = 64;

/// Accesses of one kind to adjacent elements.
struct Run {
    /// That of the lowest element.
    first: Access,
    element: Scalar,
    writes: bool,
    count: i128,
    /// Their places in the list, each with the bytes from the lowest element.
    members: BTreeMap<usize, i128>,
}

/// Returns whether there is any such run in the body of `lanes`.
pub fn transpose(function: &mut Function, lanes: &mut For, place: &Place) -> bool {
    let (data, regions) = (data_of(lanes), place.regions.with(&lanes.body));
    let is_wanted = |site: &Site| {
        let is_apart = |stride: Poly| stride.as_constant().is_none_or(|bytes| bytes.abs() >= NARROWEST_BYTES);
        matches!(regions.of(&site.access.view), Region::View(_))
            && site.element != Scalar::Ptr
            && !site.reads_any(|var| data.contains(&var))
            && site.stride(lanes.counter).is_some_and(is_apart)
    };
    let (mut body, mut arrays) = (std::mem::take(&mut lanes.body), Vec::new());
    let mut in_list = |list: &mut Vec<Stmt>| {
        let is_barrier = |stmt: &Stmt| has_loop(std::slice::from_ref(stmt)) || may_leave(std::slice::from_ref(stmt));
        for straight in std::mem::take(list).chunk_by(|a, b| !is_barrier(a) && !is_barrier(b)) {
            let runs = runs(straight, &regions, &is_wanted);
            list.extend(through_arrays(function, straight, runs, &mut arrays));
        }
    };
    each_list(&mut body, &mut in_list);
    lanes.body =
        arrays.iter().fold(body, |body, (view, bytes)| vec![Stmt::Local(*view, Poly::from(*bytes).expr(), body)]);
    !arrays.is_empty()
}

fn each_list(body: &mut Vec<Stmt>, change: &mut impl FnMut(&mut Vec<Stmt>)) {
    body.iter_mut().flat_map(Stmt::bodies_mut).for_each(|inner| each_list(inner, change));
    change(body);
}

/// The runs among statements that always follow one another. Their loads may all be made at the first of them, and
/// their stores at the last.
fn runs(stmts: &[Stmt], regions: &Regions, is_wanted: &dyn Fn(&Site) -> bool) -> Vec<Run> {
    let mut kinds: BTreeMap<_, BTreeMap<i128, Vec<(usize, Site)>>> = BTreeMap::new();
    for (at, stmt) in stmts.iter().enumerate() {
        let Some(site) = Site::of(stmt).filter(is_wanted) else { continue };
        let past = if site.writes { &stmts[at + 1..] } else { &stmts[..at] };
        let is_in_the_way = |other: &Site| (site.writes || other.writes) && regions.may_overlap(&site, other);
        if !sites(past).iter().any(is_in_the_way) {
            let offset = site.offset.constant();
            let kind = (site.access.view.clone(), &site.offset - offset, site.element, site.writes);
            kinds.entry(kind).or_default().entry(offset).or_default().push((at, site));
        }
    }
    let mut runs = Vec::new();
    for ((_, _, element, writes), by_offset) in kinds {
        let (size, by_offset) = (i128::from(element.bits() / 8), Vec::from_iter(by_offset));
        for run in by_offset.chunk_by(|a, b| a.0 + size == b.0).flat_map(|run| run.chunks(MOST_ELEMENTS)) {
            let (lowest, first, count) = (run[0].0, run[0].1[0].1.access.clone(), run.len() as i128);
            let members =
                run.iter().flat_map(|(offset, alike)| alike.iter().map(move |(at, _)| (*at, offset - lowest)));
            if count * size >= NARROWEST_BYTES && count > 2 {
                runs.push(Run { first, element, writes, count, members: members.collect() });
            }
        }
    }
    runs
}

/// The statements with an array for each run, which is added to `arrays` with its size.
fn through_arrays(function: &mut Function, stmts: &[Stmt], runs: Vec<Run>, arrays: &mut Vec<(Var, i128)>) -> Vec<Stmt> {
    let mut groups: Vec<_> = stmts.iter().map(|stmt| vec![stmt.clone()]).collect();
    for Run { first, element, writes, count, members } in runs {
        let (array, at) = (function.var("record", Scalar::Ptr), function.var("at", Scalar::Index));
        let size = i128::from(element.bits() / 8);
        let own = |offset: Poly| Access::new(array.into(), offset.expr());
        for (member, offset) in &members {
            change_accesses(&mut groups[*member], &mut |access, _| *access = own((*offset).into()));
        }
        let step = Poly::from(at) * size;
        let shared = Access { offset: (Poly::of(&first.offset) + &step).expr(), ..first };
        let (from, to) = if writes { (own(step), shared) } else { (shared, own(step)) };
        let copy =
            copy_loop(function, For::new(at, Expr::index(0), Poly::from(count).expr(), Vec::new()), element, from, to);
        match (writes, members.keys().next().zip(members.keys().next_back())) {
            (true, Some((_, last))) => groups[*last].push(copy),
            (false, Some((first, _))) => groups[*first].insert(0, copy),
            (_, None) => unreachable!("a run has members"),
        }
        arrays.push((array, count * size));
    }
    groups.concat()
}
