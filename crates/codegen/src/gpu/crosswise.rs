//! Loads that run across the stores, as in a transposition. A group reads its square of them along memory, and turns
//! it in local memory.

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, For, Op, Stmt, visit};

use super::builder::Builder;
use super::nest::{FAR, step};
use crate::kernel::Kernel;
use crate::memory::{Site, change_accesses, sites};

/// The iterations of a group whose work-items are `side` along the first axis and `rows` along the second.
pub struct Square<'a> {
    pub axes: [&'a For; 2],
    pub side: i128,
    pub rows: i128,
}

impl Square<'_> {
    /// Has `body` load from local memory. Returns what all work-items must do first.
    pub fn stage(&self, builder: &mut Builder, kernel: &Kernel, body: &mut [Stmt]) -> Vec<Stmt> {
        let ([x, y], regions) = (self.axes, kernel.place().regions);
        let (all, own) = (sites(&kernel.body), visit::assigned(&kernel.body));
        let is_crosswise = |site: &&Site| {
            step(site, x.counter) == FAR
                && step(site, y.counter) == site.bytes()
                && site.conditions.as_ref().is_some_and(Vec::is_empty)
                && !site.reads_any(|var| own.contains(&var))
                && !all.iter().any(|store| store.writes && regions.may_meet(store, site))
        };
        let corners = [0, 1].map(|axis| Poly::of(&self.axes[axis].start) + Poly::from(builder.group[axis]) * self.side);
        let (mut loads, mut stores, mut staged) = (Vec::new(), Vec::new(), Vec::<&Site>::new());
        for site in all.iter().filter(is_crosswise) {
            // With a longer row, a column is spread over all banks.
            let bytes = self.side * (self.side + 1) * site.bytes();
            if bytes > builder.spare_local_bytes() / 2 || staged.iter().any(|other| other.is_same_place(site)) {
                continue;
            }
            staged.push(site);
            let array = builder.local_array("crosswise", bytes);
            let place =
                |[x, y]: [Poly; 2]| Access::new(array.into(), ((x * (self.side + 1) + y) * site.bytes()).expr());
            for first in (0..self.side).step_by(self.rows as usize) {
                let at = [Poly::from(builder.item[1]) + first, builder.item[0].into()];
                let mut offset = site.offset.clone();
                for (axis, it) in self.axes.into_iter().enumerate() {
                    let counter = builder.counter("across");
                    loads.push(Stmt::Assign(counter, (&corners[axis] + &at[axis]).expr()));
                    offset = offset.with_var(it.counter, &Poly::from(counter).with(Op::Min, &(Poly::of(&it.end) - 1)));
                }
                let value = builder.cx.function.var("next", site.element);
                loads.push(Stmt::Assign(
                    value,
                    Expr::load(site.element, Access::new(site.access.view.clone(), offset.expr())),
                ));
                stores.push(Stmt::Store(place(at), value.into()));
            }
            change_accesses(body, &mut |access, element| {
                if access == site.access && element == site.element {
                    *access = place([0, 1].map(|axis| Poly::from(self.axes[axis].counter) - &corners[axis]));
                }
            });
        }
        stores.extend((!staged.is_empty()).then_some(Stmt::Barrier { is_global: false }));
        [loads, stores].concat()
    }
}
