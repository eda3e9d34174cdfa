//! Statements: structured control flow, assignments and stores.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Access, Expr, Op, Type, Var};

/// A piece of the user's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    /// The file, as the user named it.
    pub file: Arc<str>,
    /// Counted from 1.
    pub line: u32,
    /// In bytes, counted from 1.
    pub column: u32,
    /// An access as written (`a[i - 1]`), or a loop's header (`for (int i = 0; i < n; i++)`).
    pub text: String,
    /// For a launch, its part in running the loop.
    #[serde(default)]
    pub stage: Stage,
}

macro_rules! stages {
    ($($(#[$about:meta])* $variant:ident $name:literal,)*) => {
        /// What a launch does for its source loop.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Stage { $($(#[$about])* $variant,)* }

        impl Stage {
            /// Every stage.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The word that users see.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

stages! {
    /// Runs iterations that analysis has proved independent.
    #[default]
    Proved "proved",
    /// Finds the range of its subscripts.
    Survey "survey",
    /// Compares its subscripts with those of the last inspection.
    Compare "compare",
    /// Looks for conflicts.
    Inspect "inspect",
    /// Runs iterations that have none.
    Parallel "parallel",
    /// Runs one wave of iterations that have some.
    Waves "waves",
    /// Computes what iterations will store in order.
    Ahead "ahead",
    /// The same, from values that may prove wrong.
    Speculate "speculate",
    /// Looks for the first iteration that stops the loop.
    Search "search",
    /// Totals blocks of iterations.
    Totals "totals",
    /// Runs those blocks.
    Scan "scan",
}

impl Stage {
    /// Whether it only prepares for another.
    pub fn is_preparation(self) -> bool {
        matches!(self, Self::Survey | Self::Compare | Self::Inspect | Self::Totals)
    }
}

impl Site {
    /// Whether two are one place in the source.
    pub fn is_at(&self, other: &Self) -> bool {
        (self.line, self.column, &self.file) == (other.line, other.column, &other.file)
    }
}

/// Where a node came from, if from the source. All origins compare equal, so that they never affect a pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin(pub Option<Arc<Site>>);

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

impl PartialOrd for Origin {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Origin {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// The name of a [`Stmt::Block`]. A break leaves the nearest enclosing block of that name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label(pub u32);

/// A statement. Every condition is a scalar `Bool`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stmt {
    /// Sets a variable.
    Assign(Var, Expr),
    /// Writes to memory.
    Store(Access, Expr),
    /// Runs the first body if the condition holds, else the second.
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    /// Runs its body, which a `Break` may leave early.
    Block(Label, Vec<Stmt>),
    /// Goes to the end of an enclosing block. This is also `continue` and `return`.
    Break(Label),
    /// Repeats its body until a `Break` leaves it. Every source loop starts as one.
    Loop(Origin, Vec<Stmt>),
    /// A counted loop.
    For(For),
    /// Points a variable at so many fresh bytes (`I64` or `Index`), aligned to 64, while the body runs.
    /// Where there is no memory, it fails the enclosing `Attempt`. In a chunk, or without one, it ends the program.
    /// See also [`crate::Variable::is_kept`].
    Local(Var, Expr, Vec<Stmt>),
    /// Ends the call with an error unless a condition holds.
    Check(Check),
    /// Something that the source language promises. It does nothing.
    Assume(Expr),
    /// Runs the first body, and if a `Require` in it fails, the second. What the first had done stays done.
    Attempt(Vec<Stmt>, Vec<Stmt>),
    /// Unless the condition holds, fails the nearest `Attempt` whose first body it is in. Outside of any,
    /// the function declines the call, and its caller runs the original source.
    Require(Expr),
    /// Runs a body on parts of a range, on any threads.
    Chunks(Chunks),
    /// Moves a block between rows and vectors.
    Transpose(Transpose),
    /// Lets a device take a launch.
    Offer(Offer),
    /// Comes before host code that touches memory of which a device may hold a copy.
    Acquire(Acquire),
    /// In a device's kernel, waits for all work-items of the group, which then see what each stored in local memory.
    Barrier {
        /// Whether they see each other's stores to global memory too.
        is_global: bool,
    },
    /// Stores an integer of 32 bits in one indivisible step. With an operation, which only a device's kernel may have, that
    /// step is `place = place op value`.
    Atomic(Option<Op>, Access, Expr),
}

/// Hands a launch to the call's devices. `otherwise` runs once for each part of it that they leave to the CPU, with that
/// part's memory current on the host. If a `Require` fails in any part, the enclosing `Attempt` fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The number of the launch in its plan.
    pub launch: usize,
    /// The variables that the launch and its footprints read, and last the start and end of its range.
    pub inputs: Vec<Expr>,
    /// The inputs that the scheduler sets for each part, takes back after it, and leaves changed.
    pub results: Vec<Var>,
    /// An `F64` estimate of the cycles that `otherwise` takes on one thread.
    pub cycles: Expr,
    /// The launch, on the CPU.
    pub otherwise: Vec<Stmt>,
    /// The source loop, for reports.
    pub origin: Origin,
}

/// Makes memory current on the host. It changes no value that the program can see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acquire {
    /// A pointer, or `None` for all memory.
    pub view: Option<Expr>,
    /// The `Index` offsets of the first byte and the end, or `None` for all that the pointer leads to.
    pub span: Option<(Expr, Expr)>,
    /// Whether the host may write, so that devices must drop their copies.
    pub writes: bool,
}

/// `for (counter = start; counter < end; counter += step)`. The bounds are evaluated once, the body does not assign the
/// counter, and nothing after the loop reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct For {
    /// An `Index` variable.
    pub counter: Var,
    /// The first value.
    pub start: Expr,
    /// The first value not reached.
    pub end: Expr,
    /// Positive.
    pub step: i64,
    /// One iteration.
    pub body: Vec<Stmt>,
    /// The source loop.
    pub origin: Origin,
    /// In a plan, the number of the launch that this loop is.
    pub launch: Option<usize>,
}

impl For {
    /// A loop of step 1 that has no place in the source.
    pub fn new(counter: Var, start: Expr, end: Expr, body: Vec<Stmt>) -> Self {
        Self { counter, start, end, step: 1, body, origin: Origin::default(), launch: None }
    }
}

/// A condition whose failure is the user's error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// What must hold.
    pub condition: Expr,
    /// The access or division.
    pub origin: Origin,
    /// The message, cut where the values go: one more piece than there are values.
    pub message: Arc<[String]>,
    /// `I64` values without loads, such as the index and the loop counters.
    pub values: Vec<Expr>,
}

/// Cuts `start..end` into chunks and runs `body` once for each, in any order and perhaps at the same time.
///
/// Each chunk has its own copy of every variable, so results leave through memory. No `Break` leaves the body and it
/// has no `Check`. If a `Require` fails in a chunk, other chunks may be skipped, and the enclosing `Attempt` fails
/// once all have stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chunks {
    /// `Index` variables that hold the chunk's own start and end. A chunk is never empty.
    pub range: (Var, Var),
    /// The start of the whole range.
    pub start: Expr,
    /// The end of the whole range.
    pub end: Expr,
    /// A positive `Index`. Chunks run best as multiples of it.
    pub grain: Expr,
    /// Whether every chunk but the last must be exactly `grain` long, whatever the number of threads.
    pub fixed: bool,
    /// An `F64` estimate of the cycles that the whole range takes on one thread.
    pub cycles: Expr,
    /// One chunk.
    pub body: Vec<Stmt>,
    /// The source loop, for reports.
    pub origin: Origin,
}

/// Copies `count` elements for each of the first `live` lanes. Element `k` of lane `l` is at
/// `rows + l * row_stride + k * size` on one side and at `vectors + (k * ty.lanes + l) * size` on the other.
/// No other byte of the rows is touched; the other lanes of the `count` vectors may be overwritten.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transpose {
    /// The vector type.
    pub ty: Type,
    /// Whether the rows are read and the vectors written, or the reverse.
    pub to_vectors: bool,
    /// A pointer to the first row.
    pub rows: Expr,
    /// An `Index` count of bytes.
    pub row_stride: Expr,
    /// A pointer to the first vector.
    pub vectors: Expr,
    /// An `Index`; nothing happens unless it is positive.
    pub count: Expr,
    /// An `Index` from 1 to the number of lanes.
    pub live: Expr,
}
