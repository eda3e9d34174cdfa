//! What a loop asks of each kind of unit in a processor.

use std::collections::BTreeSet;

use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use crate::cost::{scalar_ticks, tally};
use crate::symbolic::Poly;

/// The ticks of a simple operation.
const SIMPLE_TICKS: i128 = 8;
/// Loops are unrolled, so this many trips share a jump.
const TRIPS_PER_JUMP: i128 = 8;

/// `F64` counts for all iterations, over the variables that are set before the loop.
#[derive(Clone, Debug)]
pub struct Counts {
    /// Simple operations on data. A division or a function counts as several.
    pub arithmetic: Expr,
    /// Tests and jumps, with one for every few trips of a loop.
    pub branches: Expr,
    /// Accesses at places that the data picks, each of which may cost a line of the cache.
    pub gathers: Expr,
    /// Whether the data decides how often some loop goes round, so that the counts are guesses.
    pub are_guessed: bool,
}

/// The variables whose values come from memory.
fn loaded(body: &[Stmt]) -> BTreeSet<Var> {
    let mut all = BTreeSet::new();
    loop {
        let known = all.len();
        visit::statements(body, &mut |stmt| match stmt {
            Stmt::Assign(var, value) if value.loads() || value.reads_any(|var| all.contains(&var)) => {
                _ = all.insert(*var)
            }
            _ => {}
        });
        if all.len() == known {
            return all;
        }
    }
}

fn over_nodes(stmt: &Stmt, weigh: impl Fn(&Expr) -> i128) -> i128 {
    let mut sum = 0;
    stmt.expressions().into_iter().for_each(|expr| expr.walk(&mut |node| sum += weigh(node)));
    sum
}

/// Counts what some statements do.
pub fn count(body: &[Stmt]) -> Counts {
    let loaded = loaded(body);
    let is_data = |expr: &Expr| expr.loads() || expr.reads_any(|var| loaded.contains(&var));
    let computes = |node: &Expr| node.as_op().is_some() && !matches!(node.scalar(), Scalar::Index | Scalar::Ptr);
    let arithmetic =
        |stmt: &Stmt| over_nodes(stmt, |node| i128::from(computes(node)) * scalar_ticks(node) / SIMPLE_TICKS);
    let branches =
        |stmt: &Stmt| TRIPS_PER_JUMP * i128::from(matches!(stmt, Stmt::If(..) | Stmt::Break(_) | Stmt::Require(_)));
    let gathers = |stmt: &Stmt| {
        let scatters = matches!(stmt, Stmt::Store(access, _) if is_data(&access.offset));
        i128::from(scatters) + over_nodes(stmt, |node| node.as_load().is_some_and(|it| is_data(&it.offset)).into())
    };
    let leaves_early = |body: &[Stmt]| visit::any_statement(body, &mut |stmt| matches!(stmt, Stmt::Break(_)));
    let as_float =
        |count: Poly| if count.fits(62) { count.expr_as(Scalar::F64) } else { Expr::float(Scalar::F64, 1e18) };
    Counts {
        arithmetic: as_float(tally(body, &arithmetic, 0)),
        branches: as_float(tally(body, &branches, 1)).with(Op::Div, &Expr::float(Scalar::F64, TRIPS_PER_JUMP as f64)),
        gathers: as_float(tally(body, &gathers, 0)),
        are_guessed: visit::any_statement(body, &mut |stmt| match stmt {
            Stmt::For(it) => is_data(&it.start) || is_data(&it.end) || leaves_early(&it.body),
            _ => matches!(stmt, Stmt::Loop(..)),
        }),
    }
}
