//! Making sure that regions do not overlap: in the guard where footprints are known, and as the loop runs where not.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::dependence::may_conflict;
use crate::footprint::{Extent, Measured, Span};
use crate::guard::Guard;
use crate::rewrite::simplify;
use crate::symbolic::{Poly, Scope};
use crate::touch::{Region, Touch};
use crate::witness::{Witness, is_typical};

/// What the whole range of a launch does in one region.
pub struct Use<'a> {
    pub touches: Vec<&'a Touch<'a>>,
    /// The hull of the accesses that have one.
    pub span: Option<Span>,
    /// The hull of those that certainly reach both their ends, if their loops run.
    pub reached: Option<Span>,
    pub rows: Option<Span>,
    pub is_written: bool,
    /// Whether some of it is kept in variables, and only written after the loop.
    is_held: bool,
}

pub type Uses<'a> = BTreeMap<Region, Use<'a>>;

/// Sums up by region the extents of a sub-range, for the whole range.
pub fn uses<'a>(guard: &Guard, measured: &'a [Measured<'a>], range: (Var, Var), whole: &(Poly, Poly)) -> Uses<'a> {
    let whole = |span: &Span| span.over(range, &whole.0, &whole.1);
    let mut regions: BTreeSet<_> = measured.iter().map(|it| it.0.region).collect();
    regions.extend(guard.held.iter().map(|(view, _)| Region::View(*view)));
    let shared = regions.into_iter().filter(|region| !matches!(region, Region::Private(_)));
    let sum = |region: Region| {
        let members: Vec<_> = measured.iter().filter(|it| it.0.region == region).collect();
        let held: Vec<_> = guard.held.iter().filter(|it| region == Region::View(it.0)).map(|it| it.1.clone()).collect();
        let hull = |pick: fn(&Extent) -> Option<&Span>, more: &[Span]| {
            let spans: Vec<_> = members.iter().filter_map(|it| pick(&it.1)).map(whole).collect();
            Span::hull(&guard.scope, spans.iter().chain(more))
        };
        let touches: Vec<_> = members.iter().map(|it| &it.0).collect();
        let (span, rows) = (hull(|it| it.span.as_ref(), &held), hull(|it| it.rows.as_ref(), &[]));
        let reached = hull(|it| it.span.as_ref().filter(|_| it.exact.is_some()), &[]);
        let (is_held, is_stored) = (!held.is_empty(), touches.iter().any(|touch| touch.writes));
        (region, Use { is_written: is_held || is_stored, is_held, touches, span, reached, rows })
    };
    shared.map(sum).collect()
}

/// The hull of each view's accesses, where it has one.
pub fn spans(uses: &Uses) -> BTreeMap<Var, Span> {
    let of_view = |(region, used): (&Region, &Use)| match region {
        Region::View(view) => Some((*view, used.span.clone()?)),
        _ => None,
    };
    uses.iter().filter_map(of_view).collect()
}

impl Use<'_> {
    pub fn is_read(&self) -> bool {
        self.touches.iter().any(|touch| !touch.writes)
    }

    /// Has the guard make sure that a span of this view can be read, if the program itself would show that.
    pub fn require_readable(
        &self,
        function: &Function,
        guard: &mut Guard,
        view: Var,
        span: &Span,
        whole: &For,
    ) -> bool {
        let within = |guard: &mut Guard, start: &Poly, end: &Poly| {
            [&span.start - start, end - &span.end].iter().for_each(|room| guard.at_least_zero(room));
            true
        };
        if let Some(bytes) = function[view].object_bytes {
            return within(guard, &0.into(), &i128::from(bytes).into());
        }
        let covers = |it: &&Span| {
            let rooms = [&span.start - &it.start, &it.end - &span.end];
            rooms.iter().all(|room| guard.scope.proves(room) || is_typical(&room.not_negative()))
        };
        if let Some(reached) = self.reached.as_ref().filter(covers) {
            let inner_loops = self.touches.iter().filter(|touch| touch.certain).flat_map(|it| it.loops.iter().skip(1));
            let counters = visit::assigned(&[Stmt::For(whole.clone())]);
            for trips in
                inner_loops.map(|(_, start, end)| end - start).filter(|it| !it.reads_any(|var| counters.contains(&var)))
            {
                guard.at_least_zero(&(trips - 1));
            }
            return within(guard, &reached.start, &reached.end);
        }
        let ends = Witness::ends(&self.touches, whole).filter(|(low, high)| {
            [&span.start - &low.span.start, &high.span.end - &span.end]
                .iter()
                .all(|room| is_typical(&room.not_negative()))
        });
        if let Some((low, high)) = ends {
            low.conditions.iter().chain(&high.conditions).for_each(|condition| guard.require(condition));
            return within(guard, &low.span.start, &high.span.end);
        }
        false
    }

    /// The operands of `Op::Apart` for this region.
    fn operands(&self, region: Region, function: &Function) -> Option<[Expr; 5]> {
        let (pointer, rows) = match region {
            Region::View(view) => (view.into(), Expr::index(-1)),
            Region::Rows(table) => {
                let rows = self.rows.as_ref()?;
                let count = (&rows.end - &rows.start).with(Op::FloorDiv, &i128::from(function.pointer_bytes).into());
                (Expr::from(table).with(Op::Offset, &rows.start.expr()), count.with(Op::Max, &0.into()).expr())
            }
            _ => return None,
        };
        let span = self.span.as_ref()?;
        Some([pointer, rows, span.start.expr(), span.end.expr(), Expr::bool(self.is_written)])
    }
}

/// Has the guard test that a span is within its allocation, which not every caller can tell.
fn require_allocated(guard: &mut Guard, view: Var, span: &Span) {
    let limit = |op| Expr::op(op, [view.into()]);
    let from_view = |op| Poly::of(&limit(op).with(Op::Distance, &view.into()).cast(Scalar::Index));
    guard.require(&limit(Op::AllocationStart).with(Op::Ne, &Expr::bits(Scalar::Ptr, 0)));
    guard.at_least_zero(&(&span.start - from_view(Op::AllocationStart)));
    guard.at_least_zero(&(from_view(Op::AllocationEnd) - &span.end));
    guard.is_doubtful = true;
}

/// Has the guard test that no written region overlaps another. `in_place` lets an output be one of the inputs.
pub fn require_apart(function: &Function, guard: &mut Guard, uses: &Uses, root: &For, in_place: bool) {
    let is_constant = |region: &Region| matches!(region, Region::View(view) if function.table(*view).is_some());
    let spans: Vec<_> = (uses.iter().filter(|(region, _)| !is_constant(region)))
        .filter_map(|(region, used)| Some((*region, used, used.operands(*region, function)?)))
        .collect();
    if !spans.iter().any(|it| it.1.is_written) {
        return;
    }
    if uses.keys().any(|region| matches!(region, Region::Rows(_))) {
        for (region, used) in uses {
            if let (Region::Rows(table), Some(rows)) = (region, &used.rows)
                && !uses[&Region::View(*table)].require_readable(function, guard, *table, rows, root)
            {
                require_allocated(guard, *table, rows);
            }
        }
        guard.note("the rows that it writes overlap nothing else".into());
        return guard.require(&Expr::op(Op::Apart, spans.into_iter().flat_map(|it| it.2).collect::<Vec<_>>()));
    }
    for (at, (first, a, a_operands)) in spans.iter().enumerate() {
        for (second, b, b_operands) in spans[at + 1..].iter().filter(|it| a.is_written || it.1.is_written) {
            let (&Region::View(first), &Region::View(second)) = (first, second) else { continue };
            if function[first].object_bytes.is_some() && function[second].object_bytes.is_some() {
                continue;
            }
            let mut condition = Expr::op(Op::Apart, [a_operands.clone(), b_operands.clone()].concat());
            let mut note = format!("`{}` and `{}` do not overlap", function[first].name, function[second].name);
            if in_place && !a.is_held && !b.is_held && may_be_same(a, b) {
                condition = condition.with(Op::Or, &Expr::from(first).with(Op::Eq, &second.into()));
                note += ", or are the same array";
            }
            guard.require(&condition);
            guard.note(note);
        }
    }
}

/// Whether two views are only used at one offset, which is different in every iteration of every loop around it.
fn may_be_same(a: &Use, b: &Use) -> bool {
    let all: Vec<_> = a.touches.iter().chain(&b.touches).collect();
    let model = all[0];
    let is_alike = |it: &&&Touch| (&it.offset, it.bytes, &it.loops) == (&model.offset, model.bytes, &model.loops);
    // Code generation counts on this: views whose offset leaves out a counter are apart.
    let moves = !model.loops.is_empty() && model.loops.iter().all(|(counter, ..)| model.offset.reads(*counter));
    if !moves || !all.iter().all(is_alike) || model.offset.reads_any(|var| model.scope.is_data(var, 1)) {
        return false;
    }
    let mut scope = Scope::default();
    model.loops.iter().for_each(|(counter, start, end)| scope.count(*counter, start, end));
    let is_rectangle = !model.loops.iter().any(|(_, start, end)| model.scope.varies(&(end - start), 1));
    is_rectangle
        && (0..model.loops.len()).all(|depth| {
            let loops = model.loops[depth..].to_vec();
            let store = Touch { loops, writes: true, scope: scope.clone(), ..(*model).clone() };
            !may_conflict(&store, &store)
        })
}

/// Puts a requirement before each of these loads, which have no footprint: that it reads nothing that is written.
pub fn watch_loads(
    function: &Function,
    guard: &mut Guard,
    body: &mut Vec<Stmt>,
    loads: &[Stmt],
    written: &[(Var, Span)],
) {
    visit::expand(body, &mut |stmt| {
        let mut stmts = Vec::new();
        if let Stmt::Assign(_, value) = &stmt
            && let Some(access) = value.as_load().filter(|_| loads.contains(&stmt))
        {
            for (view, span) in written {
                let between = simplify(&access.view.with(Op::Distance, &(*view).into()).cast(Scalar::Index));
                let address = Poly::of(&between) + Poly::of(&access.offset);
                let below = &span.start - &address - i128::from(function.bytes_of(value.scalar()));
                stmts.push(Stmt::Require(below.not_negative().with(Op::Or, &(address - &span.end).not_negative())));
                let (read, written) = (function.show(&access.view), &function[*view].name);
                guard.note(format!("nothing that it reads through `{read}` is in `{written}` (tested as it runs)"));
            }
        }
        stmts.push(stmt);
        stmts
    });
}
