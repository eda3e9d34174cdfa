//! Loops that only the data can free, with bodies that are costly enough to be worth it.

use loopcast_ir::Scalar::{self, F32, F64, I32, I64, U32};

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Counter, Generator, Place};
use crate::call::c_type;

fn as_hash(text: &str, ty: Scalar) -> String {
    if ty.is_float() { format!("(uint32_t)({text} > 2)") } else { format!("(uint32_t){text}") }
}

impl Generator {
    /// A new variable that takes many cycles to compute from a `uint32_t`, and its code.
    fn churned(&mut self, seed: &str) -> (String, String) {
        let (Place { text: h, .. }, declaration) = self.variable(U32, seed);
        let round = format!("{h} = {h} / 7 + {h} % 13 * 2654435761u + 1;\n");
        let last = match self.random.u32(..8) {
            0 => format!("while ({h} % 4 == 3) {h} /= 4;\n"),
            1 => format!("{h} += 1000 / ({h} % 5 + 1);\n"),
            _ => String::new(),
        };
        (h, declaration + &round.repeat(self.random.usize(3..7)) + &removable(last))
    }

    /// Reads and writes of one array at several subscripts, some of which may depend on its values.
    pub(super) fn shared_array(&mut self) -> String {
        let (total, declaration) = self.variable(U32, "0");
        let sweep = |this: &mut Self| this.along(Sweep::Spread, |this, i| this.sharing_body(i, &total.text));
        let code = if self.chance(25) {
            let t = self.name("t");
            format!("for (int {t} = 0; {t} < 4; {t}++) {{\n{}}}\n", sweep(self))
        } else {
            sweep(self)
        };
        declaration + &code + &self.publish(&Place { rank: None, ..total })
    }

    fn sharing_body(&mut self, i: &Counter, total: &str) -> String {
        let (ty, size) = (self.ty(), if self.chance(80) { i.size } else { self.size() });
        self.limit(size, 1, i64::MAX);
        let (extent, length) = (Extent::of(size), self.signed_size(size));
        let array = self.new_array(ty, &[extent]);
        self.note_use(array, true);
        let mut subscripts: Vec<_> = (0..self.random.usize(1..4)).map(|_| self.indirect(i, size)).collect();
        let mut seed = format!("(uint32_t){}", self.value(I32, 1));
        let mut code = String::new();
        for _ in 0..self.random.u32(1..3) {
            for _ in 0..self.random.u32(..3) {
                let from = self.pick(&subscripts);
                seed += &format!(" + {}", as_hash(&self.element(array, &[from]).text, ty));
            }
            let (h, computing) = self.churned(&seed);
            code += &computing;
            if self.chance(12) {
                subscripts.push(Subscript::within(size, format!("{h} % (uint32_t){length}")));
            }
            for _ in 0..self.random.u32(1..3) {
                let to = self.pick(&subscripts);
                let (place, value) = (self.element(array, &[to]).text, format!("({})({h} % 16)", c_type(ty)));
                let store = format!("{place} {} {value};\n", self.pick(&["=", "=", "+=", "-="]));
                code += &removable(match self.random.u32(..10) {
                    0 => format!("if ({h} & 16) {store}"),
                    1 => format!("if {} {store}", self.condition(0)),
                    2 => format!("if ({value} < {place}) {place} = {value};\n"),
                    _ => store,
                });
            }
            code += &removable(match self.random.u32(..8) {
                0 => format!("{total} += {h};\n"),
                1 => format!("{total} = {total} * 3 + {h};\n"),
                2 => format!("{} = {h};\n", self.own_place(U32).text),
                _ => String::new(),
            });
            seed = h;
        }
        code
    }

    /// The neighbouring fields of elements that the data picks.
    pub(super) fn picked_fields(&mut self) -> String {
        self.along(Sweep::Spread, |this, i| {
            let (ty, fields) = (this.pick(&[I32, U32, F32, F64, I64]), this.random.i64(2..7));
            let row = Extent::of(this.constant_size(fields));
            let [from, to] = [false, true].map(|is_written| {
                let array = this.new_array(ty, &[Extent::of(i.size).padded(1), row]);
                this.note_use(array, is_written);
                array
            });
            let mut code = String::new();
            let ends = [(); 2].map(|()| this.indirect(i, i.size));
            let mut order = Vec::from_iter((0..fields).filter(|_| this.chance(90)));
            this.random.shuffle(&mut order);
            let is_scattered = this.chance(60);
            for field in order.into_iter().map(|field| Subscript::within(row.size, field.to_string())) {
                let [a, b] = ends.clone().map(|end| this.element(from, &[end, field.clone()]).text);
                for end in if is_scattered { ends.to_vec() } else { vec![i.plain()] } {
                    code += &removable(format!("{} += {a} - {b};\n", this.element(to, &[end, field.clone()]).text));
                }
            }
            code
        })
    }

    /// Links that are followed while they change.
    pub(super) fn changing_links(&mut self) -> String {
        self.along(Sweep::Spread, |this, i| {
            this.limit(i.size, 1, i64::MAX);
            let (extent, style) = (Extent::of(i.size).padded(1), this.pick(&[Style::Declared, Style::Flat]));
            let array = this.add_array(I32, &[extent], style, Contents::Subscripts(Extent::of(i.size)));
            this.note_use(array, true);
            let (link, length) = (this.arrays[array].name.clone(), this.signed_size(i.size));
            let (h, code) = this.churned(&format!("{link}[{link}[{}]] + {}", i.name, i.name));
            let to = this.pick(&[i.name.clone(), format!("{link}[{}]", i.name)]);
            format!("{code}{link}[{to}] = {h} % (uint32_t){length};\n")
        })
    }

    /// Running totals, in a variable or in memory, and loops that keep some of their elements.
    pub(super) fn prefix(&mut self) -> String {
        let (ty, kind) = (self.integer_type(), self.random.u32(..3));
        let first = if kind == 0 { "0".into() } else { self.literal(ty) };
        let (total, declaration) = self.variable(if kind == 0 { I32 } else { ty }, &first);
        let code = self.along(Sweep::Spread, |this, i| {
            let (x, sum) = (this.value(ty, 1), &total.text);
            if kind == 0 {
                let extent = Extent::of(i.size).padded(2);
                let place = this.target(ty, &[Subscript { text: format!("{sum}++"), extent }]);
                return format!("if {} {} = {x};\n", this.condition(1), place.text);
            }
            let operator = this.pick(&["+", "+", "^", "|", "*"]);
            if kind == 1 {
                let mut parts =
                    [format!("{sum} {operator}= {x};\n"), format!("{} = {sum};\n", this.own_place(ty).text)];
                this.random.shuffle(&mut parts);
                return parts.concat();
            }
            let [next, own] = [i.shifted(1), i.plain()];
            let array = this.new_array(ty, &[next.extent]);
            this.note_use(array, true);
            format!("{} = {} {operator} {x};\n", this.element(array, &[next]).text, this.element(array, &[own]).text)
        });
        declaration + &code + &self.publish(&Place { rank: None, ..total })
    }

    /// A loop that stops at a rare value, perhaps with work before that.
    pub(super) fn search(&mut self) -> String {
        let (found, declaration) = self.variable(I32, "-1");
        let code = self.along(Sweep::Spread, |this, i| {
            let (x, rarity) = (this.value(U32, 1), this.pick(&[3, 50, 200, 100_000]));
            let stop = format!("if (((uint32_t){x} * 2654435761u + (uint32_t){}) % {rarity} == 2)", i.name);
            let work = if this.chance(50) { this.statements() } else { String::new() };
            format!("{stop} {{\n{} = {};\nbreak;\n}}\n{work}", found.text, i.name)
        });
        declaration + &code + &self.publish(&Place { rank: None, ..found })
    }
}
