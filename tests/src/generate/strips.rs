//! Channels that each pass their frames through a chain of stages with state, and are then summed in order.

use loopcast_ir::Scalar;

use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Counter, Generator, Role};
use crate::call::c_type;

/// What the statements of one channel and frame share.
struct Strip {
    ty: Scalar,
    channel: Subscript,
    frame: Subscript,
    /// The variable that holds the signal.
    signal: String,
}

impl Generator {
    pub(super) fn strips(&mut self) -> String {
        let (ty, sizes) = (if self.chance(80) { self.float_type() } else { self.ty() }, self.sizes(2));
        sizes.iter().for_each(|size| self.limit(*size, i64::MIN, 300));
        let is_frame_outermost = self.chance(35);
        self.over(sizes[0], Sweep::Whole, |this, outer| {
            let first = this.source(ty, &[outer.plain()]);
            let (kept, mut code) = this.variable(ty, &first);
            let local = this.chance(25).then(|| this.name("held"));
            if let Some(local) = &local {
                code += &format!("{} {local}[2] = {{1, {}}};\n", c_type(ty), kept.text);
            }
            if this.chance(15) {
                code += &format!("if ({} > 0) ", this.source(ty, &[outer.plain()]));
            }
            let sweep = this.pick(&[Sweep::Whole, Sweep::Whole, Sweep::Fold]);
            let inner = this.over(sizes[1], sweep, |this, inner| {
                let [channel, frame] =
                    if is_frame_outermost { [inner, outer] } else { [outer, inner] }.map(Counter::plain);
                let (signal, start) = this.variable(ty, "0");
                let strip = Strip { ty, channel, frame, signal: signal.text };
                let own = local.as_ref().map_or(kept.text.clone(), |local| format!("{local}[1]"));
                start + &this.strip(&strip, &own)
            });
            code += &format!("{{\n{inner}}}\n");
            let last = local.map_or(kept.text, |local| format!("{local}[1] + {local}[0]"));
            code + &removable(format!("{} = {last};\n", this.target(ty, &[outer.plain()]).text))
        })
    }

    /// `own` is a place that lasts for one iteration of the outer loop.
    fn strip(&mut self, strip: &Strip, own: &str) -> String {
        let (ty, x, both) = (strip.ty, &strip.signal, [strip.frame.clone(), strip.channel.clone()]);
        let mut code = self.along_record(|this, i| {
            let input = this.source(ty, &[strip.frame.clone(), strip.channel.clone(), i.clone()]);
            format!("{x} += {} * {input};\n", this.source(ty, &[strip.channel.clone(), i]))
        });
        for _ in 0..self.random.usize(1..4) {
            let stage = match self.random.u32(..8) {
                0..3 => self.cascade(strip),
                3 => format!("{own} = {x} - {own};\n{x} += {own};\n"),
                4 => format!("if ({x} > {}) {x} -= 1;\n", self.source(ty, std::slice::from_ref(&strip.channel))),
                5 => format!("{} = {x};\n", self.target(ty, &both).text),
                6 => self.send(strip),
                _ => {
                    let peak = self.target(ty, std::slice::from_ref(&strip.channel)).text;
                    format!("if ({x} > {peak}) {peak} = {x};\n")
                }
            };
            code += &removable(stage);
        }
        code + &if self.chance(70) { self.send(strip) } else { format!("{} = {x};\n", self.target(ty, &both).text) }
    }

    /// A loop over a few elements, whose count is most often a constant.
    fn along_record(&mut self, body: impl FnOnce(&mut Self, Subscript) -> String) -> String {
        let length = self.pick(&[1, 2, 3, 4, 5, 7, 8, 9, 11]);
        let size = match self.chance(25) {
            true => self.add_number("few", Scalar::I32, Role::Bounded, 0, 5),
            false => self.constant_size(length),
        };
        self.over(size, Sweep::Whole, |this, i| body(this, i.plain()))
    }

    /// Channels that each pass over their own row of frames several times.
    pub(super) fn rounds(&mut self) -> String {
        let (ty, sizes) = (self.ty(), self.sizes(2));
        sizes.iter().for_each(|size| self.limit(*size, i64::MIN, 300));
        self.over(sizes[0], Sweep::Whole, |this, channel| {
            let (channel, fields) = (channel.plain(), this.pick(&[1, 1, 2, 3]));
            let size = this.constant_size(fields);
            let row = this.new_array(ty, &[channel.extent, Extent::of(sizes[1]).padded(1), Extent::of(size)]);
            this.note_use(row, true);
            let (state, mut code) = this.variable(ty, "1");
            let pass = |this: &mut Self| {
                let sweep = this.pick(&[Sweep::Whole, Sweep::Whole, Sweep::Whole, Sweep::Whole, Sweep::Spread]);
                let guard =
                    if this.chance(15) { this.source(ty, std::slice::from_ref(&channel)) } else { "1".to_owned() };
                let walk = this.over(sizes[1], sweep, |this, frame| {
                    let (z, both) = (&state.text, [frame.plain(), channel.clone()]);
                    let step = |field: i64| {
                        let field = Subscript::within(size, field.to_string());
                        let x = this.element(row, &[channel.clone(), frame.plain(), field]).text;
                        removable(match this.random.u32(..6) {
                            0 => format!("{x} = {};\n", this.source(ty, &both)),
                            1 => format!("{z} = {x} - {z};\n"),
                            2 => format!("if ({z} > {x}) {x} = {z};\n"),
                            _ => format!("{z} = {x} - {z};\n{x} = {z};\n"),
                        })
                    };
                    (0..fields).map(step).collect()
                });
                format!("if ({guard} > 0) {{\n{walk}}}\n")
            };
            for is_repeated in [false, true, false] {
                if is_repeated {
                    code += &this.along_record(|this, _| pass(this));
                } else if this.chance(60) {
                    code += &pass(this);
                }
            }
            code + &format!("{} = {};\n", this.target(ty, &[channel]).text, state.text)
        })
    }

    /// Filters one after another. Their coefficients may be in the same array as their state.
    fn cascade(&mut self, Strip { ty, channel, signal: x, .. }: &Strip) -> String {
        self.along_record(|this, stage| {
            let (fields, y) = (this.constant_size(3), this.name("y"));
            let array = this.new_array(*ty, &[channel.extent, stage.extent, Extent::of(fields)]);
            this.note_use(array, true);
            let [z, older, gain] = ["0", "1", "2"].map(|field| {
                this.element(array, &[channel.clone(), stage.clone(), Subscript::within(fields, field)]).text
            });
            let last = if this.chance(50) { format!("{gain} = -{gain};\n") } else { String::new() };
            format!(
                "{} {y} = {x} + {z};\n{z} = {older} - {y};\n{older} = {gain} - {x};\n{x} = {y};\n{last}",
                c_type(*ty)
            )
        })
    }

    /// Adds the signal to one bus, or to several.
    fn send(&mut self, Strip { ty, channel, frame, signal: x }: &Strip) -> String {
        if self.chance(30) {
            return format!("{} += {x};\n", self.target(*ty, std::slice::from_ref(frame)).text);
        }
        let length = self.pick(&[2, 3, 16]);
        let size = self.constant_size(length);
        self.over(size, Sweep::Whole, |this, bus| {
            let gain = this.source(*ty, &[channel.clone(), bus.plain()]);
            format!("{} += {gain} * {x};\n", this.target(*ty, &[frame.clone(), bus.plain()]).text)
        })
    }
}
