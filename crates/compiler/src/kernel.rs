//! One function, compiled and called in this process.

use std::ops::Range;
use std::time::{Duration, Instant};

use loopcast_codegen::C_FLAGS;
use loopcast_front::Checks;
use loopcast_front::c::{Definition, Shape};
use loopcast_ir::{Function, MathMode, Scalar};
use loopcast_runtime::{Call, LaunchRecord, Module, NATIVE_FLAGS, Progress, WATCH_HEAP};

use crate::generate::{self, InternalError, guarded};
use crate::source::FRONT;
use crate::{Error, Source, glue};

/// The flags that define a function's answer.
const SEQUENTIAL_FLAGS: &[&str] = &["-O2", "-ffp-contract=off", "-fwrapv", "-fno-builtin", "-fno-strict-aliasing"];

/// How a function is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// By loopcast, for lanes and threads, with checks of indices and divisions.
    Tuned(MathMode),
    /// By loopcast, with the checks but in source order.
    Untuned,
    /// By the C compiler, to give the answer that loopcast promises.
    Sequential,
    /// By the C compiler, with `-O3 -march=native`.
    Optimised,
}

/// Machine code for a function.
pub struct Compiled {
    image: Vec<u8>,
    /// Why a part of the function was left to the C compiler, and so has no checks.
    pub unchecked: Option<String>,
}

/// A loaded function. Its file-scope and `static` variables are its own.
pub struct Kernel {
    module: Module,
}

/// The value of one parameter.
pub enum Argument<'a> {
    /// A number of the parameter's type, in the first bytes.
    Number([u8; 8]),
    /// An array, or a table of pointers to rows.
    Array(&'a mut [u8]),
}

/// What a call gave.
#[derive(Clone, Debug)]
pub struct Returned {
    /// The result, in the first bytes.
    pub result: [u8; 8],
    /// How long it took.
    pub time: Duration,
    /// The loops that were launched.
    pub launches: Vec<LaunchRecord>,
}

impl Source {
    /// Compiles a function, or finds it in the cache.
    pub fn compile(&self, definition: &Definition, build: Build) -> Result<Compiled, Error> {
        let key = self.key("kernel").with(&definition.name).with(format!("{build:?}"));
        // An entry is the note, a zero byte and the image.
        let mut image = self.toolchain.cache.get_or_make(&key, || {
            let Compiled { image, unchecked } = self.build(definition, build)?;
            Ok::<_, Error>([unchecked.unwrap_or_default().replace('\0', "").as_bytes(), &[0], &image].concat())
        })?;
        let note: Vec<u8> = image.drain(..=image.iter().position(|&byte| byte == 0).unwrap_or(0)).collect();
        let note = String::from_utf8_lossy(&note[..note.len() - 1]);
        Ok(Compiled { image, unchecked: (!note.is_empty()).then(|| note.into()) })
    }

    fn build(&self, definition: &Definition, build: Build) -> Result<Compiled, Error> {
        let signature = self.signature(definition)?;
        let parameters = signature.parameters.iter();
        let types: Vec<_> =
            parameters.map(|it| if it.shape == Shape::Number { it.element } else { Scalar::Ptr }).collect();
        let entry = glue::source_entry(&definition.name, &types, signature.result);
        let with_entry = |text: &[u8]| [text, entry.as_bytes()].concat();
        let print = |functions: &[Function]| match build {
            Build::Tuned(math) => glue::with_checks_kept(functions, self.isa, math),
            _ => Ok(generate::print(functions.iter().map(glue::as_written).collect(), self.isa, MathMode::Exact)?.c),
        };

        let (mut units, mut unchecked) = (Vec::new(), None);
        match build {
            Build::Sequential => units.push((with_entry(&self.text), SEQUENTIAL_FLAGS)),
            Build::Optimised => units.push((with_entry(&self.text), &["-O3"])),
            Build::Tuned(_) | Build::Untuned => match guarded(FRONT, || self.unit.whole(definition, Checks::On))? {
                Ok(function) => {
                    let function = Function { name: "loopcast_kernel".into(), ..function };
                    let entry = glue::generated_entry(&function);
                    units.push(((print(&[function])? + &entry).into_bytes(), C_FLAGS));
                }
                Err(refusal) => {
                    // It may call any of the others.
                    let nests: Vec<_> = self.outline(Checks::On)?.into_iter().flat_map(|it| it.nests).collect();
                    let functions: Vec<_> = nests.iter().map(|nest| nest.function.clone()).collect();
                    let rewritten = guarded(FRONT, || self.unit.rewrite(&nests))?;
                    units.push((with_entry(&[WATCH_HEAP.as_bytes(), &rewritten].concat()), SEQUENTIAL_FLAGS));
                    units.push((print(&functions)?.into_bytes(), C_FLAGS));
                    unchecked = Some(format!("{}:{}: {refusal}", refusal.site.file, refusal.site.line));
                }
            },
        }
        let units: Vec<_> = units.iter().map(|(text, flags)| (&text[..], [NATIVE_FLAGS, flags].concat())).collect();
        let image = self.toolchain.build_module(&units).map_err(|error| name_missing(definition, error))?;
        Ok(Compiled { image, unchecked })
    }
}

/// Turns a linker's complaints into a list of what the file lacks.
fn name_missing(definition: &Definition, error: loopcast_runtime::Error) -> Error {
    let text = error.to_string();
    let names = text.lines().filter_map(|line| line.split_once("undefined reference to "));
    let mut names: Vec<_> = names.map(|(_, name)| format!("`{}`", name.trim_matches(['`', '\'']))).collect();
    names.sort();
    names.dedup();
    if names.is_empty() {
        error.into()
    } else {
        Error::Undefined { function: definition.name.clone(), missing: names.join(", ") }
    }
}

impl Compiled {
    /// Loads a fresh copy.
    ///
    /// # Safety
    /// The source's constructors, if it has any, must be sound.
    pub unsafe fn load(&self) -> Result<Kernel, Error> {
        // SAFETY: the toolchain built the image, and the caller vouches for its constructors.
        Ok(Kernel { module: unsafe { Module::load(&self.image)? } })
    }
}

impl Kernel {
    /// Calls the function. `rows` are the addresses of the rows that tables among the arguments point at.
    /// With `report_all`, loops too small for threads are in [`Returned::launches`] too.
    ///
    /// # Safety
    /// The arguments must match the parameters, `rows` must be memory that the function may change, and whatever part
    /// of the function has no checks must be sound.
    pub unsafe fn call(
        &self,
        arguments: &mut [Argument],
        rows: &[Range<usize>],
        report_all: bool,
    ) -> Result<Returned, Error> {
        let (mut frame, mut lengths, mut allocations) = (Vec::new(), Vec::new(), rows.to_vec());
        for argument in arguments {
            frame.push(match argument {
                Argument::Number(bytes) => u64::from_ne_bytes(*bytes),
                Argument::Array(bytes) => {
                    let start = bytes.as_mut_ptr().expose_provenance();
                    lengths.push(bytes.len() as u64);
                    allocations.push(start..start + bytes.len());
                    start as u64
                }
            });
        }
        frame.extend(lengths.into_iter().chain([0]));
        let call = Call { allocations: &allocations, report_every_launch: report_all };
        let start = Instant::now();
        // SAFETY: the frame has the layout that the entry reads, and the caller vouches for the rest.
        let outcome = unsafe { self.module.call(glue::ENTRY, frame.as_mut_ptr().cast(), call)? };
        let time = start.elapsed();
        if outcome.result.map_err(Error::Check)? == 0 {
            return Err(InternalError { stage: "the call".into(), message: "the function declined it".into() }.into());
        }
        Ok(Returned { result: frame[frame.len() - 1].to_ne_bytes(), time, launches: outcome.launches })
    }

    /// How far a call on another thread has come.
    pub fn progress(&self) -> Progress {
        self.module.progress()
    }
}
