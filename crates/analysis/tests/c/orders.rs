//! Nests that are rearranged, at sizes that take several strips and blocks.

use loopcast_front::Checks;
use loopcast_ir::{MathMode, Op, Stmt};

use crate::{Case, Number, Within, floats};

const PARAMETERS: &str = "int n, int m, float *a, float *b, float *c";

fn case(body: &str) -> Case {
    Case::new(&format!("float f({PARAMETERS}) {{ float s = 0; {body} return s; }}"))
}

/// Expects some words among the changes, and so many launches to run, with and without checks.
#[track_caller]
fn expect(body: &str, words: &str, [n, m]: [usize; 2], launches: usize) {
    for checks in [Checks::Off, Checks::On] {
        let case =
            Case::with(&format!("float f({PARAMETERS}) {{ float s = 0; {body} return s; }}"), MathMode::Exact, checks);
        assert!(case.changes().contains(words), "{body}: {}", case.changes());
        let (n, m, length) = (Number(n as i64), Number(m as i64), n * m + n + m);
        let arguments = |last| [n.clone(), m.clone(), floats(length), floats(length + 2), last];
        assert_eq!(case.launches_with(&arguments(floats(length + 1))), launches, "{body}");
        case.launches_with(&arguments(Within(3, 4)));
    }
}

#[test]
fn an_inner_loop_moves_out() {
    let taps = "for (int k = 0; k < m; k++) { float w = a[k]; for (int i = 0; i < n; i++) c[i] += w * b[i + k]; }";
    expect(taps, "moved outside", [40, 5], 1);
    let product = "for (int k = 0; k < m; k++) for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
        c[i * m + j] += a[i * m + k] * b[k * m + j];";
    expect(product, "moved outside", [9, 7], 1);
}

#[test]
fn a_walk_along_rows_goes_in_strips() {
    let rows = "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++)";
    expect(&format!("{rows} c[j] += b[i * m + j];"), "strips", [5, 1100], 1);
    expect(&format!("{rows} c[i * m + j] += c[(i - 1) * m + j];"), "strips", [5, 1100], 1);
    expect("for (int i = 0; i < n; i++) for (int j = i; j < m; j++) c[j] += b[i * m + j];", "strips", [9, 600], 1);
}

#[test]
fn interchange_is_preferred_to_a_histogram() {
    let source = "void f(int n, int m, int *a, int *b) { for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) b[j] += a[i * m + j]; }";
    assert!(Case::new(source).plan.launches[0].reductions.is_empty());
}

#[test]
fn a_last_match_is_found_in_the_sources_order_after_a_split() {
    let body = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { c[j] += a[i]; if (c[j] > 1) s = j; }";
    expect(body, "split into 2 loops", [9, 20], 2);
}

#[test]
fn what_needs_its_order_keeps_it() {
    for body in [
        "for (int t = 0; t < n; t++) { for (int j = 1; j < m; j++) b[j] = a[m - j]; for (int j = 1; j < m; j++) a[j] = b[j]; }",
        "for (int i = 1; i < n; i++) for (int j = 0; j < m; j++) a[i * (m + 1) + j] = a[(i - 1) * (m + 1) + j + 1];",
        "for (int i = 0; i < n; i++) s += a[i] * b[i];",
        "for (int i = 0; i < n; i++) { s += a[i]; b[i] = s; }",
    ] {
        assert_eq!(case(body).changes(), "", "{body}");
    }
}

#[test]
fn costly_terms_are_computed_ahead() {
    expect("for (int i = 0; i < n; i++) s += 4 / (1 + a[i] * a[i]);", "terms of `s`", [70_000, 1], 2);
    expect("for (int i = 0; i < n; i++) if (a[i] > 0) s -= logf(a[i]);", "terms of `s`", [50, 1], 1);
    expect("for (int i = 0; i < n; i++) { c[i] = expf(b[i]); s += c[i]; }", "terms of `s`", [50, 1], 1);
    expect("s = 1; for (int i = 0; i < n; i++) if (a[i] > 0) s *= cosf(a[i]);", "terms of `s`", [50, 1], 1);
    expect("for (int i = 0; i < n; i++) *c += expf(b[i]);", "terms of `*c`", [50, 1], 1);
    let pairs = "for (int i = 0; i < n; i++) for (int j = i + 1; j < n; j++) s += 1 / sqrtf(2 + a[i] * a[j]);";
    expect(pairs, "terms of `s`", [300, 1], 2);
}

#[test]
fn a_skipped_term_keeps_the_sign_of_a_zero() {
    for update in ["+=", "-="] {
        let body = format!("s = -0.0f; for (int i = 0; i < n; i++) if (a[i] > 9) s {update} sinf(a[i]);");
        expect(&body, "terms of `s`", [5, 1], 1);
    }
}

#[test]
fn a_loop_is_split_from_its_recurrence() {
    expect("for (int i = 0; i < n; i++) { c[i] = sinf(s) * b[i]; s += 0.01f; }", "split into 2", [70_000, 1], 2);
    expect("for (int i = 0; i < n; i++) { s = 0.5f * s + expf(b[i]); c[i] = s; }", "split into 2", [50, 1], 1);
}

#[test]
fn an_imperfect_nest_is_split_and_turned() {
    let gradient = "for (int i = 0; i < n; i++) {
        float z = 0;
        for (int j = 0; j < m; j++) z += a[i * m + j] * b[j];
        for (int j = 0; j < m; j++) c[j] += z * a[i * m + j]; }";
    expect(gradient, "split into 2 loops, 2 of them parallel", [20, 30], 2);
    let both_ways =
        "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) { c[j] += a[i * m + j]; b[i] += a[i * m + j]; }";
    expect(both_ways, "split into 2 loops, 2 of them parallel", [20, 30], 2);
}

#[test]
fn a_range_is_split_at_its_pivot() {
    let closure = "for (int k = 0; k < n; k++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
        if (c[i * n + k] + c[k * n + j] < c[i * n + j]) c[i * n + j] = c[i * n + k] + c[k * n + j];";
    expect(closure, "split around", [6, 6], 10);
    expect("for (int i = 0; i < n; i++) c[i] /= c[0];", "split around", [50, 1], 1);
}

#[test]
fn sweeps_over_the_same_arrays_are_fused() {
    let each = "for (int i = 0; i < n; i++)";
    expect(
        &format!("{each} b[i] = a[i] * 2; {each} c[i] = b[i] + 1; {each} a[i] -= c[i];"),
        "3 loops fused",
        [50, 1],
        1,
    );
    for second in ["c[i] = b[i + 1];", "c[i] = b[0];", "c[i] = b[i] * s;", "c[i] = 1;"] {
        assert_eq!(case(&format!("{each} {{ b[i] = a[i]; s = a[i]; }} {each} {second}")).changes(), "", "{second}");
    }
}

#[test]
fn a_flat_index_needs_no_division() {
    for end in ["n * m", "n * m - 3"] {
        let case = case(&format!("for (int i = 0; i < {end}; i++) b[i % m * n + i / m] = a[i];"));
        let divides = |stmt: &Stmt| {
            stmt.expressions().iter().any(|it| it.any(&mut |it| matches!(it.as_op(), Some((Op::Div | Op::Rem, _)))))
        };
        assert_eq!(case.count_in_launches(divides), 0);
        assert_eq!(case.launches_with(&[Number(5), Number(7), floats(35), floats(35), floats(1)]), 1);
    }
}
