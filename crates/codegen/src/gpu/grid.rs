//! The plain shape: each work-item takes one iteration of the nest, or a few light ones.

use std::collections::BTreeSet;

use loopcast_analysis::rewrite::{has_requirement, is_less, when};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{For, Op, Stmt};

use super::builder::{Builder, Stage};
use super::crosswise::Square;
use super::nest::{self, Copies};
use super::situation::Length;
use crate::kernel::Kernel;

/// The work-items that read memory together.
const ROW_ITEMS: u32 = 32;

/// The last loop runs along the first axis, the one before it along the second, and all others along the third.
pub fn spread(builder: &mut Builder, loops: &[For], kernel: &Kernel) {
    let stage = match loops {
        [outer @ .., y, x] => in_planes(builder, outer, y, x, kernel),
        _ => in_line(builder, &loops[0], kernel.body.clone()),
    };
    let body = builder.reporting_failure(stage.body);
    builder.stages.push(Stage { body, ..stage });
}

fn in_line(builder: &mut Builder, it: &For, body: Vec<Stmt>) -> Stage {
    let items = builder.items(builder.items_for(std::slice::from_ref(it)));
    let count = nest::copies_for(&body);
    let first = Poly::of(&it.start) + Poly::from(builder.group[0]) * (items * count) + builder.item[0];
    let copies =
        Copies { counter: it.counter, first, spacing: items, count, end: Poly::of(&it.end), shared: &BTreeSet::new() };
    let groups = builder.trips(it).divided_up(items * count);
    Stage::in_line("grid", groups, items, copies.of(builder, body))
}

fn in_planes(builder: &mut Builder, outer: &[For], y: &For, x: &For, kernel: &Kernel) -> Stage {
    let trips = [builder.trips(x), builder.trips(y), nest::total(builder, outer)];
    let is_short = [x, y].map(|it| builder.class_of(it) == Length::Short);
    // Along a short axis a group is just as long as the loop, which leaves more work-items for the next axis.
    let mut left = Poly::from(builder.most_items());
    let items = [0, 1, 2].map(|axis| {
        let most = if axis == 0 && !is_short[1] {
            builder.items(ROW_ITEMS)
        } else {
            builder.profile.group_extent[axis].into()
        };
        let mut items = left.with(Op::Min, &most.into());
        if is_short.get(axis).copied().unwrap_or(outer.is_empty() || is_short[1]) {
            items = items.with(Op::Min, &trips[axis]).with(Op::Max, &1.into());
        } else if axis == 2 {
            items = 1.into();
        }
        let items = builder.on_host("items", items);
        left = left.with(Op::FloorDiv, &items);
        items
    });
    let place = [0, 1, 2].map(|axis| &items[axis] * builder.group[axis] + builder.item[axis]);

    let mut body = kernel.body.clone();
    let count = if is_short.contains(&true) { 1 } else { nest::copies_for(&body) };
    let first = Poly::of(&y.start) + &place[1] * count;
    let rows = Copies { counter: y.counter, first, spacing: 1, count, end: Poly::of(&y.end), shared: &BTreeSet::new() };
    let mut stmts = match (items[0].as_constant(), items[1].as_constant()) {
        (Some(side), Some(rows)) if count > 1 && side == rows * count && !has_requirement(&body) => {
            Square { axes: [x, y], side, rows }.stage(builder, kernel, &mut body)
        }
        _ => Vec::new(),
    };
    stmts.extend([
        Stmt::Assign(x.counter, (Poly::of(&x.start) + &place[0]).expr()),
        when(is_less(x.counter, Poly::of(&x.end)), rows.of(builder, body)),
    ]);
    if !outer.is_empty() {
        let plane = builder.counter("plane");
        let inside = [nest::decode(builder, outer, plane), stmts].concat();
        stmts = vec![Stmt::Assign(plane, place[2].expr())];
        // A group of one plane needs no test, and PoCL miscompiles a barrier that is under one.
        stmts.extend(if items[2] == 1.into() { inside } else { vec![when(is_less(plane, &trips[2]), inside)] });
    }
    let groups = [0, 1, 2].map(|axis| trips[axis].divided_up(&items[axis] * if axis == 1 { count } else { 1 }));
    Stage { name: "grid", groups, items, body: stmts }
}
