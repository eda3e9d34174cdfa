//! What OSC messages mean. An address is a key's path in the console file, such as `/channel/3/eq/2/gain`.

use loopcast_stream::osc::Message;

use crate::BUSES;
use crate::console::{Console, range};
use crate::controls::{Control, Given, Owner};

/// The channels that a number, a range, a name or `all` stands for.
fn channels(console: &Console, word: &str) -> Result<Vec<Owner>, String> {
    let numbers = range(word);
    let meant = console.channels.iter().filter(|(number, channel)| match &numbers {
        Some(numbers) => numbers.contains(number),
        None => word == "all" || channel.name.as_deref() == Some(word),
    });
    let owners: Vec<_> = meant.map(|(&number, _)| Owner::Channel(number)).collect();
    if owners.is_empty() { Err(format!("there is no channel `{}`", word.escape_debug())) } else { Ok(owners) }
}

fn buses(console: &Console, word: &str) -> Result<Vec<Owner>, String> {
    let several = if word == "all" { Some(1..=BUSES) } else { range(word).filter(|it| it.start() < it.end()) };
    match several.filter(|it| *it.start() >= 1 && *it.end() <= BUSES) {
        Some(numbers) => Ok(numbers.filter(|bus| !console.is_stereo(bus - 1)).map(Owner::Bus).collect()),
        None => Ok(vec![Owner::Bus(console.bus(word)?)]),
    }
}

/// Whose control a message sets, which one, and to what.
pub fn meaning(console: &Console, message: &Message) -> Result<(Vec<Owner>, Control, Vec<f64>), String> {
    let words: Vec<_> = message.address.split('/').skip(1).collect();
    let (owners, path) = match &words[..] {
        ["channel", which, path @ ..] => (channels(console, which)?, path),
        ["bus", which, path @ ..] => (buses(console, which)?, path),
        ["main", path @ ..] => (vec![Owner::Main], path),
        _ => return Err("an address begins with /channel/N, /bus/N or /main".into()),
    };
    let owner = *owners.first().ok_or("it names no bus")?;
    let control = Control::named(owner, path, |word| console.bus(word)).map_err(|bad| bad.message)?;
    let given = match (&message.texts[..], &message.values[..]) {
        ([], values) => Given::Numbers(values.iter().map(|value| value.as_f64()).collect()),
        ([word], []) => Given::Word(word.clone()),
        _ => return Err("it takes numbers or one string".into()),
    };
    let numbers = control.accept(&given).map_err(|wanted| format!("it must be {wanted}, not {given}"))?;
    Ok((owners, control, numbers))
}
