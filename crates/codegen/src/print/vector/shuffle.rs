//! Moving lanes between and within registers.

use loopcast_ir::{Expr, Op, Scalar};

use super::x86;
use crate::print::printer::Printer;
use crate::print::value::{Layout, Register, Value, c_type};

/// Where a lane comes from: the number of a source, and a lane of it. `None` where any value will do.
pub type Pick = Option<(usize, u32)>;

impl Printer<'_> {
    /// The same lanes in parts of another length.
    pub fn regroup(&mut self, mut value: Value, part_lanes: u32) -> Value {
        while value.layout.part_lanes < part_lanes {
            value = self.shorten(value);
            let layout = Layout { part_lanes: 2 * value.layout.part_lanes, ..value.layout };
            value = Value::from_fn(layout, |k| self.join(value.layout, &value.parts[2 * k], &value.parts[2 * k + 1]));
        }
        if value.layout.part_lanes == part_lanes {
            return value;
        }
        let value = self.bind_parts(&value);
        let layout = Layout { part_lanes, ..value.layout };
        let pieces = (value.layout.part_lanes / part_lanes) as usize;
        Value::from_fn(layout, |k| self.slice(value.layout, &value.parts[k / pieces], layout, (k % pieces) as u32))
    }

    fn join(&self, half: Layout, low: &str, high: &str) -> String {
        let (register, count) = (half.register(), half.part_lanes);
        if half.is_bit_mask(self.isa) {
            x86::concatenate_masks(count, low, high)
        } else if half.fills_registers() {
            x86::concatenate(register, low, high)
        } else {
            let lanes = register.lanes();
            register.shuffle(low, high, (0..lanes).map(|lane| lane % count + lane / count % 2 * lanes))
        }
    }

    /// One of the shorter parts that a part is cut into.
    fn slice(&mut self, whole: Layout, part: &str, piece: Layout, number: u32) -> String {
        let (first, register) = (number * piece.part_lanes, piece.register());
        if whole.is_bit_mask(self.isa) {
            let shifted = x86::on_masks("shiftri", whole.mask_bits(), &[part, &first.to_string()]);
            return format!("({}){}", piece.c_type(self.isa), if first == 0 { part } else { &shifted });
        }
        let lanes = register.lanes();
        let mut text = part.to_owned();
        if register != whole.register() {
            text = x86::extract(whole.register(), register, part, first / lanes);
        }
        if first % lanes == 0 {
            return text;
        }
        let text = self.bind(register, &text);
        // Moving whole 32-bit lanes is one instruction everywhere.
        let is_coarse = (first * register.element_bytes()).is_multiple_of(4);
        let moved = if is_coarse { register.of(Scalar::I32) } else { register };
        let by = first * register.element_bytes() / moved.element_bytes();
        register.cast(&moved.shuffle(&text, &text, (0..moved.lanes()).map(|lane| (lane + by) % moved.lanes())))
    }

    /// `LowHalf` or `HighHalf`.
    pub fn half(&mut self, whole: &Expr, op: Op) -> Value {
        let (scalar, lanes, high) = (whole.scalar(), whole.ty().lanes / 2, op == Op::HighHalf);
        let mut value = self.operand(whole);
        if value.layout.parts() == 1 {
            let (from, part) = (value.layout, self.bind_parts(&value).parts.remove(0));
            if lanes == 1 {
                let lane = u32::from(high);
                let text = match scalar {
                    Scalar::Bool if from.is_bit_mask(self.isa) => format!("({part} >> {lane} & 1)"),
                    Scalar::Bool => format!("({part}[{lane}] != 0)"),
                    _ => format!("({}){part}[{lane}]", c_type(scalar)),
                };
                return Value::scalar(scalar, text);
            }
            let layout = Layout { ty: scalar.times(lanes), part_lanes: lanes, ..from };
            return Value { layout, parts: vec![self.slice(from, &part, layout, high.into())] };
        }
        let upper = value.parts.split_off(value.parts.len() / 2);
        Value {
            layout: Layout { ty: scalar.times(lanes), ..value.layout },
            parts: if high { upper } else { value.parts },
        }
    }

    /// A register of lanes from any number of others. At least one lane must be picked.
    pub fn permute(&mut self, register: Register, sources: &[String], picks: &[Pick]) -> String {
        let mut used: Vec<_> = picks.iter().flatten().map(|&(source, _)| source).collect();
        used.sort_unstable();
        used.dedup();
        let lanes = register.lanes();
        let mut result = sources[used[0]].clone();
        // Where each lane's value is in `result`, if it is there yet.
        let mut found: Vec<_> = (0..lanes)
            .zip(picks)
            .map(|(own, pick)| pick.filter(|&(source, _)| source == used[0]).map_or(own, |(_, lane)| lane))
            .collect();
        for &next in &used[1..] {
            let from_next = |pick: &Pick| pick.filter(|&(source, _)| source == next).map(|(_, lane)| lanes + lane);
            let indices = picks.iter().zip(&found).map(|(pick, &kept)| from_next(pick).unwrap_or(kept));
            let earlier = self.bind(register, &result);
            result = register.shuffle(&earlier, &sources[next], indices);
            found = (0..lanes).collect();
        }
        if found.iter().copied().eq(0..lanes) {
            return result;
        }
        let source = self.bind(register, &result);
        register.shuffle(&source, &source, found)
    }
}

/// The picks that alternate the lanes of two registers, from the low or high half of each run of `group` lanes.
pub fn zip(register: Register, group: u32, high: bool) -> impl Iterator<Item = u32> {
    let start = if high { group / 2 } else { 0 };
    (0..register.lanes()).map(move |lane| lane / group * group + start + lane % group / 2 + lane % 2 * register.lanes())
}

/// The picks of the even or odd runs of `run` lanes from two registers.
pub fn unzip(register: Register, run: u32, odd: bool) -> impl Iterator<Item = u32> {
    (0..register.lanes()).map(move |lane| (2 * (lane / run) + u32::from(odd)) * run + lane % run)
}
