//! Arguments for a program: awkward sizes, awkward values, and arrays that overlap.

use fastrand::Rng;
use loopcast_ir::{Expr, Scalar};

use super::arrays::{Contents, Style};
use super::subscripts::Extent;
use super::{Array, Number, Program, Role};
use crate::call::{Argument, Call, Layout, bits_of};

/// What a set of arguments is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Little enough work for the interpreter.
    Small,
    /// For compiled code alone: large enough for tiles, packing and threads.
    Large,
    /// Some subscripts or divisors may be wrong, so only checked code may run it.
    Faulty,
}

/// One set of arguments.
#[derive(Clone, Debug)]
pub struct Input {
    /// What it is good for.
    pub purpose: Purpose,
    /// The values.
    pub call: Call,
}

/// The most elements in all arrays together.
const MOST_ELEMENTS: f64 = 400_000.0;

impl Program {
    /// The arguments to try: the faulty ones, or the others. They stay the same as the program shrinks.
    pub fn inputs(&self, faulty: bool) -> Vec<Input> {
        let large = if self.seed.is_multiple_of(8) { 2e7 } else { 5e5 };
        let mut plans =
            vec![(Purpose::Small, 60.0), (Purpose::Small, 1000.0), (Purpose::Small, 5000.0), (Purpose::Large, large)];
        if self.demands.faults {
            plans.extend([(Purpose::Faulty, 300.0), (Purpose::Faulty, 3000.0)]);
        }
        let input = |(number, (purpose, work)): (u64, (Purpose, f64))| {
            let mut maker =
                Maker { program: self, random: Rng::with_seed(self.seed << 3 | number), purpose, values: Vec::new() };
            maker.choose_numbers(work);
            Input { purpose, call: maker.call() }
        };
        (0..).zip(plans).filter(|(_, plan)| (plan.0 == Purpose::Faulty) == faulty).map(input).collect()
    }
}

struct Maker<'a> {
    program: &'a Program,
    random: Rng,
    purpose: Purpose,
    /// The bits of each number.
    values: Vec<i64>,
}

impl Maker<'_> {
    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn goes_wrong(&mut self) -> bool {
        self.purpose == Purpose::Faulty && self.one_in(3)
    }

    /// A length of at most `most`, often next to a multiple of a vector.
    fn length(&mut self, most: i64) -> i64 {
        let any = self.random.i64(most / 3..=most.max(0));
        let unit = self.pick(&[1, 1, 8, 16, 16, 64, 128]);
        if any > unit { (any / unit * unit + self.random.i64(-1..=1)).min(most) } else { any }
    }

    fn divisor(&mut self, ty: Scalar) -> i64 {
        let any = self.random.i64(..) >> self.random.u32(..64);
        let value =
            ty.wrap(
                self.pick(&[1, 2, 3, 7, 10, 64, 255, -2, -7, ty.limits().1 as i64, ty.limits().0 as i64, any, any])
                    as u64,
            );
        // -1 in any width would overflow the least dividend.
        if value == 0 || value as u32 == u32::MAX { 5 } else { value as i64 }
    }

    fn choose_numbers(&mut self, work: f64) {
        let program = self.program;
        for &Number { ty, role, least, most, .. } in &program.numbers {
            let value = match role {
                Role::Length if self.one_in(if work < 100.0 { 3 } else { 25 }) => {
                    self.pick(&[0, 0, 1, 1, 2, 3, -1, -9]).max(least)
                }
                Role::Length => self.length(most.min(work as i64).min(if work < 1e4 { 700 } else { most })).max(least),
                Role::Constant | Role::Bounded if self.one_in(3) => 0.clamp(least, most),
                Role::Constant | Role::Bounded => self.random.i64(least..=most),
                Role::Data => self.datum(ty, 0, 0) as i64,
                Role::Divisor if self.goes_wrong() => 0,
                Role::Divisor => self.divisor(ty),
                Role::Slip if self.goes_wrong() => self.pick(&[1, 1, -1, 3, 40, 1 << 30, -(1 << 30)]),
                Role::Slip => 0,
            };
            self.values.push(value);
        }
        // Each round shortens a length of whatever is too large, until nothing is or nothing can be done.
        for _ in 0..200 {
            let nests = program.nests.iter().map(|nest| (nest.iter().map(|&size| Extent::of(size)).collect(), work));
            let room = (MOST_ELEMENTS / program.arrays.len() as f64).min(4.0 * work.max(500.0));
            let mut limits = nests.chain(program.arrays.iter().map(|array| (array.extents.clone(), room)));
            let volume =
                |extents: &Vec<Extent>| extents.iter().map(|it| self.extent(it).max(1) as f64).product::<f64>();
            let can_shrink = |size: &usize| program.numbers[*size].role == Role::Length && self.values[*size] > 3;
            let too_large = limits.find_map(|(extents, limit)| {
                let sizes = extents.iter().flat_map(|it| [it.size].into_iter().chain(it.other));
                Some(sizes.filter(can_shrink).collect::<Vec<_>>())
                    .filter(|it| !it.is_empty() && volume(&extents) > limit)
            });
            let Some(sizes) = too_large else { break };
            let (first, second) = (self.pick(&sizes), self.pick(&sizes));
            let size = if self.values[first] > self.values[second] { first } else { second };
            self.values[size] = self.length(self.values[size] * 3 / 4).max(2);
        }
    }

    fn extent(&self, extent: &Extent) -> i64 {
        extent.length(|size| self.values[size])
    }

    fn count(&self, array: &Array) -> usize {
        array.outer_extents().iter().map(|extent| self.extent(extent) as usize).product()
    }

    /// The bits of element `at` of an array whose values follow one of ten patterns.
    fn datum(&mut self, ty: Scalar, pattern: u32, at: usize) -> u64 {
        if ty.is_int() {
            let (least, greatest) = ty.limits();
            return ty.wrap(match pattern {
                0..3 if self.one_in(2) => self.random.i64(-20..120),
                0..5 => self.random.i64(..),
                5 | 6 => self.random.i64(-2..4),
                7 => at as i64 / 3,
                _ => self.pick(&[0, 1, -1, least as i64, least as i64 + 1, greatest as i64, greatest as i64 - 1]),
            } as u64);
        }
        let is_whole = self.program.demands.whole_floats;
        let value = match pattern {
            8 | 9 if self.one_in(if pattern == 8 { 40 } else { 4 }) => {
                let specials =
                    [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, 1e-42, 3e38, -2.5, 0.5, 8388609.0];
                self.pick(&specials[..if is_whole { 5 } else { 10 }])
            }
            7 => self.pick(&[-0.0, 0.0, -1.0, -2.0]),
            _ if is_whole || pattern == 6 => self.random.i64(-3..=3) as f64,
            _ => 6.0 * self.random.f64() - 2.5,
        };
        bits_of(&Expr::float(ty, value))
    }

    fn special(&mut self, array: &Array) -> Vec<i64> {
        let (count, pattern) = (self.count(array), self.random.u32(..6));
        let mut values: Vec<i64> = match array.contents {
            Contents::Subscripts(extent) | Contents::WildSubscripts(extent) => {
                let limit = self.extent(&extent).max(1);
                let limit = if pattern == 0 { limit.min(3) } else { limit };
                (0..count as i64)
                    .map(
                        |at| {
                            if pattern < 2 { self.random.i64(0..limit) } else { (at + i64::from(pattern & 1)) % limit }
                        },
                    )
                    .collect()
            }
            Contents::Starts(extent) => (0..count).map(|_| self.random.i64(0..=self.extent(&extent))).collect(),
            Contents::Counts => (0..count).map(|_| if self.one_in(50) { 40 } else { self.random.i64(-1..9) }).collect(),
            Contents::Divisors | Contents::Data => (0..count).map(|_| self.divisor(array.element)).collect(),
        };
        match array.contents {
            Contents::Starts(_) => values.sort_unstable(),
            Contents::WildSubscripts(extent) => {
                let wild = [-1, self.extent(&extent), 1 << 30, i32::MIN.into()];
                values.iter_mut().for_each(|value| *value = if self.one_in(3) { self.pick(&wild) } else { *value });
            }
            _ if pattern >= 4 => self.random.shuffle(&mut values),
            _ => {}
        }
        let wrong = match array.contents {
            Contents::Subscripts(extent) if self.goes_wrong() => vec![-1, self.extent(&extent) + 2, 1 << 30],
            Contents::Divisors if self.goes_wrong() => vec![0, 0],
            // Repeats in what is otherwise a permutation: one, or any share.
            Contents::Subscripts(_) if pattern == 5 => {
                values.iter().copied().take(1 + (count >> self.random.u32(..12))).collect()
            }
            _ => Vec::new(),
        };
        for value in wrong.into_iter().filter(|_| count > 0) {
            values[self.random.usize(..count)] = value;
        }
        values
    }

    /// Where `array` starts, in elements, so as to overlap an array of `other` elements, or just not to.
    fn overlap(&mut self, count: i64, other: i64) -> i64 {
        let near = self.pick(&[1, 1, 2, 3, 4, 8, 15, 16, 17, 64]);
        self.pick(&[0, 0, 0, near, near, -near, -near, other, other - 1, -count, 1 - count, other / 2])
    }

    fn call(&mut self) -> Call {
        let (program, mut call) = (self.program, Call::default());
        let (numbers, passed) = program.parameters();
        for at in numbers {
            let Number { name, ty, .. } = &program.numbers[at];
            call.arguments.push(Argument { name: name.clone(), ty: *ty, bits: self.values[at] as u64, bytes: 0 });
        }
        // Each group shares one allocation; each member has a start in elements.
        let mut groups: Vec<Vec<(usize, i64)>> = Vec::new();
        let may_overlap = self.one_in(4);
        for (at, array) in program.arrays.iter().enumerate().filter(|(_, array)| array.is_parameter()) {
            let is_loose = |it: &Array| {
                it.contents == Contents::Data && !it.restrict && !matches!(it.style, Style::Records { .. })
            };
            let suits = |other: &Array| {
                is_loose(array)
                    && is_loose(other)
                    && other.element == array.element
                    && (other.ever_written || array.ever_written)
            };
            match groups.iter_mut().find(|group| may_overlap && suits(&program.arrays[group[0].0]) && self.one_in(2)) {
                Some(group) => group
                    .push((at, self.overlap(self.count(array) as i64, self.count(&program.arrays[group[0].0]) as i64))),
                None => groups.push(vec![(at, 0)]),
            }
        }
        let mut pointers = Vec::new();
        for group in groups {
            let start = group.iter().map(|member| member.1).min().unwrap_or(0);
            let end =
                group.iter().map(|&(at, start)| start + self.count(&program.arrays[at]) as i64).max().unwrap_or(0);
            let first = &program.arrays[group[0].0];
            let (layout, bytes) = (first.layout(), self.contents(first, (end - start) as usize));
            let address = call.allocate(&first.name, layout.clone(), bytes, !self.one_in(4));
            for (at, offset) in group {
                let address = address + (offset - start) as u64 * layout.bytes as u64;
                pointers.push((at, self.pointer(&mut call, &program.arrays[at], address)));
            }
        }
        pointers.sort_by_key(|pointer| pointer.0);
        call.arguments.extend(pointers.into_iter().filter(|(at, _)| passed.contains(at)).map(|(_, argument)| argument));
        call
    }

    fn contents(&mut self, array: &Array, count: usize) -> Vec<u8> {
        let (layout, pattern) = (array.layout(), self.random.u32(..10));
        if array.contents != Contents::Data {
            let values = self.special(array);
            return layout.encode(count, |at, _| values[at] as u64);
        }
        layout.encode(count, |at, ty| self.datum(ty, pattern, at))
    }

    /// The argument for an array whose elements start at an address.
    fn pointer(&mut self, call: &mut Call, array: &Array, address: u64) -> Argument {
        let (name, size) = (array.name.clone(), array.layout().bytes as u64);
        if array.style != Style::Rows {
            let missing = u64::from(array.style == Style::Flat && self.goes_wrong() && self.one_in(3));
            return Argument {
                name,
                ty: Scalar::Ptr,
                bits: address,
                bytes: (self.count(array) as u64).saturating_sub(missing) * size,
            };
        }
        let (count, pitch) = (self.extent(&array.extents[0]) as usize, self.extent(&array.extents[1]) as u64 * size);
        let mut rows: Vec<u64> = (0..count as u64).map(|row| address + row * pitch).collect();
        if self.one_in(2) {
            self.random.shuffle(&mut rows);
        }
        if count > 1 && self.one_in(6) {
            rows[self.random.usize(1..count)] = rows[0];
        }
        let layout = Layout::of([Scalar::Ptr]);
        let table = call.allocate(&name, layout.clone(), layout.encode(count, |row, _| rows[row]), true);
        Argument { name, ty: Scalar::Ptr, bits: table, bytes: 8 * count as u64 }
    }
}
