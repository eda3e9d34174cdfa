//! The list of passes.

use std::sync::Arc;

use loopcast_analysis::Plan;
use loopcast_ir::{Function, MathMode, Origin, Site, Stage, validate};

use crate::kernel::Kernel;
use crate::passes::*;
use crate::{Isa, Parcel, schedule, threads};

pub type Pass = fn(&mut Kernel, &mut Context);

/// What is done to each launch but the spare ones and those that mark, in order. The kernel is tidied after each.
const PASSES: &[(&str, Pass)] = &[
    ("mark independent loops", independent::mark),
    ("order loops by stride", order::by_stride),
    ("move sums inwards", order::sums_inwards),
    ("fuse loops", fuse::neighbours),
    ("cut triangles into rectangles", triangles::into_rectangles),
    ("unroll short loops", unroll::short_loops),
    ("replace small arrays", scalarise::small_arrays),
    ("decide tests", decide::known_tests),
    ("hoist requirements", requirements::hoist),
    ("split off borders", borders::split),
    ("split into phases", phases::split),
    ("collapse loops", collapse::dense_pairs),
    ("keep accumulators in registers", promote::accumulators),
    ("carry recurrences in registers", carry::recurrences),
    ("reverse backward loops", mirror::backward_loops),
    ("name values", names::each_value),
    ("multiply by reciprocals", division::by_reciprocals),
    ("inline fast maths", fast_math::inline),
    ("fuse multiplies and adds", contract::multiply_adds),
    ("bring fields together", fields::together),
    ("choose lanes and tiles", schedule::choose),
];

/// A host program that is ready to print.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// The code, with each launch turned into `Chunks`.
    pub function: Function,
    /// What was done, for `explain`.
    pub decisions: Vec<Decision>,
}

/// One thing that was done to a source loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The loop.
    pub site: Arc<Site>,
    /// Such as "threads across this loop".
    pub what: String,
}

/// A pass left invalid IR: a bug in loopcast.
#[derive(Clone, Debug)]
pub struct PassError {
    /// The pass.
    pub pass: &'static str,
    /// The validator's complaint.
    pub message: String,
}

/// What all passes share.
pub struct Context {
    /// The variables, labels and tables. It has no body.
    pub function: Function,
    pub isa: Isa,
    pub math: MathMode,
    pub decisions: Vec<Decision>,
    /// If set, it scrambles the cost model.
    pub dice: Option<fastrand::Rng>,
}

impl Context {
    /// Records what was done to a loop.
    pub fn note(&mut self, origin: &Origin, what: impl Into<String>) {
        let site = origin.0.as_deref().filter(|site| !site.stage.is_preparation());
        let decision =
            site.map(|site| Decision { site: Site { stage: Stage::Proved, ..site.clone() }.into(), what: what.into() });
        self.decisions.extend(decision.filter(|decision| !self.decisions.contains(decision)));
    }
}

/// Runs every pass, and shows `watch` the name and result of each.
pub fn lower(plan: &Plan, isa: Isa, watch: &mut dyn FnMut(&str, &Function)) -> Result<Lowered, PassError> {
    run(plan, isa, None, watch)
}

/// As [`lower`], but it picks among the legal schedules at random, so that tests reach those that seldom pay.
pub fn lower_at_random(
    plan: &Plan,
    isa: Isa,
    seed: u64,
    watch: &mut dyn FnMut(&str, &Function),
) -> Result<Lowered, PassError> {
    run(plan, isa, Some(fastrand::Rng::with_seed(seed)), watch)
}

fn run(
    plan: &Plan,
    isa: Isa,
    dice: Option<fastrand::Rng>,
    watch: &mut dyn FnMut(&str, &Function),
) -> Result<Lowered, PassError> {
    let mut parcel = Parcel::new(plan.clone());
    let function = Function { body: Vec::new(), ..parcel.plan.host.clone() };
    let mut cx = Context { function, isa, math: plan.math, decisions: Vec::new(), dice };
    let mut kernels = Kernel::all_of(&parcel.plan);
    let sparing = schedule::launches_beside_slower_loops(&parcel.plan, isa);
    kernels.iter_mut().for_each(|(number, kernel)| kernel.spares_clock = sparing.contains(number));
    kernels.values_mut().for_each(|kernel| kernel.make_marks_atomic(None));
    let mut show = |pass: &'static str, function: Function| {
        validate(&function).map_err(|message| PassError { pass, message })?;
        watch(pass, &function);
        Ok(function)
    };
    let mut function = show("share among threads", threads::assemble(&parcel, &kernels, &cx))?;
    for (name, pass) in PASSES {
        let mut changed = false;
        for kernel in kernels.values_mut().filter(|kernel| !kernel.launch.is_spare && kernel.launch.marks.is_none()) {
            let before = kernel.body.clone();
            pass(kernel, &mut cx);
            if kernel.body != before {
                kernel.tidy();
                changed = true;
            }
        }
        if changed {
            function = show(name, threads::assemble(&parcel, &kernels, &cx))?;
        }
    }
    kernels
        .values()
        .filter(|kernel| !kernel.launch.is_spare)
        .for_each(|kernel| cx.note(&kernel.origin, "threads across this loop"));
    let function = show("leave fallbacks to the caller", decline::instead_of_fallback(function, &plan.launches))?;
    let function = show("fetch what the host touches", acquire::before_host_accesses(function))?;
    kernels.iter().for_each(|(number, kernel)| parcel.terms[*number].is_whole_on_cpu = kernel.is_interchanged);
    let function = Function { parcel: Some(parcel.pack().into()), ..function };
    Ok(Lowered { function, decisions: cx.decisions })
}
