//! Keeping an element that a loop stores to again and again in a variable, and storing it once afterwards.

use loopcast_analysis::rewrite::jumps_out;
use loopcast_ir::{Expr, For, Function, Op, Scalar, Stmt, visit};

use super::hoist::{self, changing, may_load_before};
use crate::kernel::Kernel;
use crate::loops::has_steady_bounds;
use crate::memory::{Site, sites};
use crate::pipeline::Context;
use crate::place::Place;

pub fn accumulators(kernel: &mut Kernel, cx: &mut Context) {
    kernel.rewrite(|body, place| {
        place.loops_inwards(body, &mut |mut it, place| {
            if it.launch.is_some() || jumps_out(&it.body) {
                return vec![Stmt::For(it)];
            }
            let mut before = hoist::loads(&mut cx.function, &mut it, place, &|site| site.element == Scalar::Ptr);
            let place = Place { regions: place.regions.with(&before), ..place.clone() };
            let mut after = Vec::new();
            while let Some((first, last)) = promote_one(&mut cx.function, &mut it, &place) {
                cx.note(&it.origin, "an element that it updates stays in a register");
                before.extend(first);
                after.push(last);
            }
            [before, vec![Stmt::For(it)], after].concat()
        });
    });
}

/// Replaces one element by a variable. Returns what must come before the loop and after it.
fn promote_one(function: &mut Function, it: &mut For, place: &Place) -> Option<(Vec<Stmt>, Stmt)> {
    let (own, all) = (changing(it), sites(&it.body));
    let mut stores = all.iter().filter(|site| site.writes && !site.reads_any(|var| own.contains(&var)));
    let (store, may_load, is_stored) = stores.find_map(|store| {
        let (alike, others): (Vec<_>, Vec<_>) = all.iter().partition(|other| other.is_same_place(store));
        (!others.iter().any(|other| place.regions.may_overlap_in(store, other, it, &place.scope))).then_some(())?;
        let may_load = match alike.iter().all(|site| site.writes) {
            true => Expr::bool(false),
            false => may_load_before(function, &alike, it, place)?,
        };
        // The test is made after the loop.
        let is_certain = alike.iter().filter(|site| site.writes).count() == 1 && has_steady_bounds(it);
        let is_stored = is_certain.then(|| store.reached(it, &place.scope));
        Some((store, may_load, is_stored.flatten()))
    })?;

    let (access, offset, element) = (store.access.clone(), store.offset.clone(), store.element);
    let held = function.var(access.origin.0.as_ref().map_or("held", |site| &site.text), element);
    let mut before = vec![
        Stmt::Assign(held, Expr::bits(element, 0)),
        Stmt::If(may_load, vec![Stmt::Assign(held, Expr::load(element, access.clone()))], Vec::new()),
    ];
    let flag = is_stored.is_none().then(|| function.var("stored", Scalar::I32));
    before.extend(flag.map(|flag| Stmt::Assign(flag, Expr::int(Scalar::I32, 0))));
    visit::expand(&mut it.body, &mut |stmt| {
        let is_own = |site: Site| site.access.view == access.view && site.offset == offset && site.element == element;
        match stmt {
            _ if !Site::of(&stmt).is_some_and(is_own) => vec![stmt],
            Stmt::Store(_, value) => {
                let raise = flag.map(|flag| Stmt::Assign(flag, Expr::int(Scalar::I32, 1)));
                [Stmt::Assign(held, value)].into_iter().chain(raise).collect()
            }
            _ => vec![Stmt::Assign(stmt.defines()[0], held.into())],
        }
    });
    let is_raised = flag.map(|flag| Expr::from(flag).with(Op::Ne, &Expr::int(Scalar::I32, 0)));
    Some((before, Stmt::If(is_stored.or(is_raised)?, vec![Stmt::Store(access, held.into())], Vec::new())))
}
