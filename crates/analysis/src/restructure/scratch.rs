//! Scratch arrays: those that each iteration fills before it reads them.

use std::collections::BTreeSet;

use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::footprint::Span;
use crate::guard::Guard;
use crate::rewrite::{change_accesses, jumps_out, substitute_in};
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, guard_loads, touches};
use crate::version::Nest;

/// Gives each iteration of a nest its own copy of a view, if it is scratch.
pub fn privatise(function: &mut Function, nest: &mut Nest, view: Var) -> Option<()> {
    let is_loaded =
        guard_loads(function, &nest.guard.scope, &nest.guard.stmts).iter().any(|it| it.region == Region::View(view));
    let outside = Some(nest.guard.scope.clone()).filter(|_| !is_loaded)?;
    give_copies(function, &mut nest.guard, &outside, &mut nest.root, view, true)?;
    nest.guard.note(format!("each iteration has its own copy of `{}`", function[view].name));
    Some(())
}

/// The nest with a copy for each iteration of every scratch view that inner loops fill, if there is any.
pub fn all_private(function: &mut Function, nest: &Nest) -> Option<Nest> {
    let all = touches(function, &nest.guard.scope, &nest.root);
    let filled = all.iter().filter(|it| it.writes && it.loops.len() > 1 && !it.offset.reads(nest.root.counter));
    let (mut nest, mut is_any) = (nest.clone(), false);
    for region in filled.map(|touch| touch.region).collect::<BTreeSet<_>>() {
        if let Region::View(view) = region {
            is_any |= privatise(function, &mut nest, view).is_some();
        }
    }
    is_any.then_some(nest)
}

/// Moves local arrays into the inner loops to which they are scratch, so that those are parallel too.
pub fn sink_locals(function: &mut Function, guard: &mut Guard, mut scope: Scope, body: &mut [Stmt]) {
    for stmt in body {
        if let Stmt::Local(view, _, inner) = stmt {
            let users = inner.iter().filter(|it| visit::read(std::slice::from_ref(it)).contains(view)).count();
            let mut scope = scope.clone();
            scope.define(*view, None);
            for stmt in inner {
                if let Stmt::For(it) = stmt
                    && visit::read(&it.body).contains(view)
                    && !jumps_out(&it.body)
                {
                    give_copies(function, guard, &scope, it, *view, users > 1);
                }
                scope.pass(stmt);
            }
        }
        for number in 0..stmt.bodies().len() {
            sink_locals(function, guard, scope.inside(stmt, number), stmt.bodies_mut()[number]);
        }
        scope.pass(stmt);
    }
}

/// Gives each iteration its own copy of a view, if it is scratch. The last iteration's copy may be written back.
fn give_copies(
    function: &mut Function,
    outer_guard: &mut Guard,
    outside: &Scope,
    root: &mut For,
    view: Var,
    writes_back: bool,
) -> Option<()> {
    let mut guard = outer_guard.clone();
    let scope = outside.inside_loop(root);
    let mut cover = Cover { function, guard: &mut guard, view };
    let filled = cover.body(&root.body, scope.clone(), Vec::new())?;
    let [span] = &filled[..] else { return None };
    let all = touches(function, outside, root);
    let own: Vec<_> = all.iter().filter(|touch| touch.region == Region::View(view)).collect();
    let is_inside = own.iter().all(|touch| {
        let mut scope = touch.scope.clone();
        scope.learn(&guard.scope);
        contains(&scope, span, &touch.offset, touch.bytes)
    });
    let has_rows = all.iter().any(|touch| matches!(touch.region, Region::Rows(table) if table == view));
    let (element, bytes) = own.first().map(|touch| (touch.element, touch.bytes))?;
    let is_uniform = own.iter().all(|touch| touch.element == element);
    // Where the span grows, the last iteration's covers all the others.
    let grows = span.end.linear_in(root.counter)?.0.as_constant()? >= 0;
    let span = Span { start: span.start.clone(), end: span.end.with_var(root.counter, &(Poly::of(&root.end) - 1)) };
    if !is_inside || has_rows || !is_uniform || !grows || scope.varies(&span.start, 1) || scope.varies(&span.end, 1) {
        return None;
    }

    let (copy, at, value) =
        (function.var_like(view, Scalar::Ptr), function.var("at", Scalar::Index), function.var("kept", element));
    let mut body = std::mem::take(&mut root.body);
    change_accesses(&mut body, &mut |access, _| {
        if access.view.as_var() == Some(view) {
            access.offset = (Poly::of(&access.offset) - &span.start).expr();
        }
    });
    substitute_in(&mut body, view, &copy.into());
    let (size, offset) = (&span.end - &span.start, Poly::from(at) * bytes);
    let write_back = vec![
        Stmt::Assign(value, Expr::load(element, Access::new(copy.into(), offset.expr()))),
        Stmt::Store(Access::new(view.into(), (&span.start + offset).expr()), value.into()),
    ];
    let count = size.with(Op::FloorDiv, &bytes.into()).expr();
    let is_last = (Poly::from(root.counter) + 1 - Poly::of(&root.end)).not_negative();
    let write_back = vec![Stmt::For(For::new(at, Expr::index(0), count, write_back))];
    body.extend(writes_back.then(|| Stmt::If(is_last, write_back, Vec::new())));
    guard.at_least_zero(&size);
    root.body = vec![Stmt::Local(copy, size.expr(), body)];
    *outer_guard = guard;
    Some(())
}

fn contains(scope: &Scope, span: &Span, offset: &Poly, bytes: i128) -> bool {
    let holds = |room: Poly| {
        let least = || scope.bound(&room, crate::symbolic::Side::Lower, 1, crate::symbolic::Ranges::Narrow);
        scope.proves(&room) || least().is_some_and(|least| scope.proves(&least))
    };
    holds(offset - &span.start) && holds(&span.end - offset - bytes)
}

/// Follows which bytes of a view have certainly been written.
struct Cover<'a> {
    function: &'a Function,
    guard: &'a mut Guard,
    view: Var,
}

impl Cover<'_> {
    /// The spans that `body` fills, or `None` if it may read outside those and `outer`.
    fn body(&mut self, body: &[Stmt], mut scope: Scope, outer: Vec<Span>) -> Option<Vec<Span>> {
        let mut filled: Vec<Span> = Vec::new();
        let mut is_reached = true;
        for stmt in body {
            let known = [outer.clone(), filled.clone()].concat();
            let is_own = |access: &Access| access.view.as_var() == Some(self.view);
            let bytes = |value: &Expr| i128::from(self.function.bytes_of(value.scalar()));
            let fresh = match stmt {
                Stmt::Assign(_, value) if value.as_load().is_some_and(is_own) => {
                    self.require_filled(&scope, &known, &Poly::of(&value.as_load()?.offset), bytes(value))?;
                    Vec::new()
                }
                Stmt::Store(access, value) if is_own(access) && !value.reads(self.view) => {
                    let start = Poly::of(&access.offset);
                    vec![Span { end: &start + bytes(value), start }]
                }
                _ if stmt.expressions().iter().any(|expr| expr.reads(self.view)) => return None,
                Stmt::For(it) => {
                    let each = self.body(&it.body, scope.inside_loop(it), known)?;
                    each.iter().filter_map(|span| self.over_loop(span, it, &scope)).collect()
                }
                _ => {
                    let mut arms = Vec::new();
                    for (number, inner) in stmt.bodies().into_iter().enumerate() {
                        arms.push(self.body(inner, scope.inside(stmt, number), known.clone())?);
                    }
                    match (stmt, &arms[..]) {
                        (Stmt::If(..), [a, b]) => a.iter().filter(|span| b.contains(span)).cloned().collect(),
                        (Stmt::Local(..) | Stmt::Block(..), [only]) => only.clone(),
                        _ => Vec::new(),
                    }
                }
            };
            scope.pass(stmt);
            is_reached &= !jumps_out(std::slice::from_ref(stmt));
            let assigned = visit::assigned(std::slice::from_ref(stmt));
            for span in fresh.into_iter().filter(|it| is_reached && !it.start.reads_any(|var| assigned.contains(&var)))
            {
                add(&scope, &mut filled, span);
            }
        }
        Some(filled)
    }

    /// Makes sure that a read is within one of the spans, by the guard if its offset is fixed.
    fn require_filled(&mut self, scope: &Scope, known: &[Span], offset: &Poly, bytes: i128) -> Option<()> {
        if known.iter().any(|span| contains(scope, span, offset, bytes)) {
            return Some(());
        }
        let rooms = known.iter().map(|span| [offset - &span.start, &span.end - offset - bytes]).find(|rooms| {
            !scope.varies(offset, 1)
                && !rooms.iter().any(|room| scope.varies(room, 1))
                && self.guard.scope.allows(rooms)
        });
        rooms?.iter().for_each(|room| self.guard.at_least_zero(room));
        Some(())
    }

    /// What a whole loop fills, given what each iteration does.
    fn over_loop(&mut self, span: &Span, it: &For, scope: &Scope) -> Option<Span> {
        let (start, end) = (Poly::of(&it.start), Poly::of(&it.end));
        let (stride, base) = span.start.linear_in(it.counter).filter(|_| !jumps_out(&it.body))?;
        let length = &span.end - &span.start;
        if stride == length && !length.reads(it.counter) {
            // An empty loop gives an empty span, unless the length is negative too.
            self.require(scope, &length)?;
            return Some(Span { start: &base + &stride * start, end: base + stride * end });
        }
        (stride.is_zero() && !length.reads(it.counter)).then_some(())?;
        self.require(scope, &(end - start - 1)).map(|()| span.clone())
    }

    fn require(&mut self, scope: &Scope, poly: &Poly) -> Option<()> {
        (scope.proves(poly) || !scope.varies(poly, 1)).then_some(())?;
        if !scope.proves(poly) {
            self.guard.at_least_zero(poly);
        }
        Some(())
    }
}

/// Adds a span, joined to any that it continues.
fn add(scope: &Scope, spans: &mut Vec<Span>, span: Span) {
    let is_whole = |it: &Span| scope.proves(&(&it.end - &it.start));
    if spans.iter().any(|it| scope.proves(&(&span.start - &it.start)) && scope.proves(&(&it.end - &span.end))) {
        return;
    }
    match spans.iter().position(|it| (it.end == span.start || span.end == it.start) && is_whole(it) && is_whole(&span))
    {
        Some(at) => {
            let other = spans.remove(at);
            let (first, second) = if other.end == span.start { (other, span) } else { (span, other) };
            add(scope, spans, Span { start: first.start, end: second.end });
        }
        None => spans.push(span),
    }
}
