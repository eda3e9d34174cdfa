//! Running a loop from its other end, so that its lanes need not be turned round after each load.

use loopcast_analysis::rewrite::{has_requirement, substitute_in};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Stmt};

use crate::kernel::Kernel;
use crate::loops::is_parallel;
use crate::memory::{Site, sites};
use crate::pipeline::Context;

pub fn backward_loops(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |mut it, place| {
            if walks_backwards(&it) && is_parallel(&it, place) && !has_requirement(&it.body) {
                let mirrored = Poly::of(&it.start) + Poly::of(&it.end) - 1 - it.counter;
                substitute_in(&mut it.body, it.counter, &mirrored.expr());
                cx.note(&it.origin, "reversed, so that it reads memory upwards");
            }
            vec![Stmt::For(it)]
        });
    });
}

/// Whether more of the most deeply nested accesses step one element down than one up.
fn walks_backwards(it: &For) -> bool {
    let all = sites(&it.body);
    let deepest = all.iter().map(|site| site.loops.len()).max();
    let stepping = |direction: i128| {
        let steps = |site: &&Site| site.stride(it.counter) == Some((direction * site.bytes()).into());
        all.iter().filter(|site| Some(site.loops.len()) == deepest).filter(steps).count()
    };
    stepping(-1) > stepping(1)
}
