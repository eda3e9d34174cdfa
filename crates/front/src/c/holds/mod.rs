//! Lets data stay on a device from one loop nest to the next.
//!
//! A nest brings its data home when it ends, unless its thread is in a *hold*. To *settle* is to bring all data home
//! and end the hold. The rewritten code holds before a nest, and settles before whatever may touch memory, so only code
//! that is known here ever runs in a hold. A function that is called in one may return in one; any other settles first.
//!
//! `effects` finds what each part of a function does to memory, and `flow` places the calls that `spelling` writes.

mod effects;
mod flow;
mod spelling;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::outline;
use super::tokens::Span;
use super::typing::Program;
use effects::{Effects, Finder};

pub use spelling::{HOLD, SETTLE};

/// What to add to the source.
#[derive(Default)]
pub struct Holds {
    /// Code to put right after the token before a numbered one, in order.
    pub insertions: Vec<(usize, String)>,
    /// The nests that run in a hold, by their first tokens, each with what must run before a `return` out of it.
    pub nests: HashMap<usize, String>,
}

/// Places holds around the nests that have these spans, in source order.
pub fn place(program: &mut Program, nests: &[Span]) -> Holds {
    let functions = candidates(program, nests);
    let mut finder = Finder::new(program, nests);
    let effects: BTreeMap<_, _> = functions.iter().filter_map(|name| Some((&name[..], finder.of(name)?))).collect();

    // A lone nest gains nothing from a hold of its own, but passes on its caller's.
    let mut waiting: Vec<&Effects> = effects.values().map(|it| &**it).filter(|it| it.launches_again).collect();
    let mut called = BTreeSet::new();
    while let Some(caller) = waiting.pop() {
        waiting.extend(caller.callees().filter(|name| called.insert(*name)).map(|name| &*effects[name]));
    }
    let mut holds = Holds::default();
    for (name, effects) in effects.iter().filter(|(name, it)| it.launches_again || called.contains(*name)) {
        flow::place(program, effects, called.contains(name), &mut holds);
    }
    holds
}

/// The functions that have one of the nests, or name a function that does, however indirectly.
fn candidates(program: &mut Program, nests: &[Span]) -> BTreeSet<String> {
    let unit = program.unit;
    let (mut waiting, mut users) = (Vec::new(), HashMap::<&str, Vec<String>>::new());
    for definition in unit.definitions() {
        // Where recursion cuts typing short depends on the order, which must be the one that the nests were made in.
        drop(outline::body_with_loops(program, &definition.name));
        let span = unit.items.spans[unit.items.names[&definition.name].item];
        let words = span.range().filter(|&at| unit.tokens.is_word(at)).map(|at| unit.tokens.word(at));
        for word in words.collect::<BTreeSet<_>>() {
            users.entry(word).or_default().push(definition.name.clone());
        }
        if nests.iter().any(|nest| span.range().contains(&nest.start)) {
            waiting.push(definition.name);
        }
    }
    let mut found = BTreeSet::new();
    while let Some(name) = waiting.pop() {
        waiting.extend(users.remove(&name[..]).unwrap_or_default());
        found.insert(name);
    }
    found
}
