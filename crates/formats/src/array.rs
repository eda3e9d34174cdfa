//! Arrays of numbers or structs. Files see either as a sequence of numbers.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail};
use loopcast_compiler::{Element, Leaf, Scalar, show_shape};
use loopcast_runtime::Pages;

use crate::number::{Misfit, Run, Scale, Value, convert, misfit, size};

/// An array in C order.
pub struct Array {
    /// The type of its elements.
    pub element: Element,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// The elements.
    pub bytes: Pages,
    /// The numbers of one element.
    leaves: Vec<Leaf>,
    /// Their type, if they are all alike and there is no padding.
    uniform: Option<Scalar>,
}

impl Array {
    /// An array of zeros, unless it is too large for the memory.
    pub fn zeros(element: &Element, shape: &[usize]) -> Result<Self> {
        let length = shape.iter().try_fold(element.bytes(), |length, &size| length.checked_mul(size));
        let length = length.with_context(|| format!("an array of {} is larger than any memory", show_shape(shape)))?;
        let leaves = element.leaves();
        let uniform = leaves.first().map(|first| first.scalar).filter(|&scalar| {
            leaves.iter().all(|leaf| leaf.scalar == scalar) && leaves.len() * size(scalar) == element.bytes()
        });
        Ok(Self { element: element.clone(), shape: shape.into(), bytes: Pages::zeros(length)?, leaves, uniform })
    }

    /// An array for the numbers of a file. A struct takes up the file's last dimension.
    pub fn for_numbers(element: &Element, shape: &[usize]) -> Result<Self> {
        match (element.leaves().len(), shape.split_last()) {
            (1, _) => Self::zeros(element, shape),
            (count, Some((&last, rest))) if last == count => Self::zeros(element, rest),
            (count, _) => {
                bail!("its shape is {}, but the last size must be the struct's {count} numbers", show_shape(shape))
            }
        }
    }

    /// Floats from 0 up to 1, and integers from 0 up to 256 or the end of their type. A seed always gives the same.
    pub fn randomise(&mut self, seed: u64) {
        let mut random = fastrand::Rng::with_seed(seed);
        for element in self.bytes.chunks_exact_mut(self.element.bytes()) {
            for leaf in &self.leaves {
                let value = match leaf.scalar {
                    Scalar::F32 => Value::Single(random.f32()),
                    Scalar::F64 => Value::Double(random.f64()),
                    _ => Value::Int(i128::from(random.u8(..)) & leaf.scalar.limits().1),
                };
                value.store(leaf.scalar, &mut element[leaf.offset..]);
            }
        }
    }

    /// A copy.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = Self::zeros(&self.element, &self.shape)?;
        copy.bytes.copy_from_slice(&self.bytes);
        Ok(copy)
    }

    /// The numbers of one element.
    pub fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    /// The type of every number, if the bytes are nothing but numbers of one type.
    pub fn uniform(&self) -> Option<Scalar> {
        self.uniform
    }

    /// The shape, with one more dimension for the numbers of a struct.
    pub fn number_shape(&self) -> Vec<usize> {
        self.shape.iter().copied().chain(Some(self.leaves.len()).filter(|&count| count != 1)).collect()
    }

    /// How many numbers there are.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.element.bytes() * self.leaves.len()
    }

    /// The type and byte offset of a number.
    fn locate(&self, number: usize) -> (Scalar, usize) {
        if let Some(scalar) = self.uniform {
            return (scalar, number * size(scalar));
        }
        let leaf = &self.leaves[number % self.leaves.len()];
        (leaf.scalar, number / self.leaves.len() * self.element.bytes() + leaf.offset)
    }

    /// A number's subscripts and field, such as `[2][0].mass`.
    pub fn place(&self, number: usize) -> String {
        let mut text = self.leaves[number % self.leaves.len()].path.clone();
        let mut rest = number / self.leaves.len();
        for size in self.shape.iter().rev() {
            text = format!("[{}]{text}", rest % size);
            rest /= size;
        }
        text
    }

    /// One number.
    pub fn get(&self, number: usize) -> Value {
        let (scalar, offset) = self.locate(number);
        Value::load(scalar, &self.bytes[offset..])
    }

    /// Sets a number, or says why it does not fit.
    pub fn set(&mut self, number: usize, value: Value) -> Result<(), String> {
        let (scalar, offset) = self.locate(number);
        if value.store(scalar, &mut self.bytes[offset..]) { Ok(()) } else { Err(misfit(value, scalar)) }
    }

    /// Sets every `step`th number from `first`.
    pub fn put(&mut self, first: usize, step: usize, from: Run<&[u8]>, scale: Scale) -> Result<()> {
        let together = if self.uniform.is_some() { from.bytes.len().max(1) } else { from.stride };
        for (index, bytes) in from.bytes.chunks(together).enumerate() {
            let first = first + index * step;
            let (scalar, offset) = self.locate(first);
            let to = Run { scalar, bytes: &mut self.bytes[offset..], stride: step * size(scalar) };
            convert(Run { bytes, ..from }, to, scale).map_err(|error| self.refusal(error, first, step, scalar))?;
        }
        Ok(())
    }

    /// Converts a range of the numbers, leaving them packed in `into`.
    pub fn take(&self, numbers: Range<usize>, to: Scalar, into: &mut Vec<u8>, scale: Scale) -> Result<()> {
        into.resize(numbers.len() * size(to), 0);
        let together = if self.uniform.is_some() { into.len().max(1) } else { size(to) };
        for (first, bytes) in numbers.zip(into.chunks_mut(together)) {
            let (scalar, offset) = self.locate(first);
            convert(Run::packed(scalar, &self.bytes[offset..]), Run::packed(to, bytes), scale)
                .map_err(|error| self.refusal(error, first, 1, to))?;
        }
        Ok(())
    }

    fn refusal(&self, Misfit { at, value }: Misfit, first: usize, step: usize, scalar: Scalar) -> anyhow::Error {
        anyhow!("element {} is {}", self.place(first + at * step), misfit(value, scalar))
    }
}
