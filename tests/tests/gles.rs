//! The case files on OpenGL ES 2.0, against gcc, with every shader held to a small GPU's limits.

use std::collections::BTreeSet;

use loopcast_ir::MathMode::{self, Exact, Fast};
use loopcast_runtime::CPU;
use loopcast_tests::cases::{CaseFile, files_in};
use loopcast_tests::loaded::{Guise, OpenCl};
use loopcast_tests::native::Bench;

/// Runs all cases, and gives the functions that had every launch on the device.
fn drawn(math: MathMode) -> BTreeSet<String> {
    let (bench, device) =
        (Bench::new(loopcast_codegen::Isa::Scalar, false).unwrap(), OpenCl::new(Guise::Gles, None).unwrap());
    let (mut drawn, mut stayed, mut problems) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for path in files_in(&["tests/cases/answers", "tests/cases/kernels"]) {
        let file = CaseFile::read(&path).unwrap();
        let loaded = file.as_nests(&bench, math).unwrap();
        for (number, case, expected) in file.reference(&bench, |case| !case.is_slow).unwrap() {
            let (answer, launches) = loaded.run(number, &case.call, &device).unwrap();
            let problem = answer.compare(&expected, &case.call, case.prototype.result, case.likeness(math)).err();
            problems.extend(problem.map(|problem| format!("{}: {problem}", case.title)));
            for launch in launches {
                if launch.device == CPU { &mut stayed } else { &mut drawn }.insert(case.prototype.name.clone());
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    assert!(device.check_shaders().unwrap() > 30);
    &drawn - &stayed
}

fn assert_drawn(math: MathMode, names: &str) {
    let drawn = drawn(math);
    assert!(names.split_whitespace().all(|name| drawn.contains(name)), "only {drawn:?}");
}

#[test]
fn integers_are_exact() {
    assert_drawn(Exact, "blur quotients scramble promotions total long_inner_loop transpose");
}

#[test]
fn floats_are_close() {
    assert_drawn(Fast, "blur fir heat mandelbrot matmul nbody nearest options saxpy sobel spmv transpose");
}
