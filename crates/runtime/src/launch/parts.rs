//! What those who run a launch in parts need to know of it: devices of one machine, and ranks.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use loopcast_analysis::Reduction;
use loopcast_analysis::symbolic::Poly;
use loopcast_codegen::reductions::{MOST_HISTOGRAM_BYTES, merge_parts, start_of_part};
use loopcast_ir::{Expr, For, Kind, Op, Scalar, Site, Stage, Stmt, Var, visit};

use super::Launch;

/// Whether a value may be some or all of an address, given the variables that may. Unions and `memcpy` move those as bytes and words.
fn may_be_address(value: &Expr, tainted: &BTreeSet<Var>) -> bool {
    match value.kind() {
        _ if value.scalar() == Scalar::Ptr => true,
        Kind::Load(_) => value.scalar().is_int() && [8, usize::BITS].contains(&value.scalar().bits()),
        Kind::Var(var) => tainted.contains(var),
        Kind::Op(Op::Select, operands) => operands[1..].iter().any(|it| may_be_address(it, tainted)),
        Kind::Op(Op::Cast | Op::Bitcast, operands) => {
            !value.scalar().is_float() && may_be_address(&operands[0], tainted)
        }
        _ => false,
    }
}

/// Whether a nest makes numbers of pointers, or stores what may be an address.
pub(super) fn may_store_addresses(nest: &[Stmt]) -> bool {
    let (mut converts, mut tainted) = (false, BTreeSet::new());
    visit::nodes(nest, &mut |node| {
        let takes_pointer = matches!(node.as_op(), Some((_, [only])) if only.scalar() == Scalar::Ptr);
        converts |= takes_pointer && node.scalar() != Scalar::Ptr;
    });
    while visit::any_statement(
        nest,
        &mut |stmt| matches!(stmt, Stmt::Assign(var, value) if may_be_address(value, &tainted) && tainted.insert(*var)),
    ) {}
    converts
        || visit::any_statement(
            nest,
            &mut |stmt| matches!(stmt, Stmt::Store(_, value) if may_be_address(value, &tainted)),
        )
}

/// Whether the length of an inner loop depends on the root's counter.
pub(super) fn is_triangular(root: &For) -> bool {
    let depends = |it: &For| (Poly::of(&it.end) - Poly::of(&it.start)).expr().reads(root.counter);
    visit::any_statement(&root.body, &mut |stmt| matches!(stmt, Stmt::For(it) if depends(it)))
}

impl Launch {
    /// The places of its results among its inputs.
    pub fn result_places(&self) -> impl Iterator<Item = usize> {
        self.terms().results.iter().filter_map(|var| self.place_of(*var))
    }

    /// Gives the reductions among some inputs the values that a part starts from.
    pub fn start_part(&self, inputs: &mut [u64]) {
        for (var, bits) in self.facts().reductions.iter().filter_map(start_of_part) {
            self.place_of(var).into_iter().for_each(|place| inputs[place] = bits);
        }
    }

    /// Takes the values that the parts have ended with, in the order of the range, into the launch's inputs.
    pub fn merge_parts(&self, inputs: &mut [u64], parts: &[&[u64]]) {
        for reduction in &self.facts().reductions {
            let places: Vec<_> = reduction.variables().into_iter().filter_map(|var| self.place_of(var)).collect();
            let mut totals: Vec<_> = places.iter().map(|place| inputs[*place]).collect();
            let partial = |var, part: usize| self.place_of(var).map_or(0, |place| parts[part][place]);
            merge_parts(reduction, &mut totals, parts.len(), partial);
            places.into_iter().zip(totals).for_each(|(place, total)| inputs[place] = total);
        }
    }

    /// Whether its results depend on bytes that may differ from rank to rank: the marks that have won a race, or padding.
    /// One rank must then run all of it, and tell the others.
    pub fn is_for_one_rank(&self) -> bool {
        matches!(self.site.stage, Stage::Inspect | Stage::Compare) && !self.terms().results.is_empty()
    }

    /// Whether ranks may start it on different ranges, since its guesses come from memory that the program need not have set.
    pub fn is_out_of_step(&self) -> bool {
        self.site.stage == Stage::Speculate
    }

    /// Whether the CPU may turn it down for the size of a histogram, as another device need not.
    pub fn has_huge_histogram(&self, inputs: &[u64], range: &Range<i64>) -> bool {
        self.facts().reductions.iter().any(|reduction| {
            let Reduction::Histogram { view, .. } = reduction else { return false };
            let (start, end) = &self.facts().spans[view];
            let [start, end] = [start, end].map(|it| self.evaluate(it, inputs, range));
            // The CPU rounds the start down to a whole element.
            start.zip(end).is_none_or(|(start, end)| end.saturating_sub(start) > MOST_HISTOGRAM_BYTES - 8)
        })
    }

    /// Fails, with the reason, if no start of it can be divided among ranks.
    pub fn ensure_divisible_among_ranks(&self) -> Result<(), &'static str> {
        let (facts, terms) = (self.facts(), self.terms());
        match () {
            () if terms.is_whole_on_cpu => Err("its threads share an inner loop"),
            () if facts.marks.is_some() => Err("it inspects indices"),
            () if terms.results.iter().any(|var| var.ty.scalar == Scalar::Ptr) => Err("its result is an address"),
            () if facts.footprints.iter().any(|it| it.rows.is_some() && !it.may_write.is_empty()) => {
                Err("it writes through a table of pointers; use one array, as in `float a[n][m]`")
            }
            () => Ok(()),
        }
    }

    /// What is the same whenever the same program comes to the same start of it. Addresses are left out, and so are the offsets
    /// that may be made of them, and the results, which may have no value yet.
    pub fn fingerprint(&self, inputs: &[u64], range: &Range<i64>) -> u64 {
        let (terms, mut hasher) = (self.terms(), DefaultHasher::new());
        (self.site.line, self.site.column, self.number(), range).hash(&mut hasher);
        for (var, bits) in terms.inputs.iter().zip(inputs) {
            if !matches!(var.ty.scalar, Scalar::Ptr | Scalar::Index) && !terms.results.contains(var) {
                bits.hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Where a rank is, in words that follow "rank 1".
    pub fn describe(&self, range: &Range<i64>) -> String {
        let Site { file, line, .. } = &*self.site;
        format!("is at {file}:{line} with {} iterations", self.trips(range))
    }
}
