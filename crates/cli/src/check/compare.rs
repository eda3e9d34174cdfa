//! How far an answer is from the sequential function's.

use std::fmt;

use anyhow::{Result, bail};
use loopcast_compiler::MathMode;
use loopcast_formats::{Array, Value};

/// Under fast maths, how far a float may be off, as a share of its array's largest magnitude. The sequential sum of
/// millions of floats is itself about this far from the true one.
const TOLERANCE: f64 = 1e-3;
/// Under fast maths, integers that come from floats may be off by one, and this share of an array by more.
const STRAY_SHARE: f64 = 0.01;

/// Differences that the maths mode allows.
#[derive(Default)]
pub struct Differences {
    floats: usize,
    pub integers: usize,
    /// Of a float, as a share of its array's largest magnitude.
    pub largest_error: f64,
}

impl Differences {
    pub fn is_none(&self) -> bool {
        self.floats + self.integers == 0
    }

    /// Compares two arrays, and fails at the first difference that is not allowed.
    pub fn add(&mut self, name: &str, ours: &Array, expected: &Array, math: MathMode) -> Result<()> {
        if ours.bytes[..] == expected.bytes[..] {
            return Ok(());
        }
        let floats = (0..ours.count()).map(|at| expected.get(at)).filter(|value| !matches!(value, Value::Int(_)));
        let scale =
            floats.map(|value| value.as_f64().abs()).filter(|size| size.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
        let (mut first, mut wrong, mut stray) = (None, 0, 0);
        for at in 0..ours.count() {
            let pair = (ours.get(at), expected.get(at));
            let (got, wanted) = (pair.0.as_f64(), pair.1.as_f64());
            let (is_near, count) = match pair {
                (Value::Int(got), Value::Int(wanted)) if got == wanted => continue,
                (Value::Int(got), Value::Int(wanted)) => {
                    self.integers += 1;
                    (got.abs_diff(wanted) == 1, &mut stray)
                }
                _ if got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan() => continue,
                _ => {
                    let error = (got - wanted).abs() / scale;
                    (self.floats, self.largest_error) = (self.floats + 1, self.largest_error.max(error));
                    (error <= TOLERANCE, &mut wrong)
                }
            };
            if math == MathMode::Exact || !is_near {
                first.get_or_insert(at);
                *count += 1;
            }
        }
        let may_stray = if math == MathMode::Fast { (STRAY_SHARE * ours.count() as f64) as usize } else { 0 };
        let Some(at) = first.filter(|_| wrong > 0 || stray > may_stray) else { return Ok(()) };
        let advice = match math {
            MathMode::Exact => {
                "Unless the function reads uninitialised memory, the clock or the like, this is a bug in loopcast"
            }
            MathMode::Fast => "The function is too sensitive to rounding for --math fast; use --math exact",
        };
        let (place, got, wanted, all) = (ours.place(at), ours.get(at), expected.get(at), ours.count());
        bail!(
            "check failed: {name}{place} is {got}, but the sequential function gives {wanted} ({} of {all} differ)\n{advice}.",
            wrong + stray
        )
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_none() {
            return write!(out, "identical to the sequential function");
        }
        write!(out, "close to the sequential function")?;
        if self.floats > 0 {
            write!(out, "; the largest error is {:.1e} of its array's largest value", self.largest_error)?;
        }
        if self.integers > 0 {
            write!(out, "; integers that differ: {}", self.integers)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use loopcast_compiler::{Element, Scalar};

    use super::*;

    fn verdict(scalar: Scalar, ours: &[f64], expected: &[f64], math: MathMode) -> String {
        let [ours, expected] = [ours, expected].map(|values| {
            let mut array = Array::zeros(&Element::Number(scalar), &[values.len()]).unwrap();
            values.iter().enumerate().for_each(|(at, &value)| array.set(at, Value::Double(value)).unwrap());
            array
        });
        let mut differences = Differences::default();
        differences
            .add("y", &ours, &expected, math)
            .map_or_else(|error| error.to_string(), |()| differences.to_string())
    }

    #[test]
    fn differences_are_judged_by_the_mode() {
        use MathMode::{Exact, Fast};
        for (scalar, ours, expected, math, start) in [
            (Scalar::F64, [-f64::NAN, 1.0], [f64::NAN, 1.0], Exact, "identical"),
            (
                Scalar::F32,
                [1.0, -0.0],
                [1.0, 0.0],
                Exact,
                "check failed: y[1] is -0.0, but the sequential function gives 0.0",
            ),
            (
                Scalar::F64,
                [1.0, 2.00002],
                [1.0, 2.0],
                Fast,
                "close to the sequential function; the largest error is 1.0e-5",
            ),
            (Scalar::F64, [1.1, 2.0], [1.0, 2.0], Fast, "check failed: y[0]"),
            (Scalar::F64, [f64::NAN, 2.0], [1.0, 2.0], Fast, "check failed: y[0] is nan"),
            (Scalar::I32, [5.0, 7.0], [5.0, 8.0], Exact, "check failed: y[1] is 7"),
            (Scalar::I32, [5.0, 7.0], [5.0, 8.0], Fast, "close"),
            (Scalar::I32, [5.0, 7.0], [5.0, 9.0], Fast, "check failed: y[1] is 7"),
        ] {
            let verdict = verdict(scalar, &ours, &expected, math);
            assert!(verdict.starts_with(start), "{verdict}");
        }
    }
}
