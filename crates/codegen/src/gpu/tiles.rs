//! The shape for a nest whose rows share some loads of an inner loop, and whose columns share others.
//!
//! A group takes a square of iterations, and each work-item a smaller square in registers. They go through the inner
//! loop together and in its own order, a few steps at a time, with the shared values staged in local memory.

use loopcast_analysis::rewrite::{
    Live, exposed, has_loop, has_requirement, is_less, jumps_out, may_trap, rename, when,
};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var, visit};

use super::builder::{Builder, Stage};
use super::nest;
use super::situation::Length;
use crate::kernel::Kernel;
use crate::loops::{header, is_entered, weight};
use crate::memory::{Site, all_of, sites};

/// That of the kernel.
pub const NAME: &str = "tiles";
/// The elements that one wide load of local memory brings. Rows are padded by as many, against bank conflicts.
const RUN: i128 = 4;
/// The registers of a work-item that may hold data, and the most nodes in all its copies of the iteration.
const MOST_REGISTERS: i128 = 80;
const HEAVIEST: i128 = 12_000;

/// An iteration, cut at its inner loop.
struct Parts<'a> {
    before: &'a [Stmt],
    inner: &'a For,
    after: &'a [Stmt],
}

/// A load of the inner loop that moves along only one axis.
struct Operand<'a> {
    site: Site<'a>,
    axis: usize,
}

struct Geometry {
    /// The work-items along each side of a group, and the iterations along each side of a work-item.
    side: i128,
    copies: i128,
    /// The steps of the inner loop that are staged at once.
    depth: i128,
}

impl Geometry {
    fn width(&self) -> i128 {
        self.side * self.copies
    }

    fn elements(&self) -> i128 {
        self.depth * (self.width() + RUN)
    }

    /// Where a work-item's copy is along one side of the tile.
    fn place(&self, item: Var, copy: i128) -> Poly {
        let run = self.copies.min(RUN);
        Poly::from(item) * run + copy / run * self.side * run + copy % run
    }
}

/// Adds the kernel, if the nest has such loads.
pub fn spread(builder: &mut Builder, loops: &[For], kernel: &Kernel) -> Option<()> {
    let body = &kernel.body[..];
    let at = body.iter().position(|stmt| has_loop(std::slice::from_ref(stmt))).filter(|_| !has_requirement(body))?;
    let Stmt::For(inner) = &body[at] else { return None };
    let parts = Parts { before: &body[..at], inner, after: &body[at + 1..] };
    let (x, others) = loops.split_last().filter(|(x, _)| builder.class_of(x) > Length::Short)?;
    let (y, operands) = (0..others.len())
        .rev()
        .filter(|y| builder.class_of(&others[*y]) > Length::Short)
        .find_map(|y| Some((y, operands(kernel, &parts, [x.counter, others[y].counter])?)))?;
    let axes = [x, &others[y]];
    let geometry = geometry(builder, &parts, &operands, axes)?;
    let outer = [&others[..y], &others[y + 1..]].concat();

    let plane = builder.group[2];
    let mut stmts = nest::decode(builder, &outer, plane);
    let corners = [0, 1].map(|axis| {
        let corner = builder.counter("corner");
        let value = Poly::of(&axes[axis].start) + Poly::from(builder.group[axis]) * geometry.width();
        stmts.push(Stmt::Assign(corner, value.expr()));
        corner
    });
    let tile = Tile { geometry, axes, corners, parts, operands };
    stmts.extend(tile.statements(builder));
    let [x, y] = axes.map(|it| builder.trips(it).divided_up(tile.geometry.width()));
    let (groups, items) = ([x, y, nest::total(builder, &outer)], [tile.geometry.side, tile.geometry.side, 1]);
    builder.stages.push(Stage { name: NAME, groups, items: items.map(Poly::from), body: stmts });
    Some(())
}

/// The loads to stage, if the rest of the inner loop is safe to run for iterations that do not exist.
fn operands<'a>(kernel: &Kernel, parts: &Parts<'a>, counters: [Var; 2]) -> Option<Vec<Operand<'a>>> {
    let (inner, place) = (parts.inner, kernel.place());
    let own = &visit::assigned(&kernel.body) - &[inner.counter].into();
    let is_fixed =
        |bound: &Expr| !bound.reads_any(|var| own.contains(&var) || counters.contains(&var)) && !may_trap(bound);
    let is_unsafe = |stmt: &Stmt| matches!(stmt, Stmt::Local(..)) || stmt.expressions().into_iter().any(may_trap);
    let is_plain =
        !has_loop(&inner.body) && !jumps_out(&inner.body) && !visit::any_statement(&inner.body, &mut { is_unsafe });
    (is_plain && inner.step == 1 && is_fixed(&inner.start) && is_fixed(&inner.end)).then_some(())?;

    let (earlier, mut operands) = (sites(parts.before), Vec::new());
    for site in sites(&inner.body) {
        let is_settled = !earlier.iter().any(|store| store.writes && place.regions.may_meet(store, &site));
        let is_certain = site.conditions.as_ref().is_some_and(Vec::is_empty);
        (!site.writes && is_settled && is_certain && !site.reads_any(|var| own.contains(&var))).then_some(())?;
        match counters.map(|counter| site.offset.reads(counter)) {
            [true, true] => return None,
            [false, false] => {}
            _ if operands.iter().any(|it: &Operand| it.site.is_same_place(&site)) => {}
            [along_x, _] => operands.push(Operand { site, axis: usize::from(!along_x) }),
        }
    }
    [0, 1].iter().all(|axis| operands.iter().any(|it| it.axis == *axis)).then_some(operands)
}

/// The largest tile that the registers and the local memory hold, and that leaves enough groups.
fn geometry(builder: &Builder, parts: &Parts, operands: &[Operand], axes: [&For; 2]) -> Option<Geometry> {
    let side = [16, 8].into_iter().find(|side| {
        side * side <= builder.most_items()
            && builder.profile.group_extent[..2].iter().all(|it| i128::from(*it) >= *side)
    })?;
    let needed = &exposed(&parts.inner.body) | &Live::default().before(parts.after);
    let held = &needed & &(&visit::assigned(parts.before) | &visit::assigned(&parts.inner.body));
    let registers: i128 = held.iter().map(|var| i128::from(var.ty.scalar.bits().div_ceil(32))).sum();
    let bytes: i128 = operands.iter().map(|it| it.site.bytes()).sum();
    let words: i128 = operands.iter().map(|it| (it.site.bytes() + 3) / 4).sum();
    let is_staged = |site: &Site| operands.iter().any(|it| it.site.is_same_place(site));
    let unstaged = sites(&parts.inner.body).iter().filter(|site| !is_staged(site)).count() as i128;
    let size = weight(parts.before) + 2 * weight(&parts.inner.body) + weight(parts.after);
    let is_large = axes.iter().all(|it| builder.class_of(it) > Length::Medium);
    let fits = |it: &Geometry| {
        let squares = it.copies * it.copies;
        squares * registers + it.copies * words + it.depth * unstaged <= MOST_REGISTERS
            && squares * size as i128 <= HEAVIEST
            && it.elements() * bytes + 16 * operands.len() as i128 <= builder.spare_local_bytes()
            && (is_large || it.copies <= 4)
    };
    [(8, 8), (4, 16), (4, 8), (2, 16), (2, 8)]
        .map(|(copies, depth)| Geometry { side, copies, depth })
        .into_iter()
        .find(fits)
}

struct Tile<'a> {
    geometry: Geometry,
    axes: [&'a For; 2],
    /// The group's first iteration along each axis.
    corners: [Var; 2],
    parts: Parts<'a>,
    operands: Vec<Operand<'a>>,
}

impl Tile<'_> {
    fn statements(&self, builder: &mut Builder) -> Vec<Stmt> {
        let (inner, depth) = (self.parts.inner, self.geometry.depth);
        let [first, step] = ["first", "step"].map(|name| builder.cx.function.var(name, Scalar::Index));
        let arrays: Vec<Var> = self
            .operands
            .iter()
            .map(|it| builder.local_array("tile", self.geometry.elements() * it.site.bytes()))
            .collect();
        let [mut opening, mut first_fetch, mut fetch, mut stage] = [const { Vec::new() }; 4];
        for (operand, array) in self.operands.iter().zip(&arrays) {
            for (value, row, column) in self.staged_by_item(builder, operand, &mut opening) {
                first_fetch.push(self.fetch(operand, value, &(Poly::of(&inner.start) + &row), &column));
                fetch.push(self.fetch(operand, value, &(&row + first + depth), &column));
                stage.push(Stmt::Store(self.in_array(operand, *array, &row, &column), value.into()));
            }
        }

        let mut one_step = Vec::new();
        let held: Vec<Vec<Var>> = (self.operands.iter().zip(&arrays))
            .map(|(operand, array)| {
                let mut load = |copy| {
                    let value = builder.cx.function.var_like(operand.site.stmt.defines()[0], operand.site.element);
                    let column = self.geometry.place(builder.item[operand.axis], copy);
                    let place = self.in_array(operand, *array, &step.into(), &column);
                    one_step.push(Stmt::Assign(value, Expr::load(operand.site.element, place)));
                    value
                };
                (0..self.geometry.copies).map(&mut load).collect()
            })
            .collect();
        let mut closing = Vec::new();
        for number in 0..self.geometry.copies.pow(2) {
            let [before, middle, after] =
                self.copy(builder, [number % self.geometry.copies, number / self.geometry.copies], &held);
            opening.extend(before);
            one_step.extend(middle);
            closing.extend(after);
        }

        if visit::read(&one_step).contains(&inner.counter) {
            one_step.insert(0, Stmt::Assign(inner.counter, (Poly::from(first) + step).expr()));
        }

        // The next values are on their way while these are used.
        let steps = |count: Poly| vec![Stmt::For(For::new(step, Expr::index(0), count.expr(), one_step.clone()))];
        let left = Poly::of(&inner.end) - first;
        let all_steps = Stmt::If(is_less(&left, depth), steps(left.clone()), steps(depth.into()));
        let barrier = Stmt::Barrier { is_global: false };
        let body = [stage, vec![barrier.clone()], fetch, vec![all_steps, barrier]].concat();
        first_fetch.push(Stmt::For(For { counter: first, step: depth as i64, body, ..header(inner) }));
        [opening, vec![when(is_entered(inner), first_fetch)], closing].concat()
    }

    /// The elements that one work-item stages: a variable, the step, and the place along the side of the tile.
    fn staged_by_item(
        &self,
        builder: &mut Builder,
        operand: &Operand,
        opening: &mut Vec<Stmt>,
    ) -> Vec<(Var, Poly, Poly)> {
        let Geometry { side, depth, .. } = self.geometry;
        let (width, id) = (self.geometry.width(), Poly::from(builder.item[1]) * side + builder.item[0]);
        // Neighbours fetch along whichever direction is nearer to contiguous.
        let step_of = |counter| nest::step(&operand.site, counter);
        let is_along_steps = step_of(self.parts.inner.counter) < step_of(self.axes[operand.axis].counter);
        let run = if is_along_steps { depth } else { width };
        let [near, far] = [("near", Op::Rem), ("far", Op::Div)].map(|(name, op)| {
            let place = builder.cx.function.var(name, Scalar::Index);
            opening.push(Stmt::Assign(place, id.expr().with(op, &Expr::index(run as i64))));
            Poly::from(place)
        });
        let element = |number: i128| {
            let (value, far) =
                (builder.cx.function.var("next", operand.site.element), &far + number * side * side / run);
            if is_along_steps { (value, near.clone(), far) } else { (value, far, near.clone()) }
        };
        (0..width * depth / (side * side)).map(element).collect()
    }

    /// Loads an element, or past the end of a loop the last one, which takes fewer instructions than a branch.
    fn fetch(&self, operand: &Operand, into: Var, step: &Poly, column: &Poly) -> Stmt {
        let (inner, along) = (self.parts.inner, self.axes[operand.axis]);
        let within = |it: &For, at: &Poly| at.with(Op::Min, &(Poly::of(&it.end) - 1));
        let offset = operand.site.offset.with_var(inner.counter, &within(inner, step));
        let offset = offset.with_var(along.counter, &within(along, &(column + self.corners[operand.axis])));
        Stmt::Assign(into, Expr::load(into.ty, Access { offset: offset.expr(), ..operand.site.access.clone() }))
    }

    fn in_array(&self, operand: &Operand, array: Var, step: &Poly, column: &Poly) -> Access {
        Access::new(array.into(), ((step * (self.geometry.width() + RUN) + column) * operand.site.bytes()).expr())
    }

    /// What one iteration does before, in and after the inner loop, with variables of its own.
    fn copy(&self, builder: &mut Builder, copy: [i128; 2], held: &[Vec<Var>]) -> [Vec<Stmt>; 3] {
        let Parts { before, inner, after } = self.parts;
        let mut middle = inner.body.clone();
        for stmt in &mut middle {
            let is_own = |it: &Operand| Site::of(stmt).is_some_and(|site| site.is_same_place(&it.site));
            if let Some(number) = self.operands.iter().position(is_own) {
                *stmt = Stmt::Assign(stmt.defines()[0], held[number][copy[self.operands[number].axis] as usize].into());
            }
        }
        let mut opening: Vec<_> = (0..2)
            .map(|axis| {
                let at = self.geometry.place(builder.item[axis], copy[axis]) + self.corners[axis];
                Stmt::Assign(self.axes[axis].counter, at.expr())
            })
            .collect();
        let exists = all_of(self.axes.map(|it| is_less(it.counter, Poly::of(&it.end))));
        let is_harmless = |stmt: &Stmt| matches!(stmt, Stmt::Assign(_, value) if !value.loads() && !may_trap(value));
        let (harmless, rest) = before.split_at(before.iter().take_while(|stmt| is_harmless(stmt)).count());
        opening.extend_from_slice(harmless);
        opening.extend((!rest.is_empty()).then(|| when(exists.clone(), rest.to_vec())));

        let lengths = [opening.len(), middle.len()];
        let mut all = [opening, middle, vec![when(exists, after.to_vec())]].concat();
        let own = visit::assigned(&all);
        rename(&mut builder.cx.function, &mut all, &own);
        let mut middle = all.split_off(lengths[0]);
        let after = middle.split_off(lengths[1]);
        [all, middle, after]
    }
}
