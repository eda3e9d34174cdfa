//! Brings together the accesses to neighbouring fields of an element that the data picks, so that lanes can move them as rows.

use std::collections::BTreeSet;

use loopcast_analysis::are_interleaved;
use loopcast_ir::{Stmt, Var, visit};

use crate::kernel::Kernel;
use crate::memory::{Regions, Site};
use crate::pipeline::Context;

/// Longer lists are left as they are, since each statement is compared with many.
const LONGEST: usize = 1500;

pub fn together(kernel: &mut Kernel, _: &mut Context) {
    let (regions, mut data) = (kernel.place().regions, BTreeSet::new());
    visit::statements(&kernel.body, &mut |stmt| match stmt {
        Stmt::Assign(var, value) if value.loads() || value.reads_any(|it| data.contains(&it)) => _ = data.insert(*var),
        _ => {}
    });
    visit::statements_mut(&mut kernel.body, &mut |stmt| {
        for body in stmt.bodies_mut().into_iter().filter(|body| body.len() <= LONGEST) {
            let is_plain = |stmt: &Stmt| matches!(stmt, Stmt::Assign(..) | Stmt::Store(..) | Stmt::Assume(_));
            body.split_mut(|stmt| !is_plain(stmt)).for_each(|run| gather_all(run, &regions, &data));
        }
    });
}

fn gather_all(run: &mut [Stmt], regions: &Regions, data: &BTreeSet<Var>) {
    let mut at = 0;
    while at < run.len() {
        at += gather(&mut run[at..], regions, data);
    }
}

/// Joins the first statement's neighbours to it, if it has any. Returns how many statements need no second look.
fn gather(run: &mut [Stmt], regions: &Regions, data: &BTreeSet<Var>) -> usize {
    let Some(first) = Site::of(&run[0]).filter(|site| site.offset.reads_any(|var| data.contains(&var))) else {
        return 1;
    };
    let mut members = vec![(0, 0)];
    for (at, stmt) in run.iter().enumerate().skip(1) {
        if stmt.defines().iter().any(|var| first.reads_any(|input| input == *var)) {
            break;
        }
        let is_alike =
            |it: &Site| (&it.access.view, it.element, it.writes) == (&first.access.view, first.element, first.writes);
        let gap = Site::of(stmt).filter(is_alike).and_then(|it| (&it.offset - &first.offset).as_constant());
        members.extend(gap.filter(|gap| gap.abs() <= 64 && members.iter().all(|it| it.0 != *gap)).map(|gap| (gap, at)));
    }
    let end = members[members.len() - 1].1 + 1;
    let is_member = |at: usize| members.iter().any(|it| it.1 == at);
    // What a later member needs goes before all of them, unless it needs an earlier one.
    let mut needed = Vec::from_iter((0..end).map(is_member));
    for earlier in (0..end).rev() {
        let mut waiting =
            (earlier + 1..end).filter(|&later| needed[later] && must_precede(&run[earlier], &run[later], regions));
        match (is_member(earlier), waiting.next().is_some()) {
            (true, true) => return 1,
            (false, is_needed) => needed[earlier] = is_needed,
            _ => {}
        }
    }
    let others = |are_needed: bool| Vec::from_iter((0..end).filter(|&at| !is_member(at) && needed[at] == are_needed));
    let (before, after) = (others(true), others(false));
    members.sort_unstable();
    let order = before.iter().chain(members.iter().map(|it| &it.1)).chain(&after);
    let sorted = Vec::from_iter(order.map(|&at| run[at].clone()));
    run[..end].clone_from_slice(&sorted);
    gather_all(&mut run[..before.len()], regions, data);
    before.len() + members.len()
}

fn must_precede(earlier: &Stmt, later: &Stmt, regions: &Regions) -> bool {
    let uses =
        |stmt: &Stmt, var: &Var| stmt.defines().contains(var) || stmt.expressions().iter().any(|it| it.reads(*var));
    let sets_for = |a: &Stmt, b: &Stmt| a.defines().iter().any(|var| uses(b, var));
    let may_meet = |(a, b): (Site, Site)| {
        let are_fields =
            a.access.view == b.access.view && are_interleaved([(&a.offset, a.bytes()), (&b.offset, b.bytes())]);
        (a.writes || b.writes) && regions.may_meet(&a, &b) && !are_fields
    };
    sets_for(earlier, later) || sets_for(later, earlier) || Site::of(earlier).zip(Site::of(later)).is_some_and(may_meet)
}
