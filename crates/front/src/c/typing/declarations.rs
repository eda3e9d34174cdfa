//! Declarators, and the variables, typedefs and functions that they declare.

use std::rc::Rc;

use lang_c::ast::{
    ArraySize, Declaration, DeclarationSpecifier, Declarator, DeclaratorKind, DerivedDeclarator, Expression,
    FunctionDefinition, InitDeclarator, PointerQualifier, StorageClassSpecifier,
};
use lang_c::span::Node;
use loopcast_ir::Scalar;

use super::Typer;
use super::specifiers::qualified;
use crate::c::items::Role;
use crate::c::scope::Symbol;
use crate::c::tokens::Span;
use crate::c::tree::{Body, Object, ObjectId, Outcome, Stmt, Storage, refuse};
use crate::c::types::{Form, Length, Type};

fn storage_class(specifiers: &[Node<DeclarationSpecifier>]) -> Option<&StorageClassSpecifier> {
    specifiers.iter().find_map(|specifier| match &specifier.node {
        DeclarationSpecifier::StorageClass(class) => Some(&class.node),
        _ => None,
    })
}

/// The parameter list that stands next to a function's name.
fn parameter_list(declarator: &Declarator) -> Option<&DerivedDeclarator> {
    let inner = if let DeclaratorKind::Declarator(inner) = &declarator.kind.node { Some(&inner.node) } else { None };
    let is_list = |it: &&_| matches!(it, DerivedDeclarator::Function(_) | DerivedDeclarator::KRFunction(_));
    inner.and_then(parameter_list).or_else(|| declarator.derived.iter().map(|it| &it.node).find(is_list))
}

impl Typer<'_, '_> {
    /// The declared type, and the token of the name if there is one.
    pub fn declarator(&mut self, mut ty: Type, declarator: Option<&Node<Declarator>>) -> (Type, Option<usize>) {
        let Some(Node { node: declarator, .. }) = declarator else { return (ty, None) };
        let is_prefix = |it: &&Node<_>| matches!(it.node, DerivedDeclarator::Pointer(_) | DerivedDeclarator::Block(_));
        let (prefixes, suffixes): (Vec<_>, Vec<_>) = declarator.derived.iter().partition(is_prefix);
        for derived in prefixes.into_iter().chain(suffixes.into_iter().rev()) {
            ty = match &derived.node {
                DerivedDeclarator::Pointer(qualifiers) => {
                    let qualifiers = qualifiers.iter().filter_map(|it| match &it.node {
                        PointerQualifier::TypeQualifier(qualifier) => Some(&qualifier.node),
                        PointerQualifier::Extension(_) => None,
                    });
                    qualified(ty.pointer(), qualifiers)
                }
                DerivedDeclarator::Array(array) => {
                    let length = match &array.node.size {
                        ArraySize::VariableExpression(size) | ArraySize::StaticExpression(size) => self.length(size),
                        ArraySize::Unknown | ArraySize::VariableUnknown => Length::Unknown,
                    };
                    Form::Array(Rc::new(ty), length).into()
                }
                DerivedDeclarator::Function(_) | DerivedDeclarator::KRFunction(_) => Form::Function(Rc::new(ty)).into(),
                DerivedDeclarator::Block(_) => Type::opaque("it uses a block"),
            };
        }
        match &declarator.kind.node {
            DeclaratorKind::Abstract => (ty, None),
            DeclaratorKind::Identifier(name) => (ty, Some(self.span(name).start)),
            DeclaratorKind::Declarator(inner) => self.declarator(ty, Some(inner)),
        }
    }

    fn length(&mut self, size: &Node<Expression>) -> Length {
        let size = self.value_as(size, &Scalar::I64.into());
        if let Some(count) = size.as_int().and_then(|count| count.try_into().ok()) {
            return Length::Fixed(count);
        }
        let mut object = Object::new("length", Scalar::I64.into(), Storage::Length, size.span.start);
        object.initializer = Some(Rc::new(vec![(0, size)]));
        let id = self.program.add(object);
        self.lengths.push(Stmt::Declare(id));
        Length::Variable(id)
    }

    /// Notes how C code can measure the variable lengths of a type, given an expression that has it.
    fn note_measures(&mut self, ty: &Type, mut path: String, at: usize) {
        for layer in ty.layers() {
            if let Form::Array(_, Length::Variable(id)) = layer.form {
                let measure = format!("(sizeof {path}[0] ? sizeof {path} / sizeof {path}[0] : 0)");
                self.program[id].measure.get_or_insert((measure, at));
            }
            path += "[0]";
        }
    }

    pub fn declaration(&mut self, declaration: &Node<Declaration>) -> Vec<Stmt> {
        let (span, class) = (self.span(declaration), storage_class(&declaration.node.specifiers));
        let base = self.declared_base(&declaration.node.specifiers);
        let mut statements = std::mem::take(&mut self.lengths);
        for declarator in &declaration.node.declarators {
            let (ty, Some(at)) = self.declarator(base.clone(), Some(&declarator.node.declarator)) else { continue };
            statements.append(&mut self.lengths);
            let ty = self.unless_unusual(ty, Span { end: span.end - 1, ..span });
            let name = self.unit.tokens.word(at);
            match (&ty.form, class) {
                (_, Some(StorageClassSpecifier::Typedef)) => {
                    let ty = self.unless_realigned(ty, span);
                    self.note_measures(&ty, format!("(*({name} *)0)"), at);
                    self.define(at, Symbol::Typedef(ty));
                }
                (Form::Function(result), _) => self.define(at, Symbol::Function(result.unqualified())),
                (_, Some(StorageClassSpecifier::Extern)) if !self.at_file_scope => {
                    let outer = self.program.file_scope_symbol(name).unwrap_or_else(|| {
                        let object = Object { escapes: true, ..Object::new(name, ty, Storage::Extern, at) };
                        Symbol::Object(self.program.add(object))
                    });
                    self.define(at, outer);
                }
                _ => statements.push(Stmt::Declare(self.variable(ty, at, class, declarator))),
            }
        }
        statements
    }

    /// A typedef can change the alignment of its type. That of a struct which it defines is in the layout.
    fn unless_realigned(&self, ty: Type, span: Span) -> Type {
        let tokens = &self.unit.tokens;
        let after_definition = span.range().rfind(|&at| tokens.bytes(at) == b"}").map_or(span.start, |at| at + 2);
        match tokens.attributes(after_definition..span.end).next() {
            Some(_) if !matches!(ty.form, Form::Opaque(_)) => {
                Type::opaque("it uses a typedef with an alignment of its own")
            }
            _ => ty,
        }
    }

    fn variable(
        &mut self,
        ty: Type,
        at: usize,
        class: Option<&StorageClassSpecifier>,
        declarator: &Node<InitDeclarator>,
    ) -> ObjectId {
        let (name, items) = (self.unit.tokens.word(at), &self.unit.items);
        let storage = match class {
            Some(StorageClassSpecifier::Static) => Storage::Static,
            Some(StorageClassSpecifier::Register) => Storage::Register,
            _ => Storage::Automatic,
        };
        let mut object = Object::new(name, ty.clone(), storage, at);
        if let Some(found) = items.names.get(name).filter(|_| self.at_file_scope) {
            object.storage = if found.role == Role::Extern { Storage::Extern } else { Storage::Static };
            object.at = found.first;
            object.escapes = !found.is_static || items.addressed.contains(name);
            if found.is_unusual {
                object.ty = Type::opaque(format!("`{name}` has an attribute or assembler name that may redirect it"));
            }
        } else if !object.outlives_call() && declarator.node.initializer.is_none() {
            object.initializer_gap = Some(self.span(declarator).end);
        }
        let id = self.program.add(object);
        self.note_measures(&ty, name.to_owned(), at);
        self.define(at, Symbol::Object(id));
        if let Some(initializer) = &declarator.node.initializer {
            self.initialize(id, initializer);
        }
        id
    }

    pub fn function(&mut self, name: &str, definition: &Node<FunctionDefinition>) -> Outcome<Body> {
        let (span, definition) = (self.span(definition), &definition.node);
        self.at_file_scope = false;
        let base = self.declared_base(&definition.specifiers);
        let Form::Function(result) = self.declarator(base, Some(&definition.declarator)).0.form else {
            return refuse(span, format!("loopcast cannot parse `{name}`"));
        };
        let head = Span { end: self.span(&definition.declarator).start, ..span };
        self.result = self.unless_unusual(result.unqualified(), head);
        let mut parameters = Vec::new();
        match parameter_list(&definition.declarator.node) {
            Some(DerivedDeclarator::Function(list)) => {
                for parameter in &list.node.parameters {
                    let (specifiers, declarator) = (&parameter.node.specifiers, parameter.node.declarator.as_ref());
                    let span = self.span(parameter);
                    parameters.extend(self.parameter(specifiers, declarator, span).map(|id| (id, span)));
                }
            }
            Some(DerivedDeclarator::KRFunction(names)) => {
                for declaration in &definition.declarations {
                    for it in &declaration.node.declarators {
                        self.parameter(&declaration.node.specifiers, Some(&it.node.declarator), self.span(it));
                    }
                }
                for name in names {
                    let Some(Symbol::Object(id)) = self.scope.find(self.name(name)).map(|it| &it.symbol) else {
                        return refuse(self.span(name), "a parameter has no type");
                    };
                    parameters.push((*id, self.span(name)));
                }
            }
            _ => {}
        }
        let prologue = std::mem::take(&mut self.lengths);
        let statements = self.statements(&definition.statement);
        self.program.note_uses(&prologue);
        self.program.note_uses(&statements);
        let has_hidden_uses = self.has_hidden_uses || self.unit.has_live_pragma(span);
        let (name, result) = (name.to_owned(), self.result.clone());
        Ok(Body { name, parameters, result, prologue, statements, span, has_hidden_uses })
    }

    /// Declares a parameter, unless it is the `void` of an empty list.
    fn parameter(
        &mut self,
        specifiers: &[Node<DeclarationSpecifier>],
        declarator: Option<&Node<Declarator>>,
        span: Span,
    ) -> Option<ObjectId> {
        let base = self.declared_base(specifiers);
        let (declared, at) = self.declarator(base, declarator);
        let declared = self.unless_unusual(declared, span);
        let ty = match &declared.form {
            Form::Void => return None,
            Form::Array(element, _) => element.pointer(),
            Form::Function(_) => declared.pointer(),
            _ => declared.clone(),
        };
        let name = at.map_or("unnamed", |at| self.unit.tokens.word(at));
        let is_register = storage_class(specifiers) == Some(&StorageClassSpecifier::Register);
        let storage = if is_register { Storage::Register } else { Storage::Automatic };
        let object = Object::new(name, ty.clone(), storage, at.unwrap_or(span.start));
        let declared_as = matches!(declared.form, Form::Array(..)).then_some(declared);
        let id = self.program.add(Object { declared_as, ..object });
        if let Some(at) = at {
            self.note_measures(&ty, name.to_owned(), at);
            self.define(at, Symbol::Object(id));
        }
        Some(id)
    }
}
