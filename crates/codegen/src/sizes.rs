//! Guesses at sizes that are only known at run time. They guide choices, and prove nothing.

use std::collections::{BTreeMap, BTreeSet};

use loopcast_analysis::symbolic::{Poly, guess};
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, visit};

use crate::loops::length;

/// The trips of a loop by how many loops of unknown length are around it: all cannot be long.
const TRIPS_BY_DEPTH: [f64; 5] = [1024.0, 512.0, 64.0, 8.0, 4.0];
/// The trips of a loop whose bounds come from the data.
pub const RAGGED_TRIPS: f64 = 16.0;
/// Those of a loop over a part of a tile.
const TILE_TRIPS: f64 = 64.0;
/// A number that shortens a loop is a margin. One that bounds no loop is the length of a row.
const MARGIN: f64 = 2.0;
const ROW: f64 = 1000.0;
/// The share of the range in a typical chunk.
const CHUNK: f64 = 0.25;

/// A typical value for each variable.
#[derive(Clone, Default)]
pub struct Sizes {
    values: BTreeMap<Var, f64>,
    /// The variables that hold data.
    data: BTreeSet<Var>,
    /// Whether that is where a tile lies.
    is_tiled: bool,
}

fn variables(poly: &Poly) -> Vec<Var> {
    let mut found = Vec::new();
    poly.expr().walk(&mut |node| found.extend(node.as_var()));
    found
}

fn divisors(expr: &Expr) -> BTreeSet<Var> {
    let mut found = BTreeSet::new();
    expr.walk(&mut |node| {
        if let Some((Op::Div | Op::FloorDiv, [_, divisor])) = node.as_op() {
            divisor.walk(&mut |part| found.extend(part.as_var()));
        }
    });
    found
}

impl Sizes {
    /// Guesses for a launch, of which a chunk runs the part `range`.
    pub fn of(whole: &For, range: (Var, Var)) -> Self {
        let mut sizes = Self::default();
        sizes.fit_all(&[Stmt::For(whole.clone())], 0);
        sizes.cut(range, &whole.start, &whole.end);
        sizes
    }

    /// Notes that a loop counts tiles. The lengths of the loops inside it follow no pattern that could be guessed.
    pub fn count_tiles(&mut self, it: &For) {
        self.is_tiled = true;
        self.data.insert(it.counter);
    }

    /// Makes `range` a typical chunk of `start..end`.
    pub fn cut(&mut self, range: (Var, Var), start: &Expr, end: &Expr) {
        let (start, trips) = (self.value(start), self.value(end) - self.value(start));
        let chunk = (trips * CHUNK).max(trips.min(TRIPS_BY_DEPTH[0] * CHUNK));
        self.values.extend([(range.0, start), (range.1, start + chunk)]);
    }

    /// The same guesses, for code in which the integers that `body` assigns come from the data.
    pub fn within(&self, body: &[Stmt]) -> Self {
        let mut sizes = self.clone();
        visit::statements(body, &mut |stmt| {
            if let Stmt::Assign(var, value) = stmt
                && var.ty.scalar != Scalar::Ptr
                && (var.ty.scalar != Scalar::Index || value.reads_any(|var| sizes.data.contains(&var)))
            {
                sizes.data.insert(*var);
            }
        });
        sizes
    }

    fn fit_all(&mut self, body: &[Stmt], depth: usize) {
        for stmt in body {
            let mut depth = depth;
            if let Stmt::For(it) = stmt {
                self.fit(it, depth);
                self.enter(it);
                depth += usize::from(length(it).as_constant().is_none_or(|trips| trips > 64));
            }
            stmt.bodies().into_iter().for_each(|inner| self.fit_all(inner, depth));
        }
    }

    /// Gives values to the symbols that first appear in a loop's bounds.
    fn fit(&mut self, it: &For, depth: usize) {
        let [typical, inner] = [depth, depth + 1].map(|depth| TRIPS_BY_DEPTH[depth.min(TRIPS_BY_DEPTH.len() - 1)]);
        // A loop over the pieces of an array divides by the length of the loop inside it.
        let divisors = divisors(&it.end);
        divisors.iter().for_each(|var| _ = self.values.entry(*var).or_insert(inner));
        let piece: f64 = divisors.iter().map(|var| self.values[var].max(1.0)).product();
        let (longer, shorter) = length(it).partition(|_, coefficient| coefficient > 0);
        let (at_end, mut unknown) = (variables(&Poly::of(&it.end)), variables(&longer));
        unknown.retain(|var| !self.values.contains_key(var) && at_end.contains(var));
        self.values.extend(unknown.iter().map(|var| (*var, typical)));
        for var in [variables(&longer), variables(&shorter)].concat() {
            self.values.entry(var).or_insert(MARGIN);
        }
        let lack = (typical - self.value(&length(it).expr())).max(0.0);
        self.values.extend(unknown.iter().map(|var| (*var, (typical + lack) * piece)));
    }

    /// The same guesses, but with a length made short by the symbol that makes it long.
    pub fn with_short(&self, length: &Poly, trips: f64) -> Option<Self> {
        let symbols = variables(&length.partition(|_, coefficient| coefficient > 0).0);
        let largest =
            symbols.into_iter().max_by(|a, b| self.value(&(*a).into()).total_cmp(&self.value(&(*b).into())))?;
        let mut sizes = self.clone();
        while sizes.value(&length.expr()) > trips && sizes.value(&largest.into()) >= 1.0 {
            sizes.set(largest, (sizes.value(&largest.into()) * 0.9).floor());
        }
        Some(sizes).filter(|it| (1.0..=trips).contains(&it.value(&length.expr())))
    }

    /// Puts a loop's counter halfway.
    pub fn enter(&mut self, it: &For) {
        self.values.insert(it.counter, (self.value(&it.start) + self.value(&it.end)) / 2.0);
    }

    /// Settles a variable.
    pub fn set(&mut self, var: Var, value: f64) {
        self.values.insert(var, value);
    }

    /// The typical value of an expression.
    pub fn value(&self, expr: &Expr) -> f64 {
        guess(expr, &|var| self.values.get(&var).copied().unwrap_or(ROW))
    }

    /// Whether the data decides a loop's length.
    pub fn is_ragged(&self, it: &For) -> bool {
        length(it).reads_any(|var| self.data.contains(&var))
    }

    /// The typical number of a loop's iterations, averaged over lengths that its step does not divide.
    pub fn trips(&self, it: &For) -> f64 {
        let (length, step) = (length(it), it.step as f64);
        match length.as_constant() {
            Some(length) => (length as f64 / step).ceil().max(0.0),
            None if self.is_ragged(it) => {
                let (typical, mut group) = (if self.is_tiled { TILE_TRIPS } else { RAGGED_TRIPS }, None);
                it.start.walk(&mut |node| {
                    group = node.as_op().filter(|it| it.0 == Op::Rem).and_then(|it| it.1[1].as_int()).or(group)
                });
                match group {
                    Some(group) => ((group as f64 / 2.0).min(typical) + (step - 1.0) / 2.0) / step,
                    None => (typical - (step - 1.0) / 2.0).max(0.0) / step,
                }
            }
            None => ((self.value(&length.expr()) + (step - 1.0) / 2.0) / step).max(0.0),
        }
    }
}
