//! Integers of any size: one float where the range allows, else one for each byte.

use loopcast_ir::Scalar;

use super::whole::{hull, is_exact, magnitude, meet, product, sum};
use super::{Bounds, Whole};
use crate::graph::{Graph, Id, provenance};

/// Limbs up to this can be added, and take a carry.
const TAME: i128 = 1 << 22;

/// The sum of each limb times 256 to the power of its place. Carries are put off until something needs them.
#[derive(Clone, Debug, PartialEq)]
pub struct Int {
    pub(super) limbs: Vec<Whole>,
    pub bounds: Bounds,
}

/// The bytes that hold every such number, with a sign if any is negative.
pub fn bytes_for((least, most): Bounds) -> usize {
    let bits = |value: i128| 128 - (if value < 0 { !value } else { value }).leading_zeros();
    (bits(least).max(bits(most)) + u32::from(least < 0)).div_ceil(8).max(1) as usize
}

impl From<Whole> for Int {
    fn from(whole: Whole) -> Self {
        Self { limbs: vec![whole], bounds: whole.bounds }
    }
}

impl Int {
    pub fn single(&self) -> Option<Whole> {
        (self.limbs.len() == 1).then(|| self.limbs[0])
    }

    pub fn known(&self) -> Option<i128> {
        (self.bounds.0 == self.bounds.1).then_some(self.bounds.0)
    }

    /// It is a multiple of two to this power.
    pub fn zeros(&self) -> u32 {
        self.single().map_or(self.limbs[0].zeros.min(8), |whole| whole.zeros)
    }
}

impl Graph {
    /// A number that is the same in every call; or with a provenance, one that the host knows.
    pub fn integer(&mut self, value: i128, from: Option<u64>) -> Int {
        let bounds = (value, value);
        if is_exact(bounds, value.trailing_zeros()) {
            return self.whole(value, from).into();
        }
        let count = bytes_for(bounds);
        let limb = |place: usize| if place + 1 == count { value >> (8 * place) } else { (value >> (8 * place)) & 255 };
        let limbs = (0..count).map(|place| self.whole(limb(place), from.map(|from| provenance((from, place)))));
        Int { limbs: limbs.collect(), bounds }
    }

    /// The number that some limbs make, where that is within some bounds. It is one limb if it can be.
    pub fn of_limbs(&mut self, mut limbs: Vec<Whole>, bounds: Bounds) -> Int {
        while limbs.len() > 1 && limbs[limbs.len() - 1].is(0) {
            limbs.pop();
        }
        let natural =
            |limbs: &[Whole]| limbs.iter().rfold((0, 0), |high, limb| sum(product(high, (256, 256)), limb.bounds));
        let number = Int { bounds: meet(natural(&limbs), bounds), limbs };
        if let Some(whole) = number.single() {
            return self.narrowed(whole, number.bounds).into();
        } else if !is_exact(number.bounds, number.zeros()) {
            return number;
        }
        // The upper limbs may cancel, and be too large to join until they have.
        let is_safe = (1..number.limbs.len()).all(|place| is_exact(natural(&number.limbs[place..]), 0));
        let limbs = if is_safe { number.limbs } else { self.normal(&number) };
        let whole = limbs.into_iter().rev().reduce(|high, limb| {
            let high = self.shifted_up(high, 8);
            self.plus(high, limb)
        });
        self.narrowed(whole.expect("there is a limb"), number.bounds).into()
    }

    /// The same number, where it is within some bounds.
    pub fn within(&mut self, a: &Int, bounds: Bounds) -> Int {
        self.of_limbs(a.limbs.clone(), meet(a.bounds, bounds))
    }

    /// Its lowest bytes in two's complement, and the sum of the next limb and their carry.
    fn carried(&mut self, a: &Int, count: usize) -> (Vec<Whole>, Whole) {
        let (mut bytes, mut rest) = (Vec::new(), a.limbs[0]);
        for place in 1..=count {
            let (carry, byte) = self.split(rest, 8);
            bytes.push(byte);
            rest = a.limbs.get(place).map_or(carry, |limb| self.plus(*limb, carry));
        }
        (bytes, rest)
    }

    /// Its lowest bytes in two's complement.
    pub fn digits(&mut self, a: &Int, count: usize) -> Vec<Whole> {
        self.carried(a, count).0
    }

    fn with_sign(&mut self, byte: Whole) -> Whole {
        let negative = self.split(byte, 7).0;
        let excess = self.shifted_up(negative, 8);
        let signed = self.minus(byte, excess);
        self.narrowed(signed, (-128, 127))
    }

    /// The number that some bytes stand for.
    pub fn of_digits(&mut self, bytes: &[Whole], is_signed: bool) -> Int {
        let mut limbs = bytes.to_vec();
        if let (Some(top), true) = (limbs.last_mut(), is_signed) {
            *top = self.with_sign(*top);
        }
        self.of_limbs(limbs, (i128::MIN, i128::MAX))
    }

    /// As few limbs as its bounds need: bytes, but for the last, which has the sign.
    pub fn normal(&mut self, a: &Int) -> Vec<Whole> {
        let last = bytes_for(a.bounds) - 1;
        let (mut limbs, mut top) = self.carried(a, last);
        if a.limbs.len() > last + 1 {
            top = self.split(top, 8).1;
            top = if a.bounds.0 < 0 { self.with_sign(top) } else { top };
        }
        limbs.push(self.narrowed(top, (a.bounds.0 >> (8 * last), a.bounds.1 >> (8 * last))));
        limbs
    }

    /// The limbs that every number within some bounds has, if it is carried by a loop.
    pub fn in_form(&mut self, a: &Int, bounds: Bounds) -> Vec<Whole> {
        if is_exact(bounds, 0) {
            self.within(a, bounds).limbs
        } else {
            self.normal(&Int { limbs: a.limbs.clone(), bounds })
        }
    }

    fn limbs_up_to(&mut self, a: &Int, most: i128) -> Vec<Whole> {
        if a.limbs.iter().all(|limb| magnitude(limb.bounds) <= most) { a.limbs.clone() } else { self.normal(a) }
    }

    /// Combines two numbers limb by limb.
    fn zip(&mut self, a: &Int, b: &Int, bounds: Bounds, mut each: impl FnMut(&mut Self, Whole, Whole) -> Whole) -> Int {
        if let (Some(a), Some(b)) = (a.single(), b.single())
            && is_exact(bounds, a.zeros.min(b.zeros))
        {
            let whole = each(self, a, b);
            return self.narrowed(whole, bounds).into();
        }
        let (a, b, zero) = (self.limbs_up_to(a, TAME), self.limbs_up_to(b, TAME), self.constant(0));
        let at = |limbs: &[Whole], place: usize| limbs.get(place).copied().unwrap_or(zero);
        let limbs = (0..a.len().max(b.len())).map(|place| each(self, at(&a, place), at(&b, place))).collect();
        self.of_limbs(limbs, bounds)
    }

    pub fn add_ints(&mut self, a: &Int, b: &Int) -> Int {
        self.zip(a, b, sum(a.bounds, b.bounds), Self::plus)
    }

    pub fn subtract(&mut self, a: &Int, b: &Int) -> Int {
        self.zip(a, b, sum(a.bounds, (-b.bounds.1, -b.bounds.0)), Self::minus)
    }

    /// `constant - a`.
    pub fn taken_from(&mut self, constant: i128, a: &Int) -> Int {
        let constant = self.integer(constant, None);
        self.subtract(&constant, a)
    }

    pub fn choose_int(&mut self, condition: Id, a: &Int, b: &Int) -> Int {
        match self.as_truth(condition) {
            Some(holds) => [b, a][usize::from(holds)].clone(),
            None if a == b => a.clone(),
            None => self.zip(a, b, hull(a.bounds, b.bounds), |graph, a, b| graph.choose(condition, a, b)),
        }
    }

    pub fn multiply(&mut self, a: &Int, b: &Int) -> Int {
        self.multiply_within(a, b, (i128::MIN, i128::MAX))
    }

    /// The product, where that is within some bounds.
    pub fn multiply_within(&mut self, a: &Int, b: &Int, bounds: Bounds) -> Int {
        let bounds = meet(product(a.bounds, b.bounds), bounds);
        if let (Some(a), Some(b)) = (a.single(), b.single())
            && is_exact(bounds, a.zeros + b.zeros)
        {
            let whole = self.times(a, b);
            return self.narrowed(whole, bounds).into();
        }
        // A factor that is small enough can stay whole.
        let (long, short) = if magnitude(a.bounds) < magnitude(b.bounds) { (b, a) } else { (a, b) };
        let short = self.limbs_up_to(short, if short.single().is_some() { TAME >> 8 } else { 256 });
        let long = self.limbs_up_to(long, 256);
        let mut limbs = vec![self.constant(0); long.len() + short.len() - 1];
        for (i, j) in (0..long.len()).flat_map(|i| (0..short.len()).map(move |j| (i, j))) {
            let term = self.times(long[i], short[j]);
            limbs[i + j] = self.plus(limbs[i + j], term);
        }
        self.of_limbs(limbs, bounds)
    }

    /// The number as a C type has it.
    pub fn wrap(&mut self, a: Int, ty: Scalar) -> Int {
        let (least, most) = ty.limits();
        if a.bounds.0 >= least && a.bounds.1 <= most {
            return a;
        }
        let bytes = self.digits(&a, ty.bits() as usize / 8);
        self.of_digits(&bytes, ty.is_signed())
    }

    pub fn is_negative(&mut self, a: &Int) -> Id {
        if a.bounds.0 >= 0 || a.bounds.1 < 0 {
            return self.truth(a.bounds.1 < 0);
        }
        let (top, zero) = (a.single().or_else(|| self.normal(a).pop()).expect("there is a limb"), self.constant(0));
        self.is_below(top, zero)
    }

    pub fn is_less(&mut self, a: &Int, b: &Int) -> Id {
        if let (Some(a), Some(b)) = (a.single(), b.single()) {
            return self.is_below(a, b);
        }
        let difference = self.subtract(a, b);
        self.is_negative(&difference)
    }

    pub fn is_equal(&mut self, a: &Int, b: &Int) -> Id {
        if let (Some(a), Some(b)) = (a.single(), b.single()) {
            return self.is_same(a, b);
        }
        let (difference, zero) = (self.subtract(a, b), self.constant(0));
        let may_be_zero = self.truth(difference.bounds.0 <= 0 && difference.bounds.1 >= 0);
        self.normal(&difference).into_iter().fold(may_be_zero, |all, limb| {
            let is_zero = self.is_same(limb, zero);
            self.and(all, is_zero)
        })
    }

    /// The lesser of two numbers, or the greater.
    pub fn extreme(&mut self, a: &Int, b: &Int, is_greatest: bool) -> Int {
        let pick = if is_greatest { i128::max } else { i128::min };
        let (is_less, bounds) = (self.is_less(a, b), (pick(a.bounds.0, b.bounds.0), pick(a.bounds.1, b.bounds.1)));
        let chosen = if is_greatest { self.choose_int(is_less, b, a) } else { self.choose_int(is_less, a, b) };
        self.within(&chosen, bounds)
    }

    pub fn negated_if(&mut self, condition: Id, a: &Int) -> Int {
        let negated = self.taken_from(0, a);
        self.choose_int(condition, &negated, a)
    }

    pub fn absolute(&mut self, a: &Int) -> Int {
        let is_negative = self.is_negative(a);
        let absolute = self.negated_if(is_negative, a);
        self.within(&absolute, (0, magnitude(a.bounds)))
    }
}
