//! Whatever a device does, a call gives the right answer or a clear error, and a buffer never gives stale values.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use loopcast::internal::{Cache, runtime_with_drivers};
use loopcast::{Argument, Buffer, Device, Error, ErrorKind, Function, Math, Number, Options, Outcome, Runtime, Source};
use loopcast_drivers::testing::{Faulty, Operation, Trouble};
use loopcast_drivers::{Driver, Kind};

const LENGTH: usize = 8192;
const ARRAY_BYTES: u64 = 4 * LENGTH as u64;

static POCL: LazyLock<Arc<dyn Driver>> = LazyLock::new(|| Kind::OpenCl.discover().unwrap().pop().unwrap());

/// How a device holds arrays.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Memory {
    Own,
    Shared,
    /// Its own, with room for less than three arrays.
    Tight,
}

/// A function of `faults.c`, and what three calls in a row make of the arrays on the CPU.
struct Subject {
    function: Function,
    /// From before the first call.
    states: Vec<(Option<Number>, [Vec<u32>; 3])>,
}

fn arguments(buffers: &[Buffer<u32>; 3]) -> Vec<Argument<'_>> {
    std::iter::once(LENGTH.into()).chain(buffers.iter().map(Argument::from)).collect()
}

impl Subject {
    fn new(name: &str) -> Self {
        // SAFETY: the functions are nothing but loops over their arrays.
        let function = unsafe { Source::read("tests/faults.c").unwrap().compile(name, Math::Exact) }.unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let first = [(); 3].map(|()| (0..LENGTH).map(|_| random.u32(..LENGTH as u32)).collect());
        let mut subject = Self { function, states: vec![(None, first)] };
        let (buffers, cpu) = (subject.buffers(), Runtime::with_options(Options::default()).device("cpu").unwrap());
        for _ in 0..3 {
            let result = subject.function.call(&cpu, &arguments(&buffers)).unwrap().result;
            subject.states.push((result, buffers.each_ref().map(|buffer| buffer.to_vec().unwrap())));
        }
        subject
    }

    fn buffers(&self) -> [Buffer<u32>; 3] {
        self.states[0].1.each_ref().map(|values| Buffer::from_slice(values).unwrap())
    }

    /// One call on fresh buffers. If it succeeds, its answer must be right.
    fn call(&self, device: &Device) -> Result<Outcome, Error> {
        let buffers = self.buffers();
        let outcome = self.function.call(device, &arguments(&buffers))?;
        assert!((outcome.result, buffers.map(|buffer| buffer.to_vec().unwrap())) == self.states[1]);
        Ok(outcome)
    }
}

fn usual_cache() -> Cache {
    Cache::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"))
}

fn device(memory: Memory, strict: bool, cache: Cache) -> (Arc<Faulty>, Device) {
    let driver = Arc::new(match (memory, Faulty::new(POCL.clone())) {
        (Memory::Own, driver) => driver.like_a_gpu(),
        (Memory::Shared, driver) => driver,
        (Memory::Tight, driver) => driver.like_a_gpu().with_memory(ARRAY_BYTES * 11 / 4),
    });
    let mut options = Options::default();
    options.strict = strict;
    (driver.clone(), runtime_with_drivers(options, cache, vec![driver]).device("opencl").unwrap())
}

/// What became of a call, or of a buffer afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    OnDevice,
    FellBack,
    RanAgain,
    Failed,
    Spoilt,
}

/// A loop that is not on the device must say why.
fn fate_of(outcome: &Outcome, story: &str) -> Fate {
    let on_cpu = outcome.launches.iter().filter(|launch| launch.device != "opencl:0");
    let fates = on_cpu.map(|launch| match &launch.fallback {
        Some(note) if note.contains("opencl:0") && note.contains("ran again") => Fate::RanAgain,
        Some(note) if note.contains("opencl:0") => Fate::FellBack,
        _ => panic!("{story}: {launch:?} does not say why"),
    });
    assert!(!outcome.launches.is_empty(), "{story}");
    fates.max().unwrap_or(Fate::OnDevice)
}

fn assert_is_clear(error: &Error, story: &str) {
    let (kind, text) = (error.kind(), error.to_string());
    let names_the_cause = text.contains("opencl:0") && text.contains("told to fail");
    assert!(matches!(kind, ErrorKind::Device | ErrorKind::Spoilt) && names_the_cause, "{story}: {kind:?}: {text}");
}

/// Makes two calls, so that the second starts from what only the device has, reads the arrays, and makes a third.
fn play(subject: &Subject, device: &Device, through_fence: bool, story: &str) -> Vec<Fate> {
    let (mut buffers, mut fates) = (subject.buffers(), Vec::new());
    let call = |buffers: &[Buffer<u32>; 3], number: usize| {
        let ending = match through_fence {
            true => subject.function.enqueue(device, &arguments(buffers), &[]).unwrap().wait(),
            false => subject.function.call(device, &arguments(buffers)),
        };
        let Ok(outcome) = ending.inspect_err(|error| assert_is_clear(error, story)) else { return Fate::Failed };
        assert_eq!(outcome.result, subject.states[number].0, "{story}: the result of call {number}");
        fate_of(&outcome, story)
    };
    fates.extend([call(&buffers, 1), call(&buffers, 2)]);
    for (place, (buffer, right)) in buffers.iter_mut().zip(&subject.states[2].1).enumerate() {
        match buffer.read() {
            Ok(values) => assert!(values == right, "{story}: array {place} is stale after {fates:?}"),
            Err(error) => {
                assert_is_clear(&error, story);
                assert!(place > 0, "{story}: an array that is only read was lost: {error}");
                assert!(buffer.write().is_err() && buffer.to_vec().is_err(), "{story}: the error did not last");
                buffer.overwrite().copy_from_slice(right);
                fates.push(Fate::Spoilt);
            }
        }
    }
    // Once the fault has struck, buffers that are whole again must give the right answer.
    let has_struck = fates.iter().any(|&fate| fate != Fate::OnDevice);
    if has_struck {
        assert_ne!(call(&buffers, 3), Fate::Failed, "{story}: after {fates:?}");
        assert!(buffers.map(|buffer| buffer.to_vec().unwrap()) == subject.states[3].1, "{story}: after {fates:?}");
    }
    fates
}

/// Fails each call of the driver in turn, in each way. Gives all that became of the calls and buffers.
fn sweep(name: &str, memories: &[Memory]) -> BTreeSet<Fate> {
    let (subject, mut seen) = (Subject::new(name), BTreeSet::new());
    for &memory in memories {
        let (undisturbed, on) = device(memory, false, usual_cache());
        assert_eq!(play(&subject, &on, false, name), [Fate::OnDevice; 2], "{name}, {memory:?}");
        // Only the first build is a compilation, and has a test of its own.
        let operations = Operation::ALL.into_iter().filter(|&operation| operation != Operation::Compile);
        for (operation, nth) in operations.flat_map(|it| (1..=undisturbed.calls(it)).map(move |nth| (it, nth))) {
            let milder = if operation == Operation::Allocate { Trouble::OutOfMemory } else { Trouble::Refused };
            for (trouble, through_fence) in [(Trouble::Lost, false), (Trouble::Lost, true), (milder, false)] {
                let story = format!("{name}, {memory:?}, {trouble:?} at {operation:?} {nth}, fence {through_fence}");
                let (driver, on) = device(memory, false, usual_cache());
                driver.fail(operation, nth, trouble);
                let fates = play(&subject, &on, through_fence, &story);
                assert!(through_fence || driver.faults() == 1, "{story}: it never came to that");
                // The host has the first call's inputs, unless it has changed them or given its memory to the device.
                let has_inputs = memory == Memory::Own && !through_fence && name != "feedback";
                assert!(!has_inputs || fates[0] != Fate::Failed, "{story}: it could have run again");
                seen.extend(fates);
                drop(on);
                assert!(through_fence || driver.bytes_in_use() == 0, "{story}: memory has leaked");
            }
        }
    }
    seen
}

const EVERY_FATE: [Fate; 5] = [Fate::OnDevice, Fate::FellBack, Fate::RanAgain, Fate::Failed, Fate::Spoilt];

#[test]
fn a_time_loop_fails_at_every_call() {
    assert_eq!(sweep("time_loop", &[Memory::Own, Memory::Shared]), EVERY_FATE.into());
}

#[test]
fn an_update_in_place_fails_at_every_call() {
    assert_eq!(sweep("update", &[Memory::Own, Memory::Shared, Memory::Tight]), EVERY_FATE.into());
}

#[test]
fn a_reduction_fails_at_every_call_and_loses_nothing() {
    let seen = sweep("reduction", &[Memory::Own, Memory::Shared, Memory::Tight]);
    assert_eq!(seen, [Fate::OnDevice, Fate::FellBack].into());
}

#[test]
fn launches_with_host_code_scratch_or_saved_outputs_fail_at_every_call() {
    for name in ["feedback", "histogram", "gather"] {
        let seen = sweep(name, &[Memory::Own, Memory::Shared]);
        assert!(seen.is_superset(&[Fate::FellBack, Fate::Failed, Fate::Spoilt].into()), "{name}: {seen:?}");
    }
}

/// The loop runs on the CPU with a note that has these words, and in strict mode they are in an error.
fn assert_falls_back(words: &str, spoil: impl Fn(&Faulty)) {
    let (subject, folder) = (Subject::new("update"), tempfile::tempdir().unwrap());
    for strict in [false, true] {
        let (driver, on) = device(Memory::Own, strict, Cache::at(folder.path()));
        spoil(&driver);
        let text = match subject.call(&on) {
            Ok(Outcome { launches, .. }) if !strict && launches.len() == 1 && launches[0].device == "cpu" => {
                launches[0].fallback.clone().unwrap()
            }
            Err(error) if strict && error.kind() == ErrorKind::Device => error.to_string(),
            other => panic!("{other:?}"),
        };
        assert!(text.contains("opencl:0") && text.contains(words), "{text}");
    }
}

#[test]
fn a_failed_build_leaves_the_loop_to_the_cpu() {
    assert_falls_back("compiler failed", |driver| driver.fail_from(Operation::Compile, 1, Trouble::Build));
    assert_falls_back("compiler failed", |driver| driver.fail_from(Operation::Load, 1, Trouble::Build));
    assert_falls_back("lost", |driver| driver.fail(Operation::Compile, 1, Trouble::Lost));
}

#[test]
fn exhausted_memory_leaves_the_loop_to_the_cpu() {
    for nth in 1..=3 {
        assert_falls_back("out of memory", |driver| driver.fail_from(Operation::Allocate, nth, Trouble::OutOfMemory));
    }
}

#[test]
fn a_device_that_is_gone_leaves_the_loop_to_the_cpu() {
    assert_falls_back("lost", Faulty::lose);
}

#[test]
fn a_kind_without_its_library_is_an_error_if_it_is_named() {
    let runtime = Runtime::with_options(Options::default());
    for missing in runtime.devices().missing {
        let error = runtime.device(&missing.kind).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(&missing.reason), "{error}");
    }
    let bare = runtime_with_drivers(Options::default(), usual_cache(), Vec::new());
    assert_eq!(bare.device("opencl").unwrap_err().kind(), ErrorKind::Usage);
    let outcome = Subject::new("update").call(&bare.device("auto").unwrap()).unwrap();
    assert!(outcome.launches.iter().all(|launch| launch.device == "cpu" && launch.fallback.is_none()));
}
