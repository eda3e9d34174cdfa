//! One loop on two devices, and a long queue.

use loopcast::{Buffer, Device, Fence, Function, Math, Runtime};
use serde_json::json;

use crate::cores::{Hogs, one_each};
use crate::{Outcome, compiled, median, seconds};

const SHARED: &str = include_str!("../../../../scheduling/shared.c");
const MANDELBROT: &str = include_str!("../../../../core/mandelbrot.c");
const LAUNCHES: usize = 6;
/// Shares that build the kernels, and teach the team that is measured nothing.
const EVEN: &str = "cpu=1,opencl=1";

/// The steps of a time loop, each with all its data where the last left it.
struct TimeLoop(Function, Buffer<u32>, i32);

impl TimeLoop {
    fn new(rounds: i32) -> Outcome<Self> {
        Ok(Self(compiled(SHARED, "step", Math::Exact)?, Buffer::from_slice(&Vec::from_iter(0..1 << 18))?, rounds))
    }

    fn time(&self, device: &Device, buffer: &Buffer<u32>) -> Outcome<f64> {
        seconds(|| self.0.call(device, &[buffer.len().into(), self.2.into(), buffer.into()]))
    }

    fn fresh(&self) -> Outcome<Buffer<u32>> {
        Ok(Buffer::from_slice(&self.1.to_vec()?)?)
    }
}

/// The speed of each launch over the sum of the two devices' speeds, with one slowed and then the other.
pub fn slowed() -> Outcome {
    let ((runtime, cores), steps) = (one_each()?, TimeLoop::new(6000)?);
    let ([cpu, opencl, even, both], shared) =
        (["cpu", "opencl", EVEN, "cpu,opencl"].map(|it| runtime.device(it)), steps.fresh()?);
    let (alone, both, mut phases) = ([(cpu?, steps.fresh()?), (opencl?, steps.fresh()?)], both?, Vec::new());
    steps.time(&even?, &steps.fresh()?)?;
    for (slow, name) in [(1, "opencl"), (0, "cpu")] {
        let _hogs = Hogs::on(cores[slow]);
        let time_alone = |(device, buffer): &(_, _)| {
            Ok(median((0..LAUNCHES).map(|_| steps.time(device, buffer)).collect::<Outcome<_>>()?))
        };
        let times = alone.iter().map(time_alone).collect::<Outcome<Vec<_>>>()?;
        let ideal = 1.0 / times.iter().map(|time| time.recip()).sum::<f64>();
        let reached = (0..LAUNCHES).map(|_| Ok(ideal / steps.time(&both, &shared)?)).collect::<Outcome<Vec<_>>>()?;
        phases.push(json!({"slowed": name, "alone": times, "reached": reached}));
    }
    Ok(json!({"phases": phases, "is_right": shared.to_vec()? == alone[0].1.to_vec()?}))
}

/// Mandelbrot in even shares, and in shares that follow the speeds: at the first launch, and later.
pub fn uneven() -> Outcome {
    let ((runtime, cores), mandelbrot) = (one_each()?, compiled(MANDELBROT, "mandelbrot", Math::Exact)?);
    let (rows, columns, _hogs) = (1200, 1600, Hogs::on(cores[1]));
    let (mut times, mut pictures) = (Vec::new(), Vec::new());
    for name in [EVEN, "cpu,opencl", "cpu"] {
        let (device, picture) = (runtime.device(name)?, Buffer::<i32>::zeros(rows * columns)?);
        let time =
            |_| seconds(|| mandelbrot.call(&device, &[rows.into(), columns.into(), 1000.into(), (&picture).into()]));
        times.push((0..LAUNCHES).map(time).collect::<Outcome<Vec<_>>>()?);
        pictures.push(picture.to_vec()?);
    }
    let [even, later, cpu] = [0, 1, 2].map(|way| median(times[way][1..].into()));
    Ok(
        json!({"even": even, "first": times[1][0], "later": later, "cpu": cpu, "is_right": pictures.windows(2).all(|it| it[0] == it[1])}),
    )
}

/// The time of a long time loop on the CPU, and on a list. They take turns, and all launches count but those that build.
pub fn useless(list: &str) -> Outcome {
    let (runtime, steps) = (Runtime::new()?, TimeLoop::new(400)?);
    let weights =
        Vec::from_iter(list.split(',').map(|id| format!("{id}={}", if id == "cpu" { 2047 } else { 1 }))).join(",");
    steps.time(&runtime.device(&weights)?, &steps.fresh()?)?;
    let (sides, mut totals) =
        ([(runtime.device("cpu")?, steps.fresh()?), (runtime.device(list)?, steps.fresh()?)], [0.0; 2]);
    for side in (0..600).map(|launch| launch / 10 % 2) {
        totals[side] += steps.time(&sides[side].0, &sides[side].1)?;
    }
    Ok(json!({"cpu": totals[0], "list": totals[1], "is_right": sides[0].1.to_vec()? == sides[1].1.to_vec()?}))
}

/// The time to enqueue and run so many tasks, which all wait at once. Each reads one buffer, and writes a part of another.
pub fn tasks() -> Outcome {
    let (cpu, touch) = (Runtime::new()?.device("cpu")?, compiled(SHARED, "touch", Math::Exact)?);
    let time = |count: usize| {
        let (x, y, (gate, opened)) = (Buffer::from_slice(&[7_i32])?, Buffer::<i32>::zeros(count)?, Fence::gated());
        let taken = seconds(|| {
            (0..count).try_for_each(|at| {
                touch.enqueue(&cpu, &[1.into(), (&x).into(), y.part(at..=at)], &[&opened]).map(drop)
            })?;
            gate.open();
            y.to_vec()
        })?;
        if y.to_vec()? == vec![7; count] { Ok(taken) } else { Err("a task did not run".into()) }
    };
    let row =
        |count| Ok(json!({"count": count, "seconds": median((0..5).map(|_| time(count)).collect::<Outcome<_>>()?)}));
    Ok([1000, 10_000, 100_000, 400_000].into_iter().map(row).collect::<Outcome<Vec<_>>>()?.into())
}
