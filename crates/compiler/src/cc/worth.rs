//! Which nests repay the time that it takes to build them.
//!
//! Most loops of a large program copy a few bytes or set up a small table. Code for all of them would take several times as
//! long to compile as the program does, and they would only pay for a call that declines.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use loopcast_analysis::cost::{TICKS_PER_CYCLE, scalar_ticks, ticks};
use loopcast_analysis::rewrite::has_loop;
use loopcast_analysis::symbolic::{Poly, Scope};
use loopcast_analysis::{Plan, Verdict};
use loopcast_front::c::{Makeup, Nest, Outlined};
use loopcast_ir::{Expr, For, MathMode, Op, Scalar, Stage, Stmt, visit};

use crate::generate::{self, InternalError, guarded};

/// A launch that cannot take more cycles gains nothing that shows, and one that is known to take more always does.
const SLIGHT_CYCLES: i128 = 4_000;
const AMPLE_CYCLES: i128 = 100_000;
/// The C compiler unrolls a loop that is known to be no longer, and keeps its data in registers.
const SHORT_TRIPS: i128 = 16;
/// A nest with no such constant in its bounds cannot be known to be long.
const LARGE_BOUND: i128 = 32;

/// A program of fewer tokens is built in a moment, whatever is done to it.
const SMALL_PROGRAM: usize = 3_000;
/// Any other file gets no more nests once so many nodes have been analysed, or launched. Each launch counts for some more.
const MOST_ANALYSED: usize = 1_500;
const MOST_BUILT: usize = 200;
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
#[derive(Debug)]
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

    /// The plan of each nest that is worth building. Analysis takes as long as compiling does, so most nests are not planned.
    pub fn choose(&self, nests: &[(&Nest, &Makeup)], mut plan: impl FnMut(&Nest) -> Option<Plan>) -> Vec<Option<Plan>> {
        let rank =
            |(nest, makeup): &(&Nest, &Makeup)| Some(Reverse((self.hope(nest, makeup)?, depth(&nest.function.body))));
        let ranked = nests.iter().enumerate().filter_map(|(at, nest)| Some((rank(nest)?, at)));
        let (mut chosen, mut analysed, mut built) = (vec![None; nests.len()], 0, 0);
        for (Reverse((hope, _)), at) in BTreeSet::from_iter(ranked) {
            let (nest, makeup) = nests[at];
            let has_room = self.is_small_program || analysed < MOST_ANALYSED && built < MOST_BUILT;
            if has_room || hope == Promise::Certain {
                analysed += if hope == Promise::Certain { 0 } else { nodes(&nest.function.body) };
                let least = Some(if has_room { Promise::Central } else { Promise::Certain });
                chosen[at] = plan(nest).filter(|plan| self.promise(plan, makeup) >= least);
                built += chosen[at].as_ref().map_or(0, bulk);
            }
        }
        chosen
    }

    fn is_central(&self, makeup: &Makeup) -> bool {
        self.is_small_program || self.is_mostly_nests && 2 * makeup.in_nests >= makeup.tokens
    }

    /// The best that a nest's plan may promise, by the look of it.
    fn hope(&self, nest: &Nest, makeup: &Makeup) -> Option<Promise> {
        let body = &nest.function.body;
        let is_large = |test: &Expr| test.any(&mut |node| node.as_int().is_some_and(|bound| bound >= LARGE_BOUND));
        let is_long = |body: &[Stmt]| matches!(body.first(), Some(Stmt::If(test, ..)) if is_large(test));
        let is_known = |it: &Stmt| matches!(it, Stmt::Loop(_, body) if is_long(body));
        match () {
            () if visit::any_statement(body, &mut |it| is_known(it)) => Some(Promise::Certain),
            () if depth(body) > 1 || calls_maths(body) => Some(Promise::Dense),
            () => self.is_central(makeup).then_some(Promise::Central),
        }
    }

    /// That of a plan's best launch.
    fn promise(&self, plan: &Plan, makeup: &Makeup) -> Option<Promise> {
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
                () if reuses_data(it) || calls_maths(&it.body) => Some(Promise::Dense),
                () => (self.is_central(makeup) && !only_moves_data(it)).then_some(Promise::Central),
            });
        });
        best
    }
}

/// A nest's plan, if generated code can take its place and has something to launch.
pub fn plan(nest: &Nest, math: MathMode) -> Result<Option<Plan>, InternalError> {
    let plan = Some(generate::plan(&nest.function, math)?).filter(|it| !it.launches.is_empty() && it.excess.is_none());
    // A loop must not lose the threads that OpenMP gives it.
    let keeps_threads = || {
        let reports = loopcast_analysis::explain(&nest.function, math);
        reports.iter().all(|it| it.verdict <= Verdict::Reduction || !nest.call.threaded.contains(&it.site))
    };
    let is_taken = plan.is_some() && (nest.call.threaded.is_empty() || guarded("analysis", keeps_threads)?);
    Ok(plan.filter(|_| is_taken))
}

fn depth(body: &[Stmt]) -> usize {
    let own = |stmt: &Stmt| usize::from(matches!(stmt, Stmt::Loop(..)));
    body.iter().flat_map(|stmt| stmt.bodies().into_iter().map(|inner| own(stmt) + depth(inner))).max().unwrap_or(0)
}

fn nodes(body: &[Stmt]) -> usize {
    let mut count = 0;
    visit::nodes(body, &mut |_| count += 1);
    count
}

fn bulk(plan: &Plan) -> usize {
    let mut total = 0;
    visit::statements(&plan.host.body, &mut |stmt| {
        if let Stmt::For(For { launch: Some(_), body, .. }) = stmt {
            total += EACH_LAUNCH + nodes(body);
        }
    });
    total
}

fn is_long(it: &For) -> bool {
    (Poly::of(&it.end) - Poly::of(&it.start)).as_constant().is_none_or(|trips| trips > SHORT_TRIPS)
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

fn calls_maths(body: &[Stmt]) -> bool {
    let mut found = false;
    visit::nodes(body, &mut |node| found |= matches!(node.as_op(), Some((Op::Math(it), _)) if !it.is_instruction()));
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
