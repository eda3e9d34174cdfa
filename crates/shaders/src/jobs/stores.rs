//! A group of stores as a job: each texel finds the iteration that writes it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use loopcast_analysis::rewrite::{Live, exposed, jumps_out, substitute_in};
use loopcast_analysis::symbolic::range_of;
use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use super::draws::{Band, Output};
use super::forwarding::{Goal, PINNED, Slice};
use super::sites::{Group, Sites};
use super::{Use, Writer};
use crate::graph::{Graph, Id, provenance};
use crate::numbers::{Bounds, Int, Whole};
use crate::trace::{Path, Tracer, Value};
use crate::{PAGE_BYTES, Patch, ROW_BYTES, Refusal, SIDE, Step, Surface};

const SCATTERS: &str =
    "where it writes does not follow from its counters by fixed strides, and a shader cannot scatter";
const IN_ORDER: &str = "it writes an array in an inner loop whose iterations need each other";

/// One loop of an address.
struct Dimension {
    counter: Var,
    /// In bytes.
    stride: i128,
    values: Bounds,
}

/// The addresses that a group may store to, in its allocation.
struct Lattice {
    /// From the longest stride. Each is longer than all that the later ones span.
    dimensions: Vec<Dimension>,
    bytes: Range<i128>,
    size: i128,
}

impl Lattice {
    /// `None` if it has no points.
    fn of(writer: &Writer, sites: &Sites, group: &Group) -> Result<Option<Self>, Refusal> {
        // Each texel would have to try all iterations of such a loop to find its own.
        let innermost = group.address_loops.last();
        let mut outer = group.loops.iter().take_while(|looped| innermost.is_some_and(|innermost| *looped != innermost));
        if outer.any(|looped| !group.address_loops.contains(looped) && sites.is_independent(*looped)) {
            return Err("its outer loop only picks blocks for an inner one; write the two as one loop".into());
        }
        let (mut ranges, mut dimensions, mut rest) = (BTreeMap::new(), Vec::new(), group.place.offset.clone());
        for (number, it) in group.loops.iter().filter_map(|&number| Some((number, sites.loops[number]?))) {
            let known = |node: &Expr| {
                let var = node.as_var()?;
                let value = || Expr::bits(var.ty.scalar, writer.constant(var)?).as_int().map(|value| (value, value));
                ranges.get(&var).copied().or_else(value)
            };
            let values = (range_of(&it.start, &known).0, range_of(&it.end, &known).1 - 1);
            ranges.insert(it.counter, (values.0, values.1.max(values.0)));
            if group.address_loops.contains(&number) {
                if values.0 > values.1 {
                    return Ok(None);
                } else if !sites.is_independent(number) {
                    return Err(IN_ORDER.into());
                }
                let stride;
                (stride, rest) = rest.linear_in(it.counter).filter(|_| it.step == 1).ok_or(SCATTERS)?;
                dimensions.push(Dimension {
                    counter: it.counter,
                    stride: writer.evaluate(&stride.expr()).ok_or(SCATTERS)?,
                    values,
                });
            }
        }
        dimensions.sort_by_key(|it| Reverse(it.stride.abs()));
        let mut start = writer.evaluate(&rest.expr()).ok_or(SCATTERS)? + i128::from(group.place.origin);
        let mut extent = group.place.size();
        for Dimension { stride, values: (least, most), .. } in dimensions.iter().rev() {
            if (least < most && stride.abs() < extent) || most - least > i128::from(u32::MAX) {
                return Err(SCATTERS.into());
            }
            start += (stride * least).min(stride * most);
            extent += stride.abs() * (most - least);
        }
        Ok(Some(Self { dimensions, bytes: start..start + extent, size: group.place.size() }))
    }

    /// The bytes of a texel that always belong to one element.
    fn unit(&self) -> usize {
        let strides = self.dimensions.iter().filter(|it| it.values.0 < it.values.1).map(|it| it.stride);
        1 << strides.chain([self.bytes.start, self.size]).fold(4, |all, bytes| all | bytes).trailing_zeros()
    }

    /// Whether an address is one of its own; then the counters, and how far into the element it is.
    fn locate(&self, graph: &mut Graph, from_start: &Int) -> (Id, Vec<(Var, Value)>, Int) {
        let is_before = graph.is_negative(from_start);
        let mut is_inside = graph.not(is_before);
        let mut below = |graph: &mut Graph, value: &Int, limit: i128, from: u64| {
            let end = graph.integer(limit, Some(provenance((from, "limit"))));
            let is_below = graph.is_less(value, &end);
            is_inside = graph.and(is_inside, is_below);
            graph.within(value, (0, limit - 1))
        };
        let (mut rest, mut counters) = (below(graph, from_start, self.bytes.end - self.bytes.start, 0), Vec::new());
        for Dimension { counter, stride, values: (least, most) } in &self.dimensions {
            let from = provenance(counter);
            let mut value = graph.integer(if *stride < 0 { *most } else { *least }, Some(from));
            if least < most {
                let (divisor, steps);
                divisor = graph.integer(stride.abs(), Some(provenance((from, "stride"))));
                (steps, rest) = graph.divide_magnitudes(&rest, &divisor);
                let steps = below(graph, &steps, most - least + 1, from);
                value = if *stride < 0 { graph.subtract(&value, &steps) } else { graph.add_ints(&value, &steps) };
            }
            counters.push((*counter, Value::Int(value)));
        }
        let within = below(graph, &rest, self.size, 1);
        (is_inside, counters, within)
    }
}

/// Replaces each pinned loop by its iteration for a new variable, which `pins` gives by the loop's counter.
fn pin(body: &mut Vec<Stmt>, live: &Live, own: &[Var], pins: &BTreeMap<Var, Var>) -> Result<(), Refusal> {
    for (stmt, live) in live.after_each(body).into_iter().zip(&mut *body).map(|(live, stmt)| (stmt, live)) {
        if let Stmt::For(it) = stmt
            && it.launch == PINNED
        {
            let carried = exposed(&it.body);
            let is_needed = |var: &Var| !own.contains(var) && (carried.contains(var) || live.after.contains(var));
            if jumps_out(&it.body) || visit::assigned(&it.body).iter().any(is_needed) {
                return Err(IN_ORDER.into());
            }
        }
        for number in 0..stmt.bodies().len() {
            let inside = live.inside(stmt, number);
            pin(stmt.bodies_mut()[number], &inside, own, pins)?;
        }
        if let Stmt::For(it) = stmt
            && it.launch == PINNED
        {
            let (counter, mut body) = (Expr::from(pins[&it.counter]), std::mem::take(&mut it.body));
            substitute_in(&mut body, it.counter, &counter);
            let runs = it.start.with(Op::Le, &counter).with(Op::And, &counter.with(Op::Lt, &it.end));
            *stmt = Stmt::If(runs, body, Vec::new());
        }
    }
    Ok(())
}

/// The rows of each page that some bytes of an allocation are in.
fn rows_by_page(bytes: &Range<u64>) -> impl Iterator<Item = (usize, Range<u32>)> {
    let (rows, side) = (bytes.start / ROW_BYTES..bytes.end.div_ceil(ROW_BYTES), u64::from(SIDE));
    (rows.start / side..rows.end.div_ceil(side)).map(move |page| {
        let within = |row: u64| row.saturating_sub(page * side).min(side) as u32;
        (page as usize, within(rows.start)..within(rows.end))
    })
}

/// Draws every group. A shader cannot read the texture that it draws, and later groups must see the old values, so an
/// allocation that is also read is drawn in drafts, which are copied back at the end.
pub fn draw_all(writer: &mut Writer, sites: &Sites) -> Result<(), Refusal> {
    let (mut jobs, mut drafts) = (Vec::new(), BTreeMap::<_, Range<u32>>::new());
    for (number, group) in sites.groups.iter().enumerate() {
        let allocation = group.place.allocation;
        let Some(lattice) = Lattice::of(writer, sites, group)? else { continue };
        let size = writer.call.bindings.iter().find(|it| it.allocation == allocation).map_or(0, |it| it.bytes);
        let [start, end] = [lattice.bytes.start, lattice.bytes.end].map(|at| at.clamp(0, size.into()) as u64);
        if start < end {
            let is_read = sites.sites.iter().any(|site| !site.writes && site.place.allocation == allocation);
            for (page, rows) in rows_by_page(&(start..end)).filter(|_| is_read) {
                let all = drafts.entry((allocation, page)).or_insert(rows.clone());
                *all = all.start.min(rows.start)..all.end.max(rows.end);
            }
            jobs.push((number, lattice, start..end));
        }
    }
    let mut copies_back = Vec::new();
    for (&(allocation, page), rows) in &drafts {
        let (count, home) = (rows.end - rows.start, Surface::Page { allocation, page });
        let draft = Surface::Temporary(writer.temporary(Use::Draft(allocation, page), count));
        writer.script.steps.push(Step::Copy(Patch { surface: home, columns: 0..SIDE, rows: rows.clone() }, draft, 0));
        copies_back.push(Step::Copy(Patch { surface: draft, columns: 0..SIDE, rows: 0..count }, home, rows.start));
    }
    for (number, lattice, bytes) in jobs {
        let (allocation, job) = (sites.groups[number].place.allocation, Job::new(writer, sites, number, lattice)?);
        for (page, rows) in rows_by_page(&bytes) {
            let (surface, first_row) = match drafts.get(&(allocation, page)) {
                Some(draft) => (Surface::Temporary(writer.temporary(Use::Draft(allocation, page), 0)), draft.start),
                None => (Surface::Page { allocation, page }, 0),
            };
            let is_one_row = bytes.start / ROW_BYTES == (bytes.end - 1) / ROW_BYTES;
            let column = |byte: u64| (byte % ROW_BYTES / 4) as u32;
            let columns = if is_one_row { column(bytes.start)..column(bytes.end - 1) + 1 } else { 0..SIDE };
            for lane in (0..4).step_by(job.lattice.unit()) {
                writer.in_bands(columns.clone(), rows.clone(), &|writer, graph, band| {
                    let (is_kept, bytes) = job.trace(writer, graph, band, page as u64 * PAGE_BYTES + lane as u64)?;
                    let channels = [0, 1, 2, 3].map(|channel| (lane..lane + job.lattice.unit()).contains(&channel));
                    Ok(vec![Output { surface, first_row: band.first_row - first_row, channels, is_kept, bytes }])
                })?;
            }
        }
    }
    writer.script.steps.extend(copies_back);
    Ok(())
}

struct Job {
    slice: Slice,
    group: usize,
    lattice: Lattice,
}

impl Job {
    fn new(writer: &Writer, sites: &Sites, group: usize, mut lattice: Lattice) -> Result<Self, Refusal> {
        let (mut slice, mut pins) = (Slice::new(writer, sites, Goal::Stores(group))?, BTreeMap::new());
        for dimension in &mut lattice.dimensions {
            let pinned = slice.function.var("pinned", Scalar::Index);
            pins.insert(std::mem::replace(&mut dimension.counter, pinned), pinned);
        }
        let own = [slice.pending[group].value, slice.pending[group].is_stored];
        pin(&mut slice.body, &Live::of(own), &own, &pins)?;
        Ok(Self { slice, group, lattice })
    }

    /// Whether a fragment is written, and its bytes. `first` is the address that the page's first texel stands for.
    fn trace(&self, writer: &Writer, graph: &mut Graph, band: &Band, first: u64) -> Result<(Id, [Whole; 4]), Refusal> {
        let (lattice, pending) = (&self.lattice, self.slice.pending[self.group]);
        let first = i128::from(first + u64::from(band.first_row) * ROW_BYTES) - lattice.bytes.start;
        let (texel, first) = (graph.shifted_up(band.texel, 2), graph.integer(first, Some(provenance("first"))));
        let address = graph.add_ints(&texel.into(), &first);
        let (is_inside, counters, within) = lattice.locate(graph, &address);

        let mut values = writer.first_values();
        values.extend(counters);
        let mut tracer = Tracer::new(graph, writer.nest.math, &writer.views, Path { is_taken: is_inside, values });
        tracer.run(&self.slice.body)?;
        let (value, is_stored) = (tracer.get(pending.value), tracer.get(pending.is_stored));
        let (bytes, is_stored) = (tracer.bytes(&value, pending.value.ty.scalar)?, tracer.truth(&is_stored)?);

        let (within, unit) = (within.single().ok_or(SCATTERS)?, lattice.unit());
        let channels = [0, 1, 2, 3]
            .map(|channel| graph.pick(within, &bytes[channel % unit..=bytes.len() - unit + channel % unit]));
        Ok((graph.and(is_inside, is_stored), channels))
    }
}
