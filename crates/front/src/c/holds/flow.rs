//! Follows a function's statements, knowing at each whether data may be away on a device.

use std::collections::BTreeMap;

use lang_c::ast::{BlockItem, ExternalDeclaration, Label, Statement};
use lang_c::span::Node;

use super::Holds;
use super::effects::{Effect, Effects};
use super::spelling::{self, HOLD, SETTLE, SETTLE_UNLESS_CALLER_HOLDS};
use crate::c::parse::{Positions, parse};
use crate::c::tokens::{Span, Tokens};
use crate::c::typing::Program;

/// Adds a function's holds and settles. With `is_called`, its callers may be in a hold.
pub fn place(program: &Program, effects: &Effects, is_called: bool, holds: &mut Holds) {
    let (unit, body) = (program.unit, &effects.body);
    let item = unit.items.spans[unit.items.names[&body.name].item];
    let Ok((ExternalDeclaration::FunctionDefinition(function), positions)) = parse(&unit.tokens, &unit.items, item)
    else {
        unreachable!("`{}` has been parsed before", body.name)
    };
    let block = &function.node.statement;
    let Statement::Compound(items) = &block.node else { unreachable!("a function's body is a block") };
    let span = positions.span(block.span);

    let parameters = body.parameters.iter().map(|&(id, _)| &program[id]);
    let named = parameters.filter(|it| it.ty.pointee().is_some() && unit.tokens.word(it.at) == it.name);
    let pointers: Vec<_> = named.map(|it| &it.name[..]).collect();
    holds.insertions.push((span.start + 1, spelling::declarations(is_called.then_some(&pointers)) + "{"));
    let on_return = if is_called && !effects.owns_memory { SETTLE_UNLESS_CALLER_HOLDS } else { SETTLE };
    let exits = Exits { on_return, ..Exits::default() };
    let mut flow = Flow { tokens: &unit.tokens, positions, effects, holds, exits, is_away: is_called, nest_end: 0 };
    flow.block(items, span, Some(on_return));
    holds.insertions.push((span.end - 1, "}".into()));
}

/// What each jump must do first, if data is away.
#[derive(Clone, Copy, Default)]
struct Exits {
    on_break: Option<&'static str>,
    on_continue: Option<&'static str>,
    on_return: &'static str,
}

struct Flow<'a> {
    tokens: &'a Tokens,
    positions: Positions,
    effects: &'a Effects,
    holds: &'a mut Holds,
    exits: Exits,
    /// Whether the thread may be in a hold here. A `goto` always settles, so a label adds nothing to this.
    is_away: bool,
    /// The end of the last nest, which may take in several statements.
    nest_end: usize,
}

impl Flow<'_> {
    fn span<T>(&self, node: &Node<T>) -> Span {
        self.positions.span(node.span)
    }

    fn launches(&self, span: Span) -> bool {
        self.effects.within(span).any(Effect::launches)
    }

    fn has_word(&self, span: Span, words: &[&str]) -> bool {
        span.range().any(|at| words.contains(&self.tokens.word(at)))
    }

    fn until_semicolon(&self, start: usize) -> Span {
        let mut end = start;
        while !matches!(self.tokens.bytes(end), b";" | b"") {
            end = self.tokens.after_group(end);
        }
        Span { start, end }
    }

    /// Whether a declaration or expression makes memory. A compound literal may be in code that has no typed tree.
    fn creates(&self, span: Span) -> bool {
        self.effects.within(span).any(|effect| matches!(effect, Effect::Create))
            || span.range().any(|at| self.tokens.word(at) == "{" && self.tokens.word(at - 1) == ")")
    }

    /// Whether an item makes memory that lasts until the end of its block.
    fn item_creates(&self, item: &Node<BlockItem>) -> bool {
        let BlockItem::Statement(statement) = &item.node else { return self.creates(self.span(item)) };
        let mut statement = statement;
        while let Statement::Labeled(labeled) = &statement.node {
            statement = &labeled.node.statement;
        }
        matches!(statement.node, Statement::Expression(_)) && self.creates(self.span(statement))
    }

    /// `at_end` is what leaving the block by its end takes, unless its own memory demands a settle.
    fn block(&mut self, items: &[Node<BlockItem>], span: Span, mut at_end: Option<&str>) {
        let outer = self.exits;
        if self.launches(span) && items.iter().any(|item| self.item_creates(item)) {
            self.exits = Exits { on_break: Some(SETTLE), on_continue: Some(SETTLE), on_return: SETTLE };
            at_end = Some(SETTLE);
        }
        for item in items {
            match &item.node {
                BlockItem::Statement(statement) => self.statement(statement),
                BlockItem::Declaration(_) => {
                    let span = self.span(item);
                    let steps = self.prepare(span);
                    self.holds.insertions.extend(steps.into_iter().map(|step| (span.start, step + ";")));
                }
                BlockItem::StaticAssert(_) => {}
            }
        }
        if let Some(step) = at_end.filter(|_| self.is_away) {
            self.holds.insertions.push((span.end - 1, format!("{step};")));
            self.is_away = false;
        }
        self.exits = outer;
    }

    fn statement(&mut self, statement: &Node<Statement>) {
        let span = self.span(statement);
        if let Statement::Labeled(labeled) = &statement.node {
            // The head of the `switch` may have left data away.
            self.is_away |= !matches!(labeled.node.label.node, Label::Identifier(_));
            return self.statement(&labeled.node.statement);
        }
        let launches = self.launches(span);
        if span.start < self.nest_end || !launches && !self.is_away {
            return;
        }
        if let Some(Effect::Nest(nest)) = self.effects.within(Span::token(span.start)).next() {
            self.holds.nests.insert(nest.start, format!("{};", self.exits.on_return));
            (self.is_away, self.nest_end) = (true, nest.end);
            return;
        }
        // What is within the brackets after a keyword.
        let inside = |keyword: usize| Span { start: keyword + 2, end: self.tokens.after_group(keyword + 1) - 1 };
        let head = match &statement.node {
            Statement::If(_) | Statement::Switch(_) | Statement::While(_) | Statement::For(_) => inside(span.start),
            Statement::DoWhile(it) => inside(self.span(&it.node.statement).end),
            _ => Span::default(),
        };
        let has_fixed_form = self.tokens.pragmas(span.start..span.start + 1).any(|it| it.starts_with("omp"));
        match &statement.node {
            // Memory that is made in a statement's head has no block at whose end to settle.
            _ if self.creates(head) || has_fixed_form => self.seal(span),
            Statement::Compound(items) => self.block(items, span, None),
            Statement::If(it) => {
                self.expression(head);
                let after_test = self.is_away;
                self.statement(&it.node.then_statement);
                let after_first = std::mem::replace(&mut self.is_away, after_test);
                it.node.else_statement.iter().for_each(|second| self.statement(second));
                self.is_away |= after_first;
            }
            Statement::Switch(it) => {
                self.expression(head);
                let outer = self.exits.on_break.take();
                self.statement(&it.node.statement);
                (self.exits.on_break, self.is_away) = (outer, true);
            }
            Statement::While(it) if launches => self.repetition(&it.node.statement, &[head]),
            Statement::DoWhile(it) if launches => self.repetition(&it.node.statement, &[head]),
            Statement::For(it) if launches => {
                let start = self.until_semicolon(head.start);
                let test = self.until_semicolon(start.end + 1);
                let steps = self.prepare(start);
                self.wrap(span, steps, |flow| {
                    flow.repetition(&it.node.statement, &[test, Span { start: test.end + 1, ..head }])
                });
            }
            // A loop with no nest stays whole, so that it runs as fast as ever.
            Statement::While(_) | Statement::DoWhile(_) | Statement::For(_)
                if self.has_word(span, &["return", "goto"]) =>
            {
                self.seal(span);
            }
            Statement::Goto(_) => self.jump(span, Some(SETTLE)),
            Statement::Break => self.jump(span, self.exits.on_break),
            Statement::Continue => self.jump(span, self.exits.on_continue),
            Statement::Return(_) => self.jump(span, Some(self.exits.on_return)),
            _ => {
                let steps = self.prepare(span);
                self.wrap(span, steps, |_| {});
            }
        }
    }

    /// A loop that launches. Data may be away wherever its paths meet.
    fn repetition(&mut self, body: &Node<Statement>, heads: &[Span]) {
        for &expression in heads {
            self.is_away = true;
            self.expression(expression);
        }
        let outer = self.exits;
        (self.exits.on_break, self.exits.on_continue, self.is_away) = (None, None, true);
        self.statement(body);
        (self.exits, self.is_away) = (outer, true);
    }

    /// Settles before a statement, and holds nowhere in it.
    fn seal(&mut self, span: Span) {
        let steps = self.is_away.then(|| SETTLE.into());
        self.wrap(span, steps.into_iter().collect(), |flow| flow.is_away = false);
    }

    fn jump(&mut self, span: Span, step: Option<&str>) {
        let mut steps = self.prepare(span);
        // A call in a `return` gets no hold but the one that may outlast this function.
        steps.retain(|step| step != HOLD);
        steps.extend(step.filter(|_| self.is_away).map(String::from));
        self.wrap(span, steps, |flow| flow.is_away = false);
    }

    /// Puts steps before a statement, around whatever `inside` adds to it.
    fn wrap(&mut self, span: Span, steps: Vec<String>, inside: impl FnOnce(&mut Self)) {
        if steps.is_empty() {
            return inside(self);
        }
        self.holds.insertions.push((span.start, format!("{{ {};", steps.join("; "))));
        inside(self);
        self.holds.insertions.push((span.end, "}".into()));
    }

    /// A whole test or step.
    fn expression(&mut self, span: Span) {
        let steps = self.prepare(span);
        self.holds.insertions.extend(steps.into_iter().map(|step| (span.start, step + ",")));
    }

    /// Whether some code needs all data home, even if only because the order of its parts is not known.
    fn touches(&self, span: Span) -> bool {
        let calls =
            self.effects.within(span).filter_map(|it| if let Effect::Call(_, call) = it { Some(*call) } else { None });
        let calls: Vec<_> = calls.collect();
        let uses_in = |span| self.effects.within(span).filter(|it| matches!(it, Effect::Use(_))).count();
        let is_ordered = match calls[..] {
            [] => true,
            _ if self.has_word(span, &["{"]) => false,
            [call] => uses_in(call) == uses_in(span),
            _ => uses_in(span) == 0,
        };
        // A statement within an expression may jump out of it.
        let has_statement = span.range().any(|at| self.tokens.word(at) == "{" && self.tokens.word(at - 1) == "(");
        !is_ordered
            || has_statement && self.has_word(span, &["break", "continue", "goto", "return"])
            || self.effects.within(span).any(|effect| match effect {
                Effect::Touch => true,
                // Its name must mean the same before the code as in it.
                Effect::Use(it) => it.declared_at >= span.start || self.has_word(span, &["extern"]),
                _ => false,
            })
    }

    /// The steps that must come before some code that is not taken apart.
    fn prepare(&mut self, span: Span) -> Vec<String> {
        if self.touches(span) {
            return std::mem::take(&mut self.is_away).then(|| SETTLE.into()).into_iter().collect();
        }
        let mut uses = BTreeMap::new();
        for effect in self.effects.within(span).filter(|_| self.is_away) {
            if let Effect::Use(it) = effect {
                uses.entry(it.declared_at).or_insert_with(|| it.clone()).writes |= it.writes;
            }
        }
        let mut steps: Vec<_> = uses.values().map(spelling::acquire).collect();
        if self.launches(span) {
            steps.push(HOLD.into());
            self.is_away = true;
        }
        steps
    }
}
