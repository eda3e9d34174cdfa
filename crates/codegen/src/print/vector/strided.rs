//! Accesses whose lanes are adjacent, reversed or a few elements apart: whole registers move, and shuffles sort them.

use loopcast_ir::Scalar;

use super::shuffle::Pick;
use super::x86;
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::{at, plus};
use crate::print::value::{Layout, c_type};

/// The greatest distance between lanes, in elements, at which shuffles can pay.
pub const LONGEST_STRIDE: i64 = 8;

/// The memory from the lowest to the highest element that one part touches.
pub struct Window {
    layout: Layout,
    base: String,
    /// The elements from `base` to the window.
    start: i64,
    stride: i64,
    /// In elements.
    length: u32,
}

impl Window {
    /// The window of a part, unless moving its elements singly is less work.
    pub fn new(base: &str, layout: Layout, stride: i64, part: usize, slots: usize) -> Option<Self> {
        if stride == 0 || stride.unsigned_abs() > LONGEST_STRIDE as u64 {
            return None;
        }
        let lanes = i64::from(layout.part_lanes);
        let span = (lanes - 1) * stride;
        let (start, length) = (part as i64 * lanes * stride + span.min(0), span.unsigned_abs() as u32 + slots as u32);
        let window = Self { layout, base: base.to_owned(), start, stride, length };
        (2 * window.registers() <= layout.part_lanes * slots as u32).then_some(window)
    }

    fn registers(&self) -> u32 {
        self.length.div_ceil(self.layout.register().lanes())
    }

    fn address(&self, element: u32) -> String {
        plus(&self.base, (self.start + i64::from(element)) * i64::from(self.layout.lane_bits / 8))
    }

    /// The element of the window at which a lane starts.
    fn position(&self, lane: u32) -> u32 {
        let order = if self.stride < 0 { self.layout.part_lanes - 1 - lane } else { lane };
        order * self.stride.unsigned_abs() as u32
    }

    /// The slot and lane that each element of a register belongs to, for the register that starts at an element.
    fn owners(&self, first: u32, filled: &[bool]) -> Vec<Pick> {
        let stride = self.stride.unsigned_abs() as u32;
        let owner = |element: u32| {
            let (order, slot) = (element / stride, (element % stride) as usize);
            let is_owned = element < self.length && filled.get(slot) == Some(&true);
            is_owned.then(|| (slot, self.position(order) / stride))
        };
        (first..first + self.layout.register().lanes()).map(owner).collect()
    }

    /// An unsigned type as large as the window, if that is less than a register and there is one.
    fn as_scalar(&self) -> Option<Scalar> {
        let bits = self.length * self.layout.lane_bits;
        (bits <= 64 && bits.is_power_of_two()).then(|| Scalar::int(bits, false))
    }

    pub fn can_load(&self, isa: Isa, masked: bool) -> bool {
        let register = self.layout.register();
        self.length >= register.lanes() || self.as_scalar().is_some() || masked && x86::has_masked_moves(isa, register)
    }

    /// Gaps need masked stores, which are quick only with AVX-512.
    pub fn can_store(&self, isa: Isa, slots: &[Option<&str>]) -> bool {
        let is_dense = slots.len() as i64 == self.stride.abs() && slots.iter().all(Option::is_some);
        let is_whole = self.length.is_multiple_of(self.layout.register().lanes()) || self.as_scalar().is_some();
        isa == Isa::Avx512 || is_dense && is_whole
    }
}

impl Printer<'_> {
    pub fn load_window(&mut self, window: &Window, mask: Option<&str>) -> String {
        let register = window.layout.register();
        let lanes = register.lanes();
        // Without a mask, the last register is moved back so that it ends with the window.
        let last_start = if mask.is_some() { u32::MAX } else { window.length.saturating_sub(lanes) };
        let starts: Vec<_> = (0..window.registers()).map(|number| (number * lanes).min(last_start)).collect();
        let mut load = |&start: &u32| match (mask, window.as_scalar()) {
            (Some(mask), _) => {
                let mask = self.memory_mask(window.layout, Some(mask), &window.owners(start, &[true]));
                x86::masked_load(self.isa, register, &window.address(start), &mask)
            }
            (None, Some(scalar)) => {
                register.cast(&register.of(scalar).literal([at(c_type(scalar), &window.address(0))]))
            }
            (None, None) => at(register, &window.address(start)),
        };
        let sources: Vec<_> = starts.iter().map(&mut load).collect();
        let pick = |lane: u32| {
            let position = (lane < window.layout.part_lanes).then(|| window.position(lane))?;
            let source = (position / lanes) as usize;
            Some((source, position - starts[source]))
        };
        self.permute(register, &sources, &(0..lanes).map(pick).collect::<Vec<_>>())
    }

    pub fn store_window(&mut self, window: &Window, slots: &[Option<&str>], mask: Option<&str>) {
        let register = window.layout.register();
        let filled: Vec<_> = slots.iter().map(Option::is_some).collect();
        let sources: Vec<_> = slots.iter().map(|slot| slot.unwrap_or_default().to_owned()).collect();
        for start in (0..window.length).step_by(register.lanes() as usize) {
            let (owners, address) = (window.owners(start, &filled), window.address(start));
            if owners.iter().all(Option::is_none) {
                continue;
            }
            let value = self.permute(register, &sources, &owners);
            let is_solid = owners.iter().take(window.length as usize).all(Option::is_some);
            match (mask, window.as_scalar()) {
                (None, Some(scalar)) if is_solid => {
                    self.set(&at(c_type(scalar), &address), &format!("({})[0]", register.of(scalar).cast(&value)));
                }
                (None, _) if owners.iter().all(Option::is_some) => self.set(&at(register, &address), &value),
                _ => {
                    let mask = self.memory_mask(window.layout, mask, &owners);
                    self.line(x86::masked_store(self.isa, register, &address, &mask, &value));
                }
            }
        }
    }

    /// The mask for a register of memory: on where an element has an owner whose lane is on.
    fn memory_mask(&mut self, layout: Layout, mask: Option<&str>, owners: &[Pick]) -> String {
        let register = layout.register().signed();
        let in_bits = self.isa == Isa::Avx512;
        let owned = if in_bits {
            format!("{:#x}", owners.iter().rfold(0u64, |bits, owner| bits << 1 | u64::from(owner.is_some())))
        } else {
            register.literal(owners.iter().map(|owner| -i32::from(owner.is_some())))
        };
        let Some(mask) = mask else { return owned };
        let picks: Vec<_> = owners.iter().map(|owner| owner.map(|(_, lane)| (0, lane))).collect();
        let moved = if (0..).zip(&picks).all(|(own, pick)| pick.is_none_or(|(_, lane)| lane == own)) {
            mask.to_owned()
        } else if in_bits {
            let spread = self.permute(register, &[x86::moving(register, "movm", &[mask])], &picks);
            x86::to_bit_mask(register, &spread)
        } else {
            self.permute(register, &[mask.to_owned()], &picks)
        };
        if owners.iter().all(Option::is_some) { moved } else { format!("({moved} & {owned})") }
    }
}
