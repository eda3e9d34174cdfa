//! Prints the IR as C, or in the dialect of a `device`.
//!
//! The passes have made every decision; this spells them. Statements and scalars come out as plain C. A vector is cut
//! into one C variable for each register (`vector`), and what an instruction set lacks is rewritten into what it has
//! (`expand`). Only `vector::x86` and `vector::neon` know the names of intrinsics.

pub mod device;
mod expand;
mod function;
mod offer;
pub mod persistent;
mod prelude;
mod printer;
mod scalar;
mod scope;
mod stmt;
mod text;
mod value;
mod vector;

use loopcast_ir::{Function, MathMode};
pub(crate) use vector::{row_length, shifts};

use crate::Isa;
pub use prelude::HOOKS;

/// What gcc or clang needs to compile [`print_c`]'s output with the IR's meaning. They go after the target's own flags,
/// which must allow the [`Isa`] that was printed for.
pub const C_FLAGS: &[&str] = &[
    "-O2",
    "-std=gnu11",
    // This also undoes `-fno-trapping-math`, with which gcc 12 makes `(float)(int)-0.5f` a negative zero.
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-builtin",
    // Some of gcc's byte intrinsics are wrong where `char` is unsigned.
    "-fsigned-char",
    "-fno-tree-vectorize",
    "-fno-tree-slp-vectorize",
    "-fno-unroll-loops",
    "-fno-stack-protector",
];

/// One self-contained C unit, to be compiled with [`C_FLAGS`] and linked with `loopcast_hooks_v1` and the maths
/// library.
///
/// Each function becomes `int name(parameters..., pointers to results...)` with hidden visibility. Integers and floats
/// have their `stdint.h` and C types, `Index` is `int64_t`, and `Ptr` is `char *`.
///
/// A function's name must not be one that `stdlib.h` or `math.h` declares, nor start with `lc_`.
pub fn print_c(functions: &[Function], isa: Isa, math: MathMode) -> String {
    let mut unit = printer::Unit::new(isa, math);
    for function in functions {
        function::define(&mut unit, function);
    }
    prelude::needed_by(&unit.definitions, isa) + &unit.definitions
}
