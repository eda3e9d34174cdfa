//! Connects a console's stems, ports, test signals and outputs to a stream.

use std::ops::Range;

use anyhow::Result;
use loopcast_formats::wav::{Encoding, USUAL_RATE};
use loopcast_stream::jack::{Jack, Port};
use loopcast_stream::{Direction, Extent, Route, Setup};

use crate::console::{Console, Output, Place, Placed};
use crate::layout::Layout;
use crate::oscillator::{Oscillator, TestSignal};
use crate::settings::output_of;

/// A JACK port that the console asks for.
struct Wanted<'a> {
    direction: Direction,
    port: Port,
    place: &'a Place,
}

/// Gives whether the console has any ports.
pub fn wire(console: &Console, layout: &Layout, setup: &mut Setup) -> Result<bool> {
    let (input, output) = (setup.position("in")?, setup.position("out")?);
    setup.signal(input, Direction::In, Extent::Declared, "the console")?;
    setup.signal(output, Direction::Out, Extent::Declared, "the console")?;
    if let Some(rate) = &console.rate {
        setup.set_rate(rate.value as usize, &console.origin(&rate.place))?;
    }
    if let Some(block) = &console.block {
        setup.set_frames(block.value, &console.origin(&block.place))?;
    }
    for stem in &layout.stems {
        let named = setup.set_rate(stem.rate, &stem.path.display().to_string());
        let read = named.and_then(|()| setup.read_wav(input, &stem.path, Route::Pairs(stem.pairs.clone())));
        read.map_err(|error| console.fault(&stem.place, error))?;
    }

    let mut ports = Vec::new();
    for it in &layout.ports {
        let port = Port { name: it.name.clone(), channel: it.element, connect: it.peer.iter().cloned().collect() };
        ports.push(Wanted { direction: Direction::In, port, place: &it.place });
    }
    let buses = console.buses.iter().map(|(&number, bus)| {
        let width = 1 + usize::from(bus.stereo.is_some());
        (format!("bus{number}"), output_of(number)..output_of(number) + width, &bus.outputs)
    });
    for (name, columns, outputs) in [("main".into(), 0..2, &console.main)].into_iter().chain(buses) {
        for Placed { value, place } in outputs {
            let Output::File { path, bits } = value else { continue };
            let encoding = [(16, Encoding::I16), (24, Encoding::I24)].into_iter().find(|it| it.0 == *bits);
            let route = Route::Pairs(columns.clone().enumerate().collect());
            let written = setup.write_file(output, path, route, Some(encoding.map_or(Encoding::F32, |it| it.1)));
            written.map_err(|error| console.fault(place, error))?;
        }
        ports.extend(output_ports(console, &name, columns, outputs)?);
    }
    if console.main.is_empty() && console.buses.values().all(|bus| bus.outputs.is_empty()) {
        setup.note(r#"the mix is neither saved nor played; add `output = "mix.wav"` under [main]"#);
    }

    if let Some(first) = ports.first() {
        let (name, place) = console.client.as_ref().map_or(("loopcast", first.place), |it| (&it.value, &it.place));
        let mut jack = Jack::open(name).map_err(|error| console.fault(place, error))?;
        for Wanted { direction, port, place } in &ports {
            let position = if *direction == Direction::In { input } else { output };
            jack.add(position, *direction, port).map_err(|error| console.fault(place, error))?;
        }
        jack.drive(setup, &console.origin(first.place))?;
    }
    if !layout.tests.is_empty() {
        let rate = setup.rate().unwrap_or(USUAL_RATE) as f64;
        if layout.tests.iter().any(|test| matches!(test.1, TestSignal::Tone(hertz) if hertz >= rate / 2.0)) {
            setup.note(format!("a rate of {rate} Hz carries only tones below {} Hz; a test tone is not", rate / 2.0));
        }
        let mut oscillator = Oscillator::new(layout.tests.clone(), rate);
        setup.fill_with(input, move |mut signal| {
            let width = signal.layout.channels;
            oscillator.fill(signal.numbers(), width);
        })?;
    }
    Ok(!ports.is_empty())
}

/// A port for each side, if any output is one. Those to connect to go to the sides in turn.
fn output_ports<'a>(
    console: &Console,
    name: &str,
    columns: Range<usize>,
    outputs: &'a [Placed<Output>],
) -> Result<Vec<Wanted<'a>>> {
    let as_port =
        |it: &'a Placed<Output>| if let Output::Port(peer) = &it.value { Some((peer, &it.place)) } else { None };
    let Some((_, first)) = outputs.iter().find_map(as_port) else { return Ok(Vec::new()) };
    let peers: Vec<_> =
        outputs.iter().filter_map(as_port).filter_map(|(peer, at)| Some((peer.as_ref()?, at))).collect();
    let sides = if columns.len() == 2 { &["_left", "_right"][..] } else { &[""] };
    if !peers.len().is_multiple_of(sides.len()) {
        return Err(console.fault(first, "this output is stereo, so list its ports in pairs: left, then right"));
    }
    let side = |(side, channel): (usize, usize)| {
        let connect = peers.iter().skip(side).step_by(sides.len()).map(|it| it.0.clone()).collect();
        let port = Port { name: format!("{name}{}", sides[side]), channel, connect };
        Wanted { direction: Direction::Out, port, place: peers.get(side).map_or(first, |it| it.1) }
    };
    Ok(columns.enumerate().map(side).collect())
}
