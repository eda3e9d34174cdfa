//! Generated code and the pool, under AddressSanitizer and ThreadSanitizer.

use std::process::Command;

use loopcast_codegen::Isa;
use loopcast_tests::call;
use loopcast_tests::cases::{CaseFile, files_in};
use loopcast_tests::native::{Bench, Sanitizer, isa_flags, native_isas};

fn cases_pass(sanitizer: Sanitizer, isa: Isa, folders: &[&str]) {
    call::make_room_for_sanitizers();
    let (gcc, bench) = (Bench::new(isa, false).unwrap(), Bench::sanitized(sanitizer).unwrap());
    for path in files_in(folders) {
        let file = CaseFile::read(&path).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_loopcast-cc"));
        command.env("LOOPCAST_CC", bench.compiler).env("LOOPCAST_STRICT", "1").arg("-O1").args(isa_flags(isa));
        let executable = file.build(&bench, &mut command).unwrap();
        for (number, case, expected) in file.reference(&gcc, |case| !case.is_slow).unwrap() {
            let environment = [("LOOPCAST_SHUFFLE", "5".to_owned()), ("LOOPCAST_THREADS", "3".to_owned())];
            let answer = executable.run(number, &[&case.call], &environment).map(|mut answers| answers.remove(0));
            let likeness = case.likeness(loopcast_ir::MathMode::Exact);
            let outcome = answer.and_then(|it| it.compare(&expected, &case.call, case.prototype.result, likeness));
            outcome.unwrap_or_else(|problem| panic!("{}: {}: {problem}", path.display(), case.title));
        }
    }
}

#[test]
fn generated_code_keeps_within_its_arrays_and_its_scratch_memory() {
    let folders = ["tests/cases/answers", "tests/cases/kernels", "tests/cases/methods"];
    cases_pass(Sanitizer::Address, native_isas()[1], &folders);
}

#[test]
fn chunks_do_not_race() {
    cases_pass(Sanitizer::Thread, *native_isas().last().unwrap(), &["tests/cases/answers"]);
}
