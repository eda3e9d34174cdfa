//! `loopcast explain` and `loopcast emit`.

use anyhow::{Result, ensure};
use loopcast_compiler::Dialect;
use loopcast_compiler::explain::{FunctionReport, LoopEntry, render};
use serde_json::{Value, json};

use crate::args::{Emit, Explain, Target};
use crate::bind::Request;
use crate::{Usage, print, source};

pub fn explain(args: &Explain) -> Result<()> {
    let source = source::read(&args.input)?;
    let is_named = args.input.function.is_some() || source::builtin(&args.input)?.is_some();
    let definitions = if !is_named && args.values.is_empty() {
        source.definitions()
    } else {
        vec![source::choose(&source, &args.input)?]
    };
    let values = match args.values[..] {
        [] => Vec::new(),
        _ => Request::parse(&source.signature(&definitions[0])?, &args.values)?.constants()?,
    };
    let mut reports = source.explain(&definitions, &values, args.input.math.into())?;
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

fn function_json(FunctionReport { name, skipped, loops }: &FunctionReport) -> Value {
    json!({"name": name, "skipped": skipped, "loops": loops.iter().map(loop_json).collect::<Vec<_>>()})
}

fn loop_json(LoopEntry { report, done }: &LoopEntry) -> Value {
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
