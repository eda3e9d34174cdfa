//! One C source, from its text to an object in which its loop nests call generated code.

use std::fs;
use std::iter::repeat;
use std::path::PathBuf;

use loopcast_analysis::Plan;
use loopcast_codegen::Decision;
use loopcast_front::Checks;
use loopcast_front::c::{MOST_SOURCE_BYTES, Makeup, Nest, Outlined, Target, Unit};
use loopcast_runtime::{Error, Key, Macros};

use super::arguments::{Input, Language};
use super::flags::Role;
use super::joined::{Code, Fault, Joiner};
use super::kept::{self, Chosen, Kept};
use super::slight::Slight;
use super::{Driver, summary, worth};
use crate::generate::{InternalError, guarded};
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

/// A source and its nests.
struct Outline {
    unit: Unit,
    functions: Vec<Outlined>,
    makeups: Vec<Makeup>,
    identity: Key,
}

/// The work on one source.
struct Job<'a> {
    driver: &'a Driver,
    input: &'a Input,
    macros: &'a Macros,
    folder: PathBuf,
    built: Built,
}

/// Builds a source. `number` keeps its files apart from those of the others.
pub fn build(driver: &Driver, macros: &Macros, input: &Input, number: usize) -> Built {
    let folder = driver.folder.path().join(number.to_string());
    let mut job = Job { driver, input, macros, folder, built: Built::default() };
    if let Err(fault) = job.run() {
        job.built.faults.push(format!("{}: {fault}", input.path.display()));
    }
    job.built
}

impl Job<'_> {
    fn run(&mut self) -> Result<(), Fault> {
        let (invocation, text) = (&self.driver.invocation, self.preprocess()?);
        if text.len() > MOST_SOURCE_BYTES {
            super::note_left_alone(invocation, self.input, &too_large(" once it is preprocessed"));
            return Ok(());
        }
        let outline = self.outline(text)?;
        let has_nests = outline.functions.iter().any(|it| !it.nests.is_empty());
        let done = if has_nests { self.replace_nests(&outline)? } else { Vec::new() };
        if let Some(detail) = invocation.explain {
            let explain = || summary::explanation(&self.input.path, &outline.functions, &done, invocation.math, detail);
            self.built.explanation = guarded("analysis", explain)?;
        }
        Ok(())
    }

    fn preprocess(&self) -> Result<Vec<u8>, Error> {
        let Driver { toolchain, stdin, .. } = self.driver;
        if self.input.language() == Language::PreprocessedC {
            let path = stdin.as_ref().filter(|_| self.input.is_stdin()).unwrap_or(&self.input.path);
            return fs::read(path).map_err(Error::temporary);
        }
        let mut command = self.driver.source_command(&[Role::Target, Role::Preprocessor, Role::Source]);
        if self.input.is_stdin() {
            self.driver.feed_stdin(&mut command)?;
        }
        // `-g3` would keep every `#define` in the output.
        command.args(["-w", "-g0", "-E", "-x", "c"]).arg(&self.input.path);
        Ok(toolchain.compiler.output(&mut command)?.stdout)
    }

    fn outline(&self, text: Vec<u8>) -> Result<Outline, InternalError> {
        let unit = guarded(FRONT, || Unit::new(text, &Target::from_macros(&self.macros.text)))?;
        let unit = unit.with_file_names(self.driver.invocation.shown_names());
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
        Ok(Outline { unit, functions, makeups, identity })
    }

    /// Makes the object, if any nest gains. Gives the nests that it generated code for, each with what was done to it.
    fn replace_nests<'o>(&mut self, outline: &'o Outline) -> Result<Vec<(&'o Nest, Vec<Decision>)>, Fault> {
        let (driver, Outline { unit, functions, makeups, identity }) = (self.driver, outline);
        let all =
            Vec::from_iter(functions.iter().zip(makeups).flat_map(|(it, makeup)| it.nests.iter().zip(repeat(makeup))));
        let file = worth::File::of(functions, makeups);
        let key = kept::key(driver, identity, &file, &all);
        // An explanation needs what was decided on the way.
        let kept = driver.invocation.explain.is_none().then(|| Kept::find(driver, &key)).flatten();
        let (chosen, code) = match kept {
            Some(Kept { chosen, units }) => (chosen, Code::Kept(units)),
            None => self.choose(&file, &all)?,
        };
        let (mut units, mut decisions) = (Vec::new(), Vec::new());
        if !chosen.is_empty() {
            let nests = Vec::from_iter(chosen.iter().map(|it| called_if_large(all[it.number].0, it.slight.as_ref())));
            let joined = Joiner { driver, macros: self.macros, folder: &self.folder }.join(unit, &nests, &code)?;
            (self.built.object, self.built.is_quiet) = (Some(joined.object), joined.is_quiet);
            (units, decisions) = (joined.units, joined.decisions);
        }
        let done = chosen.iter().map(|it| all[it.number].0).zip(decisions).collect();
        // A fault must be reported again.
        if matches!(code, Code::Planned(_)) && self.built.faults.is_empty() {
            Kept { chosen, units }.store(driver, &key);
        }
        Ok(done)
    }

    /// The nests that generated code should replace, and their plans.
    fn choose(&mut self, file: &worth::File, nests: &[(&Nest, &Makeup)]) -> Result<(Vec<Chosen>, Code), InternalError> {
        let invocation = &self.driver.invocation;
        let mut plan_or_report = |nest: &Nest| {
            let report = |error| self.built.faults.push(format!("{}:{}: {error}", nest.site.file, nest.site.line));
            worth::plan(nest, invocation.math).map_err(report).ok().flatten()
        };
        let plans: Vec<Option<Plan>> = match invocation.takes_all_nests() {
            true => nests.iter().map(|(nest, _)| plan_or_report(nest)).collect(),
            false => file.choose(nests, plan_or_report),
        };
        let choice = |(number, plan): (usize, Option<Plan>)| {
            plan.map(|plan| (Chosen { number, slight: Slight::of(&plan.host) }, plan))
        };
        let (chosen, plans) = guarded("analysis", || plans.into_iter().enumerate().filter_map(choice).unzip())?;
        Ok((chosen, Code::Planned(plans)))
    }
}

fn called_if_large(nest: &Nest, slight: Option<&Slight>) -> Nest {
    let mut called = nest.clone();
    called.call.conditions.extend(slight.map(|it| it.is_exceeded(nest)));
    called
}
