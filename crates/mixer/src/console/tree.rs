//! A TOML document as a tree in which every key and value knows its place.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::controls::{Given, unknown_key};

/// Bytes of the console file.
pub type Place = Range<usize>;

/// What is wrong, and where.
#[derive(Debug)]
pub struct Fault {
    pub place: Place,
    pub message: String,
}

pub type Outcome<T> = Result<T, Fault>;

pub fn fault<T>(place: &Place, message: impl Into<String>) -> Outcome<T> {
    Err(Fault { place: place.clone(), message: message.into() })
}

/// A key and its value. The members of a list have the keys 1, 2, and so on.
pub struct Node {
    pub key: String,
    pub key_place: Place,
    pub place: Place,
    pub value: Value,
}

pub enum Value {
    Leaf(Given),
    List(Vec<Node>),
    Table(Vec<Node>),
}

pub fn parse(text: &str) -> Outcome<Node> {
    match DeTable::parse(text) {
        Ok(table) => Ok(Node { key: String::new(), key_place: 0..0, place: 0..0, value: members(table.get_ref())? }),
        Err(error) => fault(&error.span().unwrap_or(0..0), format!("this is not TOML: {}", error.message())),
    }
}

fn members(table: &DeTable) -> Outcome<Value> {
    let nodes = table.iter().map(|(key, value)| node(key.get_ref().to_string(), key.span(), value));
    let mut nodes = nodes.collect::<Outcome<Vec<_>>>()?;
    nodes.sort_by_key(|node| node.key_place.start);
    Ok(Value::Table(nodes))
}

fn node(key: String, key_place: Place, value: &Spanned<DeValue>) -> Outcome<Node> {
    let place = value.span();
    let number = |number: Option<f64>| match number {
        Some(number) => Ok(Value::Leaf(Given::Numbers(vec![number]))),
        None => fault(&place, "this number is too large"),
    };
    let value = match value.get_ref() {
        DeValue::String(text) => Value::Leaf(Given::Word(text.to_string())),
        DeValue::Boolean(on) => Value::Leaf(Given::Switch(*on)),
        DeValue::Integer(it) => number(i64::from_str_radix(it.as_str(), it.radix()).ok().map(|it| it as f64))?,
        DeValue::Float(it) => number(it.as_str().parse().ok())?,
        DeValue::Datetime(_) => return fault(&place, "no key takes a date or a time"),
        DeValue::Table(table) => members(table)?,
        DeValue::Array(list) => {
            let nodes = list.iter().enumerate().map(|(at, it)| node((at + 1).to_string(), it.span(), it));
            Value::List(nodes.collect::<Outcome<_>>()?)
        }
    };
    Ok(Node { key, key_place, place, value })
}

impl Node {
    /// The members of a list or a table.
    pub fn members(&self) -> &[Node] {
        match &self.value {
            Value::List(nodes) | Value::Table(nodes) => nodes,
            Value::Leaf(_) => &[],
        }
    }

    pub fn member(&self, key: &str) -> Option<&Node> {
        self.members().iter().find(|node| node.key == key)
    }

    pub fn must_be<T>(&self, what: &str) -> Outcome<T> {
        let subject = if self.key_place == self.place { "this".into() } else { format!("`{}`", self.key) };
        let found = match &self.value {
            Value::Leaf(given) => given.to_string(),
            Value::List(_) => "a list".into(),
            Value::Table(_) => "a table".into(),
        };
        fault(&self.place, format!("{subject} must be {what}, not {found}"))
    }

    pub fn table(&self) -> Outcome<&[Node]> {
        if let Value::Table(nodes) = &self.value { Ok(nodes) } else { self.must_be("a table") }
    }

    /// Refuses a table that has any other key.
    pub fn only(&self, keys: &[&str]) -> Outcome<()> {
        let stranger = self.table()?.iter().find(|node| !keys.contains(&&*node.key));
        stranger.map_or(Ok(()), |node| fault(&node.key_place, unknown_key(&node.key, keys)))
    }

    /// The value of a key that a table must have. In place of the table there may be that value alone.
    pub fn chief(&self, key: &str) -> Outcome<&Node> {
        match (&self.value, self.member(key)) {
            (Value::Table(_), Some(node)) => Ok(node),
            (Value::Table(_), None) => fault(&self.place, format!("this needs the key `{key}`")),
            _ => Ok(self),
        }
    }

    pub fn text(&self) -> Outcome<&str> {
        match &self.value {
            Value::Leaf(Given::Word(text)) if !text.is_empty() => Ok(text),
            _ => self.must_be("some text in quotes"),
        }
    }

    pub fn switch(&self) -> Outcome<bool> {
        if let Value::Leaf(Given::Switch(on)) = self.value { Ok(on) } else { self.must_be("true or false") }
    }

    pub fn whole(&self, low: usize, high: usize) -> Outcome<usize> {
        match &self.value {
            Value::Leaf(Given::Numbers(it)) if it[0].fract() == 0.0 && (low as f64..=high as f64).contains(&it[0]) => {
                Ok(it[0] as usize)
            }
            _ => self.must_be(&format!("a whole number from {low} to {high}")),
        }
    }

    /// The numbers of lists within lists, in order.
    pub fn numbers(&self) -> Outcome<Vec<f64>> {
        match &self.value {
            Value::Leaf(Given::Numbers(numbers)) => Ok(numbers.clone()),
            Value::List(nodes) => Ok(nodes.iter().map(Self::numbers).collect::<Outcome<Vec<_>>>()?.concat()),
            _ => self.must_be("a number"),
        }
    }
}
