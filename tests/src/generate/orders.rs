//! Nests that are only parallel in another order, and idioms that must be rewritten before they are parallel at all.

use loopcast_ir::Scalar::{self, I32, U64};

use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::values::suffix;
use super::{Counter, Generator, Place};
use crate::call::c_type;

impl Generator {
    pub(super) fn rearranged(&mut self) -> String {
        self.choose(&[
            (4, Self::costly_sum),
            (4, Self::mixed_parts),
            (3, Self::columns),
            (2, Self::pivoting),
            (3, Self::extremes),
            (2, Self::delays),
            (3, Self::adjacent_sweeps),
            (2, Self::flat_index),
            (2, Self::local_record),
        ])
    }

    /// A value that is worth computing in parallel.
    fn costly(&mut self, ty: Scalar) -> String {
        let (x, y) = (self.load(ty), self.value(ty, 1));
        match self.random.u32(..3) {
            _ if self.demands.whole_floats || ty.is_int() => format!("({x} * {y} + {})", self.value(ty, 2)),
            0 => format!("({y} / (1 + {x} * {x}))"),
            _ => format!("({}{}({x}) + {y})", self.pick(&["sin", "tanh", "cbrt"]), suffix(ty)),
        }
    }

    /// Floating-point sums of such values, some of them skipped, in one or two loops.
    fn costly_sum(&mut self) -> String {
        let ty = self.float_type();
        let (sums, starts): (Vec<Place>, String) = (0..self.random.usize(1..3))
            .map(|_| if self.chance(20) { (self.own_place(ty), String::new()) } else { self.variable(ty, "-0.0") })
            .unzip();
        let update = |this: &mut Self| {
            let (s, wide) = (this.pick(&sums).text, if this.demands.whole_floats { ty } else { this.float_type() });
            let x = this.costly(wide);
            let update =
                this.pick(&[format!("{s} += {x};\n"), format!("{s} -= {x};\n"), format!("{s} = {x} + {s} - 1;\n")]);
            removable(if this.chance(35) { format!("if {} {update}", this.condition(0)) } else { update })
        };
        let code = self.along(Sweep::Spread, |this, _| {
            let part = |_| match this.random.u32(..6) {
                0 => this.store(),
                1 | 2 => this.along(Sweep::Fold, |this, _| update(this)),
                _ => update(this),
            };
            [0, 1].map(part).concat()
        });
        starts + &code + &sums.iter().map(|sum| self.publish(sum)).collect::<String>()
    }

    /// A body of which one part is parallel, another is a recurrence, and a third is parallel along its own loop.
    fn mixed_parts(&mut self) -> String {
        let (ty, sizes) = (self.ty(), self.sizes(2));
        let (state, start) = self.variable(ty, "1");
        let s = &state.text;
        let code = self.over(sizes[0], Sweep::Spread, |this, i| {
            let (mut code, mut last) = (String::new(), s.clone());
            let own = this.target(ty, &[i.plain()]).text;
            for _ in 0..this.random.usize(2..5) {
                code += &match this.random.u32(..7) {
                    0 => removable(format!("{s} = {} - {s};\n", this.pick(&[&last, &own]))),
                    1 => removable(format!("{s} = {} - {s};\n", this.costly(ty))),
                    2 => removable(format!("{own} = {} + {last};\n", this.costly(ty))),
                    3 => this.over(sizes[1], Sweep::Fold, |this, j| {
                        let x = this.source(ty, &[i.plain(), j.plain()]);
                        let across = format!("{} += {x} * {last};\n", this.target(ty, &[j.plain()]).text);
                        removable(across) + &if this.chance(40) { format!("{own} += {x};\n") } else { String::new() }
                    }),
                    4 => {
                        let (sum, start) = this.variable(ty, "0");
                        last.clone_from(&sum.text);
                        start + &this.over(sizes[1], Sweep::Fold, |this, _| format!("{last} += {};\n", this.load(ty)))
                    }
                    5 => {
                        last.clone_from(&own);
                        removable(format!("{own} += {s};\n"))
                    }
                    _ => {
                        let (value, declaration) = this.costly_variable(ty, &last);
                        last = value.text;
                        declaration
                    }
                };
            }
            code
        });
        start + &code + &self.publish(&state)
    }

    fn costly_variable(&mut self, ty: Scalar, plus: &str) -> (Place, String) {
        let value = self.costly(ty);
        self.variable(ty, &format!("{value} + {plus}"))
    }

    /// A sequential loop over rows, around a parallel one over columns.
    fn columns(&mut self) -> String {
        let ty = self.ty();
        let (total, start) = self.variable(ty, "0");
        let code = self.along(Sweep::Fold, |this, row| {
            let first = this.value(ty, 1);
            let (weight, mut code) = this.variable(ty, &first);
            let (w, s) = (&weight.text, &total.text);
            code += &match this.random.u32(..12) {
                0 => format!("{s} += {w};\n"),
                1 => format!("{w} += {s};\n"),
                2 | 3 => format!("if {} ", this.condition(0)),
                _ => String::new(),
            };
            code + "{\n"
                + &this.along(Sweep::Spread, |this, column| {
                    let x = this.source(ty, &[row.plain(), column.plain()]);
                    let to = this.target(ty, &[column.plain()]).text;
                    let extra = [format!("{s} += {x};\n"), format!("{w} += 1;\n"), format!("{s} = {x};\n")];
                    let extra = if this.chance(30) { removable(this.pick(&extra)) } else { String::new() };
                    this.pick(&[format!("{to} += {w} * {x};\n"), format!("{to} = {x} - {to};\n")]) + &extra
                })
                + "}\n"
        });
        start + &code + &self.publish(&total)
    }

    /// Every element or row is changed by one of them, which is itself changed on the way.
    fn pivoting(&mut self) -> String {
        let (ty, size) = (self.ty(), self.size());
        self.limit(size, 1, i64::MAX);
        let array = self.new_array(ty, &[Extent::of(size).padded(1); 2]);
        self.note_use(array, true);
        let n = self.signed_size(size);
        let pivot =
            Subscript::within(size, self.pick(&["0".into(), format!("{n} / 2"), format!("{n} - 1"), n.clone()]));
        self.nested(&[(size, Sweep::Spread); 2], &mut |this, counters| {
            let [i, j] = [2, 1].map(|back| counters[counters.len() - back].plain());
            let mut at = |row: &Subscript, column: &Subscript| this.element(array, &[row.clone(), column.clone()]).text;
            let (own, above, beside) = (at(&i, &j), at(&pivot, &j), at(&i, &pivot));
            this.pick(&[format!("{own} += {above};\n"), format!("{own} = {above} - {beside} + 1;\n")])
        })
    }

    /// The least and greatest together, and the place of one without its value.
    fn extremes(&mut self) -> String {
        let (ty, size, by_place) = (self.ty(), self.size(), self.chance(50));
        let array = self.new_array(ty, &[Extent::of(size).padded(1)]);
        self.note_use(array, false);
        self.limit(size, 0, i64::MAX);
        let firsts = if by_place { ["0".into(), "0".into()] } else { [self.value(ty, 0), self.value(ty, 0)] };
        let held = if by_place { self.pick(&[I32, I32, U64]) } else { ty };
        let [(a, start_a), (b, start_b)] = firsts.map(|first| self.variable(held, &first));
        let code = self.over(size, Sweep::Fold, |this, i| {
            let (a, b, x) = (&a.text, &b.text, this.element(array, &[i.plain()]).text);
            let [beats, other] = [0, 1].map(|_| this.pick(&["<", ">", "<", ">", "<=", ">="]));
            match by_place {
                true => format!(
                    "if ({x} {beats} {}) {a} = {};\n",
                    this.element(array, &[Subscript::within(size, a)]).text,
                    i.name
                ),
                false => format!("if ({x} {beats} {a}) {a} = {x};\nelse if ({x} {other} {b}) {b} = {x};\n"),
            }
        });
        start_a + &start_b + &code + &self.publish(&a) + &self.publish(&b)
    }

    /// Values and subscripts that are kept from one or two iterations before.
    fn delays(&mut self) -> String {
        let (ty, size) = (self.ty(), self.size());
        self.limit(size, 0, i64::MAX);
        let first = self.value(ty, 0);
        let [(near, start_near), (far, start_far)] = [0, 1].map(|_| self.variable(ty, &first));
        let (before, start_before) = self.variable(I32, "0");
        let code = self.over(size, Sweep::Spread, |this, i| {
            let (near, far, before) = (&near.text, &far.text, &before.text);
            let to = this.target(ty, &[i.plain()]).text;
            let x = if this.chance(20) { to.clone() } else { this.load(ty) };
            let earlier = this.source(ty, &[Subscript { text: before.clone(), extent: Extent::of(size).padded(1) }]);
            let mut parts = [
                format!("{to} = {near} - {far} + {earlier};\n"),
                format!("{far} = {near};\n"),
                format!("{near} = {x};\n"),
                format!("{before} = {};\n", i.name),
            ];
            if this.chance(30) {
                this.random.shuffle(&mut parts);
            }
            parts.map(removable).concat()
        });
        start_near + &start_far + &start_before + &code + &self.publish(&far) + &self.publish(&before)
    }

    /// Loops over one range, each of which reads what another writes, at the same place or the next.
    fn adjacent_sweeps(&mut self) -> String {
        let (ty, size) = (self.ty(), self.size());
        let arrays = [0, 1, 2].map(|_| self.new_array(ty, &[Extent::of(size).padded(1)]));
        arrays.iter().for_each(|array| self.note_use(*array, true));
        self.limit(size, 0, i64::MAX);
        let (total, mut code) = self.variable(ty, "0");
        for _ in 0..self.random.usize(2..5) {
            let i = Counter { name: self.name("i"), ty: I32, size, below: 0, above: 0, spreads: true };
            let header = format!("for (int {0} = 0; {0} < {1}; {0}++)", i.name, self.signed_size(size));
            code += &self.repeat(header, size, |this| {
                let [to, x, y] = [0, 0, i64::from(this.chance(15))].map(|shift| {
                    let array = this.pick(&arrays);
                    this.element(array, &[i.shifted(shift)]).text
                });
                match this.random.u32(..8) {
                    0 => format!("{} += {x};\n", total.text),
                    1 => format!("{to} = {x} + {};\n", total.text),
                    _ => format!("{to} = {x} - {y} + 1;\n"),
                }
            });
        }
        code + &self.publish(&total)
    }

    /// One loop over rows and columns, which it finds by division.
    fn flat_index(&mut self) -> String {
        let (ty, sizes, i) = (self.ty(), self.sizes(2), self.name("i"));
        sizes.iter().for_each(|size| self.limit(*size, 0, 2000));
        let [h, w] = [0, 1].map(|at| self.signed_size(sizes[at]));
        let header = format!("for (int {i} = 0; {i} < {h} * {w}{}; {i}++)", self.pick(&["", "", " - 1", " / 2"]));
        self.nests.push(sizes.clone());
        self.repeat(header, sizes[0], |this| {
            let mut at =
                [Subscript::within(sizes[0], format!("{i} / {w}")), Subscript::within(sizes[1], format!("{i} % {w}"))];
            let x = this.source(ty, &at);
            at.rotate_left(this.random.usize(..2));
            format!("{} += {x} + {i} % {w};\n", this.target(ty, &at).text)
        })
    }

    /// A struct that lives within an iteration, and is copied and passed by address.
    fn local_record(&mut self) -> String {
        let (ty, tag, swap) = (self.ty(), self.global_name("pair"), self.global_name("swapped"));
        let element = c_type(ty);
        self.preamble += &format!(
            "struct {tag} {{ {element} a, b[2]; }};\n\
             static struct {tag} {swap}(const struct {tag} *it) {{ return (struct {tag}){{it->b[1], {{it->a}}}}; }}\n"
        );
        self.along(Sweep::Spread, |this, _| {
            let (r, x, y) = (this.name("r"), this.value(ty, 1), this.value(ty, 1));
            let mut code = format!("struct {tag} {r} = {{{x}, {{1, {y}}}}};\n");
            code += &removable(format!("if {} {r} = {swap}(&{r});\n", this.condition(0)));
            let field = if this.chance(20) { format!("b[{}]", this.condition(0)) } else { "b[0]".into() };
            code += &this.along(Sweep::Fold, |this, _| format!("{r}.{field} += {};\n", this.load(ty)));
            code + &format!("{} = {r}.a - {r}.b[0];\n", this.own_place(ty).text)
        })
    }
}
