//! Which schedule a nest gets, and faults that only a rare one shows.

use loopcast_codegen::{Isa, lower, lower_at_random};
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::interpret::{Interpreter, Memory, Settings};
use loopcast_ir::{MathMode, Scalar};

/// The last border is one row, so its tile of several rows is proved empty and only the loop over the rest remains.
#[test]
fn rows_shorter_than_a_vector_are_not_overrun() {
    let source = "
        static int clamp(int v, int n) { return v < 0 ? 0 : v > n - 1 ? n - 1 : v; }
        void f(int n, const short a[n][n][n], short b[n][n][n]) {
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)
                b[i][j][k] = a[clamp(i - 1, n)][clamp(j - 1, n)][k] - 4 * a[clamp(i + 1, n)][clamp(j + 1, n)][k]; }";
    let outlined = Unit::new(source.into(), &Target::lp64()).outline("nest", Checks::Off);
    let plan = loopcast_analysis::plan(&outlined.last().unwrap().nests[0].function, MathMode::Exact);
    for seed in 0..40 {
        let function = lower_at_random(&plan, Isa::Avx2, seed, &mut |_, _| {}).unwrap().function;
        let mut memory = Memory::default();
        let arguments: Vec<_> = (function.parameters.iter())
            .map(|it| if it.ty.scalar == Scalar::Ptr { memory.allocate(1i16.to_le_bytes().repeat(8)) } else { 2 })
            .collect();
        let mut interpreter = Interpreter::new(&function, memory, Settings::default());
        assert_eq!(interpreter.call(&arguments), Ok(Some(Vec::new())), "seed {seed}");
        let b = arguments[function.parameters.iter().position(|it| function[*it].name == "b").unwrap()];
        assert_eq!(interpreter.memory.bytes(b, 16).unwrap(), (-3i16).to_le_bytes().repeat(8), "seed {seed}");
    }
}

/// The lanes that each loop of a function's last nest gets with AVX-512.
fn lanes(source: &str) -> Vec<u32> {
    let outlined = Unit::new(source.into(), &Target::lp64()).outline("nest", Checks::Off);
    let plan = loopcast_analysis::plan(&outlined.last().unwrap().nests[0].function, MathMode::Exact);
    let decisions = lower(&plan, Isa::Avx512, &mut |_, _| {}).unwrap().decisions;
    decisions
        .iter()
        .filter_map(|it| it.what.strip_prefix("lanes across this loop, ")?.split(' ').next()?.parse().ok())
        .collect()
}

#[test]
fn a_stencil_gets_several_registers_to_shift_between() {
    let source =
        "void f(int n, double *a, double *b) { for (int i = 1; i < n; i++) b[i] = a[i - 1] + a[i] + a[i + 1]; }";
    assert!(matches!(lanes(source)[..], [16..=64]), "{:?}", lanes(source));
}

#[test]
fn a_launch_that_takes_turns_with_a_long_chain_gets_half_registers() {
    let steps = |chain: &str| {
        lanes(&format!(
            "void f(int n, double *a, double *b) {{ for (int t = 0; t < n; t++) {{ double s = b[0]; {chain}
                for (int i = 0; i < n; i++) b[i] += s * a[i]; }} }}"
        ))
    };
    assert_eq!(steps("for (int i = 0; i < n; i++) s += a[i] * b[i];"), [4]);
    assert!(steps("").iter().all(|lanes| *lanes >= 8) && steps("for (int i = 0; i < 9; i++) s += b[i];")[0] >= 8);
}
