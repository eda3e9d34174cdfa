//! Shifts and bitwise operations.

use loopcast_ir::{Op, Scalar};

use super::integer::bytes_for;
use super::whole::hull;
use super::{Int, Whole};
use crate::graph::Graph;

/// The `k` for which a number is `2^k - 1`.
fn as_low_mask(known: Option<i128>) -> Option<u32> {
    known.filter(|&mask| mask >= 0 && mask & (mask + 1) == 0).map(i128::trailing_ones)
}

impl Graph {
    /// The quotient by a power of two, rounded down, and the remainder.
    pub fn split_int(&mut self, a: &Int, bits: u32) -> (Int, Int) {
        if let Some(whole) = a.single().filter(|whole| bits <= 24 || whole.bounds.0 >= 0) {
            let (high, low) = self.split(whole, bits);
            return (high.into(), low.into());
        }
        let (bytes, rest) = (bits as usize / 8, bits % 8);
        let mut limbs = self.normal(a);
        while limbs.len() <= bytes + 1 {
            let (sign, byte) = self.split(limbs[limbs.len() - 1], 8);
            limbs.splice(limbs.len() - 1.., [byte, sign]);
        }
        let (mut high, mut low) = (Vec::new(), limbs[..bytes].to_vec());
        let (mut upper, lower) = self.split(limbs[bytes], rest);
        low.push(lower);
        for limb in &limbs[bytes + 1..] {
            let (next, lower) = self.split(*limb, rest);
            let lower = self.shifted_up(lower, 8 - rest);
            high.push(self.plus(std::mem::replace(&mut upper, next), lower));
        }
        high.push(upper);
        (self.of_limbs(high, (a.bounds.0 >> bits, a.bounds.1 >> bits)), self.of_limbs(low, (0, (1 << bits) - 1)))
    }

    fn shift_by(&mut self, op: Op, a: &Int, bits: u32, ty: Scalar) -> Int {
        if op == Op::Shr {
            return self.split_int(a, bits).0;
        }
        let factor = self.integer(1 << bits, None);
        let shifted = self.multiply(a, &factor);
        self.wrap(shifted, ty)
    }

    /// `Shl` or `Shr`, by a count that is taken modulo the width.
    pub fn shift(&mut self, op: Op, a: &Int, count: &Int, ty: Scalar) -> Int {
        let stages = ty.bits().ilog2();
        let mut count = self.split_int(count, stages).1;
        if let Some(bits) = count.known() {
            return self.shift_by(op, a, bits as u32, ty);
        }
        (0..stages).fold(a.clone(), |value, stage| {
            let (bit, one);
            ((count, bit), one) = (self.split_int(&count, 1), self.integer(1, None));
            let (is_set, shifted) = (self.is_equal(&bit, &one), self.shift_by(op, &value, 1 << stage, ty));
            self.choose_int(is_set, &shifted, &value)
        })
    }

    fn and_bytes(&mut self, a: Whole, b: Whole) -> Whole {
        match (as_low_mask(a.known()), as_low_mask(b.known())) {
            (Some(bits), _) => self.split(b, bits).1,
            (_, Some(bits)) => self.split(a, bits).1,
            _ if a.bounds.1.max(b.bounds.1) <= 1 => self.times(a, b),
            _ => {
                let known = a.known().zip(b.known()).map(|(a, b)| (a & b, a & b));
                let bounds = known.unwrap_or((0, a.bounds.1.min(b.bounds.1)));
                self.bounded("both($0, $1)", &[a, b], bounds, a.zeros.max(b.zeros))
            }
        }
    }

    /// `And`, `Or` or `Xor`.
    pub fn bitwise(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        for (value, mask) in [(a, b), (b, a)] {
            if let Some(bits) = as_low_mask(mask.known()).filter(|_| op == Op::And) {
                return self.split_int(value, bits).1;
            }
        }
        let bounds = hull(a.bounds, b.bounds);
        let count = bytes_for(bounds);
        let pairs = self.digits(a, count).into_iter().zip(self.digits(b, count));
        // What the two have in common is in their sum twice.
        let combine = |(a, b): (Whole, Whole)| {
            let (both, sum) = (self.and_bytes(a, b), self.plus(a, b));
            let surplus = self.shifted_up(both, u32::from(op == Op::Xor));
            let byte = if op == Op::And { both } else { self.minus(sum, surplus) };
            self.narrowed(byte, (0, 255))
        };
        let bytes: Vec<_> = pairs.map(combine).collect();
        self.of_digits(&bytes, bounds.0 < 0)
    }
}
