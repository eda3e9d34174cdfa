//! Finding things by name or index, and saying what might have been meant.

use std::collections::HashMap;

use crate::Error;
use crate::tokens::{Kind, Place, Token};
use crate::tree::Field;

/// Longer names are cut in messages, and not compared for likeness.
const MOST_LETTERS: usize = 60;
const MOST_LISTED: usize = 30;

/// Things of one kind, in the file's order. Two may have the same name as long as nothing refers to it.
pub struct Table<'a, T> {
    kind: &'static str,
    pub entries: Vec<Entry<'a, T>>,
    by_name: HashMap<&'a str, Vec<usize>>,
}

pub struct Entry<'a, T> {
    pub name: Option<&'a str>,
    line: usize,
    pub value: T,
}

impl<'a, T> Table<'a, T> {
    pub fn new(kind: &'static str) -> Self {
        Table { kind, entries: Vec::new(), by_name: HashMap::new() }
    }

    pub fn add(&mut self, block: &Field<'a>, value: T) {
        let name = block.text("name");
        if let Some(name) = name {
            self.by_name.entry(name).or_default().push(self.entries.len());
        }
        self.entries.push(Entry { name, line: block.place.line, value });
    }

    pub fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// What a string or a number in the file refers to.
    pub fn get(&self, reference: &Token) -> Result<&T, Error> {
        Ok(&self.entries[self.position(reference)?].value)
    }

    pub fn position(&self, reference: &Token) -> Result<usize, Error> {
        match (reference.kind, reference.count()) {
            (Kind::Number(_), Some(index)) => self.at(index as usize, reference.place).map(|_| index as usize),
            _ => self.named(reference.text, reference.place),
        }
    }

    pub fn at(&self, index: usize, place: Place) -> Result<&T, Error> {
        let Some(entry) = self.entries.get(index) else {
            let known = match self.entries.len() {
                0 => "none is declared".into(),
                count => format!("the last is {}", count - 1),
            };
            return Err(place.error(format!("there is no {} {index}; {known}", self.kind)));
        };
        Ok(&entry.value)
    }

    pub fn named(&self, name: &str, place: Place) -> Result<usize, Error> {
        let problem = match self.by_name.get(name).map(Vec::as_slice) {
            Some(&[index]) => return Ok(index),
            Some(&[first, second, ..]) => {
                let (first, second) = (self.entries[first].line, self.entries[second].line);
                format!("the {} {} is ambiguous: lines {first} and {second} both declare one", self.kind, quote(name))
            }
            _ => {
                let known = self.entries.iter().filter_map(|entry| entry.name);
                format!("unknown {} {}; {}", self.kind, quote(name), suggest(name, known))
            }
        };
        Err(place.error(problem))
    }
}

/// Text from the file, made fit for a terminal.
pub fn quote(text: &str) -> String {
    let mut letters = text.chars().map(|letter| if letter.is_control() { ' ' } else { letter });
    let shown: String = letters.by_ref().take(MOST_LETTERS).collect();
    format!("`{shown}{}`", if letters.next().is_some() { "..." } else { "" })
}

/// Offers the name that was probably meant, or else lists them.
pub fn suggest<'a>(typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let nearest = (known.clone())
        .filter(|name| name.len().max(typed.len()) <= MOST_LETTERS)
        .map(|name| (strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase()), name))
        .min_by_key(|&(distance, _)| distance);
    if let Some((_, name)) = nearest.filter(|&(distance, _)| distance <= ((typed.len() + 1) / 3).min(3)) {
        return format!("did you mean {}?", quote(name));
    }
    let listed: Vec<_> = known.clone().take(MOST_LISTED).map(quote).collect();
    match known.count() - listed.len() {
        _ if listed.is_empty() => "the file names none".into(),
        0 => format!("known are {}", listed.join(", ")),
        more => format!("known are {} and {more} more", listed.join(", ")),
    }
}
