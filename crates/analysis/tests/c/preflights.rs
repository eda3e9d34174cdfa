//! What a preflight says of a call.

use loopcast_analysis::{Forecast, preflight};
use loopcast_front::Checks;
use loopcast_ir::MathMode;

use crate::{Argument, Case, Number, floats, ints};

/// The forecast, the cycles, and two offsets for each parameter.
fn results(source: &str, arguments: &[Argument]) -> Vec<u64> {
    let case = Case::with(source, MathMode::Exact, Checks::On);
    let (ending, _) = case.call(&preflight(&case.function, &Default::default()).function, arguments, None);
    ending.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).collect()
}

#[test]
fn a_loop_that_only_gives_a_result_is_work() {
    let source = "float f(int n, float *x) { float s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }";
    let found = results(source, &[Number(1000), floats(1000)]);
    assert_eq!(found[0], Forecast::Never as u64);
    assert!(f64::from_bits(found[1]) > 1000.0, "{found:?}");
    assert_eq!(results(source, &[Number(1001), floats(1000)])[0], Forecast::Likely as u64);
}

#[test]
fn where_the_data_decides_it_bounds_the_stores() {
    let source = "void f(int n, int *by, int *y) { for (int i = 2; i < n; i++) y[i] = 100 / by[i]; }";
    let found = results(source, &[Number(10), ints(0..20), ints(0..20)]);
    assert_eq!(found[0], Forecast::Possible as u64);
    assert_eq!(found[4..8], [0, 0, 8, 40]);
}
