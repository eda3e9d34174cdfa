//! Compiles the built-ins into one module, as `loopcast run` would compile each.

#[path = "../src/fixed.rs"]
#[expect(dead_code, reason = "only the functions' names are wanted")]
mod fixed;
#[path = "../src/registry.rs"]
#[expect(dead_code, reason = "summaries are for the library")]
mod registry;
mod target;

use std::path::PathBuf;
use std::{env, fs};

use loopcast_analysis::written_parameters;
use loopcast_codegen::{C_FLAGS, Isa};
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_generate::glue;
use loopcast_ir::{Function, MathMode};
use loopcast_toolchain::hooks;
use registry::Builtin;

/// Each unit pays once for the headers of intrinsics.
const FUNCTIONS_IN_A_UNIT: usize = 20;

/// A function, and the symbol that it is called through.
type Entry = (Function, String);

fn main() {
    println!("cargo::rerun-if-changed=c");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let compiler = target::Compiler::new(&folder);
    let (macros, source) = (compiler.macros(), compiler.preprocess("builtins/c/all.c"));
    let isa = Isa::from_macros(|name| macros.contains(&format!("#define {name} ")));
    let unit = Unit::new(source.clone().into(), &Target::from_macros(&macros));

    let (mut exact, mut fast, mut writes) = (Vec::new(), Vec::new(), Vec::new());
    for builtin in Builtin::all() {
        let functions = functions_of(&builtin, &unit);
        writes.push(format!("({:?}, &{:?})", builtin.name, written_parameters(&functions[0])));
        for function in functions {
            let [of_exact, of_fast] = [MathMode::Exact, MathMode::Fast].map(|math| builtin.entry(&function.name, math));
            let entry = |symbol: &str| (Function { name: format!("{symbol}_code"), ..function.clone() }, symbol.into());
            exact.push(entry(&of_exact));
            fast.extend((of_fast != of_exact).then(|| entry(&of_fast)));
        }
    }

    let modes: [(&[Entry], _); 2] = [(&exact, MathMode::Exact), (&fast, MathMode::Fast)];
    let units = modes.into_iter().flat_map(|(all, math)| all.chunks(FUNCTIONS_IN_A_UNIT).map(move |it| (it, math)));
    let mut objects = loopcast_ir::in_parallel(&Vec::from_iter(units.enumerate()), |(number, (entries, math))| {
        compiler.object(&format!("unit{number}"), &generate(entries, isa, *math), C_FLAGS)
    });
    objects.push(compiler.object("runtime", &hooks::source(hooks::Caller::Host), hooks::FLAGS));
    compiler.link(&objects, "all.so");
    for (name, text) in [("all.i", source), ("macros.h", macros), ("writes.rs", format!("[{}]", writes.join(",\n")))] {
        fs::write(folder.join(name), text).expect("OUT_DIR is writable");
    }
}

/// The plain definition, and then the tuned ones, which calls must be able to treat alike.
fn functions_of(builtin: &Builtin, unit: &Unit) -> Vec<Function> {
    let definitions = unit.definitions();
    let read = |name: &str| {
        let definition = definitions.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("c/ has no `{name}`"));
        let both =
            unit.signature(definition).and_then(|it| Ok((it, unit.whole_without_state(definition, Checks::On)?)));
        let (signature, function) = both.unwrap_or_else(|refusal| panic!("`{name}` is refused: {refusal}"));
        ((signature.parameters, signature.result, written_parameters(&function)), function)
    };
    let (interface, plain) = read(&builtin.function);
    let tuned = builtin.tuned().map(|(_, name)| {
        let (its_interface, function) = read(name);
        assert_eq!(its_interface, interface, "`{name}` is not called as `{}` is", builtin.name);
        function
    });
    [plain].into_iter().chain(tuned).collect()
}

fn generate(entries: &[Entry], isa: Isa, math: MathMode) -> String {
    let functions: Vec<_> = entries.iter().map(|(function, _)| function.clone()).collect();
    let planned = Vec::from_iter(functions.iter().map(|it| (it.clone(), loopcast_analysis::plan(it, math))));
    let (mut text, _) = glue::with_checks_kept(&planned, isa, math).unwrap_or_else(|bug| panic!("{bug}"));
    text.extend(entries.iter().map(|(function, symbol)| glue::generated_entry(symbol, function)));
    text
}
