//! From the stages of a launch to a program: the last passes, the parameters, and the text.

use std::collections::BTreeMap;

use loopcast_analysis::rewrite::{exposed, is_less};
use loopcast_analysis::symbolic::Poly;
use loopcast_ir::{Expr, Op, Scalar, Stmt, Var, visit};

use super::builder::{Builder, LARGEST_VALUE, Stage};
use super::recipe::{Source, Start, TOO_LARGE};
use super::refusal::{NO_DOUBLES, NO_LONG_INTEGERS};
use super::situation::LARGEST_SIZE;
use super::{Program, accesses, indices, pipeline, slices, stretch, tiles};
use crate::print::device::{self, Entry, Items, Kernels};

const USUAL_REGISTERS: u64 = 32;
const TILE_REGISTERS: u64 = 128;

pub fn program(builder: &mut Builder) -> Result<Program, String> {
    let mut stages = std::mem::take(&mut builder.stages);
    builder.host.is_elastic = builder.situation.form.is_elastic;
    let main = stages.iter().position(Stage::is_main).unwrap_or(0);
    let registers = if stages[main].name == tiles::NAME { TILE_REGISTERS } else { USUAL_REGISTERS };
    pass_sizes_as_indices(builder, &mut stages);
    let mut sources = BTreeMap::from([(builder.scratch.id, Source::Scratch), (builder.report.id, Source::Report)]);
    for stage in &mut stages {
        visit::statements_mut(&mut stage.body, &mut |stmt| {
            if let Stmt::For(it) = stmt {
                it.launch = None;
            }
        });
        accesses::split_into_bytes(builder, &mut stage.body);
        accesses::addresses_as_integers(builder, &mut stage.body);
        let marks = if builder.host.is_elastic {
            stretch::in_turns(builder, stage)
        } else {
            slices::from_any_group(builder, stage)
        };
        sources.extend(marks.into_iter().map(|(var, mark)| (var.id, Source::Mark(mark, Scalar::Index))));
        bind(builder, stage, &mut sources);
        pipeline::check(&builder.cx.function, &stage.body)?;
    }

    // A CPU's addresses have 64 bits anyway.
    let (profile, function) = (builder.profile, &builder.cx.function);
    let may_narrow = !(builder.situation.is_wide || (profile.is_cpu && profile.long_integers));
    let narrow = |stage: &Stage| may_narrow.then(|| indices::in_32_bits(function, &stage.body)).flatten();
    let narrowed: Option<Vec<_>> = stages.iter().map(narrow).collect();
    let is_narrow = narrowed.is_some();
    stages.iter_mut().zip(narrowed.into_iter().flatten()).for_each(|(stage, body)| stage.body = body);
    if !is_narrow && !profile.long_integers {
        return Err("its indices need 64-bit integers, which the device lacks".into());
    }

    let mut entries = Vec::new();
    for (number, stage) in stages.into_iter().enumerate() {
        let (entry, start) = entry(builder, number, stage, &sources, is_narrow)?;
        let along_axes = start.groups.iter().map(Poly::of);
        let all = builder.host.is_elastic.then(|| along_axes.clone().fold(Poly::from(1), |all, groups| all * groups));
        let numbered = along_axes.chain(all).filter(|groups| is_narrow && groups.as_constant().is_none());
        builder.host.limits.extend(numbered.map(|groups| (is_less(groups, i128::from(LARGEST_VALUE)), TOO_LARGE)));
        entries.push(entry);
        builder.host.starts.push(start);
    }
    let kernels = Kernels {
        dialect: profile.dialect,
        math: builder.cx.math,
        is_narrow,
        function: &builder.cx.function,
        group: builder.group,
        item: builder.item,
        arrays: &builder.arrays,
        entries,
    };
    Ok(Program {
        source: device::print(&kernels),
        reports: kernels.entries.iter().any(|entry| entry.parameters.contains(&builder.report)),
        kernels: kernels.entries.into_iter().map(|entry| entry.name).collect(),
        main,
        registers,
        groups_floats: builder.groups_floats,
        host: builder.host.clone(),
    })
}

/// Has the host compute the sizes, so that kernels can rely on their range.
fn pass_sizes_as_indices(builder: &mut Builder, stages: &mut [Stage]) {
    let mut indices = BTreeMap::new();
    for size in builder.survey.sizes.iter().filter(|size| size.as_int().is_none()) {
        let name = builder.cx.function.show(size);
        indices.insert(size, builder.uniform_var(&name, size.clone(), LARGEST_SIZE));
    }
    for stage in stages {
        visit::replace(&mut stage.body, &mut |node| Some((*indices.get(node)?).into()));
    }
}

/// Sets the views from their allocations.
fn bind(builder: &mut Builder, stage: &mut Stage, sources: &mut BTreeMap<u32, Source>) {
    let (read, mut opening) = (visit::read(&stage.body), Vec::new());
    for (input, view) in builder.host.inputs.clone().into_iter().enumerate() {
        if view.ty.scalar == Scalar::Ptr && read.contains(&view) {
            let name = builder.cx.function[view].name.clone();
            let memory = builder.cx.function.var(format!("{name}_memory"), Scalar::Ptr);
            let origin = builder.counter(&format!("{name}_origin"));
            sources.extend([(memory.id, Source::Allocation(input)), (origin.id, Source::Origin(input, Scalar::Index))]);
            builder.cx.function[view].object_bytes = None;
            opening.push(Stmt::Assign(view, Expr::from(memory).with(Op::Offset, &origin.into())));
        }
    }
    stage.body.splice(..0, opening);
}

fn entry(
    builder: &Builder,
    number: usize,
    stage: Stage,
    sources: &BTreeMap<u32, Source>,
    is_narrow: bool,
) -> Result<(Entry, Start), String> {
    let (host, profile) = (&builder.host, builder.profile);
    let mut lacking = None;
    visit::nodes(&stage.body, &mut |node| match node.scalar() {
        Scalar::F64 if !profile.doubles => lacking = Some(NO_DOUBLES),
        Scalar::I64 | Scalar::U64 if !profile.long_integers => lacking = Some(NO_LONG_INTEGERS),
        _ => {}
    });
    lacking.map_or(Ok(()), Err)?;

    let index = if is_narrow { Scalar::I32 } else { Scalar::Index };
    let source = |var: Var| match sources.get(&var.id) {
        Some(Source::Origin(input, _)) => Some(Source::Origin(*input, index)),
        Some(Source::Mark(mark, _)) => Some(Source::Mark(*mark, index)),
        Some(source) => Some(*source),
        None => {
            let mut known =
                host.inputs.iter().chain([&host.range.0, &host.range.1]).chain(host.values.iter().map(|it| &it.0));
            let is_index = var.ty.scalar == Scalar::Index;
            let range = builder.cx.function[var].range.filter(|_| is_narrow && is_index);
            known.any(|it| it.id == var.id).then_some(Source::Value(
                var,
                if is_index { index } else { var.ty.scalar },
                range,
            ))
        }
    };
    let (parameters, arguments): (Vec<_>, Vec<_>) =
        exposed(&stage.body).into_iter().filter_map(|var| Some((var, source(var)?))).unzip();
    let size =
        |var: &Var| if var.ty.scalar == Scalar::Index { index.bits() / 8 } else { var.ty.scalar.bits().max(32) / 8 };
    if parameters.iter().fold(0u32, |at, var| at.next_multiple_of(size(var)) + size(var)) > profile.argument_bytes {
        return Err(format!(
            "it has more arrays and values than fit the device's {} bytes of arguments",
            profile.argument_bytes
        ));
    }

    let items = match stage.items.each_ref().map(Poly::as_constant) {
        [Some(side), ..] if stage.name == tiles::NAME => Items::Square(side as u32),
        [Some(x), Some(y), Some(z)] => Items::Exactly([x, y, z].map(|items| items as u32)),
        _ => Items::AtMost(builder.most_items() as u32),
    };
    // A compiler may keep what a restricted pointer leads to in a register across a barrier.
    let shares_stores = visit::any_statement(&stage.body, &mut |stmt| *stmt == Stmt::Barrier { is_global: true });
    let is_restricted = !builder.situation.is_aliased && !shares_stores;
    let start = Start {
        groups: stage.groups.each_ref().map(Poly::expr),
        items: stage.items.each_ref().map(Poly::expr),
        arguments,
    };
    Ok((
        Entry { name: format!("lc_{}{number}", stage.name), parameters, is_restricted, items, body: stage.body },
        start,
    ))
}
