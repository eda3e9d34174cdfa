//! Picks the largest loop nests that can be lowered.

use std::collections::HashMap;
use std::rc::Rc;

use super::liveness::{self, Liveness};
use super::lower::nest::{self, Request};
use super::openmp;
use super::sites::Sites;
use super::tokens::Span;
use super::tree::{Body, Loop, Outcome, Stmt, refuse};
use super::typing::Program;
use super::{Nest, Outlined, Unit};
use crate::{Checks, Refusal};

/// How many adjacent loops may share a function.
const MOST_SIBLINGS: usize = 8;

pub fn all<'u>(program: &mut Program<'u>, sites: &mut Sites<'u>, prefix: &str, checks: Checks) -> Vec<Outlined> {
    let unit = program.unit;
    let (mut all, mut count) = (Vec::new(), 0);
    for definition in unit.definitions() {
        let body = body_with_loops(program, &definition.name);
        let mut outlined = Outlined { definition, skipped: None, nests: Vec::new(), left: Vec::new() };
        match body {
            Ok(None) => {}
            Ok(Some(body)) => {
                let live = liveness::of(program, &body);
                let mut search = Search { program, sites, body: &body, live, prefix, count, checks, outlined };
                search.statements(&body.statements, None);
                outlined = search.outlined;
                count += outlined.nests.len();
                outlined.skipped = outlined.left.first().filter(|_| outlined.nests.is_empty()).map(|it| it.1.clone());
            }
            Err(obstacle) => outlined.skipped = Some(sites.refusal(obstacle)),
        }
        all.push(outlined);
    }
    all
}

/// How a function's text is made up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Makeup {
    /// The tokens of its body.
    pub tokens: usize,
    /// Those of them that are in nests.
    pub in_nests: usize,
    /// Whether it is `static` and never named again, as most helpers in headers are.
    pub is_unused: bool,
}

pub fn makeups(unit: &Unit, functions: &[Outlined]) -> Vec<Makeup> {
    let mut mentions: HashMap<_, _> = functions.iter().map(|it| (&*it.definition.name, 0)).collect();
    (0..unit.tokens.list.len())
        .for_each(|at| mentions.get_mut(unit.tokens.word(at)).into_iter().for_each(|it| *it += 1));
    let makeup = |Outlined { definition, nests, .. }: &Outlined| {
        let found = unit.items.names[&definition.name];
        let body = (found.at..unit.items.spans[found.item].end).skip_while(|at| unit.tokens.bytes(*at) != b"{");
        Makeup {
            tokens: body.count(),
            in_nests: nests.iter().map(|nest| nest.call.span.range().len()).sum(),
            is_unused: found.is_static && !found.is_unusual && mentions[&*definition.name] == 1,
        }
    };
    functions.iter().map(makeup).collect()
}

/// The typed tree of a function of the user's, unless it has no loops.
pub fn body_with_loops(program: &mut Program, name: &str) -> Outcome<Option<Rc<Body>>> {
    let unit = program.unit;
    let found = unit.items.names[name];
    let span = Span { start: found.at, ..unit.items.spans[found.item] };
    has_loops(unit, name, span)?.then(|| program.body(name, span)).transpose()
}

/// Whether a call of this name can return twice.
pub fn returns_twice(word: &str) -> bool {
    word.ends_with("setjmp") || matches!(word, "vfork" | "getcontext")
}

/// Tells from its tokens whether a function is worth parsing, or why all of it is left alone.
fn has_loops(unit: &Unit, name: &str, span: Span) -> Outcome<bool> {
    let tokens = &unit.tokens;
    let find = |test: &dyn Fn(&str) -> bool| span.range().skip(1).find(|&at| test(tokens.word(at))).map(Span::token);
    if find(&|word| matches!(word, "for" | "while")).is_none() {
        return match (find(&|word| word == "goto"), find(&|word| word == name)) {
            (Some(at), _) => refuse(at, "it has a `goto`"),
            (_, Some(at)) if tokens.bytes(at.end) == b"(" => refuse(at, format!("it uses recursion, through `{name}`")),
            _ => Ok(false),
        };
    }
    if let Some(at) = find(&returns_twice) {
        return refuse(at, format!("it calls `{}`, which can return twice", tokens.word(at.start)));
    }
    unit.refuse_target(Span::token(span.start)).map(|()| true)
}

struct Search<'a, 'u> {
    program: &'a mut Program<'u>,
    sites: &'a mut Sites<'u>,
    body: &'a Body,
    live: Liveness,
    prefix: &'a str,
    /// The nests of earlier functions.
    count: usize,
    checks: Checks,
    outlined: Outlined,
}

fn as_loop(statement: &Stmt) -> Option<&Loop> {
    if let Stmt::Loop(it) = statement { Some(&**it).filter(|it| it.repeats()) } else { None }
}

impl Search<'_, '_> {
    /// `ban` is a reason to leave every loop among the statements.
    fn statements(&mut self, mut statements: &[Stmt], ban: Option<&Refusal>) {
        while let Some(first) = statements.first() {
            let mut inner_ban = ban.cloned();
            if let Some(it) = as_loop(first) {
                match ban.map_or_else(|| self.longest_run(statements), |ban| Err(ban.clone())) {
                    Ok((nest, length)) => {
                        self.outlined.nests.push(nest);
                        statements = &statements[length..];
                        continue;
                    }
                    Err(refusal) => {
                        // With `-fopenmp-simd`, the loops that such a pragma joins must stay as they are.
                        let mut pragmas = self.program.unit.tokens.pragmas(it.span.start..it.span.start + 1);
                        inner_ban = inner_ban.or(pragmas.any(|it| it.contains("collapse")).then(|| refusal.clone()));
                        self.outlined.left.push((self.sites.site(it.header), refusal));
                    }
                }
            }
            first.bodies().into_iter().for_each(|body| self.statements(body, inner_ban.as_ref()));
            statements = &statements[1..];
        }
    }

    /// The nest of the loop that the statements start with, and of as many adjacent ones as can join it.
    fn longest_run(&mut self, statements: &[Stmt]) -> Result<(Nest, usize), Refusal> {
        let loops: Vec<_> = statements.iter().map_while(as_loop).take(MOST_SIBLINGS).collect();
        let mut best = (self.nest(&loops[..1]).map_err(|obstacle| self.sites.refusal(obstacle))?, 1);
        // A declaration of a type leaves no statement, but the loops around it are not adjacent.
        while best.1 < loops.len()
            && loops[best.1 - 1].span.end == loops[best.1].span.start
            && let Ok(nest) = self.nest(&loops[..=best.1])
        {
            best = (nest, best.1 + 1);
        }
        Ok(best)
    }

    fn nest(&mut self, loops: &[&Loop]) -> Outcome<Nest> {
        let first = loops[0];
        if first.is_under_pragma {
            return refuse(first.header, "it is under an OpenMP or OpenACC pragma, which the C compiler obeys");
        }
        let name = &format!("{}{}", self.prefix, self.count + self.outlined.nests.len());
        let request = Request { name, body: self.body, loops, live: &self.live, checks: self.checks };
        let threaded = openmp::threaded_loops(self.program, loops, &self.live.after)?;
        // Such a nest may yet be turned down, and should not take its neighbours with it.
        if let [header, ..] = threaded[..]
            && loops.len() > 1
        {
            return refuse(header, "it has an OpenMP pragma");
        }
        let (function, mut call) = nest::lower(self.program, self.sites, &request)?;
        call.threaded = threaded.into_iter().map(|header| self.sites.site(header)).collect();
        Ok(Nest { function, site: self.sites.site(first.header), call })
    }
}
