//! Whole numbers that one float holds exactly.

use crate::graph::{Graph, Id, Node, provenance};

/// The least and the greatest value, both included.
pub type Bounds = (i128, i128);

/// The bits of a float's significand.
const PRECISION: u32 = 24;
const MOST_ZEROS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Whole {
    pub id: Id,
    pub bounds: Bounds,
    /// It is a multiple of two to this power.
    pub zeros: u32,
}

pub fn magnitude((least, most): Bounds) -> i128 {
    least.saturating_abs().max(most.saturating_abs())
}

/// Whether a float holds every such number.
pub fn is_exact(bounds: Bounds, zeros: u32) -> bool {
    magnitude(bounds) <= 1 << (PRECISION + zeros.min(MOST_ZEROS))
}

pub fn sum(a: Bounds, b: Bounds) -> Bounds {
    (a.0.saturating_add(b.0), a.1.saturating_add(b.1))
}

pub fn product(a: Bounds, b: Bounds) -> Bounds {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| a.saturating_mul(b));
    corners.into_iter().fold((i128::MAX, i128::MIN), |all, corner| hull(all, (corner, corner)))
}

pub fn hull(a: Bounds, b: Bounds) -> Bounds {
    (a.0.min(b.0), a.1.max(b.1))
}

/// What two bounds have in common. If that is nothing, no fragment uses the value, and any bounds will do.
pub fn meet(a: Bounds, b: Bounds) -> Bounds {
    let least = a.0.clamp(b.0, b.1.max(b.0));
    (least, a.1.min(b.1).max(least))
}

impl Whole {
    /// Its value, if the host knows it.
    pub fn known(self) -> Option<i128> {
        (self.bounds.0 == self.bounds.1).then_some(self.bounds.0)
    }

    pub fn is(self, value: i128) -> bool {
        self.known() == Some(value)
    }
}

impl Graph {
    /// A number that is the same in every call; or with a provenance, one that the host knows.
    pub fn whole(&mut self, value: i128, provenance: Option<u64>) -> Whole {
        let id = match provenance.filter(|_| value != 0) {
            Some(provenance) => self.uniform(value as f32, provenance),
            None => self.literal(value as f32),
        };
        Whole { id, bounds: (value, value), zeros: value.trailing_zeros().min(MOST_ZEROS) }
    }

    pub fn constant(&mut self, value: i128) -> Whole {
        self.whole(value, None)
    }

    pub fn is_literal(&self, a: Whole) -> bool {
        matches!(self[a.id], Node::Literal(_))
    }

    /// The result of some GLSL, or if its bounds leave one value, that.
    pub fn bounded(&mut self, text: &'static str, operands: &[Whole], bounds: Bounds, zeros: u32) -> Whole {
        let ids: Vec<_> = operands.iter().map(|operand| operand.id).collect();
        if bounds.0 == bounds.1 {
            let varies = !operands.iter().all(|operand| self.is_literal(*operand));
            return self.whole(bounds.0, varies.then(|| provenance((text, &ids))));
        }
        Whole { id: self.float(text, ids), bounds, zeros: zeros.min(MOST_ZEROS) }
    }

    /// The same number, where it is within some bounds.
    pub fn narrowed(&mut self, a: Whole, bounds: Bounds) -> Whole {
        match meet(a.bounds, bounds) {
            bounds if bounds == a.bounds || bounds.0 != bounds.1 => Whole { bounds, ..a },
            bounds => self.bounded("$0", &[a], bounds, 0),
        }
    }

    fn reach(&self, a: Whole) -> i128 {
        self.sums.get(&a.id).copied().unwrap_or(magnitude(a.bounds))
    }

    /// The same number, in a form that a compiler cannot take apart. It may regroup sums as it likes, which is harmless only
    /// while every grouping is exact.
    fn sealed(&mut self, a: Whole) -> Whole {
        if self.sums.contains_key(&a.id) { Whole { id: self.float("max($0, -1e30)", [a.id]), ..a } } else { a }
    }

    /// The same number, ready to have half of two to some power added to it.
    pub fn before_half(&mut self, a: Whole, power: u32) -> Whole {
        if is_exact((0, 2 * self.reach(a) + (1 << power)), power) { a } else { self.sealed(a) }
    }

    fn sum_of(&mut self, text: &'static str, mut terms: [Whole; 2], bounds: Bounds) -> Whole {
        let zeros = terms[0].zeros.min(terms[1].zeros);
        let reach = |graph: &Self, [a, b]: [Whole; 2]| graph.reach(a).saturating_add(graph.reach(b));
        if !is_exact((0, reach(self, terms)), zeros) {
            terms = terms.map(|term| self.sealed(term));
        }
        let sum = self.bounded(text, &terms, bounds, zeros);
        let entry = sum.known().is_none().then(|| (sum.id, reach(self, terms)));
        self.sums.extend(entry);
        sum
    }

    // The caller sees to it that the results of these are exact.

    pub fn plus(&mut self, a: Whole, b: Whole) -> Whole {
        match () {
            () if a.is(0) => b,
            () if b.is(0) => a,
            () => self.sum_of("$0 + $1", [a, b], sum(a.bounds, b.bounds)),
        }
    }

    pub fn minus(&mut self, a: Whole, b: Whole) -> Whole {
        let bounds = if a.id == b.id { (0, 0) } else { sum(a.bounds, (-b.bounds.1, -b.bounds.0)) };
        if b.is(0) { a } else { self.sum_of("$0 - $1", [a, b], bounds) }
    }

    pub fn times(&mut self, a: Whole, b: Whole) -> Whole {
        match () {
            () if a.is(1) && self.is_literal(a) => b,
            () if b.is(1) && self.is_literal(b) => a,
            () => self.bounded("$0 * $1", &[a, b], product(a.bounds, b.bounds), a.zeros + b.zeros),
        }
    }

    pub fn shifted_up(&mut self, a: Whole, bits: u32) -> Whole {
        let factor = self.constant(1 << bits);
        self.times(a, factor)
    }

    /// The quotient by a power of two, rounded down, and the remainder.
    pub fn split(&mut self, a: Whole, bits: u32) -> (Whole, Whole) {
        let (bounds, zero) = ((a.bounds.0 >> bits, a.bounds.1 >> bits), self.constant(0));
        if bits == 0 {
            return (a, zero);
        }
        let factor = Whole { id: self.literal(0.5_f32.powi(bits as i32)), bounds: (0, 1), zeros: 0 };
        if a.zeros >= bits {
            return (self.bounded("$0 * $1", &[a, factor], bounds, a.zeros - bits), zero);
        }
        let high = self.bounded("floor($0 * $1)", &[a, factor], bounds, 0);
        let taken = self.shifted_up(high, bits);
        let low = self.minus(a, taken);
        (high, self.narrowed(low, (0, (1 << bits) - 1)))
    }

    pub fn is_below(&mut self, a: Whole, b: Whole) -> Id {
        match () {
            () if a.bounds.1 < b.bounds.0 => self.truth(true),
            () if a.bounds.0 >= b.bounds.1 => self.truth(false),
            () => self.test("$0 < $1", [a.id, b.id]),
        }
    }

    pub fn is_same(&mut self, a: Whole, b: Whole) -> Id {
        match () {
            () if a.bounds.1 < b.bounds.0 || b.bounds.1 < a.bounds.0 => self.truth(false),
            () if a.id == b.id || (a.known().is_some() && a.bounds == b.bounds) => self.truth(true),
            () => self.test("$0 == $1", [a.id, b.id]),
        }
    }

    pub fn choose(&mut self, condition: Id, a: Whole, b: Whole) -> Whole {
        match self.as_truth(condition) {
            Some(holds) => [b, a][usize::from(holds)],
            None if a.known().is_some() && a.bounds == b.bounds => a,
            None => {
                let id = self.select(condition, a.id, b.id);
                Whole { id, bounds: hull(a.bounds, b.bounds), zeros: a.zeros.min(b.zeros) }
            }
        }
    }

    /// The option at a place.
    pub fn pick(&mut self, place: Whole, options: &[Whole]) -> Whole {
        let mut possible = (0..options.len()).rev().filter(|&at| {
            (place.bounds.0..=place.bounds.1).contains(&(at as i128)) && at.trailing_zeros() >= place.zeros
        });
        let last = options[possible.next().unwrap_or(0)];
        possible.fold(last, |later, at| {
            let number = self.constant(at as i128);
            let is_this = self.is_same(place, number);
            self.choose(is_this, options[at], later)
        })
    }

    /// 1 or 0.
    pub fn count_of(&mut self, condition: Id) -> Whole {
        let (one, zero) = (self.constant(1), self.constant(0));
        self.choose(condition, one, zero)
    }

    /// The four channels of a texel.
    pub fn channels(&mut self, texel: Id) -> [Whole; 4] {
        ["$0.r", "$0.g", "$0.b", "$0.a"].map(|text| Whole { id: self.float(text, [texel]), bounds: (0, 255), zeros: 0 })
    }
}
