//! The inspector that counts conflicts, in two launches. In the first, each store marks its element with its iteration, and
//! any of several may win. In the second, an access that finds another iteration's mark is a conflict.

use loopcast_ir::{Expr, Op, Scalar, Stage, Stmt, Var};

use super::flow::Vars;
use super::script::{Script, int, number, set, typical_cycles};
use super::shadow::{Shadow, note_at};
use crate::Reduction;
use crate::rewrite::{is_less, when};
use crate::symbolic::Poly;

/// So many iterations are tried first, since most loops that have conflicts have some there.
const SAMPLE: i128 = 4096;
/// Conflicts in one of so many iterations of the sample leave nothing to speculate on.
const DENSE: i128 = 8;

pub struct Inspection {
    pub code: Vec<Stmt>,
    pub is_clean: Expr,
    /// Whether iterations often conflict with those near them.
    pub is_dense: Expr,
    /// Of the second launch, for each iteration.
    pub cycles: f64,
}

pub fn inspect(script: &mut Script, shadow: &Shadow) -> Option<Inspection> {
    let (owners, conflicts) = (script.var("owners", Scalar::Ptr), script.var("conflicts", Scalar::I32));
    let (last, own) = (script.index("last"), script.iteration().with(Op::Add, &int(1)));
    let marks = shadow
        .probe(&Vars::new(), |writes, place| Vec::from_iter(writes.then(|| Stmt::Store(place(owners), own.clone()))));
    let clashes = script.var("clashes", Scalar::I32);
    let tests = shadow.probe(&[clashes].into(), |writes, place| {
        let (owner, load) = note_at(script, place(owners));
        let is_foreign = owner.with(Op::Ne, &own);
        let is_foreign = if writes { is_foreign } else { is_foreign.with(Op::And, &owner.with(Op::Ne, &int(0))) };
        vec![load, fold(clashes, Op::Or, &is_foreign.cast(Scalar::I32))]
    });
    let cycles = typical_cycles(&tests);
    let tests = [vec![Stmt::Assign(clashes, int(0))], tests, vec![fold(conflicts, Op::Add, &clashes.into())]].concat();

    let clear = shadow.clear(script, owners)?;
    let mark = script.launch(Stage::Inspect, script.over(script.start(), last, marks), Vec::new())?;
    script.launches.last_mut()?.marks = Some(owners);
    let count = vec![Reduction::Fold { var: conflicts, op: Op::Add }];
    let test = script.launch(Stage::Inspect, script.over(script.start(), last, tests), count)?;

    let (done, is_clean) = (script.function.label(), Expr::from(conflicts).with(Op::Eq, &int(0)));
    let is_over = is_clean.inverted().with(Op::Or, &is_less(last, script.end()).inverted());
    let round = vec![mark, test, when(is_over, vec![Stmt::Break(done)]), set(last, script.end())];
    let rounds = Stmt::Block(done, vec![Stmt::Loop(Default::default(), round)]);
    let first = set(last, script.start() + script.trips().with(Op::Min, &SAMPLE.into()));
    let code = vec![Stmt::Assign(conflicts, int(0)), first, Stmt::Local(owners, shadow.bytes(), vec![clear, rounds])];
    let tried = Poly::from(last) - script.start();
    let is_dense = is_less(&tried, number(conflicts) * DENSE).with(Op::And, &is_less(tried, SAMPLE + 1));
    Some(Inspection { code, is_clean, is_dense, cycles })
}

pub fn fold(var: Var, op: Op, value: &Expr) -> Stmt {
    Stmt::Assign(var, Expr::from(var).with(op, value))
}
