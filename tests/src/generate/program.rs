//! A finished program and its source.

use loopcast_ir::Scalar;

use super::{Array, Demands, Number, Role, Size, marks};
use crate::call::{Prototype, c_type};

/// What goes once before any number of programs.
pub const PRELUDE: &str = "\
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// Unknown code, around which nests must be outlined.
#ifndef OPAQUE
#define OPAQUE rand()
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
static inline int clamp(int v, int low, int high) { return v < low ? low : v > high ? high : v; }
";

/// Stands in the text for the function's first line, which lists only the parameters that are still used.
pub(super) const SIGNATURE: &str = "@\n";

/// One C function, with its helpers and types.
#[derive(Clone, Debug)]
pub struct Program {
    /// What it was made from.
    pub seed: u64,
    pub(super) demands: Demands,
    pub(super) result: Option<Scalar>,
    pub(super) numbers: Vec<Number>,
    pub(super) arrays: Vec<Array>,
    pub(super) nests: Vec<Vec<Size>>,
    /// With marks.
    pub(super) text: String,
}

fn mentions(text: &str, name: &str) -> bool {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').any(|word| word == name)
}

impl Program {
    /// How to call it.
    pub fn prototype(&self) -> Prototype {
        let (numbers, arrays) = self.parameters();
        let types = numbers.iter().map(|&at| self.numbers[at].ty).chain(arrays.iter().map(|_| Scalar::Ptr));
        Prototype { name: format!("program{}", self.seed), parameters: types.collect(), result: self.result }
    }

    /// The C text, to follow [`PRELUDE`].
    pub fn source(&self) -> String {
        let (numbers, arrays) = self.parameters();
        let numbers = numbers.iter().map(|&at| format!("{} {}", c_type(self.numbers[at].ty), self.numbers[at].name));
        let list: Vec<_> = numbers.chain(arrays.iter().map(|&at| self.arrays[at].declaration(&self.numbers))).collect();
        let list = if list.is_empty() { "void".to_owned() } else { list.join(", ") };
        let signature = format!("{} program{}({list}) {{\n", self.result.map_or("void", c_type), self.seed);
        marks::plain(&format!("\n{}}}", self.text.replace(SIGNATURE, &signature)))
    }

    /// Every program that lacks one statement or part of a value. Some do not compile.
    pub fn simpler(&self) -> Vec<Self> {
        marks::simpler(&self.text).into_iter().map(|text| Self { text, ..self.clone() }).collect()
    }

    /// The numbers and the arrays that are passed, in order.
    pub(super) fn parameters(&self) -> (Vec<usize>, Vec<usize>) {
        let is_passed = |array: &Array| array.is_parameter() && mentions(&self.text, &array.name);
        let arrays: Vec<usize> = (0..self.arrays.len()).filter(|&at| is_passed(&self.arrays[at])).collect();
        let text =
            arrays.iter().fold(self.text.clone(), |text, &at| text + " " + &self.arrays[at].declaration(&self.numbers));
        let is_passed = |number: &Number| number.role != Role::Constant && mentions(&text, &number.name);
        ((0..self.numbers.len()).filter(|&at| is_passed(&self.numbers[at])).collect(), arrays)
    }
}
