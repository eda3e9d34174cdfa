//! Vector loads and stores. Those with a short stride go to `strided`; the rest move one element at a time.

use loopcast_ir::{Access, Expr, Scalar};

use super::mask::low_bits;
use super::place::{Place, Shape, real_mask};
use super::strided::Window;
use super::x86;
use crate::Isa;
use crate::print::printer::Printer;
use crate::print::text::{at, plus};
use crate::print::value::{Layout, Value, c_type};

/// The most lanes that are moved by straight-line code, without a loop.
const UNROLLED_LANES: u32 = 16;

/// An access whose operands have names, so that stores do not change them.
pub struct Addresses {
    base: Option<String>,
    lanes: Lanes,
    /// The distance between lanes in elements, if it is a constant.
    stride: Option<i64>,
    mask: Option<Value>,
}

enum Lanes {
    Strided { step: String },
    Indexed { array: String, scale: i64 },
}

impl Addresses {
    pub fn of_lane(&self, lane: &str) -> String {
        let offset = match &self.lanes {
            Lanes::Strided { step } => format!("{lane} * {step}"),
            Lanes::Indexed { array, scale: 1 } => format!("{array}.lanes[{lane}]"),
            Lanes::Indexed { array, scale } => format!("(i64){array}.lanes[{lane}] * {scale}"),
        };
        self.base.as_ref().map_or(format!("(pointer){offset}"), |base| format!("({base} + {offset})"))
    }

    /// The memory of one part, if whole registers can cover it. Each lane has `slots` adjacent elements.
    fn window(&self, layout: Layout, part: usize, slots: usize) -> Option<Window> {
        Window::new(self.base.as_ref()?, layout, self.stride?, part, slots)
    }
}

impl Printer<'_> {
    pub fn addresses(&mut self, access: &Access, layout: Layout) -> Addresses {
        let place = Place::of(access);
        let lanes = match &place.shape {
            Shape::Strided { step } => {
                Lanes::Strided { step: if step.as_int().is_some() { self.text(step) } else { self.atom(step) } }
            }
            Shape::Indexed { index, scale } => {
                let index = self.operand(index);
                Lanes::Indexed { array: self.lane_array(index.layout, &index.parts), scale: *scale }
            }
        };
        Addresses {
            base: place.base.as_ref().map(|base| self.atom(base)),
            lanes,
            stride: place.stride(layout.lane_bits / 8),
            mask: self.access_mask(access, layout),
        }
    }

    fn access_mask(&mut self, access: &Access, layout: Layout) -> Option<Value> {
        let mask = self.mask(real_mask(access)?, layout.mask());
        Some(self.bind_parts(&mask))
    }

    /// Whether a load can be made in the short parts that widening consumes.
    pub fn widens_from_memory(&self, access: &Access, scalar: Scalar) -> bool {
        let can_mask = self.isa == Isa::Avx512 || self.isa == Isa::Avx2 && real_mask(access).is_none();
        can_mask && Place::of(access).stride(scalar.bits() / 8) == Some(1)
    }

    pub fn load_vector(&mut self, access: &Access, layout: Layout) -> Value {
        if let Some(gathered) = self.look_up(access, layout).or_else(|| self.gather(access, layout)) {
            return gathered;
        }
        let addresses = self.addresses(access, layout);
        let register = layout.register();
        Value::from_fn(layout, |part| {
            let mask = addresses.mask.as_ref().map(|mask| &*mask.parts[part]);
            let bits = mask.map(|mask| self.lane_bits(layout.mask(), mask));
            let window = addresses.window(layout, part, 1).filter(|window| window.can_load(self.isa, mask.is_some()));
            let load = |this: &mut Self, bits: Option<&str>| match (&window, bits) {
                (Some(window), None) => this.load_window(window, None),
                _ => this.load_elements(&addresses, layout, part, bits),
            };
            match (&window, bits) {
                (Some(window), Some(_)) if x86::has_masked_moves(self.isa, register) => self.load_window(window, mask),
                (_, Some(bits)) => {
                    let result = self.copy(register, "{0}");
                    self.if_all_lanes(layout, &bits, |this, bits| {
                        let loaded = load(this, bits);
                        this.set(&result, &loaded);
                    });
                    result
                }
                (_, None) => load(self, None),
            }
        })
    }

    pub fn store_vector(&mut self, access: &Access, value: &Expr) {
        let layout = self.layout(value.ty());
        if layout.part_lanes == 1 {
            return self.store_unrolled(access, value);
        }
        let value = self.bound(value);
        if self.scatter(access, &value).is_none() {
            let addresses = self.addresses(access, layout);
            self.store_slots(&addresses, layout, &[Some(value)]);
        }
    }

    /// Stores values whose parts are names. Each lane of the value in slot `k` goes `k` elements after its address.
    pub fn store_slots(&mut self, addresses: &Addresses, layout: Layout, slots: &[Option<Value>]) {
        for part in 0..layout.parts() as usize {
            let parts: Vec<_> = slots.iter().map(|slot| slot.as_ref().map(|value| &*value.parts[part])).collect();
            let mask = addresses.mask.as_ref().map(|mask| &*mask.parts[part]);
            let bits = mask.map(|mask| self.lane_bits(layout.mask(), mask));
            let window = addresses.window(layout, part, slots.len()).filter(|it| it.can_store(self.isa, &parts));
            let store = |this: &mut Self, bits: Option<&str>| match (&window, bits) {
                (Some(window), None) => this.store_window(window, &parts, None),
                _ => this.store_elements(addresses, layout, part, &parts, bits),
            };
            match (&window, bits) {
                (Some(window), Some(_)) if x86::has_masked_moves(self.isa, layout.register()) => {
                    self.store_window(window, &parts, mask);
                }
                (Some(_), Some(bits)) => self.if_all_lanes(layout, &bits, store),
                (_, bits) => store(self, bits.as_deref()),
            }
        }
    }

    /// Writes `access` twice: without bits for when every lane is on, and with them.
    fn if_all_lanes(&mut self, layout: Layout, bits: &str, access: impl Fn(&mut Self, Option<&str>)) {
        let bits = self.bind("u64", bits);
        self.braces(&format!("if ({bits} == {})", low_bits(layout.part_lanes)), |this| access(this, None));
        self.braces("else", |this| access(this, Some(&bits)));
    }

    fn load_elements(&mut self, addresses: &Addresses, layout: Layout, part: usize, bits: Option<&str>) -> String {
        let (register, first) = (layout.register(), part as i64 * i64::from(layout.part_lanes));
        let element = |lane: &str| at(c_type(register.element), &addresses.of_lane(lane));
        if bits.is_none() && layout.part_lanes <= UNROLLED_LANES {
            let lanes = first..first + i64::from(layout.part_lanes);
            return register.literal(lanes.map(|lane| element(&lane.to_string())));
        }
        let result = self.empty_lane_array(one_part(layout), bits.is_none());
        self.each_element(layout, bits, |this, lane| {
            this.set(&format!("{result}.lanes[{lane}]"), &element(&plus(lane, first)))
        });
        format!("{result}.parts[0]")
    }

    fn store_elements(
        &mut self,
        addresses: &Addresses,
        layout: Layout,
        part: usize,
        slots: &[Option<&str>],
        bits: Option<&str>,
    ) {
        let (register, first) = (layout.register(), part as i64 * i64::from(layout.part_lanes));
        let arrays: Vec<_> =
            slots.iter().map(|slot| slot.map(|it| self.lane_array(one_part(layout), &[it.to_owned()]))).collect();
        self.each_element(layout, bits, |this, lane| {
            for (slot, array) in (0..).zip(&arrays) {
                let Some(array) = array else { continue };
                let address = plus(&addresses.of_lane(&plus(lane, first)), slot * i64::from(register.element_bytes()));
                this.set(&at(c_type(register.element), &address), &format!("{array}.lanes[{lane}]"));
            }
        });
    }

    fn each_element(&mut self, layout: Layout, bits: Option<&str>, body: impl FnOnce(&mut Self, &str)) {
        if bits.is_none() {
            self.line("#pragma GCC unroll 8");
        }
        self.each_lane(layout.part_lanes, bits, body);
    }
}

/// The layout of one part alone.
fn one_part(layout: Layout) -> Layout {
    Layout { ty: layout.register().element.times(layout.part_lanes), ..layout }
}
