//! Ports for `NAME=jack:PATTERN`: one for each channel, connected to those that the pattern matches.

use super::{Jack, Port};
use crate::{Direction, Error, Extent, Named, Result, Setup};

/// Makes one client for all the bindings, and has it be the clock.
pub fn connect(setup: &mut Setup, bindings: &[(&Named, &str)]) -> Result<()> {
    let origin_of = |setup: &Setup, named: &Named| format!("{}={}", setup.parameter(named.position).name, named.text);
    let Some((first, _)) = bindings.first() else { return Ok(()) };
    let mut jack = Jack::open("loopcast")?;
    let mut bindings = bindings.to_vec();
    // The ports that a source matches may settle how many channels a sink has.
    bindings.sort_by_key(|(named, pattern)| (pattern.is_empty(), named.direction == Direction::Out));
    for (index, &(named, pattern)) in bindings.iter().enumerate() {
        let (&Named { position, direction, .. }, origin) = (named, origin_of(setup, named));
        setup.ensure_sound(position, &origin)?;
        let peers = peers(&jack, pattern, direction).map_err(|why| Error::Signal(format!("{origin}: {why}")))?;
        let count = match setup.channels(position)? {
            Some(count) => count,
            // Nothing tells such a function how many channels it has.
            None if setup.is_bare(position) && setup.position("channels").is_err() => setup.source_channels(),
            None if peers.is_empty() => {
                let text = &setup.parameter(position).text;
                return Err(Error::Usage(format!(
                    "{origin}: give the sizes of `{text}`, or a pattern that matches its ports"
                )));
            }
            None => peers.len(),
        };
        setup.signal(position, direction, Extent::Channels(count), &origin)?;
        let (senders, takers) = if direction == Direction::In { (peers.len(), count) } else { (count, peers.len()) };
        if senders != takers && senders != 1 && !peers.is_empty() {
            let (ports, connected) = (peers.len(), senders.min(takers));
            setup.note(format!(
                "{origin} matches {ports} ports, for {count} channels; only the first {connected} are connected"
            ));
        }
        // An array may be bound twice, and its ports need names of their own.
        let earlier = bindings[..index].iter().filter(|(other, _)| other.position == position).count();
        let name = &setup.parameter(position).name;
        let name = if earlier == 0 { name.clone() } else { format!("{name}{}", earlier + 1) };
        let port = |channel: usize| {
            let connect = if senders == 1 { peers.clone() } else { peers.get(channel).cloned().into_iter().collect() };
            Port { name: format!("{name}_{}", channel + 1), channel, connect }
        };
        (0..count).try_for_each(|channel| jack.add(position, direction, &port(channel)))?;
    }
    let origin = origin_of(setup, first);
    jack.drive(setup, &origin)
}

/// A port's whole name stands for that port alone, though as an expression `capture_1` matches `capture_10` too.
fn peers(jack: &Jack, pattern: &str, direction: Direction) -> std::result::Result<Vec<String>, String> {
    if pattern.is_empty() {
        return Ok(Vec::new());
    }
    if jack.client.is_peer(pattern, direction)? == Some(true) {
        return Ok(vec![pattern.into()]);
    }
    let found = jack.client.peers(pattern, direction)?;
    if found.is_empty() { Err(jack.no_port(&format!("matches `{pattern}`"), direction)) } else { Ok(found) }
}
