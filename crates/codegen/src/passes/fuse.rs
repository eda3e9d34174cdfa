//! Fusing neighbouring inner loops, where the whole is still parallel.

use loopcast_analysis::rewrite::substitute_in;
use loopcast_ir::{For, Stmt};

use super::independent::is_independent;
use crate::kernel::Kernel;
use crate::loops::{is_parallel, weight};
use crate::pipeline::Context;
use crate::place::Place;

/// A larger body would run out of registers.
const HEAVIEST: usize = 400;

pub fn neighbours(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |mut it, place| {
            fuse_in(&mut it, place, cx);
            vec![Stmt::For(it)]
        });
    });
}

fn fuse_in(outer: &mut For, place: &Place, cx: &mut Context) {
    for at in (1..outer.body.len()).rev() {
        let [Stmt::For(first), Stmt::For(second)] = &outer.body[at - 1..=at] else { continue };
        if (&first.start, &first.end) != (&second.start, &second.end) || weight(&outer.body[at - 1..=at]) > HEAVIEST {
            continue;
        }
        let mut here = place.inside_loop(outer);
        outer.body[..at - 1].iter().for_each(|stmt| here.scope.pass(stmt));
        let lives = here.live.after_each(&outer.body);
        let after = |at: usize| Place { live: lives[at].clone(), ..here.clone() };
        let mut rest = second.body.clone();
        substitute_in(&mut rest, second.counter, &first.counter.into());
        let fused = For { body: [first.body.clone(), rest].concat(), ..first.clone() };
        let each_is_parallel = is_parallel(first, &after(at - 1)) && is_parallel(second, &after(at));
        if each_is_parallel && is_parallel(&fused, &after(at)) && is_independent(&fused, &after(at), cx) {
            cx.note(&second.origin, "fused with the loop before it");
            let origin =
                if weight(&second.body) > weight(&first.body) { &second.origin } else { &first.origin }.clone();
            outer.body.splice(at - 1..=at, [Stmt::For(For { origin, launch: Some(0), ..fused })]);
        }
    }
}
