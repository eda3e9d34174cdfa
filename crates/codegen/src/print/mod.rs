//! Prints the IR as C.

use loopcast_ir::{Function, MathMode};

use crate::Isa;

/// What gcc or clang needs to compile [`print_c`]'s output with the IR's meaning. They go after the target's own flags,
/// which must allow the [`Isa`] that was printed for.
pub const C_FLAGS: &[&str] = &[
    "-O2",
    "-std=gnu11",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-builtin",
    "-fno-tree-vectorize",
    "-fno-unroll-loops",
    "-fno-stack-protector",
];

/// One self-contained C unit, to be compiled with [`C_FLAGS`] and linked with `loopcast_hooks_v1` and the maths library.
///
/// Each function becomes `int name(parameters..., pointers to results...)` with hidden visibility. Integers and floats
/// have their `stdint.h` and C types, `Index` is `int64_t`, and `Ptr` is `char *`.
pub fn print_c(_functions: &[Function], _isa: Isa, _math: MathMode) -> String {
    include_str!("../../c/hooks.h").to_owned()
}
