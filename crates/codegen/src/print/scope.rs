//! Where variables are declared.
//!
//! A statement that sets a variable which is not in scope declares it. That serves any variable whose every read is in
//! the scope of such a statement. The others may carry a value into the body, so its C function declares them first.

use std::collections::BTreeSet;

use loopcast_ir::{Chunks, Stmt, Var};

/// The variables that `body`, and then a read of `results`, may read without having set them.
pub fn incoming(body: &[Stmt], results: &[Var]) -> BTreeSet<Var> {
    let (mut found, mut in_scope) = (BTreeSet::new(), BTreeSet::new());
    scan(body, &mut in_scope, &mut found);
    found.extend(results.iter().filter(|result| !in_scope.contains(result)));
    found
}

/// The variables whose values each chunk needs.
pub fn captured(chunks: &Chunks) -> BTreeSet<Var> {
    &incoming(&chunks.body, &[]) - &[chunks.range.0, chunks.range.1].into()
}

/// Returns the variables that `body` itself brought into scope.
fn scan(body: &[Stmt], in_scope: &mut BTreeSet<Var>, found: &mut BTreeSet<Var>) -> Vec<Var> {
    let mut declared = Vec::new();
    for stmt in body {
        for expr in stmt.expressions() {
            expr.walk(&mut |node| found.extend(node.as_var().filter(|var| !in_scope.contains(var))));
        }
        let mut own = stmt.defines();
        own.retain(|&var| in_scope.insert(var));
        for inner in stmt.bodies() {
            for var in scan(inner, in_scope, found) {
                in_scope.remove(&var);
            }
        }
        if let Stmt::Assign(..) = stmt {
            declared.extend(own);
        } else {
            for var in own {
                in_scope.remove(&var);
            }
        }
    }
    declared
}
