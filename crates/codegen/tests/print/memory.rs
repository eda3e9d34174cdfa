//! Cases for every shape of access. Each is tried hard against both faulting pages.

use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Table, Transpose};

use crate::case::{BYTES, Case, OUTPUT};
use crate::suite::Suite;

const ELEMENTS: [Scalar; 5] = [Scalar::U8, Scalar::I16, Scalar::F32, Scalar::U32, Scalar::F64];

pub fn add(suite: &mut Suite) {
    for (scalar, masked) in ELEMENTS.into_iter().flat_map(|scalar| [(scalar, false), (scalar, true)]) {
        let (size, kind) = (i64::from(scalar.bits() / 8), if masked { "masked" } else { "whole" });
        for step in [1, -1, 2, 3, -3, 4, 7, 0, 20].map(|stride| stride * size).into_iter().chain([5 * size + 1]) {
            suite.add(&format!("{kind}_step_{step}"), scalar, false, |case| strided(case, step, masked));
        }
        for (stride, slots) in [(2, &[0, 1][..]), (3, &[2, 0, 1]), (-2, &[1, 0]), (4, &[0, 2, 1]), (4, &[0, 1, 2, 3])] {
            let name = format!("{kind}_{}_of_{stride}", slots.len());
            suite.add(&name, scalar, false, |case| interleaved(case, stride, slots, masked));
        }
        for index in [Scalar::U8, Scalar::I16, Scalar::I32, Scalar::U32, Scalar::I64] {
            suite.add(&format!("{kind}_index_{index}"), scalar, false, |case| indexed(case, index, masked));
        }
        suite.add(&format!("{kind}_views"), scalar, false, |case| own_views(case, masked));
    }
    for scalar in ELEMENTS {
        for entries in [5, 16, 32, 64, 256] {
            suite.add(&format!("table_of_{entries}"), scalar, true, |case| table(case, entries));
        }
        for fields in [2, 3, 4].into_iter().filter(|_| scalar.bits() >= 32) {
            suite.add(&format!("rows_of_{fields}"), scalar, false, |case| rows(case, fields));
        }
        suite.add("stores_that_must_not_merge", scalar, false, dependent_stores);
        for (to_vectors, count) in
            [true, false].into_iter().flat_map(|it| [None, Some(3), Some(20)].map(|count| (it, count)))
        {
            let name = format!("transpose_{}_{}", if to_vectors { "in" } else { "out" }, count.unwrap_or(0));
            suite.add(&name, scalar, false, |case| transpose(case, to_vectors, count));
        }
    }
}

fn size_of(case: &Case) -> i64 {
    case.function.bytes_of(case.data)
}

/// The first `n` lanes, or for negative `n` a pattern from the data.
fn mask(case: &mut Case, masked: bool) -> Option<Expr> {
    let [a, b] = [5, 6].map(|number| case.input(Scalar::I32, number, &Expr::index(0)));
    let is_pattern = case.n.with(Op::Lt, &Expr::index(0)).broadcast(case.lanes);
    masked.then(|| case.keep(is_pattern.select(&a.with(Op::Lt, &b), &case.first_lanes())))
}

/// Calls that put the live lanes against each end of the arena.
fn at_both_ends(case: &mut Case, step: i64, bytes: i64, masked: bool) {
    let lanes = i64::from(case.lanes);
    let counts = if masked { vec![0, 1, lanes / 2 + 1, lanes - 1, lanes, -1] } else { vec![lanes] };
    let ends = |n: i64| {
        let span = (if n < 0 { lanes } else { n } - 1) * step;
        if n == 0 { [(-4096, n), (BYTES + 4096, n)] } else { [(-span.min(0), n), (BYTES - bytes - span.max(0), n)] }
    };
    case.calls = counts.into_iter().flat_map(ends).collect();
}

/// Outputs what an access loads, and then stores other values through it.
fn load_and_store(case: &mut Case, access: Access) {
    let (zero, loaded) = (Expr::index(0), Expr::load(case.data.times(case.lanes), access.clone()));
    let live = |case: &Case, it: Expr| {
        access.mask.as_ref().map_or(it.clone(), |mask| mask.select(&it, &case.int(it.scalar(), 1)))
    };
    case.output(0, &zero, live(case, loaded.clone()));
    if case.data.bits() < 32 {
        case.output(1, &zero, live(case, loaded.cast(Scalar::I32)));
    }
    case.push(Stmt::Store(access, case.input(case.data, 1, &zero)));
}

fn strided(mut case: Case, step: i64, masked: bool) -> Case {
    let access = Access::new(case.at.clone(), case.ramp(&Expr::index(0), &Expr::index(step)));
    let (mask, size) = (mask(&mut case, masked), size_of(&case));
    load_and_store(&mut case, Access { mask, ..access });
    at_both_ends(&mut case, step, size, masked);
    case
}

/// Updates some fields of each element in place.
fn interleaved(mut case: Case, stride: i64, slots: &[i64], masked: bool) -> Case {
    let (mask, size) = (mask(&mut case, masked), size_of(&case));
    let others: Vec<_> = slots.iter().map(|slot| case.keep(case.input(case.data, slot + 2, &Expr::index(0)))).collect();
    for (slot, other) in slots.iter().zip(others) {
        let offset = case.ramp(&Expr::index(slot * size), &Expr::index(stride * size));
        let access = Access { mask: mask.clone(), ..Access::new(case.at.clone(), offset) };
        let value = case.keep(Expr::load(other.ty(), access.clone()).with(Op::Max, &other));
        case.push(Stmt::Store(access, value));
    }
    at_both_ends(&mut case, stride * size, slots.len() as i64 * size, masked);
    case
}

/// The second store's value is what the first has written.
fn dependent_stores(mut case: Case) -> Case {
    let size = size_of(&case);
    let field =
        |view: &Expr, slot| Access::new(view.clone(), case.ramp(&Expr::index(slot * size), &Expr::index(2 * size)));
    let (first, second, alias) = (field(&case.at, 0), field(&case.at, 1), field(&case.arena, 0));
    case.push(Stmt::Store(first, case.input(case.data, 3, &Expr::index(0))));
    case.push(Stmt::Store(second, Expr::load(case.data.times(case.lanes), alias)));
    case
}

/// Indices of a type, of which many are equal, and some negative or beyond 31 bits where the type allows.
fn indexed(mut case: Case, index: Scalar, masked: bool) -> Case {
    let (mask, size) = (mask(&mut case, masked), size_of(&case));
    let least = match index {
        Scalar::U32 => (1 << 31) - 100,
        _ if index.is_signed() => -100,
        _ => 0,
    };
    let mut indices = case.input(Scalar::U8, 2, &Expr::index(0)).cast(index).with(Op::Add, &case.int(index, least));
    if let (Some(mask), Scalar::I32 | Scalar::I64) = (&mask, index) {
        indices = mask.select(&indices, &case.int(index, 1 << 28));
    }
    for scale in [size, 3 * size] {
        let scaled = indices.cast(Scalar::Index).with(Op::Mul, &case.int(Scalar::Index, scale));
        let offset = case.int(Scalar::Index, -least * scale).with(Op::Add, &scaled);
        let access = Access { mask: mask.clone(), ..Access::new(case.at.clone(), offset) };
        load_and_store(&mut case, access);
        case.arena = case.arena.with(Op::Offset, &Expr::index(2048));
    }
    case.calls = vec![(BYTES - 766 * size, -1), (0, case.lanes.into())];
    case
}

/// Loads and then stores neighbouring fields, at a place of each lane's own.
fn rows(mut case: Case, fields: i64) -> Case {
    let (size, zero) = (size_of(&case), Expr::index(0));
    let indices =
        case.keep(case.ramp(&zero, &Expr::index(1)).cast(Scalar::I32).with(Op::Xor, &case.int(Scalar::I32, 1)));
    let scaled = indices.cast(Scalar::Index).with(Op::Mul, &case.int(Scalar::Index, 5 * size));
    let place = |field| Access::new(case.at.clone(), case.int(Scalar::Index, field * size).with(Op::Add, &scaled));
    let places = Vec::from_iter((0..fields).map(place));
    let ty = case.data.times(case.lanes);
    let new = Vec::from_iter((0..fields).map(|field| case.keep(case.input(case.data, field + 1, &zero))));
    let old = Vec::from_iter(places.iter().map(|place| case.keep(Expr::load(ty, place.clone()))));
    places.into_iter().zip(new).for_each(|(place, value)| case.push(Stmt::Store(place, value)));
    old.into_iter().zip(0..).for_each(|(value, number)| case.output(number, &zero, value));
    case.calls = vec![(BYTES - (5 * (i64::from(case.lanes) - 1) + fields) * size, 0)];
    case
}

/// A pointer for each lane, and then a step that is known only at run time.
fn own_views(mut case: Case, masked: bool) -> Case {
    let mask = mask(&mut case, masked);
    let moves = case.input(Scalar::U8, 2, &Expr::index(0)).cast(Scalar::I64).with(Op::Mul, &case.int(Scalar::I64, 16));
    let views = case.keep(case.at.broadcast(case.lanes).with(Op::Offset, &moves));
    let access = Access { mask: mask.clone(), ..Access::new(views, case.int(Scalar::Index, 8)) };
    load_and_store(&mut case, access);
    case.arena = case.arena.with(Op::Offset, &Expr::index(2048));
    let step = case.n.with(Op::Mul, &Expr::index(8)).with(Op::Min, &Expr::index(16));
    let access = Access { mask, ..Access::new(case.at.clone(), case.ramp(&Expr::index(0), &step)) };
    load_and_store(&mut case, access);
    case.calls = vec![(BYTES - 8192, -1), (BYTES - 8192, case.lanes.into())];
    case
}

fn table(mut case: Case, entries: i64) -> Case {
    let (view, size) = (case.function.var("table", Scalar::Ptr), size_of(&case));
    case.function
        .tables
        .push(Table { view, bytes: (0..entries * size).map(|byte| (byte * 7 + byte / 256) as u8).collect() });
    case.sweep(|case, _| {
        let bytes = case.input(Scalar::U8, 1, &case.n).with(Op::Min, &case.int(Scalar::U8, entries - 2));
        let look_up = |(index, first): (Scalar, i64)| {
            let scaled = bytes.cast(index).cast(Scalar::Index).with(Op::Mul, &case.int(Scalar::Index, size));
            let offset = if first == 0 { scaled } else { case.int(Scalar::Index, first * size).with(Op::Add, &scaled) };
            Expr::load(case.data.times(case.lanes), Access::new(view.into(), offset))
        };
        [(Scalar::U8, 0), (Scalar::I32, 0), (Scalar::I32, 1)].map(look_up).into()
    })
}

/// Without a constant count, `n` is the count times 1000, plus the live lanes. Rows of three have no gaps.
fn transpose(mut case: Case, to_vectors: bool, count: Option<i64>) -> Case {
    let (size, lanes, ty) = (size_of(&case), i64::from(case.lanes), case.data.times(case.lanes));
    let stride = if count == Some(3) { 3 * size } else { 41 * size };
    let live = case.n.with(Op::Rem, &Expr::index(1000));
    let columns = count.map_or(case.n.with(Op::Div, &Expr::index(1000)), Expr::index);
    let vectors = case.arena.with(Op::Offset, &Expr::index(OUTPUT));
    let rows = case.at.clone();
    let row_stride = Expr::index(stride);
    case.push(Stmt::Transpose(Transpose {
        ty,
        to_vectors,
        rows,
        row_stride,
        vectors,
        count: columns.clone(),
        live: live.clone(),
    }));
    if to_vectors {
        let counter = case.function.var("column", Scalar::Index);
        let dead = Expr::typed(Scalar::Bool.times(case.lanes), Op::FirstLanes, [live]).inverted();
        let vector = case.elements(case.data, OUTPUT, &Expr::from(counter).with(Op::Mul, &Expr::index(lanes)));
        let clear = Stmt::Store(Access { mask: Some(dead), ..vector }, case.int(case.data, 0));
        case.push(Stmt::For(For::new(counter, Expr::index(0), columns, vec![clear])));
    }
    let counts = count.map_or(vec![0, 1, 16, 39], |count| vec![count]);
    let shapes = counts.into_iter().flat_map(|count| [1, lanes - 1, lanes].map(|live| (count, live)));
    case.calls =
        shapes.map(|(count, live)| (BYTES - (live - 1) * stride - count * size, count * 1000 + live)).collect();
    case
}
