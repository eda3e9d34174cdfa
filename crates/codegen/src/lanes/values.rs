//! Expressions and accesses for all lanes at once.

use loopcast_analysis::rewrite::{may_trap, simplify};
use loopcast_analysis::symbolic::{Poly, at_least_zero};
use loopcast_ir::{Access, Expr, For, Kind, Op, Scalar, Stmt, Transpose, Var};

use super::control::{Refusal, Widener};
use crate::memory::Site;
use crate::passes::records::NARROWEST_BYTES;
use crate::passes::stage::SHORT_STRIDE;

type Value = Result<Expr, Refusal>;

impl Widener<'_> {
    fn is_varying(&self, var: Var) -> bool {
        var == self.counter || self.divergence.variables.contains(&var) || self.interleaved.contains(&var)
    }

    /// Whether lanes may disagree on an expression.
    pub(super) fn varies(&self, expr: &Expr) -> bool {
        expr.reads_any(|var| self.is_varying(var))
    }

    pub(super) fn vector_of(&mut self, var: Var) -> Var {
        *self.vectors.entry(var).or_insert_with(|| self.function.var_like(var, var.ty.scalar.times(self.lanes)))
    }

    /// An expression's value in every lane.
    pub(super) fn vector(&mut self, expr: &Expr) -> Value {
        Ok(self.value(expr)?.broadcast(self.lanes))
    }

    /// The same, but as a scalar if all lanes agree.
    pub(super) fn value(&mut self, expr: &Expr) -> Value {
        if !self.varies(expr) {
            return Ok(expr.clone());
        }
        let ty = expr.scalar().times(self.lanes);
        match expr.kind() {
            _ if let Some(ramp) = self.as_ramp(expr).or_else(|| self.as_first_lanes(expr)) => Ok(ramp),
            Kind::Var(var) => Ok(self.vector_of(*var).into()),
            Kind::Load(access) => Ok(Expr::load(ty, self.access(access, ty.scalar)?)),
            Kind::Op(Op::AllocationStart | Op::AllocationEnd | Op::Apart | Op::Worthwhile, _) | Kind::Const(_) => {
                Err(Refusal::Impossible)
            }
            Kind::Op(op, operands) => {
                let mut vectors = operands.iter().map(|operand| self.vector(operand)).collect::<Result<Vec<_>, _>>()?;
                if let (Op::Div | Op::Rem | Op::FloorDiv, Some(mask)) = (op, self.mask())
                    && may_trap(&Expr::int(ty.scalar, 0).with(*op, &operands[1]))
                    && ty.scalar.is_int()
                {
                    vectors[1] = mask.select(&vectors[1], &Expr::int(ty.scalar, 1).broadcast(self.lanes));
                }
                Ok(Expr::typed(ty, *op, vectors))
            }
        }
    }

    /// The step from lane to lane, if a polynomial has one.
    fn slope(&self, poly: &Poly) -> Option<Poly> {
        let is_plain = !poly.reads_any(|var| var != self.counter && self.is_varying(var));
        Some(poly.linear_in(self.counter).filter(|_| is_plain)?.0)
    }

    fn ramp(&self, first: &Poly, step: &Poly, ty: Scalar) -> Expr {
        Expr::typed(ty.times(self.lanes), Op::Ramp, [first, step].map(|poly| simplify(&poly.expr().cast(ty))))
    }

    fn as_ramp(&self, expr: &Expr) -> Option<Expr> {
        let index = match expr.as_op() {
            Some((Op::Cast, [source])) if expr.scalar().is_int() => source,
            _ => expr,
        };
        let poly = Poly::of(Some(index).filter(|it| it.scalar() == Scalar::Index)?);
        Some(self.ramp(&poly, &self.slope(&poly)?, expr.scalar()))
    }

    /// A test of the counter, as a run of lanes.
    fn as_first_lanes(&self, test: &Expr) -> Option<Expr> {
        let (op, [a, b]) = test.as_op().filter(|(op, it)| op.is_comparison() && it[0].scalar() == Scalar::Index)?
        else {
            return None;
        };
        let first = |count: Poly| Expr::typed(Scalar::Bool.times(self.lanes), Op::FirstLanes, [count.expr()]);
        let holds = |gap: Poly| match self.slope(&gap)?.as_constant()? {
            0 => None,
            slope @ ..0 => Some(first(gap.with(Op::FloorDiv, &(-slope).into()) + 1)),
            slope => Some(first(-gap.with(Op::FloorDiv, &slope.into())).inverted()),
        };
        let gap = Poly::of(b) - Poly::of(a);
        match op {
            Op::Eq => Some(holds(-&gap)?.with(Op::And, &holds(gap)?)),
            Op::Ne => Some(holds(-&gap - 1)?.with(Op::Or, &holds(gap - 1)?)),
            _ => holds(at_least_zero(test)?),
        }
    }

    fn interleaved_view(&self, access: &Access) -> Option<Var> {
        access.view.as_var().filter(|view| self.interleaved.contains(view)).map(|view| self.vectors[&view])
    }

    /// Whether an access is made without regard to which lanes are on.
    pub(super) fn is_once_for_all(&self, access: &Access) -> bool {
        !self.varies(&access.offset) && (!self.varies(&access.view) || self.interleaved_view(access).is_some())
    }

    pub(super) fn access(&mut self, access: &Access, element: Scalar) -> Result<Access, Refusal> {
        let (size, offset) = (i128::from(self.function.bytes_of(element)), Poly::of(&access.offset));
        let (view, offset, step, mask) = match self.interleaved_view(access) {
            Some(memory) => {
                // Lanes past the end of the range have room of their own.
                let mask = self.mask().filter(|_| !self.is_converged() || self.varies(&access.offset));
                (memory.into(), offset * i128::from(self.lanes), size, mask)
            }
            None => (self.value(&access.view)?, offset, 0, self.mask()),
        };
        let is_regular = |atoms: &[Expr], _| self.slope(&Poly::term(atoms.to_vec(), 1)).is_some();
        let (regular, indexed) = offset.partition(is_regular);
        let step = self.slope(&regular).expect("every term has one") + step;
        let mut offset = match step.is_zero() && !indexed.is_zero() {
            true => regular.expr().broadcast(self.lanes),
            false => self.ramp(&regular, &step, Scalar::Index),
        };
        if !indexed.is_zero() {
            // Gather instructions scale their indices.
            let scale =
                [8, 4, 2, 1].into_iter().find(|scale| indexed.divide(&(*scale).into()).1.is_zero()).unwrap_or(1);
            let index = self.vector(&indexed.divide(&scale.into()).0.expr())?;
            offset = offset.with(Op::Add, &index.with(Op::Mul, &Expr::index(scale as i64).broadcast(self.lanes)));
        }
        Ok(Access { view, offset, mask, origin: access.origin.clone() })
    }

    /// A loop that only copies between an interleaved array and a row for each lane.
    pub(super) fn as_transpose(&self, it: &For) -> Option<Stmt> {
        let [first @ Stmt::Assign(moved, _), second @ Stmt::Store(_, value)] = &it.body[..] else { return None };
        let (load, store) = (Site::of(first)?, Site::of(second)?);
        let to_vectors = self.interleaved_view(store.access).is_some();
        let (own, rows) = if to_vectors { (store, load) } else { (load, store) };
        let is_dense = |site: &Site| site.stride(it.counter) == Some(site.bytes().into());
        let is_copy = value.as_var() == Some(*moved) && it.origin.0.is_none() && it.step == 1 && self.is_converged();
        let is_plain = !self.varies(&own.access.offset) && !self.varies(&rows.access.view);
        let is_far = |bytes: i128| bytes.abs() >= NARROWEST_BYTES.min(SHORT_STRIDE * rows.bytes() + 1);
        let is_apart = rows.element != Scalar::Ptr && rows.stride(self.counter)?.as_constant().is_none_or(is_far);
        (is_copy && is_plain && is_dense(&own) && is_dense(&rows) && is_apart).then_some(())?;

        let (start, lanes) = (Poly::of(&it.start), Poly::from(i128::from(self.lanes)));
        let first = |view: Expr, offset: &Poly| view.with(Op::Offset, &offset.with_var(it.counter, &start).expr());
        Some(Stmt::Transpose(Transpose {
            ty: own.element.times(self.lanes),
            to_vectors,
            rows: first(rows.access.view.clone(), &rows.offset),
            row_stride: self.slope(&rows.offset)?.expr(),
            vectors: first(self.interleaved_view(own.access)?.into(), &(&own.offset * &lanes)),
            count: (Poly::of(&it.end) - &start).expr(),
            live: self.count.as_ref().map_or(lanes.clone(), |count| Poly::of(count).with(Op::Min, &lanes)).expr(),
        }))
    }
}
