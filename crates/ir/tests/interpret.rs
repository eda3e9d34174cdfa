//! The meaning of statements and vectors.

use loopcast_ir::Scalar::{Bool, F64, I32, Index, Ptr, U8};
use loopcast_ir::interpret::{Fault, Interpreter, Memory, Settings};
use loopcast_ir::{Access, Chunks, Expr, For, Function, Op, Origin, Stmt, Transpose, Var, validate};

/// Runs a body on a pointer to the bytes 0 to 7 and a result, and gives the bytes and the result.
fn run(build: impl FnOnce(&mut Function, Expr, Var) -> Vec<Stmt>) -> Result<(Vec<u8>, Option<u64>), Fault> {
    let mut function = Function::new("f", 8);
    let (bytes, result) = (function.var("bytes", Ptr), function.var("result", Index));
    (function.parameters, function.results) = (vec![bytes], vec![result]);
    function.body = build(&mut function, bytes.into(), result);
    validate(&function).unwrap();
    let mut memory = Memory::default();
    let address = memory.allocate((0..8).collect());
    let mut interpreter = Interpreter::new(&function, memory, Settings { steps: 1000, ..Settings::default() });
    let results = interpreter.call(&[address]).map_err(|fault| *fault)?;
    Ok((interpreter.memory.bytes(address, 8).unwrap().to_vec(), results.map(|results| results[0])))
}

fn ramp(scalar: loopcast_ir::Scalar, base: i64, step: i64) -> Expr {
    Expr::typed(scalar.times(4), Op::Ramp, [Expr::int(scalar, base), Expr::int(scalar, step)])
}

#[test]
fn masked_lanes_touch_nothing_and_the_highest_lane_wins() {
    let outcome = run(|_, bytes, _| {
        let mask = Some(Expr::typed(Bool.times(4), Op::FirstLanes, [Expr::index(2)]));
        vec![
            Stmt::Store(Access { mask, ..Access::new(bytes.clone(), ramp(Index, 6, 1)) }, ramp(U8, 10, 10)),
            Stmt::Store(Access::new(bytes, ramp(Index, 0, 0)), ramp(U8, 50, 1)),
        ]
    });
    assert_eq!(outcome.unwrap().0, [53, 1, 2, 3, 4, 5, 10, 20]);
}

#[test]
fn chunks_cover_their_range_once_with_their_own_variables() {
    let outcome = run(|function, bytes, result| {
        let [i, start, end] = ["i", "start", "end"].map(|name| function.var(name, Index));
        let place = Access::new(bytes, i.into());
        let double = Stmt::Store(place.clone(), Expr::load(U8, place).with(Op::Mul, &Expr::int(U8, 2)));
        vec![Stmt::Chunks(Chunks {
            range: (start, end),
            start: Expr::index(1),
            end: Expr::index(7),
            grain: Expr::index(4),
            fixed: true,
            cycles: Expr::float(F64, 1.0),
            body: vec![
                Stmt::For(For::new(i, start.into(), end.into(), vec![double])),
                Stmt::Assign(result, end.into()),
            ],
            origin: Origin::default(),
        })]
    });
    assert_eq!(outcome, Ok((vec![0, 2, 4, 6, 8, 10, 12, 7], Some(0))));
}

#[test]
fn a_transpose_interleaves_rows() {
    let outcome = run(|function, bytes, _| {
        let vectors = function.var("vectors", Ptr);
        let transpose = Stmt::Transpose(Transpose {
            ty: U8.times(2),
            to_vectors: true,
            rows: bytes.clone(),
            row_stride: Expr::index(4),
            vectors: vectors.into(),
            count: Expr::index(2),
            live: Expr::index(2),
        });
        let copy = Expr::load(I32, Access::new(vectors.into(), Expr::index(0)));
        vec![Stmt::Local(
            vectors,
            Expr::index(4),
            vec![transpose, Stmt::Store(Access::new(bytes, Expr::index(0)), copy)],
        )]
    });
    assert_eq!(outcome.unwrap().0, [0, 4, 1, 5, 4, 5, 6, 7]);
}

#[test]
fn a_failed_requirement_runs_the_second_body_or_declines() {
    let fail = || Stmt::Require(Expr::bool(false));
    let outcome = run(|_, _, result| {
        let add = |amount| Stmt::Assign(result, Expr::from(result).with(Op::Add, &Expr::index(amount)));
        vec![Stmt::Attempt(vec![add(1), fail(), add(10)], vec![add(100)])]
    });
    assert_eq!(outcome.unwrap().1, Some(101));
    assert_eq!(run(|_, _, _| vec![Stmt::Attempt(vec![fail()], vec![fail()])]).unwrap().1, None);
}

#[test]
fn only_written_spans_must_be_apart() {
    for (second_start, written, expected) in [(4, true, 1), (3, true, 0), (3, false, 1)] {
        let outcome = run(|_, bytes, result| {
            let span =
                |low, high, written| [bytes.clone(), Expr::index(-1), Expr::index(low), Expr::index(high), written];
            let spans = [span(0, 4, Expr::bool(false)), span(second_start, 8, Expr::bool(written))].concat();
            vec![Stmt::Assign(result, Expr::op(Op::Apart, spans).cast(Index))]
        });
        assert_eq!(outcome.unwrap().1, Some(expected));
    }
}

#[test]
fn each_undefined_thing_is_its_own_fault() {
    let assign = |value: Expr| run(|_, _, result| vec![Stmt::Assign(result, value)]).unwrap_err();
    assert!(matches!(assign(Expr::index(1).with(Op::Rem, &Expr::index(0))), Fault::DivisionByZero(_)));
    assert!(matches!(assign(Expr::index(1 << 62).with(Op::Mul, &Expr::index(2))), Fault::IndexOverflow(_)));
    let past_the_end = run(|_, bytes, _| vec![Stmt::Store(Access::new(bytes, Expr::index(5)), Expr::int(I32, 0))]);
    assert!(matches!(past_the_end, Err(Fault::OutOfBounds { .. })));
    let out_of_range = run(|function, _, result| {
        function[result].range = Some((0, 9));
        vec![Stmt::Assign(result, Expr::index(10))]
    });
    assert!(matches!(out_of_range, Err(Fault::OutOfRange { value: 10, .. })));
    assert!(matches!(run(|_, _, _| vec![Stmt::Assume(Expr::bool(false))]), Err(Fault::FalseAssumption(_))));
    assert_eq!(run(|_, _, _| vec![Stmt::Loop(Origin::default(), Vec::new())]), Err(Fault::OutOfSteps));
}
