//! C programs, built with pkg-config against a prefix as `cargo xtask install` fills it.

#[path = "../../../xtask/src/prefix.rs"]
mod prefix;

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

const C99: &[&str] = &["cc", "-std=c99"];

/// The program, in a prefix of its own.
struct Program(TempDir);

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Program {
    fn build(compiler: &[&str], source: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("a prefix").tempdir().unwrap();
        let library = std::env::current_exe().unwrap().with_file_name("libloopcast_c.so");
        prefix::install_library(&library, folder.path()).unwrap();
        let mut ask = Command::new("pkg-config");
        ask.args(["--cflags", "--libs", "loopcast"]).env("PKG_CONFIG_PATH", folder.path().join("lib/pkgconfig"));
        let mut build = Command::new(compiler[0]);
        build.args(&compiler[1..]).args(["-O1", "-pedantic", "-Wall", "-Wextra", "-Werror", source]);
        succeeds(build.args(shlex::split(&succeeds(&mut ask)).unwrap()).arg("-o").arg(folder.path().join("program")));
        Self(folder)
    }

    /// There is no compiler on its path.
    fn command(&self) -> Command {
        let mut command = Command::new(self.0.path().join("program"));
        command.env("PATH", self.0.path()).env("LOOPCAST_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.env_remove("LOOPCAST_ON").env_remove("LOOPCAST_CC").env_remove("LD_LIBRARY_PATH");
        command
    }
}

#[test]
fn the_three_calls_are_exact_on_the_gpu() {
    succeeds(Program::build(C99, "tests/programs/exact.c").command().args(["gles:0", "5000003", "129"]));
}

#[test]
fn the_cpu_is_used_if_it_is_named_or_there_is_no_gpu() {
    let program = Program::build(C99, "tests/programs/exact.c");
    succeeds(program.command().args(["cpu", "5000003", "129"]).env("LOOPCAST_ON", "cpu"));
    // EGL then finds no driver.
    let mut without_gpu = program.command();
    succeeds(without_gpu.args(["cpu", "9", "9"]).env("__EGL_VENDOR_LIBRARY_FILENAMES", program.0.path().join("none")));
    let refused = program.command().args(["cpu", "9", "9"]).env("LOOPCAST_ON", "gles:7").output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("LOOPCAST_ON names the device `gles:7`"), "{refused:?}");
}

#[test]
fn ten_thousand_calls_leak_nothing() {
    succeeds(&mut Program::build(C99, "tests/programs/leaks.c").command());
}

#[test]
fn chains_work_and_mistakes_are_codes_in_c_and_in_cxx() {
    for compiler in [C99, &["c++", "-std=c++11", "-x", "c++"]] {
        succeeds(&mut Program::build(compiler, "tests/programs/chains.c").command());
    }
}

#[test]
fn the_whole_runtime_is_there() {
    let program = Program::build(C99, "tests/programs/api.c");
    let source = program.0.path().join("first.c");
    std::fs::write(&source, "float first(const float *x) { return x[0]; }").unwrap();
    succeeds(program.command().arg(source).env("PATH", std::env::var_os("PATH").unwrap()));
}

#[test]
fn the_benchmark_builds() {
    let program = Program::build(C99, "../../benches/gpgpu.c");
    assert!(succeeds(program.command().env("LOOPCAST_ON", "cpu")).contains("continuous"));
}
