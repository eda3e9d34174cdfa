//! From the typed tree to IR.

mod arrays;
mod calls;
mod expressions;
mod library;
mod names;
mod nest;
mod operators;
mod statements;
mod values;
mod whole;

use std::collections::HashMap;

use loopcast_front::build::Writer;
use loopcast_ir::{Expr, Label, MathMode, Var};
use names::Import;
pub use nest::{Call, Input, Output, nest};
use values::Value;
pub use whole::whole;

use crate::tree::{Method, Outcome, Span, Type, Unit, refuse};

/// How arrays of rows are given.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// A table of rows that all have one length.
    Even,
    /// A table of rows, and one of their lengths.
    Ragged,
    /// One block.
    Packed,
}

/// The method whose code is being lowered.
struct Frame<'u> {
    method: &'u Method,
    /// For a helper, the Java that gives its object.
    receiver: Option<String>,
    locals: HashMap<usize, Value>,
    /// Where `return` goes, and what it sets. A nest's own method has none.
    end: Option<(Label, Value)>,
}

/// A statement that can be jumped out of.
struct Target {
    start: usize,
    exit: Label,
    next: Option<Label>,
    /// That of a `switch` expression.
    result: Option<(Value, Type)>,
}

/// How a nest is left other than by its end.
struct Exits {
    label: Label,
    /// 1 more than the place in `statements` of the one that was taken.
    taken: Var,
    statements: Vec<String>,
    returned: Option<Var>,
}

struct Lowering<'u> {
    unit: &'u Unit,
    math: MathMode,
    layout: Layout,
    writer: Writer,
    /// The outermost first.
    frames: Vec<Frame<'u>>,
    targets: Vec<Target>,
    /// `None` for a whole method, which has no original code around it.
    exits: Option<Exits>,
    imports: Vec<Import>,
    /// Java conditions without which the imports cannot be read, or helpers may be others.
    guards: Vec<String>,
    /// Statements of which only the original code works out a part.
    messages: Vec<Span>,
    /// How many statements enclose the present one.
    depth: usize,
}

impl<'u> Lowering<'u> {
    fn new(unit: &'u Unit, method: &'u Method, math: MathMode, layout: Layout) -> Self {
        Self {
            unit,
            math,
            layout,
            writer: Writer::new("loops", usize::BITS / 8),
            frames: vec![Frame { method, receiver: None, locals: HashMap::new(), end: None }],
            targets: Vec::new(),
            exits: None,
            imports: Vec::new(),
            guards: Vec::new(),
            messages: Vec::new(),
            depth: 0,
        }
    }

    fn frame(&mut self) -> &mut Frame<'u> {
        self.frames.last_mut().expect("the first stays")
    }

    /// Lowers one node of the tree, within the limits.
    fn deeper<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.writer.descend().or_else(|limit| refuse(span, limit))?;
        let result = work(self);
        self.writer.ascend();
        result
    }

    /// Throws unless a condition holds.
    fn check(&mut self, condition: Expr, span: Span, message: &str) {
        self.writer.ensure(condition, || self.unit.site(span), message);
    }
}
