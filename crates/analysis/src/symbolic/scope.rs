//! What is known at a place in a program.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use super::{Poly, Range, range_of};
use crate::rewrite::{always_jumps, simplify_node};

#[derive(Clone, Copy, Debug)]
struct Definition {
    rank: u32,
    range: Option<Range>,
    is_counter: bool,
}

/// The variables that have been set on the way to a place, and the conditions that hold there.
///
/// Each definition has a rank, higher than those before it. Variables that have none are symbols, of rank 0.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    defined: BTreeMap<Var, Definition>,
    ranks: u32,
    /// None is negative.
    pub(super) facts: Vec<Rc<Poly>>,
    /// What the facts about a single atom say of it.
    limits: BTreeMap<Expr, Range>,
    /// True conditions that are no inequality.
    truths: Vec<Expr>,
    /// Pointers that were loaded: from which view, and at which offset while that can be said.
    loaded: BTreeMap<Var, (Var, Option<Poly>)>,
}

/// Conditions that all hold if `condition` is `truth`, and that together say as much.
pub fn literals(condition: &Expr, truth: bool) -> Vec<Expr> {
    match (condition.as_op(), truth) {
        (Some((Op::And, parts)), true) | (Some((Op::Or, parts)), false) => {
            parts.iter().flat_map(|part| literals(part, truth)).collect()
        }
        (Some((Op::Not, [inner])), _) => literals(inner, !truth),
        (_, true) => vec![condition.clone()],
        (_, false) => vec![simplify_node(&condition.inverted())],
    }
}

/// An integer comparison's operation, and its right side minus its left.
fn comparison(condition: &Expr) -> Option<(Op, Poly)> {
    let (op, [a, b]) = condition.as_op()? else { return None };
    let value = |side: &Expr| Poly::of(&simplify_node(&side.cast(Scalar::Index)));
    let exact = a.scalar().is_int() && a.scalar() != Scalar::U64 && !a.ty().is_vector();
    (op.is_comparison() && exact && !condition.loads()).then(|| (op, value(b) - value(a)))
}

/// The polynomial that is at least zero exactly when an integer inequality holds.
pub fn at_least_zero(condition: &Expr) -> Option<Poly> {
    match comparison(condition)? {
        (Op::Le, gap) => Some(gap),
        (Op::Lt, gap) => Some(gap - 1),
        _ => None,
    }
}

impl Scope {
    /// The rank that the next definition gets.
    pub fn next_rank(&self) -> u32 {
        self.ranks + 1
    }

    /// The rank of a variable.
    pub fn rank(&self, var: Var) -> u32 {
        self.defined.get(&var).map_or(0, |definition| definition.rank)
    }

    /// The highest rank in an expression.
    pub fn rank_of(&self, expr: &Expr) -> u32 {
        expr.as_var().map_or_else(|| expr.operands().map(|it| self.rank_of(it)).max().unwrap_or(0), |it| self.rank(it))
    }

    /// Whether a polynomial reads a variable of this rank or above.
    pub fn varies(&self, poly: &Poly, from: u32) -> bool {
        poly.reads_any(|var| self.rank(var) >= from)
    }

    /// Whether a variable counts an enclosing loop.
    pub fn is_counter(&self, var: Var) -> bool {
        self.defined.get(&var).is_some_and(|definition| definition.is_counter)
    }

    /// Whether a variable of this rank or above is something other than a counter.
    pub fn is_data(&self, var: Var, from: u32) -> bool {
        self.rank(var) >= from && !self.is_counter(var)
    }

    /// Where a pointer was loaded from, if that is known.
    pub fn loaded_from(&self, pointer: Var) -> Option<&(Var, Option<Poly>)> {
        self.loaded.get(&pointer)
    }

    /// The atoms of all facts.
    pub fn tested_atoms(&self) -> BTreeSet<&Expr> {
        self.facts.iter().flat_map(|fact| fact.atoms()).collect()
    }

    /// Constant bounds on an expression.
    pub fn range(&self, expr: &Expr) -> Range {
        range_of(expr, &|node| {
            let defined = node.as_var().and_then(|var| self.defined.get(&var)?.range);
            let tested = self.limits.get(node).copied();
            let both = defined.zip(tested).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
            both.filter(|range| range.0 <= range.1).or(defined).or(tested)
        })
    }

    /// Notes that a variable has a new value.
    pub fn define(&mut self, var: Var, range: Option<Range>) {
        self.unlearn(|expr| expr.reads(var));
        self.rank_anew(var, range);
    }

    /// Drops all that is known of the expressions that have changed.
    fn unlearn(&mut self, has_changed: impl Fn(&Expr) -> bool) {
        let is_stale = |poly: &Poly| poly.terms().any(|(atoms, _)| atoms.iter().any(&has_changed));
        self.facts.retain(|fact| !is_stale(fact));
        self.limits.retain(|atom, _| !has_changed(atom));
        self.truths.retain(|truth| !has_changed(truth));
        self.loaded.values_mut().for_each(|(_, offset)| _ = offset.take_if(|offset| is_stale(offset)));
    }

    fn rank_anew(&mut self, var: Var, range: Option<Range>) {
        self.loaded.remove(&var);
        self.ranks += 1;
        self.defined.insert(var, Definition { rank: self.ranks, range, is_counter: false });
    }

    /// Notes that a counter is somewhere in `start..end`.
    pub fn count(&mut self, counter: Var, start: &Poly, end: &Poly) {
        let range = (self.range(&start.expr()).0, self.range(&end.expr()).1 - 1);
        self.define(counter, (range.0 <= range.1).then_some(range));
        self.defined.entry(counter).and_modify(|definition| definition.is_counter = true);
        for fact in [end - start - 1, Poly::from(counter) - start, end - counter - 1] {
            self.add_fact(fact);
        }
    }

    /// Notes that a polynomial is not negative.
    pub fn add_fact(&mut self, fact: Poly) {
        let is_implied = |known: &Rc<Poly>| known.constant() <= fact.constant() && known.differs_by_constant(&fact);
        if fact.as_constant().is_some_and(|value| value >= 0) || self.facts.iter().any(is_implied) {
            return;
        }
        let both_hold = fact.atoms().into_iter().find_map(|atom| {
            let slope = fact.split(atom).0.as_constant()?;
            let (op, operands) = atom.as_op()?;
            (op == if slope > 0 { Op::Min } else { Op::Max }).then_some((atom, operands))
        });
        match both_hold.filter(|_| self.facts.len() < 200) {
            Some((atom, sides)) => sides.iter().for_each(|side| self.add_fact(fact.with_atom(atom, &Poly::of(side)))),
            None if fact.fits(100) => {
                self.narrow(&fact);
                self.facts.retain(|weaker| !weaker.differs_by_constant(&fact));
                self.facts.push(Rc::new(fact));
            }
            None => {}
        }
    }

    fn narrow(&mut self, fact: &Poly) {
        let mut products = fact.terms().filter(|(atoms, _)| !atoms.is_empty());
        let (Some(([atom], slope)), None) = (products.next(), products.next()) else { return };
        let ((low, high), limit) = (self.range(atom), fact.constant().div_euclid(slope.abs()));
        let range = if slope > 0 { (low.max(-limit), high) } else { (low, high.min(limit)) };
        if range.0 <= range.1 {
            self.limits.insert(atom.clone(), range);
        }
    }

    /// Takes in the facts of a scope whose variables have not changed since.
    pub fn learn(&mut self, other: &Self) {
        other.facts.iter().for_each(|fact| self.add_fact((**fact).clone()));
    }

    /// Notes that a condition has the given value.
    pub fn assume(&mut self, condition: &Expr, truth: bool) {
        for literal in literals(condition, truth) {
            if let Some(fact) = at_least_zero(&literal) {
                self.add_fact(fact);
                continue;
            }
            match comparison(&literal) {
                Some((Op::Eq, gap)) => [-&gap, gap].into_iter().for_each(|fact| self.add_fact(fact)),
                Some((_, gap)) if self.proves(&gap) => self.add_fact(gap - 1),
                Some((_, gap)) if self.proves(&-&gap) => self.add_fact(-gap - 1),
                _ => {}
            }
            if !literal.loads() {
                self.truths.push(literal);
            }
        }
    }

    /// This scope, where a condition has the given value.
    pub fn given(&self, condition: &Expr, truth: bool) -> Self {
        let mut scope = self.clone();
        scope.assume(condition, truth);
        scope
    }

    /// Whether a condition certainly has the given value.
    pub fn decides(&self, condition: &Expr, truth: bool) -> bool {
        literals(condition, truth).iter().all(|literal| {
            let either = literals(literal, false);
            self.truths.contains(literal)
                || literal.as_int() == Some(1)
                || (either.len() > 1 && either.iter().any(|part| self.decides(part, false)))
                || match comparison(literal) {
                    Some((Op::Le, gap)) => self.proves(&gap),
                    Some((Op::Lt, gap)) => self.proves(&(gap - 1)),
                    Some((Op::Eq, gap)) => self.proves(&gap) && self.proves(&-gap),
                    Some((_, gap)) => self.proves(&(&gap - 1)) || self.proves(&(-gap - 1)),
                    None => false,
                }
        })
    }

    /// The scope at the start of one of a statement's bodies.
    pub fn inside(&self, stmt: &Stmt, body: usize) -> Self {
        let mut scope = self.clone();
        match stmt {
            Stmt::If(condition, ..) => scope.assume(condition, body == 0),
            Stmt::For(it) => return self.inside_loop(it),
            Stmt::Loop(_, body) => scope.forget(body),
            Stmt::Local(view, ..) => scope.define(*view, None),
            Stmt::Attempt(first, _) if body == 1 => scope.forget(first),
            Stmt::Chunks(it) => {
                let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
                scope.count(it.range.0, &start, &end);
                scope.count(it.range.1, &(Poly::from(it.range.0) + 1), &(end + 1));
            }
            _ => {}
        }
        scope
    }

    /// The scope at the start of an iteration. The counter gets the next rank.
    pub fn inside_loop(&self, it: &loopcast_ir::For) -> Self {
        let mut scope = self.clone();
        scope.count(it.counter, &Poly::of(&it.start), &Poly::of(&it.end));
        scope.forget(&it.body);
        scope
    }

    /// Notes that the variables which `body` assigns may hold anything.
    pub fn forget(&mut self, body: &[Stmt]) {
        let assigned = visit::assigned(body);
        if !assigned.is_empty() {
            self.unlearn(|expr| expr.reads_any(|var| assigned.contains(&var)));
            assigned.into_iter().for_each(|var| self.rank_anew(var, None));
        }
    }

    /// Moves to the place after a statement.
    pub fn pass(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign(var, value) => {
                self.define(*var, var.ty.scalar.is_int().then(|| self.range(value)));
                if value.reads(*var) {
                    return;
                }
                if var.ty == Scalar::Index.into() && !value.loads() {
                    let gap = Poly::of(value) - *var;
                    [-&gap, gap].into_iter().for_each(|fact| self.add_fact(fact));
                }
                if let Some(access) = value.as_load().filter(|it| var.ty == Scalar::Ptr.into() && !it.offset.loads())
                    && let Some(view) = access.view.as_var()
                {
                    self.loaded.insert(*var, (view, Some(Poly::of(&access.offset))));
                }
            }
            Stmt::Require(condition) | Stmt::Assume(condition) => self.assume(condition, true),
            Stmt::If(condition, first, second) if always_jumps(first) != always_jumps(second) => {
                self.assume(condition, always_jumps(second));
                self.forget(if always_jumps(first) { second } else { first });
            }
            _ => self.forget(std::slice::from_ref(stmt)),
        }
    }

    /// Calls `visit` with every statement and the scope before it.
    pub fn walk<'a>(mut self, body: &'a [Stmt], visit: &mut impl FnMut(&'a Stmt, &Self)) {
        for stmt in body {
            visit(stmt, &self);
            for (number, inner) in stmt.bodies().into_iter().enumerate() {
                self.inside(stmt, number).walk(inner, visit);
            }
            self.pass(stmt);
        }
    }

    /// Replaces every statement, the innermost first, knowing the scope before it.
    pub fn expand(mut self, body: &mut Vec<Stmt>, expansion: &mut impl FnMut(Stmt, &Self) -> Vec<Stmt>) {
        for mut stmt in std::mem::take(body) {
            for number in 0..stmt.bodies().len() {
                self.inside(&stmt, number).expand(stmt.bodies_mut()[number], expansion);
            }
            for replacement in expansion(stmt, &self) {
                self.pass(&replacement);
                body.push(replacement);
            }
        }
    }

    /// Adds a second copy of another scope's variables from a rank on, so that two iterations can be compared.
    /// Returns the function that renames a polynomial to that copy.
    pub fn add_twin<'a>(&mut self, other: &'a Self, from: u32) -> impl Fn(&Poly) -> Poly + use<'a> {
        let twin = |var: Var| Var { id: var.id | 1 << 31, ty: var.ty };
        let rename = move |poly: &Poly| {
            let mut variable =
                |node: &Expr| node.as_var().filter(|it| other.rank(*it) >= from).map(|it| twin(it).into());
            poly.map_atoms(|atom| Some(Poly::of(&atom.replace(&mut variable))))
        };
        for (var, definition) in other.defined.iter().filter(|(_, definition)| definition.rank >= from) {
            self.defined.insert(twin(*var), Definition { rank: definition.rank + self.ranks, ..*definition });
        }
        self.ranks += other.ranks;
        other.facts.iter().for_each(|fact| self.add_fact(rename(fact)));
        rename
    }

    /// The same facts, with every variable a symbol.
    pub fn as_symbols(&self) -> Self {
        let mut scope = self.clone();
        scope.defined.values_mut().for_each(|definition| definition.rank = 0);
        scope.ranks = 0;
        scope
    }
}
