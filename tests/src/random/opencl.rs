//! The last stage: compiled code, with its launches on OpenCL.

use std::collections::BTreeSet;

use loopcast_ir::{Function, MathMode};
use loopcast_runtime::{CPU, Cache, LaunchRecord};

use super::Report;
use super::interpreted::Expectation;
use crate::loaded::{Guise, Loaded, OpenCl};
use crate::native::{Executable, library};
use crate::persistent::{Served, suits};

/// Less memory than this holds too little to be worth cutting up.
const LEAST_ROOM: u64 = 512;

const LISTS: &[&str] = &["cpu,0", "0,cpu", "0,1", "1,cpu,0", "0"];

/// Words of a reason to stay on the CPU that tell of a fault in loopcast, and not of a limit.
const FAULTS: &[&str] =
    &["please report", "internal error", "error:", "CL_", "is gone", "was lost", "compiler failed", "did not start"];

/// Runs every call in this process: on the device as it is, with too little memory for the call's arrays, and shared with
/// others in random parts and slices.
pub fn in_process(
    loaded: &Loaded,
    function: usize,
    expectations: &[Expectation],
    (guise, seed): (Guise, u64),
    report: &mut Report,
) -> Result<(), String> {
    let (mut has_launched, mut has_cut, mut reasons) = (false, false, BTreeSet::new());
    let mut run = |expectation: &Expectation, device: &OpenCl, manner: &str| {
        let (before, blame) = (device.kernels(), |problem| format!("{guise:?}, {manner}: {problem}"));
        let outcome = loaded.run(function, &expectation.call, device);
        let (answer, launches) = outcome.map_err(|problem| blame(expectation.with_call(problem)))?;
        expectation.judge(&answer).map_err(blame)?;
        for reason in launches.iter().filter_map(|launch| launch.fallback.as_ref()) {
            if FAULTS.iter().any(|words| reason.contains(words)) {
                return Err(blame(expectation.with_call(reason)));
            }
            reasons.insert(Report::kind_of(reason.split_once(": ").map_or(reason, |(_, why)| why)));
        }
        let kernels = device.kernels() - before;
        let ran_there = kernels > 0 && launches.iter().any(|launch| launch.device != CPU);
        report.count("calls with a launch on OpenCL", ran_there);
        has_launched |= ran_there;
        let is_shared = |a: &LaunchRecord| launches.iter().any(|b| a.site == b.site && a.device != b.device);
        report.count(
            "calls with a loop on two devices",
            launches.iter().any(|it| it.fallback.is_none() && is_shared(it)),
        );
        Ok(kernels)
    };
    let roomy = OpenCl::new(guise, None)?;
    let list = LISTS[seed as usize / 2 % LISTS.len()];
    let shuffled = OpenCl::shuffled(guise.driver()?, list, seed, Cache::from_env())?;
    for expectation in expectations {
        run(expectation, &shuffled, &format!("shuffled on {list}"))?;
        let kernels = run(expectation, &roomy, "whole")?;
        let room = expectation.call.allocations.iter().map(|it| it.bytes.len() as u64).sum::<u64>() / 2;
        if kernels > 0 && room >= LEAST_ROOM {
            has_cut |= run(expectation, &OpenCl::new(guise, Some(room))?, &format!("in {room} bytes"))? > kernels;
        }
    }
    report.count("shaders checked", roomy.check_shaders()? as u64);
    report.count("programs with a launch on OpenCL", has_launched);
    report.count(format!("programs with a launch on OpenCL as {guise:?}"), has_launched);
    report.count("programs in pieces on OpenCL", has_cut);
    reasons.into_iter().for_each(|reason| report.count(format!("stayed on the CPU: {reason}"), 1));
    Ok(())
}

/// Runs every call that a stream could make as a block of one persistent kernel.
pub fn persistent(
    function: &Function,
    math: MathMode,
    expectations: &[Expectation],
    guise: Guise,
    report: &mut Report,
) -> Result<(), String> {
    let suitable: Vec<_> = expectations.iter().filter(|it| suits(&it.call)).collect();
    let calls: Vec<_> = suitable.iter().map(|it| &it.call).collect();
    let (device, blame) = (OpenCl::new(guise, None)?, |problem| format!("{guise:?}, persistent: {problem}"));
    let mut kernel = match (!calls.is_empty()).then(|| Served::start(function, math, &calls, device.target())) {
        Some(Ok(kernel)) => kernel,
        Some(Err(reason)) if FAULTS.iter().any(|words| reason.contains(words)) => return Err(blame(reason)),
        refused => {
            let reason = refused.and_then(Result::err).unwrap_or("its arrays overlap".into());
            report.count(format!("had no persistent kernel: {}", Report::kind_of(&reason)), 1);
            return Ok(());
        }
    };
    for expectation in suitable {
        let answer = kernel.call(&expectation.call).map_err(|problem| blame(expectation.with_call(problem)))?;
        expectation.judge(&answer).map_err(blame)?;
        report.count("calls in a persistent kernel", 1);
    }
    report.count("programs with a launch in a persistent kernel", !kernel.stop().is_empty());
    Ok(())
}

/// Runs every call in a built program, which loads libloopcast.
pub fn built(
    executable: &Executable,
    function: usize,
    expectations: &[Expectation],
    report: &mut Report,
) -> Result<(), String> {
    let trace = tempfile::NamedTempFile::new().map_err(|error| error.to_string())?;
    let environment = [
        ("LOOPCAST_ON", ["opencl", "cpu=1,opencl=2"][function / 2 % 2].to_owned()),
        ("LOOPCAST_STRICT", "0".to_owned()),
        ("LOOPCAST_LIBRARY", library().display().to_string()),
        ("LOOPCAST_TRACE", trace.path().display().to_string()),
    ];
    let calls: Vec<_> = expectations.iter().map(|expectation| &expectation.call).collect();
    let judge = |answers: Vec<_>| expectations.iter().zip(&answers).try_for_each(|(it, answer)| it.judge(answer));
    executable.run(function, &calls, &environment).and_then(judge).map_err(|problem| format!("built: {problem}"))?;
    let trace = std::fs::read_to_string(trace.path()).map_err(|error| error.to_string())?;
    report.count("built programs with a launch on OpenCL", trace.contains(r#""cat":"kernel""#));
    Ok(())
}
