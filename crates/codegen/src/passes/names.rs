//! Giving each value a variable of its own, so that it can be forwarded, hoisted and narrowed by itself.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::rewrite::jumps_out;
use loopcast_ir::{Function, Stmt, Var, visit};

use crate::kernel::Kernel;
use crate::pipeline::Context;

pub fn each_value(kernel: &mut Kernel, cx: &mut Context) {
    name_values(&mut cx.function, &mut kernel.body);
}

/// Renames each value that is overwritten later in the same list, with no way for it to get elsewhere.
pub fn name_values(function: &mut Function, body: &mut [Stmt]) {
    let mut doomed: BTreeSet<Var> = BTreeSet::new();
    let mut is_temporary = vec![false; body.len()];
    for (at, stmt) in body.iter_mut().enumerate().rev() {
        stmt.bodies_mut().into_iter().for_each(|inner| name_values(function, inner));
        match &*stmt {
            Stmt::Assign(var, _) => is_temporary[at] = !doomed.insert(*var),
            _ if jumps_out(std::slice::from_ref(stmt)) => doomed.clear(),
            _ => doomed = &doomed - &visit::assigned(std::slice::from_ref(stmt)),
        }
    }
    let mut current: BTreeMap<Var, Var> = BTreeMap::new();
    for (stmt, is_temporary) in body.iter_mut().zip(is_temporary) {
        if !current.is_empty() {
            visit::replace(std::slice::from_mut(stmt), &mut |node| Some((*current.get(&node.as_var()?)?).into()));
        }
        if let Stmt::Assign(var, _) = stmt {
            current.remove(var);
            if is_temporary {
                let fresh = function.var_like(*var, var.ty);
                current.insert(std::mem::replace(var, fresh), fresh);
            }
        }
    }
}
