//! Reductions, and updates that only look like them.

use loopcast_ir::Scalar::{self, F64, I32, I64};

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::Extent;
use super::values::suffix;
use super::{Generator, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Sum,
    Count,
    Product,
    Bits,
    Extreme,
    /// `fmin` or `fmax`.
    LibraryExtreme,
    /// An extreme, and where it is.
    Best,
    /// The values of the last iteration that met a condition.
    Last,
    LookAlike,
}

struct Accumulator {
    kind: Kind,
    place: Place,
    /// What is set together with it.
    payload: Place,
}

impl Generator {
    /// One or two accumulators, the loops that update them, and stores of the results.
    pub(super) fn reduction(&mut self) -> String {
        let count = self.pick(&[1, 1, 1, 2]);
        let (accumulators, starts): (Vec<_>, String) = (0..count).map(|_| self.accumulator()).unzip();
        let mut code = starts + &self.reducing_loop(&accumulators);
        for Accumulator { kind, place, payload } in &accumulators {
            if *kind == Kind::LibraryExtreme {
                // The sign of a zero is not promised.
                code += &format!("{} += 0;\n", place.text);
            }
            code += &self.publish(place);
            if matches!(kind, Kind::Best | Kind::Last) {
                code += &self.publish(payload);
            }
        }
        code
    }

    fn accumulator(&mut self) -> (Accumulator, String) {
        use Kind::*;
        let kinds = [
            (30, Sum),
            (6, Count),
            (4, Product),
            (7, Bits),
            (12, Extreme),
            (4, LibraryExtreme),
            (14, Best),
            (7, Last),
            (10, LookAlike),
        ];
        let kind = self.weighted(&kinds);
        let ty = match kind {
            Count | Bits => self.integer_type(),
            LibraryExtreme => self.float_type(),
            _ => self.ty(),
        };
        let first = match self.random.u32(..10) {
            0..3 => self.value(ty, 0),
            3 | 4 if ty.is_float() && matches!(kind, Extreme | LibraryExtreme | Best) => {
                self.pick(&["INFINITY", "-INFINITY"]).into()
            }
            _ => if kind == Product { "1" } else { "0" }.to_owned(),
        };
        let (place, mut start) = if kind != LibraryExtreme && self.chance(20) {
            let place = self.own_place(ty);
            let start = if self.chance(50) { removable(format!("{} = {first};\n", place.text)) } else { String::new() };
            (place, start)
        } else {
            self.variable(ty, &first)
        };
        let payload_type = self.pick(&[I32, I32, I64, ty]);
        let (payload, declaration) = self.variable(payload_type, "-1");
        if matches!(kind, Best | Last | LookAlike) {
            start += &declaration;
        }
        (Accumulator { kind, place, payload }, start)
    }

    fn reducing_loop(&mut self, accumulators: &[Accumulator]) -> String {
        let (size, spreads) = (self.inner_size(), self.rank() < 3 && self.chance(30));
        self.over(size, if spreads { Sweep::Spread } else { Sweep::Fold }, |this, _| {
            if this.nest.len() < 3 && this.chance(20) {
                return this.reducing_loop(accumulators);
            }
            let mut code = match this.random.u32(..100) {
                0..20 => this.declaration(),
                20..27 => removable(this.exit()),
                27..40 if spreads => this.statements(),
                _ => String::new(),
            };
            for accumulator in accumulators {
                let update = removable(this.accumulate(accumulator));
                code += &match this.random.u32(..100) {
                    0..18 => removable(format!("if {} {{\n{update}}}\n", this.condition(1))),
                    // A second update may well be by another operation, and then it is no reduction.
                    18..24 => {
                        update
                            + &removable(format!("if {} {{\n{}}}\n", this.condition(0), this.accumulate(accumulator)))
                    }
                    _ => update,
                };
            }
            if spreads { code + &this.store() } else { code }
        })
    }

    /// A term that leaves most of an accumulator's information in place.
    fn term(&mut self, ty: Scalar) -> String {
        let depth = self.pick(&[0, 1, 1, 2]);
        if self.chance(50) { self.value(ty, depth) } else { self.load(ty) }
    }

    fn position(&mut self, ty: Scalar) -> String {
        let counter = self.counters[self.counters.len() - 1].clone();
        if self.chance(75) { self.fitted(&counter.name, counter.ty, ty) } else { self.value(ty, 1) }
    }

    fn accumulate(&mut self, Accumulator { kind, place, payload }: &Accumulator) -> String {
        let (s, ty, at) = (&place.text, place.ty, &payload.text);
        let (x, beats) = (self.term(ty), self.pick(&["<", ">", "<=", ">="]));
        let (candidate, declaration) = self.variable(ty, &x);
        let v = &candidate.text;
        match kind {
            Kind::Sum => {
                let y = self.term(ty);
                self.pick(&[
                    format!("{s} += {x};\n"),
                    format!("{s} += {x} * {y};\n"),
                    format!("{s} -= {x};\n"),
                    format!("{s} = {x} + {s};\n"),
                    format!("{s} = {s} + {x} - {y};\n"),
                ])
            }
            Kind::Count if self.chance(50) => format!("{s} += {};\n", self.condition(1)),
            Kind::Count => format!("if {} {s}{};\n", self.condition(1), self.pick(&["++", "--"])),
            Kind::Product if ty.is_float() => {
                let factor = if self.demands.whole_floats { "-1" } else { "-1.01f" };
                format!("{s} *= {} ? {factor} : 1;\n", self.condition(0))
            }
            Kind::Product => format!("{s} *= {x} | 1;\n"),
            Kind::Bits => {
                let test = self.condition(0);
                self.pick(&[
                    format!("{s} ^= {x};\n"),
                    format!("{s} |= {x} & {x} >> 3;\n"),
                    format!("{s} &= {x} | {x} << 1;\n"),
                    format!("{s} = {s} || {test};\n"),
                    format!("if {test} {s} = 1;\n"),
                ])
            }
            Kind::Extreme => self.pick(&[
                format!("{declaration}if ({v} {beats} {s}) {s} = {v};\n"),
                format!("{declaration}{s} = {v} {beats} {s} ? {v} : {s};\n"),
                format!("{declaration}{s} = {s} {beats} {v} ? {s} : {v};\n"),
                format!("if ({x} {beats} {s}) {s} = {x};\n"),
            ]),
            Kind::LibraryExtreme => format!("{s} = {}{}({s}, {x});\n", self.pick(&["fmin", "fmax"]), suffix(ty)),
            Kind::Best => {
                let i = self.position(payload.ty);
                declaration
                    + &self.pick(&[
                        format!("if ({v} {beats} {s}) {{\n{s} = {v};\n{at} = {i};\n}}\n"),
                        format!("if ({s} {beats} {v}) {{\n{at} = {i};\n{s} = {v};\n}}\n"),
                        format!("{at} = {v} {beats} {s} ? {i} : {at};\n{s} = {v} {beats} {s} ? {v} : {s};\n"),
                    ])
            }
            Kind::Last => {
                format!("if {} {{\n{s} = {x};\n{at} = {};\n}}\n", self.condition(1), self.position(payload.ty))
            }
            Kind::LookAlike => declaration + &self.look_alike(place, v, payload),
        }
    }

    fn look_alike(&mut self, place: &Place, v: &str, payload: &Place) -> String {
        let (s, at) = (&place.text, &payload.text);
        match self.random.u32(..12) {
            0 => format!("{s} = {v} - {s};\n"),
            1 => format!("{s} = {s} * {} + {v};\n", if place.ty.is_float() { "-1" } else { "31" }),
            2 => format!("{s} += {v};\n{} = {s};\n", self.own_place(place.ty).text),
            3 => format!("if ({s} < 100) {s} += {v};\n"),
            4 => format!("{s} = MIN({s} + {v}, 100);\n"),
            5 => format!("if ({v} > {s}) {s} = {v} + 1;\n"),
            6 => format!("if (!({v} <= {s})) {s} = {v};\n"),
            7 => {
                format!("if ({v} > {s}) {{\n{s} = {v};\n{at} += 1;\n}}\n{} = {at};\n", self.own_place(payload.ty).text)
            }
            8 => format!("{s} = {} ? 0 : {s} + {v};\n", self.condition(0)),
            9 => format!("{} = {s};\n{s} = {v};\n", self.own_place(place.ty).text),
            // Each step is cut to the accumulator's type.
            10 if place.ty.is_int() => format!("{s} = ({s} & 63) + ({v} & 3) * 0.75;\n"),
            10 => format!("{s} += {};\n", self.value(F64, 1)),
            _ => format!("{s} += {s} + {v};\n"),
        }
    }

    /// Updates of an array at places that the data picks.
    pub(super) fn histogram(&mut self) -> String {
        let update = |this: &mut Self, counter: &_| {
            let (ty, size) = (if this.chance(70) { this.integer_type() } else { this.ty() }, this.size());
            let bin = if this.chance(60) { this.hashed() } else { this.indirect(counter, size) };
            let mut subscripts = vec![bin];
            if this.chance(20) {
                let row = if this.chance(50) { this.counters[0].plain() } else { this.hashed() };
                subscripts.insert(0, row);
            }
            let extents: Vec<Extent> = subscripts.iter().map(|subscript| subscript.extent).collect();
            let style = this.pick(&[Style::Flat, Style::Declared]);
            let array = this.add_array(ty, &extents, style, Contents::Data);
            this.note_use(array, true);
            let (bin, x) = (this.element(array, &subscripts).text, this.term(ty));
            let update = match this.random.u32(..10) {
                0..4 => format!("{bin}++;\n"),
                4 if ty.is_int() => format!("{bin} {} {x};\n", this.pick(&["|=", "^=", "&="])),
                5 => format!("{bin} = MAX({bin}, {x});\n"),
                8 => format!("if ({x} {} {bin}) {bin} = {x};\n", this.pick(&["<", ">", ">="])),
                6 => format!("if ({bin} < 100) {bin} += 1;\n"),
                7 if this.chance(40) => format!("{} = {bin}++;\n", this.own_place(ty).text),
                _ => format!("{bin} += {x};\n"),
            };
            let update = if this.chance(25) { format!("if {} {{\n{update}}}\n", this.condition(1)) } else { update };
            removable(update) + &if this.chance(20) { this.block() } else { String::new() }
        };
        self.along(Sweep::Spread, |this, counter| {
            if this.chance(30) { this.along(Sweep::Spread, update) } else { update(this, counter) }
        })
    }
}
