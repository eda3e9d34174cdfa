//! What a call did, and whether two calls did the same.

use loopcast_ir::{Expr, Scalar};

use crate::call::{Call, Layout, show};

/// The effects of a call.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The bits of the result, or 0; or the line, column and message of the check that failed.
    pub ending: Result<u64, String>,
    /// The contents of each allocation.
    pub memory: Vec<Vec<u8>>,
    /// Whether the calling thread of compiled code rounded a float.
    pub rounded: bool,
}

/// How close two answers must be. Any NaN is as good as another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    /// The same bits.
    Bits,
    /// The same values, so that a zero may have either sign.
    Values,
    /// Floats agree to about four digits.
    Close {
        /// How far any integer may be off.
        off_by: u64,
        /// The share of integers that may be further off.
        slack: f64,
    },
}

impl Answer {
    /// Describes the first difference from what was expected of a call with this type of result.
    pub fn compare(
        &self,
        expected: &Self,
        call: &Call,
        result: Option<Scalar>,
        likeness: Likeness,
    ) -> Result<(), String> {
        let (got, wanted) = match (&self.ending, &expected.ending) {
            (Ok(got), Ok(wanted)) => (got, wanted),
            // After a failed check, memory is not promised.
            (Err(got), Err(wanted)) if got == wanted => return Ok(()),
            (got, wanted) => return Err(format!("it ends with {got:?}, not {wanted:?}")),
        };
        for (allocation, (got, wanted)) in call.allocations.iter().zip(self.memory.iter().zip(&expected.memory)) {
            compare_arrays(&allocation.name, &allocation.layout, got, wanted, likeness)?;
        }
        let Some(layout) = result.map(|ty| Layout::of([ty])) else { return Ok(()) };
        let [got, wanted] = [got, wanted].map(|bits| layout.encode(1, |_, _| *bits));
        compare_arrays("the result", &layout, &got, &wanted, likeness)
    }
}

fn compare_arrays(name: &str, layout: &Layout, got: &[u8], wanted: &[u8], likeness: Likeness) -> Result<(), String> {
    if got == wanted {
        return Ok(());
    }
    let floats = layout.decode(wanted).filter_map(|(ty, bits)| Expr::bits(ty, bits).as_float());
    let largest = floats.filter(|value| value.is_finite()).fold(0.0, |largest, value| value.abs().max(largest));
    let is_alike = |ty, got, wanted| {
        let (got, wanted) = (Expr::bits(ty, got), Expr::bits(ty, wanted));
        match (got.as_float().zip(wanted.as_float()), got.as_int().zip(wanted.as_int()), likeness) {
            (Some((a, b)), ..) if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
            (Some((a, b)), _, Likeness::Values) => a == b,
            (Some((a, b)), _, Likeness::Close { .. }) => {
                b.is_finite() && (a - b).abs() <= 1e-4 * b.abs() + 1e-5 * largest.min(1e3)
            }
            (_, Some((a, b)), Likeness::Close { off_by, .. }) => a.abs_diff(b) <= off_by.into(),
            _ => false,
        }
    };
    let pairs = layout.decode(got).zip(layout.decode(wanted)).enumerate();
    let mut wrong = pairs.filter(|&(_, ((ty, got), (_, wanted)))| got != wanted && !is_alike(ty, got, wanted));
    let Some((at, ((ty, got_bits), (_, wanted_bits)))) = wrong.next() else { return Ok(()) };
    let (count, all) = (1 + wrong.count(), got.len() / layout.bytes * layout.fields.len());
    if matches!(likeness, Likeness::Close { slack, .. } if ty.is_int() && count as f64 <= slack * all as f64) {
        return Ok(());
    }
    Err(format!(
        "number {at} of {name} is {}, not {} ({count} of {all} differ)",
        show(ty, got_bits),
        show(ty, wanted_bits)
    ))
}
