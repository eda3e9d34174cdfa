//! Replacing a small local array by variables, where every subscript is a constant.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_ir::{Expr, Function, Stmt, Var, visit};

use crate::kernel::Kernel;
use crate::memory::{Site, access_of, sites};
use crate::pipeline::Context;

const MOST_ELEMENTS: i128 = 32;

/// The local arrays that would fit in registers.
pub fn candidates(body: &[Stmt]) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    visit::statements(body, &mut |stmt| {
        if let Stmt::Local(view, bytes, body) = stmt
            && let Some(bytes) = bytes.as_int()
            && own_sites(*view, body).is_some_and(|all| all.iter().all(|site| bytes <= MOST_ELEMENTS * site.bytes()))
        {
            found.insert(*view);
        }
    });
    found
}

/// The accesses through a pointer, unless it is used in some other way too.
pub fn own_sites(view: Var, body: &[Stmt]) -> Option<Vec<Site<'_>>> {
    let mut reads = 0;
    visit::nodes(body, &mut |node| reads += usize::from(node.as_var() == Some(view)));
    let own: Vec<_> = sites(body).into_iter().filter(|site| site.access.view.as_var() == Some(view)).collect();
    (own.len() == reads).then_some(own)
}

pub fn small_arrays(kernel: &mut Kernel, cx: &mut Context) {
    visit::expand(&mut kernel.body, &mut |stmt| match &stmt {
        Stmt::Local(view, _, body) => in_variables(&mut cx.function, *view, body).unwrap_or_else(|| vec![stmt]),
        _ => vec![stmt],
    });
}

fn in_variables(function: &mut Function, view: Var, body: &[Stmt]) -> Option<Vec<Stmt>> {
    let mut elements: BTreeMap<i128, Var> = BTreeMap::new();
    for site in own_sites(view, body)? {
        let var = *elements.entry(site.offset.as_constant()?).or_insert_with(|| function.var_like(view, site.element));
        (var.ty.scalar == site.element).then_some(())?;
    }
    let ends = elements.iter().map(|(at, var)| at + i128::from(function.bytes_of(var.ty.scalar)));
    ends.zip(elements.keys().skip(1)).all(|(end, next)| end <= *next).then_some(())?;

    // Without a first value, an element that is set under a condition would seem to come from the iteration before.
    let zeros = elements.values().map(|var| Stmt::Assign(*var, Expr::bits(var.ty.scalar, 0)));
    let mut stmts: Vec<_> = zeros.chain(body.iter().cloned()).collect();
    visit::statements_mut(&mut stmts, &mut |stmt| {
        let own = access_of(stmt).filter(|(access, ..)| access.view.as_var() == Some(view));
        let Some(element) = own.and_then(|(access, ..)| elements.get(&access.offset.as_int()?)) else { return };
        *stmt = match &*stmt {
            Stmt::Store(_, value) => Stmt::Assign(*element, value.clone()),
            _ => Stmt::Assign(stmt.defines()[0], (*element).into()),
        };
    });
    Some(stmts)
}
