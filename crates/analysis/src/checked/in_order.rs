//! Some of a versioned loop's iterations, run by its source code. That tests and reports all that the original would.

use loopcast_ir::{Expr, For, Stmt, Var, visit};

use super::script::Script;
use crate::rewrite::{rename, substitute};
use crate::symbolic::Poly;
use crate::version::{Resumption, leaves};

/// The source loop's body with variables of its own, the code that gives those their values at the start of an iteration,
/// and the code that hands them back to the versioned loop.
fn resumed(script: &mut Script, source: &Stmt, first: &Poly) -> Option<[Vec<Stmt>; 3]> {
    let Resumption { renamed, counted } = script.nest.resumption.as_ref()?;
    let mut body = source.bodies()[0].clone();
    let mut own = rename(script.function, &mut body, &renamed.keys().copied().collect());
    // A local array does not outlast its iteration.
    visit::statements(source.bodies()[0], &mut |stmt| {
        if let Stmt::Local(view, ..) = stmt {
            own.remove(view);
        }
    });
    let copy = |to: Var, from: Var| Stmt::Assign(to, from.into());
    visit::expand(&mut body, &mut |stmt| match stmt {
        Stmt::Break(label) if leaves(source, label) => own.iter().map(|(a, b)| copy(*a, *b)).chain([stmt]).collect(),
        _ => vec![stmt],
    });
    let (mut enter, mut leave) = (Vec::new(), Vec::new());
    for (new, own) in own.iter().map(|(old, own)| (renamed[old], *own)) {
        match counted.get(&new) {
            Some(value) => enter.push(Stmt::Assign(own, substitute(value, script.nest.root.counter, &first.expr()))),
            None => {
                enter.push(copy(own, new));
                leave.push(copy(new, own));
            }
        }
    }
    Some([enter, body, leave])
}

/// Runs so many iterations from one on.
pub fn stretch(script: &mut Script, source: &Stmt, first: &Poly, count: &Poly) -> Option<Vec<Stmt>> {
    let [enter, mut body, leave] = resumed(script, source, first)?;
    if count.as_constant() != Some(1) {
        body = vec![Stmt::For(For::new(script.index("turn"), Expr::index(0), count.expr(), body))];
    }
    Some([enter, body, leave].concat())
}

/// Runs all the iterations from one on, and leaves as the source does.
pub fn rest(script: &mut Script, source: &Stmt, first: &Poly) -> Option<Vec<Stmt>> {
    let [mut stmts, body, _] = resumed(script, source, first)?;
    stmts.push(Stmt::Loop(script.nest.root.origin.clone(), body));
    Some(stmts)
}
