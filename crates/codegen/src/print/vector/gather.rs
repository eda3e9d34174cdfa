//! Indexed accesses by x86's gather and scatter instructions, and look-ups in small tables by permutes.

use loopcast_ir::{Access, Expr, Op, Scalar};

use super::place::{Place, Shape, real_mask};
use super::{TABLE_PADDING, neon, x86};
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::plus;
use crate::print::value::{Layout, Value};

/// The operands of gather or scatter instructions. `index` and `mask` have one part for each instruction.
struct Indices {
    base: String,
    index: Value,
    scale: i64,
    mask: Value,
}

impl Indices {
    fn part(&self, k: usize) -> x86::Indexed<'_> {
        let Self { base, index, scale, mask } = self;
        x86::Indexed {
            base,
            register: index.layout.register(),
            index: &index.parts[k],
            scale: *scale,
            mask: &mask.parts[k],
        }
    }
}

impl Printer<'_> {
    pub fn gather(&mut self, access: &Access, layout: Layout) -> Option<Value> {
        let indices = self.indices(access, layout)?;
        let short = Layout { part_lanes: indices.index.layout.part_lanes, ..layout };
        let gathered = Value::from_fn(short, |k| x86::gather(self.isa, short.register(), indices.part(k)));
        Some(self.regroup(gathered, layout.part_lanes))
    }

    /// Stores a value whose parts are names, if there is an instruction for it.
    pub fn scatter(&mut self, access: &Access, value: &Value) -> Option<()> {
        let mut indices = if self.isa == Isa::Avx512 { self.indices(access, value.layout)? } else { return None };
        (indices.index, indices.mask) = (self.bind_parts(&indices.index), self.bind_parts(&indices.mask));
        let value = self.regroup(value.clone(), indices.index.layout.part_lanes);
        for (k, part) in value.parts.iter().enumerate() {
            self.line(x86::scatter(value.layout.register(), indices.part(k), part));
        }
        Some(())
    }

    fn indices(&mut self, access: &Access, layout: Layout) -> Option<Indices> {
        let Place { base, shape: Shape::Indexed { index, scale } } = Place::of(access) else { return None };
        if layout.lane_bits < 32 || layout.part_lanes < 4 || !matches!(self.isa, Isa::Avx2 | Isa::Avx512) {
            return None;
        }
        let (base, lanes) = (base.unwrap_or(Expr::bits(Scalar::Ptr, 0)), layout.ty.lanes);
        let (base, index, scale) = match (index.scalar(), scale) {
            // The instructions take signed indices.
            (Scalar::U32, 1 | 2 | 4 | 8) => {
                let centred = index.with(Op::Xor, &Expr::int(Scalar::U32, 1 << 31).broadcast(lanes));
                (base.with(Op::Offset, &Expr::index(scale << 31)), centred, scale)
            }
            (scalar, 1 | 2 | 4 | 8) => (base, if scalar.bits() < 32 { index.cast(Scalar::I32) } else { index }, scale),
            (scalar, _) => {
                let wide = if scalar.bits() < 32 && scale.unsigned_abs() < 1 << 15 { Scalar::I32 } else { Scalar::I64 };
                (base, index.cast(wide).with(Op::Mul, &Expr::int(wide, scale).broadcast(lanes)), 1)
            }
        };
        let (base, index) = (self.atom(&base), self.operand(&index));
        let part_lanes = layout.part_lanes.min(index.layout.part_lanes);
        let all = Expr::bool(true).broadcast(lanes);
        let mut mask = self.mask(real_mask(access).unwrap_or(&all), layout.mask());
        mask = self.regroup(mask, part_lanes);
        Some(Indices { base, index: self.regroup(index, part_lanes), scale, mask })
    }

    /// A load from an object of known size: each piece of it is permuted, and the bits of the index choose among those.
    pub fn look_up(&mut self, access: &Access, layout: Layout) -> Option<Value> {
        let (view, function, register) = (access.view.as_var()?, self.source.function, layout.register());
        let size = i64::from(register.element_bytes());
        let piece_bytes: u64 = match (self.isa, size) {
            (Isa::Avx512, _) => TABLE_PADDING as u64,
            (Isa::Avx2, 4) if register.bytes == 32 => 32,
            (Isa::Avx2 | Isa::Neon, 1) => 16,
            _ => return None,
        };
        let padded = function.table(view).map(|table| table.bytes.len().next_multiple_of(piece_bytes as usize) as u64);
        let object = function.variables.get(view.id as usize).and_then(|variable| variable.object_bytes);
        let bytes = padded.or(object).filter(|&bytes| bytes > 0 && bytes.is_multiple_of(piece_bytes))?;
        let Place { base: Some(base), shape: Shape::Indexed { index, scale } } = Place::of(access) else { return None };
        let (pieces, first) = (bytes / piece_bytes, constant_offset(&base)?);
        let entries = piece_bytes as i64 / size;
        let is_countable = size > 1 || bytes <= 256;
        if scale != size || first % size != 0 || 2 * pieces > layout.part_lanes.into() || !is_countable {
            return None;
        }

        let (scalar, lanes) = (Scalar::int(layout.lane_bits, false), layout.ty.lanes);
        let constant = |value| Expr::int(scalar, value).broadcast(lanes);
        let index = index.cast(scalar);
        let index = self.share(&if first == 0 { index } else { index.with(Op::Add, &constant(first / size)) });
        let within = self.bound(&if piece_bytes == 16 { index.with(Op::And, &constant(15)) } else { index.clone() });
        let table = self.text(&access.view);
        let mut choices: Vec<_> = (0..pieces)
            .map(|piece| {
                let address = plus(&table, (piece * piece_bytes) as i64);
                let found = within.map(layout, |index| match self.isa {
                    Isa::Neon => neon::look_up(register, &address, index),
                    isa => x86::look_up(isa, register, &address, index),
                });
                self.name(found)
            })
            .collect();
        for bit in (0..).map(|level| entries << level).take(pieces.next_power_of_two().ilog2() as usize) {
            let is_clear = self.share(&index.with(Op::And, &constant(bit)).with(Op::Eq, &constant(0)));
            let choose = |pair: &[Expr]| pair.get(1).map_or(pair[0].clone(), |high| is_clear.select(&pair[0], high));
            choices = choices.chunks(2).map(choose).collect();
        }
        Some(self.value(&choices[0]))
    }
}

/// The bytes from a view to the base of one of its accesses, if they are constant.
fn constant_offset(base: &Expr) -> Option<i64> {
    match base.as_op() {
        Some((Op::Offset, [inner, bytes])) => constant_offset(inner)?.checked_add(bytes.as_int()? as i64),
        _ => Some(0),
    }
}
