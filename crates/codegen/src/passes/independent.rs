//! Marks the inner loops whose iterations share no memory. Later passes keep the marks true.

use loopcast_analysis::independence;
use loopcast_ir::{For, Stmt};

use crate::kernel::Kernel;
use crate::pipeline::Context;
use crate::place::Place;

pub fn mark(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |it, place| {
            let launch = it.launch.or_else(|| is_independent(&it, place, cx).then_some(0));
            vec![Stmt::For(For { launch, ..it })]
        });
    });
}

/// Whether the iterations of a loop that has no mark yet share nothing but reductions in variables.
pub fn is_independent(it: &For, place: &Place, cx: &Context) -> bool {
    // Whether a sum may be reordered is asked again when it matters.
    independence(&cx.function, &place.scope, it, &place.live.after, loopcast_ir::MathMode::Fast).is_some()
}
