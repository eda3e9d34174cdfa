//! What all shapes of kernel are built with: values that the host computes, the work-item's place, and memory.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::{has_requirement, is_less, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var, visit};

use super::recipe::Host;
use super::situation::{LARGEST_SIZE, Length, Survey};
use super::{Profile, Situation};
use crate::loops::length;
use crate::pipeline::Context;

/// The work-items in a usual group.
pub const GROUP_ITEMS: u32 = 256;
/// With 32-bit indices, what the host passes is within the first, and what counts a little past that within the second.
pub const LARGEST_VALUE: i64 = 2 * LARGEST_SIZE;
const LARGEST_COUNTER: i64 = LARGEST_VALUE + (1 << 24);

/// One kernel, and its grid in terms of the host's values.
pub struct Stage {
    pub name: &'static str,
    pub groups: [Poly; 3],
    pub items: [Poly; 3],
    pub body: Vec<Stmt>,
}

impl Stage {
    /// Whether it runs the iterations, and does not just prepare or merge their states.
    pub fn is_main(&self) -> bool {
        !matches!(self.name, "clear" | "merge" | "finish")
    }

    /// A kernel whose grid has one axis.
    pub fn in_line(name: &'static str, groups: Poly, items: i128, body: Vec<Stmt>) -> Self {
        Self { name, groups: [groups, 1.into(), 1.into()], items: [items, 1, 1].map(Poly::from), body }
    }
}

pub struct Builder<'a> {
    pub cx: Context,
    pub profile: &'a Profile,
    pub situation: &'a Situation,
    pub survey: &'a Survey,
    pub host: Host,
    /// The variables that have one value for the whole call, which the host knows.
    pub uniform: BTreeSet<Var>,
    /// The lengths of loops as the survey spells them, by their counters.
    pub lengths: BTreeMap<Var, Poly>,
    /// The number of the group, and of the work-item in it, along each axis.
    pub group: [Var; 3],
    pub item: [Var; 3],
    pub scratch: Var,
    pub report: Var,
    /// The pointers that lead to a device's own memory, and are no address of the host's.
    pub own_pointers: BTreeSet<Var>,
    /// The arrays in local memory, with their bytes.
    pub arrays: Vec<(Var, i64)>,
    pub stages: Vec<Stage>,
    /// Whether the bits of a float depend on how the work is grouped.
    pub groups_floats: bool,
}

impl<'a> Builder<'a> {
    pub fn new(
        mut cx: Context,
        profile: &'a Profile,
        situation: &'a Situation,
        survey: &'a Survey,
        host: Host,
    ) -> Self {
        let mut ids = |name: &str, most: i64| {
            ["x", "y", "z"].map(|axis| {
                let id = cx.function.var(format!("{name}_{axis}"), Scalar::Index);
                cx.function[id].range = Some((0, most));
                id
            })
        };
        let (group, item) = (ids("group", LARGEST_VALUE), ids("item", GROUP_ITEMS.into()));
        let [scratch, report] = ["scratch", "report"].map(|name| cx.function.var(name, Scalar::Ptr));
        let own_pointers = BTreeSet::from([scratch, report]);
        let (uniform, lengths, arrays, stages) = Default::default();
        Self {
            cx,
            profile,
            situation,
            survey,
            host,
            uniform,
            lengths,
            group,
            item,
            scratch,
            report,
            own_pointers,
            arrays,
            stages,
            groups_floats: false,
        }
    }

    /// An `Index` variable that the host sets. A call is turned down if a kernel cannot hold it.
    pub fn uniform_var(&mut self, name: &str, value: Expr, most: i64) -> Var {
        let var = self.cx.function.var(name, Scalar::Index);
        self.cx.function[var].range = Some((-most, most));
        self.host.values.push((var, value));
        self.uniform.insert(var);
        var
    }

    /// Has the host compute a polynomial of uniform variables.
    pub fn on_host(&mut self, name: &str, value: Poly) -> Poly {
        let expr = value.expr();
        let is_named = expr.as_var().is_some_and(|var| self.cx.function[var].range.is_some());
        let is_small = expr.as_int().is_some_and(|value| value.abs() <= LARGEST_VALUE.into());
        if is_named || is_small { value } else { self.uniform_var(name, expr, LARGEST_VALUE).into() }
    }

    /// Whether the host can compute an expression.
    pub fn is_uniform(&self, expr: &Expr) -> bool {
        !expr.reads_any(|var| !self.uniform.contains(&var)) && !expr.loads()
    }

    /// The iterations of a loop whose bounds are uniform.
    pub fn trips(&mut self, it: &For) -> Poly {
        self.on_host("trips", length(it).with(Op::Max, &0.into()))
    }

    /// Roughly how long a loop is. One of which nothing is known counts as vast.
    pub fn class_of(&self, it: &For) -> Length {
        let class = |length: &Poly| self.survey.length(length, self.situation);
        class(&length(it)).or_else(|| class(self.lengths.get(&it.counter)?)).unwrap_or(Length::Vast)
    }

    /// Promises that a variable stays near the values that the host passes.
    pub fn bound(&mut self, var: Var) -> Var {
        self.cx.function[var].range = Some((-LARGEST_COUNTER, LARGEST_COUNTER));
        var
    }

    /// A new variable that is [`Self::bound`].
    pub fn counter(&mut self, name: &str) -> Var {
        let var = self.cx.function.var(name, Scalar::Index);
        self.bound(var)
    }

    /// The largest power of two, up to `wanted`, that a group may have along its first axis.
    pub fn items(&self, wanted: u32) -> i128 {
        let most = wanted.min(GROUP_ITEMS).min(self.profile.group_items).min(self.profile.group_extent[0]);
        1 << most.max(1).ilog2()
    }

    /// The work-items of a group that takes iterations of these loops. A few reach more of the device in small groups.
    pub fn items_for(&self, loops: &[For]) -> u32 {
        if self.are_few(loops) { GROUP_ITEMS / 4 } else { GROUP_ITEMS }
    }

    /// Whether the iterations of some loops are too few to fill a large device.
    pub fn are_few(&self, loops: &[For]) -> bool {
        loops.iter().fold(1, |all: i64, it| all.saturating_mul(self.class_of(it).most())) <= Length::Long.most()
    }

    /// The most work-items in any group.
    pub fn most_items(&self) -> i128 {
        1 << self.profile.group_items.clamp(1, GROUP_ITEMS).ilog2()
    }

    /// The offset of so many fresh bytes of scratch memory.
    pub fn reserve(&mut self, bytes: &Poly) -> Poly {
        let start = self.on_host("reserved", Poly::of(&self.host.scratch_bytes));
        self.host.scratch_bytes = (&start + bytes.divided_up(128) * 128).expr();
        start
    }

    /// A new pointer into the device's own memory.
    pub fn pointer(&mut self, name: &str) -> Var {
        let pointer = self.cx.function.var(name, Scalar::Ptr);
        self.own_pointers.insert(pointer);
        pointer
    }

    /// A new array in local memory.
    pub fn local_array(&mut self, name: &str, bytes: i128) -> Var {
        let array = self.pointer(name);
        self.arrays.push((array, bytes as i64));
        array
    }

    /// The local memory that is left. Drivers keep a little for themselves.
    pub fn spare_local_bytes(&self) -> i128 {
        let taken: i64 = self.arrays.iter().map(|(_, bytes)| bytes + 16).sum();
        (i64::from(self.profile.local_bytes) - 256 - taken).into()
    }

    /// Adds a kernel that runs `body` once for each value of `at` below a uniform count.
    pub fn for_each(&mut self, name: &'static str, at: Var, count: &Poly, body: Vec<Stmt>) {
        let items = self.items(GROUP_ITEMS);
        let place = Stmt::Assign(at, (Poly::from(self.group[0]) * items + self.item[0]).expr());
        self.stages.push(Stage::in_line(
            name,
            count.divided_up(items),
            items,
            vec![place, when(is_less(at, count), body)],
        ));
    }

    /// Turns each `Require` into a note in the report, and a jump past the rest of the statements.
    pub fn reporting_failure(&mut self, mut body: Vec<Stmt>) -> Vec<Stmt> {
        if !has_requirement(&body) {
            return body;
        }
        let label = self.cx.function.label();
        let fail = vec![Stmt::Store(self.failure(), Expr::int(Scalar::U32, 1)), Stmt::Break(label)];
        visit::expand(&mut body, &mut |stmt| match stmt {
            Stmt::Require(condition) => vec![when(condition.inverted(), fail.clone())],
            _ => vec![stmt],
        });
        vec![Stmt::Block(label, body)]
    }

    /// The `U32` that says whether a `Require` has failed.
    pub fn failure(&self) -> Access {
        Access::new(self.report.into(), Expr::index(0))
    }
}
