//! Runs the files in `programs/` as IR, and compares them with what C compilers make of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use loopcast_codegen::{C_FLAGS, HOOKS, Isa, print_c};
use loopcast_front::Checks;
use loopcast_front::Definition;
use loopcast_front::c::{Outlined, Unit};
use loopcast_ir::interpret::{Interpreter, Memory, Settings};
use loopcast_ir::{MathMode, validate};

use crate::{output, preprocess};

const COMPILERS: [&str; 2] = ["gcc", "clang-16"];
const SEQUENTIAL: &[&str] = &["-w", "-ffp-contract=off", "-fwrapv", "-fno-builtin"];
const HOOKS_TABLE: &str = "
#include <stdlib.h>
static void *scratch(int64_t bytes) { return aligned_alloc(64, bytes + 64); }
static void release(void *memory, int64_t bytes) { free(memory); }
lc_hooks loopcast_hooks_v1 = {.scratch = scratch, .release = release};
const void *const *const loopcast_devices_v1 = (const void *const *)&loopcast_hooks_v1.devices;
void loopcast_hold_v1(void) { abort(); }
void loopcast_settle_v1(void) { abort(); }
void loopcast_acquire_v1(void) { abort(); }
int loopcast_is_held_v1(void) { abort(); }
";

fn path_of(program: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c/programs").join(program)
}

fn cases(unit: &Unit) -> Vec<Definition> {
    let cases: Vec<_> = unit.definitions().into_iter().filter(|it| it.name.starts_with("case_")).collect();
    assert!(!cases.is_empty());
    cases
}

/// Links the files with a `main` that prints each case's name and digest, and runs that.
fn digests(compiler: &str, unit: &Unit, files: &[&Path]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let print = |it: &Definition| format!("uint64_t {0}(void); printf(\"{0} %lu\\n\", {0}());", it.name);
    let calls: String = cases(unit).iter().map(print).collect();
    let (main, program) = (folder.path().join("main.c"), folder.path().join("program"));
    std::fs::write(&main, format!("{HOOKS}{HOOKS_TABLE}#include <stdio.h>\nint main(void) {{ {calls} }}")).unwrap();
    output(Command::new(compiler).args(SEQUENTIAL).args(files).arg(main).args(["-lm", "-o"]).arg(&program));
    String::from_utf8(output(&mut Command::new(program))).unwrap()
}

fn interpreted_whole(program: &str) {
    for compiler in COMPILERS {
        let path = path_of(program);
        let unit = preprocess(compiler, &[], &path);
        let expected = digests(compiler, &unit, &[&path]);
        for checks in [Checks::Off, Checks::On] {
            let run = |case: &Definition| {
                let function = unit.whole(case, checks).unwrap_or_else(|it| panic!("{compiler}: {it:?}"));
                validate(&function).unwrap();
                let results = Interpreter::new(&function, Memory::default(), Settings::default()).call(&[]);
                format!("{} {}\n", case.name, results.unwrap_or_else(|it| panic!("{}: {it}", case.name)).unwrap()[0])
            };
            assert_eq!(cases(&unit).iter().map(run).collect::<String>(), expected, "{compiler}, checks {checks:?}");
        }
    }
}

/// Exactly the loops with a comment `left:` are left, and the functions with `skipped:`, each for that reason.
fn assert_reasons(path: &Path, functions: &[Outlined]) {
    let text = std::fs::read_to_string(path).unwrap();
    for (line, text) in (1..).zip(text.lines()) {
        let left = functions.iter().flat_map(|it| &it.left).find(|(site, _)| site.line == line).map(|it| &it.1);
        let function = functions.iter().find(|it| it.definition.in_main_file && it.definition.site.line == line);
        let skipped = function.filter(|it| it.left.is_empty()).and_then(|it| it.skipped.as_ref());
        match (text.split_once("// left: ").or(text.split_once("// skipped: ")), left.or(skipped)) {
            (Some((_, words)), Some(found)) if found.reason.contains(words) => {}
            (None, None) => {}
            (_, found) => panic!("line {line}, `{text}`: {found:?}"),
        }
    }
}

fn compiled_nests(program: &str) {
    for compiler in COMPILERS {
        let (path, folder) = (path_of(program), tempfile::tempdir().unwrap());
        let unit = preprocess(compiler, &[], &path);
        let outlined = unit.outline("nest", Checks::Off);
        assert_reasons(&path, &outlined);
        let nests: Vec<_> = outlined.iter().flat_map(|it| &it.nests).collect();
        let functions: Vec<_> = nests.iter().map(|nest| nest.function.clone()).collect();
        functions.iter().for_each(|function| validate(function).unwrap());

        let [generated, object, rewritten] = ["nests.c", "nests.o", "rewritten.i"].map(|it| folder.path().join(it));
        std::fs::write(&generated, print_c(&functions, Isa::Scalar, MathMode::Exact)).unwrap();
        output(Command::new(compiler).args(C_FLAGS).arg("-c").arg(&generated).arg("-o").arg(&object));
        // The original loops would give the right answer too, so make sure that none runs.
        let text = String::from_utf8(unit.rewrite(nests.iter().copied())).unwrap();
        assert_eq!(text.matches(" } else {\n# ").count(), nests.len());
        std::fs::write(&rewritten, text.replace(" } else {\n# ", " } else { __builtin_trap();\n# ")).unwrap();
        assert_eq!(digests(compiler, &unit, &[&rewritten, &object]), digests(compiler, &unit, &[&path]), "{compiler}");
    }
}

#[test]
fn complex_numbers() {
    interpreted_whole("complex.c");
    compiled_nests("complex.c");
}

#[test]
fn numbers() {
    interpreted_whole("numbers.c");
    compiled_nests("numbers.c");
}

#[test]
fn control() {
    interpreted_whole("control.c");
    compiled_nests("control.c");
}

#[test]
fn memory() {
    interpreted_whole("memory.c");
    compiled_nests("memory.c");
}

#[test]
fn outlining() {
    compiled_nests("outlining.c");
}
