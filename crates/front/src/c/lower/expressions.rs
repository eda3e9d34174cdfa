//! Expressions: their effects become statements, and what is left is a value.

use loopcast_ir::{self as ir, Op, Stmt, visit};

use super::checks::promise;
use super::memory::Purpose;
use super::values::{Place, Pointer, Value};
use super::{Binding, Lowering};
use crate::build::arithmetic::{apply, cast, count, elements, is_harmless, typed};
use crate::build::flow;
use crate::c::tree::{Expr, Kind, Outcome, refuse};
use crate::c::types::Form;

impl Lowering<'_, '_> {
    pub(super) fn number(&mut self, expr: &Expr) -> Outcome<ir::Expr> {
        self.value(expr)?.scalar(expr.span)
    }

    pub(super) fn pointer(&mut self, expr: &Expr) -> Outcome<Pointer> {
        match self.value(expr)? {
            Value::Pointer(pointer) => Ok(pointer),
            _ => refuse(expr.span, "it uses a value that is not a pointer as one"),
        }
    }

    /// Lowers an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: &Expr) -> Outcome<()> {
        self.deeper(expr.span, |this| match (&expr.kind, &expr.operands[..]) {
            (Kind::Assign | Kind::Update { .. }, _) => this.assignment(expr, false).map(drop),
            (Kind::Retype, [value]) => this.effect(value),
            (Kind::Block(statements), value) => {
                this.statements(statements)?;
                value.iter().try_for_each(|value| this.effect(value))
            }
            _ if expr.is_place() => this.place(expr, Purpose::Access).map(drop),
            _ => this.value(expr).map(drop),
        })
    }

    pub(super) fn value(&mut self, expr: &Expr) -> Outcome<Value> {
        if let Some(Binding::Value(value)) = expr.as_read().and_then(|id| self.bindings.get(&id))
            && !expr.operands[0].ty.is_volatile
        {
            return Ok(value.clone());
        }
        self.deeper(expr.span, |this| this.evaluate(expr))
    }

    fn evaluate(&mut self, expr: &Expr) -> Outcome<Value> {
        let span = expr.span;
        let truth = |value| Expr::constant(ir::Expr::bool(value), span);
        Ok(match (&expr.kind, &expr.operands[..], self.updates.last()) {
            (Kind::Unsupported(obstacle), ..) => return Err(obstacle.clone()),
            (Kind::Const(null), ..) if null.scalar() == ir::Scalar::Ptr => Value::zero(ir::Scalar::Ptr),
            (Kind::Const(value), ..) => Value::Number(value.clone()),
            (Kind::Old, _, Some((value, _))) | (Kind::Operand, _, Some((_, value))) => value.clone(),
            (Kind::Read, [source], _) => {
                let place = self.place(source, Purpose::Access)?;
                self.read(&place, &expr.ty, source.span)?
            }
            (Kind::Address | Kind::Decay, [place], _) => Value::Pointer(self.memory(place, Purpose::Address)?),
            (Kind::Retype, ..) if expr.ty.form == Form::Void => self.effect(expr).map(|()| Value::Void)?,
            (Kind::Retype, [pointer], _) => Value::Pointer(self.pointer(pointer)?.moved(&count(0))),
            (Kind::Part, [pointer, bytes], _) => Value::Pointer(self.pointer(pointer)?.part(self.number(bytes)?)),
            (Kind::Op(op) | Kind::Flipped(op), ..) => self.operation(expr, *op)?,
            (Kind::Advance, [base, index], _) => {
                let (pointer, index) = (self.pointer(base)?, self.number(index)?);
                Value::Pointer(pointer.moved(&apply(&index, Op::Mul, &self.stride(base)?)))
            }
            (Kind::Difference, [left, right], _) => {
                let bytes = self.number(left)?.with(Op::Distance, &self.number(right)?);
                Value::Number(elements(&bytes, &self.stride(left)?))
            }
            (Kind::Assign | Kind::Update { .. }, ..) => self.assignment(expr, true)?,
            (Kind::Clear, [target], _) => {
                match self.place(target, Purpose::Access)? {
                    Place::Register(slot) => self.assign(slot, &Value::zero(slot.var.ty.scalar), span)?,
                    Place::Memory(pointer) => self.clear(&pointer, &target.ty, target.span, |_, _| false)?,
                }
                Value::Void
            }
            (Kind::Choose, [test, first, second], _) => self.choice(expr, test, [first, second])?,
            (Kind::And, [left, right], _) => self.choice(expr, left, [right, &truth(false)])?,
            (Kind::Or, [left, right], _) => self.choice(expr, left, [&truth(true), right])?,
            (Kind::Call(callee), arguments, _) => self.inline(callee, arguments, span)?,
            (Kind::Size(ty), ..) => Value::Number(cast(&self.size_of(ty, span)?, self.program.unit.target.word(false))),
            (Kind::Block(statements), value, _) => {
                self.statements(statements)?;
                value.first().map_or(Ok(Value::Void), |value| self.value(value))?
            }
            _ => return refuse(span, "it has an expression that loopcast does not know"),
        })
    }

    fn operation(&mut self, expr: &Expr, op: Op) -> Outcome<Value> {
        let mut operands = self.in_order(&expr.operands)?;
        if matches!(expr.kind, Kind::Flipped(_)) {
            operands.reverse();
        }
        let ty = expr.ty.scalar().unwrap_or(operands[0].scalar());
        let result = match &operands[..] {
            [dividend, divisor] if matches!(op, Op::Div | Op::Rem) && ty.is_int() => {
                self.divide(dividend.clone(), op, divisor.clone(), expr.span)
            }
            _ => typed(ty, op, operands),
        };
        Ok(self.value_from(result))
    }

    /// Evaluates operands from left to right, so that a call in one does not change those before it.
    fn in_order(&mut self, operands: &[Expr]) -> Outcome<Vec<ir::Expr>> {
        let mut values = Vec::new();
        for operand in operands {
            values.push((self.number(operand)?, self.body.len()));
        }
        for (value, end) in values.iter_mut().rev() {
            let changes = &mut |later: &Stmt| match later {
                Stmt::Assign(var, _) => value.reads(*var),
                Stmt::Store(..) => value.loads(),
                _ => false,
            };
            if visit::any_statement(&self.body[*end..], changes) {
                let var = self.function.var("operand", value.ty());
                self.body.insert(*end, Stmt::Assign(var, std::mem::replace(value, var.into())));
            }
        }
        Ok(values.into_iter().map(|(value, _)| value).collect())
    }

    fn assignment(&mut self, expr: &Expr, is_used: bool) -> Outcome<Value> {
        let target = &expr.operands[0];
        let mut value = self.value(&expr.operands[1])?;
        let place = self.place(target, Purpose::Access)?;
        let mut result = None;
        if let Kind::Update { yields_old } = expr.kind {
            let mut old = self.read(&place, &expr.ty, target.span)?;
            if yields_old && is_used {
                let name = target.as_object().map_or("old".to_owned(), |id| self.program[id].name.clone());
                result = Some(self.snapshot(&name, old.clone()));
                if let (Place::Memory(_), Some(copy)) = (&place, &result) {
                    old = copy.clone();
                }
            }
            self.updates.push((old, value));
            value = self.value(&expr.operands[2])?;
            self.updates.pop();
        }
        if is_used && matches!(place, Place::Memory(_)) {
            value = self.snapshot("value", value);
        }
        self.write(&place, &expr.ty, &value, target.span)?;
        Ok(result.unwrap_or(if let Place::Register(slot) = place { slot.value() } else { value }))
    }

    /// `?:`, `&&` or `||`: one expression if both arms may be evaluated, else an `If`.
    fn choice(&mut self, expr: &Expr, test: &Expr, arms: [&Expr; 2]) -> Outcome<Value> {
        let test = self.number(test)?;
        let first = self.capture(Vec::new(), |this| this.value(arms[0]))?;
        let second = self.capture(Vec::new(), |this| this.value(arms[1]))?;

        let is_repeat = |stmt: &Stmt| promise(stmt).is_some_and(|condition| self.is_known(condition));
        if let (Value::Number(if_true), Value::Number(if_false)) = (&first.1, &second.1)
            && first.0.iter().chain(&second.0).all(is_repeat)
            && is_harmless(if_true, &test)
            && is_harmless(if_false, &test)
        {
            return Ok(Value::Number(match expr.kind {
                Kind::And => apply(&test, Op::And, if_true),
                Kind::Or => apply(&test, Op::Or, if_false),
                _ => test.select(if_true, if_false),
            }));
        }

        let result = self.result_place("choice", &expr.ty, expr.span)?;
        let mut finish = |(statements, value): (Vec<Stmt>, Value)| {
            let write = |this: &mut Self| result.iter().try_for_each(|it| this.write(it, &expr.ty, &value, expr.span));
            self.capture(statements, write).map(|(statements, ())| flow::close(statements))
        };
        let branch = Stmt::If(test, finish(first)?, finish(second)?);
        self.emit(branch);
        result.map_or(Ok(Value::Void), |place| self.read(&place, &expr.ty, expr.span))
    }
}
