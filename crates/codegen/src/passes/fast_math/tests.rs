use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::interpret::{Interpreter, Memory, Settings};
use loopcast_ir::{Expr, Function, MathFn, Op, Scalar, Stmt, validate, visit};

use super::{inline_in, library};
use crate::Isa;

const WIDTHS: [Scalar; 2] = [Scalar::F32, Scalar::F64];
const POINTS: [f64; 15] =
    [0.0, 1e-310, 1e-40, 1e-9, 0.3, 0.75, 1.0, 1.9, 3.0, 9.1, 77.7, 4e6, 1e30, f64::INFINITY, f64::NAN];

/// A function of `x` and `y` that returns what `value` makes of them.
fn returning(scalar: Scalar, value: impl FnOnce([Expr; 2]) -> Expr) -> Function {
    let mut function = Function::new("f", 8);
    let [x, y, result] = ["x", "y", "result"].map(|name| function.var(name, scalar));
    (function.parameters, function.results) = (vec![x, y], vec![result]);
    function.body = vec![Stmt::Assign(result, value([x.into(), y.into()]))];
    function
}

fn from_c(body: &str) -> Function {
    let declarations = "double sin(double), cos(double), exp(double), pow(double, double), cbrt(double);";
    let source = format!("{declarations} double f(double x, double y) {{ {body} }}");
    let unit = Unit::new(source.into_bytes(), &Target::lp64());
    unit.whole(&unit.definitions()[0], Checks::Off).unwrap()
}

fn call(function: &Function, arguments: [f64; 2]) -> Expr {
    let scalar = function.results[0].ty.scalar;
    let bits = arguments.map(|x| if scalar == Scalar::F32 { (x as f32).to_bits().into() } else { x.to_bits() });
    let results = Interpreter::new(function, Memory::default(), Settings::default()).call(&bits).unwrap().unwrap();
    Expr::bits(scalar, results[0])
}

/// Inlines, and compares with the C library at every pair of points.
fn inlined_within(original: &Function, isa: Isa, ulp: f64) -> Function {
    let mut inlined = original.clone();
    let mut body = std::mem::take(&mut inlined.body);
    inline_in(&mut body, &mut inlined, isa.has_fma());
    inlined.body = body;
    validate(&inlined).unwrap();
    let is_single = original.results[0].ty.scalar == Scalar::F32;
    let (epsilon, least) =
        if is_single { (f32::EPSILON.into(), f32::MIN_POSITIVE.into()) } else { (f64::EPSILON, f64::MIN_POSITIVE) };
    let points = || POINTS.into_iter().flat_map(|x| [x, -x]);
    let reads_y = visit::read(&original.body).contains(&original.parameters[1]);
    for arguments in points().flat_map(|x| points().take(if reads_y { usize::MAX } else { 1 }).map(move |y| [x, y])) {
        let [wanted, got] = [original, &inlined].map(|function| call(function, arguments).as_float().unwrap());
        let slack = if wanted.abs() < least { least } else { ulp * epsilon * wanted.abs() };
        let is_close = got == wanted || (wanted.is_finite() && (got - wanted).abs() <= slack);
        let is_right = if wanted.is_nan() { got.is_nan() } else { is_close && got.signum() == wanted.signum() };
        assert!(is_right, "{got:e}, not {wanted:e}, at {arguments:?} in\n{original}");
    }
    inlined
}

fn count(body: &[Stmt], wanted: impl Fn(Op) -> bool) -> usize {
    let mut found = 0;
    visit::nodes(body, &mut |node| found += usize::from(node.as_op().is_some_and(|(op, _)| wanted(op))));
    found
}

fn is_call(op: Op) -> bool {
    matches!(op, Op::Math(math) if !math.is_instruction())
}

#[test]
fn every_function_is_inlined_and_right() {
    for (isa, scalar) in [Isa::Sse, Isa::Avx2].into_iter().flat_map(|isa| WIDTHS.map(|scalar| (isa, scalar))) {
        for &math in library::FUNCTIONS {
            let original = returning(scalar, |operands| Expr::op(Op::Math(math), &operands[..math.arity()]));
            let mut body = inlined_within(&original, isa, 4.0).body;
            assert!(isa.has_fma() || count(&body, |op| op == Op::Fma) == 0, "{math:?}");
            let branches = body.extract_if(.., |stmt| matches!(stmt, Stmt::If(..))).count();
            assert!(branches <= 1, "{math:?}");
            assert_eq!(count(&body, is_call), 0, "{math:?}");
        }
    }
}

#[test]
fn simple_powers_need_no_logarithm() {
    let both = [0.0, 1.0, 2.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5, 1.5, -1.5].map(|n| WIDTHS.map(|scalar| (scalar, n)));
    for (scalar, exponent) in both.into_iter().flatten().chain([5.0, 12.0, -7.0].map(|n| (Scalar::F32, n))) {
        let original = returning(scalar, |[x, _]| x.with(Op::Math(MathFn::Pow), &Expr::float(scalar, exponent)));
        let inlined = inlined_within(&original, Isa::Avx2, 3.0);
        assert_eq!(count(&inlined.body, |op| is_call(op) || op == Op::Bitcast), 0, "{exponent}");
    }
    assert_eq!(count(&inlined_within(&from_c("return pow(x, -2);"), Isa::Avx2, 3.0).body, is_call), 0);
}

#[test]
fn one_angle_is_reduced_once() {
    let reductions = |body: &str| count(&inlined_within(&from_c(body), Isa::Avx2, 8.0).body, |op| op == Op::Fma) / 3;
    assert_eq!(reductions("return sin(x) * cos(x);"), 1);
    assert_eq!(reductions("double c = cos(x); y = 2; return c * sin(x) * y;"), 1);
    assert_eq!(reductions("return sin(x) * sin(x);"), 1);
    assert_eq!(reductions("double s = sin(x); x = y; return s * cos(x);"), 2);
    assert_eq!(reductions("double s = sin(x); if (y > 1) x = y; return s * sin(x);"), 2);
    assert_eq!(
        reductions("double a[2] = {x, x}; int i = y > 1; double s = sin(a[i]); a[1] = y; return s * cos(a[i]);"),
        2
    );
}

#[test]
fn calls_are_found_in_loops_conditions_and_other_calls() {
    let original = from_c("for (int i = 0; i < 3 && exp(x) < 9; i++) x = cbrt(exp(-exp(x))); return x;");
    let body = inlined_within(&original, Isa::Neon, 100.0).body;
    assert_eq!(count(&body, is_call), 1);
    assert_eq!(count(&body, |op| op == Op::Math(MathFn::Cbrt)), 1);
}
