//! The names that are visible in a block.

use std::rc::Rc;

use loopcast_ir as ir;

use super::tree::ObjectId;
use super::types::Type;

#[derive(Clone, Debug)]
pub enum Symbol {
    Object(ObjectId),
    Typedef(Type),
    Constant(ir::Expr),
    /// With the type of its result.
    Function(Type),
    /// A struct, union or enum. Tags are apart from all other names.
    Tag(Type),
}

/// A persistent list, so that each loop can keep its own.
#[derive(Clone, Debug, Default)]
pub struct Scope(Option<Rc<Entry>>);

#[derive(Debug)]
pub struct Entry {
    name: String,
    pub symbol: Symbol,
    /// The token that declares it.
    pub at: usize,
    outer: Scope,
}

impl Scope {
    pub fn add(&mut self, name: &str, symbol: Symbol, at: usize) {
        self.0 = Some(Rc::new(Entry { name: name.to_owned(), symbol, at, outer: self.clone() }));
    }

    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.named(name).find(|entry| !matches!(entry.symbol, Symbol::Tag(_)))
    }

    pub fn find_tag(&self, name: &str) -> Option<Type> {
        self.named(name).find_map(|entry| if let Symbol::Tag(ty) = &entry.symbol { Some(ty.clone()) } else { None })
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        std::iter::successors(self.0.as_deref(), |entry| entry.outer.0.as_deref()).filter(move |it| it.name == name)
    }
}

impl Drop for Scope {
    /// Unlinks entries one by one, as recursion would overflow the stack on a long list.
    fn drop(&mut self) {
        while let Some(mut entry) = self.0.take().and_then(Rc::into_inner) {
            self.0 = entry.outer.0.take();
        }
    }
}
