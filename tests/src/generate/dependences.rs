//! Loops that are just parallel, or just not.

use loopcast_ir::Scalar::I32;

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Counter, Generator, Place};

impl Generator {
    /// Statements that each write one array at some subscripts and read it at others, of which there are two lists.
    fn rewrite_in_place(&mut self, written: &[Subscript], read: &[Subscript]) -> String {
        let room = |(a, b): (&Subscript, &Subscript)| Extent {
            scale: a.extent.scale.max(b.extent.scale),
            other: a.extent.other.or(b.extent.other),
            pad: a.extent.pad.max(b.extent.pad),
            ..a.extent
        };
        let (ty, extents) = (self.ty(), written.iter().zip(read).map(room).collect::<Vec<_>>());
        let array = self.new_array(ty, &extents);
        self.note_use(array, true);
        let (to, from) = (self.element(array, written), self.element(array, read).text);
        let (x, other, to) = (self.value(ty, 1), self.own_place(ty).text, to.text);
        let statements = match self.random.u32(..8) {
            0 => [format!("{to} = {x};\n"), format!("{other} = {from};\n")],
            1 => [format!("{other} = {from};\n"), format!("{to} = {x};\n")],
            2 => [format!("{to} = {x};\n"), format!("{from} = {};\n", self.value(ty, 0))],
            3 => [format!("if {} {to} = {from} + 1;\n", self.condition(0)), String::new()],
            4 => {
                let (held, declaration) = self.variable(ty, &to);
                [format!("{declaration}{to} = {from};\n{from} = {};\n", held.text), String::new()]
            }
            _ => [format!("{to} {} {from} + {x};\n", self.pick(&["=", "=", "-="])), String::new()],
        };
        statements.map(removable).concat()
    }

    /// Two subscripts along one counter that may or may not meet.
    fn close_pair(&mut self, i: &Counter) -> [Subscript; 2] {
        let n = self.numbers[i.size].name.clone();
        let upper = Subscript { text: format!("{} + {n}", i.name), extent: Extent { scale: 2, ..i.plain().extent } };
        let mut pair = match self.random.u32(..12) {
            0 | 1 => [i.plain(), i.plain()],
            2 | 3 => [i.plain(), i.shifted(self.pick(&[-2, -1, 1, 1, 2, 3, 4, 7, 8, 15, 16, 17, 64]))],
            4 | 5 => [i.plain(), self.shifted_by_parameter(i)],
            6 => [i.strided(2, 0), i.strided(2, self.random.i64(1..4))],
            7 => [i.strided(self.random.i64(2..5), self.random.i64(0..3)), i.strided(self.random.i64(2..5), 1)],
            8 => [i.shifted(self.random.i64(0..2)), upper],
            9 => [i.plain(), self.reversed(i)],
            10 => [i.plain(), Subscript { text: self.pick(&["0".into(), format!("{} / 2", i.name)]), ..i.plain() }],
            _ => [self.shifted_by_parameter(i), self.shifted_by_parameter(i)],
        };
        self.random.shuffle(&mut pair);
        pair
    }

    pub(super) fn near_miss(&mut self) -> String {
        self.along(Sweep::Spread, |this, _| {
            let body = |this: &mut Self| {
                let pairs: Vec<_> = this.counters.clone().iter().map(|counter| this.close_pair(counter)).collect();
                let (written, read): (Vec<_>, Vec<_>) = pairs.into_iter().map(<(_, _)>::from).unzip();
                this.rewrite_in_place(&written, &read)
            };
            match this.random.u32(..10) {
                0..4 => this.along(Sweep::Spread, |this, _| body(this)),
                4 => this.rows_that_may_meet(),
                _ => body(this),
            }
        })
    }

    /// `a[y * pitch + x]`, where the pitch may be shorter than a row.
    fn rows_that_may_meet(&mut self) -> String {
        self.along(Sweep::Spread, |this, x| {
            let (y, ty) = (this.counters[this.counters.len() - 2].clone(), this.ty());
            let pitch = this.parameter("pitch", I32, super::Role::Bounded, 0, 20);
            let extent = Extent { scale: 20, other: Some(x.size), ..Extent::of(y.size) }.padded(1);
            let subscript = Subscript { text: format!("{} * {pitch} + {}", y.name, x.name), extent };
            let place = this.target(ty, &[subscript]);
            this.assignment(&place, 50)
        })
    }

    /// Triangular solves, eliminations, mirrors and closures.
    pub(super) fn in_place_matrix(&mut self) -> String {
        let (ty, size) = (self.ty(), self.size());
        let array = self.new_array(ty, &[Extent::of(size).padded(1); 2]);
        self.note_use(array, true);
        let (i, j, k) = (self.name("i"), self.name("j"), self.name("k"));
        let mut at = |row: &str, column: &str| {
            self.element(array, &[row, column].map(|text| Subscript::within(size, text))).text
        };
        let (ij, ji, ik, kj) = (at(&i, &j), at(&j, &i), at(&i, &k), at(&k, &j));
        let n = self.signed_size(size);
        let from = |counter: &str, start: &str, end: &str| {
            format!("for (int {counter} = {start}; {counter} < {end}; {counter}++)")
        };
        let (after_k, past_i) = (format!("{k} + 1"), format!("{i} + 1"));
        let (headers, statement) = match self.random.u32(..5) {
            0 => (
                vec![from(&i, "0", &n), from(&j, "0", &self.pick(&[i.clone(), past_i, n.clone()]))],
                format!("{ji} = {ij} + 1;\n"),
            ),
            1 => (
                vec![from(&k, "0", &n), from(&i, &after_k, &n), from(&j, &after_k, &n)],
                format!("{ij} -= {ik} * {kj};\n"),
            ),
            2 => (
                vec![from(&k, "0", &n), from(&i, "0", &n), from(&j, "0", &n)],
                format!("{ij} = MIN({ij}, {ik} + {kj});\n"),
            ),
            3 => (vec![from(&i, "0", &n), from(&j, &i, &n), from(&k, "0", &i)], format!("{ij} -= {ik} * {kj};\n")),
            _ => (vec![from(&i, "0", &n), from(&j, "0", &n), from(&k, &past_i, &n)], format!("{ij} += {kj};\n")),
        };
        self.nests.push(vec![size; headers.len()]);
        headers.iter().rfold(statement, |body, header| format!("{header} {{\n{body}}}\n"))
    }

    /// Stores at places that the data picks.
    pub(super) fn scatter(&mut self) -> String {
        self.along(Sweep::Spread, |this, i| {
            let size = if this.chance(70) { i.size } else { this.size() };
            let to = this.indirect(i, size);
            match this.random.u32(..5) {
                0 => {
                    let from = this.indirect(i, size);
                    this.rewrite_in_place(&[to], &[from])
                }
                1 if i.above >= 0 => {
                    this.limit(i.size, 1, i64::MAX);
                    let extent = Extent::of(i.size);
                    let array = this.add_array(I32, &[extent], Style::Declared, Contents::Subscripts(extent));
                    this.note_use(array, true);
                    format!("{0}[{1}] = {0}[{0}[{1}]];\n", this.arrays[array].name, i.name)
                }
                _ => {
                    let ty = this.ty();
                    let place = this.target(ty, &[to]);
                    this.statements() + &this.assignment(&place, 20)
                }
            }
        })
    }

    /// A second index that moves with the counter, always or only sometimes.
    pub(super) fn running_index(&mut self) -> String {
        let (ty, step) = (self.ty(), self.pick(&[1, 1, 2, 3]));
        let (index, declaration) = self.variable(I32, "0");
        let code = self.along(Sweep::Spread, |this, i| {
            let extent = Extent { scale: step, ..Extent::of(i.size) }.padded(2 * step);
            let place = this.target(ty, &[Subscript { text: index.text.clone(), extent }]);
            this.places.push(Place { rank: None, ..index.clone() });
            let mut parts = [this.assignment(&place, 20), removable(format!("{} += {step};\n", index.text))];
            this.random.shuffle(&mut parts);
            match this.random.u32(..4) {
                0 => format!("if {} {{\n{}}}\n", this.condition(0), parts.concat()),
                1 => this.scoped(Self::statements) + &parts.concat(),
                _ => parts.concat(),
            }
        });
        declaration + &code + &self.publish(&Place { rank: None, ..index })
    }
}
