//! Folding, showing and validating.

use loopcast_ir::Scalar::{F32, F64, I8, I32, I64, Index, Ptr, U8, U32, U64};
use loopcast_ir::{Access, Chunks, Expr, For, Function, MathFn, Op, Origin, Stmt, fold, validate};

#[test]
fn integers_wrap_and_divide_as_in_c() {
    for (scalar, a, op, b, expected) in [
        (I8, 127, Op::Add, 1, -128),
        (U8, 3, Op::Sub, 4, 255),
        (U64, -1, Op::Mul, -1, 1),
        (I32, -7, Op::Div, 2, -3),
        (I32, -7, Op::Rem, 2, -1),
        (U32, -1, Op::Div, 2, i32::MAX.into()),
        (Index, -7, Op::FloorDiv, 2, -4),
        (I32, 1, Op::Shl, 33, 2),
        (I8, -128, Op::Shr, 7, -1),
        (U64, -1, Op::Shr, 63, 1),
        (U64, -1, Op::Min, 5, 5),
    ] {
        let expr = Expr::int(scalar, a).with(op, &Expr::int(scalar, b));
        assert_eq!(fold(&expr), Some(Expr::int(scalar, expected)), "{a} {op:?} {b}");
    }
}

#[test]
fn floats_keep_the_order_of_operands_and_round_once() {
    let (nan, one) = (Expr::float(F32, f64::NAN), Expr::float(F32, 1.0));
    assert_eq!(fold(&nan.with(Op::Min, &one)), Some(one.clone()));
    assert_eq!(fold(&one.with(Op::Max, &nan)), Some(nan.clone()));
    assert_eq!(fold(&nan.with(Op::Ne, &nan)), Some(Expr::bool(true)));
    assert_eq!(fold(&Expr::op(Op::Math(MathFn::Rint), [Expr::float(F64, 2.5)])), Some(Expr::float(F64, 2.0)));
    assert_eq!(fold(&Expr::float(F64, -0.9).cast(U8)), Some(Expr::int(U8, 0)));
    let just_past_a_tie = Expr::int(I64, (1 << 60) + (1 << 36) + 1).cast(F32);
    assert_eq!(fold(&just_past_a_tie), Some(Expr::int(F32, (1 << 60) + (1 << 37))));
}

#[test]
fn what_is_undefined_or_foreign_does_not_fold() {
    for expr in [
        Expr::int(I32, 1).with(Op::Div, &Expr::int(I32, 0)),
        Expr::int(I32, i32::MIN.into()).with(Op::Rem, &Expr::int(I32, -1)),
        Expr::index(i64::MAX).with(Op::Add, &Expr::index(1)),
        Expr::float(F32, 3e9).cast(I32),
        Expr::op(Op::Math(MathFn::Exp), [Expr::float(F64, 1.0)]),
        Expr::bits(Ptr, 0).with(Op::Eq, &Expr::bits(Ptr, 0)),
        Expr::int(I32, 1).broadcast(4),
    ] {
        assert_eq!(fold(&expr), None, "{expr:?}");
    }
}

#[test]
fn users_see_c_and_developers_see_types() {
    let mut function = Function::new("f", 8);
    let (n, wide) = (function.var("n", I32), function.var("n", Index));
    let value = Expr::from(n).with(Op::Add, &Expr::int(I32, -1)).cast(Index).with(Op::Mul, &Expr::index(4));
    assert_eq!(function.show(&value), "(n - 1) * 4");
    function.parameters.push(n);
    function.body.push(Stmt::If(Expr::bool(true), vec![Stmt::Assign(wide, value)], Vec::new()));
    let expected = "function f(n.0: i32) -> () {\n  if true {\n    n.1: index = (index)(n.0 - 1) * 4\n  }\n}\n";
    assert_eq!(function.to_string(), expected);
}

#[test]
fn the_validator_names_the_broken_rule() {
    let mut function = Function::new("f", 8);
    let [i, start, end] = ["i", "start", "end"].map(|name| function.var(name, Index));
    let (p, label, zero) = (function.var("p", Ptr), function.label(), Expr::index(0));
    let counted = |body| Stmt::For(For::new(i, zero.clone(), zero.clone(), body));
    let chunks = Stmt::Chunks(Chunks {
        range: (start, end),
        start: zero.clone(),
        end: zero.clone(),
        grain: Expr::index(1),
        fixed: false,
        cycles: Expr::float(F64, 0.0),
        body: vec![Stmt::Break(label)],
        origin: Origin::default(),
    });
    function.body = vec![Stmt::Block(label, vec![counted(vec![Stmt::Assign(end, i.into()), Stmt::Break(label)])])];
    assert_eq!(validate(&function), Ok(()));
    for (body, complaint) in [
        (vec![Stmt::Assign(end, zero.with(Op::Add, &Expr::int(I64, 1)))], "Add cannot make index from (index, i64)"),
        (vec![Stmt::Store(Access::new(p.into(), zero.clone()), zero.broadcast(4))], "has an offset of index"),
        (vec![counted(vec![Stmt::Assign(i, zero.clone())])], "counter of an enclosing loop"),
        (vec![counted(Vec::new()), Stmt::Assign(end, i.into())], "read outside its loop"),
        (vec![Stmt::Block(label, vec![chunks])], "no such block"),
        (vec![Stmt::Require(zero.clone())], "found index where bool belongs"),
    ] {
        function.body = body;
        let message = validate(&function).unwrap_err();
        assert!(message.contains(complaint), "{message}");
    }
}
