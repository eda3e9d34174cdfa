//! Arithmetic on 64 bytes at once lowers a core's clock for a while, and so slows down whatever runs next.

use std::collections::BTreeSet;
use std::slice::from_ref;

use loopcast_analysis::Plan;
use loopcast_analysis::rewrite::has_loop;
use loopcast_ir::{For, Stmt, visit};

use super::estimate;
use crate::Isa;
use crate::loops::header;
use crate::sizes::Sizes;

/// The launches that take turns with a sequential loop which is slower than they are even without lanes.
pub fn launches_beside_slower_loops(plan: &Plan, isa: Isa) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    visit::statements(&plan.host.body, &mut |stmt| {
        let Stmt::Loop(_, steps) = stmt else { return };
        let (launches, mut sequential) = (launches_in(steps), Vec::new());
        for step in steps.iter().filter(|step| launches_in(from_ref(step)).is_empty()) {
            visit::statements(from_ref(step), &mut |stmt| {
                sequential.extend(if let Stmt::Loop(_, body) = stmt { Some(body) } else { None })
            });
        }
        let is_outlasted = |(number, launch): &(usize, &For)| {
            let sizes = Sizes::of(launch, plan.launches[*number].range);
            let cycles = |body: &[Stmt]| {
                estimate::iteration(&For { body: body.to_vec(), ..header(launch) }, &sizes, isa, plan.math)
            };
            let is_slower = |body: &&Vec<Stmt>| ends_alike(body, launch) && cycles(body) > cycles(&launch.body);
            !has_loop(&launch.body) && sequential.iter().any(is_slower)
        };
        if isa == Isa::Avx512 && launches.iter().all(is_outlasted) {
            found.extend(launches.iter().map(|(number, _)| number));
        }
    });
    found
}

/// Whether a loop's first test reads a variable that bounds a launch, so that both are likely to be as long.
fn ends_alike(body: &[Stmt], launch: &For) -> bool {
    matches!(body.first(), Some(Stmt::If(test, ..)) if test.reads_any(|var| launch.end.reads(var)))
}

fn launches_in(body: &[Stmt]) -> Vec<(usize, &For)> {
    let mut found = Vec::new();
    visit::statements(body, &mut |stmt| {
        if let Stmt::For(it @ For { launch: Some(number), .. }) = stmt {
            found.push((*number, it));
        }
    });
    found
}
