//! Every built-in, on each kind of device, against what its documentation says.

use loopcast::Number::{Float, Integer};
use loopcast::{Argument, Buffer, Device, ErrorKind, Function, Math, Number, Options, Outcome, Runtime, Source};

const H: usize = 7;
const W: usize = 19;
const N: usize = H * W;

#[derive(Clone, Copy, PartialEq)]
enum Type {
    U8,
    I32,
    I64,
    F32,
}

impl Type {
    fn wrap(self, value: i128) -> Number {
        match self {
            Self::U8 => Integer((value as u8).into()),
            Self::I32 => Integer((value as i32).into()),
            Self::I64 => Integer((value as i64).into()),
            Self::F32 => Float(value as f64),
        }
    }

    fn apply(self, op: &str, a: Number, b: Number) -> Number {
        fn apply<
            T: Copy + std::iter::Sum + std::iter::Product + std::ops::Sub<Output = T> + std::ops::Div<Output = T>,
        >(
            op: &str,
            both: [T; 2],
        ) -> T {
            match op {
                "add" => both.into_iter().sum(),
                "multiply" => both.into_iter().product(),
                "subtract" => both[0] - both[1],
                "divide" => both[0] / both[1],
                _ => panic!("this test lacks `{op}`"),
            }
        }
        match (a, b) {
            (Integer(a), Integer(b)) => self.wrap(apply(op, [a, b])),
            _ => Float(apply(op, [a.to_f64() as f32, b.to_f64() as f32]).into()),
        }
    }

    fn dot(self, pairs: impl Iterator<Item = (Number, Number)>) -> Number {
        pairs.fold(self.wrap(0), |sum, (a, b)| self.apply("add", sum, self.apply("multiply", a, b)))
    }

    /// None is zero, so any may be a divisor.
    fn random(self, count: usize) -> Vec<Number> {
        let one = |_| match self {
            Self::U8 => Integer(fastrand::i128(1..256)),
            Self::F32 => Float(((fastrand::f32() + 0.1) * [1.0, -1.0][fastrand::usize(..2)]).into()),
            _ => self.wrap((fastrand::i32(..) >> fastrand::u32(..24) | 1).into()),
        };
        (0..count).map(one).collect()
    }

    fn bytes(self, values: &[Number]) -> Vec<u8> {
        let one = |value: &Number| match (self, *value) {
            (Self::U8, Integer(value)) => vec![value as u8],
            (_, Integer(value)) => (value as i32).to_le_bytes().into(),
            _ => (value.to_f64() as f32).to_le_bytes().into(),
        };
        values.iter().flat_map(one).collect()
    }

    fn values(self, bytes: &[u8]) -> Vec<Number> {
        match self {
            Self::U8 => bytes.iter().map(|&byte| Integer(byte.into())).collect(),
            Self::F32 => bytes.as_chunks().0.iter().map(|&it| Float(f32::from_le_bytes(it).into())).collect(),
            _ => bytes.as_chunks().0.iter().map(|&it| Integer(i32::from_le_bytes(it).into())).collect(),
        }
    }
}

enum Input {
    One(Number),
    Many(Type, Vec<Number>),
}

/// A built-in's inputs, the type of its `out` unless it returns its answer, and that answer.
fn case(name: &str) -> (Vec<Input>, Option<Type>, Vec<Number>) {
    use Input::{Many, One};
    let (family, suffix) = name.rsplit_once('_').unwrap();
    let (ty, wide, total) = match suffix {
        "u8" => (Type::U8, Type::I32, Type::I64),
        "i32" => (Type::I32, Type::I32, Type::I64),
        _ => (Type::F32, Type::F32, Type::F32),
    };
    let (a, b) = (ty.random(N), ty.random(N));
    let whole = |number: Number| number.to_f64() as i128;
    let size = |size: usize| One(Integer(size as i128));
    let (first, second) = (|| Many(ty, a.clone()), |count: usize| Many(ty, b[..count].into()));
    let each = |element: &dyn Fn(usize) -> Number| (0..N).map(element).collect::<Vec<_>>();
    let larger = |a: Number, b: Number| if a.to_f64() > b.to_f64() { a } else { b };
    let weights = if ty == Type::U8 { (-4..11).map(|weight| Integer(weight * 3)).collect() } else { wide.random(15) };
    let scaled = |sum: Number| if ty == Type::U8 { Integer((whole(sum) >> 7).clamp(0, 255)) } else { sum };
    let for_bytes = |input: Input| (ty == Type::U8).then_some(input);
    let with = |inputs: Vec<Input>, last: Option<Input>| inputs.into_iter().chain(last).collect::<Vec<_>>();

    let reduced = |inputs, answer| (inputs, None, vec![answer]);
    let (inputs, answer) = match family.split_once('_').unwrap_or((family, "")) {
        ("sum", _) => return reduced(vec![size(N), first()], total.dot(a.iter().map(|&a| (a, total.wrap(1))))),
        ("dot", _) => return reduced(vec![size(N), first(), second(N)], total.dot(a.iter().copied().zip(b.clone()))),
        ("min" | "max", _) => {
            let mut sorted = a.clone();
            sorted.sort_by(|a, b| a.to_f64().total_cmp(&b.to_f64()));
            return reduced(vec![size(N), first()], sorted[if family == "min" { 0 } else { N - 1 }]);
        }
        ("matmul", _) => {
            let element = |at: usize| wide.dot((0..W).map(|p| (a[at / 5 * W + p], b[p * 5 + at % 5])));
            let inputs = vec![size(H), size(W), size(5), first(), second(W * 5)];
            return (inputs, Some(wide), (0..H * 5).map(element).collect());
        }
        ("convolve", _) => (
            with(vec![size(N), first(), size(15), Many(wide, weights.clone())], for_bytes(size(7))),
            each(&|i| scaled(wide.dot((0..15.min(i + 1)).map(|k| (weights[k], a[i - k]))))),
        ),
        ("convolve2d", _) => {
            let near = |at: usize, back: usize, length: usize| at.saturating_sub(back).min(length - 1);
            let tap = |at: usize, k: usize| a[near(at / W + 1, k / 5, H) * W + near(at % W + 2, k % 5, W)];
            let inputs = vec![size(H), size(W), first(), size(3), size(5), Many(wide, weights.clone())];
            (with(inputs, for_bytes(size(7))), each(&|at| scaled(wide.dot((0..15).map(|k| (weights[k], tap(at, k)))))))
        }
        ("relu", _) => {
            let zero = if ty == Type::U8 { Integer(100) } else { ty.wrap(0) };
            (with(vec![size(N), first()], for_bytes(One(zero))), each(&|i| larger(a[i], zero)))
        }
        ("rescale", _) if ty == Type::F32 => (
            vec![size(N), first(), One(b[0]), One(b[1])],
            each(&|i| ty.apply("add", ty.apply("multiply", a[i], b[0]), b[1])),
        ),
        ("rescale", _) => {
            let fit = |value: i128| ty.wrap(if ty == Type::U8 { value.clamp(0, 255) } else { value });
            let inputs = vec![size(N), first(), size(1500), size(10), One(Integer(-40))];
            (inputs, each(&|i| fit(((whole(a[i]) * 1500) >> 10) - 40)))
        }
        (op, "scalar") => (vec![size(N), first(), One(b[0])], each(&|i| ty.apply(op, a[i], b[0]))),
        (op, "row") => (vec![size(H), size(W), first(), second(W)], each(&|i| ty.apply(op, a[i], b[i % W]))),
        (op, _) => (vec![size(N), first(), second(N)], each(&|i| ty.apply(op, a[i], b[i]))),
    };
    (inputs, Some(ty), answer)
}

fn assert_right(name: &str, math: Math, device: &Device) -> Outcome {
    fastrand::seed(5);
    let (inputs, out, expected) = case(name);
    let buffer_of = |input: &Input| match input {
        Input::Many(ty, values) => Buffer::from_slice(&ty.bytes(values)).unwrap(),
        Input::One(_) => Buffer::zeros(0).unwrap(),
    };
    let buffers: Vec<_> = inputs.iter().map(buffer_of).collect();
    let output = out.map(|ty| Buffer::<u8>::zeros(ty.bytes(&expected).len()).unwrap());
    let mut arguments: Vec<Argument> = Vec::new();
    for (input, buffer) in inputs.iter().zip(&buffers) {
        arguments.push(if let Input::One(number) = input { (*number).into() } else { buffer.part(..).untyped() });
    }
    arguments.extend(output.iter().map(|buffer| buffer.part(..).untyped()));

    let place = format!("{name}, {math:?}, on {}", device.name());
    let outcome = Function::builtin(name, math).unwrap().call(device, &arguments).expect(&place);
    let found = out.zip(output).map_or(Vec::from_iter(outcome.result), |(ty, it)| ty.values(&it.to_vec().unwrap()));
    assert_eq!(found.len(), expected.len(), "{place}");
    for (index, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        let is_near = matches!(expected, Float(it) if math == Math::Fast && (it - found.to_f64()).abs() < 1e-4);
        assert!(found == expected || is_near, "{place}: element {index} is {found:?}, not {expected:?}");
    }
    outcome
}

/// Those that have ids are tested in `fixed.rs`.
fn families() -> Vec<loopcast::BuiltinInfo> {
    Function::builtins().unwrap().into_iter().filter(|it| it.id.is_none()).collect()
}

fn strict(name: &str) -> Device {
    let mut options = Options::default();
    options.strict = true;
    Runtime::with_options(options).device(name).unwrap()
}

#[track_caller]
fn assert_ran_on(device: &Device, outcome: &Outcome, name: &str) {
    let launches = &outcome.launches;
    assert!(!launches.is_empty() && launches.iter().all(|it| it.device == device.name()), "{name}: {launches:?}");
}

#[test]
fn all_are_right_on_the_cpu() {
    let (all, cpu) = (families(), strict("cpu"));
    assert_eq!(all.len(), 57);
    for builtin in all {
        assert_right(&builtin.name, Math::Exact, &cpu);
        assert_right(&builtin.name, Math::Fast, &cpu);
    }
}

#[test]
fn all_are_right_as_shaders() {
    let gpu = strict("gles");
    for builtin in families() {
        let math = if builtin.name.ends_with("f32") { Math::Fast } else { Math::Exact };
        assert_ran_on(&gpu, &assert_right(&builtin.name, math, &gpu), &builtin.name);
    }
}

#[test]
fn a_map_a_nest_and_a_reduction_are_right_on_opencl() {
    let gpu = strict("opencl");
    for name in ["add_row_f32", "matmul_u8", "dot_i32"] {
        assert_ran_on(&gpu, &assert_right(name, Math::Exact, &gpu), name);
    }
}

#[test]
fn the_tuned_relu_gives_the_plain_one_s_bits_on_a_device_that_refuses_the_plain_one() {
    let edges = [0, 1, 0x007f_ffff, 0x0080_0000, 0x7f7f_ffff, 0x7f80_0000, 0x7f80_0001, 0x7fc0_0000, 0x7fff_ffff];
    let bits = edges.into_iter().flat_map(|bits| [bits, bits | 1 << 31]).chain((0..5000).map(|_| fastrand::u32(..)));
    let input = Buffer::from_slice(&bits.map(f32::from_bits).collect::<Vec<_>>()).unwrap();
    let run = |device: &Device| {
        let out = Buffer::<f32>::zeros(input.len()).unwrap();
        let relu = Function::builtin("relu_f32", Math::Exact).unwrap();
        let outcome = relu.call(device, &[input.len().into(), (&input).into(), (&out).into()]).unwrap();
        (out.to_vec().unwrap().into_iter().map(f32::to_bits).collect::<Vec<_>>(), outcome)
    };
    let gpu = strict("gles");
    let (tuned, outcome) = run(&gpu);
    assert_eq!(tuned, run(&strict("cpu")).0);
    assert_ran_on(&gpu, &outcome, "relu_f32");
    assert!(outcome.launches[0].file.ends_with("tuned.c"), "{outcome:?}");
}

#[test]
fn each_load_is_its_own_even_if_random_names_repeat() {
    fastrand::seed(1);
    let builtin = Function::builtin("sum_i32", Math::Exact).unwrap();
    let source = Source::from_text("int seven(void) { return 7; }").unwrap();
    // SAFETY: it only returns a number.
    let compile = || unsafe { source.compile("seven", Math::Exact) }.unwrap();
    compile();
    fastrand::seed(1);
    assert_eq!(compile().call(&strict("cpu"), &[]).unwrap().result, Some(Integer(7)));
    drop(builtin);
}

#[test]
fn mistakes_are_errors() {
    assert_eq!(Function::builtin("relu_f32_by_bits", Math::Exact).unwrap_err().kind(), ErrorKind::Usage);
    let divide = Function::builtin("divide_scalar_i32", Math::Exact).unwrap();
    for device in ["cpu", "gles"].map(|name| Runtime::new().unwrap().device(name).unwrap()) {
        for (length, divisor) in [(4, 0), (5, 1)] {
            let [a, out] = [(); 2].map(|()| Buffer::<i32>::zeros(4).unwrap());
            let error = divide.call(&device, &[length.into(), (&a).into(), divisor.into(), (&out).into()]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Check, "{error}");
        }
    }
}
