//! A device counts its part in histograms of its own, which the host then adds to the real ones.

use std::sync::Arc;

use loopcast_analysis::Reduction;
use loopcast_codegen::reductions::{identity_bits, joiner};
use loopcast_ir::{Op, Scalar};

use crate::launch::{Launch, Region, Touched};
use crate::memory::{Pages, Purpose, Residence, Span, raw_bytes};

/// A larger histogram is not copied, so its launch is not shared.
const MOST_BYTES: usize = 16 << 20;
/// A copy is aligned as the original is, up to this.
const ALIGNMENT: usize = 64;

/// One of a launch's histograms.
#[derive(Clone)]
pub struct Histogram {
    /// Its view's place among the inputs.
    pub input: usize,
    pub home: usize,
    /// Whole elements, some of which may not exist.
    pub span: Span,
    element: Scalar,
    op: Op,
}

pub struct Copy {
    of: Histogram,
    residence: Arc<Residence>,
    span: Span,
}

impl Histogram {
    /// Those that can be copied, given what the whole range touches.
    pub fn all_of(launch: &Launch, inputs: &[u64], touched: &[Touched]) -> Vec<Self> {
        let of = |reduction: &Reduction| {
            let Reduction::Histogram { view, element, op } = *reduction else { return None };
            let (input, size) = (launch.place_of(view)?, element.bits() as usize / 8);
            let touched = touched.iter().find(|it| it.input == input)?;
            let hull = touched.written.hull()?;
            let start = hull.start + (inputs[input] as usize).wrapping_sub(hull.start) % size;
            let span = start..start + hull.end.saturating_sub(start) / size * size;
            (1..=MOST_BYTES).contains(&span.len()).then_some(Self { input, home: touched.home, span, element, op })
        };
        launch.facts().reductions.iter().filter_map(of).collect()
    }

    fn size(&self) -> usize {
        self.element.bits() as usize / 8
    }

    fn identity(&self) -> [u8; 8] {
        identity_bits(self.op, self.element).to_le_bytes()
    }

    /// Sets bins to what they are before anything is counted.
    pub fn empty(&self, bins: &mut [u8]) {
        let identity = self.identity();
        bins.chunks_mut(self.size()).for_each(|bin| bin.copy_from_slice(&identity[..bin.len()]));
    }

    /// Adds what a part has counted. The host must have the histogram to itself.
    pub fn add(&self, counted: &[u8]) {
        let (size, identity, fold) = (self.size(), self.identity(), joiner(self.element, |a, b| a.with(self.op, b)));
        let bits = |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
        let counted = counted.chunks(size).zip(self.span.clone().step_by(size));
        for (part, address) in counted.filter(|(part, _)| **part != identity[..size]) {
            // SAFETY: an iteration has changed this element, so the program itself would have written it.
            let bin = unsafe { &mut *raw_bytes(&(address..address + size)) };
            let total = fold(bits(bin), bits(part));
            bin.copy_from_slice(&total.to_le_bytes()[..size]);
        }
    }

    /// Makes an empty copy, and has a part's footprints lead there.
    pub fn copy(
        &self,
        inputs: &mut [u64],
        regions: &mut Vec<Region>,
        homes: &mut Vec<Arc<Residence>>,
    ) -> Result<Copy, String> {
        let skipped = self.span.start % ALIGNMENT;
        let mut pages = Pages::zeros(skipped + self.span.len()).map_err(|error| error.to_string())?;
        self.empty(&mut pages[skipped..]);
        let span = pages.span().start + skipped..pages.span().end;
        let view = (inputs[self.input] as usize).wrapping_sub(self.span.start).wrapping_add(span.start);
        inputs[self.input] = view as u64;
        regions.insert(0, Region { span: span.clone(), starts: vec![view], home: homes.len(), is_written: true });
        Ok(Copy { of: self.clone(), residence: homes.push_mut(Arc::new(Residence::of(pages))).clone(), span })
    }
}

impl Copy {
    pub fn bring_home(&self) -> Result<(), String> {
        let mut copies = self.residence.lock();
        copies.acquire(&self.span.clone().into(), Purpose::Read).map(|()| copies.mirrors.clear())
    }

    /// Adds it to the original, once both are home.
    pub fn merge(&self) {
        // SAFETY: the copy's pages are alive, and no device has newer bytes.
        self.of.add(unsafe { &*raw_bytes(&self.span) });
    }
}
