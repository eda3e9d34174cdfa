//! The passes that a launch goes through for a device, and the choice of its shape.

use std::collections::BTreeMap;

use loopcast_analysis::symbolic::Poly;
use loopcast_analysis::{Plan, Reduction};
use loopcast_ir::{Expr, For, Function, Op, Stmt, Var, validate, visit};

use super::builder::Builder;
use super::histograms::Histogram;
use super::recipe::Host;
use super::situation::{LARGEST_SIZE, Survey};
use super::sweep::Workers;
use super::{Profile, Program, Situation, blocks, finish, grid, nest, sweep, teams, tiles};
use crate::kernel::Kernel;
use crate::loops::length;
use crate::passes::*;
use crate::pipeline::{Context, Pass};
use crate::{Isa, Parcel};

/// What is done to the whole nest.
pub(super) const ON_NEST: &[Pass] = &[
    independent::mark,
    order::sums_inwards,
    fuse::neighbours,
    unroll::short_loops,
    scalarise::small_arrays,
    decide::known_tests,
];

/// What comes next on a CPU, whose work-items keep their loops.
const ON_BLOCK: &[Pass] = &[order::by_stride, requirements::hoist, borders::split];

/// What is done to the code of one work-item.
const ON_ITEM: &[Pass] = &[
    requirements::hoist,
    promote::accumulators,
    carry::recurrences,
    names::each_value,
    division::by_reciprocals,
    fast_math::inline,
];

/// Lowers a launch that has no [`super::refusal`]. An error is a reason to keep such calls on the CPU.
pub fn lower(parcel: &Parcel, launch: usize, profile: &Profile, situation: &Situation) -> Result<Program, String> {
    let profile = &situation.form.limits(profile);
    let (mut builder, mut kernel) = take_out(parcel, launch, profile, situation).ok_or("it never runs")?;
    let (builder, results) = (&mut builder, &parcel.terms[launch].results);
    let histograms = Histogram::all_of(builder, &kernel.launch);
    histograms.iter().filter(|it| it.is_atomic).for_each(|it| it.use_atomics(&mut kernel.body));
    kernel.make_marks_atomic(Some(Op::Max));
    if let [Stmt::For(root)] = &mut kernel.body[..] {
        root.launch = histograms.iter().all(|it| it.is_atomic).then_some(launch);
    }
    run(ON_NEST, &mut kernel, builder)?;

    if profile.is_cpu {
        run(ON_BLOCK, &mut kernel, builder)?;
        collapse_loops(&mut kernel, builder)?;
        on_item(&mut kernel, builder)?;
        run(&[blocks::jam_loops], &mut kernel, builder)?;
        let workers = Workers::new(builder, &mut kernel, histograms, 1)?;
        blocks::spread(builder, workers, kernel, results);
        return finish::program(builder);
    }

    collapse_loops(&mut kernel, builder)?;
    let (from, to) = kernel.launch.range;
    builder.host.values.extend([(from, kernel.start.clone()), (to, kernel.end.clone())]);
    builder.uniform.extend([from, to]);
    let mut loops = nest::take(&mut kernel, builder);
    on_item(&mut kernel, builder)?;
    // Ties go by the order of the source.
    if !kernel.launch.reductions.iter().any(|it| matches!(it, Reduction::Choice { .. })) {
        nest::order(&mut loops, &kernel.body);
    }
    let has_state = sweep::has_state(&kernel);
    let is_tiled = !has_state && tiles::spread(builder, &loops, &kernel).is_some();
    if is_tiled || teams::spread(builder, &loops, &kernel, results).is_some() {
        return finish::program(builder);
    }
    if has_state {
        let items = builder.items_for(&loops);
        let workers = Workers::new(builder, &mut kernel, histograms, items)?;
        sweep::spread(builder, workers, &loops, kernel.body, results);
    } else {
        grid::spread(builder, &loops, &kernel);
    }
    finish::program(builder)
}

pub(super) fn run(passes: &[Pass], kernel: &mut Kernel, builder: &mut Builder) -> Result<(), String> {
    for pass in passes {
        let before = kernel.body.clone();
        pass(kernel, &mut builder.cx);
        if kernel.body != before {
            kernel.tidy();
        }
    }
    check(&builder.cx.function, &kernel.body)
}

/// Validates code that is to be printed.
pub fn check(function: &Function, body: &[Stmt]) -> Result<(), String> {
    let function = Function { body: body.to_vec(), ..function.clone() };
    validate(&function).map_err(|message| format!("internal error in the lowering for devices: {message}"))
}

fn collapse_loops(kernel: &mut Kernel, builder: &mut Builder) -> Result<(), String> {
    let before = lengths(&kernel.body);
    run(&[collapse::dense_pairs], kernel, builder)?;
    let after = lengths(&kernel.body);
    builder.lengths.retain(|counter, _| before.get(counter) == after.get(counter));
    Ok(())
}

pub(super) fn on_item(kernel: &mut Kernel, builder: &mut Builder) -> Result<(), String> {
    run(ON_ITEM, kernel, builder)?;
    run(if builder.profile.fma { &[contract::multiply_adds] } else { &[] }, kernel, builder)
}

fn lengths(body: &[Stmt]) -> BTreeMap<Var, Poly> {
    let mut lengths = BTreeMap::new();
    visit::statements(body, &mut |stmt| {
        if let Stmt::For(it @ For { counter, .. }) = stmt {
            lengths.insert(*counter, length(it));
        }
    });
    lengths
}

/// What the passes share, for a device.
pub(super) fn context(plan: &Plan, profile: &Profile) -> Context {
    // These passes only ask an instruction set whether it fuses. Without that, the maths library needs doubles.
    let isa = if profile.fma || !profile.doubles { Isa::Neon } else { Isa::Scalar };
    let function = Function { body: Vec::new(), parameters: Vec::new(), results: Vec::new(), ..plan.host.clone() };
    Context { function, isa, math: plan.math, decisions: Vec::new(), dice: None }
}

/// A kernel whose whole range is that of the call, and whose sizes are variables that the host sets.
pub(super) fn take_out<'a>(
    parcel: &'a Parcel,
    launch: usize,
    profile: &'a Profile,
    situation: &'a Situation,
) -> Option<(Builder<'a>, Kernel)> {
    let (plan, terms, survey) = (&parcel.plan, &parcel.terms[launch], Survey::of(parcel, launch));
    let mut cx = context(plan, profile);
    let mut kernel = Kernel::all_of(plan).remove(&launch)?;
    let host = Host { inputs: terms.inputs.clone(), ..Host::new(&mut cx.function, profile) };
    let range: [Var; 2] = host.range.into();
    let mut builder = Builder::new(cx, profile, situation, survey, host);
    builder.uniform.extend(terms.inputs.iter().filter(|var| !terms.results.contains(var)).chain(&range));
    builder.lengths = lengths(&kernel.body);

    // What is known of the host's other variables would bring them into the kernel.
    let mut known = Vec::new();
    kernel.host.tested_atoms().into_iter().for_each(|atom| atom.walk(&mut |node| known.extend(node.as_var())));
    known
        .iter()
        .chain(&terms.results)
        .filter(|var| !builder.uniform.contains(var))
        .for_each(|var| kernel.host.define(*var, None));
    let (start, end) = (Poly::of(&kernel.start), Poly::of(&kernel.end));
    kernel.host.count(range[0], &start, &end);
    kernel.host.count(range[1], &(Poly::from(range[0]) + 1), &(end + 1));
    for (var, bound) in range.into_iter().zip([&kernel.start, &kernel.end]) {
        kernel.sizes.set(var, kernel.sizes.value(bound));
        builder.cx.function[var].range = Some((-LARGEST_SIZE, LARGEST_SIZE));
    }
    [kernel.start, kernel.end] = range.map(Expr::from);
    Some((builder, kernel))
}
