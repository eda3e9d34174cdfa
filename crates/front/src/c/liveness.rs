//! Which variables may be read after each loop, before they are next set.

use std::collections::{BTreeSet, HashMap};

use super::tokens::Span;
use super::tree::{Body, Expr, Kind, Loop, ObjectId, Stmt};
use super::typing::Program;

pub type Live = BTreeSet<ObjectId>;

/// Where a function's variables are live.
pub struct Liveness {
    /// At the end of each loop, by the loop's span.
    pub after: HashMap<Span, Live>,
    /// Those that are live where they are declared, so that they may be read before they are set.
    pub when_declared: Live,
}

pub fn of(program: &Program, body: &Body) -> Liveness {
    let mut flow = Flow {
        program,
        after: HashMap::new(),
        heads: HashMap::new(),
        labels: Live::new(),
        when_declared: Live::new(),
        on_break: Live::new(),
        on_continue: Live::new(),
        has_grown: true,
    };
    while std::mem::take(&mut flow.has_grown) {
        flow.statements(&body.statements, &mut Live::new());
    }
    Liveness { after: flow.after, when_declared: flow.when_declared }
}

/// Walks backwards. Each method turns the set that is live after some code into the set that is live before it.
struct Flow<'a> {
    program: &'a Program<'a>,
    after: HashMap<Span, Live>,
    /// What is known so far to be live at the top of each loop.
    heads: HashMap<Span, Live>,
    /// What is live at any label.
    labels: Live,
    when_declared: Live,
    on_break: Live,
    on_continue: Live,
    has_grown: bool,
}

/// Adds to a set, and tells whether it grew.
fn grow(set: &mut Live, more: &Live) -> bool {
    let before = set.len();
    set.extend(more);
    set.len() > before
}

impl Flow<'_> {
    fn statements(&mut self, statements: &[Stmt], live: &mut Live) {
        statements.iter().rev().for_each(|statement| self.statement(statement, live));
    }

    fn statement(&mut self, statement: &Stmt, live: &mut Live) {
        match statement {
            Stmt::Expr(expr) => self.expr(expr, live),
            Stmt::Declare(id) => {
                self.when_declared.extend(live.take(id));
                let values = self.program[*id].initializer.iter().flat_map(|values| values.iter());
                values.rev().for_each(|(_, value)| self.expr(value, live));
            }
            Stmt::Block(body) => self.statements(body, live),
            Stmt::If(test, first, second) => {
                let mut other = live.clone();
                self.statements(first, live);
                self.statements(second, &mut other);
                live.extend(other);
                self.expr(test, live);
            }
            Stmt::Loop(it) => self.repetition(it, live),
            Stmt::Switch(value, arms) => {
                let outer = std::mem::replace(&mut self.on_break, live.clone());
                let mut entries = live.clone();
                for arm in arms.iter().rev() {
                    self.statements(&arm.body, live);
                    entries.extend(&*live);
                }
                self.on_break = outer;
                *live = &entries | &self.labels;
                self.expr(value, live);
            }
            Stmt::Break(_) => live.clone_from(&self.on_break),
            Stmt::Continue(_) => live.clone_from(&self.on_continue),
            Stmt::Return(value, _) => {
                live.clear();
                value.iter().for_each(|value| self.expr(value, live));
            }
            Stmt::Goto(_) => live.clone_from(&self.labels),
            Stmt::Label(_) => self.has_grown |= grow(&mut self.labels, live),
        }
    }

    fn repetition(&mut self, it: &Loop, live: &mut Live) {
        let after = live.clone();
        let test = |flow: &mut Self, live: &mut Live| {
            live.extend(&after);
            it.test.iter().for_each(|test| flow.expr(test, live));
        };
        live.clone_from(self.heads.entry(it.span).or_default());
        if !it.tests_first {
            test(self, live);
        }
        it.step.iter().for_each(|step| self.expr(step, live));
        let outer_break = std::mem::replace(&mut self.on_break, after.clone());
        let outer_continue = std::mem::replace(&mut self.on_continue, live.clone());
        self.statements(&it.body, live);
        (self.on_break, self.on_continue) = (outer_break, outer_continue);
        if it.tests_first {
            test(self, live);
        }
        self.has_grown |= grow(self.heads.entry(it.span).or_default(), live);
        self.statements(&it.init, live);
        self.after.insert(it.span, after);
    }

    fn expr(&mut self, expr: &Expr, live: &mut Live) {
        match (&expr.kind, &expr.operands[..], expr.assigns()) {
            (Kind::Assign, [_, value], Some(id)) => {
                live.remove(&id);
                self.expr(value, live);
            }
            (Kind::Block(statements), value, _) => {
                value.iter().for_each(|value| self.expr(value, live));
                self.statements(statements, live);
            }
            // Operands may be skipped or reordered, so what one of them sets stays live.
            (kind, operands, _) => {
                let after = (operands.len() > 1 || matches!(kind, Kind::Unsupported(_))).then(|| live.clone());
                if let Kind::Object(id) = kind {
                    live.insert(*id);
                }
                for operand in operands {
                    let Some(mut own) = after.clone() else { return self.expr(operand, live) };
                    self.expr(operand, &mut own);
                    live.extend(own);
                }
            }
        }
    }
}
