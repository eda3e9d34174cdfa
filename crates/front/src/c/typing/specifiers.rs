//! The types that declaration specifiers name.

use std::rc::Rc;

use lang_c::ast::{
    DeclarationSpecifier, EnumType, SpecifierQualifier, StructDeclaration, StructKind, StructType, TypeName, TypeOf,
    TypeQualifier, TypeSpecifier,
};
use lang_c::span::Node;
use loopcast_ir::{self as ir, Scalar};

use super::Typer;
use crate::c::scope::Symbol;
use crate::c::tokens::{Attribute, Span};
use crate::c::tree::{Outcome, refuse};
use crate::c::types::{Field, Form, Layout, Record, RecordId, Type};

/// The type specifiers and qualifiers of one declaration.
#[derive(Default)]
struct Words<'a> {
    specifiers: Vec<&'a Node<TypeSpecifier>>,
    qualifiers: Vec<&'a TypeQualifier>,
}

pub fn qualified<'a>(ty: Type, qualifiers: impl IntoIterator<Item = &'a TypeQualifier>) -> Type {
    qualifiers.into_iter().fold(ty, |ty, it| {
        ty.qualified(*it == TypeQualifier::Const, matches!(it, TypeQualifier::Volatile | TypeQualifier::Atomic))
    })
}

impl Typer<'_, '_> {
    pub fn declared_base(&mut self, specifiers: &[Node<DeclarationSpecifier>]) -> Type {
        let mut words = Words::default();
        for specifier in specifiers {
            match &specifier.node {
                DeclarationSpecifier::TypeSpecifier(it) => words.specifiers.push(it),
                DeclarationSpecifier::TypeQualifier(it) => words.qualifiers.push(&it.node),
                _ => {}
            }
        }
        qualified(self.specified(&words.specifiers), words.qualifiers)
    }

    fn base(&mut self, specifiers: &[Node<SpecifierQualifier>]) -> Type {
        let mut words = Words::default();
        for specifier in specifiers {
            match &specifier.node {
                SpecifierQualifier::TypeSpecifier(it) => words.specifiers.push(it),
                SpecifierQualifier::TypeQualifier(it) => words.qualifiers.push(&it.node),
                SpecifierQualifier::Extension(_) => {}
            }
        }
        qualified(self.specified(&words.specifiers), words.qualifiers)
    }

    pub fn type_name(&mut self, name: &Node<TypeName>) -> Type {
        let base = self.base(&name.node.specifiers);
        let (ty, _) = self.declarator(base, name.node.declarator.as_ref());
        self.unless_unusual(ty, self.span(name))
    }

    /// The type, or an opaque one if an attribute in or just after `span` may change it.
    pub fn unless_unusual(&self, ty: Type, span: Span) -> Type {
        let unusual = |attribute| if let Attribute::Other(name) = attribute { Some(name) } else { None };
        match self.unit.tokens.attributes(span.start..span.end + 1).find_map(unusual) {
            Some(name) => Type::opaque(format!("it uses something declared with the attribute `{name}`")),
            None => ty,
        }
    }

    fn specified(&mut self, specifiers: &[&Node<TypeSpecifier>]) -> Type {
        use TypeSpecifier::*;
        let count = |word: TypeSpecifier| specifiers.iter().filter(|it| it.node == word).count();
        for specifier in specifiers {
            let span = self.span(specifier);
            let opaque = Type::opaque(format!("it uses `{}`", self.unit.tokens.word(span.start)));
            return match &specifier.node {
                Void => Form::Void.into(),
                Bool => Form::Bool.into(),
                Complex if specifiers.len() == 2 && count(Float) == 1 => self.program.complex(Scalar::F32),
                Complex if specifiers.len() == 2 && count(Double) == 1 => self.program.complex(Scalar::F64),
                Complex | TS18661Float(_) => opaque,
                Atomic(name) => self.type_name(name).qualified(false, true),
                Struct(record) => self.record(record),
                Enum(enumeration) => self.enumeration(enumeration),
                TypedefName(name) => match self.lookup(self.name(name)) {
                    Some(Symbol::Typedef(ty)) => ty,
                    _ => opaque,
                },
                TypeOf(of) => match &of.node {
                    self::TypeOf::Type(name) => self.type_name(name),
                    self::TypeOf::Expression(expression) => match self.expression(expression).ty {
                        Type { form: Form::Truth, .. } => Scalar::I32.into(),
                        ty => ty,
                    },
                },
                Char | Short | Int | Long | Float | Double | Signed | Unsigned => continue,
            };
        }
        let (target, signed) = (&self.unit.target, count(Unsigned) == 0);
        Type::from(match count(Long) {
            1.. if count(Double) > 0 => return Type::opaque("it uses `long double`"),
            _ if count(Double) > 0 => Scalar::F64,
            _ if count(Float) > 0 => Scalar::F32,
            _ if count(Char) > 0 && specifiers.len() == 1 => target.char,
            _ if count(Char) > 0 => Scalar::int(8, signed),
            _ if count(Short) > 0 => Scalar::int(16, signed),
            0 => Scalar::int(32, signed),
            1 => Scalar::int(target.long.bits(), signed),
            _ => Scalar::int(64, signed),
        })
    }

    fn define_tag(&mut self, name: &str, ty: Type, at: usize) {
        if self.at_file_scope {
            self.program.tags.insert(name.to_owned(), ty);
        } else {
            self.scope.add(name, Symbol::Tag(ty), at);
        }
    }

    fn record(&mut self, record: &Node<StructType>) -> Type {
        let (span, fields) = (self.span(record), record.node.declarations.as_deref());
        let name = record.node.identifier.as_ref().map(|name| self.name(name));
        let known = name.and_then(|name| match self.scope.find_tag(name) {
            None if fields.is_none() || self.at_file_scope => self.program.tags.get(name).cloned(),
            local => local,
        });
        let is_open = |id: RecordId| matches!(self.program.records[id.0], Record::Incomplete(_));
        let id = match known {
            Some(Type { form: Form::Record(id), .. }) if fields.is_none() || is_open(id) => id,
            _ => {
                let item = name.and_then(|name| self.unit.items.tags.get(name).copied()).filter(|_| fields.is_none());
                self.program.records.push(Record::Incomplete(item));
                let id = RecordId(self.program.records.len() - 1);
                match (name, item) {
                    (Some(name), Some(_)) => drop(self.program.tags.insert(name.to_owned(), Form::Record(id).into())),
                    (Some(name), None) => self.define_tag(name, Form::Record(id).into(), span.start),
                    _ => {}
                }
                id
            }
        };
        if let Some(fields) = fields {
            let is_union = record.node.kind.node == StructKind::Union;
            self.program.records[id.0] = match self.deeper(span, |typer| typer.lay_out(fields, is_union, span)) {
                Ok(layout) => Record::Complete(Rc::new(layout)),
                Err(obstacle) => Record::Opaque(obstacle.reason.into()),
            };
        }
        Form::Record(id).into()
    }

    fn lay_out(&mut self, declarations: &[Node<StructDeclaration>], is_union: bool, span: Span) -> Outcome<Layout> {
        // All fields are typed before any is refused, as they may declare tags and enumerators.
        let (mut fields, mut has_bit_fields) = (Vec::new(), false);
        for declaration in declarations {
            let StructDeclaration::Field(field) = &declaration.node else { continue };
            let (base, span) = (self.base(&field.node.specifiers), self.span(field));
            let is_alone = field.node.declarators.len() <= 1;
            let has_no_tag = self.unit.tokens.bytes(span.start + 1) == b"{";
            if field.node.declarators.is_empty() && has_no_tag && matches!(base.form, Form::Record(_)) {
                fields.push((Field { name: None, ty: base.clone(), offset: 0 }, span, false));
            }
            for declarator in &field.node.declarators {
                has_bit_fields |= declarator.node.bit_width.is_some();
                let (ty, at) = self.declarator(base.clone(), declarator.node.declarator.as_ref());
                let name = at.map(|at| self.unit.tokens.word(at).to_owned());
                let defines_type = span.range().any(|at| self.unit.tokens.bytes(at) == b"{");
                fields.push((Field { name, ty, offset: 0 }, span, is_alone && !defines_type));
            }
        }
        if has_bit_fields {
            return refuse(span, "it uses a struct with bit-fields");
        }
        let tokens = &self.unit.tokens;
        let own = tokens.attributes(span.start + 1..span.start + 2).chain(tokens.attributes(span.end..span.end + 1));
        let (packing, alignment) = alignment_limits(own, span)?;
        let pragma_packing = self.pragma_packing(span)?;
        let mut layout = Layout { is_union, fields: Vec::new(), bytes: 0, alignment, end: span.end };
        for (field, span, is_simple) in fields {
            let (at_most, at_least) = alignment_limits(tokens.attributes(span.range()), span)?;
            if !is_simple && (at_most, at_least) != (u64::MAX, 1) {
                return refuse(span, UNCLEAR_LAYOUT);
            }
            let limits = (at_most.min(packing).min(pragma_packing), at_least.min(pragma_packing));
            self.program.append(&mut layout, field, limits, span)?;
        }
        layout.bytes = layout.bytes.next_multiple_of(layout.alignment);
        Ok(layout)
    }

    /// The greatest alignment that `#pragma pack` allows here.
    fn pragma_packing(&self, span: Span) -> Outcome<u64> {
        let (mut packing, mut pushed) = (u64::MAX, Vec::new());
        for pragma in self.unit.tokens.pragmas(0..span.end) {
            let words: Vec<_> = pragma.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty()).collect();
            match words[..] {
                ["pack"] => packing = u64::MAX,
                ["pack", "pop"] => packing = pushed.pop().unwrap_or(packing),
                ["pack", "push"] => pushed.push(packing),
                ["pack", .., number @ ("1" | "2" | "4" | "8" | "16")] if words.len() == 2 || words[1] == "push" => {
                    pushed.extend((words.len() > 2).then_some(packing));
                    packing = number.parse().unwrap_or(packing);
                }
                ["pack" | "scalar_storage_order" | "ms_struct", ..] => return refuse(span, UNCLEAR_LAYOUT),
                _ => {}
            }
        }
        Ok(packing)
    }

    fn enumeration(&mut self, enumeration: &Node<EnumType>) -> Type {
        let span = self.span(enumeration);
        let name = enumeration.node.identifier.as_ref().map(|name| self.name(name));
        let opaque = Type::opaque("it uses an enum whose size loopcast cannot tell");
        if let (Some(name), []) = (name, &enumeration.node.enumerators[..]) {
            return self.scope.find_tag(name).unwrap_or_else(|| {
                if let Some(&item) = self.unit.items.tags.get(name) {
                    self.program.visit(item);
                }
                self.program.tags.get(name).cloned().unwrap_or(opaque)
            });
        }
        let (mut next, mut is_signed) = (Some(0), false);
        let mut is_plain = self.unit.tokens.attributes(span.start..span.end + 1).next().is_none();
        for enumerator in &enumeration.node.enumerators {
            let value = enumerator.node.expression.as_ref().map_or(next, |it| self.value(it).ok()?.as_int());
            let symbol = match value.and_then(|value| i32::try_from(value).ok()) {
                Some(value) => Symbol::Constant(ir::Expr::int(Scalar::I32, value.into())),
                None => Symbol::Typedef(opaque.clone()),
            };
            is_plain &= matches!(symbol, Symbol::Constant(_));
            is_signed |= value.is_some_and(|value| value < 0);
            next = value.map(|value| value + 1);
            self.define(self.span(&enumerator.node.identifier).start, symbol);
        }
        let ty = if is_plain { Scalar::int(32, is_signed).into() } else { opaque };
        if let Some(name) = name {
            self.define_tag(name, ty.clone(), span.start);
        }
        ty
    }
}

const UNCLEAR_LAYOUT: &str = "it uses a struct whose attributes or pragmas loopcast does not follow";

/// The greatest natural alignment and the least alignment that attributes allow.
fn alignment_limits(mut attributes: impl Iterator<Item = Attribute>, span: Span) -> Outcome<(u64, u64)> {
    attributes.try_fold((u64::MAX, 1), |(at_most, at_least), attribute| match attribute {
        Attribute::Packed => Ok((1, at_least)),
        Attribute::Aligned(Some(bytes @ ..=0x1000_0000)) => Ok((at_most, bytes.max(at_least))),
        _ => refuse(span, UNCLEAR_LAYOUT),
    })
}
