//! Names, literals, members, casts and `sizeof`.

use std::rc::Rc;

use lang_c::ast::{self, Constant, Expression, FloatFormat, GenericAssociation, MemberOperator, OffsetMember};
use lang_c::span::Node;
use loopcast_ir::{self as ir, Scalar};

use super::Typer;
use crate::c::items::address_operand;
use crate::c::literal;
use crate::c::scope::Symbol;
use crate::c::tokens::Span;
use crate::c::tree::{Expr, Kind, Object, Obstacle, Outcome, Stmt, Storage, refuse};
use crate::c::types::{Form, Length, Type};

/// With this many digits a literal comes from a header such as `float.h`, and rounding it twice changes nothing.
const DIGITS_OF_A_HEADER_CONSTANT: usize = 30;

impl Typer<'_, '_> {
    /// A place or a value.
    pub fn expression(&mut self, expression: &Node<Expression>) -> Expr {
        let span = self.span(expression);
        self.or_unsupported(span, |typer| typer.deeper(span, |typer| typer.try_expression(expression, span)))
    }

    pub fn or_unsupported(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Outcome<Expr>) -> Expr {
        work(self).unwrap_or_else(|obstacle| self.unsupported(obstacle, span))
    }

    /// Stands for tokens that could not be typed, and assumes the worst of the variables among them.
    pub fn unsupported(&mut self, obstacle: Obstacle, span: Span) -> Expr {
        let tokens = &self.unit.tokens;
        let has = |words: &[&str]| span.range().any(|at| words.contains(&tokens.word(at)));
        self.has_hidden_uses |= has(&["break", "continue", "goto"]);
        let is_assembly = has(&["asm", "__asm", "__asm__"]);
        let addressed: Vec<_> = span.range().filter_map(|at| address_operand(tokens, at)).collect();
        let mut uses = Vec::new();
        for at in span.range().filter(|&at| tokens.is_word(at)) {
            let Some(&Symbol::Object(id)) = self.scope.find(tokens.word(at)).map(|entry| &entry.symbol) else {
                continue;
            };
            let before = (0..at).rev().map(|at| tokens.word(at)).find(|word| *word != "(").unwrap_or_default();
            let after = (at + 1..).map(|at| tokens.word(at)).find(|word| *word != ")").unwrap_or_default();
            let is_assigned = [before, after].iter().any(|word| matches!(*word, "++" | "--"))
                || after.ends_with('=') && !matches!(after, "==" | "!=" | "<=" | ">=");
            let kind = match () {
                _ if is_assembly || addressed.binary_search(&at).is_ok() => Kind::Address,
                _ if is_assigned => Kind::Update { yields_old: false },
                _ => Kind::Read,
            };
            uses.push(Expr::new(self.program[id].ty.clone(), Kind::Object(id), [], span).wrapped(Form::Void, kind));
        }
        Expr::new(Type::opaque(&*obstacle.reason), Kind::Unsupported(obstacle), uses, span)
    }

    /// An expression's value, which has a type that the IR can handle.
    pub fn value(&mut self, expression: &Node<Expression>) -> Outcome<Expr> {
        let typed = self.expression(expression);
        self.read(typed)
    }

    /// An expression's value, converted as by assignment.
    pub fn value_as(&mut self, expression: &Node<Expression>, ty: &Type) -> Expr {
        let converted = self.or_unsupported(self.span(expression), |typer| {
            let typed = typer.expression(expression);
            match typed.kind {
                Kind::Unsupported(_) => Ok(typed),
                _ => typer.read(typed).and_then(|value| typer.convert(value, ty)),
            }
        });
        Expr { ty: ty.unqualified(), ..converted }
    }

    /// Fails if a type is one that is left to the C compiler.
    pub fn usable(&mut self, expr: &Expr) -> Outcome<()> {
        match (&expr.ty.form, &expr.kind) {
            (Form::Opaque(_), Kind::Unsupported(obstacle)) => Err(obstacle.clone()),
            (Form::Opaque(_) | Form::Function(_), _) => self.program.bytes(&expr.ty, expr.span).map(drop),
            _ => Ok(()),
        }
    }

    pub fn read(&mut self, expr: Expr) -> Outcome<Expr> {
        self.usable(&expr)?;
        let ty = expr.ty.unqualified();
        if let Form::Array(element, _) = &ty.form {
            return Ok(expr.wrapped(element.pointer(), Kind::Decay));
        }
        if let Some(id) = expr.as_object().filter(|_| expr.ty.is_const && !expr.ty.is_volatile)
            && let Some([(_, value)]) = self.program[id].initializer.as_deref().map(Vec::as_slice)
            && value.as_const().is_some()
            && value.ty == ty
        {
            return Ok(Expr { span: expr.span, ..value.clone() });
        }
        Ok(if expr.is_place() { expr.wrapped(ty, Kind::Read) } else { expr })
    }

    fn try_expression(&mut self, expression: &Node<Expression>, span: Span) -> Outcome<Expr> {
        let target = &self.unit.target;
        match &expression.node {
            Expression::Identifier(name) => {
                let name = self.name(name);
                match self.lookup(name) {
                    Some(Symbol::Object(id)) => Ok(Expr::new(self.program[id].ty.clone(), Kind::Object(id), [], span)),
                    Some(Symbol::Constant(value)) => Ok(Expr::constant(value, span)),
                    Some(Symbol::Function(_)) => refuse(span, format!("it uses the function `{name}` as a value")),
                    _ => refuse(span, format!("loopcast cannot read the declaration of `{name}`")),
                }
            }
            Expression::Constant(constant) => self.constant(constant),
            Expression::StringLiteral(_) => {
                let ty = Form::Array(Rc::new(Type::from(target.char).qualified(true, false)), Length::Unknown);
                let id = self.program.add(Object::new("a string", ty.into(), Storage::Static, span.start));
                self.initialize_with(id, span, |typer, ty, values| typer.fill_string(ty, 0, expression, values));
                Ok(Expr::new(self.program[id].ty.clone(), Kind::Object(id), [], span))
            }
            Expression::CompoundLiteral(it) => {
                let ty = self.type_name(&it.node.type_name);
                let id = self.program.add(Object::new("a literal", ty, Storage::Automatic, span.start));
                self.initialize_with(id, span, |typer, ty, values| {
                    typer.fill(ty, 0, &it.node.initializer_list, values)
                });
                let creation = Expr::new(Form::Void, Kind::Block(vec![Stmt::Declare(id)]), [], span);
                Ok(Expr::new(self.program[id].ty.clone(), Kind::Object(id), [creation], span))
            }
            Expression::Member(it) => {
                let record = match it.node.operator.node {
                    MemberOperator::Direct => self.expression(&it.node.expression),
                    MemberOperator::Indirect => self.value(&it.node.expression).and_then(|it| self.dereference(it))?,
                };
                self.member(record, self.name(&it.node.identifier), span)
            }
            Expression::Call(it) => self.call(&it.node, span),
            Expression::SizeOfTy(it) => self.with_type(&it.node.0, span, |typer, ty| typer.size_of(ty, span)),
            Expression::SizeOfVal(it) => {
                let operand = self.expression(&it.node.0);
                self.size_of(operand.ty, span)
            }
            Expression::AlignOf(it) => {
                let ty = self.type_name(&it.node.0);
                Ok(Expr::constant(ir::Expr::bits(target.word(false), self.program.alignment(&ty, span)?), span))
            }
            Expression::OffsetOf(it) => self.offset_of(&it.node, span),
            Expression::Cast(it) => {
                self.with_type(&it.node.type_name, span, |typer, ty| typer.cast(&it.node.expression, &ty, span))
            }
            Expression::UnaryOperator(it) => self.unary(&it.node, span),
            Expression::BinaryOperator(it) => self.binary(&it.node, span),
            Expression::Conditional(it) => self.conditional(&it.node, span),
            Expression::Comma(list) => {
                let (effects, last) = (&list[..list.len() - 1], &list[list.len() - 1]);
                let effects = effects.iter().map(|effect| Stmt::Expr(self.expression(effect))).collect();
                let value = self.value(last)?;
                Ok(Expr::new(value.ty.clone(), Kind::Block(effects), [value], span))
            }
            Expression::Statement(block) => {
                let mut statements = self.statements(block);
                let ends_in_expression = matches!(&block.node, ast::Statement::Compound(items) if matches!(
                    items.last().map(|item| &item.node),
                    Some(ast::BlockItem::Statement(Node { node: ast::Statement::Expression(Some(_)), .. }))
                ));
                let value = match statements.pop_if(|_| ends_in_expression) {
                    Some(Stmt::Expr(last)) => vec![self.read(last)?],
                    _ => Vec::new(),
                };
                let ty = value.first().map_or(Form::Void.into(), |value| value.ty.clone());
                Ok(Expr::new(ty, Kind::Block(statements), value, span))
            }
            Expression::GenericSelection(it) => self.generic(&it.node, span),
            Expression::VaArg(_) => refuse(span, "it uses `va_arg`"),
        }
    }

    fn constant(&mut self, constant: &Node<Constant>) -> Outcome<Expr> {
        let (span, target) = (self.span(constant), &self.unit.target);
        if let Constant::Float(float) = &constant.node
            && float.suffix.imaginary
        {
            let mut real = float.clone();
            real.suffix.imaginary = false;
            let im = self.constant(&Node::new(Constant::Float(real), constant.span))?;
            return self.pair(Expr::constant(ir::Expr::int(Scalar::I32, 0), span), im, span);
        }
        let value = match &constant.node {
            Constant::Integer(integer) => literal::integer(integer, target.long),
            Constant::Float(float) => match float.suffix.format {
                FloatFormat::Float => literal::float(float, Scalar::F32),
                FloatFormat::Double => literal::float(float, Scalar::F64),
                FloatFormat::LongDouble => return refuse(span, "it uses `long double`"),
                FloatFormat::TS18661Format(_) => None,
            },
            Constant::Character(_) => match literal::bytes(self.unit.tokens.bytes(span.start)).as_deref() {
                Some(&[byte]) => Some(ir::Expr::bits(Scalar::I32, target.char.wrap(byte.into()))),
                _ => None,
            },
        };
        match value {
            Some(value) => Ok(Expr::constant(value, span)),
            None => refuse(span, format!("it uses the unusual literal `{}`", self.unit.tokens.word(span.start))),
        }
    }

    fn cast(&mut self, operand: &Node<Expression>, ty: &Type, span: Span) -> Outcome<Expr> {
        // gcc spells `DBL_MAX` as a cast of a `long double`.
        if let (Expression::Constant(constant), Form::Number(scalar)) = (&operand.node, &ty.form)
            && let Constant::Float(float) = &constant.node
            && float.suffix.format == FloatFormat::LongDouble
            && float.number.len() >= DIGITS_OF_A_HEADER_CONSTANT
            && scalar.is_float()
            && let Some(value) = literal::float(float, *scalar)
        {
            return Ok(Expr::constant(value, span));
        }
        Ok(Expr { span, ..self.value_as(operand, ty) })
    }

    /// Builds an expression from a type name, whose variable lengths are set first.
    fn with_type(
        &mut self,
        name: &Node<ast::TypeName>,
        span: Span,
        build: impl FnOnce(&mut Self, Type) -> Outcome<Expr>,
    ) -> Outcome<Expr> {
        let outer = self.lengths.len();
        let ty = self.type_name(name);
        let lengths = self.lengths.split_off(outer.min(self.lengths.len()));
        let built = build(self, ty)?;
        Ok(if lengths.is_empty() { built } else { Expr::new(built.ty.clone(), Kind::Block(lengths), [built], span) })
    }

    fn size_of(&mut self, ty: Type, span: Span) -> Outcome<Expr> {
        let word = self.unit.target.word(false);
        Ok(match self.program.bytes(&ty, span)? {
            Some(bytes) => Expr::constant(ir::Expr::bits(word, bytes), span),
            None => Expr::new(word, Kind::Size(ty), [], span),
        })
    }

    fn member(&mut self, mut record: Expr, name: &str, span: Span) -> Outcome<Expr> {
        self.usable(&record)?;
        let Form::Record(id) = record.ty.form else { return refuse(span, format!("there is no member `{name}`")) };
        for number in self.program.member_path(id, name, span)? {
            let Form::Record(id) = record.ty.form else { break };
            let layout = self.program.layout(id, span)?;
            let (field, is_last) = (&layout.fields[number], number + 1 == layout.fields.len() || layout.is_union);
            let ty = field.ty.qualified(record.ty.is_const, record.ty.is_volatile);
            record = Expr::new(ty, Kind::Member { offset: field.offset, is_last }, [record], span);
        }
        Ok(record)
    }

    fn offset_of(&mut self, it: &ast::OffsetOfExpression, span: Span) -> Outcome<Expr> {
        let mut place = Expr::new(self.type_name(&it.type_name), Kind::Old, [], span);
        place = self.member(place, self.name(&it.designator.node.base), span)?;
        for step in &it.designator.node.members {
            let OffsetMember::Member(name) = &step.node else { return refuse(span, "`offsetof` has a subscript") };
            place = self.member(place, self.name(name), span)?;
        }
        let mut total = 0;
        place.walk(&mut |step| total += if let Kind::Member { offset, .. } = step.kind { offset } else { 0 });
        Ok(Expr::constant(ir::Expr::bits(self.unit.target.word(false), total), span))
    }

    /// Selects only among the types that the typed tree tells apart from all others.
    fn generic(&mut self, selection: &ast::GenericSelection, span: Span) -> Outcome<Expr> {
        let controlling = self.value(&selection.expression)?.ty;
        if !controlling.scalar().is_some_and(|it| it.is_float() || it == Scalar::I32 && self.unit.target.long != it) {
            return refuse(span, "it uses `_Generic` on a type other than `float`, `double` and `int`");
        }
        let (mut matching, mut default) = (Vec::new(), None);
        for association in &selection.associations {
            match &association.node {
                GenericAssociation::Default(expression) => default = Some(expression),
                GenericAssociation::Type(it) => {
                    matching.extend((self.type_name(&it.node.type_name) == controlling).then_some(&it.node.expression));
                }
            }
        }
        match (&matching[..], default) {
            (&[chosen], _) | ([], Some(chosen)) => Ok(self.expression(chosen)),
            _ => refuse(span, "loopcast cannot tell which branch `_Generic` takes"),
        }
    }
}
