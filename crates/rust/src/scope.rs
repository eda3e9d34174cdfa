//! Finding the constants, functions and types that names stand for.

use std::rc::Rc;

use syn::{Attribute, Block, Expr, ImplItem, Item, Signature, Stmt, Type, UseTree, Visibility};

use crate::text::name_of;

/// Attributes that leave an item as it is written.
const INERT: [&str; 9] = ["allow", "cold", "deny", "doc", "expect", "inline", "must_use", "rustfmt", "warn"];

/// The items of a block, and of those around it up to its module.
#[derive(Clone, Default)]
pub struct Scope<'a>(Option<Rc<(Vec<&'a Item>, Scope<'a>)>>);

/// A function's definition.
#[derive(Clone)]
pub struct Found<'a> {
    pub signature: &'a Signature,
    pub block: &'a Block,
    pub scope: Scope<'a>,
    /// Whether it is `pub`, or a kernel.
    pub is_offered: bool,
    pub is_associated: bool,
}

pub enum Meaning<'a> {
    Constant(&'a Type, &'a Expr, Scope<'a>),
    Function(Found<'a>),
    Alias(&'a Type, Scope<'a>),
    /// The path that a `use` gives.
    Imported(Vec<String>),
    /// Something else, or what a macro or a `cfg` decides.
    Opaque,
}

fn is_kernel(attribute: &Attribute) -> bool {
    attribute.path().segments.last().is_some_and(|it| it.ident == "kernel")
}

fn are_inert(attributes: &[Attribute]) -> bool {
    attributes.iter().all(|it| {
        is_kernel(it) || it.path().segments.first().is_some_and(|it| INERT.iter().any(|name| it.ident == name))
    })
}

/// The path that a tree gives a name. `*` asks for any glob.
fn imported(tree: &UseTree, name: &str) -> Option<Vec<String>> {
    match tree {
        UseTree::Path(it) if matches!(&*it.tree, UseTree::Group(group) if it.ident == name && group.items.iter().any(|it| imported(it, "self").is_some())) => {
            Some(vec![name.into()])
        }
        UseTree::Path(it) => imported(&it.tree, name).map(|rest| [vec![name_of(&it.ident)], rest].concat()),
        UseTree::Name(it) => (name_of(&it.ident) == name).then(|| vec![name.into()]),
        UseTree::Rename(it) => (name_of(&it.rename) == name).then(|| vec![name_of(&it.ident)]),
        UseTree::Glob(_) => (name == "*").then(Vec::new),
        UseTree::Group(it) => it.items.iter().find_map(|tree| imported(tree, name)),
    }
}

impl<'a> Scope<'a> {
    fn with(&self, items: Vec<&'a Item>) -> Self {
        if items.is_empty() { self.clone() } else { Self(Some((items, self.clone()).into())) }
    }

    /// That inside a block.
    pub fn inside(&self, block: &'a Block) -> Self {
        self.with(
            block.stmts.iter().filter_map(|it| if let Stmt::Item(item) = it { Some(item) } else { None }).collect(),
        )
    }

    /// The functions of a file that have no `self`, outer ones first.
    pub fn functions_of(file: &'a syn::File) -> Vec<Found<'a>> {
        Self::default().with(file.items.iter().collect()).functions()
    }

    /// Those among its innermost items.
    fn functions(&self) -> Vec<Found<'a>> {
        let mut all = Vec::new();
        let mut add = |found: Found<'a>| {
            let inner = self.inside(found.block);
            let has_items = found.block.stmts.iter().any(|it| matches!(it, Stmt::Item(_)));
            all.extend(found.signature.receiver().is_none().then_some(found));
            all.extend(if has_items { inner.functions() } else { Vec::new() });
        };
        let mut in_modules = Vec::new();
        for item in self.0.iter().flat_map(|it| &it.0) {
            match item {
                Item::Fn(it) => add(self.found(&it.attrs, &it.vis, &it.sig, &it.block)),
                Item::Impl(block) => {
                    for it in
                        block.items.iter().filter_map(|it| if let ImplItem::Fn(it) = it { Some(it) } else { None })
                    {
                        // The parameters of the `impl` would hide items.
                        let found = Found { is_associated: true, ..self.found(&it.attrs, &it.vis, &it.sig, &it.block) };
                        add(if block.generics.params.is_empty() {
                            found
                        } else {
                            Found { scope: Self::default(), ..found }
                        });
                    }
                }
                Item::Mod(it) => in_modules
                    .extend(Self::default().with(it.content.iter().flat_map(|it| &it.1).collect()).functions()),
                _ => {}
            }
        }
        all.extend(in_modules);
        all
    }

    fn found(
        &self,
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &'a Signature,
        block: &'a Block,
    ) -> Found<'a> {
        let is_offered = !matches!(visibility, Visibility::Inherited) || attributes.iter().any(is_kernel);
        Found { signature, block, scope: self.clone(), is_offered, is_associated: false }
    }

    /// What a name means as a type, or else as a value. `None` if no item in sight has it.
    pub fn find(&self, name: &str, is_type: bool) -> Option<Meaning<'a>> {
        let (items, outer) = &**self.0.as_ref()?;
        let is_it = |identifier| name_of(identifier) == name;
        let meaning = |item: &&'a Item| {
            let (attributes, meaning) = match *item {
                Item::Const(it) if !is_type && is_it(&it.ident) => {
                    (&it.attrs, Meaning::Constant(&it.ty, &it.expr, self.clone()))
                }
                Item::Static(it) if !is_type && is_it(&it.ident) => match it.mutability {
                    syn::StaticMutability::None => (&it.attrs, Meaning::Constant(&it.ty, &it.expr, self.clone())),
                    _ => return Some(Meaning::Opaque),
                },
                Item::Fn(it) if !is_type && is_it(&it.sig.ident) => {
                    (&it.attrs, Meaning::Function(self.found(&it.attrs, &it.vis, &it.sig, &it.block)))
                }
                Item::Type(it) if is_type && is_it(&it.ident) => (&it.attrs, Meaning::Alias(&it.ty, self.clone())),
                Item::Use(it) => (&it.attrs, Meaning::Imported(imported(&it.tree, name)?)),
                Item::Struct(syn::ItemStruct { ident, .. }) | Item::Enum(syn::ItemEnum { ident, .. })
                    if is_it(ident) =>
                {
                    return Some(Meaning::Opaque);
                }
                _ => return None,
            };
            Some(if are_inert(attributes) { meaning } else { Meaning::Opaque })
        };
        let hides_outer = |item: &&Item| {
            matches!(item, Item::Macro(it) if it.ident.is_none())
                || matches!(item, Item::Use(it) if imported(&it.tree, "*").is_some())
        };
        items.iter().find_map(meaning).or_else(|| {
            let further = outer.find(name, is_type);
            if items.iter().any(hides_outer) { further.map(|_| Meaning::Opaque) } else { further }
        })
    }
}
