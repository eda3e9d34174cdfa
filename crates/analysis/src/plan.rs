//! The result of analysis.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use loopcast_ir::{Expr, Function, MathMode, Op, Scalar, Site, Var};
use serde::{Deserialize, Serialize};

/// A function with its parallel nests marked as launches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// The host program, which the interpreter runs as it stands. Each launch is
    /// in an
    /// `Attempt([guard..., For { launch: Some(number), .. }, last values...], original loop)`, and its range is not empty.
    /// Where a nest was rearranged, one attempt may hold several launches, within branches, loops and locals of its own.
    pub host: Function,
    /// The launches, by number.
    pub launches: Vec<Launch>,
    /// The maths mode under which they are valid.
    pub math: MathMode,
    /// How source loops were rearranged, in words for their author.
    #[serde(skip)]
    pub changes: Vec<(Arc<Site>, String)>,
    /// If analysis stopped at a limit, a clause that names it. The plan is valid all the same.
    #[serde(skip)]
    pub excess: Option<String>,
}

/// A loop whose iterations may run in any order.
///
/// Variables that its body assigns are private to an iteration, but for those in `reductions`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The `Index` variables in which footprints are written: the start and end of any non-empty sub-range.
    pub range: (Var, Var),
    /// The values that iterations combine.
    pub reductions: Vec<Reduction>,
    /// The memory that it touches, one entry for each view that is bound before it starts.
    pub footprints: Vec<Footprint>,
    /// Whether it also reads through pointers that only the data can tell, and that have no footprint.
    pub reads_elsewhere: bool,
    /// Whether the body has a `Require`. If that fails, what has been written must be put back
    /// before the original loop runs.
    pub speculative: bool,
    /// The spans of bytes that it is enough to put back: a view, and `Index` offsets from it. All can be read.
    pub restore: Vec<(Var, Expr, Expr)>,
    /// A view in which iterations may store positive `I32`s to the same element, and any of them may win.
    #[serde(default)]
    pub marks: Option<Var>,
    /// Whether it is a source loop that a rearranged nest stands for, and is there only for a device that can take nothing else.
    #[serde(default)]
    pub is_spare: bool,
    /// If its iterations are tiles, which only the CPU runs: their work, as `F64` cycles of plain scalar code.
    #[serde(default)]
    pub tiles: Option<Expr>,
    /// For each view, the span of bytes that the whole range may touch, where that is known.
    #[serde(with = "as_pairs")]
    pub spans: BTreeMap<Var, (Expr, Expr)>,
}

/// JSON has only text for keys.
mod as_pairs {
    use super::*;

    type Spans = BTreeMap<Var, (Expr, Expr)>;

    pub fn serialize<S: serde::Serializer>(spans: &Spans, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(spans)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Spans, D::Error> {
        Vec::deserialize(input).map(BTreeMap::from_iter)
    }
}

impl Launch {
    /// The variables that its footprints and spans read, but for its range.
    pub fn inputs(&self) -> BTreeSet<Var> {
        let boxes =
            self.footprints.iter().flat_map(|it| it.may_read.iter().flatten().chain(&it.may_write).chain(&it.rows));
        let lengths = boxes.flat_map(|it| it.repeats.iter().flat_map(|(a, b)| [a, b]).chain([&it.start, &it.bytes]));
        let mut inputs: BTreeSet<Var> = self.footprints.iter().map(|footprint| footprint.view).collect();
        for expr in lengths.chain(self.spans.values().flat_map(|(start, end)| [start, end])).chain(&self.tiles) {
            expr.walk(&mut |node| inputs.extend(node.as_var()));
        }
        &inputs - &BTreeSet::from([self.range.0, self.range.1])
    }
}

/// A value that every iteration may update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reduction {
    /// `var = var op x`, where `op` is `Add`, `Mul`, `And`, `Or`, `Xor`, integer `Min` or `Max`, `Fmin` or `Fmax`.
    Fold {
        /// The accumulator.
        var: Var,
        /// How two partial results combine.
        op: Op,
    },
    /// `if (x beats key) { key = x; payload = ...; }`, or without a key, the values that were assigned last.
    Choice {
        /// The best value so far, and what beats it.
        key: Option<(Var, Beats)>,
        /// The variables that are set together with it.
        payload: Vec<Var>,
    },
    /// `view[anywhere] = view[anywhere] op x`.
    Histogram {
        /// The array, whose footprint is known.
        view: Var,
        /// The type of its elements.
        element: Scalar,
        /// As for `Fold`.
        op: Op,
    },
}

impl Reduction {
    /// The variables that it updates.
    pub fn variables(&self) -> Vec<Var> {
        match self {
            Self::Fold { var, .. } => vec![*var],
            Self::Choice { key, payload } => key.iter().map(|key| key.0).chain(payload.iter().copied()).collect(),
            Self::Histogram { .. } => Vec::new(),
        }
    }
}

/// The test that replaces the key of a [`Reduction::Choice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Beats {
    /// Whether the greater value wins, or the lesser.
    pub greater: bool,
    /// Whether an equal value wins too, so that the last is kept and not the first.
    pub on_tie: bool,
}

/// What a sub-range of a launch touches through one view.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// The pointer that offsets start from.
    pub view: Var,
    /// The bytes that may be read, or `None` if only the data can tell.
    pub may_read: Option<Vec<StridedBox>>,
    /// The bytes that may be written.
    pub may_write: Vec<StridedBox>,
    /// Bytes that are certainly written.
    pub must_write: Vec<StridedBox>,
    /// If set, `view` is a table of pointers, and the boxes above are offsets from each pointer in this run of it.
    pub rows: Option<StridedBox>,
}

/// A run of bytes, repeated along any number of dimensions. It is empty if any length is not positive.
/// All expressions are `Index`, over the launch's range and variables that its guard has set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StridedBox {
    /// The offset of the first byte.
    pub start: Expr,
    /// The length of each run.
    pub bytes: Expr,
    /// For each dimension, a stride in bytes that is not negative, and a count.
    pub repeats: Vec<(Expr, Expr)>,
}

/// What may be done with a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Iterations are independent, perhaps under a guard.
    Parallel,
    /// Independent but for reductions that this maths mode may reorder.
    Reduction,
    /// Only the data can tell.
    Checked,
    /// An iteration needs an earlier one.
    Sequential,
}

impl Verdict {
    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Parallel => "parallel",
            Self::Reduction => "reduction",
            Self::Checked => "checked",
            Self::Sequential => "sequential",
        }
    }
}

/// The verdict on one source loop, in words for its author.
#[derive(Clone, Debug)]
pub struct LoopReport {
    /// The loop's header.
    pub site: Arc<Site>,
    /// What is legal.
    pub verdict: Verdict,
    /// Why, as a clause without a full stop.
    pub reason: String,
    /// The places that stand in the way, such as two accesses that conflict, each with a few words on its part.
    pub culprits: Vec<(Arc<Site>, String)>,
    /// What would free the loop.
    pub remedy: Option<String>,
    /// What is tested before it runs in parallel.
    pub guards: Vec<String>,
}
