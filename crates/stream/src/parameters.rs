//! Values that other threads change while blocks run.

use std::sync::{Arc, Mutex};

use loopcast_compiler::{Leaf, Parameter, Shape};
use loopcast_formats::Value;
use loopcast_formats::number::{element_of, misfit};

use crate::engine::Engine;
use crate::error::refuse;
use crate::triple::{self, End};
use crate::{Result, lock};

/// A stream's parameters. Writers take turns among themselves, and never hold up a block.
#[derive(Clone)]
pub struct Parameters(Arc<Shared>);

struct Shared {
    entries: Vec<Entry>,
    /// The newest values, and the way to the blocks.
    giver: Mutex<(Vec<Versioned>, End<Vec<Versioned>>)>,
}

struct Entry {
    parameter: Parameter,
    leaves: Vec<Leaf>,
    element_bytes: usize,
    /// With a last dimension for the numbers of a struct; or why it cannot be changed.
    shape: std::result::Result<Vec<usize>, &'static str>,
}

/// Only what has a new version is copied, so a large table costs nothing while a gain moves.
#[derive(Clone, Default)]
struct Versioned {
    version: u64,
    bytes: Vec<u8>,
}

/// A parameter's shape and first value, or why it cannot be changed.
pub(crate) type First = std::result::Result<(Vec<usize>, Vec<u8>), &'static str>;

/// The blocks' end.
pub(crate) struct Taker {
    end: End<Vec<Versioned>>,
    /// By position, the version that the engine has, and whether it is a number.
    applied: Vec<(u64, bool)>,
}

/// Changes that take effect together.
pub struct Change<'a> {
    parameters: &'a Parameters,
    current: &'a [Versioned],
    staged: Vec<Option<Vec<u8>>>,
}

pub(crate) fn pair(declared: &[Parameter], firsts: Vec<First>) -> (Parameters, Taker) {
    let (mut entries, mut values) = (Vec::new(), Vec::new());
    for (parameter, first) in declared.iter().zip(firsts) {
        let (element, shape) =
            (element_of(parameter), first.as_ref().map(|(shape, _)| shape.clone()).map_err(|why| *why));
        entries.push(Entry {
            parameter: parameter.clone(),
            leaves: element.leaves(),
            element_bytes: element.bytes(),
            shape,
        });
        values.push(Versioned { version: 0, bytes: first.unwrap_or_default().1 });
    }
    let (giver, end) = triple::pair(&values);
    let applied = declared.iter().map(|parameter| (0, parameter.shape == Shape::Number)).collect();
    (Parameters(Arc::new(Shared { entries, giver: Mutex::new((values, giver)) })), Taker { end, applied })
}

impl Parameters {
    /// The position of the function's parameter of this name.
    pub fn position(&self, name: &str) -> Result<usize> {
        crate::setup::position_among(self.0.entries.iter().map(|entry| &entry.parameter), name)
    }

    /// The function's parameter at a position.
    pub fn declared(&self, position: usize) -> &Parameter {
        &self.0.entries[position].parameter
    }

    /// The shape of a parameter's numbers. It fails unless they can be changed.
    pub fn shape(&self, position: usize) -> Result<&[usize]> {
        match &self.0.entries[position] {
            Entry { shape: Ok(shape), .. } => Ok(shape),
            Entry { shape: Err(why), parameter, .. } => refuse!("`{}` cannot be changed, since {why}", parameter.name),
        }
    }

    /// Makes changes that a block sees all or none of. If `make` fails, nothing changes.
    pub fn change<E>(
        &self,
        make: impl FnOnce(&mut Change) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let (current, giver) = &mut *lock(&self.0.giver);
        let mut change = Change { parameters: self, current, staged: vec![None; current.len()] };
        make(&mut change)?;
        let staged = change.staged;
        for ((current, staged), held) in current.iter_mut().zip(staged).zip(giver.held()) {
            if let Some(bytes) = staged {
                *current = Versioned { version: current.version + 1, bytes };
            }
            if held.version != current.version {
                held.version = current.version;
                held.bytes.copy_from_slice(&current.bytes);
            }
        }
        giver.give();
        Ok(())
    }
}

impl Change<'_> {
    /// A parameter's bytes, to change at will. A number is in the first of eight.
    pub fn bytes(&mut self, position: usize) -> Result<&mut [u8]> {
        self.parameters.shape(position)?;
        Ok(self.staged[position].get_or_insert_with(|| self.current[position].bytes.clone()))
    }

    /// Sets a parameter's numbers, from the one at `first` on.
    pub fn set(&mut self, position: usize, first: usize, values: impl IntoIterator<Item = Value>) -> Result<()> {
        let Entry { parameter: Parameter { name, .. }, leaves, element_bytes, .. } =
            &self.parameters.0.entries[position];
        let count: usize = self.parameters.shape(position)?.iter().product();
        let bytes = self.bytes(position)?;
        for (offset, value) in values.into_iter().enumerate() {
            let number = first.saturating_add(offset);
            if number >= count {
                refuse!("`{name}` has no number {number}, since it has only {count}");
            }
            let leaf = &leaves[number % leaves.len()];
            if !value.store(leaf.scalar, &mut bytes[number / leaves.len() * element_bytes + leaf.offset..]) {
                refuse!("`{name}` is given {}", misfit(value, leaf.scalar));
            }
        }
        Ok(())
    }
}

impl Taker {
    /// Copies what has changed into the engine.
    pub fn apply(&mut self, engine: &mut Engine) {
        if !self.end.take() {
            return;
        }
        for (position, (newest, (version, is_number))) in self.end.held().iter().zip(&mut self.applied).enumerate() {
            if std::mem::replace(version, newest.version) == newest.version {
                continue;
            }
            match newest.bytes.first_chunk().filter(|_| *is_number) {
                Some(&number) => engine.set_number(position, number),
                None => engine.array(position, 0).copy_from_slice(&newest.bytes),
            }
        }
    }
}
