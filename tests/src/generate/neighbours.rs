//! Nests in which each element needs those around it: wavefronts, factorisations, triangles and stencils in time.

use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::{Generator, Size, plus};

/// How far a subscript strays from its counter, at most.
const REACH: i64 = 2;

/// Square arrays with a margin of [`REACH`] on each side, and their length without it.
struct Squares {
    arrays: [usize; 2],
    size: Size,
    n: String,
}

impl Generator {
    pub(super) fn neighbours(&mut self) -> String {
        let (ty, size) = (self.ty(), self.size());
        self.limit(size, 0, 300);
        let arrays = [0, 1].map(|_| self.new_array(ty, &[Extent::of(size).padded(2 * REACH); 2]));
        arrays.iter().for_each(|array| self.note_use(*array, true));
        let squares = Squares { arrays, size, n: self.signed_size(size) };
        let shapes = [Self::wavefront, Self::wavefront, Self::factorisation, Self::triangle, Self::steps_in_place];
        self.pick(&shapes)(self, &squares)
    }

    /// An element that is `strays` at most from a row and a column.
    fn near(&mut self, it: &Squares, array: usize, places: [&str; 2], strays: i64) -> String {
        let at = places.map(|place| Subscript::within(it.size, plus(place, REACH + self.random.i64(-strays..=strays))));
        self.element(it.arrays[array], &at).text
    }

    fn counting(
        &mut self,
        it: &Squares,
        [from, to]: [&str; 2],
        body: impl FnOnce(&mut Self, &str) -> String,
    ) -> String {
        let i = self.name("i");
        let header = match self.chance(8) {
            true => format!("for (int {i} = {to} - 1; {i} >= {from}; {i}--)"),
            false => format!("for (int {i} = {from}; {i} < {to}; {i}++)"),
        };
        self.repeat(header, it.size, |this| body(this, &i))
    }

    /// A range of columns: all, or those on one side of a row's own.
    fn columns_for(&mut self, it: &Squares, i: &str) -> [String; 2] {
        let (zero, n, next) = (String::from("0"), it.n.clone(), format!("{i} + 1"));
        self.pick(&[
            [zero.clone(), n.clone()],
            [zero.clone(), i.into()],
            [zero, next.clone()],
            [i.into(), n.clone()],
            [next, n],
        ])
    }

    fn wavefront(&mut self, it: &Squares) -> String {
        self.counting(it, ["0", &it.n], |this, i| {
            let sweep = |this: &mut Self, number: usize| {
                let array = usize::from(number > 0 && this.chance(80));
                if number > 0 && this.chance(50) {
                    let column = this.pick(&["-1", "-1", "0", &it.n, i]);
                    return removable(format!(
                        "{} += {};\n",
                        this.near(it, 0, [i, column], 0),
                        this.near(it, 1, [i, column], 1)
                    ));
                }
                let [from, to] = if this.chance(60) { ["0".into(), it.n.clone()] } else { this.columns_for(it, i) };
                this.counting(it, [&from, &to], |this, j| {
                    let row = if this.chance(8) { "0" } else { i };
                    let [own, a, b] = [0, 1, REACH].map(|strays| this.near(it, array, [row, j], strays));
                    let (left, other) =
                        (this.near(it, 0, [row, &format!("{j} - 1")], 0), this.near(it, 1 - array, [i, j], 1));
                    format!("{own} = {a} - {left} + ({b} < {other} ? 1 : {other});\n")
                })
            };
            let mut sweeps = Vec::from_iter((0..this.pick(&[1, 1, 2, 3])).map(|number| sweep(this, number)));
            this.random.shuffle(&mut sweeps);
            sweeps.concat()
        })
    }

    /// Sums over what earlier rows and columns have become.
    fn factorisation(&mut self, it: &Squares) -> String {
        self.counting(it, ["0", &it.n], |this, i| {
            let has_both_sides = this.chance(60);
            let sweep = |this: &mut Self, [from, to]: [&str; 2], is_left: bool| {
                this.counting(it, [from, to], |this, j| {
                    let (own, strays) = (this.near(it, 0, [i, j], 0), i64::from(this.chance(10)));
                    let (held, start) = this.variable(this.arrays[it.arrays[0]].element, &own);
                    let sum = if this.chance(50) { own.clone() } else { held.text };
                    let end = if is_left != this.chance(12) { j } else { this.pick(&[i, i, i, i, i, &it.n]) };
                    let first = this.pick(&["0", "0", "0", "1"]);
                    let terms = this.counting(it, [first, end], |this, k| {
                        let across = if has_both_sides != this.chance(10) { [k, j] } else { [j, k] };
                        let array = usize::from(this.chance(15));
                        format!(
                            "{sum} -= {} * {};\n",
                            this.near(it, 0, [i, k], strays),
                            this.near(it, array, across, strays)
                        )
                    });
                    start + &terms + &format!("{own} = {sum} - {};\n", this.near(it, 0, [j, j], 0))
                })
            };
            sweep(this, ["0", i], true) + &if has_both_sides { sweep(this, [i, &it.n], false) } else { String::new() }
        })
    }

    /// Half of a product, whose rows are independent.
    fn triangle(&mut self, it: &Squares) -> String {
        self.counting(it, ["0", &it.n], |this, i| {
            let [from, to] = this.columns_for(it, i);
            let first = if this.chance(30) { format!("{} = 1;\n", this.near(it, 0, [i, i], 0)) } else { String::new() };
            let term = |this: &mut Self, j: &str, k: &str| {
                let across = if this.chance(50) { [k, j] } else { [j, k] };
                let (own, a, b) =
                    (this.near(it, 0, [i, j], 0), this.near(it, 1, [i, k], 1), this.near(it, 1, across, 1));
                format!("{own} += {a} * {b};\n")
            };
            let (columns, terms) = ([&*from, &to], ["0", &it.n]);
            first
                + &match this.chance(50) {
                    true => this.counting(it, columns, |this, j| this.counting(it, terms, |this, k| term(this, j, k))),
                    false => this.counting(it, terms, |this, k| this.counting(it, columns, |this, j| term(this, j, k))),
                }
        })
    }

    /// A time loop whose sweeps write two arrays in turn, with a boundary between them.
    fn steps_in_place(&mut self, it: &Squares) -> String {
        let (t, length) = (self.name("t"), self.pick(&[2, 3, 7]));
        let (steps, is_flat) = (self.constant_size(length), self.chance(65));
        self.repeat(format!("for (int {t} = 0; {t} < {length}; {t}++)"), steps, |this| {
            let sweep = |this: &mut Self, to: usize| {
                let point = |this: &mut Self, at: [&str; 2], reach: i64| {
                    let from = if this.chance(5) { to } else { 1 - to };
                    let (own, a, b) =
                        (this.near(it, to, at, 0), this.near(it, from, at, 1), this.near(it, from, at, reach));
                    format!("{own} = {a} - {b} + {t};\n")
                };
                let edge = this.pick(&["0".into(), "-1".into(), it.n.clone()]);
                let boundary =
                    if this.chance(30) { removable(point(this, [&edge, "0"], REACH - 1)) } else { String::new() };
                let start = this.pick(&["0", "1"]);
                boundary
                    + &this.counting(it, [start, &it.n], |this, i| match is_flat {
                        true => point(this, [i, "0"], REACH),
                        false => this.counting(it, ["0", &it.n], |this, j| point(this, [i, j], REACH)),
                    })
            };
            (0..this.random.usize(2..4)).map(|number| sweep(this, number % 2)).collect()
        })
    }
}
