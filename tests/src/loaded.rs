//! Calls a batch of functions in this process, on buffers and through the scheduler, with OpenCL in several guises.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use loopcast::internal::contract_of_id;
use loopcast_codegen::{C_FLAGS, Isa};
use loopcast_compiler::generate::generate;
use loopcast_drivers::testing::{Faulty, Operation, check_shaders};
use loopcast_drivers::{Driver, Kind};
use loopcast_front::Checks;
use loopcast_front::c::Unit;
use loopcast_ir::{MathMode, Scalar};
use loopcast_runtime::{Cache, Job, LaunchRecord, Machine, Module, Options, Pages, Storage, Target, Until};

use crate::answer::Answer;
use crate::call::{Allocation, Call};
use crate::cases::CaseFile;
use crate::native::{Bench, REFERENCE_FLAGS, output_of};
use crate::ranks::Spread;

/// What an OpenCL device is said to be, which decides the kernels that it gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Guise {
    /// Itself, which for PoCL is a CPU that shares the host's memory.
    Own,
    /// A card with memory of its own.
    Gpu,
    /// A small GPU without doubles or 64-bit integers.
    Embedded,
    /// Not OpenCL at all, but the OpenGL ES 2.0 device.
    Gles,
}

/// One context serves all, so that its shaders are compiled once.
static GLES: LazyLock<Result<Arc<dyn Driver>, String>> = LazyLock::new(|| Ok(Kind::Gles.discover()?.remove(0)));

/// The first OpenCL device, with fresh memory poisoned.
pub struct OpenCl {
    driver: Arc<Faulty>,
    target: Target,
}

/// A library from [`crate::native::Bench::module`].
pub struct Loaded {
    pub(crate) module: Module,
    /// Whether its functions are whole and checked, and not rewritten source.
    pub(crate) checked: bool,
}

impl Guise {
    /// A fresh driver in it.
    pub fn driver(self) -> Result<Arc<Faulty>, String> {
        let driver = match self {
            Self::Gles => Faulty::new(GLES.clone()?),
            _ => Faulty::new(Kind::OpenCl.discover()?.remove(0)),
        };
        Ok(Arc::new(match self {
            Self::Own | Self::Gles => driver,
            Self::Gpu => driver.like_a_gpu(),
            Self::Embedded => driver.embedded(),
        }))
    }
}

impl OpenCl {
    /// With room for so many bytes of arrays, or else with all that it has.
    pub fn new(guise: Guise, room: Option<u64>) -> Result<Self, String> {
        Self::of(guise.driver()?, room, Cache::from_env())
    }

    /// With launches sliced and stretched at random, on a list of `cpu`, this driver as `0`, and a card as `1`.
    pub fn shuffled(driver: Arc<Faulty>, list: &str, seed: u64, cache: Cache) -> Result<Self, String> {
        let mut options = Options::default();
        options.shuffle = Some(seed);
        let names = if driver.canvas().is_some() { ["gles:0", "opencl:0"] } else { ["opencl:0", "opencl:1"] };
        let named = list.split(',').map(|word| word.parse().map_or(word, |number: usize| names[number]));
        let machine = Machine::with_drivers(options, cache, contract_of_id, vec![driver.clone(), Guise::Gpu.driver()?]);
        Ok(Self { driver, target: machine.target(&Vec::from_iter(named).join(","))? })
    }

    /// Any driver, with a cache for its kernels.
    pub fn of(driver: Arc<Faulty>, room: Option<u64>, cache: Cache) -> Result<Self, String> {
        let mut options = Options::default();
        options.device_memory = room;
        let kind = if driver.canvas().is_some() { "gles" } else { "opencl" };
        let target = Machine::with_drivers(options, cache, contract_of_id, vec![driver.clone()]).target(kind)?;
        Ok(Self { driver, target })
    }

    /// Holds all the shaders that it has drawn with to the limits of a small GPU, and says how many there were.
    pub fn check_shaders(&self) -> Result<usize, String> {
        let shaders = self.driver.canvas().map_or(Vec::new(), |_| self.driver.sources());
        if !shaders.is_empty() {
            check_shaders(&shaders, tempfile::tempdir().map_err(|error| error.to_string())?.path())?;
        }
        Ok(shaders.len())
    }

    /// The device, by name.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// How many kernels it has started.
    pub fn kernels(&self) -> u64 {
        self.driver.calls(Operation::Launch)
    }
}

impl CaseFile {
    /// Its functions as `loopcast cc` rewrites them, with plain code for the CPU.
    pub fn as_nests(&self, bench: &Bench, math: MathMode) -> Result<Loaded, String> {
        let text = output_of(Command::new("gcc").arg("-E").arg(&self.path))?;
        let unit = Unit::new(text, &loopcast_front::c::Target::lp64());
        let nests: Vec<_> = unit.outline("nest", Checks::Off).into_iter().flat_map(|it| it.nests).collect();
        let functions: Vec<_> = nests.iter().map(|nest| nest.function.clone()).collect();
        let generated = generate(&functions, Isa::Scalar, math).map_err(|error| error.to_string())?.c;
        let rewritten = unit.rewrite(&nests);
        let units = [(generated.as_bytes(), [C_FLAGS, &["-O1"]].concat()), (&rewritten, REFERENCE_FLAGS.to_vec())];
        bench.module(&units, &self.prototypes(), false)
    }
}

/// Moves the pointers in an allocation's bytes.
fn relocate(allocation: &Allocation, bytes: &[u8], moved: impl Fn(u64) -> u64) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for &(offset, _) in allocation.layout.fields.iter().filter(|(_, ty)| *ty == Scalar::Ptr) {
        for element in bytes.chunks_mut(allocation.layout.bytes) {
            let pointer = element[offset..].first_chunk_mut().expect("a field is inside its element");
            *pointer = moved(u64::from_le_bytes(*pointer)).to_le_bytes();
        }
    }
    bytes
}

impl Loaded {
    /// Calls a function on a copy of a call's memory, and says where its loops ran.
    pub fn run(&self, function: usize, call: &Call, device: &OpenCl) -> Result<(Answer, Vec<LaunchRecord>), String> {
        self.run_on(function, call, &device.target, None).map(|(answer, launches, _)| (answer, launches))
    }

    /// The same on all ranks, with launches cut by a seed. It says how many were divided.
    pub fn run_among(&self, function: usize, call: &Call, target: &Target, seed: u64) -> Result<(Answer, u64), String> {
        self.run_on(function, call, target, Some(seed)).map(|(answer, _, divided)| (answer, divided))
    }

    fn run_on(
        &self,
        function: usize,
        call: &Call,
        target: &Target,
        seed: Option<u64>,
    ) -> Result<(Answer, Vec<LaunchRecord>, u64), String> {
        let store = |it: &Allocation| Pages::zeros(it.bytes.len()).map(Storage::new).map_err(|error| error.to_string());
        let storages = call.allocations.iter().map(store).collect::<Result<Vec<_>, _>>()?;
        let wholes: Vec<_> = storages.iter().map(|storage| storage.slice(0..storage.bytes(), true)).collect();
        let old_starts: Vec<_> = call.allocations.iter().map(|it| it.address).collect();
        let new_starts: Vec<_> = wholes.iter().map(|slice| slice.span.start as u64).collect();
        let find = |starts: &[u64], pointer: u64| {
            let is_home = |&at: &usize| pointer.wrapping_sub(starts[at]) <= storages[at].bytes() as u64;
            (0..starts.len()).find(is_home).map(|at| (at, pointer - starts[at]))
        };
        let translate = |from, to: &[u64], pointer| find(from, pointer).map_or(pointer, |(at, offset)| to[at] + offset);
        let inwards = |pointer| translate(&old_starts, &new_starts, pointer);
        for (allocation, slice) in call.allocations.iter().zip(&wholes) {
            // SAFETY: nothing else uses the storage yet.
            unsafe { &mut *slice.discard() }.copy_from_slice(&relocate(allocation, &allocation.bytes, inwards));
        }

        // Memory that a table of pointers leads to is the host's own, and no buffer.
        let numbers = call.allocations.iter().flat_map(|it| it.layout.decode(&it.bytes));
        let pointers = numbers.filter(|(ty, _)| *ty == Scalar::Ptr);
        let with_rows: BTreeSet<_> = pointers.filter_map(|(_, row)| Some(find(&old_starts, row)?.0)).collect();
        let rows: Vec<_> = with_rows.iter().map(|&at| wholes[at].span.clone()).collect();
        let (mut words, mut slices) = (call.words(self.checked), Vec::new());
        for (word, argument) in words.iter_mut().zip(&call.arguments).filter(|(_, it)| it.ty == Scalar::Ptr) {
            let (at, offset) = find(&old_starts, *word).ok_or("an argument points outside the call's memory")?;
            let end = storages[at].bytes().min((offset + argument.bytes) as usize);
            slices.extend((!with_rows.contains(&at)).then(|| storages[at].slice(offset as usize..end, true)));
            *word = inwards(*word);
        }
        let spans = wholes.iter().filter(|_| self.checked && rows.is_empty()).map(|slice| slice.span.clone());
        // SAFETY: they are the call's arrays, which are on the host.
        let spread = seed.map(|seed| unsafe { Spread::new(spans.collect(), Some(seed)) }).transpose()?;
        let job = Job {
            target: &spread.as_ref().map_or_else(|| target.clone(), |it| target.among(&it.rank)),
            slices: &slices,
            other_arrays: &rows,
            report_every_launch: true,
            until: Until::Finished,
            standing: None,
        };
        let mut frame = [&[function as u64, 0], &words[..]].concat();
        // SAFETY: the frame is as `Bench::module` reads it, and generated programs keep to their arrays.
        let performed = unsafe { self.module.perform("call_entry", frame.as_mut_ptr().cast(), self.checked, job) };
        let outcome = performed.map_err(|error| error.to_string())?.outcome;
        let ending = match outcome.result {
            Ok(0) => return Err("the function declined the call".into()),
            Ok(_) => Ok(frame[1]),
            Err(failure) => {
                let (line, column) = failure.site.map_or((0, 0), |site| (site.line, site.column));
                Err(format!("{line}:{column}: {}", failure.message))
            }
        };
        if let Some(spread) = spread.as_ref().filter(|_| ending.is_ok()) {
            wholes.iter().try_for_each(|slice| slice.bring_home().map(drop)).and_then(|()| spread.gather())?;
        }
        let mut memory = Vec::new();
        for (allocation, slice) in call.allocations.iter().zip(&wholes).filter(|_| ending.is_ok()) {
            // SAFETY: the call has ended, and the host has the bytes.
            let bytes = unsafe { &*slice.bring_home()? };
            memory.push(relocate(allocation, bytes, |pointer| translate(&new_starts, &old_starts, pointer)));
        }
        Ok((
            Answer { ending, memory, rounded: false },
            outcome.launches,
            spread.map_or(0, |it| it.rank.sharing().divided),
        ))
    }
}
