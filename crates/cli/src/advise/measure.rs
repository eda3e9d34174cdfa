//! Timing one function, on one device, at one size.

use std::time::{Duration, Instant};

use anyhow::Result;
use loopcast::internal::{Manner, Until, call_in_manner};
use loopcast::{Device, Function, Launch, Options, Runtime};
use loopcast_compiler::Signature;
use serde_json::Value;

use super::figures::Point;
use crate::bind::Bound;
use crate::call::lending;
use crate::check::{copy_of, restore};

/// A call is repeated until either is reached, and the fastest counts.
const ENOUGH_TIME: Duration = Duration::from_millis(100);
const ENOUGH_CALLS: usize = 12;

pub struct Subject<'a> {
    pub function: Function,
    pub signature: &'a Signature,
    pub options: Options,
}

struct Timed {
    seconds: f64,
    cpu_time: f64,
    launches: Vec<Launch>,
}

fn process_cpu_time() -> f64 {
    // SAFETY: zeros are a valid `timespec`, which the call may write.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32).as_secs_f64()
}

fn repeat<T>(mut once: impl FnMut() -> Result<T>) -> Result<Vec<T>> {
    let (start, mut all) = (Instant::now(), vec![once()?]);
    while start.elapsed() < ENOUGH_TIME && all.len() < ENOUGH_CALLS {
        all.push(once()?);
    }
    Ok(all)
}

/// Reads a runtime's timeline bit by bit.
struct Timeline<'a> {
    runtime: &'a Runtime,
    seen: usize,
}

impl Timeline<'_> {
    /// The seconds of upload, computing and read-back since the last look.
    fn news(&mut self) -> Result<[f64; 3]> {
        let mut text = Vec::new();
        self.runtime.write_trace(&mut text)?;
        let trace: Value = serde_json::from_slice(&text)?;
        let all = trace["traceEvents"].as_array().into_iter().flatten();
        let events: Vec<_> = all.filter(|event| event["ph"] == "X").skip(self.seen).collect();
        self.seen += events.len();
        Ok([&["upload"][..], &["kernel", "cpu"], &["download"]].map(|categories| {
            let counted = events.iter().filter(|event| categories.iter().any(|category| event["cat"] == *category));
            counted.filter_map(|event| event["dur"].as_f64()).fold(0.0, |sum, length| sum + length / 1e6)
        }))
    }
}

impl Subject<'_> {
    pub fn runtime(&self, trace: bool) -> Runtime {
        let mut options = self.options.clone();
        options.trace = trace;
        Runtime::with_options(options)
    }

    fn call(&self, device: &Device, arguments: &mut [Bound]) -> Result<Timed> {
        lending(self.signature, arguments, |passed| {
            let manner = Manner { until: Until::Home, report_every_launch: false };
            let (cpu_time, start) = (process_cpu_time(), Instant::now());
            let launches = call_in_manner(&self.function, device, passed, manner)?.launches;
            Ok(Timed { seconds: start.elapsed().as_secs_f64(), cpu_time: process_cpu_time() - cpu_time, launches })
        })
    }

    /// Every call starts from the same values.
    pub fn measure(&self, id: &str, size: u64, initial: &[Bound]) -> Result<Point> {
        let mut arguments = copy_of(initial)?;
        let mut point = Point { size, ..self.continuous(id, initial, &mut arguments)? };
        // The CPU has nothing to open.
        if id != "cpu" {
            let times = repeat(|| {
                restore(&mut arguments, initial);
                let start = Instant::now();
                self.call(&self.runtime(false).device(id)?, &mut arguments)?;
                Ok(start.elapsed().as_secs_f64())
            })?;
            point.single_shot = times.into_iter().fold(f64::INFINITY, f64::min);
        }
        Ok(point)
    }

    fn continuous(&self, id: &str, initial: &[Bound], arguments: &mut [Bound]) -> Result<Point> {
        let is_cpu = id == "cpu";
        let runtime = self.runtime(!is_cpu);
        let (device, mut timeline) = (runtime.device(id)?, Timeline { runtime: &runtime, seen: 0 });
        let mut call = || {
            restore(arguments, initial);
            let timed = self.call(&device, arguments)?;
            let parts = if is_cpu { [0.0, timed.seconds, 0.0] } else { timeline.news()? };
            anyhow::Ok((timed, parts))
        };
        // The first call builds the kernels.
        call()?;
        let mut calls = repeat(call)?;
        let cpu_time = calls.iter().map(|(timed, _)| timed.cpu_time).sum::<f64>() / calls.len() as f64;
        calls.sort_by(|a, b| a.0.seconds.total_cmp(&b.0.seconds));
        let (Timed { seconds, launches, .. }, [upload, compute, read_back]) = calls.swap_remove(0);
        let fallback = |it: &Launch| Some(format!("{}:{}: {}", it.file, it.line, it.fallback.as_ref()?));
        Ok(Point {
            single_shot: seconds,
            continuous: seconds,
            upload,
            compute,
            read_back,
            cpu_time,
            ran_there: is_cpu || launches.iter().any(|launch| launch.device == id),
            fallbacks: launches.iter().filter_map(fallback).collect(),
            ..Point::default()
        })
    }
}
