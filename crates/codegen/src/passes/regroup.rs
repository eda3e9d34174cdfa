//! Regrouping long integer sums, row by row and then by equal weights.
//!
//! That saves multiplications, and where the weights of a stencil are an outer product, neighbouring outputs come to
//! have sums of rows in common.

use std::collections::BTreeMap;

use loopcast_analysis::rewrite::simplify;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use crate::memory::Site;

const FEWEST_TERMS: usize = 4;

/// The place that a variable was loaded from: a view and an offset without its constant, and that constant.
type Source = ((Expr, Poly), i128);

pub fn sums(body: &mut [Stmt]) {
    let (mut reads, mut sets) = (BTreeMap::new(), BTreeMap::new());
    let mut sources: BTreeMap<Var, Source> = BTreeMap::new();
    visit::nodes(body, &mut |node| node.as_var().into_iter().for_each(|var| *reads.entry(var).or_insert(0) += 1));
    visit::statements(body, &mut |stmt| {
        stmt.defines().into_iter().for_each(|var| *sets.entry(var).or_insert(0) += 1);
        if let Some(Site { access, offset, writes: false, .. }) = Site::of(stmt) {
            sources.insert(stmt.defines()[0], ((access.view.clone(), &offset - offset.constant()), offset.constant()));
        }
    });
    regroup(body, &|var| reads.get(&var) == Some(&1) && sets.get(&var) == Some(&1), &sources);
}

fn is_sum(expr: &Expr) -> bool {
    expr.scalar().is_int() && expr.scalar() != Scalar::Index && matches!(expr.as_op(), Some((Op::Add | Op::Sub, _)))
}

fn regroup(body: &mut [Stmt], is_link: &dyn Fn(Var) -> bool, sources: &BTreeMap<Var, Source>) {
    // Partial sums that only feed the next one.
    let mut partial: BTreeMap<Var, Expr> = BTreeMap::new();
    for stmt in body {
        stmt.bodies_mut().into_iter().for_each(|inner| regroup(inner, is_link, sources));
        let link =
            stmt.defines().pop().filter(|var| matches!(stmt, Stmt::Assign(_, it) if is_sum(it)) && is_link(*var));
        let mut whole = None;
        for expr in stmt.expressions_mut() {
            let joined = expr.replace(&mut |node| partial.remove(&node.as_var()?));
            *expr = regrouped(&joined, sources);
            whole = Some(joined);
        }
        let own = visit::assigned(std::slice::from_ref(stmt));
        partial.retain(|_, value| !value.reads_any(|var| own.contains(&var)));
        partial.extend(link.zip(whole).filter(|(var, value)| !value.reads(*var)));
    }
}

fn regrouped(expr: &Expr, sources: &BTreeMap<Var, Source>) -> Expr {
    let (ty, mut terms, mut constant) = (expr.scalar(), BTreeMap::new(), 0);
    if is_sum(expr) {
        collect(expr, 1, &mut terms, &mut constant);
    }
    if terms.len() < FEWEST_TERMS {
        return expr.map(|operand| regrouped(operand, sources));
    }
    let mut rows: BTreeMap<Vec<_>, BTreeMap<_, _>> = BTreeMap::new();
    // Terms that differed may be equal once they are regrouped themselves.
    let mut merged = BTreeMap::new();
    terms.into_iter().for_each(|(term, weight)| add(&mut merged, regrouped(&term, sources), weight));
    for (term, weight) in merged.into_iter().map(|(term, weight)| (term, signed(weight, ty))).filter(|it| it.1 != 0) {
        let mut read = Vec::new();
        term.walk(&mut |node| read.extend(node.as_var().and_then(|var| sources.get(&var)).cloned()));
        let (row, columns): (Vec<_>, Vec<_>) = read.into_iter().unzip();
        rows.entry(row).or_default().insert((columns, term), weight);
    }
    let sum_of_row = |row: BTreeMap<(Vec<i128>, Expr), i128>| {
        let sign = if row.values().all(|weight| *weight < 0) { -1 } else { 1 };
        let factor = sign * row.values().fold(0, |a, b| greatest_common_divisor(a, b.abs()));
        (weighted(row.into_iter().map(|((_, term), weight)| (term, weight / factor)), ty), factor)
    };
    simplify(&weighted(rows.into_values().map(sum_of_row), ty).with(Op::Add, &Expr::int(ty, constant)))
}

/// A weight as the value of least magnitude that multiplies alike.
fn signed(weight: i64, ty: Scalar) -> i128 {
    (Scalar::int(ty.bits(), true).wrap(weight as u64) as i64).into()
}

fn collect(expr: &Expr, weight: i64, terms: &mut BTreeMap<Expr, i64>, constant: &mut i64) {
    match (expr.as_int(), expr.as_op()) {
        (Some(value), _) => *constant = constant.wrapping_add(weight.wrapping_mul(value as i64)),
        (_, Some((op @ (Op::Add | Op::Sub), [a, b]))) => {
            collect(a, weight, terms, constant);
            collect(b, if op == Op::Sub { weight.wrapping_neg() } else { weight }, terms, constant);
        }
        (_, Some((Op::Neg, [a]))) => collect(a, weight.wrapping_neg(), terms, constant),
        (_, Some((Op::Mul, [a, b]))) if let Some(factor) = b.as_int() => {
            collect(a, weight.wrapping_mul(factor as i64), terms, constant);
        }
        _ => add(terms, expr.clone(), weight),
    }
}

fn add(terms: &mut BTreeMap<Expr, i64>, term: Expr, weight: i64) {
    terms.entry(term).and_modify(|sum| *sum = sum.wrapping_add(weight)).or_insert(weight);
}

/// A sum with one multiplication for each size of weight.
fn weighted(terms: impl Iterator<Item = (Expr, i128)>, ty: Scalar) -> Expr {
    let mut by_size: BTreeMap<i128, Vec<(bool, Expr)>> = BTreeMap::new();
    terms.for_each(|(term, weight)| by_size.entry(weight.abs()).or_default().push((weight < 0, term)));
    let total = |mut terms: Vec<(bool, Expr)>| {
        terms.sort_by_key(|(is_negative, _)| *is_negative);
        let add =
            |sum: Expr, (is_negative, term): (bool, Expr)| sum.with(if is_negative { Op::Sub } else { Op::Add }, &term);
        terms.into_iter().fold(Expr::int(ty, 0), add)
    };
    let scaled = by_size.into_iter().map(|(size, mut terms)| {
        let is_negative = terms.iter().all(|(is_negative, _)| *is_negative);
        terms.iter_mut().for_each(|term| term.0 ^= is_negative);
        (is_negative, total(terms).with(Op::Mul, &Expr::int(ty, size as i64)))
    });
    total(scaled.collect())
}

fn greatest_common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
