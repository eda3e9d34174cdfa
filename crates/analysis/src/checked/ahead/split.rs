//! A body as three: what runs ahead and fills a log, what checks its guesses, and what takes the iteration's turn.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use super::WINDOW;
use super::roles::Roles;
use crate::checked::facts::{Facts, may_overlap};
use crate::checked::flow::steering;
use crate::checked::harden::Hardener;
use crate::checked::script::{Script, at, bits_of, set};
use crate::checked::two_pass::fold;
use crate::rewrite::{exposed, has_requirement, when};
use crate::symbolic::Poly;

/// Columns whose distances are no multiples of a page do not fight over sets of the cache.
const COLUMN_GAP: i128 = 64;
/// An offset that no load is near.
const NOWHERE: i128 = -(1 << 60);

#[derive(Default)]
pub struct Parts {
    pub ahead: Vec<Stmt>,
    pub check: Vec<Stmt>,
    pub turn: Vec<Stmt>,
}

/// The values that are in the log, each with the load that fetches it.
type Logged = BTreeMap<Expr, Expr>;

pub struct Splitter<'a, 's> {
    pub script: &'a mut Script<'s>,
    pub facts: &'a Facts<'a>,
    pub roles: &'a Roles,
    pub hardener: Hardener<'a>,
    /// The log has a column for each value, and in that a place for each iteration of a window.
    pub log: Var,
    pub place: Poly,
    pub bytes: i128,
    /// A `Bool` that the first two parts clear if the iteration must run again.
    pub is_sound: Var,
    /// The stores that a later guess of the same iteration must not overlap, each with a variable for its offset.
    pub stores: Vec<(&'a Stmt, Var)>,
}

impl<'a> Splitter<'a, '_> {
    /// What the first part starts with.
    pub fn opening(&self) -> Vec<Stmt> {
        let unstored = self.stores.iter().map(|(_, offset)| set(*offset, NOWHERE));
        unstored.chain(self.hardener.opening()).chain([Stmt::Assign(self.is_sound, Expr::bool(true))]).collect()
    }

    /// Has the first part put a value in the log, and gives the load that fetches it.
    pub fn log(&mut self, value: &Expr, ahead: &mut Vec<Stmt>) -> Option<Expr> {
        let stored = match value.scalar() {
            Scalar::Ptr => return None,
            Scalar::Bool => Scalar::U8,
            Scalar::Index => Scalar::I64,
            other => other,
        };
        let size = i128::from(self.script.function.bytes_of(stored));
        let place = at(self.log, &self.place * size + self.bytes);
        self.bytes += WINDOW * size + COLUMN_GAP;
        ahead.push(Stmt::Store(place.clone(), value.cast(stored)));
        let load = Expr::load(stored, place);
        Some(if value.scalar() == Scalar::Bool {
            load.with(Op::Ne, &Expr::int(stored, 0))
        } else {
            load.cast(value.scalar())
        })
    }

    /// An expression for the later parts. With `may_compute`, whole terms go through the log, and else only variables.
    fn fetch(&mut self, expr: &Expr, may_compute: bool, logged: &mut Logged, ahead: &mut Vec<Stmt>) -> Option<Expr> {
        let (roles, mut is_possible) = (self.roles, true);
        let fetched = expr.replace(&mut |node| {
            let is_early = !node.reads_any(|var| roles.late.contains(&var)) && !node.loads();
            if is_early && !node.reads_any(|var| roles.own.contains(&var)) {
                return Some(node.clone());
            }
            let is_term = may_compute && node.scalar() != Scalar::Index && !crate::rewrite::may_trap(node);
            (is_early && (is_term || node.as_var().is_some())).then_some(())?;
            let load = logged.get(node).cloned().or_else(|| self.log(node, ahead));
            is_possible &= load.is_some();
            Some(logged.entry(node.clone()).or_insert(load?).clone())
        });
        is_possible.then_some(fetched)
    }

    pub fn split(&mut self, body: &'a [Stmt], mut logged: Logged, is_doubtful: bool) -> Option<Parts> {
        let mut parts = Parts::default();
        for stmt in body {
            let (alone, roles) = (std::slice::from_ref(stmt), self.roles);
            let is_risky = is_doubtful || !steering(stmt).is_disjoint(self.hardener.doubtful);
            match stmt {
                Stmt::Assume(_) if roles.reads_late(stmt) => {}
                _ if !roles.has_turn(stmt) => {
                    let mut early = vec![stmt.clone()];
                    let is_moot = |it: &Stmt| matches!(it, Stmt::Assume(_)) && roles.reads_late(it);
                    visit::expand(&mut early, &mut |it| Vec::from_iter((!is_moot(&it)).then_some(it)));
                    parts.ahead.extend(self.hardener.body(self.script, &early, is_doubtful)?);
                }
                Stmt::Assign(var, value) if roles.guessed.contains(var) => {
                    parts.ahead.extend(self.hardener.tests_before(self.script, stmt, is_risky)?);
                    parts.ahead.extend(self.tests_of_own_stores(stmt).into_iter().chain([stmt.clone()]));
                    let now = self.fetch(value, false, &mut logged, &mut parts.ahead)?;
                    let then = self.log(&(*var).into(), &mut parts.ahead)?;
                    parts.check.push(fold(self.is_sound, Op::And, &bits_of(now).with(Op::Eq, &bits_of(then.clone()))));
                    logged.insert((*var).into(), then);
                    continue;
                }
                Stmt::If(condition, first, second) if !roles.is_wholly_late(stmt) => {
                    parts.ahead.extend(self.hardener.tests_before(self.script, stmt, is_risky)?);
                    let taken = self.log(condition, &mut parts.ahead)?;
                    let [a, b] = [first, second].map(|arm| self.split(arm, logged.clone(), is_risky));
                    let (a, b) = a.zip(b)?;
                    parts.ahead.push(Stmt::If(condition.clone(), a.ahead, b.ahead));
                    parts.check.push(Stmt::If(taken.clone(), a.check, b.check));
                    parts.turn.push(Stmt::If(taken, a.turn, b.turn));
                }
                Stmt::Local(view, bytes, inner) if !roles.is_wholly_late(stmt) => {
                    (!roles.late.contains(view) && (!is_risky || bytes.as_int().is_some())).then_some(())?;
                    let Parts { ahead, check, turn } = self.split(inner, logged.clone(), is_doubtful)?;
                    parts.ahead.push(Stmt::Local(*view, bytes.clone(), ahead));
                    parts.check.extend(check);
                    parts.turn.extend(turn);
                }
                // A test that fails in an iteration's turn comes too late to run that again.
                _ if has_requirement(alone) || crate::rewrite::jumps_out(alone) => return None,
                _ => {
                    if let (Stmt::Store(access, _), Some((_, var))) =
                        (stmt, self.stores.iter().find(|it| std::ptr::eq(it.0, stmt)))
                        && !access.offset.reads_any(|var| roles.late.contains(&var))
                    {
                        parts.ahead.push(Stmt::Assign(*var, access.offset.clone()));
                    }
                    let stmt = self.in_turn(stmt, &mut logged, &mut parts.ahead)?;
                    parts.turn.push(stmt);
                }
            }
            let assigned = visit::assigned(alone);
            logged.retain(|value, _| !value.reads_any(|var| assigned.contains(&var)));
        }
        Some(parts)
    }

    /// A statement that waits, with its early inputs taken from the log.
    fn in_turn(&mut self, stmt: &Stmt, logged: &mut Logged, ahead: &mut Vec<Stmt>) -> Option<Stmt> {
        let mut copy = [stmt.clone()];
        if stmt.bodies().is_empty() {
            for expr in copy[0].expressions_mut() {
                *expr = self.fetch(expr, true, logged, ahead)?;
            }
        } else {
            for var in exposed(std::slice::from_ref(stmt)) {
                let value = self.fetch(&var.into(), false, logged, ahead)?;
                visit::replace(&mut copy, &mut |node| (node.as_var() == Some(var)).then(|| value.clone()));
            }
        }
        copy.into_iter().next()
    }

    /// Stores wait, so a guess cannot see those of its own iteration.
    fn tests_of_own_stores(&self, load: &Stmt) -> Vec<Stmt> {
        let touches = &self.facts.touches;
        let own = touches.iter().position(|it| std::ptr::eq(it.stmt, load)).expect("it is an access");
        let test = |store: &crate::Touch| {
            let (_, offset) = self.stores.iter().find(|it| std::ptr::eq(it.0, store.stmt))?;
            let gap = &touches[own].offset - *offset;
            let is_over = (&gap + touches[own].bytes - 1).not_negative();
            let overlaps = is_over.with(Op::And, &(-gap + store.bytes - 1).not_negative());
            Some(when(overlaps, vec![Stmt::Assign(self.is_sound, Expr::bool(false))]))
        };
        touches[..own].iter().filter(|it| it.writes && may_overlap(it, &touches[own])).filter_map(test).collect()
    }
}
