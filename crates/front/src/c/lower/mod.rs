//! From the typed tree to IR.

mod checks;
mod expressions;
mod inlining;
mod memory;
pub mod nest;
mod objects;
mod statements;
mod values;
pub mod whole;

use std::collections::{HashMap, HashSet};

use loopcast_ir::{self as ir, Function, Label, Origin, Var};

use super::scope::Scope;
use super::sites::Sites;
use super::tokens::Span;
use super::tree::{ObjectId, Outcome, refuse_excess};
use super::typing::Program;
use crate::Checks;
use crate::build::flow;
use values::{Place, Slot, Value};

/// How deeply expressions, statements and inlined helpers may nest, all together.
const DEEPEST: usize = 200;
/// How many expressions and statements one function may have, with its helpers inlined.
const LARGEST: usize = 50_000;

/// What a C variable is in the IR.
#[derive(Clone)]
enum Binding {
    Place(Place),
    /// It is never changed, and has this value.
    Value(Value),
    /// A pointer parameter that stands for a variable of the caller.
    Reference(Slot),
}

/// Where a loop nest stands in its function.
struct Surroundings {
    scope: Scope,
    span: Span,
}

/// A variable from around a nest.
struct Import {
    object: ObjectId,
    var: Var,
    /// The C expression that gives it.
    argument: String,
    /// What must run first if its value is passed in.
    entry: Vec<ir::Stmt>,
}

/// Where `break`, `continue` and `return` go.
#[derive(Clone, Default)]
struct Exits {
    on_break: Option<Label>,
    on_continue: Option<Label>,
    on_return: Option<Label>,
    result: Option<Place>,
    /// Set to 1 by a `return` out of a nest.
    returned: Option<Var>,
}

struct Lowering<'p, 'u> {
    program: &'p mut Program<'u>,
    sites: &'p mut Sites<'u>,
    checks: Checks,
    /// `None` for a whole function.
    surroundings: Option<Surroundings>,
    function: Function,
    /// The statements so far of the innermost list. A `Local` with no body will hold all that follow it.
    body: Vec<ir::Stmt>,
    /// What creates the file-scope and static variables of a whole function.
    statics: Vec<ir::Stmt>,
    /// A use of one of them that a call may change.
    state: Option<(ObjectId, Span)>,
    bindings: HashMap<ObjectId, Binding>,
    tables: HashMap<ObjectId, Var>,
    /// A place where the address of a table was taken, in a nest.
    table_address: Option<Span>,
    imports: Vec<Import>,
    /// Variables that keep their value for as long as anything can read them.
    fixed: HashSet<Var>,
    exits: Exits,
    /// The counters of the enclosing loops, for messages.
    counters: Vec<Var>,
    /// The old value and the operand of each update whose formula is being lowered.
    updates: Vec<(Value, Value)>,
    /// The call in the user's code that led into `library.c`.
    library_call: Option<Span>,
    depth: usize,
    size: usize,
}

impl<'p, 'u> Lowering<'p, 'u> {
    fn new(program: &'p mut Program<'u>, sites: &'p mut Sites<'u>, name: &str, checks: Checks) -> Self {
        Self {
            function: Function::new(name, program.unit.target.pointer_bytes),
            program,
            sites,
            checks,
            surroundings: None,
            body: Vec::new(),
            statics: Vec::new(),
            state: None,
            bindings: HashMap::new(),
            tables: HashMap::new(),
            table_address: None,
            imports: Vec::new(),
            fixed: HashSet::new(),
            exits: Exits::default(),
            counters: Vec::new(),
            updates: Vec::new(),
            library_call: None,
            depth: 0,
            size: 0,
        }
    }

    fn origin(&mut self, span: Span) -> Origin {
        Origin(Some(self.sites.site(self.library_call.unwrap_or(span))))
    }

    fn emit(&mut self, statement: ir::Stmt) {
        self.body.push(statement);
    }

    /// Runs `work` on a list of its own, which starts as `list`.
    fn capture<T>(
        &mut self,
        list: Vec<ir::Stmt>,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<(Vec<ir::Stmt>, T)> {
        let outer = std::mem::replace(&mut self.body, list);
        let result = work(self)?;
        Ok((std::mem::replace(&mut self.body, outer), result))
    }

    /// The statements that `work` emits, at whose end their local memory is given back.
    fn nested(&mut self, work: impl FnOnce(&mut Self) -> Outcome<()>) -> Outcome<Vec<ir::Stmt>> {
        Ok(flow::close(self.capture(Vec::new(), work)?.0))
    }

    /// Emits what `work` does as a block that a break to the given label leaves.
    fn block(&mut self, work: impl FnOnce(&mut Self, Label) -> Outcome<()>) -> Outcome<()> {
        let label = self.function.label();
        let body = self.nested(|this| work(this, label))?;
        self.body.extend(flow::block(label, body));
        Ok(())
    }

    /// Lowers one node of the tree, within the limits.
    fn deeper<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let span = self.library_call.unwrap_or(span);
        self.size += 1;
        if self.size > LARGEST {
            return refuse_excess(span, format!("it has more than {LARGEST} operations, with its helpers inlined"));
        } else if self.depth >= DEEPEST {
            return too_deep(span);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// The function, with `entry` before its statements.
    fn finish(mut self, mut entry: Vec<ir::Stmt>, span: Span) -> Outcome<Function> {
        entry.append(&mut self.body);
        self.function.body = flow::close(entry);
        if flow::depth(&self.function.body) > DEEPEST { too_deep(span) } else { Ok(self.function) }
    }
}

fn too_deep<T>(span: Span) -> Outcome<T> {
    refuse_excess(span, format!("its expressions, statements and local arrays nest more than {DEEPEST} deep"))
}
