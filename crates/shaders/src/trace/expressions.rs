//! The IR's operations.

use loopcast_ir::{Expr, Kind, Op, Scalar, fold};

use super::values::{NEEDS_FAST, NO_DOUBLES};
use super::{Known, Tracer, Value};
use crate::Refusal;
use crate::graph::{Id, provenance};
use crate::numbers::Int;

/// The result of an operation whose operands the host knows, unless it has none or needs the C library.
fn folded(expr: &Expr, op: Op, values: &[Value]) -> Option<Known> {
    let known = values.iter().map(|value| if let Value::Known(known) = value { Some(*known) } else { None });
    let known: Vec<_> = known.collect::<Option<_>>()?;
    let constants: Vec<_> =
        expr.operands().zip(&known).map(|(operand, it)| Expr::bits(operand.scalar(), it.bits)).collect();
    let Kind::Const(bits) = *fold(&Expr::typed(expr.ty(), op, constants))?.kind() else { return None };
    let sources: Vec<_> = known.iter().map(|it| it.provenance.ok_or(it.bits)).collect();
    Some(Known {
        bits,
        provenance: sources.iter().any(Result::is_ok).then(|| provenance((op, expr.scalar(), &sources))),
    })
}

impl Tracer<'_> {
    pub fn condition(&mut self, expr: &Expr) -> Result<Id, Refusal> {
        let value = self.value(expr)?;
        self.truth(&value)
    }

    pub fn index(&mut self, expr: &Expr) -> Result<Int, Refusal> {
        let value = self.value(expr)?;
        self.int(&value, expr.scalar())
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value, Refusal> {
        let (op, operands) = match expr.kind() {
            Kind::Const(bits) => return Ok(Value::Known(Known::literal(*bits))),
            Kind::Var(var) => return Ok(self.get(*var)),
            Kind::Load(access) => return self.load(access, expr.scalar()),
            Kind::Op(op, operands) => (*op, operands),
        };
        let values = operands.iter().map(|operand| self.value(operand)).collect::<Result<Vec<_>, _>>()?;
        let (from, to) = (operands[0].scalar(), expr.scalar());
        if let Some(known) = folded(expr, op, &values) {
            return Ok(Value::Known(known));
        }
        match op {
            Op::Select => {
                let condition = self.truth(&values[0])?;
                self.choose(condition, &values[1], &values[2], to)
            }
            Op::Bitcast => {
                let bytes = self.bytes(&values[0], from)?;
                Ok(self.of_bytes(&bytes, to))
            }
            Op::Cast => self.convert(&values[0], from, to),
            _ if from.is_float() => self.of_floats(op, &values, from),
            Op::And | Op::Or | Op::Xor | Op::Not if from == Scalar::Bool => self.of_truths(op, &values),
            _ => {
                let ints = values.iter().zip(operands).map(|(value, operand)| self.int(value, operand.scalar()));
                let ints = ints.collect::<Result<Vec<_>, _>>()?;
                self.of_ints(op, &ints[0], &ints[ints.len() - 1], to)
            }
        }
    }

    fn convert(&mut self, value: &Value, from: Scalar, to: Scalar) -> Result<Value, Refusal> {
        if to.is_float() && !self.is_float(to) {
            return Err(if to == Scalar::F64 || from == Scalar::F64 { NO_DOUBLES } else { NEEDS_FAST }.into());
        }
        Ok(if from.is_float() {
            let float = self.float(value, from)?;
            if to.is_float() { Value::Float(float.into()) } else { Value::Int(self.graph.truncate(float, to)) }
        } else {
            let int = self.int(value, from)?;
            if to.is_float() {
                Value::Float(self.graph.as_float(&int).into())
            } else {
                Value::Int(self.graph.wrap(int, to))
            }
        })
    }

    fn of_floats(&mut self, op: Op, values: &[Value], ty: Scalar) -> Result<Value, Refusal> {
        let operands = values.iter().map(|value| self.float(value, ty)).collect::<Result<_, _>>()?;
        let name = if let Op::Math(function) = op { function.name() } else { "fma" };
        let result = self.graph.compute(op, operands).ok_or_else(|| format!("shaders have no `{name}f`"))?;
        Ok(if op.is_comparison() { Value::Bool(result) } else { Value::Float(result.into()) })
    }

    fn of_truths(&mut self, op: Op, values: &[Value]) -> Result<Value, Refusal> {
        let (a, b) = (self.truth(&values[0])?, self.truth(&values[values.len() - 1])?);
        let not_b = self.graph.not(b);
        Ok(Value::Bool(match op {
            Op::And => self.graph.and(a, b),
            Op::Or => self.graph.or(a, b),
            Op::Xor => self.graph.select(a, not_b, b),
            _ => not_b,
        }))
    }

    fn of_ints(&mut self, op: Op, a: &Int, b: &Int, ty: Scalar) -> Result<Value, Refusal> {
        let graph = &mut *self.graph;
        if op.is_comparison() {
            let holds = match op {
                Op::Lt => graph.is_less(a, b),
                Op::Le => graph.is_less(b, a),
                _ => graph.is_equal(a, b),
            };
            return Ok(Value::Bool(if matches!(op, Op::Le | Op::Ne) { graph.not(holds) } else { holds }));
        }
        let result = match op {
            Op::Add | Op::Offset => graph.add_ints(a, b),
            Op::Sub | Op::Distance => graph.subtract(a, b),
            Op::Mul => graph.multiply(a, b),
            Op::Div => graph.divide(a, b).0,
            Op::Rem => graph.divide(a, b).1,
            Op::FloorDiv => graph.divide_down(a, b),
            Op::Neg => graph.taken_from(0, a),
            Op::Not => graph.taken_from(-1, a),
            Op::Abs => graph.absolute(a),
            Op::Min | Op::Max => graph.extreme(a, b, op == Op::Max),
            Op::And | Op::Or | Op::Xor => graph.bitwise(op, a, b),
            Op::Shl | Op::Shr => graph.shift(op, a, b, ty),
            _ => return Err("it tests where arrays lie as it runs".into()),
        };
        Ok(Value::Int(graph.wrap(result, ty)))
    }
}
