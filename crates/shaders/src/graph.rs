//! A shader as a graph of values. Equal nodes are one node, and only what the outputs need is ever printed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Surface;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Float,
    Bool,
    /// Four floats from 0 to 255.
    Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// The bits of a float that is the same in every call.
    Literal(u32),
    Truth(bool),
    /// The bits of a float that the host knows, and a hash of how it knows. Values that are equal by chance stay apart, so
    /// that the text does not depend on it.
    Uniform(u32, u64),
    /// GLSL, in which `$0`, `$1` and so on stand for the operands.
    Apply(Type, &'static str, Vec<Id>),
    /// The texel at a column and a row.
    Fetch(Surface, Id, Id),
    /// A slot of a loop, at the start of a trip.
    Carried(usize, usize),
    /// The same slot, after the loop.
    Final(usize, usize),
}

/// A value that a loop carries from trip to trip.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub first: Id,
    pub next: Id,
    /// Its range, if it is an integer.
    pub range: Option<(i128, i128)>,
}

/// Loops are never nested. Slot 0 says whether there is another trip.
#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub slots: BTreeMap<usize, Slot>,
    /// No fragment makes more trips, if that is known.
    pub most_trips: Option<u128>,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<(Node, Type)>,
    ids: FxHashMap<Node, Id>,
    pub loops: Vec<Loop>,
    /// For each sum of whole numbers, the total size of its terms, and of theirs if they are sums too.
    pub sums: FxHashMap<Id, i128>,
}

impl std::ops::Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize].0
    }
}

/// A hash that says where a uniform comes from.
pub fn provenance(parts: impl std::hash::Hash) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, parts)
}

impl Graph {
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn type_of(&self, id: Id) -> Type {
        self.nodes[id.0 as usize].1
    }

    pub fn add(&mut self, node: Node, ty: Type) -> Id {
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push((node.clone(), ty));
            Id(self.nodes.len() as u32 - 1)
        })
    }

    pub fn float(&mut self, text: &'static str, operands: impl Into<Vec<Id>>) -> Id {
        self.add(Node::Apply(Type::Float, text, operands.into()), Type::Float)
    }

    pub fn test(&mut self, text: &'static str, operands: impl Into<Vec<Id>>) -> Id {
        self.add(Node::Apply(Type::Bool, text, operands.into()), Type::Bool)
    }

    pub fn bytes(&mut self, text: &'static str, operands: impl Into<Vec<Id>>) -> Id {
        self.add(Node::Apply(Type::Bytes, text, operands.into()), Type::Bytes)
    }

    /// GLSL has no spelling for infinities and NaNs.
    pub fn literal(&mut self, value: f32) -> Id {
        if value.is_finite() { self.add(Node::Literal(value.to_bits()), Type::Float) } else { self.uniform(value, 0) }
    }

    pub fn uniform(&mut self, value: f32, provenance: u64) -> Id {
        self.add(Node::Uniform(value.to_bits(), provenance), Type::Float)
    }

    pub fn truth(&mut self, value: bool) -> Id {
        self.add(Node::Truth(value), Type::Bool)
    }

    pub fn as_truth(&self, id: Id) -> Option<bool> {
        if let Node::Truth(value) = self[id] { Some(value) } else { None }
    }

    pub fn not(&mut self, a: Id) -> Id {
        match &self[a] {
            Node::Truth(value) => self.truth(!value),
            Node::Apply(_, "!$0", operands) => operands[0],
            _ => self.test("!$0", [a]),
        }
    }

    fn are_opposite(&self, a: Id, b: Id) -> bool {
        [(a, b), (b, a)].iter().any(|&(a, b)| matches!(&self[a], Node::Apply(_, "!$0", it) if it[0] == b))
    }

    /// `and` if what decides it is false, `or` if it is true.
    fn connect(&mut self, a: Id, b: Id, decisive: bool) -> Id {
        match (self.as_truth(a), self.as_truth(b)) {
            (Some(value), _) => [b, a][usize::from(value == decisive)],
            (_, Some(value)) => [a, b][usize::from(value == decisive)],
            _ if a == b => a,
            _ if self.are_opposite(a, b) => self.truth(decisive),
            _ => self.test(if decisive { "$0 || $1" } else { "$0 && $1" }, [a, b]),
        }
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        self.connect(a, b, false)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        self.connect(a, b, true)
    }

    /// The value that is not chosen may be anything, even a NaN.
    pub fn select(&mut self, condition: Id, if_true: Id, if_false: Id) -> Id {
        match (self.as_truth(condition), self.as_truth(if_true), self.as_truth(if_false)) {
            (Some(holds), ..) => [if_false, if_true][usize::from(holds)],
            _ if if_true == if_false => if_true,
            (_, Some(true), _) => self.or(condition, if_false),
            (_, _, Some(false)) => self.and(condition, if_true),
            _ => {
                let ty = self.type_of(if_true);
                self.add(Node::Apply(ty, "$0 ? $1 : $2", vec![condition, if_true, if_false]), ty)
            }
        }
    }
}
