//! Fusing adjacent source loops that sweep the same range of the same arrays.
//!
//! The fused loop is only a proposal. If it is a launch, no two of its iterations conflict, so it gives the same answer
//! as the loops in turn.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, Function, Label, MathMode, Origin, Scalar, Stmt, Var, visit};

use crate::Reduction;
use crate::planner::{Study, Version, study};
use crate::rewrite::{exposed, jumps_out, may_trap, substitute};
use crate::surroundings::Surroundings;
use crate::touch::{Region, touches};
use crate::version::Nest;

/// So many loops at most become one.
const MOST_FUSED: usize = 4;

/// `for (counter = start; !done; counter = next) body`.
#[derive(Clone)]
struct Sweep {
    counter: Var,
    start: Expr,
    done: Expr,
    next: Expr,
    body: Vec<Stmt>,
    label: Label,
    origin: Origin,
}

/// Some statements as one loop.
pub struct Fusion {
    /// How many statements it stands for.
    pub length: usize,
    /// The block that the version leaves when it is done.
    pub label: Label,
    pub nest: Nest,
    pub version: Version,
}

impl Sweep {
    /// The loop that the first two statements are, if they are that plain.
    fn at(stmts: &[Stmt]) -> Option<Self> {
        let [Stmt::Assign(counter, start), Stmt::Block(label, block), ..] = stmts else { return None };
        let [Stmt::Loop(origin, body)] = &block[..] else { return None };
        let [Stmt::If(done, exit, stay), body @ .., Stmt::Assign(stepped, next)] = &body[..] else { return None };
        let assigned = visit::assigned(body);
        let is_steady = |expr: &Expr| !expr.reads_any(|var| assigned.contains(&var));
        let is_plain = *exit == [Stmt::Break(*label)] && stay.is_empty() && stepped == counter && !jumps_out(body);
        let is_counted = [done, next, start, &(*counter).into()].into_iter().all(is_steady) && !next.loads();
        let (start, done, next, origin) = (start.clone(), done.clone(), next.clone(), origin.clone());
        (is_plain && is_counted && !start.loads() && !start.reads(*counter) && !may_trap(&start)).then(|| Self {
            counter: *counter,
            start,
            done,
            next,
            body: body.to_vec(),
            label: *label,
            origin,
        })
    }

    fn as_loop(&self) -> Stmt {
        let exit = Stmt::If(self.done.clone(), vec![Stmt::Break(self.label)], Vec::new());
        let step = Stmt::Assign(self.counter, self.next.clone());
        Stmt::Loop(self.origin.clone(), [&[exit], &self.body[..], &[step]].concat())
    }

    /// One loop for this and the next, if they count alike and share no variable that either sets.
    fn joined(&self, next: &Self, live: &BTreeSet<Var>) -> Option<Self> {
        (self.counter.ty == next.counter.ty).then_some(())?;
        let as_own = |expr: &Expr| substitute(expr, next.counter, &self.counter.into());
        let counts_alike =
            self.start == next.start && self.done == as_own(&next.done) && self.next == as_own(&next.next);
        let [first, second] = [self, next].map(|it| &visit::assigned(&it.body) | &BTreeSet::from([it.counter]));
        let needs = |it: &Self| &exposed(&[it.as_loop()]) - &BTreeSet::from([it.counter]);
        let shared = &(&first & &second) - &BTreeSet::from_iter((self.counter == next.counter).then_some(self.counter));
        let are_apart = needs(next).is_disjoint(&first) && needs(self).is_disjoint(&second) && shared.is_disjoint(live);
        let are_counters_safe = !visit::assigned(&next.body).contains(&self.counter)
            && (self.counter == next.counter || !live.contains(&next.counter))
            && !self.start.reads_any(|var| first.contains(&var));
        let body = [&self.body[..], &[Stmt::Assign(next.counter, self.counter.into())], &next.body].concat();
        (counts_alike && are_apart && are_counters_safe).then(|| Self { body, ..self.clone() })
    }
}

/// Fuses the loops that `stmts` starts with. `places` has the surroundings of each statement.
pub fn fuse(function: &mut Function, stmts: &[Stmt], places: &[Surroundings], math: MathMode) -> Option<Fusion> {
    let mut sweep = Sweep::at(stmts)?;
    let mut best = None;
    for length in (2..=MOST_FUSED).map(|loops| 2 * loops) {
        let Some(next) = Sweep::at(&stmts[length - 2..]) else { break };
        let live = places[length - 1].live.clone();
        let Some(joined) = sweep.joined(&next, &live.after) else { break };
        if visit::read(&sweep.body).intersection(&visit::read(&next.body)).all(|var| var.ty.scalar != Scalar::Ptr) {
            break;
        }
        let block = Stmt::Block(joined.label, vec![joined.as_loop()]);
        let around = Surroundings { live, ..places[1].clone() }.inside(&block, 0);
        let Study { nest: Some(nest), outcome: Ok(version) } = study(function, &joined.as_loop(), &around, math) else {
            break;
        };
        if !is_stream(function, &nest, &version) {
            break;
        }
        best = Some(Fusion { length, label: joined.label, nest, version });
        sweep = joined;
    }
    best
}

/// Whether a nest is bound by memory, which is what fusion saves, and is a launch just as it stands.
fn is_stream(function: &Function, nest: &Nest, version: &Version) -> bool {
    let [launch] = &version.launches[..] else { return false };
    let is_plain = !launch.speculative && launch.reductions.iter().all(|it| !matches!(it, Reduction::Histogram { .. }));
    // What is scratch or is handed on within the fused loop was neither in the source.
    let is_unmended =
        !version.is_mended && !visit::any_statement(&version.body, &mut |it| matches!(it, Stmt::Loop(..)));
    let streams = touches(function, &nest.guard.scope, &nest.root).iter().all(|touch| {
        let moves = |counter: Var| touch.offset.reads(counter) || touch.row.iter().any(|row| row.reads(counter));
        touch.region != Region::Unknown && touch.loops.iter().all(|(counter, ..)| moves(*counter))
    });
    let has_chain = visit::any_statement(
        &nest.root.body,
        &mut |stmt| matches!(stmt, Stmt::For(it) if !exposed(&it.body).is_disjoint(&visit::assigned(&it.body))),
    );
    is_plain && is_unmended && streams && !has_chain && !version.guard.is_doubtful
}
