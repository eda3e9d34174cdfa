//! Undoing a speculative launch that has failed.

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var};

use crate::{Isa, lanes};

/// Saves spans of bytes before `launch`, and puts them back if it fails. Where it is only a part, the scheduler does that.
pub fn on_failure(
    function: &mut Function,
    launch: Vec<Stmt>,
    spans: &[(Var, Expr, Expr)],
    is_whole: &Expr,
    isa: Isa,
) -> Vec<Stmt> {
    spans.iter().fold(launch, |launch, (view, start, end)| {
        let (saved, at) = (function.var("saved", Scalar::Ptr), function.var("at", Scalar::Index));
        let bytes =
            is_whole.select(&(Poly::of(end) - Poly::of(start)).with(Op::Max, &0.into()).expr(), &Expr::index(0));
        let shared = Access::new((*view).into(), (Poly::of(start) + at).expr());
        let private = Access::new(saved.into(), at.into());
        let mut copy = |from: &Access, to: &Access| {
            let byte = function.var("byte", Scalar::U8);
            let body =
                vec![Stmt::Assign(byte, Expr::load(Scalar::U8, from.clone())), Stmt::Store(to.clone(), byte.into())];
            lanes::plain(function, For::new(at, Expr::index(0), bytes.clone(), body), isa)
        };
        let (mut stmts, mut restore) = (copy(&shared, &private), copy(&private, &shared));
        restore.push(Stmt::Require(Expr::bool(false)));
        stmts.push(Stmt::Attempt(launch, restore));
        vec![Stmt::Local(saved, bytes, stmts)]
    })
}
