//! From a launch's footprints to addresses.

use std::ops::Range;
use std::sync::Arc;

use loopcast_analysis::{Footprint, Reduction, StridedBox};
use loopcast_ir::Expr;

use super::Launch;
use crate::memory::{Pages, Purpose, Ranges, Residence, Span, overlap};

/// A smaller gap between two runs costs less to move along with them than a second transfer does.
const WIDE_GAP: i128 = 64 << 10;
const MOST_RUNS: i128 = 1024;

/// Memory of our own that a call was given: one argument, or several that overlap or touch.
#[derive(Clone)]
pub struct Region {
    pub span: Span,
    /// Where those arguments start.
    pub starts: Vec<usize>,
    /// The number of its residence. That of foreign memory is 0.
    pub home: usize,
    pub is_written: bool,
}

/// What a part of a launch touches through one view.
pub struct Touched {
    /// The view's place among the inputs.
    pub input: usize,
    pub home: usize,
    /// The bytes whose old values matter: those that may be read, and those that may or may not be written.
    pub needed: Ranges,
    pub written: Ranges,
    /// Those that are certainly written.
    pub certain: Ranges,
}

impl Touched {
    pub fn hull(&self) -> Option<Span> {
        self.needed.hull().into_iter().chain(self.written.hull()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

/// Lets the CPU's code run a part of a launch that touches so much.
pub fn ready_for_cpu(launch: &Launch, touched: &[Touched], homes: &[Arc<Residence>]) -> Result<(), String> {
    touched.iter().try_for_each(|it| homes[it.home].lock().acquire(&it.needed, Purpose::Read))?;
    for Touched { home, written, certain, .. } in touched.iter().filter(|it| !it.written.is_empty()) {
        let mut copies = homes[*home].lock();
        // A launch that may fail may not get as far as writing.
        if !launch.facts().speculative {
            copies.acquire(certain, Purpose::Discard)?;
        }
        copies.acquire(written, Purpose::Write)?;
    }
    Ok(())
}

/// Works out addresses for one start of a launch.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub launch: &'a Launch,
    pub inputs: &'a [u64],
    pub regions: &'a [Region],
}

const UNKNOWN: &str = "only the data can tell which memory it reads; give its arrays their sizes, as in `float x[n]`";
const ROWS: &str = "it goes through a table of pointers; use one array, as in `float a[n][m]`";

fn span_of(start: i128, bytes: i128) -> Span {
    let clamp = |address: i128| address.clamp(0, (usize::MAX as i128).min(i64::MAX.into())) as usize;
    clamp(start)..clamp(start.saturating_add(bytes))
}

impl Address<'_> {
    fn value(&self, expr: &Expr, part: &Range<i64>) -> Result<i128, String> {
        Ok(self.launch.evaluate(expr, self.inputs, part).ok_or(UNKNOWN)?.into())
    }

    /// The bytes of some boxes. Narrow gaps are filled; or if `exactly`, the boxes that have any are left out.
    fn cover(&self, view: usize, boxes: &[StridedBox], part: &Range<i64>, exactly: bool) -> Result<Ranges, String> {
        let mut covered = Ranges::default();
        'boxes: for StridedBox { start, bytes, repeats } in boxes {
            let mut bytes = self.value(bytes, part)?;
            let dimension = |(stride, count): &(Expr, Expr)| Ok((self.value(stride, part)?, self.value(count, part)?));
            let mut dimensions = repeats.iter().map(dimension).collect::<Result<Vec<_>, String>>()?;
            if bytes <= 0 || dimensions.iter().any(|&(_, count)| count <= 0) {
                continue;
            }
            dimensions.retain(|&(stride, count)| stride > 0 && count > 1);
            dimensions.sort_unstable();
            // The dimensions before `filled` are taken into `bytes`.
            let mut filled = 0;
            while let Some(&(stride, count)) = dimensions.get(filled) {
                let runs = dimensions[filled..].iter().fold(1_i128, |runs, it| runs.saturating_mul(it.1));
                if stride - bytes >= WIDE_GAP && runs <= MOST_RUNS {
                    break;
                } else if exactly && stride > bytes {
                    continue 'boxes;
                }
                (bytes, filled) = (bytes.saturating_add(stride * (count - 1)), filled + 1);
            }
            let mut starts = vec![view as i128 + self.value(start, part)?];
            for &(stride, count) in &dimensions[filled..] {
                starts = starts.iter().flat_map(|start| (0..count).map(move |k| start + k * stride)).collect();
            }
            covered.extend(starts.into_iter().map(|start| span_of(start, bytes)));
        }
        Ok(covered)
    }

    /// What a part touches through each view that is not a constant table, or why that cannot be known.
    pub fn touched(&self, part: &Range<i64>) -> Result<Vec<Touched>, String> {
        let facts = self.launch.facts();
        if facts.reads_elsewhere || facts.footprints.iter().any(|footprint| footprint.rows.is_some()) {
            return Err(ROWS.into());
        }
        let views = facts.footprints.iter().filter_map(|it| Some((self.launch.place_of(it.view)?, it)));
        views.map(|(input, footprint)| self.through(input, footprint, part)).collect()
    }

    fn through(&self, input: usize, footprint: &Footprint, part: &Range<i64>) -> Result<Touched, String> {
        let view = self.inputs[input] as usize;
        let argument = self.regions.iter().find(|region| region.starts.contains(&view));
        let mut needed = match &footprint.may_read {
            Some(boxes) => self.cover(view, boxes, part, false)?,
            None => argument.ok_or(UNKNOWN)?.span.clone().into(),
        };
        let written = self.cover(view, &footprint.may_write, part, false)?;
        let certain = self.cover(view, &footprint.must_write, part, true)?;
        needed.add(&written.without(&certain));
        let mut touched = Touched { input, home: 0, needed, written, certain };
        if let Some(region) = argument.map_or_else(|| self.region_under(view, &touched), |it| Ok(Some(it)))? {
            touched.home = region.home;
            for ranges in [&mut touched.needed, &mut touched.written, &mut touched.certain] {
                ranges.clip(&region.span);
            }
        }
        Ok(touched)
    }

    /// The argument that a derived pointer leads to, if any. The pointer itself may be outside it, as `x - first` is,
    /// and a footprint may reach past it.
    fn region_under(&self, view: usize, touched: &Touched) -> Result<Option<&Region>, String> {
        let Some(hull) = touched.hull() else { return Ok(None) };
        let met: Vec<_> = self.regions.iter().filter(|region| !overlap(&region.span, &hull).is_empty()).collect();
        let is_near = |span: &Span| span.start <= hull.start + Pages::FENCE && hull.end <= span.end + Pages::FENCE;
        match met[..] {
            [] => Ok(None),
            [region] if region.span.contains(&view) || is_near(&region.span) => Ok(Some(region)),
            _ => Err("it is not clear which array one of its pointers leads to".into()),
        }
    }

    /// The bytes that must be put back if the launch fails.
    pub fn restored(&self) -> Result<Ranges, String> {
        let span = |(view, start, end): &(_, Expr, Expr)| {
            let view = self.inputs[self.launch.place_of(*view).ok_or(UNKNOWN)?];
            let (start, end) = (self.value(start, &(0..0))?, self.value(end, &(0..0))?);
            Ok(span_of(i128::from(view) + start, end - start))
        };
        self.launch.facts().restore.iter().map(span).collect()
    }

    /// The same, where it runs in several parts, which touch so much. Each adds to the histograms as soon as it has passed. An error
    /// says why it must run as one.
    pub fn restored_in_parts(&self, touched: &[Touched]) -> Result<Ranges, String> {
        let (mut restored, facts) = (self.restored()?, self.launch.facts());
        for reduction in facts.reductions.iter().filter(|_| facts.speculative) {
            let Reduction::Histogram { view, .. } = reduction else { continue };
            for own in touched.iter().filter(|it| Some(it.input) == self.launch.place_of(*view)) {
                // A footprint may reach past the array, into bytes that are changing for other reasons.
                if own.home == 0 {
                    return Err(
                        "it cannot run in parts, since its histogram has no known end and may have to be put back"
                            .into(),
                    );
                }
                restored.add(&own.written);
            }
        }
        Ok(restored)
    }
}
