//! Vector expressions.
//!
//! Each operation takes the first way that exists: an intrinsic, an operator on the C compiler's vector types, an
//! expansion into other operations, or a loop over the lanes.

mod convert;
mod gather;
mod idioms;
mod interleave;
mod lanes;
mod mask;
mod memory;
mod neighbours;
mod neon;
mod place;
mod rows;
mod shuffle;
mod strided;
mod transpose;
mod unrolled;
mod x86;

use loopcast_ir::{Expr, Kind, Op, Scalar};
pub use mask::mask_widths;
pub use neighbours::shifts;
pub use rows::row_length;

use super::expand::{uniform, uniform_int};
use super::printer::Printer;
use super::scalar::operator;
use super::text::call;
use super::value::{Layout, Value, c_type};
use crate::Isa;

/// The size of a table is rounded up to a multiple of this, which is the most that one permute reads.
pub const TABLE_PADDING: usize = 128;

impl Printer<'_> {
    /// Any expression. The layout is the usual one, unless it is a mask's.
    pub fn value_in(&mut self, expr: &Expr, layout: Layout) -> Value {
        if expr.scalar() == Scalar::Bool && layout.part_lanes > 1 { self.mask(expr, layout) } else { self.value(expr) }
    }

    pub fn vector(&mut self, expr: &Expr) -> Value {
        let layout = self.layout(expr.ty());
        match expr.kind() {
            _ if layout.part_lanes == 1 => self.unrolled(expr),
            _ if expr.scalar() == Scalar::Bool => self.mask(expr, self.cheapest_mask_layout(expr, layout)),
            _ if let Some(value) = self.idiom(expr) => value,
            Kind::Load(access) => self.load_vector(access, layout),
            Kind::Op(op, operands) => self.vector_operation(expr, *op, operands),
            Kind::Const(_) | Kind::Var(_) => self.value(expr),
        }
    }

    fn vector_operation(&mut self, expr: &Expr, op: Op, operands: &[Expr]) -> Value {
        let (layout, scalar) = (self.layout(expr.ty()), expr.scalar());
        match (op, operands) {
            (Op::Broadcast, [value]) => self.broadcast(value, layout),
            (Op::Ramp, [base, step]) => self.ramp(base, step, layout),
            (Op::LowHalf | Op::HighHalf, [whole]) => self.half(whole, op),
            (Op::Select, [condition, a, b]) => self.select(condition, a, b),
            (Op::Bitcast, [value]) => self.operand(value).reinterpret(scalar),
            (Op::Cast, [value]) => self.convert(value, scalar),
            (Op::Neg | Op::Not, [value]) => {
                let symbol = if op == Op::Neg { '-' } else { '~' };
                self.operand(value).map(layout, |part| format!("({symbol}{part})"))
            }
            (Op::Offset | Op::Distance, [a, b]) => {
                let (a, b) = (self.operand(a).reinterpret(scalar), self.operand(b).reinterpret(scalar));
                infix(&a, if op == Op::Offset { "+" } else { "-" }, &b)
            }
            (_, [a, b]) if let Some(wider) = self.width_with_instruction(op, b) => {
                let constant = |scalar, value| Expr::int(scalar, value).broadcast(layout.ty.lanes);
                let b = match uniform_int(b) {
                    Some(divisor) => constant(wider, divisor as i64),
                    None => b.with(Op::And, &constant(scalar, i64::from(scalar.bits()) - 1)).cast(wider),
                };
                self.value(&a.cast(wider).with(op, &b).cast(scalar))
            }
            (Op::Shl | Op::Shr, [value, count]) => self.shift(op, value, count),
            // The C compiler turns division by a constant into multiplication.
            (_, [a, b])
                if let Some(symbol) = operator(op)
                    && (scalar.is_float() || !matches!(op, Op::Div | Op::Rem) || uniform_int(b).is_some()) =>
            {
                infix(&self.operand(a), symbol, &self.operand(b))
            }
            _ => self.intrinsic(expr, op, operands).unwrap_or_else(|| match self.expand(expr) {
                Some(expansion) => self.value(&expansion),
                None => self.lane_by_lane(expr),
            }),
        }
    }

    /// The wider type in which x86 must shift by a vector or divide by a constant.
    fn width_with_instruction(&self, op: Op, right: &Expr) -> Option<Scalar> {
        let least = match (op, self.isa) {
            (Op::Shl | Op::Shr, Isa::Avx512) if uniform(right).is_none() => 16,
            (Op::Shl | Op::Shr, Isa::Avx2) if uniform(right).is_none() => 32,
            (Op::Div | Op::Rem, Isa::Sse | Isa::Avx2 | Isa::Avx512) if uniform_int(right).is_some() => 16,
            _ => return None,
        };
        (right.scalar().bits() < least).then(|| Scalar::int(least, right.scalar().is_signed()))
    }

    fn intrinsic(&mut self, expr: &Expr, op: Op, operands: &[Expr]) -> Option<Value> {
        let (isa, layout) = (self.isa, self.layout(expr.ty()));
        let register = layout.register();
        let spell = |parts: &[&str]| match isa {
            Isa::Neon => neon::operation(op, register, parts),
            _ => x86::operation(isa, op, register, parts),
        };
        spell(&vec![""; operands.len()])?;
        let mut expr = expr.clone();
        let mut fallback = None;
        if isa == Isa::Sse && !x86::is_in_sse2(op, register.element) {
            expr = expr.map(|operand| self.share(operand));
            let expansion = self.expand(&expr)?;
            fallback = Some(self.operand(&expansion));
        }
        let values: Vec<_> = expr.operands().map(|operand| self.operand(operand)).collect();
        let parts = (0..layout.parts() as usize).map(|part| {
            let text = spell(&values.iter().map(|value| &*value.parts[part]).collect::<Vec<_>>())?;
            Some(fallback.as_ref().map_or(text.clone(), |it| call("IF_SSE4", &[&text, &it.parts[part]])))
        });
        Some(Value { layout, parts: parts.collect::<Option<_>>()? })
    }

    fn broadcast(&mut self, value: &Expr, layout: Layout) -> Value {
        let register = layout.register();
        let mut text = self.text(value);
        if !register.element.is_float() && register.element != Scalar::I32 {
            text = format!("({}){text}", c_type(register.element));
        }
        let mut splat = register.splat(&text);
        if layout.parts() > 1 {
            splat = self.bind(register, &splat);
        }
        Value::from_fn(layout, |_| splat.clone())
    }

    fn ramp(&mut self, base: &Expr, step: &Expr, layout: Layout) -> Value {
        let (scalar, lanes) = (layout.ty.scalar, layout.ty.lanes);
        let factor = step.as_int().unwrap_or(1) as i64;
        let multiples = Value::from_fn(layout, |part| {
            let lane = |k| i64::from(part as u32 * layout.part_lanes + k);
            let texts = (0..layout.part_lanes).map(|k| self.scalar(&Expr::int(scalar, lane(k).wrapping_mul(factor))));
            layout.register().literal(texts.map(|text| text.replace("ULL", "u").replace("LL", "")))
        });
        let mut offsets = self.name(multiples);
        if step.as_int().is_none() {
            offsets = offsets.with(Op::Mul, &step.broadcast(lanes));
        }
        self.value(&base.broadcast(lanes).with(Op::Add, &offsets))
    }

    fn shift(&mut self, op: Op, value: &Expr, count: &Expr) -> Value {
        let (symbol, value) = (if op == Op::Shl { "<<" } else { ">>" }, self.operand(value));
        let Some(count) = uniform(count) else {
            let last = value.layout.lane_bits - 1;
            return infix(&value, symbol, &self.operand(count).map(value.layout, |part| format!("({part} & {last})")));
        };
        let count = self.shift_count(count);
        let count = self.bind(c_type(value.layout.ty.scalar), &count);
        value.map(value.layout, |part| format!("({part} {symbol} {count})"))
    }
}

/// An operator between the parts of two values of one layout.
fn infix(a: &Value, symbol: &str, b: &Value) -> Value {
    Value::from_fn(a.layout, |part| format!("({} {symbol} {})", a.parts[part], b.parts[part]))
}
