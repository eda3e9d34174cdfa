//! The cycles that some code takes: the worst of its throughput and its latency, loop by loop.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::{exposed, has_loop};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, MathMode, Op, Scalar, Stmt, Type, Var, visit};
use rustc_hash::FxHashSet;

use super::prices;
use crate::Isa;
use crate::passes::fast_math::is_call;
use crate::print::{row_length, shifts};
use crate::sizes::{RAGGED_TRIPS, Sizes};

/// Starting and ending a loop, and a branch that the data decides.
const LOOP_START: f64 = 6.0;
const MISPREDICTION: f64 = 2.5;
/// Loading a register from two cache lines, and shifting it out of two others.
const STRADDLE: f64 = 2.2;
const SHIFT: f64 = 0.3;
/// The cycles' worth of later instructions that a core starts while it waits.
const WINDOW: f64 = 28.0;
/// A step of more bytes defeats the prefetcher. Each costs so much, and so does each cache line.
const FAR: f64 = 256.0;
const JUMP: f64 = 5.0;
const LINE: f64 = 2.5;
/// The bytes that stay in the nearest cache.
const NEAR: f64 = 32768.0;
const STREAMED_PER_CYCLE: f64 = 24.0;
const NEIGHBOURHOOD: i128 = 128;
const PREFETCHED_STREAMS: usize = 8;

pub fn cycles(body: &[Stmt], sizes: &Sizes, isa: Isa, math: MathMode) -> f64 {
    let mut estimator = Estimator { sizes: sizes.clone(), isa, math, locals: BTreeMap::new() };
    estimator.once(body, None)
}

/// The cycles of one iteration of a loop.
pub fn iteration(it: &For, sizes: &Sizes, isa: Isa, math: MathMode) -> f64 {
    let mut estimator = Estimator { sizes: sizes.clone(), isa, math, locals: BTreeMap::new() };
    estimator.once(&it.body, Some(None))
}

/// About how many instructions the C compiler will have to make.
pub fn instructions(body: &[Stmt], isa: Isa) -> f64 {
    let (mut seen, mut count) = (FxHashSet::default(), 0.0);
    let of_access = |access: &Access, ty: Type| prices::memory(access, ty, false, isa).max(prices::registers(ty, isa));
    visit::statements(body, &mut |stmt| match stmt {
        Stmt::Store(access, value) => count += of_access(access, value.ty()),
        Stmt::Transpose(_) => count += 60.0,
        _ => {}
    });
    visit::nodes(body, &mut |node| {
        count += match (node.as_load(), node.as_op()) {
            (Some(access), _) => of_access(access, node.ty()),
            (_, None | Some((Op::Ramp, _))) => 0.0,
            _ if !seen.insert(node) => 0.0,
            (_, Some((Op::Broadcast, _))) => 1.0,
            _ if node.ty() == Scalar::Index.into() => 0.3,
            _ => prices::registers(node.ty(), isa),
        }
    });
    count
}

fn most_lanes(body: &[Stmt]) -> u32 {
    let mut lanes = 1;
    visit::nodes(body, &mut |node| lanes = node.ty().lanes.max(lanes));
    lanes
}

/// The time of two things that happen at once, and get in each other's way a little.
fn overlapped(a: f64, b: f64) -> f64 {
    a.max(b) + 0.25 * a.min(b)
}

struct Estimator {
    sizes: Sizes,
    isa: Isa,
    math: MathMode,
    /// The sizes of local arrays.
    locals: BTreeMap<Var, f64>,
}

/// The work of one iteration.
#[derive(Default)]
struct Tally<'a> {
    arithmetic: f64,
    memory: f64,
    /// The part of `memory` that goes lane by lane.
    gathered: f64,
    /// The bytes that come from beyond the nearest cache.
    streamed: f64,
    /// Inner loops, and whatever else overlaps with nothing.
    serial: f64,
    counter: Option<(Var, i64)>,
    /// What the loop sets. Whatever reads none of it is computed beforehand.
    changing: Option<BTreeSet<Var>>,
    computed: FxHashSet<&'a Expr>,
    streams: BTreeSet<(Expr, Poly)>,
}

impl Estimator {
    /// The cycles of one run through a list, which may be the body of a loop.
    fn once(&mut self, body: &[Stmt], repeated: Option<Option<&For>>) -> f64 {
        let counter = repeated.flatten().map(|it| (it.counter, it.step));
        let changing = repeated.map(|_| visit::assigned(body).into_iter().chain(counter.map(|it| it.0)).collect());
        let mut tally = Tally { counter, changing, ..Tally::default() };
        self.count(body, 1.0, &mut tally);
        let is_innermost = repeated.is_some() && !has_loop(body);
        if is_innermost {
            tally.memory += self.spills(body);
        }
        let busy = overlapped(tally.arithmetic, tally.memory) + 0.4;
        let (depth, carried) = if is_innermost { chains(body) } else { (0.0, 0.0) };
        let waiting = carried.max(depth * busy / (busy + WINDOW));
        let crowding = 1.0 + 0.1 * tally.streams.len().saturating_sub(PREFETCHED_STREAMS) as f64;
        // Gathers come before a chain and scatters after it, and they fill the window.
        let computing = overlapped(busy, waiting).max(tally.gathered + waiting - WINDOW);
        overlapped(computing, crowding * tally.streamed / STREAMED_PER_CYCLE) + tally.serial
    }

    fn count<'a>(&mut self, body: &'a [Stmt], share: f64, tally: &mut Tally<'a>) {
        let (mut row_end, shifts) = (0, shifts(body, self.isa));
        for (at, stmt) in body.iter().enumerate() {
            if let (Some(count), Stmt::Assign(_, value) | Stmt::Store(_, value)) =
                (row_length(&body[at..]).filter(|_| at >= row_end), stmt)
            {
                row_end = at + count;
                let price = share * prices::row(value.ty(), count, stmt.defines().is_empty(), self.isa);
                (tally.memory, tally.gathered) = (tally.memory + price, tally.gathered + price);
            }
            match stmt {
                Stmt::Assign(..) if at < row_end => {}
                // Only one of its registers comes from memory.
                Stmt::Assign(var, _) if shifts.contains_key(&at) => {
                    tally.memory += share * STRADDLE;
                    tally.arithmetic += share * SHIFT * (prices::registers(var.ty, self.isa) - 1.0);
                }
                Stmt::Store(_, value) if at < row_end => self.expression(value, share, tally),
                Stmt::Store(access, value) => {
                    self.access(access, value.ty(), true, share, tally);
                    self.expression(value, share, tally);
                }
                _ => stmt.expressions().into_iter().for_each(|expr| self.expression(expr, share, tally)),
            }
            match stmt {
                Stmt::Assign(var, value) if var.ty == Scalar::Index.into() && !value.loads() => {
                    self.sizes.set(*var, self.sizes.value(value));
                }
                Stmt::For(it) => {
                    self.sizes.enter(it);
                    let trips = self.sizes.trips(it);
                    tally.serial += share * (LOOP_START * trips.min(1.0) + trips * self.once(&it.body, Some(Some(it))));
                }
                Stmt::Loop(_, body) => {
                    // Lanes wait for the slowest.
                    let trips = RAGGED_TRIPS * (1.0 + 0.15 * f64::from(most_lanes(body)).log2());
                    tally.serial += share * (2.0 * LOOP_START + trips * self.once(body, Some(None)));
                }
                Stmt::If(test, first, second) => {
                    let (shares, is_guess) = self.shares(test, first, second);
                    tally.serial += if is_guess { share * MISPREDICTION } else { 0.0 };
                    self.count(first, share * shares[0], tally);
                    self.count(second, share * shares[1], tally);
                }
                Stmt::Transpose(it) => {
                    tally.serial += share * prices::transpose(it, self.sizes.value(&it.count), self.isa);
                }
                Stmt::Local(view, bytes, body) => {
                    self.locals.insert(*view, self.sizes.value(bytes));
                    self.count(body, share, tally);
                }
                _ => stmt.bodies().into_iter().for_each(|inner| self.count(inner, share, tally)),
            }
        }
    }

    /// How often each arm of a branch runs, and whether that is hard to predict.
    fn shares(&self, test: &Expr, first: &[Stmt], second: &[Stmt]) -> ([f64; 2], bool) {
        let calls = |arm: &[Stmt]| {
            let mut found = false;
            visit::nodes(arm, &mut |node| found |= is_call(node));
            found
        };
        let is_of_lanes = test.any(&mut |node| node.ty().is_vector());
        let is_of_sizes = !test.any(&mut |node| {
            node.as_op().is_some_and(|(op, it)| op.is_comparison() && it[0].scalar() != Scalar::Index)
        });
        let rank = |arm: &[Stmt]| (most_lanes(arm), crate::loops::weight(arm));
        let is_exit = matches!(first, [Stmt::Break(_)]);
        match () {
            // The fast maths library leaves rare arguments to the C library.
            () if self.math == MathMode::Fast && calls(first) && crate::loops::weight(first) < 24 => {
                ([0.002, 1.0], false)
            }
            () if is_of_lanes => ([0.95, 0.0], false),
            // The arm for usual sizes has the most lanes, or else the most code.
            () if is_of_sizes && rank(first) >= rank(second) => ([1.0, 0.0], false),
            () if is_of_sizes => ([0.0, 1.0], false),
            () => ([0.6, 0.6], !is_exit),
        }
    }

    fn expression<'a>(&mut self, expr: &'a Expr, share: f64, tally: &mut Tally<'a>) {
        let is_fixed =
            |tally: &Tally| tally.changing.as_ref().is_some_and(|own| !expr.reads_any(|var| own.contains(&var)));
        if expr.operands().next().is_none()
            || (expr.as_load().is_none() && (is_fixed(tally) || !tally.computed.insert(expr)))
        {
            return;
        }
        match expr.as_load() {
            Some(access) => self.access(access, expr.ty(), false, share, tally),
            None => {
                tally.arithmetic += share * prices::arithmetic(expr, self.isa);
                expr.operands().for_each(|operand| self.expression(operand, share, tally));
            }
        }
    }

    fn access<'a>(&mut self, access: &'a Access, ty: Type, writes: bool, share: f64, tally: &mut Tally<'a>) {
        let local = access.view.as_var().and_then(|view| self.locals.get(&view)).copied();
        let remoteness = if local.is_some_and(|bytes| bytes > NEAR) { 1.3 } else { 1.0 };
        let price = share * prices::memory(access, ty, writes, self.isa) * remoteness;
        tally.memory += price;
        access.mask.iter().for_each(|mask| self.expression(mask, share, tally));
        let (first, step) = match access.offset.as_op() {
            Some((Op::Ramp, [first, step])) => (first, self.sizes.value(step).abs()),
            _ if ty.is_vector() => {
                tally.gathered += price;
                return self.expression(&access.offset, share, tally);
            }
            _ => (&access.offset, 0.0),
        };
        let first = Poly::of(first);
        let Some((counter, by)) = tally.counter.filter(|_| local.is_none()) else { return };
        let Some((slope, _)) = first.linear_in(counter) else {
            return self.expression(&access.offset, if ty.is_vector() { 0.1 * share } else { share }, tally);
        };
        let (moved, extent) = (self.sizes.value(&slope.expr()).abs() * by as f64, step * f64::from(ty.lanes));
        // Neighbours on either side of an element are in its stream.
        let aside = (first.constant() + NEIGHBOURHOOD).rem_euclid(2 * NEIGHBOURHOOD);
        let is_new = tally.streams.insert((access.view.clone(), &first - aside));
        if is_new && moved <= FAR.max(extent) && step < FAR {
            tally.streamed += share * moved;
        } else if is_new && step < FAR {
            tally.memory += share * (JUMP + LINE * (extent / 64.0).max(1.0));
        } else if is_new && step >= FAR && moved >= FAR / 4.0 {
            tally.memory += share * (JUMP + LINE) * f64::from(ty.lanes);
        }
    }

    /// The cycles that go into moving vectors for which there is no register.
    fn spills(&self, body: &[Stmt]) -> f64 {
        let (mut spans, mut at) = (BTreeMap::<Var, (usize, usize)>::new(), 0);
        let mut widest: f64 = 0.0;
        visit::statements(body, &mut |stmt| {
            at += 1;
            for expr in stmt.expressions() {
                expr.walk(&mut |node| {
                    node.as_var().into_iter().for_each(|var| spans.entry(var).or_insert((0, 0)).1 = at)
                });
            }
            stmt.defines().into_iter().for_each(|var| _ = spans.entry(var).or_insert((at, at)));
        });
        let (carried, own) = (exposed(body), visit::assigned(body));
        let size = |var: &Var| match var.ty.scalar {
            Scalar::Bool if self.isa == Isa::Avx512 => 0.0,
            _ if !var.ty.is_vector() => 0.0,
            _ => prices::registers(var.ty, self.isa),
        };
        let fixed: f64 = carried.iter().filter(|var| !own.contains(var)).map(size).sum();
        let mut changes = vec![0.0; at + 2];
        for (var, (first, last)) in spans.iter().filter(|(var, _)| own.contains(var)) {
            let (first, last) = if carried.contains(var) { (0, at + 1) } else { (*first, *last) };
            changes[first] += size(var);
            changes[last.max(first)] -= size(var);
            widest = widest.max(size(var));
        }
        let (_, peak) =
            changes.iter().fold((0.0, 0.0), |(live, peak), change| (live + change, f64::max(peak, live + change)));
        let spare = f64::from(self.isa.registers()) - peak - widest.clamp(1.0, 2.0);
        2.2 * (-spare).max(0.0) + 0.7 * (fixed - spare.max(0.0)).max(0.0)
    }
}

/// The latency of the longest chain in one iteration, and of the longest that goes on from each to the next.
fn chains(body: &[Stmt]) -> (f64, f64) {
    fn ready(expr: &Expr, times: &BTreeMap<Var, f64>) -> f64 {
        let operands = expr.operands().map(|operand| ready(operand, times)).fold(0.0, f64::max);
        expr.as_var().map_or(operands + prices::latency(expr), |var| times.get(&var).copied().unwrap_or(0.0))
    }
    let mut times = BTreeMap::new();
    let [first, second, third] = [(); 3].map(|()| {
        let mut latest = 0.0;
        visit::statements(body, &mut |stmt| {
            let time = stmt.expressions().into_iter().map(|expr| ready(expr, &times)).fold(0.0, f64::max);
            let is_rare = stmt.expressions().into_iter().any(|expr| expr.any(&mut is_call));
            times.extend(stmt.defines().into_iter().filter(|_| !is_rare).map(|var| (var, time)));
            latest = if is_rare { latest } else { time.max(latest) };
        });
        latest
    });
    (first, third - second)
}
