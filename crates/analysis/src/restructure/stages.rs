//! A nest as several loops that run one after another, perhaps block by block with buffers between them.

use loopcast_ir::{Access, Expr, For, Function, Op, Origin, Scalar, Stmt, Var, visit};

use crate::Launch;
use crate::cost::{cycles, scalar_ticks, ticks};
use crate::dependence::may_conflict;
use crate::footprint::Part;
use crate::guard::Guard;
use crate::judge::{Court, MOST_PAIRS, pairs_in, unknown_loads};
use crate::overlap::require_apart;
use crate::planner::Version;
use crate::rewrite::{has_requirement, when, with_own_temporaries};
use crate::symbolic::Poly;
use crate::touch::{guard_loads, touches};
use crate::version::Nest;

/// Work of fewer typical ticks does not repay its way through a buffer.
pub const LEAST_BUFFERED_TICKS: f64 = 80.0;

/// The values that a buffer should hold: enough to repay threads, and few enough to stay in a cache.
const BLOCK_VALUES: i128 = 1 << 16;

/// A block has a multiple of this many iterations, so that there is something to share out, and lanes are full.
const SHORTEST_BLOCK: i128 = 16;

/// Which of the times that a place is reached in one iteration this is, and how many there may be.
#[derive(Clone)]
pub struct Slot {
    count: Poly,
    number: Poly,
    /// The factors of the count. Each must be positive.
    lengths: Vec<Poly>,
}

impl Slot {
    /// For a place that is in no inner loop.
    pub fn only() -> Self {
        Self { count: 1.into(), number: 0.into(), lengths: Vec::new() }
    }

    /// For the body of a loop that is here, given its counter's least value and how many it may take.
    pub fn within(&self, counter: Var, (lowest, length): &(Poly, Poly)) -> Self {
        self.divided(length, &(Poly::from(counter) - lowest))
    }

    /// One of so many parts of this slot.
    pub fn divided(&self, parts: &Poly, part: &Poly) -> Self {
        let lengths = [&self.lengths[..], std::slice::from_ref(parts)].concat();
        Self { count: &self.count * parts, number: &self.number * parts + part, lengths }
    }
}

/// The stages of one nest, while they are put together.
#[derive(Clone)]
pub struct Stages<'a> {
    court: &'a Court<'a>,
    nest: &'a Nest,
    pub guard: Guard,
    /// The start and end of the present block.
    block: (Var, Var),
    /// Each with the bytes that one iteration has in it.
    buffers: Vec<(Var, Poly)>,
    /// The most values that one iteration has in a buffer.
    widest: Poly,
    launches: Vec<Launch>,
    pub changes: Vec<(Origin, String)>,
}

impl<'a> Stages<'a> {
    /// Has the guard keep the nest's regions apart. Gives `None` if a failure half way could not be mended.
    /// `in_place` lets an output be one of the inputs, which is safe if no access changes its place in the order.
    pub fn new(function: &mut Function, court: &'a Court<'a>, nest: &'a Nest, in_place: bool) -> Option<Self> {
        let (root, mut guard) = (&nest.root, nest.guard.clone());
        guard.at_least_zero(&(Poly::of(&root.end) - Poly::of(&root.start) - 1));
        let all = touches(function, &guard.scope, root);
        let loaded = guard_loads(function, &nest.guard.scope, &nest.guard.stmts);
        if pairs_in(&all) > MOST_PAIRS || loaded.iter().any(|load| all.iter().any(|it| may_conflict(load, it))) {
            return None;
        }
        let part = Part::of(function, root);
        let measured = part.measure(function, &guard.scope, &nest.guard.stmts);
        let (unknown, uses) = (unknown_loads(&measured, root).ok()?, part.uses(&guard, &measured));
        let may_fail = has_requirement(&root.body);
        if uses.values().any(|used| used.is_written && (!unknown.is_empty() || (may_fail && used.is_read()))) {
            return None;
        }
        require_apart(function, &mut guard, &uses, root, in_place && !may_fail);
        let block = (function.var("first", Scalar::Index), function.var("last", Scalar::Index));
        let (buffers, launches, changes) = Default::default();
        Some(Self { court, nest, guard, block, buffers, widest: 1.into(), launches, changes })
    }

    /// Adds a buffer in which each iteration has room for all its slots. Returns the place of the given one.
    pub fn buffer(&mut self, function: &mut Function, like: Var, slot: &Slot) -> Access {
        let Slot { count: values, number, lengths } = slot;
        lengths.iter().for_each(|length| self.guard.at_least_zero(&(length - 1)));
        let (view, bytes) = (function.var_like(like, Scalar::Ptr), i128::from(function.bytes_of(like.ty.scalar)));
        function[view].range = None;
        self.guard.at_least_zero(&(values - 1));
        self.guard.at_least_zero(&(-values + BLOCK_VALUES));
        self.guard.is_doubtful |= values.as_constant().is_none_or(|values| values > BLOCK_VALUES);
        self.widest = self.guard.scope.extreme(Op::Max, self.widest.clone(), values.clone());
        self.buffers.push((view, values * bytes));
        let done = Poly::from(self.nest.root.counter) - self.block.0;
        Access::new(view.into(), ((done * values + number) * bytes).expr())
    }

    /// The nest's own loop with another body, over a block if there are buffers.
    pub fn stage(&self, body: Vec<Stmt>) -> For {
        let whole = For { body, ..self.nest.root.clone() };
        if self.buffers.is_empty() {
            whole
        } else {
            For { start: self.block.0.into(), end: self.block.1.into(), ..whole }
        }
    }

    /// A loop with temporaries of its own, as every launch has.
    pub fn apart(&self, function: &mut Function, it: For) -> For {
        with_own_temporaries(function, it, self.court.live)
    }

    /// Makes a loop a launch, if it can be one that `accept` agrees to.
    pub fn launch(&mut self, function: &mut Function, it: For, accept: impl Fn(&Launch) -> bool) -> Option<Stmt> {
        let (root, (first, last)) = (&self.nest.root, self.block);
        let mut trial = self.guard.clone();
        for gap in [Poly::from(first) - Poly::of(&root.start), Poly::from(last) - first - 1, Poly::of(&root.end) - last]
        {
            trial.scope.add_fact(gap);
        }
        let it = self.apart(function, it);
        let launch = self.court.judge_stage(function, &mut trial, &it).ok().filter(accept)?;
        if visit::read(&trial.stmts).iter().any(|var| [first, last].contains(var)) {
            return None;
        }
        let runs = it.start.with(Op::Lt, &it.end);
        let always_runs = trial.scope.decides(&runs, true);
        self.guard = trial;
        self.launches.push(launch);
        let stmt = Stmt::For(For { launch: Some(self.launches.len() - 1), ..it });
        Some(if always_runs { stmt } else { Stmt::If(runs, vec![stmt], Vec::new()) })
    }

    /// Makes a launch of tiles that are known to be independent, and do a fraction of the nest's work. Any of them may
    /// touch all that the nest does.
    pub fn launch_tiles(&mut self, function: &mut Function, it: For, origin: &Origin, share: (Poly, Poly)) -> Stmt {
        let root = &self.nest.root;
        let part = Part::of(function, root);
        let measured = part.measure(function, &self.guard.scope, &[]);
        let launch = part.launch(&self.guard.scope, &measured, &part.uses(&self.guard, &measured), Vec::new());
        let [share, whole] = [share.0, share.1].map(|it| it.expr_as(Scalar::F64));
        let work =
            cycles(&ticks(&[Stmt::For(root.clone())], &scalar_ticks)).with(Op::Mul, &share.with(Op::Div, &whole));
        self.launches.push(Launch { tiles: Some(work), ..part.for_any_range(launch) });
        let runs = it.start.with(Op::Lt, &it.end);
        when(runs, vec![Stmt::For(For { launch: Some(self.launches.len() - 1), origin: origin.clone(), ..it })])
    }

    /// The version that runs these stages.
    pub fn finish(self, function: &mut Function, mut body: Vec<Stmt>) -> Version {
        let Self { nest, guard, block: (first, last), buffers, widest, launches, changes, .. } = self;
        if !buffers.is_empty() {
            let (start, end) = (Poly::of(&nest.root.start), Poly::of(&nest.root.end));
            let [length, number] = ["length", "block"].map(|name| function.var(name, Scalar::Index));
            let fitting = Poly::from(BLOCK_VALUES / SHORTEST_BLOCK).with(Op::FloorDiv, &widest);
            let fitting = fitting.with(Op::Max, &1.into()) * SHORTEST_BLOCK;
            let bounds = [
                Stmt::Assign(first, (&start + Poly::from(number) * length).expr()),
                Stmt::Assign(last, (Poly::from(first) + length).with(Op::Min, &end).expr()),
            ];
            let blocks = (&end - &start - 1).with(Op::FloorDiv, &length.into()) + 1;
            body = vec![Stmt::For(For::new(number, Expr::index(0), blocks.expr(), [&bounds[..], &body].concat()))];
            for (view, bytes) in buffers {
                body = vec![Stmt::Local(view, (bytes * length).expr(), body)];
            }
            body.insert(0, Stmt::Assign(length, fitting.with(Op::Min, &(end - start)).expr()));
        }
        body.extend(nest.after.iter().cloned());
        Version { guard, body, launches, changes, is_mended: false }
    }
}
