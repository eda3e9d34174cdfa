//! `--check`: the sequential function's answer, and the speed of the C compiler's best.

mod compare;

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use loopcast::{Device, Outcome};
use loopcast_compiler::{Build, Compiled, Definition, Element, MathMode, Signature, Source};
use serde_json::json;

use crate::bind::Bound;
use crate::call::{Callable, returned_value};
use crate::crash::Printing;
use crate::progress;
use compare::Differences;
use loopcast_formats::Array;

/// Each side is timed again and again for this long, and its best time counts.
const TIMING: Duration = Duration::from_millis(200);
const MOST_TIMINGS: usize = 50;
/// A call that takes this long has nothing to gain from warm caches.
const LONG_CALL: Duration = Duration::from_secs(1);

/// What a check needs from before the call.
pub struct Check<'a> {
    signature: &'a Signature,
    sequential: Compiled,
    optimised: Compiled,
    /// The arguments as they were. The `const` ones too, since C can cast that away.
    initial: Vec<Bound>,
}

/// A check that passed.
pub struct Report {
    differences: Differences,
    ours: Duration,
    theirs: Duration,
}

impl<'a> Check<'a> {
    pub fn prepare(
        source: &Source,
        definition: &Definition,
        signature: &'a Signature,
        arguments: &[Bound],
    ) -> Result<Self> {
        let compile = |build| progress::during(|| "compiling for --check".into(), || source.compile(definition, build));
        let initial = copy_of(arguments)?;
        Ok(Self { signature, sequential: compile(Build::Sequential)?, optimised: compile(Build::Optimised)?, initial })
    }

    /// Fails unless `returned` and `arguments` are what the sequential function gives.
    /// Without `tuned`, the call is not made again, and its first time counts.
    pub fn finish(
        self,
        tuned: Option<&Callable>,
        cpu: &Device,
        returned: &Outcome,
        arguments: &[Bound],
        math: MathMode,
    ) -> Result<Report> {
        let name = &self.signature.name;
        let mut copies = copy_of(&self.initial)?;
        let sequential = Callable::load(&self.sequential, self.signature, cpu, format!("the sequential `{name}`"))?;
        let expected = self.call_afresh(&sequential, &mut copies)?;

        let mut differences = Differences::default();
        for ((parameter, ours), theirs) in self.signature.parameters.iter().zip(arguments).zip(&copies) {
            if let (Bound::Array(ours), Bound::Array(theirs)) = (ours, theirs) {
                differences.add(&parameter.name, ours, theirs, math)?;
            }
        }
        if let Some(scalar) = self.signature.result {
            let single = |returned: &Outcome| {
                let mut array = Array::zeros(&Element::Number(scalar), &[])?;
                if let Some(result) = returned.result {
                    returned_value((scalar, result)).store(scalar, &mut array.bytes);
                }
                anyhow::Ok(array)
            };
            differences.add("the result", &single(returned)?, &single(&expected)?, math)?;
        }

        let optimised = Callable::load(&self.optimised, self.signature, cpu, format!("`{name}` as cc -O3 builds it"))?;
        let mut best = |callable| {
            let (start, mut best) = (Instant::now(), Duration::MAX);
            for count in 1..=MOST_TIMINGS {
                best = best.min(self.call_afresh(callable, &mut copies)?.time);
                if best > LONG_CALL || count > 1 && start.elapsed() > TIMING {
                    break;
                }
            }
            anyhow::Ok(best)
        };
        // The first call on a device builds its kernels.
        let is_on_cpu = returned.launches.iter().all(|launch| launch.device == cpu.name());
        let ours = tuned.filter(|_| !is_on_cpu || returned.time <= LONG_CALL).map_or(Ok(returned.time), &mut best)?;
        Ok(Report { differences, ours, theirs: best(&optimised)? })
    }

    /// Calls a function on the first values of the arguments, leaving its answer in `copies`.
    fn call_afresh(&self, callable: &Callable, copies: &mut [Bound]) -> Result<Outcome> {
        restore(copies, &self.initial);
        callable.call(copies, Printing::Nowhere)
    }
}

/// Gives copies of some arguments their first values again.
pub fn restore(copies: &mut [Bound], initial: &[Bound]) {
    for (copy, initial) in copies.iter_mut().zip(initial) {
        if let (Bound::Array(copy), Bound::Array(initial)) = (copy, initial) {
            copy.bytes.copy_from_slice(&initial.bytes);
        }
    }
}

pub fn copy_of(arguments: &[Bound]) -> Result<Vec<Bound>> {
    let copy = |argument: &Bound| match argument {
        Bound::Number(bytes) => Ok(Bound::Number(*bytes)),
        Bound::Array(array) => array.try_clone().map(Bound::Array),
    };
    arguments.iter().map(copy).collect()
}

impl Report {
    fn speedup(&self) -> f64 {
        self.theirs.div_duration_f64(self.ours.max(Duration::from_nanos(1)))
    }

    pub fn to_json(&self) -> serde_json::Value {
        json!({
            "identical": self.differences.is_none(),
            "largest_error": self.differences.largest_error,
            "differing_integers": self.differences.integers,
            "seconds": self.ours.as_secs_f64(),
            "cc_seconds": self.theirs.as_secs_f64(),
            "speedup": self.speedup(),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { differences, ours, theirs } = self;
        writeln!(out, "check: {differences}")?;
        writeln!(out, "speed-up: {:.1}x over cc -O3 -march=native ({ours:.2?} against {theirs:.2?})", self.speedup())
    }
}
