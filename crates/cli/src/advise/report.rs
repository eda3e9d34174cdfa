//! The figures as text and as JSON.

use serde_json::{Value, json};

use loopcast_formats::text::show_time;

use super::figures::{Crossover, Figures, PARTS, Point, Series, Use};

/// With the columns aligned to the right.
fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max();
    let cell = |(column, text): (usize, &String)| format!("  {text:>0$}", width(column).unwrap_or(0));
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect()
}

fn table_of(figures: &Figures, series: &Series) -> String {
    let is_cpu = series.id == figures.cpu.id;
    let headings = match is_cpu {
        true => vec!["time", "CPU time"],
        false => [&["single-shot", "continuous"][..], &PARTS, &["CPU time", "CPU freed"]].concat(),
    };
    let row = |(point, cpu): (&Point, &Point)| {
        let times = match is_cpu {
            true => vec![point.continuous, point.cpu_time],
            false => {
                let cpu_times = [point.cpu_time, cpu.cpu_time - point.cpu_time];
                [&[point.single_shot, point.continuous][..], &point.parts(), &cpu_times].concat()
            }
        };
        let cells = times.into_iter().map(|time| if time > 0.0 { show_time(time) } else { "-".into() });
        let cells = if point.ran_there { cells.collect() } else { vec!["on the CPU".into()] };
        [vec![point.size.to_string()], cells].concat()
    };
    let mut rows = vec![[figures.size_name()].into_iter().chain(headings.into_iter().map(String::from)).collect()];
    rows.extend(series.points.iter().zip(&figures.cpu.points).map(row));
    if figures.swept.is_empty() {
        rows.iter_mut().for_each(|row: &mut Vec<String>| _ = row.remove(0));
    }
    table(&rows)
}

/// How a device compares with the CPU in one manner of use.
pub fn verdict(figures: &Figures, series: &Series, manner: Use) -> String {
    let (name, largest) = (figures.size_name(), series.points.last().map_or(0, |point| point.size));
    match series.crossover(&figures.cpu, manner) {
        Crossover::None if name.is_empty() => "no faster than the CPU".into(),
        _ if name.is_empty() => "faster than the CPU".into(),
        Crossover::None => format!("no crossover; it is no faster than the CPU up to {name} = {largest}"),
        Crossover::Always => format!("faster than the CPU at every size up to {name} = {largest}"),
        Crossover::Between { after, from } => format!("faster than the CPU from {name} = {from}, but not at {after}"),
        Crossover::Passing(sizes) => {
            let sizes: Vec<_> = sizes.iter().map(u64::to_string).collect();
            format!("no lasting crossover; it is faster than the CPU only at {name} = {}", sizes.join(", "))
        }
    }
}

/// Why loops stayed on the CPU, each reason once.
fn reasons(series: &Series) -> Vec<String> {
    let mut reasons: Vec<_> = series.points.iter().flat_map(|point| point.fallbacks.clone()).collect();
    reasons.sort();
    reasons.dedup();
    if reasons.is_empty() && !series.points.is_empty() && series.own_points().next().is_none() {
        reasons.push("the function launches no parallel loop; `loopcast explain` says why".into());
    }
    reasons
}

fn advice(figures: &Figures, series: &Series) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some((own, cpu)) = series.points.iter().zip(&figures.cpu.points).rfind(|(own, _)| own.ran_there) {
        lines.extend(Use::BOTH.map(|manner| format!("{}: {}", manner.name(), verdict(figures, series, manner))));
        let at = if figures.swept.is_empty() {
            String::new()
        } else {
            format!(" at {} = {}", figures.size_name(), own.size)
        };
        let (used, alone) = (show_time(own.cpu_time), show_time(cpu.cpu_time));
        let share = 100.0 * (1.0 - own.cpu_time / cpu.cpu_time);
        let freed = if share >= 1.0 { format!("{share:.0}%") } else { "none".into() };
        lines.push(format!("CPU time freed{at}: {freed} (a call uses {used} in place of {alone})"));
    } else {
        lines.push("no loop ran on it".into());
    }
    lines.into_iter().chain(reasons(series)).chain(series.failure.clone()).collect()
}

pub fn to_text(figures: &Figures) -> String {
    let mut text = String::new();
    for series in [&figures.cpu].into_iter().chain(&figures.others).filter(|it| it.own_points().next().is_some()) {
        text += &format!("{}: {}\n{}\n", series.label(), series.name, table_of(figures, series));
    }
    text.extend(figures.cpu.failure.iter().map(|failure| format!("The sweep ended early, since {failure}\n\n")));
    for series in &figures.others {
        text += &format!("{}:\n", series.label());
        text.extend(advice(figures, series).iter().map(|line| format!("  {line}\n")));
    }
    if figures.others.is_empty() {
        text += "There is no device but the CPU, so no crossover; `loopcast devices` says what to install.\n";
    }
    text
}

pub fn to_json(figures: &Figures) -> Value {
    let point = |(point, cpu): (&Point, &Point)| {
        let [set_up, upload, compute, read_back] = point.parts();
        json!({
            "size": (!figures.swept.is_empty()).then_some(point.size), "ran_there": point.ran_there,
            "single_shot": point.single_shot, "continuous": point.continuous,
            "set_up": set_up, "upload": upload, "compute": compute, "read_back": read_back,
            "cpu_time": point.cpu_time, "cpu_time_freed": cpu.cpu_time - point.cpu_time,
        })
    };
    let device = |series: &Series| {
        let from = |manner| match series.crossover(&figures.cpu, manner) {
            _ if figures.swept.is_empty() => None,
            Crossover::Always => series.points.first().map(|point| point.size),
            Crossover::Between { from, .. } => Some(from),
            Crossover::None | Crossover::Passing(_) => None,
        };
        json!({
            "id": series.id, "name": series.name, "software": series.software,
            "crossover": {"single_shot": from(Use::SingleShot), "continuous": from(Use::Continuous)},
            "fallbacks": reasons(series), "failure": series.failure,
            "points": Vec::from_iter(series.points.iter().zip(&figures.cpu.points).map(point)),
        })
    };
    let devices: Vec<_> = [&figures.cpu].into_iter().chain(&figures.others).map(device).collect();
    json!({"function": figures.function, "swept": figures.swept, "devices": devices})
}

#[cfg(test)]
mod tests {
    use super::super::figures::tests::series;
    use super::*;

    #[test]
    fn the_advice_names_the_crossover_and_the_time_freed() {
        let others = vec![series("gpu:0", &[5.0, 6.0, 15.0]), Series { software: true, ..series("gpu:1", &[9.0]) }];
        let figures =
            Figures { function: "f".into(), swept: vec!["n".into()], cpu: series("cpu", &[1.0, 10.0, 50.0]), others };
        let text = to_text(&figures);
        let ending = "gpu:0:
  continuous: faster than the CPU from n = 100, but not at 10
  single-shot: no crossover; it is no faster than the CPU up to n = 1000
  CPU time freed at n = 1000: 98% (a call uses 1.00 s in place of 50.0 s)
gpu:1 (software, not a GPU):";
        assert!(text.contains(ending), "{text}");
        assert_eq!(to_json(&figures)["devices"][1]["crossover"], json!({"single_shot": null, "continuous": 100}));
        let alone = to_text(&Figures { others: Vec::new(), ..figures });
        assert!(alone.contains("no device but the CPU"), "{alone}");
    }
}
