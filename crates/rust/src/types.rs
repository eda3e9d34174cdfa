//! The types of numbers, and inferring those of literals.

use std::collections::HashMap;
use std::rc::Rc;

use loopcast_ir::Scalar;
use proc_macro2::Span;

use crate::text::{Outcome, refuse};

const NAMES: [&str; 13] =
    ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "isize", "usize"];

/// The type of a number or a `bool`, which may not be known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class(usize);

/// What memory holds.
#[derive(Clone, Debug)]
pub enum Stored {
    Number(Class),
    Array(Rc<Stored>, u64),
}

/// Sets of classes that are the same. The first are those of [`NAMES`].
pub struct Classes {
    /// For each, another of its set or itself; and the type that its set has if nothing else decides.
    entries: Vec<(usize, Scalar)>,
    by_place: HashMap<(usize, usize), Class>,
    /// Those that may still turn from integers into floats.
    open: Vec<usize>,
}

impl Class {
    pub const BOOL: Self = Self(0);
    pub const I32: Self = Self(3);
    pub const U8: Self = Self(5);
    pub const U32: Self = Self(7);
    pub const USIZE: Self = Self(12);

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().position(|it| *it == name).map(Self)
    }
}

impl Classes {
    pub fn new(pointer_bytes: u32) -> Self {
        use Scalar::*;
        let sizes = [true, false].map(|signed| Scalar::int(8 * pointer_bytes, signed));
        let known = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64].into_iter().chain(sizes);
        Self { entries: known.enumerate().collect(), by_place: HashMap::new(), open: Vec::new() }
    }

    /// That of a literal, whenever it is met.
    pub fn of_literal(&mut self, span: Span, usual: Scalar) -> Class {
        let (start, fresh) = (span.start(), Class(self.entries.len()));
        let class = *self.by_place.entry((start.line, start.column)).or_insert(fresh);
        self.entries.extend((class == fresh).then_some((fresh.0, usual)));
        class
    }

    /// That of a conversion, which can be any number.
    pub fn of_conversion(&mut self, span: Span, usual: Scalar) -> Class {
        let class = self.of_literal(span, usual);
        self.open.push(class.0);
        class
    }

    fn root(&self, Class(mut at): Class) -> usize {
        while self.entries[at].0 != at {
            at = self.entries[at].0;
        }
        at
    }

    pub fn is_settled(&self, class: Class) -> bool {
        self.root(class) < NAMES.len()
    }

    pub fn scalar(&self, class: Class) -> Scalar {
        self.entries[self.root(class)].1
    }

    pub fn name(&self, class: Class) -> &'static str {
        let root = self.root(class);
        NAMES[if root < NAMES.len() {
            root
        } else {
            self.entries.iter().position(|it| it.1 == self.entries[root].1).unwrap_or(0)
        }]
    }

    /// The integer type of the same width, with or without a sign.
    pub fn with_sign(&self, class: Class, is_signed: bool) -> Class {
        let rest = &self.name(class)[1..];
        Class::named(&format!("{}{rest}", if is_signed { 'i' } else { 'u' })).unwrap_or(class)
    }

    pub fn unify(&mut self, a: Class, b: Class, span: Span) -> Outcome<()> {
        let (a_root, b_root) = (self.root(a), self.root(b));
        let rank = |root: usize| (self.open.contains(&root), root);
        let (kept, lost) = if rank(a_root) <= rank(b_root) { (a_root, b_root) } else { (b_root, a_root) };
        let kind = |root: usize| (self.entries[root].1.is_int(), self.entries[root].1.is_float());
        if kept != lost && (lost < NAMES.len() || (kind(kept) != kind(lost) && !self.open.contains(&lost))) {
            return refuse(span, format!("it mixes `{}` and `{}`", self.name(a), self.name(b)));
        }
        self.entries[lost].0 = kept;
        Ok(())
    }

    pub fn unify_stored(&mut self, a: &Stored, b: &Stored, span: Span) -> Outcome<()> {
        match (a, b) {
            (Stored::Number(a), Stored::Number(b)) => self.unify(*a, *b, span),
            (Stored::Array(a, length), Stored::Array(b, other)) if length == other => self.unify_stored(a, b, span),
            _ => refuse(span, "it mixes arrays of different shapes"),
        }
    }

    pub fn bytes(&self, stored: &Stored) -> u64 {
        u64::from(self.scalar(stored.number()).bits().div_ceil(8)).saturating_mul(stored.numbers())
    }
}

impl Stored {
    /// The type of its numbers.
    pub fn number(&self) -> Class {
        match self {
            Self::Number(class) => *class,
            Self::Array(inner, _) => inner.number(),
        }
    }

    /// How many it has.
    pub fn numbers(&self) -> u64 {
        if let Self::Array(inner, length) = self { inner.numbers().saturating_mul(*length) } else { 1 }
    }
}
