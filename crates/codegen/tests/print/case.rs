//! Building test functions, and asking the interpreter what they do.

use loopcast_ir::interpret::{Fault, Interpreter, Memory, Settings};
use loopcast_ir::{Access, Expr, For, Function, Op, Scalar, Stmt, Type, Var, validate};

/// The harness's arena, with a faulting page on each side.
pub const ARENA: i64 = 0x2000_0000;
pub const BYTES: i64 = 1 << 16;
/// Where results go. Inputs lie before it.
pub const OUTPUT: i64 = 1 << 15;
/// The elements that [`Case::sweep`] covers.
const SWEPT: i64 = 256;

pub const NUMBERS: [Scalar; 10] = {
    use Scalar::*;
    [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
};

/// A function of `(arena, at, n)` with one result, and the calls to make.
pub struct Case {
    pub function: Function,
    /// The type of the values that fill the arena.
    pub data: Scalar,
    /// Each call's `at`, from the start of the arena, and its `n`.
    pub calls: Vec<(i64, i64)>,
    pub arena: Expr,
    pub at: Expr,
    pub n: Expr,
    pub result: Var,
    pub lanes: u32,
}

impl Case {
    pub fn new(name: &str, data: Type, pointer_bytes: u32) -> Self {
        let name = format!("{name}_{data}").replace('-', "minus").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let mut function = Function::new(name, pointer_bytes);
        function.parameters =
            vec![function.var("arena", Scalar::Ptr), function.var("at", Scalar::Ptr), function.var("n", Scalar::Index)];
        let result = function.var("result", Scalar::I64);
        function.results.push(result);
        let [arena, at, n] = [0, 1, 2].map(|k| function.parameters[k].into());
        Self { function, data: data.scalar, calls: vec![(0, 0)], arena, at, n, result, lanes: data.lanes }
    }

    pub fn push(&mut self, stmt: Stmt) {
        self.function.body.push(stmt);
    }

    /// Assigns the value to a new variable.
    pub fn keep(&mut self, value: Expr) -> Expr {
        let var = self.function.var("kept", value.ty());
        self.push(Stmt::Assign(var, value));
        var.into()
    }

    pub fn int(&self, scalar: Scalar, value: i64) -> Expr {
        Expr::int(scalar, value).broadcast(self.lanes)
    }

    /// `base + k * step` in lane `k`.
    pub fn ramp(&self, base: &Expr, step: &Expr) -> Expr {
        match self.lanes {
            1 => base.clone(),
            lanes => Expr::typed(base.scalar().times(lanes), Op::Ramp, [base.clone(), step.clone()]),
        }
    }

    pub fn first_lanes(&self) -> Expr {
        Expr::typed(Scalar::Bool.times(self.lanes), Op::FirstLanes, [self.n.clone()])
    }

    /// Adjacent elements of the array at a place in the arena.
    pub fn elements(&self, scalar: Scalar, place: i64, first: &Expr) -> Access {
        let size = Expr::index(self.function.bytes_of(scalar));
        Access::new(
            self.arena.clone(),
            self.ramp(&first.with(Op::Mul, &size).with(Op::Add, &Expr::index(place)), &size),
        )
    }

    /// Elements of one of eight input arrays.
    pub fn input(&self, scalar: Scalar, number: i64, first: &Expr) -> Expr {
        Expr::load(scalar.times(self.lanes), self.elements(scalar, number * 4096, first))
    }

    /// Stores a value in one of eight output arrays, with every NaN made the same number.
    pub fn output(&mut self, number: i64, first: &Expr, value: Expr) {
        let value = match value.scalar() {
            Scalar::Bool => value.cast(Scalar::U8),
            float if float.is_float() => {
                let value = self.keep(value);
                value.with(Op::Ne, &value).select(&self.int(float, 12345), &value)
            }
            _ => value,
        };
        self.push(Stmt::Store(self.elements(value.scalar(), OUTPUT + number * 4096, first), value));
    }

    /// Computes the outputs from three inputs of the arena's type, over many elements.
    pub fn sweep(mut self, compute: impl FnOnce(&mut Self, [Expr; 3]) -> Vec<Expr>) -> Self {
        let counter = self.function.var("i", Scalar::Index);
        let inputs = [0, 1, 2].map(|number| self.input(self.data, number, &counter.into()));
        for (number, value) in (0..).zip(compute(&mut self, inputs)) {
            self.output(number, &counter.into(), value);
        }
        let body = std::mem::take(&mut self.function.body);
        self.push(Stmt::For(For {
            step: self.lanes.into(),
            ..For::new(counter, Expr::index(0), Expr::index(SWEPT), body)
        }));
        self
    }

    pub fn with_counts(self, counts: &[i64]) -> Self {
        Self { calls: counts.iter().map(|&n| (0, n)).collect(), ..self }
    }

    /// Appends the harness's instructions for each call.
    pub fn script(&self, number: usize, images: &[Vec<u8>], script: &mut Vec<i64>) {
        let name = &self.function.name;
        validate(&self.function).unwrap_or_else(|problem| panic!("{name}: {problem}"));
        let image = NUMBERS.iter().position(|&scalar| scalar == self.data).unwrap_or(3);
        for &(at, n) in &self.calls {
            let mut memory = Memory::default();
            memory.place(ARENA as u64, images[image].clone());
            let mut interpreter =
                Interpreter::new(&self.function, memory, Settings { least_cycles: 10.0, ..Settings::default() });
            let (outcome, result) =
                match interpreter.call(&[ARENA, ARENA + at, n].map(|it| it as u64)).map_err(|it| *it) {
                    Ok(Some(results)) => (1, results[0] as i64),
                    Ok(None) => (0, 0),
                    Err(Fault::Check { site, message }) => {
                        let text = site.map_or(String::new(), |site| site.text.clone()) + &message;
                        (2, text.bytes().fold(0i64, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())))
                    }
                    Err(fault) => panic!("{name}(at {at}, n {n}): {fault}"),
                };
            let after = interpreter.memory.bytes(ARENA as u64, BYTES as usize).unwrap();
            let blocks =
                after.chunks(256).zip(images[image].chunks(256)).enumerate().filter(|(_, (new, old))| new != old);
            let changes: Vec<_> = blocks.flat_map(|(block, (new, _))| (block as i64 * 32..).zip(words(new))).collect();
            script.extend([number as i64, image as i64, ARENA + at, n, outcome, result, changes.len() as i64]);
            script.extend(changes.into_iter().flat_map(<[i64; 2]>::from));
        }
    }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = i64> {
    bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word))
}

/// An arena full of one type, with many values at which operations tend to go wrong.
pub fn image(scalar: Scalar, random: &mut fastrand::Rng) -> Vec<u8> {
    let size = scalar.bits() as usize / 8;
    let mut element = || {
        let (sign, power) = (if random.bool() { 1 } else { -1 }, random.u32(0..scalar.bits()));
        if scalar.is_int() {
            return match random.u8(0..4) {
                0 => random.i64(-3..=3),
                1 => (1i64 << power).wrapping_mul(sign).wrapping_add(random.i64(-1..=1)),
                2 => random.i64(..) >> (63 - power),
                _ => random.i64(..),
            } as u64;
        }
        let size = match random.u8(0..8) {
            0 => [0.0, 0.0, f64::INFINITY, f64::NAN, 1e-40, 1e-310, 3e38, 1e300][random.usize(0..8)],
            1 | 2 => f64::from(random.u8(0..6)) / 2.0,
            3 => 2f64.powi(random.i32(-1..65)) + f64::from(random.i8(-2..=2)) / 2.0,
            4 => [0.5f32.next_down().into(), 0.5f64.next_down()][random.usize(0..2)],
            _ => random.f64() * 2f64.powi(random.i32(-3..66)),
        };
        if scalar == Scalar::F32 {
            ((size * sign as f64) as f32).to_bits().into()
        } else {
            (size * sign as f64).to_bits()
        }
    };
    (0..BYTES as usize / size).flat_map(|_| element().to_le_bytes().into_iter().take(size)).collect()
}
