//! The methods for checked loops, on data that tempts them to read or compute what the sequential program does not.

use loopcast_front::Checks;
use loopcast_ir::MathMode;

use crate::{Case, Number, Within, ints};

const COSTLY: &str =
    "static int costly(int x) { for (int k = 0; k < 12; k++) x = (x ^ x >> 7) * 40503 + 1; return x; }";

/// A function whose plan says these words.
#[track_caller]
fn case(source: &str, checks: Checks, words: &str) -> Case {
    let case = Case::with(&format!("{COSTLY}\n{source}"), MathMode::Exact, checks);
    assert!(case.changes().contains(words), "{}", case.changes());
    case
}

#[test]
fn a_search_keeps_the_checks_that_follow_its_exit() {
    for value in ["b[k]", "1000 / (k - 105)"] {
        let source = format!(
            "void f(int n, int *on, int *a, int *b, int *y) {{
               for (int i = 0; i < n; i++) {{ int k = a[i]; if (on[i] && {value} == -5) break; y[i] = {value}; }} }}"
        );
        let case = case(&source, Checks::On, "searched in parallel");
        let call = |wrong| {
            let subscripts = ints((0..900).map(|i| if i == 700 { wrong } else { i % 100 }));
            case.launches_with(&[Number(900), ints([0; 900]), subscripts, ints(0..100), ints([0; 900])])
        };
        assert_eq!(call(105), call(5) - 1);
    }
}

#[test]
fn an_index_arrays_own_address_may_decide_the_subscripts() {
    let source = "void f(int n, int *a, int *b, int *y) {
        for (int step = 0; step < 5; step++) {
          int *to = step < 4 ? a : b;
          for (int i = 0; i < n; i++) { int t = to[i]; if (to != a) t &= ~15; y[t] = costly(y[t] + i); } } }";
    let case = case(source, Checks::Off, "inspected");
    assert!(case.launches_with(&[Number(64), ints(0..64), ints(0..64), ints([0; 64])]) > 10);
}

#[test]
fn a_branch_that_is_never_taken_makes_nothing_readable() {
    let source = "void f(int n, long far, unsigned *code, int *on, int *map, float *y) {
        for (int step = 0; step < 3; step++)
          for (int i = 0; i < n; i++) { int t; if (on[i]) t = map[far + code[i]]; else t = map[code[i]]; y[t] = costly(i); } }";
    let arguments = [Number(64), Number(4096), ints(0..64), ints([0; 64]), ints(0..64), ints([0; 64])];
    assert!(case(source, Checks::Off, "inspected").launches_with(&arguments) > 6);
}

#[test]
fn what_the_loop_overwrites_first_makes_no_launch_trap_or_hang() {
    for (body, words) in [
        ("y[(i + 1) / d[i] - 1] = 1 + (costly(i) == 5);", "inspected"),
        ("{ int v = d[i], z = 0; while (v % 2 == 0) v /= 2, z++; y[i + z] = costly(v + i) | 1; }", "inspected"),
        ("{ s += 1000 / d[i]; y[i] = s | 1; }", "cut into blocks"),
    ] {
        let source =
            format!("int f(int n, int *d, int *y) {{ int s = 0; for (int i = 0; i < n; i++) {body} return s; }}");
        let case = case(&source, Checks::Off, words);
        assert!(case.launches_with(&[Number(8), ints([1; 9]), ints([0; 9])]) > 1, "{body}");
        assert_eq!(case.launches_with(&[Number(8), ints([1, 0, 0, 0, 0, 0, 0, 0, 0]), Within(1, 4)]), 0, "{body}");
    }
}

#[test]
fn a_scan_needs_every_load_to_be_apart_from_its_stores() {
    let source = "int f(int n, const int from[n], int to[n]) { int s = 7;
        for (int i = 0; i < n; i += 3) { to[i] = s; s += from[i & ~3]; } return s; }";
    let case = Case::with(source, MathMode::Exact, Checks::On);
    assert_eq!(case.launches_with(&[Number(63), ints(0..63), Within(1, 0)]), 0);
}

#[test]
fn an_iteration_that_runs_again_has_local_arrays_of_its_own() {
    let source = "void f(int n, int *a, int *to) {
        for (int step = 0; step < 3; step++) for (int i = 0; i < n; i++) {
            int pair[2] = {a[i], step};
            for (int j = 0; j < 2; j++) pair[j] += pair[1 - j];
            a[to[i]] = costly(pair[0] ^ pair[1]); } }";
    let arguments = [Number(64), ints(0..65), ints(1..65)];
    assert!(case(source, Checks::Off, "speculated").launches_with(&arguments) > 0);
}
