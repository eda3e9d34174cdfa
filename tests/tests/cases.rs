//! Every case file gives the C compiler's answers by every path, and its loops run as its comments demand.

use std::path::{Path, PathBuf};
use std::process::Command;

use loopcast::{Options, Runtime};
use loopcast_codegen::Isa;
use loopcast_compiler::explain::judge;
use loopcast_compiler::generate;
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::MathMode;
use loopcast_tests::answer::Answer;
use loopcast_tests::cases::{Case, CaseFile, Demand, files_in};
use loopcast_tests::hosted::Hosted;
use loopcast_tests::native::{Bench, REFERENCE_FLAGS, isa_flags, native_isas, output_of};

const MODES: [MathMode; 2] = [MathMode::Exact, MathMode::Fast];

fn cases_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

/// Gives `test` each file of functions, and fails with all that it finds wrong.
fn for_each_file(test: impl Fn(&CaseFile, &mut Vec<String>) -> Result<(), String>) {
    let mut all = Vec::new();
    for path in files_in(&["tests/cases/answers", "tests/cases/kernels", "tests/cases/methods"]) {
        let mut problems = Vec::new();
        let file = CaseFile::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert!(!file.cases.is_empty(), "{} has no inputs", path.display());
        let last = test(&file, &mut problems).err();
        all.extend(problems.into_iter().chain(last).map(|it| format!("{}: {it}", path.file_name().unwrap().display())));
    }
    assert!(all.is_empty(), "{} problems:\n{}", all.len(), all.join("\n"));
}

fn loopcast_cc(bench: &Bench, isa: Isa, math: MathMode) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_loopcast-cc"));
    command.env("LOOPCAST_CC", bench.compiler).args(["--math", if math == MathMode::Fast { "fast" } else { "exact" }]);
    command.args(["-O2", "--all-loops"]).args(isa_flags(isa));
    command
}

fn difference(case: &Case, math: MathMode, answer: Result<Answer, String>, expected: &Answer) -> Option<String> {
    let outcome =
        answer.and_then(|answer| answer.compare(expected, &case.call, case.prototype.result, case.likeness(math)));
    outcome.err().map(|problem| format!("{}, {math:?}: {problem}", case.title))
}

fn answers_through_cc(isa: Isa, clang: bool, with_slow_cases: bool) {
    answers_on(&Bench::new(isa, false).unwrap(), &Bench::new(isa, clang).unwrap(), isa, with_slow_cases);
}

fn answers_on(gcc: &Bench, bench: &Bench, isa: Isa, with_slow_cases: bool) {
    for_each_file(|file, problems| {
        let expected = file.reference(gcc, |case| with_slow_cases || !case.is_slow)?;
        for math in MODES {
            let executable = file.build(bench, &mut loopcast_cc(bench, isa, math))?;
            for (number, case, expected) in &expected {
                let shuffled = [("LOOPCAST_SHUFFLE", "1".to_owned())];
                for environment in
                    [&shuffled[..], &[]].into_iter().take(if case.is_slow || bench.emulator.is_some() { 1 } else { 2 })
                {
                    let answer =
                        executable.run(*number, &[&case.call], environment).map(|mut answers| answers.remove(0));
                    problems.extend(difference(case, math, answer, expected).map(|it| format!("{it} {environment:?}")));
                }
            }
        }
        Ok(())
    });
}

#[test]
fn cc_gives_the_answers_of_gcc() {
    answers_through_cc(*native_isas().last().unwrap(), false, true);
}

#[test]
fn cc_gives_them_with_clang_and_the_narrowest_vectors() {
    answers_through_cc(native_isas()[1], true, false);
}

#[test]
fn cc_gives_them_for_neon() {
    answers_through_cc(Isa::Neon, false, false);
}

#[test]
#[ignore = "`cargo xtask rigs` runs it"]
fn cc_gives_them_for_neon_on_32_bits() {
    let bench = Bench::armv7().unwrap();
    answers_on(&bench, &bench, Isa::Scalar, false);
    run_whole_program(&bench, Isa::Scalar);
}

#[test]
fn fast_maths_gives_the_same_bits_however_the_work_is_shared() {
    let isa = *native_isas().last().unwrap();
    let bench = Bench::new(isa, false).unwrap();
    for_each_file(|file, problems| {
        let executable = file.build(&bench, &mut loopcast_cc(&bench, isa, MathMode::Fast))?;
        for (number, case) in file.cases.iter().enumerate().filter(|(_, case)| !case.is_slow) {
            let answer = |threads: u32| {
                let environment = ["LOOPCAST_THREADS", "LOOPCAST_SHUFFLE"].map(|name| (name, threads.to_string()));
                executable.run(number, &[&case.call], &environment).map(|mut answers| answers.remove(0))
            };
            let alone = answer(1)?;
            problems.extend(
                [2, 5].into_iter().filter_map(|threads| difference(case, MathMode::Exact, answer(threads), &alone)),
            );
        }
        Ok(())
    });
}

/// Calls a function as `loopcast run` does, and adds the lines of the loops that were launched.
fn run(file: &CaseFile, case: &Case, math: MathMode, launched: &mut Vec<u32>) -> Result<Answer, String> {
    let cpu = Runtime::with_options(Options::default()).device("cpu").unwrap();
    let (answer, launches) = Hosted::load(&file.source, &case.definition, math)?.call(&cpu, &case.call)?;
    launched.extend(launches.iter().map(|launch| launch.line));
    Ok(answer)
}

#[test]
fn run_gives_the_answers_of_gcc_and_launches_the_threaded_loops() {
    let gcc = Bench::new(Isa::Scalar, false).unwrap();
    for_each_file(|file, problems| {
        let expected = file.reference(&gcc, |case| !case.overlaps())?;
        for math in MODES {
            let mut launched = Vec::new();
            for (_, case, expected) in &expected {
                let answer = run(file, case, math, &mut launched);
                problems.extend(difference(case, math, answer, expected));
            }
            let missed =
                file.demands(math).into_iter().filter(|it| it.word == "threads" && !launched.contains(&it.line));
            problems.extend(missed.map(|demand| format!("line {}, {math:?}: it was never launched", demand.line)));
        }
        Ok(())
    });
}

/// Holds the nests that `cc` would outline to the file's demands, for every set of vector instructions.
fn check_demands(file: &CaseFile, problems: &mut Vec<String>) -> Result<(), String> {
    let text = output_of(Command::new("gcc").arg("-E").arg(&file.path))?;
    let nests: Vec<_> =
        Unit::new(text, &Target::lp64()).outline("nest", Checks::Off).into_iter().flat_map(|it| it.nests).collect();
    for (math, isa) in
        MODES.into_iter().flat_map(|math| [Isa::Sse, Isa::Avx2, Isa::Avx512, Isa::Neon].map(|isa| (math, isa)))
    {
        let mut loops = Vec::new();
        for nest in &nests {
            let lowered =
                generate::plan(&nest.function, math).and_then(|plan| generate::lower(&plan, isa, &mut |_, _| {}));
            loops.extend(judge(&nest.function, math, &lowered.map_err(|error| error.to_string())?.decisions));
        }
        for Demand { line, word } in file.demands(math) {
            let entry = loops
                .iter()
                .find(|entry| entry.report.site.line == line)
                .ok_or(format!("line {line} is not judged"))?;
            let verdict = entry.report.verdict.name();
            let is_met = match word.as_str() {
                "lanes" | "threads" => entry.done.iter().any(|done| done.starts_with(&format!("{word} across"))),
                _ if word.starts_with('"') => entry.done.iter().any(|done| done.contains(word.trim_matches('"'))),
                "not parallel" => verdict != "parallel",
                _ => verdict == word,
            };
            if !is_met {
                problems.push(format!(
                    "line {line}, {math:?}, {}: wanted {word}, but it is {verdict}, {:?}",
                    isa.name(),
                    entry.done
                ));
            }
        }
    }
    Ok(())
}

#[test]
fn loops_get_their_verdicts_lanes_and_threads() {
    for_each_file(check_demands);
}

fn run_whole_program(bench: &Bench, isa: Isa) {
    let file = CaseFile::read(&cases_folder().join("orbit.c")).unwrap();
    let force_loop = format!("orbit.c:{}:", file.demands(MathMode::Exact)[0].line);
    let [expected, ours] = [bench.cc(), loopcast_cc(bench, isa, MathMode::Exact)].map(|mut command| {
        let program = bench.path("orbit");
        output_of(command.args(REFERENCE_FLAGS).arg(&file.path).args(bench.link_flags()).arg("-o").arg(&program))
            .unwrap();
        bench.launcher(&program).arg("67").env("LOOPCAST_LOG", "info").env("LOOPCAST_SHUFFLE", "1").output().unwrap()
    });
    assert!(expected.status.success() && ours.status.success() && !ours.stdout.is_empty(), "{ours:?}");
    assert_eq!(String::from_utf8_lossy(&ours.stdout), String::from_utf8_lossy(&expected.stdout));
    assert!(String::from_utf8_lossy(&ours.stderr).contains(&force_loop), "{force_loop} was never launched");
}

#[test]
fn a_whole_program_prints_the_same_with_its_force_loop_on_lanes_and_threads() {
    for isa in [*native_isas().last().unwrap(), Isa::Neon] {
        run_whole_program(&Bench::new(isa, false).unwrap(), isa);
    }
    let file = CaseFile::read(&cases_folder().join("orbit.c")).unwrap();
    let mut problems = Vec::new();
    assert_eq!((check_demands(&file, &mut problems), &problems[..]), (Ok(()), &[][..]));
}
