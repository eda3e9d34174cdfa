//! Whether two accesses can touch the same byte in different iterations.

use std::cell::LazyCell;

use loopcast_ir::Var;

use crate::symbolic::{Poly, Ranges, Scope, Side, gcd, guess};
use crate::touch::{Region, Touch};

/// A constant stride of fewer elements is not taken for the length of a row.
const SHORTEST_ROW: i128 = 32;

/// A guard is of no use if it only passes where an inner loop has fewer iterations than this.
const USEFUL_INNER_TRIPS: i128 = 8;

/// Polynomials of which at least one must not be negative.
pub type Clause = Vec<Poly>;

/// A question about two accesses: is there a byte in common, with `earlier` in an earlier iteration?
pub struct Question {
    scope: Scope,
    /// The rank of the loop's counter.
    from: u32,
    /// The earlier offset minus the later one, less what has moved to `equal`.
    gap: Poly,
    sizes: (i128, i128),
    /// Differences of subscripts that would have to be zero.
    equal: Vec<Poly>,
    /// The earlier counter minus the later one.
    lead: Poly,
    counter: Option<Var>,
    /// The lengths of the inner loops around both.
    trips: Vec<Poly>,
}

/// What probably holds: both accesses happen, and no loop is very short.
fn typical_scope(scope: &Scope, hints: &[Poly], trips: &[Poly]) -> Scope {
    let mut typical = scope.clone();
    for fact in hints.iter().cloned().chain(trips.iter().map(|trips| trips - USEFUL_INNER_TRIPS)) {
        if typical.allows(std::slice::from_ref(&fact)) {
            typical.add_fact(fact);
        }
    }
    typical
}

/// Whether two accesses, each an offset and a size, keep to different parts of a period, as fields of a struct do. It spares most proofs.
pub fn are_interleaved([(a, a_bytes), (b, b_bytes)]: [(&Poly, i128); 2]) -> bool {
    let steps = a.terms().chain(b.terms()).filter(|(atoms, _)| !atoms.is_empty());
    let period = steps.fold(0, |period, (_, step)| gcd(period, step));
    let lead = (a.constant() - b.constant()).checked_rem_euclid(period);
    lead.is_some_and(|lead| lead >= b_bytes && lead + a_bytes <= period)
}

/// Whether an access may meet another in a later iteration of the outermost loop that both lists have.
pub fn may_conflict(earlier: &Touch, later: &Touch) -> bool {
    Question::new(earlier, later).is_some_and(|mut question| question.settle(None).is_none())
}

/// Whether two accesses, of which one writes, may meet at any two times.
pub fn may_meet(a: &Touch, b: &Touch) -> bool {
    may_conflict(&Touch { loops: Vec::new(), ..a.clone() }, b)
}

impl Question {
    /// `None` if the two cannot conflict whatever their offsets. An access that is in no loop meets every iteration.
    pub fn new(earlier: &Touch, later: &Touch) -> Option<Self> {
        Self::ordered(earlier, later, earlier.loops.first().map(|it| it.0), |_| Vec::new())
    }

    /// About any two times at which some polynomials are not negative. `facts` gets the function that turns a polynomial
    /// into its value at the second access.
    pub fn when(a: &Touch, b: &Touch, facts: impl FnOnce(&dyn Fn(&Poly) -> Poly) -> Vec<Poly>) -> Option<Self> {
        Self::ordered(a, b, None, facts)
    }

    fn ordered(
        earlier: &Touch,
        later: &Touch,
        counter: Option<Var>,
        facts: impl FnOnce(&dyn Fn(&Poly) -> Poly) -> Vec<Poly>,
    ) -> Option<Self> {
        let is_shared = earlier.region == later.region && !matches!(earlier.region, Region::Private(_));
        if !is_shared
            || !(earlier.writes || later.writes)
            || are_interleaved([earlier, later].map(|it| (&it.offset, it.bytes)))
        {
            return None;
        }
        let own = later.loops[0].0;
        let from = later.scope.rank(own);
        let mut scope = earlier.scope.clone();
        let twin = scope.add_twin(&later.scope, from);
        let facts = facts(&twin);
        (facts.is_empty() || scope.allows(&facts)).then_some(())?;
        facts.into_iter().for_each(|fact| scope.add_fact(fact));
        let lead = counter.map_or(Poly::from(-1), |counter| Poly::from(counter) - twin(&own.into()));
        scope.add_fact(-&lead - 1);
        let equal = earlier.row.iter().zip(&later.row).map(|(a, b)| a - twin(b)).collect();
        let gap = &earlier.offset - twin(&later.offset);
        let mut trips: Vec<_> = earlier.loops.iter().skip(1).map(|(_, start, end)| end - start).collect();
        trips.extend(later.loops.iter().skip(1).map(|(_, start, end)| twin(&(end - start))));
        Some(Self { scope, from, gap, sizes: (earlier.bytes, later.bytes), equal, lead, counter, trips })
    }

    /// The conditions under which there is no conflict, if there are any that agree with the hints.
    /// Without hints, none may be needed.
    pub fn settle(&mut self, hints: Option<&[Poly]>) -> Option<Vec<Clause>> {
        self.conditions(hints, true)
    }

    /// The same, where the conditions may only be that subscripts stay within their rows.
    pub fn settle_by_rows(&mut self, hints: &[Poly]) -> Option<Vec<Poly>> {
        Some(self.conditions(Some(hints), false)?.concat())
    }

    fn conditions(&mut self, hints: Option<&[Poly]>, may_keep_apart: bool) -> Option<Vec<Clause>> {
        let typical = LazyCell::new(|| typical_scope(&self.scope, hints.unwrap_or_default(), &self.trips));
        let is_likely = |need: &Poly| typical.allows(std::slice::from_ref(need));
        let is_likely: Option<&dyn Fn(&Poly) -> bool> = hints.map(|_| &is_likely as _);
        let mut clauses = Vec::new();
        while self.is_possible() {
            let strides = self.strides();
            let proved = strides.iter().find_map(|stride| self.divide(stride, None));
            let guarded = || strides.iter().find_map(|stride| self.divide(stride, Some(is_likely?)));
            let Some((subscript, rest, needs)) = proved.or_else(guarded) else {
                let is_likely = is_likely.filter(|_| may_keep_apart)?;
                let mut clause: Clause = self.ways_apart().into_iter().filter(is_likely).collect();
                clause.dedup();
                return (!clause.is_empty()).then(|| [clauses, vec![clause]].concat());
            };
            self.equal.push(subscript);
            self.gap = rest;
            clauses.extend(needs.into_iter().map(|need| vec![need]));
        }
        Some(clauses)
    }

    /// How many iterations lie between the two, where that is a constant.
    pub fn distance(&self) -> Option<i128> {
        self.equal.iter().chain([&self.gap]).find_map(|gap| {
            let slope = gap.linear_in(self.counter?)?.0.as_constant().filter(|slope| *slope != 0)?;
            Some((gap - &self.lead * slope).as_constant()? / slope).filter(|distance| *distance > 0)
        })
    }

    /// Each is at least zero if the accesses overlap.
    fn overlap(&self) -> Vec<Poly> {
        let ends = [&self.gap + (self.sizes.0 - 1), -&self.gap + (self.sizes.1 - 1)];
        self.equal.iter().flat_map(|gap| [gap.clone(), -gap]).chain(ends).collect()
    }

    fn is_possible(&self) -> bool {
        self.scope.allows(&[self.overlap(), vec![-&self.lead - 1]].concat())
    }

    /// Conditions on symbols, any of which keeps the accesses apart.
    fn ways_apart(&self) -> Vec<Poly> {
        let greatest = |poly: Poly| self.scope.bound(&poly, Side::Upper, 1, Ranges::Ignore);
        self.overlap().into_iter().filter_map(greatest).map(|most| -most - 1).collect()
    }

    /// What may be the length of a row, the longest first.
    fn strides(&self) -> Vec<Poly> {
        let typical = |stride: &Poly| guess(&stride.expr(), &|_| 1000.0);
        let mut strides: Vec<_> = (self.gap.atoms().into_iter())
            .map(|atom| (atom, self.gap.split(atom).0))
            .filter(|(atom, stride)| match stride.as_constant() {
                Some(bytes) => bytes.abs() >= SHORTEST_ROW * self.sizes.0 && self.scope.rank_of(atom) >= self.from,
                None => !self.scope.varies(stride, self.from) && typical(stride) != 0.0,
            })
            .map(|(_, stride)| if typical(&stride) < 0.0 { -stride } else { stride })
            .collect();
        strides.sort_by(|a, b| typical(b).total_cmp(&typical(a)).then(a.cmp(b)));
        strides.dedup();
        strides
    }

    /// Writes the gap as `stride * subscript + rest` with `rest` smaller than the stride, so that an overlap needs a
    /// subscript of zero. Returns the subscript, the rest, and what must be at least zero for the rest to be so small.
    fn divide(&self, stride: &Poly, is_likely: Option<&dyn Fn(&Poly) -> bool>) -> Option<(Poly, Poly, Vec<Poly>)> {
        let (subscript, rest) = self.gap.divide(stride);
        let varying_terms = |poly: &Poly| poly.terms().filter(|(atoms, _)| !atoms.is_empty()).count();
        if subscript.degree() == 0
            || (rest.degree(), varying_terms(&rest)) >= (self.gap.degree(), varying_terms(&self.gap))
        {
            return None;
        }
        let nearest = stride.as_constant().map_or(0, |bytes| (rest.constant() + bytes / 2).div_euclid(bytes));
        [nearest, nearest + 1, nearest - 1].into_iter().find_map(|carry| {
            let rest = &rest - stride * carry;
            let mut needs = Vec::new();
            for room in [stride + &rest - self.sizes.1, stride - &rest - self.sizes.0] {
                if self.scope.proves(&room) {
                    continue;
                }
                let from = if is_likely.is_some() { 1 } else { self.from };
                let least = self.scope.bound(&room, Side::Lower, from, Ranges::Narrow)?;
                if !self.scope.proves(&least) {
                    needs.push(Some(least).filter(is_likely?)?);
                }
            }
            Some((&subscript + carry, rest, needs))
        })
    }
}
