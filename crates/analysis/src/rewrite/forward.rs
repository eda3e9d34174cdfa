//! Forwarding copies, constants and single-use temporaries to their readers.

use std::collections::BTreeMap;

use loopcast_ir::{Expr, Kind, Stmt, Var, visit};

use super::{simplify, size};

/// Larger temporaries keep their names, so that expressions stay shallow.
const LARGEST_FORWARDED: usize = 48;

type Values = BTreeMap<Var, Expr>;

/// Substitutes and simplifies. The assignments stay, for dead-code removal to find.
pub fn forward_values(body: &mut [Stmt]) {
    let mut reads = BTreeMap::new();
    visit::nodes(body, &mut |node| node.as_var().into_iter().for_each(|var| *reads.entry(var).or_insert(0) += 1));
    forward(body, Values::new(), &reads);
}

fn is_copy(value: &Expr) -> bool {
    matches!(value.kind(), Kind::Const(_) | Kind::Var(_))
}

fn forget(values: &mut Values, stmt: &Stmt) {
    let assigned = visit::assigned(std::slice::from_ref(stmt));
    values.retain(|var, value| !assigned.contains(var) && !value.reads_any(|input| assigned.contains(&input)));
}

fn forward(body: &mut [Stmt], mut values: Values, reads: &BTreeMap<Var, usize>) {
    for stmt in body {
        for expr in stmt.expressions_mut() {
            *expr = simplify(&expr.replace(&mut |node| {
                let var = node.as_var()?;
                if is_copy(values.get(&var)?) { values.get(&var).cloned() } else { values.remove(&var) }
            }));
        }
        if !stmt.bodies().is_empty() {
            let mut inside = values.clone();
            if !matches!(stmt, Stmt::If(..) | Stmt::Block(..)) {
                forget(&mut inside, stmt);
                inside.retain(|_, value| is_copy(value));
            }
            stmt.bodies_mut().into_iter().for_each(|inner| forward(inner, inside.clone(), reads));
        }
        forget(&mut values, stmt);
        if let Stmt::Assign(var, value) = stmt {
            let single_use = reads.get(var) == Some(&1) && !value.loads() && size(value) <= LARGEST_FORWARDED;
            if (is_copy(value) || single_use) && !value.reads(*var) {
                values.insert(*var, value.clone());
            }
        }
    }
}
