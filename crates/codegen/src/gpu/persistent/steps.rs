//! Cuts the leader's code into numbered steps, so that it can pause at an offer and go on from there.
//!
//! The work-items then meet at two barriers in one loop, however the program branches. Barriers inside branches would need
//! all of them to follow the leader, and some compilers copy the rest of the kernel for each.

use loopcast_analysis::rewrite::when;
use loopcast_ir::{Expr, For, Function, Label, Op, Origin, Scalar, Stmt, Var, visit};

/// Whether the leader pauses anywhere in these statements.
pub fn has_offer(body: &[Stmt]) -> bool {
    visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Offer(_)))
}

/// Code that runs `body` up to its next offer, and sets `offered` to that offer's number. At the end that is 0.
///
/// The body has no `Attempt`, and no `Local` around an offer.
pub fn resumable(function: &mut Function, body: Vec<Stmt>, offered: Var) -> Vec<Stmt> {
    let (next, [step_end, pause]) = (function.var("step", Scalar::I32), [0; 2].map(|_| function.label()));
    let mut steps = Steps { function, next, offered, step_end, pause, steps: Vec::new(), count: 0, exits: Vec::new() };
    steps.begin(0);
    steps.statements(body);
    steps.emit([Stmt::Assign(offered, number(0)), Stmt::Break(pause)]);
    let guarded = |(step, body)| when(Expr::from(next).with(Op::Eq, &number(step)), vec![Stmt::Block(step_end, body)]);
    vec![Stmt::Block(pause, vec![Stmt::Loop(Origin::default(), steps.steps.into_iter().map(guarded).collect())])]
}

fn number(value: i64) -> Expr {
    Expr::int(Scalar::I32, value)
}

struct Steps<'a> {
    function: &'a mut Function,
    /// The step to run. As every variable does, it starts as zero.
    next: Var,
    offered: Var,
    step_end: Label,
    pause: Label,
    /// In the order of the source, so that only a loop goes round again.
    steps: Vec<(i64, Vec<Stmt>)>,
    count: i64,
    /// The blocks that have been cut up around this place, each with the step that follows it.
    exits: Vec<(Label, i64)>,
}

impl Steps<'_> {
    fn fresh(&mut self) -> i64 {
        self.count += 1;
        self.count
    }

    fn begin(&mut self, step: i64) {
        self.steps.push((step, Vec::new()));
    }

    fn emit(&mut self, stmts: impl IntoIterator<Item = Stmt>) {
        self.steps.last_mut().expect("a step has begun").1.extend(stmts);
    }

    fn jump(&self, step: i64) -> Vec<Stmt> {
        vec![Stmt::Assign(self.next, number(step)), Stmt::Break(self.step_end)]
    }

    /// Ends this step with a jump to one, and begins another.
    fn jump_and_begin(&mut self, target: i64, step: i64) {
        self.emit(self.jump(target));
        self.begin(step);
    }

    fn statements(&mut self, body: Vec<Stmt>) {
        for stmt in body {
            if has_offer(std::slice::from_ref(&stmt)) {
                self.cut(stmt);
            } else {
                let mut whole = vec![stmt];
                self.redirect(&mut whole, &[]);
                self.emit(whole);
            }
        }
    }

    fn cut(&mut self, stmt: Stmt) {
        let (inner, after) = (self.fresh(), self.fresh());
        match stmt {
            Stmt::Offer(offer) => {
                let (which, next) = (number(offer.launch as i64), number(after));
                self.emit([Stmt::Assign(self.offered, which), Stmt::Assign(self.next, next), Stmt::Break(self.pause)]);
                self.begin(after);
            }
            Stmt::If(condition, first, second) => {
                self.emit([when(condition.inverted(), self.jump(inner))]);
                self.statements(first);
                self.jump_and_begin(after, inner);
                self.statements(second);
                self.jump_and_begin(after, after);
            }
            Stmt::Block(label, body) => {
                self.exits.push((label, after));
                self.statements(body);
                self.exits.pop();
                self.jump_and_begin(after, after);
            }
            Stmt::Loop(_, body) => {
                self.jump_and_begin(inner, inner);
                self.statements(body);
                self.jump_and_begin(inner, after);
            }
            Stmt::For(For { counter, start, end, step, body, .. }) => {
                let limit = self.function.var("end", Scalar::Index);
                self.emit([Stmt::Assign(limit, end), Stmt::Assign(counter, start)]);
                self.jump_and_begin(inner, inner);
                self.emit([when(Expr::from(limit).with(Op::Le, &counter.into()), self.jump(after))]);
                self.statements(body);
                self.emit([Stmt::Assign(counter, Expr::from(counter).with(Op::Add, &Expr::index(step)))]);
                self.jump_and_begin(inner, after);
            }
            _ => unreachable!("nothing else is left around an offer"),
        }
    }

    /// Turns the breaks that leave some statements into jumps. `own` are the blocks among them that are around `body`.
    fn redirect(&self, body: &mut Vec<Stmt>, own: &[Label]) {
        for mut stmt in std::mem::take(body) {
            match &mut stmt {
                Stmt::Break(label) if !own.contains(label) => {
                    let exit = self.exits.iter().rfind(|(name, _)| name == label).expect("a block is around a break");
                    body.extend(self.jump(exit.1));
                    continue;
                }
                Stmt::Block(label, inner) => self.redirect(inner, &[own, &[*label]].concat()),
                _ => stmt.bodies_mut().into_iter().for_each(|inner| self.redirect(inner, own)),
            }
            body.push(stmt);
        }
    }
}
