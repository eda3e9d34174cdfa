//! `loopcast explain` and `loopcast emit`.

use anyhow::{Result, ensure};
use loopcast::Runtime;
use loopcast::internal::{device_named_by, target_of};
use loopcast_compiler::explain::{FunctionReport, Given, LoopEntry, Profile, WARP, render};
use loopcast_compiler::{Dialect, Shape};
use serde_json::{Value, json};

use crate::args::{Emit, Explain, Target};
use crate::bind::{Bound, Request};
use crate::{Usage, print, progress, source};

pub fn explain(args: &Explain) -> Result<()> {
    let source = source::read(&args.input)?;
    let is_named = args.input.function.is_some() || source::builtin(&args.input)?.is_some();
    let definitions = if !is_named && args.values.is_empty() {
        source.definitions()
    } else {
        vec![source::choose(&source, &args.input)?]
    };
    let signature = (!args.values.is_empty()).then(|| source.signature(&definitions[0])).transpose()?;
    let request = signature.as_ref().map(|signature| Request::parse(signature, &args.values)).transpose()?;
    let (values, math) = (request.as_ref().map_or(Ok(Vec::new()), Request::constants)?, args.input.math.into());
    let mut reports = source.explain(&definitions, &values, math)?;
    if let Some((signature, request)) = signature.as_ref().zip(request).filter(|(_, request)| request.has_array()) {
        let why_not = match request.ensure_inputs().map_err(Into::into).and_then(|()| request.bind()) {
            Ok(_) if signature.parameters.iter().any(|it| matches!(it.shape, Shape::Rows(_))) => {
                Some("it takes a table of pointers".into())
            }
            Ok(binding) => {
                let arguments: Vec<_> = binding.arguments.iter().map(given).collect();
                progress::during(
                    || "profiling".into(),
                    || source.profile(&definitions[0], &arguments, &mut reports[0]),
                )?
            }
            Err(error) => Some(format!("{error:#}")),
        };
        why_not.into_iter().for_each(|why| crate::note(format!("`{}` is not profiled: {why}", signature.name)));
    }
    if let Some(name) = &args.on {
        let device = device_named_by(&Runtime::new()?, "--on", name)?;
        for (definition, report) in definitions.iter().zip(&mut reports) {
            source.add_kernels(definition, math, target_of(&device), report)?;
        }
    }
    // A header's small helpers are not what was asked about.
    let mut in_main_file = definitions.iter().map(|it| it.in_main_file || definitions.len() == 1);
    reports.retain(|report| in_main_file.next() == Some(true) || !report.loops.is_empty());
    if reports.is_empty() {
        crate::note(format!("{} defines no function", args.input.file.display()));
    }
    if args.json {
        print(format!("{}\n", json!({"functions": reports.iter().map(function_json).collect::<Vec<_>>()})))
    } else {
        print(render(&reports))
    }
}

fn given(argument: &Bound) -> Given<'_> {
    match argument {
        Bound::Number(bytes) => Given::Number(u64::from_le_bytes(*bytes)),
        Bound::Array(array) => Given::Array(&array.bytes),
    }
}

fn profile_json(Profile { vector, iterations, is_cut_short, conflicts, divergence, live }: &Profile) -> Value {
    let shares = |[vector, warp]: [f64; 2]| json!({"vector": vector, "warp": warp});
    let conflicts = conflicts.as_ref().map(|all| {
        Vec::from_iter(
            all.iter().map(|(kind, (count, pair))| json!({"kind": kind.name(), "count": count, "example": pair})),
        )
    });
    let branches = divergence
        .iter()
        .map(|(at, it)| json!({"line": at.line, "column": at.column, "text": at.text, "divergence": shares(it.get())}));
    json!({
        "iterations": iterations, "cut_short": is_cut_short, "lanes": {"vector": vector, "warp": WARP},
        "conflicts": conflicts, "branches": branches.collect::<Vec<_>>(), "live": shares(live.get()),
    })
}

fn function_json(FunctionReport { name, skipped, loops, .. }: &FunctionReport) -> Value {
    json!({"name": name, "skipped": skipped, "loops": loops.iter().map(loop_json).collect::<Vec<_>>()})
}

fn loop_json(LoopEntry { report, done, profile, kernels }: &LoopEntry) -> Value {
    let kernels = kernels.iter().flat_map(|(stage, all)| match all {
        Err(why) => vec![json!({"stage": stage.name(), "refusal": why})],
        Ok(all) => Vec::from_iter(all.iter().map(|(name, it)| {
            json!({
                "stage": stage.name(), "name": name, "registers": it.and_then(|it| it.registers),
                "local_bytes": it.map(|it| it.local_bytes), "private_bytes": it.map(|it| it.private_bytes),
            })
        })),
    });
    let culprits = report.culprits.iter();
    let culprits =
        culprits.map(|(at, part)| json!({"line": at.line, "column": at.column, "text": at.text, "part": part}));
    json!({
        "file": &*report.site.file,
        "line": report.site.line,
        "column": report.site.column,
        "verdict": report.verdict.name(),
        "reason": report.reason,
        "culprits": culprits.collect::<Vec<_>>(),
        "remedy": report.remedy,
        "guards": report.guards,
        "done": done,
        "profile": profile.as_ref().map(profile_json),
        "kernels": kernels.collect::<Vec<_>>(),
    })
}

pub fn emit(args: &Emit) -> Result<()> {
    ensure!(!args.passes || args.target == Target::Ir, Usage("--passes needs --target ir".into()));
    let source = source::read(&args.input)?;
    let (definition, math) = (source::choose(&source, &args.input)?, args.input.math.into());
    match args.target {
        Target::Ir => print(source.emit_ir(&definition, math, args.passes)?),
        Target::C => print(source.emit_c(&definition, math)?),
        Target::Gles => print(source.emit_shaders(&definition, math)?),
        Target::Opencl => print(source.emit_kernels(&definition, math, Dialect::OpenCl)?),
        Target::Cuda => print(source.emit_kernels(&definition, math, Dialect::Cuda)?),
    }
}
