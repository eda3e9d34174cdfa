//! Going through the sizes, within limits on time and memory.

use std::time::{Duration, Instant};

use anyhow::Result;
use loopcast::{DeviceInfo, ErrorKind};

use super::figures::{Figures, Point, Series};
use super::inputs::Inputs;
use super::measure::Subject;
use crate::Usage;
use crate::bind::Bound;

const MOST_BYTES: u64 = 256 << 20;
/// The calls that a slow point takes: a first, a continuous and a single-shot one.
const LEAST_CALLS: f64 = 3.0;

/// The most that a call's arrays may take. There are up to three copies of them.
fn room() -> u64 {
    // SAFETY: these only report.
    let (pages, bytes) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    ((pages as u64).saturating_mul(bytes as u64) / 8).min(MOST_BYTES)
}

fn bytes_of(arguments: &[Bound]) -> u64 {
    arguments.iter().map(|it| if let Bound::Array(array) = it { array.bytes.len() as u64 } else { 0 }).sum()
}

/// About how long the next size would take. Work may grow faster than the arrays do.
fn next_seconds(points: &[Point], growth: u64) -> f64 {
    let growth = match points {
        [.., before, last] => (last.continuous / before.continuous).max(growth as f64),
        _ => growth as f64,
    };
    points.last().map_or(0.0, |last| LEAST_CALLS * (last.continuous * growth + last.parts()[0]))
}

/// Finds arguments on which the function runs, and times it on the CPU. A bare pointer grows until its indices fit.
fn on_cpu(subject: &Subject, inputs: &mut Inputs, size: u64) -> Result<(Vec<Bound>, Point)> {
    loop {
        let arguments = inputs.arguments(size)?;
        match subject.measure("cpu", size, &arguments) {
            Ok(point) => return Ok((arguments, point)),
            Err(error) => {
                let is_check = error.downcast_ref::<loopcast::Error>().is_some_and(|it| it.kind() == ErrorKind::Check);
                if !(is_check && 2 * bytes_of(&arguments) <= room() && inputs.lengthen()) {
                    return Err(error);
                }
            }
        }
    }
}

/// Each device gets an equal share of the time, and goes on while the next size is likely to fit in it.
pub fn sweep(subject: &Subject, mut inputs: Inputs, limit: Duration, show: &dyn Fn(String)) -> Result<Figures> {
    let series = |DeviceInfo { id, name, software, .. }: DeviceInfo| Series { id, name, software, ..Series::default() };
    let mut others: Vec<_> = subject.runtime(false).devices().present.into_iter().map(series).collect();
    let cpu = others.remove(0);
    let mut figures = Figures { function: subject.signature.name.clone(), swept: inputs.swept_names(), cpu, others };
    let (name, growth) = (figures.size_name(), inputs.growth());
    let Figures { cpu, others, .. } = &mut figures;
    let share = limit.as_secs_f64() / (others.len() + 1) as f64;
    let (mut cpu_left, mut left) = (share, vec![share; others.len()]);
    let goes_on = |series: &Series, left: f64| series.failure.is_none() && next_seconds(&series.points, growth) <= left;

    for (number, size) in inputs.sizes().into_iter().enumerate() {
        let at = if name.is_empty() { String::new() } else { format!(" at {name} = {size}") };
        show(format!("timing cpu{at}"));
        let start = Instant::now();
        let (arguments, point) = match on_cpu(subject, &mut inputs, size) {
            Ok(found) => found,
            Err(error) if error.is::<Usage>() => return Err(error),
            Err(error) if number == 0 => {
                return Err(error.context(format!("the call fails{at}, with random values in the arrays not given")));
            }
            Err(error) => {
                cpu.failure = Some(format!("the call fails{at}: {error:#}"));
                break;
            }
        };
        cpu.points.push(point);
        cpu_left -= start.elapsed().as_secs_f64();

        for (series, left) in others.iter_mut().zip(&mut left) {
            if series.points.len() == number && goes_on(series, *left) {
                show(format!("timing {}{at}", series.id));
                let start = Instant::now();
                match subject.measure(&series.id, size, &arguments) {
                    Ok(point) => series.points.push(point),
                    Err(error) => series.failure = Some(format!("the call fails{at}: {error:#}")),
                }
                *left -= start.elapsed().as_secs_f64();
            }
        }
        let has_rival = others.is_empty() || others.iter().zip(&left).any(|(series, left)| goes_on(series, *left));
        if !(has_rival && goes_on(cpu, cpu_left) && bytes_of(&arguments).saturating_mul(growth) <= room()) {
            break;
        }
    }
    Ok(figures)
}
