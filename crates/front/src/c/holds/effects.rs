//! What each part of a function does that a device's copy of memory has to do with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use crate::c::outline::returns_twice;
use crate::c::tokens::{Attribute, Span};
use crate::c::tree::{Body, Expr, Kind, ObjectId, Stmt, Storage};
use crate::c::types::{Form, Length};
use crate::c::typing::Program;

/// An access to a variable that a device may have a copy of.
#[derive(Clone)]
pub struct Use {
    pub name: String,
    /// The token of its first declaration.
    pub declared_at: usize,
    pub bytes: u64,
    pub writes: bool,
}

pub enum Effect {
    /// It may touch any memory, or let another thread do so.
    Touch,
    Use(Use),
    /// It creates a local that a device may get a copy of, and that must be home before its scope ends.
    Create,
    /// One of the nests, with its span.
    Nest(Span),
    /// A call, with its span, of a function that has nests and knows of holds.
    Call(String, Span),
}

impl Effect {
    pub fn launches(&self) -> bool {
        matches!(self, Self::Nest(_) | Self::Call(..))
    }
}

/// The effects of one function, by token.
pub struct Effects {
    pub body: Rc<Body>,
    by_token: BTreeMap<usize, Vec<Effect>>,
    /// Whether memory that belongs to no block, such as a parameter's, ends with the call.
    pub owns_memory: bool,
    /// Whether one call may run more than one nest.
    pub launches_again: bool,
}

impl Effects {
    pub fn within(&self, span: Span) -> impl Iterator<Item = &Effect> {
        self.by_token.range(span.start..span.end.max(span.start)).flat_map(|(_, effects)| effects)
    }

    pub fn callees(&self) -> impl Iterator<Item = &str> {
        let all = self.within(self.body.span);
        all.filter_map(|effect| if let Effect::Call(name, _) = effect { Some(&name[..]) } else { None })
    }
}

/// Finds the effects of functions, each once.
pub struct Finder<'p, 'u> {
    program: &'p mut Program<'u>,
    nests: &'p [Span],
    known: HashMap<String, Option<Rc<Effects>>>,
}

impl<'p, 'u> Finder<'p, 'u> {
    pub fn new(program: &'p mut Program<'u>, nests: &'p [Span]) -> Self {
        Self { program, nests, known: HashMap::new() }
    }

    /// `None` for a function that counts as unknown code.
    pub fn of(&mut self, name: &str) -> Option<Rc<Effects>> {
        if !self.known.contains_key(name) {
            let body = self.program.body(name, Span::token(0)).ok().filter(|body| self.is_plain(body));
            let effects = body.and_then(|body| Walk::function(self, body));
            self.known.insert(name.to_owned(), effects.map(Rc::new));
        }
        self.known[name].clone()
    }

    /// Whether control goes only where the statements say, and more statements may be put among them.
    fn is_plain(&self, body: &Body) -> bool {
        let (tokens, range) = (&self.program.unit.tokens, body.span.range());
        let must_open_block =
            |pragma: &str| ["STDC", "clang fp", "float_control"].iter().any(|it| pragma.starts_with(it));
        !body.has_hidden_uses
            && !range.clone().any(|at| returns_twice(tokens.word(at)) || tokens.word(at) == "__label__")
            && !tokens.attributes(range.clone()).any(|it| it == Attribute::Other("cleanup"))
            && !tokens.pragmas(range).any(must_open_block)
    }

    fn nest_around(&self, at: usize) -> Option<Span> {
        let before = self.nests.partition_point(|nest| nest.start <= at);
        self.nests[..before].last().copied().filter(|nest| at < nest.end)
    }
}

struct Walk<'f, 'p, 'u> {
    finder: &'f mut Finder<'p, 'u>,
    /// Locals that a pointer may lead to, beyond those that the typed tree says escape.
    exposed: HashSet<ObjectId>,
    by_token: BTreeMap<usize, Vec<Effect>>,
    /// Nests and calls that lead to them; one in a loop counts twice.
    launches: usize,
    loop_depth: usize,
    has_stray_case: bool,
}

impl<'f, 'p, 'u> Walk<'f, 'p, 'u> {
    fn function(finder: &'f mut Finder<'p, 'u>, body: Rc<Body>) -> Option<Effects> {
        let (exposed, by_token) = Default::default();
        let mut walk = Self { finder, exposed, by_token, launches: 0, loop_depth: 0, has_stray_case: false };
        walk.expose_in(&body.prologue);
        walk.expose_in(&body.statements);
        // Nothing can be put before the lengths in the parameters' types.
        walk.statements(&body.prologue);
        if !walk.by_token.is_empty() {
            return None;
        }
        walk.statements(&body.statements);
        let tokens = &walk.finder.program.unit.tokens;
        let owns_memory = body.parameters.iter().any(|&(id, _)| walk.is_memory(id))
            || body.span.range().any(|at| tokens.word(at).contains("alloca"));
        let effects = Effects { body, by_token: walk.by_token, owns_memory, launches_again: walk.launches > 1 };
        (!walk.has_stray_case).then_some(effects)
    }

    fn expose_in(&mut self, statements: &[Stmt]) {
        for statement in statements {
            if let Stmt::Declare(id) = statement {
                let initializer = self.finder.program[*id].initializer.clone().unwrap_or_default();
                initializer.iter().for_each(|(_, value)| self.expose(value, false));
            }
            statement.expressions().into_iter().for_each(|expr| self.expose(expr, false));
            statement.bodies().into_iter().for_each(|body| self.expose_in(body));
        }
    }

    fn expose(&mut self, expr: &Expr, is_unknown: bool) {
        match &expr.kind {
            // A scalar that is only lent to a helper does not escape, but the helper's own nests get a pointer to it.
            Kind::Address | Kind::Decay => self.exposed.extend(variable_of(&expr.operands[0])),
            Kind::Object(id)
                if expr.ty.scalar().is_none() && (is_unknown || self.finder.nest_around(expr.span.start).is_some()) =>
            {
                self.exposed.insert(*id);
            }
            Kind::Block(statements) => self.expose_in(statements),
            _ => {}
        }
        let is_unknown = is_unknown || matches!(expr.kind, Kind::Unsupported(_));
        expr.operands.iter().for_each(|operand| self.expose(operand, is_unknown));
    }

    fn is_memory(&self, id: ObjectId) -> bool {
        let object = &self.finder.program[id];
        let is_aggregate = object.ty.scalar().is_none();
        let is_opaque = matches!(object.ty.innermost().form, Form::Opaque(_));
        object.storage != Storage::Register
            && (object.escapes || self.exposed.contains(&id) || is_opaque || is_aggregate && object.outlives_call())
    }

    fn note(&mut self, at: usize, effect: Effect) {
        if effect.launches() {
            self.launches += 1 + self.loop_depth;
        }
        self.by_token.entry(at).or_default().push(effect);
    }

    fn statements(&mut self, statements: &[Stmt]) {
        for statement in statements {
            match statement {
                Stmt::Loop(it) if let Some(nest) = self.finder.nest_around(it.span.start) => {
                    if nest.start == it.span.start {
                        self.note(nest.start, Effect::Nest(nest));
                    }
                    continue;
                }
                Stmt::Declare(id) => self.declare(*id),
                Stmt::Label(span) => {
                    self.has_stray_case |=
                        matches!(self.finder.program.unit.tokens.word(span.start), "case" | "default");
                }
                _ => {}
            }
            let repeats = usize::from(matches!(statement, Stmt::Loop(it) if it.repeats()));
            self.loop_depth += repeats;
            statement.expressions().into_iter().for_each(|expr| self.value(expr));
            statement.bodies().into_iter().for_each(|body| self.statements(body));
            self.loop_depth -= repeats;
        }
    }

    fn declare(&mut self, id: ObjectId) {
        let object = self.finder.program[id].clone();
        if object.outlives_call() {
            return;
        }
        if self.is_memory(id) {
            self.note(object.at, Effect::Create);
            if object.initializer.is_some() {
                self.note(object.at, Effect::Touch);
            }
        }
        object.initializer.iter().flat_map(|values| values.iter()).for_each(|(_, value)| self.value(value));
    }

    fn value(&mut self, expr: &Expr) {
        let mut rest = &expr.operands[..];
        match &expr.kind {
            _ if expr.is_place() => return self.access(expr, false),
            // It may stand for whole statements, and the variables in it tell nothing more.
            Kind::Unsupported(_) => return expr.span.range().for_each(|at| self.note(at, Effect::Touch)),
            Kind::Address | Kind::Decay => return self.locate(&rest[0]),
            Kind::Read | Kind::Assign | Kind::Update { .. } | Kind::Clear => {
                self.access(&rest[0], !matches!(expr.kind, Kind::Read));
                rest = &rest[1..];
            }
            Kind::Block(statements) => self.statements(statements),
            Kind::Call(callee) => self.call(callee, expr.span),
            _ => {}
        }
        rest.iter().for_each(|operand| self.value(operand));
    }

    fn call(&mut self, callee: &Body, span: Span) {
        // A struct that is returned is memory with no name and no scope.
        let has_plain_result = callee.result.scalar().is_some() || callee.result.form == Form::Void;
        match self.finder.of(&callee.name).filter(|_| has_plain_result) {
            Some(effects) if effects.by_token.is_empty() => {}
            Some(effects) if effects.within(callee.span).any(Effect::launches) && self.is_rewritten(callee) => {
                self.note(span.start, Effect::Call(callee.name.clone(), span));
            }
            _ => self.note(span.start, Effect::Touch),
        }
    }

    /// Whether a call is sure to reach this unit's copy of a function. Another unit's copy would not know of the hold.
    fn is_rewritten(&self, callee: &Body) -> bool {
        let unit = self.finder.program.unit;
        let found = unit.items.names[&callee.name];
        !unit.tokens.file(found.at).is_system
            && (found.is_static || !unit.is_inline(&found) && !unit.is_exported(&found))
    }

    /// The values that finding a place takes.
    fn locate(&mut self, place: &Expr) {
        match place.kind {
            Kind::Member { .. } => self.locate(&place.operands[0]),
            Kind::Object(_) | Kind::Element => place.operands.iter().for_each(|operand| self.value(operand)),
            _ => self.value(place),
        }
    }

    fn access(&mut self, place: &Expr, writes: bool) {
        self.locate(place);
        let at = place.span.start;
        let ty = place.ty.innermost();
        let Some(id) = variable_of(place).filter(|_| !ty.is_volatile && !matches!(ty.form, Form::Opaque(_))) else {
            return self.note(at, Effect::Touch);
        };
        let object = self.finder.program[id].clone();
        if !self.is_memory(id) || object.outlives_call() && object.ty.innermost().is_const {
            return;
        }
        match self.finder.program.bytes(&object.ty, place.span) {
            Ok(Some(bytes)) => {
                self.note(at, Effect::Use(Use { name: object.name, declared_at: object.at, bytes, writes }))
            }
            _ => self.note(at, Effect::Touch),
        }
    }
}

/// The variable that a place lies within, if no pointer leads there.
fn variable_of(place: &Expr) -> Option<ObjectId> {
    match (&place.kind, &place.operands[..]) {
        (Kind::Object(id), _) => Some(*id),
        (Kind::Member { .. }, [record]) => variable_of(record),
        (Kind::Element, [Expr { kind: Kind::Decay, operands, .. }, _]) => {
            matches!(operands[0].ty.form, Form::Array(_, Length::Fixed(1..))).then(|| variable_of(&operands[0]))?
        }
        _ => None,
    }
}
