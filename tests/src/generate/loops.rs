//! The many ways to count along a size.

use loopcast_ir::Scalar::{self, I8, I16, I32, I64, U8, U16, U32, U64};

use super::marks::removable;
use super::{Generator, Role, Size, plus};
use crate::call::c_type;

/// A variable that is from `below` to `size - 1 - above`.
#[derive(Clone, Debug)]
pub(super) struct Counter {
    pub name: String,
    pub ty: Scalar,
    pub size: Size,
    pub below: i64,
    /// At least -1.
    pub above: i64,
    /// Whether each iteration stores to elements of its own.
    pub spreads: bool,
}

impl Counter {
    /// The counter as an expression of a signed type.
    pub fn signed(&self) -> String {
        if matches!(self.ty, U32 | U64) { format!("(int){}", self.name) } else { self.name.clone() }
    }
}

/// What a loop is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sweep {
    /// Iterations store to their own elements.
    Spread,
    /// The same, and every subscript of the size is visited.
    Whole,
    /// The same, but the first and last so many are not.
    Interior(i64),
    /// Iterations update the same places.
    Fold,
}

/// The text around a loop's body.
struct Frame {
    open: String,
    close: String,
    may_continue: bool,
}

impl Frame {
    fn new(header: String) -> Self {
        Self { open: format!("{header} {{\n"), close: "}\n".into(), may_continue: true }
    }
}

impl Generator {
    /// A loop along any size.
    pub(super) fn along(&mut self, sweep: Sweep, body: impl FnOnce(&mut Self, &Counter) -> String) -> String {
        let size = if self.lengths_in_nest() >= 3 { self.small_size() } else { self.size() };
        self.over(size, sweep, body)
    }

    pub(super) fn lengths_in_nest(&self) -> usize {
        self.nest.iter().filter(|&&size| self.numbers[size].most > 16).count()
    }

    /// A loop along the given size.
    pub(super) fn over(
        &mut self,
        size: Size,
        sweep: Sweep,
        body: impl FnOnce(&mut Self, &Counter) -> String,
    ) -> String {
        let narrow = self.pick(&[I8, U8, I16, U16]);
        let ty = self.weighted(&[(50, self.numbers[size].ty), (30, I32), (6, U64), (5, I64), (5, U32), (4, narrow)]);
        self.limit(size, if ty.is_signed() { i64::MIN } else { 0 }, (ty.limits().1 - 17).min(1 << 30) as i64);
        let (below, above) = match sweep {
            Sweep::Interior(margin) => (margin, margin),
            Sweep::Spread | Sweep::Fold if self.numbers[size].most > 16 && self.chance(25) => {
                (self.random.i64(0..3), self.random.i64(-1..3))
            }
            _ => (0, 0),
        };
        let counter = Counter { name: self.name("i"), ty, size, below, above, spreads: sweep != Sweep::Fold };
        let frame = if sweep != Sweep::Whole && self.chance(22) { self.partial(&counter) } else { self.full(&counter) };
        self.framed(frame, size, |this| {
            this.counters.push(counter.clone());
            body(this, &counter)
        })
    }

    /// A loop with the given header, which runs about `size` times.
    pub(super) fn repeat(&mut self, header: String, size: Size, body: impl FnOnce(&mut Self) -> String) -> String {
        self.framed(Frame::new(header), size, body)
    }

    fn framed(&mut self, frame: Frame, size: Size, body: impl FnOnce(&mut Self) -> String) -> String {
        self.nest.push(size);
        self.nests.push(self.nest.clone());
        let outside = std::mem::replace(&mut self.may_continue, frame.may_continue);
        let body = self.scoped(body);
        self.may_continue = outside;
        self.nest.pop();
        removable(format!("{}{body}{}", frame.open, frame.close))
    }

    /// The test that keeps a rising counter in its range.
    fn bound(&mut self, counter: &Counter) -> String {
        let (i, n) = (&counter.name, self.numbers[counter.size].name.clone());
        let is_signed = self.numbers[counter.size].ty.is_signed() && counter.ty.is_signed();
        match counter.above {
            -1 => format!("{i} <= {n}"),
            above if is_signed && self.chance(10) => format!("{i} <= {}", plus(&n, -above - 1)),
            above if is_signed && self.chance(80) => format!("{i} < {}", plus(&n, -above)),
            above if self.chance(10) => format!("{n} > {}", plus(i, above)),
            above => format!("{} < {n}", plus(i, above)),
        }
    }

    /// A loop that visits the counter's whole range.
    fn full(&mut self, counter: &Counter) -> Frame {
        let Counter { name: i, below, above, .. } = counter;
        let (ty, bound) = (c_type(counter.ty), self.bound(counter));
        let end = plus(&self.signed_size(counter.size), -above);
        let is_plain = (*below, *above) == (0, 0);
        match self.random.u32(..100) {
            0..7 if counter.ty.is_signed() => Frame::new(format!("for ({ty} {i} = {end} - 1; {i} >= {below}; {i}--)")),
            7..13 if is_plain => Frame::new(format!("for ({ty} {i} = {end}; {i}-- > 0;)")),
            13..16 if is_plain => {
                self.limit(counter.size, 0, i64::MAX);
                Frame::new(format!("for ({ty} {i} = 0; {i} != {}; ++{i})", self.numbers[counter.size].name))
            }
            16..21 => Frame {
                close: format!("{i} = {i} + 1;\n}}\n"),
                may_continue: false,
                ..Frame::new(format!("{ty} {i} = {below};\nwhile ({bound})"))
            },
            21..24 => Frame {
                close: format!("}} while (++{i} < {end});\n"),
                ..Frame::new(format!("{ty} {i} = {below};\nif ({below} < {end}) do"))
            },
            24..27 if self.numbers[counter.size].most > 16 => {
                let (tile, first) = (self.pick(&[4, 7, 16]), self.name("tile"));
                let tiles = format!("for (int {first} = {below}; {first} < {end}; {first} += {tile})");
                Frame::new(format!("{tiles}\nfor ({ty} {i} = {first}; {i} < MIN({first} + {tile}, {end}); {i}++)"))
            }
            27..31 => {
                let last = self.own_place(I64).text;
                Frame {
                    close: format!("}}\n{}", removable(format!("{last} = {i};\n"))),
                    ..Frame::new(format!("{ty} {i};\nfor ({i} = {below}; {bound}; {i}++)"))
                }
            }
            _ => Frame::new(format!("for ({ty} {i} = {below}; {bound}; {i}++)")),
        }
    }

    /// A loop that skips part of the counter's range.
    fn partial(&mut self, counter: &Counter) -> Frame {
        let Counter { name: i, below, above, .. } = counter;
        let (ty, bound, outer) = (c_type(counter.ty), self.bound(counter), self.random.choice(self.counters.clone()));
        if let Some(outer) = outer.filter(|_| self.chance(70)) {
            let (j, is_alike) = (&outer.name, outer.size == counter.size && outer.above >= *above);
            let (start, test) = match self.random.u32(..6) {
                0 | 1 if is_alike => (below.to_string(), format!("{i} {} {j}", self.pick(&["<", "<="]))),
                2 | 3 if is_alike => (plus(j, below + self.random.i64(0..2)), bound),
                4 if is_alike => (format!("MAX({} - 3, {below})", outer.signed()), format!("{bound} && {i} < {j} + 4")),
                _ => (below.to_string(), format!("{bound} && {i} <= {j}")),
            };
            return Frame::new(format!("for ({ty} {i} = {start}; {test}; {i}++)"));
        }
        let step = match self.chance(25) {
            true => self.parameter("step", I32, Role::Bounded, 1, 4),
            false => self.pick(&[2, 2, 3, 4, 16]).to_string(),
        };
        if counter.ty.is_signed() && self.chance(30) {
            let last = plus(&self.signed_size(counter.size), -above - 1);
            return Frame::new(format!("for ({ty} {i} = {last}; {i} >= {below}; {i} -= {step})"));
        }
        Frame::new(format!("for ({ty} {i} = {below}; {bound}; {i} += {step})"))
    }
}
