//! Histograms. They are counted in scratch memory, and a last kernel adds that in, unless a `Require` has failed.
//!
//! Integers of 32 bits share one copy through atomics, with one more in each group's local memory where that fits.
//! Anything else has a copy for each work-item, so that floats are summed in the same order on every run.

use loopcast_analysis::rewrite::when;
use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Launch, Reduction};
use loopcast_ir::{Access, Expr, For, Op, Scalar, Stmt, Var, visit};

use super::builder::Builder;
use super::situation::{Length, bins};
use crate::memory::change_accesses;
use crate::reductions::identity;

pub struct Histogram {
    view: Var,
    element: Scalar,
    op: Op,
    /// The offset of the first element that may be touched, and how many may be.
    start: Poly,
    count: Poly,
    class: Length,
    pub is_atomic: bool,
}

/// What a kernel does before and after it counts.
#[derive(Default)]
pub struct Counting {
    pub before: Vec<Stmt>,
    pub after: Vec<Stmt>,
}

impl Histogram {
    pub fn all_of(builder: &mut Builder, launch: &Launch) -> Vec<Self> {
        let of = |reduction: &Reduction| {
            let Reduction::Histogram { view, element, op } = *reduction else { return None };
            let (start, count) = bins(&launch.spans[&view], element);
            let class = builder.survey.length(&count, builder.situation).unwrap_or(Length::Vast);
            let is_atomic = !builder.profile.is_cpu && matches!(element, Scalar::I32 | Scalar::U32) && op != Op::Mul;
            let (start, count) = (builder.on_host("first_bin", start), builder.on_host("bins", count));
            Some(Self { view, element, op, start, count, class, is_atomic })
        };
        launch.reductions.iter().filter_map(of).collect()
    }

    fn size(&self) -> i128 {
        (self.element.bits() / 8).into()
    }

    /// The bytes of one copy.
    pub fn bytes(&self) -> Poly {
        &self.count * self.size()
    }

    /// Turns each update into an atomic. With the identity for its old value, it computes just what it adds.
    pub fn use_atomics(&self, body: &mut [Stmt]) {
        let is_own = |access: &Access| access.view.as_var() == Some(self.view);
        visit::replace(body, &mut |node| node.as_load().is_some_and(is_own).then(|| identity(self.op, self.element)));
        visit::statements_mut(body, &mut |stmt| match stmt {
            Stmt::Store(access, value) if is_own(access) => {
                *stmt = Stmt::Atomic(Some(self.op), access.clone(), value.clone())
            }
            _ => {}
        });
    }

    fn redirect(&self, body: &mut [Stmt], copy: Var) {
        change_accesses(body, &mut |access, _| {
            if access.view.as_var() == Some(self.view) {
                *access = Access::new(copy.into(), (Poly::of(&access.offset) - &self.start).expr());
            }
        });
    }

    fn is_changed(&self, value: Var) -> Expr {
        let bits = |value: Expr| Expr::typed(Scalar::int(self.element.bits(), false), Op::Bitcast, [value]);
        bits(value.into()).with(Op::Ne, &bits(identity(self.op, self.element)))
    }

    /// Adds the kernel that clears so many copies, and returns where they are in scratch memory.
    pub fn clear(&self, builder: &mut Builder, copies: &Poly) -> Poly {
        let (base, at) = (builder.reserve(&(self.bytes() * copies)), builder.counter("at"));
        let all = builder.on_host("all_bins", &self.count * copies);
        let place = Access::new(builder.scratch.into(), (&base + Poly::from(at) * self.size()).expr());
        builder.for_each("clear", at, &all, vec![Stmt::Store(place, identity(self.op, self.element))]);
        base
    }

    /// Makes `body` count in the copy at an offset in scratch memory. Its groups have so many work-items.
    pub fn count_in(&self, builder: &mut Builder, body: &mut [Stmt], offset: &Poly, items: i128, all: &mut Counting) {
        let copy = builder.pointer("bins");
        all.before.push(Stmt::Assign(copy, Expr::from(builder.scratch).with(Op::Offset, &offset.expr())));
        let bytes = self.count.as_constant().unwrap_or(self.class.most().into()) * self.size();
        if !self.is_atomic || bytes > builder.spare_local_bytes() {
            return self.redirect(body, copy);
        }
        let local = builder.local_array("local_bins", bytes);
        self.redirect(body, local);
        let (at, part) = (builder.counter("at"), builder.cx.function.var("part", self.element));
        let bin = |view: Var| Access::new(view.into(), (Poly::from(at) * self.size()).expr());
        let each = |body| {
            Stmt::For(For { step: items as i64, ..For::new(at, builder.item[0].into(), self.count.expr(), body) })
        };
        let barrier = Stmt::Barrier { is_global: false };
        all.before.extend([each(vec![Stmt::Store(bin(local), identity(self.op, self.element))]), barrier.clone()]);
        let flush = when(self.is_changed(part), vec![Stmt::Atomic(Some(self.op), bin(copy), part.into())]);
        all.after.extend([barrier, each(vec![Stmt::Assign(part, Expr::load(self.element, bin(local))), flush])]);
    }

    /// Adds the kernel that folds the copies into the histogram.
    pub fn merge(&self, builder: &mut Builder, base: &Poly, copies: &Poly, may_fail: bool) {
        let [at, copy] = ["at", "copy"].map(|name| builder.counter(name));
        let [total, part] = ["total", "part"].map(|name| builder.cx.function.var(name, self.element));
        let offset = base + self.bytes() * copy + Poly::from(at) * self.size();
        let load = |access: Access| Stmt::Assign(part, Expr::load(self.element, access));
        let combined = Expr::from(part).with(self.op, &total.into());
        let fold =
            vec![load(Access::new(builder.scratch.into(), offset.expr())), Stmt::Assign(total, combined.clone())];
        // An element that no iteration changed may not even exist.
        let shared = Access::new(self.view.into(), (&self.start + Poly::from(at) * self.size()).expr());
        let mut body = vec![
            Stmt::Assign(total, identity(self.op, self.element)),
            Stmt::For(For::new(copy, Expr::index(0), copies.expr(), fold)),
            when(self.is_changed(total), vec![load(shared.clone()), Stmt::Store(shared, combined)]),
        ];
        if may_fail {
            let failed = builder.cx.function.var("failed", Scalar::U32);
            let has_passed = Expr::from(failed).with(Op::Eq, &Expr::int(Scalar::U32, 0));
            body = vec![Stmt::Assign(failed, Expr::load(Scalar::U32, builder.failure())), when(has_passed, body)];
        }
        builder.for_each("merge", at, &self.count, body);
    }
}
