//! Which nests repay the time that it takes to build them.
//!
//! Most loops of a large program copy a few bytes or set up a small table. Code for all of them would take several times as
//! long to compile as the program does, and they would only pay for a call that declines.

use std::cmp::Reverse;

use loopcast_analysis::Plan;
use loopcast_analysis::cost::{TICKS_PER_CYCLE, scalar_ticks, ticks};
use loopcast_analysis::rewrite::has_loop;
use loopcast_analysis::symbolic::{Poly, Scope};
use loopcast_front::c::{Makeup, Outlined};
use loopcast_ir::{For, Op, Scalar, Stage, Stmt, visit};

/// A launch that cannot take more cycles gains nothing that shows, and one that is known to take more always does.
const SLIGHT_CYCLES: i128 = 4_000;
const AMPLE_CYCLES: i128 = 100_000;
/// A loop that is known to be shorter is as good as straight code.
const SHORT_TRIPS: i128 = 16;

/// A program of fewer tokens is built in a moment, whatever is done to it.
const SMALL_PROGRAM: usize = 3_000;
/// Any other file gets no more nests once their launches have this much code, in nodes. Each launch counts for some more.
const ALLOWANCE: usize = 250;
const EACH_LAUNCH: usize = 60;

/// Why a nest may gain, from the weakest reason up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    /// Loops are what its function is there for.
    Central,
    /// It does much with each element.
    Dense,
    Certain,
}

/// What a source file is like.
pub struct File {
    is_small_program: bool,
    is_mostly_nests: bool,
}

impl File {
    pub fn of(functions: &[Outlined], makeups: &[Makeup]) -> Self {
        let is_main = |it: &Outlined| it.definition.name == "main";
        let total = |counts: &dyn Fn(&Outlined) -> bool, count: fn(&Makeup) -> usize| -> usize {
            functions.iter().zip(makeups).filter(|it| counts(it.0) && !it.1.is_unused).map(|it| count(it.1)).sum()
        };
        Self {
            is_small_program: functions.iter().any(is_main) && total(&|_| true, |it| it.tokens) < SMALL_PROGRAM,
            is_mostly_nests: 2 * total(&|it| !is_main(it), |it| it.in_nests)
                >= total(&|it| !is_main(it), |it| it.tokens),
        }
    }

    /// For each plan, with the makeup of its function, whether it is worth building.
    pub fn choose<'a>(&self, plans: impl Iterator<Item = (&'a Plan, &'a Makeup)>) -> Vec<bool> {
        let judged = Vec::from_iter(plans.map(|(plan, makeup)| (self.promise(plan, makeup), bulk(plan))));
        let mut order = Vec::from_iter(0..judged.len());
        order.sort_by_key(|at| Reverse(judged[*at].0));
        let (mut chosen, mut spent) = (vec![false; judged.len()], 0);
        for at in order {
            let (Some(promise), bulk) = judged[at] else { break };
            chosen[at] = promise == Promise::Certain || self.is_small_program || spent < ALLOWANCE;
            spent += bulk;
        }
        chosen
    }

    /// That of a plan's best launch.
    fn promise(&self, plan: &Plan, makeup: &Makeup) -> Option<Promise> {
        let is_central = self.is_small_program || self.is_mostly_nests && 2 * makeup.in_nests >= makeup.tokens;
        let is_stage = |it: &For| it.origin.0.as_ref().is_some_and(|site| site.stage != Stage::Proved);
        let has_stages = visit::any_statement(&plan.host.body, &mut |it| matches!(it, Stmt::For(it) if is_stage(it)));
        let mut best = None;
        Scope::default().walk(&plan.host.body, &mut |stmt, scope| {
            let Stmt::For(it @ For { launch: Some(_), .. }) = stmt else { return };
            let (least, most) = scope.range(&ticks(std::slice::from_ref(stmt), &scalar_ticks).expr());
            best = best.max(match () {
                () if least >= AMPLE_CYCLES * TICKS_PER_CYCLE => Some(Promise::Certain),
                () if most < SLIGHT_CYCLES * TICKS_PER_CYCLE => None,
                // Methods of several stages have much code, and need long loops to gain.
                () if has_stages && !self.is_small_program => None,
                () if reuses_data(it) || calls_maths(it) => Some(Promise::Dense),
                () => (is_central && !only_moves_data(it)).then_some(Promise::Central),
            });
        });
        best
    }
}

fn bulk(plan: &Plan) -> usize {
    let mut total = 0;
    visit::statements(&plan.host.body, &mut |stmt| {
        if let Stmt::For(For { launch: Some(_), body, .. }) = stmt {
            total += EACH_LAUNCH;
            visit::nodes(body, &mut |_| total += 1);
        }
    });
    total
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
