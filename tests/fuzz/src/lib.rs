//! What the fuzzer tries. A target may refuse any input, but must not panic, hang or make invalid IR.

mod mutate;
mod seeds;

use std::ffi::OsString;
use std::sync::LazyLock;

use loopcast_front::c::{self, Unit};
use loopcast_front::{Checks, Signature, Translation};
use loopcast_ir::{Function, MathMode, on_large_stack, validate};
pub use mutate::mutated;

/// A parser or front end.
pub struct Target {
    /// As `cargo xtask fuzz` names it.
    pub name: &'static str,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Tries an input, and says whether it was accepted.
    pub run: fn(&[u8]) -> bool,
}

/// All of them.
pub const TARGETS: [Target; 7] = [
    Target { name: "eqc", seeds: seeds::eqc, run: |input| loopcast_eqc::Config::parse(input, None).is_ok() },
    Target { name: "console", seeds: seeds::consoles, run: console },
    Target { name: "values", seeds: seeds::values, run: values },
    Target { name: "files", seeds: seeds::files, run: file },
    Target { name: "c", seeds: seeds::c, run: c },
    Target { name: "rust", seeds: seeds::rust, run: rust },
    Target { name: "java", seeds: seeds::java, run: java },
];

const TAKERS: &str = "struct point { float x, y; short tag; };
    void numbers(signed char a, unsigned b, long c, float d, double e, _Bool f) {}
    void sized(int n, unsigned long m, float a[n][m + 1], unsigned char b[2 * n][3], struct point c[n / 2]) {}
    void bare(double *a, int **b, const short c[]) {}
    void table(int h, int w, int a[h][w]) {}
    void points(int n, struct point a[n]) {}
    void flat(float *a) {}";

static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let unit = Unit::new(TAKERS.into(), &c::Target::lp64());
    unit.definitions().iter().map(|it| unit.signature(it).expect("the takers can be called")).collect()
});

fn console(input: &[u8]) -> bool {
    loopcast_mixer::Console::parse("console.toml".as_ref(), String::from_utf8_lossy(input).into()).is_ok()
}

fn values(input: &[u8]) -> bool {
    // To ask for large arrays takes time and memory, and is no fault. To ask for more than there is must be refused.
    let text = String::from_utf8_lossy(input).replace('/', "_");
    let numbers = text.split(|c: char| !c.is_ascii_digit() && c != 'e').filter_map(|it| it.parse::<f64>().ok());
    let is_large = numbers.filter(|it| (2.0..1e15).contains(it)).product::<f64>() > 1e7;
    let arguments: Vec<_> = text.split(' ').map(OsString::from).collect();
    SIGNATURES[..if is_large { 1 } else { 3 }]
        .iter()
        .filter(|it| loopcast_cli::read_values(it, &arguments).is_ok())
        .count()
        > 0
}

/// A file in the format that its first bytes suggest.
fn file(input: &[u8]) -> bool {
    let ending = match input {
        [0x93, ..] => ".npy",
        [b'R', b'I' | b'F', ..] => ".wav",
        [0x89 | 0xff, b'P' | 0xd8, ..] => ".png",
        _ => ".csv",
    };
    let file = tempfile::Builder::new().suffix(ending).tempfile().expect("there is room for a file");
    std::fs::write(&file, input).expect("there is room for a file");
    let argument = [OsString::from_iter(["a=".as_ref(), file.path().as_os_str()])];
    SIGNATURES[3..].iter().filter(|it| loopcast_cli::read_values(it, &argument).is_ok()).count() > 0
}

/// Validates functions and their plans, and says whether there were any.
fn are_valid<'a>(functions: impl Iterator<Item = &'a Function>) -> bool {
    let check = |function: &Function| {
        validate(function).unwrap_or_else(|problem| panic!("{problem}\n{function}"));
        let plan = loopcast_analysis::plan(function, MathMode::Exact);
        validate(&plan.host).unwrap_or_else(|problem| panic!("in its plan, {problem}\n{function}"));
    };
    functions.map(check).count() > 0
}

fn c(input: &[u8]) -> bool {
    on_large_stack(|| {
        let unit = Unit::new(input.into(), &c::Target::lp64());
        let outlined = unit.outline("nest", Checks::Off);
        let nests = || outlined.iter().flat_map(|it| &it.nests);
        unit.rewrite(nests());
        let last = unit.definitions().pop();
        let whole = last.and_then(|last| unit.signature(&last).and_then(|_| unit.whole(&last, Checks::On)).ok());
        are_valid(nests().map(|nest| &nest.function).chain(&whole))
    })
}

fn are_valid_translations(all: &[Translation]) -> bool {
    let nests = all.iter().flat_map(|it| &it.outlined.nests).map(|nest| &nest.function);
    are_valid(nests.chain(all.iter().filter_map(|it| Some(&it.whole.as_ref().ok()?.1))))
}

fn rust(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    on_large_stack(|| loopcast_rust::translate("fuzz.rs", &text).is_ok_and(|all| are_valid_translations(&all)))
}

fn java(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let file = folder.path().join("Fuzz.java");
    let written =
        std::fs::write(&file, input).and_then(|()| std::fs::write(folder.path().join("Data.java"), seeds::JAVA_DATA));
    written.expect("there is room for files");
    on_large_stack(|| loopcast_java::translate(&file, MathMode::Exact).is_ok_and(|all| are_valid_translations(&all)))
}
