//! Turns the tree of a console file into a [`Console`].

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use super::numbering::{Member, range};
use super::tree::{Fault, Node, Outcome, Value, fault};
use super::{Channel, Console, Input, Insert, Output, Part, Placed};
use crate::controls::{Control, Given, Owner, ordinal};
use crate::oscillator::TestSignal;
use crate::{BANDS, BUSES, INPUTS, MOST_CHANNELS};

const VERSION: usize = 1;
const KEYS: &[&str] = &["version", "rate", "block", "client", "path", "channel", "bus", "main"];

fn placed<T>(node: &Node, value: T) -> Placed<T> {
    Placed { value, place: node.place.clone() }
}

/// Each table of channels or buses with each of its members. Wider tables come first, so that narrower ones win.
fn tables<'a>(root: &'a Node, kind: &str, most: usize) -> Outcome<Vec<(Member, &'a Node)>> {
    let Some(parent) = root.member(kind) else { return Ok(Vec::new()) };
    let example = format!("[{kind}.1], [{kind}.1-8] or [{kind}.all]");
    if let Value::Leaf(_) = parent.value {
        return parent.must_be(&format!("tables such as {example}"));
    }
    let mut ranges = Vec::new();
    for node in parent.members().iter().filter(|node| node.key != "all") {
        match range(&node.key) {
            Some(it) if it.is_empty() => return fault(&node.key_place, "a range begins with its lower number"),
            Some(it) if *it.start() >= 1 && *it.end() <= most => ranges.push((it.collect::<Vec<_>>(), node)),
            Some(_) => return fault(&node.key_place, format!("the number of a {kind} must be from 1 to {most}")),
            None => return fault(&node.key_place, format!("a {kind} goes by its number, as in {example}")),
        }
    }
    if ranges.iter().map(|(numbers, _)| numbers.len()).sum::<usize>() > 64 * most {
        return fault(&parent.key_place, format!("on average, at most 64 tables may describe each of {most}"));
    }
    ranges.sort_by_key(|(numbers, _)| Reverse(numbers.len()));
    if let Some(all) = parent.member("all") {
        let numbers: BTreeSet<_> = ranges.iter().flat_map(|(numbers, _)| numbers).copied().collect();
        if numbers.is_empty() {
            return fault(&all.key_place, format!("`all` is those that other tables describe, such as [{kind}.1-8]"));
        }
        ranges.insert(0, (numbers.into_iter().collect(), all));
    }
    let mut found = Vec::new();
    for (numbers, node) in ranges {
        node.table()?;
        let count = numbers.len();
        found.extend(numbers.into_iter().zip(1..).map(|(number, index)| (Member { number, index, count }, node)));
    }
    Ok(found)
}

fn filled(node: &Node, member: Member) -> Outcome<String> {
    let text = node.text()?;
    if text.contains(char::is_control) {
        return fault(&node.place, "this holds a control character; in double quotes, a backslash is written \\\\");
    }
    member.fill(text).or_else(|message| fault(&node.place, message))
}

fn name(node: &Node, member: Member) -> Outcome<String> {
    let name = filled(node, member)?;
    if range(&name).is_some() || name == "all" {
        return fault(&node.place, format!("`{name}` cannot be a name, since it could mean numbers"));
    }
    Ok(name)
}

/// For `jack:` text, the port to connect to, if it names one.
fn port(text: &str) -> Option<Option<String>> {
    text.strip_prefix("jack:").map(|port| Some(port.to_string()).filter(|port| !port.is_empty()))
}

impl Console {
    pub(super) fn take(&mut self, root: &Node) -> Outcome<()> {
        let Some(version) = root.member("version") else {
            return fault(&root.place, format!("a console file must begin with `version = {VERSION}`"));
        };
        let number = version.whole(1, u32::MAX as usize).or_else(|_| version.must_be(&VERSION.to_string()))?;
        if number > VERSION {
            return fault(&version.place, format!("version {number} needs a newer loopcast; this one reads {VERSION}"));
        }
        root.only(KEYS)?;
        for node in root.members() {
            match &*node.key {
                "rate" => self.rate = Some(placed(node, node.whole(8000, 768_000)? as u32)),
                "block" => self.block = Some(placed(node, node.whole(1, 8192)?)),
                "client" => self.client = Some(placed(node, filled(node, Member::ALONE)?)),
                "path" => self.path = Some(placed(node, self.beside(&filled(node, Member::ALONE)?))),
                _ => {}
            }
        }
        self.take_buses(root)?;
        for node in root.member("main").map_or(Ok(&[][..]), Node::table)? {
            match &*node.key {
                "output" => self.main = self.outputs(node, Member::ALONE)?,
                _ => self.take_controls(Owner::Main, &[], node)?,
            }
        }
        for (member, table) in tables(root, "channel", MOST_CHANNELS)? {
            self.take_channel(member, table)?;
        }
        if self.channels.is_empty() {
            return fault(&root.place, "there are no channels; add a table such as [channel.1], with an `input`");
        }
        Ok(())
    }

    fn beside(&self, path: &str) -> PathBuf {
        self.file.parent().map_or_else(|| path.into(), |folder| folder.join(path))
    }

    fn take_buses(&mut self, root: &Node) -> Outcome<()> {
        let tables = tables(root, "bus", BUSES)?;
        for &(member, table) in &tables {
            let mut bus = self.buses.remove(&member.number).unwrap_or_default();
            for node in table.members() {
                match &*node.key {
                    "name" => bus.name = Some(name(node, member)?),
                    "stereo" => bus.stereo = node.switch()?.then(|| node.place.clone()),
                    "output" => bus.outputs = self.outputs(node, member)?,
                    _ => self.take_controls(Owner::Bus(member.number), &[], node)?,
                }
            }
            self.buses.insert(member.number, bus);
        }
        for (&number, bus) in &self.buses {
            let Some(place) = &bus.stereo else { continue };
            let why = if number == BUSES { "there is none" } else { "a table describes that one too" };
            if number == BUSES || self.buses.contains_key(&(number + 1)) {
                return fault(place, format!("stereo bus {number} takes the next bus for its right side, but {why}"));
            }
        }
        for (member, node) in tables.iter().rev().filter_map(|(member, table)| Some((member, table.member("name")?))) {
            let name = &self.buses[&member.number].name;
            if let Some((other, _)) = self.buses.range(..member.number).find(|(_, bus)| bus.name == *name) {
                return fault(&node.place, format!("buses {other} and {} have the same name", member.number));
            }
        }
        Ok(())
    }

    fn outputs(&self, node: &Node, member: Member) -> Outcome<Vec<Placed<Output>>> {
        let nodes = if let Value::List(nodes) = &node.value { &nodes[..] } else { std::slice::from_ref(node) };
        let output = |node: &Node| {
            if let Value::Table(_) = node.value {
                node.only(&["to", "bits"])?;
            }
            let to = node.chief("to")?;
            let text = filled(to, member)?;
            let bits = match node.member("bits") {
                Some(bits) if port(&text).is_some() || !text.to_ascii_lowercase().ends_with(".wav") => {
                    return fault(&bits.key_place, "only a WAV file has `bits`");
                }
                Some(bits) => match bits.whole(16, 32) {
                    Ok(count @ (16 | 24 | 32)) => count,
                    _ => return bits.must_be("16, 24 or 32"),
                },
                None => 32,
            };
            Ok(placed(to, port(&text).map_or_else(|| Output::File { path: self.beside(&text), bits }, Output::Port)))
        };
        nodes.iter().map(output).collect()
    }

    fn take_channel(&mut self, member: Member, table: &Node) -> Outcome<()> {
        let owner = Owner::Channel(member.number);
        let fresh = || Channel { place: table.key_place.clone(), ..Channel::default() };
        let mut channel = self.channels.remove(&member.number).unwrap_or_else(fresh);
        if let Some(node) = table.member("insert") {
            let is_off = matches!(node.value, Value::Leaf(Given::Switch(false)));
            let new = if is_off { None } else { Some(self.insert(node, member)?) };
            let old = std::mem::replace(&mut channel.insert, new);
            // What a wider table gave to another insert means nothing to this one.
            if channel.insert.as_ref().is_none_or(|new| old.is_some_and(|old| old.value != new.value)) {
                self.controls.reset(owner, |control| matches!(control, Control::Parameter(_)));
            }
        }
        for node in table.members() {
            match (&*node.key, &node.value) {
                ("name", _) => channel.name = Some(name(node, member)?),
                ("input", _) => self.take_inputs(&mut channel, member, node)?,
                ("insert", _) => {}
                ("eq", Value::List(_)) => {
                    self.controls.reset(owner, |control| control.band().is_some());
                    self.take_controls(owner, &[], node)?;
                }
                _ => self.take_controls(owner, &[], node)?,
            }
        }
        self.channels.insert(member.number, channel);
        Ok(())
    }

    fn insert(&self, node: &Node, member: Member) -> Outcome<Placed<Insert>> {
        if let Value::Table(_) = node.value {
            node.only(&["file", "function"])?;
        }
        let file = self.beside(&filled(node.chief("file")?, member)?);
        let function = node.member("function").map(|node| filled(node, member)).transpose()?;
        Ok(placed(node, Insert { file, function }))
    }

    /// One input or a list replaces what wider tables gave. Numbered keys change only those inputs.
    fn take_inputs(&mut self, channel: &mut Channel, member: Member, node: &Node) -> Outcome<()> {
        let owner = Owner::Channel(member.number);
        let is_numbered = matches!(&node.value, Value::Table(nodes) if nodes.iter().all(|it| range(&it.key).is_some()));
        if !is_numbered {
            channel.inputs.clear();
            self.controls.reset(owner, |control| matches!(control, Control::InputTrim(_) | Control::InputInvert(_)));
        }
        let is_one = !is_numbered && !matches!(node.value, Value::List(_));
        for input in if is_one { std::slice::from_ref(node) } else { node.members() } {
            let key = if is_one { "1" } else { &input.key };
            let number = ordinal(key, "input", INPUTS).or_else(|message| fault(&input.key_place, message))?;
            if let Value::Table(nodes) = &input.value {
                for it in nodes.iter().filter(|it| !["from", "channel"].contains(&&*it.key)) {
                    self.take_controls(owner, &[("input", node), (key, input)], it)?;
                }
                let is_new = !channel.inputs.contains_key(&number);
                if !is_new && input.member("from").or(input.member("channel")).is_none() {
                    continue;
                }
            }
            channel.inputs.insert(number, self.input(input, member)?);
        }
        Ok(())
    }

    fn input(&self, node: &Node, member: Member) -> Outcome<Placed<Input>> {
        let from = node.chief("from")?;
        let text = filled(from, member)?;
        let test = text.strip_prefix("test:").map(TestSignal::named).transpose();
        let test = test.or_else(|message| fault(&from.place, message))?.map(Input::Test);
        let other = test.or(port(&text).map(Input::Port));
        let is_shared = member.count > 1 && filled(from, Member { number: 0, index: 0, ..member })? == text;
        let part = match node.member("channel") {
            Some(channel) if other.is_some() => return fault(&channel.key_place, "only a file has a `channel`"),
            Some(channel) => Part::One(channel.whole(1, u16::MAX.into())?),
            None if is_shared => Part::Dealt { index: member.index, count: member.count },
            None => Part::All,
        };
        Ok(placed(from, other.unwrap_or_else(|| Input::File { path: self.beside(&text), part })))
    }

    /// Sets every control at or below a node. `above` is the way to it from the owner's table.
    fn take_controls(&mut self, owner: Owner, above: &[(&str, &Node)], node: &Node) -> Outcome<()> {
        let path = [above, &[(&*node.key, node)]].concat();
        let is_parameter = matches!(above, [("parameters", _)]);
        let given = match &node.value {
            Value::Leaf(given) => given.clone(),
            Value::List(_) if is_parameter => Given::Numbers(node.numbers()?),
            Value::List(nodes) | Value::Table(nodes) if !nodes.is_empty() => {
                return nodes.iter().try_for_each(|inner| self.take_controls(owner, &path, inner));
            }
            _ => match path[..] {
                [("eq" | "compressor" | "send" | "parameters", _)] => return Ok(()),
                [("eq", _), (band, _)] if ordinal(band, "band", BANDS).is_ok() => return Ok(()),
                _ => Given::Numbers(Vec::new()),
            },
        };
        let words: Vec<_> = path.iter().map(|step| step.0).collect();
        let control = Control::named(owner, &words, |word| self.bus(word))
            .map_err(|bad| Fault { place: path[bad.depth].1.key_place.clone(), message: bad.message })?;
        let numbers = control.accept(&given).or_else(|wanted| node.must_be(&wanted))?;
        self.places.insert((owner, control.clone()), node.place.clone());
        self.controls.set(owner, control, numbers);
        Ok(())
    }
}
