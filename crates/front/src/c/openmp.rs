//! The loops under OpenMP pragmas that a nest may take.
//!
//! A team of one thread is a valid way to run a work-sharing loop. It differs from the sequential program only in that
//! private variables keep their old values afterwards.

use std::collections::HashMap;

use super::liveness::Live;
use super::scope::Symbol;
use super::tokens::Span;
use super::tree::{Loop, Outcome, Stmt, refuse};
use super::typing::Program;

/// Clauses that say only how fast a loop runs.
const HINTS: &[&str] = &[
    "aligned",
    "collapse",
    "default",
    "if",
    "nontemporal",
    "num_threads",
    "order",
    "proc_bind",
    "safelen",
    "schedule",
    "shared",
    "simdlen",
];
const REDUCTIONS: &[&str] = &["+", "-", "*", "&", "|", "^", "&&", "||", "min", "max"];

/// A pragma on a loop.
#[derive(Default)]
struct Directive<'a> {
    is_threaded: bool,
    private: Vec<&'a str>,
    /// The variables that it leaves as the sequential loop would.
    results: Vec<&'a str>,
}

/// Whether evaluating a clause's arguments may change something.
fn has_effect(arguments: &str) -> bool {
    let bare = ["==", "!=", "<=", ">="].iter().fold(arguments.to_owned(), |text, test| text.replace(test, ""));
    ["(", "=", "++", "--"].iter().any(|sign| bare.contains(sign))
}

impl<'a> Directive<'a> {
    fn parse(pragma: &'a str) -> Option<Self> {
        let word = |text: &'a str, word: &str| {
            let rest = text.trim_start().strip_prefix(word)?;
            (!rest.starts_with(|next: char| next.is_alphanumeric() || next == '_')).then_some(rest)
        };
        let directive = word(pragma, "omp")?;
        let threaded = word(directive, "parallel").and_then(|rest| word(rest, "for"));
        let mut rest = word(threaded.unwrap_or(directive), "simd").or(threaded)?;
        let mut this = Self { is_threaded: threaded.is_some(), ..Self::default() };
        while !rest.trim().is_empty() {
            let (clause, after) = rest.split_once('(')?;
            let (arguments, after) = after.split_once(')').filter(|(arguments, _)| !has_effect(arguments))?;
            let names = |list: &'a str| list.split(',').map(str::trim);
            match clause.trim_matches([' ', '\t', ',']) {
                "private" | "firstprivate" => this.private.extend(names(arguments)),
                "lastprivate" => this.results.extend(names(arguments)),
                "reduction" => {
                    let (_, list) = arguments.split_once(':').filter(|(op, _)| REDUCTIONS.contains(&op.trim()))?;
                    this.results.extend(names(list));
                }
                hint => HINTS.contains(&hint).then_some(())?,
            }
            rest = after;
        }
        Some(this)
    }

    /// Makes sure that nothing can tell whether the loop had copies of its variables.
    fn check(&self, program: &Program, it: &Loop, live: &Live) -> Outcome<()> {
        let mut changed = Vec::new();
        for name in &self.private {
            match it.scope.find(name).map(|entry| &entry.symbol) {
                Some(Symbol::Object(id)) => changed.push(*id),
                _ => return refuse(it.header, format!("its OpenMP pragma makes the file's `{name}` private")),
            }
        }
        let is_changed_here = |id: &_| program[*id].assignments.iter().any(|at| it.span.range().contains(at));
        changed.extend(program.object_ids().filter(is_changed_here));
        for id in changed {
            let object = &program[id];
            let is_own = it.span.range().contains(&object.at) && !object.outlives_call();
            let is_unseen = object.fits_register() && !object.outlives_call() && !live.contains(&id);
            if !is_own && !is_unseen && !self.results.contains(&&*object.name) {
                let name = &object.name;
                return refuse(it.header, format!("its OpenMP pragma may keep `{name}` from the code after it"));
            }
        }
        Ok(())
    }
}

/// Fails unless generated code can stand for every live pragma in some loops. Gives the headers of those that OpenMP
/// would share among threads.
pub fn threaded_loops(program: &Program, loops: &[&Loop], live: &HashMap<Span, Live>) -> Outcome<Vec<Span>> {
    let (unit, mut threaded) = (program.unit, Vec::new());
    let mut waiting = loops.to_vec();
    let mut all = HashMap::new();
    while let Some(it) = waiting.pop() {
        all.insert(it.span.start, it);
        outermost_loops(&it.body, &mut waiting);
    }
    for at in loops.iter().flat_map(|it| it.span.range()) {
        for pragma in unit.live_pragmas(Span::token(at)) {
            let (Some(directive), Some(it)) = (Directive::parse(pragma), all.get(&at)) else {
                return refuse(Span::token(at), format!("it has `#pragma {pragma}`, which the C compiler obeys"));
            };
            directive.check(program, it, &live[&it.span])?;
            threaded.extend(directive.is_threaded.then_some(it.header));
        }
    }
    Ok(threaded)
}

fn outermost_loops<'a>(statements: &'a [Stmt], found: &mut Vec<&'a Loop>) {
    for statement in statements {
        match statement {
            Stmt::Loop(it) => found.push(it),
            _ => statement.bodies().into_iter().for_each(|body| outermost_loops(body, found)),
        }
    }
}
