//! The values of expressions, and the accesses to memory that they make.

use super::{Fault, Interpreter, JUNK, Outcome, Touch, library};
use crate::arithmetic::{NoValue, apply};
use crate::{Access, Expr, Kind, Op, Scalar};

/// The end of an allocation of which nothing is known.
const LAST_USER_ADDRESS: u64 = i64::MAX as u64;

impl Interpreter<'_> {
    /// The bits of a scalar expression.
    pub fn value(&mut self, expr: &Expr) -> Outcome<u64> {
        match expr.kind() {
            Kind::Const(bits) => Ok(*bits),
            Kind::Var(var) => Ok(self.variables.scalars[var.id as usize]),
            Kind::Load(access) => {
                let address = self.value(&access.view)?.wrapping_add(self.value(&access.offset)?);
                self.load(access, expr.scalar(), address)
            }
            Kind::Op(Op::Apart, operands) => self.apart(operands).map(u64::from),
            Kind::Op(Op::Any, operands) => Ok(self.lanes(&operands[0])?.contains(&1).into()),
            Kind::Op(Op::LowHalf, operands) => Ok(self.lanes(&operands[0])?[0]),
            Kind::Op(Op::HighHalf, operands) => Ok(self.lanes(&operands[0])?[1]),
            Kind::Op(op, operands) => {
                let mut values = [0; 3];
                for (value, operand) in values.iter_mut().zip(operands) {
                    *value = self.value(operand)?;
                }
                self.operate(expr, *op, operands[0].scalar(), values)
            }
        }
    }

    /// The value of a scalar `I64` or `Index` expression.
    pub fn integer(&mut self, expr: &Expr) -> Outcome<i64> {
        self.value(expr).map(|bits| bits as i64)
    }

    /// The bits of each lane of any expression.
    pub fn lanes(&mut self, expr: &Expr) -> Outcome<Vec<u64>> {
        let (scalar, count) = (expr.scalar(), expr.ty().lanes as usize);
        let (op, operands) = match expr.kind() {
            Kind::Op(op, operands) if count > 1 => (*op, operands),
            Kind::Var(var) if count > 1 => {
                let mut lanes = self.variables.vectors[var.id as usize].clone();
                lanes.resize(count, 0);
                return Ok(lanes);
            }
            Kind::Load(access) if count > 1 => {
                let addresses = self.addresses(access)?.into_iter();
                return addresses
                    .map(|at| at.map_or(Ok(scalar.wrap(JUNK)), |at| self.load(access, scalar, at)))
                    .collect();
            }
            _ => return Ok(vec![self.value(expr)?]),
        };
        let values = operands.iter().map(|operand| self.lanes(operand)).collect::<Outcome<Vec<_>>>()?;
        let first = &values[0];
        (0..count)
            .map(|lane| match op {
                Op::Broadcast => Ok(first[0]),
                Op::Ramp => Ok(scalar.wrap(first[0].wrapping_add(values[1][0].wrapping_mul(lane as u64)))),
                Op::FirstLanes => Ok(((lane as i64) < first[0] as i64).into()),
                Op::LowHalf => Ok(first[lane]),
                Op::HighHalf => Ok(first[count + lane]),
                _ => {
                    let inputs = std::array::from_fn(|number| values.get(number).map_or(0, |lanes| lanes[lane]));
                    self.operate(expr, op, operands[0].scalar(), inputs)
                }
            })
            .collect()
    }

    /// One lane of the operation `expr`.
    #[inline]
    fn operate(&self, expr: &Expr, op: Op, from: Scalar, values: [u64; 3]) -> Outcome<u64> {
        apply(op, from, expr.scalar(), values).or_else(|reason| self.beyond_arithmetic(expr, op, values, reason))
    }

    #[cold]
    fn beyond_arithmetic(&self, expr: &Expr, op: Op, [a, b, _]: [u64; 3], reason: NoValue) -> Outcome<u64> {
        let shown = || self.function.show(expr);
        let allocation = || self.memory.allocation(a).filter(|_| self.settings.allocations_known);
        match (reason, op) {
            (NoValue::DivisionByZero, _) => Err(Fault::DivisionByZero(shown()).into()),
            (NoValue::BadQuotient, _) => Err(Fault::BadQuotient(shown()).into()),
            // A lane that is masked off computes with anything.
            (NoValue::IndexOverflow(wrapped), _) if expr.ty().is_vector() => Ok(wrapped),
            (NoValue::IndexOverflow(_), _) => Err(Fault::IndexOverflow(shown()).into()),
            (NoValue::Unspecified, _) => Ok(expr.scalar().wrap(JUNK)),
            (_, Op::Math(function)) => library::call(function, expr.scalar(), a, b)
                .ok_or_else(|| Fault::NoLibrary(function.name().into()).into()),
            (_, Op::AllocationStart) => Ok(allocation().map_or(0, |it| it.start)),
            (_, Op::AllocationEnd) => Ok(allocation().map_or(LAST_USER_ADDRESS, |it| it.end)),
            (_, Op::Setting) => Ok(match crate::Setting::numbered(a.into()) {
                crate::Setting::Threads => 1 + self.settings.seed % 3,
                crate::Setting::Devices => 0,
            }),
            (_, Op::Worthwhile) => Ok((f64::from_bits(a) >= self.settings.least_cycles).into()),
            _ => Err(Fault::BadOperand(format!("`{}` is not valid", shown())).into()),
        }
    }

    fn apart(&mut self, operands: &[Expr]) -> Outcome<bool> {
        let mut spans = Vec::new();
        for span in operands.chunks(5) {
            let pointer = self.value(&span[0])?;
            let (rows, low, high) = (self.integer(&span[1])?, self.integer(&span[2])?, self.integer(&span[3])?);
            let written = self.value(&span[4])? != 0;
            let table = Access::new(span[0].clone(), Expr::index(0));
            let mut starts = if rows < 0 { vec![pointer] } else { Vec::new() };
            for row in 0..rows {
                let address = pointer.wrapping_add(row as u64 * u64::from(self.function.pointer_bytes));
                starts.push(self.load(&table, Scalar::Ptr, address)?);
            }
            let starts = starts.into_iter().filter(|_| low < high).map(i128::from);
            spans.extend(starts.map(|start| (start + i128::from(low), start + i128::from(high), written)));
        }
        spans.sort_unstable();
        let (mut end_of_any, mut end_of_written) = (i128::MIN, i128::MIN);
        for (start, end, written) in spans {
            if start < if written { end_of_any } else { end_of_written } {
                return Ok(false);
            }
            end_of_any = end_of_any.max(end);
            end_of_written = if written { end_of_written.max(end) } else { end_of_written };
        }
        Ok(true)
    }

    /// The address of each lane that touches memory.
    pub(super) fn addresses(&mut self, access: &Access) -> Outcome<Vec<Option<u64>>> {
        let (views, offsets) = (self.lanes(&access.view)?, self.lanes(&access.offset)?);
        let mask = access.mask.as_ref().map(|mask| self.lanes(mask)).transpose()?;
        let is_live = |lane: usize| mask.as_ref().is_none_or(|mask| mask[lane] != 0);
        let address = |lane: usize| views[lane % views.len()].wrapping_add(offsets[lane]);
        Ok((0..offsets.len()).map(|lane| is_live(lane).then(|| address(lane))).collect())
    }

    pub(super) fn load(&mut self, access: &Access, scalar: Scalar, address: u64) -> Outcome<u64> {
        let bytes = self.note(access, scalar, address, false);
        self.memory
            .read(address, bytes)
            .map(|bits| scalar.wrap(bits))
            .ok_or_else(|| self.refused(access, scalar, address))
    }

    pub(super) fn store(&mut self, access: &Access, scalar: Scalar, address: u64, bits: u64) -> Outcome<()> {
        let bytes = self.note(access, scalar, address, true);
        self.memory.write(address, bytes, bits).ok_or_else(|| self.refused(access, scalar, address))
    }

    /// Records an access if asked to, and gives its size.
    fn note(&mut self, access: &Access, scalar: Scalar, address: u64, written: bool) -> usize {
        let bytes = self.function.bytes_of(scalar) as usize;
        self.tell(super::Event::Access { address, writes: written });
        if let Some(touches) = &mut self.touches {
            touches.push(Touch { view: access.view.as_var(), address, bytes, written });
        }
        bytes
    }

    #[cold]
    fn refused(&self, access: &Access, scalar: Scalar, address: u64) -> Box<Fault> {
        let access = self.function.show(&Expr::load(scalar, access.clone()));
        Box::new(match self.memory.bytes(address, self.function.bytes_of(scalar) as usize) {
            Some(_) => Fault::ReadOnly(access),
            None => Fault::OutOfBounds { access, address },
        })
    }
}
