//! The shape of the code that the passes make. The case files and random programs test its answers.

use loopcast_codegen::{Isa, lower};
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::{Expr, For, MathFn, MathMode, Op, Scalar, Stmt, visit};

/// The body of the launch of a function's one nest.
fn kernel(source: &str, math: MathMode) -> Vec<Stmt> {
    let outlined = Unit::new(source.into(), &Target::lp64()).outline("nest", Checks::Off);
    let function = &outlined.last().unwrap().nests[0].function;
    let lowered = lower(&loopcast_analysis::plan(function, math), Isa::Avx512, &mut |_, _| {}).unwrap();
    let mut kernels = Vec::new();
    visit::statements(&lowered.function.body, &mut |stmt| {
        if let Stmt::Chunks(chunks) = stmt {
            kernels.push(chunks.body.clone());
        }
    });
    assert_eq!(kernels.len(), 1, "{}", lowered.function);
    kernels.remove(0)
}

fn count(body: &[Stmt], test: impl Fn(&Expr) -> bool) -> usize {
    let mut found = 0;
    visit::nodes(body, &mut |node| found += usize::from(test(node)));
    found
}

fn vectors(body: &[Stmt], op: Op, scalar: Scalar) -> usize {
    count(body, |node| node.ty().is_vector() && node.scalar() == scalar && node.as_op().is_some_and(|it| it.0 == op))
}

/// The first innermost loop that has vectors.
fn hot_loop(body: &[Stmt]) -> Vec<Stmt> {
    let mut loops = Vec::new();
    visit::statements(body, &mut |stmt| match stmt {
        Stmt::For(For { body, .. }) if !loopcast_analysis::rewrite::has_loop(body) => loops.push(body.clone()),
        _ => {}
    });
    loops.into_iter().find(|body| count(body, |node| node.ty().is_vector()) > 0).expect("a loop has lanes")
}

fn loads(body: &[Stmt]) -> usize {
    count(body, |node| node.as_load().is_some())
}

fn stores(body: &[Stmt]) -> usize {
    body.iter().filter(|stmt| matches!(stmt, Stmt::Store(..))).count()
}

#[test]
fn bytes_are_summed_in_16_bits() {
    let source = "void f(int n, const unsigned char *a, unsigned char *b) {
        for (int i = 0; i < n; i++) b[i] = (a[i] + 6 * a[i + 1] + a[i + 2]) >> 3; }";
    let body = hot_loop(&kernel(source, MathMode::Exact));
    assert_eq!(vectors(&body, Op::Add, Scalar::I16), 2);
    assert_eq!(count(&body, |node| node.ty().is_vector() && node.scalar().bits() == 32), 0);
}

#[test]
fn the_rows_of_a_separable_stencil_are_summed_once_for_several_outputs() {
    let source = "void f(int h, int w, const unsigned char a[h][w], unsigned char b[h][w]) {
        static const int weight[5] = {1, 3, 5, 3, 1};
        for (int y = 2; y < h - 2; y++) for (int x = 2; x < w - 2; x++) {
            int sum = 0;
            for (int i = 0; i < 5; i++) for (int j = 0; j < 5; j++) sum += weight[i] * weight[j] * a[y + i - 2][x + j - 2];
            b[y][x] = sum >> 8; } }";
    let body = hot_loop(&kernel(source, MathMode::Exact));
    let (rows, products) =
        (stores(&body), count(&body, |node| node.ty().is_vector() && matches!(node.as_op(), Some((Op::Mul, _)))));
    assert!(rows >= 4, "{rows} rows");
    assert_eq!((loads(&body), products), (5 * (rows + 4), 2 * (rows + 4) + 2 * rows));
}

#[test]
fn a_wrap_at_the_border_leaves_no_gather() {
    let source = "void f(int n, const float *a, float *b) {
        for (int i = 0; i < n; i++) b[i] = a[(i + n - 1) % n] + a[i + 1 < n ? i + 1 : n - 1]; }";
    let body = hot_loop(&kernel(source, MathMode::Exact));
    let is_contiguous = |node: &Expr| node.as_load().is_some_and(|it| matches!(it.offset.as_op(), Some((Op::Ramp, _))));
    assert_eq!((loads(&body), count(&body, is_contiguous)), (2, 2));
}

#[test]
fn what_an_inner_loop_does_not_change_is_loaded_before_it() {
    let source = "void f(int n, const float p[n][4], float *out) {
        for (int i = 0; i < n; i++) {
            float gap[2] = {0, 0};
            for (int j = 0; j < n; j++) {
                if (j == i) continue;
                for (int d = 0; d < 2; d++) gap[d] += p[j][d] - p[i][d]; }
            out[i] = gap[0] * gap[1]; } }";
    let body = hot_loop(&kernel(source, MathMode::Exact));
    assert_eq!((loads(&body), count(&body, |node| node.as_load().is_some() && node.ty().is_vector())), (2, 0));
    assert!(!visit::any_statement(&body, &mut |stmt| matches!(stmt, Stmt::Store(..))));
}

#[test]
fn only_fast_maths_fuses_inlines_and_takes_reciprocals() {
    let source = "float expf(float); void f(int n, float s, const float *a, float *b) {
        for (int i = 0; i < n; i++) b[i] = a[i] / s + a[i] * a[i]; }";
    let [exact, fast] = [MathMode::Exact, MathMode::Fast].map(|math| hot_loop(&kernel(source, math)));
    let operations = |body: &[Stmt]| [Op::Div, Op::Fma].map(|op| vectors(body, op, Scalar::F32));
    assert_eq!((operations(&exact), operations(&fast)), ([1, 0], [0, 1]));

    let source = source.replace("a[i] / s", "expf(a[i])");
    let is_always_called = |math| {
        let is_call = |node: &Expr| matches!(node.as_op(), Some((Op::Math(MathFn::Exp), _)));
        let unconditional: Vec<_> =
            hot_loop(&kernel(&source, math)).into_iter().filter(|it| it.bodies().is_empty()).collect();
        count(&unconditional, is_call) > 0
    };
    assert!(!is_always_called(MathMode::Fast));
    assert!(
        count(&kernel(&source, MathMode::Exact), |node| matches!(node.as_op(), Some((Op::Math(MathFn::Exp), _)))) > 0
    );
}

#[test]
fn integers_are_divided_by_an_invariant_without_a_division() {
    let source = "void f(int n, int by, const int *a, int *b) { for (int i = 0; i < n; i++) b[i] = a[i] % by; }";
    let body = hot_loop(&kernel(source, MathMode::Exact));
    assert_eq!(count(&body, |node| matches!(node.as_op(), Some((Op::Div | Op::Rem, _)))), 0);
}
