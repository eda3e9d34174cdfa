//! Which nests repay the time that it takes to build them.
//!
//! Most loops of a large program copy a few bytes or set up a small table. Code for all of them would take several times as
//! long to compile as the program does, and they would only pay for a call that declines.

use loopcast_analysis::Plan;
use loopcast_analysis::cost::{TICKS_PER_CYCLE, scalar_ticks, ticks};
use loopcast_analysis::rewrite::has_loop;
use loopcast_analysis::symbolic::{Poly, Scope};
use loopcast_front::c::{Makeup, Outlined};
use loopcast_ir::{For, Op, Scalar, Stmt, visit};

/// A launch that cannot take more cycles gains nothing that shows, and one that is known to take more always does.
const SLIGHT_CYCLES: i128 = 4_000;
const AMPLE_CYCLES: i128 = 100_000;
/// A loop that is known to be shorter is as good as straight code.
const SHORT_TRIPS: i128 = 16;

/// A program of fewer tokens is built in a moment, whatever is done to it.
const SMALL_PROGRAM: usize = 3_000;

/// For each function, whether loops are what it is there for: it and its file are mostly loop nests, or it is in a small program.
pub fn which_are_central(functions: &[Outlined], makeups: &[Makeup]) -> Vec<bool> {
    let is_main = |it: &Outlined| it.definition.name == "main";
    let total = |counts: &dyn Fn(&Outlined) -> bool, count: fn(&Makeup) -> usize| -> usize {
        functions.iter().zip(makeups).filter(|it| counts(it.0) && !it.1.is_unused).map(|it| count(it.1)).sum()
    };
    let is_small_program = functions.iter().any(is_main) && total(&|_| true, |it| it.tokens) < SMALL_PROGRAM;
    let is_mostly_nests = 2 * total(&|it| !is_main(it), |it| it.in_nests) >= total(&|it| !is_main(it), |it| it.tokens);
    makeups.iter().map(|it| is_small_program || is_mostly_nests && 2 * it.in_nests >= it.tokens).collect()
}

/// Whether any launch of a plan is likely to gain.
pub fn is_promising(plan: &Plan, is_central: bool) -> bool {
    let mut found = false;
    Scope::default().walk(&plan.host.body, &mut |stmt, scope| {
        if let Stmt::For(it @ For { launch: Some(_), .. }) = stmt {
            let (least, most) = scope.range(&ticks(std::slice::from_ref(stmt), &scalar_ticks).expr());
            let gains = reuses_data(it) || calls_maths(it) || is_central && !only_moves_data(it);
            found |= least >= AMPLE_CYCLES * TICKS_PER_CYCLE || most >= SLIGHT_CYCLES * TICKS_PER_CYCLE && gains;
        }
    });
    found
}

fn is_long(it: &For) -> bool {
    (Poly::of(&it.end) - Poly::of(&it.start)).as_constant().is_none_or(|trips| trips >= SHORT_TRIPS)
}

/// Whether two long loops, one inside the other, read an element again and again, as a product or a filter does.
fn reuses_data(outer: &For) -> bool {
    visit::any_statement(&outer.body, &mut |stmt| {
        let Stmt::For(inner) = stmt else { return false };
        let mut is_reused = false;
        visit::nodes(&inner.body, &mut |node| {
            is_reused |=
                node.as_load().is_some_and(|it| it.offset.reads(inner.counter) && !it.offset.reads(outer.counter));
        });
        is_long(inner) && (is_long(outer) && is_reused || reuses_data(inner))
    })
}

fn calls_maths(it: &For) -> bool {
    let mut found = false;
    visit::nodes(&it.body, &mut |node| {
        found |= matches!(node.as_op(), Some((Op::Math(it), _)) if !it.is_instruction())
    });
    found
}

/// Whether a loop copies or fills one run of memory, which the C compiler does as well.
fn only_moves_data(it: &For) -> bool {
    let (mut computes, mut loads) = (false, 0);
    visit::nodes(&it.body, &mut |node| {
        loads += usize::from(node.as_load().is_some());
        computes |= node.as_op().is_some() && node.scalar() != Scalar::Index;
    });
    !computes && loads <= 1 && !has_loop(&it.body)
}
