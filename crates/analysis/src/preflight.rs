//! What a caller can tell before a call: whether it is worth making, whether a check can fail, and what it may write.
//!
//! A failed check leaves memory as the launches had it, which may be ahead of the sequential program. A caller that goes on in the
//! original code must put that back, and so save it first, unless no check can fail.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Function, Kind, Op, Scalar, Stmt, Var, visit};

use crate::cost::{cycles, scalar_ticks, ticks};
use crate::planner::{DEEPEST_NEST, depth, prepare};
use crate::rewrite::{Live, has_requirement, may_trap, remove_dead_code, rename, substitute};
use crate::symbolic::{Poly, Ranges, Side};
use crate::touch::{Region, touches};
use crate::version::{Nest, Trust, version};

/// A quick function of the same parameters as another. It writes nothing, and reads only constant memory.
///
/// Its results are a [`Forecast`] as `I64`, the cycles of [`Self::work`] or else infinity, and for each parameter two `I64` offsets
/// between which it may be written. For a table, they bound the pointers to the rows that may be written.
#[derive(Clone, Debug)]
pub struct Preflight {
    /// The code.
    pub function: Function,
    /// The `F64` cycles of the sequential code, over the parameters, unless the data decides them.
    pub work: Option<Expr>,
    /// By position, whether a parameter or its rows may be written.
    pub writes: Vec<bool>,
}

/// Whether a check will fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Forecast {
    /// The sizes suggest so.
    Likely = 0,
    /// Only the data can tell.
    Possible = 1,
    /// None can.
    Never = 2,
}

/// `constants` are pointer parameters to memory that nothing changes during the call. The function stores no pointers.
pub fn preflight(function: &Function, constants: &BTreeSet<Var>) -> Preflight {
    let writes = crate::sources::written_with_rows(function);
    let (mut host, body, _) = prepare(function);
    let nest = as_one_nest(&mut host, body, constants);
    let (forecast, cycles) = (host.var("forecast", Scalar::I64), host.var("work", Scalar::F64));
    let spans = Vec::from_iter(writes.iter().map(|_| ["low", "high"].map(|name| host.var(name, Scalar::I64))));
    let number = |value| Expr::int(Scalar::I64, value);
    let tell = |what: Forecast| Stmt::Assign(forecast, number(what as i64));

    let work = nest.as_ref().and_then(|nest| work_of(function, nest));
    let mut body = vec![
        tell(Forecast::Possible),
        Stmt::Assign(cycles, work.clone().unwrap_or(Expr::float(Scalar::F64, f64::INFINITY))),
    ];
    for ([low, high], &is_written) in spans.iter().zip(&writes) {
        body.extend([
            Stmt::Assign(*low, number(0)),
            Stmt::Assign(*high, number(if is_written { i64::MAX } else { 0 })),
        ]);
    }
    if let Some(mut nest) = nest {
        let mut last = vec![tell(Forecast::Never)];
        if has_requirement(&nest.root.body) {
            last.clear();
            for (position, hull) in written_hulls(&host, &nest) {
                hull.iter().for_each(|bound| nest.guard.protect(bound));
                last.extend(
                    spans[position].into_iter().zip(hull).map(|(var, it)| Stmt::Assign(var, it.cast(Scalar::I64))),
                );
            }
        }
        body.push(Stmt::Attempt([nest.guard.stmts, last].concat(), vec![tell(Forecast::Likely)]));
    }
    host.results = [forecast, cycles].into_iter().chain(spans.into_iter().flatten()).collect();
    remove_dead_code(&mut body, &Live::of(host.results.clone()));
    Preflight { function: Function { body, ..host }, work, writes }
}

/// Versions a whole body as a loop that runs once, so that one guard stands for all its checks.
fn as_one_nest(host: &mut Function, mut body: Vec<Stmt>, constants: &BTreeSet<Var>) -> Option<Nest> {
    if depth(&body) > DEEPEST_NEST {
        return None;
    }
    let changed = &visit::assigned(&body) & &host.parameters.iter().copied().collect();
    let copies = rename(host, &mut body, &changed);
    let live = Live::of(Vec::from_iter(host.results.iter().map(|var| *copies.get(var).unwrap_or(var))));
    let (once, exit) = (host.var("once", Scalar::I32), host.label());
    let live = live.inside(&Stmt::Block(exit, Vec::new()), 0);
    let [zero, one] = [0, 1].map(|it| Expr::int(Scalar::I32, it));
    let test = Stmt::If(one.with(Op::Le, &once.into()), vec![Stmt::Break(exit)], Vec::new());
    body.splice(..0, [test].into_iter().chain(copies.iter().map(|(old, new)| Stmt::Assign(*new, (*old).into()))));
    body.push(Stmt::Assign(once, Expr::from(once).with(Op::Add, &one)));
    // The caller's arrays may overlap, so a value in memory can change at any store.
    version(host, &Stmt::Loop(Default::default(), body), &BTreeMap::from([(once, zero)]), &live, Trust::Only(constants))
}

fn work_of(function: &Function, nest: &Nest) -> Option<Expr> {
    let total = ticks(&[Stmt::For(nest.root.clone())], &scalar_ticks);
    let is_open = |stmt: &Stmt| match stmt {
        Stmt::For(it) => (Poly::of(&it.end) - Poly::of(&it.start)).degree() > 0,
        _ => matches!(stmt, Stmt::Loop(..)),
    };
    let work = nest.guard.stmts.iter().rfold(cycles(&total), |work, stmt| match stmt {
        Stmt::Assign(var, value) if work.reads(*var) => substitute(&work, *var, value),
        _ => work,
    });
    let is_guess = total.degree() == 0 && visit::any_statement(&nest.root.body, &mut { is_open });
    let is_plain = !work.loads() && !may_trap(&work) && !work.reads_any(|var| !function.parameters.contains(&var));
    (is_plain && !is_guess).then_some(work)
}

/// By position, the offsets between which a parameter is written, where those are known.
fn written_hulls(host: &Function, nest: &Nest) -> BTreeMap<usize, [Expr; 2]> {
    let mut hulls = BTreeMap::<usize, Option<[Poly; 2]>>::new();
    let loaded_by_guard = |row: Var| {
        nest.guard.stmts.iter().find_map(|stmt| match stmt {
            Stmt::Assign(var, value) if let (true, Kind::Load(access)) = (*var == row, value.kind()) => {
                Some((access.view.as_var()?, Poly::of(&access.offset)))
            }
            _ => None,
        })
    };
    for touch in touches(host, &nest.guard.scope, &nest.root).iter().filter(|it| it.writes) {
        let pointer_bytes = host.pointer_bytes.into();
        let (view, offset, bytes) = match touch.region {
            Region::Private(_) => continue,
            Region::View(row) if let Some((table, offset)) = loaded_by_guard(row) => {
                (table, Some(offset), pointer_bytes)
            }
            Region::View(view) => (view, Some(touch.offset.clone()), touch.bytes),
            Region::Rows(table) => (table, touch.row.clone(), pointer_bytes),
            Region::Unknown => return BTreeMap::new(),
        };
        let Some(position) = host.parameters.iter().position(|it| *it == view) else { return BTreeMap::new() };
        let bound = |side| {
            touch
                .scope
                .bound(offset.as_ref()?, side, 1, Ranges::Narrow)
                .filter(|it| it.fits(56) && !may_trap(&it.expr()))
        };
        let own = bound(Side::Lower).zip(bound(Side::Upper)).map(|(low, high)| [low, high + bytes]);
        let joined = |([a, b], [c, d]): ([Poly; 2], [Poly; 2])| [a.with(Op::Min, &c), b.with(Op::Max, &d)];
        let hull = hulls.remove(&position).map_or(own.clone(), |earlier| earlier.zip(own).map(joined));
        hulls.insert(position, hull);
    }
    hulls.into_iter().filter_map(|(position, hull)| Some((position, hull?.map(|it| it.expr())))).collect()
}
