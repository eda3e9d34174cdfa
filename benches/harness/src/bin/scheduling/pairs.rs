//! Eight kernels in all ordered pairs: back to back, with the device's own concurrency, and with the scheduler.

use loopcast::internal::{Manner, Until, call_in_manner};
use loopcast::{Argument, Buffer, Device, Function, Math, Options, Runtime};
use serde_json::{Value, json};

use crate::{Outcome, compiled, median, seconds};

const KERNELS: &str = include_str!("../../../../scheduling/kernels.c");
/// Each kernel's name, the power of its size that its time grows with, and that which its arrays do.
const NAMES: [(&str, i32, u32); 8] = [
    ("powers", 1, 1),
    ("product", 3, 2),
    ("collatz", 1, 1),
    ("scale", 1, 1),
    ("stencil", 2, 2),
    ("lookup", 1, 1),
    ("histogram", 1, 0),
    ("chains", 1, 0),
];
/// What `lookup` reads.
const LEAST_ELEMENTS: usize = 1 << 24;
/// Rounds that are not counted, in which the scheduler learns the pairs and builds what they need.
const WARM_ROUNDS: usize = 3;

struct Kernel {
    function: Function,
    size: usize,
}

/// One runtime, with the kernels' outputs.
struct Side {
    runtime: Runtime,
    device: Device,
    outputs: Vec<Buffer<u32>>,
}

fn input(runtime: &Runtime, device: &str) -> Outcome<(Buffer<u32>, f64)> {
    let id = runtime.device(device)?.name().to_owned();
    let card =
        runtime.devices().present.into_iter().find(|it| it.id == id && !it.software).and_then(|it| it.memory_bytes);
    let elements = card.map_or(1 << 25, |bytes| (bytes as usize / 256).clamp(LEAST_ELEMENTS, 1 << 28));
    let values = (0..elements as u64).map(|at| ((at * 2_654_435_761 + (at >> 5) * 40_503) >> 3) as u32);
    Ok((Buffer::from_slice(&Vec::from_iter(values))?, if card.is_some() { 2e-3 } else { 10e-3 }))
}

fn output_for(kernel: usize, size: usize) -> loopcast::Result<Buffer<u32>> {
    Buffer::zeros(size.pow(NAMES[kernel].2).max(1024))
}

impl Kernel {
    fn arguments<'a>(&self, x: &'a Buffer<u32>, y: &'a Buffer<u32>) -> [Argument<'a>; 3] {
        [self.size.into(), x.into(), y.part(..).untyped()]
    }

    /// With the size at which it takes about so long, or else the largest that the input allows.
    fn sized(number: usize, device: &Device, x: &Buffer<u32>, wanted_seconds: f64) -> Outcome<Self> {
        let (name, time_power, array_power) = NAMES[number];
        let most = match (name, array_power) {
            ("chains", _) => 1 << 28,
            (_, 2) => x.len().isqrt() - 2,
            _ => x.len(),
        };
        let mut kernel = Self {
            function: compiled(KERNELS, name, Math::Exact)?,
            size: if array_power == 2 { 256 } else { 1 << 16 },
        };
        for _ in 0..4 {
            let y = output_for(number, kernel.size)?;
            let times = (0..3).map(|_| seconds(|| kernel.function.call(device, &kernel.arguments(x, &y))));
            let factor = (wanted_seconds / median(times.collect::<Outcome<_>>()?)).powf(1.0 / f64::from(time_power));
            kernel.size = ((kernel.size as f64 * factor) as usize).next_multiple_of(32).min(most);
        }
        Ok(kernel)
    }
}

impl Side {
    fn new(device: &str, kernels: &[Kernel], change: impl FnOnce(&mut Options)) -> Outcome<Self> {
        let mut options = Runtime::options_from_env()?;
        options.strict = true;
        change(&mut options);
        let outputs =
            kernels.iter().enumerate().map(|(number, it)| output_for(number, it.size)).collect::<Result<_, _>>()?;
        let runtime = Runtime::with_options(options);
        Ok(Self { device: runtime.device(device)?, runtime, outputs })
    }

    /// In one queue, with no wait between them.
    fn back_to_back(&self, kernels: &[Kernel], x: &Buffer<u32>, pair: [usize; 2]) -> Outcome<f64> {
        let call = |(at, until): (usize, Until)| {
            let arguments = kernels[at].arguments(x, &self.outputs[at]);
            call_in_manner(
                &kernels[at].function,
                &self.device,
                &arguments,
                Manner { until, report_every_launch: false },
            )
            .map(drop)
        };
        seconds(|| pair.into_iter().zip([Until::Enqueued, Until::Finished]).try_for_each(call))
    }

    fn enqueued(&self, kernels: &[Kernel], x: &Buffer<u32>, pair: [usize; 2]) -> Outcome<f64> {
        let enqueue =
            |at: usize| kernels[at].function.enqueue(&self.device, &kernels[at].arguments(x, &self.outputs[at]), &[]);
        seconds(|| pair.map(enqueue).into_iter().try_for_each(|fence| fence?.wait().map(drop)))
    }

    fn events(&self, category: &str) -> Outcome<Vec<Value>> {
        let mut text = Vec::new();
        self.runtime.write_trace(&mut text)?;
        let trace: Value = serde_json::from_slice(&text)?;
        Ok(trace["traceEvents"].as_array().into_iter().flatten().filter(|it| it["cat"] == category).cloned().collect())
    }
}

/// The kernel that an event is of, by the line of its loop.
fn kernel_at(label: &Value) -> Option<usize> {
    let line: usize = label.as_str()?.rsplit(':').next()?.parse().ok()?;
    KERNELS.lines().take(line).filter(|text| text.starts_with("void ")).count().checked_sub(1)
}

pub fn all(device: &str, rounds: usize) -> Outcome {
    let runtime = Runtime::new()?;
    let (x, wanted_seconds) = input(&runtime, device)?;
    let sized = |number| Kernel::sized(number, &runtime.device(device)?, &x, wanted_seconds);
    let kernels = (0..NAMES.len()).map(sized).collect::<Outcome<Vec<_>>>()?;
    let plain = Side::new(device, &kernels, |_| {})?;
    let free = Side::new(device, &kernels, |options| options.free_for_all = true)?;
    // Recording takes time, so the model's errors come from runs of their own.
    let traced = Side::new(device, &kernels, |options| options.trace = true)?;

    let pairs: Vec<_> =
        (0..NAMES.len()).flat_map(|a| (0..NAMES.len()).map(move |b| [a, b])).filter(|[a, b]| a != b).collect();
    let (mut times, mut unlearnt) = (vec![[const { Vec::new() }; 4]; pairs.len()], 0);
    for round in 0..WARM_ROUNDS + rounds {
        unlearnt = if round == WARM_ROUNDS { traced.events("pair")?.len() } else { unlearnt };
        for (&pair, times) in pairs.iter().zip(&mut times) {
            traced.enqueued(&kernels, &x, pair)?;
            for way in (0..4).map(|turn| (turn + round) % 4) {
                let time = match way {
                    1 => free.enqueued(&kernels, &x, pair),
                    2 => plain.enqueued(&kernels, &x, pair),
                    // Timing this twice shows how far noise alone takes a ratio.
                    _ => plain.back_to_back(&kernels, &x, pair),
                }?;
                times[way].extend((round >= WARM_ROUNDS).then_some(time));
            }
        }
    }

    let (verdicts, slices) = (traced.events("pair")?.split_off(unlearnt), traced.events("slice")?);
    let of_pair = |(pair, times): (&[usize; 2], [Vec<f64>; 4])| {
        let own: Vec<_> = verdicts
            .iter()
            .map(|it| &it["args"])
            .filter(|it| [0, 1].map(|side| kernel_at(&it["loops"][side])) == pair.map(Some))
            .collect();
        let error = |it: &&Value| Some((it["predicted_us"].as_f64()? / it["measured_us"].as_f64()? - 1.0).abs());
        let errors = Some(Vec::from_iter(own.iter().filter_map(error))).filter(|errors| !errors.is_empty());
        let [apart, default, scheduled, again] =
            times.each_ref().map(|all| all.iter().copied().fold(f64::INFINITY, f64::min));
        let medians = times.map(median);
        let together = 2 * own.iter().filter(|it| it["together"] == true).count() > own.len();
        json!({"kernels": pair, "apart": apart, "default": default, "scheduled": scheduled, "again": again, "medians": medians, "together": together, "error": errors.map(median)})
    };
    let of_kernel = |(number, kernel): (usize, &Kernel)| {
        let expected = output_for(number, kernel.size)?;
        kernel.function.call(&runtime.device("cpu")?, &kernel.arguments(&x, &expected))?;
        let (expected, found) =
            (expected.to_vec()?, [&plain, &free, &traced].map(|side| side.outputs[number].to_vec()));
        let own = slices.iter().filter(|it| kernel_at(&it["name"]) == Some(number)).rev().take(20);
        let longest = own.max_by_key(|it| it["dur"].as_f64().unwrap_or(0.0) as u64).map(|it| &it["args"]["busy"]);
        let is_right = found.into_iter().all(|found| found.is_ok_and(|found| found == expected));
        Ok(json!({"name": NAMES[number].0, "size": kernel.size, "busy": longest, "is_right": is_right}))
    };
    let kernels = kernels.iter().enumerate().map(of_kernel).collect::<Outcome<Vec<_>>>()?;
    Ok(json!({"kernels": kernels, "pairs": Vec::from_iter(pairs.iter().zip(times).map(of_pair))}))
}

/// Runs one kernel, for a profiler to watch.
pub fn once(device: &str, name: &str, size: usize) -> Outcome {
    let (runtime, number) =
        (Runtime::new()?, NAMES.iter().position(|it| it.0 == name).ok_or("there is no such kernel")?);
    let kernel = Kernel { function: compiled(KERNELS, name, Math::Exact)?, size };
    kernel
        .function
        .call(&runtime.device(device)?, &kernel.arguments(&input(&runtime, device)?.0, &output_for(number, size)?))?;
    Ok(Value::Null)
}
