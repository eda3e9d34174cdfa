//! `loopcast mix`.

use std::io::{IsTerminal, stderr};

use anyhow::{Result, bail};
use loopcast_mixer::{Console, Desk, Meter, Meters, Mixer, Operator, SIGNAL_PATH};
use loopcast_stream::osc::Server;
use serde_json::{Map, Value, json};

use crate::args::Mix;
use crate::live::Session;
use crate::{Usage, note, print, progress};

pub fn mix(args: &Mix) -> Result<()> {
    let Some(file) = &args.console else { return print(SIGNAL_PATH) };
    let (session, console) = (Session::new(&args.live)?, Console::read(file)?);
    allow_many_files();
    let prepare = || Mixer::new(console, args.math.into());
    let Mixer { setup, compiled, has_ports, panel } = progress::during(|| "compiling".into(), prepare)?;
    let is_live = has_ports || args.live.paced;
    if !is_live && setup.length.is_none() && args.live.seconds.is_none() {
        bail!(Usage(format!("{} has no stem and no port to end the mix; add --seconds or --paced", file.display())));
    }
    let stream = session.open(setup, &compiled)?;
    let desk = panel.attach(&stream);
    // A render is of the file as it was, however long that takes.
    let operator = Operator::start(desk.clone(), is_live, note)?;
    let server = session.listen(|address| Server::start(address, operator.handler()))?;
    let (rate, length) = (stream.rate().unwrap_or(1) as u64, stream.length());
    let mut ended = session.run(stream, server.as_ref(), |progress| {
        let whole = length.map(|frames| format!(" of {}", clock(frames / rate))).unwrap_or_default();
        let missed = if is_live { format!(", {} deadlines missed", progress.missed()) } else { String::new() };
        format!("{}{whole}{missed}{}", clock(progress.frames() / rate), drawn(&desk))
    })?;
    drop((server, operator));

    ended.result.as_mut().err().into_iter().for_each(|error| desk.explain(error));
    let meters = desk.meters();
    ended.report.notes.extend(warnings(&meters).inspect(|text| note(text)));
    session.report(ended, Map::from_iter([("meters".into(), to_json(&meters))]))
}

/// Each stem stays open, and the usual limit of 1024 files is only for programs that use `select`.
fn allow_many_files() {
    // SAFETY: zeros are a valid `rlimit`, which outlives the calls.
    unsafe {
        let mut limit: libc::rlimit = std::mem::zeroed();
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        }
    }
}

fn clock(seconds: u64) -> String {
    format!("{}:{:02}", seconds / 60, seconds % 60)
}

/// The meters, each line after a line break, if there is a terminal to show them.
fn drawn(desk: &Desk) -> String {
    if !stderr().is_terminal() {
        return String::new();
    }
    let (height, width) = console::Term::stderr().size();
    let lines = desk.meters().draw(usize::from(width).saturating_sub(1), usize::from(height).saturating_sub(2));
    lines.iter().flat_map(|line| ["\n", line]).collect()
}

fn warnings(meters: &Meters) -> impl Iterator<Item = String> {
    let faults = meters.channels.iter().filter(|it| it.faults > 0).map(|Meter { number, faults, .. }| {
        format!("channel {number} had {faults} samples that were NaN, infinite or above +100 dB; they were silenced")
    });
    let buses = meters.buses.iter().map(|it| (format!("bus {}", it.number), it.highest));
    let outputs = [("the main mix".into(), meters.main.highest)].into_iter().chain(buses);
    faults.chain(outputs.filter(|it| it.1 > 0.0).map(|(name, peak)| format!("{name} peaked at {peak:+.1} dB")))
}

/// JSON has no infinity, so the peak of silence is null.
fn to_json(Meters { channels, buses, main }: &Meters) -> Value {
    let channel = |it: &Meter| json!({"number": it.number, "name": it.name, "peak": it.highest, "faults": it.faults});
    let bus = |it: &Meter| json!({"number": it.number, "name": it.name, "peak": it.highest});
    let (channels, buses): (Value, Value) = (channels.iter().map(channel).collect(), buses.iter().map(bus).collect());
    json!({"channels": channels, "buses": buses, "main": {"peak": main.highest}})
}
