//! `Bool` vectors.

use std::collections::HashMap;

use loopcast_ir::{Expr, Kind, Op, Scalar, Stmt, Var, visit};

use super::{infix, neon, x86};
use crate::Isa;
use crate::print::expand::uniform;
use crate::print::printer::Printer;
use crate::print::scalar::operator;
use crate::print::text::{call, plus};
use crate::print::value::{Layout, Value, c_type};

/// Gives each `Bool` vector variable the lane width of what is assigned to it, or else of what it governs.
pub fn mask_widths(body: &[Stmt]) -> HashMap<Var, u32> {
    let mut widths = HashMap::new();
    visit::statements(body, &mut |stmt| {
        if let Stmt::Assign(var, value) = stmt
            && is_mask(value)
            && let Some(&bits) = source_widths(value, &|var| widths.get(&var).copied()).first()
        {
            widths.entry(*var).or_insert(bits);
        }
    });
    let mut governs = |mask: Option<&Expr>, data: &Expr| {
        if let Some(var) = mask.filter(|mask| is_mask(mask) && !is_mask(data)).and_then(Expr::as_var) {
            widths.entry(var).or_insert(data.scalar().bits());
        }
    };
    visit::statements(body, &mut |stmt| {
        if let Stmt::Store(access, value) = stmt {
            governs(access.mask.as_ref(), value);
        }
    });
    visit::nodes(body, &mut |node| match node.kind() {
        Kind::Load(access) => governs(access.mask.as_ref(), node),
        Kind::Op(Op::Select, operands) => governs(operands.first(), node),
        _ => {}
    });
    widths
}

fn is_mask(expr: &Expr) -> bool {
    expr.scalar() == Scalar::Bool && expr.ty().is_vector()
}

/// The lane widths of the comparisons and variables that a mask is made of.
fn source_widths(mask: &Expr, of_variable: &impl Fn(Var) -> Option<u32>) -> Vec<u32> {
    match mask.kind() {
        _ if !mask.ty().is_vector() => Vec::new(),
        _ if mask.scalar() != Scalar::Bool => vec![mask.scalar().bits()],
        Kind::Var(var) => of_variable(*var).into_iter().collect(),
        _ => mask.operands().flat_map(|operand| source_widths(operand, of_variable)).collect(),
    }
}

/// The operand of a `Not`.
fn negated(mask: &Expr) -> Option<&Expr> {
    mask.as_op().filter(|&(op, _)| op == Op::Not).map(|(_, operands)| &operands[0])
}

/// A comparison of numbers, its operands, and whether the mask is its opposite.
fn comparison(mask: &Expr) -> Option<(Op, &[Expr], bool)> {
    let (op, operands) = negated(mask).unwrap_or(mask).as_op()?;
    (op.is_comparison() && !is_mask(&operands[0])).then_some((op, operands, negated(mask).is_some()))
}

impl Printer<'_> {
    /// The layout in which to compute a mask: `wanted`, unless all its sources would have to be converted.
    pub fn cheapest_mask_layout(&self, mask: &Expr, wanted: Layout) -> Layout {
        let widths = source_widths(mask, &|var| Some(self.variable(var).layout.lane_bits));
        let bits = widths.first().filter(|_| !widths.contains(&wanted.lane_bits));
        bits.map_or(wanted, |&bits| Layout::new(self.isa, mask.ty(), bits))
    }

    pub fn mask(&mut self, mask: &Expr, wanted: Layout) -> Value {
        let value = self.compute_mask(mask, self.cheapest_mask_layout(mask, wanted));
        let value = self.shorten(value);
        let (from, to) = (value.layout, wanted);
        if self.isa == Isa::Avx512 {
            return Value { layout: wanted, ..self.regroup(value, wanted.part_lanes) };
        }
        let [from, to] = [from, to].map(|layout| layout.of(layout.register().element));
        Value { layout: wanted, ..self.resize(Value { layout: from, ..value }, to) }
    }

    fn compute_mask(&mut self, mask: &Expr, layout: Layout) -> Value {
        let in_bits = self.isa == Isa::Avx512;
        let Some((op, operands)) = mask.as_op() else { return self.value(mask) };
        let compares_here =
            |it: &Expr| comparison(it).is_some_and(|(_, it, _)| it[0].scalar().bits() == layout.lane_bits);
        let rewritten = match (op, operands) {
            _ if comparison(mask).is_some() => return self.compare(mask, None, layout),
            (Op::And, [a, b] | [b, a]) if in_bits && compares_here(b) => {
                let within = self.mask(a, layout);
                return self.compare(b, Some(&within), layout);
            }
            (Op::And, [a, b] | [b, a]) if in_bits && let Some(b) = negated(b) => {
                return self.on_bits("andn", &[b, a], layout);
            }
            (Op::And | Op::Or | Op::Xor | Op::Not, _) if in_bits => {
                return self.on_bits(&format!("{op:?}").to_lowercase(), &operands.iter().collect::<Vec<_>>(), layout);
            }
            (Op::And | Op::Or | Op::Xor, [a, b]) if let Some(symbol) = operator(op) => {
                return infix(&self.mask(a, layout), symbol, &self.mask(b, layout));
            }
            (Op::Not, [a]) => return self.mask(a, layout).map(layout, |part| format!("(~{part})")),
            (Op::Broadcast, [value]) => {
                let (text, register) = (self.atom(value), layout.register());
                let ty = if in_bits { layout.c_type(self.isa) } else { c_type(register.element).to_owned() };
                let all = format!("({ty})-{text}");
                return Value::from_fn(layout, |_| if in_bits { all.clone() } else { register.splat(&all) });
            }
            (Op::FirstLanes, [count]) => return self.first_lanes(count, layout),
            (Op::LowHalf | Op::HighHalf, [whole]) => return self.half(whole, op),
            (Op::Select, [condition, a, b]) => {
                let condition = self.share(condition);
                condition.with(Op::And, a).with(Op::Or, &b.with(Op::And, &condition.inverted()))
            }
            (Op::Ne, [a, b]) => a.with(Op::Xor, b),
            (Op::Eq, [a, b]) => a.with(Op::Xor, b).inverted(),
            (Op::Lt, [a, b]) => a.inverted().with(Op::And, b),
            (Op::Le, [a, b]) => a.inverted().with(Op::Or, b),
            _ => unreachable!("in valid IR, {op:?} makes no mask"),
        };
        self.mask(&rewritten, layout)
    }

    fn on_bits(&mut self, stem: &str, operands: &[&Expr], layout: Layout) -> Value {
        let values: Vec<_> = operands.iter().map(|operand| self.mask(operand, layout)).collect();
        Value::from_fn(layout, |k| {
            x86::on_masks(stem, layout.mask_bits(), &values.iter().map(|it| &*it.parts[k]).collect::<Vec<_>>())
        })
    }

    fn compare(&mut self, mask: &Expr, within: Option<&Value>, layout: Layout) -> Value {
        let Some((op, [a, b], opposite)) = comparison(mask) else { unreachable!("the caller saw a comparison") };
        let (a, b) = (self.operand(a), self.operand(b));
        if self.isa == Isa::Avx512 {
            return Value::from_fn(layout, |k| {
                x86::compare(
                    op,
                    opposite,
                    a.layout.register(),
                    within.map(|it| &*it.parts[k]),
                    &a.parts[k],
                    &b.parts[k],
                )
            });
        }
        let compared = match self.isa == Isa::Sse && a.layout.register().element == Scalar::F64 {
            true => Value::from_fn(a.layout, |k| x86::compare_doubles(op, &a.parts[k], &b.parts[k])),
            false => infix(&a, operator(op).unwrap_or_default(), &b),
        };
        compared
            .map(layout, |part| layout.register().cast(&if opposite { format!("(~{part})") } else { part.to_owned() }))
    }

    fn first_lanes(&mut self, count: &Expr, layout: Layout) -> Value {
        let (lanes, part_lanes) = (i64::from(layout.ty.lanes), i64::from(layout.part_lanes));
        let clamped = count.with(Op::Max, &Expr::index(0)).with(Op::Min, &Expr::index(lanes));
        if self.isa == Isa::Avx512 {
            let (count, ty) = (self.atom(if lanes > 64 { &clamped } else { count }), layout.c_type(self.isa));
            return Value::from_fn(layout, |k| {
                let first = k as i64 * part_lanes;
                let bits = self.bind("u64", &call("lc_low_bits", &[plus(&count, -(first / 64 * 64))]));
                if first % 64 == 0 { format!("({ty}){bits}") } else { format!("({ty})({bits} >> {})", first % 64) }
            });
        }
        // SSE2 compares no 64-bit lanes, so those are two 32-bit lanes with one number.
        let register = layout.register().of(Scalar::int(layout.lane_bits.min(32), true));
        let (count, repeats) = (self.atom(&clamped), layout.lane_bits / register.element.bits());
        Value::from_fn(layout, |k| {
            let mut rest = plus(&count, -(k as i64) * part_lanes);
            if register.element == Scalar::I8 && lanes > 64 {
                rest = format!("({rest} < 0 ? 0 : {rest} > 64 ? 64 : {rest})");
            }
            let numbers = register.literal((0..register.lanes()).map(|lane| lane / repeats));
            let limit = register.splat(&format!("({}){rest}", c_type(register.element)));
            layout.register().cast(&format!("({numbers} < {limit})"))
        })
    }

    pub fn select(&mut self, condition: &Expr, if_true: &Expr, if_false: &Expr) -> Value {
        if let Some(opposite) = negated(condition) {
            return self.select(opposite, if_false, if_true);
        }
        let layout = self.layout(if_true.ty());
        let (register, signed) = (layout.register(), layout.register().signed());
        let is_zero = |arm| uniform(arm).is_some_and(|it| *it.kind() == Kind::Const(0));
        let mut mask = self.mask(condition, layout.mask());
        let (mut a, mut b) = (self.operand(if_true), self.operand(if_false));
        if self.isa == Isa::Sse && !is_zero(if_true) && !is_zero(if_false) {
            (mask, a, b) = (self.bind_parts(&mask), self.bind_parts(&a), self.bind_parts(&b));
        }
        Value::from_fn(layout, |k| {
            let (mask, a, b) = (&*mask.parts[k], &*a.parts[k], &*b.parts[k]);
            let (kept_a, kept_b) = (format!("({mask} & ({signed}){a})"), format!("(~{mask} & ({signed}){b})"));
            match self.isa {
                Isa::Avx512 => {
                    x86::moving(register, "mask_mov", &[&x86::native(register, b), mask, &x86::native(register, a)])
                }
                _ if is_zero(if_false) => register.cast(&kept_a),
                _ if is_zero(if_true) => register.cast(&kept_b),
                Isa::Neon => neon::blend(register, mask, a, b),
                Isa::Sse => call(
                    "IF_SSE4",
                    &[x86::blend(register, mask, a, b), register.cast(&format!("({kept_a} | {kept_b})"))],
                ),
                _ => x86::blend(register, mask, a, b),
            }
        })
    }

    pub fn any_lane(&mut self, mask: &Expr) -> String {
        let Value { layout, parts } = self.bound(mask);
        let (register, all) = (layout.register(), format!("({})", parts.join(" | ")));
        match self.isa {
            Isa::Scalar => all,
            _ if !layout.fills_registers() || layout.is_bit_mask(self.isa) && register.lanes() < 8 => {
                format!("({} != 0)", self.lane_bits(layout, &parts[0]))
            }
            Isa::Avx512 => {
                let bits = layout.mask_bits();
                let or = |parts: &[String]| parts.iter().cloned().reduce(|a, b| x86::on_masks("or", bits, &[&a, &b]));
                let (low, high) = parts.split_at(parts.len().div_ceil(2));
                let [low, high] = [low, high].map(|parts| or(parts).unwrap_or_else(|| low[0].clone()));
                x86::any_bit(bits, &low, &high)
            }
            Isa::Neon => neon::any_bit(register, &all),
            _ if layout.lane_bits == 16 => format!("({} != 0)", x86::signs(register.of(Scalar::I8), &all)),
            _ => format!("({} != 0)", x86::signs(register, &all)),
        }
    }

    /// An integer with a bit for each true lane of a part, which must be a name.
    pub fn lane_bits(&self, layout: Layout, part: &str) -> String {
        let bits = match self.isa {
            Isa::Avx512 if layout.part_lanes == layout.mask_bits() => return part.to_owned(),
            Isa::Avx512 => return format!("({part} & {})", low_bits(layout.part_lanes)),
            Isa::Neon => neon::signs(layout.register(), part),
            _ => x86::signs(layout.register(), part),
        };
        if layout.fills_registers() { bits } else { format!("({bits} & {})", low_bits(layout.part_lanes)) }
    }
}

/// The constant whose lowest `count` bits are set.
pub fn low_bits(count: u32) -> String {
    format!("{:#x}", u64::MAX >> (64 - count))
}
