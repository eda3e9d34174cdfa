//! Guards pass where they should, and only there.

use loopcast_front::Checks;
use loopcast_ir::{MathMode, Op, Stmt};

use crate::{Array, Case, Number, Within, floats, ints};

fn both_paths(source: &str) -> [Case; 2] {
    [Checks::Off, Checks::On].map(|checks| Case::with(source, MathMode::Exact, checks))
}

fn is_requirement(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Require(_))
}

/// The launch that tells a device what a gather reads.
const SURVEY: usize = 1;

#[test]
fn arrays_may_be_apart_or_the_same_but_not_shifted() {
    let case = Case::new("void f(int n, float *x, float *y) { for (int i = 0; i < n; i++) y[i] = x[i] + 1; }");
    assert_eq!(case.reports()[0].guards, ["`x` and `y` do not overlap, or are the same array"]);
    for (offset, launches) in [(0, 1), (4, 0), (196, 0), (200, 1)] {
        assert_eq!(case.launches_with(&[Number(50), floats(100), Within(1, offset)]), launches, "at {offset}");
    }
    assert_eq!(case.launches_with(&[Number(-1), floats(1), floats(1)]), 0);
}

#[test]
fn a_shift_or_a_pitch_is_tested() {
    let shift = Case::new("void f(int n, int d, float *a) { for (int i = 0; i < n; i++) a[i + d] = a[i] + 1; }");
    for (by, launches) in [(0, 1), (1, 0), (19, 0), (20, 1)] {
        assert_eq!(shift.launches_with(&[Number(20), Number(by), floats(40)]), launches, "by {by}");
    }
    let pitch = Case::new(
        "void f(int n, int p, float *a) { for (int y = 0; y < n; y++) for (int x = 0; x < n; x++) a[y * p + x] += y; }",
    );
    for (length, launches) in [(8, 0), (9, 1), (12, 1)] {
        assert_eq!(pitch.launches_with(&[Number(9), Number(length), floats(120)]), launches, "pitch {length}");
    }
}

#[test]
fn a_counter_that_would_wrap_is_left_alone() {
    let case = Case::new("void f(int n, float *a) { for (int i = 0; i < 300; i++) a[(uint8_t)(i + n)] += 1; }");
    assert_eq!(case.launches_with(&[Number(0), floats(256)]), 0);
}

#[test]
fn three_dimensions_in_the_wrong_order_pass() {
    let source = "void f(int n, int m, int p, float *a, float *b) {
        for (int i = 1; i < n - 1; i++) for (int j = 1; j < m - 1; j++) for (int k = 1; k < p - 1; k++)
            b[(k * m + j) * n + i] = a[((k - 1) * m + j) * n + i] + a[(k * m + j + 1) * n + i]; }";
    for case in both_paths(source) {
        assert_eq!(case.launches_with(&[Number(5), Number(6), Number(7), floats(210), floats(210)]), 1);
    }
}

#[test]
fn bounds_checks_move_into_the_guard() {
    for read in [
        "a[(i + n - 1) % n]",
        "a[i > 0 ? i - 1 : 0]",
        "i + 1 < n ? a[i + 1] : 0",
        "a[(i + 1) / 2]",
        "a[i ? i - (size_t)1 : n - 1]",
        "a[(i + n + near[i & 1]) % n]",
        "k + 1 >= 0 && k + 1 < n ? a[k + 1] : 0",
    ] {
        let source = format!(
            "const int near[] = {{-1, 1}};
            void f(int n, float *a, float *b) {{ for (int i = 0; i < n; i++) {{ int k = a[i]; b[i] = {read}; }} }}"
        );
        for case in both_paths(&source) {
            assert_eq!(case.count_in_launches(is_requirement), 0, "{read}");
            assert_eq!(case.launches_with(&[Number(30), floats(30), floats(30)]), 1, "{read}");
        }
    }
}

#[test]
fn a_check_that_fails_is_reported_by_the_original() {
    let source = "void f(int n, int *k, float *a, float *b) { for (int i = 0; i < n; i++) b[i] += a[k[i]]; }";
    let case = Case::with(source, MathMode::Exact, Checks::On);
    assert_eq!(case.launches_with(&[Number(3), ints([2, 0, 1]), floats(3), floats(3)]), 1);
    assert_eq!(case.launches_with(&[Number(3), ints([2, 3, -1]), floats(3), floats(3)]), 0);
    assert_eq!(case.launches_with(&[Number(4), ints([2, 0, 1, 0]), floats(3), floats(3)]), 0);
}

#[test]
fn the_guard_loads_nothing_that_a_check_forbids() {
    let source =
        "void f(int n, int *b) { int t[2] = {1, 2}; for (int i = 0; i < n; i++) b[i] = t[1 << 20] + t[b[i] & 1]; }";
    assert_eq!(Case::with(source, MathMode::Exact, Checks::On).launches_with(&[Number(2), ints([0, 1])]), 0);
}

#[test]
fn a_gather_that_reads_the_output_is_undone() {
    let case = Case::new("void f(int n, int *k, float *a, float *b) { for (int i = 0; i < n; i++) b[i] = a[k[i]]; }");
    assert_eq!(case.launches_with(&[Number(3), ints([2, 0, 1]), floats(6), Within(2, 12)]), SURVEY + 1);
    assert_eq!(case.launches_with(&[Number(3), ints([2, 3, 1]), floats(6), Within(2, 12)]), SURVEY);
}

#[test]
fn an_output_that_cannot_be_saved_has_its_subscripts_tested_first() {
    let source =
        "void f(int n, int *k, float *a, float *b) { for (int i = 0; i < n; i++) if (k[i] >= 0) b[i] = a[k[i]]; }";
    let case = Case::new(source);
    assert!(case.plan.launches.iter().all(|launch| launch.restore.is_empty()));
    assert_eq!(case.launches_with(&[Number(3), ints([2, 0, -1]), floats(5), Within(2, 12)]), 2);
    assert_eq!(case.launches_with(&[Number(3), ints([2, 3, -1]), floats(5), Within(2, 12)]), 0);
}

#[test]
fn sparse_rows_are_counted_and_tested_once_each() {
    let case = Case::new(
        "void f(size_t n, size_t *p, float *v, float *y) {
            for (size_t i = 0; i < n; i++) { float s = 0; for (size_t e = p[i]; e < p[i + 1]; e++) s += v[e]; y[i] = s; } }",
    );
    let tests_each_entry = |stmt: &Stmt| matches!(stmt, Stmt::For(it) if it.body.iter().any(is_requirement));
    assert_eq!(case.count_in_launches(|stmt| matches!(stmt, Stmt::Loop(..)) || tests_each_entry(stmt)), 0);
    let starts = |values: [i64; 4]| Array(values.into_iter().flat_map(i64::to_le_bytes).collect());
    assert_eq!(case.launches_with(&[Number(3), starts([0, 2, 2, 5]), floats(5), floats(3)]), SURVEY + 1);
    assert_eq!(case.launches_with(&[Number(3), starts([-1, 2, 2, 5]), floats(5), floats(3)]), SURVEY);
}

#[test]
fn a_maximum_that_takes_a_nan_runs_in_order() {
    let case = Case::new(
        "float f(int n, float *a) { float m = a[0]; for (int i = 1; i < n; i++) m = m > a[i] ? m : a[i]; return m; }",
    );
    let array = |values: [f32; 4]| Array(values.into_iter().flat_map(f32::to_le_bytes).collect());
    assert_eq!(case.launches_with(&[Number(4), array([-0.0, -1.0, 0.0, -3.0])]), 1);
    assert_eq!(case.launches_with(&[Number(4), array([9.0, 1.0, f32::NAN, 3.0])]), 0);
    assert_eq!(case.launches_with(&[Number(4), array([f32::NAN, 1.0, 2.0, 3.0])]), 0);
}

#[test]
fn a_sum_in_memory_may_not_be_one_of_its_terms() {
    let case = Case::new("void f(int n, int *a, int *sum) { for (int i = 0; i < n; i++) *sum += a[i]; }");
    assert_eq!(case.count_in_launches(|stmt| matches!(stmt, Stmt::Store(..))), 0);
    assert_eq!(case.launches_with(&[Number(3), ints([1, 2, 3, 4]), Within(1, 12)]), 1);
    assert_eq!(case.launches_with(&[Number(4), ints([1, 2, 3, 4]), Within(1, 12)]), 0);
}

#[test]
fn a_table_of_rows_is_read_only_as_far_as_the_program_reads_it() {
    let case = Case::new(
        "void f(int n, float **a, float **b) { for (int y = 0; y < n; y++) for (int x = 0; x < n; x++) {
            float s = 0;
            for (int d = -1; d <= 1; d++) if (y + d >= 0 && y + d < n) s += a[y + d][x];
            if (s > 0) b[y][x] = s; else b[y][x] = 0; } }",
    );
    let mut needs_allocation = false;
    loopcast_ir::visit::nodes(&case.plan.host.body, &mut |node| {
        needs_allocation |= matches!(node.as_op(), Some((Op::AllocationStart, _)))
    });
    assert_eq!((case.plan.launches.len(), needs_allocation), (1, false));
}

#[test]
fn local_structs_become_variables() {
    let case = Case::new(
        "typedef struct { float x, y; } pair;
        static pair turned(pair p) { return (pair){p.y, -p.x}; }
        void f(int n, pair *a) { for (int i = 0; i < n; i++) { pair p = turned(a[i]); a[i] = turned(p); } }",
    );
    assert_eq!(case.count_in_launches(|stmt| matches!(stmt, Stmt::Local(..))), 0);
    assert_eq!(case.launches_with(&[Number(5), floats(10)]), 1);
}

#[test]
fn a_row_that_the_data_picks_may_be_next_to_the_output() {
    let case = Case::new(
        "void f(int n, int *k, float *a, float *b) {
            for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[i * n + j] = a[k[i] * n + j]; }",
    );
    assert_eq!(case.launches_with(&[Number(2), ints([1, 0]), floats(8), Within(2, 16)]), SURVEY + 1);
}

#[test]
fn a_subscript_that_an_inner_loop_picks_needs_no_test() {
    let source = "void f(int n, float *a, float *b) { for (int i = 0; i < n; i++) {
        int best = -1;
        for (int j = 0; j < n; j++) if (a[j] > a[i]) best = j;
        if (best >= 0) b[i] = a[best]; } }";
    for case in both_paths(source) {
        assert_eq!(case.count_in_launches(is_requirement), 0);
        assert_eq!(case.launches_with(&[Number(9), floats(9), floats(9)]), 1);
    }
}

#[test]
fn a_declared_length_is_tested_and_not_trusted() {
    let case = Case::new("void f(int n, int m, int *k, int bins[m]) { for (int i = 0; i < n; i++) bins[k[i]]++; }");
    for (declared, launches) in [(3, 1), (2, 0)] {
        assert_eq!(case.launches_with(&[Number(3), Number(declared), ints([2, 0, 2]), ints([0; 3])]), launches);
    }
}

#[test]
fn checks_that_differ_by_a_constant_are_one_test() {
    let stores: String = (0..100).map(|at| format!("a[i * 100 + {at}] = a[i * 100 + {}];", (at + 1) % 100)).collect();
    let source = format!("void f(int n, float *a) {{ for (int i = 0; i < n; i++) {{ {stores} }} }}");
    let case = Case::with(&source, MathMode::Exact, Checks::On);
    let mut tests = 0;
    loopcast_ir::visit::statements(&case.plan.host.body, &mut |stmt| tests += usize::from(is_requirement(stmt)));
    assert!(tests < 20, "{tests}");
    assert_eq!(case.launches_with(&[Number(3), floats(300)]), 1);
}

#[test]
fn a_step_may_come_from_memory() {
    let source = "typedef struct { int h, w, stride; } shape;
        void f(const shape *s, float *p) {
            for (int y = 0; y < s->h; y++) { for (int x = 0; x < s->w; x++) p[x] += 1; p += s->stride; } }";
    for case in both_paths(source) {
        assert_eq!(case.launches_with(&[ints([3, 4, 5]), floats(15)]), 1);
        assert_eq!(case.launches_with(&[ints([3, 4, 2]), floats(15)]), 0);
        assert_eq!(case.launches_with(&[ints([0, 4]), floats(1)]), 0);
    }
}

#[test]
fn a_product_of_64_bits_is_not_taken_to_fit_an_int() {
    let source = "void f(int n, size_t *a, size_t *b, int *out) { static const int t[32] = {[5] = 55, [31] = 99};
        for (int i = 0; i < n; i++) {
            size_t wide = a[i] * b[i];
            int v = i > 3 ? 1 : wide;
            out[i] = t[v < 0 ? 0 : v > 31 ? 31 : v]; } }";
    let longs = |value: u64| Array(value.to_le_bytes().repeat(8));
    for case in both_paths(source) {
        assert_eq!(case.launches_with(&[Number(8), longs((1 << 32) + 5), longs(1), ints([0; 8])]), 1);
    }
}
