//! Rough estimates of how long code takes.

use loopcast_ir::{Expr, Kind, MathFn, Op, Scalar, Stmt, visit};

use crate::symbolic::{Poly, guess};

/// Costs are counted in this fraction of a cycle.
pub const TICKS_PER_CYCLE: i128 = 16;

/// Stands for a trip count that only the data can tell.
const UNKNOWN_TRIPS: i128 = 16;

/// The ticks that one scalar operation takes when others overlap it, without its operands.
pub fn scalar_ticks(node: &Expr) -> i128 {
    match node.kind() {
        Kind::Const(_) | Kind::Var(_) => 0,
        Kind::Load(_) => 8,
        Kind::Op(Op::Math(function), _) if !function.is_instruction() => 400,
        Kind::Op(Op::Div | Op::Rem | Op::FloorDiv | Op::Math(MathFn::Sqrt), _) => 64,
        Kind::Op(..) if node.scalar() == Scalar::Index => 1,
        Kind::Op(..) => 8,
    }
}

/// The ticks that `body` takes with sizes of 100, where simple operations are half price, as they are in code that
/// waits for something else.
pub(crate) fn typical_ticks(body: &[Stmt]) -> f64 {
    let weigh = |node: &Expr| match scalar_ticks(node) {
        simple @ ..=8 => simple / 2,
        slow => slow,
    };
    typically(&ticks(body, &weigh))
}

/// A count with sizes of 100, as if every loop started at 0.
pub(crate) fn typically(count: &Poly) -> f64 {
    guess(&count.partition(|_, coefficient| coefficient > 0).0.expr_as(Scalar::F64), &|_| 100.0)
}

/// The ticks that `body` takes, as a polynomial over variables that are set before it.
/// `weigh` prices one operation; a store is priced as a load.
pub fn ticks(body: &[Stmt], weigh: &dyn Fn(&Expr) -> i128) -> Poly {
    let price = |stmt: &Stmt| {
        let mut own = 0;
        stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut |node| own += weigh(node)));
        own + if let Stmt::Store(access, value) = stmt { 2 * weigh(&Expr::load(value.ty(), access.clone())) } else { 0 }
    };
    tally(body, &price, 8)
}

/// Adds up the `price` of each statement, without those inside it, as often as it runs; and so much for each trip of a loop.
pub(crate) fn tally(body: &[Stmt], price: &dyn Fn(&Stmt) -> i128, each_trip: i128) -> Poly {
    let own = visit::assigned(body);
    let is_own = |atom: &Expr| atom.reads_any(|var| own.contains(&var));
    let total = body.iter().fold(Poly::default(), |sum, stmt| sum + statement_tally(stmt, price, each_trip));
    // The two bounds of a ragged loop would cancel if both were guessed.
    let (_, kept) = total.partition(|atoms, coefficient| coefficient < 0 && atoms.iter().any(is_own));
    kept.map_atoms(|atom| is_own(atom).then(|| UNKNOWN_TRIPS.into()))
}

fn statement_tally(stmt: &Stmt, price: &dyn Fn(&Stmt) -> i128, each_trip: i128) -> Poly {
    let own = price(stmt);
    let sum =
        |body: &[Stmt]| body.iter().fold(Poly::default(), |sum, stmt| sum + statement_tally(stmt, price, each_trip));
    match stmt {
        Stmt::Assume(_) => Poly::default(),
        Stmt::For(it) => {
            let (start, end, step) = (Poly::of(&it.start), Poly::of(&it.end), i128::from(it.step));
            let trips = (&end - &start + (step - 1)).with(Op::FloorDiv, &step.into());
            let middle = (start + end).with(Op::FloorDiv, &2.into());
            trips * (tally(&it.body, price, each_trip).with_var(it.counter, &middle) + each_trip) + own
        }
        Stmt::Loop(_, body) => tally(body, price, each_trip) * UNKNOWN_TRIPS,
        Stmt::Attempt(first, _) => sum(first),
        _ => stmt.bodies().into_iter().fold(own.into(), |total, body| total + sum(body)),
    }
}

/// Ticks as an `F64` count of cycles.
pub fn cycles(ticks: &Poly) -> Expr {
    let scale = Expr::float(Scalar::F64, 1.0 / TICKS_PER_CYCLE as f64);
    let ticks = if ticks.fits(62) { ticks.expr_as(Scalar::F64) } else { Expr::float(Scalar::F64, 1e18) };
    crate::rewrite::simplify(&ticks.with(Op::Mul, &scale))
}
