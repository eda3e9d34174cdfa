//! Sets of addresses.

use std::ops::Range;

use loopcast_analysis::StridedBox;
use loopcast_ir::interpret::{Interpreter, Outcome};

/// Runs of bytes, in order and apart.
#[derive(Clone, Debug, Default)]
pub struct Bytes(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Bytes {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(runs: I) -> Self {
        let mut runs: Vec<_> = runs.into_iter().filter(|run| !run.is_empty()).collect();
        runs.sort_by_key(|run| run.start);
        runs.dedup_by(|next, run| {
            let joins = next.start <= run.end;
            run.end = if joins { run.end.max(next.end) } else { run.end };
            joins
        });
        Self(runs)
    }
}

impl Bytes {
    /// What the boxes cover from each pointer, as far as that is in `bounds`.
    pub fn of_boxes(
        interpreter: &mut Interpreter,
        boxes: &[StridedBox],
        pointers: &[u64],
        bounds: Range<u64>,
    ) -> Outcome<Self> {
        let mut runs = Vec::new();
        for StridedBox { start, bytes, repeats } in boxes {
            let (start, bytes) = (i128::from(interpreter.integer(start)?), i128::from(interpreter.integer(bytes)?));
            let mut starts: Vec<i128> = pointers.iter().map(|&pointer| i128::from(pointer) + start).collect();
            for (stride, count) in repeats {
                let (stride, count) = (i128::from(interpreter.integer(stride)?), interpreter.integer(count)?);
                let count = if stride == 0 { count.min(1) } else { count };
                let repeated = |start| {
                    (0..count).map(move |at| start + i128::from(at) * stride).take_while(|&at| at < bounds.end.into())
                };
                starts = starts.into_iter().flat_map(repeated).collect();
                starts.sort_unstable();
                starts.dedup();
            }
            let clip = |address: i128| address.clamp(bounds.start.into(), bounds.end.into()) as u64;
            runs.extend(starts.into_iter().map(|start| clip(start)..clip(start + bytes)));
        }
        Ok(runs.into_iter().collect())
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().cloned()
    }

    pub fn first(&self) -> Option<u64> {
        self.0.first().map(|run| run.start)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.runs().chain(other.runs()).collect()
    }

    pub fn minus(&self, other: &Self) -> Self {
        let mut rest = Vec::new();
        for mut run in self.runs() {
            let first = other.0.partition_point(|hole| hole.end <= run.start);
            for hole in other.0[first..].iter().take_while(|hole| hole.start < run.end) {
                rest.push(run.start..hole.start);
                run.start = hole.end;
            }
            rest.push(run);
        }
        rest.into_iter().collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.minus(&self.minus(other))
    }
}
