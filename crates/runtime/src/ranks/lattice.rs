//! Just the bytes that a part of a launch writes, where its footprint knows them exactly. They can be sent to all ranks whatever
//! lies between them.

use std::ops::Range;

use loopcast_analysis::{Footprint, StridedBox};

use crate::launch::Address;
use crate::memory::{Span, raw_bytes};

/// A run of bytes, repeated along some dimensions.
pub struct Lattice {
    first: Span,
    /// Strides and counts, the shortest stride first.
    repeats: Vec<(usize, usize)>,
}

impl Lattice {
    /// `None` if some bytes may or may not be written.
    pub fn all_of(address: Address, footprint: &Footprint, part: &Range<i64>) -> Option<Vec<Self>> {
        if !footprint.may_write.iter().all(|it| footprint.must_write.contains(it)) {
            return None;
        }
        let view = address.inputs[address.launch.place_of(footprint.view)?] as usize;
        let value = |expr| address.launch.evaluate(expr, address.inputs, part);
        let length = |expr| usize::try_from(value(expr)?.max(0)).ok();
        let mut all = Vec::new();
        for StridedBox { start, bytes, repeats } in &footprint.may_write {
            let start = view.wrapping_add(value(start)? as usize);
            let repeats = repeats.iter().map(|(stride, count)| Some((length(stride)?, length(count)?)));
            all.extend(Self::new(start..start.checked_add(length(bytes)?)?, repeats.collect::<Option<_>>()?));
        }
        Some(all)
    }

    fn new(mut first: Span, mut repeats: Vec<(usize, usize)>) -> Option<Self> {
        let is_empty = first.is_empty() || repeats.iter().any(|(_, count)| *count == 0);
        repeats.retain(|&(stride, count)| stride > 0 && count > 1);
        repeats.sort_unstable();
        while let Some(&(stride, count)) = repeats.first().filter(|(stride, _)| *stride <= first.len()) {
            first.end = first.end.saturating_add(stride.saturating_mul(count - 1));
            repeats.remove(0);
        }
        (!is_empty).then_some(Self { first, repeats })
    }

    pub fn bytes(&self) -> usize {
        self.repeats.iter().fold(self.first.len(), |bytes, (_, count)| bytes.saturating_mul(*count))
    }

    pub fn hull(&self) -> Span {
        let reach = |end: usize, (stride, count): &(usize, usize)| end.saturating_add(stride.saturating_mul(count - 1));
        self.first.start..self.repeats.iter().fold(self.first.end, reach)
    }

    fn each_run(&self, dimensions: usize, start: usize, visit: &mut impl FnMut(Span)) {
        match self.repeats[..dimensions].last() {
            None => visit(start..start + self.first.len()),
            Some(&(stride, count)) => (0..count).for_each(|k| self.each_run(dimensions - 1, start + k * stride, visit)),
        }
    }

    /// # Safety
    /// This rank must have written the bytes, and the host have them.
    pub unsafe fn pack(&self, packed: &mut Vec<u8>) {
        // SAFETY: passed on to the caller.
        let mut add = |run| packed.extend_from_slice(unsafe { &*raw_bytes(&run) });
        self.each_run(self.repeats.len(), self.first.start, &mut add);
    }

    /// Takes its bytes from the front of what another rank has packed.
    ///
    /// # Safety
    /// The program must write these bytes in this launch, and the host have them to itself.
    pub unsafe fn unpack(&self, packed: &mut &[u8]) {
        self.each_run(self.repeats.len(), self.first.start, &mut |run| {
            // SAFETY: passed on to the caller.
            unsafe { &mut *raw_bytes(&run) }.copy_from_slice(packed.split_off(..run.len()).unwrap_or_default());
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_left_alone_and_dense_dimensions_are_one_run() {
        let (from, mut to) = (Vec::from_iter(1..=12_u8), [0_u8; 12]);
        let at = |start: usize| Lattice::new(start + 1..start + 2, vec![(6, 2), (0, 5), (1, 2)]).unwrap();
        let (source, mut packed) = (at(from.as_ptr().expose_provenance()), Vec::new());
        assert_eq!((source.bytes(), source.hull().len(), source.repeats.len()), (4, 8, 1));
        // SAFETY: both are inside our own arrays.
        unsafe {
            source.pack(&mut packed);
            at(to.as_mut_ptr().expose_provenance()).unpack(&mut &packed[..]);
        }
        assert_eq!(to, [0, 2, 3, 0, 0, 0, 0, 8, 9, 0, 0, 0]);
        assert!(Lattice::new(0..4, vec![(8, 0)]).is_none());
    }
}
