//! Exact division of integers, by way of a float division that may be some bits off.

use super::whole::magnitude;
use super::{Int, Whole};
use crate::graph::Graph;

/// The bits of a quotient that one estimate settles. Division must be good to two more.
const DIGIT_BITS: u32 = 16;

impl Graph {
    /// The quotient and remainder of numbers that are not negative. A divisor of zero gives anything.
    pub fn divide_magnitudes(&mut self, a: &Int, b: &Int) -> (Int, Int) {
        let (a, b) = (self.within(a, (0, i128::MAX)), self.within(b, (1, i128::MAX)));
        if let Some(divisor) = b.known().filter(|divisor| divisor.count_ones() == 1) {
            return self.split_int(&a, divisor.ilog2());
        }
        let bounds = (a.bounds.0 / b.bounds.1, a.bounds.1 / b.bounds.0);
        let (quotient, remainder) = match (a.single(), b.single()) {
            _ if bounds.1 == 0 => return (self.integer(0, None), a),
            // Half a unit keeps the true quotient further from a whole number than any error reaches.
            (Some(a), Some(b)) if a.bounds.1 >> a.zeros.min(b.zeros) <= 1 << DIGIT_BITS => {
                let a = self.before_half(a, a.zeros.min(b.zeros));
                let half = Whole { id: self.literal(2_f32.powi(a.zeros.min(b.zeros) as i32 - 1)), ..a };
                let quotient = self.bounded("floor(($0 + $1) / $2)", &[a, half, b], bounds, 0);
                let taken = self.times(quotient, b);
                (quotient.into(), self.minus(a, taken).into())
            }
            _ => self.long_division(&a, &b, bounds.1),
        };
        (self.within(&quotient, bounds), self.within(&remainder, (0, a.bounds.1.min(b.bounds.1 - 1))))
    }

    /// Each digit is estimated from what is left. One that is off leaves a remainder that the next makes up for.
    fn long_division(&mut self, a: &Int, b: &Int, greatest: i128) -> (Int, Int) {
        let (mut quotient, mut rest, divisor) = (self.integer(0, None), a.clone(), self.nearest_float(b));
        for shift in (0..=greatest.ilog2()).step_by(DIGIT_BITS as usize).collect::<Vec<_>>().into_iter().rev() {
            let (dividend, scale) = (self.nearest_float(&rest), self.literal(0.5_f32.powi(shift as i32)));
            let most = ((greatest >> shift) + 1).min(2 << DIGIT_BITS);
            let id = self.float("floor($0 / $1 * $2)", [dividend, divisor, scale]);
            let digit = Whole { id, bounds: (if rest.bounds.0 < 0 { -(1 << DIGIT_BITS) } else { 0 }, most), zeros: 0 };
            let part = self.shifted_up(digit, shift).into();
            let unit = b.bounds.1.saturating_mul(1 << shift);
            let reach = magnitude(rest.bounds).saturating_add(unit.saturating_mul(2));
            let taken = self.multiply_within(&part, b, (-reach, reach));
            let left = self.subtract(&rest, &taken);
            (quotient, rest) = (self.add_ints(&quotient, &part), self.within(&left, (-unit, unit.saturating_mul(2))));
        }
        let (is_over, is_short) = (self.is_negative(&rest), self.is_less(&rest, b));
        let is_under = self.not(is_short);
        let (over, under) = (self.count_of(is_over), self.count_of(is_under));
        let correction = self.minus(under, over).into();
        let taken = self.multiply(&correction, b);
        (self.add_ints(&quotient, &correction), self.subtract(&rest, &taken))
    }

    /// The quotient, rounded towards zero, and the remainder.
    pub fn divide(&mut self, a: &Int, b: &Int) -> (Int, Int) {
        let [a_is_negative, b_is_negative] = [a, b].map(|it| self.is_negative(it));
        let [a, b] = [a, b].map(|it| self.absolute(it));
        let (quotient, remainder) = self.divide_magnitudes(&a, &b);
        let b_is_positive = self.not(b_is_negative);
        let signs_differ = self.select(a_is_negative, b_is_positive, b_is_negative);
        (self.negated_if(signs_differ, &quotient), self.negated_if(a_is_negative, &remainder))
    }

    /// The quotient by a positive divisor, rounded down.
    pub fn divide_down(&mut self, a: &Int, b: &Int) -> Int {
        let is_negative = self.is_negative(a);
        let flip = |graph: &mut Self, value: &Int| {
            let flipped = graph.taken_from(-1, value);
            graph.choose_int(is_negative, &flipped, value)
        };
        let dividend = flip(self, a);
        let quotient = self.divide_magnitudes(&dividend, b).0;
        flip(self, &quotient)
    }
}
