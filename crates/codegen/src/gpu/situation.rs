//! The coarse summary of a call that a program is made for.

use std::collections::BTreeSet;
use std::ops::Range;

use loopcast_analysis::Reduction;
use loopcast_analysis::rewrite::may_trap;
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, For, Op, Scalar, Stmt, Var, evaluate, visit};

use super::{Binding, Call, Form};
use crate::Parcel;
use crate::loops::length;
use crate::memory::sites;

/// In a call that is not wide, sizes, counters and origins are within this. A few of them add up in 32 bits.
pub const LARGEST_SIZE: i64 = 1 << 28;
/// The most bytes in an allocation of such a call.
const LARGEST_ALLOCATION: u64 = 1 << 30;
/// So many lengths fit in a situation.
const MOST_LENGTHS: usize = 16;

/// Roughly how long a loop or a histogram is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Length {
    Short,
    Medium,
    Long,
    Vast,
}

impl Length {
    fn of(count: i128) -> Self {
        let fits = |class: &Self| count <= class.most().into();
        [Self::Short, Self::Medium, Self::Long].into_iter().find(fits).unwrap_or(Self::Vast)
    }

    /// The most that it can be.
    pub fn most(self) -> i64 {
        [32, 1024, 8192, i64::MAX][self as usize]
    }
}

/// All that a program takes for granted of a call. Calls that have equal situations share a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Situation {
    /// Whether indices need 64 bits.
    pub(super) is_wide: bool,
    /// Whether a view that is written shares its allocation with another.
    pub(super) is_aliased: bool,
    /// Whether some view is not at a multiple of the size of its elements.
    pub(super) is_misaligned: bool,
    /// One for each of the survey's.
    lengths: [Length; MOST_LENGTHS],
    /// How its kernels are to share a device.
    pub(super) form: Form,
}

/// What has to be looked at to sum up the calls of one launch.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The inputs that become indices, and the bounds of loops that are made of several.
    pub(super) sizes: Vec<Expr>,
    /// The lengths that may change the shape of the kernels.
    lengths: Vec<Expr>,
    /// The lengths along each path through a nest whose iterations are numbered in one run.
    nests: Vec<Vec<Expr>>,
    /// For each input, the size of the largest element that is reached through it, and whether it is written.
    views: Vec<(i64, bool)>,
}

/// The offset of the first element of a histogram, and how many it has.
pub fn bins(span: &(Expr, Expr), element: Scalar) -> (Poly, Poly) {
    let size = i128::from(element.bits() / 8);
    // Bounds on the offsets need not be whole elements, though the offsets are.
    let start = Poly::of(&span.0).with(Op::FloorDiv, &size.into()) * size;
    let count = (Poly::of(&span.1) - &start).with(Op::FloorDiv, &size.into()).with(Op::Max, &1.into());
    (start, count)
}

impl Survey {
    pub(super) fn of(parcel: &Parcel, launch: usize) -> &Self {
        let all = || (0..parcel.terms.len()).map(|launch| Self::new(parcel, launch).unwrap_or_default()).collect();
        &parcel.surveys.get_or_init(all)[launch]
    }

    fn new(parcel: &Parcel, number: usize) -> Option<Self> {
        let (launch, terms) = (&parcel.plan.launches[number], &parcel.terms[number]);
        let root = For { start: launch.range.0.into(), end: launch.range.1.into(), ..parcel.root(number)?.clone() };
        let all = sites(&root.body);
        let view = |input: &Var| {
            let own = all.iter().filter(|site| site.access.view.as_var() == Some(*input));
            own.fold((1, false), |(size, writes), site| (size.max(site.bytes() as i64), writes || site.writes))
        };
        let mut survey = Self { views: terms.inputs.iter().map(view).collect(), ..Self::default() };

        let (mut sizes, own) = (BTreeSet::new(), visit::assigned(&root.body));
        let is_known =
            |size: &Expr| !size.reads_any(|var| var == root.counter || own.contains(&var)) && !may_trap(size);
        visit::nodes(&root.body, &mut |node| sizes.extend(is_size(node).then_some(node)));
        visit::statements(&root.body, &mut |stmt| {
            if let Stmt::For(it) = stmt {
                let is_small = |bound: &Expr| bound.as_int().is_some_and(|value| value.abs() <= LARGEST_SIZE.into());
                sizes.extend([&it.start, &it.end].into_iter().filter(|bound| !is_small(bound)));
            }
        });
        survey.sizes = sizes.into_iter().filter(|size| is_known(size)).cloned().collect();

        for reduction in &launch.reductions {
            if let Reduction::Histogram { view, element, .. } = reduction {
                survey.lengths.push(bins(launch.spans.get(view)?, *element).1.expr());
            }
        }
        let mut nests = Vec::new();
        find_nests(&[Stmt::For(root.clone())], &[], &is_known, &mut nests);
        // A loop with none inside has one shape at every length.
        if visit::any_statement(&root.body, &mut |stmt| matches!(stmt, Stmt::For(_))) {
            for length in nests.iter().flatten().filter(|length| length.as_int().is_none()) {
                survey.lengths.extend((!survey.lengths.contains(length)).then(|| length.clone()));
            }
        }
        survey.lengths.truncate(MOST_LENGTHS);
        if !launch.reductions.is_empty() {
            survey.nests = nests;
        }
        Some(survey)
    }

    /// The class of a length in a situation, if that says.
    pub(super) fn length(&self, length: &Poly, situation: &Situation) -> Option<Length> {
        let surveyed = || self.lengths.iter().position(|it| Poly::of(it) == *length).map(|at| situation.lengths[at]);
        length.as_constant().map(Length::of).or_else(surveyed)
    }
}

/// Whether a node is an integer variable, as an index.
pub fn is_size(node: &Expr) -> bool {
    let value = if let Some((Op::Cast, [value])) = node.as_op() { value } else { node };
    node.scalar() == Scalar::Index && value.as_var().is_some() && value.scalar().is_int()
}

fn find_nests(body: &[Stmt], around: &[Expr], is_known: &dyn Fn(&Expr) -> bool, nests: &mut Vec<Vec<Expr>>) {
    for stmt in body {
        let mut lengths = around.to_vec();
        if let Stmt::For(it) = stmt {
            lengths.extend(Some(length(it).expr()).filter(is_known));
            nests.push(lengths.clone());
        }
        stmt.bodies().into_iter().for_each(|inner| find_nests(inner, &lengths, is_known, nests));
    }
}

impl Situation {
    /// Sums up a call, as if it had the `whole` range that its own is a part of.
    pub fn of(parcel: &Parcel, launch: usize, call: &Call, whole: &Range<i64>) -> Self {
        let (survey, inputs) = (Survey::of(parcel, launch), &parcel.terms[launch].inputs);
        let (from, to) = parcel.plan.launches[launch].range;
        let input = |at: usize| inputs[at].ty.scalar.wrap(call.inputs[at]);
        let value_of = |var: Var| match var {
            _ if var == from => Some(whole.start as u64),
            _ if var == to => Some(whole.end as u64),
            _ => inputs.iter().position(|other| *other == var).map(input),
        };
        let count = |length: &Expr| evaluate(length, &value_of).map_or(i64::MAX, |bits| bits as i64);
        let mut lengths = [Length::Vast; MOST_LENGTHS];
        lengths.iter_mut().zip(&survey.lengths).for_each(|(class, length)| *class = Length::of(count(length).into()));

        let iterations = |nest: &Vec<Expr>| nest.iter().fold(1, |all: i64, it| all.saturating_mul(count(it).max(0)));
        let mut sizes = (survey.sizes.iter().map(count))
            .chain([whole.start, whole.end])
            .chain(call.bindings.iter().map(|it| it.origin))
            .chain(survey.nests.iter().map(iterations));
        let view = |binding: &Binding| survey.views.get(binding.input).copied().unwrap_or((1, false));
        let shares = |a: &Binding| call.bindings.iter().any(|b| b.allocation == a.allocation && b.input != a.input);
        Self {
            is_wide: sizes.any(|size| size.unsigned_abs() > LARGEST_SIZE as u64)
                || call.bindings.iter().any(|it| it.bytes > LARGEST_ALLOCATION),
            is_aliased: call.bindings.iter().any(|it| view(it).1 && shares(it)),
            is_misaligned: call.bindings.iter().any(|it| it.origin % view(it).0 != 0),
            lengths,
            form: Form::PLAIN,
        }
    }

    /// The same, for kernels of another form.
    pub fn in_form(self, form: Form) -> Self {
        Self { form, ..self }
    }

    /// Separate arrays and long loops, for code that is printed with no call at hand.
    pub fn typical() -> Self {
        Self {
            is_wide: false,
            is_aliased: false,
            is_misaligned: false,
            lengths: [Length::Long; MOST_LENGTHS],
            form: Form::PLAIN,
        }
    }
}
