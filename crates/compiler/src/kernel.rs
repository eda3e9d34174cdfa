//! Compiling one function.

use std::borrow::Cow;
use std::sync::Arc;

use loopcast_analysis::{Plan, written_parameters};
use loopcast_codegen::C_FLAGS;
use loopcast_fixed::Contract;
use loopcast_front::Checks;
use loopcast_front::{Definition, Shape};
use loopcast_ir::{Function, MathMode, Scalar, Site};
use loopcast_runtime::blocks::{Steady, Workers};
use loopcast_runtime::{CPU, Key, Module, NATIVE_FLAGS, WATCH_HEAP};
use serde::{Deserialize, Serialize};

use crate::generate::{self, InternalError, glue, guarded, scattered};
use crate::source::FRONT;
use crate::{Error, Kernel, SharedKernel, Source};

/// The flags that define a function's answer.
const SEQUENTIAL_FLAGS: &[&str] = &["-O2", "-ffp-contract=off", "-fwrapv", "-fno-builtin", "-fno-strict-aliasing"];

/// How a function is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// By loopcast, for lanes and threads, with checks of indices and divisions. It is for one call, since file-scope
    /// and `static` variables may start afresh in each.
    Tuned(MathMode),
    /// The same, but for any number of calls.
    Reusable(MathMode),
    /// By loopcast, with the checks but in source order.
    Untuned,
    /// The same for any number of calls, with the parameters and the grain of [`scattered::through_map`].
    Scattered(u64),
    /// By the C compiler, to give the answer that loopcast promises. For another language, it gets the IR as it is written.
    Sequential,
    /// By the C compiler, with `-O3 -march=native`.
    Optimised,
}

impl Build {
    fn math(self) -> MathMode {
        if let Self::Tuned(math) | Self::Reusable(math) = self { math } else { MathMode::Exact }
    }
}

/// Machine code for a function.
#[derive(Clone)]
pub struct Compiled {
    image: Cow<'static, [u8]>,
    entries: Entries,
    facts: Facts,
    contract: Option<Arc<Contract>>,
}

/// The symbols through which a function is called.
#[derive(Clone)]
pub struct Entries {
    /// That of its definition.
    pub plain: String,
    /// For some kinds of device, that of another definition with the same answer.
    pub tuned: Vec<(&'static str, String)>,
}

impl Entries {
    pub(crate) fn for_device(&self, id: &str) -> &str {
        let kind = id.split_once(':').map_or(id, |(kind, _)| kind);
        self.tuned.iter().find(|(its_kind, _)| *its_kind == kind).map_or(&self.plain, |(_, symbol)| symbol)
    }
}

/// What is kept with the code.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Facts {
    unchecked: Option<String>,
    /// Whether all of it is code that asks for memory before it touches it.
    is_whole: bool,
    /// By position, whether it may write through a parameter, as far as that is known.
    writes: Vec<bool>,
    math: MathMode,
    /// The packed plan of a whole function that may be a stream's.
    parcel: Option<Vec<u8>>,
}

impl Source {
    /// Compiles a function, or finds it in the cache.
    pub fn compile(&self, definition: &Definition, build: Build) -> Result<Compiled, Error> {
        let key = self.key("kernel").with(&definition.name).with(format!("{build:?}"));
        self.cached(&key, || self.build(definition, build))
    }

    pub(crate) fn cached(&self, key: &Key, make: impl FnOnce() -> Result<Compiled, Error>) -> Result<Compiled, Error> {
        // An entry is the facts as a line of JSON, and the image.
        let mut image = self.toolchain.cache.get_or_make(key, || {
            let Compiled { image, facts, .. } = make()?;
            Ok::<_, Error>([&serde_json::to_vec(&facts).unwrap_or_default()[..], b"\n", &image[..]].concat())
        })?;
        let facts: Vec<u8> = image.drain(..=image.iter().position(|&byte| byte == b'\n').unwrap_or(0)).collect();
        let damaged =
            |error: serde_json::Error| InternalError { stage: "the cache".into(), message: error.to_string() };
        Ok(Compiled::new(image, serde_json::from_slice(&facts).map_err(damaged)?))
    }

    fn build(&self, definition: &Definition, build: Build) -> Result<Compiled, Error> {
        let too_large = |site: &Site, reason| Error::TooLarge {
            function: definition.name.clone(),
            place: format!("{}:{}", site.file, site.line),
            reason,
        };
        self.build_within_limits(definition, build).map_err(|error| match error {
            Error::Uncallable { refusal, .. } if refusal.is_excess => too_large(&refusal.site, refusal.reason),
            Error::TooLarge { reason, .. } => too_large(&definition.site, reason),
            other => other,
        })
    }

    fn build_within_limits(&self, definition: &Definition, build: Build) -> Result<Compiled, Error> {
        let signature = self.signature(definition)?;
        let parameters = signature.parameters.iter();
        let types: Vec<_> =
            parameters.map(|it| if it.shape == Shape::Number { it.element } else { Scalar::Ptr }).collect();
        let entry = glue::source_entry(&definition.name, &types, signature.result);
        let with_entry = |text: &[u8]| [text, entry.as_bytes()].concat();
        let whole = || match build {
            Build::Reusable(_) => self.unit.whole_without_state(definition, Checks::On),
            _ => self.unit.whole(definition, Checks::On),
        };

        let (mut units, mut facts) = (Vec::new(), Facts { math: build.math(), ..Facts::default() });
        let Some(unit) = self.as_c().filter(|_| !matches!(build, Build::Scattered(_))) else {
            let function = guarded(FRONT, || self.unit.whole_without_state(definition, Checks::On))?;
            let function =
                function.map_err(|refusal| Error::Uncallable { function: definition.name.clone(), refusal })?;
            return match build {
                Build::Scattered(grain) => {
                    self.build_whole(scattered::through_map(function, types.len(), grain), build)
                }
                _ => self.build_whole(function, build),
            };
        };
        match build {
            Build::Sequential => units.push((with_entry(&self.text), SEQUENTIAL_FLAGS)),
            Build::Optimised => units.push((with_entry(&self.text), &["-O3"])),
            _ => match guarded(FRONT, whole)? {
                Ok(function) => return self.build_whole(function, build),
                Err(refusal) if refusal.is_excess => {
                    return Err(Error::Uncallable { function: definition.name.clone(), refusal });
                }
                Err(refusal) => {
                    // It may call any of the others.
                    let nests: Vec<_> = self.outline_c(unit, Checks::On)?.into_iter().flat_map(|it| it.nests).collect();
                    let functions: Vec<_> = nests.iter().map(|nest| nest.function.clone()).collect();
                    let rewritten = guarded(FRONT, || unit.rewrite(&nests))?;
                    units.push((with_entry(&[WATCH_HEAP.as_bytes(), &rewritten].concat()), SEQUENTIAL_FLAGS));
                    units.push((self.print(&functions, build)?.0.into_bytes(), C_FLAGS));
                    facts.unchecked = Some(format!("{}:{}: {refusal}", refusal.site.file, refusal.site.line));
                }
            },
        }
        let units: Vec<_> = units.iter().map(|(text, flags)| (&text[..], [NATIVE_FLAGS, flags].concat())).collect();
        let image = self.toolchain.build_module(&units).map_err(|error| name_missing(definition, error))?;
        Ok(Compiled::new(image, facts))
    }

    /// Builds a function that is generated code throughout.
    pub(crate) fn build_whole(&self, function: Function, build: Build) -> Result<Compiled, Error> {
        let function = Function { name: "loopcast_kernel".into(), ..function };
        let (writes, entry) = (written_parameters(&function), glue::generated_entry(glue::ENTRY, &function));
        let (text, mut parcels) = self.print(&[function], build)?;
        let parcel = parcels.pop().filter(|_| matches!(build, Build::Reusable(_)));
        let is_whole = matches!(build, Build::Tuned(_) | Build::Reusable(_));
        let facts = Facts { unchecked: None, is_whole, writes, math: build.math(), parcel };
        let flags = [NATIVE_FLAGS, C_FLAGS, if build == Build::Optimised { &["-O3", "-ftree-vectorize"] } else { &[] }]
            .concat();
        let image = self.toolchain.build_module(&[((text + &entry).as_bytes(), flags)])?;
        Ok(Compiled::new(image, facts))
    }

    /// The C of some functions, and their packed plans.
    fn print(&self, functions: &[Function], build: Build) -> Result<(String, Vec<Vec<u8>>), Error> {
        let (Build::Tuned(math) | Build::Reusable(math)) = build else {
            let written = functions.iter().map(glue::as_written).collect();
            return Ok((generate::print(written, self.isa, MathMode::Exact)?.c, Vec::new()));
        };
        let planned = |function: &Function| match generate::plan(function, math)? {
            Plan { excess: Some(reason), .. } => {
                Err(Error::TooLarge { function: function.name.clone(), place: "the source".into(), reason })
            }
            plan => Ok((function.clone(), plan)),
        };
        let planned = functions.iter().map(planned).collect::<Result<Vec<_>, _>>()?;
        Ok(glue::with_checks_kept(&planned, self.isa, math)?)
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
    fn new(image: Vec<u8>, facts: Facts) -> Self {
        Self {
            image: image.into(),
            entries: Entries { plain: glue::ENTRY.into(), tuned: Vec::new() },
            facts,
            contract: None,
        }
    }

    /// A function that is generated code throughout, in a module that was built along with loopcast.
    pub fn ahead_of_time(image: &'static [u8], entries: Entries, writes: &[bool], math: MathMode) -> Self {
        let facts = Facts { is_whole: true, writes: writes.into(), math, ..Facts::default() };
        Self { image: image.into(), entries, facts, contract: None }
    }

    /// The same, as the definition of a kernel that accelerators may have.
    #[must_use]
    pub fn defining(self, contract: Option<Arc<Contract>>) -> Self {
        Self { contract, ..self }
    }

    /// Why a part of the function was left to the C compiler, and so has no checks.
    pub fn unchecked(&self) -> Option<&String> {
        self.facts.unchecked.as_ref()
    }

    /// Whether all of it is code that asks for memory before it touches it.
    pub fn is_whole(&self) -> bool {
        self.facts.is_whole
    }

    /// Whether it may write through the parameter at a position. `const` says nothing, since C can cast it away.
    pub fn may_write(&self, position: usize) -> bool {
        self.facts.writes.get(position).is_none_or(|&writes| writes)
    }

    /// The packed plan of all of it, if it was built to be [`Build::Reusable`] and nothing is [`Self::unchecked`].
    pub fn parcel(&self) -> Option<&[u8]> {
        self.facts.parcel.as_deref()
    }

    /// Loads a fresh copy, to be called block after block on the CPU with a [`frame_of`] so many arrays.
    ///
    /// # Safety
    /// As for [`Self::load`].
    pub unsafe fn load_steady(&self, arrays: usize, workers: Workers) -> Result<Steady, Error> {
        // SAFETY: the toolchain built the image and its entry, and the caller vouches for its constructors.
        Ok(unsafe { Steady::new(Module::load(&self.image)?, &self.entries.plain, arrays, self.facts.math, workers)? })
    }

    /// Loads a fresh copy, if it is [whole](Self::is_whole), for calls on the CPU from any number of threads.
    pub fn load_shared(&self) -> Option<SharedKernel> {
        // SAFETY: generated code has no constructors but the runtime's.
        let module = self.is_whole().then(|| unsafe { Module::load(&self.image) })?.ok()?;
        Some(SharedKernel { entry: module.entry(self.entries.for_device(CPU)).ok()?, module })
    }

    /// Loads a fresh copy.
    ///
    /// # Safety
    /// The source's constructors, if it has any, must be sound.
    pub unsafe fn load(&self) -> Result<Kernel, Error> {
        // SAFETY: the toolchain built the image, and the caller vouches for its constructors.
        let module = unsafe { Module::load(&self.image)? };
        let fixed = self.contract.clone().map(|contract| (contract, self.facts.math));
        Ok(Kernel { module, entries: self.entries.clone(), is_whole: self.facts.is_whole, fixed })
    }
}
