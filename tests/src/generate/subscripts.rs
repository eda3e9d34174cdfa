//! Subscripts, each with the length that an array needs for it.

use loopcast_ir::Scalar::{I32, I64, U32};

use super::arrays::Contents;
use super::{Counter, Generator, Number, Role, Size, plus};

/// The length `scale * size + other + pad`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub size: Size,
    pub scale: i64,
    pub other: Option<Size>,
    pub pad: i64,
}

impl Extent {
    pub fn of(size: Size) -> Self {
        Self { size, scale: 1, other: None, pad: 0 }
    }

    pub fn padded(self, pad: i64) -> Self {
        Self { pad: self.pad + pad.max(0), ..self }
    }

    pub fn holds(&self, wanted: &Self) -> bool {
        (self.size, self.other) == (wanted.size, wanted.other) && self.scale >= wanted.scale && self.pad >= wanted.pad
    }

    pub fn length(&self, value_of: impl Fn(Size) -> i64) -> i64 {
        (self.scale * value_of(self.size) + self.other.map_or(0, value_of) + self.pad).max(0)
    }

    pub fn constant(&self, numbers: &[Number]) -> Option<i64> {
        let is_constant = [self.size].into_iter().chain(self.other).all(|size| numbers[size].role == Role::Constant);
        is_constant.then(|| self.length(|size| numbers[size].least))
    }

    pub fn text(&self, numbers: &[Number]) -> String {
        if let Some(length) = self.constant(numbers) {
            return length.to_string();
        }
        let scale = if self.scale == 1 { String::new() } else { format!("{} * ", self.scale) };
        let other = self.other.map_or(String::new(), |other| format!(" + {}", numbers[other].name));
        plus(&format!("{scale}{}{other}", numbers[self.size].name), self.pad)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Subscript {
    pub text: String,
    pub extent: Extent,
}

impl Subscript {
    /// A subscript that is below a size.
    pub fn within(size: Size, text: impl Into<String>) -> Self {
        Self { text: text.into(), extent: Extent::of(size) }
    }
}

impl Counter {
    pub(super) fn plain(&self) -> Subscript {
        self.shifted(0)
    }

    /// The counter moved by `amount`, or by less where that would go below zero.
    pub(super) fn shifted(&self, amount: i64) -> Subscript {
        let amount = amount.max(-self.below);
        Subscript { text: plus(&self.name, amount), extent: Extent::of(self.size).padded(amount - self.above) }
    }

    pub(super) fn strided(&self, scale: i64, offset: i64) -> Subscript {
        let extent = Extent { scale, ..Extent::of(self.size) }.padded(offset + 1 - scale * (self.above + 1));
        Subscript { text: plus(&format!("{scale} * {}", self.name), offset), extent }
    }
}

impl Generator {
    pub(super) fn constant_subscript(&mut self, length: i64) -> Subscript {
        Subscript::within(self.constant_size(length), self.random.i64(0..length).to_string())
    }

    pub(super) fn reversed(&self, counter: &Counter) -> Subscript {
        let spare = (-counter.above).max(0);
        let text = format!("{} - {}", plus(&self.numbers[counter.size].name, spare - 1), counter.name);
        Subscript { text, extent: Extent::of(counter.size).padded(spare) }
    }

    /// The counter moved by a small parameter.
    pub(super) fn shifted_by_parameter(&mut self, counter: &Counter) -> Subscript {
        let most = self.pick(&[1, 4, 17, 70]);
        let gap = self.parameter("gap", I32, Role::Bounded, -counter.below, most);
        Subscript { text: format!("{} + {gap}", counter.signed()), extent: counter.shifted(most).extent }
    }

    /// A subscript that differs for each value of the counter.
    pub(super) fn distinct(&mut self, counter: &Counter) -> Subscript {
        match self.random.u32(..100) {
            0..6 => counter.shifted(self.random.i64(-2..=2)),
            6..10 => self.reversed(counter),
            10..14 => counter.strided(self.random.i64(2..=4), self.random.i64(0..2)),
            14..16 => self.shifted_by_parameter(counter),
            16 => {
                // The sum wraps and the difference wraps back.
                let big = self.parameter("big", I32, Role::Bounded, i64::from(i32::MAX) - 40, i32::MAX.into());
                Subscript { text: format!("((int){} + {big}) - {big}", counter.name), ..counter.plain() }
            }
            _ => counter.plain(),
        }
    }

    /// The counter plus an `int` from -8 to 8, brought back into range in one of the usual ways.
    pub(super) fn bordered(&mut self, counter: &Counter, offset: &str, manner: u32) -> Subscript {
        let n = plus(&self.signed_size(counter.size), (-counter.above).max(0));
        let at = format!("{} + {offset}", counter.signed());
        let text = match manner % 6 {
            0 | 1 => format!("clamp({at}, 0, {n} - 1)"),
            2 => format!("MIN(MAX({at}, 0), {n} - 1)"),
            3 => format!("({at} < 0 ? 0 : {at} >= {n} ? {n} - 1 : {at})"),
            4 => format!("({at} + 8 * ({n})) % ({n})"),
            _ => format!("MIN(abs((int)({at})), {n} - 1)"),
        };
        Subscript { text, extent: Extent::of(counter.size).padded(-counter.above) }
    }

    /// A subscript that the data picks.
    pub(super) fn indirect(&mut self, counter: &Counter, size: Size) -> Subscript {
        let element = self.pick(&[I32, I32, I32, I64, U32]);
        Subscript::within(size, self.special(element, Contents::Subscripts(Extent::of(size)), counter.plain()))
    }

    /// A subscript that is computed from any integer.
    pub(super) fn hashed(&mut self) -> Subscript {
        let ty = self.integer_type();
        let value = self.value(ty, 1);
        let (length, text) = match self.random.u32(..5) {
            0 => (256, format!("(uint8_t){value}")),
            1 => (16, format!("(uint8_t){value} >> 4")),
            2 => (8, format!("({value} & 7)")),
            3 => (10, format!("(unsigned){value} % 10")),
            _ => (32, format!("clamp({value}, 0, 31)")),
        };
        Subscript::within(self.constant_size(length), text)
    }

    /// Any subscript that has to do with a counter.
    pub(super) fn any_subscript(&mut self, counter: &Counter) -> Subscript {
        let (i, n) = (&counter.name, self.numbers[counter.size].name.clone());
        let within = |text| Subscript::within(counter.size, text);
        match self.random.u32(..100) {
            0..10 => counter.shifted(self.random.i64(-2..=3)),
            10..15 => {
                let (offset, manner) = (self.random.i64(-3..=3).to_string(), self.random.u32(..));
                self.bordered(counter, &offset, manner)
            }
            15..18 => {
                let size = self.size();
                self.indirect(counter, size)
            }
            18..21 => {
                let other = self.pick(&self.counters.clone());
                self.sum_of(counter, &other)
            }
            21..33 if counter.above >= 0 => within(self.pick(&[
                format!("({i} + 1) % {n}"),
                format!("({i} + {n} - 1) % {n}"),
                format!("({i} == 0 ? {n} - 1 : {i} - 1)"),
                format!("({i} > 0 ? {i} - 1 : {i})"),
                format!("({i} + 1 < {n} ? {i} + 1 : {i})"),
                format!("{i} / 2"),
                format!("{i} % 3"),
                format!("({i} & ~3)"),
                format!("(uint8_t){i}"),
                format!("{n} - 1"),
                "0".to_owned(),
            ])),
            _ => self.distinct(counter),
        }
    }

    pub(super) fn sum_of(&self, first: &Counter, second: &Counter) -> Subscript {
        let extent = Extent { other: Some(second.size), ..Extent::of(first.size) };
        Subscript {
            text: format!("{} + {}", first.name, second.name),
            extent: extent.padded(-1 - first.above - second.above),
        }
    }

    /// Subscripts for a read, from some of the counters in scope.
    pub(super) fn read_subscripts(&mut self) -> Vec<Subscript> {
        if self.counters.is_empty() {
            return vec![self.constant_subscript(4)];
        }
        let mut counters = self.counters.clone();
        while counters.len() > 3 || (counters.len() > 1 && self.chance(35)) {
            counters.remove(self.random.usize(..counters.len()));
        }
        if self.chance(15) {
            self.random.shuffle(&mut counters);
        }
        let mut subscripts: Vec<_> = counters.iter().map(|counter| self.any_subscript(counter)).collect();
        if subscripts.len() < 3 && self.chance(7) {
            let channels = self.random.i64(2..=4);
            subscripts.push(self.constant_subscript(channels));
        }
        subscripts
    }

    /// Subscripts of an element that no other iteration of a spreading loop has.
    pub(super) fn own_subscripts(&mut self) -> Vec<Subscript> {
        let mut counters: Vec<Counter> = self.counters.iter().filter(|counter| counter.spreads).cloned().collect();
        if self.chance(12) {
            self.random.shuffle(&mut counters);
        }
        if self.hazardous && counters.len() > 1 && self.chance(20) {
            counters.remove(0);
        }
        let mut subscripts: Vec<_> = counters.iter().map(|counter| self.distinct(counter)).collect();
        if subscripts.is_empty() || (subscripts.len() < 3 && self.chance(6)) {
            subscripts.push(self.constant_subscript(3));
        }
        subscripts
    }
}
