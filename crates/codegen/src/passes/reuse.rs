//! Using a value that was loaded or stored before, instead of loading it again.

use loopcast_ir::{Expr, Stmt, visit};

use crate::memory::{Regions, Site, sites};

/// A statement that has touched memory, and the variable or constant that the place still holds.
type Known = (Stmt, Expr);

pub fn loads(body: &mut [Stmt], regions: &Regions) {
    reuse(body, Vec::new(), &regions.with(body));
}

fn forget(known: &mut Vec<Known>, stmt: &Stmt, regions: &Regions) {
    let own = visit::assigned(std::slice::from_ref(stmt));
    let stores: Vec<_> = sites(std::slice::from_ref(stmt)).into_iter().filter(|site| site.writes).collect();
    known.retain(|(earlier, value)| {
        let changes = |expr: &Expr| expr.reads_any(|var| own.contains(&var));
        let is_overwritten = || {
            let earlier = Site::of(earlier).expect("it has touched memory");
            stores.iter().any(|store| regions.may_overlap(&earlier, store))
        };
        !changes(value) && !earlier.expressions().into_iter().any(changes) && (stores.is_empty() || !is_overwritten())
    });
}

fn reuse(body: &mut [Stmt], mut known: Vec<Known>, regions: &Regions) {
    for stmt in body {
        if let Stmt::Assign(_, value) = stmt
            && let Some(access) = value.as_load()
        {
            let is_same = |(earlier, held): &&Known| {
                held.ty() == value.ty() && crate::memory::access_of(earlier).is_some_and(|(other, ..)| other == access)
            };
            if let Some((_, held)) = known.iter().find(is_same) {
                *value = held.clone();
            }
        }
        if !stmt.bodies().is_empty() {
            let mut inside = known.clone();
            if matches!(stmt, Stmt::For(_) | Stmt::Loop(..)) {
                forget(&mut inside, stmt, regions);
            }
            stmt.bodies_mut().into_iter().for_each(|inner| reuse(inner, inside.clone(), regions));
        }
        forget(&mut known, stmt, regions);
        match &*stmt {
            Stmt::Assign(var, value) if value.as_load().is_some() && !value.reads(*var) => {
                known.push((stmt.clone(), (*var).into()));
            }
            Stmt::Store(_, value) if value.operands().next().is_none() => known.push((stmt.clone(), value.clone())),
            _ => {}
        }
    }
}
