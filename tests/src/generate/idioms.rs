//! The shapes that optimisers look for, each with variations that make an optimisation wrong or only just right.

use loopcast_ir::Scalar::{self, I32, U8};

use super::arrays::{Contents, Style};
use super::loops::Sweep;
use super::marks::removable;
use super::subscripts::{Extent, Subscript};
use super::values::suffix;
use super::{Counter, Generator, Place, Role, Size};

impl Generator {
    /// Loops along the sizes, in the given order, around a body that gets all their counters.
    pub(super) fn nested(
        &mut self,
        loops: &[(Size, Sweep)],
        body: &mut dyn FnMut(&mut Self, &[Counter]) -> String,
    ) -> String {
        match loops.split_first() {
            Some((&(size, sweep), rest)) => self.over(size, sweep, |this, _| this.nested(rest, body)),
            None => body(self, &self.counters.clone()),
        }
    }

    /// So many sizes, which differ more often than not.
    pub(super) fn sizes(&mut self, count: usize) -> Vec<Size> {
        let outside = self.nest.len();
        for _ in 0..count {
            let size = self.size();
            self.nest.push(size);
        }
        self.nest.split_off(outside)
    }

    /// A type that sums of `element` are often kept in.
    fn sum_type(&mut self, element: Scalar) -> Scalar {
        if element.bits() < 32 && self.chance(85) { I32 } else { element }
    }

    /// Stores a finished sum, as it is or after some last arithmetic.
    fn finish(&mut self, sum: &Place, element: Scalar) -> String {
        let (s, to) = (&sum.text, self.own_place(element).text);
        self.places.push(sum.clone());
        removable(match self.random.u32(..10) {
            0..2 if sum.ty.is_int() => format!("{to} = ({s} + 8) >> 4;\n"),
            2 if sum.ty.is_int() => format!("{to} = clamp({s} / 9, 0, 255);\n"),
            3 => format!("{to} = {s} > 0 ? {s} : 0;\n"),
            4 => format!("{to} = {} * {s} + {} * {to};\n", self.value(sum.ty, 0), self.literal(sum.ty)),
            5 => self.block(),
            _ => format!("{to} = {s};\n"),
        })
    }

    /// A weighted sum of neighbours, in one to three dimensions and perhaps along channels.
    pub(super) fn stencil(&mut self) -> String {
        let (element, radius) = (if self.chance(30) { U8 } else { self.ty() }, self.pick(&[1, 1, 2]));
        let dimensions = self.pick(&[1, 2, 2, 2, 3]);
        let sweep = if self.chance(35) { Sweep::Interior(radius) } else { Sweep::Whole };
        let mut loops: Vec<_> = self.sizes(dimensions).into_iter().map(|size| (size, sweep)).collect();
        if dimensions < 3 && self.chance(35) {
            loops.push((self.small_size(), Sweep::Whole));
        }
        let outside = self.counters.len();
        self.nested(&loops, &mut |this, counters| {
            let (space, channel) = counters[outside..].split_at(dimensions);
            let plain: Vec<_> = counters[outside..].iter().map(|it| Subscript::within(it.size, &it.name)).collect();
            let array = this.array_for(element, &plain, false);
            let ty = this.sum_type(element);
            let (sum, start) = this.variable(ty, "0");
            let taps = match dimensions < 3 && this.chance(60) {
                true => this.window(array, &sum, space, channel, radius),
                false => this.listed_taps(array, &sum, space, channel, radius),
            };
            start + &taps + &this.finish(&sum, element)
        })
    }

    /// Loops over a square of neighbours.
    fn window(&mut self, array: usize, sum: &Place, space: &[Counter], channel: &[Counter], radius: i64) -> String {
        let (manner, side) = (self.random.u32(..9), self.constant_size(2 * radius + 1));
        let (mut headers, mut outside, mut subscripts, mut weights) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let reach =
            if self.chance(15) { self.parameter("reach", I32, Role::Bounded, 0, radius) } else { radius.to_string() };
        for counter in space {
            let d = self.name("d");
            let at = format!("{} + {d}", counter.signed());
            headers.push(format!("for (int {d} = -{reach}; {d} <= {reach}; {d}++)"));
            weights.push(Subscript::within(side, format!("{d} + {radius}")));
            if counter.below < radius && manner >= 6 {
                outside.push(format!("{at} < 0 || {at} >= {}", self.signed_size(counter.size)));
            }
            let is_safe = counter.below >= radius || manner >= 6;
            subscripts.push(if is_safe {
                Subscript::within(counter.size, at)
            } else {
                self.bordered(counter, &d, manner)
            });
        }
        subscripts.extend(channel.iter().map(Counter::plain));
        let (s, x) = (&sum.text, self.element(array, &subscripts).text);
        let update = match self.random.u32(..6) {
            0 => format!("{s} += {x};\n"),
            1 => format!("{s} = MAX({s}, {x});\n"),
            2 => format!("{s} += {} * {x};\n", self.source(sum.ty, &weights)),
            _ => format!(
                "{s} += {}{x};\n",
                weights.chunks(1).map(|it| self.source(sum.ty, it) + " * ").collect::<String>()
            ),
        };
        let body = match outside.join(" || ") {
            test if test.is_empty() => update,
            test if manner == 6 => format!("if (!({test})) {update}"),
            test => format!("if ({test}) continue;\n{update}"),
        };
        self.nests.push([self.nest.clone(), vec![side; space.len()]].concat());
        removable(headers.iter().rfold(body, |body, header| format!("{header} {{\n{body}}}\n")))
    }

    /// Neighbours written out one by one.
    fn listed_taps(
        &mut self,
        array: usize,
        sum: &Place,
        space: &[Counter],
        channel: &[Counter],
        radius: i64,
    ) -> String {
        let (manner, mut code, mut space) = (self.random.u32(..), String::new(), space.to_vec());
        if space[0].below < radius && channel.is_empty() && self.may_continue && self.chance(40) {
            for counter in &mut space {
                let (i, n) = (counter.signed(), self.signed_size(counter.size));
                code += &format!("if ({i} < {radius} || {i} >= {n} - {radius}) continue;\n");
                (counter.below, counter.above) = (radius, radius);
            }
        }
        for _ in 0..self.random.usize(2..7) {
            let tap = |counter: &Counter| match self.random.i64(-radius..=radius) {
                offset if offset == 0 || counter.below >= radius => counter.shifted(offset),
                offset => self.bordered(counter, &offset.to_string(), manner),
            };
            let subscripts: Vec<_> = space.iter().map(tap).chain(channel.iter().map(Counter::plain)).collect();
            let weight = self.pick(&["+=", "+=", "-=", "+= 2 *", "-= 4 *"]);
            code += &removable(format!("{} {weight} {};\n", sum.text, self.element(array, &subscripts).text));
        }
        code
    }

    /// A matrix product, in any loop order and with any operand transposed.
    pub(super) fn product(&mut self) -> String {
        let (element, sizes) = (self.ty(), self.sizes(3));
        let ty = self.sum_type(element);
        let update = |this: &mut Self, sum: &str, [i, j, k]: [&Counter; 3]| {
            let [a, b] = [[i, k], [k, j]].map(|mut pair| {
                if this.chance(25) {
                    pair.reverse();
                }
                this.source(element, &pair.map(Counter::plain))
            });
            match this.random.u32(..12) {
                0 => format!("{sum} += {} * {a} * {b};\n", this.parameter("alpha", ty, Role::Data, 0, 0)),
                1 => format!("{sum} += ({a} - {b}) * ({a} - {b});\n"),
                2 => format!("{sum} = MIN({sum}, {a} + {b});\n"),
                3 => format!("if ({a} != 0) {sum} -= {a} * {b};\n"),
                _ => format!("{sum} += {a} * {b};\n"),
            }
        };
        let mut loops = [(sizes[0], Sweep::Spread), (sizes[1], Sweep::Spread), (sizes[2], Sweep::Fold)];
        if self.chance(50) {
            return self.nested(&loops[..2], &mut |this, outer| {
                let (sum, start) =
                    if this.chance(70) { this.variable(ty, "0") } else { (this.own_place(ty), String::new()) };
                let [i, j] = [2, 1].map(|back| &outer[outer.len() - back]);
                start
                    + &this.over(sizes[2], Sweep::Fold, |this, k| update(this, &sum.text, [i, j, k]))
                    + &this.finish(&sum, element)
            });
        }
        self.random.shuffle(&mut loops);
        self.nested(&loops, &mut |this, counters| {
            let mut counters = counters[counters.len() - 3..].to_vec();
            counters.sort_by_key(|counter| !counter.spreads);
            let sum = this.target(ty, &[counters[0].plain(), counters[1].plain()]);
            update(this, &sum.text, [&counters[0], &counters[1], &counters[2]])
        })
    }

    /// A convolution whose taps are counted at run time, or a layer of them.
    pub(super) fn filter(&mut self) -> String {
        let (element, sizes, layers) = (self.ty(), self.sizes(2), self.chance(30).then(|| self.small_size()));
        let loops: Vec<_> = layers.into_iter().chain([sizes[0]]).map(|size| (size, Sweep::Spread)).collect();
        self.nested(&loops, &mut |this, counters| {
            let (i, ty) = (&counters[counters.len() - 1], this.sum_type(element));
            let (sum, start) = this.variable(ty, "0");
            let taps = this.over(sizes[1], Sweep::Fold, |this, k| {
                let back = Subscript { text: format!("{} - {}", i.signed(), k.signed()), ..i.plain() };
                let (guard, at) = match this.random.u32(..5) {
                    0 => (format!("if ({} >= 0) ", back.text), back),
                    1 => (format!("if ({} > {}) break;\n", k.name, i.name), back),
                    2 => (String::new(), Subscript { text: format!("MAX({}, 0)", back.text), ..back }),
                    _ => (String::new(), this.sum_of(i, k)),
                };
                let weight: Vec<_> =
                    layers.iter().map(|_| counters[counters.len() - 2].plain()).chain([k.plain()]).collect();
                format!("{guard}{} += {} * {};\n", sum.text, this.source(element, &weight), this.source(element, &[at]))
            });
            start + &taps + &this.finish(&sum, element)
        })
    }

    /// A copy that changes the order of dimensions.
    pub(super) fn transpose(&mut self) -> String {
        let (element, count) = (self.ty(), self.pick(&[2, 2, 2, 3]));
        let mut sizes = self.sizes(count);
        if self.chance(30) {
            sizes[count - 1] = self.small_size();
        }
        self.nested(&sizes.iter().map(|&size| (size, Sweep::Spread)).collect::<Vec<_>>(), &mut |this, counters| {
            let mut sides = [0, 1].map(|_| counters.iter().map(|counter| this.distinct(counter)).collect::<Vec<_>>());
            sides[this.random.usize(..2)].rotate_left(1);
            let (to, from) = (this.target(element, &sides[0]).text, this.source(element, &sides[1]));
            let statement = format!("{to} {} {from};\n", this.pick(&["=", "=", "=", "+=", "= 2 *"]));
            if this.chance(15) { format!("if {} {statement}", this.condition(0)) } else { statement }
        })
    }

    /// Several passes over each row, as in a softmax or a normalisation.
    pub(super) fn row_passes(&mut self) -> String {
        let (ty, sizes, by_columns) = (self.ty(), self.sizes(2), self.chance(25));
        let mut extents = [sizes[0], sizes[1]].map(|size| Extent::of(size).padded(1));
        extents.rotate_left(by_columns.into());
        let [input, output] = [0, 1].map(|_| self.new_array(ty, &extents));
        self.note_use(input, false);
        self.note_use(output, true);
        self.over(sizes[0], Sweep::Spread, |this, row| {
            let (mut code, mut last) = (String::new(), this.literal(ty));
            for _ in 0..this.random.usize(2..5) {
                let (total, start) = this.variable(ty, "0");
                let pass = this.over(sizes[1], Sweep::Spread, |this, column| {
                    let [x, y] = [input, output].map(|array| {
                        let mut subscripts =
                            [row.plain(), if this.chance(8) { this.reversed(column) } else { column.plain() }];
                        subscripts.rotate_left(by_columns.into());
                        this.element(array, &subscripts).text
                    });
                    let (s, is_real) = (&total.text, ty.is_float() && !this.demands.whole_floats);
                    match this.random.u32(..6) {
                        0 => format!("if ({x} > {s}) {s} = {x};\n"),
                        1 if is_real => format!("{y} = exp{}({x} - {last});\n{s} += {y};\n", suffix(ty)),
                        2 if is_real => format!("{y} /= {last};\n"),
                        1 | 3 => format!("{y} = {x} - {last};\n{s} += {y};\n"),
                        4 => format!("{s} += ({x} - {last}) * {y};\n"),
                        _ => format!("{y} += {last} * {};\n", this.value(ty, 1)),
                    }
                });
                code += &(start + &pass);
                last.clone_from(&total.text);
                this.places.push(total);
            }
            code + &this.store()
        })
    }

    /// Every point against every other, as in gravity or a search for the nearest.
    pub(super) fn all_pairs(&mut self) -> String {
        let (ty, size, axes) = (self.float_type(), self.size(), self.random.i64(2..=4));
        let coordinates = self.constant_size(axes);
        let points = self.new_array(ty, &[Extent::of(size), Extent::of(coordinates)]);
        self.note_use(points, false);
        self.over(size, Sweep::Whole, |this, i| {
            let (sums, starts): (Vec<Place>, String) = (0..axes).map(|_| this.variable(ty, "0")).unzip();
            let pairs = this.over(size, Sweep::Whole, |this, j| {
                let skips = this.may_continue && this.chance(40);
                let mut code = if skips { format!("if ({} == {}) continue;\n", i.name, j.name) } else { String::new() };
                let gap = |axis: i64| {
                    let [a, b] = [j, i].map(|it| {
                        this.element(points, &[it.plain(), Subscript::within(coordinates, axis.to_string())])
                    });
                    this.variable(ty, &format!("{} - {}", a.text, b.text))
                };
                let (gaps, declarations): (Vec<Place>, String) = (0..axes).map(gap).unzip();
                let square = gaps.iter().map(|gap| format!("{0} * {0}", gap.text)).collect::<Vec<_>>().join(" + ");
                let pull = if this.demands.whole_floats {
                    square
                } else {
                    format!("1 / sqrt{}({square} + 0.01f)", suffix(ty))
                };
                let (pull, declaration) = this.variable(ty, &pull);
                let cut_off = if this.chance(30) { format!("if ({} < 9) ", pull.text) } else { String::new() };
                code += &(declarations + &declaration);
                for (sum, gap) in sums.iter().zip(&gaps) {
                    code += &removable(format!("{cut_off}{} += {} * {};\n", sum.text, gap.text, pull.text));
                }
                code
            });
            starts + &pairs + &sums.iter().map(|sum| this.publish(sum)).collect::<String>()
        })
    }

    /// A filter with state along one dimension, for each place in another.
    pub(super) fn recurrences(&mut self) -> String {
        let (ty, interleaved) = (self.ty(), self.chance(50));
        self.along(Sweep::Spread, |this, channel| {
            let first = this.value(ty, 0);
            let ((near, start_near), (far, start_far)) = (this.variable(ty, &first), this.variable(ty, "0"));
            let frames = this.along(Sweep::Spread, |this, time| {
                let mut subscripts = [channel.plain(), time.plain()];
                subscripts.rotate_left(interleaved.into());
                let (to, gain) = (this.target(ty, &subscripts).text, this.source(ty, &[channel.plain()]));
                let from = if this.chance(25) { to.clone() } else { this.source(ty, &subscripts) };
                let (x, declaration) = this.variable(ty, &from);
                let (x, near, far) = (&x.text, &near.text, &far.text);
                format!("{declaration}{to} = {gain} * {x} + {near};\n{near} = {x} - {far};\n{far} = {near} - {x} * {gain};\n")
            });
            start_near + &start_far + &frames + &this.publish(&near)
        })
    }

    /// Rows of differing length, packed into one array.
    pub(super) fn sparse_rows(&mut self) -> String {
        let (ty, sizes) = (self.ty(), self.sizes(3));
        self.limit(sizes[1], 0, i64::MAX);
        self.nests.push(vec![sizes[1]]);
        let starts =
            self.add_array(I32, &[Extent::of(sizes[0]).padded(1)], Style::Flat, Contents::Starts(Extent::of(sizes[1])));
        self.over(sizes[0], Sweep::Whole, |this, row| {
            let (starts, r, e) = (this.arrays[starts].name.clone(), &row.name, this.name("e"));
            let header = format!("for (int {e} = {starts}[{r}]; {e} < {starts}[{r} + 1]; {e}++)");
            let entry = Counter { name: e, ty: I32, size: sizes[1], below: 0, above: 0, spreads: false };
            let ((sum, start), once) = (this.variable(ty, "0"), this.constant_size(1));
            let entries = this.repeat(header, once, |this| {
                let column = this.indirect(&entry, sizes[2]);
                let (value, x) = (this.source(ty, &[entry.plain()]), this.source(ty, &[column]));
                let store = if this.chance(20) {
                    format!("{} = {x};\n", this.target(ty, &[entry.plain()]).text)
                } else {
                    String::new()
                };
                format!("{} += {value} * {x};\n{}", sum.text, removable(store))
            });
            start + &entries + &this.finish(&sum, ty)
        })
    }
}
