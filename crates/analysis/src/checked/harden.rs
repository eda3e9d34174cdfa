//! Making code safe to run on values that the sequential program might never have given it.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use super::facts::{Facts, view_of};
use super::flow::{Vars, refilled, steering};
use super::script::{Script, int, may_last, number};
use super::survey::{Survey, certain_span};
use super::two_pass::fold;
use crate::footprint::Span;
use crate::rewrite::{may_trap, size, when};
use crate::symbolic::{Poly, gcd};

/// The turns of inner loops after which an iteration is given up.
const FUEL: i64 = 4096;

/// Bytes of a view that can be read whatever the loop does, and any test that this takes.
pub struct Readable {
    pub span: Span,
    pub test: Option<Expr>,
}

/// What is readable of each view that has such a part.
pub fn readable(script: &Script, facts: &Facts, survey: &Survey) -> BTreeMap<Var, Readable> {
    let of = |view: Var| {
        let function = &script.function;
        if let Some(bytes) = function.table(view).map(|it| it.bytes.len() as u64).or(function[view].object_bytes) {
            return Some(Readable { span: Span { start: 0.into(), end: i128::from(bytes).into() }, test: None });
        }
        if script.has_checks {
            let limits = [Op::AllocationStart, Op::AllocationEnd].map(|op| Expr::op(op, [view.into()]));
            let [start, end] = limits.each_ref().map(|limit| number(limit.with(Op::Distance, &view.into())));
            let is_known = limits[0].with(Op::Ne, &Expr::bits(Scalar::Ptr, 0));
            return Some(Readable { span: Span { start, end }, test: Some(is_known) });
        }
        // All that lies between two bytes of one object is a part of it.
        let own = facts.touches.iter().filter(|touch| view_of(touch) == view);
        let mut spans: Vec<_> = own.filter_map(|touch| certain_span(script, touch)).collect();
        spans.extend(survey.reached.iter().filter(|it| it.1 == view).map(|it| it.2.clone()));
        Some(Readable { span: Span::hull(script.scope(), &spans)?, test: None })
    };
    facts.touches.iter().map(view_of).collect::<Vars>().into_iter().filter_map(|it| Some((it, of(it)?))).collect()
}

impl Readable {
    /// The conditions for an access to be within it. The guard gets all that they need.
    pub fn holds(&self, script: &mut Script, offset: &Poly, bytes: i128) -> [Expr; 2] {
        self.test.iter().for_each(|test| script.guard.require(test));
        // Whole elements keep the test in terms of the subscript.
        let scale = offset.terms().filter(|it| !it.0.is_empty()).fold(0, |scale, it| gcd(scale, it.1)).max(1);
        let (varying, rest) = ((offset - offset.constant()).divide(&scale.into()).0, offset.constant());
        let mut named = |name, limit: Poly| {
            let var = script.index(name);
            script.guard.stmts.push(Stmt::Assign(var, limit.with(Op::FloorDiv, &scale.into()).expr()));
            var
        };
        let least = named("least", &self.span.start - rest + (scale - 1));
        let most = named("most", &self.span.end - rest - bytes);
        [(&varying - least).not_negative(), (-varying + most).not_negative()]
    }
}

pub struct Hardener<'a> {
    /// The variables whose values may be wrong.
    pub doubtful: &'a Vars,
    pub readable: &'a BTreeMap<Var, Readable>,
    /// Abandons the iteration.
    pub give_up: Vec<Stmt>,
    /// Counts the turns of inner loops, if any needs that.
    pub fuel: Option<Var>,
}

impl Hardener<'_> {
    /// What must come before hardened code.
    pub fn opening(&self) -> Option<Stmt> {
        self.fuel.map(|fuel| Stmt::Assign(fuel, int(FUEL)))
    }

    fn test(&self, condition: Expr) -> [Stmt; 2] {
        [when(condition.inverted(), self.give_up.clone()), Stmt::Assume(condition)]
    }

    /// A list that gives up where it would fail, fault or hang. `None` if it might read where nothing is known to be.
    pub fn body(&mut self, script: &mut Script, body: &[Stmt], is_doubtful: bool) -> Option<Vec<Stmt>> {
        let mut stmts = Vec::new();
        for stmt in body {
            let is_doubtful = is_doubtful || !steering(stmt).is_disjoint(self.doubtful);
            stmts.extend(self.tests_before(script, stmt, is_doubtful)?);
            match stmt {
                Stmt::Require(condition) => stmts.extend(self.test(condition.clone())),
                Stmt::Assume(condition) if is_doubtful => stmts.extend(self.test(condition.clone())),
                Stmt::Local(_, bytes, _) if is_doubtful && bytes.as_int().is_none() => return None,
                _ => {
                    let bodies = stmt.bodies().into_iter().map(|inner| self.body(script, inner, is_doubtful));
                    let mut bodies = bodies.collect::<Option<Vec<_>>>()?.into_iter();
                    let burning = if is_doubtful && may_last(stmt) { self.burn(script) } else { Vec::new() };
                    stmts.push(refilled(stmt, |_| [burning.clone(), bodies.next().unwrap_or_default()].concat()));
                }
            }
        }
        Some(stmts)
    }

    /// The tests that a statement's own expressions need.
    pub fn tests_before(&self, script: &mut Script, stmt: &Stmt, is_doubtful: bool) -> Option<Vec<Stmt>> {
        if !is_doubtful {
            return Some(Vec::new());
        }
        let mut conditions = safe_divisors(stmt);
        let access = match stmt {
            Stmt::Assign(_, value) => value.as_load().map(|access| (access, value.scalar())),
            Stmt::Store(access, value) => Some((access, value.scalar())),
            _ => None,
        };
        if let Some((access, element)) = access {
            let (view, bytes) = (access.view.as_var()?, script.function.bytes_of(element).into());
            let whole =
                |bytes: u64| Readable { span: Span { start: 0.into(), end: i128::from(bytes).into() }, test: None };
            let local = script.function[view].object_bytes.map(whole);
            conditions.extend(self.readable.get(&view).or(local.as_ref())?.holds(
                script,
                &Poly::of(&access.offset),
                bytes,
            ));
        }
        Some(conditions.into_iter().flat_map(|condition| self.test(condition)).collect())
    }

    fn burn(&mut self, script: &mut Script) -> Vec<Stmt> {
        let fuel = *self.fuel.get_or_insert_with(|| script.var("fuel", Scalar::I32));
        vec![fold(fuel, Op::Sub, &int(1)), when(Expr::from(fuel).with(Op::Lt, &int(0)), self.give_up.clone())]
    }
}

/// The conditions for a statement's own divisions not to trap, the innermost first.
fn safe_divisors(stmt: &Stmt) -> Vec<Expr> {
    let mut nodes = Vec::new();
    stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut |node| nodes.push(node)));
    nodes.sort_by_key(|node| size(node));
    let condition = |node: &Expr| {
        let (op @ (Op::Div | Op::Rem | Op::FloorDiv), [_, divisor]) = node.as_op()? else { return None };
        let zero = node.scalar().is_int().then(|| Expr::int(divisor.scalar(), 0))?;
        may_trap(&zero.with(op, divisor)).then_some(())?;
        let is_below = Expr::int(divisor.scalar(), -1).with(Op::Le, divisor).inverted();
        let may_be_negative = op != Op::FloorDiv && divisor.scalar().is_signed();
        let is_positive = zero.with(Op::Lt, divisor);
        Some(if may_be_negative { is_positive.with(Op::Or, &is_below) } else { is_positive })
    };
    nodes.into_iter().filter_map(condition).collect()
}

/// Makes an iteration fail where it would trap or hang. It is for a launch that may read what the loop would have overwritten.
pub fn against_stale_values(script: &mut Script, body: &mut Vec<Stmt>) {
    let mut fuel = None;
    visit::expand(body, &mut |mut stmt| {
        if let Stmt::Loop(_, inner) = &mut stmt {
            let fuel = *fuel.get_or_insert_with(|| script.var("fuel", Scalar::I32));
            inner.splice(0..0, [fold(fuel, Op::Sub, &int(1)), Stmt::Require(int(0).with(Op::Le, &fuel.into()))]);
        }
        let conditions = if matches!(stmt, Stmt::Assume(_)) { Vec::new() } else { safe_divisors(&stmt) };
        conditions.into_iter().map(Stmt::Require).chain([stmt]).collect()
    });
    body.splice(0..0, fuel.map(|fuel| Stmt::Assign(fuel, int(FUEL))));
}
