//! The shape in which a limited number of work-items go through all iterations, each with a state of its own:
//! partial results, copies of histograms, and local arrays that are too large for its private memory.

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::{has_requirement, is_less, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var, visit};

use super::builder::{Builder, Stage};
use super::histograms::{Counting, Histogram};
use super::nest::{self, Copies};
use super::partials::{Partials, SLOT};
use crate::kernel::Kernel;

/// A larger local array goes into scratch memory.
const LARGEST_PRIVATE: i128 = 1024;
/// The scratch memory that the states should stay within, and the most that those of one group may take.
const USUAL_BYTES: i128 = 64 << 20;
const MOST_BYTES: i128 = 256 << 20;
/// With more than this in the histograms of one group, too few work-items would count.
const LARGEST_COPIES: i128 = 16 << 20;
/// The groups that keep a compute unit busy, and the most for any device.
const GROUPS_PER_UNIT: i128 = 8;
const MOST_GROUPS: i128 = 2048;
/// One work-item folds all copies of a bin, so there should not be more.
const MOST_COPIES: i128 = 4096;

fn is_large(bytes: &Expr) -> bool {
    bytes.as_int().is_none_or(|bytes| bytes > LARGEST_PRIVATE)
}

/// Whether a kernel's work-items have a state.
pub fn has_state(kernel: &Kernel) -> bool {
    !kernel.launch.reductions.is_empty()
        || visit::any_statement(&kernel.body, &mut |stmt| matches!(stmt, Stmt::Local(_, bytes, _) if is_large(bytes)))
}

/// The work-items, and their states.
pub struct Workers {
    pub partials: Partials,
    histograms: Vec<Histogram>,
    /// The arrays in scratch memory, with their bytes.
    arrays: Vec<(Var, Poly)>,
    pub items: i128,
    /// Whether the work-items of a group all have the same state.
    are_teams: bool,
}

impl Workers {
    pub fn of_teams(builder: &mut Builder, reductions: &[Reduction], items: i128) -> Self {
        let partials = Partials::new(builder, reductions);
        Self { partials, histograms: Vec::new(), arrays: Vec::new(), items, are_teams: true }
    }

    /// Takes the large local arrays out of a kernel. A group gets at most so many work-items.
    pub fn new(
        builder: &mut Builder,
        kernel: &mut Kernel,
        histograms: Vec<Histogram>,
        items: u32,
    ) -> Result<Self, String> {
        let mut arrays: Vec<(Var, Poly)> = Vec::new();
        visit::expand(&mut kernel.body, &mut |stmt| match stmt {
            Stmt::Local(view, bytes, body) if is_large(&bytes) => {
                arrays.push((view, Poly::of(&bytes.cast(Scalar::Index))));
                body
            }
            _ => vec![stmt],
        });
        for (view, bytes) in &mut arrays {
            if !builder.is_uniform(&bytes.expr()) {
                return Err(format!("the size of `{}` is only known as it runs", builder.cx.function[*view].name));
            }
            *bytes = builder.on_host("bytes", bytes.with(Op::Max, &1.into()).divided_up(16) * 16);
            builder.cx.function[*view].object_bytes = None;
            builder.own_pointers.insert(*view);
        }
        let is_bulky = !arrays.is_empty() || histograms.iter().any(|it| !it.is_atomic);
        let partials = Partials::new(builder, &kernel.launch.reductions);
        let items = builder.items(if is_bulky { items.min(32) } else { items });
        let items = partials.items_within(items, builder.spare_local_bytes() / 2);
        Ok(Self { items, partials, histograms, arrays, are_teams: false })
    }

    pub fn has_copies(&self) -> bool {
        self.histograms.iter().any(|it| !it.is_atomic)
    }

    /// As many groups as are wanted and have room for their states, and at least one.
    pub fn groups(&self, builder: &mut Builder, wanted: Poly) -> Poly {
        let copies = self.histograms.iter().filter(|it| !it.is_atomic).map(Histogram::bytes);
        let bytes =
            copies.chain(self.arrays.iter().map(|it| it.1.clone())).fold(Poly::default(), |a, b| a + b) * self.items;
        let mut groups = wanted;
        if !bytes.is_zero() {
            let reason = "its work-items would need too much memory for their own histograms or arrays";
            builder.host.limits.push((is_less(&bytes, MOST_BYTES), reason));
            groups = groups.with(Op::Min, &Poly::from(USUAL_BYTES).with(Op::FloorDiv, &bytes));
        }
        if self.has_copies() {
            let reason = "its histogram is too large to copy for each work-item; 32-bit integers need no copies";
            builder.host.limits.extend((self.items > 1).then(|| (is_less(&bytes, LARGEST_COPIES), reason)));
            groups = groups.with(Op::Min, &(MOST_COPIES / self.items).into());
        }
        builder.on_host("groups", groups.with(Op::Max, &1.into()))
    }

    /// Adds all kernels, given the iterations of one work-item.
    pub fn run(self, builder: &mut Builder, name: &'static str, groups: &Poly, mut body: Vec<Stmt>, results: &[Var]) {
        let (group, item) = (builder.group[0], builder.item[0]);
        let (worker, workers) =
            (Poly::from(group) * self.items + item, builder.on_host("workers", groups * self.items));
        let (mut around, mut counted) = (Counting::default(), Vec::new());
        for (view, bytes) in &self.arrays {
            let offset = builder.reserve(&(bytes * &workers)) + bytes * &worker;
            around.before.push(Stmt::Assign(*view, Expr::from(builder.scratch).with(Op::Offset, &offset.expr())));
        }
        // The last kernel's groups may be smaller than teams, whose own trees have taken local memory.
        let joined = self.partials.items_within(self.items, builder.spare_local_bytes());
        let tree = self.partials.tree(builder, joined, false);
        for histogram in &self.histograms {
            let (copies, own) =
                if histogram.is_atomic { (1.into(), 0.into()) } else { (workers.clone(), worker.clone()) };
            let base = histogram.clear(builder, &copies);
            histogram.count_in(builder, &mut body, &(&base + histogram.bytes() * own), self.items, &mut around);
            counted.push((base, copies));
        }

        let slots = self.partials.variables().len() as i128;
        let (base, scratch) = (builder.reserve(&(groups * (slots * SLOT))), builder.scratch);
        let slots_of = |group: Var| {
            let start = &base + Poly::from(group) * (slots * SLOT);
            move |number: usize| Access::new(scratch.into(), (&start + number as i128 * SLOT).expr())
        };
        let may_fail = has_requirement(&body);
        let mut stmts = [around.before, self.partials.begin(), builder.reporting_failure(body), around.after].concat();
        stmts.extend(tree.iter().filter(|_| !self.are_teams).cloned());
        stmts.extend((slots > 0).then(|| when(is_less(item, 1), self.partials.store(&slots_of(group)))));
        builder.stages.push(Stage::in_line(name, groups.clone(), self.items, stmts));

        for (histogram, (base, copies)) in self.histograms.iter().zip(counted) {
            histogram.merge(builder, &base, &copies, may_fail);
        }
        if slots > 0 {
            let each = builder.counter("each");
            let merge = self.partials.merge(builder, &slots_of(each));
            let gather = For { step: joined as i64, ..For::new(each, item.into(), groups.expr(), merge) };
            let place = |number: i64| Access::new(builder.report.into(), Expr::index(number * SLOT as i64));
            let mut report = self.partials.end();
            report.extend(results.iter().zip(1..).map(|(var, number)| self.partials.store_one(place(number), *var)));
            let stmts = [self.partials.begin(), vec![Stmt::For(gather)], tree, vec![when(is_less(item, 1), report)]];
            builder.stages.push(Stage::in_line("finish", 1.into(), joined, stmts.concat()));
        }
    }
}

/// Neighbouring work-items take neighbouring iterations, round after round.
pub fn spread(builder: &mut Builder, workers: Workers, loops: &[For], body: Vec<Stmt>, results: &[Var]) {
    let (total, items) = (nest::total(builder, loops), workers.items);
    // Copies of an iteration would share the work-item's arrays.
    let count = if workers.has_copies() || !workers.arrays.is_empty() { 1 } else { nest::copies_for(&body) };
    let busy =
        (i128::from(builder.profile.compute_units) * GROUPS_PER_UNIT * builder.most_items() / items).min(MOST_GROUPS);
    // A histogram of one's own is only worth clearing for several iterations.
    let least_rounds = if workers.histograms.is_empty() { 1 } else { 16 };
    let groups = workers.groups(builder, total.divided_up(items * count * least_rounds).with(Op::Min, &busy.into()));
    let rounds = builder.on_host("rounds", total.divided_up(&groups * (items * count)));

    let [round, number] = ["round", "number"].map(|name| builder.counter(name));
    let first = (&groups * round + builder.group[0]) * (items * count) + builder.item[0];
    let iteration = [nest::decode(builder, loops, number), body, workers.partials.stamp(number)].concat();
    let copies =
        Copies { counter: number, first, spacing: items, count, end: total, shared: &workers.partials.variable_set() };
    let all = For::new(round, Expr::index(0), rounds.expr(), copies.of(builder, iteration));
    workers.run(builder, "sweep", &groups, vec![Stmt::For(all)], results);
}
