//! Bounds on subscripts that an inner loop picks from its own counter, as a search for the nearest does.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use crate::footprint::Span;
use crate::rewrite::exposed;
use crate::symbolic::{Poly, Ranges, Scope, Side, at_least_zero};

/// States the range of each such variable where a subscript or a requirement reads it.
pub fn bound_picks(outside: &Scope, root: &mut For) {
    let mut places = Vec::new();
    visit::nodes(&root.body, &mut |node| places.extend(node.as_load().map(|access| access.offset.clone())));
    let carried = exposed(&root.body);
    let mut values: BTreeMap<Var, Option<Vec<Span>>> = BTreeMap::new();
    for var in visit::assigned(&root.body).difference(&carried).filter(|var| var.ty.scalar != Scalar::Index) {
        if var.ty.scalar.is_int() && places.iter().any(|offset| offset.reads(*var)) {
            values.insert(*var, Some(Vec::new()));
        }
    }
    if values.is_empty() {
        return;
    }
    outside.inside_loop(root).walk(&root.body, &mut |stmt, scope| {
        if let Stmt::Assign(var, value) = stmt
            && let Some(spans) = values.get_mut(var)
        {
            *spans = spans.take().zip(span_of(value, scope)).map(|(spans, span)| [spans, vec![span]].concat());
        }
    });
    let hulls: Vec<_> =
        values.into_iter().filter_map(|(var, spans)| Some((var, Span::hull(outside, &spans?)?))).collect();
    if hulls.is_empty() {
        return;
    }
    visit::expand(&mut root.body, &mut |stmt| {
        let uses = |var: Var| match &stmt {
            Stmt::Assign(_, value) => value.loads() && value.reads(var),
            Stmt::Require(condition) => condition.reads(var),
            _ => false,
        };
        let promise = |(var, span): &(Var, Span)| {
            let own = Expr::from(*var).cast(Scalar::Index);
            Stmt::Assume(span.start.expr().with(Op::Le, &own).with(Op::And, &own.with(Op::Lt, &span.end.expr())))
        };
        hulls.iter().filter(|(var, _)| uses(*var)).map(promise).chain([stmt.clone()]).collect()
    });
    outside.inside_loop(root).expand(&mut root.body, &mut |stmt, scope| match &stmt {
        Stmt::Require(condition) if always_holds(condition, scope) => Vec::new(),
        _ => vec![stmt],
    });
}

fn always_holds(condition: &Expr, scope: &Scope) -> bool {
    let least = at_least_zero(condition).and_then(|gap| scope.bound(&gap, Side::Lower, 1, Ranges::Ignore));
    least.is_some_and(|least| scope.proves(&least))
}

/// The values that a constant, or a counter in a type that holds it, may have.
fn span_of(value: &Expr, scope: &Scope) -> Option<Span> {
    let poly = match value.as_op() {
        Some((Op::Cast, [counter])) if scope.is_counter(counter.as_var()?) => Poly::of(counter),
        _ => value.as_int().filter(|it| it.abs() < 1 << 20)?.into(),
    };
    let [start, last] = [Side::Lower, Side::Upper].map(|side| scope.bound(&poly, side, 1, Ranges::Ignore));
    let (low, high) = value.scalar().limits();
    let fits = scope.proves(&(&poly - low)) && (value.scalar().bits() == 64 || scope.proves(&(-&poly + high)));
    fits.then_some(Span { start: start?, end: last? + 1 })
}
