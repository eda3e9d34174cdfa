//! Conversions between vectors of numbers.

use loopcast_ir::{Expr, Op, Scalar};

use super::shuffle::{unzip, zip};
use super::{neon, x86};
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::call;
use crate::print::value::{Layout, Value};

impl Printer<'_> {
    pub fn convert(&mut self, source: &Expr, to: Scalar) -> Value {
        let (from, lanes) = (source.scalar(), source.ty().lanes);
        let layout = self.layout(to.times(lanes));
        if from == Scalar::Bool {
            let [one, zero] = [1, 0].map(|value| Expr::int(to, value).broadcast(lanes));
            return self.value(&source.select(&one, &zero));
        }
        if from.is_float() != to.is_float() && !self.converts_directly(from, to) {
            return match self.expand_cast(source, to) {
                Some(expansion) => self.value(&expansion),
                None => self.lane_by_lane(&Expr::typed(layout.ty, Op::Cast, [source.clone()])),
            };
        }
        // Loaded in short parts, narrow data needs no extraction: the conversion reads memory itself.
        let value = match source.as_load() {
            Some(access) if from.bits() < to.bits() && self.widens_from_memory(access, from) => {
                self.load_vector(access, Layout { part_lanes: layout.part_lanes, ..self.layout(source.ty()) })
            }
            _ => self.operand(source),
        };
        if from.bits() == to.bits() && from.is_float() != to.is_float() {
            return value.map(layout, |part| call("__builtin_convertvector", &[part, &layout.register().to_string()]));
        }
        self.resize(value, layout)
    }

    fn converts_directly(&self, from: Scalar, to: Scalar) -> bool {
        let (int, float) = if from.is_float() { (to, from) } else { (from, to) };
        match self.isa {
            Isa::Neon => int.bits() == float.bits(),
            Isa::Avx512 => int.bits() >= 32,
            _ => int == Scalar::I32,
        }
    }

    /// Converts to lanes of another width, or of the same width and kind.
    pub fn resize(&mut self, value: Value, layout: Layout) -> Value {
        let (from, to) = (value.layout, layout);
        let are_ints = from.ty.scalar.is_int() && to.ty.scalar.is_int();
        let widens = from.lane_bits < to.lane_bits;
        if from.lane_bits == to.lane_bits {
            return value.reinterpret(to.ty.scalar);
        }
        let is_one_instruction = match self.isa {
            Isa::Neon => false,
            Isa::Sse => !are_ints,
            Isa::Avx2 => !are_ints || widens,
            _ => !are_ints || widens || from.parts() == 1,
        };
        if is_one_instruction {
            let part_lanes = from.part_lanes.min(to.part_lanes);
            let (value, converted) = (self.regroup(value, part_lanes), Layout { part_lanes, ..to });
            let result = value.map(converted, |part| x86::convert(value.layout.register(), converted.register(), part));
            return self.regroup(result, to.part_lanes);
        }
        let bits = if widens { from.lane_bits * 2 } else { from.lane_bits / 2 };
        let scalar = if are_ints { Scalar::int(bits, from.ty.scalar.is_signed()) } else { to.ty.scalar };
        let next = self.layout(scalar.times(to.ty.lanes));
        let value = self.bind_parts(&value);
        let value = if widens { self.double_width(&value, next) } else { self.halve_width(value, next) };
        self.resize(value, to)
    }

    /// For 16-byte registers.
    fn double_width(&mut self, value: &Value, layout: Layout) -> Value {
        let (from, to) = (value.layout.register(), layout.register());
        Value::from_fn(layout, |k| {
            let (part, high) = (&value.parts[k / 2], k % 2 == 1);
            if self.isa == Isa::Neon {
                return neon::widen(from, to, part, high);
            }
            let upper = if from.element.is_signed() { from.cast(&format!("({part} < 0)")) } else { from.literal([0]) };
            to.cast(&from.shuffle(part, &upper, zip(from, from.lanes(), high)))
        })
    }

    fn halve_width(&mut self, mut value: Value, layout: Layout) -> Value {
        let (from, to) = (value.layout.register(), layout.register());
        if from.bytes > to.bytes {
            value = self.regroup(value, layout.part_lanes / 2);
        }
        Value::from_fn(layout, |k| {
            let low = &value.parts[2 * k];
            let high = value.parts.get(2 * k + 1).unwrap_or(low);
            if to.element.is_float() {
                return neon::narrow_floats(from, low, high);
            }
            to.shuffle(low, high, unzip(to, 1, false))
        })
    }
}
