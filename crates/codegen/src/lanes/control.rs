//! Statements for all lanes at once. Where lanes part ways, both ways run, each under a mask.
//!
//! A variable stays scalar for as long as all lanes agree on it. Code that does something once for all lanes, such as
//! a scalar load, only runs while some lane is on.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::{Live, jumps_out, may_trap};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Function, Label, Op, Scalar, Stmt, Var, visit};

use crate::loops::{header, weight};
use crate::memory::access_of;
use crate::passes::fast_math::is_call;
use crate::passes::scalarise::own_sites;

/// Lighter code costs less than a test of whether any lane needs it.
const HEAVIEST_UNTESTED: usize = 60;

/// What is known to differ between lanes.
#[derive(Clone, PartialEq)]
pub struct Divergence {
    pub variables: BTreeSet<Var>,
    /// The blocks that some lanes leave before others.
    pub labels: BTreeSet<Label>,
}

impl Divergence {
    /// The variables that are computed from these or from a counter. Masks may add more.
    pub fn following(mut variables: BTreeSet<Var>, it: &For) -> Self {
        let mut own = BTreeSet::from([it.counter]);
        visit::statements(&it.body, &mut |stmt| match stmt {
            Stmt::Local(view, ..) => _ = own.insert(*view),
            Stmt::Assign(var, value) if value.reads_any(|it| own.contains(&it) || variables.contains(&it)) => {
                variables.insert(*var);
            }
            _ => {}
        });
        Self { variables, labels: BTreeSet::new() }
    }
}

pub enum Refusal {
    /// The bounds of the loop with this counter differ between lanes.
    Ragged(Var),
    Impossible,
}

type Widened = Result<Vec<Stmt>, Refusal>;

/// A statement that is being widened, as far as it turns lanes off.
enum Frame {
    /// One arm of a branch, with the condition for it.
    Arm(Expr),
    /// A block, with the lanes that are still in it if they may leave at different times.
    Block(Label, Option<Var>),
}

pub struct Widener<'a> {
    pub(super) function: &'a mut Function,
    /// It holds the first lane's value.
    pub(super) counter: Var,
    pub(super) lanes: u32,
    pub(super) divergence: &'a mut Divergence,
    pub(super) vectors: BTreeMap<Var, Var>,
    /// The local arrays that hold each element for all lanes side by side.
    pub(super) interleaved: BTreeSet<Var>,
    /// If the range ends within these lanes: how many are in it.
    pub(super) count: Option<Expr>,
    frames: Vec<Frame>,
    /// The variables whose values lanes that are off still need.
    waiting: BTreeSet<Var>,
    /// How many jumps have turned lanes off so far.
    departures: usize,
}

fn any(mask: &Expr) -> Expr {
    Expr::op(Op::Any, [mask.clone()])
}

fn both(a: Expr, b: Expr) -> Expr {
    a.with(Op::And, &b)
}

impl<'a> Widener<'a> {
    pub fn new(
        function: &'a mut Function,
        counter: Var,
        lanes: u32,
        divergence: &'a mut Divergence,
        vectors: BTreeMap<Var, Var>,
    ) -> Self {
        let (interleaved, frames, waiting) = Default::default();
        Self { function, counter, lanes, divergence, vectors, interleaved, count: None, frames, waiting, departures: 0 }
    }

    /// The body of the loop, of which only the first `count` lanes run, if that is given.
    pub fn iteration(&mut self, body: &[Stmt], live: &Live, count: Option<Expr>) -> Widened {
        if count.is_some() {
            self.waiting = live.after.clone();
        }
        self.count = count;
        self.statements(body, live, None)
    }

    /// The lanes that are on, unless all are.
    pub(super) fn mask(&self) -> Option<Expr> {
        let (inner, outer) = self.masks();
        let in_range = || Some(Expr::typed(Scalar::Bool.times(self.lanes), Op::FirstLanes, [self.count.clone()?]));
        outer.map(Expr::from).or_else(in_range).into_iter().chain(inner).reduce(both)
    }

    /// Whether only the end of the range can have turned lanes off.
    pub(super) fn is_converged(&self) -> bool {
        self.masks() == (None, None)
    }

    /// The condition of all arms within the innermost block that lanes may leave, and the lanes in that block.
    fn masks(&self) -> (Option<Expr>, Option<Var>) {
        let mut arms = None;
        for frame in self.frames.iter().rev() {
            match frame {
                Frame::Arm(test) => arms = Some(arms.map_or(test.clone(), |inner| both(test.clone(), inner))),
                Frame::Block(_, Some(inside)) => return (arms, Some(*inside)),
                Frame::Block(_, None) => {}
            }
        }
        (arms, None)
    }

    fn mask_or_all(&self) -> Expr {
        self.mask().unwrap_or_else(|| Expr::bool(true).broadcast(self.lanes))
    }

    /// Whether lanes may part ways in a list. Only then does it matter what is live.
    fn may_part(&self, body: &[Stmt]) -> bool {
        visit::any_statement(body, &mut |stmt| match stmt {
            Stmt::If(test, ..) => self.varies(test),
            _ => matches!(stmt, Stmt::Block(..)),
        })
    }

    fn inside(&self, stmt: &Stmt, live: &Live) -> Live {
        if self.may_part(std::slice::from_ref(stmt)) { live.inside(stmt, 0) } else { Live::default() }
    }

    /// Widens a list. If it is a loop's body, `exit` leaves the loop.
    fn statements(&mut self, body: &[Stmt], live: &Live, exit: Option<Label>) -> Widened {
        let lives = if self.may_part(body) { live.after_each(body) } else { Vec::new() };
        let mut stmts = Vec::new();
        for (at, stmt) in body.iter().enumerate() {
            let departures = self.departures;
            stmts.extend(self.statement(stmt, lives.get(at).unwrap_or(live))?);
            if self.departures == departures || !jumps_out(std::slice::from_ref(stmt)) {
                continue;
            }
            let Some(exit) = exit else {
                stmts.extend(self.if_any_lane(&body[at + 1..], live)?);
                break;
            };
            stmts.push(Stmt::If(any(&self.mask_or_all()).inverted(), vec![Stmt::Break(exit)], Vec::new()));
        }
        Ok(stmts)
    }

    /// Widens a list that may be reached with all lanes off.
    fn if_any_lane(&mut self, body: &[Stmt], live: &Live) -> Widened {
        let is_on = any(&self.mask_or_all());
        let stmts = self.statements(body, live, None)?;
        let is_once_for_all = |stmt: &Stmt| match (stmt, access_of(stmt)) {
            (Stmt::For(_) | Stmt::Loop(..) | Stmt::Local(..) | Stmt::Require(_), _) => true,
            (_, Some((access, ..))) if self.is_once_for_all(access) => true,
            _ => stmt.expressions().into_iter().any(|expr| may_trap(expr) || expr.any(&mut is_call)),
        };
        let needs_a_lane = weight(body) > HEAVIEST_UNTESTED || visit::any_statement(body, &mut { is_once_for_all });
        Ok(if needs_a_lane { vec![Stmt::If(is_on, stmts, Vec::new())] } else { stmts })
    }

    fn statement(&mut self, stmt: &Stmt, live: &Live) -> Widened {
        Ok(vec![match stmt {
            Stmt::Assign(var, value) => {
                let value = self.value(value)?;
                self.assign(*var, value)
            }
            Stmt::Store(access, value) => Stmt::Store(self.access(access, value.scalar())?, self.vector(value)?),
            Stmt::If(test, first, second) => return self.branch(test, first, second, live),
            Stmt::Block(label, body) => return self.block(*label, body, &self.inside(stmt, live)),
            Stmt::Break(label) => return Ok(self.leave(*label)),
            Stmt::For(it) if self.varies(&it.start) || self.varies(&it.end) => return Err(Refusal::Ragged(it.counter)),
            Stmt::For(it) if let Some(transpose) = self.as_transpose(it) => transpose,
            Stmt::For(it) => {
                self.repeated(&it.body, &self.inside(stmt, live), |body| Stmt::For(For { body, ..header(it) }))?
            }
            Stmt::Loop(origin, body) => {
                self.repeated(body, &self.inside(stmt, live), |body| Stmt::Loop(origin.clone(), body))?
            }
            Stmt::Local(view, bytes, body) if !self.varies(bytes) => self.local(*view, bytes, body, live)?,
            Stmt::Require(test) if self.varies(test) => {
                let fails = self.vector(test)?.inverted();
                Stmt::Require(any(&self.mask().map_or(fails.clone(), |mask| both(mask, fails))).inverted())
            }
            Stmt::Require(_) => stmt.clone(),
            _ => return Err(Refusal::Impossible),
        }])
    }

    fn assign(&mut self, var: Var, value: Expr) -> Stmt {
        let mask = self.mask().filter(|_| self.waiting.contains(&var));
        if mask.is_some() || value.ty().is_vector() {
            self.divergence.variables.insert(var);
        }
        if !self.divergence.variables.contains(&var) {
            return Stmt::Assign(var, value);
        }
        let (vector, value) = (self.vector_of(var), value.broadcast(self.lanes));
        Stmt::Assign(vector, mask.map_or(value.clone(), |mask| mask.select(&value, &vector.into())))
    }

    /// Widens something within a frame, while the lanes that it turns off need these variables.
    fn within(&mut self, frame: Frame, needed: &BTreeSet<Var>, widen: impl FnOnce(&mut Self) -> Widened) -> Widened {
        let waiting = self.waiting.clone();
        self.waiting.extend(needed);
        self.frames.push(frame);
        let stmts = widen(self);
        self.frames.pop();
        self.waiting = waiting;
        stmts
    }

    fn branch(&mut self, test: &Expr, first: &[Stmt], second: &[Stmt], live: &Live) -> Widened {
        let test = self.value(test)?;
        if !test.ty().is_vector() {
            return Ok(vec![Stmt::If(test, self.statements(first, live, None)?, self.statements(second, live, None)?)]);
        }
        let taken = self.function.var("taken", test.ty());
        let mut stmts = vec![Stmt::Assign(taken, test)];
        let arms = [
            (first, Expr::from(taken), live.before(second)),
            (second, Expr::from(taken).inverted(), live.after.clone()),
        ];
        for (arm, test, needed) in arms.into_iter().filter(|(arm, ..)| !arm.is_empty()) {
            stmts.extend(self.within(Frame::Arm(test), &needed, |this| this.if_any_lane(arm, live))?);
        }
        Ok(stmts)
    }

    fn block(&mut self, label: Label, body: &[Stmt], live: &Live) -> Widened {
        let is_divergent = self.divergence.labels.contains(&label);
        let inside = is_divergent.then(|| self.function.var("inside", Scalar::Bool.times(self.lanes)));
        let mut stmts = Vec::from_iter(inside.map(|inside| Stmt::Assign(inside, self.mask_or_all())));
        let needed = if is_divergent { live.after.clone() } else { BTreeSet::new() };
        let body = self.within(Frame::Block(label, inside), &needed, |this| this.statements(body, live, None))?;
        stmts.push(Stmt::Block(label, body));
        Ok(stmts)
    }

    fn leave(&mut self, label: Label) -> Vec<Stmt> {
        let target = self.frames.iter().rposition(|frame| matches!(frame, Frame::Block(name, _) if *name == label));
        let crossed = &self.frames[target.expect("no jump leaves a loop that has lanes")..];
        if crossed[1..].iter().all(|frame| matches!(frame, Frame::Block(_, None))) {
            return vec![Stmt::Break(label)];
        }
        self.divergence.labels.insert(label);
        self.departures += 1;
        let blocks =
            crossed.iter().filter_map(|frame| if let Frame::Block(_, inside) = frame { *inside } else { None });
        let (blocks, arms) = (blocks.collect::<Vec<_>>(), self.masks().0);
        // The innermost comes last, since the others are changed by what it held.
        let without = |inside: &Var| match (&arms, Some(inside) == blocks.last()) {
            (Some(arms), true) => Stmt::Assign(*inside, both((*inside).into(), arms.inverted())),
            _ => Stmt::Assign(*inside, both((*inside).into(), self.mask_or_all().inverted())),
        };
        blocks.iter().map(without).collect()
    }

    fn repeated(&mut self, body: &[Stmt], live: &Live, build: impl FnOnce(Vec<Stmt>) -> Stmt) -> Result<Stmt, Refusal> {
        let exit = jumps_out(body).then(|| self.function.label());
        let widened = build(self.statements(body, live, exit)?);
        Ok(match exit {
            Some(exit) => Stmt::Block(exit, vec![widened]),
            None => widened,
        })
    }

    fn local(&mut self, view: Var, bytes: &Expr, body: &[Stmt], live: &Live) -> Result<Stmt, Refusal> {
        let is_regular = own_sites(view, body).is_some_and(|all| {
            let size = all.first().map_or(1, |site| site.bytes());
            all.iter().all(|site| site.bytes() == size && site.offset.terms().all(|(_, bytes)| bytes % size == 0))
        });
        let each = Poly::of(&bytes.cast(Scalar::Index));
        let memory = self.function.var_like(view, Scalar::Ptr);
        let mut stmts = Vec::new();
        if is_regular {
            self.interleaved.insert(view);
            self.vectors.insert(view, memory);
        } else {
            let starts = Expr::typed(Scalar::Index.times(self.lanes), Op::Ramp, [Expr::index(0), each.expr()]);
            stmts.push(self.assign(view, Expr::from(memory).broadcast(self.lanes).with(Op::Offset, &starts)));
        }
        stmts.extend(self.statements(body, live, None)?);
        Ok(Stmt::Local(memory, (each * i128::from(self.lanes)).expr(), stmts))
    }
}
