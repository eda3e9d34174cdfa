use loopcast_analysis::Verdict::{self, Checked, Parallel, Reduction, Sequential};
use loopcast_front::Checks;
use loopcast_ir::MathMode;

use crate::Case;

const PARAMETERS: &str = "int n, int m, float *a, float *b, int *k, uint8_t *u";

fn case(body: &str, math: MathMode, checks: Checks) -> Case {
    Case::with(&format!("double f({PARAMETERS}) {{ float s = *b; int t = *k; {body} return s + t; }}"), math, checks)
}

#[track_caller]
fn expect(body: &str, verdicts: &[Verdict]) {
    for checks in [Checks::Off, Checks::On] {
        let found: Vec<_> = case(body, MathMode::Exact, checks).reports().iter().map(|it| it.verdict).collect();
        assert_eq!(found, verdicts, "{body} with checks {checks:?}");
    }
}

#[test]
fn subscripts_decide_between_parallel_and_sequential() {
    expect("for (int i = 0; i < n; i++) a[2 * i] = a[2 * i + 1];", &[Parallel]);
    expect("for (int i = 0; i < n; i++) a[i + n] = a[i];", &[Parallel]);
    expect("for (int i = 0, j = n - 1; i < j; i++, j--) a[i] = a[j];", &[Parallel]);
    expect("for (int i = 0; i < n; i++) a[i] = a[i + 1];", &[Sequential]);
    expect("for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) a[j * n + i] = a[i * n + j];", &[Parallel; 2]);
    expect("for (int i = 0; i < n; i++) if (a[i] > 0) *k = 1;", &[Parallel]);
    expect("while (n--) *a++ = *b++;", &[Parallel]);
}

#[test]
fn a_guard_that_only_empty_loops_pass_frees_nothing() {
    let rows = "for (int y = 1; y < n; y++) for (int x = 0; x < m; x++)";
    expect(&format!("{rows} a[y * m + x] += a[(y - 1) * m + x];"), &[Sequential, Parallel]);
    expect(&format!("{rows} a[x] += b[y * m + x];"), &[Sequential, Parallel]);
}

#[test]
fn the_data_decides_where_it_picks_the_places() {
    expect("for (int i = 0; i < n; i++) a[k[i]] = b[i];", &[Checked]);
    expect("for (int i = 0; i < n; i++) k[u[i]]++;", &[Reduction]);
    expect("for (int i = 0; i < n; i++) k[(int)a[i] % m]++;", &[Reduction]);
    expect("for (int i = 0; i < n; i++) { int at = a[i]; if (at < m) k[at]++; }", &[Reduction]);
    expect("for (int i = 0; i < n; i++) if (i > k[u[i]]) k[u[i]] = i;", &[Reduction]);
    expect("for (int i = 0; i < n; i++) { int at = a[i]; if (at >= 0 && at < m) k[at]++; }", &[Reduction]);
}

#[test]
fn extremes_are_reductions_however_they_are_written() {
    for update in [
        "s = a[i] > s ? a[i] : s;",
        "s = s > a[i] ? s : a[i];",
        "s = s <= a[i] ? s : a[i];",
        "if (fabs(a[i]) > s) s = fabs(a[i]);",
        "if (a[i] < s) { s = a[i]; t = i; }",
        "if (a[i] > a[t]) t = i;",
        "if (a[i] < s) s = a[i]; else if (a[i] > r) r = a[i];",
        "if (a[i] < b[0]) b[0] = a[i]; if (a[i] > b[1]) b[1] = a[i];",
    ] {
        expect(&format!("float r = s; for (int i = 0; i < n; i++) {{ {update} }} *b = r;"), &[Reduction]);
    }
}

#[test]
fn look_alikes_are_not() {
    for update in
        ["t = k[i] - t;", "t = t * 33 + k[i];", "t += a[i];", "t += k[i]; k[i] = t;", "if (a[i] > s) s = a[i] + 1;"]
    {
        expect(&format!("for (int i = 0; i < n; i++) {{ {update} }}"), &[Sequential]);
    }
}

#[test]
fn float_sums_need_fast_maths() {
    for body in ["for (int i = 0; i < n; i++) s += a[i];", "for (int i = 0; i < n; i++) *b += a[i];"] {
        let exact = &case(body, MathMode::Exact, Checks::Off).reports()[0];
        assert_eq!(exact.verdict, Sequential);
        assert!(exact.remedy.as_ref().unwrap().contains("--math fast"));
        assert_eq!(case(body, MathMode::Fast, Checks::Off).reports()[0].verdict, Reduction);
    }
}

#[test]
fn what_is_only_handed_on_is_worked_out_again() {
    expect("for (int i = 0; i < n; i++) { b[i] = a[i] - s; s = a[i]; }", &[Parallel]);
    expect("for (int i = 0; i < n; i++) { float x = a[i]; a[i] = x - s; s = x; }", &[Sequential]);
    expect("for (int i = 0, j = n - 1; i < n; j = i++) b[i] = a[i] - a[j];", &[Parallel]);
}

#[test]
fn scratch_arrays_are_private() {
    let fill = "for (int i = 0; i < n; i++) { for (int j = 0; j < m; j++) b[j] = a[i * m + j];";
    expect(&format!("{fill} for (int j = 0; j < m; j++) a[i * m + j] = b[m - 1 - j]; }}"), &[Parallel; 3]);
    let growing = "for (int i = 0; i < n; i++) { for (int j = 0; j <= i; j++) b[j] = a[i + j]; k[i] = b[i / 2]; }";
    expect(growing, &[Parallel; 2]);
    expect(&format!("{fill} b[m] += 1; k[i] = b[m]; }}"), &[Sequential, Parallel]);
}

#[test]
fn a_conflict_names_both_accesses_and_their_distance() {
    let report = &case("for (int i = 3; i < n; i++) a[i] = a[i - 3];", MathMode::Exact, Checks::Off).reports()[0];
    assert_eq!(report.reason, "`a[i - 3]` reads what `a[i]` wrote 3 iterations earlier");
    assert_eq!(report.culprits.iter().map(|it| &it.0.text).collect::<Vec<_>>(), ["a[i]", "a[i - 3]"]);
}

#[test]
fn exits_and_unknown_counts_keep_the_order() {
    expect("for (int i = 0; i < n; i++) if (k[i] == m) { t = i; break; }", &[Sequential]);
    expect("while (*u) *u++ = 1;", &[Sequential]);
}
