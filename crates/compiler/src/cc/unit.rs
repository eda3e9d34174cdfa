//! One C source, from its text to an object in which its loop nests call generated code.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use loopcast_codegen::{C_FLAGS, Isa, Lowered};
use loopcast_front::Checks;
use loopcast_front::c::{Nest, Outlined, Target, Unit};
use loopcast_ir::{MathMode, Op, Scalar, visit};
use loopcast_runtime::{Error, Key, Macros};

use super::arguments::{Input, Language};
use super::flags::{self, Role};
use super::{Driver, joined};
use crate::explain::{self, FunctionReport};
use crate::generate::{self, InternalError, guarded};
use crate::source::FRONT;

/// What became of a source.
#[derive(Debug, Default)]
pub struct Built {
    /// An object to use in place of the compiler's own, if any nest gains.
    pub object: Option<PathBuf>,
    /// The text for `--explain`.
    pub explanation: String,
    /// What went wrong inside loopcast, each with the place that it cost.
    pub faults: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Internal(#[from] InternalError),
    #[error(transparent)]
    Toolchain(#[from] Error),
}

/// The work on one source.
struct Job<'a> {
    driver: &'a Driver,
    input: &'a Input,
    macros: &'a Macros,
    folder: &'a Path,
    isa: Isa,
    built: Built,
}

/// Builds a source. `number` keeps its files apart from those of the others.
pub fn build(driver: &Driver, macros: &Macros, input: &Input, number: usize) -> Built {
    let folder = &driver.folder.path().join(number.to_string());
    let isa = Isa::from_macros(|name| macros.defined(name));
    let mut job = Job { driver, input, macros, folder, isa, built: Built::default() };
    if let Err(fault) = job.run() {
        job.built.faults.push(format!("{}: {fault}", input.path.display()));
    }
    job.built
}

impl Job<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let math = self.driver.invocation.math;
        let text = self.preprocess()?;
        // The same prefix means the same code, so the weak definitions of two such objects can stand for each other.
        let identity = Key::new("unit").with(&text).with(&self.macros.text).with(format!("{math:?}"));
        let prefix = format!("loopcast_{}_", &identity.to_hex()[..16]);
        let unit = guarded(FRONT, || Unit::new(text, &Target::from_macros(&self.macros.text)))?;
        let functions = guarded(FRONT, || unit.outline(&prefix, Checks::Off))?;

        let mut chosen = Vec::new();
        for nest in functions.iter().flat_map(|function| &function.nests) {
            match self.lower(nest) {
                Ok(lowered) => chosen.extend(lowered.map(|lowered| (nest, lowered))),
                Err(error) => self.built.faults.push(format!("{}:{}: {error}", nest.site.file, nest.site.line)),
            }
        }
        let (nests, lowered): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
        if self.driver.invocation.explain {
            self.built.explanation = guarded("analysis", || explanation(&functions, &lowered, math))?;
        }
        if !nests.is_empty() {
            let rewritten = guarded(FRONT, || unit.rewrite(nests.iter().copied()))?;
            let weak: String = nests.iter().map(|nest| format!("#pragma weak {}\n", nest.function.name)).collect();
            let generated = weak + &generate::print(lowered, self.isa, math)?.c;
            self.built.object = Some(self.compile(&rewritten, &nests, &generated)?);
        }
        Ok(())
    }

    fn preprocess(&self) -> Result<Vec<u8>, Error> {
        let Driver { toolchain, stdin, .. } = self.driver;
        if self.input.language() == Language::PreprocessedC {
            let path = stdin.as_ref().filter(|_| self.input.is_stdin()).unwrap_or(&self.input.path);
            return fs::read(path).map_err(Error::temporary);
        }
        let mut command = self.source_command(&[Role::Target, Role::Preprocessor, Role::Source]);
        if self.input.is_stdin() {
            self.driver.feed_stdin(&mut command)?;
        }
        // `-g3` would keep every `#define` in the output.
        command.args(["-g0", "-E", "-x", "c"]).arg(&self.input.path);
        Ok(toolchain.compiler.output(&mut command)?.stdout)
    }

    /// The nest's code, unless it has no launch.
    fn lower(&self, nest: &Nest) -> Result<Option<Lowered>, InternalError> {
        let plan = generate::plan(&nest.function, self.driver.invocation.math)?;
        if plan.launches.is_empty() {
            return Ok(None);
        }
        generate::lower(&plan, self.isa, &mut |_, _| {}).map(Some)
    }

    /// Compiles the rewritten source, the generated code and the runtime side by side, and joins them.
    fn compile(&self, rewritten: &[u8], nests: &[&Nest], generated: &str) -> Result<PathBuf, Error> {
        let Driver { invocation, toolchain, .. } = self.driver;
        let mut generated_flags = invocation.flags(&[Role::Target]);
        generated_flags.extend(C_FLAGS.iter().map(OsString::from));
        let (own, generated, runtime) = thread::scope(|scope| {
            let generated = scope.spawn(|| toolchain.object(generated, &generated_flags));
            let runtime = scope.spawn(|| toolchain.runtime_object(&self.runtime_flags()));
            (self.compile_rewritten(rewritten, nests), joined(generated), joined(runtime))
        });
        let parts = [own?, self.write("generated.o", &generated?)?, self.write("runtime.o", &runtime?)?];
        let object = self.folder.join("joined.o");
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.flags(&[Role::Target, Role::LinkerChoice]));
        command.args(["-w", "-r", "-nostdlib", "-Wl,--build-id=none"]).args(parts).arg("-o").arg(&object);
        toolchain.compiler.output(&mut command)?;
        Ok(object)
    }

    fn compile_rewritten(&self, text: &[u8], nests: &[&Nest]) -> Result<PathBuf, Error> {
        let (source, object) = (self.write("rewritten.i", text)?, self.folder.join("rewritten.o"));
        let mut command = self.source_command(&[Role::Target, Role::Source]);
        if self.driver.invocation.math == MathMode::Exact {
            // The compiler folds these in its own way. A nest must give the same bits whichever version of it runs.
            command.args(library_functions(nests).iter().map(|name| format!("-fno-builtin-{name}")));
        }
        // `cc -r` cannot be relied on to join machine code with link-time bitcode.
        command.args(["-fno-lto", "-c"]).arg(source).arg("-o").arg(&object);
        self.driver.toolchain.compiler.output(&mut command)?;
        Ok(object)
    }

    /// A quiet run of the compiler on the user's code.
    fn source_command(&self, roles: &[Role]) -> Command {
        let Driver { invocation, toolchain, .. } = self.driver;
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.promise_flags()).args(invocation.flags(roles)).arg("-w");
        command
    }

    /// The runtime keeps to the baseline instructions. The linker may pick the copy of a file that was built with
    /// `-mavx2`, which the program calls only after asking the CPU; the runtime's constructor runs regardless.
    fn runtime_flags(&self) -> Vec<OsString> {
        let mut target = self.driver.invocation.flags(&[Role::Target]);
        if ["__x86_64__", "__i386__", "__aarch64__"].iter().any(|name| self.macros.defined(name)) {
            target.retain(|flag| !flags::only_picks_instructions(&flag.to_string_lossy()));
        }
        target
    }

    fn write(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let path = self.folder.join(name);
        fs::create_dir_all(self.folder).and_then(|()| fs::write(&path, contents)).map_err(Error::temporary)?;
        Ok(path)
    }
}

/// The functions of the maths library that nests call.
fn library_functions(nests: &[&Nest]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for nest in nests {
        visit::nodes(&nest.function.body, &mut |node| {
            if let Some((Op::Math(function), _)) = node.as_op()
                && !function.is_instruction()
            {
                names.insert(format!("{}{}", function.name(), if node.scalar() == Scalar::F32 { "f" } else { "" }));
            }
        });
    }
    names
}

/// The report on every function that has loops.
fn explanation(functions: &[Outlined], lowered: &[Lowered], math: MathMode) -> String {
    let decisions: Vec<_> = lowered.iter().flat_map(|one| one.decisions.iter().cloned()).collect();
    let report = |function: &Outlined| {
        let judged = function.nests.iter().flat_map(|nest| explain::judge(&nest.function, math, &decisions));
        FunctionReport::of_outlined(function, explain::C_COMPILER, judged.collect())
    };
    let reports: Vec<_> =
        functions.iter().map(report).filter(|one| one.skipped.is_some() || !one.loops.is_empty()).collect();
    explain::render(&reports)
}
