//! Cases for statements.

use std::sync::Arc;

use loopcast_ir::{Access, Check, Chunks, Expr, For, Op, Origin, Scalar, Site, Stmt, Var};

use crate::case::{Case, OUTPUT};
use crate::suite::Suite;

/// Text that would break a careless printer.
const AWKWARD: &str = "a[\"*/ \\\n%s ??/ é lc_look_up_bytes \\";

pub fn add(suite: &mut Suite) {
    suite.add_scalar("loops", loops);
    suite.add_scalar("opening", opening);
    suite.add_scalar("locals", locals);
    suite.add_scalar("spans", spans);
    suite.add("chunks", Scalar::I32, true, chunks);
}

fn origin() -> Origin {
    Origin(Some(Arc::new(Site {
        file: AWKWARD.into(),
        line: 3,
        column: 4,
        text: AWKWARD.into(),
        stage: Default::default(),
    })))
}

fn below(value: &Expr, limit: i64) -> Expr {
    value.with(Op::Lt, &Expr::index(limit))
}

fn differs(value: &Expr, from: i64) -> Expr {
    value.with(Op::Ne, &Expr::index(from))
}

fn increase(var: Var, by: &Expr) -> Stmt {
    Stmt::Assign(var, Expr::from(var).with(Op::Add, &by.cast(var.ty.scalar)))
}

/// Bounds that the body changes, a value carried between iterations, and nested blocks of one name.
fn loops(mut case: Case) -> Case {
    let [counter, limit, last] = ["for", AWKWARD, ""].map(|name| case.function.var(name, Scalar::Index));
    let (label, result, one) = (case.function.label(), case.result, Expr::index(1));
    let leave_unless = |condition| Stmt::If(condition, vec![], vec![Stmt::Break(label)]);
    let inner = vec![leave_unless(below(&limit.into(), 9)), increase(limit, &one)];
    let body = vec![
        increase(result, &last.into()),
        Stmt::Assign(last, counter.into()),
        Stmt::Block(label, vec![Stmt::Loop(origin(), inner)]),
        leave_unless(differs(&counter.into(), 10)),
    ];
    case.push(Stmt::Assign(limit, case.n.clone()));
    case.push(Stmt::Block(
        label,
        vec![Stmt::For(For { step: 2, ..For::new(counter, Expr::index(-2), limit.into(), body) })],
    ));
    case.push(increase(result, &limit.into()));
    case.with_counts(&[-5, 3, 8, 100])
}

/// Requirements before and after an effect.
fn opening(mut case: Case) -> Case {
    let twice = case.keep(case.n.with(Op::Mul, &Expr::index(2)));
    case.push(increase(case.result, &twice));
    case.push(Stmt::Require(Expr::op(Op::Worthwhile, [twice.cast(Scalar::F64)])));
    case.push(increase(case.function.parameters[2], &twice));
    case.push(Stmt::Require(differs(&case.n, 18)));
    case.output(0, &Expr::index(0), case.n.clone());
    case.push(Stmt::Require(differs(&case.n, 21)));
    case.with_counts(&[4, 5, 6, 7])
}

/// Every way of leaving memory from the stack and the heap.
fn locals(mut case: Case) -> Case {
    let [small, large] = ["small", "large"].map(|name| case.function.var(name, Scalar::Ptr));
    let (label, n, result) = (case.function.label(), case.n.clone(), case.result);
    let cell = |var: Var| Access::new(var.into(), Expr::index(8));
    let misalignment =
        |var: Var| Expr::typed(Scalar::U64, Op::Bitcast, [var.into()]).with(Op::And, &Expr::int(Scalar::U64, 63));
    let message = [AWKWARD, " and ", "?"].map(str::to_owned).into();
    let values = vec![n.cast(Scalar::I64), Expr::int(Scalar::I64, -7)];
    let body = vec![
        Stmt::Store(cell(small), n.clone()),
        Stmt::Store(cell(large), Expr::load(Scalar::Index, cell(small))),
        increase(result, &Expr::load(Scalar::Index, cell(large))),
        increase(result, &misalignment(small).with(Op::Or, &misalignment(large))),
        Stmt::Require(below(&n, 20)),
        Stmt::If(differs(&n, 17), vec![], vec![Stmt::Break(label)]),
        Stmt::Check(Check { condition: differs(&n, 18), origin: origin(), message, values }),
        increase(result, &Expr::index(100)),
    ];
    let first = vec![Stmt::Local(small, Expr::index(100), vec![Stmt::Local(large, n.clone(), body)])];
    let second = vec![Stmt::Require(differs(&n, 21)), increase(result, &Expr::index(1000))];
    let inner = Stmt::Attempt(vec![Stmt::Block(label, first)], second);
    case.push(Stmt::Attempt(vec![inner], vec![increase(result, &Expr::index(10_000))]));
    case.with_counts(&[16, 17, 18, 20, 21, 1 << 40])
}

/// Overlap, tested in line and by the hook.
fn spans(mut case: Case) -> Case {
    let table = case.arena.with(Op::Offset, &Expr::index(OUTPUT + 64));
    case.push(Stmt::Store(Access::new(table.clone(), Expr::index(0)), case.at.clone()));
    let span = |pointer: &Expr, rows, high: &Expr, written| {
        [pointer.clone(), Expr::index(rows), Expr::index(-4), high.clone(), Expr::bool(written)]
    };
    let read = span(&case.arena.with(Op::Offset, &Expr::index(100)), -1, &Expr::index(50), false);
    let others =
        [span(&case.at, -1, &case.n, true), span(&table, 1, &case.n, true), span(&case.at, -1, &case.n, false)];
    for (number, other) in (0..).zip(others) {
        case.output(number, &Expr::index(0), Expr::op(Op::Apart, [read.clone(), other].concat()));
    }
    Case { calls: vec![(90, 6), (90, 7), (153, 5), (154, 5), (120, -4)], ..case }
}

/// Nested chunks that capture scalars, vectors and masks, change their own copies, and may fail.
fn chunks(mut case: Case) -> Case {
    let zero = Expr::index(0);
    let data = case.keep(case.input(Scalar::I32, 0, &zero));
    let mask = case.keep(data.with(Op::Lt, &case.int(Scalar::I32, 0)));
    let [start, end, from, to, counter] =
        ["start", "end", "from", "to", "i"].map(|name| case.function.var(name, Scalar::Index));
    let launch = |range, start: Expr, end: Expr, grain, body| {
        let (grain, cycles) = (Expr::index(grain), Expr::float(Scalar::F64, 1e6));
        Stmt::Chunks(Chunks { range, start, end, grain, fixed: true, cycles, body, origin: origin() })
    };
    let total = Expr::from(case.result).cast(Scalar::I32).broadcast(case.lanes);
    let place = case.elements(Scalar::I32, OUTPUT, &Expr::from(counter).with(Op::Mul, &Expr::index(case.lanes.into())));
    let work = vec![increase(case.result, &counter.into()), Stmt::Store(place, mask.select(&data, &total))];
    let inner = vec![Stmt::Require(differs(&case.n, 5)), Stmt::For(For::new(counter, from.into(), to.into(), work))];
    let outer = vec![increase(case.result, &end.into()), launch((from, to), start.into(), end.into(), 2, inner)];
    case.push(increase(case.result, &case.n));
    case.push(Stmt::Attempt(
        vec![launch((start, end), zero, case.n.clone(), 5, outer)],
        vec![increase(case.result, &case.n)],
    ));
    case.with_counts(&[-1, 0, 4, 5, 13])
}
