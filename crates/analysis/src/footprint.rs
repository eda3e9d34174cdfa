//! Footprints: the bytes that a range of iterations touches.

use std::collections::BTreeMap;

use loopcast_ir::{For, Function, Op, Scalar, Stmt, Var};

use crate::guard::Guard;
use crate::overlap::{Uses, spans, uses};
use crate::symbolic::{Poly, Ranges, Scope, Side};
use crate::touch::{Region, Touch, guard_loads, touches};
use crate::{Footprint, Launch, Reduction, StridedBox};

/// The offsets `start..end`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: Poly,
    pub end: Poly,
}

/// What one access covers in a sub-range of its launch.
#[derive(Clone, Debug)]
pub struct Extent {
    /// The hull of its offsets, unless only the data can tell.
    pub span: Option<Span>,
    /// Exactly its bytes, where they are a box and it always happens.
    pub exact: Option<StridedBox>,
    /// The hull of the pointers that it goes through, in their table.
    pub rows: Option<Span>,
}

impl Span {
    /// The hull of some spans.
    pub fn hull<'a>(scope: &Scope, spans: impl IntoIterator<Item = &'a Span>) -> Option<Span> {
        let (starts, ends): (Vec<_>, Vec<_>) = spans.into_iter().map(|it| (it.start.clone(), it.end.clone())).unzip();
        let extreme = |op: Op, mut polys: Vec<Poly>| {
            // Those that differ by a constant come together, and cancel before any minimum is built.
            polys.sort_by_key(|poly| poly - poly.constant());
            let pick = |a: &Poly, b: &Poly| scope.extreme(op, a.clone(), b.clone());
            let groups = polys.chunk_by(|a, b| (a - b).degree() == 0);
            groups.map(|group| group.iter().fold(group[0].clone(), |a, b| pick(&a, b))).reduce(|a, b| pick(&a, &b))
        };
        Some(Span { start: extreme(Op::Min, starts)?, end: extreme(Op::Max, ends)? })
    }

    /// With values put in for a launch's range.
    pub fn over(&self, range: (Var, Var), start: &Poly, end: &Poly) -> Span {
        let fill = |poly: &Poly| poly.with_var(range.0, start).with_var(range.1, end);
        Span { start: fill(&self.start), end: fill(&self.end) }
    }

    pub fn as_box(&self) -> StridedBox {
        StridedBox { start: self.start.expr(), bytes: (&self.end - &self.start).expr(), repeats: Vec::new() }
    }
}

impl Extent {
    /// Measures an access of a loop that runs over a sub-range.
    pub fn of(function: &Function, touch: &Touch) -> Self {
        if let Region::Private(_) = touch.region {
            return Self { span: None, exact: None, rows: None };
        }
        let span_of = |offset: &Poly, bytes: i128| {
            let bound = |side| touch.scope.bound(offset, side, 1, Ranges::Narrow);
            Some(Span { start: bound(Side::Lower)?, end: bound(Side::Upper)? + bytes })
        };
        let whole_object = || match touch.region {
            Region::View(view) => {
                let bytes = function.table(view).map(|it| it.bytes.len() as u64).or(function[view].object_bytes)?;
                Some(Span { start: 0.into(), end: i128::from(bytes).into() })
            }
            _ => None,
        };
        let span =
            span_of(&touch.offset, touch.bytes).or_else(whole_object).filter(|_| touch.region != Region::Unknown);
        let rows = touch.row.as_ref().and_then(|row| span_of(row, function.pointer_bytes.into()));
        Self { span, exact: exact_box(touch), rows }
    }
}

fn exact_box(touch: &Touch) -> Option<StridedBox> {
    let scope = &touch.scope;
    let (mut start, mut bytes, mut repeats) = (touch.offset.clone(), Poly::from(touch.bytes), Vec::new());
    for (counter, first, end) in touch.loops.iter().rev() {
        let (slope, rest) = start.linear_in(*counter)?;
        let count = end - first;
        (touch.certain && !scope.varies(&slope, 1) && !scope.varies(&count, 1)).then_some(())?;
        let (stride, lowest) = match scope.proves(&slope) {
            true => (slope.clone(), first.clone()),
            false => scope.proves(&-&slope).then(|| (-&slope, end - 1))?,
        };
        start = rest + slope * lowest;
        if stride == bytes && bytes.degree() == 0 {
            bytes = bytes * count;
        } else {
            repeats.push((stride.expr(), count.expr()));
        }
    }
    (!scope.varies(&start, 1)).then(|| StridedBox { start: start.expr(), bytes: bytes.expr(), repeats })
}

/// An access, and what it covers.
pub type Measured<'a> = (Touch<'a>, Extent);

/// A loop over any non-empty part of its range.
pub struct Part {
    range: (Var, Var),
    /// The start and end of the whole range.
    whole: (Poly, Poly),
    looped: For,
}

impl Part {
    pub fn of(function: &mut Function, root: &For) -> Self {
        let range = (function.var("from", Scalar::Index), function.var("to", Scalar::Index));
        let looped = For { start: range.0.into(), end: range.1.into(), ..root.clone() };
        Self { range, whole: (Poly::of(&root.start), Poly::of(&root.end)), looped }
    }

    fn scope(&self, outside: &Scope) -> Scope {
        let mut scope = outside.clone();
        scope.add_fact(Poly::from(self.range.0) - &self.whole.0);
        scope.add_fact(&self.whole.1 - self.range.1);
        scope
    }

    /// Measures the loads of a guard, and then the loop's own accesses.
    pub fn measure<'a>(&'a self, function: &Function, outside: &Scope, guard: &'a [Stmt]) -> Vec<Measured<'a>> {
        let all = guard_loads(function, outside, guard).into_iter();
        let measured = all.chain(touches(function, &self.scope(outside), &self.looped)).map(|touch| {
            let extent = Extent::of(function, &touch);
            (touch, extent)
        });
        measured.collect()
    }

    /// What the whole range does in each region.
    pub fn uses<'a>(&self, guard: &Guard, measured: &'a [Measured<'a>]) -> Uses<'a> {
        uses(guard, measured, self.range, &self.whole)
    }

    /// A launch of this loop with the footprints of its whole range, as bytes that any part may touch.
    pub fn for_any_range(&self, mut launch: Launch) -> Launch {
        for footprint in &mut launch.footprints {
            footprint.must_write.clear();
            let Footprint { may_read, may_write, rows, .. } = footprint;
            for StridedBox { start, bytes, repeats } in may_read.iter_mut().flatten().chain(may_write).chain(rows) {
                for expr in [start, bytes].into_iter().chain(repeats.iter_mut().flat_map(|(a, b)| [a, b])) {
                    *expr = Poly::of(expr)
                        .with_var(self.range.0, &self.whole.0)
                        .with_var(self.range.1, &self.whole.1)
                        .expr();
                }
            }
        }
        launch
    }

    /// The loop as a launch that does not speculate.
    pub fn launch(&self, outside: &Scope, measured: &[Measured], uses: &Uses, reductions: Vec<Reduction>) -> Launch {
        let footprints = footprints(&self.scope(outside), measured);
        let spans = spans(uses).into_iter().map(|(view, span)| (view, (span.start.expr(), span.end.expr()))).collect();
        let reads_elsewhere = measured.iter().any(goes_anywhere);
        Launch {
            range: self.range,
            reductions,
            footprints,
            reads_elsewhere,
            speculative: false,
            restore: Vec::new(),
            marks: None,
            is_spare: false,
            tiles: None,
            spans,
        }
    }
}

/// Whether only the data can tell which pointer an access goes through.
fn goes_anywhere((touch, extent): &Measured) -> bool {
    touch.region == Region::Unknown || (matches!(touch.region, Region::Rows(_)) && extent.rows.is_none())
}

/// Gathers the extents of a loop's accesses by view.
fn footprints(scope: &Scope, measured: &[Measured]) -> Vec<Footprint> {
    let mut regions: BTreeMap<Region, Vec<_>> = BTreeMap::new();
    measured
        .iter()
        .filter(|it| !it.0.loops.is_empty() && !goes_anywhere(it))
        .for_each(|it| regions.entry(it.0.region).or_default().push(it));
    let footprint = |(region, members): (Region, Vec<&Measured>)| {
        let (Region::View(view) | Region::Rows(view)) = region else { return None };
        let boxes = |writes: bool| {
            let mut boxes = Vec::new();
            for (_, extent) in members.iter().filter(|it| it.0.writes == writes) {
                let covered = extent.exact.clone().or_else(|| Some(extent.span.as_ref()?.as_box()))?;
                boxes.extend((!boxes.contains(&covered)).then_some(covered));
            }
            Some(boxes)
        };
        let certain = members.iter().filter(|it| it.0.writes && it.0.row.is_none());
        Some(Footprint {
            view,
            may_read: boxes(false),
            may_write: boxes(true)?,
            must_write: certain.filter_map(|it| it.1.exact.clone()).collect(),
            rows: Span::hull(scope, members.iter().filter_map(|it| it.1.rows.as_ref())).map(|rows| rows.as_box()),
        })
    };
    regions.into_iter().filter_map(footprint).collect()
}
