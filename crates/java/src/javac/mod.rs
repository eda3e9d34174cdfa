//! `loopcast javac`: javac's stand-in.
//!
//! The user's command always runs as it was given, so messages, exit status and side files are javac's own. When it has succeeded,
//! the sources whose loops gain are compiled quietly a second time. Whatever goes wrong in loopcast, javac's result stands.

mod estimate;
mod native;
mod rewrite;

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use loopcast_compiler::explain::{self, FunctionReport};
use loopcast_compiler::generate;
use loopcast_front::Outlined;
use loopcast_ir::MathMode;
use loopcast_ir::in_parallel;
use loopcast_portable::Builder;
use loopcast_toolchain::TemporaryFolder;
use native::Taken;
use rewrite::Rewritten;

use crate::jdk::{Complaint, Javac, Jdk, Reader};
use crate::lower::Call;
use crate::tree::Unit;
use crate::{COMPILER, Error, outline};

/// loopcast's own options, and the rest.
struct Invocation {
    math: MathMode,
    explains: bool,
    arguments: Vec<OsString>,
}

/// A source file whose loops gain.
struct Built {
    number: usize,
    nests: Vec<Taken>,
    library: Vec<u8>,
    /// The nests that javac has refused to call.
    dropped: BTreeSet<usize>,
}

impl Invocation {
    fn parse(given: &[OsString]) -> Result<Self, String> {
        let (mut invocation, mut rest) =
            (Self { math: MathMode::Exact, explains: false, arguments: Vec::new() }, given.iter());
        while let Some(argument) = rest.next() {
            let mode = match argument.to_str().unwrap_or_default() {
                "--explain" => {
                    invocation.explains = true;
                    continue;
                }
                "--math" => rest.next().map(|it| it.to_string_lossy().into_owned()).unwrap_or_default(),
                other if let Some(mode) = other.strip_prefix("--math=") => mode.into(),
                _ => {
                    invocation.arguments.push(argument.clone());
                    continue;
                }
            };
            let modes = [("exact", MathMode::Exact), ("fast", MathMode::Fast)];
            invocation.math =
                modes.iter().find(|it| it.0 == mode).ok_or(format!("--math takes `exact` or `fast`, not `{mode}`"))?.1;
        }
        Ok(invocation)
    }
}

/// Runs `loopcast javac` with the arguments after `javac`, and gives its exit status. It recurses as deeply as the source nests.
pub fn main(arguments: &[OsString]) -> u8 {
    let failed = |status, message: &dyn std::fmt::Display| {
        eprintln!("loopcast: error: {message}");
        status
    };
    match Invocation::parse(arguments) {
        Ok(invocation) => drive(&invocation).unwrap_or_else(|error| failed(1, &error)),
        Err(usage) => failed(2, &usage),
    }
}

/// An argument file that is a pipe, or one of our own descriptors, is copied. Of one that cannot be read, javac will speak.
fn readable_twice(argument: &OsString, copy: &Path) -> OsString {
    let file = argument.as_bytes().strip_prefix(b"@").map(|name| Path::new(OsStr::from_bytes(name)));
    let fleeting = file.filter(|it| !it.is_file() || it.starts_with("/dev") || it.starts_with("/proc"));
    let copied = fleeting.and_then(|file| fs::write(copy, fs::read(file).ok()?).ok());
    copied.map_or_else(|| argument.clone(), |()| [OsStr::new("@"), copy.as_os_str()].into_iter().collect())
}

fn drive(invocation: &Invocation) -> Result<u8, Error> {
    let (javac, folder) = (Javac::from_env()?, TemporaryFolder::new()?);
    let lasting =
        |(number, argument): (usize, &OsString)| readable_twice(argument, &folder.path().join(number.to_string()));
    let arguments = Vec::from_iter(invocation.arguments.iter().enumerate().map(lasting));
    // This comes first, as javac would take its own new classes in place of the sources that it finds by itself.
    let read = Jdk::from_env().and_then(|jdk| Ok((Reader::start(&jdk, &arguments)?, jdk)));
    let mut running = javac.command().args(&arguments).spawn().map_err(|cause| javac.unusable(cause))?;
    let prepared = read.and_then(|((reader, errors, units), jdk)| match errors.into_iter().next() {
        Some(error) => Err(Error::Reader(error.in_full)),
        None => prepare(&jdk, &units, invocation).map(|built| (reader, units, built)),
    });
    let status = running.wait().map_err(|cause| javac.unusable(cause))?;
    if !status.success() {
        return Ok(loopcast_compiler::cc::exit_code(status));
    }
    let Err(fault) = prepared.and_then(|(mut reader, units, (built, explanation))| {
        eprint!("{explanation}");
        install(&mut reader, &units, built, invocation.explains)
    }) else {
        return Ok(0);
    };
    let is_strict = std::env::var_os("LOOPCAST_STRICT").is_some_and(|it| it == "1");
    eprintln!(
        "loopcast: {}: {fault}\nloopcast: note: the classes are javac's own, and their loops run on one thread",
        if is_strict { "error" } else { "warning" }
    );
    Ok(is_strict.into())
}

/// Builds the libraries, and gives the text for `--explain`.
fn prepare(
    jdk: &Jdk,
    units: &[Unit],
    &Invocation { math, explains, .. }: &Invocation,
) -> Result<(Vec<Built>, String), Error> {
    let (mut built, mut explanation, mut builder) = (Vec::new(), String::new(), None);
    for (number, unit) in units.iter().enumerate() {
        let outlined = generate::guarded("the Java front end", || outline::all(unit, math))
            .map_err(loopcast_portable::Error::from)?;
        let all = Vec::from_iter(outlined.iter().flat_map(|it| &it.nests).enumerate());
        let planned = in_parallel(&all, |(place, nest)| Taken::plan(nest, *place, math));
        let nests: Vec<_> = planned.into_iter().filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let mut reports = Vec::new();
        if !nests.is_empty() {
            let builder = if let Some(builder) = &builder { builder } else { builder.insert(Builder::from_env()?) };
            let library = native::library(builder, &jdk.home, unit, &nests, math)?;
            for Taken { versions, .. } in nests.iter().filter(|_| explains) {
                reports.extend(
                    generate::lower(&versions[0].plan, builder.isa(), &mut |_, _| {})
                        .map_err(loopcast_portable::Error::from)?
                        .decisions,
                );
            }
            built.push(Built { number, nests, library, dropped: BTreeSet::new() });
        }
        let report = |method: &Outlined<Call>| {
            let judged = method.nests.iter().flat_map(|nest| explain::judge(&nest.function, math, &reports));
            Some(FunctionReport::of_outlined(method, COMPILER, judged.collect())).filter(|it| !it.loops.is_empty())
        };
        explanation += &explain::render(&Vec::from_iter(outlined.iter().filter(|_| explains).filter_map(report)));
    }
    Ok((built, explanation))
}

/// Only javac knows whether the code before a loop can name all that the loop's helpers use, so a nest that it refuses is dropped.
fn install(reader: &mut Reader, units: &[Unit], mut all: Vec<Built>, explains: bool) -> Result<(), Error> {
    while !all.is_empty() {
        let rewrite = |built: &Built| {
            let kept = built.nests.iter().enumerate().filter(|(number, _)| !built.dropped.contains(number));
            Rewritten::new(&units[built.number], &Vec::from_iter(kept))
        };
        let texts = Vec::from_iter(all.iter().map(rewrite));
        let errors = reader.compile(&Vec::from_iter(
            all.iter().zip(&texts).map(|(it, new)| (it.number, new.text.clone(), &it.library[..])),
        ))?;
        let Some(first) = errors.first() else { break };
        let mut has_dropped = false;
        for Complaint { unit, position, message, .. } in &errors {
            let Some((built, text)) = all.iter_mut().zip(&texts).find(|(it, _)| Some(it.number) == *unit) else {
                continue;
            };
            let origin = text.origin(*position as usize);
            for (number, nest) in built.nests.iter().enumerate() {
                if origin.map_or_else(|old| nest.call.method.contains(old), |own| own == number)
                    && built.dropped.insert(number)
                {
                    has_dropped = true;
                    let site = units[built.number].site(nest.call.span);
                    explains.then(|| {
                        eprintln!(
                            "{}:{}: left to javac after all, since the code before the loop has an error: {message}",
                            site.file, site.line
                        )
                    });
                }
            }
        }
        if !has_dropped {
            return Err(Error::Reader(format!("internal error: {}", first.in_full)));
        }
        all.retain(|it| it.dropped.len() < it.nests.len());
    }
    Ok(())
}
