//! The fast maths library, compiled by the C compiler and measured against `long double`.

use std::path::Path;
use std::process::Command;

/// Runs `ulp/measure.c` on one variant of the library.
fn assert_within_4_ulp(variant: &str, flags: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = tempfile::tempdir().unwrap();
    let (library, program) = (folder.path().join("library.c"), folder.path().join("measure"));
    let parts = ["common", variant, "polynomials", "exp", "log", "trig"];
    let text = parts.map(|part| std::fs::read_to_string(root.join(format!("library/{part}.c"))).unwrap()).concat();
    std::fs::write(&library, text).unwrap();
    let mut cc = Command::new("cc");
    cc.arg("-O2").args(flags).arg(library).arg(root.join("tests/ulp/measure.c")).args(["-lm", "-o"]).arg(&program);
    assert!(cc.status().unwrap().success());

    let output = Command::new(program).arg("32003").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && report.lines().count() == 36, "{report}");
    for line in report.lines() {
        let error: f64 = line.split(' ').nth(1).unwrap().parse().unwrap();
        assert!(error > 0.4 && error <= 4.0, "function, ULP and arguments: {line}");
    }
}

#[test]
fn with_every_multiply_add_fused() {
    let native = if cfg!(target_arch = "x86_64") { "-march=native" } else { "-mcpu=native" };
    assert_within_4_ulp("fused", &["-ffp-contract=fast", native]);
}

#[test]
fn with_only_the_written_multiply_adds_fused() {
    assert_within_4_ulp("fused", &["-ffp-contract=off"]);
}

#[test]
fn without_fused_multiply_adds() {
    assert_within_4_ulp("unfused", &["-ffp-contract=off"]);
}
