//! What it takes for a definition's form and a launch's to be the same. The definition's side always comes first.

use std::collections::BTreeMap;

use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Access, Expr, Op, Scalar, Var, evaluate};

use crate::form::{Loop, Step, is_uniform};

/// Operands that commute may be paired in either order, which would give very many.
const MOST_WAYS: usize = 16;

/// Something that must hold of the values of a call.
#[derive(Clone, Debug)]
pub enum Need {
    /// Two uniform values have the same bits.
    Equal(Expr, Expr),
    /// Two views, each moved by so many bytes, point at the same place.
    Points((Var, Expr), (Var, Expr)),
}

/// Any one of these lists is enough. With none, the forms differ.
pub struct Ways(pub Vec<Vec<Need>>);

impl Ways {
    fn provided(holds: bool) -> Self {
        Self(Vec::from_iter(holds.then(Vec::new)))
    }

    fn of(need: Need) -> Self {
        Self(vec![vec![need]])
    }

    fn and(self, other: impl FnOnce() -> Self) -> Self {
        if self.0.is_empty() {
            return self;
        }
        let other = other();
        let pairs = self.0.iter().flat_map(|first| other.0.iter().map(move |second| [&first[..], second].concat()));
        Self(pairs.take(MOST_WAYS).collect())
    }

    fn or(self, other: Self) -> Self {
        Self(self.0.into_iter().chain(other.0).take(MOST_WAYS).collect())
    }

    fn each<T>(ours: &[T], theirs: &[T], pair: impl Fn(&T, &T) -> Self) -> Self {
        ours.iter().zip(theirs).fold(Self::provided(ours.len() == theirs.len()), |all, (a, b)| all.and(|| pair(a, b)))
    }
}

/// Two loops, but for what their carried values start from.
pub fn loops(ours: &Loop, theirs: &Loop) -> Ways {
    let carried = || Ways::each(&ours.carried, &theirs.carried, |a, b| values(&a.next, &b.next));
    values(&ours.trips, &theirs.trips).and(|| Ways::each(&ours.body, &theirs.body, steps)).and(carried)
}

fn steps(ours: &Step, theirs: &Step) -> Ways {
    match (ours, theirs) {
        (Step::Store(place, value), Step::Store(other, theirs)) => values(value, theirs).and(|| places(place, other)),
        (Step::Loop(a), Step::Loop(b)) => {
            loops(a, b).and(|| Ways::each(&a.carried, &b.carried, |a, b| values(&a.first, &b.first)))
        }
        _ => Ways::provided(false),
    }
}

fn values(ours: &Expr, theirs: &Expr) -> Ways {
    use Op::*;
    match (ours.as_op(), theirs.as_op()) {
        _ if ours.ty() != theirs.ty() || ours.scalar() == Scalar::Ptr => Ways::provided(false),
        _ if is_uniform(ours) && is_uniform(theirs) => match [ours, theirs].map(|it| evaluate(it, &|_| None)) {
            [Some(a), Some(b)] => Ways::provided(a == b),
            _ => Ways::of(Need::Equal(ours.clone(), theirs.clone())),
        },
        _ if ours.scalar() == Scalar::Index => sums(ours, theirs, |a, b| values(&a, &b)),
        (Some((op, [a, b])), Some((other, [c, d])))
            if op == other
                && (matches!(op, Add | Mul | And | Or | Xor | Eq | Ne)
                    || (matches!(op, Min | Max) && a.scalar().is_int())) =>
        {
            values(a, c).and(|| values(b, d)).or(values(a, d).and(|| values(b, c)))
        }
        _ => nodes(ours, theirs),
    }
}

fn nodes(ours: &Expr, theirs: &Expr) -> Ways {
    match ((ours.as_op(), ours.as_load()), (theirs.as_op(), theirs.as_load())) {
        ((Some((op, a)), _), (Some((other, b)), _)) if op == other => Ways::each(a, b, values),
        ((_, Some(a)), (_, Some(b))) => places(a, b),
        _ => Ways::provided(ours.as_var().is_some() && !is_uniform(ours) && ours == theirs),
    }
}

fn places(ours: &Access, theirs: &Access) -> Ways {
    let Some((view, other)) = ours.view.as_var().zip(theirs.view.as_var()) else { return Ways::provided(false) };
    sums(&ours.offset, &theirs.offset, |a, b| Ways::of(Need::Points((view, a), (other, b))))
}

/// The uniform factor of each product of atoms that vary.
fn factors(sum: &Expr) -> BTreeMap<Vec<Expr>, Poly> {
    let mut all = BTreeMap::<_, Poly>::new();
    for (atoms, coefficient) in Poly::of(sum).terms() {
        let (uniform, varying) = atoms.iter().cloned().partition(is_uniform);
        let factor = all.entry(varying).or_default();
        *factor = &*factor + Poly::term(uniform, coefficient);
    }
    all
}

/// Two `Index` values. `rest` pairs their uniform terms.
fn sums(ours: &Expr, theirs: &Expr, rest: impl FnOnce(Expr, Expr) -> Ways) -> Ways {
    let (mut ours, mut theirs) = (factors(ours), factors(theirs));
    let mut take = |atoms: &Vec<Expr>| [&mut ours, &mut theirs].map(|it| it.remove(atoms).unwrap_or_default().expr());
    let [a, b] = take(&Vec::new());
    let mut ways = rest(a, b);
    // Both forms name their counters alike. Other atoms are paired in order.
    let is_of_counters = |atoms: &&Vec<Expr>| atoms.iter().all(|atom| atom.as_var().is_some());
    let of_counters: Vec<_> = ours.keys().chain(theirs.keys()).filter(is_of_counters).cloned().collect();
    for atoms in of_counters {
        let [a, b] = [&mut ours, &mut theirs].map(|it| it.remove(&atoms).unwrap_or_default().expr());
        ways = ways.and(|| values(&a, &b));
    }
    let term = |(a, of_a): &(Vec<Expr>, Poly), (b, of_b): &(Vec<Expr>, Poly)| {
        Ways::each(a, b, nodes).and(|| values(&of_a.expr(), &of_b.expr()))
    };
    ways.and(|| Ways::each(&Vec::from_iter(ours), &Vec::from_iter(theirs), term))
}
