//! One C source, from its text to an object in which its loop nests call generated code.

use std::ffi::OsString;
use std::fs;
use std::iter::repeat;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use loopcast_analysis::{Plan, Verdict};
use loopcast_codegen::Decision;
use loopcast_front::Checks;
use loopcast_front::c::{MOST_SOURCE_BYTES, Makeup, Nest, Outlined, Target, Unit};
use loopcast_ir::{MathMode, in_parallel};
use loopcast_runtime::{Error, Macros};

use super::arguments::{Detail, Input, Language};
use super::flags::{self, Role};
use super::kept::{self, Kept};
use super::summary::{self, Fate};
use super::versions::Version;
use super::{Driver, promise, worth};
use crate::explain::{self, FunctionReport};
use crate::generate::{self, InternalError, guarded};
use crate::source::{FRONT, too_large};

/// What became of a source.
#[derive(Debug, Default)]
pub struct Built {
    /// An object to use in place of the compiler's own, if any nest gains.
    pub object: Option<PathBuf>,
    /// Whether making it has shown that the compiler's optimiser has no warning about the source.
    pub is_quiet: bool,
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

/// One of the objects that are joined.
enum Part {
    /// The version with this number.
    Generated(usize),
    Own,
    Runtime,
}

/// Where the generated code of the chosen nests comes from.
enum Code {
    Planned(Vec<Plan>),
    /// The object of each version.
    Kept(Vec<Vec<u8>>),
}

/// What was done to each nest.
type Decisions = Vec<Vec<Decision>>;

/// The work on one source.
struct Job<'a> {
    driver: &'a Driver,
    input: &'a Input,
    macros: &'a Macros,
    folder: &'a Path,
    built: Built,
}

/// Builds a source. `number` keeps its files apart from those of the others.
pub fn build(driver: &Driver, macros: &Macros, input: &Input, number: usize) -> Built {
    let folder = &driver.folder.path().join(number.to_string());
    let mut job = Job { driver, input, macros, folder, built: Built::default() };
    if let Err(fault) = job.run() {
        job.built.faults.push(format!("{}: {fault}", input.path.display()));
    }
    job.built
}

impl Job<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let text = self.preprocess()?;
        if text.len() > MOST_SOURCE_BYTES {
            super::note_left_alone(&self.driver.invocation, self.input, &too_large(" once it is preprocessed"));
            return Ok(());
        }
        let unit = guarded(FRONT, || Unit::new(text, &Target::from_macros(&self.macros.text)))?;
        let unit = unit.with_file_names(|file| self.driver.invocation.shown_name(file));
        let functions = guarded(FRONT, || unit.outline("nest", Checks::Off))?;
        let makeups = unit.makeups(&functions);
        // The compiler drops a header's helper that nothing uses.
        let used =
            functions.into_iter().zip(makeups).filter(|(it, makeup)| it.definition.in_main_file || !makeup.is_unused);
        let (mut functions, makeups): (Vec<_>, Vec<_>) = used.unzip();
        // The same name means the same code, so the weak definitions of two such objects can stand for each other.
        let identity = kept::identity(self.driver, self.macros, &functions);
        for (number, nest) in functions.iter_mut().flat_map(|it| &mut it.nests).enumerate() {
            nest.function.name = format!("loopcast_{}_{number}", &identity.to_hex()[..16]);
        }

        let all =
            Vec::from_iter(functions.iter().zip(&makeups).flat_map(|(it, makeup)| it.nests.iter().zip(repeat(makeup))));
        let file = worth::File::of(&functions, &makeups);
        let key = kept::key(self.driver, &identity, &file, &all);
        // An explanation needs what was decided on the way.
        let kept = Kept::find(self.driver, &key).filter(|_| self.driver.invocation.explain.is_none());
        let (is_chosen, code) = match kept {
            Some(Kept { is_chosen, objects }) => (is_chosen, Code::Kept(objects)),
            None => {
                let plans = self.choose(&file, &all);
                (plans.iter().map(Option::is_some).collect(), Code::Planned(plans.into_iter().flatten().collect()))
            }
        };
        let nests = Vec::from_iter(all.iter().zip(&is_chosen).filter(|it| *it.1).map(|((nest, _), _)| *nest));
        let (mut objects, mut decisions) = (Vec::new(), Vec::new());
        if !nests.is_empty() {
            let mut rewritten = guarded(FRONT, || unit.rewrite(nests.iter().copied()))?;
            rewritten.extend(self.driver.versions.choosers(nests.iter().map(|nest| &nest.function)).into_bytes());
            (objects, decisions) = self.compile(&rewritten, &nests, &code)?;
        }
        // A fault must be reported again.
        if matches!(code, Code::Planned(_)) && !all.is_empty() && self.built.faults.is_empty() {
            Kept { is_chosen, objects }.store(self.driver, &key);
        }
        if let Some(detail) = self.driver.invocation.explain {
            let done = Vec::from_iter(nests.into_iter().zip(decisions));
            self.built.explanation = guarded("analysis", || self.explanation(&functions, &done, detail))?;
        }
        Ok(())
    }

    /// The plan of each nest that generated code should replace.
    fn choose(&mut self, file: &worth::File, nests: &[(&Nest, &Makeup)]) -> Vec<Option<Plan>> {
        let invocation = &self.driver.invocation;
        let mut plan_or_report = |nest: &Nest| {
            let report = |error| self.built.faults.push(format!("{}:{}: {error}", nest.site.file, nest.site.line));
            plan(nest, invocation.math).map_err(report).ok().flatten()
        };
        match invocation.takes_all_nests() {
            true => nests.iter().map(|(nest, _)| plan_or_report(nest)).collect(),
            false => file.choose(nests, plan_or_report),
        }
    }

    /// `done` has the nests that were built, each with what was done to it.
    fn explanation(&self, functions: &[Outlined], done: &[(&Nest, Vec<Decision>)], detail: Detail) -> String {
        let (math, mut fates) = (self.driver.invocation.math, Vec::new());
        for Outlined { definition, nests, left, .. } in functions {
            let fate = |nest: &Nest| match done.iter().find(|it| std::ptr::eq(it.0, nest)) {
                Some((_, decisions)) => Fate::SpedUp(decisions.clone()),
                None if plan(nest, math).is_ok_and(|plan| plan.is_some()) => Fate::Minor,
                None => obstacle(nest, math).map_or(Fate::InOrder, Fate::Nearly),
            };
            fates.extend(nests.iter().map(|nest| (&*definition.name, nest.site.clone(), fate(nest))));
            fates.extend(left.iter().map(|(site, _)| (&*definition.name, site.clone(), Fate::LeftToCompiler)));
        }
        let decisions: Vec<_> = done.iter().flat_map(|(_, decisions)| decisions.iter().cloned()).collect();
        let loops = if detail == Detail::EachLoop { each_loop(functions, &decisions, math) } else { String::new() };
        loops + &summary::render(&self.input.path, &fates)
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
        command.args(["-w", "-g0", "-E", "-x", "c"]).arg(&self.input.path);
        Ok(toolchain.compiler.output(&mut command)?.stdout)
    }

    /// Compiles each version of the generated code, the rewritten source and the runtime side by side, and joins them. It gives
    /// the object of each version, and what was done to each nest in the best.
    fn compile(&mut self, rewritten: &[u8], nests: &[&Nest], code: &Code) -> Result<(Vec<Vec<u8>>, Decisions), Fault> {
        let is_quiet = AtomicBool::new(false);
        let Driver { invocation, toolchain, versions, .. } = self.driver;
        let levels = versions.levels();
        let parts = Vec::from_iter((0..levels.len()).map(Part::Generated).chain([Part::Own, Part::Runtime]));
        let built = in_parallel(&parts, |part| {
            Ok::<_, Fault>(match (part, code) {
                (Part::Generated(at), Code::Planned(plans)) => {
                    let (Version { c, flags }, decisions) = versions.generate(invocation, plans, &levels[*at])?;
                    (toolchain.object(c, &flags)?, decisions)
                }
                (Part::Generated(at), Code::Kept(objects)) => (objects[*at].clone(), Vec::new()),
                (Part::Own, _) => (self.compile_rewritten(rewritten, nests, &is_quiet)?, Vec::new()),
                (Part::Runtime, _) => (toolchain.runtime_object(&self.runtime_flags())?, Vec::new()),
            })
        });
        let (mut objects, mut decisions): (Vec<_>, Vec<_>) = built.into_iter().collect::<Result<_, _>>()?;
        let written = objects.iter().enumerate().map(|(at, object)| self.write(&format!("part{at}.o"), object));
        let mut parts = written.collect::<Result<Vec<_>, _>>()?;
        // The user's code goes first, as in the compiler's own object.
        parts.rotate_right(2);
        let object = self.folder.join("joined.o");
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.flags(&[Role::Target, Role::LinkerChoice]));
        command.args(["-w", "-r", "-nostdlib", "-Wl,--build-id=none"]).args(parts).arg("-o").arg(&object);
        toolchain.compiler.output(&mut command)?;
        (self.built.object, self.built.is_quiet) = (Some(object), is_quiet.into_inner());
        objects.truncate(levels.len());
        Ok((objects, decisions.swap_remove(0)))
    }

    fn compile_rewritten(&self, text: &[u8], nests: &[&Nest], is_quiet: &AtomicBool) -> Result<Vec<u8>, Error> {
        let (source, object) = (self.write("rewritten.i", text)?, self.folder.join("rewritten.o"));
        let mut command = self.source_command(&[]);
        command.args(promise::flags_for(nests, self.driver.invocation.math));
        command.args(self.driver.invocation.flags(&[Role::Target, Role::Source]));
        // `-Werror=x` turns its warning on, too.
        let reports = self.driver.invocation.flags(&[Role::Report]);
        command.args(reports.iter().filter_map(|flag| Some(format!("-W{}", flag.to_str()?.strip_prefix("-Werror=")?))));
        // `cc -r` cannot be relied on to join machine code with link-time bitcode.
        command.args(["-fno-lto", "-c"]).arg(source).arg("-o").arg(&object);
        let said = self.driver.toolchain.compiler.output(&mut command)?;
        // The first values that the rewriting gives to variables would hide the warnings about them.
        let hides_nothing = nests.iter().all(|nest| nest.call.initializer_gaps.is_empty());
        let has_lto =
            self.driver.invocation.flags(&[Role::Source]).iter().any(|it| it.as_encoded_bytes().starts_with(b"-flto"));
        let files = fs::read_dir(self.folder).map_err(Error::temporary)?.flatten();
        let has_side_file = files.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"rewritten")).count() > 2;
        is_quiet.store(said.stderr.is_empty() && hides_nothing && !has_lto && !has_side_file, Ordering::Relaxed);
        fs::read(object).map_err(Error::temporary)
    }

    /// A run of the compiler on the user's code.
    fn source_command(&self, roles: &[Role]) -> Command {
        let Driver { invocation, toolchain, .. } = self.driver;
        let mut command = toolchain.compiler.side_command();
        command.args(invocation.promise_flags()).args(invocation.flags(roles));
        command
    }

    /// The runtime keeps to the baseline instructions. The linker may pick the copy of a file that was built with
    /// `-mavx2`, which the program calls only after asking the CPU; the runtime's constructor runs regardless.
    fn runtime_flags(&self) -> Vec<OsString> {
        let mut target = self.driver.invocation.machine_flags();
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

/// A nest's plan, if generated code should take its place.
fn plan(nest: &Nest, math: MathMode) -> Result<Option<Plan>, InternalError> {
    let plan = Some(generate::plan(&nest.function, math)?).filter(|it| !it.launches.is_empty() && it.excess.is_none());
    // A loop must not lose the threads that OpenMP gives it.
    let keeps_threads = || {
        let reports = loopcast_analysis::explain(&nest.function, math);
        reports.iter().all(|it| it.verdict <= Verdict::Reduction || !nest.call.threaded.contains(&it.site))
    };
    let is_taken = plan.is_some() && (nest.call.threaded.is_empty() || guarded("analysis", keeps_threads)?);
    Ok(plan.filter(|_| is_taken))
}

/// The one thing that keeps a nest in order, where its author could take that away.
fn obstacle(nest: &Nest, math: MathMode) -> Option<String> {
    if let Ok(Plan { excess: Some(limit), .. }) = generate::plan(&nest.function, math) {
        return Some(limit + "; split it");
    }
    if math == MathMode::Exact && plan(nest, MathMode::Fast).is_ok_and(|plan| plan.is_some()) {
        return Some("a float sum or product keeps its order; `--math fast` would free it".into());
    }
    let checked =
        loopcast_analysis::explain(&nest.function, math).into_iter().find(|it| it.verdict == Verdict::Checked);
    checked.map(|it| [Some(it.reason), it.remedy].into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// The report on every function that has loops.
fn each_loop(functions: &[Outlined], decisions: &[Decision], math: MathMode) -> String {
    let report = |function: &Outlined| {
        let judged = function.nests.iter().flat_map(|nest| explain::judge(&nest.function, math, decisions));
        FunctionReport::of_outlined(function, explain::C_COMPILER, judged.collect())
    };
    let reports: Vec<_> =
        functions.iter().map(report).filter(|one| one.skipped.is_some() || !one.loops.is_empty()).collect();
    explain::render(&reports)
}
