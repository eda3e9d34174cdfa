//! Printed C against the interpreter: every operation, type and shape of access, for every instruction set.
//!
//! Each kind of case takes one vector length, drawn from `LOOPCAST_PRINT_SEED`. With `LOOPCAST_PRINT_SEED=all`, it
//! takes every length. A failing test keeps its files, and says where.

mod arithmetic;
mod case;
mod control;
mod memory;
mod spelling;
mod suite;

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use loopcast_codegen::{C_FLAGS, Isa, print_c};
use loopcast_ir::MathMode;
use suite::Suite;

/// The cases in one C file. Larger files cost the compiler too much memory.
const BATCH: usize = 400;

fn output(command: &mut Command) -> String {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; `cargo xtask test` installs it"));
    let errors: String = String::from_utf8_lossy(&output.stderr).chars().take(6000).collect();
    assert!(output.status.success(), "{command:?}: {}\n{errors}", output.status);
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Whether this processor has everything that the compiler's flags allow.
fn runs_here(compiler: &str) -> bool {
    let macros = |flags: &[&str]| output(Command::new("gcc").args(flags).args(["-dM", "-E", "-xc", "/dev/null"]));
    let flags: Vec<_> = compiler.split(' ').skip(1).collect();
    let (wanted, present) = (macros(&flags), macros(&["-march=native"]));
    wanted.lines().filter(|line| line.contains("__AVX") || line.contains("__SSE")).all(|line| present.contains(line))
}

/// Compiles every case, and returns the command that links them with the harness.
fn compile(suite: &Suite, isa: Isa, compiler: &str, folder: &Path) -> Command {
    let cc = || {
        let mut words = compiler.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(folder);
        command
    };
    let functions: Vec<_> = suite.cases.iter().map(|case| case.function.clone()).collect();
    let each = |spell: fn(&str) -> String| functions.iter().map(|it| spell(&it.name)).collect::<Vec<_>>().join(",\n");
    let (declared, called, quoted) =
        (each(|name| format!("{name}()")), each(str::to_owned), each(|name| format!("{name:?}")));
    let index = format!(
        "int {declared};\nvoid *const functions[] = {{{called}}};\nconst char *const names[] = {{{quoted}}};\n"
    );
    fs::write(folder.join("index.c"), index).unwrap();
    let (root, mut link) = (Path::new(env!("CARGO_MANIFEST_DIR")), cc());
    link.arg("-I")
        .arg(root.join("c"))
        .arg(root.join("tests/print/harness.c"))
        .args(["index.c", "-static", "-o", "harness"]);
    for (number, batch) in functions.chunks(BATCH).enumerate() {
        let name = format!("cases{number}.c");
        // Only the `roots` case has anything that fast maths changes.
        fs::write(folder.join(&name), print_c(batch, isa, MathMode::Fast)).unwrap();
        output(cc().args(C_FLAGS).args(["-Wall", "-Wextra", "-Werror", "-c", &name]));
        link.arg(format!("cases{number}.o"));
    }
    link.arg("-lm");
    link
}

fn check(isa: Isa, compiler: &str, emulator: Option<&str>) {
    let mut suite = Suite::new(isa, &std::env::var("LOOPCAST_PRINT_SEED").unwrap_or_default(), compiler, emulator);
    let mut folder = tempfile::Builder::new().prefix("loopcast-print").disable_cleanup(true).tempdir().unwrap();
    println!("{} cases in {}", suite.cases.len(), folder.path().display());
    output(&mut compile(&suite, isa, compiler, folder.path()));
    if emulator.is_some() || runs_here(compiler) {
        let images = case::NUMBERS.map(|scalar| case::image(scalar, &mut suite.random));
        let mut script: Vec<_> =
            [images.len() as i64].into_iter().chain(images.iter().flat_map(|it| case::words(it))).collect();
        suite.cases.iter().enumerate().for_each(|(number, case)| case.script(number, &images, &mut script));
        let (script_file, harness) = (folder.path().join("script"), folder.path().join("harness"));
        fs::write(&script_file, script.into_iter().flat_map(i64::to_le_bytes).collect::<Vec<_>>()).unwrap();
        let mut command = Command::new(emulator.map_or(&*harness, Path::new));
        let report = output(command.args(emulator.map(|_| &harness)).stdin(File::open(script_file).unwrap()));
        let runs: usize = suite.cases.iter().map(|case| case.calls.len()).sum();
        assert!(report == format!("{runs} runs\n"), "the C differs from the interpreter:\n{report:.6000}");
    } else {
        // The test runner would swallow `eprintln!`.
        let note = format!("note: this processor cannot run code from `{compiler}`, so it was only compiled\n");
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    folder.disable_cleanup(false);
}

macro_rules! targets {
    ($($name:ident: $isa:ident, $compiler:literal, $emulator:expr;)*) => {
        $(#[test] fn $name() { check(Isa::$isa, $compiler, $emulator); })*
    };
}

targets! {
    avx512_gcc: Avx512, "gcc -march=x86-64-v4", None;
    avx512_clang: Avx512, "clang-16 -march=x86-64-v4", None;
    avx512_vbmi_gcc: Avx512, "gcc -march=x86-64-v4 -mavx512vbmi", None;
    avx2_gcc: Avx2, "gcc -march=x86-64-v3", None;
    avx2_clang: Avx2, "clang-16 -march=x86-64-v3", None;
    sse2_gcc: Sse, "gcc -march=x86-64", None;
    sse4_gcc: Sse, "gcc -march=x86-64-v2", None;
    sse2_clang: Sse, "clang-16 -march=x86-64", None;
    emulated_neon_gcc: Neon, "aarch64-linux-gnu-gcc", Some("qemu-aarch64");
    emulated_neon_clang: Neon, "clang-16 --target=aarch64-linux-gnu", Some("qemu-aarch64");
    emulated_arm32_gcc: Scalar, "arm-linux-gnueabihf-gcc", Some("qemu-arm");
}
