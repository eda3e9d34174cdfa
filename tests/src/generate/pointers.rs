//! Pointers that move, and arrays that last from one nest to the next.

use loopcast_ir::Scalar::I32;

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Counter, Generator, Place, Role};
use crate::call::c_type;

impl Generator {
    fn steps(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        let (size, t) = (self.add_number("steps", I32, Role::Bounded, 0, 4), self.name("t"));
        let steps = self.numbers[size].name.clone();
        self.repeat(format!("for (int {t} = 0; {t} < {steps}; {t}++)"), size, |this| {
            this.places.push(Place { text: t, ty: I32, rank: None });
            body(this)
        })
    }

    /// Sibling nests that feed one another, over and over.
    pub(super) fn time_loop(&mut self) -> String {
        self.steps(|this| {
            let nest = |_| {
                this.begin_nest();
                this.budget = 1;
                let opaque = if this.chance(10) { removable("OPAQUE;\n") } else { String::new() };
                removable(this.choose(&[(5, Self::spread), (2, Self::stencil), (2, Self::reduction)])) + &opaque
            };
            (0..2).map(nest).collect()
        })
    }

    /// A time loop that reads one buffer, writes the other, and then swaps them or copies back.
    pub(super) fn swapped_buffers(&mut self) -> String {
        let (ty, count) = (self.ty(), self.random.usize(1..3));
        let (sizes, c) = (self.sizes(count), c_type(ty));
        let extents: Vec<Extent> = sizes.iter().map(|&size| Extent::of(size)).collect();
        let [old, new] = [0, 1].map(|_| self.add_array(ty, &extents, Style::Flat, Contents::Data));
        for array in [old, new] {
            (self.arrays[array].ever_written, self.arrays[array].restrict) = (true, false);
        }
        let loops: Vec<_> = sizes.iter().map(|&size| (size, Sweep::Interior(1))).collect();
        let sweep = |this: &mut Self, to: usize, from: usize, taps: usize| {
            this.nested(&loops, &mut |this, counters| {
                let mut tap = |array, reach: i64| {
                    let subscripts: Vec<_> =
                        counters.iter().map(|it| it.shifted(this.random.i64(-reach..=reach))).collect();
                    this.element(array, &subscripts).text
                };
                let sum: Vec<String> = (0..taps).map(|number| tap(from, number.min(1) as i64)).collect();
                format!("{} = {};\n", tap(to, 0), sum.join(" - "))
            })
        };
        let (a, b, held) = (self.arrays[old].name.clone(), self.arrays[new].name.clone(), self.name("held"));
        self.steps(|this| {
            let forth = sweep(this, new, old, 3);
            forth
                + &match this.random.usize(..4) {
                    taps @ (1 | 2) => sweep(this, old, new, taps),
                    _ => removable(format!("{c} *{held} = {a};\n{a} = {b};\n{b} = {held};\n")),
                }
        })
    }

    /// Pointers that step along with the loops, or in place of a counter.
    pub(super) fn walking_pointers(&mut self) -> String {
        let (ty, count, step) = (self.ty(), self.pick(&[1, 1, 2]), self.pick(&[1, 1, 1, 2, 3]));
        let (sizes, c) = (self.sizes(count), c_type(ty));
        sizes.iter().for_each(|&size| self.limit(size, 0, i64::MAX));
        let mut extents: Vec<Extent> = sizes.iter().map(|&size| Extent::of(size)).collect();
        let output = self.add_array(ty, &extents, Style::Flat, Contents::Data);
        extents[count - 1].scale = step;
        let input = self.add_array(ty, &extents, Style::Flat, Contents::Data);
        self.note_use(output, true);
        let (from, to, left) = (self.name("from"), self.name("to"), self.name("left"));
        let (a, b, n) =
            (self.arrays[input].name.clone(), self.arrays[output].name.clone(), self.numbers[sizes[0]].name.clone());
        let is_backwards = count == 1 && self.chance(20);
        let start = format!(
            "const {c} *{from} = {a};\n{c} *{to} = {b}{};\n",
            if is_backwards { format!(" + {n}") } else { String::new() }
        );
        let mut body = |this: &mut Self, _: &[Counter]| {
            this.places.extend((0..step).map(|at| Place { text: format!("{from}[{at}]"), ty, rank: None }));
            let place = if is_backwards { format!("*--{to}") } else { format!("*{to}++") };
            format!("{place} {} *{from} + {};\n{from} += {step};\n", this.pick(&["=", "=", "+="]), this.value(ty, 2))
        };
        let code = match self.random.u32(..4) {
            0 if count == 1 => {
                self.repeat(format!("size_t {left} = {n};\nwhile ({left}--)"), sizes[0], |this| body(this, &[]))
            }
            1 if count == 1 => {
                let header = format!("while ({from} {} {a} + {step} * {n})", self.pick(&["<", "!="]));
                self.repeat(header, sizes[0], |this| body(this, &[]))
            }
            _ => self.nested(&sizes.iter().map(|&size| (size, Sweep::Whole)).collect::<Vec<_>>(), &mut body),
        };
        start + &code + &removable(format!("{} = {to} - {b};\n", self.own_place(I32).text))
    }

    /// A pointer to each row, used directly or passed to a helper with a loop of its own.
    pub(super) fn row_pointers(&mut self) -> String {
        let (ty, sizes) = (self.ty(), self.sizes(2));
        self.limit(sizes[1], 1, i64::MAX);
        let arrays = [0, 1].map(|_| {
            let style = self.pick(&[Style::Flat, Style::Declared, Style::Rows]);
            self.add_array(ty, &[Extent::of(sizes[0]), Extent::of(sizes[1])], style, Contents::Data)
        });
        self.note_use(arrays[1], true);
        self.over(sizes[0], Sweep::Whole, |this, y| {
            let rows = [this.pick(&[y.plain(), this.reversed(y)]), y.plain()];
            let [a, b] =
                [0, 1].map(|at| this.element(arrays[at], &[rows[at].clone(), Subscript::within(sizes[1], "0")]).text);
            let (c, n) = (c_type(ty), this.numbers[sizes[1]].name.clone());
            if this.chance(40) {
                let name = this.global_name("mix");
                let body = "for (int k = 0; k < n; k++) {\nsum += from[k];\nto[k] += 2 * from[k];\n}\nreturn sum;\n";
                this.preamble += &removable(format!(
                    "static {c} {name}(int n, const {c} *from, {c} *to) {{\n{c} sum = 0;\n{body}}}\n"
                ));
                this.nests.push([&this.nest[..], &sizes[1..]].concat());
                let (sum, call) = this.variable(ty, &format!("{name}({n}, &{a}, &{b})"));
                return call + &this.publish(&sum);
            }
            let (from, to) = (this.name("from"), this.name("to"));
            let columns = this.over(sizes[1], Sweep::Interior(1), |this, x| {
                this.places.extend([-1, 1].map(|offset| Place {
                    text: format!("{from}[{}]", x.shifted(offset).text),
                    ty,
                    rank: None,
                }));
                this.statements() + &this.assignment(&Place { text: format!("{to}[{}]", x.name), ty, rank: None }, 20)
            });
            format!("const {c} *{from} = &{a};\n{c} *{to} = &{b};\n{columns}")
        })
    }

    /// Structs that are copied, or changed through a pointer.
    pub(super) fn whole_records(&mut self) -> String {
        self.along(Sweep::Spread, |this, i| {
            let (ty, extents) = (this.ty(), [i.plain().extent]);
            let style = this.record_style(ty, &extents);
            let Style::Records { name: tag, fields, .. } = style.clone() else { unreachable!("it is a record style") };
            let [from, to] = [0, 1].map(|_| this.add_array(ty, &extents, style.clone(), Contents::Data));
            this.note_use(to, true);
            let [from, to] = [from, to].map(|array| format!("{}[{}]", this.arrays[array].name, i.name));
            let r = this.name("r");
            let (start, member, end) = match this.chance(50) {
                true => (format!("struct {tag} {r} = {from};\n"), ".", format!("{to} = {r};\n")),
                false => (format!("struct {tag} *{r} = &{to};\n"), "->", String::new()),
            };
            let places: Vec<_> = fields
                .iter()
                .enumerate()
                .map(|(at, &ty)| Place { text: format!("{r}{member}m{at}"), ty, rank: Some(this.rank()) })
                .collect();
            this.places.extend(places.clone());
            start + &places.iter().take(3).map(|place| this.assignment(place, 60)).collect::<String>() + &end
        })
    }

    /// A local or file-scope array that one nest fills and the next reads.
    pub(super) fn temporary(&mut self) -> String {
        let (ty, count) = (self.ty(), self.random.usize(1..3));
        let (sizes, most) = (self.sizes(count), if count == 1 { 5000 } else { 140 });
        sizes.iter().for_each(|&size| self.limit(size, 1, most));
        let array = self.add_array(
            ty,
            &sizes.iter().map(|&size| Extent::of(size)).collect::<Vec<_>>(),
            Style::Own,
            Contents::Data,
        );
        self.note_use(array, true);
        let (c, largest) = (c_type(ty), format!("[{most}]").repeat(count));
        let declaration = match self.random.u32(..4) {
            0 | 1 => {
                self.arrays[array].name = self.global_name("shared");
                let storage = self.pick(&["static ", ""]);
                self.preamble += &removable(format!("{storage}{c} {}{largest};\n", self.arrays[array].name));
                String::new()
            }
            2 => format!("{}{c} {}{largest};\n", self.pick(&["static ", ""]), self.arrays[array].name),
            _ => self.arrays[array].declaration(&self.numbers) + ";\n",
        };
        let loops: Vec<_> = sizes.iter().map(|&size| (size, Sweep::Whole)).collect();
        let fill = self.nested(&loops, &mut |this, counters| {
            let place = this.element(array, &counters.iter().map(Counter::plain).collect::<Vec<_>>());
            format!("{} = {};\n", place.text, this.value(ty, 2))
        });
        self.begin_nest();
        self.arrays[array].hidden = false;
        self.note_use(array, false);
        let read = self.nested(&loops, &mut |this, counters| {
            let (offset, manner) = (this.random.i64(-1..=1), this.random.u32(..));
            let near =
                |it: &Counter| if offset == 0 { it.plain() } else { this.bordered(it, &offset.to_string(), manner) };
            let subscripts: Vec<_> = counters.iter().map(near).collect();
            let place = this.element(array, &subscripts);
            this.publish(&Place { rank: None, ..place }) + &this.statements()
        });
        declaration + &fill + &read
    }
}
