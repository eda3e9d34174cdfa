//! Writes the statements of a function whose language evaluates from left to right, and checks everything.

use std::collections::HashSet;
use std::sync::Arc;

use loopcast_ir::{Access, Check, Expr, Function, Label, Op, Origin, Scalar, Site, Stmt, Var, visit};

use super::arithmetic::{apply, cast, count, is_harmless, within};
use super::flow;

/// How deeply expressions, statements and inlined helpers may nest, all together.
const DEEPEST: usize = 200;
/// How many expressions and statements one function may have, with its helpers inlined.
const LARGEST: usize = 50_000;
/// A value with more nodes gets a name before it is used twice.
const LARGEST_REPEATED: usize = 12;

/// A function that is being written.
pub struct Writer {
    /// All of it but the statements.
    pub function: Function,
    /// The statements so far of the innermost list. A `Local` with no body will hold all that follow it.
    pub body: Vec<Stmt>,
    /// The counters of the enclosing loops, for messages.
    pub counters: Vec<Var>,
    /// Variables that keep their value for as long as anything can read them.
    pub fixed: HashSet<Var>,
    depth: usize,
    size: usize,
}

/// The tests that leave a block, gathered so that harmless ones become one.
pub struct Exit {
    label: Label,
    pending: Option<Expr>,
}

fn nodes_in(expr: &Expr) -> usize {
    1 + expr.operands().map(nodes_in).sum::<usize>()
}

impl Writer {
    /// One with no statements.
    pub fn new(name: &str, pointer_bytes: u32) -> Self {
        Self {
            function: Function::new(name, pointer_bytes),
            body: Vec::new(),
            counters: Vec::new(),
            fixed: HashSet::new(),
            depth: 0,
            size: 0,
        }
    }

    /// Adds a statement.
    pub fn emit(&mut self, stmt: Stmt) {
        self.body.push(stmt);
    }

    /// Sets a variable.
    pub fn assign(&mut self, var: Var, value: Expr) {
        self.emit(Stmt::Assign(var, value));
    }

    /// A new variable with this value.
    pub fn variable(&mut self, name: &str, value: Expr) -> Var {
        let var = self.function.var(name, value.ty());
        self.assign(var, value);
        var
    }

    /// The value as it is now, whatever happens later.
    pub fn hold(&mut self, name: &str, value: Expr) -> Expr {
        if value.operands().next().is_none() && value.as_var().is_none() {
            value
        } else {
            self.variable(name, value).into()
        }
    }

    /// As `hold`, but a variable that is [fixed](Self::fixed) stands for itself, and a new one becomes so.
    pub fn fix(&mut self, name: &str, value: Expr) -> Expr {
        if value.as_var().is_some_and(|var| self.fixed.contains(&var)) {
            return value;
        }
        let held = self.hold(name, value);
        self.fixed.extend(held.as_var());
        held
    }

    /// The value in a form that is cheap to use several times, until the next effect.
    pub fn shared(&mut self, name: &str, value: Expr) -> Expr {
        if nodes_in(&value) > LARGEST_REPEATED || !is_harmless(&value, &count(0)) {
            self.hold(name, value)
        } else {
            value
        }
    }

    /// Keeps the values that expressions had when the list had `length` statements.
    pub fn preserve<'a>(&mut self, length: usize, values: impl IntoIterator<Item = &'a mut Expr>) {
        let later = &self.body[length..];
        let (assigned, stores) =
            (visit::assigned(later), visit::any_statement(later, &mut |it| matches!(it, Stmt::Store(..))));
        for value in values {
            if value.reads_any(|var| assigned.contains(&var)) || (stores && value.loads()) {
                let earlier = self.function.var("earlier", value.ty());
                self.body.insert(length, Stmt::Assign(earlier, std::mem::replace(value, earlier.into())));
            }
        }
    }

    /// Starts a list of statements, and gives the one around it.
    pub fn open(&mut self) -> Vec<Stmt> {
        std::mem::take(&mut self.body)
    }

    /// Ends that list and gives it. Its local memory lasts until its end.
    pub fn close(&mut self, outer: Vec<Stmt>) -> Vec<Stmt> {
        flow::close(std::mem::replace(&mut self.body, outer))
    }

    /// Ends that list, and adds it as a block that a break to `label` leaves.
    pub fn close_block(&mut self, outer: Vec<Stmt>, label: Label) {
        let inner = self.close(outer);
        self.body.extend(flow::block(label, inner));
    }

    /// Ends that list, and adds it as a loop that a break to `exit` leaves.
    pub fn close_loop(&mut self, outer: Vec<Stmt>, site: Option<Arc<Site>>, exit: Label) {
        let inner = self.close(outer);
        self.body.extend(flow::block(exit, vec![Stmt::Loop(Origin(site), inner)]));
    }

    /// Ends that list, which starts with the tests of an [`Exit`] to `label`. The rest runs if they hold.
    pub fn close_branch(&mut self, outer: Vec<Stmt>, label: Label) {
        let mut list = self.suspend(outer);
        let leaves = |stmt: &Stmt| matches!(stmt, Stmt::If(_, _, second) if second[..] == [Stmt::Break(label)]);
        while let Some(at) = list.iter().rposition(leaves) {
            let rest = flow::close(list.split_off(at + 1));
            let Some(Stmt::If(condition, ..)) = list.pop() else { break };
            list.push(match &rest[..] {
                // A check can be made once for a whole loop, and a branch cannot.
                [Stmt::Check(check)] if check.condition.as_int() == Some(0) => {
                    Stmt::Check(Check { condition: super::numbers::unary(Op::Not, &condition), ..check.clone() })
                }
                _ => Stmt::If(condition, rest, Vec::new()),
            });
        }
        self.body.extend(flow::close(list));
    }

    /// Jumps unless a condition holds.
    pub fn leave_unless(&mut self, condition: Expr, label: Label) {
        if condition.as_int() != Some(1) {
            self.emit(Stmt::If(condition, Vec::new(), vec![Stmt::Break(label)]));
        }
    }

    /// Runs what `each` writes for a counter from 0 up to `end`, an `I64`.
    pub fn repeat(&mut self, end: &Expr, each: impl FnOnce(&mut Self, &Expr)) {
        let (end, counter, exit) =
            (self.hold("end", end.clone()), self.variable("element", count(0)), self.function.label());
        let (index, outer) = (Expr::from(counter), self.open());
        self.leave_unless(apply(&index, Op::Lt, &end), exit);
        each(self, &index);
        self.assign(counter, apply(&index, Op::Add, &count(1)));
        self.close_loop(outer, None, exit);
    }

    /// The value of one of two lists of statements, each with its own.
    pub fn choose(
        &mut self,
        condition: Expr,
        [mut first, mut second]: [Vec<Stmt>; 2],
        values: [Vec<Expr>; 2],
    ) -> Vec<Expr> {
        let pairs = values[0].iter().zip(&values[1]);
        if first.is_empty() && second.is_empty() && values.iter().flatten().all(|it| is_harmless(it, &condition)) {
            let condition = if values[0].len() > 1 { self.shared("condition", condition) } else { condition };
            return pairs.map(|(a, b)| super::numbers::select(&condition, a, b)).collect();
        }
        let mut chosen = Vec::new();
        for (a, b) in pairs {
            let var = self.function.var("chosen", a.ty());
            first.push(Stmt::Assign(var, a.clone()));
            second.push(Stmt::Assign(var, b.clone()));
            chosen.push(var.into());
        }
        self.emit(Stmt::If(condition, flow::close(first), flow::close(second)));
        chosen
    }

    /// Ends a list without closing its local memory, so that more can be added to it.
    pub fn suspend(&mut self, outer: Vec<Stmt>) -> Vec<Stmt> {
        std::mem::replace(&mut self.body, outer)
    }

    /// Adds a check whose message has the values between its pieces, and ends with the loops' counters.
    pub fn check(&mut self, condition: Expr, site: &Arc<Site>, pieces: &[&str], values: &[Expr]) {
        let mut recent = self.body.iter().rev().map_while(|it| if let Stmt::Check(it) = it { Some(it) } else { None });
        if condition.as_int() == Some(1) || recent.any(|it| it.condition == condition) {
            return;
        }
        let mut pieces = Vec::from_iter(pieces.iter().map(|it| it.to_string()));
        let mut values = Vec::from_iter(values.iter().map(|it| cast(it, Scalar::I64)));
        for (number, &counter) in self.counters.iter().enumerate() {
            let (last, joint) = (pieces.pop().unwrap_or_default(), if number == 0 { ", when" } else { "," });
            pieces.extend([format!("{last}{joint} {} = ", self.function[counter].name), String::new()]);
            values.push(cast(&counter.into(), Scalar::I64));
        }
        self.emit(Stmt::Check(Check { condition, origin: Origin(Some(site.clone())), message: pieces.into(), values }));
    }

    /// Adds a check whose message ends with the source at its site.
    pub fn ensure(&mut self, condition: Expr, site: impl FnOnce() -> Arc<Site>, message: &str) {
        if condition.as_int() != Some(1) {
            let site = site();
            self.check(condition, &site, &[&format!("{message} in `{}`", site.text)], &[]);
        }
    }

    /// An index as an `I64`, once it is known to be within a length that loads nothing.
    pub fn checked_index(&mut self, index: Expr, length: &Expr, array: &str, site: &Arc<Site>) -> Expr {
        let (index, length) = (cast(&self.shared("index", index), Scalar::I64), cast(length, Scalar::I64));
        let middle = format!(" is out of bounds for `{array}`, whose length is ");
        self.check(within(&index, &length), site, &["index ", &middle, ""], &[index.clone(), length]);
        index
    }

    /// Adds constant data, and gives a pointer to it. `None` unless all the values are constants.
    pub fn table(&mut self, name: &str, values: &[Expr]) -> Option<Var> {
        let mut bytes = Vec::new();
        for value in values {
            let loopcast_ir::Kind::Const(bits) = value.kind() else { return None };
            bytes.extend(&bits.to_le_bytes()[..self.function.bytes_of(value.scalar()) as usize]);
        }
        if let Some(same) = self.function.tables.iter().find(|it| it.bytes == bytes) {
            return Some(same.view);
        }
        let view = self.object(name, &count(bytes.len() as u64));
        self.function.tables.push(loopcast_ir::Table { view, bytes });
        Some(view)
    }

    /// A variable for the start of an object of so many bytes.
    pub fn object(&mut self, name: &str, bytes: &Expr) -> Var {
        let view = self.function.var(name, Scalar::Ptr);
        self.function[view].object_bytes = bytes.as_int().map(|bytes| bytes as u64);
        view
    }

    /// A value from memory, where a `Bool` is a byte.
    pub fn load(scalar: Scalar, access: Access) -> Expr {
        match scalar {
            Scalar::Bool => Expr::load(Scalar::U8, access).with(Op::Ne, &Expr::int(Scalar::U8, 0)),
            _ => Expr::load(scalar, access),
        }
    }

    /// A value as memory and parameters hold it.
    pub fn stored(value: &Expr) -> Expr {
        if value.scalar() == Scalar::Bool { cast(value, Scalar::U8) } else { value.clone() }
    }

    /// Writes to memory.
    pub fn store(&mut self, access: Access, value: &Expr) {
        self.emit(Stmt::Store(access, Self::stored(value)));
    }

    /// Counts one more node of the source, inside the present one. An error is a clause that names a limit.
    pub fn descend(&mut self) -> Result<(), String> {
        (self.size, self.depth) = (self.size + 1, self.depth + 1);
        match self.size > LARGEST {
            true => Err(format!("it has more than {LARGEST} operations, with its helpers inlined")),
            false if self.depth > DEEPEST => Err(too_deep()),
            false => Ok(()),
        }
    }

    /// Ends that node.
    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// The function, with `entry` before its statements.
    pub fn finish(mut self, mut entry: Vec<Stmt>) -> Result<Function, String> {
        entry.append(&mut self.body);
        self.function.body = flow::close(entry);
        if flow::depth(&self.function.body) > DEEPEST { Err(too_deep()) } else { Ok(self.function) }
    }
}

fn too_deep() -> String {
    format!("its expressions, statements and local arrays nest more than {DEEPEST} deep")
}

impl Exit {
    /// No test yet.
    pub fn to(label: Label) -> Self {
        Self { label, pending: None }
    }

    /// Adds a test, which needs some statements, after those so far.
    pub fn unless(&mut self, writer: &mut Writer, statements: Vec<Stmt>, condition: Expr) {
        self.pending = Some(match self.pending.take() {
            Some(earlier) if statements.is_empty() && is_harmless(&condition, &earlier) => {
                apply(&earlier, Op::And, &condition)
            }
            earlier => {
                earlier.into_iter().for_each(|earlier| writer.leave_unless(earlier, self.label));
                writer.body.extend(statements);
                condition
            }
        });
    }

    /// Writes the last of them.
    pub fn finish(self, writer: &mut Writer) {
        self.pending.into_iter().for_each(|condition| writer.leave_unless(condition, self.label));
    }
}
