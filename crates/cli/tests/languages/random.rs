//! Random expressions over every type of number, on values at the edges of each. `SEEDS=10..50` tries others.

use fastrand::Rng;
use tempfile::TempDir;

use crate::{java, root, rust, write};

const FUNCTIONS: usize = 12;
const STATEMENTS: usize = 8;
const WHOLE_EDGES: &str = "0, 1, -1, 2, 7, 31, 32, 33, 63, 64, 127, 128, -128, 255, 256, 32767, 32768, 65535, 16777217";
const REAL_EDGES: &str = "0.0, -0.0, 0.5, -0.5, 2.5, -0.99, 255.9, 256.0, -129.0, 65536.5, 2147483520.0, 2147483648.0, \
    -2147483904.0, 4294967296.0, 9.223372036854776e18, -9.3e18, 1.8446744073709552e19, 1e-40, 1e39, 0.49999999999999994";

/// In a form, `T` is a random operand of the result's type, and `I`, `F`, `N` and `B` one of any integer, float, number or truth.
/// `#` is the result's type. Each type has a variable whose name is the type's and an underscore.
struct Language {
    integers: &'static str,
    floats: &'static str,
    of_integers: &'static [&'static str],
    of_floats: &'static [&'static str],
    of_all: &'static [&'static str],
    truths: &'static [&'static str],
    literal: fn(i64, &str) -> String,
}

const JAVA: Language = Language {
    integers: "byte short char int long",
    floats: "float double",
    of_integers: &[
        "(#) (I & I)",
        "(#) (I | I)",
        "(#) (I ^ I)",
        "(#) (I << I)",
        "(#) (I >> I)",
        "(#) (I >>> I)",
        "(#) ~I",
        "(#) (I / (I | 1))",
        "(#) (I % (I | 1))",
        "(#) (I / -1)",
        "(#) (I % 7)",
        "(#) (I / 8)",
        "(#) (I + I)",
        "(#) (I * I)",
        "(#) Math.floorMod(I, I | 1)",
        "(#) Math.floorDiv(I, I | 1)",
        "(#) Math.round(F)",
        "(#_ >>>= I)",
        "(#_ <<= I)",
    ],
    of_floats: &["(#) (F / N)", "(#) Math.rint(F)", "(#) Math.signum(F)"],
    of_all: &[
        "(#) N",
        "(#) N",
        "(#) (N + N)",
        "(#) (N - N)",
        "(#) (N * N)",
        "(#) -(N)",
        "(#) (B ? N : N)",
        "(#) Math.abs(N)",
        "(#) Math.min(N, N)",
        "(#) Math.max(N, N)",
        "(#_ += N)",
        "(#_ *= N)",
        "(#_++)",
        "(--#_)",
    ],
    truths: &["(N < N)", "(N >= N)", "(I == I)", "(N != N)", "(N < N && N > N)", "!(N <= N || N == N)"],
    literal: |value, ty| format!("(({ty}) {value}L)"),
};

const RUST: Language = Language {
    integers: "i8 u8 i16 u16 i32 u32 i64 u64 usize",
    floats: "f32 f64",
    of_integers: &[
        "(T & T)",
        "(T | T)",
        "(T ^ T)",
        "(!T)",
        "(T << (I & 7))",
        "(T >> (I & 7))",
        "T.wrapping_shl(I as u32)",
        "T.wrapping_shr(I as u32)",
        "T.wrapping_add(T)",
        "T.wrapping_sub(T)",
        "T.wrapping_mul(T)",
        "T.wrapping_neg()",
        "T.wrapping_div(T | 1)",
        "T.wrapping_rem(T | 1)",
        "(T / 8)",
        "(T % 7)",
        "T.rem_euclid(5)",
        "T.div_euclid(6)",
        "T.saturating_add(T)",
        "T.saturating_sub(T)",
        "T.saturating_mul(T)",
        "T.min(T)",
        "T.max(T)",
        "(T.abs_diff(T) as #)",
        "T.rotate_left(I as u32)",
        "(I.leading_zeros() as #)",
        "(I.trailing_zeros() as #)",
        "(I.count_ones() as #)",
        "(B as #)",
        "(F as #)",
        "(F as #)",
    ],
    of_floats: &["(T / T)", "(-T)", "T.abs()", "T.round()", "T.trunc()"],
    of_all: &["(N as #)", "(N as #)", "(I as #)", "(if B { T } else { T })", "(T + T)", "(T - T)", "(T * T)"],
    truths: &["(T < T)", "(T >= T)", "(T == T)", "(T != T && T > T)", "(!(T <= T) || T == T)"],
    literal: |value, ty| format!("({value}_i64 as {ty})"),
};

impl Language {
    fn types(&self) -> impl Iterator<Item = &'static str> {
        self.integers.split(' ').chain(self.floats.split(' '))
    }

    fn number(&self, dice: &mut Rng, ty: &str, depth: u32) -> String {
        let own = if self.floats.contains(ty) { self.of_floats } else { self.of_integers };
        match dice.u32(..8) {
            _ if depth > 0 => self.filled(&[own, self.of_all].concat(), dice, ty, depth),
            0 => (self.literal)(dice.i64(..) >> dice.u32(..64), ty),
            _ => format!("{ty}_"),
        }
    }

    fn filled(&self, forms: &[&str], dice: &mut Rng, ty: &str, depth: u32) -> String {
        let form = *dice.choice(forms).unwrap();
        let fill = |letter: char| {
            let types = match letter {
                '#' => return ty.into(),
                'T' => vec![ty],
                'I' => self.integers.split(' ').collect(),
                'F' => self.floats.split(' ').collect(),
                'N' | 'B' => self.types().collect(),
                _ => return letter.into(),
            };
            let (ty, depth) = (dice.choice(types).unwrap(), dice.u32(..depth.max(1)));
            if letter == 'B' { self.filled(self.truths, dice, ty, depth) } else { self.number(dice, ty, depth) }
        };
        form.chars().map(fill).collect()
    }

    /// Expressions, and whether each is a float.
    fn statements(&self, dice: &mut Rng) -> Vec<(String, bool)> {
        let statement = |_| {
            let ty = dice.choice(Vec::from_iter(self.types())).unwrap();
            (self.number(dice, ty, 3), self.floats.contains(ty))
        };
        (0..STATEMENTS).map(statement).collect()
    }
}

fn seeds() -> std::ops::Range<u64> {
    let text = std::env::var("SEEDS").unwrap_or("0..1".into());
    let (first, end) = text.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

fn java_program(dice: &mut Rng) -> String {
    let input = |(k, ty): (usize, &str)| {
        format!("{ty} {ty}_ = ({ty}) {}[{k} * n + i]; ", if JAVA.floats.contains(ty) { "real" } else { "whole" })
    };
    let (inputs, mut methods, mut calls) =
        (String::from_iter(JAVA.types().enumerate().map(input)), String::new(), String::new());
    for f in 0..FUNCTIONS {
        methods += &format!(
            "// runs: anywhere\nstatic void f{f}(int n, long[] whole, double[] real, long[] a, double[] b) {{\n"
        );
        methods += &format!("for (int i = 0; i < n; i++) {{ {inputs}\n");
        calls += &format!("f{f}(n, whole, real, a, b);\n");
        for (k, (value, is_float)) in JAVA.statements(dice).into_iter().enumerate() {
            let out = if is_float { "b" } else { "a" };
            methods += &format!("{out}[{k} * n + i] = {value};\n");
            calls +=
                &format!("Data.show({value:?}, () -> 0, java.util.Arrays.copyOfRange({out}, {k} * n, {k} * n + n));\n");
        }
        methods += "} }\n";
    }
    format!(
        "public class Main {{ public static void main(String[] arguments) {{
        int n = 1003;
        var dice = new java.util.Random(1);
        long[] edges = {{{WHOLE_EDGES}, Integer.MIN_VALUE, Integer.MAX_VALUE, Long.MIN_VALUE, Long.MAX_VALUE}};
        double[] reals = {{{REAL_EDGES}, Double.NaN, 1 / 0.0, -1 / 0.0}};
        long[] whole = dice.longs(16 * n).map(it -> it % 2 == 0 ? edges[dice.nextInt(edges.length)] : it >> dice.nextInt(64)).toArray();
        double[] real = dice.doubles(16 * n, -300, 300).map(it -> dice.nextBoolean() ? reals[dice.nextInt(reals.length)] : it).toArray();
        long[] a = new long[{STATEMENTS} * n];
        double[] b = new double[{STATEMENTS} * n];
        {calls} }}\n{methods} }}"
    )
}

/// With overflow checks most functions would panic at the first edge, so `calm` keeps that to a few late iterations.
fn rust_program(dice: &mut Rng, calm: usize) -> String {
    let input = |(k, ty): (usize, &str)| {
        format!("let {ty}_ = {}[{k} * n + i] as {ty}; ", if RUST.floats.contains(ty) { "real" } else { "whole" })
    };
    let (inputs, mut functions, mut calls) =
        (String::from_iter(RUST.types().enumerate().map(input)), String::new(), String::new());
    let mark = if calm > 0 { "somehow, or falls back" } else { "anywhere" };
    for f in 0..FUNCTIONS {
        functions += &format!("// runs: {mark}\n#[loopcast::kernel]\n");
        functions += &format!("fn f{f}(n: usize, whole: &[i64], real: &[f64], a: &mut [i64], b: &mut [f64]) {{\n");
        functions += &format!("for i in 0..n {{ {inputs}\n");
        calls += &format!("show!(f{f}(n, &whole, &real, &mut a, &mut b));\n");
        for (k, (value, is_float)) in RUST.statements(dice).into_iter().enumerate() {
            let (out, ty) = if is_float { ("b", "f64") } else { ("a", "i64") };
            functions += &format!("{out}[{k} * n + i] = {value} as {ty};\n");
            calls += &format!("print!(\"{{}}\", {value:?}); digest(&{out}[{k} * n..][..n]);\n");
        }
        functions += "} }\n";
    }
    let data = root().join("tests/cases/rust/data.rs");
    format!(
        "#![allow(warnings, arithmetic_overflow, unconditional_panic)]
        #[path = {data:?}] mod data;
        use data::*;
        fn main() {{
        let n = 1003;
        let edges = [{WHOLE_EDGES}, i32::MIN as i64, i32::MAX as i64, i64::MIN, i64::MAX];
        let reals = [{REAL_EDGES}, f64::NAN, 1.0 / 0.0, -1.0 / 0.0];
        let whole = each(16 * n, |i| match random() % 2 {{
            _ if i % n < {calm} => 3,
            0 => edges[random() as usize % edges.len()],
            _ => random() as i64 >> (random() % 64),
        }});
        let real = each(16 * n, |_| if random() % 2 == 0 {{ reals[random() as usize % reals.len()] }} else {{ random() as i32 as f64 / 7e6 }});
        let (mut a, mut b) = (vec![0; {STATEMENTS} * n], vec![0.0; {STATEMENTS} * n]);
        {calls} }}\n{functions}"
    )
}

#[test]
fn java_expressions_agree() {
    for seed in seeds() {
        let folder = TempDir::new().unwrap();
        java::agrees(&[write(folder.path(), "Main.java", java_program(&mut Rng::with_seed(seed)))]);
    }
}

#[test]
fn rust_expressions_agree() {
    for seed in seeds() {
        let folder = TempDir::new().unwrap();
        let main = write(folder.path(), "main.rs", rust_program(&mut Rng::with_seed(seed), 0));
        rust::agrees(&main, std::slice::from_ref(&main), rust::RELEASE);
    }
}

#[test]
fn rust_expressions_overflow_where_the_original_ones_do() {
    for seed in seeds() {
        let folder = TempDir::new().unwrap();
        let main = write(folder.path(), "main.rs", rust_program(&mut Rng::with_seed(!seed), 990));
        rust::agrees(&main, std::slice::from_ref(&main), rust::CHECKED);
    }
}
