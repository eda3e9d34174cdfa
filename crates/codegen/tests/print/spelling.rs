//! Slow code is correct too, so these check that the quick ways were taken.

use loopcast_codegen::{Isa, print_c};
use loopcast_ir::MathMode;

/// The code of one case.
fn printed(isa: Isa, math: MathMode, name: &str) -> String {
    let suite = crate::suite::Suite::new(isa, "all", "", None);
    let is_wanted = |case: &&crate::case::Case| case.function.name == name;
    let case = suite.cases.iter().find(is_wanted).unwrap_or_else(|| panic!("no case is called {name}"));
    print_c(std::slice::from_ref(&case.function), isa, math)
}

#[test]
fn shapes_are_recognised() {
    let expectations = [
        (Isa::Avx512, "whole_3_of_3_u8x64", "AT(u8x64, ", "mask_storeu"),
        (Isa::Avx512, "masked_step_minus12_f32x16", "maskz_loadu", ".lanes"),
        (Isa::Avx512, "masked_index_i32_f32x16", "i32gather", ".lanes"),
        (Isa::Avx512, "rows_of_4_f32x16", "AT(f32x4, ", "gather"),
        (Isa::Avx512, "table_of_256_u8x64", "lc_look_up_bytes(", ".lanes"),
        (Isa::Avx512, "transpose_in_20_f32x16", "count20", ".lanes"),
        (Isa::Avx2, "high_products_u16x16", "mulhi_epu16", ".lanes"),
        (Isa::Avx2, "long_products_i32x8", "mul_epi32", ".lanes"),
        (Isa::Neon, "whole_2_of_2_f32x4", "SHUFFLE(f32x4", ".lanes"),
        (Isa::Avx512, "loops_i64", "for (;;)", "intrin.h"),
        (Isa::Avx512, "opening_i64", "_accepted(", "intrin.h"),
    ];
    for (isa, name, present, absent) in expectations {
        let code = printed(isa, MathMode::Exact, name);
        assert!(code.contains(present) && !code.contains(absent), "{name} needs {present} and not {absent}:\n{code}");
    }
}

#[test]
fn only_fast_maths_estimates_roots() {
    let estimates = |math| printed(Isa::Avx512, math, "roots_f32x16").matches("rsqrt14").count();
    assert_eq!((estimates(MathMode::Exact), estimates(MathMode::Fast)), (0, 2));
}
