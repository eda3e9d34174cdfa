//! Joining functions into one.

use loopcast_ir::{Expr, Function, Stmt, Table, Var, Variable, visit};

/// Adds the code of another function, as a front end made it, to the end of a chain. Its parameters get the values
/// of `arguments`, which the chain must never assign, and its results are dropped.
pub fn append(chain: &mut Function, other: &Function, arguments: &[Var]) {
    let (first_id, first_label) = (chain.variables.len() as u32, chain.labels);
    let assigned = visit::assigned(&other.body);
    let own = |var: Var| Var { id: first_id + var.id, ..var };
    // A parameter that never changes is its argument, so that analysis knows it in every part.
    let (copied, shared): (Vec<_>, Vec<_>) =
        other.parameters.iter().zip(arguments).partition(|(parameter, _)| assigned.contains(parameter));
    let moved = |var: Var| shared.iter().find(|(parameter, _)| **parameter == var).map_or(own(var), |it| *it.1);
    let mut rename = |node: &Expr| node.as_var().map(|var| moved(var).into());

    for variable in &other.variables {
        let declared_bytes = variable.declared_bytes.as_ref().map(|bytes| bytes.replace(&mut rename));
        chain.variables.push(Variable { declared_bytes, ..variable.clone() });
    }
    for &(&parameter, &argument) in &shared {
        let declared = chain[own(parameter)].declared_bytes.take();
        chain[argument].declared_bytes = chain[argument].declared_bytes.take().or(declared);
        chain[argument].range = chain[argument].range.or(other[parameter].range);
    }
    chain.tables.extend(other.tables.iter().map(|it| Table { view: own(it.view), bytes: it.bytes.clone() }));
    chain.labels += other.labels;

    let mut body = other.body.clone();
    visit::replace(&mut body, &mut rename);
    visit::statements_mut(&mut body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) | Stmt::Local(var, ..) => *var = own(*var),
        Stmt::For(it) => it.counter = own(it.counter),
        Stmt::Block(label, _) | Stmt::Break(label) => label.0 += first_label,
        _ => {}
    });
    chain.body.extend(copied.iter().map(|&(&parameter, &argument)| Stmt::Assign(own(parameter), argument.into())));
    chain.body.extend(body);
}
