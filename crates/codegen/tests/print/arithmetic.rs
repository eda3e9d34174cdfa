//! Cases for every operation on every type.

use loopcast_ir::{Expr, MathFn, Op, Scalar, Stmt};

use crate::case::{Case, NUMBERS};
use crate::suite::Suite;

pub fn add(suite: &mut Suite) {
    for scalar in NUMBERS {
        operators(suite, scalar);
        if scalar.is_float() {
            floats(suite, scalar)
        } else {
            integers(suite, scalar)
        }
        for to in NUMBERS.into_iter().filter(|&to| to != scalar) {
            suite.add(&format!("cast_to_{to}"), scalar, true, |case| {
                case.sweep(|case, [a, b, _]| {
                    let kept = case.keep(b);
                    [a, kept].map(|value| within_range(case, value, to).cast(to)).into()
                })
            });
        }
        lanes(suite, scalar);
    }
    for (first, second) in [Scalar::U8, Scalar::I16, Scalar::F32, Scalar::I64]
        .into_iter()
        .flat_map(|first| [Scalar::I8, Scalar::U16, Scalar::U32, Scalar::U64].map(|second| (first, second)))
    {
        masks(suite, first, second);
    }
    products(suite);
    suite.add("roots", Scalar::F32, true, |case| case.sweep(roots));
    suite.add("floor_div", Scalar::Index, true, |case| {
        case.sweep(|case, [a, b, _]| {
            let divisors =
                [b.with(Op::Max, &case.int(Scalar::Index, 1)), case.int(Scalar::Index, 16), case.int(Scalar::Index, 7)];
            divisors.map(|divisor| a.with(Op::FloorDiv, &divisor)).into()
        })
    });
    suite.add("pointers", Scalar::I64, true, |case| {
        case.sweep(|case, [a, b, _]| {
            let arena = case.arena.broadcast(case.lanes);
            let [p, q] =
                [a, b].map(|it| case.keep(arena.with(Op::Offset, &it.with(Op::And, &case.int(Scalar::I64, 0x7003)))));
            let bits = Expr::typed(Scalar::U64.times(case.lanes), Op::Bitcast, [p.clone()]);
            let limits = [Op::AllocationStart, Op::AllocationEnd].map(|op| Expr::op(op, [p.clone()]));
            let lower = p.with(Op::Lt, &q).select(&Expr::typed(p.ty(), Op::Bitcast, [bits.clone()]), &q);
            [p.with(Op::Distance, &q), p.with(Op::Eq, &q), lower, bits].into_iter().chain(limits).collect()
        })
    });
}

/// The value, or zero where converting it to this type would give just any value.
fn within_range(case: &Case, value: Expr, to: Scalar) -> Expr {
    if !value.scalar().is_float() || to.is_float() {
        return value;
    }
    let bound = |limit: i128| Expr::float(value.scalar(), limit as f64).broadcast(case.lanes);
    let (least, greatest) = to.limits();
    let fits = bound(least - 1).with(Op::Lt, &value).with(Op::And, &value.with(Op::Lt, &bound(greatest + 1)));
    fits.select(&value, &case.int(value.scalar(), 0))
}

fn operators(suite: &mut Suite, scalar: Scalar) {
    let mut binary = |name, ops: &[Op]| {
        suite.add(name, scalar, true, |case| case.sweep(|_, [a, b, _]| ops.iter().map(|&op| a.with(op, &b)).collect()));
    };
    binary("arithmetic", &[Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max]);
    binary("comparisons", &[Op::Eq, Op::Ne, Op::Lt, Op::Le]);
    binary(
        "more_operators",
        if scalar.is_float() { &[Op::Div] } else { &[Op::And, Op::Or, Op::Xor, Op::Shl, Op::Shr] },
    );
    suite.add("unary_and_select", scalar, true, |case| {
        case.sweep(|case, [a, b, c]| {
            let (less, zero) = (a.with(Op::Lt, &b), case.int(scalar, 0));
            let other = match scalar.bits() {
                32 if scalar.is_int() => Scalar::F32,
                64 if scalar.is_int() => Scalar::F64,
                bits => Scalar::int(bits, !scalar.is_signed()),
            };
            let mut outputs = vec![less.select(&c, &b), less.inverted().select(&c, &zero), less.select(&c, &zero)];
            outputs.extend([less.cast(scalar), Expr::typed(other.times(case.lanes), Op::Bitcast, [a.clone()])]);
            outputs.extend([Op::Neg, Op::Abs].map(|op| Expr::op(op, [a.clone()])));
            outputs
        })
    });
}

fn integers(suite: &mut Suite, scalar: Scalar) {
    suite.add("division", scalar, true, |case| {
        case.sweep(|case, [a, b, _]| {
            let overflows = a
                .with(Op::Eq, &case.int(scalar, scalar.limits().0 as i64))
                .with(Op::And, &b.with(Op::Eq, &case.int(scalar, -1)));
            let b = case
                .keep(b.with(Op::Eq, &case.int(scalar, 0)).with(Op::Or, &overflows).select(&case.int(scalar, 1), &b));
            vec![a.with(Op::Div, &b), a.with(Op::Rem, &b)]
        })
    });
    suite.add("division_by_constants", scalar, true, |case| {
        case.sweep(|case, [a, _, _]| {
            let by =
                [(Op::Div, 7), (Op::Rem, 10), (Op::Div, 8), (Op::Div, -3), (Op::Rem, scalar.limits().0 as i64 + 4)];
            by.map(|(op, divisor)| a.with(op, &case.int(scalar, divisor))).into()
        })
    });
    suite.add("conditional_updates", scalar, true, |case| {
        case.sweep(|_, [a, b, c]| {
            [Op::Add, Op::Sub, Op::Or, Op::Xor].map(|op| b.with(Op::Lt, &c).select(&a.with(op, &b), &a)).into()
        })
    });
    suite.add("uniform_shifts", scalar, true, |case| {
        let shifts = |case: &mut Case, [a, _, _]: [Expr; 3]| {
            let counts = [case.n.cast(scalar).broadcast(case.lanes), case.int(scalar, 67)];
            counts
                .iter()
                .flat_map(|count| [a.with(Op::Shl, count), a.with(Op::Shr, count)])
                .chain([a.inverted()])
                .collect()
        };
        case.sweep(shifts).with_counts(&[0, 5, -1])
    });
    suite.add("ramps_and_constants", scalar, true, |case| {
        let ramps = |case: &mut Case, _| {
            let (n, (least, greatest)) = (case.n.cast(scalar), scalar.limits());
            let shifted = case.int(scalar, 1).with(Op::Shl, &n.broadcast(case.lanes));
            let limits =
                [least, greatest].map(|limit| case.int(scalar, limit as i64).with(Op::Shr, &n.broadcast(case.lanes)));
            [case.ramp(&n, &Expr::int(scalar, -77)), case.ramp(&Expr::int(scalar, 5), &n), shifted]
                .into_iter()
                .chain(limits)
                .collect()
        };
        case.sweep(ramps).with_counts(&[-1_234_567_891_234])
    });
}

fn floats(suite: &mut Suite, scalar: Scalar) {
    use MathFn::*;
    let (native, lanes_of) =
        (suite.same_library, |case: &Case, value| Expr::float(scalar, value).broadcast(case.lanes));
    let is_exact =
        |function: MathFn| function.is_instruction() || matches!(function, Fmod | Remainder | Fdim | Nextafter);
    for &function in MathFn::ALL.iter().filter(|&&function| native || is_exact(function)) {
        suite.add(function.name(), scalar, true, |case| {
            case.sweep(|case, [a, b, _]| {
                let (op, two) = (Op::Math(function), lanes_of(case, 2.0));
                match function {
                    // Adding zero hides the sign of a zero, which is not promised.
                    Fmin | Fmax => [(&a, &b), (&a, &two), (&two, &b)]
                        .map(|(a, b)| a.with(op, b).with(Op::Add, &lanes_of(case, 0.0)))
                        .into(),
                    _ if function.arity() == 2 => vec![a.with(op, &b), a.with(op, &two)],
                    _ => vec![Expr::op(op, [a])],
                }
            })
        });
    }
    suite.add("fma", scalar, true, |case| {
        case.sweep(|_, [a, b, c]| {
            let product = Expr::op(Op::Neg, [a.with(Op::Mul, &b)]);
            vec![
                a.with(Op::Mul, &b).with(Op::Add, &c),
                Expr::op(Op::Fma, [a.clone(), b.clone(), product]),
                Expr::op(Op::Fma, [a, b, c]),
            ]
        })
    });
    suite.add("constants", scalar, true, |case| {
        case.sweep(|case, _| {
            [-0.0, 0.1, 1e-42, 1e30, f64::NEG_INFINITY, f64::NAN].map(|value| lanes_of(case, value)).into()
        })
    });
}

/// Reduces to one lane, weighing the halves differently so that their order counts.
fn reduce(case: &mut Case, mut value: Expr, combine: impl Fn(Expr, Expr) -> Expr) -> Expr {
    while value.ty().is_vector() {
        let whole = case.keep(value);
        let [low, high] = [Op::LowHalf, Op::HighHalf].map(|op| Expr::op(op, [whole.clone()]));
        value = combine(low, high);
    }
    value.broadcast(case.lanes)
}

fn lanes(suite: &mut Suite, scalar: Scalar) {
    suite.add("halves", scalar, false, |case| {
        case.sweep(|case, [a, b, _]| {
            let mask = reduce(case, a.with(Op::Lt, &b), |low, high| low.with(Op::Xor, &high.inverted()));
            vec![mask, reduce(case, a, |low, high| low.with(Op::Sub, &high))]
        })
    });
    suite.add("first_lanes_and_any", scalar, false, |case| {
        let lanes = i64::from(case.lanes);
        let outputs = |case: &mut Case, [a, b, _]: [Expr; 3]| {
            let first = case.keep(case.first_lanes());
            let tests = [first.clone(), first.inverted(), a.with(Op::Eq, &b).with(Op::And, &first)];
            let any = tests.map(|mask| Expr::op(Op::Any, [mask]).broadcast(case.lanes).select(&a, &b));
            any.into_iter().chain([first.select(&a, &b), case.first_lanes()]).collect()
        };
        case.sweep(outputs).with_counts(&[i64::MIN, 1, lanes - 1, lanes, 1 << 32])
    });
}

/// Masks that come from lanes of one width, and are used with another.
fn masks(suite: &mut Suite, first: Scalar, second: Scalar) {
    suite.add(&format!("masks_with_{second}"), first, true, |case| {
        case.sweep(|case, [a, b, c]| {
            let zero = Expr::index(0);
            let (x, y) = (case.input(second, 3, &zero), case.input(second, 4, &zero));
            let (p, q, r) = (case.keep(a.with(Op::Lt, &b)), x.with(Op::Le, &y), b.with(Op::Le, &c));
            let carried = case.function.var("carried", p.ty());
            case.push(Stmt::Assign(carried, Expr::from(carried).with(Op::Xor, &q).with(Op::Or, &p.inverted())));
            let logic = [Op::Eq, Op::Ne, Op::Lt, Op::Le]
                .into_iter()
                .fold(q.clone(), |mask, op| mask.with(op, &p).with(Op::Xor, &r));
            let masks = [
                p.with(Op::And, &q),
                q.with(Op::And, &p.inverted()).with(Op::And, &r.inverted()),
                p.select(&q, &r),
                logic,
                carried.into(),
            ];
            masks.map(|mask| mask.select(&x, &y)).into_iter().chain([q.select(&a, &b)]).collect()
        })
    });
}

/// Products of narrow factors, with and without signs on either side.
fn products(suite: &mut Suite) {
    use Scalar::*;
    for (name, scalar, wide) in
        [("high", U16, [U32, I32]), ("high", I16, [U32, I32]), ("long", U32, [U64, I64]), ("long", I32, [U64, I64])]
    {
        suite.add(&format!("{name}_products"), scalar, false, |case| {
            let outputs = |case: &mut Case, [a, b, _]: [Expr; 3]| {
                let mut outputs = Vec::new();
                for wide in wide {
                    let uniform = case.n.cast(scalar).cast(wide).broadcast(case.lanes);
                    for (other, count) in
                        [(b.cast(wide), 19), (uniform, 16), (case.int(wide, 41944), 20), (case.int(wide, -3), 31)]
                    {
                        let product = a.cast(wide).with(Op::Mul, &other);
                        outputs.push(product.with(Op::Shr, &case.int(wide, count)).cast(scalar));
                    }
                }
                outputs
            };
            case.sweep(outputs).with_counts(&[-12345])
        });
    }
}

/// Whether the divisions that fast maths may estimate are within 4 ULP. The interpreter's always are.
fn roots(case: &mut Case, [x, y, _]: [Expr; 3]) -> Vec<Expr> {
    let number = |value| Expr::float(Scalar::F32, value).broadcast(case.lanes);
    let between = |low, high| number(low).with(Op::Lt, &y).with(Op::And, &y.with(Op::Lt, &number(high)));
    // There `y * sqrt(y)` is subnormal or overflows.
    let is_extreme = between(0.0, 1e-25).with(Op::Or, &between(1e25, f64::INFINITY));
    let moderate = is_extreme.select(&number(3.0), &y);
    let quotient = |x: &Expr, y: &Expr, is_cubed| {
        let root = Expr::op(Op::Math(MathFn::Sqrt), [y.clone()]);
        x.with(Op::Div, &if is_cubed { y.with(Op::Mul, &root) } else { root })
    };
    let is_close = |(y, is_cubed): (Expr, bool)| {
        let exact = quotient(&x.cast(Scalar::F64), &y.cast(Scalar::F64), is_cubed).cast(Scalar::F32);
        let pair = [quotient(&x, &y, is_cubed), exact].map(|value| case.keep(value));
        let [a, b] = pair
            .clone()
            .map(|value| Expr::typed(Scalar::I32.times(case.lanes), Op::Bitcast, [value]).cast(Scalar::I64));
        let are_nan = pair[0].with(Op::Ne, &pair[0]).with(Op::And, &pair[1].with(Op::Ne, &pair[1]));
        Expr::op(Op::Abs, [a.with(Op::Sub, &b)]).with(Op::Le, &case.int(Scalar::I64, 4)).with(Op::Or, &are_nan)
    };
    [(y, false), (moderate, true)].map(is_close).into()
}
