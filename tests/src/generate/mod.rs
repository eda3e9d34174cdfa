//! Seeded random C functions that are free of undefined behaviour under `-fwrapv`.
//!
//! Subscripts are in bounds by construction: a counter knows which size it runs along and how far it stays from each
//! end, and an array is made, or found, to fit the subscripts that are wanted. Loops are parallel by construction too,
//! since a store names every enclosing spreading counter, until a hazard is let in on purpose.

mod arrays;
mod dependences;
mod idioms;
mod indirect;
mod inputs;
mod loops;
mod marks;
mod neighbours;
mod orders;
mod pointers;
mod program;
mod reductions;
mod statements;
mod strips;
mod subscripts;
mod values;

use fastrand::Rng;
use loopcast_ir::Scalar::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};

use crate::call::c_type;
use arrays::Array;
pub use inputs::{Input, Purpose};
use loops::Counter;
use marks::removable;
pub use program::{PRELUDE, Program};

/// What a program must be fit for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demands {
    /// Floats hold small whole numbers and are never divided, so that fast maths must give the exact answer.
    pub whole_floats: bool,
    /// Some subscripts and divisors can be made wrong by the arguments.
    pub faults: bool,
}

const INTEGERS: [Scalar; 8] = [I8, U8, I16, U16, I32, U32, I64, U64];

/// A place in [`Generator::numbers`] that holds a length.
type Size = usize;

/// A number that the caller passes, or a constant length.
#[derive(Clone, Debug)]
struct Number {
    /// A parameter's name, or a constant's digits.
    name: String,
    ty: Scalar,
    role: Role,
    least: i64,
    most: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Constant,
    Length,
    /// Anything from `least` to `most`.
    Bounded,
    Data,
    /// Neither 0 nor -1, until a fault is wanted.
    Divisor,
    /// Added to subscripts: 0, until a fault is wanted.
    Slip,
}

/// A variable or an element, as text that may be read.
#[derive(Clone, Debug)]
struct Place {
    text: String,
    ty: Scalar,
    /// The number of spreading loops whose iterations each have their own; `None` if it must not be assigned.
    rank: Option<usize>,
}

/// A way to write some code, and how often it is taken.
type Choice = (u32, fn(&mut Generator) -> String);

struct Generator {
    random: Rng,
    seed: u64,
    demands: Demands,
    /// The types that most values have, so that arrays are used more than once.
    palette: [Scalar; 2],
    result: Option<Scalar>,
    numbers: Vec<Number>,
    arrays: Vec<Array>,
    /// Declarations at file scope.
    preamble: String,
    /// What is in scope, innermost last.
    places: Vec<Place>,
    counters: Vec<Counter>,
    /// The lengths of the enclosing loops.
    nest: Vec<Size>,
    /// `nest` as it was in each loop, from which the work is estimated.
    nests: Vec<Vec<Size>>,
    may_continue: bool,
    in_helper: bool,
    /// Whether this nest may read what it writes elsewhere.
    hazardous: bool,
    /// How many more compound statements this nest may have.
    budget: u32,
    names: u32,
}

/// The program of a seed.
pub fn generate(seed: u64, demands: Demands) -> Program {
    let mut generator = Generator {
        random: Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)),
        seed,
        demands,
        palette: [I32; 2],
        result: None,
        numbers: Vec::new(),
        arrays: Vec::new(),
        preamble: String::new(),
        places: Vec::new(),
        counters: Vec::new(),
        nest: Vec::new(),
        nests: Vec::new(),
        may_continue: false,
        in_helper: false,
        hazardous: false,
        budget: 0,
        names: 0,
    };
    let body = generator.function_body();
    let Generator { numbers, arrays, preamble, nests, result, .. } = generator;
    Program { seed, demands, result, numbers, arrays, nests, text: format!("{preamble}{}{body}", program::SIGNATURE) }
}

impl Generator {
    fn function_body(&mut self) -> String {
        self.palette = [self.any_type(), self.any_type()];
        self.result = self.chance(30).then(|| self.ty());
        let mut body = String::new();
        for _ in 0..self.pick(&[1, 1, 1, 1, 2, 2, 3]) {
            self.begin_nest();
            body += &removable(self.top_level());
            if self.chance(20) {
                body += &removable("OPAQUE;\n");
            }
        }
        match self.result {
            Some(ty) => format!("{body}return {};\n", self.value(ty, 1)),
            None => body,
        }
    }

    /// Forgets which arrays are in use, so that the next nest may read what the last one wrote.
    fn begin_nest(&mut self) {
        self.arrays.iter_mut().for_each(|array| (array.being_read, array.being_written) = (false, false));
        self.hazardous = self.chance(10);
        self.budget = self.pick(&[1, 2, 2, 3, 5]);
    }

    fn top_level(&mut self) -> String {
        self.choose(&[
            (30, Self::spread),
            (14, Self::reduction),
            (16, Self::rearranged),
            (8, Self::strips),
            (12, Self::neighbours),
            (3, Self::rounds),
            (7, Self::stencil),
            (5, Self::product),
            (4, Self::filter),
            (3, Self::transpose),
            (4, Self::row_passes),
            (3, Self::all_pairs),
            (2, Self::recurrences),
            (2, Self::sparse_rows),
            (4, Self::histogram),
            (2, Self::scatter),
            (10, Self::shared_array),
            (3, Self::picked_fields),
            (1, Self::changing_links),
            (3, Self::prefix),
            (2, Self::search),
            (8, Self::near_miss),
            (2, Self::in_place_matrix),
            (2, Self::running_index),
            (4, Self::time_loop),
            (3, Self::swapped_buffers),
            (4, Self::walking_pointers),
            (2, Self::row_pointers),
            (1, Self::whole_records),
            (4, Self::temporary),
        ])
    }

    fn choose(&mut self, choices: &[Choice]) -> String {
        self.weighted(choices)(self)
    }

    fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        let mut ticket = self.random.u32(..choices.iter().map(|choice| choice.0).sum::<u32>());
        for &(weight, choice) in choices {
            match ticket.checked_sub(weight) {
                Some(rest) => ticket = rest,
                None => return choice,
            }
        }
        unreachable!("the ticket is below the sum of the weights")
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn any_type(&mut self) -> Scalar {
        let integer = self.pick(&INTEGERS);
        self.weighted(&[(30, F32), (14, F64), (16, I32), (10, U8), (30, integer)])
    }

    fn ty(&mut self) -> Scalar {
        let other = self.any_type();
        self.weighted(&[(70, self.palette[0]), (20, self.palette[1]), (10, other)])
    }

    fn integer_type(&mut self) -> Scalar {
        Some(self.ty()).filter(|ty| ty.is_int()).unwrap_or_else(|| self.pick(&[I32, I32, I32, U8, I16, U32, I64]))
    }

    fn float_type(&mut self) -> Scalar {
        Some(self.ty()).filter(|ty| ty.is_float()).unwrap_or_else(|| self.pick(&[F32, F32, F64]))
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// A name that no other program in the same file has.
    fn global_name(&mut self, stem: &str) -> String {
        format!("{}_{}", self.name(stem), self.seed)
    }

    fn add_number(&mut self, stem: &str, ty: Scalar, role: Role, least: i64, most: i64) -> usize {
        let name = if role == Role::Constant { least.to_string() } else { self.name(stem) };
        self.numbers.push(Number { name, ty, role, least, most });
        self.numbers.len() - 1
    }

    /// The name of a new parameter.
    fn parameter(&mut self, stem: &str, ty: Scalar, role: Role, least: i64, most: i64) -> String {
        let number = self.add_number(stem, ty, role, least, most);
        self.numbers[number].name.clone()
    }

    fn constant_size(&mut self, length: i64) -> Size {
        let known = self.numbers.iter().position(|number| number.role == Role::Constant && number.least == length);
        known.unwrap_or_else(|| self.add_number("", I32, Role::Constant, length, length))
    }

    /// A few channels or taps.
    fn small_size(&mut self) -> Size {
        let length = self.pick(&[1, 2, 2, 3, 3, 3, 4, 4, 5, 8]);
        self.constant_size(length)
    }

    /// A length that is most often a parameter.
    fn size(&mut self) -> Size {
        if self.chance(8) {
            let length = self.pick(&[7, 16, 17, 32, 33, 64, 100]);
            return self.constant_size(length);
        }
        let known: Vec<Size> = (0..self.numbers.len()).filter(|&at| self.numbers[at].role == Role::Length).collect();
        let fresh: Vec<Size> = known.iter().copied().filter(|size| !self.nest.contains(size)).collect();
        if !fresh.is_empty() && self.chance(85) {
            fresh[0]
        } else if known.len() >= 3 || (!known.is_empty() && self.chance(25)) {
            self.pick(&known)
        } else {
            let ty = self.weighted(&[(70, I32), (15, U64), (8, I64), (7, U32)]);
            self.add_number("n", ty, Role::Length, if ty.is_signed() { -9 } else { 0 }, 300_000)
        }
    }

    /// Keeps a length within bounds. Constants are from 1 to 100 where that matters, and stay as they are.
    fn limit(&mut self, size: Size, least: i64, most: i64) {
        let number = &mut self.numbers[size];
        if number.role != Role::Constant {
            (number.least, number.most) = (number.least.max(least), number.most.min(most));
        }
    }

    /// A length as an expression of a signed type.
    fn signed_size(&self, size: Size) -> String {
        let Number { name, ty, .. } = &self.numbers[size];
        if ty.is_signed() { name.clone() } else { format!("(int){name}") }
    }

    /// The number of enclosing loops that are meant to be parallel.
    fn rank(&self) -> usize {
        self.counters.iter().filter(|counter| counter.spreads).count()
    }

    /// A new variable that is not yet offered to other statements, and its declaration.
    fn variable(&mut self, ty: Scalar, first_value: &str) -> (Place, String) {
        let text = self.name("v");
        let declaration = removable(format!("{} {text} = {first_value};\n", c_type(ty)));
        (Place { text, ty, rank: Some(self.rank()) }, declaration)
    }

    /// Writes code whose declarations end with it.
    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let (places, counters, arrays) = (self.places.len(), self.counters.len(), self.arrays.len());
        let code = write(self);
        self.places.truncate(places);
        self.counters.truncate(counters);
        self.arrays[arrays..].iter_mut().for_each(|array| array.hidden |= !array.is_parameter());
        code
    }
}

/// `text + amount`, as a person would write it.
fn plus(text: &str, amount: i64) -> String {
    match amount {
        0 => text.to_owned(),
        ..0 => format!("{text} - {}", -amount),
        _ => format!("{text} + {amount}"),
    }
}
