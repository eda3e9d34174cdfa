//! Cutting a loop whose body is one long chain of operations into several loops, which run block by block.
//!
//! A core overlaps iterations only as far as it can look ahead. In a cascade of filters it sees one iteration, and waits
//! for each result. With a loop for each part of the cascade it sees several, and each part's state fits the registers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use loopcast_analysis::rewrite::{has_loop, remove_dead_code, rename};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use super::stage::{BLOCK_COLUMNS, data_of};
use crate::loops::{header, is_entered, length};
use crate::memory::{may_leave, sites};
use crate::place::Place;

/// The most values that may cross a cut.
const MOST_CROSSING: usize = 2;
/// The most places that are tried.
const MOST_CUTS: usize = 24;
/// The cycles of each iteration that a further loop costs, and each value that passes to it.
const LOOP: f64 = 1.0;
const CROSSING: f64 = 1.5;

/// The cycles that one iteration of a loop takes.
pub type Price<'a> = &'a mut dyn FnMut(For) -> f64;

/// Cuts the innermost loops of `lanes` where that takes less than a share of the time. Returns whether any was cut.
pub fn cut(function: &mut Function, lanes: &mut For, place: &Place, share: f64, price: Price) -> bool {
    let (lane, data, mut found) = (lanes.counter, data_of(lanes), false);
    place.inside_loop(lanes).loops_outwards(&mut lanes.body, &mut |it, place| {
        let varies = |expr: &Expr| expr.reads_any(|var| var == lane || data.contains(&var));
        let is_plain = it.step == 1 && !has_loop(&it.body) && !may_leave(&it.body) && it.origin.0.is_some();
        let is_uniform = !varies(&is_entered(&it)) && !varies(&it.start) && !varies(&it.end);
        let chain = (is_plain && is_uniform).then(|| Chain::new(&it, place));
        let stmts = chain.and_then(|chain| Some(chain.in_loops(function, &chain.best_parts(share, price)?)));
        found |= stmts.is_some();
        stmts.unwrap_or_else(|| vec![Stmt::For(it)])
    });
    found
}

/// The variables that some statements read or set.
fn touched(stmts: &[Stmt]) -> BTreeSet<Var> {
    &visit::read(stmts) | &visit::assigned(stmts)
}

struct Chain<'a> {
    it: &'a For,
    place: &'a Place,
    /// What follows from the counter alone. Each part works it out for itself.
    repeated: Vec<Stmt>,
    /// The rest of the body.
    links: Vec<Stmt>,
    /// The variables that are needed before each link, and after the last.
    needed: Vec<BTreeSet<Var>>,
}

impl<'a> Chain<'a> {
    fn new(it: &'a For, place: &'a Place) -> Self {
        let live = place.inside_loop(it).live;
        let (mut changing, once) = (visit::assigned(&it.body), super::hoist::set_once(it));
        let (repeated, links): (Vec<_>, Vec<_>) = it.body.iter().cloned().partition(|stmt| match stmt {
            Stmt::Assign(var, value) if once.contains(var) && !value.loads() => {
                !value.reads_any(|input| changing.contains(&input)) && changing.remove(var)
            }
            _ => false,
        });
        let after_each = live.after_each(&links).into_iter().map(|live| live.after);
        let needed = [live.before(&links)].into_iter().chain(after_each).collect();
        Self { it, place, repeated, links, needed }
    }

    /// The values that earlier links hand to these.
    fn inputs(&self, part: Range<usize>) -> BTreeSet<Var> {
        &(&self.needed[part.start] & &visit::assigned(&self.links[..part.start])) & &touched(&self.links[part])
    }

    /// How many values cross a cut before a link, if nothing passes back over it.
    fn crossing(&self, at: usize) -> Option<usize> {
        let (before, after) = self.links.split_at(at);
        let values = self.inputs(at..self.links.len());
        let is_storable = |var: &Var| !matches!(var.ty.scalar, Scalar::Bool | Scalar::Index | Scalar::Ptr);
        (values.len() <= MOST_CROSSING && values.iter().all(is_storable)).then_some(())?;
        (&self.needed[0] & &visit::assigned(after)).is_disjoint(&touched(before)).then_some(())?;
        let (regions, later) = (self.place.regions.with(&self.it.body), sites(after));
        let meets =
            sites(before).iter().any(|a| later.iter().any(|b| (a.writes || b.writes) && regions.may_meet(a, b)));
        (!meets).then_some(values.len())
    }

    /// The quickest way to cut the links, if it takes less than a share of the time of the whole.
    fn best_parts(&self, share: f64, price: Price) -> Option<Vec<Range<usize>>> {
        let (count, mut cuts) = (self.links.len(), Vec::new());
        cuts.extend((1..count).filter_map(|at| Some((self.crossing(at)?, at))));
        cuts.sort_unstable();
        cuts.truncate(MOST_CUTS);
        cuts.first()?;
        let ends: BTreeMap<usize, usize> =
            cuts.into_iter().map(|(values, at)| (at, values)).chain([(count, 0)]).collect();
        let mut cycles = |part: Range<usize>| price(For { body: self.links[part].to_vec(), ..header(self.it) });
        // For each cut: the least cycles up to it, and the cut before it on that way.
        let mut best = BTreeMap::from([(0, (0.0, 0))]);
        for (end, values) in ends {
            let ways = best.iter().map(|(start, (before, _))| (before + cycles(*start..end), *start));
            let (total, start) = ways.min_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0))?;
            best.insert(end, (total + LOOP + CROSSING * values as f64, start));
        }
        let starts = std::iter::successors(Some(count), |end| (*end > 0).then(|| best[end].1));
        let mut parts: Vec<_> = starts.filter(|end| *end > 0).map(|end| best[&end].1..end).collect();
        parts.reverse();
        (parts.len() > 1 && best[&count].0 < share * cycles(0..count)).then_some(parts)
    }

    fn in_loops(&self, function: &mut Function, parts: &[Range<usize>]) -> Vec<Stmt> {
        let (it, block) = (self.it, function.var("block", Scalar::Index));
        let is_one_block = self.place.scope.proves(&(-length(it) + BLOCK_COLUMNS));
        let end = (Poly::from(block) + BLOCK_COLUMNS).with(Op::Min, &Poly::of(&it.end)).expr();
        let range = if is_one_block { header(it) } else { For { start: block.into(), end, ..header(it) } };

        let inputs: Vec<_> = parts.iter().map(|part| self.inputs(part.clone())).collect();
        let crossing: BTreeSet<Var> = inputs.iter().flatten().copied().collect();
        let arrays: BTreeMap<_, _> =
            crossing.into_iter().map(|var| (var, function.var_like(var, Scalar::Ptr))).collect();
        let bytes = |var: &Var| i128::from(var.ty.scalar.bits() / 8);
        let slot = |var: &Var| {
            Access::new(arrays[var].into(), ((Poly::from(it.counter) - Poly::of(&range.start)) * bytes(var)).expr())
        };
        let mut stmts = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            let links = &self.links[part.clone()];
            let loads = inputs[number].iter().map(|var| Stmt::Assign(*var, Expr::load(var.ty, slot(var))));
            let outputs = &(&visit::assigned(links) & &self.needed[part.end])
                & &inputs[number + 1..].iter().flatten().copied().collect();
            let stores = outputs.iter().map(|var| Stmt::Store(slot(var), (*var).into()));
            let body = self.repeated.iter().cloned().chain(loads).chain(links.iter().cloned()).chain(stores).collect();
            stmts.push(Stmt::For(For { body, ..header(&range) }));
            rename(function, &mut stmts[number..], &BTreeSet::from([it.counter]));
        }
        if !is_one_block {
            stmts = vec![Stmt::For(For {
                counter: block,
                step: BLOCK_COLUMNS as i64,
                body: stmts,
                launch: None,
                ..header(it)
            })];
        }
        remove_dead_code(&mut stmts, &self.place.live);
        let wrap = |body, (var, array): (&Var, &Var)| {
            vec![Stmt::Local(*array, Poly::from(bytes(var) * BLOCK_COLUMNS).expr(), body)]
        };
        arrays.iter().fold(stmts, wrap)
    }
}
