//! Statements.

use lang_c::ast::{BlockItem, Expression, ForInitializer, Label, Statement, SwitchStatement};
use lang_c::span::Node;
use loopcast_ir::Scalar;

use super::Typer;
use crate::c::tokens::Span;
use crate::c::tree::{Arm, Loop, Outcome, Stmt, refuse};
use crate::c::types::Form;

impl Typer<'_, '_> {
    /// A statement with a scope of its own; of a compound statement, its items.
    pub fn statements(&mut self, statement: &Node<Statement>) -> Vec<Stmt> {
        let mut list = Vec::new();
        self.scoped(|typer| typer.statement(statement, &mut list));
        match &mut list[..] {
            [Stmt::Block(items)] => std::mem::take(items),
            _ => list,
        }
    }

    fn statement(&mut self, statement: &Node<Statement>, list: &mut Vec<Stmt>) {
        let (span, outside) = (self.span(statement), self.pragma_start);
        self.pragma_start = outside.or(self.unit.has_live_pragma(Span::token(span.start)).then_some(span.start));
        if let Err(obstacle) = self.deeper(span, |typer| typer.try_statement(statement, span, list)) {
            list.push(Stmt::Expr(self.unsupported(obstacle, span)));
        }
        self.pragma_start = outside;
    }

    fn item(&mut self, item: &Node<BlockItem>, list: &mut Vec<Stmt>) {
        match &item.node {
            BlockItem::Declaration(declaration) => list.extend(self.declaration(declaration)),
            BlockItem::Statement(statement) => self.statement(statement, list),
            BlockItem::StaticAssert(_) => {}
        }
    }

    fn try_statement(&mut self, statement: &Node<Statement>, span: Span, list: &mut Vec<Stmt>) -> Outcome<()> {
        let typed = match &statement.node {
            Statement::Compound(items) => {
                let mut inner = Vec::new();
                self.scoped(|typer| items.iter().for_each(|item| typer.item(item, &mut inner)));
                Stmt::Block(inner)
            }
            Statement::Expression(None) => return Ok(()),
            Statement::Expression(Some(expression)) => Stmt::Expr(self.expression(expression)),
            Statement::If(it) => {
                let (test, first) = (self.condition(&it.node.condition), self.statements(&it.node.then_statement));
                Stmt::If(test, first, it.node.else_statement.as_ref().map_or(Vec::new(), |it| self.statements(it)))
            }
            Statement::While(it) => self.repetition(span, None, Some(&it.node.expression), None, &it.node.statement),
            Statement::DoWhile(it) => self.repetition(span, None, Some(&it.node.expression), None, &it.node.statement),
            Statement::For(Node { node: it, .. }) => {
                self.repetition(span, Some(&it.initializer), it.condition.as_deref(), it.step.as_deref(), &it.statement)
            }
            Statement::Switch(it) => self.scoped(|typer| typer.switch(&it.node, span))?,
            Statement::Labeled(it) => {
                list.push(Stmt::Label(self.span(&it.node.label)));
                self.statement(&it.node.statement, list);
                return Ok(());
            }
            Statement::Goto(_) => Stmt::Goto(span),
            Statement::Break => Stmt::Break(span),
            Statement::Continue => Stmt::Continue(span),
            Statement::Return(value) => {
                Stmt::Return(value.as_ref().map(|value| self.value_as(value, &self.result.clone())), span)
            }
            Statement::Asm(_) => return refuse(span, "it has inline assembly"),
        };
        list.push(typed);
        Ok(())
    }

    fn repetition(
        &mut self,
        span: Span,
        initializer: Option<&Node<ForInitializer>>,
        test: Option<&Node<Expression>>,
        step: Option<&Node<Expression>>,
        body: &Node<Statement>,
    ) -> Stmt {
        let (scope, tokens) = (self.scope.clone(), &self.unit.tokens);
        let tests_first = tokens.bytes(span.start) != b"do";
        let header = Span { end: tokens.after_group(span.start + usize::from(tests_first)), ..span };
        self.scoped(|typer| {
            let init = match initializer.map(|it| &it.node) {
                Some(ForInitializer::Expression(it)) => vec![Stmt::Expr(typer.expression(it))],
                Some(ForInitializer::Declaration(it)) => typer.declaration(it),
                _ => Vec::new(),
            };
            let test = test.map(|test| typer.condition(test));
            let step = step.map(|step| typer.expression(step));
            let (body, is_under_pragma) =
                (typer.statements(body), typer.pragma_start.is_some_and(|at| at < span.start));
            Stmt::Loop(Box::new(Loop { init, test, tests_first, step, body, header, span, scope, is_under_pragma }))
        })
    }

    fn switch(&mut self, switch: &SwitchStatement, span: Span) -> Outcome<Stmt> {
        let value = self.value(&switch.expression)?;
        let (Some(ty), Statement::Compound(items)) = (value.ty.promoted(), &switch.statement.node) else {
            return refuse(span, "it has a `switch` without braces");
        };
        let value = self.convert(value, &ty.into())?;
        // The first arm has no label, and holds any declarations that come before one.
        let (mut arms, mut arm) = (Vec::new(), Arm::default());
        for item in items {
            let BlockItem::Statement(statement) = &item.node else {
                self.item(item, &mut arm.body);
                continue;
            };
            let (mut statement, mut is_first_label) = (statement, true);
            while let Statement::Labeled(labeled) = &statement.node {
                let range = match &labeled.node.label.node {
                    Label::Identifier(_) => break,
                    Label::Case(it) => Some((self.case(it, ty)?, self.case(it, ty)?)),
                    Label::CaseRange(it) => Some((self.case(&it.node.low, ty)?, self.case(&it.node.high, ty)?)),
                    Label::Default => None,
                };
                if std::mem::take(&mut is_first_label) && !arm.body.is_empty() {
                    arms.push(std::mem::take(&mut arm));
                }
                arm.is_default |= range.is_none();
                arm.cases.extend(range);
                statement = &labeled.node.statement;
            }
            self.statement(statement, &mut arm.body);
        }
        arms.push(arm);
        Ok(Stmt::Switch(value, arms))
    }

    fn case(&mut self, label: &Node<Expression>, ty: Scalar) -> Outcome<loopcast_ir::Expr> {
        let value = self.value_as(label, &Form::Number(ty).into());
        value.as_const().cloned().map_or_else(|| refuse(value.span, "loopcast cannot evaluate a `case` label"), Ok)
    }
}
