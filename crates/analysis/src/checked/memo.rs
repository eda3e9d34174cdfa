//! What an inspection found, kept from one run of a loop to the next with a copy of all that it read.
//!
//! Comparing with the copy is several times faster than inspecting, and stays right whoever else changes the arrays.

use loopcast_ir::{Access, Expr, For, Op, Scalar, Stage, Stmt, Var, visit};

use super::facts::{Facts, view_of};
use super::flow::Vars;
use super::script::{Script, at, bits_of, int, set};
use super::survey::{Survey, certain_span};
use super::two_pass::fold;
use crate::Reduction;
use crate::footprint::Span;
use crate::rewrite::{is_less, variables, when};
use crate::symbolic::Poly;

const ALIGNMENT: i128 = 64;

/// Its memory has a word that says whether it is filled, the findings, the keys, and then the copies.
pub struct Memo {
    pub memory: Var,
    findings: Vec<Var>,
    /// The numbers that the inspection read.
    keys: Vec<Expr>,
    copies: Vec<Copied>,
    /// Sets the places of the copies, and `end`.
    pub sizing: Vec<Stmt>,
    pub end: Var,
}

/// Elements of a view, and where the memo has them.
struct Copied {
    view: Var,
    element: Scalar,
    start: Var,
    count: Var,
    place: Var,
}

impl Copied {
    /// A loop over the elements, given the places of each and its copy.
    fn each(&self, script: &mut Script, memory: Var, body: impl FnOnce([Access; 2]) -> Vec<Stmt>) -> For {
        let counter = script.index("at");
        let offset = Poly::from(counter) * i128::from(self.element.bits() / 8);
        let places = [at(self.view, &offset + self.start), at(memory, offset + self.place)];
        For::new(counter, Expr::index(0), self.count.into(), body(places))
    }
}

impl Memo {
    /// For an inspection that reads only these variables, and leaves `Index` findings.
    pub fn of(script: &mut Script, facts: &Facts, survey: &Survey, inputs: Vars, findings: Vec<Var>) -> Option<Self> {
        let (mut copies, mut sizing) = (Vec::new(), Vec::new());
        let mut loads = facts.index_loads();
        loads.retain(|load| script.function.table(view_of(load)).is_none());
        let views: Vars = loads.iter().map(|load| view_of(load)).collect();
        let as_key = |var: &Var| bits_of((*var).into()).cast(Scalar::U64);
        let is_key = |var: &&Var| script.function.table(**var).is_none();
        let mut keys: Vec<_> = inputs.iter().filter(is_key).map(as_key).collect();
        let words = 1 + findings.len() + keys.len() + 2 * views.len();
        let mut end = Poly::from((8 * words).next_multiple_of(ALIGNMENT as usize) as i128);
        for view in views {
            let (own, mut spans): (Vec<_>, _) = (loads.iter().filter(|it| view_of(it) == view).collect(), Vec::new());
            for load in &own {
                let surveyed = survey.reached.iter().filter(|it| it.0 == *load.stmt).map(|it| it.2.clone());
                let count = spans.len();
                spans.extend(certain_span(script, load).into_iter().chain(surveyed));
                (spans.len() > count).then_some(())?;
            }
            let hull = Span::hull(script.scope(), &spans)?;
            let fits = |size: &i128| {
                own.iter().all(|it| it.bytes % size == 0 && it.offset.terms().all(|term| term.1 % size == 0))
            };
            let size = [4, 2].into_iter().find(fits).unwrap_or(1);
            let [start, count, place] = ["start", "count", "place"].map(|name| script.index(name));
            let elements = (&hull.end - &hull.start).with(Op::Max, &0.into()).with(Op::FloorDiv, &size.into());
            sizing.extend([set(start, hull.start), set(count, elements), set(place, end)]);
            end = (Poly::from(count) * size).with(Op::FloorDiv, &ALIGNMENT.into()) * ALIGNMENT + ALIGNMENT + place;
            keys.extend([start, count].iter().map(as_key));
            copies.push(Copied { view, element: Scalar::int(8 * size as u32, false), start, count, place });
        }
        let (memory, total) = (script.var("memo", Scalar::Ptr), script.index("end"));
        script.function[memory].is_kept = true;
        sizing.push(set(total, end));
        Some(Self { memory, findings, keys, copies, sizing, end: total })
    }

    fn word(&self, number: usize) -> Access {
        at(self.memory, 8 * number as i128)
    }

    fn load(&self, number: usize) -> Expr {
        Expr::load(Scalar::U64, self.word(number))
    }

    pub fn is_filled(&self) -> Expr {
        self.load(0).with(Op::Ne, &Expr::int(Scalar::U64, 0))
    }

    pub fn empty(&self) -> Stmt {
        Stmt::Store(self.word(0), Expr::int(Scalar::U64, 0))
    }

    /// For a memo that is filled. It sets the findings, and makes `differs` other than zero if they no longer hold.
    pub fn recall(&self, script: &mut Script, differs: Var) -> Option<Vec<Stmt>> {
        let is_other = |(at, key): (usize, &Expr)| self.load(1 + self.findings.len() + at).with(Op::Ne, key);
        let has_other_keys =
            self.keys.iter().enumerate().map(is_other).fold(Expr::bool(false), |a, b| a.with(Op::Or, &b));
        let mut stmts = vec![Stmt::Assign(differs, has_other_keys.cast(Scalar::I32))];
        for copied in &self.copies {
            let values = ["now", "then"].map(|name| script.var(name, copied.element));
            let it = copied.each(script, self.memory, |places| {
                let loads = values.iter().zip(places).map(|(var, place)| Stmt::Assign(*var, Expr::load(var.ty, place)));
                let change = Expr::from(values[0]).with(Op::Xor, &values[1].into()).cast(Scalar::I32);
                loads.chain([fold(differs, Op::Or, &change)]).collect()
            });
            let launch = script.launch(Stage::Compare, it, vec![Reduction::Fold { var: differs, op: Op::Or }])?;
            stmts.push(when(
                Expr::from(differs).with(Op::Eq, &int(0)).with(Op::And, &is_less(0, copied.count)),
                vec![launch],
            ));
        }
        let finding = |(at, var): (usize, &Var)| Stmt::Assign(*var, self.load(1 + at).cast(Scalar::Index));
        stmts.extend(self.findings.iter().enumerate().map(finding));
        Some(stmts)
    }

    /// Host code that fills it.
    pub fn fill(&self, script: &mut Script) -> Vec<Stmt> {
        let mut stmts = Vec::new();
        for copied in &self.copies {
            let copy = |[from, to]: [Access; 2]| vec![Stmt::Store(to, Expr::load(copied.element, from))];
            stmts.push(Stmt::For(copied.each(script, self.memory, copy)));
        }
        let findings = self.findings.iter().map(|var| Expr::from(*var).cast(Scalar::U64));
        let words = [Expr::int(Scalar::U64, 1)].into_iter().chain(findings).chain(self.keys.iter().cloned());
        stmts.extend(words.enumerate().map(|(number, value)| Stmt::Store(self.word(number), value)));
        stmts
    }
}

/// The variables that some code reads from outside, but for pointers that it only loads through.
pub fn numbers_read(code: &[Stmt]) -> Vars {
    let mut values = Vars::new();
    visit::statements(code, &mut |stmt| match stmt {
        Stmt::Assign(_, value) if let Some(access) = value.as_load() => values.extend(variables([&access.offset])),
        Stmt::Assume(_) => {}
        _ => values.extend(variables(stmt.expressions())),
    });
    &values & &crate::rewrite::exposed(code)
}
