//! Turns syntax into the typed tree, one top-level declaration at a time and only on demand.
//!
//! What cannot be typed becomes an opaque type or an unsupported expression, so that it stops only the loops that use it.

mod calls;
mod complex;
mod declarations;
mod expressions;
mod initializers;
mod layout;
mod operators;
mod specifiers;
mod statements;
mod uses;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use lang_c::ast::{ExternalDeclaration, Identifier};
use lang_c::span::Node;
use loopcast_ir::{self as ir, Scalar};

use super::Unit;
use super::items::{FOREIGN_TYPES, Role};
use super::parse::{Positions, parse};
use super::scope::{Scope, Symbol};
use super::tokens::Span;
use super::tree::{Body, Object, ObjectId, Outcome, Stmt, refuse, refuse_excess};
use super::types::{Form, Record, RecordId, Type};

/// Bounds the recursion through expressions, statements and the declarations that they need.
const DEEPEST: usize = 1000;

/// Everything of a unit that has been typed so far.
pub struct Program<'u> {
    pub unit: &'u Unit,
    /// See [`Unit::whole_with_branches`].
    pub marks_branches: bool,
    /// Whether the unit is all of the program, so that nothing else can replace its functions.
    pub is_whole: bool,
    objects: Vec<Object>,
    records: Vec<Record>,
    /// The records that stand for complex types, with the type of their parts.
    complex_parts: HashMap<RecordId, Scalar>,
    symbols: HashMap<String, Symbol>,
    tags: HashMap<String, Type>,
    /// The items whose typing has begun.
    visited: HashSet<usize>,
    /// `None` while a function is being typed.
    bodies: HashMap<String, Option<Outcome<Rc<Body>>>>,
    depth: usize,
}

impl<'u> Program<'u> {
    pub fn new(unit: &'u Unit) -> Self {
        Self {
            unit,
            marks_branches: false,
            is_whole: false,
            objects: Vec::new(),
            records: Vec::new(),
            complex_parts: HashMap::new(),
            symbols: HashMap::new(),
            tags: HashMap::new(),
            visited: HashSet::new(),
            bodies: HashMap::new(),
            depth: 0,
        }
    }

    /// The definition of a function, for a use of it at `span`.
    pub fn body(&mut self, name: &str, span: Span) -> Outcome<Rc<Body>> {
        let Some(found) = self.unit.items.names.get(name).filter(|found| found.role == Role::FunctionBody) else {
            return refuse(span, format!("it calls `{name}`, whose code is not in this file"));
        };
        match self.bodies.get(name) {
            Some(Some(body)) => return body.clone(),
            Some(None) => return refuse(span, format!("it uses recursion, through `{name}`")),
            None => self.bodies.insert(name.to_owned(), None),
        };
        let body = self.enter(found.item).and_then(|(declaration, mut typer)| match declaration {
            ExternalDeclaration::FunctionDefinition(definition) => typer.function(name, &definition).map(Rc::new),
            _ => refuse(span, format!("loopcast cannot parse `{name}`")),
        });
        self.bodies.insert(name.to_owned(), Some(body.clone()));
        body
    }

    fn enter(&mut self, item: usize) -> Outcome<(ExternalDeclaration, Typer<'_, 'u>)> {
        let unit = self.unit;
        let (declaration, positions) = parse(&unit.tokens, &unit.items, unit.items.spans[item])?;
        let typer = Typer {
            program: self,
            unit,
            positions,
            scope: Scope::default(),
            at_file_scope: true,
            lengths: Vec::new(),
            result: Form::Void.into(),
            pragma_start: None,
            has_hidden_uses: false,
        };
        Ok((declaration, typer))
    }

    /// Types a file-scope declaration, unless that has begun already.
    fn visit(&mut self, item: usize) {
        if self.depth < DEEPEST && self.visited.insert(item) {
            self.depth += 1;
            if let Ok((ExternalDeclaration::Declaration(declaration), mut typer)) = self.enter(item) {
                typer.declaration(&declaration);
            }
            self.depth -= 1;
        }
    }

    fn file_scope_symbol(&mut self, name: &str) -> Option<Symbol> {
        let Some(found) = self.unit.items.names.get(name) else {
            return match name {
                // Keywords since C23.
                "true" | "false" => Some(Symbol::Constant(ir::Expr::int(Scalar::I32, (name == "true").into()))),
                "bool" => Some(Symbol::Typedef(Form::Bool.into())),
                _ => FOREIGN_TYPES.contains(&name).then(|| Symbol::Typedef(Type::opaque(format!("it uses `{name}`")))),
            };
        };
        if found.role == Role::FunctionBody {
            return Some(Symbol::Function(Type::opaque(format!("it calls `{name}`"))));
        }
        self.visit(found.item);
        self.symbols.get(name).cloned()
    }

    /// Every object so far.
    pub fn object_ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.objects.len()).map(ObjectId)
    }

    fn add(&mut self, object: Object) -> ObjectId {
        self.objects.push(object);
        ObjectId(self.objects.len() - 1)
    }
}

impl std::ops::Index<ObjectId> for Program<'_> {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.objects[id.0]
    }
}

impl std::ops::IndexMut<ObjectId> for Program<'_> {
    fn index_mut(&mut self, id: ObjectId) -> &mut Object {
        &mut self.objects[id.0]
    }
}

/// The state within one top-level declaration.
struct Typer<'p, 'u> {
    program: &'p mut Program<'u>,
    unit: &'u Unit,
    positions: Positions,
    scope: Scope,
    at_file_scope: bool,
    /// The declarations of variable lengths that types have needed, until a statement takes them.
    lengths: Vec<Stmt>,
    /// What the function returns.
    result: Type,
    /// The first token of the outermost statement around here that a live pragma governs.
    pragma_start: Option<usize>,
    has_hidden_uses: bool,
}

impl<'u> Typer<'_, 'u> {
    fn span<T>(&self, node: &Node<T>) -> Span {
        self.positions.span(node.span)
    }

    fn name(&self, identifier: &Node<Identifier>) -> &'u str {
        self.unit.tokens.word(self.span(identifier).start)
    }

    fn lookup(&mut self, name: &str) -> Option<Symbol> {
        self.scope.find(name).map(|entry| entry.symbol.clone()).or_else(|| self.program.file_scope_symbol(name))
    }

    /// Declares the name at a token.
    fn define(&mut self, at: usize, symbol: Symbol) {
        let name = self.unit.tokens.word(at);
        if !self.at_file_scope {
            self.scope.add(name, symbol, at);
        } else if self.unit.items.names.get(name).is_some_and(|found| found.at == at) {
            self.program.symbols.insert(name.to_owned(), symbol);
        }
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    fn deeper<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.program.depth >= DEEPEST {
            return refuse_excess(span, format!("its code nests more than {DEEPEST} deep"));
        }
        self.program.depth += 1;
        let result = work(self);
        self.program.depth -= 1;
        result
    }
}
