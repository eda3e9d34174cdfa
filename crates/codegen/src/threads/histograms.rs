//! Private histograms: each block of the range counts in a copy of its own.

use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Launch, Reduction};
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Var, visit};

use crate::memory::change_accesses;
use crate::reductions::{MOST_HISTOGRAM_BYTES, identity};
use crate::{Isa, lanes};

/// The cycles of counting that repay clearing and merging one element of one copy.
const CYCLES_PER_ELEMENT: f64 = 16.0;
/// The least for which two copies are still better than none.
const LEAST_CYCLES_PER_ELEMENT: f64 = 4.0;
const MOST_BYTES: f64 = MOST_HISTOGRAM_BYTES as f64;

pub struct Histogram {
    view: Var,
    element: Scalar,
    op: Op,
    /// The offset of the first element that may be touched, and how many may be.
    start: Poly,
    elements: Poly,
    size: i128,
    copies: Var,
}

impl Histogram {
    pub fn of(function: &mut Function, reduction: &Reduction, launch: &Launch) -> Option<Self> {
        let Reduction::Histogram { view, element, op } = *reduction else { return None };
        let (start, end) = &launch.spans[&view];
        let size = i128::from(function.bytes_of(element));
        // Bounds on the offsets need not be whole elements, though the offsets are.
        let start = Poly::of(start).with(Op::FloorDiv, &size.into()) * size;
        let elements = (Poly::of(end) - &start).with(Op::FloorDiv, &size.into()).with(Op::Max, &1.into());
        Some(Self { view, element, op, start, elements, size, copies: function.var("copies", Scalar::Ptr) })
    }

    fn times_elements(&self, factor: f64) -> Expr {
        self.elements.expr().cast(Scalar::F64).with(Op::Mul, &Expr::float(Scalar::F64, factor))
    }

    /// Turns away a histogram that is too large for the work.
    pub fn requirement(&self, cycles: &Expr) -> Stmt {
        let is_small = self.times_elements(self.size as f64).with(Op::Le, &Expr::float(Scalar::F64, MOST_BYTES));
        let pays = self.times_elements(LEAST_CYCLES_PER_ELEMENT).with(Op::Le, cycles);
        let is_test = Expr::op(Op::Worthwhile, [Expr::float(Scalar::F64, 0.0)]);
        Stmt::Require(is_small.with(Op::And, &pays.with(Op::Or, &is_test)))
    }

    /// How many copies pay, as an `F64`.
    pub fn most_copies(&self, cycles: &Expr) -> Expr {
        let by_memory = Expr::float(Scalar::F64, MOST_BYTES).with(Op::Div, &self.times_elements(self.size as f64));
        cycles.with(Op::Div, &self.times_elements(CYCLES_PER_ELEMENT)).with(Op::Min, &by_memory)
    }

    /// The bytes from one copy to the next. Copies share no cache line.
    fn pitch(&self) -> Poly {
        (&self.elements * self.size).divided_up(64) * 64
    }

    fn in_copy(&self, copy: Poly, at: Var) -> Access {
        Access::new(self.copies.into(), (self.pitch() * copy + Poly::from(at) * self.size).expr())
    }

    pub fn with_copies(&self, count: Var, body: Vec<Stmt>) -> Vec<Stmt> {
        vec![Stmt::Local(self.copies, (self.pitch() * Poly::from(count).with(Op::Max, &1.into())).expr(), body)]
    }

    /// Turns a kernel's accesses to a block's copy. Returns the code that prepares the copy.
    pub fn privatise(&self, function: &mut Function, kernel: &mut [Stmt], block: Var, isa: Isa) -> Vec<Stmt> {
        let (own, at) = (function.var_like(self.view, Scalar::Ptr), function.var("at", Scalar::Index));
        change_accesses(kernel, &mut |access, _| {
            if access.view.as_var() == Some(self.view) {
                access.view = own.into();
            }
        });
        visit::statements_mut(kernel, &mut |stmt| {
            if let Stmt::Transpose(it) = stmt {
                it.rows = it.rows.replace(&mut |node| (node.as_var() == Some(self.view)).then(|| own.into()));
            }
        });
        let clear = Stmt::Store(self.in_copy(block.into(), at), identity(self.op, self.element));
        let mut stmts = lanes::plain(function, self.each_element(at, vec![clear]), isa);
        let shift = self.pitch() * block - &self.start;
        stmts.push(Stmt::Assign(own, Expr::from(self.copies).with(Op::Offset, &shift.expr())));
        stmts
    }

    fn each_element(&self, at: Var, body: Vec<Stmt>) -> For {
        For::new(at, Expr::index(0), self.elements.expr(), body)
    }

    /// Folds all copies into the first, and that into the histogram.
    pub fn merge(&self, function: &mut Function, count: Var, isa: Isa) -> Vec<Stmt> {
        let [copy, at] = ["copy", "at"].map(|name| function.var(name, Scalar::Index));
        let [total, part] = ["total", "part"].map(|name| function.var(name, self.element));
        let (first, combined) = (self.in_copy(0.into(), at), Expr::from(total).with(self.op, &part.into()));
        let load = |var: Var, access: &Access| Stmt::Assign(var, Expr::load(self.element, access.clone()));
        let fold = vec![
            load(total, &first),
            load(part, &self.in_copy(copy.into(), at)),
            Stmt::Store(first.clone(), combined.clone()),
        ];
        let folds = lanes::plain(function, self.each_element(at, fold), isa);

        // An element that no iteration changed may not even exist.
        let shared = Access::new(self.view.into(), (&self.start + Poly::from(at) * self.size).expr());
        let bits = |value: Expr| Expr::typed(Scalar::int(self.element.bits(), false), Op::Bitcast, [value]);
        let is_changed = bits(part.into()).with(Op::Ne, &bits(identity(self.op, self.element)));
        let update = vec![load(total, &shared), Stmt::Store(shared, combined)];
        let finish = vec![load(part, &first), Stmt::If(is_changed, update, Vec::new())];
        let all = vec![
            Stmt::For(For::new(copy, Expr::index(1), count.into(), folds)),
            Stmt::For(self.each_element(at, finish)),
        ];
        vec![Stmt::If(Expr::index(0).with(Op::Lt, &count.into()), all, Vec::new())]
    }
}
